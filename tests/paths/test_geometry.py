"""A path's measurements, against closed forms and Shapely."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import shapely
from polylines import dense, line_of, random_path, star_shaped

from arraygfx import raster

CIRCLE = raster.circle((30, 20), 10)
DEGENERATE = {
    "point": [(5, 5)] * 4,
    "no handles": [(0, 0), (0, 0), (9, 3), (9, 3)],
    "one handle": [(0, 0), (0, 0), (0, 0), (9, 3)],
    "cusp": [(0, 0), (8, 8), (0, 8), (8, 0)],
    "fold": [(0, 0), (9, 0), (-4, 0), (5, 0)],
    "loop": [(1, 1), (9, 4), (4, 9), (1, 1)],
    "speck": [(0, 0), (1e-20, 0), (0, 1e-20), (1e-20, 1e-20)],
}


def test_a_circle_has_its_closed_forms():
    s = np.linspace(0, 1, 23)
    around = np.stack([np.cos(math.tau * s), np.sin(math.tau * s)], -1)
    np.testing.assert_allclose([CIRCLE.length, CIRCLE.area], [20 * math.pi, 100 * math.pi], 1e-5)
    np.testing.assert_allclose(
        CIRCLE.rotate(0.3, center=(30, 20)).bounds, [(20, 10), (40, 30)], 1e-5
    )
    np.testing.assert_allclose(CIRCLE.point_at(s), (30, 20) + 10 * around, atol=1e-4)
    np.testing.assert_allclose(CIRCLE.tangent_at(s), around[:, ::-1] * (-1, 1), atol=1e-4)
    np.testing.assert_allclose(CIRCLE.curvature_at(s), 0.1, rtol=2e-3)
    np.testing.assert_allclose(CIRCLE.reverse().curvature_at(s), -0.1, rtol=2e-3)
    assert CIRCLE.reverse().signed_area == -CIRCLE.signed_area == -CIRCLE.reverse().area


def test_a_parabola_has_its_closed_forms():
    parabola = raster.bezier([(-1, 1), (0, -1), (1, 1)], degree=2)
    assert parabola.length == pytest.approx(math.sqrt(5) + math.asinh(2) / 2)
    assert parabola.area == pytest.approx(4 / 3)
    x, y = parabola.point_at(s := np.linspace(0, 1, 9)).T
    np.testing.assert_allclose(y, x**2, atol=1e-6)
    np.testing.assert_allclose(parabola.curvature_at(s), 2 / (1 + 4 * x**2) ** 1.5, rtol=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_measurements_agree_with_shapely(seed):
    path, rng = random_path(seed, closed=seed % 2), np.random.default_rng(seed)
    line, s, points = line_of(path), rng.random(50), rng.uniform(-20, 120, (400, 2))
    assert path.length == pytest.approx(line.length, rel=2e-5)
    np.testing.assert_allclose(path.bounds.ravel(), line.bounds, atol=1e-3)
    along = shapely.get_coordinates(line.interpolate(s, normalized=True))
    np.testing.assert_allclose(path.point_at(s), along, atol=5e-3)
    np.testing.assert_allclose(
        path.distance(points), line.distance(shapely.points(points)), atol=1e-3
    )
    simple = star_shaped(seed)
    assert simple.area == pytest.approx(shapely.Polygon(dense(simple)).area, rel=1e-5)


@pytest.mark.parametrize("rule", ["nonzero", "evenodd"])
@pytest.mark.parametrize("closed", [False, True])
def test_the_sign_of_distance_is_that_of_the_winding_angle(rule, closed):
    path, rng = random_path(7, closed=closed), np.random.default_rng(0)
    # Half of the points are within a hundredth of the curve, and some are level with its ends.
    points = np.r_[rng.uniform(0, 100, (200, 2)), path.point_at(rng.random(200))]
    points += rng.normal(0, 0.01, (400, 2))
    points[: len(path.points), 1] = path.points[:, 1]
    around = (dense(path) - points[:, None]) @ [1, 1j]
    winding = np.round(np.angle(np.roll(around, -1, 1) / around).sum(1) / math.tau)
    found = np.asarray(path.distance(points, signed=True, rule=rule))
    is_clear = np.abs(found) > 1e-3
    assert is_clear.mean() > 0.9
    inside = (winding % 2 if rule == "evenodd" else winding) != 0
    np.testing.assert_array_equal((found < 0)[is_clear], inside[is_clear])
    np.testing.assert_array_equal(np.abs(found), path.distance(points))


def test_an_open_path_stays_open():
    cup = raster.path("M 0 0 V 10 H 10 V 0")
    assert (cup.length, cup.area, cup.distance((5, 1)), cup.closed) == (30, 100, 5, False)
    assert cup.distance((5, 1), signed=True) == -5


def test_signed_distance_has_the_normal_as_its_gradient_on_the_path_too():
    on_sides = jnp.array([(5.0, 0), (10, 5), (5, 10), (0, 5)])
    for square in (raster.rect(0, 0, 10, 10), raster.rect(0, 0, 10, 10).reverse()):
        slopes = jax.grad(lambda p, path: path.distance(p, signed=True).sum())(on_sides, square)
        np.testing.assert_allclose(slopes, [(0, -1), (1, 0), (0, 1), (-1, 0)], atol=1e-6)


def test_curves_of_no_length_are_passed_over():
    path = raster.path("M 0 0 L 0 0 C 0 0 3 4 3 4 L 3 4 M 9 9")
    np.testing.assert_allclose(path.tangent_at([0, 0.5, 1]), [(0.6, 0.8)] * 3, atol=1e-6)
    np.testing.assert_allclose(
        path.point_at([-1, 0.001, 2]), [(0, 0), (0.003, 0.004), (3, 4)], 1e-5
    )


def everything(path):
    s, points = jnp.array([0, 0.3, 0.5, 1]), jnp.array([(0.0, 0), (5, 5), (4, 6), (20, -3)])
    path = raster.compound(path, raster.bezier(np.zeros((0, 2))))
    found = path.length, path.area, path.bounds, path.distance(points, signed=True)
    along = path.point_at(s), path.tangent_at(s), path.curvature_at(s)
    edited = path.subdivide(2).to_cubics().reverse().curves
    penalties = raster.crossing_penalty(path), raster.smoothness_penalty(path)
    return jnp.concatenate([x.ravel() for x in (*found, *along, edited, *penalties)])


def test_tools_under_jit_vmap_and_grad_match_numpy_and_are_finite_on_degenerate_curves():
    regular = np.array([(1.3, 0.4), (9.1, 3.2), (2.2, 8.7), (7.5, 9.4)])
    paths = raster.bezier([regular, *DEGENERATE.values()])
    values, slopes = jax.jit(jax.vmap(lambda p: (everything(p), jax.jacrev(everything)(p))))(paths)
    assert np.isfinite(values).all() and np.isfinite(slopes.points).all()
    np.testing.assert_allclose(values[0], everything(raster.bezier(regular)), rtol=1e-4, atol=1e-5)
    steps = 1e-2 * np.eye(8).reshape(8, 4, 2)
    moved = np.array([[everything(raster.bezier(regular + k * x)) for k in (1, -1)] for x in steps])
    differences = (moved[:, 0] - moved[:, 1]).T / 2e-2
    np.testing.assert_allclose(slopes.points[0].reshape(-1, 8), differences, rtol=5e-3, atol=1e-3)


def test_leading_axes_broadcast():
    radii = np.array([[1.0], [2], [3]])
    circles, s = raster.circle(0, radii), np.array([0, 0.25])
    assert circles.length.shape == (3, 1) and circles.bounds.shape == (3, 1, 2, 2)
    np.testing.assert_allclose(circles.point_at(s), radii[..., None] * np.eye(2), atol=1e-5)
    found = circles.distance([(0, 0), (3, 4)], signed=True)
    np.testing.assert_allclose(found, [0, 5] - radii, atol=1e-4)
    with pytest.raises(ValueError, match="leading axes must broadcast"):
        circles.point_at(np.zeros((2, 2)))


def test_an_empty_path_and_a_lone_point():
    empty, dot = raster.compound(), raster.path("M 3 4")
    assert empty.length == empty.area == dot.length == raster.crossing_penalty(empty) == 0
    assert dot.distance((0, 0)) == 5 and dot.bounds.tolist() == [[3, 4], [3, 4]]
    with pytest.raises(ValueError, match="point_at needs a path with a point"):
        empty.point_at(0)


def test_nan_is_not_hidden():
    path = raster.polygon([(0, 0), (4, 0), (np.nan, 4), (0, 4)])
    found = path.length, path.area, path.distance((1, -1)), path.bounds[0, 0]
    assert np.isnan([*found, raster.crossing_penalty(path), raster.smoothness_penalty(path)]).all()


@pytest.mark.parametrize("seed", range(4))
def test_the_crossing_penalty_is_the_area_that_is_wound_wrongly(seed):
    corners = np.random.default_rng(seed).uniform(0, 100, (9, 2))
    faces = shapely.polygonize(shapely.node(shapely.LinearRing(corners)).geoms).geoms
    inner = np.array([face.representative_point().coords[0] for face in faces])
    around = (corners - inner[:, None]) @ [1, 1j]
    w = np.round(np.angle(np.roll(around, -1, 1) / around).sum(1) / math.tau)
    areas = shapely.area(list(faces))
    expected = (w**2 @ areas - abs(w @ areas)) / 2
    assert expected > 10
    assert raster.crossing_penalty(raster.polygon(corners)) == pytest.approx(expected, rel=1e-5)


def test_simple_outlines_and_holes_have_no_crossing_penalty_or_gradient():
    ring = raster.compound(raster.rect(500, 500, 99, 99), star_shaped(0).reverse().translate(500))
    value, slope = jax.value_and_grad(raster.crossing_penalty)(ring)
    assert value == 0 and not slope.points.any()


def test_descending_the_crossing_penalty_untangles_a_bow_tie():
    path, slope = (
        raster.polygon([(0, 0), (9, 6), (9, 2), (0, 10)]),
        jax.grad(raster.crossing_penalty),
    )
    for _ in range(40):
        path = path.with_points(path.points - 0.2 * slope(path).points)
    assert shapely.LinearRing(path.points).is_simple and path.area > 20


def test_the_smoothness_penalty_counts_corners_at_any_scale():
    square = raster.rect(0, 0, 5, 5)
    assert raster.smoothness_penalty(square.scale(1e3).subdivide(3)) == pytest.approx(4)
    assert raster.smoothness_penalty(raster.path("M 0 0 H 5 V 5 M 9 9 H 0")) == pytest.approx(1)
    assert raster.smoothness_penalty(CIRCLE) == pytest.approx(
        64 * (1 - math.cos(math.tau / 64)), 1e-3
    )
    turned, skewed = square.rotate(1).scale(3), square.transform([[1, 1, 0], [0, 1, 0]])
    assert raster.smoothness_penalty(turned, reference=square) < 1e-10
    assert raster.smoothness_penalty(skewed, reference=square) == pytest.approx(4 - 4 / 2**0.5)
    with pytest.raises(ValueError, match="same contours"):
        raster.smoothness_penalty(square, reference=CIRCLE)


@pytest.mark.parametrize(
    ("data", "corners"),
    [
        ("M0 0H9H9V9", 1),
        ("M0 0H0H9C9 0 9 0 9 0H9V9V9M5 5H5M7 7H1", 1),
        ("M0 0H0H9H9V9H0V0V0ZM3 3H3Z", 4),
    ],
)
def test_a_corner_counts_across_curves_of_no_length(data, corners):
    path = raster.path(data)
    for penalty in (raster.smoothness_penalty, jax.jit(raster.smoothness_penalty)):
        assert penalty(path) == pytest.approx(corners)
    assert raster.smoothness_penalty(path.rotate(1), reference=path) < 1e-10


def test_x64_may_be_switched_on_after_a_call():
    path = raster.bezier([(0, 0), (9, 9), (0, 9), (9, 0)])
    measure = jax.jit(lambda p: p.length + p.area + raster.crossing_penalty(p))
    before = float(measure(path))
    with jax.enable_x64(True):
        assert float(measure(path)) == pytest.approx(before, rel=1e-5)
