"""A document, and a place in the walk through it."""

import collections
import dataclasses
import functools
import math
import urllib.parse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from arraygfx.raster._svg import values
from arraygfx.raster._svg.cascade import Cascade
from arraygfx.raster._svg.census import Census, Count
from arraygfx.raster._svg.limits import (
    DEEPEST,
    MOST_ELEMENTS,
    MOST_PATH_DATA,
    MOST_TEXT,
    Refusal,
    require,
)
from arraygfx.raster._svg.origins import is_far
from arraygfx.raster._svg.parts import Part, together
from arraygfx.raster._svg.source import Node, href, kind
from arraygfx.raster._svg.style import INITIAL, Style, check_invalid, computed
from arraygfx.raster._svg.values import Box, Length, Matrix

_ALONG_X = {"x", "x1", "x2", "cx", "rx", "fx", "dx", "width", "refX", "markerWidth"}
_ALONG_Y = {"y", "y1", "y2", "cy", "ry", "fy", "dy", "height", "refY", "markerHeight"}
# What a gradient, a pattern or a filter takes over by `href` goes back at most this far.
_LONGEST_CHAIN = 32
# A marker's content is made again for each paint of the shapes that have it.
_MOST_REDRAWN = 10_000
_TYPICAL_PATH = 200  # characters


@dataclasses.dataclass
class Loading:
    """What a file shares with the files that it embeds."""

    draw: Callable[[Node, "Place"], Part]
    embed: Callable[[bytes, "Place"], tuple[Part, Box]]
    strict: bool
    fonts: Sequence[Path]
    left_out: dict[str, None] = dataclasses.field(default_factory=dict)
    spent: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    is_far: bool = False  # whether any element's or gradient's origin is far from the canvas

    def leave_out(self, message: str) -> None:
        if self.strict:
            raise Refusal(message)
        self.left_out[message] = None

    def unsupported(self, feature: str) -> None:
        self.leave_out(f"{feature} is not supported")

    def spend(self, amount: int, limit: int, what: str) -> None:
        self.spent[what] += amount
        require(self.spent[what], limit, what)


class Document:
    def __init__(
        self, root: Node, loading: Loading, base: Path | None, folder: Path | None
    ) -> None:
        self.root, self.loading, self.base, self.folder = root, loading, base, folder
        self.ids = {node.get("id"): node for node in reversed(root.xpath("//*[@id]")) if kind(node)}
        self.census = Census(self.find)
        elements, path_data, text = self.census.of(root) or Count()
        loading.spend(elements, MOST_ELEMENTS, "elements, once `use` is expanded")
        loading.spend(path_data, MOST_PATH_DATA, "characters of path data")
        loading.spend(text, MOST_TEXT, "characters of text")
        self.has_context = root.xpath("boolean((//@* | //text())[contains(., 'context-')])")
        self.cascade = Cascade(root, loading.unsupported)
        self.style_at = functools.cache(self._style_at)
        self.remembered: dict[Any, Any] = {}

    def find(self, address: str, *kinds: str) -> Node | None:
        """The element that an address names, if it is one of `kinds`."""
        file, _, name = address.partition("#")
        if file:
            what = "a CSS shape or image" if "(" in file else "a reference to another file"
            self.loading.unsupported(f"{what} ({file!r:.60})")
            return None
        node = self.ids.get(name, self.ids.get(urllib.parse.unquote(name)))
        return node if node is not None and (not kinds or kind(node) in kinds) else None

    def redraw(self, node: Node) -> None:
        elements, path_data, text = self.census.of(node) or Count()
        amount = elements + path_data // _TYPICAL_PATH + text
        self.loading.spend(amount, _MOST_REDRAWN, "elements to draw again for a context's paint")

    def styled(self, node: Node, parent: Style) -> Style:
        return computed(self.cascade.declared(node), parent, self.loading.unsupported)

    def _style_at(self, node: Node | None) -> Style:
        """The style that an element has where it is written."""
        return INITIAL if node is None else self.styled(node, self.style_at(node.getparent()))

    def chain(self, node: Node | None, *kinds: str) -> list[Node]:
        """An element, and those that it takes over from by `href`."""
        nodes: list[Node] = []
        while node is not None and node not in nodes and len(nodes) < _LONGEST_CHAIN:
            nodes.append(node)
            node = self.find(href(node), *kinds)
        return nodes


class Place(NamedTuple):
    document: Document
    style: Style
    viewport: tuple[float, float]
    to_pixels: Matrix
    open: tuple[Node, ...] = ()  # the elements being drawn, to which a reference would be a cycle
    is_clip: bool = False
    context: Style | None = None  # of the `use`, or the shape with markers, that led here

    @property
    def loading(self) -> Loading:
        return self.document.loading

    def pixels(self, length: Length, name: str = "") -> float:
        """`name` says along which axis a percentage is."""
        width, height = self.viewport
        whole = (
            width
            if name in _ALONG_X
            else height
            if name in _ALONG_Y
            else math.hypot(width, height) / 2**0.5
        )
        return length.pixels(whole, self.style["font-size"])

    def length(self, node: Node, name: str, default: str = "0") -> float:
        if not (given := values.length(text := node.get(name, ""))):
            check_invalid(text, self.loading.unsupported)
        return self.pixels(given or values.length(default) or Length(0), name)

    def region(self, node: Node, *defaults: str, within: Box | None = None) -> Box:
        """An element's x, y, width and height; as shares of a box, if it is `within` one."""
        place = self._replace(viewport=(1, 1)) if within else self
        x, y, width, height = map(
            functools.partial(place.length, node), ("x", "y", "width", "height"), defaults
        )
        left, top, across, down = within or (0, 0, 1, 1)
        return tuple(
            map(values.bounded, (left + x * across, top + y * down, width * across, height * down))
        )

    def styled(self, node: Node) -> Style:
        """A child's style, with the paints that it takes from its context."""
        style = self.document.styled(node, self.style)
        for name in ("fill", "stroke"):
            if (keyword := style[name].color) in ("context-fill", "context-stroke"):
                source = keyword.removeprefix("context-")
                style[name] = self.context[source] if self.context else INITIAL["stroke"]
        return style

    def entered(self, node: Node, **changes: Any) -> "Place":
        require(len(self.open), DEEPEST, "levels of nesting")
        return self._replace(open=(*self.open, node), **changes)

    def through(self, matrix: Matrix | None) -> "Place":
        if matrix is None:
            return self
        to_pixels = self.to_pixels @ matrix
        self.loading.is_far |= is_far(to_pixels)
        return self._replace(to_pixels=to_pixels)

    def children(self, node: Node) -> Part:
        return together(self.loading.draw(child, self) for child in node)

    def content(self, node: Node, *, is_clip: bool = False, context: Style | None = None) -> Part:
        """What a clip, mask, pattern or marker holds. It is made once, however often it is used."""
        paints = (
            context and self.document.has_context and (context["fill"][:2], context["stroke"][:2])
        )
        key = node, self.viewport, paints
        if key not in self.document.remembered:
            if node in self.document.remembered:
                self.document.redraw(node)
            self.document.remembered[node] = True
            inside = self.entered(
                node, style=self.document.style_at(node), is_clip=is_clip, context=context
            )
            self.document.remembered[key] = inside.children(node)
        return self.document.remembered[key]
