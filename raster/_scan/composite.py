"""Composites a window's cells onto its tiles, bottom layer first."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._core.blend import BLENDS
from arraygfx._core.image import over
from arraygfx._jax.kernels import add, fusion_barrier, put, take
from arraygfx._jax.loops import State, iota
from arraygfx._textures.samplers import LUMINANCE_WEIGHTS
from arraygfx.raster._lowering.structure import LUMINANCE
from arraygfx.raster._scan.cells import TILE
from arraygfx.raster._scan.shading import Shades
from arraygfx.raster._scan.window import Windings, Window

# The tiles of each level in turn. Alpha is the last channel, and pixels are [x, y], as in a slab.
Canvas = Float[Array, "tiles channels 256"]
Tile = Float[Array, "... channels 256"]
# The image, reshaped by tiles. The images of a batch lie one below the other.
Strips = Float[Array, "rows 16 columns 16 channels"]

# Rounding leaves less than this in a pixel that a shape misses.
_NO_COVERAGE = 1e-4


class TilePair(NamedTuple):
    """The tiles that a cell updates: its own level's, and the one above if there are groups."""

    backdrop: Tile
    above: Tile | None


def _painted(blend: str, source: Tile, backdrop: Tile, mask: Array) -> Tile:
    """`source` blended onto `backdrop`, in proportion to the coverage `mask`."""
    mask = mask[..., None, :]
    if blend == "over":
        masked, alpha = mask * source, fusion_barrier(mask[..., 0, :] * source[..., -1, :])
        return over(masked, backdrop, alpha[..., None, :])
    if blend == "plus":  # masked before the sum is clipped, so that coverages add up
        return BLENDS[blend](mask * source, backdrop)
    if blend == LUMINANCE:
        return backdrop * sum(map(jnp.multiply, LUMINANCE_WEIGHTS, source[:, None]))
    return backdrop + mask * (BLENDS[blend](source, backdrop) - backdrop)


@dataclasses.dataclass(frozen=True)
class Compositor:
    window: Window
    tiles: int  # a window's capacity, over all items
    stride: Array | int  # the tiles in each level of the canvas
    slots: int  # the tiles in all levels
    origin: Int[Array, "2"]  # the tile at the image's corner

    @property
    def is_tree(self) -> bool:
        """Whether `over_tree.py` composites the cells. Otherwise `sweep` paints them in turn."""
        structure = self.window.structure
        return (
            self.window.scheduler.is_accelerator
            and structure.levels == 1
            and structure.blend is None
        )

    def sweep(
        self,
        step: Callable[[State, Array], State],
        state: State,
        live: Array,
        reverse: bool = False,
    ) -> State:
        """Fold `step` over the live cells, in layer order within each tile."""
        window = self.window
        return window.scheduler.sweep(step, state, live, window.cells.tile, self.tiles, reverse)

    def paint(self, cell: Array, pair: TilePair, mask: Array, color: Tile) -> TilePair:
        structure, above = self.window.structure, pair.above
        if structure.textured:  # a texture may be NaN outside its shape
            color = jnp.where((mask[..., None, :] > _NO_COVERAGE) | jnp.isfinite(color), color, 0)
        if above is not None:
            is_end = self._of_layer(structure.is_end, cell)
            is_clipped = structure.cropped and self._of_layer(structure.cropped.is_clipped, cell)
            is_whole = is_end if is_clipped is None else is_end & ~is_clipped
            mask = jnp.where(is_whole[..., None], 1, mask)
            color = jnp.where(is_end[..., None, None], above * color[..., -1:, :], color)
            above = jnp.where(is_end[..., None, None], 0, above)
        if structure.blend is None:
            return TilePair(_painted("over", color, pair.backdrop, mask), above)
        blends = [functools.partial(_painted, name) for name in structure.blends]

        def blended(number: Array, *tiles: Array) -> Tile:
            return lax.switch(number, blends, *tiles)

        blended = jax.vmap(blended) if cell.ndim else blended
        number = self._of_layer(structure.blend, cell)
        return TilePair(blended(number, color, pair.backdrop, mask), above)

    def color(self, colors: Array, shades: Shades | None, cell: Array) -> Tile:
        color = fusion_barrier(self._of_layer(colors, cell))
        flat = jnp.broadcast_to(color[..., None], (*color.shape, TILE * TILE))
        if shades is None:
            return flat
        is_textured = self.is_textured(cell)[..., None, None]
        return fusion_barrier(jnp.where(is_textured, take(shades, cell), flat))

    def is_textured(self, cell: Array) -> Array:
        assert self.window.structure.textured
        return self._of_layer(self.window.structure.textured.palette, cell) > 0

    def live(self, windings: Windings, colors: Array, *, see_through: int) -> Bool[Array, " cells"]:
        """Occlusion culling: visible cells, looking through `see_through` opaque ones per tile."""
        cells, structure = self.window.cells, self.window.structure
        cell = iota(len(cells.layer))
        solid = cells.exists & self.window.solid(windings)
        hides = (colors[:, -1] == 1) & (structure.level == 0) & ~structure.is_end
        hides &= True if structure.blend is None else structure.blend == 0
        hides &= structure.textured.palette == 0 if structure.textured else True
        opaque = solid & take(hides, cells.layer)
        floor = jnp.full_like(cell, len(cell))
        for _ in range(see_through + 1):
            tile = jnp.where(opaque & (cell < floor), cells.tile, self.tiles)
            tops = jnp.zeros(self.tiles, jnp.int32).at[tile].max(cell, mode="drop")
            floor = take(tops, cells.tile)
        drawn = windings.touched | solid | take(structure.is_end, cells.layer)
        return cells.exists & drawn & (cell >= floor)

    def blank(self, background: Float[Array, "*items channels"]) -> Canvas:
        if background.ndim > 1:
            background = take(background, self.window.position_of(iota(self.slots))[0])
        colors = jnp.where(iota(self.slots)[:, None] < self.stride, background, 0)
        return jnp.broadcast_to(colors[..., None], (*colors.shape, TILE * TILE))

    def read(self, canvas: Canvas, cell: Array) -> TilePair:
        own, above = self._slots(cell)
        if above is None:
            return TilePair(take(canvas, own), None)
        # As one array, so that both are read before either is written, and XLA copies no canvas.
        return TilePair(*fusion_barrier(jnp.stack([take(canvas, own), take(canvas, above)])))

    def write(self, canvas: Canvas, cell: Array, pair: TilePair) -> Canvas:
        own, above = self._slots(cell)
        if above is not None:  # first, since at the top level it aliases the cell's own tile
            canvas = put(canvas, above, pair.above)
        return put(canvas, own, pair.backdrop)

    def store(self, image: Strips, canvas: Canvas) -> Strips:
        """Copy the window's finished tiles into the image."""

        def copy(image: Strips, tile: Array) -> Strips:
            row, column = self._image_position(tile, image)
            pixels = take(canvas, tile).reshape(*tile.shape, -1, TILE, TILE).swapaxes(-1, -3)
            if tile.ndim:
                return image.at[row, :, column].set(pixels, mode="drop")
            corner = row, 0 * row, column, 0 * row, 0 * row
            return lax.dynamic_update_slice(image, pixels[None, :, None], corner)

        return self.window.scheduler.each(copy, image, *self._used_tiles())

    def load(self, image: Strips) -> Canvas:
        """The transpose of `store`."""

        def copy(canvas: Canvas, tile: Array) -> Canvas:
            row, column = self._image_position(tile, image)
            pixels = image[row, :, column].swapaxes(-1, -3)
            return put(canvas, tile, pixels.reshape(*pixels.shape[:-2], -1))

        blank = self.blank(jnp.zeros(image.shape[-1], image.dtype))
        return self.window.scheduler.each(copy, blank, *self._used_tiles())

    def total(self, canvas: Canvas) -> Float[Array, "items channels"]:
        """The transpose of `blank`, over the window's own tiles."""
        window, (tiles, used) = self.window, self._used_tiles()

        def accumulate(totals: Tile, tile: Array) -> Tile:
            own = jnp.where((tile < self.tiles)[..., None, None], take(canvas, tile), 0)
            return add(totals, window.position_of(tile)[0], own)

        if window.scheduler.is_accelerator:  # many tiles add to one total at once, so reduce first
            canvas = canvas.sum(-1, keepdims=True)
        zero = jnp.zeros((window.items, *canvas.shape[1:]), canvas.dtype)
        return window.scheduler.each(accumulate, zero, tiles, used).sum(-1)

    def _used_tiles(self) -> tuple[Array, Array]:
        used = self.window.box.size.prod(dtype=jnp.int32) * self.window.items
        return jnp.where(iota(self.tiles) < used, iota(self.tiles), self.slots), used

    def _image_position(self, tile: Array, image: Strips) -> tuple[Array, Array]:
        window = self.window
        (item, row, column), (left, top) = window.position_of(tile), window.box.low - self.origin
        if window.items > 1:
            top += item * (len(image) // window.items)
        return jnp.where(tile < self.tiles, top + row, len(image)), left + column

    def _of_layer(self, table: Array, cell: Array) -> Array:
        return take(table, take(self.window.cells.layer, cell))

    def _slots(self, cell: Array) -> tuple[Array, Array | None]:
        structure, tiles = self.window.structure, self.window.cells.tile
        tile = jnp.where(cell < len(tiles), take(tiles, cell), self.slots)
        if structure.levels == 1:
            return tile, None
        level = self._of_layer(structure.level, cell)
        above = jnp.minimum(level + 1, structure.used_levels - 1)
        return tile + level * self.stride, tile + above * self.stride
