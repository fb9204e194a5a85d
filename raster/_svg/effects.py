"""Effects on an element as a whole: filter, clip, mask, opacity, blend and transform."""

from typing import Any

from arraygfx.raster._pictures.picture import Fill, fill
from arraygfx.raster._svg.css import transforms
from arraygfx.raster._svg.css.basic_shapes import BasicShape
from arraygfx.raster._svg.css.style import CssStyle
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.filters import filtered
from arraygfx.raster._svg.geometry import path_geometry
from arraygfx.raster._svg.limits import MAX_CSS, Cost
from arraygfx.raster._svg.parts import Fragment
from arraygfx.raster._svg.source import XmlNode
from arraygfx.raster._svg.values import Matrix3, Rect, from_unit_square


def with_effects(part: Fragment, scope: Scope) -> Fragment:
    """Applies every effect but the transform."""
    style = scope.style
    if scope.is_clip:
        return _clipped(part, style, scope)
    if style["filter"] or style["clip-path"] or style["mask"]:
        part = _masked(_clipped(filtered(part, scope), style, scope), style, scope)
    options: dict[str, Any] = {}
    if style["opacity"] < 1 or style["isolation"] == "isolate":
        options["opacity"] = style["opacity"]
    if (blend := style["mix-blend-mode"]) != "normal":
        options["blend"] = "plus" if blend == "plus-lighter" else blend
    return part.grouped(**options) if options else part


def transform_of(style: CssStyle, scope: Scope, part: Fragment | None = None) -> Matrix3 | None:
    """The transform about `transform-origin`, which may refer to the box of `part`."""
    box = part and _reference_box(style["transform-box"], part, style, scope)
    return transforms.transform_of(style, scope.viewport, box)


def _reference_box(kind: str, part: Fragment, style: CssStyle, scope: Scope) -> Rect | None:
    """A stroke's box is taken to reach half the element's own stroke width past the fill's."""
    if kind == "view-box":
        return (0, 0, *scope.viewport)
    box, is_stroked = part.box(), style["stroke"][:2] != (None, "none")
    if not box or not is_stroked or kind in ("fill-box", "content-box", "padding-box"):
        return box
    width = scope.pixels(style["stroke-width"])
    return box[0] - width / 2, box[1] - width / 2, box[2] + width, box[3] + width


def _referenced(address: str, name: str, scope: Scope) -> XmlNode | None:
    node = scope.document.find(address, name) if address else None
    return None if node in scope.open else node


def _cut(part: Fragment, shape: BasicShape, style: CssStyle, scope: Scope) -> Fragment:
    if not (box := _reference_box(shape.box, part, style, scope)):
        return part.hidden()
    scope.loading.spend(len(shape.arguments), MAX_CSS, "characters of path data in CSS")
    if not (outline := path_geometry(shape.path_data(box[2], box[3], style["font-size"]))):
        return part.hidden()
    path = outline._replace(points=outline.points + box[:2]).path()
    return part.clipped(Fragment(fill(path, rule=shape.rule), cost=Cost(1, len(outline.points))))


def _clipped(part: Fragment, style: CssStyle, scope: Scope) -> Fragment:
    if isinstance(style["clip-path"], BasicShape):
        return _cut(part, style["clip-path"], style, scope)
    if not part.picture or (node := _referenced(style["clip-path"], "clipPath", scope)) is None:
        return part
    own, clip = scope.document.style_at(node), scope.content(node, is_clip=True)
    if node.get("clipPathUnits") == "objectBoundingBox":
        if not (box := part.area_box()):
            return part.hidden()
        clip = clip.moved(from_unit_square(box))
    clip = clip.moved(transform_of(own, scope))
    part = _clipped(part, own, scope.entered(node))
    # One path is quicker to draw than a picture of it, and is written back as it was.
    if isinstance(clip.picture, Fill) and clip.picture.rule == "nonzero":
        return part.grouped(clip, clip=clip.picture.path)
    return part.clipped(clip)


def _masked(part: Fragment, style: CssStyle, scope: Scope) -> Fragment:
    if not part.picture or (node := _referenced(style["mask"], "mask", scope)) is None:
        return part
    own, mask, box = scope.document.style_at(node), scope.content(node), part.area_box()
    in_box = node.get("maskUnits") != "userSpaceOnUse"
    content_in_box = node.get("maskContentUnits") == "objectBoundingBox"
    if (in_box or content_in_box) and not box:
        return part.hidden()
    region = scope.region(node, "-10%", "-10%", "120%", "120%", within=box if in_box else None)
    mask = mask.moved(from_unit_square(box) if box and content_in_box else None).cropped(region)
    part = _masked(part, own, scope.entered(node))
    return part.clipped(mask, "clip" if own["mask-type"] == "alpha" else "mask")
