"""Textures that combine others: mixed, masked, composited, or coloured by a ramp."""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, check_type, scalar
from arraygfx._base.registry import stored_as
from arraygfx._core.color import Color, one_rgba, saturate
from arraygfx._core.image import over as source_over
from arraygfx._core.vectors import Scalar
from arraygfx._jax.kernels import fusion_barrier
from arraygfx._textures import samplers
from arraygfx._textures.color_ramps import checked_stops, ramp_shades, stop_offsets
from arraygfx._textures.samplers import Normal, Point, PointSampler, Rgba, SamplerOptions
from arraygfx._textures.texture import Pointwise, Texture, check_single

ColorOrTexture = Texture | Rgba
NumberOrTexture = Texture | Scalar


@stored_as("texture.mix")
class Mix(Pointwise):
    a: ColorOrTexture
    b: ColorOrTexture
    share: NumberOrTexture

    def _sampler(self, options: SamplerOptions) -> PointSampler:
        return _MixSampler(*(_as_sampler(part, options) for part in (self.a, self.b, self.share)))


@stored_as("texture.mask")
class Mask(Pointwise):
    texture: ColorOrTexture
    by: NumberOrTexture

    def _sampler(self, options: SamplerOptions) -> PointSampler:
        return _MixSampler(
            _ConstantSampler(jnp.zeros(4)),
            _as_sampler(self.texture, options),
            _as_sampler(self.by, options),
        )


@stored_as("texture.over")
class Over(Pointwise):
    top: ColorOrTexture
    bottom: ColorOrTexture

    def _sampler(self, options: SamplerOptions) -> PointSampler:
        return _OverSampler(_as_sampler(self.top, options), _as_sampler(self.bottom, options))


@stored_as("texture.ramp")
class Ramp(Pointwise):
    by: Texture
    colors: Float[Array, "stops 4"]
    offsets: Float[Array, " stops"] | None
    spread: str = eqx.field(static=True)

    def _sampler(self, options: SamplerOptions) -> PointSampler:
        stops = jnp.column_stack([stop_offsets(self.colors, self.offsets), self.colors])
        return _RampSampler(self.by._sampler(options), stops, self.spread)


def _as_sampler(part: ColorOrTexture | NumberOrTexture, options: SamplerOptions) -> PointSampler:
    if isinstance(part, Texture):
        return part._sampler(options)
    return _ConstantSampler(
        samplers.premultiply_unclipped(part) if part.ndim else jnp.array([part, part, part, 1])
    )


class _ConstantSampler(PointSampler):
    value: Rgba

    def shade(self, point: Point, normal: Normal) -> Rgba:
        return self.value


class _MixSampler(PointSampler):
    a: PointSampler
    b: PointSampler
    share: PointSampler

    def shade(self, point: Point, normal: Normal) -> Rgba:
        share = saturate(samplers.luminance(self.share.shade(point, normal)))
        a, b = self.a.shade(point, normal), self.b.shade(point, normal)
        return a + share * (b - a)


class _OverSampler(PointSampler):
    top: PointSampler
    bottom: PointSampler

    def shade(self, point: Point, normal: Normal) -> Rgba:
        top = self.top.shade(point, normal)
        return source_over(top, self.bottom.shade(point, normal), saturate(top[3]))


class _RampSampler(PointSampler):
    by: PointSampler
    stops: Float[Array, "stops 5"]
    spread: str = eqx.field(static=True)

    def shade(self, point: Point, normal: Normal) -> Rgba:
        return fusion_barrier(
            ramp_shades(self.stops, self.spread, samplers.luminance(self.by.shade(point, normal)))
        )


def _color_or_texture(value: Color | Texture, name: str) -> ColorOrTexture:
    return one_texture(value, name) if isinstance(value, Texture) else one_rgba(value, name)


def _number_or_texture(value: Numbers | Texture, name: str) -> NumberOrTexture:
    return one_texture(value, name) if isinstance(value, Texture) else scalar(value, name)


def one_texture(value: Texture, name: str) -> Texture:
    check_type(value, name, Texture, "a texture, such as ag.bitmap(image) or ag.texture(function)")
    check_single(value, name)
    return value


def mix(a: Color | Texture, b: Color | Texture, share: Numbers | Texture = 0.5) -> Texture:
    """`a` where `share` is 0, and `b` where it is 1. Each is a colour or a texture.

    Args:
        share: a number, or a texture, read as its luminance times its alpha. Clamped to 0..1.
    """
    return Mix(
        _color_or_texture(a, "a"), _color_or_texture(b, "b"), _number_or_texture(share, "share")
    )


def mask(texture: Color | Texture, by: Numbers | Texture) -> Texture:
    """`texture`, with its alpha multiplied by the luminance of `by`, as in an SVG mask."""
    return Mask(_color_or_texture(texture, "texture"), _number_or_texture(by, "by"))


def over(top: Color | Texture, bottom: Color | Texture) -> Texture:
    """`top` composited over `bottom`, like a decal. Each is a colour or a texture."""
    return Over(_color_or_texture(top, "top"), _color_or_texture(bottom, "bottom"))


def ramp(by: Texture, colors: Color, *, offsets: Numbers = None, spread: str = "pad") -> Texture:
    """`colors`, chosen by a texture's luminance times its alpha: the first at 0, the last at 1.

    The options are as for `linear_gradient`, but `offsets` may be any rising numbers.
    """
    colors, offsets, spread = checked_stops(colors, offsets, spread)
    for name, array, rank in (("colors", colors, 2), ("offsets", offsets, 1)):
        if array is not None and array.ndim > rank:
            raise ValueError(f"{name} must be one list, got leading axes {array.shape[:-rank]}")
    return Ramp(one_texture(by, "by"), colors, offsets, spread)
