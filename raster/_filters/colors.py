"""Steps that map each pixel's colour, or combine the same pixel of several images."""

import functools
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import float_dtype, is_traced
from arraygfx._base.arrays import array_module
from arraygfx._base.registry import stored_as
from arraygfx._core.blend import BLEND_MODES, BLENDS
from arraygfx.raster._filters.canvas import Box, Canvas, Plane, Planes, computed_once
from arraygfx.raster._filters.layer import (
    Layer,
    clamped,
    joined,
    premultiplied,
    straight,
    valid,
    weighted,
)
from arraygfx.raster._filters.step import Step, hull, overlap

# The compositors that feComposite has, with its names for them.
OPERATORS = {"over": "over", "xor": "xor"} | {f"source-{x}": x for x in ("in", "out", "atop")}

_SAME, _OFFSETS, _ALPHA = np.split(np.eye(5, dtype="f4")[[0, 1, 2, 4, 3]], [3, 4])
# What makes a colour grey, what turns its hue by a right angle, and what gives it a sepia tone.
_GRAY = np.array([[0.213, 0.715, 0.072]] * 3, "f4") @ _SAME
_TURN = np.array([[-0.213, -0.715, 0.928], [0.143, 0.14, -0.283], [-0.787, 0.715, 0.072]], "f4")
_SEPIA = np.array([[0.393, 0.769, 0.189], [0.349, 0.686, 0.168], [0.272, 0.534, 0.131]], "f4")
_TURN, _SEPIA = _TURN @ _SAME, _SEPIA @ _SAME
# For each of CSS's functions, the first three rows of its colour matrix.
ADJUSTMENTS = {
    "brightness": lambda x, xp: x * _SAME,
    "contrast": lambda x, xp: x * _SAME + (1 - x) / 2 * _OFFSETS,
    "grayscale": lambda x, xp: _SAME + x * (_GRAY - _SAME),
    "hue-rotate": lambda x, xp: _GRAY + xp.cos(x) * (_SAME - _GRAY) + xp.sin(x) * _TURN,
    "invert": lambda x, xp: _SAME + x * (_OFFSETS - 2 * _SAME),
    "opacity": lambda x, xp: _SAME,
    "saturate": lambda x, xp: _GRAY + x * (_SAME - _GRAY),
    "sepia": lambda x, xp: _SAME + x * (_SEPIA - _SAME),
}


def tinted(alpha: Planes, color: Float[Array, "4"]) -> Layer:
    return Layer(alpha * premultiplied(color[:, None, None]))


@stored_as("filter.flood")
class Flood(Step):
    color: Float[Array, "4"]

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        return tinted(canvas.xp.ones((1, *canvas.size[::-1]), float_dtype()), self.color)

    @property
    def _fills(self) -> bool:
        return is_traced(self) or bool(np.asarray(self.color)[3] > 0)


@stored_as("filter.alpha")
class Alpha(Step):
    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        return Layer(inputs[0].alpha)


@stored_as("filter.color_matrix")
class ColorMatrix(Step):
    matrix: Float[Array, "4 5"]

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        return _multiplied(self.matrix, inputs[0], self.linear)

    @property
    def _fills(self) -> bool:
        return is_traced(self) or bool(np.asarray(self.matrix)[3, 4] > 0)


@stored_as("filter.adjustment")
class Adjustment(Step):
    """A colour matrix with one parameter."""

    amount: Float[Array, ""]
    kind: str = eqx.field(static=True)

    @property
    def _matrix(self) -> Float[Any, "4 5"]:
        xp = array_module(self.amount)
        alpha = _ALPHA * (self.amount if self.kind == "opacity" else 1)
        return xp.concatenate([ADJUSTMENTS[self.kind](self.amount, xp), alpha], dtype=float_dtype())

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        return _multiplied(self._matrix, inputs[0], self.linear)


def _multiplied(matrix: Float[Any, "4 5"], layer: Layer, linear: bool) -> Layer:
    given = straight(planes := layer.rgba(linear))
    result = premultiplied(weighted(matrix[:, :4], given) + matrix[:, 4, None, None])
    # What `straight` fades out is mapped as it is, so that an edge that is about to enter a
    # transparent pixel has a derivative.
    gain = clamped(matrix[3, 3]) * (matrix[3, 4] == 0)
    faded = weighted(gain * matrix[:3, :3], planes[:3] - given[:3] * given[3:])
    return Layer(valid(joined(result[:3] + faded, result[3:])), linear)


def _interpolated(x: Plane, table: Any, xp: Any) -> Plane:
    steps = len(table) - 1
    below = xp.clip(xp.floor(x * steps), 0, max(steps - 1, 0))
    low, high = (xp.take(table, below.astype(np.int32) + i, mode="clip") for i in (0, 1))
    return low + (x * steps - below) * (high - low)


def _stepped(x: Plane, table: Any, xp: Any) -> Plane:
    # A colour that is meant to lie on a step may have been rounded to just below it.
    return xp.take(table, (x * len(table) + 1e-4).astype(np.int32), mode="clip")


def power(base: Any, exponent: Any) -> Any:
    """For a base of 0 or more, with finite derivatives at 0."""
    xp = array_module(base)
    logarithm = exponent * xp.log(xp.where(base > 0, base, 1e-30))
    return xp.exp(xp.minimum(logarithm, 30))


# Each takes a channel, and its function's parameters.
TRANSFERS = {
    "identity": lambda x, _, xp: x,
    "table": _interpolated,
    "discrete": _stepped,
    "linear": lambda x, given, xp: given[0] * x + given[1],
    "gamma": lambda x, given, xp: given[0] * power(x, given[1]) + given[2],
}


@stored_as("filter.transfer")
class Transfer(Step):
    """A function for each channel."""

    values: tuple[Float[Array, " _"] | None, ...]
    kinds: tuple[str, ...] = eqx.field(static=True)

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        channels = clamped(straight(inputs[0].rgba(self.linear)))
        given = zip(self.kinds, channels, self.values, strict=True)
        mapped = [TRANSFERS[kind](x, values, canvas.xp) for kind, x, values in given]
        return Layer(premultiplied(canvas.xp.stack(mapped)), self.linear)

    @property
    def _fills(self) -> bool:
        if is_traced(values := self.values[3]):
            return True
        with np.errstate(all="ignore"):
            return bool(TRANSFERS[self.kinds[3]](np.zeros(1), np.asarray(values), np)[0] > 1e-6)


@stored_as("filter.composite")
class Composite(Step):
    """Each input onto those before it."""

    blend: str = eqx.field(static=True)

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        def onto(backdrop: Planes, source: Planes) -> Planes:
            return computed_once(BLENDS[self.blend](source, backdrop))

        return Layer(functools.reduce(onto, (x.rgba(self.linear) for x in inputs)), self.linear)

    def _reaches(self, canvas: Canvas, *inputs: Box) -> Box:
        if self.blend == "source-in":
            return overlap(canvas, *inputs)
        kept = {"source-out": inputs[1:], "source-atop": inputs[:1]}.get(self.blend, inputs)
        return hull(canvas, *kept)

    @property
    def _passes(self) -> int:
        return 4 if self.blend in BLEND_MODES else 1


@stored_as("filter.arithmetic")
class Arithmetic(Step):
    weights: Float[Array, "4"]

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        (a, b), k = (x.rgba(self.linear) for x in inputs), self.weights
        return Layer(valid(k[0] * a * b + k[1] * a + k[2] * b + k[3]), self.linear)

    @property
    def _fills(self) -> bool:
        return is_traced(self) or bool(np.asarray(self.weights)[3] > 0)
