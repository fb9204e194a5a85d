"""Sphere tracing (Hart 1996): step along each ray by the distance to the nearest surface.

This is a complete sphere tracer, and the reference that the fast one is tested against.
"""

from collections.abc import Callable

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._base.arguments import Numbers, broadcast_batches, coordinates, count, positive
from arraygfx._base.registry import stored_as
from arraygfx.sdf._shapes.booleans import union
from arraygfx.sdf._shapes.shape import Shape

DistanceFunction = Callable[[Float[Array, "*rays 3"]], Float[Array, "*rays"]]


@stored_as("sdf.hits")
class Hits(eqx.Module):
    """What `march` or `sphere_trace` finds, for each ray."""

    distance: Float[Array, "*rays"]  # in world units; `far` for a miss
    hit: Bool[Array, "*rays"]
    steps: Int[Array, "*rays"]


def sphere_trace(
    field: Shape | DistanceFunction,
    origins: Numbers,
    directions: Numbers,
    *,
    steps: int = 128,
    tolerance: Numbers = 1e-4,
    far: Numbers = 100,
) -> Hits:
    """Where rays first come within `tolerance` of a surface, straight from the definition.

    It evaluates the field `steps` times for every ray, and its derivative is that of those steps.
    `march` finds the same hits fast. Here, a ray that runs out of steps misses.

    Args:
        field: a shape, or a function from `points[..., 3]` to signed distances `[...]`.
        origins: `[..., 3]`, which broadcast with `directions`.
        directions: `[..., 3]`, of length 1.
    """
    origins = coordinates(origins, "origins", 3)
    directions = coordinates(directions, "directions", 3)
    rays = broadcast_batches(origins=origins.shape[:-1], directions=directions.shape[:-1])
    tolerance, far = positive(tolerance, "tolerance"), positive(far, "far")
    distance_at = _checked(field)

    def step(_: int, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        t, hit, taken = state
        is_active = ~hit & (t < far)
        distance = distance_at(origins + t[..., None] * directions)
        hit |= is_active & (distance < tolerance)
        t = jnp.where(is_active & ~hit, jnp.minimum(t + distance, far), t)
        return t, hit, taken + is_active

    start = jnp.zeros(rays), jnp.zeros(rays, bool), jnp.zeros(rays, jnp.int32)
    t, hit, taken = lax.fori_loop(0, count(steps, "steps"), step, start)
    return Hits(jnp.where(hit, t, jnp.maximum(t, far)), hit, taken)  # `maximum` keeps a NaN


def _checked(field: Shape | DistanceFunction) -> DistanceFunction:
    if not callable(field):
        raise TypeError(f"field must be a shape or a function, got {type(field).__name__}")
    function = union(field) if isinstance(field, Shape) else field

    def distance_at(points: Array) -> Array:
        if jnp.shape(values := function(points)) != points.shape[:-1]:
            raise ValueError(
                f"field must give one distance for each of points{list(points.shape)}, got shape "
                f"{jnp.shape(values)}: for a function of one point, give sdf.custom(function)"
            )
        return values

    return distance_at
