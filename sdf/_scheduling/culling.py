"""Finds which of many bounding boxes a tile of rays hits."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._core.vectors import dot, length, unit
from arraygfx._jax.kernels import fast_min, fusion_barrier, put, take
from arraygfx._jax.loops import ZERO, WideLoops, iota
from arraygfx._jax.unroll import unrolled, vmap_stage, vmap_unrolled
from arraygfx.sdf._marching.march import Beams, PerRay, Vectors
from arraygfx.sdf._shapes.booleans import boxes_where, is_finite
from arraygfx.sdf._shapes.shape import Boxes, hull
from arraygfx.sdf._table.columns import BOX_PADDING
from arraygfx.sdf._table.listing import CulledList

# Up to this many boxes, testing each against every ray is quicker than a broad phase.
_MAX_BRUTE_FORCE = 128
_WORD = 32  # bits in a mask


class BoxSet(NamedTuple):
    boxes: Boxes
    hull: Float[Array, "2 3"]  # of the finite ones
    spheres: Float[Array, "bits 4 words"]  # centre and radius around box `word * bits + bit`

    @staticmethod
    def of(boxes: Boxes) -> "BoxSet":
        finite = is_finite(boxes)
        margin = jnp.where(finite[:, None], BOX_PADDING * jnp.abs(boxes).max(axis=1), 0)
        boxes = boxes_where(boxes + jnp.stack([-margin, margin], 1), jnp.ones_like(finite))
        centers = jnp.where(finite[:, None], (boxes[:, 0] + boxes[:, 1]) / 2, 0)
        radii = jnp.where(finite, length(boxes[:, 1] - boxes[:, 0]) / 2, jnp.inf)
        # With few boxes, use fewer bits per word, so that the words still fill the SIMD lanes.
        bits = min(-(-len(boxes) // _WORD), _WORD)
        spheres = jnp.pad(jnp.column_stack([centers, radii]), ((0, -len(boxes) % bits), (0, 0)))
        spheres = spheres.reshape(-1, bits, 4).transpose(1, 2, 0)
        return fusion_barrier(BoxSet(boxes, hull(boxes_where(boxes, finite)), spheres))


def _meets(beams: Beams, box: Float[Array, "2 3"]) -> Bool[Array, ""]:
    enter, leave = beams.through(box)
    return fusion_barrier(enter <= leave).any()


def cull_parallel(box_set: BoxSet, beams: Beams) -> CulledList:
    indices, ranks = WideLoops().nonzero(jax.vmap(lambda box: _meets(beams, box))(box_set.boxes))
    return CulledList(indices, ranks[-1])


def cull_serial(box_set: BoxSet, beams: Beams) -> CulledList:
    def consider(i: Array, met: CulledList) -> CulledList:
        indices = put(met.indices, met.length, i)
        return CulledList(indices, met.length + _meets(beams, take(box_set.boxes, i)))

    count = len(box_set.boxes)
    none = CulledList(jnp.zeros(count, jnp.int32), ZERO)
    if count <= _MAX_BRUTE_FORCE:
        return lax.fori_loop(ZERO, ZERO + count, consider, none)
    words = _broad_phase(box_set, beams)

    def each_bit(w: Array, met: CulledList) -> CulledList:
        def lowest(state: Any) -> Any:
            word, met = state
            bit = lax.population_count(~word & (word - 1))
            return word & (word - 1), consider(w * len(box_set.spheres) + bit, met)

        return lax.while_loop(lambda state: state[0] != 0, lowest, (take(words, w), met))[1]

    return lax.fori_loop(ZERO, ZERO + len(words), each_bit, none)


def _broad_phase(box_set: BoxSet, beams: Beams) -> Int[Array, " words"]:
    """The broad phase: a bit for each sphere that touches an oriented box around all the beams."""
    enter, leave = beams.through(box_set.hull)
    used = fusion_barrier((enter <= leave) & (leave < jnp.inf))
    ends = fusion_barrier(jnp.stack([beams.at(jnp.where(used, t, 0)) for t in (enter, leave)]))
    axes = fusion_barrier(_principal_axes(ends, used))
    along = [vmap_stage(lambda p: dot(axes, p[None]), end) for end in ends]
    low = jnp.where(used[None], fast_min(*along) - beams.radius[None], jnp.inf)
    high = jnp.where(used[None], fast_min(-along[0], -along[1]) - beams.radius[None], jnp.inf)
    low, high = fusion_barrier(_tree_reduce(fast_min, jnp.stack([low, high])))
    bits, _, words = box_set.spheres.shape

    def misses(sphere: Float[Array, "4"]) -> Bool[Array, ""]:
        center = dot(axes, sphere[None, :3])
        return ((center + sphere[3] < low) | (sphere[3] - center < high)).any()

    def mark(bit: Array, marks: Array) -> Array:
        exists = iota(words) * bits + bit < len(box_set.boxes)
        hits = exists & ~vmap_unrolled(misses, take(box_set.spheres, bit))
        return marks | hits.astype(jnp.int32) << bit

    return lax.fori_loop(ZERO, ZERO + bits, mark, jnp.zeros(words, jnp.int32))


def _tree_reduce(combine: Any, array: Float[Array, "*rows rays"]) -> Float[Array, "*rows"]:
    """A tree reduction over rays, whose operations do not wait for each other."""
    while (n := array.shape[-1]) > 1:
        half = combine(array[..., : n // 2], array[..., n // 2 : n // 2 * 2])
        array = jnp.concatenate([half, array[..., -1:]], -1) if n % 2 else half
    return array[..., 0]


def _principal_axes(ends: Float[Array, "2 3 rays"], used: PerRay) -> Float[Array, "3 3"]:
    """The points' approximate principal axes as rows, widest first. Each has length 1 or 0."""

    def total(x: Vectors) -> Array:
        masked = fusion_barrier(jnp.where(jnp.broadcast_to(used, x.shape), x, 0))
        return fusion_barrier(_tree_reduce(jnp.add, masked))

    sums = total(jnp.concatenate([ends[0] + ends[1], jnp.full_like(ends[0, :1], 2)]))
    offsets = ends - (sums[:3] / jnp.maximum(sums[3], 1))[None, :, None]
    spread = total(vmap_unrolled(lambda p: dot(p.T[:, None], p.T[None]), offsets))

    def longest(rows: Array) -> Array:
        sizes = dot(rows, rows)
        row = jnp.where(sizes[1] > sizes[0], rows[1], rows[0])
        return unit(jnp.where(sizes[2] == sizes.max(), rows[2], row))

    def axes(spread: Array) -> Array:
        # Gram-Schmidt on the covariance, scaled so that its squares do not overflow.
        rows = spread / (jnp.abs(spread).max() + 1e-30)
        first = longest(rows)
        second = longest(rows - dot(rows, first[None])[:, None] * first[None])
        return jnp.stack([first, second, unit(jnp.cross(first, second))])

    return unrolled(axes, spread)
