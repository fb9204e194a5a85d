"""Tiles, cells and windows.

The canvas is cut into tiles. A cell is one layer in one tile of its bounding box. A window is a
rectangle of tiles with few enough cells to draw at once; the canvas takes as many as it needs.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from arraygfx._jax.kernels import add, clamp, fast_max, fast_min, take
from arraygfx._jax.loops import ZERO, Indices, State, iota
from arraygfx.raster._lowering.structure import Structure
from arraygfx.raster._scan.scheduler import Scheduler
from arraygfx.raster._scan.sources import CurveBounds

TILE_BITS = 4
TILE = 1 << TILE_BITS  # pixels a side: a column of float32 fills a cache line


# How many tiles a canvas has, along x and y.
TileGrid = Int[Array, "2"]


class TileBox(NamedTuple):
    """Rectangles of tiles, from `low` up to but not including `high`, each `(x, y)`."""

    low: Int[Array, "2 ..."]
    high: Int[Array, "2 ..."]

    @property
    def size(self) -> Int[Array, "2 ..."]:
        return jnp.maximum(self.high - self.low, 0)

    def within(self, region: "TileBox") -> "TileBox":
        """These rectangles, clipped to `region` and measured from its corner."""
        return TileBox(*(clamp(c - region.low[:, None], 0, region.size[:, None]) for c in self))


class Cells(NamedTuple):
    """A window's cells, in order of layer, then row, then column."""

    # The cell of a layer at the window's tile (x, y) is origin + y * stride + x.
    origin: Int[Array, " layers"]
    stride: Int[Array, " layers"]
    boxes: TileBox  # of the layers, from the window's corner
    layer: Indices
    tile: Indices  # row-major within the window, continuing through the items of a batch
    row_start: Indices  # the first cell in this one's row
    exists: Bool[Array, " n"]


def layer_boxes(structure: Structure, curves: list[CurveBounds], grid: TileGrid) -> TileBox:
    """The tiles that each layer can reach, from the boxes of its curves."""
    layers, limit = len(structure.level), grid[:, None]
    # With the far corner negated, a union of boxes is a minimum and an intersection a maximum.
    empty, whole = jnp.pad(grid, (0, 2))[None], -jnp.pad(grid, (2, 0))[None]
    boxes = jnp.tile(empty, (layers, 1))
    for low, high, layer, exists in curves:
        # One pixel of margin, since an edge on a boundary has a derivative on both sides.
        first = clamp(jnp.floor((low - 1) / TILE), 0, limit).astype(jnp.int32)
        last = clamp(jnp.ceil((high + 1) / TILE), 0, limit).astype(jnp.int32)
        corners = jnp.concatenate([first, -last]).T
        boxes = boxes.at[jnp.where(exists, layer, layers)].min(corners, mode="drop")
    if cropped := structure.cropped:
        clips = jnp.where(cropped.is_clipped[:, None], boxes, whole)
        boxes = jnp.where(cropped.is_clipped[:, None], empty, boxes)

    def ends_of(level: Array) -> Indices:
        """For each layer of a level, its group's end: the next layer that is a level down."""
        end = lax.cummin(jnp.where(structure.level < level, iota(layers), layers), reverse=True)
        return jnp.where(structure.level == level, end, layers)

    def gather(i: Array, boxes: Array) -> Array:
        own = boxes
        if cropped:
            own = jnp.where(cropped.is_mask[:, None], empty, fast_max(boxes, clips))
        return boxes.at[ends_of(structure.used_levels - 1 - i)].min(own, mode="drop")

    def crop(level: Array, boxes: Array) -> Array:
        return fast_max(boxes, take(jnp.concatenate([boxes, whole]), ends_of(level)))

    if structure.levels > 1:
        boxes = lax.fori_loop(ZERO, structure.used_levels - 1, gather, boxes)
    if cropped:
        boxes = jnp.where(cropped.is_unbounded[:, None], clips, fast_max(boxes, clips))
        boxes = lax.fori_loop(ZERO + 1, structure.used_levels, crop, boxes)
    return TileBox(boxes.T[:2], -boxes.T[2:])


class WindowLimits(NamedTuple):
    """The capacity of a window."""

    cells: int
    tiles: int  # in each item of a batch
    used_tiles: Array | int  # fewer, if levels of groups share the canvas


def fold_windows(
    scheduler: Scheduler,
    boxes: TileBox,
    region: TileBox,
    largest: tuple[int, int],
    limits: WindowLimits,
    step: Callable[[State, TileBox], State],
    state: State,
) -> State:
    """Fold `step` over windows that cover `region`, whose size is at most `largest`."""
    (columns, rows), tiles = region.size, largest[0] * largest[1]
    is_whole = isinstance(limits.used_tiles, int) and limits.used_tiles == tiles
    if is_whole and limits.cells >= tiles * boxes.low.shape[1]:
        return step(state, region)
    row, column = divide(iota(tiles), columns)
    counts = _layers_over_tiles(scheduler, boxes.within(region), largest)
    counts = take(counts, row * largest[0] + column)
    # Unsigned, so that differences of these sums stay right even if the sums wrap around.
    ends = scheduler.cumsum(counts).astype(jnp.uint32)
    ends = jnp.concatenate([jnp.zeros(1, jnp.uint32), ends, jnp.full(limits.tiles, ends[-1])])

    def next_window(carry: tuple[Array, State]) -> tuple[Array, State]:
        start, state = carry
        ahead = lax.dynamic_slice_in_dim(ends, start, limits.tiles + 1)
        too_many = ahead - ahead[0] > limits.cells
        fit = jnp.where(too_many, iota(limits.tiles + 1) - 1, tiles).min()
        fit = fast_min(fit, limits.used_tiles)
        y, x = jnp.divmod(start, columns)
        # Whole rows if one fits, and otherwise a part of one row.
        height = jnp.where(x == 0, jnp.clip(fit // columns, 1, rows - y), 1)
        width = fast_min(fit, columns - x)
        low = region.low + jnp.stack([x, y])
        return start + width * height, step(state, TileBox(low, low + jnp.stack([width, height])))

    return lax.while_loop(lambda carry: carry[0] < columns * rows, next_window, (ZERO, state))[1]


def _layers_over_tiles(scheduler: Scheduler, boxes: TileBox, grid: tuple[int, int]) -> Indices:
    """How many boxes hold each tile: the running sums of +1 and -1 at their corners."""
    (x0, y0), (x1, y1), (columns, rows) = boxes.low, boxes.high, grid
    present = (boxes.size > 0).all(axis=0).astype(jnp.int32)
    corners = jnp.concatenate([x * (rows + 1) + y for x in (x0, x1) for y in (y0, y1)])
    signs = jnp.concatenate([present, -present, -present, present])
    marks = add(jnp.zeros((columns + 1) * (rows + 1), jnp.int32), corners, signs)
    # Every column sums to zero, and then every row, so one flat cumsum serves for each axis.
    down = scheduler.cumsum(marks).reshape(columns + 1, rows + 1)
    return scheduler.cumsum(down.T.ravel()).reshape(rows + 1, columns + 1)[:rows, :columns].ravel()


def window_cells(
    scheduler: Scheduler, boxes: TileBox, window: TileBox, max_cells: int, items: int
) -> Cells:
    inside = boxes.within(window)
    (left, top), (stride, rows) = inside.low, inside.size
    ends = scheduler.cumsum(stride * rows)
    starts = ends - stride * rows
    cell, layer = iota(max_cells), scheduler.owners(ends, ZERO, max_cells)
    row, column = divide(cell - take(starts, layer), take(stride, layer))
    first = top * window.size[0] + left
    if items > 1:
        first += iota(items).repeat(len(first) // items) * window.size[0] * window.size[1]
    tile = take(first, layer) + row * window.size[0] + column
    origin = starts - top * stride - left
    return Cells(origin, stride, inside, layer, tile, cell - column, cell < ends[-1])


def divide(number: Indices, by: Array) -> tuple[Indices, Indices]:
    """`divmod` for tile counts, in floats: they are exact below 2^22, and they vectorize."""
    quotient = ((number.astype(jnp.float32) + 0.5) / by.astype(jnp.float32)).astype(jnp.int32)
    return quotient, number - quotient * by
