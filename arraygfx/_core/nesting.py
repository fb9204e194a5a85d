"""How deep each picture or texture is, remembered so that a long chain is built in linear time.

JAX flattens a pytree by recursion, so neither can be deeper than Python's stack. A node gives its
`_children`, the `_levels` that it adds to their depth, and the `_copies` that it makes of them.
"""

import weakref
from typing import Any, NamedTuple

# Python's default limit on recursion.
DEEPEST = 1000


class Nesting(NamedTuple):
    depth: int = 0
    batch_shape: tuple[int, ...] = ()  # the leading axes of a transformed one
    limit: int = DEEPEST  # the depth at which to flatten it, which is less once that has been done
    rank: int = 0  # how many rounds of flattening made this group
    nodes: int = 1  # under it, counting a shared one at each use


# By identity. An attribute would become a part of the picture's tree structure.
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
        deepest = max((_known[id(child)][1] for child in inside), default=Nesting())
        nesting = Nesting(deepest.depth + node._levels, node._copies, deepest.limit)
        nodes = 1 + sum(_known[id(child)][1].nodes for child in inside)
        remember(node, nesting._replace(nodes=nodes))
    return _known[id(tree)][1] if tree._levels else Nesting()
