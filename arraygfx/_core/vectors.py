"""Vector algebra along the last axis, with finite derivatives at zero."""

import functools

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._jax.kernels import fast_max

Vector = Float[Array, "3"]
Scalar = Float[Array, ""]

# Under a square root, this keeps two derivatives finite in float32, and adds 1e-12 at most.
_TINY = 1e-24


def dot(a: Float[Array, "... n"], b: Float[Array, "... n"]) -> Float[Array, "..."]:
    # Not a matrix product, which a GPU or TPU would do at reduced precision; nor a reduction,
    # which JAX 0.10 miscompiles on a CPU when it is large and a broadcast follows.
    return functools.reduce(jnp.add, jnp.unstack(a * b, axis=-1))


def length(v: Float[Array, "... n"]) -> Float[Array, "..."]:
    return jnp.sqrt(dot(v, v) + _TINY)


def largest_component(v: Float[Array, "... n"]) -> Float[Array, "..."]:
    # Not `jnp.max`, whose derivative finds the result by comparing it with each term. XLA may
    # compute a term twice with different rounding, so that none matches, which gives NaN.
    return functools.reduce(fast_max, jnp.unstack(v, axis=-1))


def unit(v: Float[Array, "... n"]) -> Float[Array, "... n"]:
    """`v` normalized. The zero vector gives zero, with a zero derivative."""
    has_direction = (dot(v, v) != 0)[..., None]
    safe = jnp.where(has_direction, v, 1)
    return jnp.where(has_direction, safe / length(safe)[..., None], 0)


def rotation(angle: Scalar, axis: Vector) -> Float[Array, "3 3"]:
    """The matrix of a right-handed turn about `axis`, by Rodrigues' formula."""
    x, y, z = unit(axis)
    cross = jnp.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    squared = dot(cross[:, None], cross.T[None])
    return jnp.eye(3) + jnp.sin(angle) * cross + (1 - jnp.cos(angle)) * squared


def differential(x: Scalar | Vector) -> Scalar | Vector:
    """Zero, with the derivative of `x`."""
    return x - lax.stop_gradient(x)
