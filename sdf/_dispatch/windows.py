"""Plain calls: any picture, or any array of rays, in windows of one size on every core."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from arraygfx._jax.host import aligned
from arraygfx._jax.threads import in_parallel, usable_cores
from arraygfx.sdf._scheduling.scheduler import SIDE

# In rays. A call takes half a millisecond on the host, and then clears all of its window.
HEIGHT, WIDTH = 64, 1024
# Rows differ in their work, so each core should have several windows to take.
_WINDOWS_PER_CORE = 4
# The side of the largest tile, which is that of a field that no native loop can hold.
_TILE = 4 * SIDE

# Of a window: its top and left, and how much of its height and width is wanted.
WindowRect = Int[np.ndarray, "4"]


def in_windows(draw: Callable[[WindowRect], Any], height: int, width: int) -> Any:
    """NumPy arrays of `[height, width, ...]`, from `draw`'s of `[HEIGHT, WIDTH, ...]`."""
    wide = _window_length(width, WIDTH)
    tall = _window_length(height, HEIGHT, usable_cores() * _WINDOWS_PER_CORE * wide // width)
    places = [
        np.array([top, left, min(height - top, tall), min(width - left, wide)], np.int32)
        for top in range(0, height, tall)
        for left in range(0, width, wide)
    ]
    whole: dict[str, Any] = {}

    def fill(place: WindowRect) -> None:
        top, left, rows, columns = place
        parts = jax.tree.map(np.asarray, draw(place))
        blank = jax.tree.map(
            lambda x: aligned((height, width, *x.shape[2:]), x.dtype, zeroed=False), parts
        )
        # The first to finish decides, and the others' blanks are never touched.
        arrays = whole.setdefault("arrays", blank)
        for array, part in zip(jax.tree.leaves(arrays), jax.tree.leaves(parts), strict=True):
            array[top : top + rows, left : left + columns] = part[:rows, :columns]

    in_parallel(fill, places)
    return whole["arrays"]


def _window_length(length: int, most: int, parts: int = 1) -> int:
    """A whole number of tiles, up to `most`, that cuts `length` into at least so many `parts`."""
    return -(-length // (max(-(-length // most), parts) * _TILE)) * _TILE


def rays_in_windows(draw: Callable[..., Any], *vectors: Any) -> Any:
    """`draw(place, *windows)` of vectors that broadcast, with its results in their leading axes."""
    given = list(map(np.asarray, vectors))
    axes = np.broadcast_shapes(*(x.shape for x in given))[:-1]
    # Neighbours in an image are near each other both ways; those in a list, only along it.
    is_image = len(axes) > 1 and min(axes[-2:]) >= SIDE
    whole = (np.broadcast_to(x, (*axes, 3)) for x in given)
    grids = [
        x.reshape(-1, axes[-1], 3) if is_image else _list_as_grid(x.reshape(-1, 3)) for x in whole
    ]
    # One origin for all, the common case, is written out only once.
    same = [
        _padded_window(grid[:1, :1], *grid.shape[:2]) if x.size == 3 else None
        for x, grid in zip(given, grids, strict=True)
    ]

    def window(place: WindowRect) -> Any:
        top, left, rows, columns = place

        def part(grid: np.ndarray) -> np.ndarray:
            return _padded_window(grid[top : top + rows, left : left + columns], rows, columns)

        return draw(place, *(part(x) if y is None else y for x, y in zip(grids, same, strict=True)))

    def unfolded(grid: np.ndarray) -> np.ndarray:
        rest = grid.shape[2:]
        if not is_image:
            tiles = grid.reshape(-1, SIDE, grid.shape[1] // SIDE, SIDE, *rest)
            grid = tiles.swapaxes(1, 2).reshape(-1, *rest)[: math.prod(axes)]
        return grid.reshape(axes + rest)

    return jax.tree.map(unfolded, in_windows(window, *grids[0].shape[:2]))


def _padded_window(vectors: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """A window that starts with `vectors`. Its last row and column repeat, to fill their tiles."""
    if vectors.shape[:2] == (HEIGHT, WIDTH) and vectors.flags.c_contiguous:
        return vectors
    window = aligned((HEIGHT, WIDTH, 3), vectors.dtype, zeroed=False)
    (height, width, _), used = (
        vectors.shape,
        window[: rows + -rows % _TILE, : columns + -columns % _TILE],
    )
    used[:height, :width] = vectors
    used[:height, width:] = vectors[:, -1:]
    used[height:] = used[height - 1]
    return window


def _list_as_grid(listed: np.ndarray) -> np.ndarray:
    """A grid, each of whose tiles is a run of the list."""
    tile = SIDE**2
    across = min(-(-len(listed) // tile), WIDTH // SIDE)
    padded = np.pad(listed, ((0, -len(listed) % (across * tile)), (0, 0)), "edge")
    tiles = padded.reshape(-1, across, SIDE, SIDE, 3)
    return tiles.swapaxes(1, 2).reshape(-1, across * SIDE, 3)
