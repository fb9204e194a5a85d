"""Eager calls: any image, or any array of rays, drawn in fixed-size windows on every core."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from arraygfx._jax.host import aligned
from arraygfx._jax.threads import in_parallel, usable_cores
from arraygfx.sdf._scheduling.scheduler import TILE_SIDE

# A window's size in rays. Each call costs half a millisecond on the host, and clears its window.
HEIGHT, WIDTH = 64, 1024
# Rows differ in cost, so each core needs several windows to balance the load.
_WINDOWS_PER_CORE = 4
# The side of the largest tile, which is used for a field that no CPU kernel can hold.
_TILE = 4 * TILE_SIDE

# A window's top and left, and how many of its rows and columns are used.
WindowRect = Int[np.ndarray, "4"]


def in_windows(draw: Callable[[WindowRect], Any], height: int, width: int) -> Any:
    """NumPy arrays of `[height, width, ...]`, from `draw`'s of `[HEIGHT, WIDTH, ...]`."""
    step_x = _window_length(width, WIDTH)
    step_y = _window_length(height, HEIGHT, usable_cores() * _WINDOWS_PER_CORE * step_x // width)
    rects = [
        np.array([top, left, min(height - top, step_y), min(width - left, step_x)], np.int32)
        for top in range(0, height, step_y)
        for left in range(0, width, step_x)
    ]
    output: dict[str, Any] = {}

    def fill(rect: WindowRect) -> None:
        top, left, rows, columns = rect
        parts = jax.tree.map(np.asarray, draw(rect))
        blank = jax.tree.map(
            lambda x: aligned((height, width, *x.shape[2:]), x.dtype, zeroed=False), parts
        )
        # The first thread to finish supplies the output. The others' blanks are never touched.
        arrays = output.setdefault("arrays", blank)
        for array, part in zip(jax.tree.leaves(arrays), jax.tree.leaves(parts), strict=True):
            array[top : top + rows, left : left + columns] = part[:rows, :columns]

    in_parallel(fill, rects)
    return output["arrays"]


def in_squares(
    draw: Callable[[WindowRect], Any], height: int, width: int, samples: int, side: int
) -> Float[np.ndarray, "height width channels"]:
    """Pixels of `samples` squared samples, from `draw`'s `[side, side, channels]` of those."""
    tall, wide = height * samples, width * samples
    rects = [
        np.array([top, left, min(tall - top, side), min(wide - left, side)], np.int32)
        for top in range(0, tall, side)
        for left in range(0, wide, side)
    ]

    def pixel_shares(rect: WindowRect) -> np.ndarray:
        """A pixel may straddle windows. Each then gives its share."""
        part = np.asarray(draw(rect))[: rect[2], : rect[3]]
        if samples == 1:
            return part
        for axis in 0, 1:
            starts = np.arange(-(rect[axis] % samples), part.shape[axis], samples)
            part = np.add.reduceat(part, np.maximum(starts, 0), axis)
        return part / samples**2

    parts = in_parallel(pixel_shares, rects)
    image = aligned((height, width, parts[0].shape[2]), parts[0].dtype, zeroed=True)
    for rect, part in zip(rects, parts, strict=True):
        top, left = rect[:2] // samples
        image[top : top + part.shape[0], left : left + part.shape[1]] += part
    return image


def _window_length(length: int, maximum: int, parts: int = 1) -> int:
    """A length in whole tiles, up to `maximum`, that cuts `length` into at least `parts`."""
    return -(-length // (max(-(-length // maximum), parts) * _TILE)) * _TILE


def rays_in_windows(draw: Callable[..., Any], *vectors: Any) -> Any:
    """`draw(rect, *windows)` over `vectors[..., 3]` that broadcast, in their batch shape."""
    arrays = list(map(np.asarray, vectors))
    axes = np.broadcast_shapes(*(x.shape for x in arrays))[:-1]
    # Tiles should hold coherent rays: square patches of an image, or consecutive runs of a list.
    is_image = len(axes) > 1 and min(axes[-2:]) >= TILE_SIDE
    broadcast = (np.broadcast_to(x, (*axes, 3)) for x in arrays)
    grids = [x.reshape(-1, axes[-1], 3) if is_image else _list_as_grid(x) for x in broadcast]
    # One origin for all, the common case, is written out only once.
    shared = [
        _padded_window(grid[:1, :1], *grid.shape[:2]) if x.size == 3 else None
        for x, grid in zip(arrays, grids, strict=True)
    ]

    def window(rect: WindowRect) -> Any:
        top, left, rows, columns = rect

        def part(grid: np.ndarray) -> np.ndarray:
            return _padded_window(grid[top : top + rows, left : left + columns], rows, columns)

        return draw(
            rect, *(part(x) if y is None else y for x, y in zip(grids, shared, strict=True))
        )

    def unfolded(grid: np.ndarray) -> np.ndarray:
        rest = grid.shape[2:]
        if not is_image:
            tiles = grid.reshape(-1, TILE_SIDE, grid.shape[1] // TILE_SIDE, TILE_SIDE, *rest)
            grid = tiles.swapaxes(1, 2).reshape(-1, *rest)[: math.prod(axes)]
        return grid.reshape(axes + rest)

    return jax.tree.map(unfolded, in_windows(window, *grids[0].shape[:2]))


def _padded_window(vectors: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """A window that starts with `vectors`. Its last row and column repeat, to fill their tiles."""
    if vectors.shape[:2] == (HEIGHT, WIDTH) and vectors.flags.c_contiguous:
        return vectors
    window = aligned((HEIGHT, WIDTH, 3), vectors.dtype, zeroed=False)
    height, width, _ = vectors.shape
    used = window[: rows + -rows % _TILE, : columns + -columns % _TILE]
    used[:height, :width] = vectors
    used[:height, width:] = vectors[:, -1:]
    used[height:] = used[height - 1]
    return window


def _list_as_grid(vectors: np.ndarray) -> np.ndarray:
    """A grid in which each tile is a consecutive run of the list."""
    tile, listed = TILE_SIDE**2, vectors.reshape(-1, 3)
    across = min(-(-len(listed) // tile), WIDTH // TILE_SIDE)
    padded = np.pad(listed, ((0, -len(listed) % (across * tile)), (0, 0)), "edge")
    tiles = padded.reshape(-1, across, TILE_SIDE, TILE_SIDE, 3)
    return tiles.swapaxes(1, 2).reshape(-1, across * TILE_SIDE, 3)
