"""Counts what a document holds once `use` is expanded, without expanding it."""

import operator
from collections.abc import Callable
from typing import NamedTuple

from arraygfx.raster._svg.limits import MAX_DEPTH, MAX_ELEMENTS, check_limit
from arraygfx.raster._svg.source import NAMESPACE, XmlNode, href, tag_of

_TEXTS = ("text", "tspan", "a", "textPath")


class Count(NamedTuple):
    elements: int = 1
    path_data: int = 0
    text: int = 0


def _path_data(node: XmlNode) -> int:
    return len(node.get("d") or node.get("points", ""))


def _text(node: XmlNode) -> int:
    return sum(map(len, filter(None, (node.text, *(child.tail for child in node)))))


class Census:
    def __init__(self, find: Callable[[str], XmlNode | None]) -> None:
        self.find, self.visits, self.has_uses = find, 0, False
        self.counts: dict[XmlNode, Count | None] = {}  # None while it is being counted
        self.cyclic: set[XmlNode] = set()  # `use` elements that lead back to themselves

    def total(self, root: XmlNode) -> Count:
        """With no `use`, as in most large files, this needs no count for each element."""
        self.has_uses = root.find(f".//{{{NAMESPACE}}}use") is not None
        if self.has_uses:
            return self.of(root) or Count()
        lengths = list(map(_path_data, root.iter()))
        texts = root.iter(*(f"{{{NAMESPACE}}}{name}" for name in _TEXTS))
        return Count(len(lengths), sum(lengths), sum(map(_text, texts)))

    def of(self, node: XmlNode, depth: int = 0) -> Count | None:
        """The totals under `node`, or None if it holds an element that is still being counted."""
        self.visits += 1
        check_limit(self.visits, 4 * MAX_ELEMENTS, "references to follow")
        if node in self.counts:
            return self.counts[node]
        check_limit(depth, MAX_DEPTH, "levels of nesting")
        self.counts[node], name = None, tag_of(node)
        total = Count(1, _path_data(node), _text(node) if name in _TEXTS else 0)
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
