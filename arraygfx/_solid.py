"""Textures made ready to be read one point at a time, as a sphere tracer reads them."""

import abc
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._arguments import Numbers, leaf

if TYPE_CHECKING:
    from arraygfx._texture import Texture

# (x, y) or (x, y, z).
Point = Float[Array, " dimensions"]
Normal = Callable[[], Float[Array, "3"]]
Rgba = Float[Array, "4"]

# Of red, green and blue, as in an SVG mask.
LUMINANCE_WEIGHTS = (0.2125, 0.7154, 0.0721)


class Setting(NamedTuple):
    """How a texture will be read."""

    dimensions: int
    # What a mapping puts in place of a bitmap's own spread along x and y, to close its seam.
    spreads: tuple[str | None, str | None] = (None, None)


class Solid(eqx.Module):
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


def solid(texture: "Texture", dimensions: int = 3) -> Solid:
    """`texture`, ready for points of so many `dimensions`. This runs under `jit`."""
    check_single(texture, "a texture in 3D")
    return texture._solid(Setting(dimensions))


def check_single(texture: "Texture", name: str) -> None:
    if things := texture._things:
        raise ValueError(f"{name} must be one texture, got leading axes {things}")


def as_points(points: Numbers) -> Float[Array, "... dimensions"]:
    array = leaf(points, "points")
    if array.shape[-1:] not in ((2,), (3,)):
        raise ValueError(f"points must have a last axis of 2 or 3, got shape {array.shape}")
    return array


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
