"""A shape's paint at points, by each route that a query can take."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arraygfx as ag
from arraygfx import sdf

POINTS = np.random.default_rng(0).uniform(-1, 1, (5, 3)).astype("f4")
RAMP = ag.texture(lambda point, rate: 0.5 + rate * point, 0.25)


def ramp(points):
    return np.concatenate([0.5 + 0.25 * points, np.ones_like(points[..., :1])], axis=-1)


def crowd():
    """Far away, and too many different nodes to be compiled as a tree."""
    parts = [sdf.sphere(0.1).translate((9, 0, 0))]
    for i in range(24):
        parts.append(sdf.box(0.1).translate((9, i, 0)) - parts[-1])
    return parts[-1]


def test_each_part_has_its_own_color_and_opacity():
    glass = sdf.Material((0, 0, 1, 0.5), roughness=0.2, emission="white")
    parts = sdf.sphere(1).paint("red"), sdf.box(1).translate((3, 0, 0)).paint(glass)
    shape = sdf.union(*parts, sdf.sphere(1).translate((0, 3, 0)))
    found = jax.jit(sdf.Shape.color_at)(shape, np.array([(0, 0, 1), (3, 0.5, 0), (0, 4, 0)]))
    np.testing.assert_allclose(found, [(1, 0, 0, 1), (0, 0, 1, 0.5), (0.8, 0.8, 0.8, 1)], atol=1e-6)
    assert shape.color_at(np.zeros((0, 3))).shape == (0, 4)


def test_a_texture_moves_with_its_shape_and_is_straight():
    shape = sdf.sphere(1).paint(RAMP).translate((0.5, 0, 0))
    np.testing.assert_allclose(shape.color_at(POINTS), ramp(POINTS - (0.5, 0, 0)), atol=1e-6)
    clear = ag.texture(lambda point: jnp.array([1, 0.5, 0, 0.25]))
    found = sdf.box(1).paint(sdf.Material(clear, bump=RAMP)).color_at((0, 0, 0.5))
    np.testing.assert_allclose(found, (1, 0.5, 0, 0.25), atol=1e-6)


@pytest.mark.slow
def test_a_texture_may_depend_on_the_normal():
    picture = ag.texture(lambda point: jnp.array([point[0], point[1], 0]))
    on_top = sdf.box(1).paint(ag.triplanar(picture)).color_at((0.2, 0.5, 0.1))
    np.testing.assert_allclose(on_top, ag.planar(picture, side="y")((0.2, 0.5, 0.1)), atol=1e-5)


def test_leading_axes_broadcast():
    colors, offsets = np.eye(3, dtype="f4"), 0.5 * np.eye(3, dtype="f4")
    found = sdf.sphere(1).paint(sdf.Material(colors, roughness=0.5)).color_at(POINTS[:, None])
    np.testing.assert_allclose(found[..., :3], np.broadcast_to(colors, (5, 3, 3)))
    found = sdf.sphere(1).paint(RAMP).translate(offsets).color_at(POINTS[:, None])
    np.testing.assert_allclose(found, ramp(POINTS[:, None] - offsets), atol=1e-6)
    folded = sdf.union(sdf.sphere(0.1).paint(colors).translate(offsets))
    np.testing.assert_allclose(jax.vmap(folded.color_at)(offsets)[:, :3], colors)


@pytest.mark.parametrize("others", [sdf.union, pytest.param(crowd, marks=pytest.mark.slow)])
def test_gradients_reach_the_texture_the_shape_and_the_points(others):
    rest = others()

    def total(rate, offset, points):
        paint = ag.texture(lambda point, rate: 0.5 + rate * point, rate)
        return (sdf.sphere(1).paint(paint).translate(offset) | rest).color_at(points).sum()

    given = 0.25, jnp.zeros(3), POINTS
    value, (rate, offset, points) = jax.jit(jax.value_and_grad(total, (0, 1, 2)))(*given)
    np.testing.assert_allclose([value, total(*given)], ramp(POINTS).sum(), rtol=1e-6)
    np.testing.assert_allclose(rate, POINTS.sum(), rtol=1e-5)
    np.testing.assert_allclose(offset, -0.25 * len(POINTS), rtol=1e-5)
    np.testing.assert_allclose(points, 0.25, rtol=1e-5)


def test_a_blend_mixes_colors_by_distance():
    def red(x):
        balls = sdf.sphere(1).translate([(-1, 0, 0), (1, 0, 0)]).paint(["red", "blue"])
        return sdf.union(balls, smooth=0.5).color_at(jnp.array([x, 0, 0]))[0]

    # The fields differ by 2x, and the share falls by a half over one radius.
    np.testing.assert_allclose(jax.jit(jax.value_and_grad(red))(0.1), (0.3, -2), atol=1e-5)
