"""A fast path for matte surfaces under hard suns: march, surface, shadows, Lambert's law.

It gives what `Whitted` does for such a scene, in a fraction of the time to compile and to run.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._core.color import to_linear
from arraygfx._core.vectors import Scalar, Vector, dot, unit
from arraygfx._jax.kernels import fusion_barrier, put, take
from arraygfx._jax.loops import ZERO
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._marching.implicit import RIM_COSINE, implicit_distance
from arraygfx.sdf._marching.march import MarchRange, PerRay, Vectors
from arraygfx.sdf._marching.tolerance import LIFT, surface_offset
from arraygfx.sdf._scenes.world import Options, World, geometry_of
from arraygfx.sdf._scheduling.pruning import Selection, pruned_to
from arraygfx.sdf._shading.caster import RayCaster, if_any
from arraygfx.sdf._shading.contact import gradient_and_surface
from arraygfx.sdf._shading.integrator import PrimaryHit
from arraygfx.sdf._shading.shadows import BEHIND
from arraygfx.sdf._shading.whitted import Whitted
from arraygfx.sdf._shapes.shape import distance


class Matte(Whitted):
    is_local = True

    def shade(self, caster: RayCaster, origin: Vectors, direction: Vectors) -> PrimaryHit:
        if not caster.casts_in_turn:
            return super().shade(caster, origin, direction)
        return PrimaryHit(None, *_in_one_loop(caster, origin, direction))

    def reshade(
        self,
        world: World,
        march_range: MarchRange,
        options: Options,
        primary: PrimaryHit,
        selection: Selection | None,
    ) -> Float[Array, "channels rays"]:
        """It casts no ray: a hard shadow does not change, except at its edge."""

        return vmap_unrolled(functools.partial(_reshaded, world, options), primary, selection)


def offset_point(
    march_range: MarchRange, point: Vector, gradient: Vector, tolerance: Scalar, t: Scalar
) -> Vector:
    lift = LIFT * surface_offset(tolerance, t, march_range.in_user_axes(point), gradient)
    return point + lift * unit(gradient)


def _lambertian(
    world: World, options: Options, t: Scalar, gradient: Vector, color: Vector, shadows: Array
) -> Float[Array, " channels"]:
    """A hit's channels in a matte scene, by Lambert's law."""
    normal = fusion_barrier(unit(gradient))
    light = world.lighting.ambient(normal)
    if world.lighting.shadows:
        light += world.lighting.sunlight(normal, shadows == jnp.inf)
    radiance = to_linear(color) * fusion_barrier(light)
    pixel = jnp.append(world.image_values(radiance, options.tone), 1)
    return jnp.append(pixel, geometry_of(t, gradient)) if options.output == "buffers" else pixel


class _CastState(NamedTuple):
    hit: Bool[Array, " rays"]
    t: PerRay
    gradient: Vectors
    color: Vectors
    start: Vectors  # of the next rays
    tolerance: PerRay  # there
    shadows: Float[Array, "rows rays"]  # row 0 is unused: it is the camera ray's turn


def _in_one_loop(caster: RayCaster, origin: Vectors, direction: Vectors) -> tuple[Array, ...]:
    """The camera's rays and then each sun's, in one loop, so that the march is compiled once."""
    world, sources = caster.world, caster.world.lighting.sources
    suns = jnp.concatenate([jnp.zeros((1, 3)), sources.place])
    count = world.lighting.shadows if sources.is_used is None else (sources.is_used > 0).sum()

    def cast(turn: Array, old: _CastState) -> _CastState:
        is_camera, towards = turn == 0, fusion_barrier(take(suns, turn))
        faces = fusion_barrier(old.hit & vmap_unrolled(lambda g: dot(g, towards) > 0, old.gradient))
        rays = old.start, fusion_barrier(jnp.where(is_camera, direction, towards[:, None]))
        far = jnp.where(is_camera | faces, caster.far, -1)
        shape, hit, t, tolerance = caster.first(*rays, far, None, old.tolerance)

        def surface() -> tuple[Array, ...]:
            point = fusion_barrier(origin + t[None] * direction)
            gradient, paint = gradient_and_surface(caster.each, shape, point)
            offset = functools.partial(offset_point, caster.march_range)
            start = caster.each(offset, point, gradient, tolerance, t)
            return hit, t, gradient, paint["color"], start, tolerance

        shadow = jnp.where(faces, jnp.where(hit, t, jnp.inf), BEHIND)
        primary = lax.cond(is_camera & hit.any(), surface, lambda: old[:-1])
        return _CastState._make([*primary, put(old.shadows, turn, fusion_barrier(shadow))])

    zeros, unlit = jnp.zeros_like(origin), jnp.full((len(suns), len(caster.far)), BEHIND)
    state = _CastState(zeros[0] > 0, zeros[0], zeros, zeros, origin, caster.tolerance.start, unlit)
    _, (hit, t, gradient, color, *_, shadows) = lax.while_loop(
        lambda pair: (pair[0] == 0) | ((pair[0] <= count) & pair[1].hit.any()),
        lambda pair: (pair[0] + 1, cast(*pair)),
        (ZERO, state),
    )

    def shaded() -> Array:
        shade = functools.partial(_lambertian, world, caster.options)
        return jnp.where(hit[None], vmap_unrolled(shade, t, gradient, color, shadows[1:]), 0)

    value = if_any(hit, shaded)
    return hit, t, fusion_barrier(origin + t[None] * direction), gradient, shadows[1:], value


def _reshaded(
    world: World, options: Options, primary: PrimaryHit, selection: Selection | None
) -> Array:
    """A hit's channels again, as a function of the world."""
    shape, raygen = pruned_to(world.shape, selection), world.raygen
    field = distance(shape, primary.point)
    origin, direction = fusion_barrier(raygen.ray(primary.position))
    field = fusion_barrier(field)
    t = implicit_distance(primary.t, origin, direction, field, primary.gradient, RIM_COSINE)
    point = fusion_barrier(origin + fusion_barrier(t) * direction)
    gradient, surface = fusion_barrier(gradient_and_surface(lambda f, x: f(x), shape, point))
    return _lambertian(world, options, t, gradient, surface["color"], primary.shadows)
