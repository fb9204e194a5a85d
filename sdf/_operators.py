"""Shapes made from one other: moved, turned, scaled and rounded."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._arguments import Numbers, broadcast_things, coordinates, is_traced, leaf, vector
from arraygfx.sdf._shape import Boxes, Sample, Shape, parameter
from arraygfx.sdf._vectors import Scalar, Vector, dot, rotation

# A factor of zero is taken as this, which leaves a speck with a finite field.
_LEAST_SCALE = 1e-9


class Translate(Shape):
    shape: Shape
    offset: Float[Array, "... 3"] = parameter(1)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self.shape._sample(point - self.offset, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(level) + self.offset[None, None]


class Rotate(Shape):
    shape: Shape
    angle: Float[Array, "..."] = parameter()
    axis: Float[Array, "... 3"] = parameter(1)

    def _prepared(self) -> Shape:
        matrices = jnp.vectorize(rotation, signature="(),(3)->(3,3)")(self.angle, self.axis)
        return _Turned(self.shape, matrices)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self._prepared()._sample(point, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return self._prepared()._boxes(level)


class _Turned(Shape):
    shape: Shape
    matrix: Float[Array, "... 3 3"] = parameter(2)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self.shape._sample(dot(self.matrix.T, point[None]), painted)

    def _boxes(self, level: Scalar) -> Boxes:
        matrix = self.matrix[None, None]
        terms = jnp.where(matrix == 0, 0, matrix * self.shape._boxes(level)[:, :, None])
        extremes = jnp.minimum(terms[:, 0], terms[:, 1]), jnp.maximum(terms[:, 0], terms[:, 1])
        return dot(jnp.stack(extremes, axis=1), jnp.ones((1, 1, 1, 3)))


class Scale(Shape):
    shape: Shape
    factor: Float[Array, "..."] = parameter()

    @property
    def _factor(self) -> Scalar:
        return jnp.where(jnp.abs(self.factor) < _LEAST_SCALE, _LEAST_SCALE, self.factor)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        distance, surface = self.shape._sample(point * (1 / self._factor), painted)
        return Sample(distance * jnp.abs(self._factor), surface)

    def _boxes(self, level: Scalar) -> Boxes:
        boxes = self.shape._boxes(level / jnp.abs(self._factor)) * self._factor
        return jnp.where(self._factor < 0, boxes[:, ::-1], boxes)


class Round(Shape):
    shape: Shape
    radius: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        distance, surface = self.shape._sample(point, painted)
        return Sample(distance - self.radius, surface)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(jnp.maximum(level + self.radius, 0))


def translate(shape: Shape, offset: Numbers) -> Shape:
    return shape._wrapped(Translate, "offset", vector(offset, "offset", 3), rank=1)


def rotate(shape: Shape, angle: Numbers, axis: Numbers) -> Shape:
    angles, axes = leaf(angle, "angle"), coordinates(axis, "axis", 3)
    broadcast_things(shape=shape._things, angle=angles.shape, axis=axes.shape[:-1])
    if not is_traced(axis) and not np.any(axis, axis=-1).all():
        raise ValueError("axis must have a direction, got (0, 0, 0)")
    return Rotate(shape, angles, axes)
