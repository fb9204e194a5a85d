"""Separates a shape tree into a hashable list of its nodes, and a list of its arrays."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from arraygfx._core.nodes import unchecked
from arraygfx.sdf._shapes.booleans import Union
from arraygfx.sdf._shapes.chain import Chain, Previous
from arraygfx.sdf._shapes.composite import Composite
from arraygfx.sdf._shapes.dimensions import with_true_lengths
from arraygfx.sdf._shapes.material import Material
from arraygfx.sdf._shapes.outline import Outline
from arraygfx.sdf._shapes.paint import Paint
from arraygfx.sdf._shapes.primitives import Custom
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._shapes.voxels import Voxels
from arraygfx.sdf._table.externals import ExternalCollector, Unsupported
from arraygfx.sdf._table.rewrites import REWRITES, BoundsOf


class ArrayField(NamedTuple):
    name: str
    shape: tuple[int, ...]
    rank: int  # of one instance's value

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.shape[: len(self.shape) - self.rank]


class Entry(NamedTuple):
    """A node, without its arrays' values. Its children follow it in the list."""

    node: Any  # a class
    statics: tuple[Any, ...]
    fields: tuple[ArrayField, ...]
    children: int


@functools.cache
def _metadata(node: type) -> dict[str, Any]:
    return {field.name: field.metadata for field in dataclasses.fields(node)}


def flattened(
    shape: Shape, bounds: BoundsOf, externals: ExternalCollector | None
) -> tuple[tuple[Entry, ...], list[Any]]:
    """The nodes of `shape`'s union in preorder, and their arrays.

    A twist or a repetition depends on the `bounds` of its child. External nodes are added to
    `externals`, and are unsupported if that is None.
    """
    entries, arrays = [Entry(Union, (), (), 1)], []
    sized = with_true_lengths(shape, functools.partial(_within, bounds))
    waiting: list[tuple[Shape, tuple[Shape, ...]]] = [(sized, ())]
    while waiting:
        node, earlier = waiting.pop()
        if type(node) in (Chain, Previous):
            links = node.links if isinstance(node, Chain) else earlier
            waiting.append((links[-1], links[:-1]))
            continue
        if type(node) in REWRITES:
            node = REWRITES[type(node)](node, functools.partial(_within, bounds, earlier))
        elif Composite in type(node).__mro__:  # `isinstance` is slow for an abstract class
            node = node._composed()  # type: ignore[attr-defined]
        node = _placeholder(node, externals)
        given = vars(node)
        if type(node) is Paint and isinstance(node.color, Material):
            given, node = {"shape": node.shape} | vars(node.color), node.color  # type: ignore[assignment]
        metadata, statics, fields = _metadata(type(node)), [], []
        children: list[Shape] = []
        for name, value in given.items():
            if isinstance(value, Shape) or name == "shapes":
                children += value if name == "shapes" else [value]
            elif isinstance(value, str | int | tuple) and metadata[name].get("static"):
                statics.append(value)
            elif eqx.is_array(value):
                fields.append(ArrayField(name, value.shape, metadata[name].get("rank", value.ndim)))
                arrays.append(value)
            elif value is not None:
                raise Unsupported
        entries.append(Entry(type(node), tuple(statics), tuple(fields), len(children)))
        waiting += [(child, earlier) for child in reversed(children)]
    return tuple(entries), arrays


def _placeholder(node: Shape, externals: ExternalCollector | None) -> Shape:
    """`node`, or its placeholder if it is external."""
    is_textured = type(node) is Paint and node._is_textured
    if not is_textured and type(node) not in (Custom, Voxels, Outline):
        return node
    if externals is None:
        raise Unsupported
    given: Any = node
    if is_textured:
        return externals.painted(given.shape, given.color)
    return externals.outline(given) if type(node) is Outline else externals.field(given)


class TreeSize(NamedTuple):
    nodes: int  # that XLA would compile separately; an instance group counts once
    parts: int  # primitives, counting every instance along batch axes


@functools.lru_cache(maxsize=16)
def size_of(entries: tuple[Entry, ...]) -> TreeSize:
    names: dict[Any, int] = {}
    # For each subtree that awaits its parent: an id of its structure, its size and its batch shape.
    later: list[tuple[int, TreeSize, tuple[int, ...]]] = []
    for entry in reversed(entries):
        children = [later.pop() for _ in range(entry.children)]
        name = names.setdefault((entry, *children), len(names))
        axes, parts = {field.batch_shape for field in entry.fields}, 0 if children else 1
        if issubclass(entry.node, Union):
            parts += sum(size.parts * math.prod(copies) for _, size, copies in children)
            children = list(set(children))
        else:
            parts += sum(size.parts for _, size, _ in children)
            axes |= {copies for _, _, copies in children}
        size = TreeSize(1 + sum(size.nodes for _, size, _ in children), parts)
        later.append((name, size, np.broadcast_shapes(*axes) if axes - {()} else ()))
    return later[0][1]


def _within(bounds: BoundsOf, earlier: tuple[Shape, ...], shape: Shape) -> Float[Array, "2 3"]:
    if shape._batch_shape:
        raise Unsupported
    return bounds(unchecked(Chain, (*earlier, shape)))
