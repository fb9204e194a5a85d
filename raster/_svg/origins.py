"""Keeps precision in files with huge coordinates, such as maps, by moving their origins."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from arraygfx._base.arguments import leaf
from arraygfx._core.transform import Affine
from arraygfx.raster._pictures.picture import Picture, Transformed
from arraygfx.raster._svg.values import IDENTITY, Matrix3, translation
from arraygfx.raster._viewing.bounds import corners_of
from arraygfx.raster._viewing.precision import MAX_ROUNDING
from arraygfx.raster._viewing.view import measured_from

# In pixels: half the offset that float32 can resolve, leaving a margin for the largest canvas.
_FAR = MAX_ROUNDING / float(np.finfo(np.float32).eps) / 2


def is_far(to_pixels: Matrix3) -> bool:
    return bool(max(abs(to_pixels[0, 2]), abs(to_pixels[1, 2])) > _FAR)


def with_near_origins(read: Callable[[], Picture | None]) -> Picture | None:
    """Runs `read` in float64, and rounds only after the coordinates have been made small."""
    with jax.ensure_compile_time_eval(), jax.enable_x64():
        picture = _near(read(), np.zeros(2), IDENTITY)
    return jax.tree.map(lambda x: leaf(np.asarray(x), "file"), picture)


def _near(picture: Any, origin: np.ndarray, to_pixels: Matrix3) -> Any:
    return measured_from(picture, origin, functools.partial(_moved, to_pixels=to_pixels))


def _moved(node: Transformed, origin: np.ndarray, to_pixels: Matrix3) -> Picture:
    own, inside, inner = np.asarray(node.by.matrix()), node.picture, np.zeros(2)
    if own.ndim == 2:  # copies, as of a marker, have their content near its own origin
        to_pixels = to_pixels @ np.vstack([own, (0, 0, 1)])
        if is_far(to_pixels):
            # The point of the content's box that is nearest to the canvas.
            box = corners_of(inside)
            corner = np.linalg.pinv(to_pixels[:2, :2]) @ -to_pixels[:2, 2]
            inner = np.clip(corner, box.min(0), box.max(0))
        inside = _near(inside, inner, to_pixels)
    matrix = own @ translation(*inner) - np.outer(origin, (0, 0, 1))
    return Transformed(inside, Affine(leaf(matrix, "transform")))
