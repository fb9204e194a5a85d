"""Textures made ready to be read one point at a time, as a sphere tracer reads them."""

import abc
from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

# (x, y) or (x, y, z).
Point = Float[Array, " dimensions"]
Normal = Callable[[], Float[Array, "3"]]
Rgba = Float[Array, "4"]

# Of red, green and blue, as in an SVG mask.
LUMINANCE_WEIGHTS = (0.2125, 0.7154, 0.0721)


class SamplerOptions(NamedTuple):
    """How a texture will be read."""

    dimensions: int
    # What a mapping puts in place of a bitmap's own spread along x and y, to close its seam.
    spreads: tuple[str | None, str | None] = (None, None)


class PointSampler(eqx.Module):
    """A texture with all that does not depend on the point worked out.

    Its leaves are all the arrays that it uses, and it needs nothing that a native loop lacks.
    """

    @abc.abstractmethod
    def shade(self, point: Point, normal: Normal) -> Rgba:
        """Premultiplied, so that a clear texel beside an edge keeps its derivative."""

    def color(self, point: Point, normal: Normal) -> Rgba:
        """Straight sRGB and alpha, not clipped. Only a texture that needs `normal` calls it."""
        shade = self.shade(point, normal)
        return with_alpha(shade[:3] / jnp.where(shade[3] == 0, 1, shade[3]), shade[3])


def with_alpha(color: Float[Array, "3"], alpha: Float[Array, ""]) -> Rgba:
    return jnp.concatenate([color, alpha[None]])


def as_shade(color: Rgba) -> Rgba:
    """Premultiplied, but not clipped."""
    return with_alpha(color[:3] * color[3], color[3])


def in_space(point: Point) -> Float[Array, "3"]:
    """The plane is the slice z = 0."""
    return point if len(point) == 3 else jnp.concatenate([point, jnp.zeros(1, point.dtype)])


def facing() -> Float[Array, "3"]:
    """The normal of that slice."""
    return jnp.array([0.0, 0.0, 1.0])


def luminance(shade: Rgba) -> Float[Array, ""]:
    """Written from green, so that a grey is exactly its own luminance."""
    red, green, blue, _ = shade
    return green + LUMINANCE_WEIGHTS[0] * (red - green) + LUMINANCE_WEIGHTS[2] * (blue - green)
