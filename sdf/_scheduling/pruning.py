"""A union of many like things, cut down to those that matter along some rays or at a point.

What is left is a field too, with the same surface there, and longer steps.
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
from arraygfx._jax.unroll import unrolled, vmap_unrolled
from arraygfx.sdf._marching.march import PerRay, Vectors
from arraygfx.sdf._scheduling.culling import BoxSet, CulledList
from arraygfx.sdf._shapes.booleans import Difference, Intersection, Union
from arraygfx.sdf._shapes.operators import Round, Shell
from arraygfx.sdf._shapes.paint import Paint
from arraygfx.sdf._shapes.shape import Boxes, Join, Operator, Sample, Scalars, Shape, distance, hull
from arraygfx.sdf._table.table import Table

# Fewer things than this are quicker to evaluate than to prune.
FEWEST = 4
# A point's derivative has room for this many things of each stack that has several times more.
_PICKS, _FEWEST_PICKED = 8, 33
# The things that a GPU evaluates between two waits for the host.
_BLOCK = 32

# Puts a part where its ancestors do, grown by as far as their roundings and blends reach.
Placing = Callable[[Shape], Shape]
# For each stack, the things that matter at a point, and then indices past the end; or None for all.
Picks = Sequence[Int[Array, "picks *rays"] | None]


class BlockedList(CulledList):
    """One whose loop takes a block of things at each turn."""


def _map_groups(shape: Shape, change: Callable[[Shape, Placing], Shape], placed: Placing) -> Shape:
    """`shape`, with `change` applied to each part of a union that has many things."""

    def grown(radius: Array | None, times: float) -> Placing:
        return placed if radius is None else lambda x: placed(Round(x, times * jnp.abs(radius)))

    if shape._batch_shape:
        return change(shape, placed) if math.prod(shape._batch_shape) >= FEWEST else shape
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
    member: Callable[[Array], Shape]  # by its index, and placed
    table: BoxSet

    @property
    def is_picked(self) -> bool:
        return len(self.table.boxes) >= _FEWEST_PICKED


def groups_of(shape: Shape) -> list[InstanceGroup]:
    found: list[InstanceGroup] = []

    def note(stack: Shape, placed: Placing) -> Shape:
        rows, one_of = stack._in_rows(stack._batch_shape)
        rows = fusion_barrier(rows)
        boxes = jax.vmap(lambda row: hull(placed(one_of(row))._boxes(jnp.zeros(()))))(rows)
        found.append(
            InstanceGroup(lambda i: placed(one_of([take(x, i) for x in rows])), BoxSet.of(boxes))
        )
        return stack

    _map_groups(shape, note, lambda x: x)
    return found


def pruned_to(shape: Shape, choices: Sequence[CulledList] | Picks | None) -> Shape:
    """`shape`, with each of its stacks cut down to a choice. A table's is a radius."""
    if isinstance(shape, Table):
        return shape if choices is None else shape.within(choices[0])  # type: ignore[arg-type]
    rest = iter(choices or ())

    def cut(stack: Shape, _: Placing) -> Shape:
        choice = next(rest, None)
        node = _Listed if isinstance(choice, CulledList) else _Picked
        return stack if choice is None else node(stack, choice)

    return _map_groups(shape, cut, lambda x: x) if choices else shape


class _Some(Shape):
    """Some of the things of a stack, as a part of a union."""

    stack: Shape
    choice: Any

    @property
    def _batch_shape(self) -> tuple[int, ...]:
        return self.stack._batch_shape

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return Union((self,), None)._sample(point, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return Union((self.stack,), None)._boxes(level)


class _Listed(_Some):
    """As many as a tile of rays meets. It has a derivative by the point alone."""

    def _fold(self, join: Join, start: Scalars, point: Scalars) -> Scalars:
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
            # A loop of unknown length has no transpose, so it carries the chain rule along.
            (start,), point = primals

            def step(state: Any, member: Shape) -> Any:
                total, (by_start, *by_point) = state
                joined = jax.value_and_grad(lambda x: join(x[:1], x[1:], member)[0])
                total, (kept, *added) = joined([total, *point])
                by_point = [kept * old + new for old, new in zip(by_point, added, strict=True)]
                return total, [kept * by_start, *by_point]

            total, slopes = loop(
                step, (start, [jnp.ones_like(start), *[jnp.zeros_like(start)] * 3])
            )
            return [total], [sum(map(jnp.multiply, slopes, [*tangents[0], *tangents[1]]))]

        # A painted field is only differentiated forwards, which any loop allows.
        return fold(start, point) if len(start) == 1 else fold.fun(start, point)


class _Picked(_Some):
    """A fixed number, for one point, with every derivative."""

    def _fold(self, join: Join, start: Scalars, point: Scalars) -> Scalars:
        rows, one_of = self.stack._in_rows(self._batch_shape)

        def step(total: Scalars, pick: Any) -> Scalars:
            exists, row = pick
            joined = join(total, point, one_of(row))
            return [jnp.where(exists, new, old) for new, old in zip(joined, total, strict=True)]

        picks = self.choice < math.prod(self._batch_shape), [take(x, self.choice) for x in rows]
        return lax.scan(lambda total, pick: (unrolled(step, total, pick), None), start, picks)[0]


def picks_at(
    shape: Shape,
    groups: list[InstanceGroup],
    near: list[CulledList],
    points: Vectors,
    spare: PerRay,
) -> tuple[Picks, Bool[Array, " rays"]]:
    """Those of the things `near` that matter at each point; and whether they were too many."""

    def field(shape: Shape) -> Float[Array, " rays"]:
        return fusion_barrier(vmap_unrolled(functools.partial(distance, shape), points))

    level = fusion_barrier(jnp.abs(field(pruned_to(shape, near))) + spare)

    def pick(stack: InstanceGroup, listing: CulledList) -> tuple[Array, Array]:
        def consider(i: Array, state: Any) -> Any:
            picks, count = state
            index = take(listing.indices, i)
            matters = field(stack.member(index)) <= level
            here = matters[None] & (iota(_PICKS)[:, None] == count[None])
            return jnp.where(here, index, picks), count + matters

        none = jnp.full((_PICKS, len(level)), len(stack.table.boxes), jnp.int32)
        return lax.fori_loop(ZERO, listing.length, consider, (none, jnp.zeros_like(none[0])))

    found = [pick(s, x) if s.is_picked else (None, 0) for s, x in zip(groups, near, strict=True)]
    crowded = functools.reduce(jnp.logical_or, (jnp.asarray(n > _PICKS) for _, n in found))
    return [picks for picks, _ in found], crowded
