"""Participating media, which absorb and emit light between surfaces: fog, smoke and fire."""

import abc
import dataclasses
import functools
from typing import Any, cast

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, check_type, corners, count, one_vector, scalar
from arraygfx._base.registry import stored_as
from arraygfx._core.color import Color, linear_light, one_rgba
from arraygfx._core.vectors import Scalar, Vector
from arraygfx._jax.kernels import fast_max, fast_min, fusion_barrier
from arraygfx._textures.samplers import PointSampler, luminance, plane_normal
from arraygfx._textures.texture import Texture, sampler_of
from arraygfx.sdf._marching.march import Beams, PerRay, Vectors
from arraygfx.sdf._shapes.shape import Boxes

# Fog stops thickening this many of its heights down, where float32 still holds its square.
_MAX_HEIGHTS = 20.0
# Below this optical depth, a series has less rounding error than the exponential.
_THIN = 0.03


class Medium(eqx.Module):
    """Something that rays pass through. `fog` and `volume` make them."""

    @abc.abstractmethod
    def _segment(self, start: Vector, direction: Vector, length: Scalar) -> tuple[Vector, Vector]:
        """A ray segment's optical depth, and the light that it emits."""

    def _prepared(self) -> "Medium":
        return self


@stored_as("sdf.fog")
class Fog(Medium):
    color: Float[Array, "4"]
    density: Scalar
    height: Scalar | None

    @property
    def _thickness(self) -> Scalar:
        """The optical depth of a unit of length, at y = 0."""
        return fast_max(self.density, 0) * self.color[3]

    def _segment(self, start: Vector, direction: Vector, length: Scalar) -> tuple[Vector, Vector]:
        depth = self._thickness * length
        if self.height is not None:
            rate = 1 / fast_max(self.height, 1e-9)
            rise = direction[1] * length
            lowest = start[1] + fast_min(rise, 0)
            depth *= jnp.exp(fast_min(-lowest * rate, _MAX_HEIGHTS)) * _mean_decay(
                jnp.abs(rise) * rate
            )
        depth = fusion_barrier(depth)
        return jnp.full(3, depth), depth * linear_light(self.color[:3])


@stored_as("sdf.volume")
class Volume(Medium):
    density: Texture | PointSampler
    # Where it is, not a parameter of the density, so a fit must not move it.
    box: Float[Array, "2 3"]
    absorption: Vector
    emission: Float[Array, "4"] | Texture | PointSampler | None
    intensity: Scalar
    steps: int = eqx.field(static=True)

    def _prepared(self) -> Medium:
        density, emission = (
            sampler_of(x) if isinstance(x, Texture) else x for x in (self.density, self.emission)
        )
        box = lax.stop_gradient(self.box)
        return dataclasses.replace(self, density=density, emission=emission, box=box)  # type: ignore[arg-type]

    def _segment(self, start: Vector, direction: Vector, length: Scalar) -> tuple[Vector, Vector]:
        middle = fusion_barrier(start + direction * length / 2)
        density, emission = cast(PointSampler, self.density), cast(Any, self.emission)
        is_inside = ((self.box[0] <= middle) & (middle <= self.box[1])).all()
        amount = fast_max(luminance(density.shade(middle, plane_normal)), 0) * length
        amount = fusion_barrier(jnp.where(is_inside, amount, 0))
        if isinstance(emission, PointSampler):
            emission = emission.color(middle, plane_normal)
        glow = jnp.zeros(3) if emission is None else linear_light(emission)
        return amount * fast_max(self.absorption, 0), amount * self.intensity * glow


def fog(color: Color = "white", *, density: Numbers = 0.1, height: Numbers = None) -> Medium:
    """Haze, into which a surface at distance d fades by 1 - exp(-density d).

    Args:
        height: it has `density` at y = 0, and thins by a factor of e over each rise of this much.
    """
    thinning = None if height is None else scalar(height, "height")
    return Fog(one_rgba(color, "color"), scalar(density, "density"), thinning)


def volume(
    density: Texture,
    bounds: Numbers = ((-1, -1, -1), (1, 1, 1)),
    *,
    absorption: Numbers = 1,
    emission: Color | Texture = None,
    intensity: Numbers = 1,
    steps: int = 64,
) -> Medium:
    """Smoke or fire, whose `density` is a solid texture, between the two corners of `bounds`.

    Args:
        absorption: Beer's coefficient where the density is 1: one number, or one a channel.
        emission, intensity: the light that a unit of length gives off there.
        steps: how many times it is sampled along a ray.
    """
    check_type(density, "density", Texture, "a texture")
    if not (emission is None or isinstance(emission, Texture)):
        emission = one_rgba(emission, "emission")
    return Volume(
        density,
        jnp.asarray(corners(bounds, "bounds")),
        one_vector(absorption, "absorption", 3),
        emission,
        scalar(intensity, "intensity"),
        count(steps, "steps"),
    )


def boxes_of(media: tuple[Medium, ...]) -> Boxes:
    return jnp.array([x.box for x in media if isinstance(x, Volume)]).reshape(-1, 2, 3)


def _mean_decay(depth: Array) -> Array:
    """The mean of exp(-x) from 0 to `depth`."""
    thick, thin = fast_max(depth, _THIN), fast_min(depth, _THIN)
    return jnp.where(depth < _THIN, 1 - thin * (1 / 2 - thin / 6), (1 - jnp.exp(-thick)) / thick)


def integrate_media(
    media: tuple[Medium, ...], each: Any, origin: Vectors, direction: Vectors, length: PerRay
) -> tuple[Vectors, Vectors]:
    """The light that media add along each ray, and their transmittance."""

    def add_segment(
        so_far: tuple[Vector, Vector], origin: Vector, direction: Vector, near: Scalar, far: Scalar
    ) -> tuple[Vector, Vector]:
        parts = [x._segment(origin + near * direction, direction, far - near) for x in media]
        depth, glow = fusion_barrier([sum(terms) for terms in zip(*parts, strict=True)])
        return so_far[0] + so_far[1] * glow * _mean_decay(depth), so_far[1] * jnp.exp(-depth)

    clear = jnp.zeros_like(origin), jnp.ones_like(origin)
    volumes = [x for x in media if isinstance(x, Volume)]
    start = jnp.zeros_like(length)
    if not volumes:
        return each(add_segment, clear, origin, direction, start, length)
    beams = Beams.of(origin, direction, length, 0.0)
    spans = fusion_barrier([beams.through(x.box) for x in volumes])

    def next_cut(volume: Volume, span: tuple[PerRay, PerRay], passed: PerRay) -> PerRay:
        is_left = (span[0] < span[1]) & (passed <= volume.steps)
        enter, leave = (jnp.where(is_left, x, length) for x in span)
        return enter + (leave - enter) * passed / volume.steps

    def step(state: Any, _: None) -> tuple[Any, None]:
        """Each volume cuts the ray evenly. A segment ends at the next cut of any volume."""
        so_far, near, passed = state
        cuts = fusion_barrier(list(map(next_cut, volumes, spans, passed)))
        far = fusion_barrier(functools.reduce(fast_min, cuts))
        passed = [n + (cut <= far) for n, cut in zip(passed, cuts, strict=True)]
        return (each(add_segment, so_far, origin, direction, near, far), far, passed), None

    initial = clear, start, [start] * len(volumes)
    return lax.scan(step, initial, length=1 + sum(x.steps + 1 for x in volumes))[0][0]
