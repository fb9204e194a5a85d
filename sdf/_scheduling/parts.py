"""Marches incoherent rays through a table on a CPU, one part at a time.

Bounced rays go everywhere, so a tile of them could cull nothing. But a ray's first hit on a sharp
union is the nearest of its hits on the members. So each part takes only the rays that meet its
box, marches them through that box, and evaluates only its own rows.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._jax.kernels import fast_min, fusion_barrier, put, take, without_masked_store
from arraygfx._jax.loops import ZERO, Indices, SerialLoops, State, fold_chunks, iota
from arraygfx._jax.unroll import vmap_stage
from arraygfx.sdf._marching.march import Beams, Crossing, PerRay, RayMarch, Steps, Vectors, field_of
from arraygfx.sdf._marching.tolerance import DEPTH, Tolerance
from arraygfx.sdf._scheduling.scheduler import Scheduler
from arraygfx.sdf._shapes.shape import Boxes
from arraygfx.sdf._shapes.surface import DEFAULTS, Surface
from arraygfx.sdf._table.columns import BLOCK, split_columns
from arraygfx.sdf._table.listing import CulledList
from arraygfx.sdf._table.table import Table

# Rays that are sorted among the parts together, and those of one part that march together.
_BATCH, _TILE = 1 << 12, 1 << 6
# The flags in one word of a bit mask.
_BITS = 32
# A ray inside a solid passes through at most this many parts that overlap.
_MAX_OVERLAPS = 8
_NO_PART = -1


class _Part(NamedTuple):
    shape: Table  # with only its own rows listed
    box: Float[Array, "7"]  # as in `Rows.boxes`
    is_convex: Bool[Array, ""]

    @staticmethod
    def of(table: Table, index: Array) -> "_Part":
        assert table.parts is not None
        first, length, is_convex = fusion_barrier(take(table.parts, index))
        corner = lax.div(first, ZERO + BLOCK), ZERO, lax.rem(first, ZERO + BLOCK)
        box = fusion_barrier(lax.dynamic_slice(table.rows.boxes, corner, (1, 7, 1)).ravel())
        listing = CulledList(fusion_barrier(first + iota(len(table.rows.wiring))), length)
        return _Part(table.with_rows(listing), box, is_convex > 0)


def _each_part(table: Table, step: Callable[[Array, _Part, State], State], state: State) -> State:
    def one(pair: tuple[Array, State]) -> tuple[Array, State]:
        return pair[0] + 1, step(pair[0], _Part.of(table, pair[0]), pair[1])

    parts: Any = table.parts
    return lax.while_loop(
        lambda pair: (pair[0] < len(parts)) & (take(parts, pair[0])[1] > 0), one, (ZERO, state)
    )[1]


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
    records: Float[Array, "rays fields"],
    wanted: Bool[Array, " rays"],
    change: Callable[[Indices], Float[Array, "fields tile"]],
) -> Float[Array, "rays fields"]:
    """`records`, with those of the `wanted` rays from `change`, which gets a tile at a time."""
    queue, count = _listed(wanted)

    def one_tile(records: Array, first: Array, slots: Indices) -> Array:
        # Padding repeats the last ray.
        rays = fusion_barrier(take(queue, jnp.minimum(slots, count - 1)))
        return SerialLoops().scatter(put, records, rays, fusion_barrier(change(rays)).T)

    return fold_chunks(count, _TILE, one_tile, records)


def _gathered(arrays: Any, rays: Indices) -> Any:
    return fusion_barrier(jax.tree.map(lambda x: take(x, rays), arrays))


class HitParts(NamedTuple):
    """The part that each ray hit. It stands for the shape when their surfaces are evaluated."""

    table: Table
    part: Int[Array, " rays"]

    def contacts(self, points: Vectors) -> tuple[Vectors, Surface]:
        """As `Table.contact`. A ray that hit nothing gets zeros."""
        machine, xyz = self.table.machine, fusion_barrier(tuple(points))
        columns = {"gradient": (0, 0, 0)} | {name: DEFAULTS[name] for name in machine.terms}
        columns |= {"tilted": (0, 0, 0)} if machine.has_bumps else {}

        def evaluate(index: Array, part: _Part, records: Array) -> Array:
            def one_point(*point: Array) -> Array:
                gradient, surface = part.shape.contact(jnp.stack(point))
                return jnp.hstack([gradient, *(surface[name] for name in list(columns)[1:])])

            return _updated(
                records, self.part == index, lambda i: vmap_stage(one_point, *_gathered(xyz, i))
            )

        blank = jnp.zeros((points.shape[1], machine.slopes + len(machine.channels)), points.dtype)
        records = _each_part(self.table, evaluate, blank)
        found = fusion_barrier({k: x.T for k, x in split_columns(columns, records).items()})
        return found.pop("gradient"), found


class PartScheduler(Scheduler):
    shape: Table

    def march(
        self,
        boxes: Boxes,
        rays: tuple[Vectors, Vectors],
        tolerance: Tolerance,
        far: PerRay,
        steps: Steps,
        side: PerRay | None = None,
    ) -> tuple[Any, Crossing]:
        origin, direction = fusion_barrier([tuple(vectors) for vectors in rays])
        beams = Beams.of(origin, direction, jnp.inf, DEPTH * tolerance.limit)
        is_inside = jnp.zeros_like(far, bool) if side is None else (side < 0) & (far > 0)

        def through(sweep: Array, index: Array, part: _Part, records: Array) -> Array:
            """A ray outside looks for a nearer hit. One inside leaves the part that it is in."""
            t, _, owner = fusion_barrier(tuple(records.T))
            wide = beams._replace(radius=beams.radius * part.box[6])
            enter, leave = fusion_barrier(wide.through(part.box[:6].reshape(2, 3)))
            wanted = (enter <= leave) & (enter < t) & (sweep == 0)
            if side is not None:
                is_within = (enter <= t) & (t <= leave) & (owner != index) & (t < far)
                wanted = jnp.where(is_inside, is_within, wanted)

            def tile(i: Indices) -> Array:
                old = t, records[:, 1], owner
                given = origin, direction, tolerance, far, side, (enter, leave), old
                o, d, near, end, sides, span, old = _gathered(given, i)
                leaves = False if sides is None else sides < 0
                start, end = jnp.where(leaves, old[0], 0), jnp.where(leaves, end, old[0])
                search = RayMarch(o, d, start, end, near, steps, side=sides)
                search = search._replace(carried=without_masked_store, is_convex=part.is_convex)
                search = search.between(span[0], span[1] + 4 * near.widest_step(span[1]))
                new = search.finished(field_of(part.shape)).crossing(end)
                is_better = jnp.where(leaves, new.distance > start, new.hit & (new.distance < end))
                new = new.distance, new.overshoot, index.astype(t.dtype)
                return jnp.stack([jnp.where(is_better, a, b) for a, b in zip(new, old, strict=True)])

            return _updated(records, wanted, tile)

        def sweep(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            count, _, old = state
            new = _each_part(self.shape, lambda *x: through(count, *x), old)
            return count + 1, fusion_barrier(is_inside & (new[:, 0] > old[:, 0])).any(), new

        zeros = jnp.zeros_like(far)
        records = jnp.stack([jnp.where(is_inside, 0, far), zeros, zeros + _NO_PART], axis=1)
        *_, records = lax.while_loop(
            lambda state: state[1] & (state[0] < _MAX_OVERLAPS), sweep, (ZERO, True, records)
        )
        t, overshoot, owner = fusion_barrier(tuple(records.T))
        hit = (owner != _NO_PART) & (t < far)
        parts = HitParts(self.shape, fusion_barrier(jnp.where(hit, owner, _NO_PART).astype("i4")))
        return parts, fusion_barrier(Crossing(hit, fast_min(t, far), zeros.astype("i4"), overshoot))


def by_part(scheduler: Scheduler) -> Scheduler:
    """`scheduler`, or one that marches by part, if its shape lists parts and fits a CPU kernel."""
    shape: Any = scheduler.shape
    if not (shape._is_table and shape.parts is not None and type(scheduler.loops) is SerialLoops):
        return scheduler
    return PartScheduler(**vars(dataclasses.replace(scheduler, tile=_BATCH)))
