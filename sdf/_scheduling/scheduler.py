"""Groups rays into tiles. Every ray of a tile waits for its slowest, so a CPU takes small tiles."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Jaxpr, jaxprs_in_params
from jaxtyping import Array, Float

from arraygfx._jax.kernels import fusion_barrier, without_masked_store
from arraygfx._jax.loops import ZERO, SerialLoops, WideLoops, iota
from arraygfx._jax.staging import array_spec
from arraygfx._jax.unroll import ELEMENTWISE, unrolled
from arraygfx._textures.samplers import PointSampler, plane_normal
from arraygfx.sdf._lights.lighting import Lighting
from arraygfx.sdf._marching import march as marching
from arraygfx.sdf._marching.march import Beams, Crossing, PerRay, RayMarch, Steps, Vectors
from arraygfx.sdf._marching.tolerance import DEPTH, Tolerance
from arraygfx.sdf._scheduling import pruning
from arraygfx.sdf._scheduling.compaction import march_with_compaction
from arraygfx.sdf._scheduling.culling import cull_parallel, cull_serial
from arraygfx.sdf._scheduling.pallas import Kernel, LoopHooks, kernel_for
from arraygfx.sdf._scheduling.pruning import BlockedList, InstanceGroup, Selection, pruned_to
from arraygfx.sdf._scheduling.reculling import march_with_reculling
from arraygfx.sdf._shapes.shape import Boxes, Shape
from arraygfx.sdf._table.listing import CulledList, listed
from arraygfx.sdf._table.table import Table

# What a CPU kernel can contain. Matrix products, sorts and callbacks need XLA's runtime.
_KERNEL_PRIMITIVES = ELEMENTWISE | frozenset(
    """bitcast_convert_type broadcast_in_dim concatenate cond custom_jvp_call dynamic_slice gather
    iota jit pad reshape rev scan slice split squeeze stack transpose unstack while""".split()
)

# The side of a CPU's tile, in rays.
TILE_SIDE = 8
# A chunk's derivative has enough memory for about this many instances per ray.
_INSTANCES_PER_RAY = 128
# In an instance group smaller than this, culling again during the march costs more than it saves.
_MIN_RECULLED = 1 << 10
# The selection margin, as a fraction of the search radius.
_SELECTION_MARGIN = 1 / 16
# An accelerator evaluates every instance of a shape that has up to this many, and prunes any more.
_MAX_UNPRUNED = 256
# The rays that it marches at once: for a scalar field, and for one with arrays, such as a network.
_WIDE_TILE, _NETWORK_TILE = 1 << 22, 1 << 19
# The most lights whose shadows it marches at once.
MOST_LIGHTS = 8

# A function of a tile's first row and column, and of its height and width.
TileFunction = Callable[[tuple[Array, Array], tuple[int, int]], Any]


@dataclasses.dataclass(frozen=True)
class Scheduler:
    """A shape, and how this kind of processor marches it."""

    shape: Shape
    groups: list[InstanceGroup]
    loops: WideLoops
    tile: int  # rays that march together; on a CPU, a square number
    chunk: int  # rays that are differentiated together
    parallel_tiles: int = 1  # tiles that march at once
    is_accelerator: bool = False  # whether kernel launches dominate, so that steps should be large
    kernel: Kernel | None = None

    def _culled(self, *beams: Any) -> list[CulledList]:
        cull = cull_serial if isinstance(self.loops, SerialLoops) else cull_parallel
        rays = Beams.of(*beams) if self.groups else None
        found = [cull(group.table, rays) for group in self.groups if rays]
        return [BlockedList(*x) for x in found] if self.is_accelerator else found

    def along(self, origin: Vectors, direction: Vectors, far: Any, radius: PerRay) -> Shape:
        """The shape, pruned to what matters within `radius` of a tile's rays."""
        return pruned_to(self.shape, self._culled(origin, direction, far, radius))

    def march(
        self,
        boxes: Boxes,
        rays: tuple[Vectors, Vectors],
        tolerance: Tolerance,
        far: PerRay,
        steps: Steps,
        side: PerRay | None = None,
    ) -> tuple[Shape, Crossing]:
        """The shape, pruned for a tile's rays; and where they cross it."""
        listings = self._culled(*rays, far, tolerance.limit)
        shape = pruned_to(self.shape, listings)
        search = RayMarch.within(boxes, rays, tolerance, far, steps)._replace(side=side)
        if on_cpu := isinstance(self.loops, SerialLoops):
            search = search._replace(carried=without_masked_store)
        if on_cpu and any(group.size >= _MIN_RECULLED for group in self.groups):
            progress = march_with_reculling(search, self.shape, self.groups, listings)
        else:
            progress = self._finished(search, shape)
        return shape, fusion_barrier(progress.crossing(far))

    def _finished(self, search: RayMarch, shape: Shape) -> marching.MarchState:
        def in_xla() -> marching.MarchState:
            field = marching.field_of(shape)
            return (
                march_with_compaction(search, field)
                if self.is_accelerator
                else search.finished(field)
            )

        def loop(
            field: marching.Field, style: LoopHooks, lanes: dict[str, Any]
        ) -> marching.MarchState:
            own = RayMarch(steps=search.steps, **style._asdict(), **lanes)
            return own.finished(field, style.barrier(own.initial_state()))

        if self.kernel is None:
            return in_xla()
        beams = Beams.of(search.origin, search.direction, search.end, search.tolerance.limit)
        return self.kernel(loop, search.lanes, beams, in_xla)

    @property
    def uses_selection(self) -> bool:
        return any(group.uses_selection for group in self.groups)

    @property
    def unpruned_chunk(self) -> int:
        """The chunk size for a derivative over all instances, in the same memory."""
        return max(self.chunk * _INSTANCES_PER_RAY // sum(group.size for group in self.groups), 1)

    def chunk_for(self, rays: int) -> int:
        """The last chunk is padded, so a CPU splits a small image to waste less."""
        unit = 8 * self.tile  # edge chunks are an eighth the size, and must be whole tiles too
        some = rays if self.is_accelerator else -(-rays // (4 * unit)) * unit
        return min(self.chunk, some, rays)

    def selection(
        self, points: Float[Array, "points 3 rays"], reach: PerRay
    ) -> tuple[Selection, Array]:
        """Selects instances for points within `reach` of the surface, and flags overflows."""

        def tile(here: Vectors, radius: PerRay) -> Any:
            near = self._culled(here, jnp.ones_like(here), 0.0, radius)
            margin = radius * _SELECTION_MARGIN
            return pruning.select_at(self.shape, self.groups, near, here, margin)

        flat = jnp.concatenate(list(points), axis=-1), jnp.tile(reach, len(points))
        selection, overflows = self.map_rays(tile, *fusion_barrier(flat))
        return fusion_barrier((selection, overflows.reshape(len(points), -1).any(axis=0)))

    def map_rays(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Maps `function` over tiles. Every array, in and out, has rays on its last axis."""

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> Any:
            def part(array: Array) -> Array:
                return lax.dynamic_slice_in_dim(array, corner[1], size[1], -1)

            return function(*fusion_barrier(jax.tree.map(part, arguments)))

        count = jax.tree.leaves(arguments)[0].shape[-1]
        return jax.tree.map(lambda x: jnp.moveaxis(x[0], 0, -1), self.map_tiles(tile, 1, count))

    def map_tiles(self, function: TileFunction, height: int, width: int, used: Any = None) -> Any:
        """Fill arrays of `[height, width, ...]` a tile at a time.

        `function` returns arrays of `[..., rays]`. The last tiles overlap the ones before.
        With `used`, a height and width, tiles beyond those are left as zeros.
        """
        rows = min(height, max(round(self.tile**0.5), self.tile // width))
        rows = _even_share(height, rows) if self.is_accelerator else rows
        columns = min(width, self.tile // rows)
        columns = _even_share(width, columns) if self.is_accelerator else columns
        tall, wide = (height, width) if used is None else used
        down, across = -(-tall // rows), -(-wide // columns)

        @jax.jit
        def tile(corner: tuple[Array, Array]) -> Any:
            arrays = fusion_barrier(function(corner, (rows, columns)))
            return jax.tree.map(
                lambda x: jnp.moveaxis(x, -1, 0).reshape(rows, columns, *x.shape[:-1]), arrays
            )

        def corner_of(i: Array) -> tuple[Array, Array]:
            y, x = lax.div(i, ZERO + across) * rows, lax.rem(i, ZERO + across) * columns
            return fusion_barrier((jnp.minimum(y, height - rows), jnp.minimum(x, width - columns)))

        if self.parallel_tiles > 1:
            count = down * across
            steps = -(-count // self.parallel_tiles)
            order = jnp.minimum(iota(steps * -(-count // steps)), count - 1).reshape(steps, -1)
            tiles = lax.map(jax.vmap(lambda i: tile(corner_of(i))), order)
            y, x = iota(height)[:, None], iota(width)[None]
            i = y // rows * across + x // columns
            top, left = corner_of(i)
            return jax.tree.map(lambda a: lax.collapse(a, 0, 2)[i, y - top, x - left], tiles)

        def fill(i: Array, whole: Any) -> Any:
            corner = corner_of(i.astype(jnp.int32))

            def pasted(array: Array, part: Array) -> Array:
                return lax.dynamic_update_slice(array, part, corner + (ZERO,) * (array.ndim - 2))

            return jax.tree.map(pasted, whole, tile(corner))

        like = tile.eval_shape((array_spec(dtype="i4"),) * 2)
        blank = jax.tree.map(lambda x: jnp.zeros((height, width, *x.shape[2:]), x.dtype), like)
        return self.loops.as_kernel(lambda: lax.fori_loop(ZERO, ZERO + down * across, fill, blank))


def _even_share(length: int, most: int) -> int:
    """The size of the fewest near-equal parts of `length` that are at most `most`."""
    return -(-length // -(-length // most))


def tile_of(vectors: Array, corner: tuple[Array, Array], size: tuple[int, int]) -> Vectors:
    """A tile's part of a grid of vectors, or one vector for all of it."""
    if vectors.ndim > 1:
        vectors = fusion_barrier(lax.dynamic_slice(vectors, (*corner, ZERO), (*size, 3)))
    return jnp.broadcast_to(vectors, (*size, 3)).reshape(-1, 3).T


class TableScheduler(Scheduler):
    """Marches a table, running only the rows whose boxes each tile hits."""

    shape: Table

    def along(self, origin: Vectors, direction: Vectors, far: Any, radius: PerRay) -> Shape:
        listing, _ = listed(self.shape.rows, Beams.of(origin, direction, far, radius))
        return self.shape.with_rows(listing)

    def march(
        self,
        boxes: Boxes,
        rays: tuple[Vectors, Vectors],
        tolerance: Tolerance,
        far: PerRay,
        steps: Steps,
        side: PerRay | None = None,
    ) -> tuple[Shape, Crossing]:
        listing, span = listed(self.shape.rows, Beams.of(*rays, far, DEPTH * tolerance.limit))
        search = RayMarch.within(boxes, rays, tolerance, far, steps).between(*span)
        search = search._replace(side=side, carried=without_masked_store)
        shape = self.shape.with_rows(listing)
        return shape, fusion_barrier(self._finished(search, shape).crossing(far))


def scheduler_for(on_cpu: bool, shape: Shape, *others: Any) -> Scheduler:
    """`others` hold any textures and lights that a tile evaluates besides the shape's own."""
    scheduler: Scheduler
    if not isinstance(shape, Table):
        scheduler = (_for_cpu if on_cpu else _for_accelerator)(shape, pruning.groups_of(shape))
        fields = [shape]
    elif on_cpu:
        scheduler = TableScheduler(shape, [], SerialLoops(), tile=TILE_SIDE**2, chunk=1 << 11)
        fields, others = list(shape.rows.externals.fields), (others, shape.rows.externals.materials)
    else:
        return TableScheduler(shape, [], WideLoops(), 1 << 16, 1 << 15, kernel=kernel_for(shape))
    if scheduler.parallel_tiles > 1:
        return scheduler
    nodes = jax.tree.leaves(others, is_leaf=lambda node: isinstance(node, PointSampler))

    def everything(point: Array) -> Any:
        colors = [
            node.color(point, plane_normal) for node in nodes if isinstance(node, PointSampler)
        ]
        return [field._sample(point, painted=True) for field in fields], colors

    traced = jax.make_jaxpr(lambda point: unrolled(everything, point))(array_spec(3))
    is_native = _fits_cpu_kernel(traced.jaxpr)
    if scheduler.is_accelerator:
        # An image's rays take more memory than a bare march's, and each light adds a shadow ray.
        lights = [min(x.shadows, MOST_LIGHTS) for x in others if isinstance(x, Lighting)]
        tile = (_WIDE_TILE if is_native else _NETWORK_TILE) // (max(2, *lights) if lights else 1)
        return dataclasses.replace(scheduler, tile=tile)
    if is_native:
        return scheduler
    return dataclasses.replace(scheduler, loops=WideLoops(), tile=1 << 10)


def _for_accelerator(shape: Shape, groups: list[InstanceGroup]) -> Scheduler:
    instances, kernel = sum(group.size for group in groups), kernel_for(shape)
    if instances > _MAX_UNPRUNED and any(group.uses_selection for group in groups):
        return Scheduler(shape, groups, WideLoops(), 1 << 8, 1 << 15, 1 << 10, True, kernel)
    # A derivative stores values for each instance, so with many instances it takes fewer rays.
    chunk = (1 << 22) // max(instances, 32)
    return Scheduler(shape, [], WideLoops(), _WIDE_TILE, chunk, is_accelerator=True, kernel=kernel)


def _for_cpu(shape: Shape, groups: list[InstanceGroup]) -> Scheduler:
    return Scheduler(shape, groups, SerialLoops(), tile=TILE_SIDE**2, chunk=1 << 11)


def _fits_cpu_kernel(jaxpr: Jaxpr) -> bool:
    return all(
        eqn.primitive.name in _KERNEL_PRIMITIVES
        and all(map(_fits_cpu_kernel, jaxprs_in_params(eqn.params)))
        for eqn in jaxpr.eqns
    )
