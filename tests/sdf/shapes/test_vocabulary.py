"""Every shape and operator, against solids that are described some other way."""

import functools
import itertools
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sdf_solids import (
    BRICK,
    CURVED,
    ELL,
    FLAT,
    POINTS,
    RIGHT,
    SOLIDS,
    TEXT,
    UNDER,
    WORD,
    corners,
    norm,
    ripple,
)

from arraygfx import sdf
from arraygfx._jax.unroll import unrolled
from arraygfx.sdf._scheduling.pruning import groups_of
from arraygfx.sdf._scheduling.scheduler import _fits_cpu_kernel
from arraygfx.sdf._shapes.dimensions import prepared
from arraygfx.sdf._shapes.shape import distance

# Where formulas are singular: the origin, the axes, and the planes that are mirrors.
LATTICE = np.array(list(itertools.product(np.arange(-1, 1.1, 0.25), repeat=3)), np.float32)
LEVELS = np.array([0, 0.1, 0.4], np.float32)


def promises(displaced):
    return displaced.amplitude, displaced.lipschitz, displaced.height.lipschitz


class Survey(NamedTuple):
    values: np.ndarray
    gradients: np.ndarray
    curvatures: np.ndarray
    boxes: np.ndarray


@jax.jit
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
        assert _fits_cpu_kernel(field(jax.eval_shape(prepared, shape), POINTS[0]).jaxpr), shape


def test_a_frame_is_exact_outside():
    size, bars = np.array([1.6, 1.8, 1.4]), []
    for axis, center in itertools.product(np.eye(3), corners(*size - 0.3)):
        half = np.where(axis, size, 0.3) / 2
        bars.append(norm(np.maximum(abs(POINTS - center * (1 - axis)) - half, 0), axis=1))
    got = np.maximum(SOLIDS["box_frame"].shape(POINTS), 0)
    np.testing.assert_allclose(got, np.min(bars, axis=0), atol=FLAT)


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
    assert groups_of(prepared(shape))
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
