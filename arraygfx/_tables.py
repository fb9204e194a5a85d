"""Tables are padded to a few lengths, so that one compiled program serves many scenes."""

import math
from collections.abc import Sequence
from typing import Any

from arraygfx._arguments import float_dtype, namespace

# All small scenes share this length.
_SHORTEST = 256
# Past this, doubling wastes more memory than the reuse is worth.
_LARGEST_STEP = 1 << 20


def padded_length(length: int) -> int:
    step = min(max(_SHORTEST, 1 << (length - 1).bit_length()), _LARGEST_STEP)
    return max(-(-length // step), 1) * step


def table(arrays: Sequence[Any], *row: int) -> Any:
    """The rows of all `arrays`, and then zeros."""
    xp = namespace(arrays)
    # The new axis makes JAX place a constant, or a `vmap` over an explicit mesh cannot join it.
    flat = [xp.asarray(array)[None].ravel() for array in arrays]
    length = sum(map(len, flat)) // math.prod(row)
    padding = xp.zeros((padded_length(length) - length) * math.prod(row))
    return xp.concatenate([*flat, padding], dtype=float_dtype()).reshape(-1, *row)
