"""Shapes with curved faces. The distance formulas are Inigo Quilez's, or follow from them."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, floats, is_traced, vector
from arraygfx._base.registry import stored_as
from arraygfx._core.vectors import Scalar, Vector, dot, length
from arraygfx._jax.kernels import clamp, fast_max
from arraygfx.sdf._shapes.distances import MIN_LENGTH, corner, hypot, meridian, trapezoid
from arraygfx.sdf._shapes.operators import Stretch
from arraygfx.sdf._shapes.primitives import Box, Sphere, Torus, centered_box, from_arguments
from arraygfx.sdf._shapes.shape import Boxes, Distortion, Primitive, Sample, Shape, hull, parameter

# The steepest that a gyroid's formula gets, per radian.
_GYROID_SLOPE = math.sqrt(3)


def column(radius: Scalar, height: Scalar, level: Scalar) -> Boxes:
    """The box of a shape that is centred on the origin, around the y axis."""
    return centered_box(fast_max(jnp.stack([radius, height / 2, radius]), 0) + level)


@stored_as("sdf.rounded_box")
class RoundedBox(Primitive):
    size: Float[Array, "... 3"] = parameter(1)
    radius: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        radius = clamp(self.radius, 0, fast_max(self.size.min() / 2, 0))
        return Sample(Box(self.size - 2 * radius)._sample(point, painted).distance - radius)

    def _boxes(self, level: Scalar) -> Boxes:
        return centered_box(self.size / 2 + level)


@stored_as("sdf.ellipsoid")
class Ellipsoid(Primitive):
    size: Float[Array, "... 3"] = parameter(1)

    @property
    def _ball(self) -> Shape:
        return Stretch(Sphere(jnp.full((), 0.5, self.size.dtype)), fast_max(self.size, 0))

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self._ball._sample(point, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return self._ball._boxes(level)

    def _distorted(self, of_parts: Distortion) -> Distortion:
        return of_parts.stretched(self.size)


@stored_as("sdf.cylinder")
class Cylinder(Primitive):
    radius: Float[Array, "..."] = parameter()
    height: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        half = jnp.stack([self.radius, self.height / 2])
        return Sample(corner(jnp.abs(meridian(point)) - half, jnp.abs(half).max()))

    def _boxes(self, level: Scalar) -> Boxes:
        return column(self.radius, self.height, level)


@stored_as("sdf.cone")
class Cone(Primitive):
    bottom: Float[Array, "..."] = parameter()
    height: Float[Array, "..."] = parameter()
    top: Float[Array, "..."] | None = parameter()  # None is a sharp tip, which a fit cannot blunt

    @property
    def _radii(self) -> Float[Array, "2"]:
        return fast_max(jnp.stack([self.bottom, 0 if self.top is None else self.top]), 0)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        bottom, top = self._radii
        return Sample(trapezoid(meridian(point), bottom, top, fast_max(self.height, MIN_LENGTH)))

    def _boxes(self, level: Scalar) -> Boxes:
        return column(self._radii.max(), self.height, level)


@stored_as("sdf.capsule")
class Capsule(Primitive):
    radius: Float[Array, "..."] = parameter()
    length: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return Sample(length(_shortened(point, self.length)) - self.radius)

    def _boxes(self, level: Scalar) -> Boxes:
        return column(jnp.zeros(()), self.length, self.radius + level)


@stored_as("sdf.round_cone")
class RoundCone(Primitive):
    bottom: Float[Array, "..."] = parameter()
    top: Float[Array, "..."] = parameter()
    length: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        # It is the union of all the spheres between its ends, so the field is the nearest one's.
        (radial, y), span = meridian(point), fast_max(self.length, MIN_LENGTH)
        sin = (self.bottom - self.top) / span
        has_side = jnp.abs(sin) < 1  # or else one end holds the other
        tan = sin / jnp.sqrt(jnp.where(has_side, 1 - sin**2, 1))
        share = clamp(jnp.where(has_side, (y - radial * tan) / span, -sin), -0.5, 0.5)
        radius = (self.bottom + self.top) / 2 + share * (self.top - self.bottom)
        return Sample(hypot(radial, y - share * span) - radius)

    def _boxes(self, level: Scalar) -> Boxes:
        end = fast_max(self.length, 0) * jnp.array([[[0, 0.5, 0]]])
        balls = centered_box(self.bottom + level) - end, centered_box(self.top + level) + end
        return hull(jnp.concatenate(balls))[None]


@stored_as("sdf.capped_torus")
class CappedTorus(Primitive):
    major: Float[Array, "..."] = parameter()
    minor: Float[Array, "..."] = parameter()
    angle: Float[Array, "..."] = parameter()

    @property
    def _arc(self) -> tuple[Scalar, Scalar, Scalar]:
        """Its radius, and the cosine and sine of half its angle."""
        half = clamp(self.angle / 2, 0, math.pi)
        return fast_max(self.major, 0), jnp.cos(half), jnp.sin(half)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        (major, cos, sin), (x, y, z), radial = self._arc, point, length(point[::2])
        to_end = hypot(x - major * cos, y, jnp.abs(z) - major * sin)
        return Sample(jnp.where(x < radial * cos, to_end, hypot(radial - major, y)) - self.minor)

    def _boxes(self, level: Scalar) -> Boxes:
        major, cos, sin = self._arc
        wide = jnp.where(cos < 0, 1, sin)
        arc = major * jnp.array([[[cos, 0, -wide], [1, 0, wide]]])
        return arc + centered_box(self.minor + level)


@stored_as("sdf.link")
class Link(Primitive):
    major: Float[Array, "..."] = parameter()
    minor: Float[Array, "..."] = parameter()
    length: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        x, y, z = _shortened(point, self.length)
        return Torus(self.major, self.minor)._sample(jnp.stack([x, z, y]), painted)

    def _boxes(self, level: Scalar) -> Boxes:
        wire = jnp.array([self.major, self.major + fast_max(self.length, 0) / 2, 0])
        return centered_box(fast_max(wire, 0) + self.minor + level)


@stored_as("sdf.gyroid")
class Gyroid(Primitive):
    period: Float[Array, "..."] = parameter()
    thickness: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        radian = fast_max(self.period, MIN_LENGTH) / (2 * math.pi)
        phase = point * (1 / radian)
        wave = dot(jnp.sin(phase), jnp.roll(jnp.cos(phase), -1))
        return Sample(jnp.abs(wave) * (radian / _GYROID_SLOPE) - self.thickness / 2)

    def _boxes(self, level: Scalar) -> Boxes:
        return centered_box(jnp.inf)


def _shortened(point: Vector, by: Scalar) -> Vector:
    """`point` in the upper half of space, once a layer around y = 0 is taken out."""
    return jnp.stack([point[0], fast_max(jnp.abs(point[1]) - fast_max(by, 0) / 2, 0), point[2]])


def rounded_box(size: Numbers, radius: Numbers) -> Shape:
    """A box of whole edge lengths `size`, whose edges are rounded off to `radius`."""
    return from_arguments(RoundedBox, size=size, radius=radius)


def ellipsoid(size: Numbers) -> Shape:
    """The ellipsoid that fills a box of whole edge lengths `size`. Its field is a lower bound."""
    return Ellipsoid(vector(size, "size", 3))


def cone(radius: Numbers, height: Numbers) -> Shape:
    """A cone with a base of `radius` at y = `-height / 2`, and its tip at `height / 2`."""
    return from_arguments(
        lambda radius, height: Cone(radius, height, None), radius=radius, height=height
    )


def capped_cone(bottom: Numbers, top: Numbers, height: Numbers) -> Shape:
    """A cone around the y axis with two flat ends, of radii `bottom` and `top`."""
    return from_arguments(Cone, bottom=bottom, top=top, height=height)


def capsule(radius: Numbers, length: Numbers) -> Shape:
    """A rod along y with round ends, whose centres are `length` apart."""
    return from_arguments(Capsule, radius=radius, length=length)


def round_cone(bottom: Numbers, top: Numbers, length: Numbers) -> Shape:
    """The hull of balls of radii `bottom` and `top`, whose centres are `length` apart along y."""
    return from_arguments(RoundCone, bottom=bottom, top=top, length=length)


def capped_torus(major: Numbers, minor: Numbers, angle: Numbers) -> Shape:
    """An arc of a torus around y, with round ends. It spans `angle`, with its middle on +x."""
    return from_arguments(CappedTorus, major=major, minor=minor, angle=angle)


def link(major: Numbers, minor: Numbers, length: Numbers) -> Shape:
    """A chain's link in the xy plane: two halves of a torus, `length` apart along y."""
    return from_arguments(Link, major=major, minor=minor, length=length)


def gyroid(period: Numbers, thickness: Numbers) -> Shape:
    """An endless wall along a gyroid, which repeats every `period`. Its field is a lower bound.

    A thin wall is from 1 to 1.23 times `thickness` thick. Cut a solid out of it with `&`.
    """
    if not is_traced(period) and not (floats(period, "period") > 0).all():
        raise ValueError(f"period must be above 0, got {period}")
    return from_arguments(Gyroid, period=period, thickness=thickness)
