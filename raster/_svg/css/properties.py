"""CSS properties: their parsers, their initial values, and which of them inherit."""

from collections.abc import Callable
from typing import Any, NamedTuple

from arraygfx._core.blend import BLEND_MODES
from arraygfx.raster._svg import values
from arraygfx.raster._svg.css import text_properties, transforms
from arraygfx.raster._svg.css.basic_shapes import basic_shape
from arraygfx.raster._svg.css.substitution import Environment
from arraygfx.raster._svg.values import Length, keyword, size

CssStyle = dict[str, Any]

MARKERS = ("marker-start", "marker-mid", "marker-end")
GEOMETRY = ("x", "y", "cx", "cy", "r", "rx", "ry", "width", "height")


class SvgPaint(NamedTuple):
    server: str | None  # the address of a gradient or a pattern
    color: Any  # or the fallback: channels, or a keyword
    # For the paint of a `use`: the extent that it refers to, and the matrix to pixels.
    context: Any = None


def _paint(text: str) -> SvgPaint | None:
    if text[:1] == "#":  # a large file has many of these
        return SvgPaint(None, color) if (color := values.color(text)) else None
    server, text = values.url(text) or (None, text)
    word = keyword("none", "context-fill", "context-stroke")(text or "none" * bool(server))
    color = word or values.color(text)
    return SvgPaint(server, color) if color else None


def _reference(text: str) -> str | None:
    """A URL, or "" for none."""
    address, rest = values.url(text) or (None, "")
    return "" if text.lower() == "none" else None if rest else address


def _clip_path(text: str) -> Any:
    return basic_shape(text) if (address := _reference(text)) is None else address


def _filters(text: str) -> list[tuple[str, str]] | None:
    return [] if text.lower() == "none" else values.functions(text)


def _or_auto(parser: Callable[[str], Any]) -> Callable[[str], Any]:
    words = "auto", "min-content", "max-content", "fit-content"
    return lambda text: "auto" if text.lower() in words else parser(text)


def _path(text: str) -> str | None:
    match values.functions(text):
        case [("path", data)]:
            return data.strip().strip("\"'").replace("\\a", " ").replace("\\A", " ")
    return "" if text.lower() == "none" else None


def _color_scheme(text: str) -> str:
    """The user prefers light, so dark is used only where light is not offered."""
    words = text.lower().split()
    return "dark" if "dark" in words and "light" not in words else "light"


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
INHERITED: dict[str, tuple[Callable[[str], Any], Any]] = {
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
    "color-interpolation": (keyword("auto", "srgb", "linearrgb"), "srgb"),
    "color-scheme": (_color_scheme, "light"),
    **text_properties.INHERITED,
}
NOT_INHERITED: dict[str, tuple[Callable[[str], Any], Any]] = {
    "display": (str.lower, "inline"),
    "opacity": (values.fraction, 1.0),
    "transform": (transforms.transform, None),
    "translate": (transforms.translate, None),
    "rotate": (transforms.rotate, None),
    "scale": (transforms.scale, None),
    "transform-origin": (transforms.position, (Length(0), Length(0))),
    "transform-box": (
        keyword("view-box", "fill-box", "content-box", "stroke-box", "border-box"),
        "view-box",
    ),
    "clip-path": (_clip_path, ""),
    "mask": (_reference, ""),
    "mask-type": (keyword("luminance", "alpha"), "luminance"),
    "filter": (_filters, []),
    "mix-blend-mode": (keyword("normal", "plus-lighter", *BLEND_MODES), "normal"),
    "isolation": (keyword("auto", "isolate"), "auto"),
    "overflow": (keyword("visible", "auto", "hidden", "scroll", "clip"), "hidden"),
    "vector-effect": (str.lower, "none"),
    "background-color": (values.color, (0.0, 0.0, 0.0, 0.0)),
    **dict.fromkeys(("stop-color", "flood-color"), (values.color, _BLACK)),
    **dict.fromkeys(("stop-opacity", "flood-opacity"), (values.fraction, 1.0)),
    "lighting-color": (values.color, (1.0, 1.0, 1.0, 1.0)),
    # These are None unless CSS sets them, and then they override the attributes.
    **dict.fromkeys(("x", "y", "cx", "cy"), (values.length, None)),
    **dict.fromkeys(("r", "rx", "ry", "width", "height"), (_or_auto(size), None)),
    "d": (_path, None),
    **text_properties.NOT_INHERITED,
}
PROPERTIES = INHERITED | NOT_INHERITED
INITIAL: CssStyle = {name: initial for name, (_, initial) in PROPERTIES.items()}
# Beside its properties, a style has its custom ones, and a message for each that is not understood.
INITIAL |= {"variables": (), "unknown": {}, "environment": Environment()}

_ONLY_IN_CSS = {"mix-blend-mode", "isolation", "background-color", "transform-box", "color-scheme"}
_ONLY_IN_CSS |= {"translate", "rotate", "scale", "d", *GEOMETRY, *text_properties.ONLY_IN_CSS}
ATTRIBUTES = PROPERTIES.keys() - _ONLY_IN_CSS
