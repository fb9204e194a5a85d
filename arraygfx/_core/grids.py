"""Values at the nodes of a regular grid, and between them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import count
from arraygfx._compiling.routines import bounded_jit

Resolution = int | tuple[int, int, int]

# How many values along each axis a point's value is made from.
SUPPORT = {"linear": 2, "cubic": 4}


def interpolated(values: Array, fraction: Float[Array, " axes"], interpolation: str) -> Array:
    """The value at a `fraction` of the way along each of the first axes."""
    support, axes = SUPPORT[interpolation], len(fraction)
    nodes, rest = np.array(values.shape[:axes]), values.shape[axes:]
    cell = fraction * (nodes - 1) - (support // 2 - 1)
    # A cell on the border continues its neighbour's cubic, so the grid needs no padding.
    first = jnp.clip(jnp.floor(lax.stop_gradient(cell)), 0, nodes - support)
    corner, size = (*first.astype(int), *(0 for _ in rest)), (support,) * axes + rest
    block = lax.dynamic_slice(values, corner, size, allow_negative_indices=False)
    for t in cell - first:
        block = _blend(t, block, interpolation)
    return block


def _blend(t: Array, block: Float[Array, "support *rest"], interpolation: str) -> Array:
    """Interpolate along the first axis. Differences keep rounding out of the gradient."""
    if interpolation == "linear":
        return block[0] + t * (block[1] - block[0])
    a, b, c = (block[i + 1] - block[i] for i in range(3))
    bend = b - a
    return block[1] + bend / 6 + t * ((a + b) / 2 + t * (bend / 2 + t * (c - b - bend) / 6))


def node_counts(resolution: Any, interpolation: str) -> tuple[int, ...]:
    sides = resolution if isinstance(resolution, tuple | list) else [resolution] * 3
    if len(sides) != 3:
        raise ValueError(f"resolution must be one int or three, got {resolution!r}")
    return tuple(count(side, "resolution", least=SUPPORT[interpolation]) for side in sides)


def node_points(box: Any, counts: tuple[int, ...]) -> Float[Any, "x y z 3"]:
    fractions = np.stack(np.meshgrid(*(np.linspace(0, 1, n) for n in counts), indexing="ij"), -1)
    low, high = box[:, None, None, None]
    return low + (high - low) * fractions


def refined(
    values: Array, first_axis: int, resolution: Resolution | None, interpolation: str
) -> Array:
    """Three axes resampled to `resolution`; by default, with each cell cut in two."""
    halved = tuple(2 * n - 1 for n in values.shape[first_axis : first_axis + 3])
    counts = halved if resolution is None else node_counts(resolution, interpolation)
    return _resampled(values, first_axis, counts, interpolation)


@bounded_jit
def _resampled(values: Array, first_axis: int, counts: tuple[int, ...], how: str) -> Array:
    for axis, n in enumerate(counts, first_axis):
        along = jax.vmap(lambda rows, at: interpolated(rows, at, how), (None, 0), axis)
        values = along(jnp.moveaxis(values, axis, 0), jnp.linspace(0, 1, n)[:, None])
    return values
