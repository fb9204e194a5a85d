"""The depth of each picture or texture, cached so that a long chain is built in linear time.

JAX flattens a pytree by recursion, so a tree cannot be deeper than Python's stack. Each node
supplies its `_children`, the `_levels` that it adds to their depth, and `_copies`, the batch shape
that it gives them.
"""

import weakref
from typing import Any, NamedTuple

# Python's default limit on recursion.
MAX_NESTING = 1000


class Nesting(NamedTuple):
    depth: int = 0
    batch_shape: tuple[int, ...] = ()  # of a transformed node
    limit: int = MAX_NESTING  # the depth at which it is flattened; lower after the first time
    rank: int = 0  # how many rounds of flattening made this group
    nodes: int = 1  # in its subtree, counting a shared node at each use


_LEAF = Nesting()
# Keyed by `id`, since an attribute would become part of the node's pytree structure.
_known: dict[int, tuple[Any, Nesting]] = {}


def remember(tree: Any, nesting: Nesting) -> None:
    key, forget = id(tree), _known.pop
    _known[key] = weakref.ref(tree, lambda _: forget(key, None)), nesting


def nesting_of(tree: Any) -> Nesting:
    pending = [tree] if tree._levels else []
    while pending:
        node = pending.pop()
        if id(node) in _known:
            continue
        inside = [child for child in node._children if child._levels]
        if unknown := [child for child in inside if id(child) not in _known]:
            pending += [node, *unknown]
            continue
        below = [_known[id(child)][1] for child in inside]
        deepest, nodes = max(below, default=_LEAF), 1 + sum(x.nodes for x in below)
        remember(node, Nesting(deepest.depth + node._levels, node._copies, deepest.limit, 0, nodes))
    return _known[id(tree)][1] if tree._levels else _LEAF
