"""One sample of an image: ray, march, surface, shadows, shade."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._core.color import to_linear
from arraygfx._core.vectors import Scalar, Vector, dot, unit
from arraygfx._jax.kernels import fusion_barrier, put, take
from arraygfx._jax.loops import ZERO
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._camera import RayGenerator
from arraygfx.sdf._marching.march import MarchRange, PerRay, Vectors
from arraygfx.sdf._marching.tolerance import LIFT, step_off
from arraygfx.sdf._scenes.world import Options, World
from arraygfx.sdf._scheduling.scheduler import Scheduler
from arraygfx.sdf._shading.caster import RayCaster, if_any
from arraygfx.sdf._shading.contact import gradient_and_surface
from arraygfx.sdf._shading.shadows import BEHIND
from arraygfx.sdf._shading.whitted import encoded, geometry_of, peeled

Position = Float[Array, "2"]  # in pixels


class PrimaryHit(NamedTuple):
    """What marching found for a sample. None of it has a derivative."""

    position: Float[Array, "2 *rays"]
    hit: Bool[Array, "*rays"]
    t: Float[Array, "*rays"]  # 0 for a miss
    point: Float[Array, "3 *rays"]
    gradient: Float[Array, "3 *rays"]
    shadows: Float[Array, "sources *rays"]  # how far off each is blocked: infinite if it is not
    value: Float[Array, "channels *rays"]


def point_at(raygen: RayGenerator, position: Position, t: Scalar) -> Vector:
    origin, direction = raygen.ray(position)
    return origin + t * direction


def offset_point(
    march_range: MarchRange, point: Vector, gradient: Vector, tolerance: Scalar, t: Scalar
) -> Vector:
    return point + LIFT * step_off(tolerance, t, march_range.placed(point), gradient) * unit(
        gradient
    )


def channels(
    world: World, options: Options, t: Scalar, gradient: Vector, color: Vector, shadows: Array
) -> Float[Array, " channels"]:
    """A hit in a plain scene, by Lambert's law."""
    normal = fusion_barrier(unit(gradient))
    light = world.lighting.ambient(normal)
    if world.lighting.shadows:
        light += world.lighting.sunlight(normal, shadows == jnp.inf)
    pixel = jnp.append(
        encoded(world.toned(to_linear(color) * fusion_barrier(light), options.tone)), 1
    )
    return jnp.append(pixel, geometry_of(t, gradient)) if options.output == "buffers" else pixel


def trace_samples(
    scheduler: Scheduler,
    world: World,
    march_range: MarchRange,
    options: Options,
    positions: Float[Array, "2 rays"],
    aim: Callable[[Any], Any] = lambda rays: rays,
) -> PrimaryHit:
    """`aim` may put other rays in place of the camera's."""
    origin, direction = fusion_barrier(aim(vmap_unrolled(world.raygen.ray, positions)))
    caster = RayCaster.of(scheduler, world, march_range, options, origin)
    # The plain loop takes its suns in turn.
    if options.is_matte and not caster.lights_at_once:
        return PrimaryHit(positions, *_plainly(caster, origin, direction))
    value, (hit, t, gradient, shadows, *_) = peeled(caster, origin, direction)
    t, shadows = jnp.where(hit, t, 0), jnp.where(hit[None], shadows, BEHIND)
    return PrimaryHit(positions, hit, t, origin + t[None] * direction, gradient, shadows, value)


class _Lit(NamedTuple):
    hit: Bool[Array, " rays"]
    t: PerRay
    gradient: Vectors
    color: Vectors
    start: Vectors  # of the next rays
    tolerance: PerRay  # there
    shadows: Float[Array, "rows rays"]  # the first row is spare


def _plainly(caster: RayCaster, origin: Vectors, direction: Vectors) -> tuple[Array, ...]:
    """The eye's rays and then each sun's, in one loop, so that the march is compiled once."""
    world, sources = caster.world, caster.world.lighting.sources
    suns = jnp.concatenate([jnp.zeros((1, 3)), sources.place])
    count = world.lighting.shadows if sources.is_used is None else (sources.is_used > 0).sum()

    def cast(turn: Array, old: _Lit) -> _Lit:
        is_eye, towards = turn == 0, fusion_barrier(take(suns, turn))
        faces = fusion_barrier(old.hit & vmap_unrolled(lambda g: dot(g, towards) > 0, old.gradient))
        rays = old.start, fusion_barrier(jnp.where(is_eye, direction, towards[:, None]))
        far = jnp.where(is_eye | faces, caster.far, -1)
        shape, hit, t, tolerance = caster.first(*rays, far, None, old.tolerance)

        def surface() -> tuple[Array, ...]:
            point = fusion_barrier(origin + t[None] * direction)
            gradient, paint = gradient_and_surface(caster.each, shape, point)
            start = caster.each(
                functools.partial(offset_point, caster.march_range), point, gradient, tolerance, t
            )
            return hit, t, gradient, paint["color"], start, tolerance

        shadow = jnp.where(faces, jnp.where(hit, t, jnp.inf), BEHIND)
        seen = lax.cond(is_eye & hit.any(), surface, lambda: old[:-1])
        return _Lit._make([*seen, put(old.shadows, turn, fusion_barrier(shadow))])

    zeros, unlit = jnp.zeros_like(origin), jnp.full((len(suns), len(caster.far)), BEHIND)
    begun = _Lit(zeros[0] > 0, zeros[0], zeros, zeros, origin, caster.tolerance.start, unlit)
    _, (hit, t, gradient, color, *_, shadows) = lax.while_loop(
        lambda pair: (pair[0] == 0) | ((pair[0] <= count) & pair[1].hit.any()),
        lambda pair: (pair[0] + 1, cast(*pair)),
        (ZERO, begun),
    )

    def shaded() -> Array:
        shade = functools.partial(channels, world, caster.options)
        return jnp.where(hit[None], vmap_unrolled(shade, t, gradient, color, shadows[1:]), 0)

    value = if_any(hit, shaded)
    return hit, t, fusion_barrier(origin + t[None] * direction), gradient, shadows[1:], value
