"""Shapes made from others: moved, turned, scaled, mirrored, grown, hollowed and mixed."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._arguments import (
    Numbers,
    broadcast_things,
    coordinates,
    instance,
    is_traced,
    leaf,
    positive,
    vector,
)
from arraygfx._kernel import clamp, most
from arraygfx._vectors import Scalar, Vector, dot, rotation, unit
from arraygfx.sdf._booleans import fewer
from arraygfx.sdf._chain import over
from arraygfx.sdf._distances import LEAST_LENGTH, reflected
from arraygfx.sdf._primitives import centered_box, custom
from arraygfx.sdf._shape import (
    Boxes,
    Distortion,
    Operator,
    Recipe,
    Sample,
    Shape,
    distance,
    parameter,
)
from arraygfx.sdf._surface import mixed


def nonzero(factor: Array) -> Array:
    return jnp.where(jnp.abs(factor) < LEAST_LENGTH, LEAST_LENGTH, factor)


def _scaled(boxes: Float[Array, "boxes 2 *axes"], factor: Array) -> Float[Array, "boxes 2 *axes"]:
    """Lowest and highest values, times `factor`. An infinite one gives no NaN, nor its gradient."""
    ends = jnp.where(factor < 0, boxes[:, ::-1], boxes)
    is_finite, endless = jnp.isfinite(ends), jnp.where(factor < 0, -ends, ends)
    finite = factor * jnp.where(is_finite, ends, 0)
    return jnp.where(is_finite | (factor == 0), finite, endless)


def mapped(boxes: Boxes, matrix: Float[Array, "3 3"]) -> Boxes:
    return dot(_scaled(boxes[:, :, None], matrix[None, None]), jnp.ones((1, 1, 1, 3)))


class Translate(Operator):
    offset: Float[Array, "... 3"] = parameter(1)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self.shape._sample(point - self.offset, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(level) + self.offset[None, None]


class Rotate(Recipe):
    shape: Shape
    angle: Float[Array, "..."] = parameter()
    axis: Float[Array, "... 3"] = parameter(1)

    def _prepared(self) -> Shape:
        matrices = jnp.vectorize(rotation, signature="(),(3)->(3,3)")(self.angle, self.axis)
        return _Turned(self.shape, matrices)


class _Turned(Operator):
    matrix: Float[Array, "... 3 3"] = parameter(2)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self.shape._sample(dot(self.matrix.T, point[None]), painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return mapped(self.shape._boxes(level), self.matrix)


class Scale(Operator):
    factor: Float[Array, "..."] = parameter()

    @property
    def _factor(self) -> Scalar:
        return nonzero(self.factor)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        distance, surface = self.shape._sample(point * (1 / self._factor), painted)
        return Sample(distance * jnp.abs(self._factor), surface)

    def _boxes(self, level: Scalar) -> Boxes:
        return _scaled(self.shape._boxes(level / jnp.abs(self._factor)), self._factor)


class Stretch(Operator):
    factors: Float[Array, "... 3"] = parameter(1)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        factors = nonzero(self.factors)
        distance, surface = self.shape._sample(point * (1 / factors), painted)
        return Sample(distance * jnp.abs(factors).min(), surface)

    def _boxes(self, level: Scalar) -> Boxes:
        factors = nonzero(self.factors)
        return _scaled(self.shape._boxes(level / jnp.abs(factors).min()), factors[None, None])

    def _distorted(self, of_parts: Distortion) -> Distortion:
        return of_parts.stretched(self.factors)


class Gain(Operator):
    """The same surface, with its field times a `gain` above zero."""

    gain: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        distance, surface = self.shape._sample(point, painted)
        return Sample(distance * self.gain, surface)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(level / self.gain)

    def _distorted(self, of_parts: Distortion) -> Distortion:
        return Distortion()  # `to_size` has seen to it


class Mirror(Operator):
    side: Float[Array, "... 3"] = parameter(1)  # points to the half that is kept

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self.shape._sample(reflected(point, unit(self.side)), painted)

    def _boxes(self, level: Scalar) -> Boxes:
        boxes, normal = self.shape._boxes(level), unit(self.side)
        images = mapped(boxes, jnp.eye(3) - 2 * normal[:, None] * normal[None])
        return fewer(jnp.concatenate([boxes, images]))


class Elongate(Operator):
    size: Float[Array, "... 3"] = parameter(1)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        half = most(self.size / 2, 0)
        # Not `clamp`, which would lose the slope at 0 along an axis that is not pulled apart.
        moved = jnp.where(point < 0, point + half, point - half)
        return self.shape._sample(jnp.where(jnp.abs(point) < half, 0, moved), painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(level) + centered_box(self.size / 2)


class Round(Operator):
    radius: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        distance, surface = self.shape._sample(point, painted)
        return Sample(distance - self.radius, surface)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(jnp.maximum(level + self.radius, 0))


class Shell(Shape):
    shape: Shape
    thickness: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        distance, surface = self.shape._sample(point, painted)
        return Sample(jnp.abs(distance) - self.thickness / 2, surface)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(jnp.maximum(level + self.thickness / 2, 0))


class Displace(Operator):
    height: Shape  # the user's function, as a field
    # Promises about that function, not parameters of it, so a fit must not move them.
    amplitude: Scalar
    lipschitz: Scalar

    def _sample(self, point: Vector, painted: bool) -> Sample:
        amplitude, lipschitz = lax.stop_gradient((self.amplitude, self.lipschitz))
        base, surface = self.shape._sample(point, painted)
        height = clamp(distance(self.height, point), -amplitude, amplitude)
        # Far off, the way to the highest that the surface could be is the longer step.
        return Sample(most((base - height) / (1 + lipschitz), base - amplitude), surface)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(level + lax.stop_gradient(self.amplitude))

    def _distorted(self, of_parts: Distortion) -> Distortion:
        return of_parts._replace(is_divided=True)


class Morph(Shape):
    first: Shape
    second: Shape
    share: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        a, b = (shape._sample(point, painted) for shape in (self.first, self.second))
        share = clamp(self.share, 0, 1)
        distance = (1 - share) * a.distance + share * b.distance
        return Sample(distance, mixed(a.surface, b.surface, share))

    def _boxes(self, level: Scalar) -> Boxes:
        return fewer(jnp.concatenate([self.first._boxes(level), self.second._boxes(level)]))


def translate(shape: Shape, offset: Numbers) -> Shape:
    return shape._wrapped(Translate, "offset", vector(offset, "offset", 3), rank=1)


def rotate(shape: Shape, angle: Numbers, axis: Numbers) -> Shape:
    angles, axes = leaf(angle, "angle"), _direction(axis, "axis")
    broadcast_things(shape=shape._things, angle=angles.shape, axis=axes.shape[:-1])
    return over(Rotate, shape, angles, axes)


def mirror(shape: Shape, normal: Numbers) -> Shape:
    return shape._wrapped(Mirror, "normal", _direction(normal, "normal"), rank=1)


def displace(
    shape: Shape,
    function: Callable[..., Scalar],
    params: tuple[Any, ...],
    amplitude: Numbers,
    lipschitz: Numbers,
) -> Shape:
    promises = positive(amplitude, "amplitude"), positive(lipschitz, "lipschitz")
    return over(Displace, shape, custom(function, *params), *promises)


def morph(shape: Shape, other: Shape, share: Numbers) -> Shape:
    instance(other, "other", Shape, "a shape")
    shares = leaf(share, "share")
    broadcast_things(shape=shape._things, other=other._things, share=shares.shape)
    return over(Morph, shape, other, shares)


def _direction(value: Numbers, name: str) -> Float[Array, "... 3"]:
    directions = coordinates(value, name, 3)
    if not is_traced(value) and not np.any(value, axis=-1).all():
        raise ValueError(f"{name} must have a direction, got (0, 0, 0)")
    return directions
