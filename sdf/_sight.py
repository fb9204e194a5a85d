"""One sample of an image: ray, march, surface, shadows, shade."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._color import to_linear
from arraygfx._kernel import settled
from arraygfx._unroll import lanewise
from arraygfx._vectors import Scalar, Vector, dot, unit
from arraygfx.sdf._camera import Pencil
from arraygfx.sdf._contact import surface_at
from arraygfx.sdf._device import Device
from arraygfx.sdf._implicit import gradient_at
from arraygfx.sdf._peeling import encoded, geometry_of, peeled
from arraygfx.sdf._shadows import BEHIND
from arraygfx.sdf._shape import Shape
from arraygfx.sdf._tracer import Tracer
from arraygfx.sdf._tracing import LIFT, Lanes, Range, Vectors, slack
from arraygfx.sdf._world import Options, World

Position = Float[Array, "2"]  # in pixels


class Sight(NamedTuple):
    """What marching found for a sample. None of it has a derivative."""

    position: Float[Array, "2 *rays"]
    hit: Bool[Array, "*rays"]
    t: Float[Array, "*rays"]  # 0 for a miss
    point: Float[Array, "3 *rays"]
    gradient: Float[Array, "3 *rays"]
    shadows: Float[Array, "sources *rays"]  # how far off each is blocked: infinite if it is not
    value: Float[Array, "channels *rays"]


def point_at(pencil: Pencil, position: Position, t: Scalar) -> Vector:
    origin, direction = pencil.ray(position)
    return origin + t * direction


def lifted(point: Vector, gradient: Vector, tolerance: Scalar, t: Scalar) -> Vector:
    return point + LIFT * slack(tolerance, t) * unit(gradient)


def color_at(shape: Shape, point: Vector) -> Vector:
    return surface_at(shape, point)["color"]


def channels(
    world: World, options: Options, t: Scalar, gradient: Vector, color: Vector, shadows: Array
) -> Float[Array, " channels"]:
    """A hit in a plain scene, by Lambert's law."""
    normal = settled(unit(gradient))
    light = world.lighting.ambient(normal)
    if world.lighting.shadows:
        light += world.lighting.sunlight(normal, shadows == jnp.inf)
    pixel = jnp.append(encoded(world.toned(to_linear(color) * settled(light), options.tone)), 1)
    return jnp.append(pixel, geometry_of(t, gradient)) if options.output == "buffers" else pixel


def look(
    device: Device, world: World, scope: Range, options: Options, positions: Float[Array, "2 rays"]
) -> Sight:
    origin, direction = settled(lanewise(world.pencil.ray, positions))
    tracer = Tracer.of(device, world, scope, options, origin)
    if options.is_plain:
        return Sight(positions, *_plainly(tracer, origin, direction))
    value, (hit, t, gradient, shadows, *_) = peeled(tracer, origin, direction)
    t, shadows = jnp.where(hit, t, 0), jnp.where(hit[None], shadows, BEHIND)
    return Sight(positions, hit, t, origin + t[None] * direction, gradient, shadows, value)


def _plainly(tracer: Tracer, origin: Vectors, direction: Vectors) -> tuple[Array, ...]:
    world, options, stage = tracer.world, tracer.options, tracer.each
    shape, hit, t = tracer.first(origin, direction, tracer.far, None)
    point = settled(origin + t[None] * direction)

    def surface() -> tuple[Vectors, Array, Array]:
        gradient = stage(functools.partial(gradient_at, shape), point)
        start = stage(lifted, point, gradient, tracer.tolerance, t)

        def shadow(towards: Vector) -> Lanes:
            faces = hit & lanewise(lambda g: dot(g, towards) > 0, gradient)
            rays = start, jnp.broadcast_to(towards[:, None], start.shape)
            _, blocked, away = tracer.first(*rays, jnp.where(faces, tracer.far, -1), None)
            return jnp.where(faces, jnp.where(blocked, away, jnp.inf), BEHIND)

        shadows = lax.map(shadow, world.lighting.sources.place)
        # Not a stage of its own, so that an unpainted scene's colour is a constant.
        color = lanewise(functools.partial(color_at, shape), point)
        value = lanewise(functools.partial(channels, world, options), t, gradient, color, shadows)
        return gradient, shadows, jnp.where(hit[None], value, 0)

    def nothing() -> tuple[Vectors, Array, Array]:
        rows = (3, 0), (world.lighting.shadows, BEHIND), (options.channels, 0)
        gradient, shadows, value = (jnp.full((n, len(t)), x, t.dtype) for n, x in rows)
        return gradient, shadows, value

    return hit, t, point, *lax.cond(hit.any(), surface, nothing)
