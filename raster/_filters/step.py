"""What every step of a filter provides."""

from typing import Any

import equinox as eqx
import numpy as np

from arraygfx._core.nodes import FastModule
from arraygfx.raster._filters.canvas import Box, Canvas, Matrix, Pair
from arraygfx.raster._filters.layer import Layer

EVERYWHERE = np.array([[-np.inf] * 2, [np.inf] * 2])
_NO_TRAVEL = np.zeros((2, 2))


def around(reach: Pair) -> Box:
    """The box from `-reach` to `reach`."""
    return np.array([[-1], [1]], np.float32) * reach


class Step(FastModule, eqx.Module):
    """A function of images. All but `_result` serve to make its canvas as small as can be."""

    linear: bool = eqx.field(static=True, default=False, kw_only=True)

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        raise NotImplementedError

    def _travel(self, canvas: Canvas) -> Box:
        """A box around the vectors by which it carries a pixel's colour, in pixels."""
        return _NO_TRAVEL

    def _reaches(self, canvas: Canvas, inputs: Box) -> Box:
        """A box around its result, given one around its inputs."""
        return inputs + self._travel(canvas)

    def _needs(self, canvas: Canvas, result: Box) -> Box:
        """The part of its inputs that decides the part `result`."""
        return result - self._travel(canvas)[::-1]

    def _needs_axes(self, matrix: Matrix) -> Any:
        """Whether the canvas must be turned to the filter's axes, which `matrix` maps to pixels."""
        return False

    @property
    def _fills(self) -> bool:
        """Whether it may paint where its inputs are transparent, however far from the rest."""
        return False

    @property
    def _passes(self) -> int:
        """About how long it takes, in simple passes over the canvas."""
        return 2
