"""Shapes made from others: moved, turned, scaled, mirrored, grown, hollowed and mixed."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import (
    Numbers,
    broadcast_batches,
    check_type,
    direction,
    floats,
    leaf,
    positive,
    vector,
)
from arraygfx._base.registry import stored_as
from arraygfx._base.warnings import warn
from arraygfx._core.vectors import Scalar, Vector, dot, rotation, unit
from arraygfx._jax.kernels import clamp, fast_max
from arraygfx.sdf._shapes.booleans import merged_if_many
from arraygfx.sdf._shapes.chain import node_over, wrapped
from arraygfx.sdf._shapes.distances import MIN_LENGTH, reflected
from arraygfx.sdf._shapes.primitives import centered_box, custom
from arraygfx.sdf._shapes.shape import (
    Boxes,
    Distortion,
    Operator,
    Recipe,
    Sample,
    Shape,
    distance,
    parameter,
    shape_method,
)
from arraygfx.sdf._shapes.surface import mixed

# A wall or a rounding that is out by more than this factor is worth a warning.
_MAX_UNEVENNESS = 1.1


def nonzero(factor: Array) -> Array:
    return jnp.where(jnp.abs(factor) < MIN_LENGTH, MIN_LENGTH, factor)


def _scaled(boxes: Float[Array, "boxes 2 *axes"], factor: Array) -> Float[Array, "boxes 2 *axes"]:
    """Intervals times `factor`. An infinite end gives no NaN, in the value or its gradient."""
    ends = jnp.where(factor < 0, boxes[:, ::-1], boxes)
    is_finite, endless = jnp.isfinite(ends), jnp.where(factor < 0, -ends, ends)
    finite = factor * jnp.where(is_finite, ends, 0)
    return jnp.where(is_finite | (factor == 0), finite, endless)


def mapped_boxes(boxes: Boxes, matrix: Float[Array, "3 3"]) -> Boxes:
    return dot(_scaled(boxes[:, :, None], matrix[None, None]), jnp.ones((1, 1, 1, 3)))


@stored_as("sdf.translate")
class Translate(Operator):
    offset: Float[Array, "... 3"] = parameter(1)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self.shape._sample(point - self.offset, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(level) + self.offset[None, None]


@stored_as("sdf.rotate")
class Rotate(Recipe):
    shape: Shape
    angle: Float[Array, "..."] = parameter()
    axis: Float[Array, "... 3"] = parameter(1)

    def _prepared(self) -> Shape:
        matrices = jnp.vectorize(rotation, signature="(),(3)->(3,3)")(self.angle, self.axis)
        return RotationMatrix(self.shape, matrices)


class RotationMatrix(Operator):
    matrix: Float[Array, "... 3 3"] = parameter(2)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self.shape._sample(dot(self.matrix.T, point[None]), painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return mapped_boxes(self.shape._boxes(level), self.matrix)


@stored_as("sdf.scale")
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


@stored_as("sdf.stretch")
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
        return Distortion()  # `with_true_lengths` has already corrected it


@stored_as("sdf.mirror")
class Mirror(Operator):
    side: Float[Array, "... 3"] = parameter(1)  # points to the half that is kept

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self.shape._sample(reflected(point, unit(self.side)), painted)

    def _boxes(self, level: Scalar) -> Boxes:
        boxes, normal = self.shape._boxes(level), unit(self.side)
        images = mapped_boxes(boxes, jnp.eye(3) - 2 * normal[:, None] * normal[None])
        return merged_if_many(jnp.concatenate([boxes, images]))


@stored_as("sdf.elongate")
class Elongate(Operator):
    size: Float[Array, "... 3"] = parameter(1)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        half = fast_max(self.size / 2, 0)
        # Not `clamp`, which would lose the slope at 0 along an axis that is not pulled apart.
        moved = jnp.where(point < 0, point + half, point - half)
        return self.shape._sample(jnp.where(jnp.abs(point) < half, 0, moved), painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(level) + centered_box(self.size / 2)


@stored_as("sdf.round")
class Round(Operator):
    radius: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        distance, surface = self.shape._sample(point, painted)
        return Sample(distance - self.radius, surface)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(jnp.maximum(level + self.radius, 0))


@stored_as("sdf.shell")
class Shell(Shape):
    shape: Shape
    thickness: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        distance, surface = self.shape._sample(point, painted)
        return Sample(jnp.abs(distance) - self.thickness / 2, surface)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(jnp.maximum(level + self.thickness / 2, 0))


@stored_as("sdf.displace")
class Displace(Operator):
    height: Shape  # the user's function, as a field
    # These describe that function and are not parameters of it, so a fit must not move them.
    amplitude: Scalar
    lipschitz: Scalar

    def _sample(self, point: Vector, painted: bool) -> Sample:
        amplitude, lipschitz = lax.stop_gradient((self.amplitude, self.lipschitz))
        base, surface = self.shape._sample(point, painted)
        height = clamp(distance(self.height, point), -amplitude, amplitude)
        # Far away, the distance to the highest possible surface is the longer step.
        return Sample(fast_max((base - height) / (1 + lipschitz), base - amplitude), surface)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(level + lax.stop_gradient(self.amplitude))

    def _distorted(self, of_parts: Distortion) -> Distortion:
        return of_parts._replace(is_divided=True)


@stored_as("sdf.morph")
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
        boxes = [shape._boxes(level) for shape in (self.first, self.second)]
        return merged_if_many(jnp.concatenate(boxes))


@shape_method
def translate(shape: Shape, offset: Numbers) -> Shape:
    return wrapped(Translate, shape, "offset", vector(offset, "offset", 3), rank=1)


def about(center: Numbers, shape: Shape, change: Callable[[Shape], Shape]) -> Shape:
    """`change`, with `center` in place of the origin."""
    if center is None:
        return change(shape)
    there = vector(center, "center", 3)
    back = leaf(-floats(there, "center"), "center")
    changed = change(wrapped(Translate, shape, "center", back, rank=1))
    return wrapped(Translate, changed, "center", there, rank=1)


@shape_method
def rotate(shape: Shape, angle: Numbers, axis: Numbers, center: Numbers) -> Shape:
    angles, axes = leaf(angle, "angle"), direction(axis, "axis")

    def turned(shape: Shape) -> Shape:
        broadcast_batches(shape=shape._batch_shape, angle=angles.shape, axis=axes.shape[:-1])
        return node_over(Rotate, shape, angles, axes)

    return about(center, shape, turned)


@shape_method
def scale(shape: Shape, factor: Numbers, center: Numbers) -> Shape:
    return about(center, shape, lambda x: wrapped(Scale, x, "factor", leaf(factor, "factor")))


@shape_method
def stretch(shape: Shape, factors: Numbers, center: Numbers) -> Shape:
    factors = vector(factors, "factors", 3)
    return about(center, shape, lambda x: wrapped(Stretch, x, "factors", factors, rank=1))


@shape_method
def mirror(shape: Shape, normal: Numbers, center: Numbers) -> Shape:
    normal = direction(normal, "normal")
    return about(center, shape, lambda x: wrapped(Mirror, x, "normal", normal, rank=1))


@shape_method
def elongate(shape: Shape, size: Numbers) -> Shape:
    return wrapped(Elongate, shape, "size", vector(size, "size", 3), rank=1)


@shape_method
def rounded(shape: Shape, radius: Numbers) -> Shape:
    _warn_if_uneven(shape, "round")
    return wrapped(Round, shape, "radius", leaf(radius, "radius"))


@shape_method
def shell(shape: Shape, thickness: Numbers) -> Shape:
    _warn_if_uneven(shape, "shell")
    return wrapped(Shell, shape, "thickness", leaf(thickness, "thickness"))


@shape_method
def displace(
    shape: Shape,
    function: Callable[..., Scalar],
    params: tuple[Any, ...],
    amplitude: Numbers,
    lipschitz: Numbers,
) -> Shape:
    limits = positive(amplitude, "amplitude"), positive(lipschitz, "lipschitz")
    return node_over(Displace, shape, custom(function, *params), *limits)


@shape_method
def morph(shape: Shape, other: Shape, share: Numbers) -> Shape:
    check_type(other, "other", Shape, "a shape")
    shares = leaf(share, "share")
    broadcast_batches(shape=shape._batch_shape, other=other._batch_shape, share=shares.shape)
    return node_over(Morph, shape, other, shares)


def _warn_if_uneven(shape: Shape, name: str) -> None:
    if (ratio := shape._extent.distortion.unevenness) > _MAX_UNEVENNESS:
        warn(
            f"{name} after stretch or ellipsoid is stretched too, to {ratio:.3g} times its "
            f"size along the longest axis. To ask for that, put {name} before stretch. For an "
            "even wall, cut a smaller shape from a larger one"
        )
