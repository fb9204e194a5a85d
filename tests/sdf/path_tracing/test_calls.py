"""Arguments, progress, Ctrl-C, denoising and the command line."""

import re

import jax
import numpy as np
import pytest

import arraygfx as ag
from arraygfx import sdf
from arraygfx._app.cli import main
from arraygfx.sdf._path_tracing import progressive

SCRIPT = """
from arraygfx import sdf
lamp = sdf.sphere(0.5).translate((0, 3, 1)).paint(sdf.Material(emission=(5, 5, 5)))
camera = sdf.Camera.perspective((0, 1, 4), (0, 0.5, 0), 0.6, aperture=0.1, focus=3)
scene = sdf.Scene(sdf.plane() | sdf.sphere() | lamp, camera=camera, lights=[], background="black")
"""
exec(SCRIPT, SCRIPTED := {})
SCENE = SCRIPTED["scene"]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"paths": 0}, ValueError, "paths must be"),
        ({"paths": -3}, ValueError, "paths must be"),
        ({"paths": 0.5}, (TypeError, ValueError), "paths must be"),
        ({"paths": 10**9}, ValueError, "paths must be at most"),
        ({"paths": 1, "bounces": -1}, ValueError, "bounces must be"),
        ({"paths": 1, "key": "a"}, TypeError, "key must be"),
        ({"paths": 1, "key": None}, TypeError, "key must be"),
        ({"denoise": True}, ValueError, "denoise needs paths"),
    ],
)
def test_bad_options_are_named(options, error, words):
    with pytest.raises(error, match=words):
        sdf.render(SCENE, 4, 4, **options)


@pytest.mark.parametrize("lens", [{"aperture": -0.1}, {"aperture": np.nan}, {"focus": 0}])
def test_a_bad_lens_is_named(lens):
    with pytest.raises(ValueError, match=f"{min(lens)} must be"):
        sdf.Camera.perspective((0, 0, 1), (0, 0, 0), 1, **lens)


def test_a_lens_is_saved_and_orbits_and_a_preview_ignores_it(tmp_path):
    ag.save_scene(tmp_path / "a.npz", SCENE)
    camera = ag.load_scene(tmp_path / "a.npz").camera.orbit(0)
    assert (camera.aperture, camera.focus) == (np.float32(0.1), 3)
    pinhole = sdf.Camera.perspective((0, 1, 4), (0, 0.5, 0), 0.6)
    np.testing.assert_allclose(
        *(sdf.render(sdf.sphere(), 8, 8, camera=x) for x in (camera, pinhole)), atol=1e-5
    )


def test_denoising_lowers_the_error():
    pytest.importorskip("mitsuba_oidn")
    reference = sdf.render(SCENE, 48, 48, paths=512, key=1)
    noisy, smooth = (sdf.render(SCENE, 48, 48, paths=4, denoise=x) for x in (False, True))
    assert ag.psnr(smooth, reference) > ag.psnr(noisy, reference) + 3
    with pytest.raises(ValueError, match="cannot be under jit"):
        jax.jit(lambda: sdf.render(SCENE, 4, 4, paths=1, denoise=True))()


@pytest.fixture
def interrupted(monkeypatch):
    """Ctrl-C arrives during the second group of batches."""
    in_parallel = progressive.in_parallel

    def run(work, group):
        if group.start:
            raise KeyboardInterrupt
        return in_parallel(work, group)

    # Not `setattr`, after which tests compile everything afresh.
    monkeypatch.setitem(vars(progressive), "in_parallel", run)
    monkeypatch.setitem(vars(progressive), "_BATCHES", 1)


def test_ctrl_c_returns_the_paths_so_far(interrupted):
    with pytest.warns(UserWarning, match="was interrupted") as warned:
        image = sdf.render(SCENE, 64, 64, paths=1_000_000)
    done = int(re.search(r"(\d+) of 1000000 paths", str(warned[0].message))[1])
    np.testing.assert_array_equal(image, sdf.render(SCENE, 64, 64, paths=done))


@pytest.mark.parametrize("progress", [True, False])
def test_a_terminal_gets_a_bar(monkeypatch, capsys, progress):
    monkeypatch.setitem(progressive._BAR, "delay", 0)
    monkeypatch.setitem(progressive._BAR, "mininterval", 0)
    sdf.render(SCENE, 8, 8, paths=4, progress=progress)
    assert ("4 of 4 paths" in capsys.readouterr().err) == progress


def test_a_notebook_gets_a_picture_that_goes_at_the_end(monkeypatch, outputs):
    monkeypatch.setitem(vars(progressive), "_QUIET", 0)
    sdf.render(SCENE, 8, 8, paths=4)
    ((live, last),) = outputs
    assert "<img" in live["text/html"] and "4 of 4 paths" in live["text/html"]
    assert last == {"text/plain": ""}


def command(folder, options, script=SCRIPT, output="a.png"):
    (folder / "scene.py").write_text(script)
    files = [str(folder / "scene.py"), "-o", str(folder / output)]
    return main(["render", *files, "--size", "16x16", *options.split()])


def test_the_command_traces_paths_into_linear_files(tmp_path):
    assert command(tmp_path, "--paths 8", output="a.hdr") == 0
    linear = sdf.Scene(
        SCENE.shape, camera=SCENE.camera, lights=[], background="black", tone="linear"
    )
    expected = sdf.render(linear, 16, 16, paths=8)
    np.testing.assert_allclose(ag.load(tmp_path / "a.hdr"), expected, rtol=0.01, atol=1e-4)


def test_the_command_saves_its_work_on_ctrl_c_but_no_half_animation(tmp_path, interrupted):
    assert command(tmp_path, "--paths 1000000") == 130
    assert ag.load(tmp_path / "a.png")[..., :3].max() > 0.1
    moving = SCRIPT + "still, scene = scene, lambda time: still"
    assert command(tmp_path, "--paths 1000000 --frames 3", moving, "a.gif") == 130
    assert not (tmp_path / "a.gif").exists()


@pytest.mark.parametrize(
    ("options", "script", "output", "words"),
    [
        ("--paths 0", SCRIPT, "a.png", "--paths must be"),
        ("--denoise", SCRIPT, "a.png", "--denoise needs --paths"),
        ("--paths 4", SCRIPT, "none/a.png", "there is no folder"),
        ("--paths 4", "import arraygfx as ag; scene = ag.checker()", "a.png", "for a 3D scene"),
    ],
)
def test_the_command_refuses(tmp_path, capsys, options, script, output, words):
    assert command(tmp_path, options, script, output) == 1
    assert words in capsys.readouterr().err
