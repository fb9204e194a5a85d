"""How deep each picture is, remembered so that a long chain is built in linear time.

JAX flattens a pytree by recursion, so a picture cannot be deeper than Python's stack.
"""

import weakref
from typing import Any, NamedTuple

import numpy as np

# Python's default limit on recursion. A transform counts as 1 level, a group as 2 and a blur as 3.
DEEPEST = 1000


class Nesting(NamedTuple):
    depth: int = 0
    things: tuple[int, ...] = ()  # of a transformed picture
    limit: int = DEEPEST  # the depth at which to flatten it, which is less once that has been done
    rank: int = 0  # how many rounds of flattening made this group


# By identity. An attribute would become a part of the picture's tree structure.
_known: dict[int, tuple[Any, Nesting]] = {}


def remember(picture: Any, nesting: Nesting) -> None:
    key, forget = id(picture), _known.pop
    _known[key] = weakref.ref(picture, lambda _: forget(key, None)), nesting


def nesting_of(picture: Any) -> Nesting:
    pending = [picture] if picture._levels else []
    while pending:
        node = pending.pop()
        if id(node) in _known:
            continue
        inside = [child for child in node._children if child._levels]
        if unknown := [child for child in inside if id(child) not in _known]:
            pending += [node, *unknown]
            continue
        deepest = max((_known[id(child)][1] for child in inside), default=Nesting())
        things: tuple[int, ...] = ()
        if by := getattr(node, "by", None):
            things = np.broadcast_shapes(node.picture._things, by.things)
        remember(node, Nesting(deepest.depth + node._levels, things, deepest.limit))
    return _known[id(picture)][1] if picture._levels else Nesting()
