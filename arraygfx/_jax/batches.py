"""A function of one item, run for a batch in parts that fit in memory.

The items of a part run in turn, or in lockstep as `vmap` runs them.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Jaxpr, Literal, jaxprs_in_params
from jaxtyping import Array

from arraygfx._compiling.routines import Mask, chosen, replaced
from arraygfx._jax.kernels import take
from arraygfx._jax.loops import iota

Flat = Callable[[Sequence[Array]], Sequence[Array]]
# The scratch of the items that run together. Fusion makes the true figure several times smaller.
_MOST_BYTES = 1 << 32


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


def in_lockstep(function: Flat, arrays: Sequence[Array]) -> Sequence[Array]:
    """`function` of one item, for many. Each of its loops runs for as long as any item needs.

    Each array has a leading axis of items, which has length 1 if they share it.
    """
    axes = [0 if len(x) > 1 else None for x in arrays]
    given = [x if len(x) > 1 else lax.squeeze(x, [0]) for x in arrays]
    if 0 not in axes:
        return [lax.expand_dims(x, [0]) for x in function(given)]
    return jax.vmap(function, (axes,))(given)


def most_in_lockstep(jaxpr: Jaxpr) -> int:
    """How many items to run together. They would all take every branch of a `switch`."""
    return 1 if _switches(jaxpr) else _MOST_BYTES // max(_peak_bytes(jaxpr), 1)


def _switches(jaxpr: Jaxpr) -> bool:
    return any(
        len(x.params.get("branches", ())) > 2 or any(map(_switches, jaxprs_in_params(x.params)))
        for x in jaxpr.eqns
    )


def _peak_bytes(jaxpr: Jaxpr) -> int:
    """The most that is live at once, if every result is stored."""

    def size(variables: Any) -> int:
        arrays = (x.aval for x in variables if hasattr(x.aval, "size"))
        return sum(x.size * x.dtype.itemsize for x in arrays)

    live = {x for x in jaxpr.outvars if not isinstance(x, Literal)}
    peak = held = size(live)
    for equation in reversed(jaxpr.eqns):
        read = {x for x in equation.invars if not isinstance(x, Literal)} - live
        made = live.intersection(equation.outvars)
        inner = max(map(_peak_bytes, jaxprs_in_params(equation.params)), default=0)
        peak = max(peak, held + size(read) + inner)
        held += size(read) - size(made)
        live |= read
        live -= made
    return peak
