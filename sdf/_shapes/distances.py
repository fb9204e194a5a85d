"""Distance formulas that several shapes share, most of them after Inigo Quilez."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._core.vectors import Scalar, Vector, dot, largest_component, length
from arraygfx._jax.kernels import fast_max, fast_min

Point2D = Float[Array, "2"]

# Within this fraction of its size, a shape's field keeps its edges sharp. The true distance turns
# through an arc there, so a hit that rounds to just outside would get a wild curvature.
SHARP_SKIN = 1e-5
# A length is at least this as a divisor, so that a tiny shape has a finite field.
MIN_LENGTH = 1e-9
# A field is taken as at most this before it is squared, so that an empty one stays finite.
FARTHEST = 1e15


def hypot(*legs: Scalar) -> Scalar:
    return length(jnp.stack(legs))


def meridian(point: Vector) -> Point2D:
    """A point's distance from the y axis, and its y."""
    return jnp.stack([length(point[::2]), point[1]])


def convex(planes: Scalar, outside: Scalar, size: Scalar) -> Scalar:
    """A convex shape's field, from the highest of its faces' `planes` and the distance outside."""
    return jnp.where(planes > SHARP_SKIN * size, outside, planes)


def corner(beyond: Float[Array, " axes"], size: Scalar) -> Scalar:
    """The field of the intersection of several fields whose gradients are at right angles."""
    return convex(largest_component(beyond), length(fast_max(beyond, 0)), size)


def reflected(point: Float[Array, " axes"], normal: Float[Array, " axes"]) -> Float[Array, " axes"]:
    """`point`, or its mirror image: whichever is on the side that the unit `normal` points to."""
    return point - 2 * fast_min(dot(point, normal), 0) * normal


def slant(point: Point2D, bottom: Scalar, top: Scalar, height: Scalar) -> tuple[Point2D, Scalar]:
    """`point` as (out from, up along) the middle of a trapezoid's side; and that side's length."""
    side = hypot(bottom - top, height)
    cos, sin = height / side, (bottom - top) / side
    x, y = point[0] - (bottom + top) / 2, point[1]
    return jnp.stack([cos * x + sin * y, cos * y - sin * x]), side


def trapezoid(point: Point2D, bottom: Scalar, top: Scalar, height: Scalar) -> Scalar:
    """A centred trapezoid's field, for x >= 0. `bottom` and `top` are its half-widths."""
    (across, along), side = slant(point, bottom, top, height)
    above = jnp.abs(point[1]) - height / 2
    to_side = hypot(across, fast_max(jnp.abs(along) - side / 2, 0))
    to_end = hypot(above, fast_max(point[0] - jnp.where(point[1] < 0, bottom, top), 0))
    return convex(fast_max(across, above), fast_min(to_side, to_end), side)
