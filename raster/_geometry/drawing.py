"""A lowered picture, transformed onto a canvas: the inputs that the rasterizer differentiates."""

import functools
from typing import Any, NamedTuple

from jax import lax
from jaxtyping import Array, Float

from arraygfx._core.color import premultiply
from arraygfx._core.transform import Matrix, apply, compose, inverse
from arraygfx._textures.palettes import Palette
from arraygfx.raster._geometry.chunks import RowMap, SliceRows, all_rows
from arraygfx.raster._geometry.dashes import dashed
from arraygfx.raster._geometry.flatten import Cubics, as_cubics
from arraygfx.raster._geometry.spines import Strokes, strokes_of
from arraygfx.raster._lowering.structure import FillCurves, Structure, Tables


class Paints(NamedTuple):
    palettes: tuple[Palette, ...]
    from_pixels: Float[Array, "layers 2 3"]
    opacity: Float[Array, " layers"]


class Drawing(NamedTuple):
    cubics: Cubics | Any  # of fills, in pixels; None if there are none
    strokes: Strokes | None
    paints: Paints | None
    colors: Float[Array, "layers channels"]  # premultiplied
    background: Float[Array, "*items channels"]  # with an axis of items, if it is a batch


def _frames(structure: Structure, tables: Tables) -> Matrix:
    """Each frame's matrix composed with its ancestors', by pointer jumping."""

    def doubled(frames: Matrix, parent: Array) -> tuple[Matrix, Array]:
        return compose(frames[parent], frames), parent[parent]

    def one_round(state: tuple[Matrix, Array], _: None) -> tuple[Any, None]:
        return lax.cond(state[1].any(), doubled, lambda *same: same, *state), None

    start = tables.matrices[structure.frame_matrix], structure.frame_parent
    if structure.frame_doublings <= 1:  # every parent is the identity
        return start[0]
    return lax.scan(one_round, start, length=structure.frame_doublings)[0][0]


def _fill_cubics(
    filled: FillCurves, slice_rows: SliceRows, points: Array, to_pixels: Matrix
) -> Cubics:
    """`to_pixels` is one matrix, or one for each layer."""
    controls, degree, layer = (slice_rows(column, 0) for column in filled)
    matrix = to_pixels[layer, None] if to_pixels.ndim > 2 else to_pixels
    return as_cubics(apply(matrix, points[controls]), degree)


def place(
    structure: Structure, tables: Tables, view: Matrix, background: Array, fills: RowMap = all_rows
) -> Drawing:
    to_pixels = compose(view, _frames(structure, tables))[structure.frame]
    colors = premultiply(tables.colors)[structure.color]
    cubics = strokes = paints = None
    if filled := structure.filled:
        matrices = to_pixels if structure.frame_doublings else view
        cubics = fills(functools.partial(_fill_cubics, filled), 2, tables.points, matrices)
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
