"""Procedural 3D patterns. Each is a grey function that mixes two textures or indexes a ramp."""

import functools
import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx import curves, noise
from arraygfx._base.arguments import Numbers, is_traced, namespace, positive, scalar
from arraygfx._base.registry import stored_as
from arraygfx._core.color import Color
from arraygfx._core.vectors import Scalar
from arraygfx._jax.kernels import fusion_barrier
from arraygfx._textures.color_ramps import apply_spread
from arraygfx._textures.custom import PREVIEW_RADII, texture
from arraygfx._textures.layering import mix, ramp
from arraygfx._textures.samplers import Point, to_3d
from arraygfx._textures.texture import Texture
from arraygfx.noise._hashes import ZERO_SEED, Key, as_seed

# Edges are shifted by this fraction of a cell. Surfaces often lie exactly on whole coordinates,
# where rounding would pick either side at random.
_NUDGE = 2**-10
# An optimizer may take a size to zero.
_MIN_SIZE = 1e-9
# float32 holds every whole number up to this.
_LARGEST_SEED = 2**24

_WOOD = ("#dcb27c", "#c8955a", "#a06a38", "#6b4020")
_MARBLE = ("#f6f4f0", "#d9d8d6", "#8e9096", "#3e4149")


def _in_cells(point: Point, size: Scalar) -> Float[Array, "3"]:
    return to_3d(point) * (1 / jnp.where(jnp.abs(size) < _MIN_SIZE, _MIN_SIZE, size))


@stored_as("texture.checks")
def checks(point: Point, size: Scalar) -> Scalar:
    total = sum(jnp.floor(_in_cells(point, size) + _NUDGE))
    return total - 2 * jnp.floor(total / 2)


@stored_as("texture.bands")
def bands(point: Point, size: Scalar, softness: Scalar | None) -> Scalar:
    if softness is None:
        return checks(point * np.eye(len(point), dtype=point.dtype)[0], size)
    x = _in_cells(point, size)[0] - 0.5
    from_middle = apply_spread(x, "reflect")  # of the nearest stripe of the first colour
    return curves.smoothstep(
        from_middle - 0.5, low=-jnp.abs(softness) / 2, high=jnp.abs(softness) / 2
    )


@stored_as("texture.grain")
def grain(point: Point, size: Scalar, rings: Scalar, distortion: Scalar, seed: Scalar) -> Scalar:
    """Growth rings around a trunk along x, which darken slowly and end sharply, plus fibres."""
    x, y, z = fusion_barrier(_in_cells(point, size))

    def along_trunk(lengthwise: float, across: float, stream: int) -> Scalar:
        at = jnp.stack([x * lengthwise, y * across, z * across]) + 0.3
        return fusion_barrier(noise.simplex(at, seed=as_seed(seed) + stream))

    # The trunk is tilted and off-centre, so that planes through the origin show arched grain.
    radius = jnp.sqrt((y - 0.42 + 0.03 * x) ** 2 + (z + 0.3 + 0.05 * x) ** 2 + 1e-12)
    wander = 0.07 * along_trunk(0.3, 0.9, 0) + 0.008 * along_trunk(1.1, 5.0, 1)
    age = (radius + distortion * wander) * rings
    seasons = fusion_barrier(noise.value(jnp.stack([age * 0.45, 0 * age]), seed=as_seed(seed) + 2))
    year = age + 0.45 * seasons
    year = year - jnp.floor(year)
    late_wood = year**3 * curves.smoothstep(year, low=1, high=0.82)
    return (
        0.22 + late_wood * (0.85 + 0.3 * seasons) + 0.1 * seasons + 0.12 * along_trunk(1.6, 55.0, 3)
    )


@stored_as("texture.veins")
def veins(point: Point, size: Scalar, distortion: Scalar, seed: Scalar) -> Scalar:
    """Slanting sheets, crumpled by noise, with a haze around them and finer cracks between."""
    at = fusion_barrier(_in_cells(point, size))

    def clouds(scale: float, octaves: int, stream: int) -> Scalar:
        fractal = functools.partial(noise.fractal, kind="simplex", lacunarity=2.4, gain=0.45)
        value = fractal(at * scale + 0.3, octaves=octaves, seed=as_seed(seed) + stream)
        return fusion_barrier(value)

    crumple, patches = distortion * clouds(0.5, 5, 0), clouds(0.7, 1, 1)
    sheet = jnp.abs(jnp.sin(math.pi * (0.9 * at[0] + 0.7 * at[1] + 0.55 * at[2] + 0.6 * crumple)))
    crack = jnp.abs(patches + 1.3 * crumple + 0.9 * jnp.sin(3 * at[1] - 2 * at[0] + 2.5 * at[2]))
    strength = 0.6 + 0.4 * patches
    vein = strength * (0.6 * jnp.exp(-12 * sheet) + 0.65 * jnp.exp(-2 * sheet))
    return vein + (0.3 - 0.15 * patches) * jnp.exp(-12 * crack) + 0.15 * crumple


# Enough to see each pattern repeat.
PREVIEW_RADII.update({checks: 3, bands: 4, grain: 0.5, veins: 2})


def _seed_leaf(seed: Numbers, key: Key) -> Scalar:
    """The seed as a float leaf, so that `grad` accepts the texture and a new seed is only data."""
    word = as_seed(seed, key)
    if key is not None:  # `fmod` brings any key within range, and leaves small ints as they are
        seed = namespace(word).fmod(word.astype(np.int32), _LARGEST_SEED + 1)
    if not is_traced(seed) and abs(float(seed)) > _LARGEST_SEED:
        raise ValueError(f"seed must be within {_LARGEST_SEED} of 0, got {seed}")
    return scalar(seed, "seed")


def checker(
    a: Color | Texture = "#eeeeee", b: Color | Texture = "#444444", *, size: Numbers = 1
) -> Texture:
    """Cubes of `a` and `b` in turn, with edges of `size`. One of `a` starts at the origin."""
    return mix(a, b, texture(checks, positive(size, "size")))


def stripes(
    a: Color | Texture = "#eeeeee",
    b: Color | Texture = "#444444",
    *,
    size: Numbers = 1,
    softness: Numbers = None,
) -> Texture:
    """Slabs of `a` and `b` in turn along x, each `size` wide. One of `a` starts at the origin.

    Args:
        softness: the fraction of a stripe over which each edge fades, up to 1.
    """
    softness = None if softness is None else scalar(softness, "softness")
    return mix(a, b, texture(bands, positive(size, "size"), softness))


def wood(
    colors: Color = _WOOD,
    *,
    size: Numbers = 1,
    rings: Numbers = 14,
    distortion: Numbers = 1,
    seed: Numbers = ZERO_SEED,
    key: Key = None,
) -> Texture:
    """Wood with its grain along x, in `colors` from the early wood to the late.

    Args:
        size: about the width of a plank.
        rings: the number of growth rings across `size`.
        distortion: how far the rings depart from circles.
        key: in place of `seed`, a JAX PRNG key or an int.
    """
    numbers = positive(size, "size"), scalar(rings, "rings"), scalar(distortion, "distortion")
    return ramp(texture(grain, *numbers, _seed_leaf(seed, key)), colors)


def marble(
    colors: Color = _MARBLE,
    *,
    size: Numbers = 1,
    distortion: Numbers = 1,
    seed: Numbers = ZERO_SEED,
    key: Key = None,
) -> Texture:
    """Marble, in `colors` from the stone to the heart of a vein.

    Args:
        size: about the distance between veins.
        distortion: how far the veins depart from planes.
        key: in place of `seed`, a JAX PRNG key or an int.
    """
    numbers = positive(size, "size"), scalar(distortion, "distortion")
    return ramp(texture(veins, *numbers, _seed_leaf(seed, key)), colors)
