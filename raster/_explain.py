"""The rasterizer's stages for one path, as data and as a figure."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from arraygfx._base.arguments import check_type, choice, image_size, is_traced
from arraygfx._base.jax_state import standard_promotion
from arraygfx._core.image import Image
from arraygfx._paths.contours import curves_of
from arraygfx._paths.path import RULES, Path
from arraygfx._textures.bitmap import bitmap
from arraygfx.raster._coverage import area_to_right, covered
from arraygfx.raster._geometry.flatten import as_cubics
from arraygfx.raster._lettering import lettering
from arraygfx.raster._pictures.picture import Picture, fill, group, stroke
from arraygfx.raster._pictures.shapes import bezier, circle, compound, rect
from arraygfx.raster._render import flatten, render

# The figure draws each pixel as a square; with more than this many a side they are too small.
_MAX_SIDE = 128
# The sizes of a panel's longer side, the gap around it, and its title, in the figure's pixels.
_PANEL, _GAP, _TITLE = 384, 24, 14
# A pixel drawn at least this large has its number written in it.
_LEGIBLE = 30
_INK, _DOWN, _UP = (0.1, 0.1, 0.15), np.array([0.9, 0.35, 0.15]), np.array([0.15, 0.45, 0.85])
_TITLES = "1 BEZIERS", "2 LINES", "3 EDGE SAMPLES", "4 RUNNING SUMS", "5 COVERAGE"


class EdgeSamples(NamedTuple):
    """The parts of lines that lie in one pixel each. Column -1 is all that is left of the image."""

    pixel: Int[np.ndarray, "samples 2"]  # (x, y)
    ends: Float[np.ndarray, "samples 2 2"]
    area: Float[np.ndarray, " samples"]  # signed, between it and its pixel's right side
    height: Float[np.ndarray, " samples"]  # signed; every pixel further right gains it


class Stages(NamedTuple):
    """What `explain` returns."""

    beziers: Float[np.ndarray, "curves 4 2"]  # every curve as a cubic, closing lines included
    lines: Float[np.ndarray, "lines 2 2"]
    samples: EdgeSamples
    sums: Float[np.ndarray, "height width"]  # each pixel's mean winding number
    coverage: Float[np.ndarray, "height width"]
    figure: Image


@standard_promotion()
def explain(
    path: Path, width: int, height: int, *, rule: str = "nonzero", tolerance: float = 0.1
) -> Stages:
    """Each stage of filling one path in a small image, and a labelled figure of them all.

    The image is at most 128 pixels a side. Up to 12, the figure shows each pixel's numbers.
    """
    check_type(path, "path", Path, "a path")
    if is_traced(path):
        raise TypeError("path must be known, not traced: call explain outside jit, grad or vmap")
    if max(image_size(width, height)) > _MAX_SIDE:
        raise ValueError(f"width and height must be at most {_MAX_SIDE}, got {width}x{height}")
    if not np.isfinite(path.points).all():
        raise ValueError("path must be finite, but it holds NaN or infinity")
    even_odd = choice(rule, "rule", RULES) == "evenodd"

    lines = np.asarray(flatten(path, tolerance=tolerance), float)
    curves = curves_of(path._contours, filled=True)
    beziers = as_cubics(path.points[curves.controls], jnp.array(curves.degrees)).transpose(2, 0, 1)
    samples = _edge_samples(lines, width, height)
    (x, y), deltas = samples.pixel.T, np.zeros((height, width + 2))
    np.add.at(deltas, (y, x + 1), samples.area)
    np.add.at(deltas, (y, x + 2), samples.height - samples.area)
    sums = deltas.cumsum(axis=1)[:, 1:-1]
    data = np.asarray(beziers), lines, samples, sums, np.asarray(covered(jnp.array(sums), even_odd))
    return Stages(*data, _figure(*data))


def _edge_samples(lines: np.ndarray, width: int, height: int) -> EdgeSamples:
    start, step, size = lines[:, :1], lines[:, 1:] - lines[:, :1], (width, height)
    with np.errstate(divide="ignore", invalid="ignore"):
        meets = [(np.arange(n + 1) - start[..., i]) / step[..., i] for i, n in enumerate(size)]
    times = np.sort(np.clip(np.nan_to_num(np.hstack(meets)), 0, 1))
    times = np.pad(times, ((0, 0), (1, 1)), constant_values=((0, 0), (0, 1)))
    cuts = start + times[..., None] * step
    ends = np.stack([cuts[:, :-1], cuts[:, 1:]], axis=2)[np.diff(times) > 0]
    x, y = np.floor(ends.mean(axis=1)).T
    shows = (x < width) & (y >= 0) & (y < height)
    ends, x, y = ends[shows], np.maximum(x[shows], -1), y[shows]
    heights = ends[:, 1, 1] - ends[:, 0, 1]
    areas = area_to_right(heights, *np.clip(ends[..., 0] - x[:, None], 0, 1).T)
    return EdgeSamples(np.stack([x, y], -1).astype(int), ends, np.asarray(areas), heights)


def _figure(
    beziers: np.ndarray,
    lines: np.ndarray,
    samples: EdgeSamples,
    sums: np.ndarray,
    coverage: np.ndarray,
) -> Image:
    height, width = sums.shape
    zoom = _PANEL // max(width, height)

    def pen(path: Path, color: object, pixels: float) -> Picture:
        return stroke(path, color, width=pixels / zoom, cap="round", join="round")

    def dots(points: np.ndarray, color: object, pixels: float) -> Picture:
        return fill(circle(points.reshape(-1, 2), pixels / zoom), color)

    def squares(values: np.ndarray, colors: np.ndarray) -> Picture:
        shown = np.argwhere((np.abs(values) >= 0.005) & (zoom >= _LEGIBLE))
        numbers = (
            lettering(f"{values[y, x]:.2f}").scale(0.2).translate((x + 0.5, y + 0.5))
            for y, x in shown
        )
        painted = fill(rect(0, 0, width, height), bitmap(colors, filter="nearest"))
        return group(painted, pen(compound(*numbers), _INK, zoom / 36))

    def signed(values: np.ndarray) -> Picture:
        strength = np.minimum(np.abs(values), 2)[..., None] * 0.4
        return squares(values, 1 + strength * (np.where(values[..., None] > 0, _DOWN, _UP) - 1))

    def arrows(ends: np.ndarray) -> Picture:
        colors = np.where(ends[:, 1, 1:] > ends[:, 0, 1:], _DOWN, _UP)
        starts = dots(ends[:, 0], _INK, min(2, zoom / 8))
        return group(pen(bezier(ends, degree=1), colors, 1.5), starts)

    areas = np.zeros((height, width + 1))
    np.add.at(areas, (samples.pixel[:, 1], samples.pixel[:, 0] + 1), samples.area)
    handles = pen(bezier(beziers.reshape(-1, 2, 2), degree=1), "gray", 1)
    controls = dots(beziers[:, 1:3], "gray", 2.5), dots(beziers[:, 0], _INK, 3.5)
    panels = (
        group(handles, pen(bezier(beziers), _INK, 2), *controls),
        arrows(lines),
        group(signed(areas[:, 1:]), arrows(samples.ends)),
        signed(sums),
        squares(coverage, 1 - 0.6 * coverage),
    )
    rulings = [[(x, 0), (x, height)] for x in range(width + 1)]
    rulings += [[(0, y), (width, y)] for y in range(height + 1)]
    grid = pen(compound(bezier(rulings, degree=1)), (0, 0, 0, 0.15), min(1, zoom / 12))
    pitch = max(width * zoom, _PANEL // 2) + _GAP, height * zoom + 2 * _GAP + _TITLE
    parts: list[Picture] = []
    for i, (title, panel) in enumerate(zip(_TITLES, panels, strict=True)):
        left = (i % 3) * pitch[0] + (_GAP + pitch[0] - width * zoom) // 2
        top = (i // 3) * pitch[1] + _GAP
        center = left + width * zoom / 2, top + _TITLE / 2
        label = lettering(title).scale(_TITLE).translate(center)
        shown = group(group(panel, clip=rect(0, 0, width, height)), grid)
        parts.append(stroke(label, _INK, width=_TITLE / 8, cap="round", join="round"))
        parts.append(shown.scale(zoom).translate((left, top + _TITLE + _GAP // 2)))
    return render(group(*parts), 3 * pitch[0] + _GAP, 2 * pitch[1] + _GAP // 2, background="white")
