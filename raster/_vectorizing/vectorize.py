"""Images of drawings to pictures: one opaque path for each region."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from arraygfx._base.arguments import Numbers, count, scalar
from arraygfx._base.warnings import warn
from arraygfx._core.color import Color, rgba
from arraygfx.raster._pictures.picture import Picture, group
from arraygfx.raster._vectorizing.regions.paints import MAX_PAINTS
from arraygfx.raster._vectorizing.source import known_pixels

PHOTOGRAPH = (
    "image looks like a photograph, or has too much detail for flat regions, so some is lost"
)


def vectorize(
    image: Numbers,
    *,
    colors: int | Sequence[Color] | None = None,
    tolerance: float | None = None,
    min_area: float | None = None,
    gradients: bool = True,
    progress: bool = False,
) -> Picture:
    """A logo, icon, diagram or scan as a group of fills, one for each region, from the bottom up.

    Its units are the image's pixels. For a photograph, use `trace`.

    Args:
        image: `[H, W, 4]` with premultiplied alpha, `[H, W, 3]` or `[H, W]`.
        colors: the most colours to use, or a list of them. Transparency does not count as one.
        tolerance: about how far a curve may stray from an edge, in pixels. More gives fewer
            curves. The default is 0.05, and more for an image that is noisy or not antialiased.
            0 follows the sides of the pixels, as is the default for enlarged pixel art.
        min_area: smaller regions join a neighbour. The default is 1.5 pixels, and more with noise.
        gradients: whether a region may have a linear or radial gradient. With `colors`, none has.
        progress: show a bar on standard error.
    """
    picture, is_photographic = vectorized(image, colors, tolerance, min_area, gradients, progress)
    if is_photographic:
        warn(f"{PHOTOGRAPH}: raster.trace suits photographs")
    return picture


def vectorized(
    image: Numbers, colors: Any, tolerance: Any, min_area: Any, gradients: bool, progress: bool
) -> tuple[Picture, bool]:
    """The picture, and whether the image looks like a photograph."""
    from tqdm import tqdm  # slow to import, as SciPy is

    from arraygfx.raster._vectorizing.outlines.pipeline import STAGES, region_fills
    from arraygfx.raster._vectorizing.regions.segmentation import Options, segment

    sizes = _checked_size(tolerance, "tolerance"), _checked_size(min_area, "min_area")
    options = Options(_checked_colors(colors), *sizes, bool(gradients))
    pixels = known_pixels(image, "vectorize").astype(np.float32).clip(0, 1)
    if (pixels[..., :3] > pixels[..., 3:] + 0.1).mean() > 0.001:
        warn(
            "image has colors above their alpha, so it is taken as straight, and not premultiplied"
        )
        pixels[..., :3] *= pixels[..., 3:]
    form = "{desc:<12}{bar}| {elapsed}"
    with tqdm(
        desc="regions", total=1 + STAGES, disable=not progress, bar_format=form, leave=False
    ) as bar:

        def begin(stage: str) -> None:
            bar.update()
            bar.set_description_str(stage)

        found = segment(pixels, options)
        fills = region_fills(found, pixels.shape[1::-1], options, begin)
    return jax.device_put(group(*fills)), found.is_photographic


def _checked_size(value: Any, name: str) -> float | None:
    if value is not None and not 0 <= (value := float(scalar(value, name))) < math.inf:
        raise ValueError(f"{name} must be finite, and 0 or more, got {value}")
    return value


def _checked_colors(colors: Any) -> int | np.ndarray | None:
    if colors is None:
        return None
    if isinstance(colors, numbers.Number):
        return count(colors, "colors")
    given = np.asarray(rgba(colors, "colors"), float)
    if given.ndim != 2 or not 0 < len(given) <= MAX_PAINTS or not np.isfinite(given).all():
        raise ValueError(
            f"colors must be a number, or a list of 1 to {MAX_PAINTS} colors, got {colors!r:.80}"
        )
    return given.clip(0, 1)
