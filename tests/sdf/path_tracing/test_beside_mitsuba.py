"""Whole pictures against Mitsuba 3's path tracer. The benchmark compares converged pixels."""

import numpy as np
import pytest

from arraygfx import sdf
from benchmarks import path_scenes

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["cornell_box", "metal_and_glass", "caustic"])
def test_blocks_of_pixels_agree(name):
    mi = pytest.importorskip("mitsuba")
    mi.set_variant("scalar_rgb")
    twin = getattr(path_scenes, name)()
    ours = np.asarray(sdf.render(twin.ours(), 32, 32, paths=4096))[..., :3]
    theirs = np.array(mi.render(twin.mitsuba(32, 32, sampler="multijitter"), spp=4096))
    ours, theirs = (x.reshape(4, 8, 4, 8, 3).mean((1, 3)) for x in (ours, theirs))
    error = np.abs(ours - theirs) / (theirs + 0.01 * theirs.mean())
    assert error.mean() < 0.01 and error.max() < 0.04
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.005)
