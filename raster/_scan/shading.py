"""Samples textures at the pixels of the visible cells. A cell's samples are its shades."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._core.transform import stretch
from arraygfx._jax.kernels import add, clamp, fast_max, fusion_barrier, put, take
from arraygfx._jax.loops import Indices, State, fold_chunks, iota
from arraygfx._textures.palettes import Palette
from arraygfx.raster._geometry.drawing import Paints
from arraygfx.raster._scan.cells import TILE
from arraygfx.raster._scan.window import Window

Shades = Float[Array, "cells 4 256"]
Live = Bool[Array, " cells"]


def blank_shades(paints: Paints | None, cells: int) -> Shades | None:
    return None if paints is None else jnp.zeros((cells, 4, TILE * TILE), paints.opacity.dtype)


def _shade(window: Window, number: int, cells: Indices, paints: Paints) -> Shades:
    assert window.structure.textured
    layer, pixel = take(window.cells.layer, cells), iota(TILE * TILE)
    if window.items > 1:  # or else an item with no cells would be padded with another's
        each = len(paints.opacity) // window.items
        layer = layer % each + each * iota(window.items).repeat(len(cells) // window.items)
    _, row, column = window.position_of(take(window.cells.tile, cells))
    axes = zip(window.box.low, (column, row), divmod(pixel, TILE), strict=True)
    x, y = (
        ((low + tile)[:, None] * TILE + within[None]).astype(paints.opacity.dtype) + 0.5
        for low, tile, within in axes
    )
    matrix = fusion_barrier(take(paints.from_pixels, layer))
    x, y = fusion_barrier([m[:, :1] * x + m[:, 1:2] * y + m[:, 2:] for m in matrix.swapaxes(0, 1)])
    rows = take(window.structure.textured.palette_row, layer)
    shades = _sampled(paints.palettes[number], window.items, rows, x, y, stretch(matrix))
    return shades * take(paints.opacity, layer)[:, None, None]


def _sampled(palette: Palette, items: int, *cells: Array) -> Shades:
    """In a batch, each item has its own palette, and an equal run of the cells."""
    if items == 1:
        return jax.vmap(palette.shade)(*cells)
    runs = (x.reshape(items, -1, *x.shape[1:]) for x in cells)
    return lax.collapse(jax.vmap(lambda own, *run: _sampled(own, 1, *run))(palette, *runs), 0, 2)


def _fold(
    window: Window, paints: Paints, live: Live, step: Callable[..., State], state: State
) -> State:
    """Fold `step(state, cells, shade)` over chunks of the cells of each palette."""
    assert window.structure.textured
    palette = take(window.structure.textured.palette, window.cells.layer)
    size = -(-min(window.scheduler.shades, len(live)) // window.items)

    def one_palette(state: State, number: int) -> State:
        wanted = live & (palette == number + 1)
        listed, ranks = window.scheduler.nonzero(wanted)
        ends = ranks[-1:]  # of each item's run of the list
        if window.items > 1:
            item = window.position_of(window.cells.tile)[0]
            counts = add(jnp.zeros(window.items, jnp.int32), item, wanted.astype(jnp.int32))
            ends = window.scheduler.cumsum(counts)
        starts = jnp.pad(ends[:-1], (1, 0))

        def one_chunk(state: State, _: Array, offsets: Indices) -> State:
            lookup = starts[:, None] + offsets[None]
            # Padding repeats a real cell, since what it computes must be finite.
            cells = take(listed, clamp(lookup, 0, fast_max(ends, 1)[:, None] - 1)).ravel()
            shade = functools.partial(_shade, window, number, cells)
            return step(state, jnp.where((lookup < ends[:, None]).ravel(), cells, len(live)), shade)

        return fold_chunks((ends - starts).max(), size, one_chunk, state)

    return functools.reduce(one_palette, range(len(paints.palettes)), state)


def shaded(
    window: Window, paints: Paints | None, live: Live, shades: Shades | None
) -> Shades | None:
    """`shades`, with those of the live cells filled in."""
    if paints is None:
        return None
    return _fold(
        window, paints, live, lambda rows, cells, shade: put(rows, cells, shade(paints)), shades
    )


def shades_jvp(
    window: Window, paints: Paints | None, live: Live, tangent: Paints | None
) -> Shades | None:
    def step(rows: Shades, cells: Indices, shade: Callable[[Paints], Shades]) -> Shades:
        _, own = jax.jvp(_of_floats(shade, paints), (_floats(paints),), (_floats(tangent),))
        return put(rows, cells, own)

    return paints and _fold(window, paints, live, step, blank_shades(paints, len(live)))


def shades_vjp(
    window: Window,
    paints: Paints | None,
    live: Live,
    cotangent: Shades | None,
    total: Paints | None,
) -> Paints | None:
    def step(total: Paints, cells: Indices, shade: Callable[[Paints], Shades]) -> Paints:
        assert cotangent is not None
        own = fusion_barrier(cotangent.at[cells].get(mode="fill", fill_value=0))
        (part,) = jax.vjp(_of_floats(shade, paints), _floats(paints))[1](own)
        return jax.tree.map(jnp.add, total, part)

    return paints and _fold(window, paints, live, step, total)


def _floats(paints: Paints | None) -> Paints:
    return eqx.filter(paints, eqx.is_inexact_array)


def _of_floats(shade: Callable[[Paints], Shades], paints: Any) -> Callable[[Paints], Shades]:
    return lambda floats: shade(eqx.combine(floats, paints))
