"""The derivative of a hit, from the surface alone and never from the steps that found it."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from arraygfx._core.vectors import Scalar, Vector, differential, dot, length

# A ray that grazes a surface slides along it without bound. Its cosine is kept above this.
_MIN_COSINE = 1e-3
# An edge's jump is taken 1/16 of a pixel in from a smooth rim, where the cosine to the ray is about
# this. Shading must not count the rest of the rim again.
RIM_COSINE = 0.06


def value_and_slope(field: Callable[[Vector], Scalar], point: Vector) -> tuple[Scalar, Vector]:
    """The field's value and gradient, in forward mode unless the field forbids it.

    Reverse mode keeps a long field's intermediate values. A shader has no room for them, and
    JAX 0.12 computes each one afresh, which takes ten times as long to compile.
    """
    try:
        slope, value = jax.jacfwd(lambda where: (field(where),) * 2, has_aux=True)(point)
    except TypeError:  # from a `custom_vjp`
        value, slope = jax.value_and_grad(field)(point)
    return value, slope


def implicit_distance(
    t: Scalar,
    origin: Vector,
    direction: Vector,
    field: Scalar,
    gradient: Vector,
    grazing: float = _MIN_COSINE,
) -> Scalar:
    """`t`, with the derivative that keeps f(origin + t direction) = 0 as the ray and field change.

    `field` is f at the hit, held still, and `gradient` is its gradient there.
    """
    slope = lax.stop_gradient(dot(gradient, direction))
    slope = jnp.minimum(slope, -grazing * length(gradient))
    # A ray that starts inside has hit at 0, and stays there.
    rate = jnp.where((t > 0) & (gradient != 0).any(), 1 / slope, 0)
    return t - rate * differential(field + dot(gradient, origin + t * direction))
