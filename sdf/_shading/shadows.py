"""How much of each light reaches a surface: past blockers, through glass, and into corners."""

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
from arraygfx.sdf._shading.optics import beer_transmittance, highlight, shadow_transmission
from arraygfx.sdf._shapes.shape import distance

# In a list of shadows, for a light that does not shine on the surface anyway.
BEHIND = -1.0
# The most surfaces that light passes on its way to a point. Any more stop it.
_MAX_CROSSINGS = 16
# Occlusion is looked for at this many points along the normal.
_PROBES = 5


def direct_light(
    caster: RayCaster, contact: Contact, direction: Vectors, matte: Vectors, wanted: Array
) -> tuple[Vectors, Float[Array, "sources rays"]]:
    """The sources' light that leaves along each ray; and how far off each one is blocked."""
    start = caster.each(lambda contact: contact.lifted(1), contact)

    def unshadowed(
        source: Emitters, contact: Contact, direction: Vector, matte: Vector
    ) -> tuple[IncidentLight, Vector, Bool[Array, ""]]:
        arrival = source.at(contact.point)
        share = matte * lambert(arrival.direction, contact.normal)
        if "gloss" in contact.surface:
            share += highlight(contact.surface, direction, contact.normal, arrival.direction)
        return arrival, share * arrival.light, dot(contact.gradient, arrival.direction) > 0

    def add(total: Vectors, source: Emitters) -> tuple[Vectors, PerRay]:
        arrival, light, faces = caster.each(
            functools.partial(unshadowed, source), contact, direction, matte
        )
        faces &= wanted
        far = jnp.where(faces, fast_min(arrival.distance, caster.shadow_reach), -1)
        share, blocked_at = _transmittance(caster, start, arrival.direction, far, contact.tolerance)
        if source.size is not None:
            is_clear = (far > 0) & (arrival.spread > 0) & (blocked_at == jnp.inf)
            rays = start, arrival.direction, jnp.where(is_clear, far, -1), arrival.spread
            seen = if_any(is_clear, lambda: _penumbra(caster, *rays, contact))
            share = tree_where(is_clear, seen, share)
        total += jnp.where(faces[None], share * light, 0)
        return total, lax.stop_gradient(jnp.where(faces, blocked_at, BEHIND))

    def add_if_used(total: Vectors, source: Emitters) -> tuple[Vectors, PerRay]:
        return source.if_used(lambda: add(total, source), (total, jnp.full_like(contact.t, BEHIND)))

    dark, sources = jnp.zeros_like(start), caster.world.lighting.sources
    if not caster.lights_at_once:
        return lax.scan(add_if_used, dark, sources)
    lights, blocked_at = jax.vmap(add_if_used, (None, 0))(dark, sources)
    return lights.sum(0), blocked_at


class _ShadowRay(NamedTuple):
    near: PerRay  # how far it has got
    side: PerRay
    share: Vectors
    is_going: Bool[Array, " rays"]
    blocked_at: PerRay


def _transmittance(
    caster: RayCaster, origin: Vectors, direction: Vectors, far: PerRay, tolerance: PerRay
) -> tuple[Vectors, PerRay]:
    """The share of light that gets along each ray, and how far off its first surface is."""
    if not caster.options.is_clear:
        _, hit, t, _ = caster.first(origin, direction, far, None, tolerance)
        return jnp.where(hit[None], 0, jnp.ones_like(origin)), jnp.where(hit, t, jnp.inf)

    def through(contact: Contact, direction: Vector, side: Scalar) -> tuple[Vector, Scalar]:
        surface, cosine = contact.surface, jnp.abs(dot(contact.normal, direction))
        share = shadow_transmission(surface, cosine, side) * beer_transmittance(
            surface, side, contact.t
        )
        return share, contact.beyond(direction)

    def cross(i: Array, old: _ShadowRay) -> _ShadowRay:
        start = origin + old.near[None] * direction
        rest = jnp.where(old.is_going, far - old.near, -1)
        found = caster.first(start, direction, rest, old.side, caster.grown(tolerance, old.near))

        def surface() -> tuple[Vectors, PerRay]:
            contact = contact_at(caster, found, start, direction, old.side, bumps=False)
            return caster.each(through, contact, direction, old.side)

        share, further = if_any(found.hit, surface)
        share = tree_where(found.hit, old.share * share, old.share)
        blocked_at = jnp.where((i == 0) & found.hit, found.t, old.blocked_at)
        is_going = found.hit & (share > 0).any(axis=0)
        return _ShadowRay(old.near + further, -old.side, share, is_going, blocked_at)

    full = functools.partial(jnp.full_like, far)
    begun = _ShadowRay(full(0), full(1), jnp.ones_like(origin), far > 0, full(jnp.inf))
    end = caster.loop(_MAX_CROSSINGS + 1, lambda passage: passage.is_going.any(), cross, begun)
    return jnp.where(end.is_going[None], 0, end.share), end.blocked_at


def _penumbra(
    caster: RayCaster, origin: Vectors, direction: Vectors, far: PerRay, spread: PerRay, at: Contact
) -> Vectors:
    """The share of a source that is seen, where its centre is. `origin` is just off `at`."""
    shape, t = caster.narrowest(origin, direction, far, spread, at.step)
    # The narrowest place may be the ray's end, which moves with a lamp.
    t *= far / lax.stop_gradient(far)

    def seen(origin: Vector, direction: Vector, t: Scalar, spread: Scalar, at: Vector) -> Vector:
        point = origin + t * direction
        share = smoothstep(distance(shape, point) / fast_max(t * spread * length(at), 1e-12))
        if not caster.options.is_clear:
            return jnp.full(3, share)
        # The rest of the light goes into the blocker, and out again.
        surface, one = surface_at(shape, point, caster.options.terms), jnp.ones(())
        return share + (1 - share) * shadow_transmission(surface, one, one) * shadow_transmission(
            surface, one, -one
        )

    return caster.each(seen, origin, direction, t, spread, at.gradient)


def ambient_visibility(caster: RayCaster, contact: Contact, radius: Scalar) -> PerRay:
    """How open each point is: the field along its normal, over what a plane's would be (Evans)."""
    radius = fast_max(radius, 1e-9)
    shape = caster.around(contact.point, jnp.full_like(contact.t, 2 * radius))

    def probe(part: Scalar, point: Vector, gradient: Vector) -> Scalar:
        out = part * radius
        rise = distance(shape, point + out * unit(gradient))
        return saturate(rise / fast_max(out * length(gradient), 1e-12))

    def add(total: PerRay, part: Scalar) -> tuple[PerRay, None]:
        share = caster.each(functools.partial(probe, part), contact.point, contact.gradient)
        return total + share / _PROBES, None

    parts = jnp.arange(1, _PROBES + 1, dtype=contact.t.dtype) / _PROBES
    return lax.scan(add, jnp.zeros_like(contact.t), parts)[0]
