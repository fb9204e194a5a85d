"""Compositing for accelerators, in a few parallel steps however many layers overlap.

"Over" is associative, so each tile's cells are composited in short runs, then those results in
runs, and so on: a segmented tree reduction. It is ordinary array code, which JAX differentiates.
"""

import math

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._core.image import over
from arraygfx._jax.kernels import put, take
from arraygfx._jax.loops import Indices, iota
from arraygfx.raster._scan.composite import Canvas, Compositor, Tile, TilePair
from arraygfx.raster._scan.shading import Shades

# The maximum number of tiles that one step composites together.
_MAX_RUN = 16


def composited(
    compositor: Compositor,
    live: Bool[Array, " cells"],
    masks: Float[Array, "cells 256"],
    colors: Float[Array, "layers channels"],
    shades: Shades | None,
    background: Float[Array, "*items channels"],
) -> Canvas:
    """The `live` cells of a picture that has no groups or blends, on its background."""
    window, tiles, cell = compositor.window, compositor.tiles, iota(len(live))
    color = compositor.color(colors, shades, cell)
    painted = compositor.paint(cell, TilePair(jnp.zeros_like(color), None), masks, color).backdrop
    tile, order = lax.sort((jnp.where(live, window.cells.tile, tiles), cell), num_keys=1)
    start = jnp.full(tiles, len(live), jnp.int32).at[tile].min(cell, mode="drop")

    deepest = len(colors) // window.items
    steps = max(math.ceil(math.log(deepest, _MAX_RUN)), 1)
    length = next(n for n in range(1, _MAX_RUN + 1) if n**steps >= deepest)
    for steps_left in reversed(range(steps)):
        # Each tile gets one extra run for its remainder. In the last step it has only that.
        runs = tiles + (len(tile) // length if steps_left else 0)
        first_run = iota(tiles) + (start // length if steps_left else 0)
        place = take(first_run * length - start, tile) + iota(len(tile))
        place = jnp.where(tile < tiles, place, runs * length)
        members = put(jnp.full(runs * length, len(order), jnp.int32), place, order)
        painted = _painted_in_order(painted, members.reshape(-1, length))
        tile = put(jnp.full(runs, tiles, jnp.int32), place // length, tile)
        start, order = first_run, iota(runs)
    return over(painted, compositor.blank(background), painted[:, -1:])


def _painted_in_order(tiles: Tile, runs: Indices) -> Tile:
    """Composites the tiles that each row of `runs` lists. An index past the end is transparent."""
    gathered = jnp.where((runs < len(tiles))[..., None, None], take(tiles, runs), 0)
    total, *rest = jnp.unstack(gathered, axis=1)
    for tile in rest:
        total = over(tile, total, tile[:, -1:])
    return total
