"""Table lengths and enabled features, which decide the compiled program that draws a picture.

Under a user's `jit`, a picture gets its own program with only the features that it uses. Eager
calls share programs: tables are padded to standard capacities, and features are enabled in a few
families.
"""

import dataclasses
import functools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from arraygfx._base.arguments import float_dtype
from arraygfx._core.blend import BLENDS
from arraygfx._jax.host import aligned
from arraygfx._jax.padding import capacity, padded_length
from arraygfx._textures.color_ramps import linear_gradient, radial_gradient
from arraygfx._textures.palettes import Palette
from arraygfx.raster._lowering.layers import structure_of
from arraygfx.raster._lowering.skeleton import Skeleton
from arraygfx.raster._lowering.structure import LUMINANCE, Clips, FillCurves, Structure

# The smallest standard capacities. Up to this many layers, a window's cells need no extra memory.
_LAYERS, _FILLED, _STROKED = 9 << 8, 1 << 14, 1 << 12
_LEVELS, _DASH_PAIRS = 1 << 8, 4
# Enough for the deepest chain of transforms that a picture keeps.
_DOUBLINGS = 11
# The blends that implement clips, masks and disjoint groups.
_GROUP_BLENDS = ("over", "destination-in", LUMINANCE, "plus")
_ALL_BLENDS = tuple(dict.fromkeys((*_GROUP_BLENDS, *BLENDS)))


class Lengths(NamedTuple):
    """The number of rows in each of `Tables`."""

    points: int
    colors: int
    matrices: int
    scalars: int


@functools.lru_cache(maxsize=16)
def own_layout(skeleton: Skeleton, used: Lengths) -> tuple[Structure, Lengths]:
    """Tables padded to powers of two, so that similar pictures reuse most of a trace.

    Short tables stay short, since a batch pays for each item's padding.
    """
    length = functools.partial(padded_length, shortest=1)
    own = structure_of(skeleton)
    structure = jax.tree.map(lambda x: _padded(x, length(len(x))) if x.ndim else x, own)
    return structure, Lengths(*map(length, used))


@functools.lru_cache(maxsize=16)
def shared_layout(
    skeleton: Skeleton,
    used: Lengths,
    palette_numbers: tuple[int, ...],
    with_groups: bool,
    all_blends: bool,
) -> tuple[Structure, Lengths]:
    """Tables of standard capacities. The picture's palette i becomes `palette_numbers[i]`."""
    own = _with_families(structure_of(skeleton), with_groups, all_blends)
    if own.textured:
        numbers = np.array([0, *palette_numbers], np.int32)[own.textured.palette]
        own = dataclasses.replace(own, textured=own.textured._replace(palette=numbers))
    # Row 0 of the frames, the colours and the matrices is a default.
    rows = max(len(own.frame_parent), used.colors, used.matrices) - 1
    layers = capacity(max(len(own.color), rows), _LAYERS)
    assert own.filled
    filled = capacity(max(len(own.filled.degree), -(-used.points // 4)), _FILLED)
    strokes = len(own.stroked.degree) if own.stroked else 0
    stroked = capacity(max(strokes, -(-used.scalars // 4)), _STROKED)
    others: Any = dict.fromkeys(("filled", "stroked", "frame_matrix", "frame_parent"))
    structure = dataclasses.replace(
        _padded(dataclasses.replace(own, **others), layers),
        filled=_padded(own.filled, filled),
        stroked=_padded(own.stroked, stroked),
        frame_matrix=_padded(own.frame_matrix, layers + 1),
        frame_parent=_padded(own.frame_parent, layers + 1),
    )
    return structure, Lengths(4 * filled, layers + 1, layers + 1, 4 * stroked)


def _with_families(own: Structure, with_groups: bool, all_blends: bool) -> Structure:
    """Enables every feature whose family has one in use."""
    rows: Any = np.zeros(0, np.int32)
    strokes = len(own.stroked.degree) if own.stroked else 0
    shared = dataclasses.replace(
        own,
        filled=own.filled or FillCurves(rows.reshape(0, 4), rows, rows),
        frame_doublings=max(own.frame_doublings, _DOUBLINGS),
        any_even_odd=True,
        is_shared=True,
        # Outlining only lines is faster, but worth its own program only for very many.
        any_curved_stroke=own.any_curved_stroke or (bool(own.stroked) and strokes <= _STROKED),
        dash_pairs=own.dash_pairs and capacity(own.dash_pairs, _DASH_PAIRS),
    )
    if own.levels == 1 and own.blend is None and not with_groups:
        return shared
    is_blended = own.is_isolated or not set(own.blends) <= set(_GROUP_BLENDS)
    wanted = _ALL_BLENDS if is_blended and all_blends else _GROUP_BLENDS + own.blends
    blends, flags = tuple(name for name in _ALL_BLENDS if name in wanted), rows.astype(bool)
    renumbered = np.array([blends.index(name) for name in own.blends], np.int32)
    return dataclasses.replace(
        shared,
        cropped=own.cropped or Clips(flags, flags, flags),
        blend=rows if own.blend is None else renumbered[own.blend],
        blends=blends,
        is_isolated=is_blended,
        levels=capacity(own.levels, _LEVELS),
    )


def _padded(tree: Any, length: int) -> Any:
    def pad(column: np.ndarray) -> np.ndarray:
        padded = aligned((length, *column.shape[1:]), column.dtype)
        padded[: len(column)] = column
        return padded

    return jax.tree.map(lambda x: pad(x) if x.ndim else x, tree)


def shared_palettes(own: Sequence[Palette]) -> tuple[tuple[Palette, ...], tuple[int, ...]]:
    """The palettes to compile with, and the number that each of `own` has among them.

    Linear and radial gradients are one family, and come first.
    """
    common = {_kind(x): x for x in _common_palettes(float_dtype())}
    kinds = list(map(_kind, own))
    if common.keys().isdisjoint(kinds):
        return tuple(own), tuple(range(1, len(own) + 1))
    palettes, numbers = list(common.values()), []
    for kind, palette in zip(kinds, own, strict=True):
        place = list(common).index(kind) if kind in common else len(palettes)
        palettes[place : place + 1] = [palette]
        numbers.append(place + 1)
    return tuple(palettes), tuple(numbers)


def _kind(palette: Palette) -> Hashable:
    arrays, tree = jax.tree.flatten(palette)
    return tree, *(array.shape for array in arrays)


@functools.cache
def _common_palettes(dtype: Any) -> tuple[Palette, ...]:
    with jax.ensure_compile_time_eval():  # since they outlive any trace
        gradients: Any = linear_gradient(0, 1, ["black"]), radial_gradient(0, 1, ["black"])
        return tuple(gradient._palette([gradient]) for gradient in gradients)
