"""The paints of an image's smooth patches. Antialiased edges are not smooth, so they add none."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage

from arraygfx.raster._vectorizing.regions.gradients import fitted_gradient
from arraygfx.raster._vectorizing.regions.paints import (
    LEVEL,
    Colors,
    Paint,
    Pixels,
    centers,
    squared,
)
from arraygfx.raster._vectorizing.regions.scaling import STEEP

# A pixel's paint where that is sure, and -1 elsewhere.
Seeds = Int[np.ndarray, "height width"]

MAX_COLORS, MAX_GRADIENTS = 48, 48
# A flat patch's pixels differ from their mean by less than this.
_FLAT = 1.5 * LEVEL
# Flat patches this near in colour have one paint. Other shading is cut into wider bands.
_SAME, _BAND = 4 * LEVEL, 12 * LEVEL
# A gradient needs this many pixels to be plain, and is fitted to at most that many.
_GRADIENT_PIXELS, _SAMPLES = 60, 600
# The squared error, summed over pixels, that a new colour or gradient must remove.
_GAIN, _GAIN_BY_NOISE = 0.01, 8
# A gradient may also paint thin parts that are within this share of its size from it.
_BEYOND = 0.2
# Noise widens those distances by this factor, and more in a small patch, whose mean it can shift.
_SPREAD, _BIAS = 1.5, 20


def steepest_steps(image: Pixels) -> Float[np.ndarray, "height width"]:
    """The greatest difference between each pixel and its four neighbours."""
    across, down = (squared(np.diff(image, axis=axis)) for axis in (1, 0))
    across, down = np.pad(across, ((0, 0), (1, 1))), np.pad(down, ((1, 1), (0, 0)))
    return np.sqrt(np.max([across[:, 1:], across[:, :-1], down[1:], down[:-1]], 0))


def find_palette(
    image: Pixels, steps: np.ndarray, noise: float, gradients: bool
) -> tuple[list[Paint], Seeds, float]:
    """Also returns the share of the pixels whose paint matches them closely."""
    patches, count = ndimage.label(steps < STEEP + noise)
    pixels = np.flatnonzero(patches)
    patch, colors = patches.ravel()[pixels] - 1, image.reshape(-1, 4)[pixels]
    areas = np.bincount(patch, minlength=count)
    means = np.stack([np.bincount(patch, c, count) for c in colors.T], -1) / areas[:, None]
    errors = np.bincount(patch, squared(colors - means[patch]), count)
    is_flat = errors < areas * (_FLAT + noise) ** 2

    seeds = np.full(patches.shape, -1, np.int16)
    paints: list[Paint] = []
    could_ramp = gradients & ~is_flat & (areas >= _GRADIENT_PIXELS) & (errors > _GAIN)
    for index in np.flatnonzero(could_ramp)[np.argsort(-errors[could_ramp])][:MAX_GRADIENTS]:
        own = pixels[patch == index]
        seeds.flat[own] = _gradient_for(image, own, paints, _FLAT + noise)

    # A small patch, such as the hole in a letter, may be part of a gradient around it.
    small = pixels[areas[patch] < _GRADIENT_PIXELS]
    if paints:
        seeds.flat[small] = _matching(image, small, paints, _SAME + 2 * noise)

    is_left = seeds.flat[pixels] < 0
    pixels, patch, colors = pixels[is_left], patch[is_left], colors[is_left]
    colors = np.where(is_flat[patch, None], means[patch], colors)
    is_level = is_flat[patch] | ((steps.flat[pixels] == 0) & (noise == 0))
    radii = np.where(is_level, _SAME, _BAND) + noise * (_SPREAD + _BIAS / np.sqrt(areas[patch]))
    flats, nearest = _clustered(colors, radii, is_level, _GAIN + _GAIN_BY_NOISE * noise)
    seeds.flat[pixels] = len(paints) + nearest
    paints += map(Paint.flat, flats)
    if not paints:  # nothing is smooth
        paints = [Paint.flat(image[0, 0])]
    _seed_narrow_parts(image, seeds, paints, noise)
    return (
        paints,
        seeds,
        1 - ((~is_flat[patch] & (steps.flat[pixels] > 0)).sum() + (seeds < 0).sum()) / seeds.size,
    )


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
    if (found := fitted_gradient(points, colors, np.stack([dx, dy], 1), noise)) is None:
        return -1
    margin = _BEYOND * np.ptp(points, axis=0).max()
    paints.append(found._replace(bounds=np.array([points.min(0) - margin, points.max(0) + margin])))
    return len(paints) - 1


def _clustered(
    colors: Colors, radii: np.ndarray, is_level: np.ndarray, gain: float
) -> tuple[list, np.ndarray]:
    """Takes the commonest colour that is beyond its radius from all those taken, until none is."""
    keys = np.round(colors.clip(0, 1) / LEVEL).astype(np.uint8, order="C").view(np.uint32)[:, 0]
    _, first, inverse, counts = np.unique(keys, True, True, True)
    colors, radii = colors[first], np.bincount(inverse, radii) / counts
    priority = counts * (1 + 1000 * np.bincount(inverse, is_level) / counts)
    distances, nearest = np.full(len(colors), 4.0), np.zeros(len(colors), int)
    taken: list[Colors] = []
    while (is_far := (distances > radii**2) & (priority > 0)).any() and len(taken) < MAX_COLORS:
        best = np.argmax(priority * np.sqrt(distances) * is_far)
        own = squared(colors - colors[best])
        if counts @ np.maximum(distances - own, 0) < gain:
            priority[own < radii**2] = 0
            continue
        nearest[own < distances], distances = len(taken), np.minimum(own, distances)
        taken.append(colors[best])
    return taken, nearest[inverse]


def _seed_narrow_parts(image: Pixels, seeds: Seeds, paints: list[Paint], noise: float) -> None:
    """Two pixels each way of one paint's colour are that paint, though they make no patch."""
    is_block: Bool[np.ndarray, "height width"] = np.zeros(seeds.shape, bool)
    corners = image[1:, :-1], image[:-1, 1:], image[:-1, :-1]
    is_block[1:, 1:] = (
        np.max([squared(image[1:, 1:] - x) for x in corners], 0) < (_SAME + noise) ** 2
    )
    is_block[:-1] |= is_block[1:]
    is_block[:, :-1] |= is_block[:, 1:]
    pixels = np.flatnonzero(is_block & (seeds < 0))
    seeds.flat[pixels] = _matching(image, pixels, paints, _SAME + noise)


def _matching(image: Pixels, pixels: np.ndarray, paints: list[Paint], within: float) -> np.ndarray:
    """The nearest paint to each pixel's colour, or -1 if none is `within` this distance."""
    points, colors = centers(pixels, image.shape[1]), image.reshape(-1, 4)[pixels]
    errors = np.array(
        [np.where(p.reaches(points), squared(p.at(points) - colors), np.inf) for p in paints]
    )
    return np.where(errors.min(0) < within**2, errors.argmin(0), -1)
