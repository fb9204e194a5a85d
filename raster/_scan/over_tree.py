"""Compositing in a few wide steps, however deep the layers lie.

"Over" is associative. So each tile's cells are painted together in short runs, then those runs in
runs, and so on: a segmented tree reduction. It is plain array code, which JAX differentiates.
"""

import math

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._core.image import over
from arraygfx._jax.kernels import put, take
from arraygfx._jax.loops import Indices, iota
from arraygfx.raster._scan.composite import Canvas, Painter, Stack, Tile
from arraygfx.raster._scan.shading import Shaded

# The most tiles that one step paints together.
_LONGEST_RUN = 16


def composited(
    painter: Painter,
    live: Bool[Array, " cells"],
    masks: Float[Array, "cells 256"],
    colors: Float[Array, "layers channels"],
    shades: Shaded | None,
    background: Float[Array, "*items channels"],
) -> Canvas:
    """The `live` cells of a picture that has no groups or blends, on its background."""
    window, tiles, cell = painter.window, painter.tiles, iota(len(live))
    color = painter.color(colors, shades, cell)
    painted = painter.paint(cell, Stack(jnp.zeros_like(color), None), masks, color).backdrop
    tile, order = lax.sort((jnp.where(live, window.cells.tile, tiles), cell), num_keys=1)
    start = jnp.full(tiles, len(live), jnp.int32).at[tile].min(cell, mode="drop")

    deepest = len(colors) // window.items
    steps = max(math.ceil(math.log(deepest, _LONGEST_RUN)), 1)
    length = next(n for n in range(1, _LONGEST_RUN + 1) if n**steps >= deepest)
    for steps_left in reversed(range(steps)):
        # Each tile has room for one short run. After the last step, it has only that one.
        room = len(tile) // length if steps_left else 0
        first_run = iota(tiles) + (start // length if steps_left else 0)
        place = take(first_run * length - start, tile) + iota(len(tile))
        place = jnp.where(tile < tiles, place, (room + tiles) * length)
        members = put(jnp.full((room + tiles) * length, len(order), jnp.int32), place, order)
        painted = _painted_in_order(painted, members.reshape(-1, length))
        tile = put(jnp.full(room + tiles, tiles, jnp.int32), place // length, tile)
        start, order = first_run, iota(room + tiles)
    return over(painted, painter.blank(background), painted[:, -1:])


def _painted_in_order(tiles: Tile, runs: Indices) -> Tile:
    """For each row of `runs`, those tiles from the bottom up. One past the end is clear."""
    gathered = jnp.where((runs < len(tiles))[..., None, None], take(tiles, runs), 0)
    total, *rest = jnp.unstack(gathered, axis=1)
    for tile in rest:
        total = over(tile, total, tile[:, -1:])
    return total
