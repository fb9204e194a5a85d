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
        chosen = [paints[i] for i in _survivors(found, areas, np.flatnonzero(~is_clear), colors)]
    else:
        chosen = [Paint(color[None]) for color in colors]
    distances = squared(found[:, None] - _colors(chosen))
    if is_clear.any():
        chosen.append(paints[is_clear.argmax()])
        distances = np.c_[distances, np.where(found[:, 3] < 0.5, squared(found), np.inf)]
    nearest = distances.argmin(1)
    changes = (_colors(chosen)[nearest] - found).astype(np.float32)
    image = image + np.einsum("...i,...ic->...c", mixtures.shares, changes[mixtures.paints])
    return image, chosen, mixtures._replace(paints=nearest[mixtures.paints])


def _colors(paints: list[Paint]) -> Colors:
    return premultiplied(np.reshape([paint.colors[0] for paint in paints], (-1, 4)))


def _survivors(colors: Colors, areas: np.ndarray, kept: np.ndarray, count: int) -> np.ndarray:
    """Drops the colour that is least missed, until `count` are left."""
    distances = squared(colors[:, None] - colors)
    while len(kept) > count:
        errors = [areas @ distances[:, np.delete(kept, i)].min(1) for i in range(len(kept))]
        kept = np.delete(kept, np.argmin(errors))
    return kept
