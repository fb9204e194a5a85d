"""Paths made from arrays and from other paths."""

import functools
import operator
import sys

import jax
import numpy as np
import pytest
import shapely
from polylines import dense, line_of, random_path, star_shaped

from arraygfx import raster

MIXED = raster.compound(
    random_path(0, closed=True), raster.path("M 7 7"), random_path(1, closed=False)
)


def apart(a, b):
    """The Hausdorff distance."""
    pairs = ((a, b), (b, a))
    return max(line_of(x, 60).distance(shapely.points(dense(y, 20))).max() for x, y in pairs)


def test_a_spline_is_the_path_of_the_same_commands():
    points = np.arange(14.0).reshape(7, 2)
    expected = raster.path("M 0 1 L 2 3 Q 4 5 6 7 C 8 9 10 11 12 13")
    assert raster.spline(points, np.array([1, 2, 3])) == expected
    closed = raster.spline(np.stack([points[:6]] * 5), [1, 2, 3], closed=True)
    assert closed.degrees == (1, 2, 3) and closed.closed and closed.curves.shape == (5, 3, 4, 2)
    np.testing.assert_allclose(closed.curves[0, 0], np.linspace((0, 1), (2, 3), 4))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (
            lambda: raster.spline(np.zeros((4, 2)), [1, 3]),
            ValueError,
            r"\[\.\.\., 5, 2\] for an open",
        ),
        (lambda: raster.spline(np.zeros((5, 2)), [4]), ValueError, "1, 2 or 3"),
        (lambda: jax.jit(raster.spline)(np.zeros((2, 2)), [1]), TypeError, "mark it static"),
        (lambda: MIXED.subdivide(0), ValueError, "n must be at least 1"),
        (lambda: MIXED.subdivide([2, 2]), ValueError, "one int, or 10"),
        (lambda: MIXED.with_points(np.zeros((3, 2))), ValueError, "points must have shape"),
        (lambda: MIXED.simplify(0), ValueError, "tolerance must be above 0"),
        (lambda: MIXED.scale(np.nan).simplify(1), ValueError, "finite"),
        (lambda: jax.jit(operator.or_)(MIXED, MIXED), TypeError, "outside jit"),
        (lambda: MIXED & raster.circle(0, [1, 2]), ValueError, "needs one path"),
        (lambda: MIXED - 1, TypeError, "unsupported operand"),
    ],
)
def test_bad_input(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_contours_make_up_the_path():
    assert [contour.closed for contour in MIXED.contours] == [True, False, False]
    assert raster.compound(*MIXED.contours) == MIXED


@pytest.mark.parametrize("n", [1, 3, np.arange(1, 11)])
def test_subdivided_curves_pass_through_the_same_points_at_the_same_times(n):
    parts, fine = np.broadcast_to(n, 10), MIXED.subdivide(n)
    assert fine.degrees == tuple(np.repeat(MIXED.degrees, parts))
    for before, after, own in zip(
        MIXED.contours[::2], fine.contours[::2], parts.reshape(2, 5), strict=True
    ):
        expected = [dense(before, 4 * k + 1).reshape(5, -1, 2)[i, :-1] for i, k in enumerate(own)]
        found = dense(after, 5).reshape(-1, 5, 2)[:, :-1].reshape(-1, 2)
        np.testing.assert_allclose(found, np.concatenate(expected), atol=1e-4)


def test_cubics_and_reversal_keep_the_curves():
    cubic, back = MIXED.to_cubics(), MIXED.reverse()
    assert set(cubic.degrees) == {3} and back.reverse() == MIXED
    for i in (0, 2):
        np.testing.assert_allclose(dense(cubic.contours[i]), dense(MIXED.contours[i]), atol=1e-4)
        np.testing.assert_allclose(
            dense(back.contours[2 - i])[::-1], dense(MIXED.contours[i]), atol=1e-4
        )


def test_edits_change_no_picture_beyond_the_flattening_tolerance():
    def image(path):
        return raster.coverage(path, 100, 100, tolerance=0.01)

    for edited in (MIXED.subdivide(3), MIXED.to_cubics(), MIXED.reverse()):
        assert np.abs(image(edited) - image(MIXED)).max() < 0.02


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("tolerance", [0.05, 1])
def test_simplifying_undoes_subdividing_and_flattening(seed, tolerance):
    path = random_path(seed, closed=seed % 2)
    flat = raster.bezier(dense(path, 100), degree=1)
    for many in (path.subdivide(5), flat):
        few = many.simplify(tolerance)
        assert len(few.degrees) <= 15 and few.closed == many.closed
        assert apart(few, path) < tolerance + 0.03


def test_simplifying_keeps_corners_and_smooth_joins():
    square = raster.polygon(np.roll(raster.rect(0, 0, 8, 8).subdivide(4).points, 2, axis=0))
    assert sorted(square.simplify(0.5).points.tolist()) == [[0, 0], [0, 8], [8, 0], [8, 8]]
    curves = np.asarray(raster.circle(0, 100).subdivide(8).simplify(0.1).curves) @ [1, 1j]
    leaving, arriving = curves[:, 1] - curves[:, 0], np.roll(curves[:, 3] - curves[:, 2], 1)
    assert len(curves) <= 5 and np.abs(np.angle(leaving / arriving)).max() < 1e-4
    assert MIXED.simplify(1e-3).degrees == MIXED.degrees


@pytest.mark.parametrize("name", ["or_", "and_", "sub", "xor"])
@pytest.mark.parametrize("scale", [1, 1e-5, 1e5])
def test_booleans_agree_with_shapely(name, scale):
    def region(path):
        rings = (shapely.Polygon(dense(x, 100) / scale).buffer(0) for x in path.contours)
        return functools.reduce(operator.xor, rings)

    hole = raster.circle(50, 6).reverse()
    a, b = raster.compound(star_shaped(0), hole), star_shaped(1).reverse().translate((9, 4))
    a, b, operation = a.scale(scale), b.scale(scale), getattr(operator, name)
    found, expected = operation(a, b), operation(region(a), region(b))
    assert (region(found) ^ expected).area < 1e-3 * expected.area
    assert found.signed_area == pytest.approx(expected.area * scale**2, rel=1e-3)


@pytest.mark.parametrize("angle", np.linspace(0.1, 1.4, 6))
def test_booleans_of_curves_that_nearly_coincide(angle):
    disc, turned = (raster.circle(0, 20).rotate(x).translate(50) for x in (0, angle))
    end = 50 + 20 * np.cos(2 * angle), 50 + 20 * np.sin(2 * angle)
    sector = raster.path("M 50 50 H 70 A 20 20 0 0 1 {} {} Z".format(*end))
    for part, area in ((turned, disc.area), (sector, 400 * angle)):
        found = [x.area for x in (disc | part, disc & part, disc - part, disc ^ part)]
        np.testing.assert_allclose(found, [disc.area, area, *[disc.area - area] * 2], atol=4)


def test_booleans_take_the_nonzero_fill_of_open_overlapping_and_empty_paths():
    both = raster.path("M 0 0 H 4 V 4 H 0 M 2 2 H 6 V 6 H 2")
    assert (both | raster.compound()).area == 28
    assert (both & raster.rect(9, 9, 1, 1)).points.shape == (0, 2)


def test_booleans_name_their_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pathops", None)
    with pytest.raises(ImportError, match="pip install skia-pathops"):
        MIXED | MIXED
