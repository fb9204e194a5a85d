"""Walls, roundings and blends have the size that was asked for, whatever comes before them."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from arraygfx import sdf
from arraygfx.sdf._shapes.dimensions import prepared
from arraygfx.sdf._shapes.shape import distance

ROD, BAR = sdf.cylinder(1, 4), sdf.box((3, 1, 1))
ALONG = np.linspace(0, 3, 6001)


def lift(point):
    return jnp.asarray(0.1)


def crossings(field, start, direction):
    """How far along a line the field changes sign."""
    values = np.asarray(field(np.array(start) + ALONG[:, None] * np.array(direction)))
    return ALONG[np.flatnonzero(np.diff(values < 0))] + ALONG[1] / 2


def compiled(shape):
    """Its field from the tree's own code, where an eager call reads a table."""
    field = jax.vmap(lambda shape, point: distance(prepared(shape), point), (None, 0))
    return lambda points: jax.jit(field)(shape, points)


# Each has a surface at this distance along this line, that its distortion leaves square to it.
X, Y = ((0, 0.3, 0), (1, 0, 0)), ((0, 0, 0), (0, 1, 0))
DISTORTED = {
    "twist": (ROD.twist(1.5), X, 1),
    "twist, moved and scaled": (ROD.twist(1.5).translate((0, 1, 0)).scale(0.5), X, 0.5),
    "two twists": (ROD.twist(1.5).paint("red").twist(-0.7), X, 1),
    "twist in a union": (ROD.twist(1.5) | sdf.sphere().translate((-9, 0, 0)), X, 1),
    "bend": (BAR.bend(0.4).paint("red"), Y, 0.5),
    "displace": (ROD.displace(lift, amplitude=0.1, lipschitz=3), X, 1.1),
    "displaced twist": (ROD.twist(1.5).displace(lift, amplitude=0.2, lipschitz=1), X, 1.1),
}


@pytest.mark.parametrize("name", DISTORTED)
def test_a_wall_and_a_rounding_keep_their_size(name):
    shape, line, surface = DISTORTED[name]
    np.testing.assert_allclose(crossings(shape, *line), [surface], atol=1e-3)
    wall = crossings(shape.shell(0.1), *line)
    np.testing.assert_allclose(wall, [surface - 0.05, surface + 0.05], atol=1e-3)
    np.testing.assert_allclose(crossings(shape.round(0.6), *line), [surface + 0.6], atol=1e-3)


def test_the_wall_of_a_twist_with_no_bounds():
    tube = sdf.custom(lambda p: jnp.hypot(p[0], p[2]) - 1).twist(1.5).shell(0.1)
    np.testing.assert_allclose(crossings(tube, *X), [0.95, 1.05], atol=1e-3)


@pytest.mark.parametrize("blend", ["smooth", "chamfer"])
@pytest.mark.parametrize("join", [sdf.union, sdf.intersection, sdf.difference])
def test_a_blend_with_a_twisted_rod_is_that_with_the_rod(join, blend):
    """A twist leaves a rod as it was."""
    points = np.random.default_rng(0).uniform(-1.6, 1.6, (4000, 3))
    got, expected = (join(x, sdf.plane(), **{blend: 0.4})(points) for x in (ROD.twist(1.5), ROD))
    assert ((np.asarray(got) < 0) == (np.asarray(expected) < 0)).all()


def test_a_sized_field_is_one_lipschitz_and_the_same_in_a_tree_and_a_table():
    post = sdf.box((0.8, 2, 0.5)).twist(2).translate((0.2, 0, 0))
    shape = sdf.union(post, BAR.bend(0.4), smooth=0.3).shell(0.1)
    rng = np.random.default_rng(0)
    points, steps = rng.uniform(-2, 2, (4000, 3)), rng.normal(0, 0.05, (4000, 3))
    values, others = np.asarray(shape(points)), np.asarray(shape(points + steps))
    assert (np.abs(values - others) <= np.linalg.norm(steps, axis=-1) + 1e-6).all()
    np.testing.assert_allclose(compiled(shape)(points), values, atol=1e-5)
    low, high = np.asarray(shape.bounds)
    inside = points[values < 0]
    assert len(inside) > 20 and (low <= inside).all() and (inside <= high).all()


def test_leading_axes_give_each_wall_its_own_size():
    tubes = ROD.twist(np.array([0.5, 1.5])).paint("red").shell(np.array([0.1, 0.3]))
    radii = np.array([[0.95, 0.85], [1.05, 1.15]])
    np.testing.assert_allclose(tubes(radii[..., None] * [1, 0, 0]), 0, atol=1e-6)


def test_a_chain_too_deep_to_be_one_tree_keeps_its_sizes():
    shape = ROD.twist(1.5).paint("red").round(0.1)
    for _ in range(150):
        shape = shape.translate((0, 0.001, 0)).round(0.001)
    np.testing.assert_allclose(crossings(shape, *X), [1.25], atol=1e-3)


def test_a_wall_that_a_stretch_makes_uneven_warns():
    for shape in sdf.sphere().stretch((2, 1, 1)), sdf.ellipsoid((2, 1, 1)).paint("red") | ROD:
        for change in shape.shell, shape.round:
            with pytest.warns(UserWarning, match="2 times its size") as caught:
                change(0.1)
            assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        sdf.sphere().shell(0.1).stretch((2, 1, 1))
        BAR.stretch((-2, 2, 2)).shell(0.1)
