"""Vectors of the plane, with x and y on the first axis."""

import jax.numpy as jnp
from jaxtyping import Array, Float

Vectors = Float[Array, "2 *lanes"]
Numbers = Float[Array, "*lanes"]


def dot(a: Vectors, b: Vectors) -> Numbers:
    return a[0] * b[0] + a[1] * b[1]


def cross(a: Vectors, b: Vectors) -> Numbers:
    return a[0] * b[1] - a[1] * b[0]


def perpendicular(a: Vectors) -> Vectors:
    """A quarter turn on, from x towards y."""
    return jnp.stack([-a[1], a[0]])


def length(a: Vectors) -> Numbers:
    """With a derivative of 0 at zero."""
    squared = dot(a, a)
    return jnp.where(squared > 0, jnp.sqrt(jnp.where(squared > 0, squared, 1)), squared)


def unit(a: Vectors, otherwise: Vectors | float = 0) -> Vectors:
    size = length(a)[None]
    return jnp.where(size > 0, a / jnp.where(size > 0, size, 1), otherwise)
