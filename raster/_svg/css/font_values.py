"""Parsers for the values that describe a font, in properties and in `@font-face`."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any

from arraygfx.raster._fonts.matching import OBLIQUE_DEGREES, WEIGHTS, WIDTHS
from arraygfx.raster._svg import values
from arraygfx.raster._svg.css.font_features import VARIANTS, variant
from arraygfx.raster._svg.values import Length, size

_SIZE_NAMES = "xx-small x-small small medium large x-large xx-large xxx-large".split()
_SIZES = dict(zip(_SIZE_NAMES, (9, 10, 13, 16, 18, 24, 32, 48), strict=True))
_FONT = re.compile(
    r"((?:[\w-]+\s+){0,5}?)"  # style, variant, weight and width
    rf"([\d.]+(?:[a-z]+|%)|0|calc\([^)]*\)|larger|smaller|{'|'.join(_SIZES)})"
    r"""(?:\s*/\s*(\S+))?(?:\s+|(?=["']))(\S.*)""",
    re.DOTALL | re.IGNORECASE,
)
_SYSTEM_FONTS = "caption icon menu message-box small-caption status-bar".split()
_STEEPEST = 80  # degrees; CSS allows 90, which has no tangent


def number(text: str) -> float | None:
    found = size(text)
    return found.value if found and not found.unit else None


def font_size(text: str) -> Length | None:
    relative = {"larger": Length(1.2, "em"), "smaller": Length(1 / 1.2, "em")}
    name = text.lower()
    return Length(_SIZES[name]) if name in _SIZES else relative.get(name) or size(text)


def font_weight(text: str) -> float | None:
    weight = WEIGHTS.get(text.lower()) or number(text)
    return weight if weight and 1 <= weight <= 1000 else None


def font_width(text: str) -> float | None:
    found = size(text)
    return found.value if found and found.unit == "%" else WIDTHS.get(text.lower())


def font_style(text: str) -> tuple[str, float] | None:
    """The slope, and its angle in degrees."""
    slope, _, rest = text.lower().partition(" ")
    if slope not in ("normal", "italic", "oblique") or (rest and slope != "oblique"):
        return None
    angle = values.angle(rest or f"{OBLIQUE_DEGREES}deg")
    return None if angle is None else (slope, values.bounded(math.degrees(angle), _STEEPEST))


def size_adjust(text: str) -> float | str | None:
    text = text.lower().removeprefix("ex-height").strip()
    return "none" if text in ("none", "from-font") else number(text)


def font_longhands(text: str) -> dict[str, str] | None:
    match = _FONT.fullmatch("13px system-ui" if text.lower() in _SYSTEM_FONTS else text)
    if not match:
        return None
    parsers: dict[str, Callable[[str], Any]] = {
        "font-style": font_style,
        "font-weight": lambda word: word if word in ("bolder", "lighter") else font_weight(word),
        "font-stretch": font_width,
        **{name: functools.partial(variant, name) for name in VARIANTS},
    }
    parts = dict.fromkeys(parsers, "normal")
    for word in re.findall(r"oblique\s+[\w-]+deg|\S+", match[1].lower()):
        fits = (name for name, parse in parsers.items() if parse(word) is not None)
        if not (name := next(fits, None)):
            return None
        parts[name] = parts[name] if word == "normal" else word
    rest = {"line-height": match[3] or "normal", "font-kerning": "auto", "font-size-adjust": "none"}
    return parts | rest | {"font-size": match[2], "font-family": match[4]}
