"""Segments to edge samples: the piece of a segment that lies in one pixel."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._kernel import clamp, least, most, take
from arraygfx.raster._cells import TILE, TILE_BITS
from arraygfx.raster._device import Indices, State, Wide, fold_expanded, iota
from arraygfx.raster._flatten import Weights

# A segment is expanded into runs of this many samples, which share the cost of finding it.
_RUN = 4

# A cell's slab is [x, y]. It has one more column, which is passed on to the cell on its right.
SLAB = (TILE + 1, TILE)

Lanes = Float[Array, "run n"]


class Segments(NamedTuple):
    """A chunk of segments, in pixels from the window's corner."""

    a: Float[Array, "2 n"]
    b: Float[Array, "2 n"]
    exists: Bool[Array, " n"]
    curve: Indices
    weights: tuple[Weights, Weights]  # of the curve's control points, in a and in b
    origin: Indices  # of its layer's cells
    stride: Indices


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
    origin: Indices
    stride: Indices

    def locate(self, x: Array, y: Array, size: Array, wanted: Array) -> tuple[Array, Array]:
        """The cell of pixel `(x, y)`, and its flat index in the slabs: past the end if unwanted."""
        cell = self.origin + (y >> TILE_BITS) * self.stride + (x >> TILE_BITS)
        index = (cell * SLAB[0] + (x & TILE - 1)) * SLAB[1] + (y & TILE - 1)
        inside = wanted & self.exists & (x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1])
        return jnp.where(inside, cell, _NOWHERE), jnp.where(inside, index, _NOWHERE)


_NOWHERE = (1 << 31) - 1 - TILE


def near_window(low: Array, high: Array, size: Int[Array, "2"]) -> Bool[Array, " n"]:
    """Whether a box can change the window. One to its left can: winding runs rightwards."""
    return (high[1] > -1) & (low[1] < size[1] + 1) & (low[0] < size[0] + 1)


def fold_samples(
    device: Wide,
    segments: Segments,
    size: Int[Array, "2"],
    step: Callable[[State, Samples], State],
    state: State,
) -> State:
    """Fold `step` over the samples of `segments`, in a window of `size` pixels.

    All that lies beyond a side of the window counts as one more column or row of pixels.
    """
    a, b = segments.a, segments.b
    first, last = (clamp(jnp.floor(end), -1, size[:, None]) for end in (a, b))
    pixels = jnp.abs(last - first).astype(jnp.int32)
    visible = segments.exists & near_window(least(a, b), most(a, b), size)
    runs = jnp.where(visible, (pixels[0] + pixels[1] + _RUN) // _RUN, 0)
    table = jnp.concatenate([a, b, first, last])

    def one_chunk(state: State, segment: Indices, run: Indices, exists: Array) -> State:
        rows, origin, stride, run = lax.optimization_barrier((
            [take(row, segment) for row in table],
            take(segments.origin, segment), take(segments.stride, segment), run
        ))
        index = (run * _RUN + iota(_RUN)[:, None]).astype(a.dtype)
        x, y, within = _walk(_Axis.of(*rows[0::2]), _Axis.of(*rows[1::2]), index)
        return step(state, Samples(x, y, exists & within, segment, origin, stride))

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


def _walk(x: _Axis, y: _Axis, index: Lanes) -> tuple[Span, Span, Array]:
    """Sample number `index` of a segment, and whether it has that many.

    Each sample is one step on from the last, in x or in y. So sample i is on the i-th diagonal of
    pixels, in the one where the segment meets that diagonal's middle line.
    """
    share = x.length / most(x.length + y.length, jnp.finfo(index.dtype).tiny)
    meeting = x.start + (index + 1 - x.start - y.start) * share
    across = clamp(jnp.floor(meeting), most(index - y.steps, 0), least(index, x.steps))
    down = index - across
    return _span(x, across, y, down), _span(y, down, x, across), index <= x.steps + y.steps


def _span(axis: _Axis, step: Lanes, other: _Axis, other_step: Lanes) -> Span:
    """Where the segment enters and leaves a pixel along `axis`, as the `other` axis bounds it."""
    slope = axis.length / other.length  # used only where `other` crosses a boundary, so finite
    enter = axis.start + (other_step - other.start) * slope
    leave = axis.start + (other_step + 1 - other.start) * slope
    enter = clamp(jnp.where(other_step > 0, enter, axis.start) - step, 0, 1)
    leave = clamp(jnp.where(other_step < other.steps, least(leave, axis.end), axis.end) - step, 0, 1)
    forwards = axis.forwards
    return Span(
        pixel=(axis.first + jnp.where(forwards, step, -step)).astype(jnp.int32),
        start=jnp.where(forwards, enter, 1 - enter),
        end=jnp.where(forwards, leave, 1 - leave),
        offset=jnp.where(forwards, step - axis.start, axis.start - step - 1),
        extent=jnp.where(forwards, axis.length, -axis.length),
    )
