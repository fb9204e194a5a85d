"""Trees of textures: mixed, masked, laid over one another, or coloured by a ramp."""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, check_type, scalar
from arraygfx._base.registry import stored_as
from arraygfx._core.color import Color, one_rgba, saturate
from arraygfx._core.image import over as laid_over
from arraygfx._jax.kernels import fusion_barrier
from arraygfx._textures.color_ramps import checked_stops, ramp_shades, stop_offsets
from arraygfx._textures.samplers import (
    Normal,
    Point,
    PointSampler,
    Rgba,
    SamplerOptions,
    as_shade,
    luminance,
)
from arraygfx._textures.texture import Pointwise, Texture, check_single

# A colour or a texture, and a number or a texture.
Layer = Texture | Rgba
Level = Texture | Float[Array, ""]


class Tree(Pointwise):
    """A mapping fits it by its first bitmap."""

    @property
    def _extent(self) -> tuple[int, int] | None:
        extents = (part._extent for part in vars(self).values() if isinstance(part, Texture))
        return next(filter(None, extents), None)


@stored_as("texture.mix")
class Mix(Tree):
    a: Layer
    b: Layer
    share: Level

    def _sampler(self, setting: SamplerOptions) -> PointSampler:
        return _Mixed(*(_ready(part, setting) for part in (self.a, self.b, self.share)))


@stored_as("texture.mask")
class Mask(Tree):
    texture: Layer
    by: Level

    def _sampler(self, setting: SamplerOptions) -> PointSampler:
        return _Mixed(_Plain(jnp.zeros(4)), _ready(self.texture, setting), _ready(self.by, setting))


@stored_as("texture.over")
class Over(Tree):
    top: Layer
    bottom: Layer

    def _sampler(self, setting: SamplerOptions) -> PointSampler:
        return _Laid(_ready(self.top, setting), _ready(self.bottom, setting))


@stored_as("texture.ramp")
class Ramp(Tree):
    by: Texture
    colors: Float[Array, "stops 4"]
    offsets: Float[Array, " stops"] | None
    spread: str = eqx.field(static=True)

    def _sampler(self, setting: SamplerOptions) -> PointSampler:
        stops = jnp.column_stack([stop_offsets(self.colors, self.offsets), self.colors])
        return _Ramped(self.by._sampler(setting), stops, self.spread)


def _ready(part: Layer | Level, setting: SamplerOptions) -> PointSampler:
    if isinstance(part, Texture):
        return part._sampler(setting)
    return _Plain(as_shade(part) if part.ndim else jnp.array([part, part, part, 1]))


class _Plain(PointSampler):
    value: Rgba

    def shade(self, point: Point, normal: Normal) -> Rgba:
        return self.value


class _Mixed(PointSampler):
    a: PointSampler
    b: PointSampler
    share: PointSampler

    def shade(self, point: Point, normal: Normal) -> Rgba:
        share = saturate(luminance(self.share.shade(point, normal)))
        a, b = self.a.shade(point, normal), self.b.shade(point, normal)
        return a + share * (b - a)


class _Laid(PointSampler):
    top: PointSampler
    bottom: PointSampler

    def shade(self, point: Point, normal: Normal) -> Rgba:
        top = self.top.shade(point, normal)
        return laid_over(top, self.bottom.shade(point, normal), saturate(top[3]))


class _Ramped(PointSampler):
    by: PointSampler
    stops: Float[Array, "stops 5"]
    spread: str = eqx.field(static=True)

    def shade(self, point: Point, normal: Normal) -> Rgba:
        return fusion_barrier(
            ramp_shades(self.stops, self.spread, luminance(self.by.shade(point, normal)))
        )


def as_layer(value: Color | Texture, name: str) -> Layer:
    return one_texture(value, name) if isinstance(value, Texture) else one_rgba(value, name)


def _level(value: Numbers | Texture, name: str) -> Level:
    return one_texture(value, name) if isinstance(value, Texture) else scalar(value, name)


def one_texture(value: Texture, name: str) -> Texture:
    check_type(value, name, Texture, "a texture, such as ag.bitmap(image) or ag.texture(function)")
    check_single(value, name)
    return value


def mix(a: Color | Texture, b: Color | Texture, share: Numbers | Texture = 0.5) -> Texture:
    """`a` where `share` is 0, and `b` where it is 1. Each is a colour or a texture.

    Args:
        share: a number, or a texture whose luminance times its alpha is one. It is held to 0..1.
    """
    return Mix(as_layer(a, "a"), as_layer(b, "b"), _level(share, "share"))


def mask(texture: Color | Texture, by: Numbers | Texture) -> Texture:
    """A colour or a texture, that shows as far as `by` is bright, as with an SVG mask."""
    return Mask(as_layer(texture, "texture"), _level(by, "by"))


def over(top: Color | Texture, bottom: Color | Texture) -> Texture:
    """`top` laid on `bottom`, as a decal is. Each is a colour or a texture."""
    return Over(as_layer(top, "top"), as_layer(bottom, "bottom"))


def ramp(by: Texture, colors: Color, *, offsets: Numbers = None, spread: str = "pad") -> Texture:
    """`colors`, chosen by a texture's luminance times its alpha: the first at 0, the last at 1.

    The options are as for `linear_gradient`, but `offsets` may be any rising numbers.
    """
    colors, offsets, spread = checked_stops(colors, offsets, spread)
    for name, array, rank in (("colors", colors, 2), ("offsets", offsets, 1)):
        if array is not None and array.ndim > rank:
            raise ValueError(f"{name} must be one list, got leading axes {array.shape[:-rank]}")
    return Ramp(one_texture(by, "by"), colors, offsets, spread)
