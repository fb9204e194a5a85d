"""Gives gradients to the smooth patches that are not flat."""

import numpy as np
from scipy import ndimage

from arraygfx.raster._vectorizing.regions.gradients import fitted_gradient
from arraygfx.raster._vectorizing.regions.paints import (
    FLAT,
    LEVEL,
    SAME,
    Paint,
    Pixels,
    Seeds,
    centers,
    matching,
    squared,
)
from arraygfx.raster._vectorizing.regions.scaling import bends

MAX_GRADIENTS = 48
# A gradient needs this many pixels to be plain, and is fitted to at most that many.
MIN_PIXELS, _SAMPLES = 60, 600
# A crease has a second difference of this much. A patch is split at creases into this many parts.
_CREASE, _MAX_PARTS = 3.5 * LEVEL, 6
# Where its stops meet, a gradient may be this many times as steep as it is nearby.
_STEEPER = 1.3
# A gradient may also paint thin parts that are within this share of its size from it.
_BEYOND = 0.2


def ramp_steps(image: Pixels, steps: np.ndarray) -> np.ndarray:
    """The step at each pixel that a steep gradient nearby would account for."""
    is_even = ndimage.maximum_filter(bends(image), 3) < _CREASE
    return _STEEPER * ndimage.maximum_filter(steps * is_even, 7)


def seed_gradients(
    image: Pixels,
    seeds: Seeds,
    paints: list[Paint],
    patch: np.ndarray,
    box: tuple[slice, slice],
    noise: float,
) -> None:
    """Seeds `patch`, a mask of `box`, with a gradient; or failing that, each of its parts."""

    def pixels_of(mask: np.ndarray) -> np.ndarray:
        y, x = np.nonzero(mask)
        return (y + box[0].start) * seeds.shape[1] + x + box[1].start

    # The rim of a patch has most of the noise.
    inner = ndimage.binary_erosion(patch) if noise else patch
    inner = inner if inner.sum() >= MIN_PIXELS else patch
    whole = pixels_of(patch)
    seeds.flat[whole] = found = _gradient_for(image, pixels_of(inner), paints, FLAT + noise)
    if found >= 0:
        return
    # Two gradients are one patch if their colours meet anywhere, but a crease parts them.
    parts, count = ndimage.label(
        ndimage.binary_erosion(patch & (bends(image[box]) < _CREASE + noise), np.ones((3, 3)))
    )
    areas, known = np.bincount(parts.ravel())[1:], len(paints)
    for part in np.argsort(-areas)[: min((areas >= MIN_PIXELS).sum(), _MAX_PARTS) * (count > 1)]:
        own = pixels_of(parts == part + 1)
        if image.reshape(-1, 4)[own].var(0).sum() > (FLAT + noise) ** 2:
            seeds.flat[own] = _gradient_for(image, own, paints, FLAT + noise)
    if len(paints) > known:
        rest = whole[seeds.flat[whole] < 0]
        in_part = np.isin(rest, pixels_of(parts > 0))
        near = matching(image, rest[~in_part], paints[known:], SAME + noise)
        seeds.flat[rest[~in_part]] = np.where(near < 0, -1, known + near)


def _gradient_for(image: Pixels, pixels: np.ndarray, paints: list[Paint], noise: float) -> int:
    """The index of a gradient that fits these pixels, which may be appended to `paints`; or -1."""
    height, width = image.shape[:2]
    pixels = np.random.default_rng(0).permutation(pixels)[:_SAMPLES]
    points, (y, x) = centers(pixels, width), np.divmod(pixels, width)
    colors = image[y, x].astype(float)
    for index, paint in enumerate(paints):
        if squared(paint.at(points) - colors).mean() < (1.5 * noise) ** 2:
            return index
    dx = image[y, np.minimum(x + 1, width - 1)] - image[y, np.maximum(x - 1, 0)]
    dy = image[np.minimum(y + 1, height - 1), x] - image[np.maximum(y - 1, 0), x]
    if len(paints) == MAX_GRADIENTS:
        return -1
    if (found := fitted_gradient(points, colors, np.stack([dx, dy], 1), noise)) is None:
        return -1
    margin = _BEYOND * np.ptp(points, axis=0).max()
    paints.append(found._replace(bounds=np.array([points.min(0) - margin, points.max(0) + margin])))
    return len(paints) - 1
