"""Effects on an element as a whole: filter, clip, mask, opacity, blend and transform."""

from typing import Any

from arraygfx.raster._pictures.picture import Fill
from arraygfx.raster._svg import values
from arraygfx.raster._svg.css.style import CssStyle
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.filters import filtered
from arraygfx.raster._svg.parts import Fragment
from arraygfx.raster._svg.source import XmlNode
from arraygfx.raster._svg.values import Length, Matrix3, Rect, from_unit_square, translation

_SIDES = {"left": 0, "top": 0, "center": 50, "right": 100, "bottom": 100}


def with_effects(part: Fragment, scope: Scope) -> Fragment:
    """Applies every effect but the transform."""
    style = scope.style
    if scope.is_clip:
        return _clipped(part, style, scope)
    part = _masked(_clipped(filtered(part, scope), style, scope), style, scope)
    options: dict[str, Any] = {}
    if style["opacity"] < 1 or style["isolation"] == "isolate":
        options["opacity"] = style["opacity"]
    if (blend := style["mix-blend-mode"]) != "normal":
        options["blend"] = "plus" if blend == "plus-lighter" else blend
    return part.grouped(**options) if options else part


def transform_of(style: CssStyle, scope: Scope, part: Fragment | None = None) -> Matrix3 | None:
    """The transform about `transform-origin`, which may refer to the box of `part`."""
    matrix, words = style["transform"], style["transform-origin"].split()[:2]
    box: Rect | None = (0, 0, *scope.viewport)
    if matrix is None or not (words or style["transform-box"] != "view-box"):
        return matrix
    if style["transform-box"] in ("fill-box", "content-box", "stroke-box", "border-box"):
        box = part and part.box()
    words = [*words, "center"][:2] if words else ["0", "0"]
    if words[0] in ("top", "bottom") or words[1] in ("left", "right"):
        words.reverse()
    across, down = (Length(_SIDES[x], "%") if x in _SIDES else values.length(x) for x in words)
    if not box or not across or not down:
        return matrix
    x = box[0] + across.pixels(box[2], style["font-size"])
    y = box[1] + down.pixels(box[3], style["font-size"])
    return translation(x, y) @ matrix @ translation(-x, -y)


def _referenced(address: str, name: str, scope: Scope) -> XmlNode | None:
    node = scope.document.find(address, name) if address else None
    return None if node in scope.open else node


def _clipped(part: Fragment, style: CssStyle, scope: Scope) -> Fragment:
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
