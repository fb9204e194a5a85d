"""`march`: where any array of rays meets a shape."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import Mesh
from jaxtyping import Array

from arraygfx._base.arguments import Numbers, broadcast_batches, check_type, coordinates
from arraygfx._compiling.programs import program, program_in_batches
from arraygfx._core.vectors import Scalar, Vector, unit
from arraygfx._jax.kernels import fusion_barrier, take
from arraygfx._jax.loops import Indices, iota
from arraygfx._jax.sharding import Devices, Workers, map_bands, mesh_of, workers_for
from arraygfx._jax.staging import array_spec, staged
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._derivatives.terms import Chunk, DerivativeTerm, field_at, sum_of_terms
from arraygfx.sdf._dispatch.choice import run_eagerly, shape_or_table
from arraygfx.sdf._dispatch.windows import HEIGHT, WIDTH, WindowRect, rays_in_windows
from arraygfx.sdf._marching.implicit import implicit_distance
from arraygfx.sdf._marching.march import Crossing, MarchRange
from arraygfx.sdf._scenes.fixed_form import table_march_range
from arraygfx.sdf._scenes.scene import march_options
from arraygfx.sdf._scheduling.scheduler import TILE_SIDE, Scheduler, scheduler_for, tile_of
from arraygfx.sdf._shapes.chain import recursion_guard
from arraygfx.sdf._shapes.dimensions import prepared
from arraygfx.sdf._shapes.shape import Shape, gradient_at
from arraygfx.sdf._sphere_trace import Hits
from arraygfx.sdf._table.table import Table, nan_if_invalid


def march(
    shape: Shape,
    origins: Numbers,
    directions: Numbers,
    *,
    steps: int = 128,
    tolerance: Numbers = None,
    far: Numbers = None,
    mesh: Mesh | None = None,
    devices: Devices = None,
) -> Hits:
    """Where the rays from `origins[..., 3]` along `directions[..., 3]` first enter `shape`.

    Directions need not be unit. A ray that starts inside hits at distance 0.

    Args:
        steps: the most that a ray takes. After half of them its steps are enlarged, and it may then
            pass a thin part, but always ends at a true hit or at `far`.
        tolerance: the minimum step, and so the thinnest part that is sure to be hit. Distances are
            far closer than this. By default it grows along the ray, as a small part of a pixel
            does, up to 1e-4 of the radius of the shape's finite parts.
        far: where a ray gives up. By default 1e4 of that radius, past the shape.
        devices: JAX devices to share the rays among: a list, or a mesh.
        mesh: the same, for a `jax.sharding.Mesh` only.
    """
    check_type(shape, "shape", Shape, "a shape")
    origins = coordinates(origins, "origins", 3)
    directions = coordinates(directions, "directions", 3)
    broadcast_batches(origins=origins.shape[:-1], directions=directions.shape[:-1])
    inputs = shape, origins, directions, *march_options(steps, tolerance, far)
    has_rays, mesh = origins.size and directions.size, mesh_of(mesh, devices)
    if has_rays and (hits := run_eagerly(_in_windows, *inputs, mesh=mesh)):
        return hits
    with recursion_guard():
        inputs = shape_or_table(shape), *inputs[1:]
        return _march(*inputs, workers_for(mesh, inputs))


def _in_windows(shape: Shape, origins: Array, directions: Array, *options: Any) -> Hits:
    if isinstance(shape, Table):
        draw = functools.partial(
            _table_window, shape.without_materials(), table_march_range(shape, *options)
        )
    else:
        draw = functools.partial(_tree_window, shape, *options)
    crossing = rays_in_windows(draw, origins, directions)
    return Hits(crossing.distance, crossing.hit, crossing.steps)


@program
def _table_window(
    table: Table, march_range: MarchRange, rect: WindowRect, *rays: Array
) -> Crossing:
    table = table._prepared()
    inputs = table, *rays, (march_range, nan_if_invalid(table))
    return _march_grid((HEIGHT, WIDTH), 0, inputs, False, rect[2:])[0]


@program
def _tree_window(
    shape: Shape, steps: int, tolerance: Any, far: Any, rect: WindowRect, *rays: Array
) -> Crossing:
    shape = prepared(shape)
    inputs = shape, *rays, (MarchRange.of(shape, tolerance, far), nan_if_invalid(shape))
    return _march_grid((HEIGHT, WIDTH), steps, inputs, False, rect[2:])[0]


@program_in_batches
def _march(
    shape: Shape,
    origins: Array,
    directions: Array,
    steps: int,
    tolerance: Any,
    far: Any,
    workers: Workers,
) -> Hits:
    rays = jnp.broadcast_shapes(origins.shape, directions.shape)[:-1]
    if not (total := math.prod(rays)):
        return Hits(jnp.zeros(rays), jnp.zeros(rays, bool), jnp.zeros(rays, jnp.int32))
    # Devices share rows, so a list of rays is folded into rows as wide as a tile.
    width = (
        TILE_SIDE if workers and total < TILE_SIDE * math.prod(rays[-1:]) else math.prod(rays[-1:])
    )
    height = -(-total // width)

    def on_grid(vectors: Array) -> Array:
        # One origin for all, the common case, is never written out for each ray.
        if vectors.size == 3:
            return vectors.reshape(3)
        listed = jnp.broadcast_to(vectors, (*rays, 3)).reshape(-1, 3)
        return jnp.pad(listed, ((0, -total % width), (0, 0)), "edge").reshape(height, width, 3)

    def band(inputs: Any, top: Array | None, rows: int) -> Crossing:
        shape, *vectors, march_range = inputs
        if top is not None:
            vectors = [take(v, top + iota(rows)) if v.ndim > 1 else v for v in vectors]
        return _hits((rows, width), steps, shape, *vectors, march_range)

    shape = prepared(shape)
    march_range = MarchRange.of(shape, tolerance, far), nan_if_invalid(shape)
    inputs = shape, on_grid(origins), on_grid(directions), march_range
    crossing = map_bands(workers, band, inputs, height, multiple=TILE_SIDE, uneven=True)
    outputs = crossing.distance, crossing.hit, crossing.steps
    return Hits(*(x.ravel()[:total].reshape(rays) for x in outputs))


def _march_grid(
    grid: tuple[int, int], steps: int, inputs: Any, gradients: bool, used: Any = None
) -> tuple[Crossing, Any]:
    """Each ray's crossing; and, if `gradients`, the field's gradient there."""

    def run(on_cpu: bool, inputs: Any) -> tuple[Crossing, Any]:
        (shape, origins, directions, (march_range, invalid)), used = inputs
        scheduler = scheduler_for(on_cpu, shape)

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> tuple[Crossing, Any]:
            origin, direction = (
                fusion_barrier(tuple(tile_of(x, corner, size))) for x in (origins, directions)
            )
            normalized = vmap_unrolled(lambda *d: tuple(unit(jnp.stack(d))), *direction)
            rays = origin, fusion_barrier(normalized)
            tolerance, far = vmap_unrolled(lambda *o: march_range.limits(jnp.stack(o)), *origin)
            budget = march_range.steps_or(steps)
            pruned, crossing = scheduler.march(march_range.boxes, rays, tolerance, far, budget)
            is_nan = jnp.isnan(sum(origin) + sum(direction) + invalid)
            t = jnp.where(is_nan, jnp.nan, crossing.distance)
            crossing = Crossing(crossing.hit & ~is_nan, t, crossing.steps)
            if not gradients:
                return crossing, None
            point = jnp.stack(origin) + jnp.where(crossing.hit, t, 0)[None] * jnp.stack(rays[1])
            gradient = vmap_unrolled(functools.partial(gradient_at, pruned), fusion_barrier(point))
            return crossing, jnp.where(crossing.hit[None], gradient, 0)

        return scheduler.map_tiles(tile, *grid, used)

    spec = Crossing(array_spec(*grid, dtype=bool), array_spec(*grid), array_spec(*grid, dtype="i4"))
    return staged(run, (inputs, used), (spec, array_spec(*grid, 3) if gradients else None))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _hits(grid: tuple[int, int], steps: int, *inputs: Any) -> Crossing:
    return _march_grid(grid, steps, inputs, gradients=False)[0]


@_hits.defjvp
def _hits_jvp(grid: tuple[int, int], steps: int, primals: Any, tangents: Any) -> Any:
    """A hit moves as `implicit_distance` says, and a miss moves with `far`."""
    shape, origins, directions, (march_range, _) = primals
    crossing, gradients = _march_grid(grid, steps, primals, gradients=True)
    t = jnp.where(crossing.hit, crossing.distance, 0).ravel()

    def flat(vectors: Array) -> Array:
        return jnp.broadcast_to(vectors, (*grid, 3)).reshape(-1, 3).T

    def one(t: Scalar, origin: Vector, direction: Vector, field: Scalar, slope: Vector) -> Scalar:
        return implicit_distance(t, origin, unit(direction), field, slope)

    def distances(origins: Array, directions: Array, fields: Array) -> Array:
        return vmap_unrolled(one, t, flat(origins), flat(directions), fields, flat(gradients))

    def hit_point(t: Scalar, origin: Vector, direction: Vector) -> tuple[Vector, Scalar]:
        return origin + t * unit(direction), march_range.hit_margin(origin, t)

    known = (crossing.hit.ravel(), *vmap_unrolled(hit_point, t, flat(origins), flat(directions)))
    fields = sum_of_terms(_field_terms, (shape,), tangents[:1], known, array_spec(len(t), 1))[:, 0]
    tangent = jax.jvp(distances, (origins, directions, jnp.zeros_like(t)), (*tangents[1:3], fields))
    tangent = tangent[1].reshape(grid)
    if (far := tangents[3][0].far) is not None:
        tangent += jnp.where(crossing.hit, 0, far)
    zero_tangent = jax.custom_derivatives.zero_from_primal
    return crossing, Crossing(zero_tangent(crossing.hit), tangent, zero_tangent(crossing.steps))


def _field_terms(
    scheduler: Scheduler, _: tuple[Shape], known: tuple[Array, Array, Array]
) -> list[DerivativeTerm]:
    """How the field changes at each hit."""
    hit, points, margin = known

    def hits(indices: Indices) -> Chunk:
        return fusion_barrier(Chunk(indices[None], points[None, :, indices], margin[indices], None))

    def fields(params: tuple[Shape], chunk: Chunk, selection: Any) -> Array:
        return field_at(params[0], chunk.points, selection)[None]

    return [DerivativeTerm(hit, hits, fields, min(scheduler.chunk, len(hit)))]
