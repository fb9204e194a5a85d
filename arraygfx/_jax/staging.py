"""Loops whose length depends on the data, and that still support `grad`, `jvp` and `vmap`.

JAX cannot transpose a `while_loop`. So a renderer supplies its value, its JVP and its VJP as three
functions, and one opaque primitive runs whichever is needed. Transposing the primitive swaps the
JVP and the VJP, and batching it only records the new axis. A function is not traced until it is
lowered, so it knows the platform (`on_cpu`), which also decides how many items run together.
"""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive, jaxpr_as_fun
from jax.interpreters import ad, batching, mlir

from arraygfx._base.jax_state import standard_promotion
from arraygfx._jax import batches
from arraygfx._jax.batches import Batch, FlatFunction
from arraygfx._jax.sharding import Tree, map_sharded

# The most array elements in the operands and results of one chunk of a batch.
_CHUNK_ON_CPU, _CHUNK_ON_ACCELERATOR = 1 << 22, 1 << 27


# Given for a function that handles a batch itself: from `on_cpu` to the most items that it takes.
# Its arrays then have a leading axis of items, of length 1 where they are shared.
MaxBatchSize = Callable[[bool], int]


class _Function(NamedTuple):
    """A function of (on_cpu, fixed arrays, linear arrays), and the types of what it returns."""

    run: Callable[[bool, Sequence[Any], Sequence[Any]], Sequence[Any]]
    results: tuple[jax.core.ShapedArray, ...]
    together: MaxBatchSize | None


# Parameters: `forward` and `backward`, two maps that are each other's transpose; `fixed`, how many
# of the operands come before the linear ones; and the `batch`, which may have no axes.
_staged = Primitive("arraygfx_staged")
_staged.multiple_results = True


@_staged.def_abstract_eval
def _result_types(*types: Any, forward: _Function, batch: Batch, **params: Any) -> Any:
    # Inside a `shard_map`, results vary over the devices as the operands do.
    mesh = next((t.sharding.mesh for t in types if not t.sharding.mesh.empty), None)
    placed = {} if mesh is None else {"sharding": jax.NamedSharding(mesh, jax.P())}
    results = (
        jax.core.ShapedArray(batch.shape_of(axes) + one.shape, one.dtype)
        for one, axes in zip(forward.results, batch.results, strict=True)
    )
    return [r.update(manual_axis_type=types[0].manual_axis_type, **placed) for r in results]


def _call(*arrays: Any, **params: Any) -> Any:
    """Binds the primitive. In a `shard_map`, its operands must all vary over the same axes."""
    varying = [jax.typeof(array).manual_axis_type.varying for array in arrays]
    missing = (tuple(frozenset().union(*varying) - axes) for axes in varying)
    alike = (
        lax.pcast(x, m, to="varying") if m else x for x, m in zip(arrays, missing, strict=True)
    )
    return _staged.bind(*alike, **params)


@_staged.def_impl
def _run_eagerly(*arrays: Any, **params: Any) -> Any:
    with jax.disable_jit(False):  # or this would call itself
        return jax.jit(functools.partial(_staged.bind, **params))(*arrays)


@contextlib.contextmanager
def _gc_paused() -> Iterator[None]:
    """Tracing makes millions of objects, and garbage collection would be a sixth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def expand_staged(
    on_cpu: bool, *arrays: Any, forward: _Function, fixed: int, batch: Batch, **_: Any
) -> Any:
    """The operations that the primitive lowers to, on a CPU or else on a GPU or TPU."""

    def run(arrays: Sequence[Any]) -> Sequence[Any]:
        return forward.run(on_cpu, arrays[:fixed], arrays[fixed:])

    one: FlatFunction
    with standard_promotion():
        pairs = zip(arrays, batch.operands, strict=True)
        item_types = [jax.core.ShapedArray(x.shape[sum(axes) :], x.dtype) for x, axes in pairs]
        if together := forward.together:
            one, limit = run, together(on_cpu)
        elif on_cpu or not batch.shape:  # so each item's loops stop as soon as they can
            one, limit = run, 1
        else:
            traced = jax.make_jaxpr(run)(item_types)
            one, limit = (
                lambda x: jaxpr_as_fun(traced)(*x),
                batches.max_lockstep_items(traced.jaxpr),
            )
        if not batch.shape:
            return one(arrays)

        def run_chunk(arrays: Sequence[Any]) -> Sequence[Any]:
            is_many = any(len(array) > 1 for array in arrays)
            return run(arrays) if is_many and together else batches.in_lockstep(one, arrays)

        elements = sum(x.size for x in (*item_types, *forward.results))
        limit = min(limit, (_CHUNK_ON_CPU if on_cpu else _CHUNK_ON_ACCELERATOR) // elements)
        return batches.map_in_chunks(run_chunk, max(limit, 1), batch, arrays, forward.results)


def _lowering(on_cpu: bool) -> Callable[..., Any]:
    def lower(context: Any, *arrays: Any, **params: Any) -> Any:
        # The functions are written for one device, so they are not told of any others.
        unsharded = [jax.core.ShapedArray(t.shape, t.dtype, t.weak_type) for t in context.avals_in]
        with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())), _gc_paused():
            rule = mlir.lower_fun(functools.partial(expand_staged, on_cpu), multiple_results=True)
            return rule(context.replace(avals_in=unsharded), *arrays, **params)

    return lower


def _transpose(
    cotangents: Any, *arrays: Any, forward: _Function, backward: _Function, fixed: int, batch: Batch
) -> Any:
    given = *arrays[:fixed], *map(ad.instantiate_zeros, cotangents)
    batch = Batch(batch.shape, batch.operands[:fixed] + batch.results, batch.operands[fixed:])
    out = _call(*given, forward=backward, backward=forward, fixed=fixed, batch=batch)
    wanted = map(ad.is_undefined_primal, arrays[fixed:])
    return [None] * fixed + [x if want else None for x, want in zip(out, wanted, strict=True)]


def _jvp(arrays: Any, tangents: Any, *, fixed: int, **params: Any) -> Any:
    if any(type(tangent) is not ad.Zero for tangent in tangents[:fixed]):
        raise NotImplementedError("a render has first derivatives only")
    bind = functools.partial(_call, *arrays[:fixed], fixed=fixed, **params)
    return bind(*arrays[fixed:]), bind(*map(ad.instantiate_zeros, tangents[fixed:]))


def _batch(arrays: Any, axes: Any, *, batch: Batch, **params: Any) -> Any:
    def run(common: dict[int, Any], items: dict[int, Any]) -> Any:
        outer = batch.with_outer_axis(len(items[min(items)]), [axis is not None for axis in axes])
        return _call(*((common | items)[i] for i in range(len(arrays))), batch=outer, **params)

    mapped = {
        i: jnp.moveaxis(arrays[i], axis, 0) for i, axis in enumerate(axes) if axis is not None
    }
    results = map_sharded(run, {i: x for i, x in enumerate(arrays) if i not in mapped}, mapped)
    return results, [0] * len(results)


mlir.register_lowering(_staged, _lowering(on_cpu=False))
mlir.register_lowering(_staged, _lowering(on_cpu=True), platform="cpu")
ad.primitive_transposes[_staged] = _transpose
ad.primitive_jvps[_staged] = _jvp
batching.primitive_batchers[_staged] = _batch


def _bind(
    fixed: Tree, linear: Tree, forward: Any, like: Tree, together: Any, backward: Any = None
) -> Tree:
    """Stage `forward(on_cpu, fixed, linear)`, whose result is shaped `like`."""
    fixed_arrays, fixed_tree = jax.tree.flatten(fixed)

    def flat(function: Any, source: Tree, target: Tree) -> _Function:
        source_tree = jax.tree.structure(source)

        def run(on_cpu: bool, fixed: Sequence[Any], linear: Sequence[Any]) -> Sequence[Any]:
            trees = jax.tree.unflatten(fixed_tree, fixed), jax.tree.unflatten(source_tree, linear)
            return jax.tree.leaves(function(on_cpu, *trees))

        types = (jax.core.ShapedArray(x.shape, x.dtype) for x in jax.tree.leaves(target))
        return _Function(run, tuple(types), together)

    arrays = fixed_arrays + jax.tree.leaves(linear)
    results = _call(
        *arrays,
        batch=Batch((), ((),) * len(arrays), ((),) * len(jax.tree.leaves(like))),
        forward=flat(forward, linear, like),
        backward=backward and flat(backward, like, linear),
        fixed=len(fixed_arrays),
    )
    return jax.tree.unflatten(jax.tree.structure(like), results)


def staged(
    function: Callable[[bool, Tree], Tree],
    inputs: Tree,
    like: Tree,
    together: MaxBatchSize | None = None,
) -> Tree:
    """`function(on_cpu, inputs)`, with no derivative. Its result is shaped `like`."""
    inputs = lax.stop_gradient(inputs)
    return _bind(inputs, (), lambda on_cpu, x, _: function(on_cpu, x), like, together)


def staged_linear(
    jvp: Callable[[bool, Tree, Tree], Tree],
    vjp: Callable[[bool, Tree, Tree], Tree],
    fixed: Tree,
    tangents: Tree,
    like: Tree,
    together: MaxBatchSize | None = None,
) -> Tree:
    """`jvp(on_cpu, fixed, tangents)`, which is linear in `tangents`, and transposes to `vjp`."""
    return _bind(fixed, tangents, jvp, like, together, vjp)


def is_staged(primitive: Primitive, *_: Any, **__: Any) -> bool:
    """A `jax.checkpoint` policy that saves the results of staged functions."""
    return primitive is _staged


def array_spec(*shape: int, dtype: Any = float) -> Any:
    """A `ShapeDtypeStruct`, by default of the current float type."""
    return jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(np.dtype(dtype)))
