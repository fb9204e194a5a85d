import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import arraygfx as ag
from arraygfx._cli import main

ROOT = Path(__file__).parents[2]
SQUARE = """from arraygfx import raster
size = (8, 4)
scene = raster.fill(raster.rect(0, 0, 2, 2), "red")
"""


@pytest.mark.parametrize(
    "saved", [SQUARE.encode(), SQUARE.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_a_picture_is_scaled_to_fit(tmp_path, saved):
    (tmp_path / "scene.py").write_bytes(saved)
    assert (
        main(
            ["render", str(tmp_path / "scene.py"), "-o", str(tmp_path / "a.png"), "--size", "16x12"]
        )
        == 0
    )
    expected = np.zeros((12, 16, 4))
    expected[2:6, :4] = 1, 0, 0, 1
    np.testing.assert_array_equal(ag.load(tmp_path / "a.png"), expected)


def test_a_function_of_time_from_standard_input(tmp_path):
    script = b"from arraygfx import sdf\ndef scene(t): return sdf.sphere(1 + t)"
    command = [
        sys.executable,
        "-m",
        "arraygfx",
        "render",
        "-",
        "-o",
        tmp_path / "a.png",
        "--size",
        "32x24",
    ]
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run(command, input=script, check=True, cwd=ROOT, env=os.environ | cache)
    assert any((tmp_path / "cache").iterdir())
    assert np.asarray(ag.load(tmp_path / "a.png"))[[0, 12], [0, 16], 3].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("script", "options", "words"),
    [
        ("x = 1\nscene = x / 0", [], r"scene.py, line 2: scene = x / 0: ZeroDivisionError"),
        ("from arraygfx import sdf\nsdf.box([1, 2])", [], r"line 2: sdf.box.*size must"),
        ("def f():\n    nope\nscene = f", [], r"line 3|takes 0"),
        ("scene = (", [], r"line 1: scene = \(: SyntaxError"),
        ("x = 1", [], "must define `scene`"),
        ("scene = 3", [], "got int"),
        (SQUARE, ["--size", "0x5"], "width"),
        (SQUARE, ["--size", "99999x99999"], "limit"),
        (SQUARE, ["-o", "a.tiff"], "a.tiff"),
        (None, [], "scene.py"),
    ],
)
def test_an_error_is_one_line_and_keeps_the_output(tmp_path, capsys, script, options, words):
    if script:
        (tmp_path / "scene.py").write_text(script)
    (tmp_path / "a.png").write_bytes(b"before")
    assert (
        main(["render", str(tmp_path / "scene.py"), "-o", str(tmp_path / "a.png"), *options]) == 1
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(words, line)
    assert (tmp_path / "a.png").read_bytes() == b"before"


def test_importing_starts_no_back_end_and_changes_no_setting():
    check = (
        "import jax; before = dict(jax.config.values); import arraygfx; "
        "assert all(jax.config.values[k] == v for k, v in before.items()); "
        "jax.config.update('jax_num_cpu_devices', 3); assert len(jax.devices('cpu')) == 3"
    )
    subprocess.run([sys.executable, "-c", check], check=True, cwd=ROOT)
