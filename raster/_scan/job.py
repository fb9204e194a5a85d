"""Divides a region of the canvas into windows, and sizes the memory for one."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._jax.loops import State
from arraygfx.raster._geometry.chunks import RowMap, all_rows
from arraygfx.raster._geometry.drawing import Drawing
from arraygfx.raster._lowering.structure import Structure
from arraygfx.raster._scan.cells import (
    TILE,
    TileBox,
    TileGrid,
    WindowLimits,
    fold_windows,
    layer_boxes,
    window_cells,
)
from arraygfx.raster._scan.composite import Compositor, Strips
from arraygfx.raster._scan.scheduler import Scheduler
from arraygfx.raster._scan.sources import Curves, LayerTolerance, curves_in
from arraygfx.raster._scan.window import Window

Raster = Float[Array, "*items height width channels"]


class Plan(NamedTuple):
    """A drawing, with what is computed once for all windows."""

    structure: Structure
    drawing: Drawing
    tolerance: LayerTolerance
    curves: Curves
    boxes: TileBox  # of the layers


def planned(
    structure: Structure,
    drawing: Drawing,
    tolerance: Array,
    grid: TileGrid,
    fills: RowMap = all_rows,
) -> Plan:
    curves = curves_in(structure, drawing, tolerance, fills)
    return Plan(structure, drawing, tolerance, curves, layer_boxes(structure, curves.bounds, grid))


def grid_of(size: tuple[int, int]) -> tuple[int, int]:
    return -(-size[0] // TILE), -(-size[1] // TILE)


def items_per_window(scheduler: Scheduler, size: tuple[int, int], structure: Structure) -> int:
    """How many drawings of a batch share a window."""
    tiles = math.prod(grid_of(size)) * structure.levels
    return min(scheduler.tiles // tiles, scheduler.cells // len(structure.level))


@dataclasses.dataclass(frozen=True)
class Job:
    """A region of a canvas to draw, and the capacities of its windows."""

    scheduler: Scheduler
    size: tuple[int, int]  # of the result, which has the region at its top left
    plan: Plan
    region: TileBox
    given_cells: int | None = None  # at least one for each layer that shows

    @property
    def structure(self) -> Structure:
        return self.plan.structure

    @property
    def drawing(self) -> Drawing:
        return self.plan.drawing

    @property
    def grid(self) -> tuple[int, int]:
        return grid_of(self.size)

    @property
    def batch(self) -> tuple[int, ...]:
        return self.drawing.background.shape[:-1]

    @property
    def items(self) -> int:
        return math.prod(self.batch)

    @property
    def tiles(self) -> int:
        """A window's tiles, over all items. `items_per_window` lets each whole canvas fit."""
        return min(self.items * self.grid[0] * self.grid[1], self.scheduler.tiles)

    @property
    def slots(self) -> int:
        """How many tiles a window's canvas has, over all levels."""
        levels = self.structure.levels
        return max(min(self.tiles * levels, self.scheduler.tiles), levels * self.items)

    @property
    def used_tiles(self) -> Array | int:
        if self.structure.levels == 1:
            return self.tiles
        return jnp.minimum(self.slots // self.structure.used_levels, self.tiles)

    @property
    def cells(self) -> int:
        """A window's cells: at least one for each layer, so that a single tile always fits."""
        layers = len(self.drawing.colors)
        wanted = max(self.scheduler.cells_for(layers, self.tiles), 3 * layers // 2)
        return self.given_cells or min(layers * self.tiles // self.items, wanted)

    def fold(self, step: Callable[[State, Compositor], State], state: State) -> State:
        """Fold `step` over the windows."""
        tolerance, boxes, items = self.plan.tolerance, self.plan.boxes, self.items
        sources = self.plan.curves.sources(self.scheduler, self.structure, tolerance)
        limits = WindowLimits(self.cells, self.tiles // items, self.used_tiles // items)

        def one_window(state: State, box: TileBox) -> State:
            cells = window_cells(self.scheduler, boxes, box, self.cells, items)
            given = sources, tolerance.dtype, box, cells, items, self.grid[0]
            window = Window(self.scheduler, self.structure, *given)
            compositor = Compositor(
                window, self.tiles, self.used_tiles, self.slots, self.region.low
            )
            return step(state, compositor)

        return fold_windows(
            self.scheduler, boxes, self.region, self.grid, limits, one_window, state
        )

    def blank_image(self) -> Strips:
        background, (columns, rows) = self.drawing.background, self.grid
        shape = self.items * rows, TILE, columns, TILE, background.shape[-1]
        return jnp.zeros(shape, background.dtype)

    def crop(self, image: Strips) -> Raster:
        (columns, rows), (width, height) = self.grid, self.size
        return image.reshape(*self.batch, rows * TILE, columns * TILE, -1)[..., :height, :width, :]
