"""The walk through a document: what each kind of element draws."""

from arraygfx._core.nodes import unchecked
from arraygfx._paths.arc_length import length
from arraygfx.raster._svg import values
from arraygfx.raster._svg.conditional import applies
from arraygfx.raster._svg.css.style import computed
from arraygfx.raster._svg.css.transforms import has_transform
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.effects import transform_of, with_effects
from arraygfx.raster._svg.geometry import SHAPES, Geometry, geometry_of
from arraygfx.raster._svg.images import image
from arraygfx.raster._svg.limits import MAX_NUMBER
from arraygfx.raster._svg.parts import Fragment
from arraygfx.raster._svg.pictures import Element
from arraygfx.raster._svg.shapes import shape
from arraygfx.raster._svg.source import XmlNode, href, tag_of
from arraygfx.raster._svg.text.labels import label
from arraygfx.raster._svg.text.layout import text
from arraygfx.raster._svg.values import Length, Rect, translation

_DRAWN = {*SHAPES, "g", "a", "switch", "svg", "use", "image", "text", "foreignObject", "flowRoot"}
_IN_CLIPS = {*SHAPES, "use", "text"}
# What a `foreignObject` draws if it is no label. A `switch` then goes on to its next choice.
_REFUSED = Fragment()


def draw(node: XmlNode, outer: Scope, user: XmlNode | None = None) -> Fragment:
    """What an element draws. `user` is the `use` element that refers to it, if any."""
    name = tag_of(node)
    is_used_symbol = name == "symbol" and user is not None
    is_drawn = name in _IN_CLIPS if outer.is_clip else name in _DRAWN or is_used_symbol
    if not is_drawn or not applies(node):
        return Fragment()
    style = outer.styled(node)
    if style["display"] == "none" and name != "symbol":
        return Fragment()
    if style["display"] == "contents":  # a container without its own effects; else nothing
        if name not in ("g", "use", "svg"):
            return Fragment()
        style = computed([], style)
    scope, matrix = outer.inside(node, style), None
    if has_transform(style):
        scope = scope.through(matrix := transform_of(style, scope))
        if not values.is_usable(scope.to_pixels):
            return Fragment()
    if name == "use":
        offset = translation(scope.length(node, "x"), scope.length(node, "y"))
        part = with_effects(_used(node, scope.through(offset)), scope).moved(offset)
    elif (part := _content(node, name, scope, user)) is _REFUSED:
        return part
    else:
        part = with_effects(part, scope)
    if matrix is not None:
        is_final = style["transform-box"] == "view-box"
        part = part.moved(matrix if is_final else transform_of(style, scope, part))
    if part.picture and not outer.is_clip and (id := node.get("id")):
        named = unchecked(Element, (part.picture,), None, None, None, "over", False, id)
        return Fragment(named, *part[1:])
    return part


def _content(node: XmlNode, name: str, scope: Scope, user: XmlNode | None) -> Fragment:
    if name in SHAPES:
        if not (outline := geometry_of(node, scope)):
            return Fragment()
        if scope.style["stroke-dasharray"]:
            scope = _in_path_lengths(node, outline, scope)
        return shape(outline, scope, has_markers=True)
    if name in ("svg", "symbol"):
        x, y, width, height = scope.region(node, "0", "0", "100%", "100%")
        if user is not None:
            width = scope.length(user, "width", str(width))
            height = scope.length(user, "height", str(height))
        box = x, y, width, height
        part = viewport(node, scope, box, node.get("preserveAspectRatio"))
        return part if scope.style["overflow"] in ("visible", "auto") else part.cropped(box)
    if name == "switch":
        drawable = (x for x in node if tag_of(x) in _DRAWN and applies(x))
        # Editors follow these with ordinary text, as a fallback for readers that lack them.
        for choice in (x for x in drawable if tag_of(x) != "flowRoot"):
            if (part := draw(choice, scope)) is not _REFUSED:
                return part
        return Fragment()
    if name == "foreignObject":
        return label(node, scope) or _REFUSED
    if name == "flowRoot":
        scope.loading.unsupported("the element flowRoot")
        return Fragment()
    if name == "image":
        return image(node, scope)
    return text(node, scope) if name == "text" else scope.children(node)


def _in_path_lengths(node: XmlNode, outline: Geometry, scope: Scope) -> Scope:
    """Scales dashes by the ratio of the outline's length to its `pathLength`."""
    given = values.size(node.get("pathLength", ""))
    if not given or given.unit:
        return scope
    ratio = float(length(*outline)) / max(given.value, 1 / MAX_NUMBER)
    lengths = scope.style["stroke-dashoffset"], *scope.style["stroke-dasharray"]
    offset, *dashes = (Length(values.bounded(scope.pixels(x) * ratio)) for x in lengths)
    changes = {"stroke-dashoffset": offset, "stroke-dasharray": tuple(dashes)}
    return scope._replace(style=scope.style | changes)


def viewport(
    node: XmlNode, scope: Scope, box: Rect, aspect: str | None, own: Rect | None = None
) -> Fragment:
    """An `svg` or `symbol`'s children, fitted to `box`. `own` serves if it has no viewBox."""
    if box[2] <= 0 or box[3] <= 0:
        return Fragment()
    view = values.view_box(node.get("viewBox")) or own or (0, 0, *box[2:])
    matrix = values.fitted(view, box, aspect)
    scope = scope._replace(viewport=view[2:]).through(matrix)
    return scope.children(node).moved(matrix) if values.is_usable(scope.to_pixels) else Fragment()


def _used(node: XmlNode, scope: Scope) -> Fragment:
    target = scope.document.find(href(node))
    if target is None or target in scope.open or node in scope.document.census.cyclic:
        return Fragment()
    if scope.is_clip and tag_of(target) == "use":
        return Fragment()
    context = scope.style
    served = [x for x in ("fill", "stroke") if context[x].server and not context[x].context]
    if served and scope.document.has_context:
        scope.document.redraw(target)
        unit = draw(target, scope, node).extent, scope.to_pixels
        context = context | {name: context[name]._replace(context=unit) for name in served}
    return draw(target, scope._replace(context=context), node)
