"""Gaussian blurs. They are products in the Fourier domain, so any width takes the same time."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.registry import stored_as
from arraygfx.raster._filters.canvas import Box, Canvas, Matrix, Pair, Planes, computed_once
from arraygfx.raster._filters.colors import tinted
from arraygfx.raster._filters.layer import Layer, clamped
from arraygfx.raster._filters.lines import map_lines
from arraygfx.raster._filters.step import Step, around

# In standard deviations. Past this lies 1/30,000 of a blur.
REACH = 4
# A variance this small leaves each pixel as it is.
_SHARP = 1e-2
# A blur whose covariance is under this fraction of its variance is taken to lie along the axes.
_ROUND = 1e-3


@stored_as("filter.blur")
class GaussianBlur(Step):
    sigma: Float[Array, "2"]

    def _covariance(self, matrix: Matrix) -> tuple[Pair, Float[Any, ""]]:
        """The variances along x and y, and the covariance, after `matrix`."""
        axes = matrix[:, :2] * (self.sigma * (self.sigma > 0))
        return (axes**2).sum(1), (axes[0] * axes[1]).sum()

    def _blurred(self, canvas: Canvas, planes: Planes, offset: Any = (0, 0)) -> Planes:
        xp, (variance, skew) = canvas.xp, self._covariance(canvas.axes)
        if canvas.max_sigma:
            # A low resolution also blurs: by the larger pixel's box, and the tent that enlarges it.
            variance = variance - xp.where(canvas.zoom < 0.999, 1 / 4 - canvas.zoom**2 / 12, 0)
        for axis in (0, 1):
            planes = _along(canvas, planes, axis, variance[axis], offset[axis])
        if xp is not np or abs(skew) > _ROUND:
            # One step of the heat equation adds the little covariance that the canvas leaves.
            p = xp.pad(computed_once(planes), ((0, 0), (1, 1), (1, 1)), "edge")
            planes = planes + skew / 4 * (
                p[:, 2:, 2:] - p[:, 2:, :-2] - p[:, :-2, 2:] + p[:, :-2, :-2]
            )
        return clamped(planes)

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        return Layer(self._blurred(canvas, inputs[0].channels(self.linear)), self.linear)

    def _travel(self, canvas: Canvas) -> Box:
        return around(REACH * self._covariance(canvas.axes)[0] ** 0.5)

    def _needs_axes(self, matrix: Matrix) -> Any:
        variance, skew = self._covariance(matrix)
        return abs(skew) > _ROUND * variance.sum()

    @property
    def _passes(self) -> int:
        return 6


@stored_as("filter.shadow")
class Shadow(GaussianBlur):
    """The silhouette of its input: blurred, moved and coloured."""

    offset: Float[Array, "2"]
    color: Float[Array, "4"]

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        alpha = self._blurred(canvas, inputs[0].alpha, canvas.vector(self.offset))
        return tinted(alpha, self.color)

    def _travel(self, canvas: Canvas) -> Box:
        return GaussianBlur._travel(self, canvas) + canvas.vector(self.offset)


def _gaussian(distances: Any, variance: Any, xp: Any) -> Any:
    """A Gaussian at whole numbers, over all of which it sums to 1."""

    def bell(x: Any) -> Any:
        return xp.exp(-(x**2) / (2 * variance))

    # From a variance of 1, the sum is the integral, to float32's precision.
    near = bell(xp.arange(-6, 7, dtype=distances.dtype)).sum()
    return bell(distances) / xp.where(variance < 1, near, xp.sqrt(2 * math.pi * variance))


def _along(canvas: Canvas, planes: Planes, axis: int, variance: Any, offset: Any) -> Planes:
    """`planes`, blurred and then moved along one axis."""
    import scipy.fft  # slow to import

    xp, side = canvas.xp, canvas.size[axis]
    if xp is np and variance <= _SHARP and not offset:
        return planes
    variance = xp.clip(variance, _SHARP, 1e30)
    # The transform is circular, so it gets enough zeros that nothing wraps round.
    reach = REACH * (canvas.max_sigma or side)
    if xp is np:
        reach = np.nan_to_num(REACH * variance**0.5 + abs(offset))
    length = scipy.fft.next_fast_len(side + int(min(reach + 2, side)), real=True)
    whole = xp.floor(offset * xp.ones((), planes.dtype))
    distances = xp.asarray(np.fft.fftfreq(length, 1 / length).round(), planes.dtype) - whole
    near, far = (_gaussian(x, variance, xp) for x in (distances, distances - 1))
    fft = scipy.fft if xp is np else jnp.fft
    kernel = fft.rfft(near + (offset - whole) * (far - near))

    def convolved(lines: Planes) -> Planes:
        return fft.irfft(fft.rfft(lines, length) * kernel, length)[..., :side]

    return map_lines(convolved, planes, axis)
