"""A function of one item, run for a batch in parts that fit in memory."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from arraygfx._kernel import take
from arraygfx._lockstep import Flat
from arraygfx._loops import iota
from arraygfx._routines import Mask, chosen, replaced


class Batch(NamedTuple):
    """The axes of nested `vmap`s, and which of them each operand and result has, in front.

    An operand is shared along an axis that it lacks, and a result is summed along it.
    """

    shape: tuple[int, ...]
    operands: tuple[Mask, ...]
    results: tuple[Mask, ...]

    def within(self, size: int, is_mapped: Sequence[bool]) -> "Batch":
        """With one more axis, outermost."""
        operands = zip(is_mapped, self.operands, strict=True)
        return Batch(
            (size, *self.shape),
            tuple((mapped, *axes) for mapped, axes in operands),
            tuple((True, *axes) for axes in self.results),
        )

    def shape_of(self, axes: Mask) -> tuple[int, ...]:
        return tuple(chosen(self.shape, axes))


def in_parts(
    many: Flat, most: int, batch: Batch, arrays: Sequence[Array], like: Sequence[Any]
) -> list[Array]:
    """The batch's results, from even parts of at `most` so many items. One item's are `like`.

    `many` takes and gives arrays with a leading axis, of the part's length or else of 1.
    """
    if not (count := math.prod(batch.shape)):
        pairs = zip(like, batch.results, strict=True)
        return [jnp.zeros(batch.shape_of(axes) + x.shape, x.dtype) for x, axes in pairs]
    parts = -(-count // most)
    items = iota(parts * -(-count // parts)).reshape(parts, -1)
    is_total = [not any(axes) for axes in batch.results]

    def index_of(axes: Mask, items: Array) -> Array:
        """The last part is filled up with copies of the last item."""
        places = jnp.unravel_index(jnp.minimum(items, count - 1), batch.shape)
        return jnp.ravel_multi_index(tuple(chosen(places, axes)), batch.shape_of(axes), mode="clip")

    def rows(array: Array, axes: Mask, indices: dict[Mask, Array]) -> Array:
        array = array.reshape(math.prod(batch.shape_of(axes)), *array.shape[sum(axes) :])
        if len(array) == 1 or (parts == 1 and len(array) == count):
            return array
        index = indices[axes]
        return take(array, index) if len(index) > 1 else take(array, index.squeeze())[None]

    def is_real(array: Array, items: Array) -> Array:
        return lax.expand_dims(items < count, range(1, array.ndim))

    def one_part(totals: list[Array], items: Array) -> tuple[list[Array], list[Array]]:
        indices = {axes: index_of(axes, items) for axes in sorted(set(batch.operands)) if any(axes)}
        results = many([rows(*pair, indices) for pair in zip(arrays, batch.operands, strict=True)])
        results = [jnp.broadcast_to(x, (len(items), *x.shape[1:])) for x in results]
        own = (x.sum(0, where=is_real(x, items)) for x in chosen(results, is_total))
        return list(map(jnp.add, totals, own)), chosen(results, np.logical_not(is_total))

    def unflattened(array: Array, axes: Mask) -> Array:
        array = lax.collapse(array, 0, 2)[:count].reshape(batch.shape + array.shape[2:])
        return array if all(axes) else array.sum(np.flatnonzero(np.logical_not(axes)).tolist())

    zeros = [jnp.zeros(x.shape, x.dtype) for x in chosen(like, is_total)]
    totals, stacks = lax.scan(one_part, zeros, items, unroll=parts == 1)
    stacks = list(map(unflattened, stacks, filter(any, batch.results)))
    return replaced(replaced(like, is_total, totals), np.logical_not(is_total), stacks)
