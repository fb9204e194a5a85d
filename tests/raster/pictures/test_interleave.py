import jax
import numpy as np
import pytest

import arraygfx as ag
from arraygfx import raster

CENTERS = np.array([(12.3, 14.1), (20.2, 18.4), (27.6, 13.5)])
COLORS = np.array([(1, 0, 0, 0.9), (0, 1, 0, 0.8), (0, 0, 1, 0.7)])


def parts(centers, colors):
    discs = raster.circle(centers, 9)
    return (
        raster.fill(discs, colors),
        raster.stroke(discs, width=3).translate((1, 0)),
        raster.fill(discs, "gray").scale(0.8),
    )


@pytest.mark.parametrize("order", [None, [1, 1, 2, 0, 2, 0, 1, 0, 2]])
def test_it_is_the_group_of_its_members_in_that_order(order, tmp_path):
    def batched(centers):
        return raster.interleave(*parts(centers, COLORS), order=order)

    def listed(centers):
        each = list(map(iter, zip(*map(parts, centers, COLORS), strict=True)))
        return raster.group(*(next(each[i]) for i in order or [0, 1, 2] * 3))

    def image_and_slope(make):
        image, pullback = jax.vjp(
            lambda x: raster.render(make(x).translate([(0, 0), (3, 9)]), 40, 40), CENTERS
        )
        return image, pullback(image)[0]

    for found, expected in zip(image_and_slope(batched), image_and_slope(listed), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-4)
    ag.save_scene(tmp_path / "a.npz", batched(CENTERS))
    raster.save_svg(tmp_path / "a.svg", ag.load_scene(tmp_path / "a.npz"), 40, 40)
    raster.save_svg(tmp_path / "b.svg", listed(CENTERS), 40, 40)
    assert (tmp_path / "a.svg").read_text() == (tmp_path / "b.svg").read_text()


def test_bad_input():
    with pytest.raises(ValueError, match=r"of which they have \[3, 3, 3\]"):
        raster.interleave(*parts(CENTERS, COLORS), order=[0, 1, 2])
    with pytest.raises(TypeError, match="a fill or a stroke, got Group"):
        raster.interleave(raster.group())
