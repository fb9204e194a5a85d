"""Point samplers, which evaluate a texture at one point. `texture.py` says where they are used."""

import abc
from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._core.vectors import Scalar, Vector

# (x, y) or (x, y, z).
Point = Float[Array, " dimensions"]
Normal = Callable[[], Vector]  # lazy, since a normal is costly and most textures need none
Rgba = Float[Array, "4"]

# The weights of red, green and blue in an SVG mask.
LUMINANCE_WEIGHTS = (0.2125, 0.7154, 0.0721)


class SamplerOptions(NamedTuple):
    dimensions: int  # of the points: 2 or 3
    # Overrides of a bitmap's spread along x and y, with which a mapping closes its seam.
    spreads: tuple[str | None, str | None] = (None, None)


class PointSampler(eqx.Module):
    """A texture, with all work that is independent of the point done in advance.

    Every array that it uses must be a leaf. It runs in CPU kernels, so it may not scatter or sort.
    """

    @abc.abstractmethod
    def shade(self, point: Point, normal: Normal) -> Rgba:
        """The premultiplied colour, so that a clear texel beside an edge keeps its derivative."""

    def color(self, point: Point, normal: Normal) -> Rgba:
        """The straight sRGB colour and alpha, not clipped."""
        shade = self.shade(point, normal)
        return with_alpha(shade[:3] / jnp.where(shade[3] == 0, 1, shade[3]), shade[3])


def with_alpha(color: Float[Array, "3"], alpha: Scalar) -> Rgba:
    return jnp.concatenate([color, alpha[None]])


def premultiply_unclipped(color: Rgba) -> Rgba:
    """Premultiplies a straight colour without clipping it, unlike `premultiply`."""
    return with_alpha(color[:3] * color[3], color[3])


def to_3d(point: Point) -> Vector:
    """The point in 3D. A 2D point lies in the plane z = 0."""
    return point if len(point) == 3 else jnp.concatenate([point, jnp.zeros(1, point.dtype)])


def plane_normal() -> Vector:
    """The normal of the plane z = 0."""
    return jnp.array([0.0, 0.0, 1.0])


def luminance(shade: Rgba) -> Scalar:
    """Computed relative to green, so that the luminance of a grey is exact."""
    red, green, blue, _ = shade
    return green + LUMINANCE_WEIGHTS[0] * (red - green) + LUMINANCE_WEIGHTS[2] * (blue - green)
