"""Pictures that a loop builds, one transform or group at a time."""

import functools
import sys

import jax
import numpy as np
import pytest

import arraygfx as ag
from arraygfx import raster

SIDE = 100
SQUARE = raster.fill(raster.rect(0, 0, 1, 1), "red")


def drawn(picture):
    return np.asarray(raster.render(picture, SIDE, SIDE))


def chain(step, count, start=SQUARE):
    return functools.reduce(step, range(count), start)


def moved(picture, _):
    return picture.translate((1 / 256, 1 / 512))


def stacked(picture, _):
    return raster.group(picture, SQUARE)


def shifted(picture, _):
    return raster.group(picture.translate((1 / 128, 0)), SQUARE)


def faded(picture, _):
    return raster.group(picture, opacity=0.999)


@pytest.mark.parametrize("count", [990, 10_000])
def test_a_chain_of_transforms_is_their_product(count):
    expected = drawn(SQUARE.translate((count / 256, count / 512)))
    np.testing.assert_allclose(drawn(chain(moved, count)), expected, atol=1e-5)


def test_a_flattened_chain_keeps_its_copies_and_its_gradient():
    pair = raster.group(SQUARE, SQUARE.translate((0.5, 0))).translate([(0.25, 9), (0.75, 9.5)])
    picture, same = chain(moved, 1100, pair), pair.translate((1100 / 256, 1100 / 512))
    np.testing.assert_allclose(drawn(picture), drawn(same), atol=1e-5)
    gradient = jax.grad(lambda x: raster.render(x, SIDE, SIDE)[..., 3].sum())
    found, expected = (jax.tree.leaves(gradient(x))[:2] for x in (picture, same))
    for ours, theirs in zip(found, expected, strict=True):  # the first square's points and colour
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_nested_groups_paint_in_order():
    rng = np.random.default_rng(0)
    corners, colors = rng.uniform(0, 90, (2, 10_000)), rng.uniform(0, 1, (10_000, 4))

    def step(picture, i):
        square = raster.fill(raster.rect(*corners[:, i], 9, 9), colors[i])
        # Both below and above what is there.
        return raster.group(picture, square) if i % 2 else raster.group(square, picture)

    order = np.r_[9998:-1:-2, 1:10_000:2]
    expected = drawn(raster.fill(raster.rect(*corners[:, order], 9, 9), colors[order]))
    picture = chain(step, 10_000, raster.group())
    np.testing.assert_allclose(drawn(picture), expected, atol=1e-5)
    assert len(jax.tree.leaves(picture)) == 20_000


def test_groups_and_transforms_may_alternate(tmp_path):
    picture = chain(shifted, 2000)
    expected = drawn(SQUARE.translate(np.outer(np.arange(2000, -1, -1), (1 / 128, 0))))
    np.testing.assert_allclose(drawn(picture), expected, atol=1e-5)
    raster.save_svg(tmp_path / "chain.svg", picture, SIDE, SIDE)


def calls_made(function):
    count = 0

    def note(frame, event, argument):
        nonlocal count
        count += event == "call"

    sys.setprofile(note)
    try:
        function()
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(("step", "count"), [(moved, 200), (moved, 1200), (stacked, 2500)])
def test_a_chain_takes_linear_work_to_build(step, count):
    short, long = (calls_made(functools.partial(chain, step, n)) for n in (count, 4 * count))
    assert long < 5 * short


def test_a_chain_that_a_pytree_can_hold_keeps_every_parameter():
    paths = [path for path, _ in jax.tree.leaves_with_path(chain(moved, 700))]
    assert jax.tree_util.keystr(paths[2]) == ".picture" * 699 + ".by.offset"


def test_groups_with_options_nest_up_to_a_stated_limit():
    assert drawn(chain(faded, 500))[0, 0, 3] == pytest.approx(0.999**500, 1e-3)
    with pytest.raises(ValueError, match="the limit is 1000"):
        chain(faded, 10_000)
    with pytest.raises(ValueError, match="the limit is 1000"):
        chain(lambda picture, _: raster.blur(picture, 1), 10_000)


def test_textures_nest_up_to_a_stated_limit():
    ramp = ag.linear_gradient(0, 50, ["red", "blue"])

    def tinted(texture, _):
        return ag.over((0, 1, 0, 0.01), texture)

    expected = drawn(ramp.translate((896 / 256, 896 / 512)))
    np.testing.assert_allclose(drawn(chain(moved, 896, ramp)), expected, atol=1e-5)
    deepest = chain(tinted, 224, ramp)
    assert jax.eval_shape(lambda: raster.render(deepest, 9, 9)).shape == (9, 9, 4)
    for step in (moved, tinted):
        with pytest.raises(ValueError, match="the limit is 940"):
            chain(step, 10_000, ramp)


def test_a_blur_may_lie_deep_in_a_chain():
    soft = raster.blur(raster.fill(raster.rect(20, 20, 30, 30), "blue"), 2)
    expected = drawn(soft.translate((990 / 256, 990 / 512)))
    np.testing.assert_allclose(drawn(chain(moved, 990, soft)), expected, atol=1e-4)
    with pytest.raises(ValueError, match="the limit is 600"):
        drawn(chain(faded, 400, soft))
