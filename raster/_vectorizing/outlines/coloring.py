"""Fits the flat colours to the image, through the rasterizer."""

import numpy as np
from scipy import ndimage

from arraygfx.raster._pictures.picture import Picture
from arraygfx.raster._vectorizing.outlines.target import Target
from arraygfx.raster._vectorizing.regions.labels import CELLS, Grid
from arraygfx.raster._vectorizing.regions.paints import Paint, premultiplied, squared

# A pixel counts fully from this deep inside its paint. One on an edge counts so little that it
# matters only to a paint with no others, so a colour that the image shows exactly is kept.
_DEPTH, _POWER = 3, 5
# A pixel that is off by more than this counts less, since it shows some detail that was left out.
_OUTLIER = 0.1


def pixel_weights(cells: Grid, target: Target) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's paint, and how much it says about that paint's colour."""
    which = target.region_paints[cells[CELLS // 2 :: CELLS, CELLS // 2 :: CELLS]]
    is_inside = ndimage.morphological_gradient(which, 3) == 0
    depths = (
        ndimage.distance_transform_cdt(is_inside)
        if not is_inside.all()
        else np.full(which.shape, _DEPTH)
    )
    return which.ravel(), (0.5 + np.minimum(depths.ravel(), _DEPTH)) ** _POWER


def recolored(target: Target, picture: Picture, which: np.ndarray, weights: np.ndarray) -> Target:
    """Each flat colour moves by the weighted mean of its pixels' residuals. Alpha stays."""
    count, residual = len(target.paints), target.difference(picture)
    weights = weights / (1 + squared(residual).ravel() / _OUTLIER**2)
    totals = np.maximum(np.bincount(which, weights, count), 1e-9)
    steps = np.stack(
        [np.bincount(which, weights * r, count) / totals for r in residual.reshape(-1, 4).T], 1
    )
    paints = [
        _moved(paint, step, target.noise) if paint.is_flat else paint
        for paint, step in zip(target.paints, steps, strict=True)
    ]
    return target._replace(paints=paints)


def _moved(paint: Paint, step: np.ndarray, noise: float) -> Paint:
    color = premultiplied(paint.colors[0])
    color[:3] += step[:3]
    # Noise is clipped at black and at white, so its mean there is not zero.
    for pure in 0, 1:
        if np.abs(color[:3] - pure).max() < 2 * noise:
            color[:3] = pure
    return Paint.flat(color)
