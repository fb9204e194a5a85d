"""Scenes that between them hold every type and function that release 0.1.0 can save.

They use only what was public then. Do not change one: `saved/` holds what that release made of it.
"""

import tempfile
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

import arraygfx as ag
from arraygfx import raster, sdf

PIXELS = np.arange(24).reshape(2, 3, 4) / 32
STOPS = ["red", (0, 0.5, 1, 0.5)]
OUTLINE = "M0 0L4 0Q4 4 0 4Z M1 1C2 1 2 2 1 2"
DRAWING = """<svg xmlns="http://www.w3.org/2000/svg" width="8" height="6">
<g id="both" opacity="0.5"><rect id="box" width="4" height="2" fill="teal"/>
<path d="M0 0L4 4" stroke="red" fill="none"/></g></svg>"""


def ball(point, radius):
    return jnp.linalg.norm(point) - radius


def ripple(point, rate):
    return jnp.sin(rate * point[0])


def squash(point, factor):
    return point[:2] * factor


FUNCTIONS = {function.__name__: function for function in (ball, ripple, squash)}


def primitives():
    return [
        sdf.sphere([1, 2]),
        sdf.box((1, 2, 3)),
        sdf.torus(2, 0.5),
        sdf.plane(),
        sdf.rounded_box(2, 0.25),
        sdf.ellipsoid((1, 2, 3)),
        sdf.cylinder(1, 2),
        sdf.cone(1, 2),
        sdf.capped_cone(1, 0.5, 2),
        sdf.capsule(1, 2),
        sdf.round_cone(1, 0.5, 2),
        sdf.capped_torus(2, 0.5, 1),
        sdf.link(2, 0.5, 1),
        sdf.gyroid(2, 0.25),
        *(make(2) for make in (sdf.tetrahedron, sdf.octahedron, sdf.dodecahedron, sdf.icosahedron)),
        sdf.prism(5, 1, 2),
        sdf.pyramid(1, 2),
        sdf.box_frame(2, 0.25),
        sdf.slab(x0=-1, x1=1, y0=-2, y1=2, z0=-3, z1=3),
        sdf.slab(y1=2),
        sdf.voxels(np.arange(27).reshape(3, 3, 3), [[-1, -1, -1], [1, 2, 3]]),
        sdf.custom(ball, 0.5, bounds=[[-1, -1, -1], [1, 1, 1]], lipschitz=2),
        sdf.custom(ball, 0.5),
    ]


def operators():
    a, b, c = sdf.sphere(1), sdf.box(1.5), sdf.torus(1, 0.25)
    joins = (sdf.union, sdf.intersection, sdf.difference)
    return [
        a.translate((1, 2, 3)).rotate(0.5, (0, 1, 0)).scale(2).translate([[1, 0, 0], [2, 0, 0]]),
        b.round(0.25).stretch((1, 2, 3)).mirror((0, 1, 0)).elongate((1, 0, 2)).shell(0.125),
        a.displace(ripple, 3.0, amplitude=0.125, lipschitz=3).morph(b, 0.25),
        b.twist(0.5).bend(0.25).repeat(4).repeat_around(3),
        a.repeat((4, 5, 6), count=2, neighbors=2),
        a | b | c,
        a | (b | c),
        a & b & c,
        a - b - c,
        (a | b).translate((1, 0, 0)) - (b & c),
        *(join(a, b, c, smooth=0.25) for join in joins),
        *(join(a, b, c, chamfer=0.25) for join in joins),
    ]


def profiles():
    flat = sdf.circle(2).translate((1, 2)).rotate(0.5).scale(2).round(0.25).shell(0.125)
    return [
        flat | sdf.rectangle((1, 2)),
        (sdf.rectangle(2) - sdf.circle(0.5)).extrude(2),
        sdf.polygon([[0, 0], [1, 0], [0, 1]]).revolve(2),
        sdf.profile(raster.path(OUTLINE), rule="evenodd", segments=4),
    ]


def textures():
    image = ag.bitmap(PIXELS, filter="nearest", spread="repeat")
    ramp = ag.linear_gradient((0, 1), (2, 3), STOPS, offsets=(0.25, 1), spread="reflect")
    return [
        ramp.translate((1, 2)).rotate(0.5, center=(1, 0)).scale(2).transform(np.eye(2, 3)),
        ag.radial_gradient((0, 1), 2, STOPS, focus=(0.5, 1), focus_radius=0.25),
        ag.conic_gradient((0, 1), STOPS, angle=0.5, sweep=3),
        ag.checker("red", "blue", size=2).rotate(0.5, (0, 1, 0), center=(1, 2, 3)),
        ag.wood().translate((1, 2, 3)).scale(2),
        ag.marble(seed=3),
        ag.stripes(softness=0.25),
        ag.texture(ripple, 2.0),
        ag.mix("red", image, 0.25),
        ag.mix(image, "blue", ramp),
        ag.mask(ag.over(image, "blue"), ramp),
        ag.ramp(image, STOPS, offsets=(0, 0.5)),
        ag.planar(image, 2, side="x"),
        ag.spherical(image, inside=True),
        ag.cylindrical(image, 2),
        ag.triplanar(image, 2, sharpness=3),
        ag.mapped(image, squash, 0.5),
        raster.texture(raster.fill(raster.rect(0, 0, 2, 3)), 8, 6, background="white"),
    ]


def scenes():
    surface = {"roughness": 0.25, "metalness": 0.5, "mirror": 0.125, "emission": "red"}
    glass = {"transmission": 0.75, "ior": 1.25, "absorption": (1, 2, 3)}
    shape = sdf.union(
        sdf.sphere().paint("teal"),
        sdf.box().paint(sdf.Material("gold", **surface, **glass)),
        sdf.torus(1, 0.25).paint(sdf.Material(ag.checker(), bump=ag.stripes(), bump_height=0.5)),
        sdf.plane().paint(ag.checker()),
    )
    lights = [
        sdf.sun((1, 2, 3), "yellow", intensity=2, softness=0.125),
        sdf.ambient("blue", ground="green"),
        sdf.point_light((1, 2, 3), radius=0.25),
        sdf.spot_light((0, 2, 0), (1, 0, 0), angle=0.25),
        sdf.sky(),
    ]
    return [
        sdf.Scene(sdf.sphere()),
        sdf.Scene(
            shape,
            camera=sdf.Camera.perspective((0, 1, 5), (0, 0, 1), 0.5),
            lights=lights,
            background="black",
            media=[sdf.fog(height=1), sdf.volume(ag.stripes(), emission="red", steps=8)],
            occlusion=0.5,
            exposure=2,
            tone="filmic",
        ),
        sdf.environment(PIXELS, angle=0.5, linear=True),
        sdf.Camera.orthographic((0, 0, 5), (0, 1, 0), 2),
        sdf.Camera.from_matrices(np.eye(3), np.eye(4), 8, 6, convention="opengl"),
    ]


def pictures():
    path = raster.path(OUTLINE)
    fill = raster.fill(path, "teal", rule="evenodd")
    line = raster.stroke(path, width=2, dash=(1, 2), dash_offset=0.5, cap="round", blend="hue")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "drawing.svg")
        file.write_text(DRAWING)
        svg = raster.load_svg(file)
    return [
        raster.fill(raster.circle([[1, 2], [3, 4]], 2), ag.linear_gradient(0, 1, STOPS)),
        raster.stroke(raster.polygon([[0, 0], [1, 0], [0, 1]]), widths=(1, 2, 3), join="round"),
        raster.bezier([[0, 0], [1, 2], [3, 0]], degree=2),
        fill.translate((1, 2)).rotate(0.5).scale(2, center=(1, 1)).transform(np.eye(2, 3)),
        raster.drop_shadow(raster.blur(line, 1), (2, 3), 4),
        raster.group(fill, raster.group(line, opacity=0.5), clip=path, mask=fill, blend="screen"),
        raster.group(fill, fill, disjoint=True),
        svg,
    ]


def networks():
    net = eqx.nn.MLP(3, "scalar", 2, 1, jax.nn.relu, key=jax.random.key(0))
    net = jax.tree.map(lambda x: np.full(x.shape, 0.5, x.dtype) if eqx.is_array(x) else x, net)
    names = "elu gelu leaky_relu sigmoid silu softplus".split()
    return [net, sdf.custom(net), jnp.sin, jnp.tanh, *(getattr(jax.nn, name) for name in names)]


def results():
    return {
        "fit": ag.Fit(sdf.sphere(2), np.array([2, 1], np.float32), "a reason"),
        "hits": sdf.Hits(jnp.array([1.0, np.inf]), jnp.array([True, False]), jnp.array([3, 4])),
        "layers": sdf.Layers.empty(3, 2, count=1),
        "plain": [1, 2.5, None, True, "text", -np.inf, {3: (np.arange(3), np.array(2.5))}],
    }


ALL = [primitives, operators, profiles, textures, scenes, pictures, networks, results]
