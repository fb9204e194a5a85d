import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageSequence
import pytest

import arraygfx as ag
from arraygfx._app.cli import main
from arraygfx._io.animation import DEFAULT_FPS

ROOT = Path(__file__).parents[2]
SQUARE = """from arraygfx import raster
size = (8, 4)
scene = raster.fill(raster.rect(0, 0, 2, 2), "red")
"""
SLIDE = """import math
from arraygfx import raster
size = (8, 4)
def scene(t): return raster.fill(raster.rect(math.floor(8 * t), 0, 2, 2), "red")
"""
FLIGHT = """import numpy as np
from arraygfx import sdf
size = (48, 24)
def scene(t): return sdf.sphere(1).translate([4 * np.sin(2 * np.pi * t) if t > 0 else 0, 0, 0])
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


def test_a_function_of_time_from_standard_input_compiles_once(tmp_path):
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
    compiled = []
    for seed in "13":  # which order a set of words differently
        env = os.environ | cache | {"PYTHONHASHSEED": seed}
        subprocess.run(command, input=script, check=True, cwd=ROOT, env=env)
        compiled.append(set((tmp_path / "cache").rglob("*")))
    assert compiled[0] and compiled[1] == compiled[0]
    assert np.asarray(ag.load(tmp_path / "a.png"))[[0, 12], [0, 16], 3].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("script", "options", "words"),
    [
        ("x = 1\nscene = x / 0", [], r"scene.py, line 2: scene = x / 0: ZeroDivisionError"),
        ("from arraygfx import sdf\nsdf.box([1, 2])", [], r"line 2: sdf.box.*size must"),
        ("def f():\n    nope\nscene = f", [], r"line 3|takes 0"),
        ("scene = (", [], r"line 1: scene = \(: SyntaxError"),
        ("x = 1", [], "must define `scene`"),
        ("PK\3\4\0", [], "neither an SVG file nor a Python script"),
        ("from arraygfx import sdf\nscene = sdf.box()", ["--steps", "0"], "steps must be"),
        ("scene = 3", [], "got int"),
        (SQUARE, ["--size", "0x5"], "width"),
        (SQUARE, ["--size", "99999x99999"], "limit"),
        (SQUARE, ["-o", "a.tiff"], "a.tiff"),
        (None, [], "scene.py"),
        (SQUARE, ["-o", "a.gif"], "needs --frames"),
        (SQUARE, ["--fps", "10"], "needs --frames"),
        (SQUARE, ["--frames", "0"], "--frames must be at least 1"),
        (SQUARE, ["--frames", "2"], "must be a function of time"),
        (SLIDE, ["--frames", "2"], "frame%04d.png"),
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


def animate(folder, script, output, *options):
    (folder / "scene.py").write_text(script)
    return main(["render", str(folder / "scene.py"), "-o", str(folder / output), *options])


def test_frames_are_drawn_at_even_times(tmp_path):
    assert animate(tmp_path, SLIDE, "a.apng", "--frames", "4", "--fps", "5") == 0
    with PIL.Image.open(tmp_path / "a.apng") as animation:
        pages = PIL.ImageSequence.Iterator(animation)
        found = [(page.getbbox(), page.info["duration"]) for page in pages]
    assert found == [((x, 0, x + 2, 2), 200) for x in (0, 2, 4, 6)]


@pytest.mark.parametrize("script", [SLIDE, FLIGHT], ids=["2D", "3D"])
def test_further_frames_compile_nothing(tmp_path, compilations, script):
    assert animate(tmp_path, script, "a.gif", "--frames", "1") == 0
    with compilations() as seen:
        assert animate(tmp_path, script, "a.gif", "--frames", "7") == 0
    assert not seen


def test_automatic_framing_stays_still_and_holds_every_frame(tmp_path):
    assert animate(tmp_path, FLIGHT, "%d.png", "--frames", "4") == 0
    masks = np.array([ag.load(tmp_path / f"{i}.png") for i in range(4)])[..., 3]
    middle, right, back, left = (np.nonzero(mask)[1].mean() for mask in masks)
    assert left + 5 < middle == back < right - 5
    assert not masks[:, [0, -1]].any() and not masks[:, :, [0, -1]].any()


def test_a_stopped_animation_keeps_the_output_and_leaves_no_litter(tmp_path):
    script = "import signal\ndef scene(t): signal.raise_signal(signal.SIGTERM)"
    (tmp_path / "a.mp4").write_bytes(b"before")
    command = [sys.executable, "-m", "arraygfx", "render", "-", "--frames", "9", "-o"]
    done = subprocess.run(
        [*command, tmp_path / "a.mp4"], input=script, text=True, capture_output=True, cwd=ROOT
    )
    assert (done.returncode, done.stderr.splitlines()[-1]) == (130, "arraygfx: interrupted")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"before"]


def test_importing_starts_no_back_end_and_changes_no_setting():
    check = (
        "import jax; before = dict(jax.config.values); from arraygfx import *; "
        "assert all(jax.config.values[k] == v for k, v in before.items()); "
        "jax.config.update('jax_num_cpu_devices', 3); assert len(jax.devices('cpu')) == 3"
    )
    subprocess.run([sys.executable, "-c", check], check=True, cwd=ROOT)


def test_help_imports_no_array_library():
    command = [sys.executable, "-X", "importtime", "-m", "arraygfx", "render", "--help"]
    done = subprocess.run(command, check=True, text=True, capture_output=True, cwd=ROOT)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported and not imported & {"jax", "numpy"}
    assert f"frames a second (default: {DEFAULT_FPS})" in done.stdout


@pytest.mark.slow
def test_any_public_name_can_be_the_first_one_used():
    check = """if True:
        import sys, arraygfx
        for name in arraygfx.__all__:
            for module in [module for module in sys.modules if module.startswith("arraygfx")]:
                del sys.modules[module]
            getattr(__import__("arraygfx"), name)
    """
    subprocess.run([sys.executable, "-c", check], check=True, cwd=ROOT)


@pytest.mark.skipif(sys.platform != "linux", reason="sets the cache folder as Linux does")
@pytest.mark.parametrize(("mode", "is_kept"), [(0o700, True), (0o777, False)])
def test_a_scripts_own_code_is_cached_only_in_a_private_folder(tmp_path, mode, is_kept):
    script = b"import jax\njax.jit(lambda x: x + 1)(1)\nraise SystemExit"
    (tmp_path / "arraygfx").mkdir()
    (tmp_path / "arraygfx").chmod(mode)
    env = {name: value for name, value in os.environ.items() if "COMPILATION_CACHE" not in name}
    command = [sys.executable, "-m", "arraygfx", "render", "-", "-o", tmp_path / "a.png"]
    env["XDG_CACHE_HOME"] = str(tmp_path)
    subprocess.run(command, input=script, check=True, cwd=ROOT, env=env)
    assert any(tmp_path.glob("arraygfx/*lambda*")) == is_kept


def test_version_is_the_packages(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"{ag.__version__}\n"


def test_seamless_hides_the_background_between_shapes_and_keeps_their_order(tmp_path):
    shapes = """<path d="M0 0H16L0 16Z" fill="red"/><path d="M16 16H0L16 0Z" fill="red"/>
        <rect x="4.5" y="4" width="8" height="8" fill="blue"/>"""
    (tmp_path / "map.svg").write_text(f'<svg width="16" height="16">{shapes}</svg>')
    arguments = ["render", str(tmp_path / "map.svg"), "-o", str(tmp_path / "a.png")]
    assert main([*arguments, "--seamless"]) == 0
    image = np.asarray(ag.load(tmp_path / "a.png"))
    np.testing.assert_array_equal(image[..., 3], 1)
    np.testing.assert_allclose(image[8, 3:6, :3], [(1, 0, 0), (0.5, 0, 0.5), (0, 0, 1)], atol=0.01)


def test_antialias_and_an_abbreviation_of_bounces_reach_the_renderer(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(ag.sdf, "render", lambda *_, **x: calls.append(x) or np.ones((4, 4, 4)))
    (tmp_path / "a.py").write_text("from arraygfx import sdf; scene = sdf.sphere()")
    arguments = ["render", str(tmp_path / "a.py"), "-o", str(tmp_path / "a.png")]
    assert main([*arguments, "--antialias", "--boun", "2"]) == 0
    assert calls == [{"buffers": False, "samples": 1, "antialias": True, "bounces": 2}]


def test_folder_and_fonts_reach_the_loader(tmp_path, capsys):
    (tmp_path / "in").mkdir()
    (tmp_path / "b.svg").write_text('<svg width="4" height="4"><path d="M0 0H4V4H0"/></svg>')
    (tmp_path / "in/a.svg").write_text('<svg width="4" height="4"><image href="../b.svg"/></svg>')
    arguments = ["render", str(tmp_path / "in/a.svg"), "-o", str(tmp_path / "a.png"), "--strict"]
    assert main(arguments) == 1
    assert "outside" in capsys.readouterr().err
    assert main([*arguments, "--folder", str(tmp_path), "--fonts", str(tmp_path / "in")]) == 0
    np.testing.assert_array_equal(ag.load(tmp_path / "a.png")[..., 3], 1)


def test_the_outputs_format_says_whether_light_is_linear(tmp_path, capsys):
    def drawn(script, name):
        (tmp_path / "scene.py").write_text(f"from arraygfx import raster, sdf\n{script}")
        arguments = ["render", str(tmp_path / "scene.py"), "-o", str(tmp_path / name)]
        assert main([*arguments, "--size", "4x4"]) == 0
        return ag.load(tmp_path / name)[2, 2]

    ball = "scene = sdf.Scene(sdf.sphere().paint('white'), lights=sdf.ambient(intensity={}), {})"
    np.testing.assert_allclose(drawn(ball.format(5, "tone='filmic'"), "a.exr"), (5, 5, 5, 1), 1e-5)
    np.testing.assert_allclose(drawn(ball.format(0.214, "tone='linear'"), "a.png")[0], 0.5, 0.01)
    veil = "scene = raster.fill(raster.rect(0, 0, 4, 4), (0.5, 0, 1, 0.5))"
    np.testing.assert_allclose(drawn(veil, "a.hdr"), (0.607, 0.5, 1, 1), atol=0.01)
    assert "arraygfx: warning: " in capsys.readouterr().err
