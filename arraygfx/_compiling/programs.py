"""`program`: the renderers' `jit`, whose compiled code outlives the process.

An eager call runs a cached executable. Under `grad`, `jvp` or `vmap`, a call is one opaque
primitive, whose rules call other cached executables. Under a user's `jit` it is a nested `jit`.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.core import ShapedArray
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from arraygfx._base.jax_state import is_debugging, is_staging, is_tracing, is_vmapping
from arraygfx._compiling import routines
from arraygfx._compiling.batch_sizes import is_reusing_batch_sizes, pad_batch, size_to_run
from arraygfx._compiling.executables import specialized
from arraygfx._compiling.routines import Arguments, Routine, T, is_inexact, select, substitute

Types = tuple[ShapedArray, ...]

_calls_are_opaque = contextvars.ContextVar("calls_are_opaque", default=False)


def program(function: Callable[Arguments, T]) -> Callable[Arguments, T]:
    """Compiles `function`. Arrays in its arguments are traced, and all other leaves are static."""
    inline = routines.bounded_jit(function)

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> T:
        arrays, arguments = routines.split_arrays((args, kwargs))
        routine = routines.Call(function, arguments)
        if not is_debugging():
            if not is_tracing():
                code = specialized(routine, arrays)
                return code.signature().static.combine(code(*arrays))
            if calls_are_precompiled() and are_unsharded(map(jax.typeof, arrays)):
                with opaque_calls(False):
                    types, static, is_closed = specialized(routine, arrays).signature()
                    if is_closed and are_unsharded(types):
                        return static.combine(_bind(routine, arrays, types))
        with opaque_calls(False):
            return inline(*args, **kwargs)

    return call


def program_in_batches(function: Callable[Arguments, T]) -> Callable[Arguments, T]:
    """`program` under a `vmap` whose batch may be padded; otherwise `bounded_jit`."""
    inline, separate = routines.bounded_jit(function), program(function)

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> T:
        return (separate if is_reusing_batch_sizes() and is_vmapping() else inline)(*args, **kwargs)

    return call


@contextlib.contextmanager
def opaque_calls(enabled: bool = True) -> Iterator[None]:
    """Within this, a jaxpr records each program as one `program_call`, without its body."""
    token = _calls_are_opaque.set(enabled)
    try:
        yield
    finally:
        _calls_are_opaque.reset(token)


def calls_are_precompiled() -> bool:
    """Whether a `PRECOMPILED` primitive bound here will run its own code, and not be lowered."""
    return _calls_are_opaque.get() or not is_staging()


def are_unsharded(types: Any) -> bool:
    """Whether no mesh is involved, and no shape is symbolic."""
    return jax.sharding.get_abstract_mesh().empty and all(
        t.sharding.mesh.empty and all(isinstance(n, int) for n in t.shape) for t in types
    )


# Parameters: the `routine`, and the `types` of its results.
program_call = Primitive("arraygfx_program")
program_call.multiple_results = True
program_call.def_abstract_eval(lambda *_, routine, types: types)

# Primitives that run their own code, so that `piecewise` does not compile them into its pieces.
PRECOMPILED = {program_call}


def _bind(routine: Routine, arrays: Sequence[Any], types: Types | None = None) -> Sequence[Any]:
    with opaque_calls(False):
        if not are_unsharded(map(jax.typeof, arrays)):
            return _inlined(*arrays, routine=routine)
        types = specialized(routine, arrays).signature().types if types is None else types
        return program_call.bind(*arrays, routine=routine, types=types)


def _inlined(*arrays: Any, routine: Routine, **_: Any) -> Sequence[Any]:
    return routines.jitted(routine)(*arrays).arrays


@program_call.def_impl
def _run(*arrays: Any, routine: Routine, types: Types) -> Sequence[Any]:
    return specialized(routine, arrays)(*arrays)


def _jvp(arrays: Any, tangents: Any, *, routine: Routine, types: Types) -> Any:
    varied = tuple(type(tangent) is not ad.Zero for tangent in tangents)
    outputs = _bind(routines.Forward(routine, varied), arrays)
    results, residuals = outputs[: len(types)], outputs[len(types) :]
    is_float = list(map(is_inexact, types))
    given = [*arrays, *residuals, *map(_strong, select(tangents, varied))]
    out = _bind(routines.Tangent(routine, varied), given, tuple(select(types, is_float)))
    return results, substitute([ad.Zero(t.to_tangent_aval()) for t in types], is_float, out)


def _transpose(cotangents: Any, *arrays: Any, routine: Routine, types: Types) -> Any:
    is_linear = list(map(ad.is_undefined_primal, arrays))
    linear = tuple(x.aval if ad.is_undefined_primal(x) else None for x in arrays)
    given = [x for x in arrays if not ad.is_undefined_primal(x)]
    given += [_strong(ad.instantiate_zeros(cotangent)) for cotangent in cotangents]
    out = _bind(routines.Transposed(routine, linear), given, tuple(select(linear, is_linear)))
    return substitute([None] * len(arrays), is_linear, out)


def _batch(arrays: Any, axes: Any, *, routine: Routine, types: Types) -> Any:
    pairs = list(zip(arrays, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    given = [x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in pairs]
    routine = routines.Batched(routine, tuple(None if axis is None else 0 for axis in axes))
    is_mapped = [axis is not None for axis in axes]
    item_shapes = tuple(x.shape[mapped:] for x, mapped in zip(given, is_mapped, strict=True))
    length = size_to_run((routine, item_shapes), size)
    given = substitute(given, is_mapped, [pad_batch(x, length) for x in select(given, is_mapped)])
    batched = tuple(ShapedArray((length, *t.shape), t.dtype, t.weak_type) for t in types)
    results = [x[:size] if length > size else x for x in _bind(routine, given, batched)]
    return results, [0] * len(types)


def _strong(array: Any) -> Any:
    """Drops a weak type, which would select a different executable."""
    return jnp.asarray(array, jax.typeof(array).dtype) if jax.typeof(array).weak_type else array


ad.primitive_jvps[program_call] = _jvp
ad.primitive_transposes[program_call] = _transpose
batching.primitive_batchers[program_call] = _batch
mlir.register_lowering(program_call, mlir.lower_fun(_inlined, multiple_results=True))
