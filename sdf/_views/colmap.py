"""Reads a COLMAP model, as text or binary, with pycolmap."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from arraygfx._base.extras import optional
from arraygfx.sdf._views.lenses import Coordinates, Lens
from arraygfx.sdf._views.view import View, errors_in, first_file

_MODEL_FOLDERS = "sparse/0", "sparse", "colmap/sparse/0", ".", "0"
# The reduced copies are those of LLFF, mip-NeRF 360 and nerfstudio.
_IMAGE_FOLDERS = "images", "images_2", "images_4", "images_8"


def find_model(folder: Path) -> Path | None:
    models = (folder / name for name in _MODEL_FOLDERS)
    return next(
        (m for m in models if any((m / f"cameras.{x}").is_file() for x in ("bin", "txt"))), None
    )


def read_model(model: Path, folder: Path) -> list[View]:
    """The registered images, in the order of their names."""
    pycolmap = optional("pycolmap", feature="A COLMAP model", install='"arraygfx[colmap]"')
    with errors_in(f"cannot read the COLMAP model in {str(model)!r}"):
        reconstruction = pycolmap.Reconstruction(str(model))
    posed = sorted((x for x in reconstruction.images.values() if x.has_pose), key=lambda x: x.name)
    if not posed:
        raise ValueError(f"the COLMAP model in {str(model)!r} has no registered images")
    images = _image_folder(folder)
    masks = _project(folder) / "masks"
    lens = functools.cache(lambda index: _lens(reconstruction.cameras[index]))
    views = []
    for entry in posed:
        with errors_in(name := f"{str(model)!r}, image {entry.image_id}"):
            path = Path(entry.name.replace("\\", "/"))
            image = first_file([images / path], "image")
            mask = _mask(masks / path) if masks.is_dir() else None
            pose = entry.cam_from_world().inverse().matrix()
            views.append(View(name, image, mask, lens(entry.camera_id), pose, "opencv"))
    return views


def _project(folder: Path) -> Path:
    """The folder that holds images/ and masks/, which is above `folder` if that is sparse/0."""
    full = folder.resolve()
    if any((folder / name).is_dir() for name in _IMAGE_FOLDERS):
        return folder
    sparse = next((x for x in (full, full.parent) if x.name == "sparse"), None)
    return sparse.parent if sparse else folder


def _image_folder(folder: Path) -> Path:
    project = _project(folder)
    return next(filter(Path.is_dir, (project / name for name in _IMAGE_FOLDERS)), project)


def _mask(path: Path) -> Path:
    """COLMAP's mask for a.jpg is a.jpg.png. Other tools write a.png, or a.jpg."""
    return first_file([Path(f"{path}.png"), path.with_suffix(".png"), path], "mask")


def _lens(camera: Any) -> Lens:
    model = camera.model.name
    if not camera.focal_length_idxs():
        raise ValueError(f"its camera model must be a perspective or fisheye one, got {model}")
    if not np.isfinite(camera.params).all():
        raise ValueError(f"its camera's parameters must be finite, got {camera.params.tolist()}")
    focal = camera.focal_length_x, camera.focal_length_y
    center = camera.principal_point_x, camera.principal_point_y

    def distortion(points: Coordinates) -> Coordinates:
        rays = np.column_stack([*points.reshape(2, -1), np.ones(points[0].size)])
        return ((camera.img_from_cam(rays) - center) / focal).T.reshape(points.shape)

    is_pinhole = "FISHEYE" not in model and not camera.params[camera.extra_params_idxs()].any()
    return Lens((camera.width, camera.height), focal, center, None if is_pinhole else distortion)
