"""Lights, as a user gives them."""

import abc
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import (
    Numbers,
    broadcast_batches,
    coordinates,
    is_traced,
    leaf,
    scalar,
)
from arraygfx._base.registry import stored_as
from arraygfx._core.color import Color, linear_light, one_rgba, rgba, saturate
from arraygfx._core.vectors import Scalar, Vector, dot, length, unit
from arraygfx._jax.kernels import fast_max
from arraygfx.curves import smoothstep

# A spot light's cone fades over at least this much of the cosine.
_MIN_FADE = 1e-6


class Light(eqx.Module):
    """From `sun`, `point_light`, `spot_light`, `ambient`, `sky` or `environment`."""


class IncidentLight(NamedTuple):
    """One light's contribution at a point, if nothing is in the way."""

    direction: Vector  # towards it
    distance: Scalar
    light: Vector
    spread: Scalar  # the sine of its angular radius


class Emitters(NamedTuple):
    """Lights that cast shadows, as columns with batch axes. None is a column that none uses."""

    place: Float[Array, "... 3"]  # a lamp's position, or the unit vector towards a sun
    power: Float[Array, "... 3"]
    is_lamp: Float[Array, "..."] | None = None
    size: Float[Array, "..."] | None = None  # a lamp's radius, or the sine of a sun's
    cone: Float[Array, "... 4"] | None = None  # takes (direction, 1) to how far it has dimmed
    is_used: Float[Array, "..."] | None = None  # 0 for a padding row

    def if_used(self, work: Callable[[], Any], otherwise: Any) -> Any:
        if self.is_used is None:
            return work()
        return lax.cond(self.is_used > 0, work, lambda: otherwise)

    def towards(self, point: Vector) -> Float[Array, "... 3"]:
        if self.is_lamp is None:
            return self.place
        lamps = self.is_lamp[..., None] > 0
        return unit(self.place - jnp.where(lamps, jnp.broadcast_to(point, self.place.shape), 0))

    def at(self, point: Vector) -> IncidentLight:
        direction, light, distance = self.towards(point), self.power, jnp.array(jnp.inf)
        spread = jnp.zeros(()) if self.size is None else self.size
        if self.is_lamp is not None:
            away = jnp.where(self.is_lamp > 0, length(self.place - point), 1)
            light, spread = light / away**2, spread / away
            distance = jnp.where(self.is_lamp > 0, away, jnp.inf)
        if self.cone is not None:
            light *= 1 - smoothstep(dot(self.cone, jnp.append(direction, 1)))
        return IncidentLight(direction, distance, light, saturate(spread))


class DirectLight(Light):
    """Lights that cast shadows."""

    @abc.abstractmethod
    def _source(self) -> Emitters: ...


@stored_as("sdf.sun")
class Sun(DirectLight):
    direction: Float[Array, "... 3"]
    color: Float[Array, "... 4"]
    intensity: Float[Array, "..."]
    softness: Float[Array, "..."] | None

    def _source(self) -> Emitters:
        size = None if self.softness is None else jnp.sin(self.softness)
        return Emitters(unit(self.direction), power(self.color, self.intensity), size=size)


@stored_as("sdf.point_light")
class Point(DirectLight):
    position: Float[Array, "... 3"]
    color: Float[Array, "... 4"]
    intensity: Float[Array, "..."]
    radius: Float[Array, "..."] | None

    def _source(self) -> Emitters:
        return Emitters(self.position, power(self.color, self.intensity), jnp.ones(()), self.radius)


@stored_as("sdf.spot_light")
class Spot(DirectLight):
    lamp: Point
    target: Float[Array, "... 3"]
    angle: Float[Array, "..."]
    fade: Float[Array, "..."]

    def _source(self) -> Emitters:
        parameters = self.lamp.position, self.target, self.angle[..., None], self.fade[..., None]
        position, target, angle, fade = jnp.broadcast_arrays(*parameters)
        inner, outer = jnp.cos(angle * (1 - saturate(fade)))[..., :1], jnp.cos(angle)[..., :1]
        cone = jnp.concatenate([unit(target - position), inner], axis=-1)
        return self.lamp._source()._replace(cone=cone / fast_max(inner - outer, _MIN_FADE))


@stored_as("sdf.ambient")
class Ambient(Light):
    color: Float[Array, "4"]
    ground: Float[Array, "4"] | None
    intensity: Scalar


def power(color: Float[Array, "... 4"], intensity: Float[Array, "..."]) -> Float[Array, "... 3"]:
    return jnp.multiply(*jnp.broadcast_arrays(linear_light(color), intensity[..., None]))


def _optional(value: Numbers, name: str) -> Array | None:
    return None if value is None else leaf(value, name)


def _check_axes(vectors: dict[str, Array], **numbers: Array | None) -> None:
    broadcast_batches(
        **{name: x.shape[:-1] for name, x in vectors.items()},
        **{name: x.shape for name, x in numbers.items() if x is not None},
    )


def sun(
    direction: Numbers, color: Color = "white", *, intensity: Numbers = 1, softness: Numbers = None
) -> Light:
    """Parallel light. `direction` is towards it. Leading axes are many suns.

    A surface that faces a white sun of intensity 1 shows its own colour.

    Args:
        softness: its angular radius, for soft shadows.
    """
    towards, colors = coordinates(direction, "direction", 3), rgba(color, "color")
    light = Sun(towards, colors, leaf(intensity, "intensity"), _optional(softness, "softness"))
    vectors = {"direction": light.direction, "color": light.color}
    _check_axes(vectors, intensity=light.intensity, softness=light.softness)
    if not is_traced(direction) and not np.any(direction, axis=-1).all():
        raise ValueError("direction must point somewhere, got (0, 0, 0)")
    return light


def point_light(
    position: Numbers, color: Color = "white", *, intensity: Numbers = 1, radius: Numbers = None
) -> Light:
    """Light that falls off with the square of distance. Leading axes are many lights.

    One unit away, it is as bright as a sun of the same intensity.

    Args:
        radius: its size, for soft shadows.
    """
    return _lamp(position, color, intensity, radius, {})


def spot_light(
    position: Numbers,
    target: Numbers,
    color: Color = "white",
    *,
    intensity: Numbers = 1,
    angle: Numbers = 0.5,
    fade: Numbers = 0.25,
    radius: Numbers = None,
) -> Light:
    """A `point_light` that shines only within `angle` radians of the way to `target`.

    Args:
        fade: the outer part of that angle, from 0 to 1, over which it dims.
    """
    aim, angles, fades = coordinates(target, "target", 3), leaf(angle, "angle"), leaf(fade, "fade")
    lamp = _lamp(position, color, intensity, radius, {"target": aim}, angle=angles, fade=fades)
    if not is_traced(angles) and not np.array_equal(np.clip(angle, 0, math.pi), angle):
        raise ValueError(f"angle must be in radians, from 0 to pi, got {angle}")
    if not is_traced((lamp.position, aim)) and np.equal(lamp.position, aim).all(axis=-1).any():
        raise ValueError("position and target must differ")
    return Spot(lamp, aim, angles, fades)


def _lamp(
    position: Numbers,
    color: Color,
    intensity: Numbers,
    radius: Numbers,
    vectors: dict[str, Array],
    **numbers: Array,
) -> Point:
    positions, colors = coordinates(position, "position", 3), rgba(color, "color")
    lamp = Point(positions, colors, leaf(intensity, "intensity"), _optional(radius, "radius"))
    vectors = {"position": lamp.position, "color": lamp.color} | vectors
    _check_axes(vectors, intensity=lamp.intensity, radius=lamp.radius, **numbers)
    return lamp


def ambient(color: Color = "white", *, intensity: Numbers = 0.2, ground: Color = None) -> Light:
    """Light from all around, with no shadows. With `ground`, the lower half has that colour."""
    if isinstance(color, int | float):
        raise ValueError(f"color must be a colour, got {color}: write ambient(intensity={color})")
    below = None if ground is None else one_rgba(ground, "ground")
    return Ambient(one_rgba(color, "color"), below, scalar(intensity, "intensity"))


def daylight() -> tuple[Light, ...]:
    """A warm sun, high over the default camera's left shoulder, and a cool sky."""
    return (
        sun((-0.35, 0.8, 0.55), (1, 0.97, 0.92), intensity=0.85),
        ambient((0.88, 0.93, 1), intensity=0.36, ground=(0.5, 0.46, 0.43)),
    )


def is_soft(light: Light) -> bool:
    lamp = light.lamp if isinstance(light, Spot) else light
    return getattr(lamp, "softness", getattr(lamp, "radius", None)) is not None
