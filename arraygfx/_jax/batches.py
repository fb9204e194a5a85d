"""Runs a function of one item over a batch, in chunks that fit in memory.

The items of a chunk run in lockstep, as under `vmap`. A chunk may be a single item.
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

from arraygfx._compiling.routines import Flags, select, substitute
from arraygfx._jax.kernels import take
from arraygfx._jax.loops import iota

FlatFunction = Callable[[Sequence[Array]], Sequence[Array]]
# Limits a chunk's estimated temporary memory. Fusion makes the real use several times smaller.
_MAX_BYTES = 1 << 32


class Batch(NamedTuple):
    """The axes of nested `vmap`s, and which of them each operand and result has as leading axes.

    An operand is shared along an axis that it lacks, and a result is summed along it.
    """

    shape: tuple[int, ...]
    operands: tuple[Flags, ...]
    results: tuple[Flags, ...]

    def with_outer_axis(self, size: int, is_mapped: Sequence[bool]) -> "Batch":
        operands = zip(is_mapped, self.operands, strict=True)
        return Batch(
            (size, *self.shape),
            tuple((mapped, *axes) for mapped, axes in operands),
            tuple((True, *axes) for axes in self.results),
        )

    def shape_of(self, axes: Flags) -> tuple[int, ...]:
        return tuple(select(self.shape, axes))


def map_in_chunks(
    run: FlatFunction, max_items: int, batch: Batch, arrays: Sequence[Array], like: Sequence[Any]
) -> list[Array]:
    """Runs the batch in equal chunks of at most `max_items`. `like` is one item's results.

    `run` takes and returns arrays whose leading axis is the chunk's length, or 1 if shared.
    """
    if not (count := math.prod(batch.shape)):
        pairs = zip(like, batch.results, strict=True)
        return [jnp.zeros(batch.shape_of(axes) + x.shape, x.dtype) for x, axes in pairs]
    chunks = -(-count // max_items)
    items = iota(chunks * -(-count // chunks)).reshape(chunks, -1)
    is_total = [not any(axes) for axes in batch.results]

    def index_of(axes: Flags, items: Array) -> Array:
        """Each item's row in an array with these `axes`. The last item pads the last chunk."""
        position = jnp.unravel_index(jnp.minimum(items, count - 1), batch.shape)
        position = tuple(select(position, axes))
        return jnp.ravel_multi_index(position, batch.shape_of(axes), mode="clip")

    def chunk_of(array: Array, axes: Flags, indices: dict[Flags, Array]) -> Array:
        array = array.reshape(math.prod(batch.shape_of(axes)), *array.shape[sum(axes) :])
        if len(array) == 1 or (chunks == 1 and len(array) == count):
            return array
        index = indices[axes]
        return take(array, index) if len(index) > 1 else take(array, index.squeeze())[None]

    def is_real(array: Array, items: Array) -> Array:
        return lax.expand_dims(items < count, range(1, array.ndim))

    def one_chunk(totals: list[Array], items: Array) -> tuple[list[Array], list[Array]]:
        indices = {axes: index_of(axes, items) for axes in sorted(set(batch.operands)) if any(axes)}
        operands = [chunk_of(*pair, indices) for pair in zip(arrays, batch.operands, strict=True)]
        results = [jnp.broadcast_to(x, (len(items), *x.shape[1:])) for x in run(operands)]
        sums = (x.sum(0, where=is_real(x, items)) for x in select(results, is_total))
        return list(map(jnp.add, totals, sums)), select(results, np.logical_not(is_total))

    def unflattened(array: Array, axes: Flags) -> Array:
        array = lax.collapse(array, 0, 2)[:count].reshape(batch.shape + array.shape[2:])
        return array if all(axes) else array.sum(np.flatnonzero(np.logical_not(axes)).tolist())

    zeros = [jnp.zeros(x.shape, x.dtype) for x in select(like, is_total)]
    totals, stacked = lax.scan(one_chunk, zeros, items, unroll=chunks == 1)
    stacked = list(map(unflattened, stacked, filter(any, batch.results)))
    return substitute(substitute(like, is_total, totals), np.logical_not(is_total), stacked)


def in_lockstep(function: FlatFunction, arrays: Sequence[Array]) -> Sequence[Array]:
    """`vmap` of `function`, whose loops therefore run until the slowest item is done.

    Each array has a leading axis of items, of length 1 if they all share it.
    """
    axes = [0 if len(x) > 1 else None for x in arrays]
    given = [x if len(x) > 1 else lax.squeeze(x, [0]) for x in arrays]
    if 0 not in axes:
        return [lax.expand_dims(x, [0]) for x in function(given)]
    return jax.vmap(function, (axes,))(given)


def max_lockstep_items(jaxpr: Jaxpr) -> int:
    """How many items to run together. Only one with a `switch`, as `vmap` runs every branch."""
    return 1 if _has_switch(jaxpr) else _MAX_BYTES // max(_peak_bytes(jaxpr), 1)


def _has_switch(jaxpr: Jaxpr) -> bool:
    return any(
        len(x.params.get("branches", ())) > 2 or any(map(_has_switch, jaxprs_in_params(x.params)))
        for x in jaxpr.eqns
    )


def _peak_bytes(jaxpr: Jaxpr) -> int:
    """The peak size of the live values, assuming no fusion."""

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
