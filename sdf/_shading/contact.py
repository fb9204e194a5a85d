"""The surface at a hit, and how a secondary ray leaves it."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._core.vectors import Scalar, Vector, dot, length, unit
from arraygfx._jax.kernels import fast_max
from arraygfx.sdf._marching.march import PerRay, Vectors
from arraygfx.sdf._marching.tolerance import LIFT, surface_offset
from arraygfx.sdf._scheduling.part_scheduler import HitParts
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
    step: Float[Array, "*rays"]  # the minimum step that leaves the surface

    def _clearance(self, slope: Scalar) -> Scalar:
        # A ray from inside stops one minimum step short of the surface, so it needs one more.
        return lax.stop_gradient((LIFT + 1) * self.step / fast_max(slope, _MIN_SLOPE))

    def lifted(self, side: Scalar | int) -> Vector:
        """A point just outside the surface if `side` is 1, and just inside if it is -1."""
        away = side * self._clearance(length(self.gradient))
        return self.point + away * lax.stop_gradient(unit(self.gradient))

    def beyond(self, direction: Vector) -> Scalar:
        """The distance along the ray to just past the surface."""
        return self.t + self._clearance(jnp.abs(dot(self.gradient, direction)))


def surface_at(shape: Shape, point: Vector, terms: Iterable[str] = ()) -> Surface:
    return filled(shape._sample(point, painted=True).surface, {"color", *terms})


def gradient_and_surface(
    each: Callable[..., Any], shape: Shape, points: Vectors, terms: Iterable[str] = ()
) -> tuple[Vectors, Surface]:
    if isinstance(shape, HitParts):
        return shape.contacts(points)
    if isinstance(shape, Table):
        return each(shape.contact, points)
    gradient = each(functools.partial(gradient_at, shape), points)
    return gradient, each(lambda point: surface_at(shape, point, terms), points)


def contact_at(
    caster: RayCaster,
    cast: RayHit,
    origin: Vectors,
    direction: Vectors,
    side: PerRay,
    *,
    bumps: bool,
) -> Contact:
    """The surface at `cast`, differentiable in a replay. With `bumps`, its normal is tilted."""
    shape, terms = cast.shape, caster.options.terms
    t = caster.followed(cast, origin, direction, side)
    point = origin + t[None] * direction
    gradient, surface = gradient_and_surface(caster.each, shape, point, terms)
    tilted = surface.pop("tilted", gradient)
    if bumps and "bump" in terms:
        tilted = caster.each(jax.jacfwd(lambda p: shape._sample(p, painted=True).distance), point)

    def step(tolerance: Scalar, t: Scalar, point: Vector, gradient: Vector) -> Scalar:
        return surface_offset(tolerance, t, caster.march_range.in_user_axes(point), gradient)

    normal = caster.each(unit, tilted if bumps else gradient)
    min_step = caster.each(step, *lax.stop_gradient((cast.tolerance, t, point, gradient)))
    return Contact(t, point, gradient, normal, surface, cast.tolerance, min_step)
