"""Helpers that make XLA compile a loop nest into one tight function on a CPU: a CPU kernel."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import ClosedJaxpr, Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

from arraygfx._base.arrays import where
from arraygfx._jax.outlining import outlined


def cpu_kernel(function: Callable[[], Any]) -> Any:
    """`function()`, compiled as one CPU kernel, including its loops.

    XLA's CPU runtime otherwise dispatches each operation of each iteration separately. This sets
    the attribute that XLA itself puts on small loops, so it changes only the speed. `function` may
    not scatter, sort or call a library, and may not be transformed afterwards.
    """
    traced, like = jax.make_jaxpr(function, return_shape=True)()
    call = outlined if jax.__version_info__ >= (0, 12, 1) else _one_call
    return jax.tree.unflatten(jax.tree.structure(like), call(traced))


def _one_call(traced: ClosedJaxpr) -> list[Array]:
    def run(inputs: list[Array]) -> list[Array]:
        return jax.core.eval_jaxpr(traced.jaxpr, _marked(_barrier(inputs)))

    # XLA aborts if such a function has an input that nothing uses. The inner barrier uses each
    # one, and the outer keeps XLA from putting a constant in an input's place.
    inputs = lax.optimization_barrier([jnp.asarray(array) for array in traced.consts])
    return _marked(jax.jit(run)(inputs), xla_cpu_small_call="true")


# `jnp.minimum` and `maximum` propagate NaN from either argument, which takes several instructions
# on x86. These take one, and propagate NaN from `a` only.


def fast_min(a: Any, b: Any) -> Array:
    return where(b < a, b, a)


def fast_max(a: Any, b: Any) -> Array:
    return where(b > a, b, a)


def clamp(x: Any, low: Any, high: Any) -> Array:
    return fast_min(fast_max(x, low), high)


def without_masked_store(x: Array) -> Array:
    """`x`, for a loop carry that is a select between its old value and a new one.

    LLVM would otherwise store only the changed SIMD lanes, with a masked store that is slow on AMD
    processors. This adds a zero that XLA cannot see, so -0 becomes 0.
    """
    return x + lax.optimization_barrier(jnp.zeros((), x.dtype))


def take(array: Array, index: Array) -> Array:
    """`array[index]`, for indices that are not negative; those past the end are clipped."""
    if not array.size:
        return jnp.zeros(index.shape + array.shape[1:], array.dtype)
    if index.ndim == 0:
        return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)
    return array.at[index].get(mode="clip", wrap_negative_indices=False)


def put(array: Array, index: Array, value: Any) -> Array:
    """`array` with `array[index] = value`. In an array of indices, any past the end is dropped."""
    value = jnp.broadcast_to(value, index.shape + array.shape[1:]).astype(array.dtype)
    if index.ndim == 0:
        return lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)
    return array.at[index].set(value, mode="drop", wrap_negative_indices=False)


def add(array: Array, index: Array, value: Array) -> Array:
    """`array` with `array[index] += value`. In an array, indices may repeat or pass the end."""
    if index.ndim == 0:
        return put(array, index, take(array, index) + value)
    return array.at[index].add(value, mode="drop", wrap_negative_indices=False)


def fusion_barrier(tree: Any) -> Any:
    """`tree`, computed once here, where XLA would otherwise fuse the work into each use.

    It applies to tangents and cotangents too. On a GPU or TPU it does nothing.
    """
    return jax.tree.map(_barrier_p.bind, tree)


_barrier_p = Primitive("arraygfx_fusion_barrier")
_barrier_p.def_impl(lambda array: array)
_barrier_p.def_abstract_eval(lambda array: array)
ad.deflinear2(_barrier_p, lambda cotangent, _: [_barrier_p.bind(cotangent)])
batching.defvectorized(_barrier_p)
mlir.register_lowering(_barrier_p, lambda _, array: [array])
# XLA's CPU back end ignores an optimization barrier when it fuses, but not a call.
_barrier = jax.jit(lax.optimization_barrier)
mlir.register_lowering(
    _barrier_p,
    mlir.lower_fun(lambda x: _marked(_barrier(x)), multiple_results=False),
    platform="cpu",
)


def _marked(results: Any, **attributes: str) -> Any:
    """Sets XLA attributes on the call that produced `results`, and keeps it from being inlined."""
    arrays, tree = jax.tree.flatten(results)
    # An attribute goes on the operation that produced the value, which is the call.
    arrays[0] = set_xla_metadata(arrays[0], inlineable="false", **attributes)
    return jax.tree.unflatten(tree, arrays)
