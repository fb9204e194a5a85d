"""The paints of an image's smooth patches. Antialiased edges are not smooth, so they add none."""

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from arraygfx.raster._vectorizing.regions.clustering import clustered, without_tints
from arraygfx.raster._vectorizing.regions.paints import (
    FLAT,
    LEVEL,
    SAME,
    Paint,
    Pixels,
    Seeds,
    matching,
    squared,
)
from arraygfx.raster._vectorizing.regions.scaling import STEEP
from arraygfx.raster._vectorizing.regions.shaded_patches import (
    MAX_GRADIENTS,
    MIN_PIXELS,
    ramp_steps,
    seed_gradients,
)

# Shading that is no gradient is cut into bands of this radius in colour.
_BAND = 12 * LEVEL
# Noise widens a colour's radius by this factor, and more in a small patch, whose mean it can shift.
_SPREAD, _BIAS = 1.5, 20
# The squared error, summed over pixels, that a new colour or gradient must remove.
_GAIN, _GAIN_BY_NOISE = 0.01, 8


def steepest_steps(image: Pixels) -> Float[np.ndarray, "height width"]:
    """The greatest difference between each pixel and its four neighbours."""
    across, down = (squared(np.diff(image, axis=axis)) for axis in (1, 0))
    across, down = np.pad(across, ((0, 0), (1, 1))), np.pad(down, ((1, 1), (0, 0)))
    return np.sqrt(np.max([across[:, 1:], across[:, :-1], down[1:], down[:-1]], 0))


def find_palette(
    image: Pixels, steps: np.ndarray, noise: float, gradients: bool
) -> tuple[list[Paint], Seeds, float]:
    """Also returns the share of the pixels whose paint matches them closely."""
    gentle = np.maximum(ramp_steps(image, steps), STEEP) if not noise else STEEP
    patches, count = ndimage.label(steps < gentle + noise)
    pixels = np.flatnonzero(patches)
    patch, colors = patches.ravel()[pixels] - 1, image.reshape(-1, 4)[pixels]
    areas = np.bincount(patch, minlength=count)
    means = np.stack([np.bincount(patch, c, count) for c in colors.T], -1) / areas[:, None]
    errors = np.bincount(patch, squared(colors - means[patch]), count)
    is_flat = errors < areas * (FLAT + noise) ** 2

    seeds = np.full(patches.shape, -1, np.int16)
    paints: list[Paint] = []
    could_ramp = gradients & ~is_flat & (areas >= MIN_PIXELS) & (errors > _GAIN)
    boxes = ndimage.find_objects(patches)
    for index in np.flatnonzero(could_ramp)[np.argsort(-errors[could_ramp])][:MAX_GRADIENTS]:
        seed_gradients(
            image, seeds, paints, patches[boxes[index]] == index + 1, boxes[index], noise
        )

    # A small patch, such as the hole in a letter, may be part of a gradient around it.
    small = pixels[areas[patch] < MIN_PIXELS]
    if paints:
        seeds.flat[small] = matching(image, small, paints, SAME + 2 * noise)

    is_left = seeds.flat[pixels] < 0
    pixels, patch, colors = pixels[is_left], patch[is_left], colors[is_left]
    colors = np.where(is_flat[patch, None], means[patch], colors)
    is_level = is_flat[patch] | ((steps.flat[pixels] == 0) & (noise == 0))
    radii = np.where(is_level, SAME, _BAND) + noise * (_SPREAD + _BIAS / np.sqrt(areas[patch]))
    flats, nearest = clustered(colors, radii, is_level, _GAIN + _GAIN_BY_NOISE * noise)
    if noise and len(flats):
        flats, nearest = without_tints(np.array(flats), nearest, patch, noise)
    seeds.flat[pixels] = len(paints) + nearest
    paints += map(Paint.flat, flats)
    paints = paints or [Paint.flat(image[0, 0])]  # if nothing is smooth
    _seed_narrow_parts(image, seeds, paints, noise)
    unmatched = (~is_flat[patch] & (steps.flat[pixels] > 0)).sum() + (seeds < 0).sum()
    return paints, seeds, 1 - unmatched / seeds.size


def _seed_narrow_parts(image: Pixels, seeds: Seeds, paints: list[Paint], noise: float) -> None:
    """Two pixels each way of one paint's colour are that paint, though they make no patch."""
    is_block: Bool[np.ndarray, "height width"] = np.zeros(seeds.shape, bool)
    corners = image[1:, :-1], image[:-1, 1:], image[:-1, :-1]
    is_block[1:, 1:] = (
        np.max([squared(image[1:, 1:] - x) for x in corners], 0) < (SAME + noise) ** 2
    )
    is_block[:-1] |= is_block[1:]
    is_block[:, :-1] |= is_block[:, 1:]
    pixels = np.flatnonzero(is_block & (seeds < 0))
    seeds.flat[pixels] = matching(image, pixels, paints, SAME + noise)
