"""Samples directions by the brightness of a sky or an environment."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._core.vectors import Scalar, Vector
from arraygfx._jax.kernels import clamp, fast_max, fusion_barrier, take
from arraygfx.sdf._lights.sky import Surround
from arraygfx.sdf._path_tracing.directions import TINY, on_circle
from arraygfx.sdf._path_tracing.sampler import Pair

# The most rows of the table, in which the sun's disc is then a cell or two. It is twice as wide.
_ROWS = 256


class SkyTable(NamedTuple):
    """A density that is constant in each cell of an equirectangular grid.

    It follows only the light above the mean, since a BSDF's own samples find the rest (Karlik et
    al. 2019).
    """

    rows: Float[Array, " rows+1"]  # the cumulative distribution of rows
    columns: Float[Array, "rows columns+1"]  # and of the columns of each
    heights: Float[Array, " rows+1"]  # of the rows' borders on the unit sphere, from 1 to -1
    densities: Float[Array, "rows columns"]  # in solid angle
    power: Scalar  # the integral of that light
    turn: Float[Array, "2"]  # the cosine and sine of its angle about y

    @staticmethod
    def of(light: Surround) -> "SkyTable":
        image, angle = lax.stop_gradient(light._radiance())
        bright = fast_max(image.mean(-1), 0)
        # A look-up is bilinear, so a texel's light reaches its neighbours.
        for axis, mode, most in (0, "edge", _ROWS), (1, "wrap", 2 * _ROWS):
            padded = jnp.pad(jnp.moveaxis(bright, axis, 0), ((1, 1), (0, 0)), mode)
            blurred = (padded[:-2] + 6 * padded[1:-1] + padded[2:]) / 8
            size = min(len(blurred), most)
            cells = np.arange(len(blurred)) * size // len(blurred)
            sums = jnp.zeros((size, blurred.shape[1])).at[cells].add(blurred)
            bright = jnp.moveaxis(sums / np.bincount(cells)[:, None].astype(sums.dtype), 0, axis)
        heights = jnp.cos(jnp.linspace(0, math.pi, len(bright) + 1))
        areas = -jnp.diff(heights)[:, None] * 2 * math.pi / bright.shape[1]
        excess = fast_max(bright - fusion_barrier((bright * areas).sum()) / (4 * math.pi), 0)
        columns, totals = _cumulative(excess * areas)
        rows, power = _cumulative(totals)
        densities = jnp.diff(rows)[:, None] * jnp.diff(columns) / areas
        turn = jnp.stack([jnp.cos(angle), jnp.sin(angle)])
        return SkyTable(rows, columns, heights, densities, power, turn)

    def sample(self, u: Pair) -> tuple[Vector, Scalar]:
        """A direction, and its density."""
        rows, columns = self.densities.shape
        row, down = _inverted(self.rows, jnp.zeros((), jnp.int32), rows, u[0])
        column, across = _inverted(self.columns.ravel(), row * (columns + 1), columns, u[1])
        y = (1 - down) * take(self.heights, row) + down * take(self.heights, row + 1)
        turns = (column.astype(y.dtype) + across) / columns
        z, minus_x = jnp.sqrt(fast_max(1 - y**2, TINY)) * on_circle(turns)
        cos, sin = self.turn
        direction = jnp.stack([sin * z - cos * minus_x, y, cos * z + sin * minus_x])
        return direction, take(self.densities.ravel(), row * columns + column)

    def density(self, direction: Vector) -> Scalar:
        (x, y, z), (cos, sin) = direction, self.turn
        polar = jnp.arctan2(jnp.sqrt(x**2 + z**2), y) / math.pi
        turns = jnp.arctan2(cos * x - sin * z, -(sin * x + cos * z)) / (2 * math.pi) + 0.5
        sizes = zip((polar, turns), self.densities.shape, strict=True)
        row, column = (clamp(x * size, 0, size - 1).astype(jnp.int32) for x, size in sizes)
        return take(self.densities.ravel(), row * self.densities.shape[1] + column)


def _cumulative(weights: Float[Array, "*lists n"]) -> tuple[Array, Float[Array, "*lists"]]:
    """Cumulative distributions that run from 0 to 1, and the totals."""
    sums = fusion_barrier(jnp.cumsum(weights, axis=-1))
    shares = sums / fast_max(sums[..., -1:], TINY)
    return jnp.concatenate([jnp.zeros_like(shares[..., :1]), shares], axis=-1), sums[..., -1]


def _inverted(table: Array, start: Array, cells: int, u: Scalar) -> tuple[Array, Scalar]:
    """By binary search: the cell of a distribution that holds `u`, and how far into it that is."""
    cell = jnp.zeros((), jnp.int32)
    for bit in reversed(range((cells - 1).bit_length())):
        further = jnp.minimum(cell + (1 << bit), cells - 1)
        cell = fusion_barrier(jnp.where(take(table, start + further) <= u, further, cell))
    low, high = take(table, start + cell), take(table, start + cell + 1)
    return cell, clamp((u - low) / fast_max(high - low, TINY), 0, 1)
