"""Eager calls on a CPU: an image of any size, drawn in fixed-size blocks on threads.

`pipeline` is split into three programs: a plan for the whole image, a block's samples, and its
pixels. Each has a JVP and a VJP program, and none depends on the image's size.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int

from arraygfx._base.arguments import float_dtype
from arraygfx._compiling.programs import program
from arraygfx._jax.host import Arrays, HostFunction, aligned
from arraygfx._jax.padding import capacity
from arraygfx._jax.threads import in_parallel, usable_cores
from arraygfx.raster._geometry.chunks import RowMap, all_rows, used_rows
from arraygfx.raster._geometry.drawing import Drawing
from arraygfx.raster._pipeline import CanvasContents, Lowered, draw, placed, resolved
from arraygfx.raster._scan import derivative
from arraygfx.raster._scan.cells import TILE, TileBox, TileGrid
from arraygfx.raster._scan.job import Job, Plan, Raster, grid_of, planned
from arraygfx.raster._scan.rasterize import draw_job
from arraygfx.raster._scan.scheduler import scheduler_for
from arraygfx.raster._viewing.sampling import Sampling

Size = tuple[int, int]

# The side of a block, in samples.
_SIDE = 512
# With fewer curves than this, splitting a block among threads costs more than it saves.
_MIN_THREADED_CURVES = 256
# A textured cell takes 12 KB in a VJP and allocation is slow, so few layers get small windows.
_FEW_CELLS = 512
# Very many small shapes, as in a map, take longer to allocate cells for than to draw. They get
# windows of this many cells, if this many windows will do: each reads the whole of the tables.
_MAP_CELLS, _MAP_WINDOWS = 1 << 14, 32


def draw_in_blocks(lowered: Lowered, size: Size, sampling: Sampling, channels: int) -> Array:
    """The same image as `draw`, from programs that do not depend on `size`."""
    floats, rest = eqx.partition(lowered, eqx.is_inexact_array)
    arrays, tree = jax.tree.flatten(floats)
    return _Blocks(tree, rest, size, sampling, channels)(arrays)


def _used_fills(lowered: Lowered) -> RowMap:
    assert lowered.structure.filled
    return used_rows(lowered.structure.filled.degree > 0)


@program
def raster_plan(lowered: Lowered, grid: TileGrid) -> tuple[Plan, Array | None]:
    fills = _used_fills(lowered)
    drawing, backdrop = placed(lowered, 4, fills)
    plan = planned(lowered.structure, drawing, lowered.tolerance, grid, fills)
    return plan._replace(structure=None), backdrop  # type: ignore[arg-type]


def _placing(
    lowered: Lowered, fills: RowMap
) -> tuple[Callable[[Lowered], CanvasContents], Lowered]:
    floats, rest = eqx.partition(lowered, eqx.is_inexact_array)

    def place(floats: Lowered) -> CanvasContents:
        return eqx.filter(placed(eqx.combine(floats, rest), 4, fills), eqx.is_inexact_array)

    return place, floats


@program
def raster_plan_jvp(lowered: Lowered, tangents: Lowered) -> CanvasContents:
    function, floats = _placing(lowered, all_rows)
    return jax.jvp(function, (floats,), (tangents,))[1]


@program
def raster_plan_vjp(lowered: Lowered, cotangent: CanvasContents) -> list[Array]:
    return jax.tree.leaves(jax.vjp(*_placing(lowered, _used_fills(lowered)))[1](cotangent))


def _job(plan: Plan, region: TileBox, side: int, cells: int | None = None) -> Job:
    return Job(scheduler_for(on_cpu=True), (side, side), plan, region, cells)


@program
def raster_block(
    plan: Plan, region: TileBox, side: int, cells: int | None, at_points: bool
) -> Raster:
    return draw_job(_job(plan, region, side, cells), at_points=at_points)


@program
def raster_block_jvp(plan: Plan, region: TileBox, side: int, tangent: Drawing) -> Raster:
    return derivative.draw_jvp(_job(plan, region, side), tangent)


@program
def raster_block_vjp(
    plan: Plan, region: TileBox, side: int, cells: int | None, cotangent: Raster
) -> Drawing:
    return derivative.draw_vjp(_job(plan, region, side, cells), cotangent)


def _vjp_cells(plan: Plan) -> int | None:
    shown = np.count_nonzero(np.less(*map(np.asarray, plan.boxes)).all(axis=0))
    return _FEW_CELLS if plan.structure.textured and 2 * shown <= _FEW_CELLS else None


def _forward_cells(plan: Plan) -> int | None:
    """A smaller window than the default, which has room for every layer in a single tile."""
    if len(plan.structure.level) <= _MAP_CELLS:
        return None
    low, high = map(np.asarray, plan.boxes)
    areas = (high - low).clip(0).prod(0, dtype=np.int64)
    if areas.sum() > _MAP_WINDOWS * _MAP_CELLS:
        return None
    # The number of boxes that hold each tile, from +1 and -1 at their corners.
    (x0, y0), (x1, y1) = low[:, areas > 0], high[:, areas > 0]
    marks = np.zeros(high.max(1).clip(0) + 1, int)
    for x, y, sign in ((x0, y0, 1), (x1, y0, -1), (x0, y1, -1), (x1, y1, 1)):
        np.add.at(marks, (x, y), sign)
    return _MAP_CELLS if marks.cumsum(0).cumsum(1).max() <= _MAP_CELLS else None


def _pixels_in(side: int, sampling: Sampling) -> Size:
    """The pixels that a block yields. With a filter, they may start anywhere in its first tile."""
    spare = TILE * sampling.is_filtered
    return sampling.pixels_in(side - spare, side - spare)


def _pixels(
    samples: Raster, backdrop: Array | None, first: Int[Array, "2"], sampling: Sampling
) -> Raster:
    columns, rows = sampling.grid(*_pixels_in(len(samples), sampling))
    corner = first[1], first[0], 0 * first[0]
    own = lax.dynamic_slice(samples, corner, (rows, columns, samples.shape[2]))
    return resolved(own, backdrop, sampling)


raster_pixels = program(_pixels)


@program
def raster_pixels_jvp(given: Any, first: Array, sampling: Sampling, tangents: Any) -> Raster:
    return jax.jvp(functools.partial(_pixels, first=first, sampling=sampling), given, tangents)[1]


@program
def raster_pixels_vjp(
    given: Any, first: Array, sampling: Sampling, cotangent: Raster, side: int
) -> tuple[Raster, Array | None]:
    given = given or (jnp.zeros((side, side, cotangent.shape[2]), cotangent.dtype), None)
    return jax.vjp(functools.partial(_pixels, first=first, sampling=sampling), *given)[1](cotangent)


class _Block(NamedTuple):
    pixels: tuple[slice, slice]  # of the image
    region: TileBox  # of the canvas's tiles
    first: Int[Any, "2"]  # its first sample, within the first tile


@dataclasses.dataclass(frozen=True, eq=False)
class _Blocks(HostFunction):
    """The function from a lowered picture's float arrays to its image."""

    tree: Any
    rest: Lowered
    size: Size
    sampling: Sampling
    channels: int  # the programs draw four; this many of the last ones are kept

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return *self.size[::-1], *((self.channels,) if self.channels > 1 else ())

    def traced(self, arrays: Sequence[Array]) -> Array:
        return draw(self._lowered(arrays), self.size, self.sampling, self.channels, None)

    def value(self, arrays: Arrays) -> np.ndarray:
        plan, backdrop = self._plan(self._lowered(arrays))
        cells = _forward_cells(plan)

        def pixels(block: _Block) -> Raster:
            samples = self._samples(plan, block, cells)
            if backdrop is None and not self.sampling.is_filtered:
                return samples
            return raster_pixels(samples, backdrop, block.first, self.sampling)

        return self._joined(pixels)

    def jvp(self, arrays: Arrays, tangents: Arrays) -> np.ndarray:
        lowered = self._lowered(arrays)
        plan, backdrop = self._plan(lowered)
        tangent = raster_plan_jvp(lowered, self.tree.unflatten(tangents))

        def pixels(block: _Block) -> Raster:
            samples = raster_block_jvp(plan, block.region, self._side, tangent.drawing)
            if backdrop is not None:
                given, moved = (self._samples(plan, block), backdrop), (samples, tangent.backdrop)
                return raster_pixels_jvp(given, block.first, self.sampling, moved)
            if self.sampling.is_filtered:  # which is linear
                return raster_pixels(samples, None, block.first, self.sampling)
            return samples

        return self._joined(pixels)

    def vjp(self, arrays: Arrays, weights: np.ndarray) -> Arrays:
        lowered, cotangent = self._lowered(arrays), weights.reshape(*self.shape[:2], -1)
        plan, backdrop = self._plan(lowered)
        columns, rows = _pixels_in(self._side, self.sampling)
        cells = _vjp_cells(plan)

        def block_vjp(block: _Block) -> CanvasContents:
            used, behind = cotangent[block.pixels], None
            own: Any = aligned((rows, columns, 4), cotangent.dtype)
            own[: used.shape[0], : used.shape[1], -self.channels :] = used
            if backdrop is not None or self.sampling.is_filtered:
                given = None if backdrop is None else (self._samples(plan, block), backdrop)
                own, behind = raster_pixels_vjp(given, block.first, self.sampling, own, self._side)
            drawing = raster_block_vjp(plan, block.region, self._side, cells, own)
            return jax.tree.map(np.asarray, CanvasContents(drawing, behind))

        # A few at a time, since each block's gradient is as large as the tables.
        blocks, step = self._blocks(), 4 * usable_cores()
        total: list[CanvasContents] = []
        for start in range(0, len(blocks), step):
            parts = total + in_parallel(block_vjp, blocks[start : start + step])
            total = [jax.tree.map(lambda *x: functools.reduce(np.add, x), *parts)]
        return list(map(np.asarray, raster_plan_vjp(lowered, total[0])))

    def _lowered(self, arrays: Sequence[Any]) -> Lowered:
        return eqx.combine(self.tree.unflatten(arrays), self.rest)

    def _plan(self, lowered: Lowered) -> tuple[Plan, Array | None]:
        grid: Any = np.array(grid_of(self.sampling.grid(*self.size)), np.int32)
        plan, backdrop = raster_plan(lowered, grid)
        return plan._replace(structure=lowered.structure), backdrop

    def _samples(self, plan: Plan, block: _Block, cells: int | None = None) -> Raster:
        at_points = self.sampling.resolve == "points"
        return raster_block(plan, block.region, self._side, cells, at_points)

    def _joined(self, pixels: Callable[[_Block], Raster]) -> np.ndarray:
        image = aligned((*self.shape[:2], self.channels), float_dtype(), zeroed=False)

        def copy(block: _Block) -> None:
            own = image[block.pixels]
            own[:] = np.asarray(pixels(block))[: own.shape[0], : own.shape[1], -self.channels :]

        in_parallel(copy, self._blocks())
        return image.reshape(self.shape)

    @functools.cached_property
    def _side(self) -> int:
        return capacity(max(self.sampling.grid(1, 1)) + TILE, _SIDE)  # at least one pixel

    def _blocks(self) -> list[_Block]:
        (width, height), (wide, tall) = self.size, _pixels_in(self._side, self.sampling)
        across, down = -(-width // wide), -(-height // tall)
        curves = self.rest.structure.filled, self.rest.structure.stroked
        if sum(int(np.count_nonzero(x.degree)) for x in curves if x) >= _MIN_THREADED_CURVES:
            down = max(down, -(-usable_cores() // across))
        # Blocks of equal size, so that the threads finish together.
        wide = min(wide, -(-width // (across * TILE)) * TILE)
        tall = min(tall, -(-height // (down * TILE)) * TILE)
        return [
            self._block(left, top, min(wide, width - left), min(tall, height - top))
            for top in range(0, height, tall)
            for left in range(0, width, wide)
        ]

    def _block(self, left: int, top: int, width: int, height: int) -> _Block:
        start = np.multiply((left, top), self.sampling.per_pixel, dtype=np.int32)
        end = start + np.array(self.sampling.grid(width, height), np.int32)
        region: Any = start // TILE, -(-end // TILE)
        pixels = np.s_[top : top + height, left : left + width]
        return _Block(pixels, TileBox(*region), start % TILE)
