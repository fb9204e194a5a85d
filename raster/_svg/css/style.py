"""CSS properties: their parsers, their initial values, and inheritance."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from arraygfx.raster._svg import values
from arraygfx.raster._svg.css import text_properties
from arraygfx.raster._svg.values import Length, keyword, size

CssStyle = dict[str, Any]
# Names and values, from the weakest to the strongest.
Declared = list[tuple[str, str]]

CSS_BLENDS = """multiply screen overlay darken lighten color-dodge color-burn hard-light soft-light
    difference exclusion hue saturation color luminosity""".split()
MARKERS = ("marker-start", "marker-mid", "marker-end")


class SvgPaint(NamedTuple):
    server: str | None  # the address of a gradient or a pattern
    color: Any  # or the fallback: channels, or a keyword
    # For the paint of a `use`: the extent that it refers to, and the matrix to pixels.
    context: Any = None


def _paint(text: str) -> SvgPaint | None:
    server, text = values.url(text) or (None, text)
    word = keyword("none", "context-fill", "context-stroke")(text or "none")
    color = word or values.color(text)
    return SvgPaint(server, color) if color else None


def _reference(text: str) -> str | None:
    """A URL, or "" for none. Another function, such as a CSS shape, is left as it is."""
    found = values.url(text)
    return found[0] if found else "" if text == "none" else text if "(" in text else None


def _dashes(text: str) -> tuple[Length, ...] | None:
    found = () if text == "none" else values.lengths(text)
    return () if found and min(x.value for x in found) < 0 else found


def _miter_limit(text: str) -> float | None:
    found = values.numbers(text)
    return found[0] if found and found[0] >= 1 else None


def _paint_order(text: str) -> tuple[str, ...] | None:
    given, usual = [] if text == "normal" else text.split(), ("fill", "stroke", "markers")
    is_valid = len(set(given)) == len(given) and set(given) <= set(usual)
    return tuple(dict.fromkeys([*given, *usual])) if is_valid else None


_RULE, _BLACK = keyword("nonzero", "evenodd"), (0.0, 0.0, 0.0, 1.0)
# Each property's parser and initial value.
_INHERITED: dict[str, tuple[Callable[[str], Any], Any]] = {
    "color": (values.color, _BLACK),
    "fill": (_paint, SvgPaint(None, _BLACK)),
    "fill-opacity": (values.fraction, 1.0),
    "fill-rule": (_RULE, "nonzero"),
    "clip-rule": (_RULE, "nonzero"),
    "stroke": (_paint, SvgPaint(None, "none")),
    "stroke-opacity": (values.fraction, 1.0),
    "stroke-width": (size, Length(1)),
    "stroke-linecap": (keyword("butt", "round", "square"), "butt"),
    "stroke-linejoin": (keyword("miter", "round", "bevel", "miter-clip", "arcs"), "miter"),
    "stroke-miterlimit": (_miter_limit, 4.0),
    "stroke-dasharray": (_dashes, ()),
    "stroke-dashoffset": (values.length, Length(0)),
    **dict.fromkeys(MARKERS, (_reference, "")),
    "paint-order": (_paint_order, _paint_order("normal")),
    "visibility": (keyword("visible", "hidden", "collapse"), "visible"),
    "image-rendering": (str.lower, "auto"),
    "color-interpolation-filters": (keyword("auto", "srgb", "linearrgb"), "linearrgb"),
    **text_properties.INHERITED,
}
_NOT_INHERITED: dict[str, tuple[Callable[[str], Any], Any]] = {
    "display": (str.lower, "inline"),
    "opacity": (values.fraction, 1.0),
    "transform": (values.transform, None),
    "transform-origin": (str.lower, ""),
    "transform-box": (
        keyword("view-box", "fill-box", "content-box", "stroke-box", "border-box"),
        "view-box",
    ),
    "clip-path": (_reference, ""),
    "mask": (_reference, ""),
    "mask-type": (keyword("luminance", "alpha"), "luminance"),
    "filter": (lambda text: [] if text == "none" else values.functions(text), []),
    "mix-blend-mode": (keyword("normal", "plus-lighter", *CSS_BLENDS), "normal"),
    "isolation": (keyword("auto", "isolate"), "auto"),
    "overflow": (keyword("visible", "auto", "hidden", "scroll", "clip"), "hidden"),
    "vector-effect": (str.lower, "none"),
    "background-color": (values.color, (0.0, 0.0, 0.0, 0.0)),
    **dict.fromkeys(("stop-color", "flood-color"), (values.color, _BLACK)),
    **dict.fromkeys(("stop-opacity", "flood-opacity"), (values.fraction, 1.0)),
    "lighting-color": (values.color, (1.0, 1.0, 1.0, 1.0)),
    **text_properties.NOT_INHERITED,
}
_UNSUPPORTED = text_properties.UNSUPPORTED | dict.fromkeys(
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
_ONLY_IN_CSS |= text_properties.ONLY_IN_CSS
ATTRIBUTES = (_PROPERTIES.keys() - _ONLY_IN_CSS) | text_properties.UNSUPPORTED.keys()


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
        elif (word := text.lower()) in ("inherit", "initial", "unset"):
            inherits = word == "inherit" or (word == "unset" and name in _INHERITED)
            style[name] = (parent if inherits else INITIAL)[name]
            given.pop(name, None)
        elif (value := _parsed(name, text)) is not None:
            given[name] = value
        elif name == "transform" and re.search(r"\d(%|e[mx])", text):
            unsupported("a transform in percentages or ems")
        else:
            check_invalid(text, unsupported)
    text_properties.resolve(given, style, parent)
    for name, value in given.items():
        if isinstance(value, Length) and value.unit != "%":
            value = Length(value.pixels(0, style["font-size"]))
        style[name] = parent[name] if name == "color" and value == "currentcolor" else value
    return style
