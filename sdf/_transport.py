"""The light along a ray: Whitted's tree of mirrored and refracted rays, walked with a stack.

All rays of a tile walk the tree together. A branch is taken if any of them gives it some weight.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from arraygfx._color import premultiply, to_linear
from arraygfx._kernel import put, settled, take
from arraygfx._loops import ZERO
from arraygfx._vectors import Scalar, Vector
from arraygfx.sdf._contact import Contact, contact_at
from arraygfx.sdf._media import crossed
from arraygfx.sdf._optics import Split, split, unabsorbed
from arraygfx.sdf._shadows import direct_light, unoccluded
from arraygfx.sdf._surface import term
from arraygfx.sdf._tracer import Found, Tracer, either, when
from arraygfx.sdf._tracing import Lanes, Vectors
from arraygfx.sdf._world import World

# A ray that carries less than this share of a pixel's light is not followed.
_FAINT = 1e-3


class Ray(NamedTuple):
    origin: Float[Array, "3 *rays"]
    direction: Float[Array, "3 *rays"]
    near: Float[Array, "*rays"]  # surfaces before this are passed over
    side: Float[Array, "*rays"]  # -1 inside a solid, and otherwise 1
    weight: Float[Array, "3 *rays"]
    tolerance: Float[Array, "*rays"]  # at its origin


class Seen(NamedTuple):
    """The first surface along a ray. Where it has none, only `hit` and `unveiled` mean anything."""

    hit: Bool[Array, " rays"]
    t: Lanes
    gradient: Vectors
    shadows: Float[Array, "sources rays"]
    opacity: Lanes
    beyond: Lanes  # where to look for the next
    unveiled: Vectors  # the share of its light that media leave


class _Walk(NamedTuple):
    waiting: tuple[Ray, Int[Array, " stack"]]  # with how often each has bounced
    top: Int[Array, ""]
    light: Vectors
    first: Seen


def light_along(tracer: Tracer, ray: Ray) -> tuple[Vectors, Seen]:
    """The linear light from each ray's first surface, as if that were opaque."""
    options = tracer.options
    if options.most_rays == 1:
        return _visit(tracer, ray, ZERO)[:2]

    def step(i: Array, walk: _Walk) -> _Walk:
        waiting, top = walk.waiting, walk.top - 1
        ray, level = settled(jax.tree.map(lambda rows: take(rows, top), waiting))
        light, seen, children = _visit(tracer, ray, level)
        for child in children:
            waiting = _pushed(waiting, top, (child, level + 1))
            top += _is_bright(child).any()
        return _Walk(waiting, top, walk.light + light, either(i == 0, seen, walk.first))

    rows = jax.tree.map(lambda x: jnp.broadcast_to(x, (options.bounces + 2, *x.shape)), (ray, ZERO))
    begun = _Walk(rows, jnp.ones((), jnp.int32), jnp.zeros_like(ray.origin), unseen(tracer))
    return tracer.loop(options.most_rays, lambda walk: walk.top > 0, step, begun)[2:]


def _pushed(waiting: tuple[Ray, Array], top: Array, new: tuple[Ray, Array]) -> tuple[Ray, Array]:
    return jax.tree.map(lambda rows, row: put(rows, top, row), waiting, new)


def unseen(tracer: Tracer) -> Seen:
    lanes = jnp.zeros_like(tracer.far)
    vectors, shadows = (jnp.tile(lanes, (n, 1)) for n in (3, tracer.world.lighting.shadows))
    return Seen(lanes > 0, lanes, vectors, shadows, lanes, lanes, vectors)


def _is_bright(ray: Ray) -> Bool[Array, " rays"]:
    return functools.reduce(jnp.logical_or, ray.weight > _FAINT)


def _visit(tracer: Tracer, ray: Ray, level: Array) -> tuple[Vectors, Seen, list[Ray]]:
    """The light that a ray brings from its next surface itself, and the rays that it becomes."""
    world, is_bright = tracer.world, settled(_is_bright(ray))
    start = settled(ray.origin + ray.near[None] * ray.direction)
    far = jnp.where(is_bright, tracer.far - ray.near, -1)
    side = ray.side if tracer.options.is_clear else None
    found = tracer.first(start, ray.direction, far, side, tracer.grown(ray.tolerance, ray.near))
    light, seen, children = when(found.hit, lambda: _shaded(tracer, ray, level, found, start))
    escapes = is_bright & ~found.hit & (ray.side > 0) & ((level > 0) | world.shows_sky)
    distant = when(escapes, lambda: tracer.each(functools.partial(_distant, world), ray.direction))
    light = either(found.hit, light, jnp.where(escapes[None], distant, 0))
    unveiled = jnp.ones_like(light)
    if world.media:
        length = jnp.where(found.hit, seen.t, tracer.far)
        origin = tracer.each(tracer.scope.placed, ray.origin)
        glow, unveiled = crossed(world.media, tracer.each, origin, ray.direction, length)
        light = glow + unveiled * light
    carried = settled(jnp.where(found.hit[None], ray.weight * unveiled, 0))
    children = [child._replace(weight=settled(child.weight * carried)) for child in children]
    seen = seen._replace(hit=found.hit, unveiled=unveiled)
    return jnp.where(is_bright[None], ray.weight * light, 0), seen, children


def _distant(world: World, direction: Vector) -> Vector:
    """What a ray that hits nothing sees."""
    if world.lighting.dome is not None:
        return world.lighting.dome.radiance(direction)
    light = world.lighting.ambient(direction)
    if world.background is None:
        return light
    background = premultiply(world.background)
    return to_linear(background[:3]) + (1 - background[3]) * light


def _shaded(
    tracer: Tracer, ray: Ray, level: Array, found: Found, start: Vectors
) -> tuple[Vectors, Seen, list[Ray]]:
    world = tracer.world
    contact = contact_at(tracer, found, start, ray.direction, ray.side, bumps=True)

    def parted(contact: Contact, ray: Ray) -> Split:
        # An eye inside glass has crossed no surface to get there.
        bends = (level > 0) | (contact.t + ray.near > 0)
        return split(contact.surface, ray.direction, contact.normal, ray.side, bends)

    parts = tracer.each(parted, contact, ray)
    matte = parts.shares.scattered
    wanted = found.hit & ((ray.side > 0) | (matte > 0).any(axis=0))
    direct, shadows = direct_light(tracer, contact, ray.direction, matte, wanted)
    openness = jnp.ones_like(contact.t)
    if world.occlusion is not None:
        openness = unoccluded(tracer, contact, world.occlusion)
    given = contact, ray, parts, direct, openness
    light, beyond, children = tracer.each(functools.partial(_outcome, tracer, level), *given)
    opacity = jnp.broadcast_to(term(contact.surface, "opacity"), contact.t.shape)
    t, unveiled = ray.near + contact.t, jnp.ones_like(light)
    return light, Seen(found.hit, t, contact.gradient, shadows, opacity, beyond, unveiled), children


def _outcome(
    tracer: Tracer,
    level: Array,
    contact: Contact,
    ray: Ray,
    parts: Split,
    direct: Vector,
    openness: Scalar,
) -> tuple[Vector, Scalar, list[Ray]]:
    options, ambient, surface = tracer.options, tracer.world.lighting.ambient, contact.surface
    matte, mirrored, refracted = parts.shares
    kept = settled(unabsorbed(surface, ray.side, contact.t))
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
