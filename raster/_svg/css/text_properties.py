"""The CSS properties of fonts and text: their parsers and initial values."""

import bisect
import re
from collections.abc import Callable
from typing import Any

from arraygfx.raster._svg import values
from arraygfx.raster._svg.values import Length, keyword, size

_FONT = re.compile(r"((?:[\w-]+\s+){0,4}?)([\d.]+(?:[a-z]+|%))(?:\s*/\s*\S+)?\s+(.+)", re.DOTALL)
_FONT_SIZES = "xx-small x-small small medium large x-large xx-large".split()
_RELATIVE_WEIGHTS = {
    "bolder": ((350, 550), (400, 700, 900)),
    "lighter": ((550, 750), (100, 400, 700)),
}


def _font_size(text: str) -> Length | None:
    if text in _FONT_SIZES:
        return Length(16 * 1.2 ** (_FONT_SIZES.index(text) - 3))
    return {"larger": Length(1.2, "em"), "smaller": Length(1 / 1.2, "em")}.get(text) or size(text)


def _font_weight(text: str) -> float | str | None:
    number = size(text)
    if text in _RELATIVE_WEIGHTS:
        return text
    return number.value if number else {"normal": 400, "bold": 700}.get(text)


def _spacing(text: str) -> Length | None:
    return Length(0) if text == "normal" else values.length(text)


INHERITED: dict[str, tuple[Callable[[str], Any], Any]] = {
    "font-family": (str, "serif"),
    "font-size": (_font_size, 16.0),
    "font-style": (keyword("normal", "italic", "oblique"), "normal"),
    "font-weight": (_font_weight, 400),
    "font-kerning": (keyword("auto", "normal", "none"), "auto"),
    "letter-spacing": (_spacing, Length(0)),
    "word-spacing": (_spacing, Length(0)),
    "text-anchor": (keyword("start", "middle", "end"), "start"),
    "dominant-baseline": (str.lower, "auto"),
    "direction": (keyword("ltr", "rtl"), "ltr"),
    "white-space": (str.lower, "normal"),
}
NOT_INHERITED: dict[str, tuple[Callable[[str], Any], Any]] = {
    "baseline-shift": (str.lower, "baseline"),
}
# Those that cannot be given as attributes.
ONLY_IN_CSS: set[str] = set()
# Unsupported properties, and the values with which they have no effect.
UNSUPPORTED = {
    "alignment-baseline": ("auto", "baseline", "alphabetic"),
    "text-decoration": ("none",),
    "writing-mode": ("lr", "lr-tb", "rl", "rl-tb", "horizontal-tb"),
    "unicode-bidi": ("normal", "embed"),
    "font-variant": ("normal",),
}


def longhands(name: str, text: str) -> list[tuple[str, str]] | None:
    """The declarations that a shorthand stands for, or None if `name` is no shorthand."""
    if name == "font" and (match := _FONT.fullmatch(text)):
        keywords = "normal", *match[1].split()
        words = [(x, word) for word in keywords for x in ("font-style", "font-weight")]
        return [*words, ("font-size", match[2]), ("font-family", match[3])]
    return None


def resolve(given: dict[str, Any], style: dict[str, Any], parent: dict[str, Any]) -> None:
    """Moves the values that are relative to the parent's from `given` into `style`."""
    if length := given.pop("font-size", None):
        style["font-size"] = length.pixels(parent["font-size"], parent["font-size"])
    if isinstance(given.get("font-weight"), str):
        steps, weights = _RELATIVE_WEIGHTS[given.pop("font-weight")]
        style["font-weight"] = weights[bisect.bisect(steps, parent["font-weight"])]
