"""Images: arrays of premultiplied sRGB and alpha, `[height, width, 4]`."""

import os
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import (
    Numbers,
    coordinates,
    float_dtype,
    floats,
    image_size,
    leaf,
    namespace,
)
from arraygfx._base.arrays import array_module
from arraygfx._compiling.routines import bounded_jit
from arraygfx._core import color
from arraygfx._core.color import Color, one_rgba, premultiply
from arraygfx._core.displayed import Displayed
from arraygfx._jax.kernels import fusion_barrier

Image = Float[Array, "height width 4"]


def over(source: Array, backdrop: Array, alpha: Array) -> Array:
    """Porter and Duff's over, on premultiplied colours; `alpha` is the source's."""
    return source + (1 - alpha) * backdrop


def shrink(fine: Float[Array, "rows columns channels"], samples: int) -> Array:
    """The mean of each block of `samples` x `samples`."""
    rows, columns, channels = fine.shape
    blocks = fine.reshape(rows // samples, samples, columns // samples, samples, channels)
    # Without the barrier, JAX 0.10 on a CPU miscompiles a large reduction followed by a broadcast.
    return fusion_barrier(blocks.mean((1, 3))) if samples > 1 else fine


def rgb(image: Numbers, background: Color = "white") -> Float[Array, "... 3"]:
    """The RGB colours of `image` over `background`, which is a colour or an image of its size."""
    image = coordinates(image, "image", 4)
    backdrop = background_image(background, image.shape[-2:-4:-1])
    if backdrop is None:
        backdrop = premultiply(one_rgba(background, "background"))
    return over(image, jnp.broadcast_to(backdrop, image.shape), image[..., 3:])[..., :3]


def straight(image: Numbers) -> Float[Array, "... 4"]:
    """`image` with straight alpha, as image files have it: its colours divided by its alpha."""
    return color.straight(coordinates(image, "image", 4))


def linear_image(image: Float[Array, "... 4"]) -> Float[Array, "... 4"]:
    """An sRGB image as linear light, still premultiplied."""
    return _through_curve(color.to_linear, image)


def encoded_image(image: Float[Array | np.ndarray, "... 4"]) -> Float[Array, "... 4"]:
    """An image of linear light as sRGB, still premultiplied, and not clipped."""
    return _through_curve(color.to_encoded, image)


def _through_curve(curve: Callable[[Array], Array], image: Any) -> Array:
    xp, alpha = array_module(image), image[..., 3:]
    coverage = xp.where(alpha > 0, alpha, 1)  # a glow has light where it covers nothing
    return xp.concatenate([curve(image[..., :3] / coverage) * coverage, alpha], axis=-1)


def background_image(background: Any, size: tuple[int, ...]) -> Image | None:
    """`background` as an image of `size`, which is `(width, height)`; or None if it is no image."""
    if getattr(background, "ndim", 0) < 2:
        return None
    pixels = as_image(background, "background")
    if pixels.shape[1::-1] != size:
        raise ValueError(
            f"background must be one colour, or an image of {'x'.join(map(str, size))} pixels, "
            f"got shape {background.shape}"
        )
    return leaf(pixels, "background")


@bounded_jit
def over_image(image: Image, background: Image, is_linear: bool = False) -> Image:
    """`image`, which may be linear light, over an sRGB `background`."""
    return over(image, linear_image(background) if is_linear else background, image[..., 3:])


def grid(width: int, height: int) -> Float[Array, "height width 2"]:
    """The centre `(x, y)` of every pixel."""
    x, y = (jnp.arange(side, dtype=float_dtype()) + 0.5 for side in image_size(width, height))
    return jnp.stack(jnp.meshgrid(x, y), axis=-1)


def check_is_pixels(image: Any, name: str) -> None:
    if isinstance(image, Displayed | str | os.PathLike):
        remedy = "render it" if isinstance(image, Displayed) else "read it with ag.load"
        raise TypeError(f"{name} must be an array, got {type(image).__name__}: {remedy} first")


def as_image(image: Numbers, name: str = "image") -> Any:
    """`[H, W]`, `[H, W, 3]` or `[H, W, 4]` as `[H, W, 4]`. Arrays of uint8 run from 0 to 255."""
    check_is_pixels(image, name)
    is_bytes = getattr(image, "dtype", None) == "uint8"
    pixels = floats(image, name)
    xp = namespace(pixels)
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)) or not pixels.size:
        raise ValueError(
            f"{name} must be [H, W], [H, W, 3] or [H, W, 4] and not empty, got shape {pixels.shape}"
        )
    if is_bytes:
        pixels = pixels / 255
    if pixels.ndim == 2:
        pixels = xp.stack([pixels] * 3, axis=-1)
    if pixels.shape[2] == 3:
        pixels = xp.concatenate([pixels, xp.ones_like(pixels[..., :1])], axis=-1)
    return pixels
