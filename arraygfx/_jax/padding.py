"""Tables are padded to a few lengths, so that one compiled program serves many scenes."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from arraygfx._base.arguments import float_dtype, is_traced
from arraygfx._base.jax_state import is_staging
from arraygfx._jax.host import Arrays, HostFunction, aligned, is_eager

# All small scenes share this length.
_SHORTEST = 256
# Past this, doubling wastes more memory than the reuse is worth.
_LARGEST_STEP = 1 << 20
_GROWTH = 4


def padded_length(length: int, shortest: int = _SHORTEST) -> int:
    step = min(max(shortest, 1 << (length - 1).bit_length()), _LARGEST_STEP)
    return max(-(-length // step), 1) * step


def capacity(length: int, smallest: int) -> int:
    """The first that holds `length` rows, of a few capacities that lie far apart."""
    while smallest < length <= _LARGEST_STEP:
        smallest *= _GROWTH
    return smallest if length <= smallest else padded_length(length)


def expanded(counts: np.ndarray) -> np.ndarray:
    """Item i as `counts[i]` parts. The rows are each part's item, and its place within that."""
    items = np.repeat(np.arange(len(counts)), counts)
    return np.stack([items, np.arange(len(items)) - (np.cumsum(counts) - counts)[items]])


def table(arrays: Sequence[Any], *row: int, length: int | None = None) -> Any:
    """The rows of all `arrays`, and then zeros up to `length`, or else up to a padded length."""
    if length is None:
        length = padded_length(sum(array.size for array in arrays) // math.prod(row))
    packing = _Packing((length, *row))
    if not is_traced(arrays):
        return packing.value(list(map(np.asarray, arrays)))
    if not is_eager(arrays) or is_staging():  # a fit makes one gather of the traced form
        return packing.traced(arrays)
    dtype = float_dtype()
    return packing([x if x.dtype == dtype else x.astype(dtype) for x in arrays])


@dataclasses.dataclass(frozen=True)
class _Packing(HostFunction):
    shape: tuple[int, ...]

    def traced(self, arrays: Sequence[Array]) -> Array:
        # The new axis makes JAX place a constant, or a `vmap` over an explicit mesh cannot join it.
        placed = [jnp.asarray(x)[None] for x in arrays]
        padding = jnp.zeros(math.prod(self.shape) - sum(x.size for x in placed), float_dtype())
        flat = jnp.concatenate([*placed, padding], axis=None, dtype=float_dtype())
        return flat.reshape(self.shape)

    def value(self, arrays: Arrays) -> np.ndarray:
        packed = aligned(self.shape, float_dtype())
        if arrays:
            np.concatenate(arrays, axis=None, out=packed.ravel()[: sum(x.size for x in arrays)])
        return packed

    def push(self, arrays: Arrays, tangents: Arrays) -> np.ndarray:
        return self.value(tangents)

    def pull(self, arrays: Arrays, weights: np.ndarray) -> Arrays:
        parts = np.split(weights.ravel(), np.cumsum([x.size for x in arrays]))[:-1]
        # Copies, so that a small gradient does not keep the whole table alive.
        return [part.reshape(x.shape).copy() for part, x in zip(parts, arrays, strict=True)]
