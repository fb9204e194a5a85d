"""Every shape and operator, against solids that are described some other way."""

import functools
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import equinox as eqx
import igl
import jax
import jax.numpy as jnp
import matplotlib
import numpy as np
import pytest
import shapely
import trimesh
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextPath
from scipy.spatial.transform import Rotation

from arraygfx import raster, sdf
from arraygfx._unroll import unrolled
from arraygfx.sdf._device import _is_native
from arraygfx.sdf._pruning import stacks_of
from arraygfx.sdf._shape import distance, prepared

RANDOM = np.random.default_rng(0)
POINTS = np.concatenate([RANDOM.uniform(-2, 2, (4000, 3)), RANDOM.uniform(-1, 1, (4000, 3))])
POINTS = POINTS.astype(np.float32)
# Where formulas are singular: the origin, the axes, and the planes that are mirrors.
LATTICE = np.array(list(itertools.product(np.arange(-1, 1.1, 0.25), repeat=3)), np.float32)
LEVELS = np.array([0, 0.1, 0.4], np.float32)
FONT = Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf"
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


def promises(displaced):
    return displaced.amplitude, displaced.lipschitz, displaced.height.lipschitz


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


class Survey(NamedTuple):
    values: np.ndarray
    gradients: np.ndarray
    curvatures: np.ndarray
    boxes: np.ndarray


@functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
def _survey(shape, points):
    def slopes(point):
        return jax.value_and_grad(distance, 1)(prepared(shape), point)

    def at(point):
        (value, gradient), (_, curvature) = jax.jvp(slopes, (point,), (jnp.array([0.6, 0.5, 0.7]),))
        return value, gradient, curvature

    return Survey(*jax.vmap(at)(points), jax.vmap(shape._boxes)(LEVELS))


def survey(shape, points):
    """One program for each shape, since compiling it is what takes time."""
    found = _survey(shape, np.resize(points, POINTS.shape).astype(np.float32))
    return Survey(*(np.asarray(x)[: len(points)] for x in found[:3]), np.asarray(found.boxes))


@pytest.mark.parametrize("name", SOLIDS)
def test_a_field_keeps_its_promises(name):
    shape, reference, within = SOLIDS[name]
    values, gradients, _, boxes = survey(shape, POINTS)
    expected, slopes = reference(POINTS), norm(gradients, axis=1)

    # The sign is right.
    is_clear = abs(expected) > CURVED
    assert (expected < 0).sum() > 100 and (expected > 0).sum() > 100
    np.testing.assert_array_equal(values[is_clear] < 0, expected[is_clear] < 0)

    # It is 1-Lipschitz: it has no steep slope, and no jump along any of some lines.
    assert slopes.max() < 1 + 1e-4
    lines = np.linspace(POINTS[:16], POINTS[16:32], len(POINTS) // 16, axis=1)
    along = survey(shape, lines.reshape(-1, 3)).values.reshape(16, -1)
    assert (abs(np.diff(along)) <= norm(np.diff(lines, axis=1), axis=-1) + FLAT).all()

    # Its boxes hold everything up to each level.
    for level, held in zip(LEVELS, boxes, strict=True):
        low = POINTS[values <= level, None]
        assert ((held[:, 0] <= low) & (low <= held[:, 1])).all(-1).any(-1).all()

    if within:
        np.testing.assert_allclose(values, expected, atol=within)
        np.testing.assert_allclose(slopes, 1, atol=1e-4)

    # On the surface, where hits land, it has a normal that points out, and a sane curvature.
    inner, outer = (np.resize(POINTS[side], POINTS.shape) for side in (values < 0, values > 0))
    for _ in range(10):
        on = (inner + outer) / 2
        is_inside = survey(shape, on).values[:, None] < 0
        inner, outer = np.where(is_inside, on, inner), np.where(is_inside, outer, on)
    for _ in range(2):
        there = survey(shape, on)
        squares = (there.gradients**2).sum(1, keepdims=True)
        on = on - there.values[:, None] * there.gradients / np.maximum(squares, 1e-3)
    there = survey(shape, on)
    is_on = abs(there.values) < 1e-6
    assert is_on.mean() > 0.9
    assert (norm(there.gradients[is_on], axis=1) > 0.01).all()
    assert np.isfinite(there.curvatures).all()
    assert np.quantile(norm(there.curvatures[is_on], axis=1), 0.99) < 100
    ahead = survey(shape, on + 1e-3 * there.gradients).values
    assert (ahead[is_on] > 0).mean() > 0.99

    # It is finite where its formulas are singular, and with leaves that are out of range.
    for factor in 1, 0, -1:
        changed = jax.tree.map(lambda x, k=factor: np.asarray(x) * k, shape)
        if name == "displace":  # its promises are not parameters
            changed = eqx.tree_at(promises, changed, promises(shape))
        found = survey(changed, LATTICE)
        assert all(np.isfinite(x).all() for x in found[:3]), factor
        assert not np.isnan(found.boxes).any()


def test_every_field_stays_in_a_native_loop():
    for shape in *(known.shape for known in SOLIDS.values()), WORD.extrude(1):
        field = jax.make_jaxpr(functools.partial(unrolled, distance))
        assert _is_native(field(jax.eval_shape(prepared, shape), POINTS[0]).jaxpr), shape


def test_a_frame_is_exact_outside():
    size, bars = np.array([1.6, 1.8, 1.4]), []
    for axis, center in itertools.product(np.eye(3), corners(*size - 0.3)):
        half = np.where(axis, size, 0.3) / 2
        bars.append(norm(np.maximum(abs(POINTS - center * (1 - axis)) - half, 0), axis=1))
    got = np.maximum(SOLIDS["box_frame"].shape(POINTS), 0)
    np.testing.assert_allclose(got, np.min(bars, axis=0), atol=FLAT)


# Profiles.

STAR = 0.9 * ring(1, 0, 5, span=4 * np.pi)[:-1, ::2]
SQUARE = shapely.box(-0.7, -0.4, 0.7, 0.4)
DISC = shapely.Point(0, 0).buffer(0.6, 64)
TEXT = raster.text("B8g", FONT, 1.5, align="center")
WORD = sdf.profile(TEXT, segments=16)


def lettering():
    """The same letters, as matplotlib reads and flattens them, with y up."""
    pen, regions = -sum(ADVANCES) / 2, []
    for letter, advance in zip("B8g", ADVANCES, strict=True):
        path = TextPath((0, 0), letter, size=1500, prop=FontProperties(fname=FONT))
        rings = (shapely.Polygon(x / 1000 + (pen, 0)) for x in path.to_polygons())
        regions.append(functools.reduce(shapely.symmetric_difference, rings))
        pen += advance
    return shapely.union_all(regions)


ADVANCES = 1.5 * np.array([1405, 1303, 1300]) / 2048
PENTAGRAM = shapely.polygonize(shapely.node(shapely.LinearRing(STAR)).geoms).geoms
MOVED = shapely.affinity.rotate(shapely.Polygon(1.3 * ELL), 0.5, (0, 0), use_radians=True)

PROFILES = {
    "circle": (sdf.circle(0.6), DISC, CURVED),
    "rectangle": (sdf.rectangle((1.4, 0.8)), SQUARE, FLAT),
    "clockwise": (sdf.polygon(ELL[::-1]), shapely.Polygon(ELL), FLAT),
    "open_path": (
        sdf.profile(raster.bezier(ELL, degree=1)),
        shapely.Polygon(ELL * (1, -1)),
        FLAT,
    ),
    "cubics": (sdf.profile(raster.circle(0, 0.6)), DISC, CURVED),
    "text": (WORD, lettering(), CURVED),
    "nonzero": (sdf.polygon(STAR), shapely.union_all(PENTAGRAM), None),
    "evenodd": (
        sdf.polygon(STAR, rule="evenodd"),
        shapely.MultiPolygon(sorted(PENTAGRAM, key=lambda part: part.area)[:5]),
        FLAT,
    ),
    "moved": (
        sdf.polygon(ELL).scale(1.3).rotate(0.5).translate((0.2, -0.3)),
        shapely.affinity.translate(MOVED, 0.2, -0.3),
        FLAT,
    ),
    "band": (
        sdf.rectangle((1.4, 0.8)).round(0.3).shell(0.2),
        SQUARE.buffer(0.4, 64) - SQUARE.buffer(0.2, 64),
        CURVED,
    ),
    "booleans": (
        (sdf.rectangle((1.4, 0.8)) | sdf.circle(0.6)) - (sdf.polygon(ELL) & sdf.circle(0.6)),
        (SQUARE | DISC) - (shapely.Polygon(ELL) & DISC),
        None,
    ),
}


@pytest.mark.parametrize("name", PROFILES)
def test_a_profile_matches_shapely(name):
    profile, region, within = PROFILES[name]
    # Points level with a vertex are where a winding number goes wrong.
    level = np.stack(np.meshgrid(np.linspace(-1, 1, 9), [*ELL[:, 1], *-ELL[:, 1], 0]), -1)
    points = np.vstack([POINTS[:, :2], level.reshape(-1, 2)]).astype(np.float32)
    values, expected = np.asarray(profile(points)), of_region(region)(points)
    is_clear = abs(expected) > CURVED
    np.testing.assert_array_equal(values[is_clear] < 0, expected[is_clear] < 0)
    assert (abs(values) < abs(expected) + CURVED).all()
    if within:
        np.testing.assert_allclose(values, expected, atol=within)
    low, high = np.asarray(profile.bounds)
    assert (low - CURVED <= region.bounds[:2]).all() and (region.bounds[2:] <= high + CURVED).all()


def test_hits_on_the_walls_of_letters_have_outward_normals():
    word, angles = WORD.extrude(1), RANDOM.uniform(0, 2 * np.pi, 4000)
    origins, directions = POINTS[:4000] * (0.8, 0.6, 0), turned([(1, 0, 0)], angles, (0, 0, 1))
    hits = sdf.march(word, origins, directions)
    ends = origins + np.asarray(hits.distance)[:, None] * directions
    met = np.asarray(hits.hit & (hits.distance > 0))
    assert met.sum() > 1000
    normals = np.asarray(word.normal(ends[met]))
    assert ((normals * directions[met]).sum(1) < 0).mean() > 0.999
    np.testing.assert_allclose(norm(normals, axis=1), 1, atol=1e-5)


def test_an_empty_path_is_nothing():
    nothing = sdf.profile(raster.text(" ", FONT, 1)).extrude(1)
    assert 1e9 < nothing([0, 0, 0]) < np.inf


# Many things.


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda x: sdf.capped_cone(x, 0.2, 1).elongate(x[..., None]).twist(x).shell(x / 9),
        lambda x: sdf.prism(5, x / 3, 1).repeat(x[..., None], count=(4, 1, 1)).repeat_around(3),
        lambda x: sdf.polygon(x[..., None, None] * ELL).rotate(x).extrude(x).morph(BRICK, x / 2),
    ],
)
def test_leading_axes_are_what_vmap_gives(make):
    sizes, points = jnp.array([0.5, 0.7, 1.1]), POINTS[:500]
    each = jax.jit(jax.vmap(lambda x: make(x)(points)))(sizes)
    np.testing.assert_allclose(make(sizes)(points[:, None]).T, each, atol=FLAT)
    np.testing.assert_allclose(jax.jit(distances)(make(sizes), points), each.min(0), atol=FLAT)


def distances(shape, points):
    return prepared(shape)(points)


CROWD = sdf.sphere(0.12).translate(np.linspace((-1.5, -0.3, 0.2), (1.5, 0.4, -0.2), 12))


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [
        sdf.difference(sdf.union(CROWD, chamfer=0.5), BRICK, chamfer=0.2),
        sdf.union(CROWD).shell(0.4).mirror((1, 1, 0)).stretch((1, -1.4, 0.7)).elongate((0, 0.3, 0)),
        sdf.union(CROWD).displace(ripple, 3.0, amplitude=0.15, lipschitz=0.5).twist(0.5),
        (sdf.circle(0.2).translate(ELL) | sdf.circle(0.1)).extrude(0.4),
    ],
)
def test_pruning_keeps_the_surface(shape):
    assert stacks_of(prepared(shape))
    origins = np.stack(np.meshgrid(*[np.linspace(-2, 2, 96)] * 2, [3]), -1)[:, :, 0]
    whole = sdf.custom(lambda p, shape: distance(shape, p), prepared(shape), bounds=shape.bounds)
    got, expected = (sdf.march(x, origins, (0, 0, -1), steps=512) for x in (shape, whole))
    assert expected.hit.sum() > 200
    np.testing.assert_array_equal(got.hit, expected.hit)
    np.testing.assert_allclose(got.distance[got.hit], expected.distance[got.hit], atol=5e-4)


def test_colors_blend_across_a_chamfer_and_a_morph_and_pass_through_the_rest():
    def color(shape, point):
        return shape._sample(jnp.array(point), painted=True).surface["color"]

    red, blue = RIGHT.paint("red"), UNDER.paint("blue")
    cases = [
        (sdf.union(red, blue, chamfer=0.4), (0.1, 0.3, 0), (0.75, 0, 0.25)),
        (sdf.intersection(red, blue, chamfer=0.4), (-0.3, -0.1, 0), (0.25, 0, 0.75)),
        (red.morph(blue, 0.25), (0.0, 0, 0), (0.75, 0, 0.25)),
        (blue.twist(1).mirror().shell(1).repeat(1, count=(3, 1, 1)), (0.0, 0, 0), (0, 0, 1)),
    ]
    for shape, point, expected in cases:
        np.testing.assert_allclose(eqx.filter_jit(color)(shape, point), expected, atol=1e-6)


def test_a_shape_too_wide_for_its_neighbors_is_cut_if_it_is_traced():
    def field(width):
        return sdf.box((width, 1, 1)).translate((0, 1, 0)).repeat(1, count=(5, 1, 1))

    ends = jax.jit(lambda x: field(x)([[2.85, 1, 0], [2.95, 1, 0]]))(3.0)
    np.testing.assert_allclose(ends, [-0.05, 0.05], atol=1e-5)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sdf.cylinder([1, 2], [1, 2, 3]), "radius has.*height has"),
        (lambda: sdf.cone("wide", 1), "radius"),
        (lambda: sdf.rounded_box((1, 2), 0.1), "size"),
        (lambda: sdf.prism(2, 1, 1), "sides"),
        (lambda: sdf.gyroid(0, 0.1), "period"),
        (lambda: sdf.slab(), "x0"),
        (lambda: sdf.slab(y0=1, y1=0), "y0 must be at most y1"),
        (lambda: BRICK.stretch((1, 2)), "factors"),
        (lambda: BRICK.mirror((0, 0, 0)), "normal"),
        (lambda: BRICK.repeat((2, 0, 2)), "spacing"),
        (lambda: BRICK.repeat(2, count=(2, 2)), "count"),
        (lambda: BRICK.repeat(2, count=2.5), "count"),
        (lambda: BRICK.repeat(0.5), "neighbors must be at least 2"),
        (lambda: BRICK.repeat_around(0), "count"),
        (lambda: BRICK.displace(3, amplitude=1, lipschitz=1), "function"),
        (lambda: BRICK.displace(ripple, 1.0, amplitude=-1, lipschitz=1), "amplitude"),
        (lambda: BRICK.morph(sdf.circle(), 0.5), "other"),
        (lambda: sdf.union(BRICK, smooth=1, chamfer=1), "smooth or chamfer"),
        (lambda: sdf.union(BRICK, chamfer=(1, 2)), "chamfer"),
        (lambda: sdf.polygon([(0, 0), (1, 1)]), "points"),
        (lambda: sdf.profile("M0 0"), "path"),
        (lambda: sdf.profile(TEXT, rule="odd"), "rule"),
        (lambda: sdf.circle() | BRICK, "profile"),
        (lambda: sdf.circle()([0, 0, 0]), "points"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()
