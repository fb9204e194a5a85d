import numpy as np
import pytest

import arraygfx as ag
from arraygfx import raster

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
