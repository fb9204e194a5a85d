"""One window's masks: Beziers, segments, edge samples, prefix sum."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, DTypeLike, Float, Int

from arraygfx._kernel import add, most, put, settled, take
from arraygfx._loops import ZERO, Indices, State, iota
from arraygfx.raster._cells import TILE, Boxes, Cells
from arraygfx.raster._coverage import area_to_right, covered
from arraygfx.raster._device import Wide, fold_expanded
from arraygfx.raster._edges import SLAB, Samples, Segments, fold_samples, near_window
from arraygfx.raster._flatten import Cubics, vertex_weights, vertices
from arraygfx.raster._layers import Structure

# A slab for each cell, and a last one that stays zero.
Slabs = Float[Array, "slabs 272"]


class Curves(NamedTuple):
    cubics: Cubics
    low: Float[Array, "2 curves"]
    high: Float[Array, "2 curves"]
    segments: Int[Array, " curves"]


class Windings(NamedTuple):
    """The winding numbers in every cell. Only a cell that an edge touches needs its slab."""

    slabs: Slabs
    touched: Bool[Array, " cells"]
    slab: Indices  # which to read: the cell's own, or the spare one
    uniform: Float[Array, " cells"]  # the winding of an untouched cell

    def at(self, cell: Array) -> Float[Array, "... 256"]:
        varying = take(self.slabs, take(self.slab, cell))[..., : TILE * TILE]
        return varying + take(self.uniform, cell)[..., None]


def zero_slabs(cells: int, dtype: DTypeLike) -> Slabs:
    """One for each cell, and the spare one."""
    return jnp.zeros((cells + 1, SLAB), dtype)


def _touch(touched: Array, index: Array) -> Array:
    return put(touched, lax.div(index, ZERO + SLAB), True)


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
        device, curves, dtype = self.device, self.curves, self.curves.cubics.dtype
        rows = jnp.moveaxis(curves.cubics, -1, 0)
        corner = (self.box.low[:, None] * TILE).astype(dtype)
        in_window = take(self.cells.stride, self.structure.layer) > 0
        near = in_window & near_window(curves.low - corner, curves.high - corner, self.size)

        def one_chunk(state: State, curve: Indices, index: Indices, exists: Array) -> State:
            cubics, count = device.columns(rows, curve), most(take(curves.segments, curve), 1)
            weights = settled([vertex_weights(index + end, count, dtype) for end in (0, 1)])
            a, b = settled([vertices(w, cubics) - corner for w in weights])
            layer = take(self.structure.layer, curve)
            return step(state, Segments(a, b, exists, curve, weights, layer))

        chunk = min(self.device.segments, 16 * len(near))
        counts = jnp.where(near, curves.segments, 0)
        return device.native(lambda: fold_expanded(device, counts, chunk, one_chunk, state))

    def fold_samples(
        self, segments: Segments, step: Callable[[State, Samples], State], state: State
    ) -> State:
        return fold_samples(self.device, segments, self.cells, self.size, step, state)

    def blank_slabs(self) -> Float[Array, " flat"]:
        return zero_slabs(len(self.cells.layer), self.curves.cubics.dtype).ravel()

    def touch(self, touched: Bool[Array, " slabs"], index: Array) -> Bool[Array, " slabs"]:
        """`touched`, with the cells marked that hold these flat indices."""
        return self.device.scatter(_touch, touched, index.ravel())

    def windings(
        self, blank: Array, also_touch: Callable[[Array, Segments], Array] | None = None
    ) -> Windings:
        """Scatter each sample's area and height into `blank` slabs, and sum them rightwards."""
        device, cells = self.device, len(self.cells.layer)

        def scatter(state: Any, index: Array, height: Array, area: Array) -> tuple[Array, Array]:
            deltas = add(add(state[0], index, area), index + TILE, height - area)
            return deltas, _touch(state[1], index)

        def deposit(state: tuple[Array, Array], samples: Samples) -> tuple[Array, Array]:
            x, y = samples.x, samples.y
            index = settled(samples.locate(most(x.pixel, 0), y.pixel))
            height = settled(jnp.where(index < cells * SLAB, y.end - y.start, 0))
            area = area_to_right(height, x.start, x.end)
            area = settled(jnp.where(x.pixel < 0, height, area))
            return device.scatter(scatter, state, index.ravel(), height.ravel(), area.ravel())

        def deposit_all(state: tuple[Array, Array], segments: Segments) -> tuple[Array, Array]:
            deltas, touched = self.fold_samples(segments, deposit, state)
            return deltas, also_touch(touched, segments) if also_touch else touched

        start = blank.ravel(), jnp.zeros(cells + 1, bool)
        deltas, touched = self.fold_segments(deposit_all, start)
        touched = touched[:cells]
        listed, rank = device.chosen(touched)
        slabs = deltas.reshape(cells + 1, TILE + 1, TILE)
        slabs = device.prefix_sum(slabs, listed, rank[-1], self.cells.row_start).reshape(-1, SLAB)
        # An untouched cell has the whole number that the last touched one in its row passed on.
        previous = take(listed, most(rank - 1, 0))
        passed_on = jnp.round(take(slabs.ravel(), previous * SLAB + TILE * TILE))
        follows = (previous >= self.cells.row_start) & (previous < iota(cells))
        slab = jnp.where(touched, iota(cells), cells)
        return Windings(slabs, touched, slab, jnp.where(follows, passed_on, 0))

    def solid(self, windings: Windings) -> Bool[Array, " cells"]:
        return covered(windings.uniform, self.even_odd(self.cells.layer)) > 0

    def mask(self, windings: Windings, cell: Array) -> Float[Array, "... 256"]:
        even_odd = self.even_odd(take(self.cells.layer, cell))
        return settled(covered(windings.at(cell), jnp.expand_dims(even_odd, -1)))
