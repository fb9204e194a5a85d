"""Whitted's integrator: reflection and refraction, under depth peeling for translucent surfaces.

All rays of a tile walk the tree of secondary rays together, with an explicit stack. A branch is
taken if any of them gives it some weight.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from arraygfx._core.color import premultiply, saturate, to_linear
from arraygfx._core.image import over
from arraygfx._core.vectors import Scalar, Vector, differential
from arraygfx._jax.kernels import fusion_barrier, put, take
from arraygfx._jax.loops import ZERO
from arraygfx.sdf._marching.march import PerRay, Vectors
from arraygfx.sdf._scenes.media import integrate_media
from arraygfx.sdf._scenes.world import LAYER_CHANNELS, LINEAR, World, encoded, geometry_of
from arraygfx.sdf._shading.caster import RayCaster, RayHit, if_any, tree_where
from arraygfx.sdf._shading.contact import Contact, contact_at
from arraygfx.sdf._shading.integrator import Integrator, PrimaryHit
from arraygfx.sdf._shading.optics import Scattering, beer_lambert, scatter
from arraygfx.sdf._shading.shadows import BEHIND, ambient_visibility, direct_light
from arraygfx.sdf._shapes.surface import OPAQUE, term

# A ray that carries less than this fraction of a pixel's light is not followed.
_MIN_WEIGHT = 1e-3


class Ray(NamedTuple):
    origin: Float[Array, "3 *rays"]
    direction: Float[Array, "3 *rays"]
    near: Float[Array, "*rays"]  # surfaces before this are skipped
    side: Float[Array, "*rays"]  # -1 inside a solid, and otherwise 1
    weight: Float[Array, "3 *rays"]
    tolerance: Float[Array, "*rays"]  # at its origin


class FirstSurface(NamedTuple):
    """The first surface along a ray. For a miss, only `hit` and `transmittance` are valid."""

    hit: Bool[Array, " rays"]
    t: PerRay
    gradient: Vectors
    shadows: Float[Array, "sources rays"]
    opacity: PerRay
    beyond: PerRay  # where to search for the next surface
    transmittance: Vectors  # of the media in front of it


class _TreeWalk(NamedTuple):
    stack: tuple[Ray, Int[Array, " stack"]]  # pending rays, and each one's count of bounces
    top: Int[Array, ""]
    light: Vectors
    first: FirstSurface


class Whitted(Integrator):
    def shade(self, caster: RayCaster, origin: Vectors, direction: Vectors) -> PrimaryHit:
        value, (hit, t, gradient, shadows, *_) = _depth_peel(caster, origin, direction)
        t, shadows = jnp.where(hit, t, 0), jnp.where(hit[None], shadows, BEHIND)
        return PrimaryHit(None, hit, t, origin + t[None] * direction, gradient, shadows, value)


def _radiance(caster: RayCaster, ray: Ray) -> tuple[Vectors, FirstSurface]:
    """The linear light from each ray's first surface, as if that were opaque."""
    options = caster.options
    if options.max_rays == 1:
        return _trace_segment(caster, ray, ZERO)[:2]

    def step(i: Array, state: _TreeWalk) -> _TreeWalk:
        stack, top = state.stack, state.top - 1
        ray, level = fusion_barrier(jax.tree.map(lambda rows: take(rows, top), stack))
        light, front, children = _trace_segment(caster, ray, level)
        for child in children:
            pushed = child, level + 1
            stack = jax.tree.map(lambda rows, row, top=top: put(rows, top, row), stack, pushed)
            top += _is_bright(child).any()
        return _TreeWalk(stack, top, state.light + light, tree_where(i == 0, front, state.first))

    rows = jax.tree.map(lambda x: jnp.broadcast_to(x, (options.bounces + 2, *x.shape)), (ray, ZERO))
    state = _TreeWalk(
        rows, jnp.ones((), jnp.int32), jnp.zeros_like(ray.origin), _no_surface(caster)
    )
    return caster.loop(options.max_rays, lambda state: state.top > 0, step, state)[2:]


def _no_surface(caster: RayCaster) -> FirstSurface:
    zeros = jnp.zeros_like(caster.far)
    vectors, shadows = (jnp.tile(zeros, (n, 1)) for n in (3, caster.world.lighting.shadows))
    return FirstSurface(zeros > 0, zeros, vectors, shadows, zeros, zeros, vectors)


def _is_bright(ray: Ray) -> Bool[Array, " rays"]:
    return functools.reduce(jnp.logical_or, ray.weight > _MIN_WEIGHT)


def _trace_segment(
    caster: RayCaster, ray: Ray, level: Array
) -> tuple[Vectors, FirstSurface, list[Ray]]:
    """The light from a ray's next surface alone; that surface; and the rays that it spawns."""
    world, is_bright = caster.world, fusion_barrier(_is_bright(ray))
    start = fusion_barrier(ray.origin + ray.near[None] * ray.direction)
    far = jnp.where(is_bright, caster.far - ray.near, -1)
    side = ray.side if caster.options.has_transparency else None
    cast = caster.first(start, ray.direction, far, side, caster.grown(ray.tolerance, ray.near))
    light, front, children = if_any(cast.hit, lambda: _shade_hit(caster, ray, level, cast, start))
    escapes = is_bright & ~cast.hit & (ray.side > 0) & ((level > 0) | world.shows_sky)
    sky = functools.partial(_miss_radiance, world)
    distant = if_any(escapes, lambda: caster.each(sky, ray.direction))
    light = tree_where(cast.hit, light, jnp.where(escapes[None], distant, 0))
    passed = jnp.ones_like(light)
    if world.media:
        length = jnp.where(cast.hit, front.t, caster.far)
        origin = caster.each(caster.march_range.in_user_axes, ray.origin)
        glow, passed = integrate_media(world.media, caster.each, origin, ray.direction, length)
        light = glow + passed * light
    carried = fusion_barrier(jnp.where(cast.hit[None], ray.weight * passed, 0))
    children = [child._replace(weight=fusion_barrier(child.weight * carried)) for child in children]
    front = front._replace(hit=cast.hit, transmittance=passed)
    return jnp.where(is_bright[None], ray.weight * light, 0), front, children


def _miss_radiance(world: World, direction: Vector) -> Vector:
    if world.lighting.dome is not None:
        return world.lighting.dome.radiance(direction)
    light = world.lighting.ambient(direction)
    if world.background is None:
        return light
    background = premultiply(world.background)
    return to_linear(background[:3]) + (1 - background[3]) * light


def _shade_hit(
    caster: RayCaster, ray: Ray, level: Array, cast: RayHit, start: Vectors
) -> tuple[Vectors, FirstSurface, list[Ray]]:
    world = caster.world
    contact = contact_at(caster, cast, start, ray.direction, ray.side, bumps=True)

    def scatter_at(contact: Contact, ray: Ray) -> Scattering:
        # An eye inside glass has crossed no surface to get there.
        bends = (level > 0) | (contact.t + ray.near > 0)
        return scatter(contact.surface, ray.direction, contact.normal, ray.side, bends)

    scattering = caster.each(scatter_at, contact, ray)
    albedo = scattering.lobes.diffuse
    wanted = cast.hit & ((ray.side > 0) | (albedo > 0).any(axis=0))
    direct, shadows = direct_light(caster, contact, ray.direction, albedo, wanted)
    openness = jnp.ones_like(contact.t)
    if world.occlusion is not None:
        openness = ambient_visibility(caster, contact, world.occlusion)
    shade = functools.partial(_radiance_and_children, caster, level)
    light, beyond, children = caster.each(shade, contact, ray, scattering, direct, openness)
    opacity = jnp.broadcast_to(term(contact.surface, "opacity"), contact.t.shape)
    t, transmittance = ray.near + contact.t, jnp.ones_like(light)
    first = FirstSurface(cast.hit, t, contact.gradient, shadows, opacity, beyond, transmittance)
    return light, first, children


def _radiance_and_children(
    caster: RayCaster,
    level: Array,
    contact: Contact,
    ray: Ray,
    scattering: Scattering,
    direct: Vector,
    openness: Scalar,
) -> tuple[Vector, Scalar, list[Ray]]:
    options, ambient, surface = caster.options, caster.world.lighting.ambient, contact.surface
    albedo, mirrored, refracted = scattering.lobes
    unabsorbed = fusion_barrier(beer_lambert(surface, ray.side, contact.t))
    light = term(surface, "emission") + direct + openness * albedo * ambient(contact.normal)
    beyond = ray.near + contact.beyond(ray.direction)
    if "gloss" not in surface:
        return unabsorbed * light, beyond, []

    # A ray that is not followed, being blurred or out of bounces, is replaced by ambient light.
    followed = jnp.where(level < options.bounces, 1.0, 0.0)
    sharp = followed * scattering.sharpness
    opacity = jnp.where(level > 0, term(surface, "opacity"), 1)
    light = opacity * (light + (1 - sharp) * openness * mirrored * ambient(scattering.mirrored))

    def child(direction: Vector, side: Scalar, weight: Vector) -> Ray:
        origin = contact.lifted(side)
        return Ray(origin, direction, jnp.zeros(()), side, unabsorbed * weight, contact.tolerance)

    children = [child(scattering.mirrored, ray.side, sharp * opacity * mirrored)]
    if options.has_transparency:
        passed = 1 - opacity + opacity * refracted
        onwards = jnp.where(term(surface, "transmission") > 0, scattering.refracted, ray.direction)
        light += (1 - followed) * passed * ambient(onwards)
        children.append(child(onwards, -ray.side, followed * passed))
    return unabsorbed * light, beyond, children


class _PeelState(NamedTuple):
    near: PerRay
    side: PerRay
    is_active: Bool[Array, " rays"]
    result: Array  # the image so far, or each layer
    first: FirstSurface


def _depth_peel(
    caster: RayCaster, origin: Vectors, direction: Vectors
) -> tuple[Float[Array, "channels rays"], FirstSurface]:
    """Shade each ray's surfaces front to back, until one is opaque."""
    options = caster.options
    keeps_layers = options.output == "layers"

    def peel(i: Array, old: _PeelState) -> _PeelState:
        weight = jnp.where(old.is_active[None], jnp.ones_like(origin), 0)
        ray = Ray(origin, direction, old.near, old.side, weight, caster.tolerance.start)
        light, front = _radiance(caster, ray)
        pixel = caster.each(functools.partial(_pixel, caster.world, options.tone), light, front)
        if keeps_layers:
            layer = jnp.concatenate([pixel, front.t[None], jnp.ones_like(front.t)[None]])
            result = put(old.result, jnp.asarray(i), jnp.where(front.hit[None], layer, 0))
        else:
            result = over(old.result, jnp.where(old.is_active[None], pixel, 0), old.result[3:])
        is_active = front.hit & (front.opacity < OPAQUE)
        side, first = -old.side, tree_where(i == 0, front, old.first)
        return _PeelState(front.beyond, side, is_active, result, first)

    zeros = jnp.zeros_like(origin[0])
    axes = (options.layers + 1, LAYER_CHANNELS) if keeps_layers else (4,)
    blank = jnp.zeros((*axes, len(zeros)), zeros.dtype)
    initial = _PeelState(zeros, zeros + 1, zeros == 0, blank, _no_surface(caster))
    # One more than the layers wanted, to know whether any are left out.
    peels = options.layers + keeps_layers if "opacity" in options.terms else 1
    *_, result, first = caster.loop(peels, lambda state: state.is_active.any(), peel, initial)
    if options.output == "buffers":
        geometry = caster.each(geometry_of, first.t, first.gradient)
        result = jnp.concatenate([result, jnp.where(first.hit[None], geometry, 0)])
    return result.reshape(options.channels, len(zeros)), first


def _pixel(world: World, tone: str, light: Vector, front: FirstSurface) -> Float[Array, "4"]:
    """A surface as a pixel of an image; or, for a miss, the sky and media."""
    light, is_covered = world.tone_mapped(light, tone), jnp.array(world.shows_sky)
    if world.media and world.background is not None:
        # Media mix with an opaque background as light does, not as paint.
        is_covered = world.background[3] >= 1
        behind = front.transmittance * to_linear(saturate(world.background[:3]))
        light += jnp.where(is_covered & ~front.hit, behind, 0)
    color = fusion_barrier(encoded(light, tone))
    media_alpha = 1 - front.transmittance.mean() if world.media else 0
    if world.media and tone != LINEAR:  # straight alpha cannot hold a colour above its alpha
        media_alpha = jnp.maximum(media_alpha, color.max())
    opacity = jnp.where(front.opacity < OPAQUE, front.opacity, 1 + differential(front.opacity))
    missed = jnp.append(color, jnp.where(is_covered, 1.0, media_alpha))
    return jnp.where(front.hit, jnp.append(color, 1) * opacity, missed)
