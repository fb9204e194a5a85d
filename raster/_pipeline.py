"""The fast rasterizer: Beziers, edge samples, prefix sum, composite, one window at a time."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._loops import State
from arraygfx.raster._cells import TILE, Boxes, fold_windows, layer_boxes, window_cells
from arraygfx.raster._composite import Canvas, Painter, Strips
from arraygfx.raster._device import Wide
from arraygfx.raster._drawing import Drawing
from arraygfx.raster._shading import Shaded, blank_shades, shaded
from arraygfx.raster._sources import sources_of
from arraygfx.raster._structure import Structure
from arraygfx.raster._window import Slabs, Window, zero_slabs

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
        sources = sources_of(self.device, self.structure, self.drawing, self.tolerance)
        boxes = layer_boxes(self.structure, [source.extents for source in sources], self.grid)

        def one(state: State, box: Boxes) -> State:
            cells = window_cells(self.device, boxes, box, self.cells)
            window = Window(self.device, self.structure, sources, self.tolerance.dtype, box, cells)
            return step(state, Painter(window, self.tiles))

        return fold_windows(self.device, boxes, self.grid, (self.cells, self.tiles), one, state)

    def blank_image(self) -> Strips:
        background, (columns, rows) = self.drawing.background, self.grid
        return jnp.zeros((rows, TILE, columns, TILE, len(background)), background.dtype)

    def crop(self, image: Strips) -> Pixels:
        (columns, rows), (width, height) = self.grid, self.size
        return image.reshape(rows * TILE, columns * TILE, -1)[:height, :width]


# The image so far; and the last window's shades and slabs, and which of those it touched.
_Drawn = tuple[Strips, Shaded | None, Slabs, Array]


def draw(job: Job, *, at_points: bool) -> Pixels:
    """With each shape's coverage of a pixel's area, or else of the point at its centre."""
    cubics, strokes, paints, colors, background = job.drawing
    # Geometry that is not finite has no place on the canvas, so it shows everywhere.
    is_finite = jnp.stack([jnp.isfinite(x).all() for x in jax.tree.leaves((cubics, strokes))]).all()
    poison = jnp.where(is_finite, 0, jnp.nan).astype(colors.dtype)

    def draw_window(state: _Drawn, painter: Painter) -> _Drawn:
        (image, shades, *last), window = state, painter.window
        deposit = window.deposit_crossings if at_points else window.deposit_areas
        windings = window.windings(job.device.cleared(*last), deposit)
        live = painter.live(windings, colors + poison, seen_through=0)
        shades = shaded(window, paints, live, shades)

        def paint(canvas: Canvas, cell: Array) -> Canvas:
            mask, color = window.mask(windings, cell), painter.color(colors, shades, cell)
            return painter.write(
                canvas, cell, painter.paint(cell, painter.read(canvas, cell), mask, color)
            )

        canvas = painter.blank(background + poison)
        canvas = job.device.sweep(paint, canvas, live, window.cells.tile, job.tiles)
        return painter.store(image, canvas), shades, windings.slabs, windings.touched

    # Each window takes over the last one's slabs, of which most are still zero.
    slabs = zero_slabs(job.cells, colors.dtype), jnp.zeros(job.cells, bool)
    start = job.blank_image(), blank_shades(paints, job.cells), *slabs
    return job.crop(job.fold(draw_window, start)[0])
