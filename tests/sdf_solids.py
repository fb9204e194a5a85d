"""Every shape and operator, beside the same solid described some other way."""

import functools
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import igl
import jax.numpy as jnp
import matplotlib
import numpy as np
import shapely
import trimesh
from scipy.spatial.transform import Rotation

from arraygfx import raster, sdf

RANDOM = np.random.default_rng(0)
POINTS = np.concatenate([RANDOM.uniform(-2, 2, (4000, 3)), RANDOM.uniform(-1, 1, (4000, 3))])
POINTS = POINTS.astype(np.float32)
FONT = Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf"
TEXT = raster.text("B8g", FONT, 1.5, align="center")
WORD = sdf.profile(TEXT, segments=16)
norm = np.linalg.norm


# The references. Each is a function from points to values that are below zero inside.


def of_mesh(mesh):
    def signed(points):
        given = points.astype(float), np.asarray(mesh.vertices), np.asarray(mesh.faces)
        squared = igl.point_mesh_squared_distance(*given)[0]
        is_inside = abs(igl.winding_number(*given[1:], given[0])) > 0.5
        return np.sqrt(squared) * np.where(is_inside, -1, 1)

    return signed


def of_hull(*vertices):
    return lambda p: of_mesh(trimesh.convex.convex_hull(np.concatenate(vertices)))(p)


def of_region(region):
    def signed(points):
        away = shapely.distance(region.boundary, shapely.points(points[:, :2]))
        return np.where(shapely.contains_xy(region, *points[:, :2].T), -away, away)

    return signed


def of_wire(vertices, radius):
    """Everything within `radius` of a line through `vertices`."""
    edges = np.arange(len(vertices) - 1)[:, None] + [0, 1]
    squared = functools.partial(igl.point_mesh_squared_distance, V=vertices, Ele=edges)
    return lambda p: np.sqrt(squared(p.astype(float))[0]) - radius


def ring(radius, y, sides=256, start=0.0, span=2 * np.pi):
    angles = start + np.linspace(0, span, sides + 1)
    return np.stack([radius * np.cos(angles), y + 0 * angles, radius * np.sin(angles)], -1)


def corners(*size):
    return np.array(list(itertools.product(*([-x / 2, x / 2] for x in size))))


def turned(points, angles, axis):
    return Rotation.from_rotvec(np.reshape(angles, (-1, 1)) * np.array(axis)).apply(points)


def in_box(points, size, center=0):
    return (abs(points - center) - np.divide(size, 2)).max(-1)


def walls(outline, depth):
    """The mesh of an extruded outline."""
    triangles = shapely.constrained_delaunay_triangles(outline).geoms
    flat = np.array([shapely.orient_polygons(t).exterior.coords[:3] for t in triangles])
    vertices, faces = np.unique(flat.reshape(-1, 2), axis=0, return_inverse=True)
    mesh = trimesh.creation.extrude_triangulation(vertices, faces.reshape(-1, 3), depth)
    return mesh.apply_translation((0, 0, -depth / 2))


def lathed(outline):
    mesh = trimesh.creation.revolve(np.vstack([outline, outline[:1]]), sections=256)
    return trimesh.Trimesh(mesh.vertices[:, [1, 2, 0]], mesh.faces)


BALL = trimesh.creation.icosphere(4).vertices
ICOSAHEDRON = trimesh.creation.icosahedron()
ELL = np.array([(-0.8, -0.6), (0.9, -0.7), (0.7, 0), (0, -0.1), (0.1, 0.8), (-0.6, 0.8)])
SIZE, OFFSET = np.array([0.6, 1.6, 1.0]), np.array([0.35, 0.1, -0.2])
BRICK, OFF_CENTER = sdf.box(SIZE), sdf.box(SIZE).translate(OFFSET)
LEANING = sdf.box((0.15, 1.1, 0.3)).rotate(0.6, (0, 0, 1)).translate(OFFSET)
WALL = sdf.slab(z0=-0.2, z1=0.2, y0=-1.2, y1=1.2)


def leaning_copies(xs, zs):
    def signed(p):
        places = (turned(p - OFFSET - (x, 0, z), -0.6, (0, 0, 1)) for x in xs for z in zs)
        return np.min([in_box(q, (0.15, 1.1, 0.3)) for q in places], axis=0)

    return signed


def ripple(p, k):
    return 0.15 * jnp.sin(k * p[0]) * jnp.cos(k * p[1])


def waved(p, k):
    return p + 0.3 * jnp.sin(k * p[..., ::-1])


def progress(points, start, end):
    span = np.subtract(end, start)
    return np.clip((points - start) @ span / (span @ span), 0, 1)


START, END = (-0.1, -0.4, 0), (0.1, 0.3, 0.1)


def pawn(p):
    share = 1 - (1 - progress(p, START, END)) ** 2
    return (1 - share) * (norm(p[:, ::2], axis=1) - 1.2) + share * of_hull(corners(*SIZE))(p)


def overshot(p):
    t = progress(p, START, END)[:, None]
    return in_box(p - (2.70158 * t**3 - 1.70158 * t**2) * (0.7, 0.2, 0), SIZE)


def chamfered(a, b):
    """Half-spaces at right angles, and the plane that is 0.4 along both."""
    return np.min([a, b, a + b - 0.4], axis=0)


class Known(NamedTuple):
    shape: sdf.Shape
    reference: Callable
    within: float | None = None  # how near the reference's distances are; None if it has only signs


FLAT, CURVED = 2e-5, 1.5e-3  # rounding; and how far a curved surface's mesh is from it
RIGHT, UNDER = sdf.slab(x1=0), sdf.plane()

SOLIDS = {
    "sphere": Known(sdf.sphere(0.9), of_hull(0.9 * BALL), CURVED),
    "box": Known(BRICK, of_hull(corners(*SIZE)), FLAT),
    "torus": Known(sdf.torus(0.8, 0.3), of_wire(ring(0.8, 0), 0.3), CURVED),
    "plane": Known(sdf.plane(), of_hull(corners(20, 20, 20) - (0, 10, 0)), FLAT),
    "rounded_box": Known(
        sdf.rounded_box(SIZE, 0.2), of_hull(*corners(*SIZE - 0.4)[:, None] + 0.2 * BALL), CURVED
    ),
    "box_frame": Known(
        sdf.box_frame((1.6, 1.8, 1.4), 0.3),
        lambda p: np.maximum(
            in_box(p, (1.6, 1.8, 1.4)), 0.5 - ((abs(p) > (0.5, 0.6, 0.4)).sum(1) >= 2)
        ),
    ),
    "capsule": Known(
        sdf.capsule(0.5, 1), of_hull(BALL / 2 + (0, 0.5, 0), BALL / 2 - (0, 0.5, 0)), CURVED
    ),
    "cylinder": Known(sdf.cylinder(0.7, 1.2), of_hull(ring(0.7, -0.6), ring(0.7, 0.6)), CURVED),
    "endless_cylinder": Known(
        sdf.cylinder(0.7), of_wire(np.array([(0, -9.0, 0), (0, 9, 0)]), 0.7), FLAT
    ),
    "rounded_cylinder": Known(
        sdf.rounded_cylinder(0.8, 1.2, 0.3),
        lambda p: of_hull(ring(0.5, -0.3), ring(0.5, 0.3))(p) - 0.3,
        CURVED,
    ),
    "capsule_between": Known(
        sdf.capsule_between(OFFSET, -SIZE, 0.4), of_wire(np.array([OFFSET, -SIZE]), 0.4), FLAT
    ),
    "cone": Known(sdf.cone(0.9, 1.6), of_hull(ring(0.9, -0.8), [(0, 0.8, 0)]), CURVED),
    "capped_cone": Known(
        sdf.capped_cone(0.3, 1.1, 0.8), of_hull(ring(0.3, -0.4), ring(1.1, 0.4)), CURVED
    ),
    "round_cone": Known(
        sdf.round_cone(0.7, 0.2, 1.2),
        of_hull(0.7 * BALL - (0, 0.6, 0), 0.2 * BALL + (0, 0.6, 0)),
        CURVED,
    ),
    "swallowed_cone": Known(
        sdf.round_cone(0.1, 0.9, 0.4), of_hull(0.9 * BALL + (0, 0.2, 0)), CURVED
    ),
    "ellipsoid": Known(sdf.ellipsoid((2, 0.8, 1.2)), of_hull(BALL * (1, 0.4, 0.6))),
    "pyramid": Known(
        sdf.pyramid(1.8, 1), of_hull(corners(1.8, 0, 1.8) - (0, 0.5, 0), [(0, 0.5, 0)]), FLAT
    ),
    **{
        f"prism_{n}": Known(
            sdf.prism(n, 1, 1.2),
            of_hull(*(ring(1, y, n, np.pi / 2 + np.pi / n) for y in (-0.6, 0.6))),
            FLAT,
        )
        for n in (3, 8, 9)
    },
    "tetrahedron": Known(
        sdf.tetrahedron(1.5), of_hull(ring(2**0.5, -0.5, 3, -np.pi / 2), [(0, 1.5, 0)]), FLAT
    ),
    "octahedron": Known(sdf.octahedron(1.2), of_hull(1.2 * np.eye(3), -1.2 * np.eye(3)), FLAT),
    "icosahedron": Known(sdf.icosahedron(), of_mesh(ICOSAHEDRON), FLAT),
    "dodecahedron": Known(
        sdf.dodecahedron(), of_hull(ICOSAHEDRON.face_normals[:, [1, 0, 2]]), FLAT
    ),
    **{
        f"capped_torus_{angle}": Known(
            sdf.capped_torus(0.9, 0.3, angle),
            of_wire(ring(0.9, 0, start=-angle / 2, span=angle), 0.3),
            CURVED,
        )
        for angle in (2, 4.5)
    },
    "link": Known(
        sdf.link(0.5, 0.25, 0.8),
        of_wire(
            np.pad(
                shapely.LineString([(0, -0.4), (0, 0.4)]).buffer(0.5, 64).exterior.coords,
                ((0, 0), (0, 1)),
            ),
            0.25,
        ),
        CURVED,
    ),
    "slab": Known(
        sdf.slab(x0=-0.3, x1=0.6, z1=0.2), of_hull(corners(0.9, 20, 20) + (0.15, 0, -9.8)), FLAT
    ),
    "gyroid": Known(
        sdf.gyroid(np.pi / 2, 0.1),
        lambda p: abs((np.sin(4 * p) * np.cos(4 * p[:, [1, 2, 0]])).sum(1)) - 0.2 * 3**0.5,
    ),
    "extrude": Known(
        sdf.polygon(ELL).extrude(0.8), of_mesh(walls(shapely.Polygon(ELL), 0.8)), FLAT
    ),
    "revolve": Known(sdf.polygon(ELL).revolve(1), of_mesh(lathed(ELL + (1, 0))), CURVED),
    "shell": Known(BRICK.shell(0.2), lambda p: abs(of_hull(corners(*SIZE))(p)) - 0.1, FLAT),
    "elongate": Known(
        sdf.octahedron(0.8).elongate((0.6, 0, 0.3)),
        of_hull(*corners(0.6, 0, 0.3)[:, None] + 0.8 * np.vstack([np.eye(3), -np.eye(3)])),
    ),
    "stretch": Known(
        OFF_CENTER.stretch((-2, 0.5, 1.2)), of_hull((corners(*SIZE) + OFFSET) * (-2, 0.5, 1.2))
    ),
    "orient": Known(
        OFF_CENTER.orient((1, -2, 2), axis=(3, 0, 1)),
        of_hull(Rotation.align_vectors((1, -2, 2), (3, 0, 1))[0].apply(corners(*SIZE) + OFFSET)),
        FLAT,
    ),
    "mirror": Known(
        OFF_CENTER.mirror((1, 0, -1)),
        lambda p: in_box(np.where(p[:, :1] > p[:, 2:], p, p[:, ::-1]), SIZE, OFFSET),
    ),
    "twist": Known(
        OFF_CENTER.twist(3), lambda p: in_box(turned(p, -3 * p[:, 1], (0, 1, 0)), SIZE, OFFSET)
    ),
    "endless_twist": Known(
        WALL.twist(-2), lambda p: in_box(turned(p, 2 * p[:, 1], (0, 1, 0)), (99, 2.4, 0.4))
    ),
    "bend": Known(
        OFF_CENTER.bend(1.5), lambda p: in_box(turned(p, -1.5 * p[:, 0], (0, 0, 1)), SIZE, OFFSET)
    ),
    "endless_bend": Known(
        sdf.plane().bend(0.7), lambda p: turned(p, -0.7 * p[:, 0], (0, 0, 1))[:, 1]
    ),
    "bend_along": Known(BRICK.bend_along(START, END, (0.7, 0.2, 0), easing="in_back"), overshot),
    "warp": Known(
        BRICK.warp(waved, 3.0, lipschitz=1.9, bounds=[-SIZE / 2 - 0.3, SIZE / 2 + 0.3]),
        lambda p: in_box(p + 0.3 * np.sin(3 * p[:, ::-1]), SIZE),
    ),
    "repeat": Known(
        LEANING.repeat(0.5, count=(5, 1, 2)),
        leaning_copies(np.arange(-2, 3) / 2, (-0.25, 0.25)),
    ),
    "endless_repeat": Known(
        LEANING.repeat((0.3, 0, 0.9), count=(None, 1, None), neighbors=2),
        leaning_copies(0.3 * np.arange(-11, 11), 0.9 * np.arange(-3, 4)),
    ),
    "repeat_around": Known(
        OFF_CENTER.translate((0.6, 0, 0)).repeat_around(5),
        lambda p: np.min(
            [
                in_box(turned(p, 0.4 * np.pi * i, (0, 1, 0)), SIZE, OFFSET + (0.6, 0, 0))
                for i in range(5)
            ],
            axis=0,
        ),
    ),
    "displace": Known(
        sdf.sphere(0.8).displace(ripple, 9.0, amplitude=0.15, lipschitz=1.35),
        lambda p: norm(p, axis=1) - 0.8 - 0.15 * np.sin(9 * p[:, 0]) * np.cos(9 * p[:, 1]),
    ),
    "morph": Known(
        BRICK.morph(sdf.sphere(1.3), 0.3),
        lambda p: 0.7 * of_hull(corners(*SIZE))(p) + 0.3 * (norm(p, axis=1) - 1.3),
    ),
    "transition": Known(
        sdf.cylinder(1.2).transition(BRICK, START, END, easing="out_quadratic"), pawn
    ),
    "chamfered_union": Known(
        sdf.union(RIGHT, UNDER, chamfer=0.4), lambda p: chamfered(p[:, 0], p[:, 1])
    ),
    "chamfered_intersection": Known(
        sdf.intersection(RIGHT, UNDER, chamfer=0.4), lambda p: -chamfered(-p[:, 0], -p[:, 1])
    ),
    "chamfered_difference": Known(
        sdf.difference(RIGHT, UNDER, chamfer=0.4), lambda p: -chamfered(-p[:, 0], p[:, 1])
    ),
    # Each of many equal fields lowers their chamfer by half of what is left of its radius.
    "chamfered_crowd": Known(
        sdf.union(sdf.sphere(np.full(3, 0.4)), chamfer=0.8), lambda p: norm(p, axis=1) - 1
    ),
}
