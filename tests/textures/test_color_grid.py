"""Grids of colours, and refining grids, against SciPy and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RegularGridInterpolator

import arraygfx as ag
from arraygfx import sdf

BOX = np.array([(-1, 0, 2), (1, 3, 3)])
RNG = np.random.default_rng(0)
COLORS = RNG.uniform(0.1, 0.9, (3, 4, 5, 4))
POINTS = RNG.uniform(BOX[0] - 0.3, BOX[1] + 0.3, (99, 3))


@pytest.mark.parametrize("channels", [3, 4])
def test_it_interpolates_straight_colours_and_pads_them(channels):
    axes = [np.linspace(*ends, n) for ends, n in zip(BOX.T, COLORS.shape, strict=False)]
    expected = RegularGridInterpolator(axes, COLORS)(POINTS.clip(*BOX))
    expected[:, channels:] = 1
    assert_allclose(ag.color_grid(COLORS[..., :channels], BOX)(POINTS), expected, atol=1e-6)


def test_halving_linear_cells_changes_nothing():
    paint, solid = ag.color_grid(COLORS, BOX), sdf.voxels(np.moveaxis(COLORS, -1, 0), BOX)
    assert paint.refine().colors.shape == (5, 7, 9, 4)
    assert_allclose(paint.refine()(POINTS), paint(POINTS), atol=1e-6)
    assert_allclose(np.moveaxis(solid.refine().values, 0, -1), paint.refine().colors, atol=1e-6)


def test_a_ramp_survives_sampling_refining_and_saving(tmp_path):
    ramp = ag.texture(lambda p: (p - BOX[0]) / (BOX[1] - BOX[0]))
    grid = ag.color_grid(ramp, BOX, resolution=4, interpolation="cubic").refine((5, 9, 6))
    ag.save_scene(tmp_path / "grid.npz", grid)
    assert_allclose(ag.load_scene(tmp_path / "grid.npz")(POINTS), ramp(POINTS), atol=1e-5)


@pytest.mark.parametrize(
    ("colors", "options", "message"),
    [
        (COLORS[0], {}, "three axes"),
        (COLORS[..., :2], {}, "3 or 4 channels"),
        (COLORS, {"interpolation": "cubic"}, "at least 4"),
        (COLORS, {"resolution": 8}, "is an array"),
        (np.full((2, 2, 2, 3), 200, np.uint8), {}, "255"),
        (ag.checker(), {}, "resolution"),
    ],
)
def test_mistakes_are_named(colors, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ag.color_grid(colors, **options)
