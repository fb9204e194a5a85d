"""Flat fields, against Shapely's regions."""

import functools

import numpy as np
import pytest
import shapely
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextPath
from sdf_solids import (
    CURVED,
    ELL,
    FLAT,
    FONT,
    POINTS,
    RANDOM,
    WORD,
    norm,
    of_region,
    ring,
    turned,
)

from arraygfx import raster, sdf

STAR = 0.9 * ring(1, 0, 5, span=4 * np.pi)[:-1, ::2]
SQUARE = shapely.box(-0.7, -0.4, 0.7, 0.4)
DISC = shapely.Point(0, 0).buffer(0.6, 64)


def lettering():
    """The same letters, as matplotlib reads and flattens them, with y up."""
    pen, regions = -sum(ADVANCES) / 2, []
    for letter, advance in zip("B8g", ADVANCES, strict=True):
        path = TextPath((0, 0), letter, size=1500, prop=FontProperties(fname=FONT))
        rings = (shapely.Polygon(x / 1000 + (pen, 0)) for x in path.to_polygons())
        regions.append(functools.reduce(shapely.symmetric_difference, rings))
        pen += advance
    return shapely.union_all(regions)


def discs(*centers):
    return shapely.union_all(shapely.buffer(shapely.points(centers), 0.6, quad_segs=64))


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
    "chamfer": (
        sdf.difference(sdf.rectangle((1.4, 0.8)), sdf.rectangle(2).translate((1, 0)), chamfer=0.2),
        shapely.Polygon(
            [(-0.7, -0.4), (-0.2, -0.4), (0, -0.2), (0, 0.2), (-0.2, 0.4), (-0.7, 0.4)]
        ),
        None,
    ),
    "mirror": (
        sdf.circle(0.6).translate((0.1, 0.7)).mirror((-1, 1), center=(0, 0.1)),
        discs((0.1, 0.7), (0.6, 0.2)),
        None,
    ),
    "repeat": (
        sdf.circle(0.6).repeat((0.9, 1.3), count=(4, 2)),
        discs(*((x, y) for x in (-1.35, -0.45, 0.45, 1.35) for y in (-0.65, 0.65))),
        None,
    ),
    "repeat_around": (
        sdf.circle(0.6).translate((1, 0)).repeat_around(3),
        discs(*ring(1, 0, 3)[:3, ::2]),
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
