"""A parsed document, and the scope that is passed down the walk through it."""

import collections
import dataclasses
import functools
import math
import urllib.parse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from arraygfx.raster._svg import values
from arraygfx.raster._svg.census import Census, Count
from arraygfx.raster._svg.css import unknown
from arraygfx.raster._svg.css.cascade import Cascade
from arraygfx.raster._svg.css.sheets import Sheets
from arraygfx.raster._svg.css.style import INITIAL, CssStyle, check_invalid, computed
from arraygfx.raster._svg.css.substitution import Environment, substituted
from arraygfx.raster._svg.limits import (
    MAX_DEPTH,
    MAX_ELEMENTS,
    MAX_PATH_DATA,
    MAX_TEXT,
    LoadError,
    check_limit,
)
from arraygfx.raster._svg.origins import is_far
from arraygfx.raster._svg.parts import Fragment, combined
from arraygfx.raster._svg.source import XmlNode, href, tag_of
from arraygfx.raster._svg.values import Length, Matrix3, Rect

_ALONG_X = {"x", "x1", "x2", "cx", "rx", "fx", "dx", "width", "refX", "markerWidth"}
_ALONG_Y = {"y", "y1", "y2", "cy", "ry", "fy", "dy", "height", "refY", "markerHeight"}
# Gradients, patterns and filters inherit through `href` at most this many times.
_MAX_HREF_CHAIN = 32
# A marker's content is rebuilt for each context paint, up to this many elements in all.
_MAX_REDRAWN = 10_000
_TYPICAL_PATH = 200  # characters
# What is not understood in these is reported by their content, if they have any.
_CONTAINERS = {"svg", "g", "a", "switch", "use", "defs", "symbol", "marker", "pattern", "clipPath"}
_CONTAINERS |= {"mask", "filter", "linearGradient", "radialGradient", "foreignObject"}
_GRAPHICS = {"path", "rect", "circle", "ellipse", "line", "polyline", "polygon", "image"}
_KNOWN = {*_CONTAINERS, *_GRAPHICS, "stop", "text", "tspan", "textPath"}
# The properties that override each element's attributes.
_GEOMETRY = {
    "circle": ("cx", "cy", "r"),
    "ellipse": ("cx", "cy", "rx", "ry"),
    "use": ("x", "y"),
    "rect": ("x", "y", "width", "height", "rx", "ry"),
    **dict.fromkeys(("image", "foreignObject"), ("x", "y", "width", "height")),
}
_WHITE = (1.0, 1.0, 1.0, 1.0)
_FROM_CONTEXT = ("context-fill", "context-stroke")


@dataclasses.dataclass
class Loading:
    """The state that a file shares with the files that it embeds."""

    draw: Callable[[XmlNode, "Scope"], Fragment]
    embed: Callable[[bytes, "Scope"], tuple[Fragment, Rect]]
    strict: bool
    fonts: Sequence[Path]
    left_out: dict[str, None] = dataclasses.field(default_factory=dict)
    spent: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    is_far: bool = False  # whether any element's or gradient's origin is far from the canvas

    def report(self, message: str) -> None:
        if self.strict:
            raise LoadError(message)
        self.left_out[message] = None

    def unsupported(self, feature: str) -> None:
        self.report(f"{feature} is not supported")

    def spend(self, amount: int, limit: int, what: str) -> None:
        self.spent[what] += amount
        check_limit(self.spent[what], limit, what)


class Document:
    def __init__(
        self,
        root: XmlNode,
        loading: Loading,
        base: Path | None,
        folder: Path | None,
        viewport: tuple[float, float] = values.DEFAULT_SIZE,
    ) -> None:
        self.root, self.loading, self.base, self.folder = root, loading, base, folder
        self.ids = {x.get("id"): x for x in reversed(root.xpath("//*[@id]")) if tag_of(x)}
        self.census = Census(self.find)
        elements, path_data, text = self.census.total(root)
        loading.spend(elements, MAX_ELEMENTS, "elements, once `use` is expanded")
        loading.spend(path_data, MAX_PATH_DATA, "characters of path data")
        loading.spend(text, MAX_TEXT, "characters of text")
        sheets = Sheets(root, viewport, loading.report, base, folder)
        self.has_context = any("context-" in sheet for sheet in sheets.texts) or root.xpath(
            "boolean(//@*[contains(., 'context-')])"
        )
        self.cascade = Cascade(root, sheets)
        if self.census.has_uses:
            self.cascade.remember()
        self.environment = Environment(viewport)
        self.style_at = functools.cache(self._style_at)
        self.cache: dict[Any, Any] = {}

    def find(self, address: str, *kinds: str) -> XmlNode | None:
        """The element that an address names, if it is one of `kinds`."""
        file, _, name = address.partition("#")
        if file:
            self.loading.unsupported(f"a reference to another file ({file!r:.60})")
            return None
        node = self.ids.get(name, self.ids.get(urllib.parse.unquote(name)))
        if node is None or not kinds or tag_of(node) in kinds:
            return node
        if "pattern" in kinds and tag_of(node) not in _KNOWN and not tag_of(node).startswith("fe"):
            self.loading.unsupported(f"the element {tag_of(node):.40}, as a paint,")
        return None

    def redraw(self, node: XmlNode) -> None:
        elements, path_data, text = self.census.of(node) or Count()
        amount = elements + path_data // _TYPICAL_PATH + text
        self.loading.spend(
            amount, _MAX_REDRAWN, "elements to draw again for context paints or feImage"
        )

    def styled(self, node: XmlNode, parent: CssStyle) -> CssStyle:
        style = computed(self.cascade.declared(node), parent)
        if style["unknown"] or style["color-interpolation"] == "linearrgb":
            self._report_unknown(node, style)
        return style

    def _report_unknown(self, node: XmlNode, style: CssStyle) -> None:
        name, is_root = tag_of(node), node is self.root
        if name in ("stop", "mask") and style["color-interpolation"] == "linearrgb":
            self.loading.unsupported("color-interpolation: linearRGB")
        if style["display"] == "none" or (name in _CONTAINERS and not is_root):
            return
        is_text = not (is_root or name in _GRAPHICS or name == "stop" or name.startswith("fe"))
        for property, message in style["unknown"].items():
            if unknown.matters(property, is_root=is_root, is_text=is_text):
                self.loading.unsupported(message)

    def _style_at(self, node: XmlNode | None) -> CssStyle:
        """The style that an element has at its own position in the document."""
        if node is None:
            return INITIAL | {"environment": self.environment}
        parent = self.style_at(node.getparent())
        if node is not self.root:
            return self.styled(node, parent)
        # The root's font size is the `rem` for everything but itself, and its scheme sets `color`.
        first = computed(self.cascade.declared(node), parent)
        self.environment.rem = first["font-size"]
        parent = parent | {"color": _WHITE} if first["color-scheme"] == "dark" else parent
        return self.styled(node, parent) | {"font-size": first["font-size"]}

    def chain(self, node: XmlNode | None, *kinds: str) -> list[XmlNode]:
        """An element, and those that it inherits from through `href`."""
        nodes: list[XmlNode] = []
        while node is not None and node not in nodes and len(nodes) < _MAX_HREF_CHAIN:
            nodes.append(node)
            node = self.find(href(node), *kinds)
        return nodes


class Scope(NamedTuple):
    """What an element inherits from the walk that reaches it."""

    document: Document
    style: CssStyle
    viewport: tuple[float, float]
    to_pixels: Matrix3
    open: tuple[XmlNode, ...] = ()  # elements being drawn; a reference to one is a cycle
    is_clip: bool = False
    context: CssStyle | None = None  # of the `use`, or the shape with markers, that led here

    @property
    def loading(self) -> Loading:
        return self.document.loading

    def pixels(self, length: Length, name: str = "") -> float:
        """A length in user units. The attribute's `name` decides what a percentage refers to."""
        if not length.unit:
            return length.value
        if size := self.document.environment.unit(length.unit):
            return values.bounded(length.value * size)
        width, height = self.viewport
        diagonal = math.hypot(width, height) / 2**0.5
        whole = width if name in _ALONG_X else height if name in _ALONG_Y else diagonal
        return length.pixels(whole, self.style["font-size"])

    def length(self, node: XmlNode, name: str, default: str = "0") -> float:
        """An attribute in user units; or the property of that name, for the element being drawn."""
        given = self.style.get(name)
        if (
            given is None
            or node is not self.open[-1]
            or name not in _GEOMETRY.get(tag_of(node), ())
        ):
            given = self.attribute(node, name)
        if not isinstance(given, Length):
            given = values.length(default) or Length(0)
        return self.pixels(given, name)

    def attribute(self, node: XmlNode, name: str) -> Length | None:
        if not (text := node.get(name)):
            return None
        if "(" in text:
            text = substituted(text, self.style) or ""
        if not (given := values.length(text)):
            check_invalid(text, self.loading.unsupported)
        return given

    def region(self, node: XmlNode, *defaults: str, within: Rect | None = None) -> Rect:
        """An element's x, y, width and height; as fractions of a box, if it is `within` one."""
        scope = self._replace(viewport=(1, 1)) if within else self
        names = "x", "y", "width", "height"
        x, y, width, height = map(functools.partial(scope.length, node), names, defaults)
        left, top, across, down = within or (0, 0, 1, 1)
        box = left + x * across, top + y * down, width * across, height * down
        return tuple(map(values.bounded, box))

    def styled(self, node: XmlNode) -> CssStyle:
        """A child's style, with the paints that it takes from its context."""
        style = self.document.styled(node, self.style)
        for name in ("fill", "stroke") if self.document.has_context else ():
            if (keyword := style[name].color) in _FROM_CONTEXT:
                source = keyword.removeprefix("context-")
                style[name] = self.context[source] if self.context else INITIAL["stroke"]
        return style

    def entered(self, node: XmlNode, **changes: Any) -> "Scope":
        return self.inside(node, self.style)._replace(**changes)

    def inside(self, node: XmlNode, style: CssStyle) -> "Scope":
        document, _, viewport, to_pixels, open, is_clip, context = self  # `_replace` is slow
        if len(open) > MAX_DEPTH:
            check_limit(len(open), MAX_DEPTH, "levels of nesting")
        return Scope(document, style, viewport, to_pixels, (*open, node), is_clip, context)

    def through(self, matrix: Matrix3 | None) -> "Scope":
        if matrix is None:
            return self
        to_pixels = self.to_pixels @ matrix
        self.loading.is_far |= is_far(to_pixels)
        return self._replace(to_pixels=to_pixels)

    def children(self, node: XmlNode) -> Fragment:
        return combined(self.loading.draw(child, self) for child in node)

    def content(
        self, node: XmlNode, *, is_clip: bool = False, context: CssStyle | None = None
    ) -> Fragment:
        """The content of a clip, mask, pattern or marker, built once however often it is used."""
        document = self.document
        paints = context and document.has_context and (context["fill"][:2], context["stroke"][:2])
        key = node, self.viewport, paints
        if key not in document.cache:
            if node in document.cache:
                document.redraw(node)
            document.cache[node] = True
            style = document.style_at(node)
            inside = self.entered(node, style=style, is_clip=is_clip, context=context)
            document.cache[key] = inside.children(node)
        return document.cache[key]
