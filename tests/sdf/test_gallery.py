"""The gallery's scripts still draw the pictures that the docs show."""

import runpy
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

from arraygfx import sdf

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
SCRIPTS = ROOT / "notebooks" / "gallery"
SMALL = (100, 75)


@pytest.mark.parametrize("name", sorted(script.stem for script in SCRIPTS.glob("*.py")))
def test_a_script_draws_its_picture(name):
    script = runpy.run_path(str(SCRIPTS / f"{name}.py"))
    if "--paths" in script["__doc__"]:
        # Light is averaged before its tone curve, so large pixels would differ from shrunk ones.
        large = sdf.render(script["scene"], 400, 300, paths=32, denoise=True)
        image = np.asarray(large).reshape(75, 4, 100, 4, 4).mean(axis=(1, 3))
    else:
        image = np.asarray(sdf.render(script["scene"], *SMALL, samples=8))
    with Image.open(ROOT / "docs" / "gallery" / f"{name}.jpg") as shown:
        assert shown.size == script["size"] == (800, 600)
        expected = np.asarray(shown.resize(SMALL, Image.Resampling.BOX)) / 255

    np.testing.assert_allclose(image[..., 3], 1, atol=1e-5)
    error = np.abs(image[..., :3] - expected).mean(axis=-1)
    assert error.mean() < 0.01
    # A small thing that is missing hardly moves the mean, so look at blocks of 5 x 5 too.
    assert error.reshape(15, 5, 20, 5).mean(axis=(1, 3)).max() < 0.04


def test_the_painting_compiles_its_render_once(new_programs):
    jax.clear_caches()
    with new_programs() as seen:
        script = runpy.run_path(str(SCRIPTS / "painting.py"))
        sdf.render(script["scene"], *script["size"], samples=2)
    assert seen.count("_render_window") == 1
