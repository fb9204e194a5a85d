"""An element's computed style, from its declarations and its parent's style."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from arraygfx.raster._svg import values
from arraygfx.raster._svg.css import text_properties, unknown
from arraygfx.raster._svg.css.properties import (
    INHERITED,
    INITIAL,
    MARKERS,
    NOT_INHERITED,
    PROPERTIES,
    CssStyle,
    SvgPaint,
)
from arraygfx.raster._svg.css.substitution import has_variable, needs_style, substituted, variables
from arraygfx.raster._svg.values import Length

__all__ = ["INITIAL", "MARKERS", "CssStyle", "SvgPaint", "computed", "substituted"]

# Names and values, from the weakest to the strongest.
Declared = list[tuple[str, str]]

_OWN_INITIAL = {name: INITIAL[name] for name in NOT_INHERITED}
_RENAMED = {"mask-image": "mask"}
_FOR_ANY_PROPERTY = ("inherit", "initial", "unset", "revert")


class _Special(NamedTuple):
    """What a declaration holds, if not a plain value."""

    kind: str  # one of `_FOR_ANY_PROPERTY`, "relative" to its element, or "unknown"
    text: str = ""


def longhands(name: str, text: str) -> Declared:
    """The declarations that one stands for. A shorthand with variables waits for its element."""
    if name == "marker":
        return [(marker, text) for marker in MARKERS]
    if name == "background" and not has_variable(text):
        words = values.words(text)
        colors = [word for word in words if values.color(word) or needs_style(word)]
        images = [("background-image", x) for x in words if "(" in x and x not in colors]
        return [("background-color", x) for x in colors or ["transparent"]] + images
    parts = text_properties.longhands(name, text)
    return [(_RENAMED.get(name, name), text)] if parts is None or has_variable(text) else parts


def _meaning(name: str, text: str) -> Any:
    """A value with nothing left to substitute. It is None if a browser, too, would ignore it."""
    is_known = name in PROPERTIES
    if not is_known and unknown.is_harmless(name, text):
        return None
    if cause := unknown.doubt_in(text):
        return _Special("unknown", cause)
    if not is_known:
        return _Special("unknown", f"the property {name:.60}")
    if (word := text.lower()) in _FOR_ANY_PROPERTY:
        return _Special(word)
    if (value := PROPERTIES[name][0](text)) is not None or unknown.is_invalid(text, name):
        return value
    return _Special("unknown", f"the value {text!r:.80} of {name}")


_final = functools.lru_cache(maxsize=4096)(_meaning)


@functools.lru_cache(maxsize=4096)
def _parsed(name: str, text: str) -> Any:
    if name[:2] == "--":
        return _Special("variable", text)
    is_read = name in PROPERTIES or not unknown.is_harmless(name, text)
    if is_read and text[:1] != "#" and needs_style(text):
        return _Special("relative", text)
    return _meaning(name, text)


def is_supported(name: str, text: str) -> bool | None:
    """Whether a browser accepts a declaration, or None if that is not known."""
    value = _parsed(name, text)
    if type(value) is _Special and value.kind == "unknown":
        return None
    return value is not None or (False if name in PROPERTIES else None)


def check_invalid(text: str, unsupported: Callable[[str], None]) -> None:
    """Reports an attribute's value that a parser has refused, unless a browser refuses it too."""
    if not unknown.is_invalid(text):
        unsupported(f"the value {text!r:.80}")


def computed(
    declared: Declared, parent: CssStyle, unsupported: Callable[[str], None] | None = None
) -> CssStyle:
    """An element's computed style. An invalid value is skipped, so that a weaker one applies.

    What is not understood is kept under "unknown", and is passed to `unsupported` if given.
    """
    style, given, is_plain = parent | _OWN_INITIAL, CssStyle(), not parent["unknown"]
    for name, text in declared:
        if type(value := _parsed(name, text)) is _Special:
            is_plain = False
            break
        if value is not None:
            given[name] = value
    if not is_plain:
        given = _resolved(declared, style, parent)
    text_properties.resolve(given, style, parent)
    for name, value in given.items():
        if type(value) is Length and value.unit != "%":
            value = Length(value.pixels(0, style["font-size"]))
        style[name] = parent[name] if name == "color" and value == "currentcolor" else value
    if unsupported:
        for message in style["unknown"].values():
            unsupported(message)
    return style


def _resolved(declared: Declared, style: CssStyle, parent: CssStyle) -> CssStyle:
    """The values that the declarations give. Those that need no more work go into `style`."""
    if custom := {name: text for name, text in declared if name[:2] == "--"}:
        style["variables"] = variables(custom, parent)
    # The scheme comes first, since `light-dark()` in the others depends on it.
    ordered = sorted(declared, key=lambda pair: pair[0] != "color-scheme")
    given, doubts = CssStyle(), dict[str, str]()
    settled = set[str]()
    for name, value in (x for pair in ordered for x in _meanings(*pair, style)):
        if type(value) is _Special and value.kind == "unknown":
            doubts[name] = value.text
            continue
        doubts.pop(name, None)
        settled.add(name)
        if type(value) is _Special:
            inherits = value.kind == "inherit" or (value.kind != "initial" and name in INHERITED)
            style[name] = (parent if inherits else INITIAL)[name]
            given.pop(name, None)
        elif name == "color-scheme":
            style[name] = value
        elif value is not None:
            given[name] = value
    style["environment"].step((len(parent["unknown"]) + len(declared)) // 8 + len(doubts))
    kept = {k: x for k, x in parent["unknown"].items() if k not in settled or k not in INHERITED}
    style["unknown"] = kept | doubts
    return given


def _meanings(name: str, text: str, style: CssStyle) -> list[tuple[str, Any]]:
    value = _parsed(name, text)
    if type(value) is not _Special or value.kind not in ("relative", "variable"):
        # A property that is not read is overridden by a harmless value of itself.
        return [] if value is None and name in PROPERTIES else [(name, value)]
    if value.kind == "variable":
        return []
    final = substituted(text, style, ems=False)
    parts = longhands(name, final) if final else []
    found = [(part, x) for part, words in parts if (x := _final(part, words)) is not None]
    if found or name not in PROPERTIES or not has_variable(text):
        return found
    # With variables, a value is found invalid too late for a weaker one to apply.
    return [(part, _Special("unset")) for part, _ in longhands(name, "unset")]
