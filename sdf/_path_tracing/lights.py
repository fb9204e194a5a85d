"""Chooses a direction towards a light, and gives the density of having chosen any direction.

A light is picked in proportion to its weight: about how much of it reaches the point. Proxies and
the sky share one estimate, since a ray towards either takes whatever it finds. A lamp is not in the
shape, so each is estimated on its own.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from arraygfx._core.vectors import Scalar, Vector, dot, length, unit
from arraygfx._jax.kernels import clamp, fast_max, fast_min, fusion_barrier, take
from arraygfx._jax.loops import State, iota
from arraygfx.sdf._lights.sources import Emitters
from arraygfx.sdf._marching.march import Beams, PerRay, Vectors
from arraygfx.sdf._path_tracing.directions import TINY, around, cone_drop, is_in_cone
from arraygfx.sdf._path_tracing.emitters import Proxies
from arraygfx.sdf._path_tracing.environment import SkyTable
from arraygfx.sdf._path_tracing.sampler import Pair
from arraygfx.sdf._shading.caster import RayCaster, tree_where

Step = Callable[..., Any]

_ALL = "lamps shapes sky"
# A lamp whose angular radius has a smaller sine is taken as a point, which no ray finds by chance.
_MIN_SPREAD = 1e-4
# The largest number below 1 that a rescaled random number may be.
_ALMOST_ONE = 1 - 2.0**-23
# A point that is inside a cube, or on it, is taken as this far above its faces.
_LEAST = 1e-6


class Aim(NamedTuple):
    """A direction towards one light."""

    direction: Vector
    density: Scalar  # in solid angle, given that light; infinite for a point
    weight: Scalar
    distance: Scalar  # to a lamp; otherwise infinite
    lamp_light: Vector  # a lamp's radiance over that density
    is_lamp: Scalar


def power_heuristic(own: Scalar, other: Scalar) -> Scalar:
    """The share of a sample, given two strategies' densities (Veach and Guibas 1995)."""
    ratio = jnp.where(own < jnp.inf, other / fast_max(own, TINY), 0)
    return lax.stop_gradient(1 / (1 + ratio**2))


class _Lamp(NamedTuple):
    """A sun, point light or spot light from one point: a disc of even radiance."""

    axis: Vector
    drop: Scalar  # see `cone_drop`
    distance: Scalar
    light: Vector  # its radiance times its solid angle
    is_point: Array

    @staticmethod
    def of(source: Emitters, point: Vector) -> "_Lamp":
        axis, distance, light, spread = source.at(point)
        sine2 = fast_max(spread, _MIN_SPREAD) ** 2
        drop = cone_drop(sine2)
        return _Lamp(axis, drop, distance, 2 * math.pi * light * drop / sine2, spread < _MIN_SPREAD)

    @property
    def density(self) -> Scalar:
        return jnp.where(self.is_point, jnp.inf, 1 / (2 * math.pi * self.drop))

    @property
    def weight(self) -> Scalar:
        return abs(self.light).mean()

    def aim(self, u: Pair) -> Aim:
        direction = jnp.where(self.is_point, self.axis, around(self.axis, u[0] * self.drop, u[1]))
        return Aim(direction, self.density, self.weight, self.distance, self.light, jnp.ones(()))


class _Proxy(NamedTuple):
    """A proxy from one point, in the axes where it is the unit ball or cube."""

    frame: Proxies
    eye: Vector

    @staticmethod
    def of(frame: Proxies, point: Vector) -> "_Proxy":
        return _Proxy(frame, dot(frame.inwards, (point - frame.center)[None]))

    @property
    def _heights(self) -> Vector:
        """Above each face of the cube that is in view. A face's projected area is in proportion."""
        return fast_max(abs(self.eye) - 1, 0)

    @property
    def _drop(self) -> Scalar:
        return cone_drop(1 / fast_max(dot(self.eye, self.eye), 1))

    @property
    def weight(self) -> Scalar:
        """Its radiance times, roughly, its solid angle. From inside it, there is no way to aim."""
        ball = jnp.where(dot(self.eye, self.eye) > 1, math.pi * length(self.eye), 0)
        projected = jnp.where(self.frame.is_ball > 0, ball, 4 * self._heights.sum())
        distance = length(dot(self.frame.outwards, self.eye[None]))
        angle = fast_min(projected * self.frame.volume / fast_max(distance**3, TINY), 2 * math.pi)
        return self.frame.radiance * angle

    def density(self, direction: Vector) -> Scalar:
        local = dot(self.frame.inwards, direction[None])
        cube = jnp.array([[-1.0] * 3, [1.0] * 3])
        enter, leave = Beams.of(self.eye, local, jnp.inf, 0.0).through(cube)
        meets_ball = is_in_cone(-unit(self.eye), self._drop, unit(local))
        meets = jnp.where(self.frame.is_ball > 0, meets_ball, enter <= leave)
        return jnp.where(meets, self._density(enter, 1 / length(local)), 0)

    def _density(self, to_cube: Scalar, stretch: Scalar) -> Scalar:
        """For a ray that goes `to_cube` in the world, and `stretch` for each unit in these axes."""
        ball = stretch**3 / (2 * math.pi * self._drop)
        cube = to_cube**3 / (4 * fast_max(self._heights.sum(), _LEAST))
        return jnp.where(self.frame.is_ball > 0, ball, cube) / self.frame.volume

    def aim(self, u: Pair) -> Aim:
        """Evenly over the ball's cone; or at a face by its projected area, and evenly over that."""
        x, y, z = lax.stop_gradient(self._heights)
        pick = u[0] * (x + y + z)
        is_x, is_z = pick < x, pick > x + y

        def across(for_x: Any, for_y: Any, for_z: Any) -> Array:
            """The value for the axis that the chosen face lies across."""
            return jnp.where(is_x, for_x, jnp.where(is_z, for_z, for_y))

        a = 2 * (pick - across(0, x, x + y)) / fast_max(across(x, y, z), TINY) - 1
        b, sign = 2 * u[1] - 1, across(*jnp.sign(self.eye))
        on_face = jnp.stack([across(sign, a, a), across(a, sign, b), across(b, b, sign)])
        in_cone = around(-unit(self.eye), u[0] * self._drop, u[1])
        local = jnp.where(self.frame.is_ball > 0, in_cone, on_face - self.eye)
        towards = dot(self.frame.outwards, local[None])
        density = self._density(length(towards), length(towards))
        # The face was chosen with fixed odds, so its own density is the one that moves.
        share = fast_max(across(*self._heights), _LEAST) / fast_max(self._heights.sum(), _LEAST)
        density *= jnp.where(self.frame.is_ball > 0, 1, lax.stop_gradient(share) / share)
        return _at_shapes(unit(towards), density, self.weight)


def _at_shapes(direction: Vector, density: Scalar, weight: Scalar) -> Aim:
    return Aim(direction, density, weight, jnp.array(jnp.inf), jnp.zeros(3), jnp.zeros(()))


class _Sky(NamedTuple):
    table: SkyTable

    @property
    def weight(self) -> Scalar:
        return self.table.power

    def density(self, direction: Vector) -> Scalar:
        return self.table.density(direction)

    def aim(self, u: Pair) -> Aim:
        return _at_shapes(*self.table.sample(u), self.weight)


class Lights(NamedTuple):
    """Everything that light rays are aimed at."""

    lamps: Emitters
    proxies: Proxies
    sky: SkyTable | None

    def _fold(
        self, caster: RayCaster, kinds: str, step: Step, state: State, *per_ray: Any
    ) -> State:
        """`state = step(light, state, *per_ray)` for each light of some `kinds`, ray by ray.

        The first of `per_ray` is the point that sees the light.
        """

        def over(table: Any, used: Any, seen: Callable[[Any, Vector], Any], state: State) -> State:
            def one(i: Array, state: State) -> State:
                row = fusion_barrier(jax.tree.map(lambda x: take(x, i), table))
                return caster.each(lambda x, *y: step(seen(row, y[0]), x, *y), state, *per_ray)

            rows = len(table[0])
            count = rows if used is None else ((used > 0) * (iota(rows) + 1)).max(initial=0)
            return caster.repeat(count, rows, one, state) if rows else state

        if "lamps" in kinds:
            state = over(self.lamps, self.lamps.is_used, _Lamp.of, state)
        if "shapes" in kinds:
            state = over(self.proxies, self.proxies.radiance, _Proxy.of, state)
        if "sky" in kinds and self.sky is not None:
            state = caster.each(functools.partial(step, _Sky(self.sky)), state, *per_ray)
        return state

    def total(self, caster: RayCaster, point: Vectors) -> PerRay:
        """The sum of the lights' weights."""

        def add(light: Any, total: Scalar, point: Vector) -> Scalar:
            return total + light.weight

        lights, point = lax.stop_gradient((self, point))
        return lights._fold(caster, _ALL, add, jnp.zeros_like(point[0]), point)

    def aim(self, caster: RayCaster, point: Vectors, total: PerRay, u: Array) -> Aim:
        """Picks a light with the first of each pair `u`, and aims with what is left of that."""

        def offer(
            light: Any, state: tuple[Scalar, Aim], point: Vector, pick: Scalar, v: Scalar
        ) -> Any:
            before, chosen = state
            weight = lax.stop_gradient(light.weight)
            rest = clamp((pick - before) / fast_max(weight, TINY), 0, _ALMOST_ONE)
            is_taken = (pick >= before) & (weight > 0)
            return before + weight, tree_where(is_taken, light.aim(jnp.stack([rest, v])), chosen)

        zeros, up = jnp.zeros_like(total), jnp.zeros_like(point).at[1].set(1)
        none = Aim(up, zeros + 1, zeros, zeros, jnp.zeros_like(point), zeros)
        return self._fold(caster, _ALL, offer, (zeros, none), point, u[0] * total, u[1])[1]

    def densities(self, caster: RayCaster, point: Vectors, *directions: Vectors) -> list[PerRay]:
        """The density with which `aim` gives each direction, lamps apart, times the `total`."""

        def add(light: Any, sums: list[Scalar], point: Vector, *directions: Vector) -> Any:
            return [
                x + light.weight * light.density(d) for x, d in zip(sums, directions, strict=True)
            ]

        lights, per_ray = lax.stop_gradient((self, (point, *directions)))
        zeros = [jnp.zeros_like(point[0])] * len(directions)
        return lights._fold(caster, "shapes sky", add, zeros, *per_ray)

    def lamps_seen(
        self, caster: RayCaster, origin: Vectors, direction: Vectors, *ray: PerRay
    ) -> Vectors:
        """The radiance of lamps along a scattered ray, times that ray's share of the estimate."""

        def add(
            lamp: _Lamp, light: Vector, origin: Vector, direction: Vector, *ray: Scalar
        ) -> Vector:
            near, far, density, total = ray
            is_seen = is_in_cone(lamp.axis, lamp.drop, direction) & ~lamp.is_point
            is_seen &= (near <= lamp.distance) & (lamp.distance <= far)
            per_angle = 1 / (2 * math.pi * lamp.drop)
            share = power_heuristic(density, per_angle * lamp.weight / fast_max(total, TINY))
            return light + jnp.where(is_seen, share * per_angle * lamp.light, 0)

        if self.lamps.size is None:
            return jnp.zeros_like(origin)
        return self._fold(caster, "lamps", add, jnp.zeros_like(origin), origin, direction, *ray)
