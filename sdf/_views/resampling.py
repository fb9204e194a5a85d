"""Resizes and undistorts images, in NumPy, so that no size waits for the compiler."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float

from arraygfx.sdf._views.lenses import Lens, Size, source_positions

Pixels = Float[np.ndarray, "height width channels"]

# Interpolation blurs by up to a pixel. Where the photograph has pixels to spare, it is undistorted
# at this multiple of the final size.
_OVERSAMPLING = 2


def resized(image: Pixels, size: Size) -> Pixels:
    """Each new pixel is the mean over its area, so a mask stays a coverage."""
    if image.shape[1::-1] == size:
        return image
    for count in size[::-1]:  # rows, and then columns
        rows = _overlaps(count, len(image), image.dtype) @ image.reshape(len(image), -1)
        image = rows.reshape(count, *image.shape[1:]).swapaxes(0, 1)
    return image


def _overlaps(new: int, old: int, dtype: np.dtype) -> Any:
    """The share of each of `new` equal intervals that lies in each of `old` ones."""
    from scipy.sparse import csr_array  # slow to import

    cuts = np.union1d(np.arange(new + 1) * old, np.arange(old + 1) * new)
    shares, starts = (np.diff(cuts) / old).astype(dtype), cuts[:-1]
    return csr_array((shares, (starts // old, starts // new)), (new, old))


def working_size(full: Size, final: Size) -> Size:
    """The size at which a photograph is undistorted. No more of its detail is needed."""
    return min(full[0], _OVERSAMPLING * final[0]), min(full[1], _OVERSAMPLING * final[1])


def undistorter(lens: Lens, pinhole: Lens) -> Callable[[Pixels], Pixels]:
    """The function from a photograph through `lens` to what `pinhole` would have taken."""
    from scipy import ndimage  # slow to import

    if lens.distortion is None:
        return lambda image: resized(image, pinhole.size)
    size = working_size(lens.size, pinhole.size)
    centers = (np.arange(side) + 0.5 for side in size)
    indices = source_positions(lens.resized(size), pinhole.resized(size), *centers)[::-1] - 0.5

    def undistorted(image: Pixels) -> Pixels:
        channels = [
            ndimage.map_coordinates(channel, indices, order=1, mode="nearest")
            for channel in np.moveaxis(resized(image, size), 2, 0)
        ]
        return resized(np.stack(channels, axis=2), pinhole.size)

    return undistorted
