"""Reads a label's elements into a tree of CSS boxes."""

import dataclasses
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from arraygfx.raster._svg import values
from arraygfx.raster._svg.css import transforms
from arraygfx.raster._svg.css.properties import SvgPaint
from arraygfx.raster._svg.css.style import CssStyle, Declared, computed
from arraygfx.raster._svg.css.substitution import needs_style, substituted
from arraygfx.raster._svg.css.text_properties import LINES_IN_EFFECT
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.limits import MAX_TEXT
from arraygfx.raster._svg.paints import color_of
from arraygfx.raster._svg.source import XmlNode
from arraygfx.raster._svg.text.html.defaults import ELEMENTS, defaults_of
from arraygfx.raster._svg.text.spans import Span

SIDES = ("top", "right", "bottom", "left")
# In all of a file's labels. An element takes about 0.1 ms to read.
MAX_ELEMENTS = 40_000
_MAX_SOURCE = 10 * MAX_TEXT  # with the indentation, which collapses
_DISPLAYS = (
    "inline block inline-block flex inline-flex table table-cell list-item flow-root".split()
)
_READ = re.compile(
    r"(margin|padding)(-(top|right|bottom|left))?|((min|max)-)?(width|height)|box-sizing"
    r"|border(-(top|right|bottom|left))?(-(width|style|color))?|overflow(-[xy])?|vertical-align"
    r"|align-items|justify-content|flex-direction|list-style(-type)?"
)
# These move boxes or text, unless they have a value that does nothing. SVG's elements ignore them.
_UNREAD = re.compile(
    r"position|top|right|bottom|left|float|order|clip|aspect-ratio|hyphens|list-style-.*"
    r"|(inset|margin|padding|flex|grid|align|justify|place|column|min|max).*|(inline|block)-size"
    r"|text-(overflow|align-last)|-webkit-(line-clamp|text-(stroke|fill)(-width|-color)?)"
)
_NEUTRAL = re.compile(
    r"none|normal|auto|initial|unset|static|relative|nowrap|clip|manual|outside|0(px|em|%)?"
)
_BORDER_WIDTHS = {"thin": "1px", "medium": "3px", "thick": "5px"}
_BORDER_STYLES = "none hidden solid dotted dashed double groove ridge inset outset".split()


class NotALabel(Exception):
    """The content is more than styled lines of text. Its argument says what was met."""


class Edges(NamedTuple):
    top: float = 0
    right: float = 0
    bottom: float = 0
    left: float = 0

    @property
    def across(self) -> float:
        return self.left + self.right

    @property
    def down(self) -> float:
        return self.top + self.bottom


@dataclasses.dataclass(eq=False)
class Box(Span):
    """An element. One that is not inline has no `parent`, since it starts lines of its own."""

    display: str = "block"
    own: dict[str, str] = dataclasses.field(default_factory=dict)  # its box's longhands
    children: "list[Box | str]" = dataclasses.field(default_factory=list)
    marker: str = ""  # of a list's item

    @property
    def clips(self) -> bool:
        return self.own.get("overflow", "visible") != "visible"

    def length(self, name: str, whole: float | None) -> float | None:
        """A property in pixels. It is None if it is `auto`, or a share of an unknown `whole`."""
        given = values.length(self.own[name]) if name in self.own else None
        if given is None or (given.unit == "%" and whole is None):
            return None
        return given.pixels(whole or 0, self.style["font-size"])

    def margins(self, width: float) -> Edges:
        is_cell = self.display == "table-cell"
        return Edges(*(0 if is_cell else self.length(f"margin-{x}", width) or 0 for x in SIDES))

    @functools.cached_property
    def borders(self) -> Edges:
        def width(side: str) -> float:
            if (kind := self.own.get(f"border-{side}-style", "none")) in ("none", "hidden"):
                return 0
            if (given := self.length(f"border-{side}-width", None)) is not None and given <= 0:
                return 0
            if kind != "solid":
                self.scope.loading.unsupported(f"a {kind:.20} border in a foreignObject")
            return 3 if given is None else max(1, int(given))

        return Edges(*map(width, SIDES))

    def insets(self, width: float) -> Edges:
        """Its borders and padding together."""
        padding = (max(self.length(f"padding-{side}", width) or 0, 0) for side in SIDES)
        return Edges(*(a + b for a, b in zip(padding, self.borders, strict=True)))


def root_box(node: XmlNode, scope: Scope) -> Box:
    """The `foreignObject` itself. Its own effects are applied by the walk that reaches it."""
    box = Box(node, _inked(scope, computed([], scope.style)), display="flow-root")
    box.decorate((), scope.style.get(LINES_IN_EFFECT, frozenset()), box.scope)
    box.children = list(_children(box))
    return box


def _inked(scope: Scope, style: CssStyle, color: object = "currentcolor") -> Scope:
    """HTML's text is painted by `color`, whatever fill and stroke it inherits."""
    paints = {"fill": SvgPaint(None, color_of(style, color, 1)), "stroke": SvgPaint(None, "none")}
    return scope._replace(style=style | paints | {"fill-opacity": 1.0})


def _children(parent: Box) -> Iterator[Box | str]:
    node, items = parent.node, 0
    words = [node.text or "", *(child.tail or "" for child in node)]
    parent.scope.loading.spend(sum(map(len, words)), _MAX_SOURCE, "characters in labels' markup")
    parent.scope.loading.spend(len(node), MAX_ELEMENTS, "elements in labels")
    yield words[0]
    for child, tail in zip(node, words[1:], strict=True):
        if isinstance(child.tag, str) and (box := _box(child, parent)):
            if box.display == "list-item":
                items += 1
                box.marker = _marker(box, parent, items)
            yield box
        yield tail


def _box(node: XmlNode, parent: Box) -> Box | None:
    name, outer = node.tag.rpartition("}")[2].lower(), parent.scope
    declared = defaults_of(node, name) if name in ELEMENTS else []
    # HTML's attributes are not properties, even where SVG has a property of that name.
    attributes = {(key, text.strip()) for key, text in node.items()}
    declared += [x for x in outer.document.cascade.declared(node) if x not in attributes]
    is_own = [bool(_READ.fullmatch(key) or _UNREAD.fullmatch(key)) for key, _ in declared]
    style = computed([x for x, own in zip(declared, is_own, strict=True) if not own], outer.style)
    if (display := style["display"]) == "none":
        return None
    if name not in ELEMENTS:
        raise NotALabel(f"the element {name:.40}")
    if display not in _DISPLAYS:
        raise NotALabel(f"display: {display:.40}")
    if transforms.has_transform(style):
        raise NotALabel("a transform")
    if style["writing-mode"] not in ("horizontal-tb", "lr", "lr-tb", "rl", "rl-tb"):
        raise NotALabel("vertical text")
    for key in style["unknown"].keys() - outer.style["unknown"].keys():
        outer.loading.unsupported(f"{style['unknown'][key]} in a foreignObject")
    if parent.display.endswith("flex"):  # its items are blocks
        display = {"inline-flex": "flex", "flex": "flex", "table": "table"}.get(
            display, "flow-root"
        )
    scope = _inked(outer.inside(node, style), style)
    own = _longhands([x for x, own in zip(declared, is_own, strict=True) if own], style, parent)
    box = Box(node, scope, parent if display == "inline" else None, display=display, own=own)
    inherited = () if display.startswith("inline-") else parent.decorations
    painter = _inked(scope, style, style["text-decoration-color"])
    box.decorate(inherited, style["text-decoration-line"], painter)
    box.children = {"br": ["\u2028"], "wbr": ["\u200b"]}.get(name) or list(_children(box))  # type: ignore[assignment]
    return box


def _marker(item: Box, parent: Box, number: int) -> str:
    kind = item.own.get("list-style-type") or parent.own.get("list-style-type", "disc")
    if kind not in ("none", "disc", "decimal") or {"type", "reversed"} & {*parent.node.keys()}:
        raise NotALabel("a list with such markers")
    start = parent.node.get("start", "")
    first = int(start) if start.isdecimal() and len(start) < 10 else 1
    return {"none": "", "disc": "disc"}.get(kind, f"{first + number - 1}. ")


def _longhands(declared: Declared, style: CssStyle, parent: Box) -> dict[str, str]:
    own: dict[str, str] = {}
    for name, written in declared:
        text = (substituted(written, style) if needs_style(written) else written) or "initial"
        for part, value in _expanded(name, text.lower()):
            own[part] = parent.own.get(part, "initial") if value == "inherit" else value
    for name, text in own.items():
        is_size = name.endswith(("width", "height")) and "content" in text
        if is_size or not (_READ.fullmatch(name) or _NEUTRAL.fullmatch(text)):
            raise NotALabel(f"{name:.40}: {text:.40}")
    return {name: text for name, text in own.items() if text not in ("initial", "unset")}


def _expanded(name: str, text: str) -> Declared:
    words = [_BORDER_WIDTHS.get(word, word) for word in values.words(text)] or ["initial"]
    kind, _, part = name.partition("-")
    if name in ("margin", "padding", "border-width", "border-style", "border-color"):
        top, right = (words * 2)[:2]
        each = top, right, (words[2:] or [top])[0], (words[3:] or [right])[0]
        return [(f"{kind}-{x}-{part}".rstrip("-"), y) for x, y in zip(SIDES, each, strict=True)]
    if kind == "border" and part in ("", *SIDES):
        found = dict.fromkeys(("width", "style", "color"), "initial")
        for word in words:
            is_width = values.length(word) is not None
            found["width" if is_width else "style" if word in _BORDER_STYLES else "color"] = word
        sides = [part] if part else SIDES
        return [(f"border-{side}-{key}", word) for side in sides for key, word in found.items()]
    renamed = {"list-style": "list-style-type", "overflow-x": "overflow", "overflow-y": "overflow"}
    return [(renamed.get(name, name), " ".join(words))]
