"""Light from far away in every direction, which rays that hit nothing also see."""

import abc
import math
import os
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, is_traced, leaf, scalar
from arraygfx._base.atomic import File
from arraygfx._base.registry import stored_as
from arraygfx._base.warnings import warn
from arraygfx._core.color import Color, linear_light, one_rgba
from arraygfx._core.image import Image, as_image
from arraygfx._core.vectors import Scalar, Vector, dot, length
from arraygfx._jax.kernels import clamp, fast_max, fusion_barrier
from arraygfx._textures.bitmap import bitmap
from arraygfx._textures.samplers import PointSampler, plane_normal
from arraygfx._textures.texture import sampler_of
from arraygfx.sdf._lights.sources import Light

# Rows of a sky's image: its horizon is under half a degree thick.
_SKY_ROWS = 512
# A sky is halfway from the horizon's colour to the zenith's, and to the ground's, at these sines.
_HAZE, _DUST = 0.18, 0.03
# An image with a value above this is probably linear light.
_BRIGHTEST_SRGB = 2
# An image is integrated over at least this many rows and columns.
_MIN_SAMPLES = 32
# A matte surface's response to each real spherical harmonic up to the second order, times that
# harmonic's squared norm (Ramamoorthi and Hanrahan 2001).
_LAMBERT = np.array([1, 2, 2, 2, 15 / 4, 15 / 4, 15 / 4, 15 / 16, 5 / 16]) / (4 * math.pi)


class Surround(Light):
    @abc.abstractmethod
    def _radiance(self) -> tuple[Float[Array, "rows columns 3"], Scalar]:
        """An equirectangular image in linear light, and how far it is turned about y."""


@stored_as("sdf.sky")
class Sky(Surround):
    zenith: Float[Array, "4"]
    horizon: Float[Array, "4"]
    ground: Float[Array, "4"]
    intensity: Scalar

    def _radiance(self) -> tuple[Array, Scalar]:
        up = jnp.asarray(_directions(_SKY_ROWS, 1)[0][..., 1:2])
        colors = self.zenith, self.horizon, self.ground
        zenith, horizon, ground = (linear_light(x)[None, None] for x in colors)
        half = jnp.where(up > 0, _HAZE, _DUST)
        share = jnp.abs(up) * (1 + half) / (jnp.abs(up) + half)
        light = horizon + share * (jnp.where(up > 0, zenith, ground) - horizon)
        return light * self.intensity, jnp.zeros(())


@stored_as("sdf.environment")
class Environment(Surround):
    image: Image
    intensity: Scalar
    angle: Scalar
    linear: bool = eqx.field(static=True)

    def _radiance(self) -> tuple[Array, Scalar]:
        colors = self.image[..., :3]
        return (colors if self.linear else linear_light(colors)) * self.intensity, self.angle


def sky(
    zenith: Color = (0.33, 0.53, 0.86),
    horizon: Color = (0.87, 0.9, 0.94),
    ground: Color = (0.45, 0.42, 0.39),
    *,
    intensity: Numbers = 1,
) -> Light:
    """A sky that is seen, and that lights surfaces with no shadows. Add a `sun` for those."""
    colors = one_rgba(zenith, "zenith"), one_rgba(horizon, "horizon"), one_rgba(ground, "ground")
    return Sky(*colors, scalar(intensity, "intensity"))


def environment(
    image: Numbers | File, *, intensity: Numbers = 1, angle: Numbers = 0, linear: bool = False
) -> Light:
    """A `sky` from an equirectangular image, whose top is +y and whose centre is -z.

    Args:
        image: an array, or the name of a file that `ag.load` reads.
        angle: turns it about y.
        linear: the values are linear light, and not sRGB. An EXR or Radiance HDR file's always are.
    """
    numbers = scalar(intensity, "intensity"), scalar(angle, "angle")
    if isinstance(image, str | os.PathLike):
        image, is_linear = _read_environment(image)
        linear = linear or is_linear
    pixels = as_image(image)
    if not linear and not is_traced(pixels) and np.asarray(pixels).max() > _BRIGHTEST_SRGB:
        warn(
            f"image has values above {_BRIGHTEST_SRGB}, and is taken as sRGB: "
            "give linear=True for an EXR or HDR file's values, or brighten sRGB by intensity"
        )
    return Environment(leaf(pixels, "image"), *numbers, bool(linear))


def _read_environment(file: File) -> tuple[Float[np.ndarray, "rows columns 4"], bool]:
    from arraygfx._io.images import read_image  # slow to import

    pixels, is_linear = read_image(file)
    # A sun may overflow half precision, and one such pixel would spoil all the diffuse light.
    if not (is_finite := np.isfinite(pixels)).all():
        warn(f"{str(file)!r} is not finite: infinity is taken as its largest value, and NaN as 0")
        pixels = np.nan_to_num(pixels, posinf=pixels[is_finite].max(initial=0))
    return pixels.clip(0), is_linear  # lossy compression rings below 0 around a sun


def _directions(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The direction of each pixel's centre, and the pixel's solid angle."""
    polar = np.linspace(0, math.pi, 2 * rows + 1)[:, None]
    turn = ((np.arange(columns) + 0.5) / columns - 0.5) * 2 * math.pi
    sine, cosine = np.sin(polar[1::2]), np.cos(polar[1::2])
    xyz = np.broadcast_arrays(sine * np.sin(turn), cosine, -sine * np.cos(turn))
    return np.stack(xyz, -1), -np.diff(np.cos(polar[::2]), axis=0) * 2 * math.pi / columns


def _harmonics(direction: Float[Array, "... 3"]) -> list[Array]:
    x, y, z = jnp.unstack(direction, axis=-1)
    return [jnp.ones_like(x), x, y, z, x * y, y * z, z * x, x**2 - z**2, 3 * y**2 - 1]


class Dome(NamedTuple):
    """A sky or an environment, prepared for look-ups and for diffuse lighting."""

    texture: PointSampler
    size: Float[Array, "2"]
    turn: Float[Array, "2"]  # its cosine and sine
    weights: Float[Array, "9 3"]  # of the harmonics, in what a white matte surface reflects

    @staticmethod
    def of(light: Surround) -> "Dome":
        image, angle = light._radiance()
        rows, columns, _ = image.shape
        fine = image.repeat(-(-_MIN_SAMPLES // rows), 0).repeat(-(-_MIN_SAMPLES // columns), 1)
        directions, areas = map(jnp.asarray, _directions(*fine.shape[:2]))
        sums = [((h * areas)[..., None] * fine).sum((0, 1)) for h in _harmonics(directions)]
        return Dome(
            sampler_of(bitmap(image, spread="repeat")),
            jnp.array([columns, rows], image.dtype),
            jnp.stack([jnp.cos(angle), jnp.sin(angle)]),
            # JAX 0.10 miscompiles a large reduction that is fused with a broadcast.
            fusion_barrier(jnp.stack(sums)) * _LAMBERT[:, None].astype(image.dtype),
        )

    def _local(self, direction: Vector) -> Vector:
        (x, y, z), (cos, sin) = direction, self.turn
        return jnp.stack([cos * x - sin * z, y, sin * x + cos * z])

    def radiance(self, direction: Vector) -> Vector:
        (x, y, z), (columns, rows) = self._local(direction), self.size
        across = length(jnp.stack([x, z]))
        turn = jnp.arctan2(x, jnp.where((x == 0) & (z == 0), 1, -z)) / (2 * math.pi) + 0.5
        row = clamp(jnp.arctan2(across, y) / math.pi * rows, 0.5, rows - 0.5)
        texel = fusion_barrier(jnp.stack([turn * columns, row, jnp.zeros_like(row)]))
        return self.texture.color(texel, plane_normal)[:3]

    def diffuse(self, normal: Vector) -> Vector:
        return fast_max(dot(self.weights.T, jnp.stack(_harmonics(self._local(normal)))[None]), 0)


class PreparedSky(Light):
    """A sky or environment whose dome is already computed, for an image that takes many calls."""

    dome: Dome
