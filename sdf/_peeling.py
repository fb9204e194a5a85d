"""A ray's channels: its translucent surfaces one after another, up to the first opaque one."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from arraygfx._color import premultiply, saturate, to_encoded, to_linear
from arraygfx._image import over
from arraygfx._kernel import put, settled
from arraygfx._vectors import Scalar, Vector, unit
from arraygfx.sdf._implicit import change
from arraygfx.sdf._surface import OPAQUE
from arraygfx.sdf._tracer import Tracer, either
from arraygfx.sdf._tracing import Lanes, Vectors
from arraygfx.sdf._transport import Ray, Seen, light_along, unseen
from arraygfx.sdf._world import LAYER, World


class _Peeled(NamedTuple):
    near: Lanes
    side: Lanes
    is_going: Bool[Array, " rays"]
    result: Array  # the image so far, or each layer
    first: Seen


def peeled(
    tracer: Tracer, origin: Vectors, direction: Vectors
) -> tuple[Float[Array, "channels rays"], Seen]:
    options = tracer.options
    apart = options.output == "layers"

    def peel(i: Array, old: _Peeled) -> _Peeled:
        weight = jnp.where(old.is_going[None], jnp.ones_like(origin), 0)
        ray = Ray(origin, direction, old.near, old.side, weight, tracer.tolerance.start)
        light, seen = light_along(tracer, ray)
        pixel = tracer.each(functools.partial(_pixel, tracer.world, options.tone), light, seen)
        if apart:
            layer = jnp.concatenate([pixel, seen.t[None], jnp.ones_like(seen.t)[None]])
            result = put(old.result, jnp.asarray(i), jnp.where(seen.hit[None], layer, 0))
        else:
            result = over(old.result, jnp.where(old.is_going[None], pixel, 0), old.result[3:])
        is_going = seen.hit & (seen.opacity < OPAQUE)
        return _Peeled(seen.beyond, -old.side, is_going, result, either(i == 0, seen, old.first))

    lanes = jnp.zeros_like(origin[0])
    blank = jnp.zeros((*((options.layers + 1, LAYER) if apart else (4,)), len(lanes)), lanes.dtype)
    begun = _Peeled(lanes, lanes + 1, lanes == 0, blank, unseen(tracer))
    # One more than the layers wanted, to know whether any are left out.
    turns = options.layers + apart if "opacity" in options.terms else 1
    *_, result, first = tracer.loop(turns, lambda state: state.is_going.any(), peel, begun)
    if options.output == "buffers":
        geometry = tracer.each(geometry_of, first.t, first.gradient)
        result = jnp.concatenate([result, jnp.where(first.hit[None], geometry, 0)])
    return result.reshape(options.channels, len(lanes)), first


def geometry_of(t: Scalar, gradient: Vector) -> Float[Array, "5"]:
    """A hit's depth, normal and mask."""
    return jnp.concatenate([t[None], unit(gradient), jnp.ones(1)])


def encoded(light: Vector) -> Vector:
    return saturate(to_encoded(settled(light)))


def _pixel(world: World, tone: str, light: Vector, seen: Seen) -> Float[Array, "4"]:
    """A surface as a pixel of an image; or, for a miss, the sky and media."""
    light, is_covered = world.toned(light, tone), jnp.array(world.shows_sky)
    if world.media and world.background is not None:
        # Media mix with an opaque background as light does, not as paint.
        is_covered = world.background[3] >= 1
        behind = seen.unveiled * to_linear(saturate(world.background[:3]))
        light += jnp.where(is_covered & ~seen.hit, behind, 0)
    color = settled(encoded(light))
    veil = jnp.maximum(1 - seen.unveiled.mean(), color.max()) if world.media else 0
    opacity = jnp.where(seen.opacity < OPAQUE, seen.opacity, 1 + change(seen.opacity))
    missed = jnp.append(color, jnp.where(is_covered, 1.0, veil))
    return jnp.where(seen.hit, jnp.append(color, 1) * opacity, missed)


def on_background(pixels: Float[Array, "... 4"], color: Float[Array, "4"] | None) -> Array:
    if color is None:
        return pixels
    return over(pixels, jnp.broadcast_to(premultiply(color), pixels.shape), pixels[..., 3:])


def backed(pixels: Array, output: str, background: Float[Array, "4"] | None) -> Array:
    if output == "layers":
        return pixels
    return jnp.concatenate([on_background(pixels[..., :4], background), pixels[..., 4:]], axis=-1)
