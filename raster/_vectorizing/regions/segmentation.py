"""An image as regions, each of one paint, at a size at which the work is bounded."""

import math
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from arraygfx.raster._vectorizing.regions.blends import without_blends
from arraygfx.raster._vectorizing.regions.cleaning import Cleaned, cleaned, saturated
from arraygfx.raster._vectorizing.regions.labels import CELLS, MIN_AREA, Regions, find_regions
from arraygfx.raster._vectorizing.regions.paints import MAX_PAINTS, Paint, Pixels, in_levels
from arraygfx.raster._vectorizing.regions.palette import find_palette, steepest_steps
from arraygfx.raster._vectorizing.regions.pixel_art import exact_mixtures, is_pixel_art
from arraygfx.raster._vectorizing.regions.reduction import reduced_palette
from arraygfx.raster._vectorizing.regions.scaling import STEEP, blur_of, reduced, sharpening_factor
from arraygfx.raster._vectorizing.regions.unmixing import unmix

# An image with more pixels than this is reduced. So is one with more pixels on its edges, or
# longer edges.
MAX_PIXELS, MAX_EDGE_PIXELS, MAX_EDGE_LENGTH = 2048**2, 200_000, 100_000
# Beyond this many regions, the smallest are merged. A photograph gains little from having more.
MAX_REGIONS, MAX_PHOTOGRAPH_REGIONS = 4_000, 600
# How the smallest region's area grows with the noise, and with the square of the blur.
_AREA_BY_NOISE, _AREA_BY_BLUR = 100, 10
# A photograph has over this many regions, and under this share of its pixels matches their paints.
_MANY, _MATCHED = 50, 0.3

# Edges are antialiased; or are staircases that stand for curves; or are the sides of the pixels.
Edges = Literal["smooth", "aliased", "pixels"]


class Options(NamedTuple):
    colors: int | Float[np.ndarray, "n 4"] | None
    tolerance: float | None
    min_area: float | None
    gradients: bool


class Segmentation(NamedTuple):
    source: Cleaned  # at the working size
    blur: float
    paints: list[Paint]
    regions: Regions
    edges: Edges
    is_photographic: bool


def segment(original: Pixels, options: Options) -> Segmentation:
    if options.tolerance == 0 or (options.tolerance is None and is_pixel_art(original)):
        if exact := _as_pixel_art(original, options):
            return exact
        if options.tolerance == 0:
            raise ValueError(
                "tolerance 0 follows the sides of the pixels, so image must have at most "
                f"{MAX_PAINTS} colors, {MAX_REGIONS:,} regions, {MAX_EDGE_LENGTH:,} pixels of "
                f"edges, and {MAX_PIXELS:,} pixels"
            )
    pixels = original[..., 0].size
    source = cleaned(reduced(original, math.sqrt(pixels / MAX_PIXELS)))
    factor, is_photographic = sharpening_factor(source.image), False
    while True:
        small = source._replace(image=reduced(source.image, factor))
        steps = steepest_steps(small.muted)
        if (excess := (steps > STEEP + source.noise).sum() / MAX_EDGE_PIXELS) <= 1:
            found = _segmented(small, steps, options, steps.size / pixels)
            if (excess := _edge_length(found.regions) / MAX_EDGE_LENGTH) <= 1:
                return found._replace(is_photographic=is_photographic or found.is_photographic)
        # With a margin, so that once is usually enough.
        factor, is_photographic = factor * math.sqrt(1.5 * excess), True


def _segmented(source: Cleaned, steps: np.ndarray, options: Options, scale: float) -> Segmentation:
    """`scale` is the working area over the original's."""
    (image, noise, saturation), muted = source, source.muted
    gradients = options.gradients and options.colors is None
    paints, seeds, matched = find_palette(muted, steps, noise, gradients)
    paints, mixtures = unmix(muted, paints, seeds, noise)
    paints = [p._replace(colors=in_levels(saturated(p.colors, 1 / saturation))) for p in paints]
    if options.colors is not None:
        image, paints, mixtures = reduced_palette(image, paints, mixtures, options.colors)

    blur = blur_of(image)
    default = MIN_AREA + _AREA_BY_NOISE * noise + _AREA_BY_BLUR * blur**2
    min_area = default if options.min_area is None else options.min_area * scale
    regions = find_regions(mixtures, paints, min_area, noise, rounds=0)
    mixtures = without_blends(image, paints, mixtures, regions, noise / saturation)
    regions = find_regions(mixtures, paints, min_area, noise)
    is_aliased = (mixtures.shares[..., 0] < 0.9).sum() < _edge_length(regions) / 20
    is_photographic = matched < _MATCHED and len(regions.paints) > _MANY
    if len(regions.paints) > (most := MAX_PHOTOGRAPH_REGIONS if is_photographic else MAX_REGIONS):
        regions, is_photographic = find_regions(mixtures, paints, min_area, noise, most=most), True
    edges: Edges = "aliased" if is_aliased else "smooth"
    return Segmentation(source._replace(image=image), blur, paints, regions, edges, is_photographic)


def _as_pixel_art(image: Pixels, options: Options) -> Segmentation | None:
    """None, if it is past the limits."""
    if image[..., 0].size > MAX_PIXELS or not (exact := exact_mixtures(image)):
        return None
    paints, mixtures = exact
    if options.colors is not None:
        image, paints, mixtures = reduced_palette(image, paints, mixtures, options.colors)
    regions = find_regions(mixtures, paints, options.min_area or 0, 0)
    if len(regions.paints) > MAX_REGIONS or _edge_length(regions) > MAX_EDGE_LENGTH:
        return None
    return Segmentation(Cleaned(image), 0, paints, regions, "pixels", False)


def _edge_length(regions: Regions) -> float:
    cells = regions.cells
    return ((cells[1:] != cells[:-1]).sum() + (cells[:, 1:] != cells[:, :-1]).sum()) / CELLS
