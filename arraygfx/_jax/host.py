"""Functions that run on the host in NumPy, and that JAX can still differentiate.

Outside `jit`, JAX compiles every operation again for each new shape, so packing a scene into tables
or joining blocks into an image would compile for each scene and size. A `HostFunction` is instead
one primitive, which runs in NumPy and supplies its own JVP and VJP.
"""

import abc
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.core import ShapedArray, Tracer
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, DTypeLike

from arraygfx._base.arguments import float_dtype
from arraygfx._compiling.programs import PRECOMPILED, calls_are_precompiled

Arrays = Sequence[np.ndarray]

# XLA reads a NumPy array in place if it starts at a multiple of this many bytes.
_ALIGNMENT = 64


def is_eager(tree: Any) -> bool:
    """Whether a call on `tree` runs immediately: under `grad` perhaps, but not `jit` or `vmap`."""
    if not calls_are_precompiled() or not jax.sharding.get_abstract_mesh().empty:
        return False
    return all(_is_eager(x) for x in jax.tree.leaves(tree) if isinstance(x, Tracer))


def _is_eager(tracer: Tracer) -> bool:
    while isinstance(primal := getattr(tracer, "primal", None), Tracer):  # under a derivative
        tracer = primal
    return not hasattr(tracer, "batch_dim") and jax.typeof(tracer).sharding.mesh.empty


class HostFunction(abc.ABC):
    """A function from float arrays to one float array."""

    shape: tuple[int, ...]  # of the result

    @abc.abstractmethod
    def traced(self, arrays: Sequence[Array]) -> Array:
        """The same function in JAX, for a call that is later batched or compiled."""

    @abc.abstractmethod
    def value(self, arrays: Arrays) -> np.ndarray: ...

    @abc.abstractmethod
    def jvp(self, arrays: Arrays, tangents: Arrays) -> np.ndarray:
        """The Jacobian-vector product."""

    @abc.abstractmethod
    def vjp(self, arrays: Arrays, weights: np.ndarray) -> Arrays:
        """The vector-Jacobian product."""

    def __call__(self, arrays: Sequence[Any]) -> Array:
        return host_call_p.bind(*arrays, function=self, mode="value", count=len(arrays))[0]


def aligned(shape: Sequence[int], dtype: DTypeLike, *, zeroed: bool = True) -> np.ndarray:
    """A new array that can go to the CPU device without a copy."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = (np.zeros if zeroed else np.empty)(size + _ALIGNMENT, np.uint8)
    start = -memory.__array_interface__["data"][0] % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


# `mode` is "value", "jvp" or "vjp". The operands are the function's `count` arrays, followed by the
# tangents of a JVP or the cotangent of a VJP.
host_call_p = Primitive("arraygfx_host_call")
host_call_p.multiple_results = True


@host_call_p.def_abstract_eval
def _result_types(*types: Any, function: HostFunction, mode: str, count: int) -> Any:
    if mode == "vjp":
        return [ShapedArray(t.shape, t.dtype) for t in types[:count]]
    return [ShapedArray(function.shape, float_dtype())]


@host_call_p.def_impl
def _run(*operands: Any, function: HostFunction, mode: str, count: int) -> Any:
    given = list(map(np.asarray, operands))
    arrays, linear = given[:count], given[count:]
    if mode == "vjp":
        return jax.device_put(list(function.vjp(arrays, linear[0])))
    result = function.jvp(arrays, linear) if mode == "jvp" else function.value(arrays)
    return [jax.device_put(result)]


def _traced(*operands: Any, function: HostFunction, mode: str, count: int) -> Any:
    arrays, linear = list(operands[:count]), list(operands[count:])
    if mode == "vjp":
        return jax.vjp(function.traced, arrays)[1](linear[0])[0]
    if mode == "jvp":
        return [jax.jvp(function.traced, (arrays,), (linear,))[1]]
    return [function.traced(arrays)]


def _is_zero(tangent: Any) -> bool:
    return type(tangent) is ad.Zero


def _instantiate_zeros(tangents: Sequence[Any]) -> list[Any]:
    return [np.zeros(t.aval.shape, t.aval.dtype) if _is_zero(t) else t for t in tangents]


def _jvp(operands: Any, tangents: Any, **params: Any) -> Any:
    if params["mode"] == "value":
        out = host_call_p.bind(*operands, *_instantiate_zeros(tangents), **params | {"mode": "jvp"})
        return host_call_p.bind(*operands, **params), out
    count = params["count"]
    if not all(map(_is_zero, tangents[:count])):
        raise NotImplementedError("a render has first derivatives only")
    out = host_call_p.bind(*operands[:count], *_instantiate_zeros(tangents[count:]), **params)
    return host_call_p.bind(*operands, **params), out


def _transpose(cotangents: Any, *operands: Any, mode: str, count: int, **params: Any) -> Any:
    params |= {"mode": {"jvp": "vjp", "vjp": "jvp"}[mode], "count": count}
    found = host_call_p.bind(*operands[:count], *_instantiate_zeros(cotangents), **params)
    wanted = map(ad.is_undefined_primal, operands[count:])
    return [None] * count + [x if want else None for x, want in zip(found, wanted, strict=True)]


def _batch(operands: Any, axes: Any, **params: Any) -> Any:
    results = jax.vmap(lambda *given: _traced(*given, **params), tuple(axes))(*operands)
    return results, [0] * len(results)


PRECOMPILED.add(host_call_p)
ad.primitive_jvps[host_call_p] = _jvp
ad.primitive_transposes[host_call_p] = _transpose
batching.primitive_batchers[host_call_p] = _batch
mlir.register_lowering(host_call_p, mlir.lower_fun(_traced, multiple_results=True))
