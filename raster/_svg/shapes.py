"""Fills and strokes a shape's geometry as its style says."""

import functools

import numpy as np

from arraygfx._paths.path import Path
from arraygfx.raster._pictures.picture import MAX_DASH_LENGTHS, Picture, fill, stroke
from arraygfx.raster._svg.css.style import MARKERS
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.geometry import Geometry
from arraygfx.raster._svg.limits import Cost
from arraygfx.raster._svg.markers import markers
from arraygfx.raster._svg.paints import moved, painted
from arraygfx.raster._svg.parts import Extent, Fragment, combined
from arraygfx.raster._svg.values import is_usable


def shape(
    outline: Geometry, scope: Scope, *, unit: Extent | None = None, has_markers: bool = False
) -> Fragment:
    """A painted shape. `unit` is the extent that its paints refer to, if not its own."""
    style, cost = scope.style, Cost(1, len(outline.points))
    if style["visibility"] != "visible":
        return Fragment(None, outline.extent)
    path, target = outline.path(), Fragment(None, unit or outline.extent, cost)
    if scope.is_clip:
        return Fragment(fill(path, rule=style["clip-rule"]), outline.extent, cost)
    parts = []
    for name in style["paint-order"]:
        if name == "fill":
            make = functools.partial(fill, path, rule=style["fill-rule"])
            parts.append(painted("fill", make, target, scope))
        elif name == "stroke" and style["stroke"][:2] != (None, "none"):
            # Coincident edges would add their coverage, and darken a thin line.
            once = outline.distinct(either_way=not style["stroke-dasharray"])
            parts.append(_stroke(path if once is outline else once.path(), target, scope))
        elif name == "markers" and has_markers and any(map(style.get, MARKERS)):
            parts.append(markers(outline, scope))
    picture, _, cost = combined(parts) if parts[1:] else parts[0]
    return Fragment(picture, outline.extent, cost)


def _stroke(path: Path, target: Fragment, scope: Scope) -> Fragment:
    style = scope.style
    width, join = scope.pixels(style["stroke-width"]), style["stroke-linejoin"]
    if not width:
        return Fragment()
    if join in ("miter-clip", "arcs"):
        scope.loading.unsupported(f"stroke-linejoin: {join}")
        join = "miter"
    cap, miter_limit = style["stroke-linecap"], style["stroke-miterlimit"]
    options = {"width": width, "cap": cap, "join": join, "miter_limit": miter_limit}
    dash = [scope.pixels(length) for length in style["stroke-dasharray"]]
    if len(dash) > MAX_DASH_LENGTHS:
        scope.loading.unsupported(f"a dash pattern of more than {MAX_DASH_LENGTHS} lengths")
    elif any(dash):
        options |= {"dash": dash, "dash_offset": scope.pixels(style["stroke-dashoffset"])}
    to_pixels = scope.to_pixels

    def unscaled(paint: object) -> Picture:
        line = stroke(path.transform(to_pixels[:2]), moved(paint, to_pixels), **options)
        return line.transform(np.linalg.inv(to_pixels)[:2])

    is_unscaled = style["vector-effect"] == "non-scaling-stroke" and is_usable(to_pixels)
    make = unscaled if is_unscaled else functools.partial(stroke, path, **options)
    reach = width / 2 * max(1.5, miter_limit * (join == "miter"))  # 1.5 covers a square cap
    return painted("stroke", make, target, scope, reach)
