"""The CSS properties of fonts and text: their parsers and initial values.

A parser knows every keyword of its property. What is read but cannot be drawn is reported where
the text is laid out.
"""

import bisect
import functools
import math
import re
from collections.abc import Callable
from typing import Any

from arraygfx.raster._fonts.matching import WIDTHS
from arraygfx.raster._svg import values
from arraygfx.raster._svg.css import font_features
from arraygfx.raster._svg.css.font_values import (
    font_longhands,
    font_size,
    font_style,
    font_weight,
    font_width,
    number,
    size_adjust,
)
from arraygfx.raster._svg.values import Length, keyword, size

Parser = Callable[[str], Any]
Longhands = dict[str, str] | None

_RELATIVE_WEIGHTS = {
    "bolder": ((350, 550), (400, 700, 900)),
    "lighter": ((550, 750), (100, 400, 700)),
}
# What `white-space` says of collapsing, and of wrapping.
_WHITE_SPACE = {
    "normal": ("collapse", "wrap"), "nowrap": ("collapse", "nowrap"),
    "pre": ("preserve", "nowrap"), "pre-wrap": ("preserve", "wrap"),
    "pre-line": ("preserve-breaks", "wrap"), "break-spaces": ("break-spaces", "wrap"),
}  # fmt: skip
_BASELINES = """auto alphabetic ideographic middle central mathematical hanging
    text-before-edge text-after-edge text-top text-bottom"""
_LINES = "underline overline line-through blink"


def _words(text: str) -> Parser:
    return keyword(*text.split())


def _some_of(text: str) -> Parser:
    """Parses a set of these words, or "none"."""

    def parse(given: str) -> frozenset[str] | None:
        words = frozenset(given.lower().split())
        return frozenset() if words == {"none"} else words if words <= set(text.split()) else None

    return parse


def _either(*parsers: Parser) -> Parser:
    return lambda text: next((x for parse in parsers if (x := parse(text)) is not None), None)


def _quarter_turns(text: str) -> int | None:
    angle = values.angle(text)
    return None if angle is None else round(angle / (math.pi / 2)) % 4


def _spacing(text: str) -> Length | None:
    return Length(0) if text.lower() == "normal" else values.length(text)


def _text_decoration(text: str) -> Longhands:
    parts = dict.fromkeys(_DECORATIONS, "")
    for word in re.findall(r"[^\s(]+(?:\((?:[^()]|\([^()]*\))*+\))?", text):
        fits = (name for name, (parse, _) in _DECORATIONS.items() if parse(word) is not None)
        if not (name := next(fits, None)):
            return None
        parts[name] += f" {word}"
    defaults = "none", "solid", "auto", "currentcolor"
    return {x: parts[x].strip() or default for x, default in zip(parts, defaults, strict=True)}


def _white_space(text: str) -> Longhands:
    parts = _WHITE_SPACE.get(text.lower())
    return parts and dict(zip(("white-space-collapse", "text-wrap-mode"), parts, strict=True))


def _text_wrap(text: str) -> Longhands:
    mode = {"nowrap": "nowrap"} | dict.fromkeys(("wrap", "stable", "pretty", "balance"), "wrap")
    return {"text-wrap-mode": mode[text.lower()]} if text.lower() in mode else None


_SHORTHANDS: dict[str, Callable[[str], Longhands]] = {
    "font": font_longhands,
    "font-variant": font_features.variant_longhands,
    "font-width": lambda text: {"font-stretch": text},
    "word-wrap": lambda text: {"overflow-wrap": text},
    "text-decoration": _text_decoration,
    "text-wrap": _text_wrap,
    "white-space": _white_space,
}


def _shorthand(name: str, text: str) -> dict[str, Any] | None:
    """The longhands' values, for a shorthand that is an attribute or that held a `var()`."""
    parts = _SHORTHANDS[name](text) or {}
    found = {part: (INHERITED | NOT_INHERITED)[part][0](value) for part, value in parts.items()}
    return found if found and None not in found.values() else None


_VARIANTS = {
    name: (functools.partial(font_features.variant, name), ()) for name in font_features.VARIANTS
}
_DECORATIONS: dict[str, tuple[Parser, Any]] = {
    "text-decoration-line": (_some_of(_LINES), frozenset()),
    "text-decoration-style": (_words("solid double dotted dashed wavy"), "solid"),
    "text-decoration-thickness": (_either(_words("auto from-font"), size), "auto"),
    "text-decoration-color": (values.color, "currentcolor"),
}
_WRITING_MODES = """horizontal-tb lr lr-tb rl rl-tb tb tb-rl vertical-rl vertical-lr
    sideways-rl sideways-lr"""
_SYNTHESIZED = "weight style small-caps position"
INHERITED: dict[str, tuple[Parser, Any]] = {
    "font-family": (lambda text: text or None, "serif"),
    "font-size": (font_size, 16.0),
    "font-size-adjust": (size_adjust, "none"),
    "font-style": (font_style, font_style("normal")),
    "font-weight": (_either(keyword(*_RELATIVE_WEIGHTS), font_weight), 400),
    "font-stretch": (_either(_words("narrower wider"), font_width), 100),
    "font-kerning": (_words("auto normal none"), "auto"),
    "font-optical-sizing": (_words("auto none"), "auto"),
    "font-synthesis": (_some_of(_SYNTHESIZED), frozenset(_SYNTHESIZED.split())),
    "font-feature-settings": (font_features.feature_settings, ()),
    "font-variation-settings": (font_features.variation_settings, ()),
    **_VARIANTS,
    "kerning": (_either(_words("auto"), values.length), "auto"),  # SVG 1.1's
    "letter-spacing": (_spacing, Length(0)),
    "word-spacing": (_spacing, Length(0)),
    "text-anchor": (_words("start middle end"), "start"),
    "text-transform": (_words("none uppercase lowercase capitalize full-width"), "none"),
    "text-rendering": (str.lower, "auto"),  # a hint
    "dominant-baseline": (_words(f"{_BASELINES} use-script no-change reset-size"), "auto"),
    "direction": (_words("ltr rtl"), "ltr"),
    "writing-mode": (_words(_WRITING_MODES), "horizontal-tb"),
    "text-orientation": (_words("mixed upright sideways sideways-right"), "mixed"),
    "glyph-orientation-vertical": (_either(_words("auto"), _quarter_turns), "auto"),
    "white-space-collapse": (_words("collapse preserve preserve-breaks break-spaces"), "collapse"),
    # As in browsers, these change only HTML labels.
    "text-wrap-mode": (_words("wrap nowrap"), "wrap"),
    "line-height": (_either(_words("normal"), number, size), "normal"),
    "text-align": (str.lower, "start"),
    "text-indent": (values.length, Length(0)),
    "overflow-wrap": (_words("normal break-word anywhere"), "normal"),
    "word-break": (_words("normal break-all keep-all break-word"), "normal"),
}
_BIDI = "normal embed isolate bidi-override isolate-override plaintext"
NOT_INHERITED: dict[str, tuple[Parser, Any]] = {
    "alignment-baseline": (_words(f"{_BASELINES} baseline before-edge after-edge"), "auto"),
    "baseline-shift": (_either(_words("baseline sub super"), values.length), "baseline"),
    "unicode-bidi": (_words(_BIDI), "normal"),
    **_DECORATIONS,
    **{name: (functools.partial(_shorthand, name), None) for name in _SHORTHANDS},
}
_ATTRIBUTES = """font-family font-size font-size-adjust font-style font-weight font-stretch
    font-variant kerning letter-spacing word-spacing text-anchor text-decoration
    text-rendering dominant-baseline alignment-baseline baseline-shift direction unicode-bidi
    writing-mode glyph-orientation-vertical white-space""".split()
# Those that cannot be given as attributes.
ONLY_IN_CSS: set[str] = {*INHERITED, *NOT_INHERITED} - {*_ATTRIBUTES}
# A key of a computed style: the lines that an element or any of its ancestors declares.
LINES_IN_EFFECT = "text decorations in effect"


def longhands(name: str, text: str) -> list[tuple[str, str]] | None:
    """The declarations that a shorthand stands for, or None if it is none or is not understood."""
    if name not in _SHORTHANDS:
        return None
    if text.lower() in ("inherit", "initial", "unset"):
        example = {"font": "0 serif", "text-decoration": "none", "text-wrap": "wrap"}
        return [(part, text) for part in _SHORTHANDS[name](example.get(name, "normal")) or ()]
    parts = None if "var(" in text.lower() else _SHORTHANDS[name](text)
    return list(parts.items()) if parts else None


def resolve(given: dict[str, Any], style: dict[str, Any], parent: dict[str, Any]) -> None:
    """Moves the values that are relative to the parent's from `given` into `style`."""
    for name in given.keys() & _SHORTHANDS.keys():
        given |= given.pop(name) | given
    if length := given.pop("font-size", None):
        style["font-size"] = length.pixels(parent["font-size"], parent["font-size"])
    if isinstance(given.get("font-weight"), str):
        steps, weights = _RELATIVE_WEIGHTS[given.pop("font-weight")]
        style["font-weight"] = weights[bisect.bisect(steps, parent["font-weight"])]
    if isinstance(change := given.get("font-stretch"), str):  # SVG 1.1's
        own, sign = parent["font-stretch"], 1 if change == "wider" else -1
        beyond = [width for width in WIDTHS.values() if sign * (width - own) > 0]
        given["font-stretch"] = min(beyond, key=lambda width: abs(width - own), default=own)
    if isinstance(height := given.get("line-height"), Length):
        given["line-height"] = Length(height.pixels(style["font-size"], style["font-size"]))
    if given.get("dominant-baseline") == "no-change":
        del given["dominant-baseline"]
    if lines := given.get("text-decoration-line"):
        style[LINES_IN_EFFECT] = lines | parent.get(LINES_IN_EFFECT, frozenset())
