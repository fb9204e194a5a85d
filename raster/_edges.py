"""Segments to edge samples: the piece of a segment that lies in one pixel."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from arraygfx._kernel import clamp, least, most, settled, take
from arraygfx._loops import Indices, State, iota
from arraygfx.raster._cells import TILE, TILE_BITS, Cells
from arraygfx.raster._device import Wide, fold_expanded
from arraygfx.raster._flatten import FARTHEST, Weights

# A segment is expanded into runs of this many samples, which share the cost of finding it.
_RUN = 4

# A cell's slab is [x, y], flat. It has one more column, passed on to the cell on its right.
SLAB = (TILE + 1) * TILE

Lanes = Float[Array, "run n"]


class Segments(NamedTuple):
    """A chunk of segments, in pixels from the window's corner."""

    a: Float[Array, "2 n"]
    b: Float[Array, "2 n"]
    exists: Bool[Array, " n"]
    curve: Indices
    weights: tuple[Weights, Weights]  # of the curve's control points, in a and in b
    layer: Indices


class Span(NamedTuple):
    """A sample along one axis."""

    pixel: Int[Array, "run n"]
    start: Lanes  # from the pixel's corner, so within 0..1
    end: Lanes
    offset: Lanes  # the pixel's corner, from the segment's start
    extent: Float[Array, " n"]  # the whole segment's


class Samples(NamedTuple):
    """A chunk of edge samples."""

    x: Span
    y: Span
    exists: Bool[Array, "run n"]
    segment: Indices
    layer: Indices
    origin: Indices  # of the layer's cells
    stride: Indices
    size: Int[Array, "2"]  # of the window
    spare: int  # the number of cells, and so of the slab after theirs

    def locate(self, x: Array, y: Array) -> Int[Array, "run n"]:
        """The flat index in the slabs of pixel `(x, y)`; in the spare slab if it has none."""
        cell = self.origin + (y >> TILE_BITS) * self.stride + (x >> TILE_BITS)
        inside = (x >= 0) & (x < self.size[0]) & (y >= 0) & (y < self.size[1])
        cell = jnp.where(inside & self.exists, cell, self.spare)
        return cell * SLAB + (x & TILE - 1) * TILE + (y & TILE - 1)


def near_window(low: Array, high: Array, size: Int[Array, "2"]) -> Bool[Array, " n"]:
    """Whether a box can change the window. One to its left can: winding runs rightwards."""
    return (high[1] > -1) & (low[1] < size[1] + 1) & (low[0] < size[0] + 1)


def fold_samples(
    device: Wide,
    segments: Segments,
    cells: Cells,
    size: Int[Array, "2"],
    step: Callable[[State, Samples], State],
    state: State,
) -> State:
    """Fold `step` over the samples of `segments`, in a window of `size` pixels.

    All that lies beyond a side of the window counts as one more column or row of pixels.
    """
    a, b, layer = segments.a, segments.b, segments.layer

    def pixel(point: Array, limit: Array) -> Array:
        return clamp(jnp.floor(point), -1, limit)

    steps = sum(jnp.abs(pixel(b[i], size[i]) - pixel(a[i], size[i])) for i in (0, 1))
    visible = segments.exists & near_window(least(a, b), most(a, b), size)
    runs = jnp.where(visible, steps / _RUN + 1, 0).astype(jnp.int32)
    places = settled([layer, take(cells.origin, layer), take(cells.stride, layer)])

    def one_chunk(state: State, segment: Indices, run: Indices, exists: Array) -> State:
        ax, ay, bx, by = settled([take(row, segment) for row in (*a, *b)])
        x = _Axis.of(ax, bx, pixel(ax, size[0]), pixel(bx, size[0]))
        y = _Axis.of(ay, by, pixel(ay, size[1]), pixel(by, size[1]))
        index = (run * _RUN + iota(_RUN)[:, None]).astype(a.dtype)
        across = settled(_steps_across(x, y, index))
        spans = _span(x, across, y, index - across), _span(y, index - across, x, across)
        exists = settled(exists & (index <= x.steps + y.steps))
        owner, origin, stride = settled([take(row, segment) for row in places])
        spare = len(cells.layer)
        return step(state, Samples(*spans, exists, segment, owner, origin, stride, size, spare))

    return fold_expanded(device, runs, min(device.runs, 2 * len(runs)), one_chunk, state)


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


def _steps_across(x: _Axis, y: _Axis, index: Lanes) -> Lanes:
    """How many columns a segment has crossed by its sample number `index`.

    Each sample is one step on from the last, in x or in y. So sample i is on the i-th diagonal of
    pixels, in the one where the segment meets that diagonal's middle line.
    """
    share = x.length / most(x.length + y.length, 1 / FARTHEST)
    meeting = x.start + (index + 1 - x.start - y.start) * share
    return clamp(jnp.floor(meeting), most(index - y.steps, 0), least(index, x.steps))


def _span(axis: _Axis, step: Lanes, other: _Axis, other_step: Lanes) -> Span:
    """Where the segment enters and leaves a pixel along `axis`, as the `other` axis bounds it."""
    slope = axis.length / most(other.length, 1 / FARTHEST)
    enter = axis.start + (other_step - other.start) * slope
    leave = axis.start + (other_step + 1 - other.start) * slope
    enter = clamp(jnp.where(other_step > 0, enter, axis.start) - step, 0, 1)
    leave = clamp(
        jnp.where(other_step < other.steps, least(leave, axis.end), axis.end) - step, 0, 1
    )
    forwards = axis.forwards
    return Span(
        pixel=(axis.first + jnp.where(forwards, step, -step)).astype(jnp.int32),
        start=jnp.where(forwards, enter, 1 - enter),
        end=jnp.where(forwards, leave, 1 - leave),
        offset=jnp.where(forwards, step - axis.start, axis.start - step - 1),
        extent=jnp.where(forwards, axis.length, -axis.length),
    )
