"""`march`: where any array of rays meets a shape."""

import functools
import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._arguments import Numbers, broadcast_things, coordinates, count, instance, positive
from arraygfx._kernel import settled
from arraygfx._loops import ZERO
from arraygfx._staging import shaped, staged
from arraygfx.sdf._device import device_for
from arraygfx.sdf._implicit import sliding
from arraygfx.sdf._shape import Shape, distance, prepared
from arraygfx.sdf._tracing import Crossing, Range, cross
from arraygfx.sdf._unroll import lanewise
from arraygfx.sdf._vectors import Scalar, Vector, unit


class Hits(eqx.Module):
    """What `march` finds, for each ray."""

    distance: Float[Array, "*rays"]  # in world units; `far` for a miss
    hit: Bool[Array, "*rays"]
    steps: Int[Array, "*rays"]


def march(
    shape: Shape,
    origins: Numbers,
    directions: Numbers,
    *,
    steps: int = 128,
    tolerance: Numbers = None,
    far: Numbers = None,
) -> Hits:
    """Where the rays from `origins[..., 3]` along `directions[..., 3]` first enter `shape`.

    Directions need not be unit. A ray that starts inside hits at distance 0.

    Args:
        steps: the most that a ray takes. One that has used half of them lengthens its stride, and
            may then pass a thin part, but always ends at a true hit or at `far`.
        tolerance: the least step, and so the thinnest part that is sure to be hit. Distances are
            far closer than this. By default 1e-4 of the radius of the shape's finite parts.
        far: where a ray gives up. By default 1e4 of that radius, past the shape.
    """
    instance(shape, "shape", Shape, "a shape")
    origins, directions = (
        coordinates(origins, "origins", 3),
        coordinates(directions, "directions", 3),
    )
    broadcast_things(origins=origins.shape[:-1], directions=directions.shape[:-1])
    return _march(shape, origins, directions, *march_options(steps, tolerance, far))


def march_options(steps: int, tolerance: Numbers, far: Numbers) -> tuple[int, Any, Any]:
    tolerance = None if tolerance is None else positive(tolerance, "tolerance")
    return count(steps, "steps"), tolerance, None if far is None else positive(far, "far")


def poison(tree: Any) -> Scalar:
    """NaN if any number in `tree` is, and otherwise 0. The fast minimum would hide it."""
    arrays = [jnp.ravel(x) for x in jax.tree.leaves(tree) if eqx.is_inexact_array(x)]
    return jnp.where(jnp.isnan(jnp.concatenate([jnp.zeros(1), *arrays])).any(), jnp.nan, 0)


@eqx.filter_jit
def _march(
    shape: Shape, origins: Array, directions: Array, steps: int, tolerance: Any, far: Any
) -> Hits:
    rays = jnp.broadcast_shapes(origins.shape, directions.shape)[:-1]
    if not math.prod(rays):
        return Hits(jnp.zeros(rays), jnp.zeros(rays, bool), jnp.zeros(rays, jnp.int32))
    grid = math.prod(rays[:-1]), math.prod(rays[-1:])

    def on_grid(vectors: Array) -> Array:
        # One origin for all, the common case, is never written out for each ray.
        if vectors.size == 3:
            return vectors.reshape(3)
        return jnp.broadcast_to(vectors, (*rays, 3)).reshape(*grid, 3)

    shape = prepared(shape)
    scope = Range.of(shape, tolerance, far), poison(shape)
    found = _hits(grid, steps, shape, on_grid(origins), on_grid(directions), scope)
    return Hits(*(array.reshape(rays) for array in (found.distance, found.hit, found.steps)))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _hits(grid: tuple[int, int], steps: int, *given: Any) -> Crossing:
    def run(on_cpu: bool, given: Any) -> Crossing:
        shape, origins, directions, (scope, invalid) = given
        device = device_for(on_cpu, shape)

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> Crossing:
            def lanes(vectors: Array) -> Array:
                if vectors.ndim > 1:
                    vectors = lax.dynamic_slice(vectors, (*corner, ZERO), (*size, 3))
                    vectors = settled(vectors)
                rows = jnp.broadcast_to(vectors, (*size, 3)).reshape(-1, 3).T
                return settled(tuple(rows))

            origin, direction = lanes(origins), lanes(directions)
            rays = origin, lanewise(lambda *d: tuple(unit(jnp.stack(d))), *direction)
            tolerance, far = lanewise(lambda *o: scope.limits(jnp.stack(o)), *origin)
            found = cross(shape, scope.boxes, rays, tolerance, far, steps)
            is_nan = jnp.isnan(sum(origin) + sum(direction) + invalid)
            t = jnp.where(is_nan, jnp.nan, found.distance)
            return Crossing(found.hit & ~is_nan, t, found.steps)

        return device.map_tiles(tile, *grid)

    like = Crossing(shaped(*grid, dtype=bool), shaped(*grid), shaped(*grid, dtype="i4"))
    return staged(run, given, like)


@_hits.defjvp
def _hits_jvp(grid: tuple[int, int], steps: int, primals: Any, tangents: Any) -> Any:
    found = _hits(grid, steps, *primals)

    def distances(shape: Shape, origins: Array, directions: Array) -> Array:
        def one(t: Scalar, origin: Vector, direction: Vector) -> Scalar:
            direction = unit(direction)
            point = lax.stop_gradient(origin + t * direction)
            gradient = jax.grad(functools.partial(distance, lax.stop_gradient(shape)))(point)
            return sliding(t, origin, direction, distance(shape, point), gradient)

        rays = (jnp.broadcast_to(v, (*grid, 3)).reshape(-1, 3).T for v in (origins, directions))
        return lanewise(one, jnp.where(found.hit, found.distance, 0).ravel(), *rays).reshape(grid)

    moved = jax.jvp(distances, primals[:3], tangents[:3])[1]
    if (far := tangents[3][0].far) is not None:
        moved += jnp.where(found.hit, 0, far)
    still = jax.custom_derivatives.zero_from_primal
    return found, Crossing(still(found.hit), moved, still(found.steps))
