"""The march as one GPU kernel, in which a ray stays in registers from first step to last."""

import functools
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from arraygfx._arguments import float_dtype
from arraygfx._staging import shaped
from arraygfx.sdf._program import Program, program_of
from arraygfx.sdf._shape import Shape
from arraygfx.sdf._tolerance import Tolerance
from arraygfx.sdf._tracing import Progress, Search, field_of

# Mosaic gives each block one warpgroup, of this many threads.
_BLOCK = 128
# Mosaic's kernels need a Hopper or later.
_OLDEST_GPU = 9.0
_PLATFORM = "cuda"


def kernel_for(shape: Shape) -> Callable[[Search], Progress] | None:
    """How to finish a search in a kernel; or None, to leave it to XLA."""
    # It is asked for until it has been checked on a GPU.
    if os.environ.get("ARRAYGFX_GPU_KERNEL") != "1" or float_dtype() != jnp.float32:
        return None
    if not all(_is_supported(x) for x in jax.local_devices() if x.platform == "gpu"):
        return None
    try:
        program = program_of(shape)
        _lower(program)
    except (NotImplementedError, TypeError, ValueError):  # Mosaic refuses with any of these
        return None

    def finished(search: Search) -> Progress:
        return lax.platform_dependent(
            default=lambda: search.finished(field_of(shape)),
            **{_PLATFORM: lambda: launched(program, search)},
        )

    return finished


def _is_supported(gpu: Any) -> bool:
    return "NVIDIA" in gpu.device_kind and float(gpu.compute_capability) >= _OLDEST_GPU


def _lower(program: Program) -> None:
    """Raises if this version of Mosaic lacks one of the program's operations."""

    def trial(numbers: list[Array], lane: Array) -> Progress:
        search = Search((lane,) * 3, (lane,) * 3, lane, lane, Tolerance(lane, lane, lane), steps=2)
        return launched(program._replace(numbers=numbers), search)

    numbers = [shaped(dtype=number.dtype) for number in program.numbers]
    jax.jit(trial).trace(numbers, shaped(_BLOCK)).lower(lowering_platforms=("cuda",))


def launched(program: Program, search: Search) -> Progress:
    rays = len(search.start)
    lanes = [*search.origin, *search.direction, search.start, search.end, *search.tolerance]
    lanes = [jnp.pad(lane, (0, -rays % _BLOCK), "edge") for lane in lanes]
    bits = jnp.stack([_as_bits(number) for number in (*program.numbers, jnp.zeros(()))])

    def block(here: Any, bits: Any, *refs: Any) -> None:
        given = [ref[here] for ref in refs[: len(lanes)]]
        (start, end), tolerance = given[6:8], Tolerance(*given[8:])
        numbers = [_from_bits(bits[i], x.dtype) for i, x in enumerate(program.numbers)]
        mine = Search(
            given[:3], given[3:6], start, end, tolerance, search.steps, lambda x: x, _any_ray
        )
        # A loop's constants must be laid out as its results will be, a value to each thread.
        begun = Progress(*(jnp.where(mine.start > 0, x, x) for x in mine.begun()))
        found = mine.finished(functools.partial(program.at, numbers), begun)
        for ref, result in zip(refs[len(lanes) :], found, strict=True):
            ref[here] = result

    like = [shaped(len(lanes[0]), dtype=x.dtype) for x in jax.eval_shape(search.begun)]
    return Progress(*(result[:rays] for result in _over_blocks(block, like)(bits, *lanes)))


def _over_blocks(block: Callable[..., None], like: list[Any], **options: Any) -> Any:
    from jax.experimental import pallas  # slow to import
    from jax.experimental.pallas import mosaic_gpu

    def body(*refs: Any) -> None:
        block(pallas.ds(lax.axis_index("blocks") * _BLOCK, _BLOCK), *refs)

    grid: dict[str, Any] = {"grid": (like[0].size // _BLOCK,), "grid_names": ("blocks",)}
    # The other semantics infer layouts, which takes minutes for a long field.
    lanes = mosaic_gpu.CompilerParams(lowering_semantics=mosaic_gpu.LoweringSemantics.Lane)
    return mosaic_gpu.kernel(body, out_type=like, compiler_params=lanes, **grid, **options)


# One array brings in numbers of every type.


def _as_bits(number: Array) -> Array:
    return (number.astype(jnp.int32) if number.dtype == bool else number).view(jnp.int32)


def _from_bits(bits: Array, dtype: Any) -> Array:
    spread = jnp.full(_BLOCK, bits)
    return spread != 0 if dtype == jnp.bool_ else lax.bitcast_convert_type(spread, dtype)


def _any_ray(wanted: Array) -> Array:
    return jnp.where(wanted, 1.0, 0.0).sum() > 0
