"""Work on a padded table that skips the padding, so that a small picture pays for few rows."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

from arraygfx._jax.loops import ZERO

# Takes an array and its axis of rows, and gives the rows in hand.
Cut = Callable[[Array, int], Array]
# Takes `function(cut, *inputs)`, the axis of rows in each of its results, and the inputs.
RowMap = Callable[..., Any]

_CHUNKS = 16


def all_rows(function: Callable[..., Any], axes: Any, *inputs: Array) -> Any:
    return function(lambda array, axis: array, *inputs)


def used_rows(is_used: Bool[Array, " rows"]) -> RowMap:
    """Used rows come first, and results are zero past them. It has a VJP, but no JVP."""
    size = len(is_used) // _CHUNKS
    chunks = is_used[::size].sum(dtype=jnp.int32)

    def cut(i: Array, array: Array, axis: int) -> Array:
        return lax.dynamic_slice_in_dim(array, i * size, size, axis)

    def mapped(function: Callable[..., Any], axes: Any, *inputs: Array) -> Any:
        def chunk(i: Array, *inputs: Array) -> Any:
            return function(functools.partial(cut, i), *inputs)

        @jax.custom_vjp
        def run(*inputs: Array) -> Any:
            def step(i: Array, results: Any) -> Any:
                def store(whole: Array, part: Array, axis: int) -> Array:
                    return lax.dynamic_update_slice_in_dim(whole, part, i * size, axis)

                return jax.tree.map(store, results, chunk(i, *inputs), axes)

            like = jax.eval_shape(functools.partial(all_rows, function, axes), *inputs)
            return lax.fori_loop(ZERO, chunks, step, jax.tree.map(jnp.zeros_like, like))

        def pull(inputs: Any, weights: Any) -> Any:
            def step(i: Array, totals: Any) -> Any:
                own = jax.tree.map(functools.partial(cut, i), weights, axes)
                parts = jax.vjp(functools.partial(chunk, i), *inputs)[1](own)
                return jax.tree.map(jnp.add, totals, parts)

            return lax.fori_loop(ZERO, chunks, step, jax.tree.map(jnp.zeros_like, inputs))

        run.defvjp(lambda *inputs: (run(*inputs), inputs), pull)
        return run(*inputs)

    return mapped
