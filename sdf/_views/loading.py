"""`load_views`: from a folder to images and their pinhole cameras."""

import functools
import math
import os
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import MAX_PIXELS, check_type, count, float_dtype
from arraygfx._base.atomic import File
from arraygfx._base.warnings import warn
from arraygfx.sdf._camera import Camera
from arraygfx.sdf._views import colmap, nerf
from arraygfx.sdf._views.lenses import Lens, Size, pinhole_for
from arraygfx.sdf._views.photographs import Photograph, photograph, size_text
from arraygfx.sdf._views.resampling import Pixels, undistorter, working_size
from arraygfx.sdf._views.view import View, errors_in

# How far a pose may stretch one direction more than another. It allows for two decimal places.
_MAX_STRETCH = 1.05
# Rounding a camera's position by this share of the cameras' spread moves an image by about a pixel.
_MAX_ROUNDING = 1e-3
# XLA's, in bytes.
_ALIGNMENT = 64


def load_views(
    folder: File, *, max_size: int | None = None, progress: bool = True
) -> tuple[Float[Array, "views height width 4"], list[Camera]]:
    """Posed photographs as `images, cameras`, with lens distortion undone.

    An image's alpha is its mask, and is 1 if it has none. Each camera is a pinhole from
    `Camera.from_matrices`, in the calibration's own world coordinates.

    Args:
        folder: holds NeRF's transforms.json or transforms_train.json, or else a COLMAP model,
            which needs `arraygfx[colmap]`. It may also be the JSON file, or the model's folder.
        max_size: scale larger images down, to this many pixels along their longer side.
        progress: show a bar on standard error, if loading takes over a second.
    """
    from tqdm import tqdm  # slow to import

    check_type(folder, "folder", (str, os.PathLike), "the name of a folder")
    max_size = None if max_size is None else count(max_size, "max_size")
    views = _read_calibration(Path(folder))
    photographs = _photographs(views)
    full_size = photographs[0].size
    size = _reduced_size(full_size, len(views), max_size)

    pinhole = functools.cache(lambda lens: pinhole_for(lens).resized(size))
    cameras = []
    for view in views:
        with errors_in(view.name):
            _check_camera(view)
            K, pose = pinhole(view.lens).K, view.camera_to_world
            cameras.append(Camera.from_matrices(K, pose, *size, convention=view.convention))
    _warn_of_rounding(views)

    @functools.lru_cache(maxsize=1)  # views mostly share one lens, and its map is large
    def undistort(lens: Lens) -> Callable[[Pixels], Pixels]:
        return undistorter(lens.resized(full_size), pinhole(lens))

    images = _aligned_empty((len(views), size[1], size[0], 4))
    with tqdm(
        photographs, "loading", unit="view", leave=False, delay=1, disable=not progress
    ) as bar:
        for image, source in zip(images, bar, strict=True):
            with errors_in(source.view.name):
                pixels = source.read(working_size(full_size, size))
            np.clip(undistort(source.view.lens)(pixels), 0, 1, out=image)
    return jax.device_put(images), cameras


def _read_calibration(path: Path) -> list[View]:
    if path.is_file():
        if path.suffix.lower() != ".json":
            raise ValueError(f"folder must be a folder or a .json file, got {str(path)!r}")
        return nerf.read_transforms(path)
    if not path.is_dir():
        raise FileNotFoundError(f"there is no folder or file {str(path)!r}")
    if file := next(filter(Path.is_file, (path / name for name in nerf.FILES)), None):
        return nerf.read_transforms(file)
    if model := colmap.find_model(path):
        return colmap.read_model(model, path)
    other = min(path.glob("*.json"), default=None)
    hint = f"to read {other.name}, give its path" if other else "COLMAP can find them"
    raise FileNotFoundError(
        f"{str(path)!r} has no camera poses: expected {' or '.join(nerf.FILES)}, or a COLMAP model "
        f"in sparse/0, sparse or the folder itself ({hint})"
    )


def _photographs(views: list[View]) -> list[Photograph]:
    """The views' files, which must be of one size, and all have masks if any does."""
    found: list[Photograph] = []
    for view in views:
        with errors_in(view.name):
            found.append(photograph(view))
            if found[-1].size != found[0].size:
                first, last = (
                    f"{str(x.view.image)!r} is {size_text(x.size)}" for x in (found[0], found[-1])
                )
                raise ValueError(f"images must be one size, but {last} and {first}")
    masked, bare = ([view for view in views if bool(view.mask) == has] for has in (True, False))
    if masked and bare:
        raise ValueError(f"{bare[0].name}: it has no mask, though {str(masked[0].image)!r} has one")
    return found


def _reduced_size(full: Size, views: int, max_size: int | None) -> Size:
    scale = min(1, (max_size or math.inf) / max(full))
    width, height = (max(1, round(side * scale)) for side in full)
    if (pixels := views * width * height) > MAX_PIXELS:
        gib = 4 * float_dtype().itemsize / 2**30  # for each pixel
        aspect = max(full) / min(full)
        shorter = math.sqrt(MAX_PIXELS / views / aspect) - 1  # since it may be rounded up
        raise ValueError(
            f"{views} images of {width}x{height} would take {pixels * gib:.1f} GiB, and the limit "
            f"is {MAX_PIXELS * gib:g}: give max_size={int(shorter * aspect)} or less"
        )
    return width, height


def _aligned_empty(shape: tuple[int, ...]) -> np.ndarray:
    """Floats that JAX can take over on a CPU, where it would otherwise copy gigabytes."""
    length = math.prod(shape) * float_dtype().itemsize
    memory = np.empty(length + _ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % _ALIGNMENT :][:length].view(float_dtype()).reshape(shape)


def _check_camera(view: View) -> None:
    pose = view.camera_to_world
    if not (np.abs(pose) <= np.finfo(float_dtype()).max).all():
        raise ValueError(f"its pose must be finite, got {pose.tolist()}")
    most, _, least = np.linalg.svd(pose[:3, :3], compute_uv=False)
    if not most < _MAX_STRETCH * least:
        raise ValueError(f"its pose must be a rotation and a translation, got {pose.tolist()}")
    if min(view.lens.focal) <= 0:
        raise ValueError(f"its focal lengths must be above 0, got {view.lens.focal}")


def _warn_of_rounding(views: list[View]) -> None:
    """A model that is aligned to GPS may lie thousands of kilometres from its origin."""
    eyes = np.array([view.camera_to_world[:3, 3] for view in views])
    reach, spread = np.abs(eyes).max(), np.ptp(eyes, axis=0).max()
    if 0 < spread * _MAX_ROUNDING < np.spacing(reach.astype(float_dtype())):
        warn(
            f"the cameras are within {spread:.3g} of each other but {reach:.3g} from the origin, "
            f"too far for {float_dtype()} to place them: move the model to the origin"
        )
