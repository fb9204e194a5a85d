"""A scene as the renderer takes it: the numbers that vary, and the options that do not."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._core.color import premultiply, saturate, to_encoded
from arraygfx._core.image import linear_image, over
from arraygfx._core.vectors import Scalar, Vector, unit
from arraygfx._jax.kernels import fast_max, fusion_barrier
from arraygfx.sdf._camera import RayGenerator
from arraygfx.sdf._lights.lighting import Lighting
from arraygfx.sdf._scenes.media import Medium
from arraygfx.sdf._shapes.shape import Shape


def _filmic(light: Vector) -> Vector:
    """Narkowicz's fit to the ACES curve."""
    x = 0.6 * light
    return x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14)


TONES: dict[str, Callable[[Vector], Vector]] = {
    "clip": lambda light: light,
    "reinhard": lambda light: light / (1 + light),
    "filmic": _filmic,
}
# This tone has no curve, and no sRGB encoding. It is compiled apart, so the others pay nothing.
LINEAR = "linear"
# A layer's channels: RGBA, depth, and 1 if it exists.
LAYER_CHANNELS = 6


class World(NamedTuple):
    """The arrays that an image is differentiated with respect to."""

    shape: Shape
    raygen: RayGenerator
    lighting: Lighting
    media: tuple[Medium, ...]
    background: Float[Array, "4"] | None
    occlusion: Scalar | None
    exposure: Scalar | None
    tone: Scalar | None = None  # an index into `TONES`, for a program that has them all

    def tone_mapped(self, light: Vector, tone: str) -> Vector:
        light = light if self.exposure is None else light * jnp.exp2(self.exposure)
        if self.tone is not None:
            for i, curve in enumerate(list(TONES.values())[1:], 1):
                light = jnp.where(self.tone == i, curve(fast_max(light, 0)), light)
        return light if tone in ("clip", LINEAR) else TONES[tone](fast_max(light, 0))

    def image_values(self, light: Float[Array, "*pixels 3"], tone: str) -> Array:
        """Linear light as an image holds it: exposed, tone-mapped and encoded."""
        return encoded(self.tone_mapped(light, tone), tone)

    @property
    def shows_sky(self) -> bool:
        return self.lighting.dome is not None and self.background is None


class Options(NamedTuple):
    """The static settings. Each combination is another compiled program."""

    steps: int
    bounces: int
    layers: int
    tone: str
    terms: frozenset[str]  # the material terms that some surface has: see `_shapes/surface.py`
    # Whether a hit's colour comes from its normal and hard suns alone, which is far less work.
    is_matte: bool
    # "image"; "buffers", with depth, normal and mask after the colour; or "layers", kept apart.
    output: str
    antialias: bool = False

    @property
    def channels(self) -> int:
        return {"image": 4, "buffers": 9, "layers": LAYER_CHANNELS * (self.layers + 1)}[self.output]

    @property
    def has_transparency(self) -> bool:
        return bool(self.terms & {"opacity", "transmission"})

    @property
    def max_rays(self) -> int:
        """The size of one primary ray's whole tree of rays."""
        branches = 0 if "gloss" not in self.terms else 2 if self.has_transparency else 1
        return sum(branches**level for level in range(self.bounces + 1))


def geometry_of(t: Scalar, gradient: Vector) -> Float[Array, "5"]:
    """A hit's depth, normal and mask."""
    return jnp.concatenate([t[None], unit(gradient), jnp.ones(1)])


def encoded(light: Vector, tone: str) -> Vector:
    return light if tone == LINEAR else saturate(to_encoded(fusion_barrier(light)))


def on_background(
    pixels: Float[Array, "... 4"], color: Float[Array, "4"] | None, tone: str
) -> Float[Array, "... 4"]:
    """The pixels of an image with that `tone`, over an sRGB `color`."""
    if color is None:
        return pixels
    behind = linear_image(premultiply(color)) if tone == LINEAR else premultiply(color)
    return over(pixels, jnp.broadcast_to(behind, pixels.shape), pixels[..., 3:])


def with_background(
    pixels: Array, output: str, background: Float[Array, "4"] | None, tone: str
) -> Array:
    if output == "layers":
        return pixels
    image = on_background(pixels[..., :4], background, tone)
    return jnp.concatenate([image, pixels[..., 4:]], axis=-1)
