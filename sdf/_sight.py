"""One sample of an image: ray, march, surface, shadows, shade."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._color import to_linear
from arraygfx._kernel import put, settled, take
from arraygfx._loops import ZERO
from arraygfx._unroll import lanewise
from arraygfx._vectors import Scalar, Vector, dot, unit
from arraygfx.sdf._camera import Pencil
from arraygfx.sdf._contact import touched
from arraygfx.sdf._device import Device
from arraygfx.sdf._peeling import encoded, geometry_of, peeled
from arraygfx.sdf._shadows import BEHIND
from arraygfx.sdf._tolerance import LIFT, step_off
from arraygfx.sdf._tracer import Tracer, when
from arraygfx.sdf._tracing import Lanes, Range, Vectors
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


def lifted(scope: Range, point: Vector, gradient: Vector, tolerance: Scalar, t: Scalar) -> Vector:
    return point + LIFT * step_off(tolerance, t, scope.placed(point), gradient) * unit(gradient)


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
    device: Device,
    world: World,
    scope: Range,
    options: Options,
    positions: Float[Array, "2 rays"],
    aim: Callable[[Any], Any] = lambda rays: rays,
) -> Sight:
    """`aim` may put other rays in place of the camera's."""
    origin, direction = settled(aim(lanewise(world.pencil.ray, positions)))
    tracer = Tracer.of(device, world, scope, options, origin)
    # The plain loop takes its suns in turn.
    if options.is_plain and not tracer.lights_at_once:
        return Sight(positions, *_plainly(tracer, origin, direction))
    value, (hit, t, gradient, shadows, *_) = peeled(tracer, origin, direction)
    t, shadows = jnp.where(hit, t, 0), jnp.where(hit[None], shadows, BEHIND)
    return Sight(positions, hit, t, origin + t[None] * direction, gradient, shadows, value)


class _Lit(NamedTuple):
    hit: Bool[Array, " rays"]
    t: Lanes
    gradient: Vectors
    color: Vectors
    start: Vectors  # of the next rays
    tolerance: Lanes  # there
    shadows: Float[Array, "rows rays"]  # the first row is spare


def _plainly(tracer: Tracer, origin: Vectors, direction: Vectors) -> tuple[Array, ...]:
    """The eye's rays and then each sun's, in one loop, so that the march is compiled once."""
    world, sources = tracer.world, tracer.world.lighting.sources
    suns = jnp.concatenate([jnp.zeros((1, 3)), sources.place])
    count = world.lighting.shadows if sources.is_used is None else (sources.is_used > 0).sum()

    def cast(turn: Array, old: _Lit) -> _Lit:
        is_eye, towards = turn == 0, settled(take(suns, turn))
        faces = settled(old.hit & lanewise(lambda g: dot(g, towards) > 0, old.gradient))
        rays = old.start, settled(jnp.where(is_eye, direction, towards[:, None]))
        far = jnp.where(is_eye | faces, tracer.far, -1)
        shape, hit, t, tolerance = tracer.first(*rays, far, None, old.tolerance)

        def surface() -> tuple[Array, ...]:
            point = settled(origin + t[None] * direction)
            gradient, paint = touched(tracer.each, shape, point)
            start = tracer.each(
                functools.partial(lifted, tracer.scope), point, gradient, tolerance, t
            )
            return hit, t, gradient, paint["color"], start, tolerance

        shadow = jnp.where(faces, jnp.where(hit, t, jnp.inf), BEHIND)
        seen = lax.cond(is_eye & hit.any(), surface, lambda: old[:-1])
        return _Lit._make([*seen, put(old.shadows, turn, settled(shadow))])

    zeros, unlit = jnp.zeros_like(origin), jnp.full((len(suns), len(tracer.far)), BEHIND)
    begun = _Lit(zeros[0] > 0, zeros[0], zeros, zeros, origin, tracer.tolerance.start, unlit)
    _, (hit, t, gradient, color, *_, shadows) = lax.while_loop(
        lambda pair: (pair[0] == 0) | ((pair[0] <= count) & pair[1].hit.any()),
        lambda pair: (pair[0] + 1, cast(*pair)),
        (ZERO, begun),
    )

    def shaded() -> Array:
        shade = functools.partial(channels, world, tracer.options)
        return jnp.where(hit[None], lanewise(shade, t, gradient, color, shadows[1:]), 0)

    value = when(hit, shaded)
    return hit, t, settled(origin + t[None] * direction), gradient, shadows[1:], value
