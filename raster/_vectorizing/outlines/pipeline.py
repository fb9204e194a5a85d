"""Regions -> boundaries -> stacked polygons -> curves -> fills."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from arraygfx.raster._pictures.picture import Fill
from arraygfx.raster._vectorizing.outlines.boundaries import (
    Boundaries,
    find_boundaries,
    pixel_boundaries,
)
from arraygfx.raster._vectorizing.outlines.coloring import pixel_weights, recolored
from arraygfx.raster._vectorizing.outlines.curve_fitting import as_lines, fit_curves
from arraygfx.raster._vectorizing.outlines.curves import Curves
from arraygfx.raster._vectorizing.outlines.polishing import polished
from arraygfx.raster._vectorizing.outlines.sharpening import sharpened, tiling
from arraygfx.raster._vectorizing.outlines.stacking import stack_regions
from arraygfx.raster._vectorizing.outlines.target import Target
from arraygfx.raster._vectorizing.outlines.underlaps import region_polygons
from arraygfx.raster._vectorizing.regions.labels import ICON
from arraygfx.raster._vectorizing.regions.scaling import bends
from arraygfx.raster._vectorizing.regions.segmentation import Options, Segmentation

STAGES = 4
# The default tolerance for an icon, in pixels, and how it grows with the noise and the blur.
_TOLERANCE, _BY_NOISE, _BY_BLUR = 0.05, 5, 0.05
# Without antialiasing, a slanted edge is a staircase, which the curves must not follow.
# That is the tolerance, if this share of the edges is slanted.
_STAIRCASE, _SLANTED = 0.5, 0.15


def region_fills(
    found: Segmentation,
    size: tuple[int, ...],
    options: Options,
    begin: Callable[[str], None],
) -> list[Fill]:
    """`size` is that of the original image, in whose pixels the options and the result are."""
    cells = found.regions.cells
    creases = ndimage.maximum_filter(bends(found.source.muted), 3)
    target = Target(*found.source, found.blur, creases, found.paints, found.regions.paints)

    if found.edges == "pixels":
        begin("stacking")
        boundaries = pixel_boundaries(cells)
        polygons = region_polygons(boundaries, stack_regions(boundaries, target), cells)
        return Curves.joined(list(map(as_lines, polygons))).fills(target) if polygons else []

    fits_colors = not isinstance(options.colors, np.ndarray)
    zoom, weights = np.divide(size, target.size), pixel_weights(cells, target)
    begin("edges")
    boundaries = find_boundaries(cells)
    default = _default_tolerance(target, boundaries, found.edges == "aliased")
    tolerance = default if options.tolerance is None else options.tolerance / zoom.max()
    boundaries = sharpened(boundaries, target)
    if fits_colors:
        target = recolored(target, tiling(boundaries, target), *weights)

    begin("stacking")
    polygons = region_polygons(boundaries, stack_regions(boundaries, target), cells)
    if not polygons:
        return []

    begin("curves")
    curves = fit_curves(polygons, target, tolerance)

    begin("fitting")
    curves = polished(curves, polygons, target)
    if fits_colors:
        target = recolored(target, curves.picture(target), *weights)
    return curves.fills(target, zoom)


def _default_tolerance(target: Target, boundaries: Boundaries, is_aliased: bool) -> float:
    edges = boundaries.points[boundaries.ends] - boundaries.points[boundaries.starts]
    is_slanted = (np.abs(edges) > 1e-6).all(1)
    if is_aliased and is_slanted.mean() > _SLANTED:
        return _STAIRCASE
    by_size = max(max(target.size) / ICON, 1) ** 0.25
    return _TOLERANCE * by_size + _BY_NOISE * target.noise + _BY_BLUR * target.blur
