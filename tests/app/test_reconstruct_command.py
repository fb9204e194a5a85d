import json
import re

import numpy as np
import pytest
from photographed_room import pixel_centers, write_png
from scipy.spatial.transform import Rotation

import arraygfx as ag
from arraygfx._app.cli import main

CENTER, RADIUS = np.array([0.3, 0, -0.2]), 0.7


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Twelve photographs of a red ball, in closed form."""
    folder, frames = tmp_path_factory.mktemp("ball"), []
    plane = (pixel_centers((64, 64)) - 32) / (100, -100)
    for i, turn in enumerate(Rotation.random(12, 0).as_matrix()):
        eye, rays = 4 * turn[:, 2], plane @ turn[:, :2].T - turn[:, 2]
        miss = np.linalg.norm(np.cross(rays, CENTER - eye), axis=2) / np.linalg.norm(rays, axis=2)
        write_png(folder / f"{i}.png", (miss < RADIUS)[..., None] * (1, 0, 0, 1))
        frames.append({"file_path": str(i), "transform_matrix": np.c_[turn, eye].tolist()})
    (folder / "transforms.json").write_text(json.dumps({"fl_x": 100, "frames": frames}))
    return folder


def reconstruct(folder, output, options):
    return main(["reconstruct", str(folder), "-o", str(output), *options.split()])


@pytest.mark.slow
def test_ctrl_c_in_the_fit_still_saves_the_object(folder, tmp_path, capsys, monkeypatch):
    trimesh = pytest.importorskip("trimesh")

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("tqdm.tqdm.set_postfix_str", interrupt)  # which `fit` calls at each step
    assert reconstruct(folder, tmp_path / "a.ply", "--resolution 16 --max-size 32") == 130
    assert "warning: reconstruct was interrupted" in capsys.readouterr().err
    mesh = trimesh.load(tmp_path / "a.ply")
    # The fit has only begun, so this is the visual hull: the ball, and up to a pixel and a cell.
    np.testing.assert_allclose(mesh.bounds.mean(0), CENTER, atol=0.02)
    margins = mesh.extents / 2 - RADIUS
    assert (margins > 0).all() and (margins < 4 / 50 + mesh.extents.max() / 16).all()


def test_flags_reach_the_fit_and_its_shape_is_saved(folder, tmp_path, capsys, monkeypatch):
    calls = []

    def fit(images, cameras, **options):
        calls.append((images.shape, len(cameras), options))
        return ag.sdf.sphere(2)

    monkeypatch.setitem(vars(ag.sdf), "reconstruct", fit)
    options = "--resolution 16 --steps 7 --max-size 32 --bounds -1 -2 -3 1 2 3"
    assert reconstruct(folder, tmp_path / "a.npz", options) == 0
    bounds = [-1, -2, -3], [1, 2, 3]
    assert calls == [((12, 32, 32, 4), 12, {"resolution": 16, "steps": 7, "bounds": bounds})]
    assert ag.load_scene(tmp_path / "a.npz").radius == 2
    assert capsys.readouterr().out.endswith("a.npz: from 12 views at 32x32\n")


@pytest.mark.parametrize(
    ("output", "options", "words"),
    [
        ("a.png", "", r"must end in \.stl.*\.npz"),
        ("none/a.glb", "", "there is no folder .*none"),
        ("a.glb", "--resolution 9999", "resolution must be at most"),
        ("a.glb", "--steps 0", "--steps must be at least 1"),
        ("a.glb", "--max-size 0", "--max-size must be at least 1"),
        ("a.glb", "--bounds 0 0 0 1 1 inf", "--bounds must be finite"),
        ("a.glb", "", "has no camera poses"),
    ],
)
def test_options_are_checked_before_the_folder_is_read(tmp_path, capsys, output, options, words):
    assert reconstruct(tmp_path, tmp_path / output, options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(words, line) and not any(tmp_path.iterdir())


def test_too_many_pixels_name_the_flag(tmp_path, capsys):
    (tmp_path / "a.pgm").write_bytes(b"P5 4000 3000 255\n")
    frames = [{"file_path": "a.pgm", "transform_matrix": np.eye(4).tolist()}] * 100
    (tmp_path / "transforms.json").write_text(json.dumps({"fl_x": 3000, "frames": frames}))
    assert reconstruct(tmp_path, tmp_path / "a.glb", "--max-size 4000") == 1
    assert "give --max-size 1890 or less" in capsys.readouterr().err
