"""Images as textures.

The palette knows a pixel's footprint, so it avoids aliasing with a ripmap: copies of the image
halved any number of times along x and along y. The point sampler has no footprint and reads the
full image. They share the filter kernels and the handling of edges.
"""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from arraygfx._base.arguments import Numbers, choice, leaf
from arraygfx._base.registry import stored_as
from arraygfx._compiling.programs import program
from arraygfx._core.color import saturate
from arraygfx._core.image import Image, as_image
from arraygfx._jax.kernels import clamp, fast_max, fusion_barrier, take
from arraygfx._jax.padding import capacity, pack_rows, padded_length
from arraygfx._textures import samplers
from arraygfx._textures.color_ramps import SPREADS
from arraygfx._textures.palettes import Coordinate, Palette, Shades
from arraygfx._textures.samplers import Normal, Point, PointSampler, Rgba, SamplerOptions
from arraygfx._textures.texture import Sampled, Texture

# The number of texels that each filter spans.
FILTERS = {"nearest": 1, "bilinear": 2, "bicubic": 4}
BITMAP_SPREADS = (*SPREADS, "none")

# Enough to halve the largest image down to one pixel.
_MIP_LEVELS = 17
# From a footprint of 1 texel to this many, the chosen filter fades into the minifying tent.
_FULLY_MINIFIED = 1.25
# All bitmaps that a picture paints with share one table, of at least this many rows.
_MIN_TEXELS = 1 << 16


@stored_as("texture.bitmap")
class Bitmap(Sampled):
    pixels: Image
    filter: str = eqx.field(static=True)
    spread: str = eqx.field(static=True)
    may_shrink: bool = eqx.field(static=True, default=True, repr=False)

    @property
    def _kind(self) -> Hashable:
        return Bitmap

    @classmethod
    def _palette(cls, textures: Sequence[Self]) -> Palette:
        copies = [
            _ripmap(x.pixels, x.spread == "repeat") if x.may_shrink else x.pixels for x in textures
        ]
        rows = padded_length(len(textures))
        ripmaps, sizes = np.zeros((rows, 2), np.int32), np.ones((rows, 2, 2, _MIP_LEVELS), np.int32)
        for row, (texture, copy) in enumerate(zip(textures, copies, strict=True)):
            ripmaps[row, 1], ripmaps[row + 1 :, 0] = copy.shape[1], ripmaps[row, 0] + copy.size // 4
            for axis, side in enumerate(texture.pixels.shape[1::-1]):
                sides = np.array(_halvings(side) if texture.may_shrink else [side])
                level = np.minimum(np.arange(_MIP_LEVELS), len(sides) - 1)
                sizes[row, axis] = sides[level], (np.cumsum(sides) - sides)[level]
        styles = np.zeros((rows, 2), np.int32)
        styles[: len(textures)] = [
            (list(FILTERS).index(x.filter), BITMAP_SPREADS.index(x.spread)) for x in textures
        ]
        length = capacity(sum(copy.size // 4 for copy in copies), _MIN_TEXELS)
        return _BitmapPalette(styles, pack_rows(copies, 4, length=length), ripmaps, sizes)

    @property
    def _extent(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    def _sampler(self, options: SamplerOptions) -> PointSampler:
        across, down = (spread or self.spread for spread in options.spreads)
        return _BitmapSampler(self.filter, (across, down), self._extent, self.pixels.reshape(-1, 4))


def _halvings(side: int) -> list[int]:
    return [side] if side == 1 else [side, *_halvings(-(-side // 2))]


@program
def _ripmap(pixels: Image, repeats: bool) -> Float[Array, "rows columns 4"]:
    def with_halves(image: Array, axis: int) -> Array:
        copies = [image]
        for side in _halvings(image.shape[axis])[1:]:
            before = copies[-1].shape[axis]
            centers = (np.arange(side) + 0.5) * before / side
            taps = np.floor(centers - 1.5).astype(int) + np.arange(4)[:, None]
            weights = np.maximum(1 - np.abs(taps + 0.5 - centers) * side / before, 0)
            weights = np.expand_dims(weights / weights.sum(0), (3, 2 - axis)).astype(image.dtype)
            taps = taps % before if repeats else np.clip(taps, 0, before - 1)
            rows = (jnp.take(copies[-1], tap, axis) for tap in taps)
            copies.append(fusion_barrier(sum(map(jnp.multiply, weights, rows))))
        return jnp.concatenate(copies, axis)

    return with_halves(with_halves(pixels, 1), 0)


class _Taps(NamedTuple):
    indices: Int[Array, "taps *points"]
    weights: Float[Array, "taps *points"]


def _nearest_texels(x: Float[Array, "*points"], taps: int) -> tuple[Array, Array]:
    """The `taps` texels nearest to `x`, on a new first axis, and their centres' offsets from it."""
    steps = jnp.arange(taps, dtype=x.dtype).reshape(taps, *(1,) * x.ndim)
    texel = jnp.floor(x - (taps - 1) / 2)[None] + steps
    return texel, texel + 0.5 - x[None]


def _spread_taps(texel: Array, weights: Array, count: Array | int, spread: str) -> _Taps:
    """Maps taps that lie outside a row of `count` texels into it, as `spread` says."""
    if spread in ("repeat", "reflect"):
        period = count if spread == "repeat" else 2 * count
        texel = texel - period * jnp.floor((texel + 0.5) / period)
        texel = jnp.where(texel < count, texel, period - 1 - texel)
    elif spread == "none":
        weights = jnp.where((texel >= 0) & (texel < count), weights, 0)
    return _Taps(clamp(texel, 0, count - 1).astype(jnp.int32), weights)


class _BitmapSampler(PointSampler):
    filter: str = eqx.field(static=True)
    spreads: tuple[str, str] = eqx.field(static=True)
    size: tuple[int, int] = eqx.field(static=True)
    texels: Float[Array, "texels 4"]

    def shade(self, point: Point, normal: Normal) -> Rgba:
        across, down = map(self._taps, fusion_barrier(point[:2]), self.size, self.spreads)
        indices = down.indices[:, None] * self.size[0] + across.indices[None]
        weights = down.weights[:, None] * across.weights[None]
        # One gather, so that its transpose is one scatter.
        texels = fusion_barrier(take(self.texels, fusion_barrier(indices.ravel())))
        shade = fusion_barrier(sum(map(jnp.multiply, weights.ravel(), texels)))
        return (
            samplers.with_alpha(shade[:3], saturate(shade[3]))
            if self.filter == "bicubic"
            else shade
        )

    def _taps(self, x: Float[Array, ""], count: int, spread: str) -> _Taps:
        texel, offset = _nearest_texels(x, FILTERS[self.filter])
        return _spread_taps(texel, _KERNELS[self.filter](offset), count, spread)


class _BitmapPalette(Palette):
    is_table: ClassVar[bool] = True
    styles: Int[Any, "rows 2"]  # indices into `FILTERS` and `BITMAP_SPREADS`
    texels: Float[Array, "texels 4"]
    ripmaps: Int[Any, "rows 2"]  # the index of each ripmap's first texel, and its width
    sizes: Int[Any, "rows 2 2 levels"]  # for x and y: each level's side, and where it starts

    def softness(self, rows: np.ndarray) -> np.ndarray:
        return np.where(np.asarray(self.styles)[rows, 0] == list(FILTERS).index("nearest"), 0, 1)

    def shade(self, row: Array, x: Coordinate, y: Coordinate, pixel: Array) -> Shades:
        (first, width), sizes = take(self.ripmaps, row), take(self.sizes, row)
        style = take(self.styles, row)
        across, down = fusion_barrier(
            [self._taps(style, *given) for given in zip((x, y), pixel, sizes, strict=True)]
        )

        def weighted(i: int, j: int) -> Array:
            texels = take(self.texels, first + down.indices[i] * width + across.indices[j])
            return (down.weights[i] * across.weights[j])[:, None] * texels

        shades = fusion_barrier(sum(weighted(i, j) for i, j in np.ndindex(4, 4))).T
        alpha = clamp(shades[3:], 0, 1)  # the bicubic filter overshoots at an edge
        clamped = jnp.concatenate([clamp(shades[:3], 0, alpha), alpha])
        return jnp.where(style[0] == list(FILTERS).index("bicubic"), clamped, shades)

    def _taps(
        self, style: Int[Array, "2"], x: Coordinate, pixel: Array, sizes: Int[Array, "2 levels"]
    ) -> _Taps:
        """The four taps around each `x`, at the level where a pixel spans one to two texels."""
        level = clamp(
            jnp.floor(jnp.log2(lax.stop_gradient(fast_max(pixel, 1)))), 0, _MIP_LEVELS - 1
        )
        side, start = take(sizes.T, level.astype(jnp.int32))
        zoom = side.astype(x.dtype) / sizes[0, 0].astype(x.dtype)
        x, radius = x * zoom, clamp(pixel * zoom, 1, 2)
        texel, offset = _nearest_texels(x, 4)
        tent = fast_max(1 - jnp.abs(offset) / radius, 0)
        minified = clamp((pixel - 1) / (_FULLY_MINIFIED - 1), 0, 1)
        magnified = lax.select_n(style[0], *(_KERNELS[name](offset) for name in FILTERS))
        weights = (1 - minified) * magnified + minified * tent / sum(tent[:, None])
        spread = (_spread_taps(texel, weights, side.astype(x.dtype), s) for s in BITMAP_SPREADS)
        indices, weights = jax.tree.map(lambda *each: lax.select_n(style[1], *each), *spread)
        return _Taps(start + indices, weights)


def _catmull_rom(offset: Array) -> Array:
    d = jnp.abs(offset)
    return jnp.where(d < 1, (1.5 * d - 2.5) * d**2 + 1, ((2.5 - 0.5 * d) * d - 4) * d + 2)


def _tent(offset: Array) -> Array:
    # The intervals are half open, so that a point on a texel's centre gets one side's full slope.
    near = (offset > -1) & (offset <= 1)
    return jnp.where(near, jnp.where(offset > 0, 1 - offset, 1 + offset), 0)


_KERNELS = {
    "nearest": lambda offset: ((offset > -0.5) & (offset <= 0.5)).astype(offset.dtype),
    "bilinear": _tent,
    "bicubic": _catmull_rom,
}


def bitmap(image: Numbers, *, filter: str = "bilinear", spread: str = "pad") -> Texture:
    """An image as a texture, with its top left corner at the origin and a unit to each pixel.

    Args:
        image: `[H, W, 4]` with premultiplied alpha, `[H, W, 3]` or `[H, W]`.
        filter: how it is enlarged: `"nearest"`, `"bilinear"` or `"bicubic"` (Catmull and Rom's).
            A render that shrinks it averages its pixels, whichever is chosen.
        spread: what lies past its sides: `"pad"`, `"repeat"`, `"reflect"` or `"none"`.
    """
    options = choice(filter, "filter", FILTERS), choice(spread, "spread", BITMAP_SPREADS)
    return Bitmap(leaf(as_image(image), "image"), *options)
