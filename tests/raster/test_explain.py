import numpy as np
import pytest

from arraygfx import raster


def test_each_stage_leads_to_the_renderers_coverage():
    path = raster.path("M -2.3 6.4 C -1 -3 12 -1 8.6 4.2 L 3.5 2.5 L 6.3 9.2")
    stages = raster.explain(path, 10, 8)
    assert stages.beziers.shape == (4, 4, 2)
    np.testing.assert_array_equal(stages.lines[1:, 0], stages.lines[:-1, 1])
    inside = stages.samples.pixel[:, 0] >= 0
    assert np.abs(stages.samples.ends - stages.samples.pixel[:, None] - 0.5)[inside].max() < 0.5001
    np.testing.assert_allclose(stages.coverage, raster.coverage(path, 10, 8), atol=1e-5)
    np.testing.assert_allclose(stages.coverage, np.minimum(np.abs(stages.sums), 1), atol=1e-6)
    # The last panel shows it, at 38 pixels to each one; these are near their corners.
    shown = stages.figure[416 + 4 :: 38, 428 + 4 :: 38][:8, :10, 0]
    np.testing.assert_allclose(shown, 1 - 0.6 * stages.coverage, atol=1e-3)


def test_an_image_too_large_to_show_is_refused():
    with pytest.raises(ValueError, match="at most 128"):
        raster.explain(raster.rect(0, 0, 9, 9), 512, 512)
