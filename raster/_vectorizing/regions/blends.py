"""Finds small regions that are really a blend of two neighbours, and unmixes them again.

A black stroke that is thinner than a pixel looks grey. If the palette has a grey, a letter would
otherwise come out as a patchwork of the two.
"""

import functools
import itertools

import numpy as np
from scipy import ndimage

from arraygfx._jax.padding import expand_counts
from arraygfx.raster._vectorizing.regions.labels import CELLS, Regions, contacts
from arraygfx.raster._vectorizing.regions.mixtures import Mixtures, best_mixture
from arraygfx.raster._vectorizing.regions.paints import LEVEL, Paint, Pixels, centers, colors_at

# Such a region is at most this wide on average, in pixels.
_THIN = 2.2
# Each of the two neighbours touches this share of its outline, and gives this share of its colour.
_CONTACT, _SHARE = 0.04, 0.1
# Their blend is this near to its colour.
_NEAR = 12 * LEVEL


def without_blends(
    image: Pixels, paints: list[Paint], mixtures: Mixtures, regions: Regions, noise: float
) -> Mixtures:
    own, other, lengths, points = contacts(regions)
    perimeters, areas = np.bincount(own, lengths, len(regions.paints)), regions.areas
    is_kept = (2 * areas[own] < _THIN * perimeters[own]) & (lengths > _CONTACT * perimeters[own])
    own, other, lengths, points = own[is_kept], other[is_kept], lengths[is_kept], points[is_kept]

    # Every pair of one region's neighbours.
    first, step = expand_counts(np.searchsorted(own, own, "right") - np.arange(len(own)) - 1)
    pairs = np.c_[first, first + step + 1]
    sides = regions.paints[other[pairs]]
    color = colors_at(paints, regions.paints[own[first]], points[first])
    shares, errors = best_mixture(
        color, colors_at(paints, sides, points[first, None]), np.zeros(sides.shape)
    )
    found = np.flatnonzero((errors < (_NEAR + 3 * noise) ** 2) & (shares.min(1) > _SHARE))
    if not len(found):
        return mixtures
    found = found[np.argsort(lengths[pairs[found]].prod(1))]  # the last is the best
    blends = np.full((len(regions.paints), 3), -1)
    blends[own[first[found]]] = np.c_[sides[found], regions.paints[own[first[found]]]]

    # Each pixel that is in or beside such a region, and has its paint, is unmixed again.
    numbers = np.where(blends[:, 0] >= 0, np.arange(len(blends)), -1).astype(np.int32)
    offsets = itertools.product(range(CELLS), repeat=2)
    inside = functools.reduce(
        np.maximum, (numbers[regions.cells[y::CELLS, x::CELLS]] for y, x in offsets)
    )
    nearest = ndimage.maximum_filter(inside, 3)
    is_stale = (nearest >= 0) & (
        (mixtures.paints == blends[nearest, 2:]) & (mixtures.shares > 0)
    ).any(-1)
    old, blend = mixtures.paints[is_stale], blends[nearest[is_stale]]
    is_new = (old[:, :, None] != blend[:, None]).all(2) & (mixtures.shares[is_stale] > 0)
    third = np.where(is_new.any(1), old[np.arange(len(old)), is_new.argmax(1)], blend[:, 0])
    options = np.c_[blend[:, :2], third]
    colors = colors_at(paints, options, centers(np.flatnonzero(is_stale), image.shape[1])[:, None])
    shares = best_mixture(image[is_stale], colors, np.full(options.shape, LEVEL**2 + noise**2))[0]
    result = Mixtures(mixtures.paints.copy(), mixtures.shares.copy())
    result.paints[is_stale], result.shares[is_stale] = Mixtures.of(options, shares)
    return result
