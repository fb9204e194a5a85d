"""Cylinders and capsules. A table draws them all with the rows of `Cylinder` and `Capsule`."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, broadcast_batches, coordinates, leaf
from arraygfx._base.registry import stored_as
from arraygfx._compiling.programs import program
from arraygfx._core.nodes import unchecked
from arraygfx._core.vectors import Scalar, Vector, length, unit
from arraygfx._jax.kernels import clamp, fast_max, fast_min
from arraygfx.sdf._shapes.composite import Composite
from arraygfx.sdf._shapes.curved import Capsule, Cylinder, column
from arraygfx.sdf._shapes.operators import Round, Translate
from arraygfx.sdf._shapes.orienting import half_turned
from arraygfx.sdf._shapes.primitives import from_arguments
from arraygfx.sdf._shapes.shape import Boxes, Sample, Shape, parameter

_UP = np.array([0, 1, 0], np.float32)


@stored_as("sdf.endless_cylinder")
class EndlessCylinder(Shape):
    radius: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return Sample(length(point[::2]) - self.radius)

    def _boxes(self, level: Scalar) -> Boxes:
        return column(self.radius, jnp.full_like(self.radius, jnp.inf), level)


@stored_as("sdf.rounded_cylinder")
class RoundedCylinder(Composite):
    radius: Float[Array, "..."] = parameter()
    height: Float[Array, "..."] = parameter()
    rounding: Float[Array, "..."] = parameter()

    def _composed(self) -> Shape:
        radius, height, rounding = _inset(self.radius, self.height, self.rounding)
        return unchecked(Round, unchecked(Cylinder, radius, height), rounding)


@program
def _inset(*given: Array) -> tuple[Array, Array, Array]:
    """The radius and height of the cylinder that is grown, and the rounding that fits."""
    radius, height, rounding = jnp.broadcast_arrays(*given)
    rounding = clamp(rounding, 0, fast_max(fast_min(radius, height / 2), 0))
    return radius - rounding, height - 2 * rounding, rounding


@stored_as("sdf.capsule_between")
class CapsuleBetween(Composite):
    start: Float[Array, "... 3"] = parameter(1)
    end: Float[Array, "... 3"] = parameter(1)
    radius: Float[Array, "..."] = parameter()

    def _composed(self) -> Shape:
        middle, bisector, span = _placement(self.start, self.end)
        capsule = unchecked(Capsule, self.radius, span)
        return unchecked(Translate, half_turned(capsule, bisector), middle)


@program
def _placement(*ends: Array) -> tuple[Array, Array, Array]:
    """A segment's middle; the axis of a half turn that lays y along it, either way; its length."""
    start, end = jnp.broadcast_arrays(*ends)
    along = unit(end - start)
    bisector = jnp.where(along[..., 1:2] < 0, -along, along) + jnp.broadcast_to(_UP, along.shape)
    return (start + end) / 2, bisector, length(end - start)


def cylinder(radius: Numbers, height: Numbers = None) -> Shape:
    """A cylinder around the y axis, from `-height / 2` to `height / 2`. None is endless."""
    if height is None:
        return from_arguments(EndlessCylinder, radius=radius)
    return from_arguments(Cylinder, radius=radius, height=height)


def rounded_cylinder(radius: Numbers, height: Numbers, rounding: Numbers) -> Shape:
    """A cylinder whose two rims are rounded off, to a radius of `rounding`."""
    return from_arguments(RoundedCylinder, radius=radius, height=height, rounding=rounding)


def capsule_between(start: Numbers, end: Numbers, radius: Numbers) -> Shape:
    """Everything within `radius` of the straight line from the point `start` to the point `end`."""
    start, end = coordinates(start, "start", 3), coordinates(end, "end", 3)
    radius = leaf(radius, "radius")
    broadcast_batches(start=start.shape[:-1], end=end.shape[:-1], radius=radius.shape)
    return CapsuleBetween(start, end, radius)
