"""Separates a shape tree into a hashable list of its nodes, and a list of its arrays.

Nodes that have no kind of row, such as `Prism` or `Repeat`, are rewritten as ones that do.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import float_dtype, is_traced
from arraygfx._compiling.programs import program
from arraygfx._core.nodes import unchecked
from arraygfx.sdf._shapes.affine import LinearMap
from arraygfx.sdf._shapes.booleans import Union
from arraygfx.sdf._shapes.chain import Chain, Previous
from arraygfx.sdf._shapes.dimensions import with_true_lengths
from arraygfx.sdf._shapes.material import Material
from arraygfx.sdf._shapes.operators import Rotate
from arraygfx.sdf._shapes.outline import Outline
from arraygfx.sdf._shapes.paint import Paint
from arraygfx.sdf._shapes.polyhedra import Polygonal, Prism
from arraygfx.sdf._shapes.primitives import Custom
from arraygfx.sdf._shapes.repetition import Repeat, RepeatAround, Window, copies_near
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._shapes.twisting import Bend, Twist, Wound, bounding_radius
from arraygfx.sdf._shapes.voxels import Voxels
from arraygfx.sdf._table.columns import MIRRORS
from arraygfx.sdf._table.externals import ExternalCollector, Unsupported

BoundsOf = Callable[[Any], Any]  # of a shape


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
        if type(node) in _REWRITES:
            node = _REWRITES[type(node)](node, functools.partial(_within, bounds, earlier))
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


def _polygonal(prism: Prism, _: BoundsOf) -> Shape:
    node = prism._polygonal
    if len(node.mirrors) > MIRRORS:
        raise Unsupported
    mirrors = np.pad(node.mirrors, ((MIRRORS - len(node.mirrors), 0), (0, 0)))
    return unchecked(Polygonal, node.radius, node.height, node.reach, mirrors)


def _ring(ring: RepeatAround, _: BoundsOf) -> Shape:
    if ring._batch_shape:
        raise Unsupported
    angles, up = np.arange(ring.count) * (2 * np.pi / ring.count), np.array([0.0, 1, 0])
    return unchecked(Union, (unchecked(Rotate, ring.shape, angles, up),), None)


def _wound(twist: Twist, bounds: BoundsOf) -> Shape:
    edge = _edge(bounds(twist.shape), twist._axes[0])
    return unchecked(Wound, twist.shape, twist.rate, edge, *twist._axes)


@program
def _edge(bounds: Float[Array, "2 3"], axis: int) -> Float[Array, ""]:
    return bounding_radius(bounds, axis)


def _window(grid: Repeat, bounds: BoundsOf) -> Shape:
    if grid._batch_shape:
        raise Unsupported
    window = copies_near(grid.shape, grid.spacing, bounds(grid.shape), grid.count, grid.neighbors)
    counts, neighbors = (np.asarray(x, float_dtype()) for x in (window.counts, window.neighbors))
    center, half, spacing = _layer(window.spacing, window.extent, counts, neighbors)
    return window._filled_with(center, half, np.asarray(spacing))


@program
def _layer(*fields: Any) -> tuple[Array, Array, Array]:
    window = unchecked(Window, None, *fields)
    return *window._cut, window._spacing


def _decomposed(node: LinearMap, _: BoundsOf) -> Shape:
    matrix = node.matrix
    if is_traced(matrix) or not np.isfinite(matrix).all() or not np.linalg.det(matrix).all():
        raise Unsupported
    return node._decomposed()


_REWRITES: dict[type, Callable[[Any, BoundsOf], Shape]] = {
    LinearMap: _decomposed,
    Prism: _polygonal,
    RepeatAround: _ring,
    Twist: _wound,
    Bend: _wound,
    Repeat: _window,
}
