"""From a grid of samples to pixels: pixel filters, and subpixel rendering for LCD stripes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._core.image import shrink

RESOLVES = ("area", "points")
# Where the red, green and blue stripes are, in thirds of a pixel from its centre; then alpha.
SUBPIXELS = {"rgb": (-1, 0, 1, 0), "bgr": (1, 0, -1, 0)}

_SIGMA = 0.5
# With this many samples a side, an edge is within 0.008 of its filter's profile.
_MIN_FILTER_SAMPLES = 4


def _tent(x: np.ndarray) -> np.ndarray:
    x = np.clip(x, -1, 1)
    return 0.5 + x * (1 - np.abs(x) / 2)


# Each filter's radius in pixels, and its integral.
FILTERS: dict[str, tuple[float, Callable[[np.ndarray], np.ndarray]]] = {
    "box": (0.5, lambda x: np.clip(x + 0.5, 0, 1)),
    "tent": (1, _tent),
    "gaussian": (4 * _SIGMA, np.vectorize(lambda x: math.erf(x / (_SIGMA * 2**0.5)))),
}


class Sampling(NamedTuple):
    samples: int = 1
    resolve: str = "area"
    filter: str = "box"
    subpixel: str | None = None

    @property
    def per_pixel(self) -> tuple[int, int]:
        """Samples along x and y."""
        count = self.samples if self.filter == "box" else max(self.samples, _MIN_FILTER_SAMPLES)
        return 3 * -(-count // 3) if self.subpixel else count, count

    @property
    def margin(self) -> tuple[int, int]:
        """How many pixels past each side of the image are drawn."""
        reach = FILTERS[self.filter][0] - 0.5
        return math.ceil(reach + bool(self.subpixel) / 3), math.ceil(reach)

    def grid(self, width: int, height: int) -> tuple[int, int]:
        (across, down), (left, top) = self.per_pixel, self.margin
        return (width + 2 * left) * across, (height + 2 * top) * down

    def pixels_in(self, columns: int, rows: int) -> tuple[int, int]:
        """The largest image whose `grid` fits."""
        (across, down), (left, top) = self.per_pixel, self.margin
        return columns // across - 2 * left, rows // down - 2 * top

    @property
    def is_filtered(self) -> bool:
        """Whether a pixel takes more than one sample."""
        return self.per_pixel != (1, 1)

    def pixels(self, samples: Float[Array, "rows columns channels"]) -> Array:
        if self.filter == "box" and not self.subpixel:
            return shrink(samples, self.samples)
        centers = np.array(SUBPIXELS[self.subpixel]) / 3 if self.subpixel else np.zeros(1)
        return self._filtered(self._filtered(samples, 0, np.zeros(1)), 1, centers)

    def _filtered(self, samples: Array, axis: int, centers: np.ndarray) -> Array:
        """Filters along `axis`, with each channel's filter centred on its own stripe.

        A filter a pixel wide gives all stripes the same light, which is what stops colour fringes.
        """
        count, margin = self.per_pixel[1 - axis], self.margin[1 - axis]
        edges = np.arange((2 * margin + 1) * count + 1)[:, None] / count - margin - 0.5
        weights = np.diff(FILTERS[self.filter][1](edges - centers), axis=0)
        weights = (weights / weights.sum(0)).astype(samples.dtype)[:, None, None]
        span = samples.shape[axis] - len(weights) + 1
        taps = (
            weight * lax.slice_in_dim(samples, i, i + span, count, axis)
            for i, weight in enumerate(weights)
            if weight.any()
        )
        return jnp.asarray(sum(taps))
