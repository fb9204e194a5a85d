"""How rays are grouped. Every ray of a tile waits for its slowest, so a CPU takes small tiles."""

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
from arraygfx._textures.samplers import PointSampler, facing
from arraygfx.sdf._lights.lighting import Lighting
from arraygfx.sdf._marching.march import (
    Beams,
    Crossing,
    Field,
    MarchState,
    PerRay,
    RayMarch,
    Steps,
    Vectors,
    field_of,
)
from arraygfx.sdf._marching.tolerance import DEPTH, Tolerance
from arraygfx.sdf._scheduling.compaction import in_wide_rounds
from arraygfx.sdf._scheduling.culling import CulledList, met_at_once, met_in_turn
from arraygfx.sdf._scheduling.pallas import Kernel, Style, kernel_for
from arraygfx.sdf._scheduling.pruning import (
    BlockedList,
    InstanceGroup,
    Picks,
    groups_of,
    picks_at,
    pruned_to,
)
from arraygfx.sdf._scheduling.rounds import in_rounds
from arraygfx.sdf._shapes.shape import Boxes, Shape
from arraygfx.sdf._table.listing import listed
from arraygfx.sdf._table.table import Table

# What a native loop can hold. Matrix products, sorts and callbacks need XLA's runtime.
_NATIVE = ELEMENTWISE | frozenset(
    """bitcast_convert_type broadcast_in_dim concatenate cond custom_jvp_call dynamic_slice gather
    iota jit pad reshape rev scan slice split squeeze stack transpose unstack while""".split()
)

# Of a CPU's tile, in rays.
SIDE = 8
# A chunk's derivative has the memory for about this many things.
_CROWD = 128
# With fewer things than this, rounds save less than they cost.
_DEEP = 1 << 10
# A thing is picked though it is this part of a point's reach further off than the surface.
_SPARE = 1 / 16
# An accelerator evaluates every thing of a shape that has up to this many, and prunes a larger one.
_MOST_UNPRUNED = 256
# The rays that it marches at once: for a field of scalars, and for one of arrays, as a network is.
_WIDE_TILE, _NETWORK_TILE = 1 << 22, 1 << 19
# The most lights whose shadows it marches at once.
MOST_LIGHTS = 8

# Gives the first row and column of a tile, and its height and width.
Tiled = Callable[[tuple[Array, Array], tuple[int, int]], Any]


@dataclasses.dataclass(frozen=True)
class Scheduler:
    """A shape, and how this kind of processor marches it."""

    shape: Shape
    groups: list[InstanceGroup]
    loops: WideLoops
    tile: int  # rays that march together; on a CPU, a square number
    chunk: int  # rays that are differentiated together
    abreast: int = 1  # tiles that march at once
    is_wide: bool = False  # whether a step costs its launches, so that it should hold all it can
    kernel: Kernel | None = None

    def _listings(self, *beams: Any) -> list[CulledList]:
        met = met_in_turn if isinstance(self.loops, SerialLoops) else met_at_once
        rays = Beams.of(*beams) if self.groups else None
        found = [met(stack.table, rays) for stack in self.groups if rays]
        return [BlockedList(*x) for x in found] if self.is_wide else found

    def along(self, origin: Vectors, direction: Vectors, far: Any, radius: PerRay) -> Shape:
        """The shape, as far as it matters within `radius` of a tile's rays."""
        return pruned_to(self.shape, self._listings(origin, direction, far, radius))

    def march(
        self,
        boxes: Boxes,
        rays: tuple[Vectors, Vectors],
        tolerance: Tolerance,
        far: PerRay,
        steps: Steps,
        side: PerRay | None = None,
    ) -> tuple[Shape, Crossing]:
        """Where a tile's rays cross the shape; and the shape, as far as it matters to them."""
        listings = self._listings(*rays, far, tolerance.limit)
        shape, search = (
            pruned_to(self.shape, listings),
            RayMarch.within(boxes, rays, tolerance, far, steps)._replace(side=side),
        )
        if isinstance(self.loops, SerialLoops):
            search = search._replace(carried=without_masked_store)
        if isinstance(self.loops, SerialLoops) and self._is_deep:
            progress = in_rounds(search, self.shape, self.groups, listings)
        else:
            progress = self._finished(search, shape)
        return shape, fusion_barrier(progress.crossing(far))

    def _finished(self, search: RayMarch, shape: Shape) -> MarchState:
        def in_xla() -> MarchState:
            field = field_of(shape)
            return in_wide_rounds(search, field) if self.is_wide else search.finished(field)

        def loop(field: Field, style: Style, lanes: dict[str, Any]) -> MarchState:
            own = RayMarch(steps=search.steps, **style._asdict(), **lanes)
            return own.finished(field, style.barrier(own.begun()))

        if self.kernel is None:
            return in_xla()
        beams = Beams.of(search.origin, search.direction, search.end, search.tolerance.limit)
        return self.kernel(loop, search.lanes, beams, in_xla)

    @property
    def _is_deep(self) -> bool:
        return any(len(stack.table.boxes) >= _DEEP for stack in self.groups)

    @property
    def is_picked(self) -> bool:
        return any(stack.is_picked for stack in self.groups)

    @property
    def crowded_chunk(self) -> int:
        """Rays whose derivative by every thing takes the memory that a chunk's by a few does."""
        return max(self.chunk * _CROWD // sum(len(s.table.boxes) for s in self.groups), 1)

    def chunk_for(self, rays: int) -> int:
        """The last chunk is padded, so a CPU takes a small picture's rays in several."""
        unit = 8 * self.tile  # so that an eighth as many edges are whole tiles too
        some = rays if self.is_wide else -(-rays // (4 * unit)) * unit
        return min(self.chunk, some, rays)

    def picks(self, points: Float[Array, "points 3 rays"], reach: PerRay) -> tuple[Picks, Array]:
        """What matters at points within `reach` of the surface; and the rays with too much."""

        def tile(here: Vectors, radius: PerRay) -> Any:
            near = self._listings(here, jnp.ones_like(here), 0.0, radius)
            return picks_at(self.shape, self.groups, near, here, radius * _SPARE)

        flat = fusion_barrier(
            (jnp.concatenate(list(points), axis=-1), jnp.tile(reach, len(points)))
        )
        picks, crowded = self.map_lanes(tile, *flat)
        return fusion_barrier((picks, crowded.reshape(len(points), -1).any(axis=0)))

    def map_lanes(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function`, a tile at a time. Every array, in and out, has rays on its last axis."""

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> Any:
            def part(array: Array) -> Array:
                return lax.dynamic_slice_in_dim(array, corner[1], size[1], -1)

            return function(*fusion_barrier(jax.tree.map(part, arguments)))

        count = jax.tree.leaves(arguments)[0].shape[-1]
        return jax.tree.map(lambda x: jnp.moveaxis(x[0], 0, -1), self.map_tiles(tile, 1, count))

    def map_tiles(self, function: Tiled, height: int, width: int, used: Any = None) -> Any:
        """Fill arrays of `[height, width, ...]` a tile at a time.

        `function` returns arrays of `[..., rays]`. The last tiles overlap the ones before.
        With `used`, a height and width, tiles beyond those are left as zeros.
        """
        rows = min(height, max(round(self.tile**0.5), self.tile // width))
        rows = _even_share(height, rows) if self.is_wide else rows
        columns = min(width, self.tile // rows)
        columns = _even_share(width, columns) if self.is_wide else columns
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

        if self.abreast > 1:
            count = down * across
            steps = -(-count // self.abreast)
            order = jnp.minimum(iota(steps * -(-count // steps)), count - 1).reshape(steps, -1)
            tiles = lax.map(jax.vmap(lambda i: tile(corner_of(i))), order)
            y, x = iota(height)[:, None], iota(width)[None]
            i = y // rows * across + x // columns
            top, left = corner_of(i)
            return jax.tree.map(lambda a: lax.collapse(a, 0, 2)[i, y - top, x - left], tiles)

        def fill(i: Array, whole: Any) -> Any:
            corner = corner_of(i.astype(jnp.int32))
            return jax.tree.map(
                lambda a, part: lax.dynamic_update_slice(a, part, corner + (ZERO,) * (a.ndim - 2)),
                whole,
                tile(corner),
            )

        like = tile.eval_shape((array_spec(dtype="i4"),) * 2)
        blank = jax.tree.map(lambda x: jnp.zeros((height, width, *x.shape[2:]), x.dtype), like)
        return self.loops.native(lambda: lax.fori_loop(ZERO, ZERO + down * across, fill, blank))


def _even_share(length: int, most: int) -> int:
    return -(-length // -(-length // most))


def tile_of(vectors: Array, corner: tuple[Array, Array], size: tuple[int, int]) -> Vectors:
    """A tile's part of a grid of vectors, or one vector for all of it."""
    if vectors.ndim > 1:
        vectors = fusion_barrier(lax.dynamic_slice(vectors, (*corner, ZERO), (*size, 3)))
    return jnp.broadcast_to(vectors, (*size, 3)).reshape(-1, 3).T


class TableScheduler(Scheduler):
    """Marches a table, among the rows that each tile meets."""

    shape: Table

    def along(self, origin: Vectors, direction: Vectors, far: Any, radius: PerRay) -> Shape:
        return self.shape.among(
            listed(self.shape.rows, Beams.of(origin, direction, far, radius))[0]
        )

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
        shape, search = (
            self.shape.among(listing),
            search._replace(side=side, carried=without_masked_store),
        )
        return shape, fusion_barrier(self._finished(search, shape).crossing(far))


def scheduler_for(on_cpu: bool, shape: Shape, *others: Any) -> Scheduler:
    """`others` hold any textures and lights that a tile looks at, beside the shape's."""
    scheduler: Scheduler
    if not isinstance(shape, Table):
        scheduler = (_for_cpu if on_cpu else _for_accelerator)(shape, groups_of(shape))
        fields = [shape]
    elif on_cpu:
        scheduler = TableScheduler(shape, [], SerialLoops(), tile=SIDE**2, chunk=1 << 11)
        fields, others = list(shape.rows.guests.fields), (others, shape.rows.guests.materials)
    else:
        return TableScheduler(shape, [], WideLoops(), 1 << 16, 1 << 15, kernel=kernel_for(shape))
    if scheduler.abreast > 1:
        return scheduler
    nodes = jax.tree.leaves(others, is_leaf=lambda node: isinstance(node, PointSampler))

    def everything(point: Array) -> Any:
        colors = [node.color(point, facing) for node in nodes if isinstance(node, PointSampler)]
        return [field._sample(point, painted=True) for field in fields], colors

    traced = jax.make_jaxpr(lambda point: unrolled(everything, point))(array_spec(3))
    is_native = _is_native(traced.jaxpr)
    if scheduler.is_wide:
        # A picture's rays hold more than a march's, and each has one more for each light.
        lights = [min(x.shadows, MOST_LIGHTS) for x in others if isinstance(x, Lighting)]
        tile = (_WIDE_TILE if is_native else _NETWORK_TILE) // (max(2, *lights) if lights else 1)
        return dataclasses.replace(scheduler, tile=tile)
    return (
        scheduler if is_native else dataclasses.replace(scheduler, loops=WideLoops(), tile=1 << 10)
    )


def _for_accelerator(shape: Shape, groups: list[InstanceGroup]) -> Scheduler:
    batch_shape = sum(len(stack.table.boxes) for stack in groups)
    kernel = kernel_for(shape)
    if batch_shape > _MOST_UNPRUNED and any(stack.is_picked for stack in groups):
        return Scheduler(shape, groups, WideLoops(), 1 << 8, 1 << 15, 1 << 10, True, kernel)
    # A derivative keeps values for each thing, so it takes fewer rays if those are many.
    chunk = (1 << 22) // max(batch_shape, 32)
    return Scheduler(shape, [], WideLoops(), _WIDE_TILE, chunk, is_wide=True, kernel=kernel)


def _for_cpu(shape: Shape, groups: list[InstanceGroup]) -> Scheduler:
    return Scheduler(shape, groups, SerialLoops(), tile=SIDE**2, chunk=1 << 11)


def _is_native(jaxpr: Jaxpr) -> bool:
    return all(
        eqn.primitive.name in _NATIVE and all(map(_is_native, jaxprs_in_params(eqn.params)))
        for eqn in jaxpr.eqns
    )
