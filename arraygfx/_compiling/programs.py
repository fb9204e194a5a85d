"""`program`: `jit` for the renderers, whose compiled code outlives the process.

A plain call runs a cached executable. Under `grad`, `jvp` or `vmap`, a call is one opaque
primitive, whose rules are calls of other cached executables. Under a user's `jit` it is `jit`.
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

from arraygfx._base.jax_state import is_debugging, is_mapping, is_staging, is_tracing
from arraygfx._compiling.batch_sizes import is_reusing, padded, size_to_run
from arraygfx._compiling.executables import specialized
from arraygfx._compiling.routines import (
    Arguments,
    Batched,
    Call,
    Forward,
    Result,
    Routine,
    Tangent,
    Transposed,
    bounded_jit,
    chosen,
    is_inexact,
    jitted,
    replaced,
    split,
)

Types = tuple[ShapedArray, ...]

_keeps_calls = contextvars.ContextVar("keeps_calls", default=False)


def program(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """`function`, compiled. Arrays in its arguments are data, and all else chooses the program."""
    inline = bounded_jit(function)

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        arrays, arguments = split((args, kwargs))
        routine = Call(function, arguments)
        if not is_debugging():
            if not is_tracing():
                code = specialized(routine, arrays)
                return code.signature().layout.filled(code(*arrays))
            if calls_run_apart() and are_unsharded(map(jax.typeof, arrays)):
                with keeping_calls(False):
                    types, layout, is_closed = specialized(routine, arrays).signature()
                    if is_closed and are_unsharded(types):
                        return layout.filled(_bind(routine, arrays, types))
        with keeping_calls(False):
            return inline(*args, **kwargs)

    return call


def program_in_batches(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """`bounded_jit`; or `program`, for a batch whose code a smaller one may reuse."""
    inline, apart = bounded_jit(function), program(function)

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return (apart if is_reusing() and is_mapping() else inline)(*args, **kwargs)

    return call


@contextlib.contextmanager
def keeping_calls(keep: bool = True) -> Iterator[None]:
    """Within this, a jaxpr records a program as one `program_call`, without tracing its body."""
    token = _keeps_calls.set(keep)
    try:
        yield
    finally:
        _keeps_calls.reset(token)


def calls_run_apart() -> bool:
    """Whether a primitive in `RUN_APART`, if bound here, will run by itself and not be lowered."""
    return _keeps_calls.get() or not is_staging()


def are_unsharded(types: Any) -> bool:
    """Whether shapes are known numbers, and no mesh of devices is involved."""
    return jax.sharding.get_abstract_mesh().empty and all(
        t.sharding.mesh.empty and all(isinstance(n, int) for n in t.shape) for t in types
    )


# Parameters: the `routine`, and the `types` of its results.
program_call = Primitive("arraygfx_program")
program_call.multiple_results = True
program_call.def_abstract_eval(lambda *_, routine, types: types)

# The primitives that have compiled code of their own, which `piecewise` leaves out of its pieces.
RUN_APART = {program_call}


def _bind(routine: Routine, arrays: Sequence[Any], types: Types | None = None) -> Sequence[Any]:
    with keeping_calls(False):
        if not are_unsharded(map(jax.typeof, arrays)):
            return _inlined(*arrays, routine=routine)
        types = specialized(routine, arrays).signature().types if types is None else types
        return program_call.bind(*arrays, routine=routine, types=types)


def _inlined(*arrays: Any, routine: Routine, **_: Any) -> Sequence[Any]:
    return jitted(routine)(*arrays).arrays


@program_call.def_impl
def _run(*arrays: Any, routine: Routine, types: Types) -> Sequence[Any]:
    return specialized(routine, arrays)(*arrays)


def _jvp(arrays: Any, tangents: Any, *, routine: Routine, types: Types) -> Any:
    varied = tuple(type(tangent) is not ad.Zero for tangent in tangents)
    found = _bind(Forward(routine, varied), arrays)
    results, residuals = found[: len(types)], found[len(types) :]
    is_float = list(map(is_inexact, types))
    given = [*arrays, *residuals, *map(_strong, chosen(tangents, varied))]
    moved = _bind(Tangent(routine, varied), given, tuple(chosen(types, is_float)))
    return results, replaced([ad.Zero(t.to_tangent_aval()) for t in types], is_float, moved)


def _transpose(cotangents: Any, *arrays: Any, routine: Routine, types: Types) -> Any:
    is_linear = list(map(ad.is_undefined_primal, arrays))
    linear = tuple(x.aval if ad.is_undefined_primal(x) else None for x in arrays)
    given = [x for x in arrays if not ad.is_undefined_primal(x)]
    given += [_strong(ad.instantiate_zeros(cotangent)) for cotangent in cotangents]
    pulled = _bind(Transposed(routine, linear), given, tuple(chosen(linear, is_linear)))
    return replaced([None] * len(arrays), is_linear, pulled)


def _batch(arrays: Any, axes: Any, *, routine: Routine, types: Types) -> Any:
    size = next(x.shape[axis] for x, axis in zip(arrays, axes, strict=True) if axis is not None)
    given = [
        x if axis is None else jnp.moveaxis(x, axis, 0)
        for x, axis in zip(arrays, axes, strict=True)
    ]
    routine = Batched(routine, tuple(None if axis is None else 0 for axis in axes))
    is_mapped = [axis is not None for axis in axes]
    items = tuple(x.shape[mapped:] for x, mapped in zip(given, is_mapped, strict=True))
    length = size_to_run((routine, items), size)
    given = replaced(given, is_mapped, [padded(x, length) for x in chosen(given, is_mapped)])
    batched = tuple(ShapedArray((length, *t.shape), t.dtype, t.weak_type) for t in types)
    results = [x[:size] if length > size else x for x in _bind(routine, given, batched)]
    return results, [0] * len(types)


def _strong(array: Any) -> Any:
    """Without a weak type, which would choose another program."""
    return jnp.asarray(array, jax.typeof(array).dtype) if jax.typeof(array).weak_type else array


ad.primitive_jvps[program_call] = _jvp
ad.primitive_transposes[program_call] = _transpose
batching.primitive_batchers[program_call] = _batch
mlir.register_lowering(program_call, mlir.lower_fun(_inlined, multiple_results=True))
