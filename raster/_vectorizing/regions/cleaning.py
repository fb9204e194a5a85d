"""Undoes what it can of JPEG compression and of a scanner's noise. A clean image is left alone."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from arraygfx.raster._vectorizing.regions.paints import LEVEL, LUMA, Colors, Pixels, squared
from arraygfx.raster._vectorizing.regions.scaling import sharpness

# JPEG's luma and two chromas, from RGB.
_TO_YCC = np.array([LUMA, [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]], np.float32)
# An edge changes by more than this within three pixels, and noise by less than that.
_EDGE, _RIPPLE = 40 * LEVEL, 30 * LEVEL
# Less ripple than this is rounding. More is multiplied by `_NOISE`, to be an error to overlook.
_CLEAN, _NOISE = 0.3 * LEVEL, 1.5
# Chroma has been halved in resolution if its edges are this much softer than the luma's. Halving
# and doubling it is about a Gaussian blur of this many pixels.
_SOFTER, _CHROMA_BLUR = 0.75, 1.1
# The bilateral filter's passes, its reach in pixels, and its range as a multiple of the noise.
_PASSES, _REACH, _RANGE = 2, 2, 4
# Halved chroma counts for this much beside luma.
_SATURATION = 0.3
# Luma that varies by less than this says nothing about the chroma.
_GUIDING = 8 * LEVEL


class Cleaned(NamedTuple):
    image: Pixels
    noise: float = 0  # the size of the errors that are left in a colour
    saturation: float = 1  # how far its chroma can be trusted, beside its luma

    @property
    def muted(self) -> Pixels:
        """The image in which to measure differences of colour."""
        return saturated(self.image, self.saturation)


def cleaned(image: Pixels) -> Cleaned:
    ycc = image[..., :3] @ _TO_YCC.T
    ripple = _ripple(image, ycc[..., 0])
    is_smeared = (
        image[..., 3].min() == 1
        and sharpness(ycc[..., 1:]) < _SOFTER * sharpness(ycc[..., :1]) < np.inf
    )
    if ripple < _CLEAN and not is_smeared:
        return Cleaned(image)
    noise = _NOISE * max(ripple, LEVEL * is_smeared)
    if is_smeared:
        ycc[..., 1:] = _restored_chroma(ycc)
    saturation = _SATURATION if is_smeared else 1.0
    ycc[..., 1:] *= saturation
    image = np.dstack([ycc @ np.linalg.inv(_TO_YCC).T, image[..., 3]])
    for _ in range(_PASSES):
        image = _bilateral(image, _RANGE * noise)
    return Cleaned(saturated(image, 1 / saturation), float(noise), saturation)


def saturated(colors: Colors, factor: float) -> Colors:
    if factor == 1:
        return colors
    luma = colors[..., :3] @ _TO_YCC[:1].T
    return np.concatenate([luma + factor * (colors[..., :3] - luma), colors[..., 3:]], -1)


def _ripple(image: Pixels, luma: np.ndarray) -> float:
    """The mean height of small peaks and dips beside edges, which is where JPEG's errors are."""

    def heights(rows: np.ndarray) -> np.ndarray:
        steps = np.diff(np.pad(rows, ((0, 0), (1, 1)), "edge"))
        before, after = steps[:, :-1], steps[:, 1:]
        return np.minimum(np.abs(before), np.abs(after)) * (before * after < 0)

    is_edge = ndimage.morphological_gradient(image, (3, 3, 1)).max(-1) > _EDGE
    is_beside = ndimage.maximum_filter(is_edge, 7) | ~is_edge.any()
    is_beside &= ndimage.morphological_gradient(luma, 3) < _RIPPLE
    return float(
        np.maximum(heights(luma), heights(luma.T).T)[is_beside].sum() / max(is_beside.sum(), 1)
    )


def _restored_chroma(ycc: np.ndarray) -> np.ndarray:
    """Where two colours meet, chroma is linear in luma. So it takes the luma's detail."""

    def blurred(channels: np.ndarray, sigma: float = 1.5) -> np.ndarray:
        return ndimage.gaussian_filter(channels, sigma, axes=(0, 1))

    luma, chroma = ycc[..., :1], ycc[..., 1:]
    soft = blurred(luma, _CHROMA_BLUR)
    variance = blurred(soft**2) - blurred(soft) ** 2
    covariance = blurred(soft * chroma) - blurred(soft) * blurred(chroma)
    return chroma + covariance / (variance + _GUIDING**2) * (luma - soft)


def _bilateral(image: Pixels, spread: float) -> Pixels:
    """Each pixel becomes the mean of those nearby that are like it."""
    padded = np.pad(image, ((_REACH, _REACH), (_REACH, _REACH), (0, 0)), "edge")
    total, weights = np.zeros_like(image), np.zeros_like(image[..., :1])
    for y, x in itertools.product(range(2 * _REACH + 1), repeat=2):
        other = padded[y : y + image.shape[0], x : x + image.shape[1]]
        weight = np.exp(squared(other - image)[..., None] * np.float32(-0.5 / spread**2))
        total += weight * other
        weights += weight
    return total / weights
