"""Marches incoherent rays on a CPU, one part at a time.

Bounced rays go everywhere, so a tile of them could cull nothing. But a ray's first hit on a sharp
union is the nearest of its hits on the members. So each part takes only the rays that meet its
box, marches them through that box, and evaluates only its own field.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from arraygfx._jax.kernels import fast_min, fusion_barrier, put, take, without_masked_store
from arraygfx._jax.loops import ZERO, Indices, SerialLoops, State, fold_chunks
from arraygfx._jax.unroll import vmap_stage
from arraygfx.sdf._marching.march import Beams, Crossing, PerRay, RayMarch, Steps, Vectors
from arraygfx.sdf._marching.tolerance import DEPTH, Tolerance
from arraygfx.sdf._scheduling.parts import Part, Parts, parts_of, with_rows_of
from arraygfx.sdf._scheduling.scheduler import Scheduler
from arraygfx.sdf._shapes.shape import Boxes
from arraygfx.sdf._shapes.surface import DEFAULTS, Surface
from arraygfx.sdf._table.columns import split_columns
from arraygfx.sdf._table.table import Table

# Rays that are sorted among the parts together, and those of one part that march together.
_BATCH, _TILE = 1 << 12, 1 << 6
# The flags in one word of a bit mask.
_BITS = 32
# A ray inside a solid passes through at most this many parts that overlap.
_MAX_OVERLAPS = 8
# A ray's search goes this many of its widest steps past a box, to see itself leave the solid.
_EXIT_MARGIN = 4
_NO_PART = -1


def _listed(wanted: Bool[Array, " rays"]) -> tuple[Indices, Array]:
    """The indices where `wanted` holds, and their count, in time that grows with that count."""
    rows = fusion_barrier(jnp.pad(wanted, (0, -len(wanted) % _BITS))).reshape(_BITS, -1)
    words = fusion_barrier(sum(row.astype(jnp.int32) << bit for bit, row in enumerate(rows)))

    def each_word(column: Array, queue: Any) -> Any:
        def lowest_bit(state: Any) -> Any:
            word, (indices, count) = state
            index = lax.population_count(~word & (word - 1)) * rows.shape[1] + column
            return word & (word - 1), (put(indices, count, index), count + 1)

        return lax.while_loop(lambda x: x[0] != 0, lowest_bit, (take(words, column), queue))[1]

    blank = jnp.zeros(len(wanted) + _TILE, jnp.int32)
    return lax.fori_loop(ZERO, ZERO + rows.shape[1], each_word, (blank, ZERO))


def _updated(
    records: State, wanted: Bool[Array, " rays"], change: Callable[[Indices, State], Any]
) -> State:
    """`records`, which have rays first, with the `wanted` ones from `change`, a tile at a time."""
    queue, count = _listed(wanted)

    def put_one(records: State, ray: Array, new: Any) -> State:
        return jax.tree.map(lambda rows, row: put(rows, ray, row), records, new)

    def one_tile(records: State, first: Array, slots: Indices) -> State:
        # Padding repeats the last ray.
        rays = fusion_barrier(take(queue, jnp.minimum(slots, count - 1)))
        return SerialLoops().scatter(put_one, records, rays, change(rays, records))

    return fold_chunks(count, _TILE, one_tile, records)


def _gathered(arrays: Any, rays: Indices) -> Any:
    return fusion_barrier(jax.tree.map(lambda x: take(x, rays), arrays))


class HitParts(NamedTuple):
    """The part that each ray hit. It stands for the shape when their surfaces are evaluated."""

    table: Table
    total: Any  # of its parts
    part: Int[Array, " rays"]

    def contacts(self, points: Vectors) -> tuple[Vectors, Surface]:
        """As `Table.contact`. A ray that hit nothing gets zeros."""
        machine, xyz = self.table.machine, fusion_barrier(tuple(points))
        columns = {"gradient": (0, 0, 0)} | {name: DEFAULTS[name] for name in machine.terms}
        columns |= {"tilted": (0, 0, 0)} if machine.has_bumps else {}

        def evaluate(index: Array, records: Array) -> Array:
            shape = with_rows_of(self.table, index)

            def one_point(*point: Array) -> Array:
                gradient, surface = shape.contact(jnp.stack(point))
                return jnp.hstack([gradient, *(surface[name] for name in list(columns)[1:])])

            return _updated(
                records,
                self.part == index,
                lambda i, _: vmap_stage(one_point, *_gathered(xyz, i)).T,
            )

        blank = jnp.zeros((points.shape[1], machine.slopes + len(machine.channels)), points.dtype)
        records = lax.fori_loop(ZERO, self.total, evaluate, blank)
        found = fusion_barrier({k: x.T for k, x in split_columns(columns, records).items()})
        return found.pop("gradient"), found


class _Nearest(NamedTuple):
    """Each ray's first crossing, of the parts so far."""

    t: PerRay
    overshoot: PerRay
    part: Indices


@dataclasses.dataclass(frozen=True, kw_only=True)
class PartScheduler(Scheduler):
    parts: Parts

    def march(
        self,
        boxes: Boxes,
        rays: tuple[Vectors, Vectors],
        tolerance: Tolerance,
        far: PerRay,
        steps: Steps,
        side: PerRay | None = None,
    ) -> tuple[Any, Crossing]:
        """A ray outside takes the nearest hit. One inside leaves each part that it is in."""
        origin, direction = fusion_barrier([tuple(vectors) for vectors in rays])
        beams = Beams.of(origin, direction, jnp.inf, DEPTH * tolerance.limit)
        is_inside = jnp.zeros_like(far, bool) if side is None else (side < 0) & (far > 0)

        def span(beams: Beams, part: Part) -> tuple[PerRay, PerRay]:
            return beams._replace(radius=beams.radius * part.box[6]).through(
                part.box[:6].reshape(2, 3)
            )

        def through(is_outside: Array, index: Array, nearest: _Nearest) -> _Nearest:
            part, t = self.parts.at(index), nearest.t
            enter, leave = span(beams, part)
            wanted = is_outside & (enter <= leave) & (enter < t)
            if side is not None:
                wanted |= (
                    is_inside & (enter <= t) & (t <= leave) & (nearest.part != index) & (t < far)
                )

            def tile(i: Indices, nearest: _Nearest) -> _Nearest:
                o, d, near, end, sides, old = _gathered(
                    (origin, direction, tolerance, far, side, nearest), i
                )
                leaves = False if sides is None else sides < 0
                start, end = jnp.where(leaves, old.t, 0), jnp.where(leaves, end, old.t)
                search = RayMarch(o, d, start, end, near, steps, side=sides)
                search = search._replace(carried=without_masked_store, is_convex=part.is_convex)
                enter, leave = span(Beams.of(o, d, jnp.inf, DEPTH * near.limit), part)
                search = search.between(enter, leave + _EXIT_MARGIN * near.widest_step(leave))
                new = search.finished(part.field).crossing(end)
                is_better = jnp.where(leaves, new.distance > start, new.hit & (new.distance < end))
                pairs = zip((new.distance, new.overshoot, index), old, strict=True)
                return _Nearest._make(jnp.where(is_better, a, b) for a, b in pairs)

            return _updated(nearest, wanted, tile)

        def sweep(state: tuple[Array, Array, _Nearest]) -> tuple[Array, Array, _Nearest]:
            count, _, old = state
            step = functools.partial(through, fusion_barrier(~is_inside & (count == 0)))
            new = lax.fori_loop(ZERO, self.parts.total, step, old)
            return count + 1, fusion_barrier(is_inside & (new.t > old.t)).any(), new

        none = jnp.full(len(far), _NO_PART, jnp.int32)
        start = (
            ZERO,
            jnp.array(True),
            _Nearest(jnp.where(is_inside, 0, far), jnp.zeros_like(far), none),
        )
        t, overshoot, part = lax.while_loop(lambda x: x[1] & (x[0] < _MAX_OVERLAPS), sweep, start)[
            2
        ]
        hit, shape = (part != _NO_PART) & (t < far), self.shape
        crossing = fusion_barrier(Crossing(hit, fast_min(t, far), none, overshoot))
        if not isinstance(shape, Table):
            return shape, crossing
        return HitParts(
            shape, self.parts.total, fusion_barrier(jnp.where(hit, part, none))
        ), crossing


def by_part(scheduler: Scheduler) -> Scheduler:
    """A scheduler that marches by part, if the shape has parts and fits a CPU kernel."""
    parts = parts_of(scheduler.shape) if isinstance(scheduler.loops, SerialLoops) else None
    if parts is None:
        return scheduler
    return PartScheduler(scheduler.shape, [], scheduler.loops, _BATCH, scheduler.chunk, parts=parts)
