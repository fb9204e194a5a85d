"""Runs a loop along rays as one GPU kernel, so that each ray stays in registers throughout.

The kernel marches camera rays and shadow rays. Its field is either a small tree's own code, or an
interpreter for a table.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from arraygfx._base.arguments import float_dtype
from arraygfx._jax.kernels import fusion_barrier
from arraygfx._jax.staging import array_spec
from arraygfx.sdf._marching.march import Beams, Field
from arraygfx.sdf._scheduling.kernel_fields import BLOCK, KernelField, kernel_field
from arraygfx.sdf._scheduling.kernel_switch import kernel_is_wanted, warn_of_no_kernel
from arraygfx.sdf._scheduling.straight_line import signed_select
from arraygfx.sdf._shapes.shape import Shape

# Mosaic's kernels need a Hopper or later.
_OLDEST_GPU = 9.0
_PLATFORM = "cuda"


class LoopHooks(NamedTuple):
    """The two operations that a loop must do differently in a kernel and in XLA."""

    barrier: Callable[[Any], Any] = fusion_barrier
    any_ray: Callable[[Array], Array] = jnp.any


# Takes a field, a style and a tree of per-ray arrays, and gives another such tree.
Loop = Callable[[Field, LoopHooks, Any], Any]


class Kernel(NamedTuple):
    field: KernelField

    def __call__(self, loop: Loop, lanes: Any, beams: Beams, otherwise: Callable[[], Any]) -> Any:
        """Runs `loop`, which must stay within `beams`. Other platforms run `otherwise`."""
        like = jax.eval_shape(lambda: loop(lambda x, y, z: x, LoopHooks(), lanes))
        branch = {_PLATFORM: lambda: _launched(self.field, loop, lanes, beams, like)}
        return lax.platform_dependent(default=otherwise, **branch)


def kernel_for(shape: Shape) -> Kernel | None:
    """None if the kernel is off; or, with a warning, if it cannot be used."""
    if not kernel_is_wanted():
        return None
    try:
        _check_devices()
        field = kernel_field(shape)
        _check_operations(field)
    except (NotImplementedError, TypeError, ValueError) as error:  # Mosaic raises any of these
        return warn_of_no_kernel(str(error).partition("\n")[0])  # type: ignore[func-returns-value]
    return Kernel(field)


def _check_devices() -> None:
    if float_dtype() != jnp.float32:
        raise NotImplementedError("the kernel is float32, and x64 is on")
    for gpu in jax.local_devices():
        if gpu.platform == "gpu" and not _is_supported(gpu):
            raise NotImplementedError(f"it needs a Hopper GPU or later, got {gpu.device_kind}")


def _is_supported(gpu: Any) -> bool:
    return "NVIDIA" in gpu.device_kind and float(gpu.compute_capability) >= _OLDEST_GPU


def _check_operations(field: KernelField) -> None:
    """Raises if this version of Mosaic lacks one of the field's operations."""

    def trial(arrays: Any, lane: Array) -> Array:
        vectors: Any = (lane,) * 3
        beams = Beams.of(vectors, vectors, lane, lane)
        own = field._replace(arrays=arrays)
        return _launched(own, lambda f, _, x: f(x, x, x), lane, beams, array_spec(BLOCK))

    arrays = jax.eval_shape(lambda: field.arrays)
    jax.jit(trial).trace(arrays, array_spec(BLOCK)).lower(lowering_platforms=("cuda",))


def _launched(field: KernelField, loop: Loop, lanes: Any, beams: Beams, like: Any) -> Any:
    rays = len(beams.far)

    def in_blocks(lane: Array) -> Array:
        return jnp.pad(jnp.broadcast_to(lane, (rays,)), (0, -rays % BLOCK), "edge")

    given, tree = jax.tree.flatten(jax.tree.map(in_blocks, lanes))
    tables = field.tables(field.arrays, jax.tree.map(in_blocks, beams))

    def block(index: Array, here: Any, *refs: Any) -> None:
        *inputs, registers = refs
        own = [ref[here] for ref in inputs[len(tables) :][: len(given)]]
        # Mosaic needs a loop's initial values laid out like its results, with one per thread.
        style = LoopHooks(
            lambda t: jax.tree.map(lambda x: signed_select(own[0] > 0, x, x), t), _any_ray
        )
        at = field.reader(index, inputs[: len(tables)], registers)
        results = jax.tree.leaves(loop(at, style, jax.tree.unflatten(tree, own)))
        for ref, result in zip(inputs[len(tables) + len(given) :], results, strict=True):
            ref[here] = result

    types = [array_spec(len(given[0]), dtype=x.dtype) for x in jax.tree.leaves(like)]
    results = _over_blocks(block, types, field.registers)(*tables, *given)
    return jax.tree.unflatten(jax.tree.structure(like), [x[:rays] for x in results])


def _over_blocks(
    block: Callable[..., None], like: list[Any], registers: int, **options: Any
) -> Any:
    from jax.experimental import pallas  # slow to import
    from jax.experimental.pallas import mosaic_gpu

    def body(*refs: Any) -> None:
        index = lax.axis_index("blocks")
        block(index, pallas.ds(index * BLOCK, BLOCK), *refs)

    options |= {"grid": (like[0].size // BLOCK,), "grid_names": ("blocks",)}
    options["scratch_types"] = [mosaic_gpu.SMEM((registers, BLOCK), jnp.float32)]
    # The other semantics infer layouts, which takes minutes for a long field.
    lanes = mosaic_gpu.CompilerParams(lowering_semantics=mosaic_gpu.LoweringSemantics.Lane)
    return mosaic_gpu.kernel(body, out_type=like, compiler_params=lanes, **options)


def _any_ray(wanted: Array) -> Array:
    return jnp.where(wanted, 1.0, 0.0).sum() > 0
