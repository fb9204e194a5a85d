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
from arraygfx.sdf._scenes.world import LAYER_CHANNELS, World, encoded, geometry_of
from arraygfx.sdf._shading.caster import RayCaster, RayHit, if_any, tree_where
from arraygfx.sdf._shading.contact import Contact, contact_at
from arraygfx.sdf._shading.integrator import Integrator, PrimaryHit
from arraygfx.sdf._shading.optics import Scattering, beer_transmittance, scatter
from arraygfx.sdf._shading.shadows import BEHIND, ambient_visibility, direct_light
from arraygfx.sdf._shapes.surface import OPAQUE, term

# A ray that carries less than this share of a pixel's light is not followed.
_MIN_WEIGHT = 1e-3


class Ray(NamedTuple):
    origin: Float[Array, "3 *rays"]
    direction: Float[Array, "3 *rays"]
    near: Float[Array, "*rays"]  # surfaces before this are passed over
    side: Float[Array, "*rays"]  # -1 inside a solid, and otherwise 1
    weight: Float[Array, "3 *rays"]
    tolerance: Float[Array, "*rays"]  # at its origin


class FirstSurface(NamedTuple):
    """The first surface along a ray. Where it has none, only `hit` and `unveiled` mean anything."""

    hit: Bool[Array, " rays"]
    t: PerRay
    gradient: Vectors
    shadows: Float[Array, "sources rays"]
    opacity: PerRay
    beyond: PerRay  # where to look for the next
    unveiled: Vectors  # the share of its light that media leave


class _TreeWalk(NamedTuple):
    waiting: tuple[Ray, Int[Array, " stack"]]  # with how often each has bounced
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
    if options.most_rays == 1:
        return _trace_segment(caster, ray, ZERO)[:2]

    def step(i: Array, walk: _TreeWalk) -> _TreeWalk:
        waiting, top = walk.waiting, walk.top - 1
        ray, level = fusion_barrier(jax.tree.map(lambda rows: take(rows, top), waiting))
        light, seen, children = _trace_segment(caster, ray, level)
        for child in children:
            waiting = _pushed(waiting, top, (child, level + 1))
            top += _is_bright(child).any()
        return _TreeWalk(waiting, top, walk.light + light, tree_where(i == 0, seen, walk.first))

    rows = jax.tree.map(lambda x: jnp.broadcast_to(x, (options.bounces + 2, *x.shape)), (ray, ZERO))
    begun = _TreeWalk(
        rows, jnp.ones((), jnp.int32), jnp.zeros_like(ray.origin), _no_surface(caster)
    )
    return caster.loop(options.most_rays, lambda walk: walk.top > 0, step, begun)[2:]


def _pushed(waiting: tuple[Ray, Array], top: Array, new: tuple[Ray, Array]) -> tuple[Ray, Array]:
    return jax.tree.map(lambda rows, row: put(rows, top, row), waiting, new)


def _no_surface(caster: RayCaster) -> FirstSurface:
    lanes = jnp.zeros_like(caster.far)
    vectors, shadows = (jnp.tile(lanes, (n, 1)) for n in (3, caster.world.lighting.shadows))
    return FirstSurface(lanes > 0, lanes, vectors, shadows, lanes, lanes, vectors)


def _is_bright(ray: Ray) -> Bool[Array, " rays"]:
    return functools.reduce(jnp.logical_or, ray.weight > _MIN_WEIGHT)


def _trace_segment(
    caster: RayCaster, ray: Ray, level: Array
) -> tuple[Vectors, FirstSurface, list[Ray]]:
    """The light that a ray brings from its next surface itself, and the rays that it becomes."""
    world, is_bright = caster.world, fusion_barrier(_is_bright(ray))
    start = fusion_barrier(ray.origin + ray.near[None] * ray.direction)
    far = jnp.where(is_bright, caster.far - ray.near, -1)
    side = ray.side if caster.options.is_clear else None
    found = caster.first(start, ray.direction, far, side, caster.grown(ray.tolerance, ray.near))
    light, seen, children = if_any(found.hit, lambda: _shade_hit(caster, ray, level, found, start))
    escapes = is_bright & ~found.hit & (ray.side > 0) & ((level > 0) | world.shows_sky)
    distant = if_any(
        escapes, lambda: caster.each(functools.partial(_miss_radiance, world), ray.direction)
    )
    light = tree_where(found.hit, light, jnp.where(escapes[None], distant, 0))
    unveiled = jnp.ones_like(light)
    if world.media:
        length = jnp.where(found.hit, seen.t, caster.far)
        origin = caster.each(caster.march_range.placed, ray.origin)
        glow, unveiled = integrate_media(world.media, caster.each, origin, ray.direction, length)
        light = glow + unveiled * light
    carried = fusion_barrier(jnp.where(found.hit[None], ray.weight * unveiled, 0))
    children = [child._replace(weight=fusion_barrier(child.weight * carried)) for child in children]
    seen = seen._replace(hit=found.hit, unveiled=unveiled)
    return jnp.where(is_bright[None], ray.weight * light, 0), seen, children


def _miss_radiance(world: World, direction: Vector) -> Vector:
    """What a ray that hits nothing sees."""
    if world.lighting.dome is not None:
        return world.lighting.dome.radiance(direction)
    light = world.lighting.ambient(direction)
    if world.background is None:
        return light
    background = premultiply(world.background)
    return to_linear(background[:3]) + (1 - background[3]) * light


def _shade_hit(
    caster: RayCaster, ray: Ray, level: Array, found: RayHit, start: Vectors
) -> tuple[Vectors, FirstSurface, list[Ray]]:
    world = caster.world
    contact = contact_at(caster, found, start, ray.direction, ray.side, bumps=True)

    def parted(contact: Contact, ray: Ray) -> Scattering:
        # An eye inside glass has crossed no surface to get there.
        bends = (level > 0) | (contact.t + ray.near > 0)
        return scatter(contact.surface, ray.direction, contact.normal, ray.side, bends)

    parts = caster.each(parted, contact, ray)
    matte = parts.shares.scattered
    wanted = found.hit & ((ray.side > 0) | (matte > 0).any(axis=0))
    direct, shadows = direct_light(caster, contact, ray.direction, matte, wanted)
    openness = jnp.ones_like(contact.t)
    if world.occlusion is not None:
        openness = ambient_visibility(caster, contact, world.occlusion)
    given = contact, ray, parts, direct, openness
    light, beyond, children = caster.each(
        functools.partial(_radiance_and_children, caster, level), *given
    )
    opacity = jnp.broadcast_to(term(contact.surface, "opacity"), contact.t.shape)
    t, unveiled = ray.near + contact.t, jnp.ones_like(light)
    return (
        light,
        FirstSurface(found.hit, t, contact.gradient, shadows, opacity, beyond, unveiled),
        children,
    )


def _radiance_and_children(
    caster: RayCaster,
    level: Array,
    contact: Contact,
    ray: Ray,
    parts: Scattering,
    direct: Vector,
    openness: Scalar,
) -> tuple[Vector, Scalar, list[Ray]]:
    options, ambient, surface = caster.options, caster.world.lighting.ambient, contact.surface
    matte, mirrored, refracted = parts.shares
    kept = fusion_barrier(beer_transmittance(surface, ray.side, contact.t))
    light = term(surface, "emission") + direct + openness * matte * ambient(contact.normal)
    beyond = ray.near + contact.beyond(ray.direction)
    if "gloss" not in surface:
        return kept * light, beyond, []

    # What is not followed, being blurred or out of bounces, is the light from all around.
    followed = jnp.where(level < options.bounces, 1.0, 0.0)
    sharp, opacity = followed * parts.sharpness, jnp.where(level > 0, term(surface, "opacity"), 1)
    light = opacity * (light + (1 - sharp) * openness * mirrored * ambient(parts.mirrored))

    def child(direction: Vector, side: Scalar, weight: Vector) -> Ray:
        origin = contact.lifted(side)
        return Ray(origin, direction, jnp.zeros(()), side, kept * weight, contact.tolerance)

    children = [child(parts.mirrored, ray.side, sharp * opacity * mirrored)]
    if options.is_clear:
        passed = 1 - opacity + opacity * refracted
        onwards = jnp.where(term(surface, "transmission") > 0, parts.refracted, ray.direction)
        light += (1 - followed) * passed * ambient(onwards)
        children.append(child(onwards, -ray.side, followed * passed))
    return kept * light, beyond, children


class _PeelState(NamedTuple):
    near: PerRay
    side: PerRay
    is_going: Bool[Array, " rays"]
    result: Array  # the image so far, or each layer
    first: FirstSurface


def _depth_peel(
    caster: RayCaster, origin: Vectors, direction: Vectors
) -> tuple[Float[Array, "channels rays"], FirstSurface]:
    options = caster.options
    apart = options.output == "layers"

    def peel(i: Array, old: _PeelState) -> _PeelState:
        weight = jnp.where(old.is_going[None], jnp.ones_like(origin), 0)
        ray = Ray(origin, direction, old.near, old.side, weight, caster.tolerance.start)
        light, seen = _radiance(caster, ray)
        pixel = caster.each(functools.partial(_pixel, caster.world, options.tone), light, seen)
        if apart:
            layer = jnp.concatenate([pixel, seen.t[None], jnp.ones_like(seen.t)[None]])
            result = put(old.result, jnp.asarray(i), jnp.where(seen.hit[None], layer, 0))
        else:
            result = over(old.result, jnp.where(old.is_going[None], pixel, 0), old.result[3:])
        is_going = seen.hit & (seen.opacity < OPAQUE)
        return _PeelState(
            seen.beyond, -old.side, is_going, result, tree_where(i == 0, seen, old.first)
        )

    lanes = jnp.zeros_like(origin[0])
    blank = jnp.zeros(
        (*((options.layers + 1, LAYER_CHANNELS) if apart else (4,)), len(lanes)), lanes.dtype
    )
    begun = _PeelState(lanes, lanes + 1, lanes == 0, blank, _no_surface(caster))
    # One more than the layers wanted, to know whether any are left out.
    turns = options.layers + apart if "opacity" in options.terms else 1
    *_, result, first = caster.loop(turns, lambda state: state.is_going.any(), peel, begun)
    if options.output == "buffers":
        geometry = caster.each(geometry_of, first.t, first.gradient)
        result = jnp.concatenate([result, jnp.where(first.hit[None], geometry, 0)])
    return result.reshape(options.channels, len(lanes)), first


def _pixel(world: World, tone: str, light: Vector, seen: FirstSurface) -> Float[Array, "4"]:
    """A surface as a pixel of an image; or, for a miss, the sky and media."""
    light, is_covered = world.toned(light, tone), jnp.array(world.shows_sky)
    if world.media and world.background is not None:
        # Media mix with an opaque background as light does, not as paint.
        is_covered = world.background[3] >= 1
        behind = seen.unveiled * to_linear(saturate(world.background[:3]))
        light += jnp.where(is_covered & ~seen.hit, behind, 0)
    color = fusion_barrier(encoded(light))
    veil = jnp.maximum(1 - seen.unveiled.mean(), color.max()) if world.media else 0
    opacity = jnp.where(seen.opacity < OPAQUE, seen.opacity, 1 + differential(seen.opacity))
    missed = jnp.append(color, jnp.where(is_covered, 1.0, veil))
    return jnp.where(seen.hit, jnp.append(color, 1) * opacity, missed)
