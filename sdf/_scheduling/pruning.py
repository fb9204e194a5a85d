"""Cuts a large union down to the instances that matter along some rays, or at one point.

An instance group is a batched part of a union. After pruning, the shape is still a distance field,
with the same surface there, and allows longer steps.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._core.vectors import Scalar, Vector
from arraygfx._jax.kernels import fusion_barrier, take
from arraygfx._jax.loops import ZERO, fold_chunks, iota
from arraygfx._jax.unroll import unrolled, vmap_stage
from arraygfx.sdf._marching.march import PerRay, Vectors
from arraygfx.sdf._scheduling.culling import BoxSet
from arraygfx.sdf._shapes.booleans import Difference, Intersection, Union
from arraygfx.sdf._shapes.operators import Round, Shell
from arraygfx.sdf._shapes.paint import Paint
from arraygfx.sdf._shapes.shape import (
    Boxes,
    FoldStep,
    Operator,
    Sample,
    Scalars,
    Shape,
    distance,
    hull,
)
from arraygfx.sdf._table.listing import CulledList
from arraygfx.sdf._table.table import Table

# Fewer instances than this are quicker to evaluate than to prune.
MIN_INSTANCES = 4
# A derivative selects up to so many instances per point, from groups that are several times larger.
_MAX_SELECTED, _MIN_GROUP_TO_SELECT = 8, 33
# The instances that a GPU evaluates between two synchronizations with the host.
_BLOCK = 32

# Applies a part's ancestors: their transforms, and the growth from their roundings and blends.
Placing = Callable[[Shape], Shape]
# For each group, the instances selected at each point, padded with indices past the end; or None.
Selection = Sequence[Int[Array, "picks *rays"] | None]


class BlockedList(CulledList):
    """A list that is evaluated `_BLOCK` instances at a time."""


def _map_groups(shape: Shape, change: Callable[[Shape, Placing], Shape], placed: Placing) -> Shape:
    """`shape`, with `change` applied to each instance group."""

    def grown(radius: Array | None, times: float) -> Placing:
        return placed if radius is None else lambda x: placed(Round(x, times * jnp.abs(radius)))

    if shape._batch_shape:
        return change(shape, placed) if math.prod(shape._batch_shape) >= MIN_INSTANCES else shape
    match shape:
        case Union():
            inner = grown(shape.smooth, shape._blend.reach)
            parts = tuple(_map_groups(x, change, inner) for x in shape.shapes)
            return type(shape)(parts, shape.smooth)
        case Intersection() | Difference():
            inner = grown(shape.smooth, shape._blend.reach)
            first, second = (_map_groups(x, change, inner) for x in (shape.first, shape.second))
            return type(shape)(first, second, shape.smooth)
        case Round() | Shell():
            inner = grown(shape.radius if isinstance(shape, Round) else shape.thickness / 2, 1)
            return dataclasses.replace(shape, shape=_map_groups(shape.shape, change, inner))
        case Operator() | Paint():

            def inner(part: Shape) -> Shape:
                return placed(dataclasses.replace(shape, shape=part))

            return dataclasses.replace(shape, shape=_map_groups(shape.shape, change, inner))
    return shape


class InstanceGroup(NamedTuple):
    member: Callable[[Array], Shape]  # an instance by its index, in world axes
    table: BoxSet

    @property
    def size(self) -> int:
        return len(self.table.boxes)

    @property
    def uses_selection(self) -> bool:
        return self.size >= _MIN_GROUP_TO_SELECT


def groups_of(shape: Shape) -> list[InstanceGroup]:
    found: list[InstanceGroup] = []

    def note(group: Shape, placed: Placing) -> Shape:
        rows, one_of = group._in_rows(group._batch_shape)
        rows = fusion_barrier(rows)
        boxes = jax.vmap(lambda row: hull(placed(one_of(row))._boxes(jnp.zeros(()))))(rows)
        found.append(
            InstanceGroup(lambda i: placed(one_of([take(x, i) for x in rows])), BoxSet.of(boxes))
        )
        return group

    _map_groups(shape, note, lambda x: x)
    return found


def pruned_to(shape: Shape, choices: Sequence[CulledList] | Selection | None) -> Shape:
    """`shape`, with each group cut down to its choice. For a table, the choice is a radius."""
    if isinstance(shape, Table):
        return shape if choices is None else shape.within(choices[0])  # type: ignore[arg-type]
    rest = iter(choices or ())

    def cut(group: Shape, _: Placing) -> Shape:
        choice = next(rest, None)
        node = _Culled if isinstance(choice, CulledList) else _Selected
        return group if choice is None else node(group, choice)

    return _map_groups(shape, cut, lambda x: x) if choices else shape


class _Subset(Shape):
    """A subset of the instance group `stack`, as a part of a union."""

    stack: Shape
    choice: Any

    @property
    def _batch_shape(self) -> tuple[int, ...]:
        return self.stack._batch_shape

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return Union((self,), None)._sample(point, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return Union((self.stack,), None)._boxes(level)


class _Culled(_Subset):
    """The instances that a tile of rays hits. Differentiable only with respect to the point."""

    def _fold(self, join: FoldStep, start: Scalars, point: Scalars) -> Scalars:
        rows, one_of = self.stack._in_rows(self._batch_shape)
        indices, count = self.choice

        def loop(step: Callable[[Any, Shape], Any], state: Any) -> Any:
            def one(i: Array, state: Any) -> Any:
                row = [take(x, take(indices, i)) for x in rows]
                return unrolled(lambda state, row: step(state, one_of(row)), state, row)

            def block(state: Any, _: Array, places: Array) -> Any:
                def masked(state: Any, i: Array) -> tuple[Any, None]:
                    chosen = functools.partial(jnp.where, i < count)
                    return jax.tree.map(chosen, one(i, state), state), None

                return lax.scan(masked, state, places)[0]

            if isinstance(self.choice, BlockedList):
                return fold_chunks(count, _BLOCK, block, state)
            return lax.fori_loop(ZERO, count, one, state)

        @jax.custom_jvp
        def fold(start: Scalars, point: Scalars) -> Scalars:
            return loop(lambda total, member: join(total, point, member), start)

        @fold.defjvp
        def _(primals: Any, tangents: Any) -> Any:
            # A loop of unknown length cannot be transposed, so it accumulates the gradient itself.
            (start,), point = primals

            def step(state: Any, member: Shape) -> Any:
                total, (by_start, *by_point) = state
                joined = jax.value_and_grad(lambda x: join(x[:1], x[1:], member)[0])
                total, (kept, *added) = joined([total, *point])
                by_point = [kept * old + new for old, new in zip(by_point, added, strict=True)]
                return total, [kept * by_start, *by_point]

            seed = [jnp.ones_like(start), *[jnp.zeros_like(start)] * 3]
            total, slopes = loop(step, (start, seed))
            return [total], [sum(map(jnp.multiply, slopes, [*tangents[0], *tangents[1]]))]

        # A painted field is only differentiated in forward mode, which any loop allows.
        return fold(start, point) if len(start) == 1 else fold.fun(start, point)


class _Selected(_Subset):
    """A fixed number of instances for one point. Differentiable with respect to everything."""

    def _fold(self, join: FoldStep, start: Scalars, point: Scalars) -> Scalars:
        rows, one_of = self.stack._in_rows(self._batch_shape)

        def step(total: Scalars, pick: Any) -> Scalars:
            exists, row = pick
            joined = join(total, point, one_of(row))
            return [jnp.where(exists, new, old) for new, old in zip(joined, total, strict=True)]

        selection = self.choice < math.prod(self._batch_shape), [take(x, self.choice) for x in rows]
        return lax.scan(lambda total, pick: (unrolled(step, total, pick), None), start, selection)[
            0
        ]


def select_at(
    shape: Shape,
    groups: list[InstanceGroup],
    near: list[CulledList],
    points: Vectors,
    margin: PerRay,
) -> tuple[Selection, Bool[Array, " rays"]]:
    """The instances in `near` that affect the field at each point; and where too many do."""

    def field(shape: Shape) -> Float[Array, " rays"]:
        return vmap_stage(functools.partial(distance, shape), points)

    level = fusion_barrier(jnp.abs(field(pruned_to(shape, near))) + margin)

    def pick(group: InstanceGroup, listing: CulledList) -> tuple[Array, Array]:
        def consider(i: Array, state: Any) -> Any:
            selection, count = state
            index = take(listing.indices, i)
            matters = field(group.member(index)) <= level
            here = matters[None] & (iota(_MAX_SELECTED)[:, None] == count[None])
            return jnp.where(here, index, selection), count + matters

        none = jnp.full((_MAX_SELECTED, len(level)), group.size, jnp.int32)
        return lax.fori_loop(ZERO, listing.length, consider, (none, jnp.zeros_like(none[0])))

    found = [
        pick(s, x) if s.uses_selection else (None, 0) for s, x in zip(groups, near, strict=True)
    ]
    overflows = functools.reduce(jnp.logical_or, (jnp.asarray(n > _MAX_SELECTED) for _, n in found))
    return [selection for selection, _ in found], overflows
