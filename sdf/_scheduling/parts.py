"""The parts of a shape: the members of its outermost sharp union, in a table or in a tree."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._jax.kernels import fusion_barrier, take
from arraygfx._jax.loops import ZERO, iota
from arraygfx.sdf._marching.march import Field, PerRay, field_of
from arraygfx.sdf._shapes.booleans import Stacked, Union, extents
from arraygfx.sdf._shapes.operators import Gain, RotationMatrix, Round, Scale, Stretch, Translate
from arraygfx.sdf._shapes.paint import Paint
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._table.columns import BLOCK
from arraygfx.sdf._table.kinds import CONVEX, KINDS
from arraygfx.sdf._table.listing import CulledList
from arraygfx.sdf._table.table import Table

_KEEPS_CONVEXITY = Paint | Translate | RotationMatrix | Scale | Stretch | Gain | Round


class Part(NamedTuple):
    field: Field
    box: Float[Array, "7"]  # as in `Rows.boxes`
    is_convex: Bool[Array, ""]


class Parts(NamedTuple):
    total: Any
    at: Callable[[Array], Part]


def parts_of(shape: Shape) -> Parts | None:
    """None for a table that lists no parts, and for a tree that has only one."""
    if isinstance(shape, Table):
        if shape.parts is None:
            return None
        return Parts((shape.parts[:, 1] > 0).sum(dtype="i4"), functools.partial(_table_part, shape))
    members = _members(shape)
    sizes = [math.prod(member._batch_shape) for member in members]
    return _tree_parts(members, sizes) if sum(sizes) > 1 else None


def with_rows_of(table: Table, part: Array) -> Table:
    """`table`, with only one part's rows listed."""
    first, length, _ = fusion_barrier(take(jnp.asarray(table.parts), part))
    return table.with_rows(CulledList(fusion_barrier(first + iota(len(table.rows.wiring))), length))


def _table_part(table: Table, index: Array) -> Part:
    first, _, is_convex = fusion_barrier(take(jnp.asarray(table.parts), index))
    corner = lax.div(first, ZERO + BLOCK), ZERO, lax.rem(first, ZERO + BLOCK)
    box = fusion_barrier(lax.dynamic_slice(table.rows.boxes, corner, (1, 7, 1)).ravel())
    return Part(field_of(with_rows_of(table, index)), box, is_convex > 0)


def _members(shape: Shape) -> list[Shape]:
    """Shapes whose batches' sharp union is `shape`."""
    if isinstance(shape, Union) and shape.smooth is None:
        return [member for part in shape.shapes for member in _members(part)]
    if isinstance(shape, Paint | Translate | RotationMatrix) and not shape._batch_shape:
        inner = _members(shape.shape)
        if not any(isinstance(member, Stacked) for member in inner):
            return [shape._with_parts([member]) for member in inner]
    return [shape] if math.prod(shape._batch_shape) else []


def _is_convex(shape: Shape) -> bool:
    if isinstance(shape, Stacked):
        return _is_convex(shape.rows)
    if isinstance(shape, _KEEPS_CONVEXITY):
        return _is_convex(shape.shape)
    return any(type(shape) is KINDS[kind].node for kind in CONVEX)


def _tree_parts(members: list[Shape], sizes: list[int]) -> Parts:
    corners = jnp.concatenate([extents(member).reshape(-1, 6) for member in members])
    boxes = fusion_barrier(jnp.pad(corners, ((0, 0), (0, 1)), constant_values=1))
    kinds = [
        (kind, place, _is_convex(member))
        for kind, (member, size) in enumerate(zip(members, sizes, strict=True))
        for place in range(size)
    ]
    listed = jnp.array(kinds, jnp.int32)
    instances = [member._in_rows(member._batch_shape) for member in members]

    def at(index: Array) -> Part:
        kind, place, is_convex = fusion_barrier(take(listed, index))

        def field(rows: list[Array], member_of: Any, *point: PerRay) -> PerRay:
            return field_of(member_of(fusion_barrier([take(x, place) for x in rows])))(*point)

        fields = [functools.partial(field, *instance) for instance in instances]
        box = fusion_barrier(take(boxes, index))
        return Part(functools.partial(lax.switch, kind, fields), box, is_convex > 0)

    return Parts(ZERO + sum(sizes), at)
