"""Reads a COLMAP model, as text or binary, with pycolmap."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from arraygfx._base.arguments import image_size
from arraygfx._base.extras import optional
from arraygfx.sdf._views.colmap_files import read_reconstruction
from arraygfx.sdf._views.lenses import Coordinates, Lens
from arraygfx.sdf._views.view import View, errors_in, first_file

_MODEL_FOLDERS = "sparse/0", "sparse", "colmap/sparse/0", ".", "0"
# The reduced copies are those of LLFF, mip-NeRF 360 and nerfstudio.
_IMAGE_FOLDERS = "images", "images_2", "images_4", "images_8"


def find_model(folder: Path) -> Path | None:
    files = (folder / name / f"cameras.{x}" for name in _MODEL_FOLDERS for x in ("bin", "txt"))
    return next((file.parent for file in files if file.is_file()), None)


def read_model(model: Path, folder: Path) -> list[View]:
    """The registered images, in the order of their names."""
    pycolmap = optional("pycolmap", feature="A COLMAP model", install='"arraygfx[colmap]"')
    reconstruction, names = read_reconstruction(pycolmap, model)
    if not names:
        raise ValueError(f"the COLMAP model in {str(model)!r} has no registered images")
    images, masks = _image_and_mask_folders(folder)
    lens = functools.cache(lambda index: _lens(reconstruction.cameras[index]))
    views = []
    for index in sorted(names, key=names.__getitem__):
        with errors_in(name := f"{str(model)!r}, image {index}"):
            entry, path = reconstruction.images[index], names[index].replace("\\", "/")
            image = first_file([images / path], "image")
            mask = _mask(masks / path) if masks.is_dir() else None
            views.append(View(name, image, mask, lens(entry.camera_id), _pose(entry), "opencv"))
    return views


def _image_and_mask_folders(folder: Path) -> tuple[Path, Path]:
    """They are in `folder`; or beside sparse/, if `folder` is that or a model in it."""
    full = folder.resolve()
    projects = [folder, *(x.parent for x in (full, full.parent) if x.name == "sparse")]
    images = next(
        (x / name for x in projects for name in _IMAGE_FOLDERS if (x / name).is_dir()), None
    )
    if images is None:
        return projects[-1], projects[-1] / "masks"
    masks = images.with_name(images.name.replace("images", "masks"))
    return images, masks if masks.is_dir() else images.with_name("masks")


def _pose(image: Any) -> Float[np.ndarray, "3 4"]:
    world_to_camera = image.cam_from_world()
    quaternion = np.roll(world_to_camera.rotation.quat, 1)  # as in the file, with w first
    if not 0 < np.linalg.norm(quaternion) < np.inf:
        raise ValueError(f"its quaternion must be finite, and not 0, got {quaternion.tolist()}")
    world_to_camera.rotation.normalize()
    return world_to_camera.inverse().matrix()


def _mask(path: Path) -> Path:
    """COLMAP's mask for a.jpg is a.jpg.png. Other tools write a.png, or a.jpg."""
    return first_file([Path(f"{path}.png"), path.with_suffix(".png"), path], "mask")


def _lens(camera: Any) -> Lens:
    model = camera.model.name
    if not camera.focal_length_idxs():
        raise ValueError(f"its camera model must be a perspective or fisheye one, got {model}")
    if not np.isfinite(camera.params).all():
        raise ValueError(f"its camera's parameters must be finite, got {camera.params.tolist()}")
    size = image_size(camera.width, camera.height)
    focal = camera.focal_length_x, camera.focal_length_y
    center = camera.principal_point_x, camera.principal_point_y

    def distortion(points: Coordinates) -> Coordinates:
        rays = np.column_stack([*points.reshape(2, -1), np.ones(points[0].size)])
        return ((camera.img_from_cam(rays) - center) / focal).T.reshape(points.shape)

    is_pinhole = "FISHEYE" not in model and not camera.params[camera.extra_params_idxs()].any()
    return Lens(size, focal, center, None if is_pinhole else distortion)
