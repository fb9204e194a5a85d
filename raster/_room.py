"""Room to spare, for pictures that come in numbers and are each drawn once.

Compiling takes seconds and drawing milliseconds. So such pictures are padded to a few large sizes,
with the common features on, and then most share one of four compiled programs.
"""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from arraygfx._arguments import float_dtype
from arraygfx._gradients import linear_gradient, radial_gradient
from arraygfx._texture import Palette
from arraygfx.raster._structure import LUMINANCE, Cropped, Filled, Structure, Tables

_CURVES, _LAYERS = 1 << 13, 1 << 11
_LEVELS, _DOUBLINGS = 6, 4
_BLENDS = ("over", "destination-in", LUMINANCE)
_SIDE = 512


def roomy_size(size: tuple[int, int]) -> tuple[int, int]:
    """The canvas to draw an image in the corner of."""
    width, height = (-(-side // _SIDE) * _SIDE for side in size)
    return width, height


def is_small(tables: Tables) -> bool:
    """A larger picture takes longer to draw with room to spare than to compile for."""
    return len(tables.points) <= 16 * _CURVES


def with_room(structure: Structure, tables: Tables) -> tuple[Structure, Tables]:
    layers = _length(
        _LAYERS, structure.color, structure.frame_parent, tables.colors, tables.matrices
    )
    curves = _length(
        _CURVES, *jax.tree.leaves((structure.filled, structure.stroked)), tables.points[::4]
    )
    layers = max(layers, curves * _LAYERS // _CURVES)
    rows: Any = np.zeros(0, np.int32)
    flags = rows.astype(bool)
    blends = tuple(dict.fromkeys(_BLENDS + structure.blends))
    renumbered = np.array([blends.index(name) for name in structure.blends], np.int32)
    textured, palettes = structure.textured, tables.palettes
    if textured:
        palettes, numbers = _with_common_palettes(palettes)
        textured = textured._replace(palette=numbers[textured.palette])
    by_curve = {
        "filled": structure.filled or Filled(rows.reshape(0, 4), rows, rows),
        "stroked": structure.stroked,
    }
    roomy = dataclasses.replace(
        structure,
        filled=None,
        stroked=None,
        textured=textured,
        cropped=structure.cropped or Cropped(flags, flags, flags),
        blend=rows if structure.blend is None else renumbered[structure.blend],
        blends=blends,
        levels=max(structure.levels, _LEVELS),
        frame_doublings=max(structure.frame_doublings, _DOUBLINGS),
        any_even_odd=True,
        any_curved_stroke=bool(structure.stroked),
    )
    roomy = dataclasses.replace(_padded(roomy, layers), **_padded(by_curve, curves))
    colors, matrices = _padded((tables.colors, tables.matrices), layers)
    return roomy, Tables(
        _padded(tables.points, 4 * curves),
        colors,
        matrices,
        _padded(tables.scalars, 4 * layers),
        palettes,
    )


def _length(shortest: int, *arrays: Any) -> int:
    length = shortest
    while length < max(map(len, arrays)):
        length *= 2
    return length


def _padded(tree: Any, length: int) -> Any:
    def pad(array: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [array, np.zeros((max(length - len(array), 0), *array.shape[1:]), array.dtype)]
        )

    return jax.tree.map(pad, tree)


@functools.cache
def _common_palettes(dtype: Any) -> tuple[Palette, ...]:
    gradients: Any = linear_gradient(0, 1, ["black"]), radial_gradient(0, 1, ["black"])
    return tuple(gradient._palette([gradient]) for gradient in gradients)


def _with_common_palettes(own: tuple[Palette, ...]) -> tuple[tuple[Palette, ...], np.ndarray]:
    """Linear and radial gradients come first, used or not. Also each palette's new number."""

    def kind(palette: Palette) -> Any:
        arrays, tree = jax.tree.flatten(palette)
        return tree, *(array.shape for array in arrays)

    palettes = {kind(x): x for x in (*_common_palettes(float_dtype()), *own)}
    numbers = [0, *(list(palettes).index(kind(x)) + 1 for x in own)]
    return tuple(palettes.values()), np.array(numbers, np.int32)
