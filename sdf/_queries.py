"""A shape's field and normals at any points, and its bounds."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._programs import program
from arraygfx._routines import bounded_jit
from arraygfx._staging import shaped, staged
from arraygfx._unroll import lanewise
from arraygfx.sdf._booleans import union
from arraygfx.sdf._chain import compiled_for_itself
from arraygfx.sdf._device import device_for, tile_of
from arraygfx.sdf._dimensions import to_size
from arraygfx.sdf._shape import Shape, hull, prepared
from arraygfx.sdf._table._building import bounds_of
from arraygfx.sdf._table._choice import plainly, to_compile
from arraygfx.sdf._table._listing import every_row
from arraygfx.sdf._table._shape import Table
from arraygfx.sdf._table._windows import HEIGHT, WIDTH, Place, over_rays


def bounds(shape: Shape) -> Float[Array, "2 3"]:
    if (found := plainly(bounds_of, shape)) is not None:
        return found
    with compiled_for_itself():
        return _bounds(union(shape))


def at_points(function: Any, shape: Shape, points: Array, things: tuple[int, ...]) -> Array:
    """`function(shape, point)`, for each of `things`."""

    def run(table: Table, points: Array) -> Array:
        return over_rays(functools.partial(_window, function, table.matte()), points)

    is_one = points.size and not shape._things
    if is_one and (found := plainly(run, shape, points, is_brief=True)) is not None:
        return found
    with compiled_for_itself():
        return _map_points(function, shape if shape._things else to_compile(shape), points, things)


@program
def _window(function: Any, table: Table, place: Place, points: Float[Array, "h w 3"]) -> Array:
    def run(on_cpu: bool, given: Any) -> Array:
        table, place, points = given
        whole = table.among(every_row(table.rows))

        def tile(corner: Any, size: tuple[int, int]) -> Array:
            found = lanewise(lambda point: function(whole, point), tile_of(points, corner, size))
            return found + table.rows.poison

        return device_for(on_cpu, table).map_tiles(tile, HEIGHT, WIDTH, place[2:])

    axes = jax.eval_shape(function, table, shaped(3)).shape
    return staged(run, (table, place, points), shaped(HEIGHT, WIDTH, *axes))


@bounded_jit
def _bounds(shape: Shape) -> Float[Array, "2 3"]:
    return hull(to_size(shape)._boxes(jnp.zeros(())))


@bounded_jit
def _map_points(function: Any, shape: Shape, points: Array, things: tuple[int, ...]) -> Array:
    rows, one_of = (shape if shape._things else prepared(shape))._in_rows(things)
    points = jnp.broadcast_to(points, (*things, 3)).reshape(-1, 3)
    lanes = [jnp.moveaxis(array, 0, -1) for array in (points, *rows)]
    results = lanewise(lambda point, *row: function(to_size(one_of(row)), point), *lanes)
    return jnp.moveaxis(results, -1, 0).reshape(things + results.shape[:-1])
