"""A step's result, which is converted between sRGB and linear light only when a step needs it."""

from typing import Any

import numpy as np
from jax import lax

from arraygfx._base.arrays import array_module
from arraygfx._core.color import to_encoded, to_linear
from arraygfx.raster._filters.canvas import Planes, computed_once

# Below this alpha a colour fades to black, as in a renderer of 8 bits. It also bounds derivatives.
_CLEAR = 1 / 255
# The largest error that a blur's Fourier transforms leave, with a wide margin.
_ROUNDING = 1e-5


def clamped(x: Any, high: Any = 1) -> Any:
    """`x` within 0..`high`. Where it is outside only by rounding, it keeps its derivative."""
    if isinstance(x, np.ndarray | np.generic):
        return x.clip(0, high)
    xp = array_module(x)
    exact = xp.where(x < 0, 0, xp.where(x > high, high, x))
    return xp.where(abs(x - exact) < _ROUNDING, x + lax.stop_gradient(exact - x), exact)


def joined(colors: Planes, alpha: Planes) -> Planes:
    return array_module(alpha).concatenate([colors, alpha])


def straight(planes: Planes) -> Planes:
    alpha = planes[3:]
    return joined(planes[:3] / array_module(alpha).maximum(alpha, _CLEAR), alpha)


def premultiplied(planes: Planes) -> Planes:
    planes = clamped(planes)
    return joined(planes[:3] * planes[3:], planes[3:])


def valid(planes: Planes) -> Planes:
    """Premultiplied colours, clamped so that none exceeds its alpha."""
    alpha = clamped(planes[3:])
    return joined(clamped(planes[:3], alpha), alpha)


def weighted(weights: Any, planes: Any) -> Any:
    """Sums of `planes`, which the last axis of `weights` multiplies."""
    xp = array_module(planes)
    # A GPU or TPU would otherwise multiply at reduced precision.
    return xp.tensordot(weights, planes, 1, **({} if xp is np else {"precision": "highest"}))


class Layer:
    def __init__(self, planes: Planes, linear: bool = False) -> None:
        self.planes, self.linear = computed_once(planes), linear
        self._converted: Planes | None = None

    @property
    def alpha(self) -> Planes:
        return self.planes[-1:]

    def rgba(self, linear: bool) -> Planes:
        """All four channels, in linear light or in sRGB."""
        if len(self.planes) == 1:
            return joined(array_module(self.planes).repeat(0 * self.alpha, 3, 0), self.alpha)
        if linear == self.linear:
            return self.planes
        if self._converted is None:
            # As a change, so that a colour that `straight` fades out stays as it is.
            colors = straight(self.planes)[:3]
            change = (to_linear if linear else to_encoded)(colors) - colors
            self._converted = computed_once(
                joined(self.planes[:3] + change * self.alpha, self.alpha)
            )
        return self._converted

    def channels(self, linear: bool) -> Planes:
        """As `rgba`, for a step that treats all channels alike, and so can skip black ones."""
        return self.planes if len(self.planes) == 1 else self.rgba(linear)
