"""Images whose pixels are meant as squares, such as sprites and QR codes."""

import numpy as np

from arraygfx.raster._vectorizing.regions.mixtures import Mixtures
from arraygfx.raster._vectorizing.regions.paints import (
    MAX_PAINTS,
    Paint,
    Pixels,
    color_keys,
    squared,
)
from arraygfx.raster._vectorizing.regions.scaling import STEEP

# A two-colour image of at most this size is pixel art, if it has this many edges for each pixel.
_SMALL, _BUSY = 200, 0.5


def is_pixel_art(image: Pixels) -> bool:
    """Whether it is made of blocks of at least 2 x 2 pixels, or is a small code in two colours."""
    across, down = (squared(np.diff(image, axis=axis)) for axis in (1, 0))
    changes = np.r_[across[across > 0], down[down > 0]]
    if not len(changes) or np.median(changes) < STEEP**2:  # a gentle gradient also has blocks
        return False
    lines = (np.r_[True, x.any(0), True] for x in (across, down.T))
    if not any((is_edge[1:] & is_edge[:-1]).any() for is_edge in lines):
        return True
    is_busy = max(image.shape[:2]) <= _SMALL and len(changes) > _BUSY * image[..., 0].size
    return is_busy and len(np.unique(color_keys(image))) == 2


def exact_mixtures(image: Pixels) -> tuple[list[Paint], Mixtures] | None:
    """A paint for each colour; or None, if there are too many."""
    _, first, which = np.unique(color_keys(image).ravel(), return_index=True, return_inverse=True)
    if len(first) > MAX_PAINTS:
        return None
    shape = (*image.shape[:2], 3)
    which, shares = which.reshape(*shape[:2], 1), np.array([1, 0, 0], np.float32)
    paints = list(map(Paint.flat, image.reshape(-1, 4)[first]))
    return paints, Mixtures(np.broadcast_to(which, shape), np.broadcast_to(shares, shape))
