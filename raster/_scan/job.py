"""The fast rasterizer: Beziers, edge samples, prefix sum, composite, one window at a time."""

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
    Boxes,
    Grid,
    Limits,
    fold_windows,
    layer_boxes,
    window_cells,
)
from arraygfx.raster._scan.composite import Canvas, Painter, Strips
from arraygfx.raster._scan.device import Wide
from arraygfx.raster._scan.over_tree import composited
from arraygfx.raster._scan.shading import Shaded, blank_shades, shaded
from arraygfx.raster._scan.sources import Curves, Tolerance, curves_in
from arraygfx.raster._scan.window import Slabs, Window, zero_slabs

Pixels = Float[Array, "*items height width channels"]


class Plan(NamedTuple):
    """A drawing, with what is worked out once for all parts of its canvas."""

    structure: Structure
    drawing: Drawing
    tolerance: Tolerance
    curves: Curves
    boxes: Boxes  # of the layers


def planned(
    structure: Structure, drawing: Drawing, tolerance: Array, grid: Grid, fills: RowMap = all_rows
) -> Plan:
    curves = curves_in(structure, drawing, tolerance, fills)
    return Plan(structure, drawing, tolerance, curves, layer_boxes(structure, curves.extents, grid))


def grid_of(size: tuple[int, int]) -> tuple[int, int]:
    return -(-size[0] // TILE), -(-size[1] // TILE)


def items_together(device: Wide, size: tuple[int, int], structure: Structure) -> int:
    """How many drawings of a batch share a window."""
    tiles = math.prod(grid_of(size)) * structure.levels
    return min(device.tiles // tiles, device.cells // len(structure.level))


@dataclasses.dataclass(frozen=True)
class Job:
    """A region of a canvas to draw, and the memory that a window of it gets."""

    device: Wide
    size: tuple[int, int]  # of the result, which has the region at its top left
    plan: Plan
    region: Boxes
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
        """In a window, over all items. `items_together` leaves room for each one's whole canvas."""
        return min(self.items * self.grid[0] * self.grid[1], self.device.tiles)

    @property
    def slots(self) -> int:
        """How many tiles a window's canvas has, over all levels."""
        levels = self.structure.levels
        return max(min(self.tiles * levels, self.device.tiles), levels * self.items)

    @property
    def used_tiles(self) -> Array | int:
        if self.structure.levels == 1:
            return self.tiles
        return jnp.minimum(self.slots // self.structure.used_levels, self.tiles)

    @property
    def cells(self) -> int:
        """At least one for each layer, so a window of a single tile always fits."""
        layers = len(self.drawing.colors)
        wanted = max(self.device.cells_for(layers, self.tiles), 3 * layers // 2)
        return self.given_cells or min(layers * self.tiles // self.items, wanted)

    def fold(self, step: Callable[[State, Painter], State], state: State) -> State:
        """Fold `step` over the windows."""
        tolerance, boxes, items = self.plan.tolerance, self.plan.boxes, self.items
        sources = self.plan.curves.sources(self.device, self.structure, tolerance)
        limits = Limits(self.cells, self.tiles // items, self.used_tiles // items)

        def one(state: State, box: Boxes) -> State:
            cells = window_cells(self.device, boxes, box, self.cells, items)
            given = sources, tolerance.dtype, box, cells, items, self.grid[0]
            window = Window(self.device, self.structure, *given)
            return step(
                state, Painter(window, self.tiles, self.used_tiles, self.slots, self.region.low)
            )

        return fold_windows(self.device, boxes, self.region, self.grid, limits, one, state)

    def blank_image(self) -> Strips:
        background, (columns, rows) = self.drawing.background, self.grid
        return jnp.zeros(
            (self.items * rows, TILE, columns, TILE, background.shape[-1]), background.dtype
        )

    def crop(self, image: Strips) -> Pixels:
        (columns, rows), (width, height) = self.grid, self.size
        return image.reshape(*self.batch, rows * TILE, columns * TILE, -1)[..., :height, :width, :]


# The image so far; and the last window's shades and slabs, and which of those it touched.
_Drawn = tuple[Strips, Shaded | None, Slabs, Array]


def draw(job: Job, *, at_points: bool) -> Pixels:
    """With each shape's coverage of a pixel's area, or else of the point at its centre."""
    _, _, paints, colors, background = job.drawing
    # Geometry that is not finite has no place on the canvas, so it shows everywhere.
    poison = jnp.where(job.plan.curves.were_finite, 0, jnp.nan).astype(colors.dtype)[..., None]
    poisoned = (colors.reshape(*job.batch, -1) + poison).reshape(colors.shape)

    def draw_window(state: _Drawn, painter: Painter) -> _Drawn:
        (image, shades, *last), window = state, painter.window
        deposit = window.deposit_crossings if at_points else window.deposit_areas
        windings = window.windings(job.device.cleared(*last), deposit)
        live = painter.live(windings, poisoned, seen_through=0)
        shades = shaded(window, paints, live, shades)

        def paint(canvas: Canvas, cell: Array) -> Canvas:
            mask, color = window.mask(windings, cell), painter.color(colors, shades, cell)
            return painter.write(
                canvas, cell, painter.paint(cell, painter.read(canvas, cell), mask, color)
            )

        if painter.is_tree:
            masks = window.masks(windings)
            canvas = composited(painter, live, masks, colors, shades, background + poison)
        else:
            canvas = painter.blank(background + poison)
            canvas = job.device.sweep(paint, canvas, live, window.cells.tile, job.tiles)
        return painter.store(image, canvas), shades, windings.slabs, windings.touched

    # Each window takes over the last one's slabs, of which most are still zero.
    slabs = zero_slabs(job.cells, colors.dtype), jnp.zeros(job.cells, bool)
    start = job.blank_image(), blank_shades(paints, job.cells), *slabs
    return job.crop(job.fold(draw_window, start)[0])
