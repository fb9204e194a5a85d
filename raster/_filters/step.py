"""What every step of a filter provides."""

from typing import Any

import equinox as eqx
import numpy as np

from arraygfx._core.nodes import FastModule
from arraygfx.raster._filters.canvas import Box, Canvas, Matrix, Pair
from arraygfx.raster._filters.layer import Layer

# JAX remembers the type that it gave a float64 constant, which fails if x64 is then switched.
EVERYWHERE = np.array([[-np.inf] * 2, [np.inf] * 2], np.float32)
NOWHERE, _NO_TRAVEL = EVERYWHERE[::-1], np.zeros((2, 2), np.float32)


def around(reach: Pair) -> Box:
    """The box from `-reach` to `reach`."""
    return np.array([[-1], [1]], np.float32) * reach


def overlap(canvas: Canvas, a: Box, b: Box) -> Box:
    return canvas.xp.stack([canvas.xp.maximum(a[0], b[0]), canvas.xp.minimum(a[1], b[1])])


def hull(canvas: Canvas, *boxes: Box) -> Box:
    """The smallest box around those that are not empty."""
    xp, stacked = canvas.xp, canvas.xp.stack([NOWHERE, *boxes])
    stacked = xp.where((stacked[:, :1] > stacked[:, 1:]).any(2, keepdims=True), NOWHERE, stacked)
    return xp.stack([stacked[:, 0].min(0), stacked[:, 1].max(0)])


class Step(FastModule, eqx.Module):
    """A function of images. All but `_result` serve to make its canvas as small as can be."""

    linear: bool = eqx.field(static=True, default=False, kw_only=True)

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        raise NotImplementedError

    def _travel(self, canvas: Canvas) -> Box:
        """A box around the vectors by which it carries a pixel's colour, in pixels."""
        return _NO_TRAVEL

    def _reaches(self, canvas: Canvas, *inputs: Box) -> Box:
        """A box around its result, given one around each input."""
        return hull(canvas, *inputs) + self._travel(canvas)

    def _needs(self, canvas: Canvas, result: Box) -> Box:
        """The part of its inputs that decides the part `result`."""
        return result - self._travel(canvas)[::-1]

    def _needs_axes(self, matrix: Matrix) -> Any:
        """Whether the canvas must be turned to the filter's axes, which `matrix` maps to pixels."""
        return False

    @property
    def _wraps(self) -> bool:
        """Whether it joins the opposite sides of the filter's region."""
        return False

    @property
    def _fills(self) -> bool:
        """Whether it may paint where its inputs are transparent, however far from the rest."""
        return False

    @property
    def _passes(self) -> int:
        """About how long it takes, in simple passes over the canvas."""
        return 2
