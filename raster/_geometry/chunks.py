"""Maps a function over a padded table, skipping the padding, so that small pictures stay cheap."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

from arraygfx._jax.loops import ZERO

# Takes an array and its row axis, and gives the current chunk of rows.
SliceRows = Callable[[Array, int], Array]
# Takes `function(slice_rows, *inputs)`, the row axis of each of its results, and the inputs.
RowMap = Callable[..., Any]

_CHUNKS = 16


def all_rows(function: Callable[..., Any], axes: Any, *inputs: Array) -> Any:
    return function(lambda array, axis: array, *inputs)


def used_rows(is_used: Bool[Array, " rows"]) -> RowMap:
    """Maps over the used rows, which come first; the rest give zeros. It has a VJP but no JVP."""
    size = len(is_used) // _CHUNKS
    chunks = is_used[::size].sum(dtype=jnp.int32)

    def slice_rows(i: Array, array: Array, axis: int) -> Array:
        return lax.dynamic_slice_in_dim(array, i * size, size, axis)

    def mapped(function: Callable[..., Any], axes: Any, *inputs: Array) -> Any:
        def chunk(i: Array, *inputs: Array) -> Any:
            return function(functools.partial(slice_rows, i), *inputs)

        @jax.custom_vjp
        def run(*inputs: Array) -> Any:
            def step(i: Array, results: Any) -> Any:
                def store(whole: Array, part: Array, axis: int) -> Array:
                    return lax.dynamic_update_slice_in_dim(whole, part, i * size, axis)

                return jax.tree.map(store, results, chunk(i, *inputs), axes)

            like = jax.eval_shape(functools.partial(all_rows, function, axes), *inputs)
            return lax.fori_loop(ZERO, chunks, step, jax.tree.map(jnp.zeros_like, like))

        def vjp(inputs: Any, cotangent: Any) -> Any:
            def step(i: Array, totals: Any) -> Any:
                own = jax.tree.map(functools.partial(slice_rows, i), cotangent, axes)
                parts = jax.vjp(functools.partial(chunk, i), *inputs)[1](own)
                return jax.tree.map(jnp.add, totals, parts)

            return lax.fori_loop(ZERO, chunks, step, jax.tree.map(jnp.zeros_like, inputs))

        run.defvjp(lambda *inputs: (run(*inputs), inputs), vjp)
        return run(*inputs)

    return mapped
