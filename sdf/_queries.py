"""A shape's field, normals and paint at any points, and its bounds."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, broadcast_batches, coordinates, float_dtype
from arraygfx._base.jax_state import default_device
from arraygfx._compiling.programs import program
from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.vectors import Vector
from arraygfx._jax.staging import array_spec, staged
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._dispatch.choice import eager_with_table, shape_or_table
from arraygfx.sdf._dispatch.windows import HEIGHT, WIDTH, WindowRect, rays_in_windows
from arraygfx.sdf._scheduling.scheduler import scheduler_for, tile_of
from arraygfx.sdf._shapes.booleans import union
from arraygfx.sdf._shapes.chain import recursion_guard
from arraygfx.sdf._shapes.dimensions import prepared, with_true_lengths
from arraygfx.sdf._shapes.material import Material
from arraygfx.sdf._shapes.shape import Shape, hull, shape_method
from arraygfx.sdf._shapes.surface import term
from arraygfx.sdf._table.building import bounds_of, table_of
from arraygfx.sdf._table.listing import every_row
from arraygfx.sdf._table.table import Table

# How many points a compiled tree takes at once, when their number is not known in advance.
_CHUNK = 1 << 14


@shape_method
def bounds(shape: Shape) -> Float[Array, "2 3"]:
    if (result := eager_with_table(bounds_of, shape)) is not None:
        return result
    with recursion_guard():
        return _bounds(union(shape))


@shape_method
def color_at(shape: Shape, points: Numbers) -> Float[Array, "... 4"]:
    return at_points(paint_at, shape, points, painted=True)


def paint_at(shape: Shape, point: Vector) -> Float[Array, "4"]:
    surface = shape._sample(point, painted=True).surface
    return jnp.append(term(surface, "color"), term(surface, "opacity"))


@shape_method
def at_points(function: Any, shape: Shape, points: Numbers, *, painted: bool = False) -> Array:
    """`function(shape, point)`, with the leading axes of both broadcast."""
    points = coordinates(points, "points", 3)
    batch_shape = broadcast_batches(shape=shape._batch_shape, points=points.shape[:-1])

    def run(table: Table, points: Array) -> Array | None:
        if not painted:
            return _in_windows(function, table.without_materials(), points)
        return _in_windows(function, table, points) if _suits(table) else None

    is_unbatched = points.size and not shape._batch_shape
    if is_unbatched and (result := eager_with_table(run, shape, points, is_cheap=True)) is not None:
        return result
    with recursion_guard():
        shape = shape if shape._batch_shape else shape_or_table(shape)
        return _map_points(function, shape, points, batch_shape)


def on_host(function: Any, shape: Shape, *, painted: bool = False) -> Callable[[Any], np.ndarray]:
    """`at_points` for NumPy lists of any length, in one program. `shape` has no batch axes."""
    table = table_of(shape, lambda *_: default_device().platform == "cpu")
    table = table if painted or table is None else table.without_materials()
    with recursion_guard():
        if table is not None and (_suits(table) or shape_or_table(shape)._is_table):
            return lambda points: _in_windows(function, table, points.astype(float_dtype()))
        shape = shape_or_table(shape)

    def padded(points: np.ndarray) -> np.ndarray:
        full: Any = np.pad(
            points.astype(float_dtype()), ((0, _CHUNK - len(points)), (0, 0)), "edge"
        )
        with recursion_guard():
            return np.asarray(_map_points(function, shape, full, (_CHUNK,)))[: len(points)]

    return lambda points: np.concatenate(
        [padded(points[start : start + _CHUNK]) for start in range(0, len(points), _CHUNK)]
    )


def _suits(table: Table) -> bool:
    """Functions, grids and textures compile sooner in a tree. Outlines run far slower there."""
    pool, fields, materials = table.rows.externals
    return pool is not None or not (fields or materials)


def _in_windows(function: Any, table: Table, points: Any) -> Any:
    return rays_in_windows(functools.partial(_window, function, table), points)


def _with_samplers(shape: Any) -> Any:
    """With its materials' textures ready to be evaluated. `prepared` skips tables and batches."""

    def is_material(node: Any) -> bool:
        return isinstance(node, Material)

    return jax.tree.map(
        lambda x: x._prepared() if is_material(x) else x, shape, is_leaf=is_material
    )


@program
def _window(function: Any, table: Table, rect: WindowRect, points: Float[Array, "h w 3"]) -> Array:
    def run(on_cpu: bool, inputs: Any) -> Array:
        table, rect, points = inputs
        all_rows = _with_samplers(table).with_rows(every_row(table.rows))

        def tile(corner: Any, size: tuple[int, int]) -> Array:
            at = tile_of(points, corner, size)
            return vmap_unrolled(lambda point: function(all_rows, point), at) + table.rows.poison

        return scheduler_for(on_cpu, table).map_tiles(tile, HEIGHT, WIDTH, rect[2:])

    axes = jax.eval_shape(function, table, array_spec(3)).shape
    return staged(run, (table, rect, points), array_spec(HEIGHT, WIDTH, *axes))


@bounded_jit
def _bounds(shape: Shape) -> Float[Array, "2 3"]:
    return hull(with_true_lengths(shape)._boxes(jnp.zeros(())))


@bounded_jit
def _map_points(function: Any, shape: Shape, points: Array, batch_shape: tuple[int, ...]) -> Array:
    shape = _with_samplers(shape) if shape._batch_shape or shape._is_table else prepared(shape)
    rows, member_of = shape._in_rows(batch_shape)
    points = jnp.broadcast_to(points, (*batch_shape, 3)).reshape(-1, 3)
    columns = [jnp.moveaxis(array, 0, -1) for array in (points, *rows)]
    results = vmap_unrolled(
        lambda point, *row: function(with_true_lengths(member_of(row)), point), *columns
    )
    return jnp.moveaxis(results, -1, 0).reshape(batch_shape + results.shape[:-1])
