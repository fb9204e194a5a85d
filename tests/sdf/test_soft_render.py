"""The soft render, against closed forms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from arraygfx import sdf

OFFSETS = np.linspace(0.013, 1.5, 24)  # of parallel rays from the z axis
ORIGINS, AHEAD = np.stack([OFFSETS, 0 * OFFSETS, 0 * OFFSETS - 4], -1), (0, 0, 1)


def two_balls(sharpness):
    red, blue = sdf.sphere(0.5).paint("red"), sdf.sphere(1).translate((0, 0, 5)).paint("blue")
    return sdf.soft_render(red | blue, ORIGINS, AHEAD, sharpness=sharpness)


@pytest.mark.parametrize("sharpness", [8.0, 30.0, 200.0])
def test_a_ray_is_stopped_by_a_sigmoid_of_its_closest_approach_to_each_part(sharpness):
    front, back = expit(sharpness * (0.5 - OFFSETS)), expit(sharpness * (1 - OFFSETS))
    red, _, blue, alpha = two_balls(sharpness).color.T
    assert_allclose(alpha, front + (1 - front) * back, atol=0.02)
    assert_allclose(red, front, atol=0.07)  # a sample's share of the ray, of 16
    assert_allclose(red + blue, alpha, atol=1e-6)


def test_sharp_it_finds_the_surface():
    seen, hits = two_balls(1e4), OFFSETS < 0.45
    z = -np.sqrt(0.25 - OFFSETS[hits] ** 2)
    assert_allclose(seen.depth[hits], 4 + z, atol=1e-3)
    assert_allclose(seen.normal[hits], np.stack([OFFSETS[hits], 0 * z, z], -1) / 0.5, atol=3e-3)
    assert_allclose(seen.color[OFFSETS > 1], 0, atol=1e-9)
    assert (np.diff(seen.points[..., 2]) >= 0).all()
    assert_allclose((seen.weights * (seen.points[..., 2] + 4)).sum(-1), seen.depth, atol=1e-5)


def test_rays_that_miss_have_a_gradient_and_so_does_the_sharpness():
    def alpha(radius, sharpness):
        def field(point):
            return jnp.linalg.norm(point) - radius

        box = (-2, -2, -2), (2, 2, 2)
        return sdf.soft_render(field, ORIGINS, AHEAD, sharpness=sharpness, bounds=box).color[:, 3]

    by_radius, by_sharpness = jax.jit(jax.jacrev(alpha, (0, 1)))(0.3, 10.0)
    expected = expit(10 * (0.3 - OFFSETS))
    slope = expected * (1 - expected)
    assert_allclose(by_radius[1:], 10 * slope[1:], rtol=0.01)
    assert_allclose(by_sharpness[1:], ((0.3 - OFFSETS) * slope)[1:], rtol=0.01, atol=1e-7)


def test_bounds_cut_a_shape_and_rays_keep_their_axes():
    origins = np.array([[(0, 3, 0), (5, 3, 0)], [(0.5, -0.5, 0), (0, -3, 0)]])
    box = (-1, -1, -1), (1, 1, 1)
    seen = sdf.soft_render(sdf.plane(), origins, (0, -2, 0), sharpness=50, bounds=box)
    assert_allclose(seen.color[..., 3], [[1, 0], [1, 0]], atol=1e-5)
    assert_allclose(seen.depth, [[3, 0], [0, 0]], atol=2e-3)
    assert seen.points.shape == (2, 2, 16, 3)


@pytest.mark.parametrize(
    ("field", "options", "message"),
    [
        (sdf.plane(), {}, "bounds must be given"),
        (sdf.sphere(), {"sharpness": 0}, "sharpness"),
        (sdf.sphere(), {"samples": 1}, "samples"),
        (sdf.sphere(), {"bounds": ((1, 1, 1), (0, 0, 0))}, "bounds"),
        ("ball", {}, "field must be a shape or a function"),
    ],
)
def test_mistakes_are_named(field, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sdf.soft_render(field, ORIGINS, AHEAD, **{"sharpness": 9} | options)
