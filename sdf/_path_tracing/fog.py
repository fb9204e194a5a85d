"""Fog that scatters light evenly in all directions. Its colour is its albedo.

Endless fog would put out the sun and the sky. So fog with no `height` is a horizontal layer, just
deep enough for the eye and the shape's finite parts.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._core.color import linear_light, saturate
from arraygfx._core.vectors import Scalar, Vector
from arraygfx._jax.kernels import fast_max, fast_min
from arraygfx.sdf._marching.march import Beams, MarchRange
from arraygfx.sdf._path_tracing.directions import TINY
from arraygfx.sdf._scenes.media import Fog

# A ray is taken to rise or fall by at least this much for each unit, which avoids 0 / 0.
_MIN_SLOPE = 1e-6


class Haze(NamedTuple):
    """All of a scene's fogs. Points are in the user's axes."""

    fogs: tuple[Fog, ...]
    layer: Float[Array, "2 3"]

    @staticmethod
    def of(fogs: tuple[Fog, ...], march_range: MarchRange, eye: Vector) -> "Haze":
        middle = march_range.in_user_axes(march_range.center)[1]
        half = jnp.maximum(march_range.radius, abs(march_range.in_user_axes(eye)[1] - middle))
        ends = middle + lax.stop_gradient(half) * jnp.array([-1.0, 1.0])
        return Haze(fogs, (jnp.array([[-1.0], [1.0]]) * jnp.full(3, jnp.inf)).at[:, 1].set(ends))

    def _span(self, fog: Fog, start: Vector, direction: Vector, far: Scalar) -> tuple[Array, Array]:
        if fog.height is not None:
            return jnp.zeros_like(far), far
        enter, leave = Beams.of(*lax.stop_gradient((start, direction)), far, 0.0).through(
            self.layer
        )
        return jnp.where(enter < leave, enter, 0), jnp.where(enter < leave, leave, 0)

    def depth(self, start: Vector, direction: Vector, length: Scalar) -> Scalar:
        """The optical depth of a segment."""

        def one(fog: Fog) -> Scalar:
            enter, leave = self._span(fog, start, direction, length)
            return fog._segment(start, direction, leave - enter)[0][0]

        return sum(map(one, self.fogs), jnp.zeros(()))

    def free_path(self, start: Vector, direction: Vector, far: Scalar, u: list[Scalar]) -> Scalar:
        """How far a ray goes before any fog scatters it; or `far`. Each fog takes one of `u`."""

        def one(fog: Fog, u: Scalar) -> Scalar:
            enter, leave = self._span(fog, start, direction, far)
            t = -jnp.log(u) / fast_max(_density(fog, start), TINY)
            if fog.height is not None:
                slope = jnp.where(abs(direction[1]) < _MIN_SLOPE, _MIN_SLOPE, direction[1])
                decay = slope / fast_max(fog.height, TINY)
                t = jnp.where(t * decay < 1, -jnp.log1p(-t * decay) / decay, jnp.inf)
            return jnp.where(enter + t < leave, enter + t, far)

        return lax.stop_gradient(functools.reduce(fast_min, map(one, self.fogs, u)))

    def albedo(self, point: Vector) -> Vector:
        """What scatters at `point`, over the density that `free_path` used."""
        is_in_layer = (self.layer[0, 1] <= point[1]) & (point[1] <= self.layer[1, 1])
        densities = [_density(x, point) * (is_in_layer | (x.height is not None)) for x in self.fogs]
        colors = [saturate(linear_light(fog.color[:3])) for fog in self.fogs]
        scattered = sum(map(jnp.multiply, densities, colors), jnp.zeros(3))
        return scattered / lax.stop_gradient(fast_max(sum(densities), TINY))


def _density(fog: Fog, point: Vector) -> Scalar:
    return fog._segment(point, jnp.array([1.0, 0, 0]), jnp.ones(()))[0][0]
