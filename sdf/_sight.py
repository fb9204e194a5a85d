"""One sample of an image: ray, march, surface, shadows, shade."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._kernel import settled
from arraygfx.sdf._camera import Pencil
from arraygfx.sdf._device import Device
from arraygfx.sdf._light import Lighting
from arraygfx.sdf._shape import Shape, distance
from arraygfx.sdf._surface import term
from arraygfx.sdf._tracing import Lanes, Range, Vectors, slack
from arraygfx.sdf._unroll import lanewise
from arraygfx.sdf._vectors import Scalar, Vector, dot, unit

Position = Float[Array, "2"]  # in pixels

# A shadow ray starts this many least steps off its surface, so that it starts outside.
_LIFT = 2
# In `Sight.shadows`, for a sun that the surface faces away from.
BEHIND = -1.0


class World(NamedTuple):
    """The numbers that an image is differentiated by."""

    shape: Shape
    pencil: Pencil
    lighting: Lighting


class Options(NamedTuple):
    steps: int
    geometry: bool  # whether depth, normal and mask follow the four channels of colour

    @property
    def channels(self) -> int:
        return 9 if self.geometry else 4


class Sight(NamedTuple):
    """What marching found for a sample. None of it has a derivative."""

    position: Float[Array, "2 *rays"]
    hit: Bool[Array, "*rays"]
    t: Float[Array, "*rays"]  # 0 for a miss
    point: Float[Array, "3 *rays"]
    gradient: Float[Array, "3 *rays"]
    shadows: Float[Array, "suns *rays"]  # how far off each sun is blocked: infinite if it is not
    value: Float[Array, "channels *rays"]


def gradient_at(shape: Shape, point: Vector) -> Vector:
    return jax.grad(functools.partial(distance, shape))(point)


def point_at(pencil: Pencil, position: Position, t: Scalar) -> Vector:
    origin, direction = pencil.ray(position)
    return origin + t * direction


def lifted(point: Vector, gradient: Vector, tolerance: Scalar, t: Scalar) -> Vector:
    return point + _LIFT * slack(tolerance, t) * unit(gradient)


def color_at(shape: Shape, point: Vector) -> Vector:
    return term(shape._sample(point, painted=True).surface, "color")


def channels(
    lighting: Lighting, options: Options, t: Scalar, gradient: Vector, color: Array, shadows: Array
) -> Float[Array, " channels"]:
    normal = settled(unit(gradient))
    pixel = lighting.shade(color, normal, shadows == jnp.inf)
    return jnp.concatenate([pixel, t[None], normal, jnp.ones(1)]) if options.geometry else pixel


def look(
    device: Device, world: World, scope: Range, options: Options, positions: Float[Array, "2 rays"]
) -> Sight:
    _, pencil, lighting = world
    march = functools.partial(device.march, scope.boxes, steps=options.steps)

    def stage(function: Any, *arguments: Any) -> Any:
        return settled(lanewise(function, *arguments))

    origin, direction = stage(pencil.ray, positions)
    tolerance, far = stage(scope.limits, origin)
    shape, (hit, t, _) = march((origin, direction), tolerance, far)
    t = settled(jnp.where(hit, t, 0))
    point = settled(origin + t[None] * direction)

    def surface() -> tuple[Vectors, Array, Array]:
        gradient = stage(functools.partial(gradient_at, shape), point)
        start = stage(lifted, point, gradient, tolerance, t)

        def shadow(towards: Vector) -> Lanes:
            faces = hit & lanewise(lambda g: dot(g, towards) > 0, gradient)
            rays = start, jnp.broadcast_to(towards[:, None], start.shape)
            _, (blocked, away, _) = march(rays, tolerance, jnp.where(faces, far, -1))
            return jnp.where(faces, jnp.where(blocked, away, jnp.inf), BEHIND)

        shadows = lax.map(shadow, lighting.towards)
        color = stage(functools.partial(color_at, shape), point)
        value = lanewise(
            functools.partial(channels, lighting, options), t, gradient, color, shadows
        )
        return gradient, shadows, jnp.where(hit[None], value, 0)

    def nothing() -> tuple[Vectors, Array, Array]:
        rows = (3, 0), (len(lighting.towards), BEHIND), (options.channels, 0)
        gradient, shadows, value = (jnp.full((n, len(t)), x, t.dtype) for n, x in rows)
        return gradient, shadows, value

    return Sight(positions, hit, t, point, *lax.cond(hit.any(), surface, nothing))
