import jax
import numpy as np
import pytest
import shapely

from arraygfx import raster

W, H = 45, 37


def exact_areas(outline, width=W, height=H):
    x, y = np.meshgrid(np.arange(width), np.arange(height))
    return shapely.area(shapely.intersection(shapely.box(x, y, x + 1, y + 1), outline))


def simple_polygon(seed):
    """Star-shaped, often partly off the canvas, with some corners on pixel and tile boundaries."""
    rng = np.random.default_rng(seed)
    while True:
        angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(3, 12)))
        radii = rng.uniform(2, rng.choice([10, 40, 150]), len(angles))
        points = rng.uniform(0, 40, 2) + radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]
        for grid, share in (1, 0.4), (16, 0.1):
            points = np.where(
                rng.random(points.shape) < share, np.round(points / grid) * grid, points
            )
        points = points.astype(np.float32)[:: rng.choice([1, -1])]
        if shapely.Polygon(points).is_valid:
            return points


@pytest.mark.parametrize("size", [(W, H), (1, 1), (33, 16)])
def test_simple_polygons_have_shapelys_areas(size):
    for seed in range(60):
        points = simple_polygon(seed)
        expected = exact_areas(shapely.Polygon(points), *size)
        np.testing.assert_allclose(
            raster.coverage(raster.polygon(points), *size), expected, atol=1e-4
        )


def test_the_definition_has_shapelys_areas():
    definition = jax.jit(lambda segments: raster.segment_coverage(segments, W, H))
    for seed in range(30):
        points = simple_polygon(seed)
        points = np.concatenate([points, np.repeat(points[-1:], 12 - len(points), axis=0)])
        segments = np.stack([points, np.roll(points, -1, axis=0)], axis=1)
        np.testing.assert_allclose(
            definition(segments), exact_areas(shapely.Polygon(points)), atol=1e-4
        )


@pytest.mark.parametrize("rule", ["nonzero", "evenodd"])
def test_the_fast_path_equals_the_definition_on_tangles(rule):
    definition = jax.jit(lambda segments: raster.segment_coverage(segments, W, H, rule=rule))
    for seed in range(30):
        points = np.random.default_rng(seed).uniform(-25, 70, (14, 2))
        points = np.round(points / 8) * 8 if seed % 3 == 0 else points
        segments = np.stack([points, np.roll(points, -1, axis=0)], axis=1)
        fast = raster.coverage(raster.polygon(points), W, H, rule=rule)
        np.testing.assert_allclose(fast, definition(segments), atol=1e-4)


def test_the_fast_path_equals_the_definition_on_curves():
    path = raster.bezier(np.random.default_rng(0).uniform(-20, 70, (12, 2)), closed=True)
    expected = raster.segment_coverage(raster.flatten(path), W, H)
    np.testing.assert_allclose(raster.coverage(path, W, H), expected, atol=1e-4)


def test_fine_stripes_beat_with_a_period_of_eight():
    stripes = raster.compound(raster.rect(np.arange(40) * 8 / 7, 0, 4 / 7, H))
    row = np.asarray(raster.coverage(stripes, W, H))[5]
    np.testing.assert_allclose([row.min(), row.max()], [3 / 7, 4 / 7], atol=1e-4)
    np.testing.assert_allclose(row[8:], row[:-8], atol=1e-4)
    assert all(np.abs(row[shift:] - row[:-shift]).max() > 0.1 for shift in range(1, 8))


def test_a_narrow_quadratic_keeps_its_bulge():
    mask = np.asarray(raster.coverage(raster.path("M 5.2 30.5 Q 5.5 -10 5.8 30.5 Z"), W, H))
    assert mask.sum() == pytest.approx(2 / 3 * 0.6 * 40.5 / 2, rel=1e-4)
    assert mask[12, 5] > 0.1


@pytest.mark.parametrize("tolerance", [1, 0.1, 0.01])
def test_flattening_stays_within_tolerance(tolerance):
    t = np.linspace(0, 1, 4001)[:, None]
    for seed in range(5):
        a, b, c, d = points = np.random.default_rng(seed).uniform(0, 200, (4, 2))
        curve = (1 - t) ** 3 * a + 3 * t * (1 - t) ** 2 * b + 3 * t**2 * (1 - t) * c + t**3 * d
        corners = np.asarray(raster.flatten(raster.bezier(points), tolerance=tolerance))[:, 0]
        assert (
            shapely.hausdorff_distance(shapely.LineString(corners), shapely.LineString(curve))
            < tolerance
        )


def test_a_circle_has_its_area():
    assert raster.coverage(raster.circle((22.3, 18.1), 15), W, H).sum() == pytest.approx(
        np.pi * 225, rel=2e-5
    )


def test_rules_and_holes():
    outer, inner = raster.rect(2, 2, 40, 34), raster.rect(10.5, 10, 24, 24)
    reverse = raster.polygon(inner.points[::-1])
    for hole, rule, area in (
        (inner, "nonzero", 1360),
        (inner, "evenodd", 784),
        (reverse, "nonzero", 784),
    ):
        assert raster.coverage(
            raster.compound(outer, hole), W, H, rule=rule
        ).sum() == pytest.approx(area)


def test_leading_axes_give_a_mask_each():
    masks = raster.coverage(raster.rect(1, 1, [[1], [2]], [3, 4, 5]), W, H)
    np.testing.assert_allclose(masks.sum((-1, -2)), [[3, 4, 5], [6, 8, 10]])


def test_a_view_may_be_either_way_up():
    mask = raster.coverage(raster.rect(0, 0, 0.2, 1), W, H, view=(0, H, 1, 0))
    np.testing.assert_allclose(mask, exact_areas(shapely.box(0, H - 1, 9, H)), atol=1e-4)


def test_huge_shapes_keep_their_near_edges():
    strip = raster.polygon([(3.5, -1e30), (1e30, -1e30), (1e30, 20.25), (3.5, 20.25)])
    expected = exact_areas(shapely.box(3.5, 0, W, 20.25))
    np.testing.assert_allclose(raster.coverage(strip, W, H), expected, atol=1e-4)
    np.testing.assert_allclose(raster.coverage(raster.circle((0, 0), 1e30), W, H), 1)
    wild = raster.bezier(np.random.default_rng(0).normal(size=(30, 2)) * 1e30, closed=True)
    assert np.isfinite(raster.coverage(wild, W, H)).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_geometry_that_is_not_finite_shows_as_nan(bad):
    assert np.isnan(raster.coverage(raster.polygon([(0, 0), (bad, 3), (9, 9)]), W, H)).all()
