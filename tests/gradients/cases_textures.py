"""Noise, curves and textures, for the shared gradient test."""

import jax.numpy as jnp
import numpy as np
from gradients.case import Case

import arraygfx as ag
from arraygfx import curves, noise, raster, sdf

POINTS = np.random.default_rng(0).uniform(-1, 1, (40, 3))
PIXELS = np.random.default_rng(1).uniform(0.3, 0.7, (3, 4, 3))


def noises(x):
    flat = POINTS[:, :2]
    warped = noise.warp(flat + x[:2], x[2], kind="value")
    return jnp.stack(
        [
            noise.fractal(warped, octaves=2, lacunarity=x[3], gain=x[4]),
            noise.simplex(POINTS * x[5], hash="pcg"),
            noise.cellular(flat * x[6]),
            noise.turbulence(flat * x[7], kind="simplex", octaves=1),
        ]
    )


def shaping(x):
    t = np.linspace(0.03, 0.9, 12)
    return jnp.stack(
        [
            curves.quintic(t, low=x[0], high=x[1]),
            curves.gain(curves.bias(t, x[2]), x[3]),
            curves.pulse(t, x[4], 0.8, softness=x[5]),
            curves.parabola(curves.impulse(t, x[6]), x[7]),
            curves.ease_in_out(t * x[8], "elastic"),
        ]
    )


def patterns(x):
    """Wood and marble, near the origin so that small steps cross few of their creases."""
    wood = ag.wood(size=x[0], rings=x[1], distortion=x[2])
    return ag.mix(wood, ag.marble([x[3:6], (0.1, 0.2, 0.3)], size=x[6], distortion=x[7]))(
        POINTS / 4
    )


def mappings(x):
    """Every mapping, and moves in space."""
    flat = ag.bitmap(PIXELS * x[0], filter="bicubic", spread="repeat")
    glow = ag.radial_gradient(0.5, 2, ["black", "white"])
    faces = ag.triplanar(flat, x[1], sharpness=x[2]).rotate(x[3], jnp.array([1, x[4], 0]))
    round_ones = ag.mix(ag.spherical(flat).translate(x[5:8]), ag.cylindrical(glow, x[8]))
    warped = ag.mapped(glow, lambda p, k: jnp.sin(k * p[:2]), x[9]).scale(x[10])
    return ag.mix(faces, round_ones, warped)(POINTS, normals=POINTS[::-1])


def trees(x):
    """As paints, two of which share a palette."""

    def paint(size, softness):
        stripes = ag.stripes("black", "white", size=size, softness=softness)
        ramp = ag.ramp(stripes, [x[0:3], (0.1, 0.2, 0.9)], offsets=(x[3], 1.2))
        return ag.over(ag.mask(ramp, x[4]), ag.checker(x[5:8], size=4))

    halves = (
        raster.fill(raster.rect(0, 8 * i, 16, 8), paint(*x[8 + 2 * i : 10 + 2 * i])) for i in (0, 1)
    )
    return raster.render(raster.group(*halves), 16, 16)


def decal(x):
    """From points in space back to a drawing's control points."""
    corners = jnp.array([[2.3, 1.6], [13.4, 3.2], [7.7, 14.1]]) + x[:6].reshape(3, 2)
    drawn = raster.texture(raster.fill(raster.polygon(corners), x[6:9]), 16, 16)
    return ag.over(ag.planar(drawn, x[9]), "navy")(POINTS)


def sections(x):
    """Slices of a field, with its contours, and of a solid texture."""
    window = {"center": x[:3], "size": x[3]}
    ball = sdf.sphere(x[4]).translate((x[5], 0.1, 0))
    field = sdf.cross_section(ball, 24, 20, spacing=x[6], **window)
    return jnp.vstack([field, sdf.cross_section(ag.marble(size=x[7]), 24, 20, axis="y", **window)])


def haze(x):
    """A soft render of both grids, by their values, the rays and the sharpness."""
    ball = np.linalg.norm(np.indices((6, 6, 6)) * 0.4 - 1, axis=0)
    solid = sdf.voxels(x[0] * ball - x[1], interpolation="cubic")
    paint = ag.color_grid(np.stack([PIXELS, PIXELS[::-1]]) * x[2:5])
    origin = jnp.array([x[5], 0.1, 3])
    seen = sdf.soft_render(
        solid.paint(paint), origin, 0.6 * POINTS - origin, sharpness=x[6], samples=64
    )
    return jnp.column_stack([seen.color, seen.depth / 3, seen.normal])


def paint(x):
    """The colour at points, through a texture and a blend."""
    ramp = ag.texture(lambda point, rate: 0.5 + rate * point, x[0])
    ball = sdf.sphere(x[1]).paint(ramp).translate(x[2:5])
    return sdf.union(ball, sdf.sphere(0.5).paint(x[5:9]), smooth=x[9]).color_at(POINTS)


CASES = {
    "color_at": Case(paint, [0.2, 0.7, 0.4, 0.1, -0.2, 0.9, 0.3, 0.1, 0.8, 1.5], 2e-3, 0.01),
    "soft render": Case(haze, [1.1, 0.7, 0.9, 1, 1.1, 0.8, 25], 5e-3, 0.02),
    "noises": Case(noises, [0.1, 0.2, 0.3, 1.9, 0.6, 1.1, 0.9, 0.7], 3e-4, 0.01),
    "curves": Case(shaping, [0.1, 0.8, 0.3, 0.7, 0.3, 0.25, 1.5, 1.7, 0.95], 1e-3, 0.003),
    "patterns": Case(patterns, [1.1, 3, 0.9, 0.9, 0.8, 0.7, 1.2, 0.8], 1e-3, 0.01),
    "mappings": Case(mappings, [1, 2.5, 3, 0.4, 0.7, 0.1, 0.2, 0.3, 2.5, 0.8, 1.3], 2e-3, 0.01),
    "texture trees": Case(
        trees, [0.9, 0.5, 0.2, -0.1, 0.7, 0.3, 0.6, 0.4, 5.2, 0.8, 3.3, 0.6], 2e-3, 0.01
    ),
    "decal": Case(decal, [0, 0, 0, 0, 0, 0, 0.9, 0.6, 0.2, 2.1], 2e-3, 0.01),
    "sections": Case(sections, [0.05, -0.03, 0.2, 2.3, 0.7, 0.13, 0.37, 3.1], 3e-4, 0.01),
}
