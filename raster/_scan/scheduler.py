"""Lays out the rasterizer's loops: in small serial steps on a CPU, and wide on a GPU or TPU."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._jax.kernels import add, cpu_kernel, fast_max, fast_min, fusion_barrier, put, take
from arraygfx._jax.loops import (
    ZERO,
    Indices,
    SerialLoops,
    State,
    WideLoops,
    fold_chunks,
    iota,
    segmented_cumsum,
)

# The layers of each tile that a GPU paints between two synchronizations with the host.
_LAYERS_PER_ROUND = 16

_Slabs = Float[Array, "n x y"]
_Step = Callable[[Any, Array], Any]  # takes the state and some indices


class Scheduler(WideLoops):
    """For accelerators. Each turn of a dynamic loop waits on the host, so chunks are large."""

    is_accelerator = True
    segments = 1 << 20  # in a chunk
    runs = 1 << 21  # of edge samples, in a chunk
    cells = 1 << 18  # in a window, unless there are more layers
    tiles = 1 << 14  # in a window
    pieces = 1 << 14  # of strokes, outlined at once
    shades = 1 << 13  # cells whose texture is sampled at once

    # A step costs its whole capacity, so below those limits capacity follows the drawing's size.

    def cells_for(self, layers: int, tiles: int) -> int:
        return min(self.cells, max(1 << 16, 32 * layers, 8 * tiles))

    def segments_for(self, curves: int, cells: int) -> int:
        return min(self.segments, max(32 * curves, 2 * cells))

    def columns(self, table: Array, rows: Indices) -> Array:
        """`table[rows]`, with the rows along the last axis."""
        return fusion_barrier(jnp.moveaxis(fusion_barrier(take(table, rows)), 0, -1))

    def owners(self, ends: Indices, first: Array, length: int) -> Indices:
        """For `length` indices from `first`, the range that holds each. Ranges stop at `ends`."""
        marks = add(jnp.zeros(length, jnp.int32), fast_max(ends - first, 0), jnp.ones_like(ends))
        return fast_min(self.cumsum(marks), len(ends) - 1)

    def each(self, step: _Step, state: State, indices: Indices, count: Array) -> State:
        """Apply `step` for the first `count` indices, in any order. The rest are past the end."""
        return step(state, indices)

    def sweep(
        self, step: _Step, state: State, live: Array, tile: Indices, tiles: int, reverse: bool
    ) -> State:
        """Apply `step` to the live cells, in order within each tile."""
        keys, cells = lax.sort((jnp.where(live, tile, tiles), iota(len(live))), num_keys=1)
        depths = add(jnp.zeros(tiles, jnp.int32), keys, jnp.ones_like(keys))
        starts = self.cumsum(depths) - depths

        def rank(i: Array, state: State) -> State:
            position = starts + (depths - 1 - i if reverse else i)
            return step(state, jnp.where(i < depths, take(cells, position), len(live)))

        def one_round(state: State, _: Array, steps: Indices) -> State:
            return lax.scan(lambda state, step: (rank(step, state), None), state, steps)[0]

        return fold_chunks(depths.max(), _LAYERS_PER_ROUND, one_round, state)

    def cleared(self, rows: Array, used: Bool[Array, " n"]) -> Array:
        """`rows` set to zero, given that only the `used` ones are nonzero."""
        return jnp.zeros_like(rows)

    def prefix_sum(
        self, deltas: _Slabs, touched: Indices, count: Array, row_start: Indices, longest_row: int
    ) -> _Slabs:
        """Sum the `touched` slabs along x, carrying through each row of cells."""
        size = len(row_start)
        is_left = np.tri(deltas.shape[1], dtype=bool)[None, :, :, None]
        within = jnp.where(is_left, deltas[:size, None], 0).sum(2)
        passed_on = segmented_cumsum(within[:, -1], iota(size) - row_start, longest_row)
        carried = jnp.where((row_start < iota(size))[:, None], jnp.roll(passed_on, 1, axis=0), 0)
        is_touched = put(jnp.zeros(size, bool), touched, True)[:, None, None]
        return deltas.at[:size].set(jnp.where(is_touched, within + carried[:, None], 0))


class SerialScheduler(SerialLoops, Scheduler):
    """For a CPU: kernels over chunks that stay in cache."""

    is_accelerator = False
    segments = 1 << 10
    runs = 1 << 8
    # A gradient's scratch then stays under 32 MiB for images up to 512 x 512. Past that size,
    # glibc maps fresh pages on every call.
    cells = 7 << 9
    tiles = 1 << 8
    pieces = 1 << 7
    shades = 1 << 6

    def cells_for(self, layers: int, tiles: int) -> int:
        return self.cells

    def segments_for(self, curves: int, cells: int) -> int:
        return min(self.segments, 16 * curves)

    def owners(self, ends: Indices, first: Array, length: int) -> Indices:
        def mark(state: tuple[Array, Array]) -> tuple[Array, Array]:
            marks, owner = state
            return put(marks, take(ends, owner) - first, owner + 1), owner + 1

        def ends_here(state: tuple[Array, Array]) -> Array:
            return (take(ends, state[1]) < first + length) & (state[1] < len(ends) - 1)

        def run() -> Indices:
            start = jnp.searchsorted(ends, first, side="right").astype(jnp.int32)
            start = fast_min(start, len(ends) - 1)
            marks, _ = lax.while_loop(ends_here, mark, (jnp.zeros(length, jnp.int32), start))
            return lax.scan(lambda owner, new: (lax.max(owner, new),) * 2, start, marks)[1]

        return cpu_kernel(run)

    def each(self, step: _Step, state: State, indices: Indices, count: Array) -> State:
        return cpu_kernel(
            lambda: lax.fori_loop(ZERO, count, lambda i, s: step(s, take(indices, i)), state)
        )

    def sweep(
        self, step: _Step, state: State, live: Array, tile: Indices, tiles: int, reverse: bool
    ) -> State:
        cells, ranks = self.nonzero(live[::-1] if reverse else live)
        return self.each(step, state, len(live) - 1 - cells if reverse else cells, ranks[-1])

    def cleared(self, rows: Array, used: Bool[Array, " n"]) -> Array:
        listed, ranks = self.nonzero(used)
        return self.each(lambda rows, i: put(rows, i, 0), rows, listed, ranks[-1])

    def prefix_sum(
        self, deltas: _Slabs, touched: Indices, count: Array, row_start: Indices, longest_row: int
    ) -> _Slabs:
        columns, rows = deltas.shape[1:]

        def slab(state: Any, cell: Array) -> Any:
            def column(x: Array, state: Any) -> Any:
                flat, total = state
                total = total + take(flat, cell * columns + x)
                return put(flat, cell * columns + x, total), total

            flat, total, previous = state
            total = jnp.where(previous < take(row_start, cell), 0, total)
            return *lax.fori_loop(ZERO, ZERO + columns, column, (flat, total)), cell

        start = deltas.reshape(-1, rows), jnp.zeros(rows, deltas.dtype), ZERO
        return self.each(slab, start, touched, count)[0].reshape(deltas.shape)


def scheduler_for(on_cpu: bool) -> Scheduler:
    return SerialScheduler() if on_cpu else Scheduler()


def fold_expanded(
    scheduler: Scheduler,
    counts: Indices,
    chunk: int,
    step: Callable[[State, Indices, Indices, Bool[Array, " n"]], State],
    state: State,
) -> State:
    """Expand row i into `counts[i]` parts, and fold `step` over them, `chunk` at a time.

    `step` gets each part's row, its index within that row, and whether it exists or is padding.
    """
    counts = fusion_barrier(counts)
    ends = scheduler.cumsum(counts)
    starts = ends - counts

    def one_chunk(state: State, first: Array, parts: Indices) -> State:
        rows = scheduler.owners(ends, first, chunk)
        return step(state, rows, fusion_barrier(parts - take(starts, rows)), parts < ends[-1])

    return fold_chunks(ends[-1], chunk, one_chunk, state)
