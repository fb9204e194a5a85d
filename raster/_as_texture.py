"""A picture as a texture. It is rendered to a bitmap at each use, so it stays differentiable."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import (
    Numbers,
    check_type,
    choice,
    count,
    floats,
    image_size,
    is_traced,
    leaf,
)
from arraygfx._base.registry import stored_as
from arraygfx._core.color import Color, one_rgba
from arraygfx._textures.bitmap import BITMAP_SPREADS, FILTERS, Bitmap
from arraygfx._textures.palettes import Palette
from arraygfx._textures.samplers import PointSampler, SamplerOptions
from arraygfx._textures.texture import Sampled, Texture
from arraygfx.raster._pictures.picture import Picture
from arraygfx.raster._render import render
from arraygfx.raster._viewing.precision import MAX_ROUNDING, warn_of_rounding
from arraygfx.raster._viewing.view import window_of


@stored_as("raster.texture")
class Drawn(Sampled):
    picture: Picture
    view: Float[Array, "4"] | None
    background: Float[Array, "4"] | None
    size: tuple[int, int] = eqx.field(static=True)
    samples: int = eqx.field(static=True)
    filter: str = eqx.field(static=True)
    spread: str = eqx.field(static=True)

    def _bitmap(self) -> Bitmap:
        options: dict[str, Any] = {"view": self.view, "background": self.background}
        image = render(self.picture, *self.size, samples=self.samples, **options)
        return Bitmap(image, self.filter, self.spread)

    @property
    def _extent(self) -> tuple[int, int]:
        return self.size

    @property
    def _kind(self) -> Hashable:
        return Drawn

    @classmethod
    def _palette(cls, textures: Sequence[Self]) -> Palette:
        return Bitmap._palette([texture._bitmap() for texture in textures])

    def _sampler(self, options: SamplerOptions) -> PointSampler:
        return self._bitmap()._sampler(options)


def texture(
    picture: Picture,
    width: int,
    height: int,
    *,
    view: Numbers = None,
    background: Color = None,
    samples: int = 1,
    filter: str = "bilinear",
    spread: str | None = None,
) -> Texture:
    """`picture` as a bitmap of `width` x `height`, whose parameters are still the picture's own.

    `view`, `background` and `samples` are as for `render`, and `filter` and `spread` as for
    `ag.bitmap`. Outside the bitmap it is transparent by default, or padded if it has a background.
    """
    check_type(picture, "picture", Picture, "a picture, such as fill(path)")
    size = image_size(width, height, samples)
    if spread is None:
        spread = "none" if background is None else "pad"
    return Drawn(
        picture,
        None if view is None else _view_leaf(view, size),
        None if background is None else one_rgba(background, "background"),
        size,
        count(samples, "samples"),
        choice(filter, "filter", FILTERS),
        choice(spread, "spread", BITMAP_SPREADS),
    )


def _view_leaf(view: Numbers, size: tuple[int, int]) -> Float[Array, "4"]:
    if not is_traced(window := window_of(view)):
        rounding = np.abs(floats(window, "view") - window).reshape(2, 2)
        if (rounding * size > MAX_ROUNDING * np.abs(window[2:] - window[:2])).any():
            warn_of_rounding("view")
    return leaf(window, "view")
