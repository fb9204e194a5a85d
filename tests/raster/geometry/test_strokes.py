import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import shapely
from scipy.spatial import cKDTree

from arraygfx import raster

SIDE = 64
CAPS, JOINS = ("butt", "round", "square"), ("miter", "round", "bevel")


def alpha(picture, **options):
    return np.asarray(raster.render(picture, SIDE, SIDE, **options))[..., 3]


def by_skia(points, width, cap, join, *, closed=False, dash=None, offset=0, scale=(1, 1)):
    """Drawn 8 times larger, and averaged."""
    skia = pytest.importorskip("skia")
    path = skia.Path()
    path.moveTo(*points[0])
    for curve in np.concatenate([points[1:], points[: int(closed)]]).reshape(-1, 6):
        path.cubicTo(*curve)
    if closed:
        path.close()
    paint = skia.Paint(AntiAlias=True, Style=skia.Paint.kStroke_Style, StrokeWidth=width)
    paint.setStrokeCap(getattr(skia.Paint, f"k{cap.title()}_Cap"))
    paint.setStrokeJoin(getattr(skia.Paint, f"k{join.title()}_Join"))
    if dash:
        paint.setPathEffect(skia.DashPathEffect.Make(dash, offset))
    surface = skia.Surface(8 * SIDE, 8 * SIDE)
    surface.getCanvas().scale(8 * scale[0], 8 * scale[1])
    surface.getCanvas().drawPath(path, paint)
    return surface.toarray()[..., 3].reshape(SIDE, 8, SIDE, 8).mean((1, 3)) / 255


def error(ours, theirs):
    return np.abs(ours - theirs)[(ours > 1e-3) | (theirs > 0)].mean()


@pytest.mark.parametrize(("samples", "limit"), [(1, 0.03), (16, 0.005)])
def test_random_curves_match_skia(samples, limit):
    rng = np.random.default_rng(0)
    for cap, join in itertools.product(CAPS, JOINS):
        errors = []
        for closed in (False, True) * 10:
            points, width = rng.uniform(8, 56, (7 - closed, 2)), rng.uniform(1, 8)
            picture = raster.stroke(
                raster.bezier(points, closed=closed), width=width, cap=cap, join=join
            )
            errors.append(
                error(
                    alpha(picture, samples=samples),
                    by_skia(points, width, cap, join, closed=closed),
                )
            )
        assert np.mean(errors) < limit, (cap, join, errors)


def test_random_round_strokes_match_shapely():
    """Far more closely than they do Skia, which approximates sides and leaves holes at folds."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:SIDE, :SIDE]
    for _ in range(5):
        path, width = raster.bezier(rng.uniform(8, 56, (7, 2))), rng.uniform(1, 8)
        line = shapely.LineString(
            np.asarray(raster.flatten(path, tolerance=1e-3))[:-1].reshape(-1, 2)
        )
        exact = shapely.area(
            shapely.intersection(shapely.box(x, y, x + 1, y + 1), line.buffer(width / 2, 32))
        )
        ours = alpha(raster.stroke(path, width=width, cap="round", join="round"), samples=16)
        assert error(ours, exact) < 0.001


def test_dashes_and_uneven_scale_match_skia():
    rng = np.random.default_rng(1)
    for cap, closed in itertools.product(CAPS, (False, True)):
        points, offset = rng.uniform(8, 56, (7 - closed, 2)), rng.uniform(-20, 20)
        path, style = raster.bezier(points, closed=closed), {"cap": cap, "join": "round"}
        ours = raster.stroke(path, width=3, dash=(9, 5, 2, 6), dash_offset=offset, **style)
        theirs = by_skia(
            points, 3, **style, closed=closed, dash=[9, 5, 2, 6], offset=offset, scale=(1.1, 0.6)
        )
        assert error(alpha(ours.scale((1.1, 0.6)), samples=16), theirs) < 0.008


@pytest.mark.parametrize("width", [3, 24])
def test_a_round_stroke_is_all_that_is_near_the_curve(width):
    """Cusps, near cusps, loops and repeated points too. Skia is not exact on these."""
    awkward = [
        [(16, 48), (48, 16), (16, 16), (48, 48)],
        [(16, 48), (48.3, 16), (16, 16), (48, 48)],
        [(16, 48), (56, 16), (8, 16), (48, 48)],
        [(16, 32), (70, 32), (-6, 32), (48, 32)],
        [(16, 16), (16, 16), (48, 20), (48, 48)],
        [(16, 16), (48, 48), (48, 48), (48, 48)],
        [(30, 30), (34, 26), (26, 26), (30, 30)],
    ]
    t = np.linspace(0, 1, 3000)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    centers = np.mgrid[:SIDE, :SIDE].T + 0.5
    for points in [*np.array(awkward), *np.random.default_rng(2).uniform(14, 50, (40, 4, 2))]:
        found = alpha(raster.stroke(raster.bezier(points), width=width, cap="round"))
        inside = width / 2 - cKDTree(weights @ points).query(centers)[0]
        assert found[inside > 0.8].min() > 0.99, points
        assert found[inside < -0.8].max() < 0.01, points


def test_a_pen_wider_than_its_circle_leaves_no_hole():
    assert alpha(raster.stroke(raster.circle((32, 32), 4), width=40)).sum() == pytest.approx(
        np.pi * 24**2, 1e-3
    )


@pytest.mark.parametrize("join", JOINS)
def test_a_polygon_matches_shapely(join):
    corners = np.array([(12, 10), (50, 14), (30, 30), (52, 50), (9, 44)], float)
    ring = shapely.LinearRing(corners).buffer(3, 64, join_style=join.replace("miter", "mitre"))
    x, y = np.meshgrid(np.arange(SIDE), np.arange(SIDE))
    exact = shapely.area(shapely.intersection(shapely.box(x, y, x + 1, y + 1), ring))
    # A corner given twice changes nothing.
    for points in (corners, corners[[0, 0, 1, 2, 2, 2, 3, 4, 0]]):
        assert error(alpha(raster.stroke(raster.polygon(points), width=6, join=join)), exact) < 2e-3


def test_a_miter_past_its_limit_is_bevelled():
    def area(**style):
        return alpha(raster.stroke(raster.path("M 10 50 V 20 H 50"), width=10, **style)).sum()

    assert area(miter_limit=1.42) == pytest.approx(700, abs=0.01)
    assert area(miter_limit=1.41) == pytest.approx(700 - 12.5, abs=0.01)


@pytest.mark.parametrize("ends", [[(10, 20), (50, 20)], [(10.3, 20.1), (42.3, 44.1)]])
def test_a_straight_stroke_has_its_closed_form_area_and_gradient(ends):
    for cap, extra in zip(CAPS, (0, np.pi / 4, 1), strict=True):
        picture = raster.stroke(raster.bezier(ends, degree=1), width=6, cap=cap)
        area, gradient = jax.value_and_grad(lambda x: raster.render(x, SIDE, SIDE)[..., 3].sum())(
            picture
        )
        assert area == pytest.approx(40 * 6 + extra * 36, 1e-4)
        assert gradient.width == pytest.approx(40 + extra * 12, 1e-3)
        along = np.diff(ends, axis=0) / 40
        np.testing.assert_allclose(gradient.path.points, 6 * np.vstack([-along, along]), atol=0.01)


def test_widths_run_from_point_to_point():
    picture = raster.stroke(
        raster.bezier([(10, 30), (30, 30), (50, 30)], degree=1), widths=(2, 10, 4)
    )
    area, gradient = jax.value_and_grad(lambda x: raster.render(x, SIDE, SIDE)[..., 3].sum())(
        picture
    )
    assert area == pytest.approx(20 * 6 + 20 * 7, 1e-4)
    np.testing.assert_allclose(gradient.widths, (10, 20, 10), rtol=1e-3)


def test_a_translucent_stroke_does_not_darken_itself():
    loop = raster.path("M 8 50 C 90 0 -26 0 56 50 M 32 4 V 60")
    assert alpha(raster.stroke(loop, (0, 0, 0, 0.5), width=9)).max() == pytest.approx(0.5)


def test_a_contour_of_no_length_is_its_caps():
    dots = raster.path("M 10 10 Z M 30 30 L 30 30 M 50 50 C 50 50 50 50 50 50 M 10 50")
    for cap, area in zip(CAPS, (0, np.pi * 16, 64), strict=True):
        assert alpha(raster.stroke(dots, width=8, cap=cap)).sum() == pytest.approx(
            3 * area, abs=0.1
        )


STUB = np.array([[0, 0], [0.9, 0.2], [0.1, 0.8], [0.6, 0.5]])
WEIGHTS = np.random.default_rng(0).random((SIDE, SIDE), np.float32)


@jax.value_and_grad
def ink(points, degree=3, closed=False, **style):
    picture = raster.stroke(raster.bezier(points, degree=degree, closed=closed), width=4, **style)
    return (raster.render(picture, SIDE, SIDE)[..., 3] * WEIGHTS).sum()


@pytest.mark.parametrize(
    ("points_at", "options"),
    [
        (lambda x: x * STUB, {"cap": "round"}),
        (lambda x: x * STUB[[0, 0, 1, 1]], {"cap": "round"}),
        (lambda x: x * STUB[[0, 1, 2, 0]], {"cap": "round"}),
        (lambda x: x * STUB, {"cap": "round", "join": "round", "degree": 1}),
        (lambda x: x * STUB, {"closed": True, "join": "round", "degree": 2}),
        (lambda x: [(-5, -2), (0, 0), x * STUB[1], (3, -5)], {"join": "round", "degree": 1}),
    ],
)
def test_a_round_pen_has_a_bounded_gradient_as_a_curve_vanishes(points_at, options):
    """A point moves at most a pen's width of edge on each side, and those are weighted by 1."""
    for length in (1, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5):
        _, gradient = ink(np.float32(8.3 + np.array(points_at(length))), **options)
        assert np.abs(gradient).max() < 8, length


def test_a_stub_with_round_caps_tends_to_a_disc_and_moves_as_one():
    def disc(center):
        return (raster.coverage(raster.circle(center, 2), SIDE, SIDE) * WEIGHTS).sum()

    expected, slope = jax.value_and_grad(disc)(np.float32([8.3, 8.3]))
    value, gradient = ink(np.float32(8.3 + 1e-3 * STUB), cap="round")
    np.testing.assert_allclose(value, expected, rtol=0.01)
    np.testing.assert_allclose(gradient.sum(0), slope, atol=0.1)


def test_dashes_have_their_closed_form_areas():
    def area(path, **style):
        return alpha(raster.stroke(raster.path(path), width=4, **style)).sum()

    line, square = "M 7 30 H 57", "M 10 10 h 40 v 40 h -40 Z"
    assert area(line, dash=(6, 4)) == pytest.approx(4 * 30, 1e-4)
    assert area(line, dash=7) == pytest.approx(4 * 28, 1e-4)
    assert area(line, dash=(15, 5), dash_offset=-10) == pytest.approx(4 * 35, 1e-4)
    assert area(line, dash=(0, 12), cap="square") == pytest.approx(5 * 16, 1e-4)
    assert area(line, dash=(0, 0)) == area(line, dash=(3, 0)) == pytest.approx(200, 1e-4)
    # Dashes that start at a corner have no join there; one across the start of a closed path has.
    assert area(square, dash=(30, 10), join="bevel") == pytest.approx(4 * 120, 1e-4)
    assert area(square, dash=(30, 10), dash_offset=15, join="bevel") == pytest.approx(4 * 118, 1e-4)


@pytest.mark.filterwarnings("ignore:float32 cannot hold")
def test_a_pattern_of_millions_of_dashes_is_drawn_as_its_average():
    for path, dash in (("M 0 30 H 64", (1e-6, 3e-6)), ("M -1e9 30 H 1e9", (1, 3))):
        found = alpha(raster.stroke(raster.path(path), width=4, dash=dash))
        np.testing.assert_allclose(found[28:32], 0.25, atol=1e-3)


def test_many_strokes_are_the_same_as_a_list_of_them():
    rng = np.random.default_rng(3)
    points, colors, widths = (
        rng.uniform(0, 64, (5, 4, 2)),
        rng.uniform(0, 1, (5, 4)),
        rng.uniform(1, 9, 5),
    )
    each = (
        raster.stroke(raster.bezier(p), c, width=w)
        for p, c, w in zip(points, colors, widths, strict=True)
    )
    many = raster.stroke(raster.bezier(points), colors, width=widths)
    np.testing.assert_allclose(alpha(many), alpha(raster.group(*each)), atol=1e-5)


def test_numbers_out_of_range_are_defined_and_nan_shows():
    path = raster.path("M 8 50 C 90 0 -26 0 56 50")
    assert alpha(raster.stroke(path, width=-3)).max() < 1e-4
    assert alpha(raster.stroke(path, width=1e4, cap="round")).min() > 0.999
    assert np.isnan(alpha(raster.stroke(path, width=jnp.nan))).all()
    assert np.isnan(alpha(raster.stroke(path.scale(np.inf), dash=(3, 1)))).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cap": "flat"}, "'butt', 'round', 'square'"),
        ({"join": "mitre"}, "'bevel', 'round', 'miter'"),
        ({"blend": "normal"}, "'over'.*'luminosity'"),
        ({"dash": (3, -1)}, "dash must be lengths of 0 or more"),
        ({"dash": np.ones(999)}, "1 to 256"),
        ({"widths": (1, 2)}, "one for each control point"),
        ({"widths": (1, 2, 3, 4), "width": 2}, "not both"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        raster.stroke(raster.rect(0, 0, 9, 9), **options)
