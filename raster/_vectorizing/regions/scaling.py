"""The size to work at. A blurred or huge image is reduced, which makes its edges sharp again."""

import math

import numpy as np
from scipy import ndimage

from arraygfx.raster._vectorizing.regions.paints import LEVEL, LUMA, Pixels, squared

# An edge changes by more than this from one pixel to the next.
STEEP = 9 * LEVEL
# Blur, as a standard deviation in pixels: less than the first is antialiasing, and an image with
# more than the second is reduced until it has the third.
_NEGLIGIBLE, _TOO_SOFT, _WORKABLE = 0.35, 0.8, 0.45
# A smaller image is never reduced for its blur, which may really be a steep gradient.
_MIN_SIDE = 64


def sharpness(channels: np.ndarray) -> float:
    """The energy of second differences over that of the first, at edges. Infinite with none."""
    first = second = 0.0
    for axis in 0, 1:
        steps = np.diff(channels, axis=axis)
        is_near = ndimage.maximum_filter(squared(steps) > (STEEP / 2) ** 2, 3)
        first += float(squared(steps)[is_near].sum())
        is_near = np.delete(is_near, slice(1), axis)
        second += float(squared(np.diff(steps, axis=axis))[is_near].sum())
    return second / first if first > 1 else math.inf


def bends(image: Pixels) -> np.ndarray:
    """The size of each pixel's second difference, along its row or its column."""
    along = (ndimage.correlate1d(image, [1, -2, 1], axis, mode="nearest") for axis in (0, 1))
    return np.sqrt(np.maximum(*map(squared, along)))


def blur_of(image: Pixels) -> float:
    """An edge blurred by s has a sharpness near 1 / (2 s²), and antialiasing adds 0.37 to s²."""
    ratio = sharpness(np.dstack([image[..., :3] @ np.array(LUMA, np.float32), image[..., 3]]))
    blur = math.sqrt(max(0.5 / max(ratio, 0.01) - 0.37, 0))
    return blur * (blur > _NEGLIGIBLE)


def sharpening_factor(image: Pixels) -> float:
    blur = blur_of(image)
    return min(blur / _WORKABLE, max(image.shape[:2]) / _MIN_SIDE) if blur > _TOO_SOFT else 1


def reduced(image: Pixels, factor: float) -> Pixels:
    """Each new pixel is the mean over its area, so it is antialiased as exactly as before."""
    for axis in (0, 1) if factor > 1 else ():
        old = image.shape[axis]
        sides = np.linspace(0, old, max(round(old / factor), 1) + 1)
        reach = np.floor(sides[:-1, None]).astype(int) + np.arange(math.ceil(sides[1]) + 1)
        shares = np.minimum(reach + 1, sides[1:, None]) - np.maximum(reach, sides[:-1, None])
        shares = (shares.clip(0) / sides[1]).astype(np.float32)
        rows = image.swapaxes(0, axis)
        taps = zip(shares.T, reach.clip(0, old - 1).T, strict=True)
        image = np.swapaxes(sum(share[:, None, None] * rows[i] for share, i in taps), 0, axis)
    return np.ascontiguousarray(image)
