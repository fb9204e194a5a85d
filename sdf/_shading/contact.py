"""Where a ray meets a surface, and how to leave it again."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._core.vectors import Scalar, Vector, dot, length, unit
from arraygfx._jax.kernels import fast_max, fusion_barrier
from arraygfx.sdf._marching.march import PerRay, Vectors
from arraygfx.sdf._marching.tolerance import LIFT, surface_offset
from arraygfx.sdf._shading.caster import RayCaster, RayHit
from arraygfx.sdf._shapes.shape import Shape, gradient_at
from arraygfx.sdf._shapes.surface import Surface, filled
from arraygfx.sdf._table.table import Table

# A ray leaves a surface as if the field rose along it at least this steeply.
_MIN_SLOPE = 0.005


class Contact(NamedTuple):
    t: Float[Array, "*rays"]
    point: Float[Array, "3 *rays"]
    gradient: Float[Array, "3 *rays"]
    normal: Float[Array, "3 *rays"]  # for shading, with bumps
    surface: Surface
    tolerance: Float[Array, "*rays"]  # for rays that leave it
    step: Float[Array, "*rays"]  # the least that gets off the surface

    def _clearance(self, slope: Scalar) -> Scalar:
        # A ray from inside stops one least step short of the surface, so it needs one more.
        return lax.stop_gradient((LIFT + 1) * self.step / fast_max(slope, _MIN_SLOPE))

    def lifted(self, side: Scalar | int) -> Vector:
        """A point just outside the surface if `side` is 1, and just inside if it is -1."""
        away = side * self._clearance(length(self.gradient))
        return self.point + away * lax.stop_gradient(unit(self.gradient))

    def beyond(self, direction: Vector) -> Scalar:
        """How far along its ray is just past the surface."""
        return self.t + self._clearance(jnp.abs(dot(self.gradient, direction)))


def surface_at(shape: Shape, point: Vector, terms: Iterable[str] = ()) -> Surface:
    return filled(shape._sample(point, painted=True).surface, {"color", *terms})


def gradient_and_surface(
    each: Callable[..., Any], shape: Shape, points: Vectors, terms: Iterable[str] = ()
) -> tuple[Vectors, Surface]:
    """The gradient and the surface at each point."""
    if isinstance(shape, Table):
        return each(shape.contact, points)
    gradient = each(functools.partial(gradient_at, shape), points)
    return gradient, each(lambda point: surface_at(shape, point, terms), points)


def contact_at(
    caster: RayCaster,
    found: RayHit,
    origin: Vectors,
    direction: Vectors,
    side: PerRay,
    *,
    bumps: bool,
) -> Contact:
    shape, terms = found.shape, caster.options.terms
    t = caster.followed(found, origin, direction, side)
    point = fusion_barrier(origin + t[None] * direction)
    gradient, surface = gradient_and_surface(caster.each, shape, point, terms)
    tilted = surface.pop("tilted", gradient)
    if bumps and "bump" in terms:
        tilted = caster.each(jax.jacfwd(lambda p: shape._sample(p, painted=True).distance), point)

    def step(tolerance: Scalar, t: Scalar, point: Vector, gradient: Vector) -> Scalar:
        return surface_offset(tolerance, t, caster.march_range.placed(point), gradient)

    normal = caster.each(unit, tilted if bumps else gradient)
    least = caster.each(step, *lax.stop_gradient((found.tolerance, t, point, gradient)))
    return Contact(t, point, gradient, normal, surface, found.tolerance, least)
