import jax
import numpy as np
import pytest

import arraygfx as ag
from arraygfx import raster


def test_psnr_is_the_log_of_the_mean_squared_error():
    image = np.random.default_rng(0).random((5, 6, 3))
    assert ag.psnr(image, image + 0.01) == pytest.approx(40, abs=1e-3)
    assert ag.psnr(image, image) == np.inf
    assert ag.psnr(np.full((2, 2), 51, np.uint8), np.full((2, 2), 0.1)) == pytest.approx(20)


def test_straight_undoes_premultiplying():
    image = np.array([[(0.1, 0.2, 0.4, 0.5), (0, 0, 0, 0)]])
    np.testing.assert_allclose(ag.straight(image), [[(0.2, 0.4, 0.8, 0.5), (0, 0, 0, 0)]])
    assert np.isfinite(jax.grad(lambda x: ag.straight(x).sum())(image)).all()


def test_the_pyramid_loss_is_zero_only_for_equal_images_and_averages_a_batch():
    a, b = np.random.default_rng(0).random((2, 2, 5, 301, 3))
    assert ag.pyramid_loss(a[0], a[0]) == 0
    assert ag.pyramid_loss(a[0], b[0]) > np.mean((a[0] - b[0]) ** 2)
    each = [ag.pyramid_loss(one, b[0]) for one in a]
    assert ag.pyramid_loss(a, b[0]) == pytest.approx(np.mean(each), rel=1e-5)


def test_the_pyramid_loss_pulls_a_disc_to_one_that_it_does_not_touch():
    def disc(center):
        return raster.render(raster.fill(raster.circle(center, 5)), 64, 48)

    start, goal = np.array([9.0, 38]), (52, 11)
    target = disc(goal)
    result = ag.fit(
        lambda x: ag.pyramid_loss(disc(x), target), start, steps=150, rates=100, progress=False
    )
    np.testing.assert_allclose(result.params, goal, atol=0.2)


@pytest.mark.parametrize("loss", [ag.psnr, ag.pyramid_loss])
def test_images_must_match(loss):
    with pytest.raises(ValueError, match=r"got shapes \(4, 4, 4\) and \(4, 4, 3\)"):
        loss(np.zeros((4, 4, 4)), np.zeros((4, 4, 3)))
    with pytest.raises(TypeError, match="target must be an array, got str: read it"):
        loss(np.zeros((4, 4)), "a.png")
