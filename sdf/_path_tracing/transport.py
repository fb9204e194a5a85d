"""Light along a straight line: what media and the sky add, and what reaches a light ray's start."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool

from arraygfx._core.color import premultiply, to_linear
from arraygfx._core.vectors import Scalar, Vector, dot
from arraygfx._jax.kernels import fast_min
from arraygfx.sdf._marching.march import PerRay, Vectors
from arraygfx.sdf._path_tracing.bsdf import is_polished
from arraygfx.sdf._path_tracing.lights import Aim
from arraygfx.sdf._path_tracing.stage import Stage
from arraygfx.sdf._scenes.media import integrate_media
from arraygfx.sdf._scenes.world import World
from arraygfx.sdf._shading.caster import RayCaster
from arraygfx.sdf._shading.contact import Contact, contact_at
from arraygfx.sdf._shading.optics import beer_lambert, transmitted
from arraygfx.sdf._shapes.surface import term

# A light ray passes through at most this many surfaces. Any more block it.
_MAX_CROSSINGS = 16


def sky_radiance(world: World, direction: Vector, is_sharp: Bool[Array, ""]) -> Vector:
    """What a ray that hits nothing sees. A background shows in mirrors, but lights nothing."""
    lighting = world.lighting
    light = jnp.where(direction[1] > 0, lighting.above, lighting.below)
    if lighting.dome is not None:
        return light + lighting.dome.radiance(direction)
    if world.background is None:
        return light
    background = premultiply(world.background)
    return jnp.where(is_sharp, to_linear(background[:3]) + (1 - background[3]) * light, light)


def emission(contact: Contact) -> Vector:
    return term(contact.surface, "opacity") * term(contact.surface, "emission")


def through_volumes(
    caster: RayCaster, stage: Stage, start: Vectors, direction: Vectors, length: PerRay
) -> tuple[Vectors, Vectors]:
    """The light that smoke and fire add along each segment, and their transmittance."""
    if not stage.volumes:
        return jnp.zeros_like(start), jnp.ones_like(start)
    start = caster.each(stage.march_range.in_user_axes, start)
    return integrate_media(stage.volumes, caster.each, start, direction, length)


def fog_depth(
    stage: Stage, start: Vector, direction: Vector, length: Scalar, side: Scalar
) -> Scalar:
    """The optical depth of a segment. There is no fog inside a solid."""
    if stage.haze is None:
        return jnp.zeros(())
    return stage.haze.depth(stage.march_range.in_user_axes(start), direction, length * (side > 0))


class _LightRay(NamedTuple):
    near: PerRay  # the distance travelled
    side: PerRay
    transmittance: Vectors
    light: Vectors
    is_active: Bool[Array, " rays"]


def light_along(
    caster: RayCaster, stage: Stage, origin: Vectors, aim: Aim, side: PerRay, *rest: PerRay
) -> Vectors:
    """The radiance that reaches `origin` from an `aim`; for a lamp, over the aim's density.

    `rest` is each ray's tolerance, and whether it is wanted.
    """
    (tolerance, is_wanted), options = rest, caster.options
    far = fast_min(aim.distance, caster.far)

    def advance(
        ray: _LightRay, aim: Aim, start: Vector, contact: Contact, *segment: Array
    ) -> _LightRay:
        hit, length, passed = segment
        passed *= jnp.exp(-fog_depth(stage, start, aim.direction, length, ray.side))
        passed *= ray.transmittance * beer_lambert(contact.surface, ray.side * hit, length)
        beyond = sky_radiance(stage.world, aim.direction, jnp.array(False)) * (ray.side > 0)
        found = jnp.where(hit, emission(contact), beyond)
        found = jnp.where(aim.is_lamp > 0, jnp.where(hit, 0, aim.lamp_light), found)
        # No ray can find a point of light through glass by refraction, so that light goes straight.
        cosine = abs(dot(contact.normal, aim.direction))
        is_straight = (aim.density == jnp.inf) & is_polished(contact.surface)
        uncovered = 1 - term(contact.surface, "opacity")
        through = jnp.where(is_straight, transmitted(contact.surface, cosine, ray.side), uncovered)
        goes_on = ray.is_active & hit & (through > 0).any()
        light = ray.light + jnp.where(ray.is_active, passed * found, 0)
        near = ray.near + contact.beyond(aim.direction)
        return _LightRay(near, -ray.side, passed * through, light, goes_on)

    def cross(_: Array, ray: _LightRay) -> _LightRay:
        start = origin + ray.near[None] * aim.direction
        left = jnp.where(ray.is_active, far - ray.near, -1)
        sides = ray.side if options.has_transparency else None
        cast = caster.first(start, aim.direction, left, sides, caster.grown(tolerance, ray.near))
        contact = contact_at(caster, cast, start, aim.direction, ray.side, bumps=False)
        length = jnp.where(cast.hit, contact.t, jnp.maximum(left, 0))
        _, passed = through_volumes(caster, stage, start, aim.direction, length)
        return caster.each(advance, ray, aim, start, contact, cast.hit, length, passed)

    zeros = jnp.zeros_like(origin)
    ray = _LightRay(zeros[0], side, zeros + 1, zeros, is_wanted)
    crossings = _MAX_CROSSINGS + 1 if options.has_transparency else 1
    return caster.loop(crossings, lambda ray: ray.is_active.any(), cross, ray).light
