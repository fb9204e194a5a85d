"""Vectors of the plane, with x and y on the first axis."""

import jax.numpy as jnp
from jaxtyping import Array, Float

Vec2 = Float[Array, "2 *batch"]


def dot(a: Vec2, b: Vec2) -> Float[Array, "*batch"]:
    return a[0] * b[0] + a[1] * b[1]


def cross(a: Vec2, b: Vec2) -> Float[Array, "*batch"]:
    return a[0] * b[1] - a[1] * b[0]


def perpendicular(a: Vec2) -> Vec2:
    """Rotated a quarter turn, from x towards y."""
    return jnp.stack([-a[1], a[0]])


def length(a: Vec2) -> Float[Array, "*batch"]:
    """The Euclidean norm, with a derivative of 0 at zero."""
    squared = dot(a, a)
    return jnp.where(squared > 0, jnp.sqrt(jnp.where(squared > 0, squared, 1)), squared)


def unit(a: Vec2, otherwise: Vec2 | float = 0) -> Vec2:
    size = length(a)[None]
    return jnp.where(size > 0, a / jnp.where(size > 0, size, 1), otherwise)
