"""A bottle, a glass of wine and fruit on a table, by the light of a window.

arraygfx render notebooks/gallery/wine_and_fruit.py -o wine_and_fruit.png --paths 64 --denoise
"""

import jax.numpy as jnp
import numpy as np

import arraygfx as ag
from arraygfx import sdf

size = (800, 600)
rng = np.random.default_rng(2)


def up(shape, height):
    return shape.translate((0, height, 0))


def glass(absorption, ior=1.5):
    return sdf.Material(transmission=1, ior=ior, absorption=absorption)


# A unit is 10 cm.
body = sdf.union(up(sdf.cylinder(0.33, 1.6).round(0.04), 0.845), up(sdf.sphere(0.37), 1.7))
neck = up(sdf.cylinder(0.145, 1), 2.4)
bottle = sdf.union(
    sdf.union(body, neck, smooth=0.16).paint(glass((5, 2.2, 9))),
    up(sdf.cylinder(0.374, 0.85), 0.95).paint("#e4d9bd"),
    sdf.cylinder(0.3745, 0.012).translate([(0, y, 0) for y in (0.6, 0.63, 1.3)]).paint("#5a4628"),
    up(sdf.cylinder(0.153, 0.52).round(0.005), 2.7).paint(
        sdf.Material("#8a2a2c", metalness=1, roughness=0.4)
    ),
)

cup = up(sdf.ellipsoid((0.86, 1.2, 0.86)), 1.4)
stem = sdf.union(
    up(sdf.cylinder(0.03, 0.85), 0.43), up(sdf.ellipsoid((0.7, 0.04, 0.7)), 0.021), smooth=0.14
)
hollow = sdf.intersection(
    up(sdf.ellipsoid((0.83, 1.15, 0.83)), 1.41), sdf.slab(y0=1.25), smooth=0.03
)
goblet = (sdf.union(cup, stem, smooth=0.08) & sdf.slab(y1=1.8)) - hollow
goblet = goblet.paint(glass((0.05, 0.35, 1.9), 1.42))


def rind(point):
    """Orange, with yellower patches."""
    patches = ag.noise.perlin(3 * point)
    return jnp.array([0.91, 0.53, 0.14]) + patches * jnp.array([0.02, 0.09, 0.03])


bowl = up(sdf.sphere(1.05).shell(0.035), 1.0) & sdf.slab(y0=0, y1=0.5)
bowl |= up(sdf.torus(0.36, 0.035), 0.035)
pores = ag.texture(lambda p: 0.5 + 0.5 * ag.noise.perlin(45 * p))
peel = sdf.Material(ag.texture(rind), roughness=0.36, bump=pores, bump_height=0.0035)
oranges = sdf.ellipsoid((0.74, 0.7, 0.74)).translate(
    [
        (0.93, 0.52, -0.25),
        (1.62, 0.52, -0.55),
        (1.45, 0.54, 0.17),
        (1.3, 1.08, -0.2),
        (2.0, 0.35, 1.2),
    ]
)
lemon = sdf.union(
    sdf.ellipsoid((0.74, 0.56, 0.56)), sdf.capsule(0.05, 0.74).rotate(np.pi / 2, "z"), smooth=0.1
)

# A bunch of grapes: each is dropped at the lowest of a few places, and rests on those before it.
grapes = np.zeros((0, 3))
for along in rng.uniform(0, 1, (42, 30)) ** 1.4:
    x, z = 1.3 * along, rng.uniform(-1, 1, 30) * (0.45 - 0.4 * along)
    overlap = 0.041 - (x[:, None] - grapes[:, 0]) ** 2 - (z[:, None] - grapes[:, 2]) ** 2
    y = np.max(grapes[:, 1] + np.sqrt(abs(overlap)), axis=1, where=overlap > 0, initial=0.103)
    grapes = np.vstack([grapes, np.stack([x, y, z], -1)[np.argmin(y + 0.1 * along)]])
skins = rng.uniform((0.22, 0.12, 0.2), (0.42, 0.17, 0.25), (len(grapes), 3))


def planks(point):
    x, _, z = point
    board = jnp.floor(z / 1.5 + 0.4)
    rings = ag.noise.perlin(jnp.stack([x / 5 + 9 * board, z * 1.3])) * 9 + z * 7
    fibres = sum(ag.noise.perlin(jnp.stack([x * a, z * b])) for a, b in [(1.5, 55), (0.5, 9)])
    shade = 1 + 0.17 * fibres - 0.2 * (rings % 1) ** 2
    return jnp.array([0.46, 0.35, 0.26]) * jnp.where((z / 1.5 + 0.4) % 1 < 0.012, 0.3, shade)


def plaster(point):
    mottle = sum(ag.noise.perlin(point[:2] * 3**n / 2) / 1.6**n for n in range(3))
    return jnp.array([0.45, 0.46, 0.45]) * (1 + 0.1 * mottle)


panes = sdf.box((0.02, 2.6, 1.9)).translate([(-7, y, z) for y in (3.4, 6.2) for z in (1.2, 3.3)])

scene = sdf.Scene(
    sdf.union(
        up(sdf.box((16, 0.4, 8)), -0.2).paint(sdf.Material(ag.texture(planks), roughness=0.42)),
        sdf.box((30, 20, 0.2)).translate((0, 0, -3.2)).paint(ag.texture(plaster)),
        panes.paint(sdf.Material("black", emission=(4.5, 4.45, 4.4))),
        bottle.translate((-0.45, 0, -0.7)),
        goblet.translate((-1.45, 0, 0.45)),
        bowl.translate((1.33, 0, -0.2)).paint(sdf.Material("#d9dcd8", roughness=0.1)),
        oranges.paint(peel),
        lemon.rotate(0.6, "y")
        .translate((-0.62, 0.28, 1.6))
        .paint(sdf.Material("#e6c532", roughness=0.36, bump=pores, bump_height=0.003)),
        sdf.sphere(0.105)
        .translate(grapes)
        .paint(sdf.Material(skins, roughness=0.42))
        .rotate(-0.3, "y")
        .translate((0.1, 0, 1.3)),
    ),
    camera=sdf.Camera.perspective((0, 2.7, 10), (0.3, 1.25, 0), 0.4, aperture=0.16, focus=9.3),
    lights=sdf.ambient("#fff3e6", intensity=0.3),
    tone="filmic",
)
