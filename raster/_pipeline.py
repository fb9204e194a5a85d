"""The fast rasterizer: Beziers, edge samples, prefix sum, composite, one window at a time."""

import dataclasses
from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._kernel import clamp
from arraygfx._loops import State
from arraygfx.raster._cells import TILE, Boxes, fold_windows, layer_boxes, window_cells
from arraygfx.raster._composite import Canvas, Painter, Strips
from arraygfx.raster._device import Wide
from arraygfx.raster._flatten import FARTHEST, hull, segment_counts
from arraygfx.raster._layers import Drawing, Structure
from arraygfx.raster._window import Curves, Slabs, Window, zero_slabs

Pixels = Float[Array, "height width channels"]


@dataclasses.dataclass(frozen=True)
class Job:
    """A drawing on a canvas, and the room that a window of it gets."""

    device: Wide
    size: tuple[int, int]
    structure: Structure
    drawing: Drawing
    tolerance: Float[Array, ""]

    @property
    def grid(self) -> tuple[int, int]:
        return -(-self.size[0] // TILE), -(-self.size[1] // TILE)

    @property
    def tiles(self) -> int:
        return min(self.grid[0] * self.grid[1], max(self.device.tiles // self.structure.levels, 1))

    @property
    def cells(self) -> int:
        """At least one for each layer, so a window of a single tile always fits."""
        layers = len(self.drawing.colors)
        return min(layers * self.tiles, max(self.device.cells, 3 * layers // 2))

    def fold(self, step: Callable[[State, Painter], State], state: State) -> State:
        """Fold `step` over the windows."""
        cubics = clamp(jnp.nan_to_num(self.drawing.cubics), -FARTHEST, FARTHEST)
        segments = segment_counts(cubics, self.structure.degree, self.tolerance)
        curves = Curves(cubics, *hull(cubics), segments)
        boxes = layer_boxes(self.structure, curves.low, curves.high, self.grid)

        def one(state: State, box: Boxes) -> State:
            cells = window_cells(self.device, boxes, box, self.cells)
            window = Window(self.device, self.structure, curves, box, cells)
            return step(state, Painter(window, self.tiles))

        return fold_windows(self.device, boxes, self.grid, (self.cells, self.tiles), one, state)

    def blank_image(self) -> Strips:
        background, (columns, rows) = self.drawing.background, self.grid
        return jnp.zeros((rows, TILE, columns, TILE, len(background)), background.dtype)

    def crop(self, image: Strips) -> Pixels:
        (columns, rows), (width, height) = self.grid, self.size
        return image.reshape(rows * TILE, columns * TILE, -1)[:height, :width]


# The image so far, the last window's slabs, and which of them it touched.
_Drawn = tuple[Strips, Slabs, Array]


def draw(job: Job) -> Pixels:
    colors = job.drawing.colors
    # Geometry that is not finite has no place on the canvas, so it shows everywhere.
    poison = jnp.where(jnp.isfinite(job.drawing.cubics).all(), 0, jnp.nan).astype(colors.dtype)

    def draw_window(state: _Drawn, painter: Painter) -> _Drawn:
        (image, *last), window = state, painter.window
        windings = window.windings(job.device.cleared(*last))

        def paint(canvas: Canvas, cell: Array) -> Canvas:
            mask, color = window.mask(windings, cell), painter.color(colors, cell)
            return painter.write(
                canvas, cell, painter.paint(cell, painter.read(canvas, cell), mask, color)
            )

        live = painter.live(windings, colors + poison, seen_through=0)
        canvas = painter.blank(job.drawing.background + poison)
        canvas = job.device.sweep(paint, canvas, live, window.cells.tile, job.tiles)
        return painter.store(image, canvas), windings.slabs, windings.touched

    # Each window takes over the last one's slabs, of which most are still zero.
    slabs = zero_slabs(job.cells, colors.dtype), jnp.zeros(job.cells, bool)
    return job.crop(job.fold(draw_window, (job.blank_image(), *slabs))[0])
