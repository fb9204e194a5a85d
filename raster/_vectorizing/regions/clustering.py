"""The few flat colours that stand for many."""

import numpy as np

from arraygfx.raster._vectorizing.regions.mixtures import best_mixture
from arraygfx.raster._vectorizing.regions.paints import Colors, color_keys, squared

# Past the first of these many colours, only those that fill large flat patches are added.
MAX_COLORS, _MAX_FLAT_COLORS, _LARGE = 48, 200, 30
# A colour from a flat patch goes before one from shading, unless that is this many times as common.
_LEVEL_FIRST = 1000
# A tint has up to this share of another colour, give or take this many times the noise, and is in
# no patch of this many pixels.
_TINT, _TINT_ERROR, _TINTED_PIXELS = 0.25, 3, 60


def clustered(
    colors: Colors, radii: np.ndarray, is_level: np.ndarray, gain: float
) -> tuple[list, np.ndarray]:
    """Takes the commonest colour that is beyond its radius from all those taken, until none is.

    Each must remove `gain` of the squared error. Also returns the nearest to each of `colors`.
    """
    _, first, inverse, counts = np.unique(color_keys(colors), True, True, True)
    colors, radii = colors[first], np.bincount(inverse, radii) / counts
    priority = counts * (1 + _LEVEL_FIRST * np.bincount(inverse, is_level) / counts)
    distances, nearest = np.full(len(colors), 4.0), np.zeros(len(colors), int)
    taken: list[Colors] = []
    while (is_far := (distances > radii**2) & (priority > 0)).any() and len(
        taken
    ) < _MAX_FLAT_COLORS:
        if len(taken) == MAX_COLORS:
            priority[priority < _LEVEL_FIRST * _LARGE] = 0
            if not (is_far := is_far & (priority > 0)).any():
                break
        best = np.argmax(priority * np.sqrt(distances) * is_far)
        own = squared(colors - colors[best])
        if counts @ np.maximum(distances - own, 0) < gain:
            priority[own < radii**2] = 0
            continue
        nearest[own < distances], distances = len(taken), np.minimum(own, distances)
        taken.append(colors[best])
    return taken, nearest[inverse]


def without_tints(
    flats: Colors, nearest: np.ndarray, patch: np.ndarray, noise: float
) -> tuple[list, np.ndarray]:
    """Compression tints small patches with their surroundings. Such a tint is no new colour."""
    largest = np.zeros(len(flats))
    kinds, areas = np.unique(patch * len(flats) + nearest, return_counts=True)
    np.maximum.at(largest, kinds % len(flats), areas)
    target = np.arange(len(flats))
    for index in np.flatnonzero(largest < _TINTED_PIXELS):
        others = np.flatnonzero((target == np.arange(len(flats))) & (largest > largest[index]))
        pairs = np.reshape(np.meshgrid(others, others), (2, -1)).T
        shares, errors = best_mixture(
            flats[[index] * len(pairs)], flats[pairs], np.zeros(pairs.shape)
        )
        errors[shares[:, 0] < 1 - _TINT] = np.inf
        if errors.min(initial=np.inf) < (_TINT_ERROR * noise) ** 2:
            target[target == index] = pairs[errors.argmin(), 0]
    kept, target = np.unique(target, return_inverse=True)
    return list(flats[kept]), target[nearest]
