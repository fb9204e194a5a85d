"""Parsers for attribute values. Each returns None for invalid text."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tinycss2.color4

from arraygfx._core.color import srgb_of
from arraygfx.raster._svg.limits import MAX_NUMBER

# 3 x 3, to be composed by `@`.
Matrix3 = np.ndarray
Rect = tuple[Any, ...]  # x, y, width and height
Rgba = tuple[float, ...]

IDENTITY = np.eye(3)
# A matrix's offset is a coordinate times a zoom. Up to this, float64 resolves it within a pixel.
_MAX_OFFSET = 1e14

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_DIMENSION = re.compile(rf"[\s,]*({_NUMBER})(%|[a-zA-Z]*)", re.ASCII)
_HEX = re.compile("#[0-9a-fA-F]{6}")
_FUNCTION = re.compile(r"[\s,]*([\w-]{1,20})\s*\(((?:[^()]|\([^()]*\))*+)\)")
_URL = re.compile(r"""url\(\s*+("[^"]*"|'[^']*'|[^"')]*+)\s*+\)(.*)""", re.IGNORECASE | re.DOTALL)

_PIXELS = {"": 1, "px": 1, "in": 96, "cm": 96 / 2.54, "mm": 9.6 / 2.54, "q": 2.4 / 2.54}
_PIXELS |= {"pt": 96 / 72, "pc": 16, "rem": 16}
_EMS = {"em": 1, "ex": 0.5, "ch": 0.5}
_DEGREES = {"": 1, "deg": 1, "grad": 0.9, "rad": 180 / math.pi, "turn": 360}


class Length(NamedTuple):
    value: float
    unit: str = ""

    def pixels(self, whole: float, em: float) -> float:
        """`whole` is what a percentage is of."""
        if self.unit == "%":
            return bounded(self.value * whole / 100)
        return bounded(self.value * (_PIXELS.get(self.unit) or em * _EMS[self.unit]))


def bounded(value: float, largest: float = MAX_NUMBER) -> float:
    return max(-largest, min(value, largest))


def dimensions(text: str) -> tuple[list[Length], bool]:
    """The numbers with units at the start of `text`, and whether they are all of it."""
    found, position = [], 0
    while match := _DIMENSION.match(text, position):
        found.append(Length(bounded(float(match[1])), match[2].lower()))
        position = match.end()
    return found, not text[position:].strip(" ,\t\r\n")


def lengths(text: str) -> tuple[Length, ...] | None:
    found, is_whole = dimensions(text)
    is_valid = is_whole and all(x.unit in _PIXELS or x.unit in _EMS or x.unit == "%" for x in found)
    return tuple(found) if is_valid else None


def length(text: str) -> Length | None:
    found = lengths(text)
    return found[0] if found and len(found) == 1 else None


def size(text: str) -> Length | None:
    found = length(text)
    return found if found and found.value >= 0 else None


def keyword(*words: str) -> Callable[[str], str | None]:
    return lambda text: text.lower() if text.lower() in words else None


def numbers(text: str) -> list[float] | None:
    found, is_whole = dimensions(text)
    return [x.value for x in found] if is_whole and not any(x.unit for x in found) else None


def fraction(text: str) -> float | None:
    """A number or a percentage, within 0..1."""
    found = length(text)
    return max(0, min(found.pixels(1, 0), 1)) if found and found.unit in ("", "%") else None


def angle(text: str) -> float | None:
    found, is_whole = dimensions(text)
    return _radians(found[0]) if is_whole and len(found) == 1 else None


def _radians(given: Length) -> float | None:
    return math.radians(given.value * _DEGREES[given.unit]) if given.unit in _DEGREES else None


@functools.lru_cache(maxsize=1024)
def color(text: str) -> Rgba | str | None:
    """Straight sRGB and alpha, or "currentcolor"."""
    if _HEX.fullmatch(text):  # a large file has many of these
        return *(level / 255 for level in bytes.fromhex(text[1:])), 1.0
    # A colour may be followed by an ICC colour for printers, which is ignored.
    found = tinycss2.color4.parse_color(text.partition(" icc-color")[0][:200])
    if not isinstance(found, tinycss2.color4.Color):
        return found and "currentcolor"
    if found.space not in ("srgb", "hsl", "hwb"):
        return None
    try:
        return srgb_of(found)
    except (ArithmeticError, ValueError):  # an infinite hue
        return None


def url(text: str) -> tuple[str, str] | None:
    """The address in `url(...)`, and the text after it."""
    match = _URL.match(text)
    return (match[1].strip().strip("\"'"), match[2].strip()) if match else None


def functions(text: str) -> list[tuple[str, str]] | None:
    """Each name and its arguments, in a list such as `a(1) b(2 3)`."""
    found, position = [], 0
    while match := _FUNCTION.match(text, position):
        found.append((match[1].lower(), match[2]))
        position = match.end()
    return None if text[position:].strip(" ,\t\r\n") else found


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


def transform(text: str) -> Matrix3 | None:
    """A transform list, in SVG's syntax or CSS's."""
    matrix, steps = IDENTITY, [] if text == "none" else functions(text)
    for name, arguments in steps or ():
        given, is_whole = dimensions(arguments)
        if not is_whole or (step := _step(name, given)) is None:
            return None
        matrix = np.clip(matrix @ step, -(MAX_NUMBER**2), MAX_NUMBER**2)
    return None if steps is None else matrix


def _step(name: str, given: list[Length]) -> Matrix3 | None:
    angles = 2 if name == "skew" else int(name.startswith(("rotate", "skew")))
    rest = (x.value * _PIXELS[x.unit] if x.unit in _PIXELS else None for x in given[angles:])
    values = [*map(_radians, given[:angles]), *rest]
    match name, [value for value in values if value is not None] if None not in values else []:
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


def view_box(text: str | None) -> Rect | None:
    match numbers(text or ""):
        case [x, y, width, height] if width > 0 and height > 0:
            return x, y, width, height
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
