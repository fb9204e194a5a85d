"""An image of any size, drawn in blocks of one size on a CPU's cores, and joined on the host."""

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
from arraygfx.raster._pipeline import Placed, Scene, draw, placed, resolved
from arraygfx.raster._scan import derivative, job
from arraygfx.raster._scan.cells import TILE, Boxes, Grid
from arraygfx.raster._scan.device import device_for
from arraygfx.raster._scan.job import Job, Pixels, Plan, grid_of, planned
from arraygfx.raster._viewing.sampling import Sampling

Size = tuple[int, int]

# A block's side, in samples.
_SIDE = 512
# With fewer curves than this, another thread costs more than it saves on one block.
_FEWEST_SHARED = 256
# A textured cell takes 12 KB in a gradient, and fresh memory is slow. Few layers get small windows.
_FEW_CELLS = 512


def draw_in_blocks(scene: Scene, size: Size, sampling: Sampling, channels: int) -> Array:
    """What `draw` gives, from programs that do not depend on `size`."""
    floats, rest = eqx.partition(scene, eqx.is_inexact_array)
    arrays, tree = jax.tree.flatten(floats)
    return _Blocks(tree, rest, size, sampling, channels)(arrays)


# An image takes three steps: one plan, then each block's samples, then its pixels.


def _used_fills(scene: Scene) -> RowMap:
    assert scene.structure.filled
    return used_rows(scene.structure.filled.degree > 0)


@program
def raster_plan(scene: Scene, grid: Grid) -> tuple[Plan, Array | None]:
    fills = _used_fills(scene)
    drawing, backdrop = placed(scene, 4, fills)
    plan = planned(scene.structure, drawing, scene.tolerance, grid, fills)
    return plan._replace(structure=None), backdrop  # type: ignore[arg-type]


def _placing(scene: Scene, fills: RowMap) -> tuple[Callable[[Scene], Placed], Scene]:
    floats, rest = eqx.partition(scene, eqx.is_inexact_array)

    def place(floats: Scene) -> Placed:
        return eqx.filter(placed(eqx.combine(floats, rest), 4, fills), eqx.is_inexact_array)

    return place, floats


@program
def raster_plan_push(scene: Scene, tangents: Scene) -> Placed:
    function, floats = _placing(scene, all_rows)
    return jax.jvp(function, (floats,), (tangents,))[1]


@program
def raster_plan_pull(scene: Scene, weights: Placed) -> list[Array]:
    return jax.tree.leaves(jax.vjp(*_placing(scene, _used_fills(scene)))[1](weights))


def _job(plan: Plan, region: Boxes, side: int, cells: int | None = None) -> Job:
    return Job(device_for(on_cpu=True), (side, side), plan, region, cells)


@program
def raster_block(plan: Plan, region: Boxes, side: int, at_points: bool) -> Pixels:
    return job.draw(_job(plan, region, side), at_points=at_points)


@program
def raster_block_push(plan: Plan, region: Boxes, side: int, change: Drawing) -> Pixels:
    return derivative.push(_job(plan, region, side), change)


@program
def raster_block_pull(
    plan: Plan, region: Boxes, side: int, cells: int | None, weights: Pixels
) -> Drawing:
    return derivative.pull(_job(plan, region, side, cells), weights)


def _cells_to_pull(plan: Plan) -> int | None:
    shown = np.count_nonzero(np.less(*map(np.asarray, plan.boxes)).all(axis=0))
    return _FEW_CELLS if plan.structure.textured and 2 * shown <= _FEW_CELLS else None


def _pixels_in(side: int, sampling: Sampling) -> Size:
    """A filtered block's first sample may be anywhere in its first tile."""
    spare = TILE * sampling.is_filtered
    return sampling.pixels_in(side - spare, side - spare)


def _pixels(
    fine: Pixels, backdrop: Array | None, first: Int[Array, "2"], sampling: Sampling
) -> Pixels:
    columns, rows = sampling.grid(*_pixels_in(len(fine), sampling))
    own = lax.dynamic_slice(
        fine, (first[1], first[0], 0 * first[0]), (rows, columns, fine.shape[2])
    )
    return resolved(own, backdrop, sampling)


raster_pixels = program(_pixels)


@program
def raster_pixels_push(given: Any, first: Array, sampling: Sampling, tangents: Any) -> Pixels:
    return jax.jvp(functools.partial(_pixels, first=first, sampling=sampling), given, tangents)[1]


@program
def raster_pixels_pull(
    given: Any, first: Array, sampling: Sampling, weights: Pixels, side: int
) -> tuple[Pixels, Array | None]:
    given = given or (jnp.zeros((side, side, weights.shape[2]), weights.dtype), None)
    return jax.vjp(functools.partial(_pixels, first=first, sampling=sampling), *given)[1](weights)


class _Block(NamedTuple):
    pixels: tuple[slice, slice]  # of the image
    region: Boxes  # of the canvas's tiles
    first: Int[Any, "2"]  # its first sample, within the first tile


@dataclasses.dataclass(frozen=True, eq=False)
class _Blocks(HostFunction):
    """From a scene's floats to its image."""

    tree: Any
    rest: Scene
    size: Size
    sampling: Sampling
    channels: int  # the last so many of the four that the programs draw

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return *self.size[::-1], *((self.channels,) if self.channels > 1 else ())

    def traced(self, arrays: Sequence[Array]) -> Array:
        return draw(self._scene(arrays), self.size, self.sampling, self.channels, None)

    def value(self, arrays: Arrays) -> np.ndarray:
        plan, backdrop = self._plan(self._scene(arrays))

        def pixels(block: _Block) -> Pixels:
            fine = self._samples(plan, block)
            if backdrop is None and not self.sampling.is_filtered:
                return fine
            return raster_pixels(fine, backdrop, block.first, self.sampling)

        return self._joined(pixels)

    def push(self, arrays: Arrays, tangents: Arrays) -> np.ndarray:
        scene = self._scene(arrays)
        plan, backdrop = self._plan(scene)
        change = raster_plan_push(scene, self.tree.unflatten(tangents))

        def pixels(block: _Block) -> Pixels:
            fine = raster_block_push(plan, block.region, self._side, change.drawing)
            if backdrop is not None:
                given, moved = (self._samples(plan, block), backdrop), (fine, change.backdrop)
                return raster_pixels_push(given, block.first, self.sampling, moved)
            if self.sampling.is_filtered:  # which is linear
                return raster_pixels(fine, None, block.first, self.sampling)
            return fine

        return self._joined(pixels)

    def pull(self, arrays: Arrays, weights: np.ndarray) -> Arrays:
        scene, weights = self._scene(arrays), weights.reshape(*self.shape[:2], -1)
        (plan, backdrop), (columns, rows) = self._plan(scene), _pixels_in(self._side, self.sampling)

        cells = _cells_to_pull(plan)

        def pulled(block: _Block) -> Placed:
            used, behind = weights[block.pixels], None
            own: Any = aligned((rows, columns, 4), weights.dtype)
            own[: used.shape[0], : used.shape[1], -self.channels :] = used
            if backdrop is not None or self.sampling.is_filtered:
                given = None if backdrop is None else (self._samples(plan, block), backdrop)
                own, behind = raster_pixels_pull(given, block.first, self.sampling, own, self._side)
            drawing = raster_block_pull(plan, block.region, self._side, cells, own)
            return jax.tree.map(np.asarray, Placed(drawing, behind))

        # A few at a time, since each block's gradient is as large as the tables.
        blocks, step = self._blocks(), 4 * usable_cores()
        total: list[Placed] = []
        for start in range(0, len(blocks), step):
            parts = total + in_parallel(pulled, blocks[start : start + step])
            total = [jax.tree.map(lambda *x: functools.reduce(np.add, x), *parts)]
        return list(map(np.asarray, raster_plan_pull(scene, total[0])))

    def _scene(self, arrays: Sequence[Any]) -> Scene:
        return eqx.combine(self.tree.unflatten(arrays), self.rest)

    def _plan(self, scene: Scene) -> tuple[Plan, Array | None]:
        grid: Any = np.array(grid_of(self.sampling.grid(*self.size)), np.int32)
        plan, backdrop = raster_plan(scene, grid)
        return plan._replace(structure=scene.structure), backdrop

    def _samples(self, plan: Plan, block: _Block) -> Pixels:
        return raster_block(plan, block.region, self._side, self.sampling.resolve == "points")

    def _joined(self, pixels: Callable[[_Block], Pixels]) -> np.ndarray:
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
        if sum(int(np.count_nonzero(x.degree)) for x in curves if x) >= _FEWEST_SHARED:
            down = max(down, -(-usable_cores() // across))
        # Of even sizes, so that the threads finish together.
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
        return _Block(np.s_[top : top + height, left : left + width], Boxes(*region), start % TILE)
