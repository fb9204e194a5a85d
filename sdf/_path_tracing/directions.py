"""Maps from the unit square to directions."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._core.vectors import Scalar, Vector
from arraygfx._jax.kernels import fast_max
from arraygfx.sdf._path_tracing.sampler import Pair

# A divisor, or the argument of a square root, is kept above this.
TINY = 1e-18
# Taylor's series for sine and cosine have converged in float32 by this power, up to a right angle.
_POWERS = 13


def on_circle(turns: Scalar) -> Float[Array, "2"]:
    """A point of the unit circle, for 0 to 1 turns. XLA's own sine is not vectorized on a CPU."""
    half = math.pi * (turns - 0.5)

    def series(first: int) -> Scalar:
        total = jnp.zeros_like(half)
        for power in reversed(range(first, _POWERS, 2)):
            total = 1 / math.factorial(power) - half**2 * total
        return total

    cosine, sine = series(0), half * series(1)
    return jnp.stack([sine**2 - cosine**2, -2 * sine * cosine])


def in_disc(u: Pair) -> Float[Array, "2"]:
    return jnp.sqrt(u[0]) * on_circle(u[1])


def around(axis: Vector, drop: Scalar, turns: Scalar) -> Vector:
    """The direction whose cosine to the unit `axis` is `1 - drop`, which keeps small angles exact.

    A uniform `drop` is uniform in solid angle. The tangents are those of Duff et al. 2017.
    """
    x, y, z = axis
    sign = jnp.where(z < 0, -1.0, 1.0)
    a = -1 / (sign + z)
    tangent = jnp.stack([1 + sign * x * x * a, sign * x * y * a, -sign * x])
    bitangent = jnp.stack([x * y * a, sign + y * y * a, -y])
    across, along = jnp.sqrt(fast_max(drop * (2 - drop), TINY)) * on_circle(turns)
    return across * tangent + along * bitangent + (1 - drop) * axis


def cone_drop(sine2: Scalar) -> Scalar:
    """One minus the cosine of a cone's half angle: its solid angle, over 2 pi."""
    return sine2 / (1 + jnp.sqrt(fast_max(1 - sine2, TINY)))


def is_in_cone(axis: Vector, drop: Scalar, direction: Vector) -> Array:
    return ((direction - axis) ** 2).sum() < 2 * drop
