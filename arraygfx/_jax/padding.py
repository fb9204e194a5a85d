"""Tables are padded to a few lengths, so that one compiled program serves many scenes."""

import contextlib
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
_MIN_LENGTH = 256
# Past this, doubling wastes more memory than the reuse is worth.
_MAX_STEP = 1 << 20
_GROWTH = 4
# For this many, making a NumPy view of each takes longer than one more copy of them all.
_MANY_ARRAYS = 256


def padded_length(length: int, shortest: int = _MIN_LENGTH) -> int:
    """`length`, rounded up to a power of two, or if large to a multiple of `_MAX_STEP`."""
    step = min(max(shortest, 1 << (length - 1).bit_length()), _MAX_STEP)
    return max(-(-length // step), 1) * step


def capacity(length: int, smallest: int) -> int:
    """Like `padded_length`, but coarser: `smallest` times a power of `_GROWTH`."""
    while smallest < length <= _MAX_STEP:
        smallest *= _GROWTH
    return smallest if length <= smallest else padded_length(length)


def expand_counts(counts: np.ndarray) -> np.ndarray:
    """Expands item i into `counts[i]` parts. Returns each part's item, and its index within it."""
    items = np.repeat(np.arange(len(counts)), counts)
    return np.stack([items, np.arange(len(items)) - (np.cumsum(counts) - counts)[items]])


def pack_rows(arrays: Sequence[Any], *row: int, length: int | None = None) -> Any:
    """Concatenates `arrays` as rows of shape `row`, zero-padded to `length` or a padded length."""
    if length is None:
        length = padded_length(sum(array.size for array in arrays) // math.prod(row))
    concatenate = _Concatenation((length, *row))
    if not is_traced(arrays):
        return concatenate.value(_on_host(arrays))
    if not is_eager(arrays) or is_staging():  # `fit` turns the traced form into one gather
        return concatenate.traced(arrays)
    dtype = float_dtype()
    return concatenate([x if x.dtype == dtype else x.astype(dtype) for x in arrays])


def _on_host(arrays: Sequence[Any]) -> Arrays:
    """NumPy arrays with the same values in the same order. Many small ones are joined."""
    if len(arrays) >= _MANY_ARRAYS:
        dtype = float_dtype()
        alike: Any = [x if x.dtype == dtype else np.asarray(x, dtype) for x in arrays]
        with contextlib.suppress(BufferError, TypeError):  # unless all are in the host's memory
            return [np.frombuffer(b"".join(alike), dtype)]
    return list(map(np.asarray, arrays))


@dataclasses.dataclass(frozen=True)
class _Concatenation(HostFunction):
    shape: tuple[int, ...]

    def traced(self, arrays: Sequence[Array]) -> Array:
        # The new axis gives a constant a sharding, which `vmap` on an explicit mesh needs.
        placed = [jnp.asarray(x)[None] for x in arrays]
        padding = jnp.zeros(math.prod(self.shape) - sum(x.size for x in placed), float_dtype())
        flat = jnp.concatenate([*placed, padding], axis=None, dtype=float_dtype())
        return flat.reshape(self.shape)

    def value(self, arrays: Arrays) -> np.ndarray:
        packed = aligned(self.shape, float_dtype())
        if arrays:
            np.concatenate(arrays, axis=None, out=packed.ravel()[: sum(x.size for x in arrays)])
        return packed

    def jvp(self, arrays: Arrays, tangents: Arrays) -> np.ndarray:
        return self.value(tangents)

    def vjp(self, arrays: Arrays, weights: np.ndarray) -> Arrays:
        parts = np.split(weights.ravel(), np.cumsum([x.size for x in arrays]))[:-1]
        # Copies, so that a small gradient does not keep the whole table alive.
        return [part.reshape(x.shape).copy() for part, x in zip(parts, arrays, strict=True)]
