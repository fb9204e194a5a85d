"""A corner of a room in the morning sun. Its light comes in through a window and a door.

arraygfx render notebooks/gallery/morning_room.py -o morning_room.png --paths 48 --denoise
"""

import jax.numpy as jnp
import numpy as np

import arraygfx as ag
from arraygfx import sdf

size = (800, 600)
rng = np.random.default_rng(3)


def block(low, high, radius=0.004):
    """A box between two corners, in metres. Real edges are never quite sharp."""
    low, high = np.broadcast_arrays(low, high)
    return sdf.rounded_box(high - low, radius).translate((low + high) / 2)


def rows(*columns):
    return np.stack(np.broadcast_arrays(*columns), -1)


def boards(point):
    """Oak, in boards that each show another part of the trunk."""
    across = point[0] / 0.14
    shift = ag.noise.value(jnp.floor(across) * 7.3 + jnp.zeros(2))
    along = point[2] / 1.6 + 5 * shift
    tone = ag.noise.value(jnp.floor(jnp.stack([across, along])) * 3.7)
    grain = ag.noise.perlin(jnp.stack([across * 9 + 40 * tone, along * 3]))
    is_joint = (across % 1 < 0.025) | (along % 1 < 0.002)
    return jnp.array([0.72, 0.56, 0.4]) * jnp.where(is_joint, 0.5, 1 + 0.1 * tone + 0.09 * grain)


def cloth(color):
    """Flecked yarn, with shallow creases."""

    def yarn(point, color):
        return color * (1 + 0.22 * ag.noise.perlin(point * 130) + 0.05 * ag.noise.perlin(point * 9))

    creases = ag.texture(
        lambda p: 0.5 + 0.5 * ag.noise.perlin(p * jnp.array([11, 4, 5]) + 3 * p[1])
    )
    return sdf.Material(ag.texture(yarn, np.array(color)), bump=creases, bump_height=0.022)


def kilim(point):
    x, z = abs(point[::2] * 3.5 % 1 - 0.5)
    lattice = jnp.where(abs(x + z - 0.5) < 0.025, 0.62, 1)
    return jnp.array([0.72, 0.68, 0.61]) * lattice * (1 + 0.2 * ag.noise.perlin(point * 90))


plaster, gloss = sdf.Material("#ece8e1"), sdf.Material("#f2f0ea", roughness=0.35)
walnut = sdf.Material("#5d3d28", roughness=0.4)
brass = sdf.Material("#e0b872", metalness=1, roughness=0.3)

# Each wall is a pair of corners. The left one is four blocks around the window.
corners = np.array(
    [
        [(-2.25, 0, -2.2), (-2, 0.6, 3.5)],
        [(-2.25, 2.4, -2.2), (-2, 2.8, 3.5)],
        [(-2.25, 0, -2.2), (-2, 2.8, -1.35)],
        [(-2.25, 0, 0.75), (-2, 2.8, 3.5)],
        [(-2.2, 0, -2.2), (2.8, 2.8, -2)],
        [(2.6, 0, -2.2), (2.8, 2.8, 3.5)],
        [(-2.2, 2.75, -2.2), (2.8, 2.9, 3.5)],
        [(-2.2, 0, 3.4), (1.2, 2.8, 3.5)],
    ]
)
walls = block(corners[:, 0], corners[:, 1])
z, y = np.linspace(-1.33, 0.73, 4), np.linspace(0.62, 2.38, 4)
joinery = sdf.union(
    block(rows(-2.2, 0.6, z - 0.025), rows(-2.15, 2.4, z + 0.025)),
    block(rows(-2.19, y - 0.018, -1.35), rows(-2.16, y + 0.018, 0.75)),
    block(
        [(-2.2, 0.575, -1.4), (-2, 0, -2), (-2, 0, -2)],
        [(-1.94, 0.61, 0.8), (2.6, 0.12, -1.98), (-1.98, 0.12, 3)],
    ),
)

seat = np.array([-0.62, 0.24])
sofa = sdf.union(
    block(
        [(-0.76, 0.16, -1.9), (-0.76, 0.16, -1.93), (-0.8, 0.16, -1.93), (1.1, 0.16, -1.93)],
        [(1.24, 0.3, -1.08), (1.24, 0.76, -1.78), (-0.63, 0.6, -1.05), (1.27, 0.6, -1.05)],
        0.04,
    ),
    block(rows(seat, 0.29, -1.8), rows(seat + 0.86, 0.46, -1.02), 0.06),
    sdf.rounded_box((0.84, 0.46, 0.18), 0.08)
    .rotate(-0.2, "x")
    .translate(rows(seat + 0.43, 0.66, -1.7)),
)
pillow = sdf.intersection(sdf.ellipsoid((0.62, 0.62, 0.17)), sdf.box((0.42, 0.42, 1)), smooth=0.04)
pillows = (
    pillow.rotate(-0.4, "x")
    .rotate([0.45, -0.3], "y")
    .translate([(-0.38, 0.65, -1.48), (0.86, 0.65, -1.5)])
)
sofa_legs = sdf.cylinder(0.02, 0.17).translate(
    rows([-0.7, 1.17, -0.7, 1.17], 0.085, [-1.13, -1.13, -1.85, -1.85])
)

turn = np.array([0.4, 2.5, 4.6])
table = sdf.union(
    sdf.cylinder(0.41, 0.016).round(0.008).translate((0, 0.41, 0)),
    sdf.capsule_between(
        rows(0.24 * np.cos(turn), 0.39, 0.24 * np.sin(turn)),
        rows(0.35 * np.cos(turn), 0.01, 0.35 * np.sin(turn)),
        0.016,
    ),
).translate((0.2, 0.012, -0.2))
books = block(
    [(-0.14, 0, -0.1), (-0.12, 0.026, -0.085)], [(0.14, 0.025, 0.1), (0.12, 0.046, 0.085)], 0.002
)
books = (
    books.rotate([0.3, 0.55], "y")
    .translate((0.07, 0.439, -0.13))
    .paint(sdf.Material(["#e5ded0", "#9c3f2b"], roughness=0.5))
)
vase = sdf.union(
    sdf.sphere(0.075), sdf.cylinder(0.02, 0.14).translate((0, 0.09, 0)), smooth=0.06
).translate((0.38, 0.51, -0.3))

lamp = sdf.cylinder([0.13, 0.009], [0.02, 1.4]).translate([(0, 0.01, 0), (0, 0.7, 0)]).paint(brass)
shade = (
    sdf.capped_cone(0.2, 0.15, 0.28)
    .translate((0, 1.48, 0))
    .paint(sdf.Material("#efe6d4", emission=(0.45, 0.36, 0.24)))
)

# A rubber plant: leaves in a spiral around one stem.
n = np.arange(36)
leaves = (
    sdf.ellipsoid((0.27, 0.012, 0.14))
    .translate((0.17, 0, 0))
    .rotate(rng.uniform(-0.7, 0.7, 36), "x")
)
leaves = (
    leaves.scale(rng.uniform(0.8, 1.3, 36) - n / 150)
    .rotate(n / 45 + rng.uniform(-0.5, 0.3, 36), "z")
    .rotate(2.4 * n, "y")
    .translate(rows(0, 0.55 + 0.025 * n, 0))
)
plant = sdf.union(
    leaves.paint(
        sdf.Material(rng.uniform((0.16, 0.28, 0.13), (0.26, 0.38, 0.17), (36, 3)), roughness=0.35)
    ),
    sdf.cylinder([0.01, 0.15], [1.1, 0.01])
    .translate([(0, 0.87, 0), (0, 0.35, 0)])
    .paint("#3b3020"),
    sdf.capped_cone(0.125, 0.17, 0.35).translate((0, 0.175, 0)).paint("#a97c62"),
)

prints = np.array([-0.14, 0.62])
pictures = sdf.union(
    block(rows(prints - 0.3, 1.2, -2), rows(prints + 0.3, 2, -1.975)).paint(walnut),
    block(rows(prints - 0.28, 1.22, -2), rows(prints + 0.28, 1.98, -1.973), 0).paint("#f5f1e8"),
    sdf.cylinder([0.17, 0.1, 0.15], 0.002)
    .rotate(np.pi / 2, "x")
    .translate([(-0.17, 1.66, -1.973), (-0.06, 1.47, -1.9725), (0.62, 1.7, -1.973)])
    .paint(["#b3785a", "#3f4c54", "#c4a56d"]),
    block((0.44, 1.36, -2), (0.8, 1.52, -1.972), 0).paint("#70826b"),
)

scene = sdf.Scene(
    sdf.union(
        block((-2.2, -0.1, -2.2), (2.8, 0, 3.5)).paint(
            sdf.Material(ag.texture(boards), roughness=0.33)
        ),
        block((-0.9, -0.02, -1.25), (1.5, 0.012, 0.55), 0.01).paint(ag.texture(kilim)),
        walls.paint(plaster),
        joinery.paint(gloss),
        sofa.paint(cloth((0.39, 0.43, 0.46))),
        pillows.paint(cloth((0.7, 0.52, 0.3))),
        (sofa_legs | table).paint(walnut),
        books,
        vase.paint(sdf.Material("#e9e4da", roughness=0.12)),
        (lamp | shade).translate((1.52, 0, -1.7)),
        plant.translate((-1.42, 0, -1.55)),
        pictures,
    ),
    camera=sdf.Camera.perspective((1.35, 1.15, 2.5), (-0.12, 0.92, -1.5), 0.7, aperture=0.012),
    lights=[
        sdf.sun((-1, 0.55, 0.33), "#fff0d8", intensity=3, softness=0.012),
        sdf.sky("#b4cdf5", "#f4f6fa", "#c5c8b8", intensity=3.6),
    ],
    exposure=0.25,
    tone="filmic",
)
