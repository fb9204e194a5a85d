"""Tuning: runs a function of whole rows or columns in strips, which stay in the cache."""

from collections.abc import Callable

import numpy as np

from arraygfx._jax.threads import in_parallel
from arraygfx.raster._filters.canvas import Planes

# The values in a strip: 512 KB as float32.
_STRIP = 1 << 17


def map_lines(function: Callable[[Planes], Planes], planes: Planes, axis: int) -> Planes:
    """`function`, which maps each line along its last axis to one as long, applied along `axis`."""
    lines = planes.swapaxes(-1, -1 - axis)
    if not isinstance(planes, np.ndarray):
        return function(lines).swapaxes(-1, -1 - axis)
    result, count = np.empty_like(lines), max(_STRIP // lines[:, 0].size, 1)

    def run(first: int) -> None:
        with np.errstate(all="ignore"):  # which a thread does not inherit
            result[:, first : first + count] = function(lines[:, first : first + count])

    in_parallel(run, range(0, lines.shape[1], count))
    return result.swapaxes(-1, -1 - axis)
