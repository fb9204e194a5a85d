"""Which rows matter to a tile of rays.

A row that is left out acts as an empty shape. What remains is a field too, with the same surface
along those rays, and longer steps.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._jax.kernels import (
    fast_max,
    fast_min,
    fusion_barrier,
    put,
    take,
    without_masked_store,
)
from arraygfx._jax.loops import ZERO, Indices, iota
from arraygfx.sdf._marching.march import Beams, PerRay
from arraygfx.sdf._table.columns import BLOCK
from arraygfx.sdf._table.rows import Rows

# A reduction over rays keeps this many apart at first, to fill a vector unit.
_VECTOR = 8


class RowList(NamedTuple):
    """The first `length` of `indices`, which rise."""

    indices: Indices
    length: Int[Array, ""]


def every_row(rows: Rows) -> RowList:
    return RowList(iota(len(rows.wiring)), rows.used)


def listed(rows: Rows, beams: Beams) -> tuple[RowList, tuple[PerRay, PerRay]]:
    """The rows whose boxes the beams meet; and where each first enters one, and last leaves."""
    bundle = _Bundle.around(beams)

    def consider(block: Array, place: Array, state: Any) -> Any:
        listing, (first, last) = state
        box = fusion_barrier(lax.dynamic_slice(rows.boxes, (block, ZERO, place), (1, 7, 1)).ravel())
        wide = beams._replace(radius=beams.radius * box[6])
        enter, leave = fusion_barrier(wide.through(box[:6].reshape(2, 3)))
        meets = enter <= leave
        span = (
            without_masked_store(fast_min(first, jnp.where(meets, enter, jnp.inf))),
            without_masked_store(fast_max(last, jnp.where(meets, leave, -1))),
        )
        indices = put(listing.indices, listing.length, block * BLOCK + place)
        return RowList(indices, listing.length + fusion_barrier(meets).any()), span

    def each_block(block: Array, state: Any) -> Any:
        def lowest_bit(pair: Any) -> Any:
            word, state = pair
            return word & (word - 1), consider(
                block, lax.population_count(~word & (word - 1)), state
            )

        near = bundle.may_meet(fusion_barrier(take(rows.boxes, block)))
        near &= block * BLOCK + iota(BLOCK) < rows.used
        word = fusion_barrier(near.astype(jnp.int32) << iota(BLOCK)).sum(dtype=jnp.int32)
        return lax.while_loop(lambda pair: pair[0] != 0, lowest_bit, (word, state))[1]

    none = RowList(jnp.zeros(len(rows.wiring), jnp.int32), ZERO)
    nowhere = jnp.full_like(beams.far, jnp.inf), jnp.full_like(beams.far, -1)
    return lax.fori_loop(ZERO, (rows.used + BLOCK - 1) // BLOCK, each_block, (none, nowhere))


def may_matter(rows: Rows, beams: Beams) -> Bool[Array, " rows"]:
    """More rows than `listed` gives, found in one step."""
    near = jax.vmap(_Bundle.around(beams).may_meet)(rows.boxes).ravel()
    return near & (iota(len(near)) < rows.used)


class _Bundle(NamedTuple):
    """All the beams, by interval arithmetic: lower bounds on x, y and z, and on their negations."""

    start: Float[Array, "6"]
    rate: Float[Array, "6"]  # of distance along the beams, by each of those
    far: Float[Array, ""]
    radius: Float[Array, ""]

    @staticmethod
    def around(beams: Beams) -> "_Bundle":
        origin, direction = list(beams.origin), list(beams.direction)
        is_used = (beams.far >= 0) & ~jnp.isnan(sum(origin) + sum(direction))
        lanes = [*origin, *(-x for x in origin), *direction, *(-x for x in direction)]
        lanes = [jnp.where(is_used, x, jnp.inf) for x in (*lanes, -beams.far, -beams.radius)]
        low = reduced(fast_min, fusion_barrier(jnp.stack(lanes)))
        slope = jnp.where(jnp.abs(low[6:12]) < 1e-30, 1e-30, low[6:12])
        return _Bundle(low[:6], fusion_barrier(1 / slope), -low[12], -low[13])

    def may_meet(self, boxes: Float[Array, "7 block"]) -> Bool[Array, " block"]:
        enter, leave = jnp.zeros_like(boxes[0]), jnp.full_like(boxes[0], self.far)
        for side, start, rate in zip(
            [*boxes[3:6], *-boxes[:3]], self.start, self.rate, strict=True
        ):
            t = (side + self.radius * boxes[6] - start) * rate
            enter, leave = (
                jnp.where(rate < 0, fast_max(enter, t), enter),
                jnp.where(rate < 0, leave, fast_min(leave, t)),
            )
        return enter <= leave


def reduced(combine: Any, array: Float[Array, "rows rays"]) -> Float[Array, " rows"]:
    """A reduction by whole vectors, where XLA's own takes one number at a time."""
    if array.shape[1] > _VECTOR**3:  # an accelerator's
        return array.sum(axis=1) if combine is jnp.add else array.min(axis=1)
    if spare := -array.shape[1] % _VECTOR:  # only a minimum comes in other lengths
        array = jnp.pad(array, ((0, 0), (0, spare)), "edge")
    while (rays := array.shape[1]) > 1:
        parts = jnp.split(array, rays // _VECTOR if rays > _VECTOR else rays, axis=1)
        array = fusion_barrier(functools.reduce(combine, parts))
    return array[:, 0]
