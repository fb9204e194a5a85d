"""Perlin noise, with the random numbers that SVG prescribes, so that all renderers agree."""

import functools
from collections.abc import Iterator
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, Int

from arraygfx._base.arguments import float_dtype
from arraygfx._base.registry import stored_as
from arraygfx.raster._filters.canvas import Canvas, Plane, Planes, Region, computed_once
from arraygfx.raster._filters.layer import Layer, premultiplied
from arraygfx.raster._filters.step import Step

# All later octaves together change a colour by less than a step of 8 bits.
MAX_OCTAVES = 10
_PERIOD = 256
# Park and Miller's minimal standard generator.
_MODULUS, _MULTIPLIER = 2**31 - 1, 16807


def _random(seed: int) -> Iterator[int]:
    state = -seed % (_MODULUS - 1) + 1 if seed <= 0 else min(seed, _MODULUS - 1)
    while True:
        yield (state := state * _MULTIPLIER % _MODULUS)


@functools.lru_cache(maxsize=256)
def _lattice(seed: int) -> tuple[Int[np.ndarray, "256"], Float[np.ndarray, "2 4 256"]]:
    """A permutation; and for each channel, the unit gradient at each permuted index."""
    numbers = _random(seed)
    drawn = np.fromiter(numbers, int, 4 * _PERIOD * 2).reshape(4, _PERIOD, 2)
    vectors = np.moveaxis(drawn % (2 * _PERIOD) - _PERIOD, -1, 0)
    order = np.arange(_PERIOD, dtype=np.int32)
    for i in range(_PERIOD - 1, 0, -1):
        j = next(numbers) % _PERIOD
        order[i], order[j] = order[j], order[i]
    return order, (vectors / np.maximum(np.hypot(*vectors), 1))[..., order]


@stored_as("filter.turbulence")
class Turbulence(Step):
    frequency: Float[Array, "2"]
    octaves: int = eqx.field(static=True)
    seed: int = eqx.field(static=True)
    is_fractal: bool = eqx.field(static=True)
    tile: Region | None = eqx.field(static=True)  # whose opposite sides are to match

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        xp, frequency, points = canvas.xp, self.frequency, canvas.points()
        if self.tile:
            corner, size = np.reshape(self.tile, (2, 2)).astype(float_dtype())
            # The whole number of cells to a tile that changes the frequency by the least factor.
            low, high = xp.floor(size * frequency), xp.ceil(size * frequency)
            cells = xp.where((size * frequency) ** 2 < low * high, low, high)
            frequency = cells / xp.maximum(size, 1e-20)
            end = xp.floor(corner * frequency) + cells
        total: Any = xp.zeros((4, *canvas.size[::-1]), float_dtype())
        for zoom in (2**i for i in range(self.octaves)):
            wraps = zip(end * zoom, cells * zoom, strict=True) if self.tile else (None, None)
            given = zip(points, frequency * zoom, wraps, strict=True)
            noise = self._noise(canvas, *(_corners(xp, x * k, wrap) for x, k, wrap in given))
            total = computed_once(total + (noise if self.is_fractal else abs(noise)) / zoom)
        return Layer(premultiplied((total + 1) / 2 if self.is_fractal else total), self.linear)

    def _noise(self, canvas: Canvas, across: Any, down: Any) -> Planes:
        order, gradients = _lattice(self.seed)
        gradients, total = gradients.astype(float_dtype()), 0
        for column, x, x_weight in across:
            hashed = canvas.take(order, 0, column)
            for row, y, y_weight in down:
                along_x, along_y = canvas.take(gradients, 0, (hashed + row) & (_PERIOD - 1))
                weight = x_weight * y_weight
                total = total + along_x * (weight * x) + along_y * (weight * y)
        return total

    @property
    def _fills(self) -> bool:
        return True

    @property
    def _passes(self) -> int:
        return 2 + 6 * self.octaves


def _corners(xp: Any, x: Plane, wrap: Any) -> list[tuple[Any, Plane, Plane]]:
    """For the lattice line on each side of `x`: its index, the distance from it, and its weight."""
    below = xp.floor(x)
    t = x - below
    smooth, lines = t * t * (3 - 2 * t), [below, below + 1]
    if wrap:
        end, cells = wrap
        lines = [xp.where(line >= end, line - cells, line) for line in lines]
    first, second = (line.astype(np.int32) & (_PERIOD - 1) for line in lines)
    return [(first, t, 1 - smooth), (second, t - 1, smooth)]
