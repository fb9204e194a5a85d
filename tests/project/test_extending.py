"""The classes on the manual's page on extending work as it says."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# In a process of its own, since the classes register themselves.
CHECKS = """
import jax
import numpy as np

import arraygfx as ag
from arraygfx import sdf
from arraygfx.sdf import _pipeline

ag.save_scene("a.npz", (lens(1, 0.5), rings(2)))
shape, paint = ag.load_scene("a.npz")
np.testing.assert_allclose(jax.jit(lambda x: shape(x))(np.array([0, 1, 0.0])), 0.75, rtol=1e-5)
np.testing.assert_allclose(paint([[0, 0], [1, 0]])[:, 0], [1, 0], atol=1e-5)
assert "radius" in sdf.to_glsl(shape, uniforms=True)

_pipeline.integrator_for = lambda options: Normals()
camera = sdf.Camera.perspective((0, 0, 4), (0, 0, 0), 0.7)
seen = jax.jit(lambda: sdf.render(sdf.sphere(), 9, 9, camera=camera, buffers=True))()
np.testing.assert_allclose(seen.image[4, 4], [0.5, 0.5, 1, 1], atol=1e-3)
np.testing.assert_allclose(seen.depth[4, 4], 3, atol=1e-3)
"""


@pytest.mark.slow
def test_the_pages_shape_paint_and_integrator(tmp_path, monkeypatch):
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    monkeypatch.setenv("JAX_ENABLE_COMPILATION_CACHE", "false")  # it is patched code
    script = "\n".join([*re.findall(r"```py\n(.*?)```", page, re.S), CHECKS])
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
