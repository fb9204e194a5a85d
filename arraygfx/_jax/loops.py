"""Loop helpers, and two equivalent schedulers: wide for a GPU or TPU, and serial for a CPU."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int

from arraygfx._jax.kernels import cpu_kernel, fusion_barrier, put

State = TypeVar("State")
Indices = Int[Array, " n"]

# Indices are int32 under x64 too.
ZERO: Any = np.int32(0)


def iota(length: int) -> Indices:
    return lax.iota(jnp.int32, length)


def fold_chunks(
    count: Array, size: int, step: Callable[[State, Array, Indices], State], state: State
) -> State:
    """Fold `step(state, first, indices)` over `range(count)`, in chunks of a static `size`.

    The last chunk's indices run past `count`, so `step` must mask them.
    """

    def one_chunk(i: Array, state: State) -> State:
        first = i * size
        return step(state, first, first + iota(size))

    return lax.fori_loop(ZERO, -(-count // size), one_chunk, state)


def segmented_cumsum(values: Array, before: Indices, longest: int, steps: int = 5) -> Array:
    """A segmented cumulative sum: each row, plus the `before` rows that precede it.

    This is Hillis and Steele's scan, with a radix that covers the `longest` segment in `steps`
    passes. On a GPU it is one kernel to compile, where `jnp.cumsum` takes seconds.
    """
    radix = next(n for n in itertools.count(2) if n**steps >= longest)
    before = lax.expand_dims(before, range(1, values.ndim))

    def widen(sums: Array, stride: Array) -> tuple[Array, None]:
        padded, size = jnp.pad(sums, [(len(sums), 0)] + [(0, 0)] * (sums.ndim - 1)), len(sums)
        for shift in (k * stride for k in range(1, radix)):
            row = lax.dynamic_slice_in_dim(padded, size - shift, size, allow_negative_indices=False)
            sums += jnp.where(before >= shift, row, 0)
        return sums, None

    strides = [radix**i for i in range(steps) if 2**i < longest]
    return lax.scan(widen, values, jnp.array(strides, jnp.int32))[0]


class WideLoops:
    """A few large steps, in ordinary array code that runs on any back end."""

    def as_kernel(self, function: Callable[[], State]) -> State:
        """`function()`, as a CPU kernel where that applies. It may scatter only via `scatter`."""
        return function()

    def scatter(self, step: Callable[..., State], state: State, *arrays: Array) -> State:
        """Apply `step`, which uses `add` or `put`, for all rows of `arrays`."""
        return step(state, *arrays)

    def cumsum(self, counts: Indices) -> Indices:
        return segmented_cumsum(counts, iota(len(counts)), len(counts))

    def nonzero(self, wanted: Bool[Array, " n"]) -> tuple[Indices, Indices]:
        """The indices where `wanted` holds, padded with its length; and its cumulative sum."""
        ranks, size = self.cumsum(wanted.astype(jnp.int32)), len(wanted)
        indices = put(jnp.full_like(ranks, size), jnp.where(wanted, ranks - 1, size), iota(size))
        return indices, ranks


class SerialLoops(WideLoops):
    """CPU kernels that loop over data small enough to stay in the cache."""

    def as_kernel(self, function: Callable[[], State]) -> State:
        return cpu_kernel(function)

    def scatter(self, step: Callable[..., State], state: State, *arrays: Array) -> State:
        rows = fusion_barrier(arrays)
        return lax.scan(lambda state, row: (step(state, *row), None), state, rows)[0]

    def cumsum(self, counts: Indices) -> Indices:
        return cpu_kernel(lambda: lax.scan(lambda total, n: (total + n,) * 2, ZERO, counts)[1])
