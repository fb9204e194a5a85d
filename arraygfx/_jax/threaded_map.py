"""`lax.map` on every core of a CPU, inside a program compiled for one device.

XLA runs a CPU kernel on one core. A device for each core would need collectives, which abort the
process when one core is a minute late. So the program calls back to the host, whose threads each
run a compiled routine on one item at a time. The JVP, transpose and batching rules map the
corresponding derived routine in the same way.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.core import ShapedArray
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, PyTree

from arraygfx._base.jax_state import can_call_back, private_cpu
from arraygfx._compiling import routines
from arraygfx._compiling.batch_sizes import pad_batch
from arraygfx._compiling.executables import Specialized, specialized
from arraygfx._compiling.programs import are_unsharded, opaque_calls
from arraygfx._compiling.routines import Flags, Routine, is_inexact, select, substitute
from arraygfx._jax.threads import share_out


def threaded_map(function: Callable[[PyTree, Array], PyTree], common: PyTree, items: Array) -> Any:
    """`function(common, item)` for each item, stacked. It must close over no traced value."""
    arrays, arguments = routines.split_arrays(((common, items), {}))
    routine, mapped = routines.Call(function, arguments), (False,) * (len(arrays) - 1) + (True,)
    with opaque_calls(False):
        static = _for_one_item(routine, arrays, mapped).signature().static
    return static.combine(_bind(routine, arrays, mapped))


# Parameters: the `routine`, which operands are `mapped` along their first axis, and the `types` of
# its stacked results.
_threaded = Primitive("arraygfx_threaded_map")
_threaded.multiple_results = True
_threaded.def_abstract_eval(lambda *_, routine, mapped, types: types)


def _for_one_item(routine: Routine, arrays: Sequence[Any], mapped: Flags) -> Specialized:
    pairs = zip(map(jax.typeof, arrays), mapped, strict=True)
    items = [jax.ShapeDtypeStruct(t.shape[m:], t.dtype, weak_type=t.weak_type) for t, m in pairs]
    return specialized(routine, items)


def _bind(routine: Routine, arrays: Sequence[Any], mapped: Flags) -> Sequence[Any]:
    with opaque_calls(False):
        if not are_unsharded(map(jax.typeof, arrays)):
            return _serially(*arrays, routine=routine, mapped=mapped)
        count = len(select(arrays, mapped)[0])
        results = _for_one_item(routine, arrays, mapped).signature().types
        types = tuple(ShapedArray((count, *t.shape), t.dtype, t.weak_type) for t in results)
        return _threaded.bind(*arrays, routine=routine, mapped=mapped, types=types)


@_threaded.def_impl
def _serially(*arrays: Any, routine: Routine, mapped: Flags, **_: Any) -> Sequence[Any]:
    def one(item: list[Any]) -> list[Any]:
        return routines.jitted(routine)(*substitute(arrays, mapped, item)).arrays

    return lax.map(one, select(arrays, mapped))


def _on_threads(*arrays: Any, routine: Routine, mapped: Flags, types: Any) -> Sequence[Any]:
    # XLA may run the callback on one of its own threads, so the items must not wait for those.
    run = _for_one_item(routine, arrays, mapped).executable((private_cpu(),) * len(arrays))
    is_x64 = jax.enable_x64.value

    def callback(_: Any, outputs: Sequence[Any], *inputs: Any) -> None:
        given, stacked = list(map(np.asarray, inputs)), list(map(np.asarray, outputs))

        def one(i: int) -> None:
            with jax.enable_x64(is_x64):
                results = run(*[x[i, ...] if m else x for x, m in zip(given, mapped, strict=True)])
            for output, result in zip(stacked, results, strict=True):
                output[i] = result

        share_out(one, len(stacked[0]))

    return buffer_callback(callback, list(types))(*arrays)


def _lower_for_cpu(context: Any, *arrays: Any, **params: Any) -> Any:
    function = _on_threads if can_call_back(context) else _serially
    return mlir.lower_fun(function, multiple_results=True)(context, *arrays, **params)


def _jvp(arrays: Any, tangents: Any, *, routine: Routine, mapped: Flags, types: Any) -> Any:
    varied = tuple(type(tangent) is not ad.Zero for tangent in tangents)
    found = _bind(routines.Forward(routine, varied), arrays, mapped)
    results, residuals = found[: len(types)], found[len(types) :]
    given = [*arrays, *residuals, *select(tangents, varied)]
    mapped = (*mapped, *[True] * len(residuals), *select(mapped, varied))
    out = _bind(routines.Tangent(routine, varied), given, mapped)
    zeros = [ad.Zero(t.to_tangent_aval()) for t in types]
    return results, substitute(zeros, map(is_inexact, types), out)


def _transpose(cotangents: Any, *arrays: Any, routine: Routine, mapped: Flags, types: Any) -> Any:
    is_linear = list(map(ad.is_undefined_primal, arrays))
    is_fixed = [not x for x in is_linear]
    linear = tuple(
        None if fixed else ShapedArray(x.aval.shape[m:], x.aval.dtype, x.aval.weak_type)
        for x, m, fixed in zip(arrays, mapped, is_fixed, strict=True)
    )
    given = [*select(arrays, is_fixed), *map(ad.instantiate_zeros, cotangents)]
    given_mapped = (*select(mapped, is_fixed), *[True] * len(cotangents))
    out = _bind(routines.Transposed(routine, linear), given, given_mapped)
    totals = (x if m else x.sum(0) for x, m in zip(out, select(mapped, is_linear), strict=True))
    return substitute([None] * len(arrays), is_linear, totals)


def _batch(arrays: Any, axes: Any, *, routine: Routine, mapped: Flags, types: Any) -> Any:
    moved = [
        x if axis is None else jnp.moveaxis(x, axis, int(m))
        for x, axis, m in zip(arrays, axes, mapped, strict=True)
    ]
    batched = routines.Batched(routine, tuple(None if axis is None else 0 for axis in axes))
    count = len(select(moved, mapped)[0])
    size = next(x.shape[axis] for x, axis in zip(arrays, axes, strict=True) if axis is not None)
    # A small image has fewer bands than there are cores, so its batch is split as well.
    if (splits := min(jax.local_device_count("cpu") // count, size)) < 2:
        return _bind(batched, moved, mapped), [1] * len(types)
    length = -(-size // splits)

    def split_batch(array: Array, axis: int | None, is_mapped: bool) -> Array:
        if axis is None:
            return array.repeat(splits, 0) if is_mapped else array
        array = array if is_mapped else jnp.broadcast_to(array, (count, *array.shape))
        array = jax.vmap(lambda items: pad_batch(items, splits * length))(array)
        return array.reshape(count * splits, length, *array.shape[2:])

    now_mapped = tuple(m or axis is not None for m, axis in zip(mapped, axes, strict=True))
    results = _bind(batched, list(map(split_batch, moved, axes, mapped)), now_mapped)
    joined = [x.reshape(count, splits * length, *x.shape[2:])[:, :size] for x in results]
    return joined, [1] * len(types)


ad.primitive_jvps[_threaded] = _jvp
ad.primitive_transposes[_threaded] = _transpose
batching.primitive_batchers[_threaded] = _batch
mlir.register_lowering(_threaded, mlir.lower_fun(_serially, multiple_results=True))
mlir.register_lowering(_threaded, _lower_for_cpu, platform="cpu")
