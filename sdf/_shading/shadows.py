"""Direct light and its visibility: hard and soft shadows, tinted shadows, ambient occlusion."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._core.color import saturate
from arraygfx._core.vectors import Scalar, Vector, dot, length, unit
from arraygfx._jax.kernels import fast_max, fast_min
from arraygfx.curves import smoothstep
from arraygfx.sdf._lights.lighting import lambert
from arraygfx.sdf._lights.sources import Emitters, IncidentLight
from arraygfx.sdf._marching.march import PerRay, Vectors
from arraygfx.sdf._shading.caster import RayCaster, if_any, tree_where
from arraygfx.sdf._shading.contact import Contact, contact_at, surface_at
from arraygfx.sdf._shading.optics import beer_lambert, highlight, transmitted
from arraygfx.sdf._shapes.shape import distance

# In place of a blocker's distance, for a light that is behind the surface.
BEHIND = -1.0
# A shadow ray passes through at most this many surfaces. Any more block it.
_MAX_CROSSINGS = 16
# Ambient occlusion evaluates the field at this many points along the normal.
_PROBES = 5


def direct_light(
    caster: RayCaster, contact: Contact, direction: Vectors, albedo: Vectors, wanted: Array
) -> tuple[Vectors, Float[Array, "sources rays"]]:
    """The direct light that leaves along each ray; and the distance to each light's blocker."""
    start = caster.each(lambda contact: contact.lifted(1), contact)

    def unshadowed(
        source: Emitters, contact: Contact, direction: Vector, albedo: Vector
    ) -> tuple[IncidentLight, Vector, Bool[Array, ""]]:
        ray = source.at(contact.point)
        weight = albedo * lambert(ray.direction, contact.normal)
        if "gloss" in contact.surface:
            weight += highlight(contact.surface, direction, contact.normal, ray.direction)
        return ray, weight * ray.light, dot(contact.gradient, ray.direction) > 0

    def add(total: Vectors, source: Emitters) -> tuple[Vectors, PerRay]:
        per_ray = functools.partial(unshadowed, source)
        ray, light, faces = caster.each(per_ray, contact, direction, albedo)
        faces &= wanted
        far = jnp.where(faces, fast_min(ray.distance, caster.shadow_reach), -1)
        weight, blocked_at = _transmittance(caster, start, ray.direction, far, contact.tolerance)
        if source.size is not None:
            is_unblocked = (far > 0) & (ray.spread > 0) & (blocked_at == jnp.inf)
            rays = start, ray.direction, jnp.where(is_unblocked, far, -1), ray.spread
            visible = if_any(is_unblocked, lambda: _penumbra(caster, *rays, contact))
            weight = tree_where(is_unblocked, visible, weight)
        total += jnp.where(faces[None], weight * light, 0)
        return total, lax.stop_gradient(jnp.where(faces, blocked_at, BEHIND))

    def add_if_used(total: Vectors, source: Emitters) -> tuple[Vectors, PerRay]:
        return source.if_used(lambda: add(total, source), (total, jnp.full_like(contact.t, BEHIND)))

    dark, sources = jnp.zeros_like(start), caster.world.lighting.sources
    if not caster.lights_at_once:
        return lax.scan(add_if_used, dark, sources)
    lights, blocked_at = jax.vmap(add_if_used, (None, 0))(dark, sources)
    return lights.sum(0), blocked_at


class _ShadowRay(NamedTuple):
    near: PerRay  # the distance travelled
    side: PerRay
    transmittance: Vectors
    is_active: Bool[Array, " rays"]
    blocked_at: PerRay


def _transmittance(
    caster: RayCaster, origin: Vectors, direction: Vectors, far: PerRay, tolerance: PerRay
) -> tuple[Vectors, PerRay]:
    """The fraction of light that passes along each ray, and the distance to its first surface."""
    if not caster.options.has_transparency:
        _, hit, t, _ = caster.first(origin, direction, far, None, tolerance)
        return jnp.where(hit[None], 0, jnp.ones_like(origin)), jnp.where(hit, t, jnp.inf)

    def through(contact: Contact, direction: Vector, side: Scalar) -> tuple[Vector, Scalar]:
        surface, cosine = contact.surface, jnp.abs(dot(contact.normal, direction))
        passed = transmitted(surface, cosine, side) * beer_lambert(surface, side, contact.t)
        return passed, contact.beyond(direction)

    def cross(i: Array, old: _ShadowRay) -> _ShadowRay:
        start = origin + old.near[None] * direction
        rest = jnp.where(old.is_active, far - old.near, -1)
        crossing = caster.first(start, direction, rest, old.side, caster.grown(tolerance, old.near))

        def surface() -> tuple[Vectors, PerRay]:
            contact = contact_at(caster, crossing, start, direction, old.side, bumps=False)
            return caster.each(through, contact, direction, old.side)

        passed, further = if_any(crossing.hit, surface)
        passed = tree_where(crossing.hit, old.transmittance * passed, old.transmittance)
        blocked_at = jnp.where((i == 0) & crossing.hit, crossing.t, old.blocked_at)
        is_active = crossing.hit & (passed > 0).any(axis=0)
        return _ShadowRay(old.near + further, -old.side, passed, is_active, blocked_at)

    full = functools.partial(jnp.full_like, far)
    initial = _ShadowRay(full(0), full(1), jnp.ones_like(origin), far > 0, full(jnp.inf))
    end = caster.loop(_MAX_CROSSINGS + 1, lambda ray: ray.is_active.any(), cross, initial)
    return jnp.where(end.is_active[None], 0, end.transmittance), end.blocked_at


def _penumbra(
    caster: RayCaster, origin: Vectors, direction: Vectors, far: PerRay, spread: PerRay, at: Contact
) -> Vectors:
    """The visible fraction of a light whose centre is visible. `origin` is just off `at`."""
    shape, t = caster.narrowest(origin, direction, far, spread, at.step)
    # The closest approach may be the ray's end, which moves with a lamp.
    t *= far / lax.stop_gradient(far)

    def visible(origin: Vector, direction: Vector, t: Scalar, spread: Scalar, at: Vector) -> Array:
        point = origin + t * direction
        fraction = smoothstep(distance(shape, point) / fast_max(t * spread * length(at), 1e-12))
        if not caster.options.has_transparency:
            return jnp.full(3, fraction)
        # The rest of the light goes into the blocker, and out again.
        surface, one = surface_at(shape, point, caster.options.terms), jnp.ones(())
        return fraction + (1 - fraction) * transmitted(surface, one, one) * transmitted(
            surface, one, -one
        )

    return caster.each(visible, origin, direction, t, spread, at.gradient)


def ambient_visibility(caster: RayCaster, contact: Contact, radius: Scalar) -> PerRay:
    """Evans's ambient occlusion: the field along the normal, over what a plane's would be."""
    radius = fast_max(radius, 1e-9)
    shape = caster.around(contact.point, jnp.full_like(contact.t, 2 * radius))

    def probe(fraction: Scalar, point: Vector, gradient: Vector) -> Scalar:
        out = fraction * radius
        rise = distance(shape, point + out * unit(gradient))
        return saturate(rise / fast_max(out * length(gradient), 1e-12))

    def add(total: PerRay, fraction: Scalar) -> tuple[PerRay, None]:
        openness = caster.each(functools.partial(probe, fraction), contact.point, contact.gradient)
        return total + openness / _PROBES, None

    fractions = jnp.arange(1, _PROBES + 1, dtype=contact.t.dtype) / _PROBES
    return lax.scan(add, jnp.zeros_like(contact.t), fractions)[0]
