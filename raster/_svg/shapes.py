"""Fills and strokes a shape's geometry as its style says."""

import functools
from typing import NamedTuple

import numpy as np

from arraygfx._base.arguments import leaf
from arraygfx._core.nodes import unchecked
from arraygfx._paths.path import Path
from arraygfx.raster._pictures.picture import MAX_DASH_LENGTHS, Fill, Paint, Picture, Stroke
from arraygfx.raster._svg.css.style import MARKERS
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.geometry import Geometry
from arraygfx.raster._svg.limits import Cost
from arraygfx.raster._svg.markers import markers
from arraygfx.raster._svg.paints import BLACK, moved, painted
from arraygfx.raster._svg.parts import Extent, Fragment, combined
from arraygfx.raster._svg.values import is_usable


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
            parts.append(_stroke(path if once is outline else _path(once), target, scope))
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
    numbers = (None if x is None else leaf(x, "stroke") for x in (miter_limit, dash, offset))
    return unchecked(Stroke, path, paint, "over", leaf(width, "width"), None, *numbers, cap, join)


def _stroke(path: Path, target: Fragment, scope: Scope) -> Fragment:
    style = scope.style
    width, join = scope.pixels(style["stroke-width"]), style["stroke-linejoin"]
    if not width:
        return Fragment()
    if join in ("miter-clip", "arcs"):
        scope.loading.unsupported(f"stroke-linejoin: {join}")
        join = "miter"
    miter_limit = style["stroke-miterlimit"] if join == "miter" else None
    pen = _Pen(width, miter_limit, *_dashes(scope), style["stroke-linecap"], join)
    to_pixels = scope.to_pixels

    def unscaled(paint: Paint) -> Picture:
        line = _line(path.transform(to_pixels[:2]), pen, moved(paint, to_pixels))
        return line.transform(np.linalg.inv(to_pixels)[:2])

    is_unscaled = style["vector-effect"] == "non-scaling-stroke" and is_usable(to_pixels)
    make = unscaled if is_unscaled else functools.partial(_line, path, pen)
    reach = width / 2 * max(1.5, miter_limit or 0)  # 1.5 covers a square cap
    return painted("stroke", make, target, scope, reach)


def _dashes(scope: Scope) -> tuple[list[float] | None, float | None]:
    """The dash pattern and its offset, in user units."""
    dash = [scope.pixels(length) for length in scope.style["stroke-dasharray"]]
    if len(dash) > MAX_DASH_LENGTHS:
        scope.loading.unsupported(f"a dash pattern of more than {MAX_DASH_LENGTHS} lengths")
    elif any(dash):
        return dash, scope.pixels(scope.style["stroke-dashoffset"])
    return None, None
