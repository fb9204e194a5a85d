"""Photographs of a patterned room, a sphere around the cameras, in closed form."""

import json

import numpy as np
import png
from scipy.spatial.transform import Rotation

SIZE = 64, 48
# Camera to world, looking along +z with y down.
POSES = np.tile(np.eye(4), (2, 1, 1))
POSES[:, :3, :3] = Rotation.from_rotvec([(0.3, -0.5, 0.2), (2, 0.4, -1)]).as_matrix()
POSES[:, :3, 3] = (0.5, -0.2, 0.1), (-0.3, 0.6, 0.4)
# A shift of half a pixel changes the pattern by about 0.02.
TOLERANCE = 0.003


def pattern(origins, directions):
    directions = directions / np.linalg.norm(directions, axis=-1, keepdims=True)
    along = np.sum(origins * directions, -1, keepdims=True)
    distance = np.sqrt(along**2 + 9 - np.sum(origins**2, -1, keepdims=True)) - along
    return 0.5 + 0.5 * np.sin(origins + distance * directions)


def pixel_centers(size=SIZE):
    return np.stack(np.meshgrid(np.arange(size[0]), np.arange(size[1])), -1) + 0.5


def photograph(pose, plane):
    """The colours of the rays through `plane[..., 2]`, at z = 1."""
    return pattern(pose[:3, 3], plane @ pose[:3, :2].T + pose[:3, 2])


def write_png(file, image):
    """With 16 bits, so that rounding hides nothing."""
    file.parent.mkdir(parents=True, exist_ok=True)
    levels = np.rint(np.atleast_3d(image) * 65535).astype(np.uint16)
    mode = {1: "L", 3: "RGB", 4: "RGBA"}[levels.shape[2]]
    png.from_array(levels.reshape(len(levels), -1), f"{mode};16").save(file)


def write_transforms(folder, plane, top, frames=({}, {})):
    """Photographs from `POSES`, and their transforms.json. `plane` may be one for each."""
    entries = []
    planes = np.broadcast_to(plane, (2, *np.shape(plane)[-3:]))
    for i, (pose, own) in enumerate(zip(POSES, frames, strict=True)):
        write_png(folder / f"images/{i}.png", photograph(pose, planes[i]))
        matrix = (pose * [1, -1, -1, 1]).tolist()
        entries.append({"file_path": f"images/{i}.png", "transform_matrix": matrix} | own)
    (folder / "transforms.json").write_text(json.dumps({"frames": entries} | top))


def assert_shows_room(images, cameras, tolerance=TOLERANCE):
    """Each pixel has the colour that its camera's ray meets."""
    assert len(images) == len(cameras) == len(POSES)
    for image, camera in zip(np.asarray(images), cameras, strict=True):
        expected = pattern(*map(np.asarray, camera.rays(*image.shape[1::-1])))
        np.testing.assert_allclose(image[..., :3], expected, atol=tolerance)
        np.testing.assert_allclose(image[..., 3], 1, atol=1e-6)
