"""A lowered picture, placed on a canvas: the numbers that the rasterizer differentiates by."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._color import premultiply
from arraygfx._kernel import settled
from arraygfx._texture import Palette
from arraygfx._transform import Matrix, compose, inverse
from arraygfx.raster._dashes import dashed
from arraygfx.raster._flatten import Cubics, as_cubics
from arraygfx.raster._spines import Strokes, strokes_of
from arraygfx.raster._structure import Structure, Tables


class Paints(NamedTuple):
    palettes: tuple[Palette, ...]
    from_pixels: Float[Array, "layers 2 3"]
    opacity: Float[Array, " layers"]


class Drawing(NamedTuple):
    cubics: Cubics | Any  # of fills, in pixels; None if there are none
    strokes: Strokes | None
    paints: Paints | None
    colors: Float[Array, "layers channels"]  # premultiplied
    background: Float[Array, " channels"]


def _frames(structure: Structure, tables: Tables) -> Matrix:
    """Each frame's matrix, composed with its ancestors'. A round doubles how many those are."""

    def doubled(frames: Matrix, parent: Array) -> tuple[Matrix, Array]:
        return compose(frames[parent], frames), parent[parent]

    def one_round(state: tuple[Matrix, Array], _: None) -> tuple[Any, None]:
        return lax.cond(state[1].any(), doubled, lambda *same: same, *state), None

    start = tables.matrices[structure.frame_matrix], structure.frame_parent
    if structure.frame_doublings <= 1:  # every parent is the identity
        return start[0]
    return lax.scan(one_round, start, length=structure.frame_doublings)[0][0]


def _mapped(matrix: Matrix, points: Float[Array, "n 4 2"]) -> Float[Array, "n 4 2"]:
    """Entry by entry, since the transpose of a broadcast is a short sum, which is slow."""
    a, b, c, d, e, f = jnp.unstack(matrix.reshape(*matrix.shape[:-2], 6), axis=-1)
    flat = jnp.unstack(points.reshape(-1, 8), axis=-1)
    pairs = zip(flat[::2], flat[1::2], strict=True)
    mapped = [z for x, y in pairs for z in (a * x + b * y + c, d * x + e * y + f)]
    return jnp.stack(mapped, axis=-1).reshape(points.shape)


def place(structure: Structure, tables: Tables, view: Matrix, background: Array) -> Drawing:
    to_pixels = compose(view, _frames(structure, tables))[structure.frame]
    colors = premultiply(tables.colors)[structure.color]
    cubics = strokes = paints = None
    if filled := structure.filled:
        matrix = to_pixels[filled.layer] if structure.frame_doublings else view
        points = _mapped(matrix, tables.points[filled.controls])
        cubics = settled(as_cubics(points, filled.degree))
    if structure.stroked:
        strokes = strokes_of(structure, tables, to_pixels)
        if structure.dashed:
            strokes, fade = dashed(structure, tables, strokes)
            colors *= fade[:, None]
    if textured := structure.textured:
        from_pixels = inverse(compose(to_pixels, tables.matrices[textured.paint_matrix]))
        palettes = tuple(palette.prepared() for palette in tables.palettes)
        paints = Paints(palettes, from_pixels, colors[:, -1])
    return Drawing(cubics, strokes, paints, colors, premultiply(background))
