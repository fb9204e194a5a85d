"""Many small shapes take short cuts through loading and lowering, to the same result."""

import gc
import types

import jax
import numpy as np
import pytest
from svg_oracle import svg

from arraygfx import raster
from arraygfx._base.arguments import leaf
from arraygfx.raster._blocks import _forward_cells


def test_runs_of_fills_draw_as_the_same_fills_do_one_by_one():
    rng = np.random.default_rng(0)
    fills = [
        raster.fill(
            raster.polygon(rng.uniform(0, 32, (3 + i % 4, 2))),
            rng.uniform(0, 1, 4),
            rule="evenodd" if 100 < i < 120 else "nonzero",
        )
        for i in range(300)
    ]
    runs = raster.group(*fills[:50], raster.group(*fills[50:200]), *fills[200:])
    apart = raster.group(*(fill.translate((0, 0)) for fill in fills))
    np.testing.assert_allclose(raster.render(runs, 32, 32), raster.render(apart, 32, 32), atol=1e-5)


def test_a_leaf_is_what_device_put_makes_and_keeps_its_values():
    given = np.arange(64, dtype=np.float32)
    ours, theirs = leaf(given, "x"), jax.device_put(given.copy())
    given[:] = 0
    np.testing.assert_array_equal(ours, theirs)
    assert jax.typeof(ours) == jax.typeof(theirs)
    assert (ours.sharding, ours.committed) == (theirs.sharding, theirs.committed)
    with jax.transfer_guard("disallow"):
        assert leaf(given, "x").shape == (64,)
    with jax.default_device(last := jax.devices()[-1]):
        assert leaf(given, "x").devices() == {last}


def test_loading_leaves_the_collector_on_even_if_it_fails():
    with pytest.raises(ValueError, match="cannot load"):
        raster.load_svg(svg("<g>"))
    assert gc.isenabled()


def test_a_map_gets_small_windows_unless_its_shapes_share_a_tile():
    corners = np.random.default_rng(0).integers(0, 16, (2, 20_000))
    structure = types.SimpleNamespace(level=np.zeros(1 << 15))
    spread, piled = (
        types.SimpleNamespace(structure=structure, boxes=(low, low + 2))
        for low in (corners, corners // 8)
    )
    assert _forward_cells(spread) >= 20_000 * 4 / 16**2
    assert _forward_cells(piled) is None
