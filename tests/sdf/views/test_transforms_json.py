import json
import math

import numpy as np
import PIL.Image
import PIL.ImageOps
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

import arraygfx as ag
from arraygfx import sdf

INTRINSICS = {"fl_x": 50, "fl_y": 55, "cx": 30.5, "cy": 26, "w": 64, "h": 48}
PLANE = (pixel_centers() - (30.5, 26)) / (50, 55)
CENTERED = (pixel_centers() - (32, 24)) / 50
MASKED = [{"mask_path": "mask.png"}] * 2


def test_a_rendered_scene_comes_back_from_blenders_layout(tmp_path):
    shape = (sdf.box([1, 0.6, 0.3]) | sdf.sphere(0.3).translate([0.5, 0.4, 0])).paint("teal")
    camera = sdf.Camera.perspective((4, 0, 0), (0, 0, 0), 0.5, up=(0, 0, 1))
    image = sdf.render(sdf.Scene(shape, camera=camera), *SIZE)
    (tmp_path / "train").mkdir()
    ag.save(tmp_path / "train/r_0.png", image)
    matrix = [[0, 0, 1, 4], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]]
    frames = [{"file_path": "./train/r_0", "rotation": 0.01, "transform_matrix": matrix}]
    top = {"camera_angle_x": 2 * math.atan(math.tan(0.25) * 64 / 48), "frames": frames}
    (tmp_path / "transforms_train.json").write_text(json.dumps(top))
    images, (loaded,) = sdf.load_views(tmp_path)
    assert 0.02 < np.asarray(image)[..., 3].mean() < 0.5
    np.testing.assert_allclose(images, np.asarray(image)[None], atol=1 / 255)
    np.testing.assert_allclose(loaded.rays(*SIZE), camera.rays(*SIZE), atol=1e-6)


@pytest.mark.parametrize(
    ("plane", "top", "frames"),
    [
        (PLANE, INTRINSICS | {"camera_angle_x": 2, "k1": 0, "k2": None}, [{}, {}]),
        (PLANE, {key: str(value) for key, value in INTRINSICS.items()}, [{}, {}]),
        (PLANE, {key: 4.0 * value for key, value in INTRINSICS.items()}, [{}, {}]),
        (CENTERED, {"camera_angle_y": 2 * math.atan(24 / 50)}, [{}, {}]),
        (CENTERED, {"fl_x": 9}, [{"x_fov": math.degrees(2 * math.atan(32 / 50))}, {"fl_x": 50}]),
        ([CENTERED, PLANE], {"fl_x": 50}, [{}, INTRINSICS]),
        (PLANE, INTRINSICS, [{"file_path": ".\\images\\0"}, {"file_path": "D:\\a\\images\\1.png"}]),
    ],
    ids=["pixels", "quoted", "scaled", "vertical", "own form", "own values", "windows"],
)
def test_each_form_of_intrinsics_and_names(tmp_path, plane, top, frames):
    write_transforms(tmp_path, plane, top, frames)
    assert_shows_room(*sdf.load_views(tmp_path), tolerance=1e-4)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_file_itself_as_windows_saves_it(tmp_path, encoding):
    write_transforms(tmp_path, PLANE, INTRINSICS)
    (tmp_path / "val.JSON").write_text((tmp_path / "transforms.json").read_text(), encoding)
    assert_shows_room(*sdf.load_views(str(tmp_path / "val.JSON")))


def undistorted(distort):
    """`PLANE` before `distort`, by fixed-point iteration."""
    plane = PLANE
    for _ in range(100):
        plane = plane + (PLANE - distort(plane)) / 2
    return plane


@pytest.mark.parametrize(("k1", "is_zoomed"), [(-0.1, False), (0.3, True)])
def test_undistortion_zooms_in_just_until_every_pixel_has_a_source(tmp_path, k1, is_zoomed):
    def distort(plane):
        return plane * (1 + k1 * np.sum(plane**2, -1, keepdims=True))

    write_transforms(tmp_path, undistorted(distort), INTRINSICS | {"k1": k1})
    images, cameras = sdf.load_views(tmp_path)
    assert_shows_room(images, cameras)
    (fx, _, cx), (_, fy, cy), _ = np.asarray(cameras[0].K)
    corners = np.array([(0, 0), (64, 0), (0, 48), (64, 48)])
    sources = distort((corners - (cx, cy)) / (fx, fy)) * (50, 55) + (30.5, 26)
    margin = np.minimum(sources, SIZE - sources).min()
    assert -1e-4 < margin < 0.01 if is_zoomed else (fx, fy, cx, cy) == (50, 55, 30.5, 26)


@pytest.mark.parametrize(("max_size", "size"), [(32, (32, 24)), (27, (27, 20)), (99, SIZE)])
@pytest.mark.parametrize("k4", [0, 0.5])
def test_a_reduced_image_still_matches_its_camera(tmp_path, max_size, size, k4):
    plane = undistorted(lambda p: p * (1 + k4 * np.sum(p**2, -1, keepdims=True) ** 4))
    write_transforms(tmp_path, plane, INTRINSICS | {"distortion_params": [0, 0, 0, k4, 0, 0]})
    images, cameras = sdf.load_views(tmp_path, max_size=max_size)
    assert images.shape == (2, size[1], size[0], 4)
    assert_shows_room(images, cameras)


@pytest.mark.parametrize("width", [256, 255], ids=["divisible", "odd"])
def test_a_large_jpeg_is_reduced_without_a_shift(tmp_path, width):
    plane = (pixel_centers((width, 192)) * (64 / width, 1 / 4) - (30.5, 26)) / (50, 55)
    write_transforms(tmp_path, plane, INTRINSICS, [{"file_path": "0"}, {"file_path": "1"}])
    for i, pose in enumerate(POSES):
        levels = np.rint(255 * photograph(pose, plane)).astype(np.uint8)
        PIL.Image.fromarray(levels).save(tmp_path / f"{i}.jpg", quality=100, subsampling=0)
    assert_shows_room(*sdf.load_views(tmp_path, max_size=32), tolerance=0.006)


def test_reduction_keeps_a_masks_area_and_takes_no_color_from_behind_it(tmp_path):
    write_transforms(tmp_path, PLANE, INTRINSICS, MASKED)
    mask = np.random.default_rng(0).random((48, 64, 1)) < 0.3
    write_png(tmp_path / "mask.png", mask)
    write_png(tmp_path / "images/0.png", np.where(mask, (1, 0, 0), (0, 1, 0)))
    image = np.asarray(sdf.load_views(tmp_path, max_size=27)[0])[0]
    np.testing.assert_allclose(image.mean((0, 1)), mask.mean() * np.array([1, 0, 0, 1]), 1e-5)


@pytest.mark.parametrize("kind", ["gray", "bits", "ones", "palette", "alpha", "small"])
def test_masks_as_tools_save_them(tmp_path, kind):
    write_transforms(tmp_path, PLANE, INTRINSICS)
    whole = np.asarray(sdf.load_views(tmp_path)[0])
    write_transforms(tmp_path, PLANE, INTRINSICS, MASKED)
    mask = np.zeros((48, 64), np.uint8)
    mask[4:20, 10:50] = 1
    forms = {"gray": 255 * mask, "bits": mask > 0, "small": 255 * mask[::2, ::2]}
    forms["alpha"] = np.dstack([0 * mask, 255 * mask])
    picture = PIL.Image.fromarray(forms.get(kind, mask))
    if kind == "palette":
        picture.putpalette([0, 0, 0, 0, 128, 0])
    picture.save(tmp_path / "mask.png")
    np.testing.assert_allclose(sdf.load_views(tmp_path)[0], whole * mask[..., None], atol=1e-6)


def test_a_mask_that_repeats_the_images_alpha_changes_nothing(tmp_path):
    write_transforms(tmp_path, PLANE, INTRINSICS, MASKED)
    alpha = np.broadcast_to(np.linspace(0, 1, 64)[:, None], (48, 64, 1))
    write_png(tmp_path / "mask.png", alpha)
    write_png(tmp_path / "images/0.png", np.dstack([np.ones((48, 64, 3)), alpha]))
    np.testing.assert_allclose(
        np.asarray(sdf.load_views(tmp_path)[0])[0], alpha.repeat(4, 2), atol=1e-4
    )


@pytest.mark.parametrize("orientation", [3, 5, 6, 8])
@pytest.mark.parametrize("calibrated", ["stored", "upright"])
@pytest.mark.parametrize("masked", ["stored", "upright"])
def test_exif_turns_only_what_the_sizes_show_to_be_turned(
    tmp_path, orientation, calibrated, masked
):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    noise = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    PIL.Image.fromarray(noise).save(tmp_path / "a.jpg", exif=exif)
    with PIL.Image.open(tmp_path / "a.jpg") as picture:
        forms = {
            "stored": np.asarray(picture),
            "upright": np.asarray(PIL.ImageOps.exif_transpose(picture)),
        }
    if orientation == 3:  # sizes cannot show a half turn
        forms["upright"] = forms["stored"]
    write_png(tmp_path / "mask.png", forms[masked][..., 0] > 128)
    height, width, _ = forms[calibrated].shape
    frames = [{"file_path": "a", "mask_path": "mask.png"}] * 2
    write_transforms(tmp_path, PLANE, {"fl_x": 50, "w": width, "h": height}, frames)
    expected = forms[calibrated] / 255 * (forms[calibrated][..., :1] > 128)
    np.testing.assert_allclose(
        np.asarray(sdf.load_views(tmp_path)[0])[0, ..., :3], expected, atol=1e-6
    )


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"file_path": "images/7.png"}, r"its image '.*7.png' is missing"),
        ({"mask_path": "none.png"}, r"its mask '.*none.png' is missing"),
        ({"file_path": 3}, "file_path must be the name of a file"),
        ({"file_path": "transforms.json"}, r"cannot read '.*transforms.json' as an image"),
        ({"file_path": "cut.png"}, r"cannot read '.*cut.png' as an image: it is cut short"),
        ({"file_path": "square.png"}, r"square.png' is 48x48, but .* calibrated for 64x48"),
        ({"file_path": "half.png"}, r"one size, but '.*half.png' is 32x24 and '.*0.png' is 64x48"),
        ({"mask_path": "square.png"}, r"mask '.*square.png' is 48x48, but its image is 64x48"),
        ({"camera_model": "EQUIRECTANGULAR"}, "camera_model must be one of .*'EQUIRECTANGULAR'"),
        ({"latlong": True}, "camera model must be .* got latlong"),
        ({"is_fisheye": True, "p1": 0.1}, "a fisheye has only k1 to k4"),
        ({"transform_matrix": None}, "transform_matrix must be .* got None"),
        ({"transform_matrix": [[1, 2], [3]]}, "transform_matrix must be 4 or 3 rows of 4"),
        ({"transform_matrix": POSES[0].T.tolist()}, "is it transposed"),
        ({"transform_matrix": [[math.nan] * 4] * 4}, "pose must be finite"),
        ({"transform_matrix": [[0] * 4] * 4}, "pose must be a rotation and a translation"),
        ({"fl_x": "wide"}, "fl_x must be a finite number, got 'wide'"),
        ({"fl_x": -50}, "focal lengths must be above 0"),
        ({"camera_angle_x": 40}, "camera_angle_x must be in radians"),
        ({"w": 0}, "w and h must both be above 0"),
        ({"k1": -50}, "distortion is too strong"),
    ],
)
def test_an_error_names_the_file_the_frame_and_the_fault(tmp_path, entries, words):
    write_transforms(tmp_path, PLANE, INTRINSICS, [{}, entries])
    write_png(tmp_path / "square.png", np.ones((48, 48)))
    write_png(tmp_path / "half.png", np.ones((24, 32)))
    (tmp_path / "cut.png").write_bytes((tmp_path / "images/0.png").read_bytes()[:200])
    kind = FileNotFoundError if "missing" in words else ValueError
    with pytest.raises(kind, match=rf"transforms.json', frame 1: .*{words}"):
        sdf.load_views(tmp_path)


def test_errors_about_the_whole_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no folder or file .*absent"):
        sdf.load_views(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match=r"no camera poses: expected transforms\.json"):
        sdf.load_views(tmp_path)
    for text, words in [("{", "as JSON: .*line 1"), ("[]", "must have a list of frames")]:
        (tmp_path / "transforms.json").write_text(text)
        with pytest.raises(ValueError, match=rf"transforms\.json' {words}"):
            sdf.load_views(tmp_path)
    write_transforms(tmp_path, PLANE, {})
    with pytest.raises(ValueError, match="frame 0: it has no focal length"):
        sdf.load_views(tmp_path)
    write_transforms(tmp_path, PLANE, INTRINSICS, [{}, {"mask_path": "images/0.png"}])
    with pytest.raises(ValueError, match=r"frame 0: it has no mask, though .*1\.png"):
        sdf.load_views(tmp_path)


def test_too_many_pixels_are_refused_from_the_headers_alone(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 4000 3000 255\n")
    frames = [{"file_path": "a.pgm", "transform_matrix": np.eye(4).tolist()}] * 100
    (tmp_path / "transforms.json").write_text(json.dumps({"fl_x": 3000, "frames": frames}))
    with pytest.raises(ValueError, match=r"100 images of 4000x3000 .* 17.9 GiB.* max_size=1890"):
        sdf.load_views(tmp_path)


def test_intrinsics_for_an_unstated_larger_size_give_a_warning(tmp_path):
    write_transforms(tmp_path, PLANE, {"fl_x": 100, "cx": 61, "cy": 52})
    with pytest.warns(UserWarning, match="middle of a 64x48 image.* give that as w and h"):
        sdf.load_views(tmp_path)


def test_cameras_that_float32_cannot_place_give_a_warning(tmp_path):
    far = POSES.copy()
    far[:, 0, 3] += 4e6
    write_transforms(tmp_path, PLANE, INTRINSICS, [{"transform_matrix": x} for x in far.tolist()])
    with pytest.warns(UserWarning, match="move the model to the origin"):
        sdf.load_views(tmp_path)
