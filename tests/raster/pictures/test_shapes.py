import jax
import jax.numpy as jnp
import numpy as np
import pytest

from arraygfx import raster
from arraygfx._paths.contours import curves_of
from arraygfx.raster._geometry.flatten import as_cubics

# A cubic sweeps the area x @ _GREEN @ y about the origin, by Green's theorem.
_GREEN = np.array([[0, 6, 3, 1], [-6, 0, 3, 3], [-3, -3, 0, 6], [-1, -3, -6, 0]]) / 20


def area(path):
    curves = curves_of(path._contours, filled=True)
    x, y = as_cubics(path.points[curves.controls], curves.degrees).swapaxes(0, 1)
    return jnp.einsum("in,ij,jn", x, _GREEN, y)


@pytest.mark.parametrize(
    ("make", "exact"),
    [
        (lambda p: raster.ellipse(p[:2], p[2:4]), lambda p: np.pi * p[2] * p[3]),
        (
            lambda p: raster.rect(*p[:4], radius=p[4:]),
            lambda p: p[2] * p[3] - (4 - np.pi) * p[4] * p[5],
        ),
        (lambda p: raster.rect(*p[:4], radius=99), lambda p: np.pi / 4 * p[2] * p[3]),
        (lambda p: raster.rect(*p[:4], radius=-p[4]), lambda p: p[2] * p[3]),
    ],
    ids=["ellipse", "rounded", "clamped", "negative"],
)
def test_areas_and_their_gradients_match_closed_forms(make, exact):
    p = np.array([1, -2, 8, 6, 3, 2], float)
    value, gradient = jax.jit(jax.value_and_grad(lambda p: area(make(p))))(p)
    differences = [(exact(p + step) - exact(p - step)) / 2 for step in np.eye(6)]
    np.testing.assert_allclose([value, area(make(p))], exact(p), rtol=2e-5)
    np.testing.assert_allclose(gradient, differences, rtol=2e-5, atol=1e-4)


def test_a_rounded_rectangle_keeps_its_box_and_a_square_one_its_four_points():
    points = np.asarray(raster.rect(1, 2, 8, 6, radius=(99, 1)).points)
    np.testing.assert_allclose([points.min(0), points.max(0)], [(1, 2), (9, 8)])
    np.testing.assert_array_equal(raster.rect(1, 2, 8, 6).points, [(1, 2), (9, 2), (9, 8), (1, 8)])


def test_an_ellipse_of_one_radius_is_a_circle():
    np.testing.assert_array_equal(raster.ellipse((1, 2), 3).points, raster.circle((1, 2), 3).points)
    assert (np.asarray(raster.ellipse((1, 2), (-1, 3)).points)[:, 0] == 1).all()


def test_a_line_is_an_open_path_between_its_ends():
    line = raster.line((1, 2), (3, 4))
    assert line._contours == raster.path("M1 2L3 4")._contours
    np.testing.assert_array_equal(line.points, [(1, 2), (3, 4)])
    moved = jax.jit(jax.jacobian(lambda b: raster.line((1, 2), b).points))(np.ones(2))
    np.testing.assert_array_equal(moved, [np.zeros((2, 2)), np.eye(2)])


@pytest.mark.parametrize(
    "make", [raster.line, raster.ellipse, lambda a, b: raster.rect(a[..., 0], 0, 9, 7, radius=b)]
)
def test_leading_axes_broadcast(make):
    a, b = np.arange(6).reshape(3, 1, 2), np.arange(8).reshape(4, 2)
    points = np.asarray(make(a, b).points)
    assert points.shape[:2] == (3, 4)
    np.testing.assert_array_equal(points[2, 1], make(a[2, 0], b[1]).points)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: raster.line(0, (1, 2)), "a must have a last axis of 2"),
        (lambda: raster.line(np.ones((3, 2)), np.ones((4, 2))), r"a has \(3,\), b has \(4,\)"),
        (lambda: raster.ellipse((0, 0), (1, 2, 3)), "radii must have a last axis of 2"),
        (lambda: raster.ellipse(np.ones((3, 2)), np.ones((4, 2))), r"radii has \(4,\)"),
        (lambda: raster.rect(0, 0, 1, 1, radius=(1, 2, 3)), "radius must have a last axis of 2"),
        (lambda: raster.rect([0, 1, 2], 0, 1, 1, radius=np.ones((4, 2))), r"radius has \(4,\)"),
    ],
)
def test_a_wrong_shape_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
