"""Lights, and the diffuse colour that they give a surface."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from arraygfx._arguments import Numbers, broadcast_things, coordinates, is_traced, leaf, scalar
from arraygfx._color import Color, one_rgba, rgba, saturate, to_encoded, to_linear
from arraygfx._kernel import settled
from arraygfx.sdf._vectors import Scalar, Vector, dot, unit


class Light(eqx.Module):
    """A source of light. `sun` and `ambient` make them."""


class Sun(Light):
    direction: Float[Array, "... 3"]
    color: Float[Array, "... 4"]
    intensity: Float[Array, "..."]


class Ambient(Light):
    color: Float[Array, "4"]
    ground: Float[Array, "4"] | None
    intensity: Scalar


def sun(direction: Numbers, color: Color = "white", *, intensity: Numbers = 1) -> Light:
    """Parallel light that casts hard shadows. `direction` is towards it.

    A surface that faces a white sun of intensity 1 shows its own colour.
    Leading axes are many suns.
    """
    light = Sun(
        coordinates(direction, "direction", 3), rgba(color, "color"), leaf(intensity, "intensity")
    )
    _suns_shape(light)
    if not is_traced(direction) and not np.any(direction, axis=-1).all():
        raise ValueError("direction must point somewhere, got (0, 0, 0)")
    return light


def ambient(color: Color = "white", *, intensity: Numbers = 0.2, ground: Color = None) -> Light:
    """Light from all around, with no shadows. With `ground`, the lower half has that colour."""
    below = None if ground is None else one_rgba(ground, "ground")
    return Ambient(one_rgba(color, "color"), below, scalar(intensity, "intensity"))


def daylight() -> tuple[Light, ...]:
    """A warm sun, high over the default camera's left shoulder, and a cool sky."""
    return (
        sun((-0.35, 0.8, 0.55), (1, 0.97, 0.92), intensity=0.85),
        ambient((0.88, 0.93, 1), intensity=0.36, ground=(0.5, 0.46, 0.43)),
    )


def _suns_shape(light: Sun) -> tuple[int, ...]:
    return broadcast_things(
        direction=light.direction.shape[:-1],
        color=light.color.shape[:-1],
        intensity=light.intensity.shape,
    )


def _power(color: Float[Array, "... 4"], intensity: Float[Array, "..."]) -> Float[Array, "... 3"]:
    color = jnp.where(color < 0, 0, color)
    return to_linear(color[..., :3]) * color[..., 3:] * intensity[..., None]


class Lighting(NamedTuple):
    """All of a scene's lights, in linear colour."""

    towards: Float[Array, "suns 3"]
    sunlight: Float[Array, "suns 3"]
    sky: Vector
    ground: Vector

    @staticmethod
    def of(lights: tuple[Light, ...]) -> "Lighting":
        suns, sky, ground = [jnp.zeros((2, 0, 3))], jnp.zeros(3), jnp.zeros(3)
        for light in lights:
            if isinstance(light, Sun):
                pair = jnp.broadcast_arrays(
                    unit(light.direction), _power(light.color, light.intensity)
                )
                suns.append(jnp.stack(pair).reshape(2, -1, 3))
            elif isinstance(light, Ambient):
                sky += _power(light.color, light.intensity)
                ground += _power(
                    light.color if light.ground is None else light.ground, light.intensity
                )
        towards, sunlight = jnp.concatenate(suns, axis=1)
        return Lighting(towards, sunlight, sky, ground)

    def shade(self, color: Array, normal: Vector, lit: Bool[Array, " suns"]) -> Float[Array, "4"]:
        """Lambert's law, for a straight sRGB `color`, as a pixel of an image."""
        light = self.ground + (self.sky - self.ground) * (1 + normal[1]) / 2
        if len(self.towards):
            cosines = jnp.where(lit, jnp.maximum(dot(self.towards, normal[None]), 0), 0)
            light += (cosines[:, None] * self.sunlight).sum(axis=0)
        encoded = saturate(to_encoded(settled(to_linear(color) * settled(light))))
        return jnp.append(encoded, 1)
