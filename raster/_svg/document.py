"""A parsed document, and the scope that is passed down the walk through it."""

import collections
import dataclasses
import functools
import math
import operator
import urllib.parse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from arraygfx.raster._svg import values
from arraygfx.raster._svg.css.cascade import Cascade
from arraygfx.raster._svg.css.style import INITIAL, CssStyle, check_invalid, computed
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
_TEXTS = ("text", "tspan", "a")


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


class Count(NamedTuple):
    elements: int = 1
    path_data: int = 0
    text: int = 0


class Census:
    """Counts what a document holds once `use` is expanded, without expanding it."""

    def __init__(self, find: Callable[[str], XmlNode | None]) -> None:
        self.find, self.visits = find, 0
        self.counts: dict[XmlNode, Count | None] = {}  # None while it is being counted
        self.cyclic: set[XmlNode] = set()  # `use` elements that lead back to themselves

    def of(self, node: XmlNode, depth: int = 0) -> Count | None:
        """The totals under `node`, or None if it holds an element that is still being counted."""
        self.visits += 1
        check_limit(self.visits, 4 * MAX_ELEMENTS, "references to follow")
        if node in self.counts:
            return self.counts[node]
        check_limit(depth, MAX_DEPTH, "levels of nesting")
        self.counts[node], name = None, tag_of(node)
        words = (node.text, *(child.tail for child in node)) if name in _TEXTS else ()
        path_data = node.get("d") or node.get("points", "")
        total = Count(1, len(path_data), sum(map(len, filter(None, words))))
        target = self.find(href(node)) if name == "use" else None
        for inner in node if target is None else (target,):
            if count := self.of(inner, depth + 1):
                total = Count(*map(operator.add, total, count))
            elif target is None:
                del self.counts[node]
                return None
            else:
                self.cyclic.add(node)
        self.counts[node] = total
        return total


class Document:
    def __init__(
        self, root: XmlNode, loading: Loading, base: Path | None, folder: Path | None
    ) -> None:
        self.root, self.loading, self.base, self.folder = root, loading, base, folder
        self.ids = {x.get("id"): x for x in reversed(root.xpath("//*[@id]")) if tag_of(x)}
        self.census = Census(self.find)
        elements, path_data, text = self.census.of(root) or Count()
        loading.spend(elements, MAX_ELEMENTS, "elements, once `use` is expanded")
        loading.spend(path_data, MAX_PATH_DATA, "characters of path data")
        loading.spend(text, MAX_TEXT, "characters of text")
        self.has_context = root.xpath("boolean((//@* | //text())[contains(., 'context-')])")
        self.cascade = Cascade(root, loading.unsupported)
        self.style_at = functools.cache(self._style_at)
        self.cache: dict[Any, Any] = {}

    def find(self, address: str, *kinds: str) -> XmlNode | None:
        """The element that an address names, if it is one of `kinds`."""
        file, _, name = address.partition("#")
        if file:
            what = "a CSS shape or image" if "(" in file else "a reference to another file"
            self.loading.unsupported(f"{what} ({file!r:.60})")
            return None
        node = self.ids.get(name, self.ids.get(urllib.parse.unquote(name)))
        return node if node is not None and (not kinds or tag_of(node) in kinds) else None

    def redraw(self, node: XmlNode) -> None:
        elements, path_data, text = self.census.of(node) or Count()
        amount = elements + path_data // _TYPICAL_PATH + text
        self.loading.spend(amount, _MAX_REDRAWN, "elements to draw again for a context's paint")

    def styled(self, node: XmlNode, parent: CssStyle) -> CssStyle:
        return computed(self.cascade.declared(node), parent, self.loading.unsupported)

    def _style_at(self, node: XmlNode | None) -> CssStyle:
        """The style that an element has at its own position in the document."""
        return INITIAL if node is None else self.styled(node, self.style_at(node.getparent()))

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
        width, height = self.viewport
        diagonal = math.hypot(width, height) / 2**0.5
        whole = width if name in _ALONG_X else height if name in _ALONG_Y else diagonal
        return length.pixels(whole, self.style["font-size"])

    def length(self, node: XmlNode, name: str, default: str = "0") -> float:
        if not (given := values.length(text := node.get(name, ""))):
            check_invalid(text, self.loading.unsupported)
        return self.pixels(given or values.length(default) or Length(0), name)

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
        for name in ("fill", "stroke"):
            if (keyword := style[name].color) in ("context-fill", "context-stroke"):
                source = keyword.removeprefix("context-")
                style[name] = self.context[source] if self.context else INITIAL["stroke"]
        return style

    def entered(self, node: XmlNode, **changes: Any) -> "Scope":
        check_limit(len(self.open), MAX_DEPTH, "levels of nesting")
        return self._replace(open=(*self.open, node), **changes)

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
