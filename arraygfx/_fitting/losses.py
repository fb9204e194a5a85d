"""How far an image is from a target."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, broadcast_batches, leaf
from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.image import check_is_pixels

# A binomial filter. It overlaps its neighbours, so that each level changes as a shape moves.
_TAPS = (1 / 8, 3 / 8, 3 / 8, 1 / 8)
_GAIN = 2


def psnr(image: Numbers, target: Numbers) -> Float[Array, ""]:
    """The peak signal-to-noise ratio in decibels, over every value of two arrays from 0 to 1.

    Alpha counts if they have it, so give `ag.rgb(image)` to compare with published figures.
    """
    return _psnr(*_checked(image, target))


def pyramid_loss(image: Numbers, target: Numbers) -> Float[Array, ""]:
    """The squared error at every scale, which pulls a shape to a target that it does not touch.

    It is a weighted sum of mean squared errors, as both are halved again and again. They are
    `[H, W]`, or `[..., H, W, channels]` with leading axes that broadcast.
    """
    image, target = _checked(image, target)
    if image.ndim < 2:
        raise ValueError(f"image must be [H, W] or [..., H, W, channels], got shape {image.shape}")
    return _pyramid_loss(image, target)


def _checked(image: Numbers, target: Numbers) -> tuple[Array, Array]:
    image, target = _levels(image, "image"), _levels(target, "target")
    if image.shape[-3:] != target.shape[-3:] or not image.size:
        raise ValueError(
            "image and target must have one size and number of channels, and not be empty, "
            f"got shapes {image.shape} and {target.shape}"
        )
    broadcast_batches(image=image.shape[:-3], target=target.shape[:-3])
    return image, target


def _levels(pixels: Numbers, name: str) -> Array:
    check_is_pixels(pixels, name)
    return leaf(pixels / 255 if getattr(pixels, "dtype", None) == "uint8" else pixels, name)


@bounded_jit
def _psnr(image: Array, target: Array) -> Array:
    return -10 * jnp.log10(jnp.mean(jnp.subtract(*jnp.broadcast_arrays(image, target)) ** 2))


@bounded_jit
def _pyramid_loss(image: Array, target: Array) -> Array:
    error = jnp.subtract(*jnp.broadcast_arrays(image, target))
    error = error[..., None] if error.ndim == 2 else error
    total, weight = jnp.mean(error**2), 1
    while max(error.shape[-3:-1]) > 2:
        error, weight = _halved(_halved(error, error.ndim - 3), error.ndim - 2), weight * _GAIN
        total += weight * jnp.mean(error**2)
    return total


def _halved(image: Array, axis: int) -> Array:
    size = image.shape[axis]
    if size <= 2:
        return image
    margins = [(1, 1 + size % 2) if i == axis else (0, 0) for i in range(image.ndim)]
    padded = jnp.pad(image, margins, "symmetric")
    taps = (w * lax.slice_in_dim(padded, i, i + size, 2, axis) for i, w in enumerate(_TAPS))
    return jnp.asarray(sum(taps))
