"""The image that outlines are fitted to, and the paints that they are drawn in."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import ndimage

from arraygfx.raster._pictures.picture import Picture
from arraygfx.raster._render import render
from arraygfx.raster._vectorizing.outlines.boundaries import OUTSIDE
from arraygfx.raster._vectorizing.regions.cleaning import saturated
from arraygfx.raster._vectorizing.regions.paints import (
    Colors,
    Paint,
    Pixels,
    Points,
    colors_at,
    squared,
)

# How far a flattened curve may deviate, in pixels. The default would shrink round shapes.
_FLATNESS = 0.01
# An edge shows in the image as a second difference of at least this share of its contrast.
_VISIBLE = 0.15
# The squared contrast of the faintest edge that is fitted, in an image with no noise.
_FAINT = 1e-3


class Target(NamedTuple):
    image: Pixels
    noise: float
    saturation: float  # how far chroma can be trusted, beside luma
    blur: float  # the standard deviation of the image's blur, in pixels
    bends: Float[np.ndarray, "height width"]  # the greatest second difference around each pixel
    paints: list[Paint]
    region_paints: Int[np.ndarray, " regions"]

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]

    @property
    def faintest(self) -> float:
        """The squared contrast below which an edge is more smoothed than fitted."""
        return _FAINT + 10 * self.noise**2

    def pixels_at(self, points: Points) -> Int[np.ndarray, "2 ..."]:
        return np.moveaxis(points.astype(int).clip(0, np.subtract(self.size, 1)), -1, 0)

    def difference(self, picture: Picture) -> Pixels:
        """The image less the picture, which is drawn by the exact rasterizer and blurred alike."""
        drawn = np.asarray(render(picture, *self.size, tolerance=_FLATNESS))
        return self.image - ndimage.gaussian_filter(drawn, self.blur, mode="nearest", axes=(0, 1))

    def residual(self, picture: Picture) -> Pixels:
        # Blur spreads the effect of moving an edge over this many pixels.
        return saturated(self.difference(picture), self.saturation) * max(1, 2 * self.blur)

    def contrasts(self, regions: np.ndarray, others: np.ndarray, points: Points) -> Colors:
        """The colour of each region less that of the other.

        There is none across the frame, or where the image shows no edge, as in banded shading.
        """
        others = np.where(others == OUTSIDE, regions, others)
        inside, outside = (
            colors_at(self.paints, self.region_paints[x], points) for x in (regions, others)
        )
        contrasts = saturated(inside - outside, self.saturation)
        x, y = self.pixels_at(points)
        return contrasts * (self.bends[y, x] ** 2 > _VISIBLE**2 * squared(contrasts))[:, None]
