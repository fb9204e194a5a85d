"""A scene's lights gathered into tables, in linear colour."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool

from arraygfx._core.vectors import Vector, dot
from arraygfx.sdf._lights.sky import Dome, PreparedSky, Surround
from arraygfx.sdf._lights.sources import Ambient, DirectLight, Emitters, Light, power

# The shape of one light's value in each column. A light that lacks a column has zeros there.
_COLUMNS = {"place": (3,), "power": (3,), "is_lamp": (), "size": (), "cone": (4,)}


class Lighting(NamedTuple):
    sources: Emitters  # a row for each light that casts shadows
    above: Vector  # ambient light from +y; `below` is that from -y
    below: Vector
    dome: Dome | None

    @staticmethod
    def of(lights: tuple[Light, ...]) -> "Lighting":
        above, below, dome = jnp.zeros(3), jnp.zeros(3), None
        for light in lights:
            if isinstance(light, Ambient):
                above += power(light.color, light.intensity)
                ground = light.color if light.ground is None else light.ground
                below += power(ground, light.intensity)
            elif isinstance(light, Surround):
                dome = Dome.of(light)
            elif isinstance(light, PreparedSky):
                dome = light.dome
        sources = _concatenated(
            [light._source() for light in lights if isinstance(light, DirectLight)]
        )
        return Lighting(sources, above, below, dome)

    @property
    def shadows(self) -> int:
        """How many lights cast shadows."""
        return len(self.sources.place)

    def ambient(self, normal: Vector) -> Vector:
        """The ambient and sky light that a white matte surface reflects."""
        light = self.below + (self.above - self.below) * (1 + normal[1]) / 2
        return light if self.dome is None else light + self.dome.diffuse(normal)

    def sunlight(self, normal: Vector, lit: Bool[Array, " sources"]) -> Vector:
        """The light that a white matte surface reflects from the suns that reach it."""
        # A column at a time, since those are short enough to unroll.
        cosines = sum(x * y for x, y in zip(self.sources.place.T, normal, strict=True))
        cosines = jnp.where(lit, jnp.maximum(cosines, 0), 0)
        return jnp.stack([(cosines * power).sum() for power in self.sources.power.T])


def lambert(towards: Array, normal: Array) -> Array:
    return jnp.maximum(dot(towards, normal), 0)


def _concatenated(sources: list[Emitters]) -> Emitters:
    lights = [{k: x for k, x in source._asdict().items() if x is not None} for source in sources]
    batch_shapes = [
        jnp.broadcast_shapes(*(x.shape[: x.ndim - len(_COLUMNS[k])] for k, x in light.items()))
        for light in lights
    ]

    def column(name: str) -> Array:
        item = _COLUMNS[name]
        parts = (
            jnp.broadcast_to(light.get(name, 0.0), batch + item).reshape(math.prod(batch), *item)
            for light, batch in zip(lights, batch_shapes, strict=True)
        )
        return jnp.concatenate([jnp.zeros((0, *item)), *parts])

    # In a fixed order: a set's changes with each process, which would defeat the compilation cache.
    return Emitters(**{name: column(name) for name in sorted({"place", "power"}.union(*lights))})
