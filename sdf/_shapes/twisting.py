"""Twists and bends: space turned about an axis, by an angle that grows along a coordinate.

That stretches space, and more so further from the axis. So the field is divided by the stretch at
the edge of a cylinder around the shape's bounds, and past that edge it continues without turning.
"""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, leaf
from arraygfx._base.registry import stored_as
from arraygfx._core.vectors import Scalar, Vector, largest_component, length
from arraygfx._jax.kernels import clamp, fast_max, fast_min
from arraygfx.sdf._shapes.booleans import extents
from arraygfx.sdf._shapes.chain import wrapped
from arraygfx.sdf._shapes.distances import FARTHEST, hypot
from arraygfx.sdf._shapes.shape import (
    Boxes,
    Distortion,
    Operator,
    Recipe,
    Sample,
    Shape,
    parameter,
    shape_method,
    static,
)

# The edge is this much further out than the bounds, so that no surface lies on it.
_CLEARANCE = 1.01


@stored_as("sdf.twist")
class Twist(Recipe):
    shape: Shape
    rate: Float[Array, "..."] = parameter()

    _axes: ClassVar[tuple[int, int]] = 1, 1  # the axis of the turn, and that of its growth

    def _prepared(self) -> Shape:
        radius = bounding_radius(extents(self.shape), self._axes[0])
        return Wound(self.shape, self.rate, radius, *self._axes)

    def _distorted(self, of_parts: Distortion) -> Distortion:
        return of_parts._replace(is_divided=True)


@stored_as("sdf.bend")
class Bend(Twist):
    _axes: ClassVar[tuple[int, int]] = 2, 0


def bounding_radius(bounds: Float[Array, "... 2 3"], axis: int) -> Float[Array, "..."]:
    """The radius of a cylinder about `axis` that holds `bounds`."""
    extent = jnp.delete(largest_component(jnp.abs(bounds).mT), axis, axis=-1)
    is_bounded = jnp.isfinite(extent).all(axis=-1)
    radius = _CLEARANCE * length(jnp.where(is_bounded[..., None], extent, 1))
    return jnp.where(is_bounded, radius, jnp.inf)


class Wound(Operator):
    """A prepared twist or bend."""

    rate: Float[Array, "..."] = parameter()
    radius: Float[Array, "..."] = parameter()  # of the edge, from the axis; infinite if it has none
    axis: int = static()
    along: int = static()

    def _stretch(self, radius: Scalar) -> Scalar:
        """The most that the turning lengthens a step, within `radius` of the axis."""
        shear = jnp.abs(self.rate) * radius
        # A twist shears at right angles to the way that its angle grows. A bend need not.
        return shear / 2 + jnp.sqrt(1 + shear**2 / 4) if self.along == self.axis else 1 + shear

    @property
    def _divisor(self) -> Scalar:
        """What the field is divided by, within the edge."""
        return self._stretch(jnp.where(self.radius < jnp.inf, self.radius, 0))

    def _unturned(self, point: Vector) -> Vector:
        angle = self.rate * point[self.along]
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        height, u, v = jnp.roll(point, -self.axis)
        return jnp.roll(jnp.stack([height, cos * u + sin * v, cos * v - sin * u]), self.axis)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        is_around, is_bounded = np.arange(3) != self.axis, self.radius < jnp.inf
        radial = length(jnp.where(is_around, point, 0))
        is_past = radial > self.radius
        radius = jnp.where(is_bounded, self.radius, radial)
        point = jnp.where(is_around & is_past, point * (radius / fast_max(radial, radius)), point)
        value, surface = self.shape._sample(self._unturned(point), painted)
        stretch = self._stretch(radius)
        within = fast_min(value, FARTHEST) / stretch
        bounded = jnp.where(is_past, hypot(radial - radius, fast_max(within, 0)), within)
        # With no edge, the divisor is the point's own. Its slope adds to the field's, by less
        # than the 1 takes off, provided that the value is no more than a radian's length.
        radian = 1 / fast_max(jnp.abs(self.rate), FARTHEST**-0.5)
        endless = clamp(value, -radian, radian) / (stretch + 1)
        return Sample(jnp.where(is_bounded, bounded, endless), surface)

    def _boxes(self, level: Scalar) -> Boxes:
        is_bounded, sides = self.radius < jnp.inf, jnp.array([[[-1.0], [1.0]]])
        boxes = self.shape._boxes(level * self._divisor)
        # An unbounded twist's field fades far from the axis, at any height.
        boxes = jnp.where(is_bounded | (level <= 0), boxes, sides * jnp.inf)
        return jnp.where(np.arange(3) == self.axis, boxes, sides * (self.radius + level))


@shape_method
def twist(shape: Shape, rate: Numbers) -> Shape:
    return wrapped(Twist, shape, "rate", leaf(rate, "rate"))


@shape_method
def bend(shape: Shape, rate: Numbers) -> Shape:
    return wrapped(Bend, shape, "rate", leaf(rate, "rate"))
