"""CSS properties: their parsers, their initial values, and inheritance."""

import bisect
import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from arraygfx.raster._svg import values
from arraygfx.raster._svg.values import Length

CssStyle = dict[str, Any]
# Names and values, from the weakest to the strongest.
Declared = list[tuple[str, str]]

CSS_BLENDS = """multiply screen overlay darken lighten color-dodge color-burn hard-light soft-light
    difference exclusion hue saturation color luminosity""".split()
MARKERS = ("marker-start", "marker-mid", "marker-end")

_FONT_SIZES = "xx-small x-small small medium large x-large xx-large".split()
_RELATIVE_WEIGHTS = {
    "bolder": ((350, 550), (400, 700, 900)),
    "lighter": ((550, 750), (100, 400, 700)),
}


class SvgPaint(NamedTuple):
    server: str | None  # the address of a gradient or a pattern
    color: Any  # or the fallback: channels, or a keyword
    # For the paint of a `use`: the extent that it refers to, and the matrix to pixels.
    context: Any = None


def _keyword(*words: str) -> Callable[[str], str | None]:
    return lambda text: text.lower() if text.lower() in words else None


def _paint(text: str) -> SvgPaint | None:
    server, text = values.url(text) or (None, text)
    keyword = _keyword("none", "context-fill", "context-stroke")(text or "none")
    color = keyword or values.color(text)
    return SvgPaint(server, color) if color else None


def _reference(text: str) -> str | None:
    """A URL, or "" for none. Another function, such as a CSS shape, is left as it is."""
    found = values.url(text)
    return found[0] if found else "" if text == "none" else text if "(" in text else None


def _size(text: str) -> Length | None:
    found = values.length(text)
    return found if found and found.value >= 0 else None


def _dashes(text: str) -> tuple[Length, ...] | None:
    found = () if text == "none" else values.lengths(text)
    return () if found and min(x.value for x in found) < 0 else found


def _font_size(text: str) -> Length | None:
    if text in _FONT_SIZES:
        return Length(16 * 1.2 ** (_FONT_SIZES.index(text) - 3))
    return {"larger": Length(1.2, "em"), "smaller": Length(1 / 1.2, "em")}.get(text) or _size(text)


def _font_weight(text: str) -> float | str | None:
    number = _size(text)
    if text in _RELATIVE_WEIGHTS:
        return text
    return number.value if number else {"normal": 400, "bold": 700}.get(text)


def _spacing(text: str) -> Length | None:
    return Length(0) if text == "normal" else values.length(text)


def _miter_limit(text: str) -> float | None:
    found = values.numbers(text)
    return found[0] if found and found[0] >= 1 else None


def _paint_order(text: str) -> tuple[str, ...] | None:
    given, usual = [] if text == "normal" else text.split(), ("fill", "stroke", "markers")
    is_valid = len(set(given)) == len(given) and set(given) <= set(usual)
    return tuple(dict.fromkeys([*given, *usual])) if is_valid else None


_RULE, _BLACK = _keyword("nonzero", "evenodd"), (0.0, 0.0, 0.0, 1.0)
# Each property's parser and initial value.
_INHERITED: dict[str, tuple[Callable[[str], Any], Any]] = {
    "color": (values.color, _BLACK),
    "fill": (_paint, SvgPaint(None, _BLACK)),
    "fill-opacity": (values.fraction, 1.0),
    "fill-rule": (_RULE, "nonzero"),
    "clip-rule": (_RULE, "nonzero"),
    "stroke": (_paint, SvgPaint(None, "none")),
    "stroke-opacity": (values.fraction, 1.0),
    "stroke-width": (_size, Length(1)),
    "stroke-linecap": (_keyword("butt", "round", "square"), "butt"),
    "stroke-linejoin": (_keyword("miter", "round", "bevel", "miter-clip", "arcs"), "miter"),
    "stroke-miterlimit": (_miter_limit, 4.0),
    "stroke-dasharray": (_dashes, ()),
    "stroke-dashoffset": (values.length, Length(0)),
    **dict.fromkeys(MARKERS, (_reference, "")),
    "paint-order": (_paint_order, _paint_order("normal")),
    "visibility": (_keyword("visible", "hidden", "collapse"), "visible"),
    "image-rendering": (str.lower, "auto"),
    "font-family": (str, "serif"),
    "font-size": (_font_size, 16.0),
    "font-style": (_keyword("normal", "italic", "oblique"), "normal"),
    "font-weight": (_font_weight, 400),
    "font-kerning": (_keyword("auto", "normal", "none"), "auto"),
    "letter-spacing": (_spacing, Length(0)),
    "word-spacing": (_spacing, Length(0)),
    "text-anchor": (_keyword("start", "middle", "end"), "start"),
    "dominant-baseline": (str.lower, "auto"),
    "direction": (_keyword("ltr", "rtl"), "ltr"),
    "white-space": (str.lower, "normal"),
}
_NOT_INHERITED: dict[str, tuple[Callable[[str], Any], Any]] = {
    "display": (str.lower, "inline"),
    "opacity": (values.fraction, 1.0),
    "transform": (values.transform, None),
    "transform-origin": (str.lower, ""),
    "transform-box": (str.lower, "view-box"),
    "clip-path": (_reference, ""),
    "mask": (_reference, ""),
    "mask-type": (_keyword("luminance", "alpha"), "luminance"),
    "filter": (lambda text: [] if text == "none" else values.functions(text), []),
    "mix-blend-mode": (_keyword("normal", "plus-lighter", *CSS_BLENDS), "normal"),
    "isolation": (_keyword("auto", "isolate"), "auto"),
    "overflow": (_keyword("visible", "auto", "hidden", "scroll", "clip"), "hidden"),
    "vector-effect": (str.lower, "none"),
    "background-color": (values.color, (0.0, 0.0, 0.0, 0.0)),
    "baseline-shift": (str.lower, "baseline"),
    **dict.fromkeys(("stop-color", "flood-color"), (values.color, _BLACK)),
    **dict.fromkeys(("stop-opacity", "flood-opacity"), (values.fraction, 1.0)),
}
# Unsupported properties, and the values with which they have no effect.
_UNSUPPORTED_ATTRIBUTES = {
    "alignment-baseline": ("auto", "baseline", "alphabetic"),
    "text-decoration": ("none",),
    "writing-mode": ("lr", "lr-tb", "rl", "rl-tb", "horizontal-tb"),
    "unicode-bidi": ("normal", "embed"),
    "font-variant": ("normal",),
}
_UNSUPPORTED = _UNSUPPORTED_ATTRIBUTES | dict.fromkeys(
    """d x y cx cy r rx ry rotate scale translate animation animation-name mask-image
    backdrop-filter text-decoration-line text-transform""".split(),
    ("none",),
)
# CSS functions and units that browsers accept and these parsers do not.
_UNSUPPORTED_CSS = re.compile(
    r"\b(?:var|calc|color|color-mix|(?:ok)?l(?:ab|ch)|\w{1,9}3d)(?=\()|(?<=\d)v(?:w|h|min|max)\b"
)
_PROPERTIES = _INHERITED | _NOT_INHERITED
_OWN_INITIAL = {name: initial for name, (_, initial) in _NOT_INHERITED.items()}
INITIAL: CssStyle = {name: initial for name, (_, initial) in _PROPERTIES.items()}
_ONLY_IN_CSS = {"mix-blend-mode", "isolation", "background-color", "transform-box"}
ATTRIBUTES = (_PROPERTIES.keys() - _ONLY_IN_CSS) | _UNSUPPORTED_ATTRIBUTES.keys()


@functools.lru_cache(maxsize=4096)
def _parsed(name: str, text: str) -> Any:
    return _PROPERTIES[name][0](text)


def check_invalid(text: str, unsupported: Callable[[str], None]) -> None:
    if found := _UNSUPPORTED_CSS.search(text):
        unsupported(f"CSS's {found[0]}" + "()" * text.startswith("(", found.end()))


def computed(declared: Declared, parent: CssStyle, unsupported: Callable[[str], None]) -> CssStyle:
    """An element's computed style. An invalid value is skipped, so that a weaker one applies."""
    style, given = parent | _OWN_INITIAL, CssStyle()
    for name, text in declared:
        if name in _UNSUPPORTED and text not in (*_UNSUPPORTED[name], "inherit", "initial"):
            unsupported(f"the property {name}")
        elif name not in _PROPERTIES:
            continue
        elif (keyword := text.lower()) in ("inherit", "initial", "unset"):
            inherits = keyword == "inherit" or (keyword == "unset" and name in _INHERITED)
            style[name] = (parent if inherits else INITIAL)[name]
            given.pop(name, None)
        elif (value := _parsed(name, text)) is not None:
            given[name] = value
        elif name == "transform" and re.search(r"\d(%|e[mx])", text):
            unsupported("a transform in percentages or ems")
        else:
            check_invalid(text, unsupported)
    if size := given.pop("font-size", None):
        style["font-size"] = size.pixels(parent["font-size"], parent["font-size"])
    for name, value in given.items():
        if isinstance(value, Length) and value.unit != "%":
            value = Length(value.pixels(0, style["font-size"]))
        elif name == "font-weight" and isinstance(value, str):
            steps, weights = _RELATIVE_WEIGHTS[value]
            value = weights[bisect.bisect(steps, parent[name])]
        style[name] = parent[name] if name == "color" and value == "currentcolor" else value
    return style
