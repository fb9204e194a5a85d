"""Steps that light an image's alpha as a height map, by Phong's model."""

from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import float_dtype
from arraygfx._base.arrays import array_module
from arraygfx._base.registry import stored_as
from arraygfx._core.color import to_linear
from arraygfx.raster._filters.canvas import Box, Canvas, Plane, Planes
from arraygfx.raster._filters.colors import power
from arraygfx.raster._filters.layer import Layer, clamped, joined
from arraygfx.raster._filters.spatial import Aligned
from arraygfx.raster._filters.step import around

# x, y and z, which points at the viewer; the last two axes are the canvas's, or have length 1.
Vectors = Float[Any, "3 #height #width"]

_TO_VIEWER = np.array([0, 0, 1], np.float32)[:, None, None]


def _length(vectors: Vectors) -> Plane:
    return ((vectors**2).sum(0) + 1e-20) ** 0.5


def _cosine(a: Vectors, b: Vectors) -> Plane:
    """Of the angle between them; 0 past a right angle."""
    return clamped((a * b).sum(0) / (_length(a) * _length(b)))


class Light(eqx.Module):
    """A light for `Filter.diffuse` and `Filter.specular`."""

    color: Float[Array, "4"]

    def _at(self, canvas: Canvas, height: Plane) -> tuple[Vectors, Any]:
        """The vector from each point of the surface to the light, and the share that arrives."""
        raise NotImplementedError


@stored_as("filter.distant_light")
class DistantLight(Light):
    azimuth: Float[Array, ""]
    elevation: Float[Array, ""]

    def _at(self, canvas: Canvas, height: Plane) -> tuple[Vectors, Any]:
        xp = canvas.xp
        level, up = xp.cos(self.elevation), xp.sin(self.elevation)
        towards = xp.stack([level * xp.cos(self.azimuth), level * xp.sin(self.azimuth), up])
        return towards[:, None, None], 1


@stored_as("filter.point_light")
class PointLight(Light):
    position: Float[Array, "3"]

    def _at(self, canvas: Canvas, height: Plane) -> tuple[Vectors, Any]:
        x, y = canvas.points(self.position[:2])
        return canvas.xp.stack([-x, -y, self.position[2] - height]), 1


@stored_as("filter.spot_light")
class SpotLight(PointLight):
    target: Float[Array, "3"]
    exponent: Float[Array, ""]
    angle: Float[Array, ""] | None

    def _at(self, canvas: Canvas, height: Plane) -> tuple[Vectors, Any]:
        xp, (towards, _) = canvas.xp, PointLight._at(self, canvas, height)
        cosine = _cosine(towards, (self.position - self.target)[:, None, None])
        share = power(cosine, self.exponent) * (cosine > 0)
        if self.angle is None:
            return towards, share
        # The cone's edge is a pixel wide, so that it is smooth and has a derivative.
        pixel = abs(xp.sin(self.angle)) / (_length(towards) * canvas.scale.min()) + 1e-6
        return towards, share * clamped((cosine - xp.cos(self.angle)) / pixel + 0.5)


class Lighting(Aligned):
    light: Light
    height: Float[Array, ""]  # of the surface, where alpha is 1
    strength: Float[Array, ""]
    spacing: Float[Array, "2"] | None

    def _normals(self, canvas: Canvas, alpha: Planes) -> Vectors:
        """From Sobel's operator, with one-sided differences at the region's edges."""
        xp, spacing = canvas.xp, canvas.spacing(self.spacing)

        def neighbors(planes: Planes, axis: int) -> tuple[Planes, Planes, Any]:
            first, last = canvas.limits(canvas.region)[:, axis]
            steps = np.array([[-1], [1]], np.float32) * spacing[axis]
            at = xp.clip(canvas.indices(axis) + steps, first, last)
            before, after = (canvas.read(planes, axis, x, "duplicate") for x in at)
            taps = xp.maximum((at[1] - at[0]) / (spacing[axis] + 1e-20), 1)
            return before, after, taps[:, None] if axis else taps

        def tilt(axis: int) -> Planes:
            before, after, _ = neighbors(alpha, 1 - axis)
            before, after, taps = neighbors((before + 2 * alpha + after) / 4, axis)
            return self.height * 2 * (before - after) / taps

        return xp.concatenate([tilt(0), tilt(1), xp.ones_like(alpha)])

    def _lit(self, canvas: Canvas, alpha: Planes) -> Planes:
        towards, share = self.light._at(canvas, self.height * alpha[0])
        color = self.light.color[:3, None, None]
        color = to_linear(color) if self.linear else color
        reflected = self._reflected(self._normals(canvas, alpha), towards)
        return clamped(self.strength * share * reflected * color)

    def _reflected(self, normals: Vectors, towards: Vectors) -> Plane:
        raise NotImplementedError

    def _travel(self, canvas: Canvas) -> Box:
        return around(canvas.spacing(self.spacing).astype(float_dtype()))

    @property
    def _fills(self) -> bool:
        return True

    @property
    def _passes(self) -> int:
        return 8


@stored_as("filter.diffuse")
class Diffuse(Lighting):
    def _reflected(self, normals: Vectors, towards: Vectors) -> Plane:
        return _cosine(normals, towards)

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        alpha = inputs[0].alpha
        return Layer(joined(self._lit(canvas, alpha), canvas.xp.ones_like(alpha)), self.linear)


@stored_as("filter.specular")
class Specular(Lighting):
    exponent: Float[Array, ""]

    def _reflected(self, normals: Vectors, towards: Vectors) -> Plane:
        return power(_cosine(normals, towards / _length(towards) + _TO_VIEWER), self.exponent)

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        colors = self._lit(canvas, inputs[0].alpha)
        return Layer(
            joined(colors, array_module(colors).max(colors, 0, keepdims=True)), self.linear
        )
