"""How much a document holds once `use` is expanded, counted without expanding it."""

import operator
from collections.abc import Callable
from typing import NamedTuple

from arraygfx.raster._svg.limits import DEEPEST, MOST_ELEMENTS, require
from arraygfx.raster._svg.source import Node, href, kind

_TEXTS = ("text", "tspan", "a")


class Count(NamedTuple):
    elements: int = 1
    path_data: int = 0
    text: int = 0


class Census:
    def __init__(self, find: Callable[[str], Node | None]) -> None:
        self.find, self.visits = find, 0
        self.counts: dict[Node, Count | None] = {}  # None while it is being counted
        self.cyclic: set[Node] = set()  # `use` elements that lead back to themselves

    def of(self, node: Node, depth: int = 0) -> Count | None:
        """None if it holds an element that is being counted."""
        self.visits += 1
        require(self.visits, 4 * MOST_ELEMENTS, "references to follow")
        if node in self.counts:
            return self.counts[node]
        require(depth, DEEPEST, "levels of nesting")
        self.counts[node], name = None, kind(node)
        words = (node.text, *(child.tail for child in node)) if name in _TEXTS else ()
        total = Count(
            1, len(node.get("d") or node.get("points", "")), sum(map(len, filter(None, words)))
        )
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
