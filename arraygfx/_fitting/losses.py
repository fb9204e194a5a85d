"""How far an image is from a target."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, broadcast_batches, leaf
from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.image import check_is_pixels

# Halving an image quarters the mean squared error of a small shape. This weight undoes that, so
# that the coarse levels, which move the shape, are not outweighed by those that shrink it.
_GAIN = 4
# A matrix product compiles sooner than slices do. Longer rows are quicker to average in pairs.
_MAX_TENT = 256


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
    level = error if error.ndim == 2 else jnp.moveaxis(error, -1, 0)
    total, weight = jnp.mean(level**2), 1
    while max(level.shape[-2:]) > 2:
        level, weight = _halved(_halved(level).mT).mT, weight * _GAIN
        total += weight * jnp.mean(level**2)
    return total


def _halved(rows: Float[Array, "... n"]) -> Float[Array, "... half"]:
    """By a tent filter. Unlike a box, that changes however little a shape moves."""
    n = rows.shape[-1]
    if n > _MAX_TENT:
        even = jnp.concatenate([rows, rows[..., n - n % 2 :]], axis=-1)
        return even.reshape(*rows.shape[:-1], -1, 2).mean(-1)
    tent = np.maximum(2 - np.abs(np.arange(n)[:, None] - np.arange(0.5, n, 2)), 0)
    # Every pixel has the same total weight, or shapes would be drawn to the borders.
    weights = (tent / tent.sum(1, keepdims=True) / 2).astype(rows.dtype)
    return jnp.dot(rows, weights, precision="highest") if n > 2 else rows
