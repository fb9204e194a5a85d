"""CSS's basic shapes, such as `circle()` and `inset()`, as path data for a clip."""

import math
import re
from typing import NamedTuple

from arraygfx.raster._svg import values
from arraygfx.raster._svg.css.transforms import position
from arraygfx.raster._svg.values import Rect

_BOX = re.compile(r"\b(?:fill|stroke|view|content|padding|border|margin)-box\b")
_RULE = re.compile(r"\s*(?:(nonzero|evenodd)\s*,)?(.*)", re.DOTALL)


class BasicShape(NamedTuple):
    function: str
    arguments: str
    rule: str
    box: str  # the keyword of the box that it refers to

    def path_data(self, width: float, height: float, em: float) -> str:
        """Its outline, from the corner of a box. Raises a ValueError if it is not understood."""
        if self.function == "path":
            return self.arguments.strip().strip("\"'")
        if self.function == "polygon":
            return "M" + " ".join(map(str, _pixels(self.arguments, (width, height), em))) + "z"
        if self.function in ("circle", "ellipse"):
            return _rounded(*_ellipse(self, width, height, em))
        sides, _, corners = self.arguments.partition("round")
        if self.function == "xywh":
            x, y, across, down = _pixels(sides, (width, height), em)
        elif self.function == "rect":
            y, right, bottom, x = _pixels(sides, (height, width), em)
            across, down = right - x, bottom - y
        elif self.function == "inset":
            y, right, bottom, x = _four(sides, (height, width), em)
            across, down = width - right - x, height - bottom - y
        else:
            raise ValueError
        first, _, second = (corners or "0").partition(" / ")
        rx, ry = _four(first, (width,), em), _four(second or first, (height,), em)
        return _rounded((x, y, across, down), rx, ry)


def basic_shape(text: str) -> BasicShape | None:
    box = _BOX.search(text)
    found = values.functions(_BOX.sub("", text).strip() or "inset(0)") if text else None
    if not found or found[1:] or not (match := _RULE.match(found[0][1])):
        return None
    shape = BasicShape(
        found[0][0], match[2], match[1] or "nonzero", box[0] if box else "border-box"
    )
    try:
        shape.path_data(1, 1, 1)
    except ValueError:
        return None
    return shape


def _pixels(text: str, wholes: tuple[float, ...], em: float) -> list[float]:
    if not (given := values.lengths(text)):
        raise ValueError
    return [x.pixels(wholes[i % len(wholes)], em) for i, x in enumerate(given)]


def _four(text: str, wholes: tuple[float, ...], em: float) -> list[float]:
    """Four sides or corners, from CSS's shorthand for them."""
    if not 0 < len(given := values.lengths(text) or ()) <= 4:
        raise ValueError
    four = [*given, given[1]] if len(given) == 3 else (given * 4)[:4]
    return [x.pixels(wholes[i % len(wholes)], em) for i, x in enumerate(four)]


def _ellipse(
    shape: BasicShape, width: float, height: float, em: float
) -> tuple[Rect, list[float], list[float]]:
    radii, *at = re.split(r"\bat\b", shape.arguments, maxsplit=1)
    if not (center := position(where := "".join(at) or "center")) or values.words(where)[2:]:
        raise ValueError
    x, y = center[0].pixels(width, em), center[1].pixels(height, em)
    across, down = (abs(x), abs(width - x)), (abs(y), abs(height - y))

    def radius(word: str, whole: float, distances: tuple[float, ...]) -> float:
        named = {"closest-side": min(distances), "farthest-side": max(distances)}
        return named[word] if word in named else _pixels(word, (whole,), em)[0]

    if shape.function == "circle":
        (word,) = values.words(radii) or ["closest-side"]
        rx = ry = radius(word, math.hypot(width, height) / 2**0.5, across + down)
    else:
        first, second = values.words(radii) or ["closest-side"] * 2
        rx, ry = radius(first, width, across), radius(second, height, down)
    return (x - rx, y - ry, 2 * rx, 2 * ry), [rx] * 4, [ry] * 4


def _rounded(box: Rect, rx: list[float], ry: list[float]) -> str:
    """Radii go clockwise from the top left, and shrink together until they fit."""
    x, y, width, height = box
    if width <= 0 or height <= 0:
        return ""
    across, down = max(rx[0] + rx[1], rx[2] + rx[3]), max(ry[0] + ry[3], ry[1] + ry[2])
    excess = max(1, across / width, down / height)
    (a, b, c, d), (e, f, g, h) = ([r / excess for r in radii] for radii in (rx, ry))
    return (
        f"M{x} {y + e}a{a} {e} 0 0 1 {a} {-e}H{x + width - b}a{b} {f} 0 0 1 {b} {f}"
        f"V{y + height - g}a{c} {g} 0 0 1 {-c} {g}H{x + d}a{d} {h} 0 0 1 {-d} {-h}z"
    )
