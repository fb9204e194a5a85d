import jax
import numpy as np
import pytest
import shapely

import arraygfx as ag
from arraygfx import raster
from arraygfx.raster._vectorizing.untangling import untangled

WIDTH, HEIGHT = 48, 32


def draw(picture, **options):
    return np.asarray(raster.render(picture, WIDTH, HEIGHT, **options))


def target(background):
    corners = [[(4, 4), (22, 7), (9, 27)], [(27, 26), (44, 24), (35, 5)]]
    return draw(raster.fill(raster.polygon(corners), ["tomato", "navy"]), background=background)


def error(picture, image):
    return np.mean((draw(picture) - image) ** 2)


def test_the_fit_improves_on_a_start_that_beats_a_flat_colour():
    image, seen = target("wheat"), []
    start = raster.trace(image, 6, steps=0, progress=False)
    options = {"callback": lambda step, *_: seen.append(step), "every": 100, "progress": False}
    picture = raster.trace(image, 6, steps=200, **options)
    assert error(start, image) < image.var((0, 1)).mean() / 3
    assert error(picture, image) < error(start, image) / 10
    assert (picture.path.points.shape, seen) == ((6, 12, 2), [100, 200])
    assert 0 <= picture.paint.min() <= picture.paint.max() <= 1
    assert draw(picture)[..., 3].min() > 0.98


def test_clear_parts_stay_clear_and_the_seed_decides_the_start():
    image = target(None)
    a, same, other = (raster.trace(image, 6, steps=0, key=k, progress=False) for k in (0, 0, 1))
    assert error(a, image) < np.mean(image**2) / 3
    assert draw(a)[-1, WIDTH // 2, 3] == 0
    np.testing.assert_array_equal(a.path.points, same.path.points)
    assert not np.array_equal(a.path.points, other.path.points)


def test_one_curve_covers_a_flat_gray_image():
    picture = raster.trace(np.full((HEIGHT, WIDTH), 0.25), 1, steps=0, progress=False)
    np.testing.assert_allclose(ag.rgb(draw(picture)), 0.25, atol=1e-5)


def simple_count(path):
    rings = np.asarray(path.subdivide(32).curves[..., 0, :])
    return sum(shapely.LinearRing(ring).is_simple for ring in rings)


def test_paths_can_be_kept_opaque_and_from_crossing_themselves():
    bow_tie = raster.polygon([(4, 4), (44, 28), (44, 4), (4, 28)])
    image = draw(raster.fill(bow_tie, "navy"), background="wheat")
    options = {"steps": 90, "opaque": True, "progress": False}
    picture = raster.trace(image, 4, simple=True, **options)
    assert simple_count(picture.path) == 4 and (picture.paint[:, 3] == 1).all()
    assert error(picture, image) < image.var((0, 1)).mean() / 10


def test_any_tangle_is_undone():
    tangles = raster.bezier(np.random.default_rng(0).uniform(0, 32, (30, 12, 2)), closed=True)
    picture = untangled(jax.device_get(raster.fill(tangles)), np.ones(30, bool), 0.004)
    assert simple_count(tangles) < 10 and simple_count(picture.path) == 30


def test_a_start_that_crosses_itself_is_left_so():
    star = raster.fill(raster.path("M16 2L24 28 3 12 29 12 8 28Z M40 4L46 4L46 4L46 9Z"))
    picture = raster.trace(draw(star), start=star, simple=True, steps=0)
    np.testing.assert_array_equal(picture.path.points, star.path.points)


@pytest.mark.slow
def test_with_x64():
    with jax.enable_x64():
        assert raster.trace(np.zeros((8, 8)), 2, steps=0).path.points.dtype == np.float64


def test_a_starting_picture_is_refined_and_curves_are_added_over_it():
    image = target(None)
    corners = np.array([(5, 5), (21, 7), (10, 26)])
    start = raster.fill(raster.polygon(corners / 100), "salmon").scale(100)
    refined = raster.trace(image, start=start, steps=150, progress=False)
    np.testing.assert_allclose(
        100 * refined.picture.path.points, [(4, 4), (22, 7), (9, 27)], atol=0.1
    )
    under, over = raster.trace(image, 2, start=refined, steps=0, progress=False).pictures
    np.testing.assert_array_equal(under.picture.path.points, refined.picture.path.points)
    assert over.path.points.shape == (2, 12, 2) and over.path.points[0, :, 0].mean() > 27


@pytest.mark.parametrize(
    ("image", "n", "message"),
    [
        (np.zeros((4, 4, 2)), 1, "image must be"),
        (np.full((4, 4), np.nan), 1, "image must be finite"),
        (np.zeros((4, 4)), 0, "curves must be at least 1"),
    ],
)
def test_bad_arguments(image, n, message):
    with pytest.raises(ValueError, match=message):
        raster.trace(image, n)
