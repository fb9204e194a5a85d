"""Fills and strokes a shape's geometry as its style says."""

import functools
from typing import NamedTuple

import numpy as np

from arraygfx._base.arguments import is_traced, leaf
from arraygfx._core.nodes import unchecked
from arraygfx._paths.path import Path
from arraygfx.raster._pictures.picture import (
    JOINS,
    Fill,
    Paint,
    Picture,
    Stroke,
    fill,
    group,
)
from arraygfx.raster._pictures.shapes import rect
from arraygfx.raster._svg.bounds import bounds_of
from arraygfx.raster._svg.css.style import MARKERS
from arraygfx.raster._svg.dashes import pattern_of, spend_on_dashes
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.geometry import Geometry
from arraygfx.raster._svg.limits import Cost
from arraygfx.raster._svg.markers import markers
from arraygfx.raster._svg.miters import clipped_miters
from arraygfx.raster._svg.paints import BLACK, moved, painted
from arraygfx.raster._svg.parts import Extent, Fragment, combined
from arraygfx.raster._svg.values import is_usable

_POINTS_IN_A_DASH = 16


class _Pen(NamedTuple):
    width: float
    miter_limit: float | None
    dash: list[float] | None
    dash_offset: float | None
    cap: str
    join: str


def shape(
    outline: Geometry, scope: Scope, *, unit: Extent | None = None, has_markers: bool = False
) -> Fragment:
    """A painted shape. `unit` is the extent that its paints refer to, if not its own."""
    style, cost = scope.style, Cost(1, len(outline.points))
    if style["visibility"] != "visible":
        return Fragment(None, outline.extent)
    path, target = _path(outline), Fragment(None, unit or outline.extent, cost)
    if scope.is_clip:
        return Fragment(_fill(path, style["clip-rule"], leaf(BLACK, "clip")), outline.extent, cost)
    parts = []
    for name in style["paint-order"]:
        if name == "fill":
            make = functools.partial(_fill, path, style["fill-rule"])
            parts.append(painted("fill", make, target, scope))
        elif name == "stroke" and style["stroke"][:2] != (None, "none"):
            # Coincident edges would add their coverage, and darken a thin line.
            once = outline.distinct(either_way=not style["stroke-dasharray"])
            parts.append(_stroke(once, path if once is outline else _path(once), target, scope))
        elif name == "markers" and has_markers and any(map(style.get, MARKERS)):
            parts.append(markers(outline, scope))
    picture, _, cost = combined(parts) if parts[1:] else parts[0]
    return Fragment(picture, outline.extent, cost)


# The parsers have checked every value, and a map has too many shapes to check them again.


def _path(outline: Geometry) -> Path:
    return unchecked(Path, leaf(outline.points, "points"), outline.contours)


def _fill(path: Path, rule: str, paint: Paint) -> Fill:
    return unchecked(Fill, path, paint, "over", rule)


def _line(path: Path, pen: _Pen, paint: Paint) -> Stroke:
    width, miter_limit, dash, offset, cap, join = pen
    rest = (None if x is None else leaf(x, "stroke") for x in (miter_limit, dash, offset))
    return unchecked(Stroke, path, paint, "over", leaf(width, "width"), None, *rest, cap, join)


def _with_clipped_miters(path: Path, pen: _Pen, paint: Paint) -> Picture:
    """The stroke and its cut miters as one shape, through which the paint shows."""
    if is_traced(path) or not (miters := clipped_miters(path, pen.width, pen.miter_limit or 1)):
        return _line(path, pen, paint)
    whole = group(_line(path, pen, leaf(BLACK, "clip")), fill(miters), disjoint=True)
    # Twice as large, so that this rectangle's own edges are clear of the shape's.
    low, high = bounds_of(whole)
    return group(fill(rect(*(1.5 * low - high / 2), *(2 * (high - low))), paint), clip=whole)


def _stroke(outline: Geometry, path: Path, target: Fragment, scope: Scope) -> Fragment:
    style = scope.style
    width, join = scope.pixels(style["stroke-width"]), style["stroke-linejoin"]
    if not width:
        return Fragment()
    dash, offset = pattern_of(scope) if style["stroke-dasharray"] else None, None
    if dash:
        offset = scope.pixels(style["stroke-dashoffset"])
        # As points too, since those are counted again for each copy of a marker or a pattern.
        points = _POINTS_IN_A_DASH * spend_on_dashes(outline, dash, width, scope)
        target = target._replace(cost=target.cost._replace(points=target.cost.points + points))
    line = _with_clipped_miters if join == "miter-clip" and not dash else _line
    if join == "arcs" or (join == "miter-clip" and dash):
        scope.loading.unsupported(f"stroke-linejoin: {join}" + " with dashes" * (join != "arcs"))
    join = join if join in JOINS else "miter"
    miter_limit = style["stroke-miterlimit"] if join == "miter" else None
    pen = _Pen(width, miter_limit, dash, offset, style["stroke-linecap"], join)
    to_pixels = scope.to_pixels

    def unscaled(paint: Paint) -> Picture:
        picture = line(path.transform(to_pixels[:2]), pen, moved(paint, to_pixels))
        return picture.transform(np.linalg.inv(to_pixels)[:2])

    is_unscaled = style["vector-effect"] == "non-scaling-stroke" and is_usable(to_pixels)
    make = unscaled if is_unscaled else functools.partial(line, path, pen)
    reach = width / 2 * max(1.5, miter_limit or 0)  # 1.5 covers a square cap
    return painted("stroke", make, target, scope, reach)
