"""Joins a `vmap` batch of drawings into one, whose canvas has a plane for each item.

The items' tables are concatenated. Their coordinates overlap, and only the compositor keeps them
apart. Backgrounds and palettes keep their batch axis.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._jax.loops import iota
from arraygfx.raster._geometry.drawing import Drawing, Paints
from arraygfx.raster._lowering.structure import Structure


def joined_structure(structure: Structure, items: int) -> Structure:
    """All items have the same structure, since `vmap` maps only over the floats."""
    one = jax.tree.map(lambda x: x[0], structure)
    whole = jax.tree.map(lambda x: jnp.tile(x.T, items).T if x.ndim else x, one)

    def renumbered(curves: Any) -> Any:
        if curves is None:
            return None
        first = (iota(items) * len(one.level)).repeat(len(curves.layer) // items)
        return curves._replace(layer=curves.layer + first)

    filled, stroked = renumbered(whole.filled), renumbered(whole.stroked)
    return dataclasses.replace(whole, filled=filled, stroked=stroked)


def joined_drawing(drawing: Drawing, items: int) -> Drawing:
    """Concatenates the items' tables. This is linear, so it also serves for tangents."""

    def each(array: Array) -> Array:
        return jnp.broadcast_to(array, (items, *array.shape[1:]))

    def by_rows(array: Array) -> Array:
        return lax.collapse(each(array), 0, 2)

    def by_columns(array: Array) -> Array:
        return lax.collapse(jnp.moveaxis(each(array), 0, -2), array.ndim - 2)

    cubics, strokes, paints, colors, background = drawing
    if paints:
        palettes = jax.tree.map(each, paints.palettes)
        paints = Paints(palettes, by_rows(paints.from_pixels), by_rows(paints.opacity))
    cubics, strokes = jax.tree.map(by_columns, (cubics, strokes))
    return Drawing(cubics, strokes, paints, by_rows(colors), each(background))


def joined_tolerance(tolerance: Float[Array, " items"], layers: int) -> Float[Array, "*layers"]:
    return tolerance[0] if len(tolerance) == 1 else tolerance.repeat(layers // len(tolerance))


def split_drawing(whole: Drawing) -> Drawing:
    """The inverse of `joined_drawing`."""
    cubics, strokes, paints, colors, background = whole
    items = len(background)

    def by_rows(array: Array) -> Array:
        return array.reshape(items, -1, *array.shape[1:])

    def by_columns(array: Array) -> Array:
        return jnp.moveaxis(array.reshape(*array.shape[:-1], items, -1), -2, 0)

    if paints:
        paints = Paints(paints.palettes, by_rows(paints.from_pixels), by_rows(paints.opacity))
    cubics, strokes = jax.tree.map(by_columns, (cubics, strokes))
    return Drawing(cubics, strokes, paints, by_rows(colors), background)
