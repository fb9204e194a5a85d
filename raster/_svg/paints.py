"""Colours, gradients and patterns."""

import collections
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from arraygfx._base.arguments import leaf
from arraygfx._core.color import rgba
from arraygfx._textures.bitmap import bitmap
from arraygfx._textures.color_ramps import SPREADS, linear_gradient, radial_gradient
from arraygfx._textures.texture import Texture
from arraygfx.raster._pictures.picture import Paint, Picture
from arraygfx.raster._render import render
from arraygfx.raster._svg import values
from arraygfx.raster._svg.css.style import CssStyle, SvgPaint
from arraygfx.raster._svg.css.transforms import transform_of
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.filter_budget import check_filters
from arraygfx.raster._svg.limits import MAX_ELEMENTS, MAX_FILTERS, MAX_TEXELS
from arraygfx.raster._svg.origins import is_far
from arraygfx.raster._svg.parts import Fragment
from arraygfx.raster._svg.source import XmlNode, tag_of
from arraygfx.raster._svg.tiles import is_aligned, tiled
from arraygfx.raster._svg.values import IDENTITY, Matrix3, Rect, Rgba, from_unit_square, is_usable

# Makes a fill or a stroke, from its paint.
Painter = Callable[[Paint], Picture]

BLACK = np.array([0.0, 0.0, 0.0, 1.0])
_GRADIENTS = ("linearGradient", "radialGradient")
# A pattern that would take more shapes than this is drawn once, into a bitmap of at most this side.
_MAX_TILED_SHAPES, _MAX_TILE_SIDE = 4096, 1024


def color_of(style: CssStyle, color: Any, opacity: float) -> Rgba:
    *channels, alpha = style["color"] if color == "currentcolor" else color
    return (*channels, alpha * opacity)


def painted(name: str, make: Painter, target: Fragment, scope: Scope, reach: float = 0) -> Fragment:
    """The fill or stroke, as `name` says. It lies within `reach` of the `target`'s extent."""
    (server, color, context), opacity = scope.style[name], scope.style[f"{name}-opacity"]
    if context and is_usable(matrix := np.linalg.pinv(scope.to_pixels) @ context[1]):

        def in_context(paint: Any) -> Picture:
            return make(moved(paint, matrix)).transform(np.linalg.inv(matrix)[:2])

        own = scope._replace(style=scope.style | {name: SvgPaint(server, color)})
        whole = target._replace(extent=context[0])
        return painted(name, in_context, whole, own, reach).moved(matrix)
    node = None if server is None else scope.document.find(server, "pattern", *_GRADIENTS)
    if node is not None and node not in scope.open:
        if tag_of(node) == "pattern":
            part = _pattern(node, make, target, scope, reach)
            part = part and (part if opacity == 1 else part.grouped(opacity=opacity))
        else:
            part = _gradient(node, make, target, scope, opacity)
        if part is not None:
            return part
    if isinstance(color, str) and color != "currentcolor":
        return Fragment()
    paint = np.array(color_of(scope.style, color, opacity))
    return Fragment(make(leaf(paint, name)), cost=target.cost)


def moved(paint: Any, matrix: Matrix3) -> Any:
    return paint.transform(matrix[:2]) if isinstance(paint, Texture) else paint


def _attributes(chain: list[XmlNode]) -> Any:
    return collections.ChainMap(*(dict(node.items()) for node in chain))


def _own_transform(chain: list[XmlNode], name: str, scope: Scope) -> Matrix3:
    """The attribute `name` or the `transform` property, about any `transform-origin`."""
    given = values.transform(_attributes(chain).get(name, "none"))
    matrix = transform_of(scope.document.style_at(chain[0]), scope.viewport, None, given)
    return IDENTITY if matrix is None else matrix


def _stops(chain: list[XmlNode], scope: Scope) -> list[tuple[float, Rgba]]:
    for node in chain:
        if (node, "stops") not in scope.document.cache:
            scope.document.cache[node, "stops"] = stops = []
            for stop in (child for child in node if tag_of(child) == "stop"):
                style = scope.document.style_at(stop)
                color = color_of(style, style["stop-color"], style["stop-opacity"])
                stops.append((values.fraction(stop.get("offset", "")) or 0.0, color))
        if stops := scope.document.cache[node, "stops"]:
            scope.loading.spend(len(stops), 4 * MAX_ELEMENTS, "stops, once gradients are applied")
            return stops
    return []


def _gradient(
    node: XmlNode, make: Painter, target: Fragment, scope: Scope, opacity: float
) -> Fragment | None:
    """The gradient's fill or stroke, or None to use the fallback colour."""
    chain = scope.document.chain(node, *_GRADIENTS)
    given, stops = _attributes(chain), _stops(chain, scope)
    matrix = _own_transform(chain, "gradientTransform", scope)
    if given.get("gradientUnits") != "userSpaceOnUse":
        if not (box := target.area_box()):
            return None
        matrix, scope = from_unit_square(box) @ matrix, scope._replace(viewport=(1, 1))
    if not stops or not is_usable(matrix):
        return None
    scope.loading.is_far |= is_far(scope.to_pixels @ matrix)
    offsets, colors = zip(*stops, strict=True)
    colors, spread = np.array(colors) * (1, 1, 1, opacity), given.get("spreadMethod")
    ramp = {"colors": colors, "offsets": offsets, "spread": spread if spread in SPREADS else "pad"}
    length = functools.partial(scope.length, _attributes([x for x in chain if x.tag == node.tag]))
    paint: Any = None
    if tag_of(node) == "linearGradient":
        start, end = (length("x1"), length("y1")), (length("x2", "100%"), length("y2"))
        paint = start != end and linear_gradient(start, end, **ramp)
    elif (radius := length("r", "50%")) > 0:
        center = length("cx", "50%"), length("cy", "50%")
        focus = length("fx", str(center[0])), length("fy", str(center[1]))
        focus_radius = max(length("fr"), 0)
        paint = radial_gradient(center, radius, focus=focus, focus_radius=focus_radius, **ramp)
    is_flat = not paint or len(stops) == 1
    paint = rgba(colors[-1], "stop") if is_flat else paint.transform(matrix[:2])
    return Fragment(make(paint), cost=target.cost)


def _pattern(
    node: XmlNode, make: Painter, target: Fragment, scope: Scope, reach: float
) -> Fragment | None:
    chain = scope.document.chain(node, "pattern")
    given, box = _attributes(chain), target.area_box()
    holder = next((x for x in chain if any(map(tag_of, x))), None)
    in_box = given.get("patternUnits") != "userSpaceOnUse"
    view = values.view_box(given.get("viewBox"))
    content_in_box = not view and given.get("patternContentUnits") == "objectBoundingBox"
    if holder is None or holder in scope.open or ((in_box or content_in_box) and not box):
        return None
    x, y, width, height = scope.region(given, *"0000", within=box if in_box else None)
    matrix = _own_transform(chain, "patternTransform", scope) @ values.translation(x, y)
    if width <= 0 or height <= 0 or not is_usable(matrix):
        return None
    tile, inner = (0.0, 0.0, width, height), IDENTITY
    if view:
        inner = values.fitted(view, tile, given.get("preserveAspectRatio"))
    elif box and content_in_box:
        inner = from_unit_square((0, 0, *box[2:]))
    content = scope.through(matrix @ inner).content(holder).moved(inner)
    corners = target.extent(IDENTITY)
    if not content.picture or not len(corners):
        return Fragment()
    (left, top), (right, bottom) = corners.min(0) - reach, corners.max(0) + reach
    reached = [[left, right, right, left], [top, top, bottom, bottom], [1] * 4]
    covered = np.linalg.solve(matrix, reached)
    to_pixels = scope.to_pixels @ matrix
    # A pixel on the shape's edge must be filled on both sides of it, as that edge is the clip.
    pixel = 0 if is_aligned(to_pixels, tile) else np.abs(np.linalg.pinv(to_pixels[:2, :2])).sum(1)
    for margin in (pixel, 0):
        low, high = covered[:2].min(1) - margin, covered[:2].max(1) + margin
        first, last = np.floor(low / tile[2:]), np.floor(high / tile[2:])
        if np.prod(last - first + 1) * content.cost.shapes <= _MAX_TILED_SHAPES:
            break
    else:
        return Fragment(make(_repeated(content, tile, matrix, scope)), cost=target.cost)
    indices = np.stack(np.meshgrid(*map(np.arange, first, last + 1)), -1).reshape(-1, 2)
    matrices = [matrix @ values.translation(i * width, j * height) for i, j in indices]
    copies = tiled(content, tile, np.array(matrices), to_pixels)
    return copies.grouped(target, clip=make(leaf(BLACK, "clip")), disjoint=True)


def _repeated(content: Fragment, tile: Rect, matrix: Matrix3, scope: Scope) -> Texture:
    """A tile as a bitmap, at twice the resolution that the picture is loaded for."""
    zoom = 2 * np.hypot(*(scope.to_pixels @ matrix)[:2, :2])
    powers = np.ceil(np.log2(np.clip(np.nan_to_num(zoom * tile[2:]), 4, _MAX_TILE_SIDE)))
    width, height = (1 << int(power) for power in powers)  # so that tiles share compiled code
    scope.loading.spend(max(width * height, MAX_TEXELS // 256), MAX_TEXELS, "pixels in images")
    scaled = content.picture and content.picture.scale((width / tile[2], height / tile[3]))
    assert scaled
    scope.loading.spend(content.cost.blurs, MAX_FILTERS, "blurs and other filters")
    check_filters(content._replace(picture=scaled), (width, height))
    image = render(scaled, width, height)
    from_texels = matrix @ from_unit_square((0, 0, tile[2] / width, tile[3] / height))
    return bitmap(image, spread="repeat").transform(from_texels[:2])
