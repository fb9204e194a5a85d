"""Replaces the palette that was found by a smaller one, or by the user's own."""

import numpy as np
from jaxtyping import Float

from arraygfx.raster._vectorizing.regions.mixtures import Mixtures
from arraygfx.raster._vectorizing.regions.paints import (
    Colors,
    Paint,
    Pixels,
    premultiplied,
    squared,
)


def reduced_palette(
    image: Pixels, paints: list[Paint], mixtures: Mixtures, colors: int | Float[np.ndarray, "n 4"]
) -> tuple[Pixels, list[Paint], Mixtures]:
    """Also repaints the image, so that edges are not moved to make up for the change of colour."""
    found, is_clear = _colors(paints), np.array([paint.is_clear for paint in paints])
    if isinstance(colors, int):
        areas = np.bincount(mixtures.paints.ravel(), mixtures.shares.ravel(), len(paints))
        kept = _survivors(found, areas, np.flatnonzero(~is_clear), colors)
        wanted = [
            paints[kept[squared(found[kept] - x).argmin()]] if x[3] else p
            for p, x in zip(paints, found, strict=True)
        ]
    else:
        wanted = [paint if paint.is_clear else _nearest_listed(paint, colors) for paint in paints]
    _, first, nearest = np.unique(_colors(wanted), return_index=True, return_inverse=True, axis=0)
    chosen, nearest = [wanted[i] for i in first], nearest.ravel()
    changes = (_colors(chosen)[nearest] - found).astype(np.float32)
    image = image + np.einsum("...i,...ic->...c", mixtures.shares, changes[mixtures.paints])
    return image, chosen, mixtures._replace(paints=nearest[mixtures.paints])


def _nearest_listed(paint: Paint, colors: Float[np.ndarray, "n 4"]) -> Paint:
    """A translucent paint stays so, even if the listed colour is opaque."""
    color = colors[squared(colors - paint.colors).argmin()]
    return Paint(np.r_[color[:3], paint.colors[0, 3] if color[3] == 1 else color[3]][None])


def _colors(paints: list[Paint]) -> Colors:
    return premultiplied(np.reshape([paint.colors[0] for paint in paints], (-1, 4)))


def _survivors(colors: Colors, areas: np.ndarray, kept: np.ndarray, count: int) -> np.ndarray:
    """Drops the colour that is least missed, until `count` are left."""
    distances = squared(colors[:, None] - colors)
    while len(kept) > count:
        errors = [areas @ distances[:, np.delete(kept, i)].min(1) for i in range(len(kept))]
        kept = np.delete(kept, np.argmin(errors))
    return kept
