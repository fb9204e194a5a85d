"""Culls a table's rows against a tile of rays.

A culled row acts as an empty shape. What remains is still a distance field, with the same surface
along those rays, and allows longer steps.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._jax import kernels
from arraygfx._jax.kernels import fast_max, fast_min, fusion_barrier, put, take
from arraygfx._jax.loops import ZERO, Indices, iota
from arraygfx.sdf._marching.march import Beams, PerRay
from arraygfx.sdf._table.columns import BLOCK
from arraygfx.sdf._table.rows import Rows

# A reduction over rays first reduces to this many partial results, which fill a SIMD register.
_SIMD_WIDTH = 8


class CulledList(NamedTuple):
    """What survives culling: the first `length` of `indices`, in ascending order."""

    indices: Indices
    length: Int[Array, ""]


def every_row(rows: Rows) -> CulledList:
    return CulledList(iota(len(rows.wiring)), rows.used)


def listed(rows: Rows, beams: Beams) -> tuple[CulledList, tuple[PerRay, PerRay]]:
    """The rows whose boxes the beams hit; and each beam's first entry into one, and last exit."""
    bundle = _BeamBounds.around(beams)

    def consider(block: Array, place: Array, state: Any) -> Any:
        listing, (first, last) = state
        box = fusion_barrier(lax.dynamic_slice(rows.boxes, (block, ZERO, place), (1, 7, 1)).ravel())
        wide = beams._replace(radius=beams.radius * box[6])
        enter, leave = fusion_barrier(wide.through(box[:6].reshape(2, 3)))
        meets = enter <= leave
        first = kernels.without_masked_store(fast_min(first, jnp.where(meets, enter, jnp.inf)))
        last = kernels.without_masked_store(fast_max(last, jnp.where(meets, leave, -1)))
        indices = put(listing.indices, listing.length, block * BLOCK + place)
        return CulledList(indices, listing.length + fusion_barrier(meets).any()), (first, last)

    def each_block(block: Array, state: Any) -> Any:
        def lowest_bit(pair: Any) -> Any:
            word, state = pair
            rest, bit = word & (word - 1), lax.population_count(~word & (word - 1))
            return rest, consider(block, bit, state)

        near = bundle.may_meet(fusion_barrier(take(rows.boxes, block)))
        near &= block * BLOCK + iota(BLOCK) < rows.used
        word = fusion_barrier(near.astype(jnp.int32) << iota(BLOCK)).sum(dtype=jnp.int32)
        return lax.while_loop(lambda pair: pair[0] != 0, lowest_bit, (word, state))[1]

    none = CulledList(jnp.zeros(len(rows.wiring), jnp.int32), ZERO)
    nowhere = jnp.full_like(beams.far, jnp.inf), jnp.full_like(beams.far, -1)
    return lax.fori_loop(ZERO, (rows.used + BLOCK - 1) // BLOCK, each_block, (none, nowhere))


def conservative_mask(rows: Rows, beams: Beams) -> Bool[Array, " rows"]:
    """A conservative mask of the rows that `listed` gives, computed without a loop."""
    near = jax.vmap(_BeamBounds.around(beams).may_meet)(rows.boxes).ravel()
    return near & (iota(len(near)) < rows.used)


class _BeamBounds(NamedTuple):
    """Interval bounds on all the beams: lower bounds on x, y and z, and on their negations."""

    start: Float[Array, "6"]
    rate: Float[Array, "6"]  # one over the lower bounds of the direction
    far: Float[Array, ""]
    radius: Float[Array, ""]

    @staticmethod
    def around(beams: Beams) -> "_BeamBounds":
        origin, direction = list(beams.origin), list(beams.direction)
        is_used = (beams.far >= 0) & ~jnp.isnan(sum(origin) + sum(direction))
        per_ray = [*origin, *(-x for x in origin), *direction, *(-x for x in direction)]
        per_ray = [jnp.where(is_used, x, jnp.inf) for x in (*per_ray, -beams.far, -beams.radius)]
        low = reduce_rays(fast_min, fusion_barrier(jnp.stack(per_ray)))
        slope = jnp.where(jnp.abs(low[6:12]) < 1e-30, 1e-30, low[6:12])
        return _BeamBounds(low[:6], fusion_barrier(1 / slope), -low[12], -low[13])

    def may_meet(self, boxes: Float[Array, "7 block"]) -> Bool[Array, " block"]:
        enter, leave = jnp.zeros_like(boxes[0]), jnp.full_like(boxes[0], self.far)
        sides = [*boxes[3:6], *-boxes[:3]]
        for side, start, rate in zip(sides, self.start, self.rate, strict=True):
            t = (side + self.radius * boxes[6] - start) * rate
            enter = jnp.where(rate < 0, fast_max(enter, t), enter)
            leave = jnp.where(rate < 0, leave, fast_min(leave, t))
        return enter <= leave


def reduce_rays(combine: Any, array: Float[Array, "rows rays"]) -> Float[Array, " rows"]:
    """A sum or minimum over rays that uses SIMD. XLA's own takes one number at a time."""
    if array.shape[1] > _SIMD_WIDTH**3:  # only an accelerator has so many rays
        return array.sum(axis=1) if combine is jnp.add else array.min(axis=1)
    if spare := -array.shape[1] % _SIMD_WIDTH:  # never for a sum, which this padding would change
        array = jnp.pad(array, ((0, 0), (0, spare)), "edge")
    while (rays := array.shape[1]) > 1:
        parts = jnp.split(array, rays // _SIMD_WIDTH if rays > _SIMD_WIDTH else rays, axis=1)
        array = fusion_barrier(functools.reduce(combine, parts))
    return array[:, 0]
