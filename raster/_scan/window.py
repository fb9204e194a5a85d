"""Computes one window's coverage masks: Beziers, segments, edge samples, prefix sum."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, DTypeLike, Float

from arraygfx._jax.kernels import add, fast_max, fusion_barrier, put, take
from arraygfx._jax.loops import ZERO, Indices, State, iota
from arraygfx.raster._coverage import area_to_right, covered
from arraygfx.raster._geometry.flatten import vertex_weights, vertices
from arraygfx.raster._lowering.structure import Structure
from arraygfx.raster._scan import edges
from arraygfx.raster._scan.cells import TILE, Cells, TileBox, divide
from arraygfx.raster._scan.edges import SLAB, CellIndex, Samples, Segments
from arraygfx.raster._scan.scheduler import Scheduler, fold_expanded
from arraygfx.raster._scan.sources import CurveChunk, CurveSource

# A slab (see `SLAB`) for each cell, and a spare one that stays zero.
Slabs = Float[Array, "slabs 272"]
# The slabs, flat and not yet summed; and which of them are touched.
Deposits = tuple[Float[Array, " flat"], Bool[Array, " slabs"]]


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
    return jnp.zeros((cells + 1, SLAB), dtype)


def _touch(touched: Array, index: Array) -> Array:
    return put(touched, lax.div(index, ZERO + SLAB), True)


@dataclasses.dataclass(frozen=True)
class Window:
    scheduler: Scheduler
    structure: Structure
    sources: list[CurveSource]
    dtype: DTypeLike
    box: TileBox
    cells: Cells
    items: int
    widest: int  # its maximum width, in tiles

    @property
    def lookup(self) -> CellIndex:
        """A layer that may be clipped needs its own bounds. Others lie within their cells."""
        cells = self.cells
        low, high = (0, 0), tuple(self.box.size * TILE)
        if self.structure.cropped:
            low, high = (tuple(corner * TILE) for corner in cells.boxes)
        return CellIndex(cells.origin, cells.stride, low, high, len(cells.layer))

    @property
    def corner(self) -> Float[Array, "2 1"]:
        return (self.box.low[:, None] * TILE).astype(self.dtype)

    def position_of(self, tile: Array) -> tuple[Array, Array, Array]:
        """A tile's item, and its row and column in the window."""
        (columns, rows), item = self.box.size, jnp.zeros_like(tile)
        if self.items > 1:
            item, tile = divide(tile, columns * rows)
        return item, *divide(tile, columns)

    def even_odd(self, layer: Array) -> Array | bool:
        return take(self.structure.even_odd, layer) if self.structure.any_even_odd else False

    def fold_curves(self, step: Callable[[State, CurveChunk], State], state: State) -> State:
        """Fold `step` over chunks of the curves that can affect this window."""
        has_cells = (self.cells.boxes.size > 0).all(axis=0)
        for source in self.sources:
            low, high, layer, _ = source.bounds
            near = self.lookup.of(layer).is_near(low - self.corner, high - self.corner)
            state = source.fold(take(has_cells, layer) & near, step, state)
        return state

    def fold_segments(
        self, curves: CurveChunk, step: Callable[[State, Segments], State], state: State
    ) -> State:
        scheduler, rows, corner = self.scheduler, jnp.moveaxis(curves.cubics, -1, 0), self.corner

        def one_chunk(state: State, curve: Indices, index: Indices, exists: Array) -> State:
            cubics = scheduler.columns(rows, curve)
            count = fast_max(take(curves.segments, curve), 1)
            weights = fusion_barrier([vertex_weights(index + i, count, rows.dtype) for i in (0, 1)])
            a, b = fusion_barrier([vertices(w, cubics) - corner for w in weights])
            return step(state, Segments(a, b, exists, curve, weights, take(curves.layer, curve)))

        chunk = scheduler.segments_for(len(rows), len(self.cells.layer))
        counts = curves.segments
        return scheduler.as_kernel(
            lambda: fold_expanded(scheduler, counts, chunk, one_chunk, state)
        )

    def fold_samples(
        self, segments: Segments, step: Callable[[State, Samples], State], state: State
    ) -> State:
        return edges.fold_samples(self.scheduler, segments, self.lookup, step, state)

    def blank_slabs(self) -> Float[Array, " flat"]:
        return zero_slabs(len(self.cells.layer), self.dtype).ravel()

    def touch(self, touched: Bool[Array, " slabs"], samples: Samples) -> Bool[Array, " slabs"]:
        """`touched`, with the cells of `samples` marked."""
        return self.scheduler.scatter(_touch, touched, samples.slab_index.ravel())

    def deposit_areas(self, state: Deposits, segments: Segments) -> Deposits:
        """Each sample's area goes to its pixel, and the rest of its height to the next."""

        def scatter(state: Deposits, index: Array, height: Array, area: Array) -> Deposits:
            deltas = add(add(state[0], index, area), index + TILE, height - area)
            return deltas, _touch(state[1], index)

        def deposit(state: Deposits, samples: Samples) -> Deposits:
            x, y, lookup = samples.x, samples.y, samples.lookup
            column = fast_max(x.pixel, lookup.low[0])  # all further left goes to the first pixel
            index = fusion_barrier(lookup.locate(column, y.pixel, samples.exists))
            height = fusion_barrier(jnp.where(index < lookup.spare * SLAB, y.end - y.start, 0))
            area = area_to_right(height, x.start, x.end)
            area = fusion_barrier(jnp.where(x.pixel < lookup.low[0], height, area))
            flat = index.ravel(), height.ravel(), area.ravel()
            return self.scheduler.scatter(scatter, state, *flat)

        return self.fold_samples(segments, deposit, state)

    def deposit_crossings(self, state: Deposits, segments: Segments) -> Deposits:
        """Deposits deltas whose prefix sum is the winding number at each pixel's centre."""

        def scatter(state: Deposits, index: Array, winding: Array) -> Deposits:
            return add(state[0], index, winding), _touch(state[1], index)

        step = functools.partial(self.scheduler.scatter, scatter)
        deltas, touched = edges.fold_crossings(self.scheduler, segments, self.lookup, step, state)
        # A horizontal edge crosses no row, but still divides the cells that it passes.
        return deltas, self.fold_samples(segments, self.touch, touched)

    def edge_samples(self, blank: Array, deposit: Callable[..., Deposits]) -> Deposits:
        """Flatten every curve, and `deposit` the segments' samples in `blank` slabs."""
        start = blank.ravel(), jnp.zeros(len(self.cells.layer) + 1, bool)
        return self.fold_curves(lambda x, curves: self.fold_segments(curves, deposit, x), start)

    def prefix_sum(self, deposits: Deposits) -> Windings:
        """Sum the deltas from left to right, which gives winding numbers."""
        scheduler, cells = self.scheduler, len(self.cells.layer)
        deltas, touched = deposits[0], deposits[1][:cells]
        listed, rank = scheduler.nonzero(touched)
        slabs = deltas.reshape(cells + 1, TILE + 1, TILE)
        slabs = scheduler.prefix_sum(slabs, listed, rank[-1], self.cells.row_start, self.widest)
        slabs = slabs.reshape(-1, SLAB)
        # An untouched cell has the integer winding that the last touched one in its row carried
        # out.
        previous = take(listed, fast_max(rank - 1, 0))
        passed_on = jnp.round(take(slabs.ravel(), previous * SLAB + TILE * TILE))
        follows = (previous >= self.cells.row_start) & (previous < iota(cells))
        slab = jnp.where(touched, iota(cells), cells)
        return Windings(slabs, touched, slab, jnp.where(follows, passed_on, 0))

    def solid(self, windings: Windings) -> Bool[Array, " cells"]:
        return covered(windings.uniform, self.even_odd(self.cells.layer)) > 0

    def masks(self, windings: Windings) -> Float[Array, "cells 256"]:
        return self.mask(windings, iota(len(self.cells.layer)))

    def mask(self, windings: Windings, cell: Array) -> Float[Array, "... 256"]:
        even_odd = self.even_odd(take(self.cells.layer, cell))
        return fusion_barrier(covered(windings.at(cell), jnp.expand_dims(even_odd, -1)))
