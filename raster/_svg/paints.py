"""Colours, gradients and patterns."""

import collections
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from arraygfx._core.color import rgba
from arraygfx._textures.bitmap import bitmap
from arraygfx._textures.color_ramps import SPREADS, linear_gradient, radial_gradient
from arraygfx._textures.texture import Texture
from arraygfx.raster._pictures.picture import Picture
from arraygfx.raster._render import render
from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Place
from arraygfx.raster._svg.limits import MOST_ELEMENTS, MOST_TEXELS
from arraygfx.raster._svg.origins import is_far
from arraygfx.raster._svg.parts import Part
from arraygfx.raster._svg.source import Node, kind
from arraygfx.raster._svg.style import Paint, Style
from arraygfx.raster._svg.values import IDENTITY, Box, Matrix, Rgba, is_usable, onto

# Makes a fill or a stroke, from its paint.
Make = Callable[[Any], Picture]

_GRADIENTS = ("linearGradient", "radialGradient")
# A pattern that would take more shapes than this is drawn once, into a bitmap of at most this side.
_MOST_TILED, _LARGEST_TILE = 4096, 1024


def color_of(style: Style, color: Any, opacity: float) -> Rgba:
    *channels, alpha = style["color"] if color == "currentcolor" else color
    return (*channels, alpha * opacity)


def painted(name: str, make: Make, target: Part, place: Place, reach: float = 0) -> Part:
    """`name` is fill or stroke. What `make` makes is within `reach` of the `target`'s extent."""
    (server, color, context), opacity = place.style[name], place.style[f"{name}-opacity"]
    if context and is_usable(matrix := np.linalg.pinv(place.to_pixels) @ context[1]):

        def in_context(paint: Any) -> Picture:
            return make(moved(paint, matrix)).transform(np.linalg.inv(matrix)[:2])

        plain = place._replace(style=place.style | {name: Paint(server, color)})
        return painted(name, in_context, target._replace(extent=context[0]), plain, reach).moved(
            matrix
        )
    node = None if server is None else place.document.find(server, "pattern", *_GRADIENTS)
    if node is not None and node not in place.open:
        if kind(node) == "pattern":
            part = _pattern(node, make, target, place, reach)
            part = part and (part if opacity == 1 else part.grouped(opacity=opacity))
        else:
            part = _gradient(node, make, target, place, opacity)
        if part is not None:
            return part
    if isinstance(color, str) and color != "currentcolor":
        return Part()
    return Part(make(np.array(color_of(place.style, color, opacity))), cost=target.cost)


def moved(paint: Any, matrix: Matrix) -> Any:
    return paint.transform(matrix[:2]) if isinstance(paint, Texture) else paint


def _attributes(chain: list[Node]) -> Any:
    return collections.ChainMap(*(dict(node.items()) for node in chain))


def _own_transform(given: Any, name: str) -> Matrix:
    matrix = values.transform(given.get(name, "none"))
    return IDENTITY if matrix is None else matrix


def _stops(chain: list[Node], place: Place) -> list[tuple[float, Rgba]]:
    for node in chain:
        if (node, "stops") not in place.document.remembered:
            place.document.remembered[node, "stops"] = stops = []
            for stop in (child for child in node if kind(child) == "stop"):
                style, offset = (
                    place.document.style_at(stop),
                    values.fraction(stop.get("offset", "")),
                )
                stops.append(
                    (offset or 0.0, color_of(style, style["stop-color"], style["stop-opacity"]))
                )
        if stops := place.document.remembered[node, "stops"]:
            place.loading.spend(len(stops), 4 * MOST_ELEMENTS, "stops, once gradients are applied")
            return stops
    return []


def _gradient(node: Node, make: Make, target: Part, place: Place, opacity: float) -> Part | None:
    """None if the fallback is to be used."""
    chain = place.document.chain(node, *_GRADIENTS)
    given, stops = _attributes(chain), _stops(chain, place)
    matrix = _own_transform(given, "gradientTransform")
    if given.get("gradientUnits") != "userSpaceOnUse":
        if not (box := target.area_box()):
            return None
        matrix, place = onto(box) @ matrix, place._replace(viewport=(1, 1))
    if not stops or not is_usable(matrix):
        return None
    place.loading.is_far |= is_far(place.to_pixels @ matrix)
    offsets, colors = zip(*stops, strict=True)
    colors, spread = np.array(colors) * (1, 1, 1, opacity), given.get("spreadMethod")
    ramp = {"colors": colors, "offsets": offsets, "spread": spread if spread in SPREADS else "pad"}
    length = functools.partial(place.length, _attributes([x for x in chain if x.tag == node.tag]))
    paint: Any = None
    if kind(node) == "linearGradient":
        start, end = (length("x1"), length("y1")), (length("x2", "100%"), length("y2"))
        paint = start != end and linear_gradient(start, end, **ramp)
    elif (radius := length("r", "50%")) > 0:
        center = length("cx", "50%"), length("cy", "50%")
        focus = length("fx", str(center[0])), length("fy", str(center[1]))
        paint = radial_gradient(
            center, radius, focus=focus, focus_radius=max(length("fr"), 0), **ramp
        )
    is_plain = not paint or len(stops) == 1
    return Part(
        make(rgba(colors[-1], "stop") if is_plain else paint.transform(matrix[:2])),
        cost=target.cost,
    )


def _pattern(node: Node, make: Make, target: Part, place: Place, reach: float) -> Part | None:
    chain = place.document.chain(node, "pattern")
    given, box = _attributes(chain), target.area_box()
    holder = next((x for x in chain if any(map(kind, x))), None)
    in_box, view = (
        given.get("patternUnits") != "userSpaceOnUse",
        values.view_box(given.get("viewBox")),
    )
    content_in_box = not view and given.get("patternContentUnits") == "objectBoundingBox"
    if holder is None or holder in place.open or ((in_box or content_in_box) and not box):
        return None
    x, y, width, height = place.region(given, *"0000", within=box if in_box else None)
    matrix = _own_transform(given, "patternTransform") @ values.translation(x, y)
    if width <= 0 or height <= 0 or not is_usable(matrix):
        return None
    tile, inner = (0.0, 0.0, width, height), IDENTITY
    if view:
        inner = values.fitted(view, tile, given.get("preserveAspectRatio"))
    elif box and content_in_box:
        inner = onto((0, 0, *box[2:]))
    content = place.through(matrix @ inner).content(holder).moved(inner)
    corners = target.extent(IDENTITY)
    if not content.picture or not len(corners):
        return Part()
    (left, top), (right, bottom) = corners.min(0) - reach, corners.max(0) + reach
    covered = np.linalg.solve(
        matrix, [[left, right, right, left], [top, top, bottom, bottom], [1] * 4]
    )
    first, last = (np.floor(f(covered[:2], axis=1) / (width, height)) for f in (np.min, np.max))
    if not np.prod(last - first + 1) * content.cost.shapes <= _MOST_TILED:
        return Part(make(_repeated(content, tile, matrix, place)), cost=target.cost)
    places = np.stack(np.meshgrid(*map(np.arange, first, last + 1)), -1).reshape(-1, 2) * (
        width,
        height,
    )
    copies = content.cropped(tile).copied(
        np.array([matrix @ values.translation(*p) for p in places])
    )
    return copies.grouped(target, clip=make("black"), disjoint=True)


def _repeated(content: Part, tile: Box, matrix: Matrix, place: Place) -> Texture:
    """A tile as a bitmap, at twice the resolution that the picture is loaded for."""
    zoom = 2 * np.hypot(*(place.to_pixels @ matrix)[:2, :2])
    powers = np.ceil(np.log2(np.clip(np.nan_to_num(zoom * tile[2:]), 4, _LARGEST_TILE)))
    width, height = (1 << int(power) for power in powers)  # so that tiles share compiled code
    place.loading.spend(max(width * height, MOST_TEXELS // 256), MOST_TEXELS, "pixels in images")
    assert content.picture
    image = render(content.picture.scale((width / tile[2], height / tile[3])), width, height)
    return bitmap(image, spread="repeat").transform(
        (matrix @ onto((0, 0, tile[2] / width, tile[3] / height)))[:2]
    )
