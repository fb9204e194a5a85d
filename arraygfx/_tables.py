"""Tables are padded to a few lengths, so that one compiled program serves many scenes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from arraygfx._arguments import float_dtype, namespace

# All small scenes share this length.
_SHORTEST = 256
# Past this, doubling wastes more memory than the reuse is worth.
_LARGEST_STEP = 1 << 20


def padded_length(length: int) -> int:
    step = min(max(_SHORTEST, 1 << (length - 1).bit_length()), _LARGEST_STEP)
    return max(-(-length // step), 1) * step


def expanded(counts: np.ndarray) -> np.ndarray:
    """Item i as `counts[i]` parts. The rows are each part's item, and its place within that."""
    items = np.repeat(np.arange(len(counts)), counts)
    return np.stack([items, np.arange(len(items)) - (np.cumsum(counts) - counts)[items]])


def table(arrays: Sequence[Any], *row: int) -> Any:
    """The rows of all `arrays`, and then zeros."""
    xp = namespace(arrays)
    # The new axis makes JAX place a constant, or a `vmap` over an explicit mesh cannot join it.
    placed = list(map(np.asarray, arrays)) if xp is np else [xp.asarray(x)[None] for x in arrays]
    length = sum(array.size for array in placed) // math.prod(row)
    padding = xp.zeros((padded_length(length) - length) * math.prod(row), float_dtype())
    return xp.concatenate([*placed, padding], axis=None, dtype=float_dtype()).reshape(-1, *row)
