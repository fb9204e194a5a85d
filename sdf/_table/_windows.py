"""Plain calls: any picture, or any array of rays, in windows of one size on every core."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from arraygfx._threads import in_parallel
from arraygfx.sdf._device import SIDE

# In rays. Large enough that a call costs little, and small enough to share a picture out evenly.
HEIGHT, WIDTH = 64, 256

# Of a window: its top and left, and how much of its height and width is wanted.
Place = Int[np.ndarray, "4"]


def in_windows(draw: Callable[[Place], Any], height: int, width: int) -> Any:
    """NumPy arrays of `[height, width, ...]`, from `draw`'s of `[HEIGHT, WIDTH, ...]`."""
    places = [
        np.array([top, left, min(height - top, HEIGHT), min(width - left, WIDTH)], np.int32)
        for top in range(0, height, HEIGHT)
        for left in range(0, width, WIDTH)
    ]
    whole: dict[str, Any] = {}

    def fill(place: Place) -> None:
        top, left, rows, columns = place
        parts = jax.tree.map(np.asarray, draw(place))
        blank = jax.tree.map(lambda x: np.empty((height, width, *x.shape[2:]), x.dtype), parts)
        # The first to finish decides, and the others' blanks are never touched.
        arrays = whole.setdefault("arrays", blank)
        for array, part in zip(jax.tree.leaves(arrays), jax.tree.leaves(parts), strict=True):
            array[top : top + rows, left : left + columns] = part[:rows, :columns]

    in_parallel(fill, places)
    return whole["arrays"]


def over_rays(draw: Callable[..., Any], *vectors: Any) -> Any:
    """`draw(place, *windows)` of vectors that broadcast, with its results in their leading axes."""
    given = list(map(np.asarray, vectors))
    axes = np.broadcast_shapes(*(x.shape for x in given))[:-1]
    # Neighbours in an image are near each other both ways; those in a list, only along it.
    is_image = len(axes) > 1 and min(axes[-2:]) >= SIDE
    whole = (np.broadcast_to(x, (*axes, 3)) for x in given)
    grids = [x.reshape(-1, axes[-1], 3) if is_image else _folded(x.reshape(-1, 3)) for x in whole]
    # One origin for all, the common case, is written out only once.
    same = [np.tile(x.ravel(), (HEIGHT, WIDTH, 1)) if x.size == 3 else None for x in given]

    def window(place: Place) -> Any:
        top, left, rows, columns = place
        padding = (0, HEIGHT - rows), (0, WIDTH - columns), (0, 0)

        def part(grid: np.ndarray) -> np.ndarray:
            own = grid[top : top + rows, left : left + columns]
            return np.pad(own, padding, "edge") if np.any(padding) else np.ascontiguousarray(own)

        return draw(place, *(part(x) if y is None else y for x, y in zip(grids, same, strict=True)))

    def unfolded(grid: np.ndarray) -> np.ndarray:
        rest = grid.shape[2:]
        if not is_image:
            tiles = grid.reshape(-1, SIDE, grid.shape[1] // SIDE, SIDE, *rest)
            grid = tiles.swapaxes(1, 2).reshape(-1, *rest)[: math.prod(axes)]
        return grid.reshape(axes + rest)

    return jax.tree.map(unfolded, in_windows(window, *grids[0].shape[:2]))


def _folded(listed: np.ndarray) -> np.ndarray:
    """A grid, each of whose tiles is a run of the list."""
    tile = SIDE**2
    across = min(-(-len(listed) // tile), WIDTH // SIDE)
    padded = np.pad(listed, ((0, -len(listed) % (across * tile)), (0, 0)), "edge")
    tiles = padded.reshape(-1, across, SIDE, SIDE, 3)
    return tiles.swapaxes(1, 2).reshape(-1, across * SIDE, 3)
