"""Cuts segments into edge samples. An edge sample is the piece of a segment in one pixel."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from arraygfx._jax.kernels import clamp, fast_max, fast_min, fusion_barrier, take
from arraygfx._jax.loops import Indices, State, iota
from arraygfx.raster._geometry.flatten import MAX_COORDINATE, Weights
from arraygfx.raster._scan.cells import TILE, TILE_BITS
from arraygfx.raster._scan.scheduler import Scheduler, fold_expanded

# A segment is expanded into runs of this many samples, which share the cost of finding it.
_RUN = 4

# A slab is a cell's accumulation buffer: a float for each pixel, flat in [x, y] order. It first
# holds winding deltas and then their prefix sum. An extra column carries into the next cell.
SLAB = (TILE + 1) * TILE

PerSample = Float[Array, "run n"]


class Segments(NamedTuple):
    """A chunk of segments, in pixels from the window's corner."""

    a: Float[Array, "2 n"]
    b: Float[Array, "2 n"]
    exists: Bool[Array, " n"]
    curve: Indices
    weights: tuple[Weights, Weights]  # of the curve's control points, in a and in b
    layer: Indices


class Span(NamedTuple):
    """An edge sample's extent along one axis."""

    pixel: Int[Array, "run n"]
    start: PerSample  # from the pixel's corner, so within 0..1
    end: PerSample
    offset: PerSample  # the pixel's corner, from the segment's start
    extent: Float[Array, " n"]  # the whole segment's


class CellIndex(NamedTuple):
    """Maps the pixels of some layers, from `low` up to `high`, each `(x, y)`, to their cells."""

    origin: Indices
    stride: Indices
    low: Any
    high: Any
    spare: int  # the index of the spare slab, which follows those of the cells

    def locate(self, x: Array, y: Array, exists: Array) -> Int[Array, "... n"]:
        """The flat index in the slabs of pixel `(x, y)`; in the spare slab if it has none."""
        cell = self.origin + (y >> TILE_BITS) * self.stride + (x >> TILE_BITS)
        inside = (x >= self.low[0]) & (x < self.high[0]) & (y >= self.low[1]) & (y < self.high[1])
        cell = jnp.where(inside & exists, cell, self.spare)
        return cell * SLAB + (x & TILE - 1) * TILE + (y & TILE - 1)

    def of(self, rows: Indices) -> "CellIndex":
        """The index for some `rows` of this one. Shared bounds stay as they are."""
        own = jax.tree.map(lambda x: fusion_barrier(take(x, rows)) if jnp.ndim(x) else x, self[:4])
        return CellIndex(*own, self.spare)  # type: ignore[call-arg]

    def pixel(self, coordinate: Array, axis: int) -> Array:
        """The pixel along `axis`. Everything beyond a side counts as one more column or row."""
        return clamp(jnp.floor(coordinate), self.low[axis] - 1, self.high[axis])

    def is_near(self, low: Array, high: Array) -> Bool[Array, " n"]:
        """Whether a box can affect these pixels. One to their left can: winding sums rightwards."""
        shares_rows = (high[1] > self.low[1] - 1) & (low[1] < self.high[1] + 1)
        return shares_rows & (low[0] < self.high[0] + 1)


class Samples(NamedTuple):
    """A chunk of edge samples."""

    x: Span
    y: Span
    exists: Bool[Array, "run n"]
    segment: Indices
    layer: Indices
    lookup: CellIndex

    @property
    def slab_index(self) -> Int[Array, "run n"]:
        return fusion_barrier(self.lookup.locate(self.x.pixel, self.y.pixel, self.exists))


def fold_samples(
    scheduler: Scheduler,
    segments: Segments,
    layers: CellIndex,
    step: Callable[[State, Samples], State],
    state: State,
) -> State:
    """Fold `step` over the samples of `segments`."""
    a, b, layer = segments.a, segments.b, fusion_barrier(segments.layer)
    lookup = layers.of(layer)
    steps = sum(jnp.abs(lookup.pixel(b[i], i) - lookup.pixel(a[i], i)) for i in (0, 1))
    visible = segments.exists & lookup.is_near(fast_min(a, b), fast_max(a, b))
    runs = jnp.where(visible, steps / _RUN + 1, 0).astype(jnp.int32)

    def one_chunk(state: State, segment: Indices, run: Indices, exists: Array) -> State:
        ax, ay, bx, by = fusion_barrier([take(row, segment) for row in (*a, *b)])
        own = lookup.of(segment)
        x = _Axis.of(ax, bx, own.pixel(ax, 0), own.pixel(bx, 0))
        y = _Axis.of(ay, by, own.pixel(ay, 1), own.pixel(by, 1))
        index = (run * _RUN + iota(_RUN)[:, None]).astype(a.dtype)
        across = fusion_barrier(_steps_across(x, y, index))
        spans = _span(x, across, y, index - across), _span(y, index - across, x, across)
        exists = fusion_barrier(exists & (index <= x.steps + y.steps))
        own_layer = fusion_barrier(take(layer, segment))
        return step(state, Samples(*spans, exists, segment, own_layer, own))

    return fold_expanded(scheduler, runs, min(scheduler.runs, 2 * len(runs)), one_chunk, state)


def fold_crossings(
    scheduler: Scheduler,
    segments: Segments,
    layers: CellIndex,
    step: Callable[[State, Indices, Array], State],
    state: State,
) -> State:
    """Fold `step(state, index, winding)` over where segments cross the middle of a row of pixels.

    The index is that of the first pixel whose centre is past the crossing.
    """
    lookup, descends = layers.of(segments.layer), segments.b[1] > segments.a[1]
    # From the top, so that two shapes that share an edge find the same crossings.
    top = jnp.where(descends[None], segments.a, segments.b)
    bottom = jnp.where(descends[None], segments.b, segments.a)
    bounds = lookup.low[1], lookup.high[1]
    first, last = (clamp(jnp.ceil(p[1] - 0.5), *bounds) for p in (top, bottom))
    rows = jnp.where(segments.exists, last - first, 0).astype(jnp.int32)
    known = fusion_barrier([*top, *bottom, first, jnp.where(descends, 1, -1).astype(first.dtype)])

    def one_chunk(state: State, segment: Indices, row: Indices, exists: Array) -> State:
        x0, y0, x1, y1, start, winding = fusion_barrier([take(column, segment) for column in known])
        y, own = start + row, lookup.of(segment)
        x = clamp(x0 + (y + 0.5 - y0) / (y1 - y0) * (x1 - x0), fast_min(x0, x1), fast_max(x0, x1))
        x = clamp(jnp.ceil(x - 0.5), own.low[0], own.high[0])
        index = fusion_barrier(own.locate(x.astype(jnp.int32), y.astype(jnp.int32), exists))
        return step(state, index, jnp.where(index < own.spare * SLAB, winding, 0))

    return fold_expanded(scheduler, rows, min(scheduler.runs, 2 * len(rows)), one_chunk, state)


class _Axis(NamedTuple):
    """A segment along one axis, mirrored so that it runs forwards, from its first pixel's side."""

    start: Array
    length: Array
    end: Array
    steps: Array  # how many pixel boundaries it crosses
    first: Array
    forwards: Array

    @staticmethod
    def of(a: Array, b: Array, first: Array, last: Array) -> "_Axis":
        forwards = b >= a
        start, end = (jnp.where(forwards, p - first, first + 1 - p) for p in (a, b))
        return _Axis(start, jnp.abs(b - a), end, jnp.abs(last - first), first, forwards)


def _steps_across(x: _Axis, y: _Axis, index: PerSample) -> PerSample:
    """How many columns a segment has crossed by its sample number `index`.

    Each sample is one pixel on from the last, in x or in y. So sample i is on the i-th diagonal of
    pixels, in the one where the segment meets that diagonal's middle line.
    """
    share = x.length / fast_max(x.length + y.length, 1 / MAX_COORDINATE)
    meeting = x.start + (index + 1 - x.start - y.start) * share
    return clamp(jnp.floor(meeting), fast_max(index - y.steps, 0), fast_min(index, x.steps))


def _span(axis: _Axis, step: PerSample, other: _Axis, other_step: PerSample) -> Span:
    """Where the segment enters and leaves a pixel along `axis`, as the `other` axis bounds it."""
    slope = axis.length / fast_max(other.length, 1 / MAX_COORDINATE)
    enter = axis.start + (other_step - other.start) * slope
    leave = axis.start + (other_step + 1 - other.start) * slope
    enter = clamp(jnp.where(other_step > 0, enter, axis.start) - step, 0, 1)
    leave = jnp.where(other_step < other.steps, fast_min(leave, axis.end), axis.end)
    leave = clamp(leave - step, 0, 1)
    forwards = axis.forwards
    return Span(
        pixel=(axis.first + jnp.where(forwards, step, -step)).astype(jnp.int32),
        start=jnp.where(forwards, enter, 1 - enter),
        end=jnp.where(forwards, leave, 1 - leave),
        offset=jnp.where(forwards, step - axis.start, axis.start - step - 1),
        extent=jnp.where(forwards, axis.length, -axis.length),
    )
