import sys

import numpy as np
import pytest

from arraygfx.sdf._denoising import denoised, require_denoiser


def test_noise_goes_and_the_albedos_pattern_stays():
    pytest.importorskip("mitsuba_oidn")
    stripes = np.arange(64)[None, :, None] // 4 % 2
    albedo = np.where(stripes, (0.8, 0.5, 0.2), (0.2, 0.3, 0.6)).repeat(48, axis=0)
    normal, truth = np.broadcast_to((0.0, 0.0, -1.0), albedo.shape), 20 * albedo
    noisy = truth * np.random.default_rng(0).gamma(4, 1 / 4, (48, 64, 1))
    noisy[5, 5] = np.nan
    found = denoised(noisy, albedo, normal)
    np.testing.assert_array_equal(np.isnan(found), np.isnan(noisy))
    assert np.nanmean(np.abs(found - truth)) < np.nanmean(np.abs(noisy - truth)) / 3
    assert np.nanmean(found) == pytest.approx(truth.mean(), rel=0.06)


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "mitsuba_oidn", None)
    with pytest.raises(ImportError, match=r"pip install .arraygfx\[denoise\]"):
        require_denoiser()
