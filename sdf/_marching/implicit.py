"""The derivative of a hit, by the implicit function theorem and not through the march's steps.

A hit keeps f(origin + t direction) = 0, so dt = -df / (gradient . direction), where df is the
change in f at a fixed t. This moves the shading of a surface that a ray already hits. It cannot
turn a hit into a miss: a silhouette's gradient comes from `_derivatives/boundary.py`.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from arraygfx._core.vectors import Scalar, Vector, differential, dot, length

# The derivative is unbounded for a grazing ray, so the cosine to the normal is kept above this.
_MIN_COSINE = 1e-3
# The same limit for shading. An edge's colour jump is measured 1/16 of a pixel inside a smooth
# silhouette, where the cosine is about this, and shading must not count the remaining rim again.
RIM_COSINE = 0.06


def value_and_gradient(field: Callable[[Vector], Scalar], point: Vector) -> tuple[Scalar, Vector]:
    """The field's value and gradient, in forward mode unless the field forbids it.

    Reverse mode keeps a long field's intermediate values. A shader cannot hold them, and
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
    min_cosine: float = _MIN_COSINE,
) -> Scalar:
    """`t`, with the derivative that keeps f(origin + t direction) = 0 as the ray and field change.

    `field` is f at the hit point, which is held fixed, and `gradient` is its gradient there.
    """
    slope = lax.stop_gradient(dot(gradient, direction))
    slope = jnp.minimum(slope, -min_cosine * length(gradient))
    # A ray that starts inside has hit at 0, and stays there.
    rate = jnp.where((t > 0) & (gradient != 0).any(), 1 / slope, 0)
    return t - rate * differential(field + dot(gradient, origin + t * direction))
