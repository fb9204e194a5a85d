"""Colours: CSS names, the sRGB curve, and premultiplied alpha."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import tinycss2.color4
from jaxtyping import Array, Float

from arraygfx._base.arguments import floats, is_traced, leaf, namespace
from arraygfx._base.arrays import array_module

# Straight sRGB: 3 or 4 floats, a CSS string, or an array or list of either.
Color = Any

# The sRGB curve of IEC 61966-2-1: a line up to the knee, then a power.
_KNEE, _SLOPE, _OFFSET, _GAMMA = 0.0031308, 12.92, 0.055, 2.4
# A light's channels may be above 1, but a whole number above this is taken to be out of 255.
_BRIGHTEST_INT = 16


def rgba(color: Color, name: str) -> Float[Array, "... 4"]:
    """A user's colour as straight sRGB and alpha."""
    given = _without_strings(color, name)
    array = floats(given, name)
    if array.shape[-1:] not in ((3,), (4,)):
        raise ValueError(
            f"{name} must be a CSS colour or have a last axis of 3 or 4, got shape {array.shape}"
        )
    if not is_traced(array) and (array > _BRIGHTEST_INT).any() and _has_bytes(given):
        raise ValueError(
            f"{name} must run from 0 to 1, got {color!r:.80}: divide by 255, or write "
            "'rgb(255, 128, 0)'. Give a light that is so much brighter than white as floats."
        )
    if array.shape[-1] == 3:
        xp = namespace(array)
        array = xp.concatenate([array, xp.ones_like(array[..., :1])], axis=-1)
    return leaf(array, name)


def _has_bytes(color: Any) -> bool:
    parts = map(np.asarray, jax.tree.leaves(color))
    return any(x.dtype.kind in "iu" and (x > _BRIGHTEST_INT).any() for x in parts)


def rgb_or_rgba(color: Color, name: str) -> Float[Array, "... channels"]:
    """Like `rgba`, but without an alpha channel if the user gave none."""
    array = rgba(color, name)
    return array if _has_alpha(color, name) else leaf(floats(array, name)[..., :3], name)


def _has_alpha(color: Color, name: str) -> bool:
    if isinstance(color, str):
        return _from_css(color, name)[3] < 1
    if any(isinstance(item, str) for item in jax.tree.leaves(color)):
        return any(_has_alpha(item, name) for item in color)
    return bool(floats(color, name).shape[-1] == 4)


def one_rgba(color: Color, name: str) -> Float[Array, "4"]:
    array = rgba(color, name)
    if array.ndim != 1:
        raise ValueError(f"{name} must be one colour, got {array.shape[:-1]} of them")
    return array


def _without_strings(color: Color, name: str) -> Any:
    if isinstance(color, str):
        return _from_css(color, name)
    if isinstance(color, list | tuple):
        items = [_without_strings(item, name) for item in color]
        has_css = any(isinstance(item, str) for item in color)
        return [_with_alpha(item, name) for item in items] if has_css else items
    return color


def _with_alpha(color: Any, name: str) -> Any:
    """A CSS colour has four channels, so any other colour in the same list needs four too."""
    return [*color, 1.0] if floats(color, name).shape == (3,) else color


@functools.lru_cache(maxsize=1024)
def _from_css(text: str, name: str) -> tuple[float, ...]:
    color = tinycss2.color4.parse_color(text)
    if not isinstance(color, tinycss2.color4.Color) or color.space not in ("srgb", "hsl", "hwb"):
        raise ValueError(
            f"{name} must be a CSS colour name, #hex, rgb(), hsl() or hwb(), got {text!r:.80}"
        )
    return srgb_of(color)


def srgb_of(color: tinycss2.color4.Color) -> tuple[float, ...]:
    if color.space == "hsl":
        hue, *shares = (x or 0.0 for x in color.coordinates)
        color = tinycss2.color4.Color("hsl", (hue, *(min(x, 100) for x in shares)), color.alpha)
    return tuple(min(max(channel or 0.0, 0.0), 1.0) for channel in color.to("srgb"))


def saturate(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Clip to 0..1. Unlike `jnp.clip`, this keeps the whole derivative at exactly 0 and 1."""
    return jnp.where(x < 0, 0, jnp.where(x > 1, 1, x))


def premultiply(color: Float[Array, "... 4"]) -> Float[Array, "... 4"]:
    color = saturate(color)
    return jnp.concatenate([color[..., :3] * color[..., 3:], color[..., 3:]], axis=-1)


def straight(color: Float[Array, "... 4"]) -> Float[Array, "... 4"]:
    alpha = color[..., 3:]
    return jnp.concatenate([color[..., :3] / jnp.where(alpha > 0, alpha, 1), alpha], axis=-1)


def _power(base: Float[Array, "*shape"], exponent: float) -> Float[Array, "*shape"]:
    xp = array_module(base)
    return xp.exp(xp.log(base) * exponent)  # exp and log vectorize on a CPU, and pow does not


def to_linear(encoded: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    xp, knee = array_module(encoded), _KNEE * _SLOPE
    curve = _power((xp.maximum(encoded, knee) + _OFFSET) / (1 + _OFFSET), _GAMMA)
    return xp.where(encoded <= knee, encoded / _SLOPE, curve)


def linear_light(color: Float[Array, "... channels"]) -> Float[Array, "... 3"]:
    """A light source's straight sRGB colour as linear radiance, which may be above 1."""
    color = jnp.where(color < 0, 0, color)
    return to_linear(color[..., :3]) * (color[..., 3:] if color.shape[-1] == 4 else 1)


def to_encoded(linear: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    xp = array_module(linear)
    power = _power(xp.maximum(linear, _KNEE), 1 / _GAMMA)
    return xp.where(linear <= _KNEE, linear * _SLOPE, (1 + _OFFSET) * power - _OFFSET)
