"""Cases for every parameter of the solids, profiles and operators."""

import jax.numpy as jnp
import numpy as np
from gradients.case import Case

from arraygfx import raster, sdf

POINTS = np.random.default_rng(0).uniform(-1.2, 1.2, (400, 3))
# Rays from all round, towards the middle. Each hits, so no outline moves across one.
AROUND = 3 * POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
ELL = np.array([(-0.8, -0.6), (0.9, -0.7), (0.7, 0), (0, -0.1), (0.1, 0.8), (-0.6, 0.8)])
BLOB = raster.circle(0, 0.8)


def fields(*shapes):
    return jnp.stack([shape(POINTS) for shape in shapes])


def rounds(x):
    return fields(
        sdf.rounded_box(x[:3], x[3]),
        sdf.ellipsoid(x[4:7]),
        sdf.cylinder(*x[7:9]),
        sdf.cone(*x[9:11]),
        sdf.capped_cone(*x[11:14]),
        sdf.capsule(*x[14:16]),
        sdf.round_cone(*x[16:19]),
        sdf.capped_torus(*x[19:22]),
        sdf.link(*x[22:25]),
        sdf.gyroid(*x[25:27]),
    )


def polyhedra(x):
    return fields(
        sdf.tetrahedron(x[0]),
        sdf.octahedron(x[1]),
        sdf.dodecahedron(x[2]),
        sdf.icosahedron(x[3]),
        sdf.prism(5, *x[4:6]),
        sdf.pyramid(*x[6:8]),
        sdf.box_frame(x[8:11], x[11]),
        sdf.slab(x0=x[12], x1=x[13], y0=x[14], y1=x[15], z0=x[16], z1=x[17]),
    )


def operators(x):
    brick, ball = sdf.box((0.6, 1.2, 0.9)).translate((0.3, 0.1, 0)), sdf.sphere(0.6)
    return fields(
        brick.shell(x[0]),
        ball.elongate(x[1:4]),
        brick.stretch(x[4:7]),
        brick.transform(2 * jnp.eye(3, 4) + x[:12].reshape(3, 4) / 2),
        brick.mirror(x[7:10]),
        brick.rotate(x[0], "y", center=x[1:4]).scale(1.2, center=x[4:7]),
        ball.displace(lambda p, k: 0.2 * jnp.sin(k * p[0]), x[10], amplitude=0.3, lipschitz=1),
        brick.morph(ball, x[11]),
        sdf.union(brick, ball, chamfer=x[12]),
        sdf.intersection(brick, ball, chamfer=x[13]),
        sdf.difference(brick, ball, chamfer=x[14]),
    )


def warps(x):
    """These fields depend on the bounds of what they warp, so that varies too."""
    brick = sdf.box(x[:3]).rotate(x[3], (1, 2, 3)) & sdf.plane().rotate(x[4], (0, 0, 1))
    return fields(
        brick.twist(x[5]),
        brick.bend(x[6]),
        sdf.box(x[:3]).twist(x[5]).shell(x[9] / 4),
        sdf.plane().rotate(x[7], (1, 0, 0)).twist(x[8]),
        sdf.sphere(x[9]).translate((0.2, 0, 0)).repeat(x[10:13], count=(None, 2, 4)),
        sdf.sphere(0.2).translate((x[13], 0, 0)).repeat_around(5),
    )


def lines(x):
    """`orient` turns a direction to itself, where an axis of rotation would be singular."""
    brick, start, end = sdf.box((0.6, 1.2, 0.9)).translate((0.3, 0.1, 0)), x[:3], x[3:6]
    return fields(
        sdf.capsule_between(start, end, x[6]),
        sdf.rounded_cylinder(*x[7:10]) - sdf.cylinder(x[10]),
        brick.orient(x[11:14], axis=x[14:17]),
        sdf.sphere(0.6).bend_along(start, end, x[17:20], easing="in_out_sine"),
        brick.transition(sdf.sphere(x[20]), start, end, easing="smoothstep"),
        brick.warp(lambda p, k: p + 0.2 * jnp.sin(k * p[::-1]), x[21], lipschitz=1.5),
        sdf.circle(0.3).translate((0.4, 0)).mirror(x[22:24]).repeat(x[24:26], count=2).extrude(1),
    )


def profiles(x):
    plate = sdf.rectangle(x[:2]).rotate(x[2]).round(x[3]) - sdf.circle(x[4]).translate(x[5:7])
    corners = jnp.asarray(ELL) + x[7:19].reshape(6, 2)
    return fields(
        plate.extrude(x[19]), sdf.polygon(corners).scale(x[20]).shell(x[21]).revolve(x[22])
    )


def marched_path(x):
    """Hits on a twisted extrusion of Beziers, by their control points."""
    path = raster.bezier(BLOB.points.at[2:6].add(x[:8].reshape(4, 2)), closed=True)
    return sdf.march(sdf.profile(path).extrude(x[8]).twist(x[9]), AROUND, -AROUND).distance


def case(function, at):
    return Case(function, at, step=2e-3, within=0.01)


CASES = {
    "sdf rounds": case(
        rounds,
        [
            *(1, 1.4, 0.8, 0.2, 1.8, 0.9, 1.3, 0.6, 1.1, 0.8, 1.3, 0.9, 0.4, 1.2),
            *(0.4, 0.9, 0.6, 0.3, 1, 0.8, 0.2, 3.5, 0.5, 0.2, 0.7, 2.1, 0.2),
        ],
    ),
    "sdf polyhedra": case(
        polyhedra,
        [1, 0.9, 0.8, 1.1, 0.7, 1.2, 1.3, 1.1, 1.2, 1.5, 1, 0.2, -0.5, 0.6, -0.4, 0.7, -0.8, 0.3],
    ),
    "sdf operators": case(
        operators, [0.2, 0.3, 0.5, 0.2, 1.2, 0.7, 1.5, 1, 0.3, -0.4, 2, 0.4, 0.3, 0.2, 0.25]
    ),
    "sdf warps": case(warps, [0.7, 1.5, 1, 0.5, 0.4, 1.2, 0.6, 0.7, 0.8, 0.2, 0.7, 0.9, 0.6, 0.7]),
    "sdf lines": case(
        lines,
        [
            *(-0.3, -0.7, 0.1, 0.2, 0.6, 0.3, 0.3, 0.9, 1.2, 0.3, 0.4, 1, 2, 3, 1, 2, 3),
            *(0.4, 0.2, -0.3, 0.6, 2, 1, 0.4, 1.3, 0.9),
        ],
    ),
    "sdf profiles": case(
        profiles, [1.4, 0.9, 0.4, 0.1, 0.3, 0.2, 0.1, *[0] * 12, 0.7, 0.6, 0.1, 0.7]
    ),
    "sdf marched path": case(marched_path, [*[0.02] * 8, 1.6, 0.4]),
}
