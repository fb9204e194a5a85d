"""An outline, filled and stroked as its style says."""

import functools

import numpy as np

from arraygfx._core.path import Path
from arraygfx.raster._pictures.picture import LONGEST_DASH, Picture, fill, stroke
from arraygfx.raster._svg.document import Place
from arraygfx.raster._svg.geometry import Outline
from arraygfx.raster._svg.limits import Cost
from arraygfx.raster._svg.markers import markers
from arraygfx.raster._svg.paints import moved, painted
from arraygfx.raster._svg.parts import Extent, Part, together
from arraygfx.raster._svg.style import MARKERS
from arraygfx.raster._svg.values import is_usable


def shape(
    outline: Outline, place: Place, *, unit: Extent | None = None, has_markers: bool = False
) -> Part:
    """`unit` is what its paints are laid out on, if that is more than itself."""
    style, cost = place.style, Cost(1, len(outline.points))
    if style["visibility"] != "visible":
        return Part(None, outline.extent)
    path, target = outline.path(), Part(None, unit or outline.extent, cost)
    if place.is_clip:
        return Part(fill(path, rule=style["clip-rule"]), outline.extent, cost)
    parts = []
    for name in style["paint-order"]:
        if name == "fill":
            parts.append(
                painted(
                    "fill",
                    functools.partial(fill, path, rule=style["fill-rule"]),
                    target,
                    place,
                )
            )
        elif name == "stroke" and style["stroke"][:2] != (None, "none"):
            # Edges that lie on each other would add their coverage, and darken a thin line.
            once = outline.distinct(either_way=not style["stroke-dasharray"])
            parts.append(_stroke(path if once is outline else once.path(), target, place))
        elif name == "markers" and has_markers and any(map(style.get, MARKERS)):
            parts.append(markers(outline, place))
    picture, _, cost = together(parts) if parts[1:] else parts[0]
    return Part(picture, outline.extent, cost)


def _stroke(path: Path, target: Part, place: Place) -> Part:
    style = place.style
    width, join = place.pixels(style["stroke-width"]), style["stroke-linejoin"]
    if not width:
        return Part()
    if join in ("miter-clip", "arcs"):
        place.loading.unsupported(f"stroke-linejoin: {join}")
        join = "miter"
    options = {
        "width": width,
        "cap": style["stroke-linecap"],
        "join": join,
        "miter_limit": style["stroke-miterlimit"],
    }
    dash = [place.pixels(length) for length in style["stroke-dasharray"]]
    if len(dash) > LONGEST_DASH:
        place.loading.unsupported(f"a dash pattern of more than {LONGEST_DASH} lengths")
    elif any(dash):
        options |= {"dash": dash, "dash_offset": place.pixels(style["stroke-dashoffset"])}
    to_pixels = place.to_pixels

    def unscaled(paint: object) -> Picture:
        line = stroke(path.transform(to_pixels[:2]), moved(paint, to_pixels), **options)
        return line.transform(np.linalg.inv(to_pixels)[:2])

    is_unscaled = style["vector-effect"] == "non-scaling-stroke" and is_usable(to_pixels)
    make = unscaled if is_unscaled else functools.partial(stroke, path, **options)
    return painted(
        "stroke",
        make,
        target,
        place,
        reach=width / 2 * max(1.5, options["miter_limit"] * (join == "miter")),
    )
