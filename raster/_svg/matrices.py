"""Matrices and boxes: transform functions, and the fit of a view box to a viewport."""

import math
import re
from typing import Any

import numpy as np

from arraygfx.raster._svg.limits import MAX_NUMBER

# 3 x 3, to be composed by `@`.
Matrix3 = np.ndarray
Rect = tuple[Any, ...]  # x, y, width and height

IDENTITY = np.eye(3)
# A matrix's offset is a coordinate times a zoom. Up to this, float64 resolves it within a pixel.
_MAX_OFFSET = 1e14


def bounded(value: float, largest: float = MAX_NUMBER) -> float:
    return max(-largest, min(value, largest))


def affine(a: float, b: float, c: float, d: float, x: float = 0, y: float = 0) -> Matrix3:
    return np.array([[a, c, x], [b, d, y], [0, 0, 1]], float)


def translation(x: float, y: float) -> Matrix3:
    return affine(1, 0, 0, 1, x, y)


def rotation(angle: float) -> Matrix3:
    return affine(math.cos(angle), math.sin(angle), -math.sin(angle), math.cos(angle))


def from_unit_square(box: Rect) -> Matrix3:
    return affine(box[2], 0, 0, box[3], box[0], box[1])


def corners(box: Rect, matrix: Matrix3) -> np.ndarray:
    return (matrix @ from_unit_square(box) @ [[0, 1, 1, 0], [0, 0, 1, 1], [1, 1, 1, 1]])[:2].T


def is_usable(matrix: Matrix3) -> bool:
    """Whether a matrix is far enough from singular, and small enough, to draw with."""
    (a, c, x), (b, d, y), _ = matrix.tolist()
    is_bounded = max(map(abs, (a, b, c, d))) <= MAX_NUMBER and max(abs(x), abs(y)) <= _MAX_OFFSET
    return abs(a * d - b * c) > MAX_NUMBER**-3 and is_bounded


def composed(outer: Matrix3, inner: Matrix3) -> Matrix3:
    return (outer @ inner).clip(-(MAX_NUMBER**2), MAX_NUMBER**2)


def transform_function(name: str, given: list[float]) -> Matrix3 | None:
    """One function. Those in 3D count only if they keep the plane parallel to the screen."""
    match name, given:
        case "matrix3d", [a, b, 0, 0, c, d, 0, 0, _, _, _, _, x, y, _, 1]:
            return affine(a, b, c, d, x, y)
        case ("translatez" | "scalez", [_]):
            return IDENTITY
        case ("translate3d" | "scale3d", [x, y, _]):
            return transform_function(name[:-2], [x, y])
        case ("rotatex" | "rotatey" | "rotatez", [turn]):
            return transform_function(
                "rotate3d", [*(float(name[-1] == axis) for axis in "xyz"), turn]
            )
        case "rotate3d", [0, 0, z, turn]:
            return rotation(turn * np.sign(z))
        case "rotate3d", [x, y, 0, turn] if abs(math.sin(turn)) < 1e-9:  # a flip, or a whole turn
            axis = rotation(math.atan2(y, x))
            return axis @ affine(1, 0, 0, math.cos(turn)) @ axis.T
        case "matrix", [_, _, _, _, _, _] as entries:
            return affine(*entries)
        case ("translate" | "translatex", [x]):
            return translation(x, 0)
        case "translatey", [y]:
            return translation(0, y)
        case "translate", [x, y]:
            return translation(x, y)
        case "scale", ([_] | [_, _]) as factors:
            return affine(factors[0], 0, 0, factors[-1])
        case "scalex", [x]:
            return affine(x, 0, 0, 1)
        case "scaley", [y]:
            return affine(1, 0, 0, y)
        case "rotate", [turn]:
            return rotation(turn)
        case "rotate", [turn, x, y]:
            return translation(x, y) @ rotation(turn) @ translation(-x, -y)
        case ("skewx" | "skew", [x]):
            return affine(1, 0, math.tan(x), 1)
        case "skewy", [y]:
            return affine(1, math.tan(y), 0, 1)
        case "skew", [x, y]:
            return affine(1, math.tan(y), math.tan(x), 1)
    return None


def fitted(view: Rect, box: Rect, aspect: str | None) -> Matrix3:
    """The matrix that fits `view` to `box`, following a `preserveAspectRatio`."""
    x, y = box[2] / view[2], box[3] / view[3]
    match = re.search(r"none|x(Min|Mid|Max)Y(Min|Mid|Max)(\s+slice)?", aspect or "")
    across, down, slices = match.groups("Min") if match else ("Mid", "Mid", "")
    if not match or match[0] != "none":
        x = y = max(x, y) if "slice" in slices else min(x, y)
    shares = {"Min": 0, "Mid": 0.5, "Max": 1}
    left = box[0] + shares[across] * (box[2] - x * view[2]) - x * view[0]
    top = box[1] + shares[down] * (box[3] - y * view[3]) - y * view[1]
    offset = bounded(left, _MAX_OFFSET), bounded(top, _MAX_OFFSET)
    return affine(bounded(x), 0, 0, bounded(y), *offset)
