"""Each pixel's mixture, from the paints that have seeds near it."""

import numpy as np
from scipy import ndimage

from arraygfx.raster._vectorizing.regions.mixtures import Mixtures, best_mixture
from arraygfx.raster._vectorizing.regions.paints import (
    LEVEL,
    Paint,
    Pixels,
    Seeds,
    centers,
    colors_at,
)
from arraygfx.raster._vectorizing.regions.thin_parts import Misses, thin_paints, tolerated_error

# A pixel mixes some of this many paints, which have seeds within this many pixels.
_CANDIDATES, _REACH = 4, 3
# Each paint in a mixture must remove this much error, and more if its seed is far away.
_PRICE = 2.5 * LEVEL
# How many times the worst pixels are made seeds, of parts too thin to have any.
_ROUNDS = 3
# Pixels are unmixed in batches of this many, to bound the memory.
_BATCH = 1 << 15


def unmix(
    image: Pixels, paints: list[Paint], seeds: Seeds, noise: float
) -> tuple[list[Paint], Mixtures]:
    """Also returns the palette, with the colours of thin parts added."""
    seeds, colors, size = seeds.copy(), image.reshape(-1, 4), np.array(seeds.shape[::-1])
    which = np.repeat(seeds.reshape(-1, 1), 3, 1)
    shares = np.tile(np.array([1, 0, 0], np.float32), (seeds.size, 1))
    errors = np.zeros(seeds.shape, np.float32)
    is_open = is_stale = seeds < 0
    for round_ in range(_ROUNDS + 1):
        stale = np.flatnonzero(is_stale)
        for pixels in np.array_split(stale, 1 + len(stale) // _BATCH):
            candidates, distances = _nearest_seeds(seeds, pixels)
            options = colors_at(paints, candidates, centers(pixels, size[0])[:, None])
            prices = (_PRICE + noise) ** 2 * (1 + distances)
            found, errors.flat[pixels] = best_mixture(colors[pixels], options, prices)
            which[pixels], shares[pixels] = Mixtures.of(candidates, found)

        is_peak = (errors == ndimage.maximum_filter(errors, 3)) & (errors > tolerated_error(noise))
        peaks = np.flatnonzero(is_peak := is_peak & (seeds < 0))
        if round_ == _ROUNDS or not len(peaks):
            break
        points, (around, distances) = centers(peaks, size[0]), _nearest_seeds(seeds, peaks)
        on_edge = (distances[:, 1] < _REACH) | ((points < 1) | (points > size - 1)).any(1)
        beside = colors_at(paints, around[:, :2], points[:, None])
        misses = Misses(points, colors[peaks], errors.flat[peaks], beside, on_edge)
        paints, seeds.flat[peaks] = thin_paints(misses, paints, noise)
        is_stale = is_open & ndimage.maximum_filter(is_peak & (seeds >= 0), 2 * _REACH + 1)
    return paints, Mixtures(which.reshape(*seeds.shape, 3), shares.reshape(*seeds.shape, 3))


def _nearest_seeds(seeds: Seeds, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest different paints, and how far away each is. With none near, paint 0 stands in."""
    dy, dx = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1].reshape(2, -1)
    order = np.argsort(np.hypot(dx, dy), kind="stable")
    y, x = np.divmod(pixels[:, None], seeds.shape[1])
    near = np.pad(seeds, _REACH, constant_values=-1)[y + dy[order] + _REACH, x + dx[order] + _REACH]
    paints: list[np.ndarray] = []
    distances = []
    for _ in range(_CANDIDATES):
        first = (near >= 0).argmax(1)
        paint = near[np.arange(len(near)), first]
        paints.append(np.where(paint >= 0, paint, paints[0] if paints else 0))
        distances.append(np.where(paint >= 0, np.hypot(dx, dy)[order][first], 2 * _REACH))
        near[near == paint[:, None]] = -1
    return np.stack(paints, 1), np.stack(distances, 1)
