import shutil
import sys

import numpy as np
import pytest
from photographed_room import (
    POSES,
    SIZE,
    assert_shows_room,
    photograph,
    pixel_centers,
    write_png,
    write_transforms,
)
from scipy.spatial.transform import Rotation

from arraygfx import sdf

pycolmap = pytest.importorskip("pycolmap")

PINHOLE = {"fl_x": 50, "fl_y": 55, "cx": 30.5, "cy": 26}
ONE_FOCAL = {"fl_x": 50, "cx": 30.5, "cy": 26}
OPENCV = PINHOLE | {"k1": 0.15, "k2": -0.05, "p1": 0.02, "p2": -0.01}
# Each model's parameters in COLMAP's order, by their names in transforms.json.
SHARED_MODELS = {
    "SIMPLE_PINHOLE": ONE_FOCAL,
    "PINHOLE": PINHOLE,
    "SIMPLE_RADIAL": ONE_FOCAL | {"k1": -0.1},
    "OPENCV": OPENCV,
    "FULL_OPENCV": OPENCV | {"k3": 0.1, "k4": 0.2, "k5": -0.1, "k6": 0.15},
    "SIMPLE_RADIAL_FISHEYE": ONE_FOCAL | {"k1": 0},
    "OPENCV_FISHEYE": PINHOLE | {"k1": 0.1, "k2": -0.05, "k3": 0.1, "k4": 0.2},
}
MODELS = SHARED_MODELS | {"FOV": PINHOLE | {"omega": 0.9}}


def plane_of(model):
    """The pixels' rays, by COLMAP's own inverse of its projection."""
    camera = pycolmap.Camera(model=model, width=64, height=48, params=[*MODELS[model].values()])
    return camera.cam_from_img(pixel_centers().reshape(-1, 2)).reshape(48, 64, 2)


def write_project(folder, model="PINHOLE", place="sparse/0", images="images"):
    """A text model, whose images are not listed in the order of their names."""
    lines = []
    for i, pose in enumerate(POSES):
        write_png(folder / images / f"day/{i}.png", photograph(pose, plane_of(model)))
        inverse = np.linalg.inv(pose)
        x, y, z, w = Rotation.from_matrix(inverse[:3, :3]).as_quat()
        lines += [" ".join(map(str, [9 - i, w, x, y, z, *inverse[:3, 3], 1, f"day/{i}.png\n\n"]))]
    (sparse := folder / place).mkdir(parents=True, exist_ok=True)
    parameters = " ".join(map(str, MODELS[model].values()))
    (sparse / "cameras.txt").write_text(f"# A comment\n1 {model} 64 48 {parameters}\n")
    (sparse / "images.txt").write_text("".join(lines[::-1]))
    (sparse / "points3D.txt").write_text("")
    return sparse


def make_binary(sparse):
    pycolmap.Reconstruction(str(sparse)).write_binary(str(sparse))
    for file in sparse.glob("*.txt"):
        file.unlink()


@pytest.mark.parametrize("model", MODELS)
def test_each_camera_model_is_undistorted(tmp_path, model):
    write_project(tmp_path, model)
    images, cameras = sdf.load_views(tmp_path)
    assert_shows_room(images, cameras)
    np.testing.assert_allclose([x.camera_to_world for x in cameras], POSES[:, :3], atol=1e-6)


@pytest.mark.parametrize("model", SHARED_MODELS)
def test_transforms_json_has_colmaps_distortion(tmp_path, model):
    write_transforms(tmp_path, plane_of(model), MODELS[model] | {"camera_model": model})
    assert_shows_room(*sdf.load_views(tmp_path))


@pytest.mark.parametrize(
    ("place", "images", "given"),
    [
        ("sparse", "images", "."),
        ("colmap/sparse/0", "images_4", "."),
        (".", "images", "."),
        (".", ".", "."),
        ("sparse/1", "images", "sparse/1"),
        ("sparse/0", "images", "sparse"),
    ],
)
def test_a_binary_model_in_each_layout(tmp_path, place, images, given):
    make_binary(write_project(tmp_path, "OPENCV", place, images))
    assert_shows_room(*sdf.load_views(tmp_path / given))


def test_images_that_were_scaled_down_with_rounding(tmp_path):
    sparse = write_project(tmp_path)
    parameters = np.reshape([*PINHOLE.values()], (2, 2)) * (515, 389) / SIZE
    (sparse / "cameras.txt").write_text(f"1 PINHOLE 515 389 {' '.join(map(str, parameters.flat))}")
    assert_shows_room(*sdf.load_views(tmp_path), tolerance=1e-4)


def test_masks_by_either_name(tmp_path):
    write_project(tmp_path)
    masks = np.random.default_rng(0).random((2, 48, 64)) < 0.5
    write_png(tmp_path / "masks/day/0.png.png", masks[0])
    with pytest.raises(FileNotFoundError, match=r"image 8: its mask .*1\.png\.png' is missing"):
        sdf.load_views(tmp_path)
    write_png(tmp_path / "masks/day/1.png", masks[1])
    np.testing.assert_array_equal(np.asarray(sdf.load_views(tmp_path)[0])[..., 3], masks)


def test_a_missing_image_or_extra_is_named(tmp_path, monkeypatch):
    write_project(tmp_path)
    shutil.rmtree(tmp_path / "images/day")
    with pytest.raises(FileNotFoundError, match=r"image 9: its image .*0\.png' is missing"):
        sdf.load_views(tmp_path)
    monkeypatch.setitem(sys.modules, "pycolmap", None)
    with pytest.raises(ImportError, match=r"pip install \"arraygfx\[colmap\]"):
        sdf.load_views(tmp_path)


@pytest.mark.parametrize("form", ["text", "binary"])
def test_a_model_with_points_and_a_rig_projects_as_in_colmap(tmp_path, form):
    pycolmap.set_random_seed(0)
    options = pycolmap.SyntheticDatasetOptions(
        num_rigs=1, num_cameras_per_rig=2, num_frames_per_rig=2, num_points3D=20
    )
    model = pycolmap.synthesize_dataset(options)
    for camera in model.cameras.values():
        camera.params = [*camera.params[:3], 0]
    getattr(model, f"write_{form}")(str(tmp_path))
    entries = sorted(model.images.values(), key=lambda entry: entry.name)
    for entry in entries:
        write_png(tmp_path / entry.name, np.ones((3, 4)))
    points = np.array([point.xyz for point in model.points3D.values()])
    for camera, entry in zip(sdf.load_views(tmp_path)[1], entries, strict=True):
        found = camera.project(points, entry.camera.width, entry.camera.height).position
        np.testing.assert_allclose(found, [entry.project_point(x) for x in points], atol=0.01)


def test_text_as_an_editor_leaves_it(tmp_path):
    sparse = write_project(tmp_path)
    (tmp_path / "images/day").rename(tmp_path / "images/été 2")
    (sparse / "points3D.txt").unlink()
    for file in sparse.iterdir():
        text = file.read_text().replace("\n\n", "\n").strip().replace(" ", "\t")
        file.write_text(text.replace("day/", "été 2\\"), "utf-8-sig", newline="\r\n")
    assert_shows_room(*sdf.load_views(tmp_path))


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("cameras", "1 WIDE 64 48 50", r"cameras.txt': line 1: the camera model must .* 'WIDE'"),
        ("cameras", "1 PINHOLE 64 48 50", r"cameras.txt': line 1: PINHOLE has 4 parameters, got 1"),
        ("cameras", "#\n1 PINHOLE 64 48 50 50 nan 24", r"cameras.txt': line 2: expected .*nan"),
        ("cameras", "2 PINHOLE 64 48 50 50 32 24", "uses a camera that it does not list"),
        ("cameras", "1 PINHOLE 48 64 50 50 24 32", r"0.png' is 64x48, but .* calibrated for 48x64"),
        ("images", "1 1 0 0 0 inf 0 0 1 day/0.png", r"images.txt': line 1: expected .*inf"),
        ("images", "1 0 0 0 0 0 0 0 1 day/0.png", "image 1: its quaternion must be"),
        ("images", "# Nothing", "has no registered images"),
    ],
)
def test_bad_text_is_named(tmp_path, file, text, words):
    (write_project(tmp_path) / f"{file}.txt").write_text(text)
    with pytest.raises(ValueError, match=words):
        sdf.load_views(tmp_path)


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin"])
def test_a_binary_file_that_is_cut_anywhere_is_refused(tmp_path, name):
    make_binary(sparse := write_project(tmp_path))
    data = (sparse / name).read_bytes()
    for length in range(len(data)):
        (sparse / name).write_bytes(data[:length])
        with pytest.raises(ValueError, match=f"{name}': it is cut short"):
            sdf.load_views(tmp_path)
