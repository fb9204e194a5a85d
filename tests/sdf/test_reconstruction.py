"""Shapes from photographs of two balls, which are drawn here in closed form."""

import ast
import inspect

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import arraygfx as ag
from arraygfx import sdf
from arraygfx.sdf._reconstruction import fitting

# Far from the origin, and not of unit size.
MIDDLE, SIZE, FOCAL = np.array([40.0, -25, 10]), 48, 110
BALLS = [(MIDDLE, 5.0, (0.9, 0.3, 0.1)), (MIDDLE + (7, 2, 0), 1.2, (0.1, 0.4, 0.8))]
K = np.array([[FOCAL, 0, SIZE / 2], [0, FOCAL, SIZE / 2], [0, 0, 1]])
BOX = MIDDLE - 10, MIDDLE + 10
POINTS = MIDDLE + np.random.default_rng(0).uniform(-9, 9, (20_000, 3))


def pose_at(index, count=12):
    y, angle = 1 - (2 * index + 1) / count, 2.4 * index
    ahead = np.array([np.cos(angle), y / np.sqrt(1 - y * y), np.sin(angle)]) * np.sqrt(1 - y * y)
    right = np.cross(ahead, (0, 1, 0)) / np.sqrt(1 - y * y)
    return np.stack([right, np.cross(ahead, right), ahead, MIDDLE - 45 * ahead], -1)


def photograph(pose):
    y, x = (np.indices((3 * SIZE, 3 * SIZE)) + 0.5) / 3
    rays = np.stack([x, y, x**0], -1) @ np.linalg.inv(K).T @ pose[:, :3].T
    image = np.zeros((*x.shape, 4))
    for center, radius, color in sorted(BALLS, key=lambda ball: -ball[0] @ pose[:, 2]):
        passes = np.linalg.norm(np.cross(rays, center - pose[:, 3]), axis=-1)
        image[passes < radius * np.linalg.norm(rays, axis=-1)] = *color, 1
    return image.reshape(SIZE, 3, SIZE, 3, 4).mean((1, 3))


def cameras_at(poses, **options):
    return [sdf.Camera.from_matrices(K, pose, SIZE, SIZE, **options) for pose in poses]


POSES = [pose_at(i) for i in range(12)]
IMAGES, CAMERAS = np.stack([photograph(pose) for pose in POSES]), cameras_at(POSES)


def overlap(shape):
    true = np.any([np.linalg.norm(POINTS - at, axis=-1) < radius for at, radius, _ in BALLS], 0)
    found = np.asarray(shape(POINTS)) < 0
    return (found & true).sum() / (found | true).sum()


def test_a_hull_finds_its_bounds_and_a_detached_part():
    hull = sdf.visual_hull(IMAGES, CAMERAS, resolution=24)
    assert overlap(hull) > 0.88 and hull(BALLS[1][0]) < 0
    to_balls = np.min([np.linalg.norm(POINTS - at, axis=-1) - size for at, size, _ in BALLS], 0)
    assert (hull(POINTS) < to_balls + 0.1)[to_balls > 1].all()  # so that no ray steps into one
    assert_allclose(hull.bounds - MIDDLE, [(-5.8, -5.8, -5.8), (9, 5.8, 5.8)], atol=0.7)


def test_one_bad_mask_does_not_carve_the_hull_away():
    spoilt = np.concatenate([np.roll(IMAGES[:1], 9, axis=1), IMAGES[1:]])
    assert overlap(sdf.visual_hull(spoilt, CAMERAS, bounds=BOX, resolution=16)) > 0.88


def test_every_way_to_give_masks_and_cameras_agrees():
    def hull(images, cameras=CAMERAS, **options):
        return sdf.visual_hull(images, cameras, bounds=BOX, resolution=16, **options).values

    expected, alpha = hull(IMAGES), IMAGES[..., 3]
    on_grey = IMAGES[..., :3] + 0.6 * (1 - alpha[..., None])
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *CAMERAS)
    assert_allclose(hull(list(IMAGES), stacked), expected)
    assert_allclose(hull(on_grey, masks=alpha >= 0.5), expected)
    assert_allclose(hull(on_grey, masks=np.uint8(np.round(255 * alpha))), expected)
    assert_allclose(hull(on_grey), expected, atol=0.4)  # a pixel


INVERTED = [np.linalg.inv(np.r_[pose, [(0, 0, 0, 1)]]) for pose in POSES]
CLUTTER = np.random.default_rng(0).random((12, SIZE, SIZE, 3))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cameras": cameras_at(POSES, convention="opengl")}, "share no view.*convention"),
        ({"cameras": cameras_at(INVERTED)}, "share no view.*convention"),
        ({"cameras": CAMERAS[:1] * 12}, "share no view|one place"),
        ({"bounds": ((0, 0, 0), (1, 1, 1))}, "within bounds"),
        ({"cameras": CAMERAS[1:]}, "12 images but 11 cameras"),
        ({"cameras": CAMERAS[0]}, "leading axis"),
        ({"images": IMAGES[:2], "cameras": CAMERAS[:2]}, "at least 3"),
        ({"images": [*IMAGES[1:], IMAGES[0, 1:]]}, r"one size.*images\[11\]"),
        ({"images": CLUTTER}, "not plain: give masks"),
        ({"images": 0 * IMAGES}, "empty"),
        ({"images": IMAGES + np.nan}, "finite"),
        ({"masks": IMAGES[:, 1:, :, 3]}, "masks must have"),
        ({"masks": 9 * IMAGES[..., 3]}, "from 0 to 1"),
        ({"resolution": 9999}, "at most 256"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        sdf.reconstruct(**{"images": IMAGES, "cameras": CAMERAS, "resolution": 16} | change)


def test_the_fit_can_be_copied_since_it_uses_only_public_names():
    imports = [x for x in ast.parse(inspect.getsource(fitting)).body if hasattr(x, "module")]
    names = {name.name for x in imports if x.module.startswith("arraygfx") for name in x.names}
    assert names and names <= {*ag.__all__, *sdf.__all__}


def interrupt(*_, **__):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    "where",
    [
        "arraygfx.sdf._reconstruction.fitting.fit_stage",
        pytest.param("tqdm.tqdm.set_postfix_str", marks=pytest.mark.slow),
    ],
)
def test_ctrl_c_returns_the_work_so_far(monkeypatch, where):
    monkeypatch.setattr(where, interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        assert overlap(sdf.reconstruct(IMAGES, CAMERAS, resolution=24, progress=False)) > 0.75


@pytest.mark.slow
def test_both_balls_are_recovered_with_their_colours():
    shape = sdf.reconstruct(IMAGES, CAMERAS, resolution=40, steps=200, progress=False)
    assert overlap(shape) > 0.95
    for center, radius, color in BALLS:
        assert shape(center) < -radius / 2
        assert_allclose(shape.color_at(center + (0, radius, 0)), (*color, 1), atol=0.06)
