"""One window's masks: Beziers, segments, edge samples, prefix sum."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._kernel import add, most, put, take
from arraygfx.raster._cells import TILE, Boxes, Cells
from arraygfx.raster._coverage import area_to_right, covered
from arraygfx.raster._device import Indices, State, Wide, fold_expanded, iota
from arraygfx.raster._edges import SLAB, Samples, Segments, fold_samples, near_window
from arraygfx.raster._flatten import Cubics, vertex_weights, vertices
from arraygfx.raster._layers import Structure

# A slab for each cell, and a last one that stays zero.
Slabs = Float[Array, "slabs 17 16"]


class Curves(NamedTuple):
    cubics: Cubics
    low: Float[Array, "2 curves"]
    high: Float[Array, "2 curves"]
    segments: Int[Array, " curves"]


class Windings(NamedTuple):
    """The winding numbers in every cell. Only a cell that an edge touches needs its slab."""

    slabs: Slabs
    touched: Bool[Array, " cells"]
    uniform: Float[Array, " cells"]  # the winding of an untouched cell
    listed: tuple[Indices, Int[Array, ""]]  # the touched cells, and their number

    def slab(self, cell: Array) -> Array:
        """Which slab to read for `cell`."""
        return jnp.where(take(self.touched, cell), cell, len(self.touched))

    def at(self, cell: Array) -> Float[Array, "... 16 16"]:
        varying = take(self.slabs, self.slab(cell))[..., :TILE, :]
        return varying + take(self.uniform, cell)[..., None, None]


@dataclasses.dataclass(frozen=True)
class Window:
    device: Wide
    structure: Structure
    curves: Curves
    box: Boxes
    cells: Cells

    @property
    def size(self) -> Int[Array, "2"]:
        return self.box.size * TILE

    def even_odd(self, layer: Array) -> Array | bool:
        return take(self.structure.even_odd, layer) if self.structure.any_even_odd else False

    def fold_segments(self, step: Callable[[State, Segments], State], state: State) -> State:
        """Fold `step` over the segments of the curves that can change this window."""
        curves, dtype = self.curves, self.curves.cubics.dtype
        corner = (self.box.low[:, None] * TILE).astype(dtype)
        in_window = take(self.cells.stride, self.structure.layer) > 0
        near = in_window & near_window(curves.low - corner, curves.high - corner, self.size)

        def one_chunk(state: State, curve: Indices, index: Indices, exists: Array) -> State:
            layer = take(self.structure.layer, curve)
            cubics, count, index, origin, stride = lax.optimization_barrier((
                curves.cubics.at[..., curve].get(mode="promise_in_bounds", wrap_negative_indices=False),
                take(curves.segments, curve), index,
                take(self.cells.origin, layer), take(self.cells.stride, layer),
            ))
            weights = vertex_weights(index, count, dtype), vertex_weights(index + 1, count, dtype)
            a, b = lax.optimization_barrier([vertices(w, cubics) - corner for w in weights])
            return step(state, Segments(a, b, exists, curve, weights, origin, stride))

        chunk = min(self.device.segments, 16 * len(near))
        counts = jnp.where(near, curves.segments, 0)
        return fold_expanded(self.device, counts, chunk, one_chunk, state)

    def windings(
        self, blank: Slabs, also_touch: Callable[[Samples, Array], Array] | None = None
    ) -> Windings:
        """Scatter each sample's area and height into `blank` slabs, and sum them rightwards."""
        cells = len(self.cells.layer)

        def deposit(state: tuple[Array, Array], samples: Samples) -> tuple[Array, Array]:
            (deltas, touched), x, y = state, samples.x, samples.y
            height = y.end - y.start
            area = jnp.where(x.pixel < 0, height, area_to_right(height, x.start, x.end))
            cell, index = samples.locate(most(x.pixel, 0), y.pixel, self.size, samples.exists)
            deltas = add(add(deltas, index, area), index + SLAB[1], height - area)
            touched = put(touched, cell, True)
            if also_touch:
                touched = put(touched, also_touch(samples, self.size), True)
            return deltas, touched

        deltas, touched = self.fold_segments(
            lambda state, segments: fold_samples(self.device, segments, self.size, deposit, state),
            (blank.ravel(), jnp.zeros(cells, bool)),
        )
        listed = self.device.chosen(touched)
        slabs = self.device.prefix_sum(deltas.reshape(blank.shape), *listed, self.cells.row_start)
        # An untouched cell has the whole number that the last touched one in its row passed on.
        rank = self.device.cumsum(touched.astype(jnp.int32))
        previous = take(listed[0], most(rank - 1, 0))
        passed_on = take(slabs.ravel(), (previous * SLAB[0] + TILE) * SLAB[1])
        follows = (previous >= self.cells.row_start) & (previous < iota(cells))
        return Windings(slabs, touched, jnp.where(follows, jnp.round(passed_on), 0), listed)

    def solid(self, windings: Windings) -> Bool[Array, " cells"]:
        return covered(windings.uniform, self.even_odd(self.cells.layer)) > 0

    def mask(self, windings: Windings, cell: Array) -> Float[Array, "... 16 16"]:
        even_odd = self.even_odd(take(self.cells.layer, cell))
        return covered(windings.at(cell), jnp.expand_dims(even_odd, (-1, -2)))

    def erase(self, slabs: Slabs, windings: Windings) -> Slabs:
        """`slabs` blank again, if only the touched cells' were written."""
        blank = self.device.each(lambda s, cell: put(s, cell, 0), slabs, *windings.listed)
        return blank
