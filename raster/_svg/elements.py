"""The walk through a document: what each kind of element draws."""

from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Place
from arraygfx.raster._svg.effects import finished, transform_of
from arraygfx.raster._svg.geometry import SHAPES, outline_of
from arraygfx.raster._svg.images import image
from arraygfx.raster._svg.parts import Part
from arraygfx.raster._svg.pictures import Element
from arraygfx.raster._svg.shapes import shape
from arraygfx.raster._svg.source import Node, href, kind
from arraygfx.raster._svg.text import text
from arraygfx.raster._svg.values import Box, translation

_DRAWN = {*SHAPES, "g", "a", "switch", "svg", "use", "image", "text", "foreignObject", "flowRoot"}
_IN_CLIPS = {*SHAPES, "use", "text"}
_LANGUAGE = "en"


def draw(node: Node, outer: Place, user: Node | None = None) -> Part:
    """`user` is the `use` that it is drawn for, if one refers to it."""
    name = kind(node)
    is_drawn = (
        name in _IN_CLIPS
        if outer.is_clip
        else name in _DRAWN or (name == "symbol" and user is not None)
    )
    if not is_drawn or not _applies(node):
        return Part()
    style = outer.styled(node)
    if style["display"] == "none" and name != "symbol":
        return Part()
    place = outer.entered(node, style=style)
    place = place.through(transform_of(style, place))
    if not values.is_usable(place.to_pixels):
        return Part()
    if name == "use":
        offset = translation(place.length(node, "x"), place.length(node, "y"))
        part = finished(_used(node, place.through(offset)), place).moved(offset)
    else:
        part = finished(_content(node, name, place, user), place)
    part = part.moved(transform_of(style, place, part))
    if part.picture and not outer.is_clip and (id := node.get("id")):
        return part._replace(picture=Element((part.picture,), id=id))
    return part


def _applies(node: Node) -> bool:
    languages = node.get("systemLanguage", _LANGUAGE).split(",")
    is_spoken = any(x.strip().partition("-")[0].lower() == _LANGUAGE for x in languages)
    return is_spoken and node.get("requiredExtensions") is None


def _content(node: Node, name: str, place: Place, user: Node | None) -> Part:
    if (
        name in ("rect", "image")
        and {"width", "height"} & dict(place.document.cascade.declared(node)).keys()
    ):
        place.loading.unsupported("a width or height as a property")
    if name in SHAPES:
        if node.get("pathLength") and place.style["stroke-dasharray"]:
            place.loading.unsupported("the attribute pathLength")
        if not (outline := outline_of(node, place)):
            return Part()
        return shape(outline, place, has_markers=True)
    if name in ("svg", "symbol"):
        x, y, width, height = place.region(node, "0", "0", "100%", "100%")
        if user is not None:
            width, height = (
                place.length(user, "width", str(width)),
                place.length(user, "height", str(height)),
            )
        part = viewport(node, place, (x, y, width, height), node.get("preserveAspectRatio"))
        return (
            part
            if place.style["overflow"] in ("visible", "auto")
            else part.cropped((x, y, width, height))
        )
    if name == "switch":
        drawable = (x for x in node if kind(x) in _DRAWN and _applies(x))
        # Drawing programs put plain text after their own, for readers that lack it.
        choices = sorted(drawable, key=lambda x: kind(x) in ("foreignObject", "flowRoot"))
        return draw(choices[0], place) if choices else Part()
    if name in ("foreignObject", "flowRoot"):
        place.loading.unsupported(f"the element {name}")
        return Part()
    return (
        image(node, place)
        if name == "image"
        else text(node, place)
        if name == "text"
        else place.children(node)
    )


def viewport(
    node: Node, place: Place, box: Box, aspect: str | None, own: Box | None = None
) -> Part:
    """An `svg` or `symbol`'s children, fitted to `box`. `own` serves if it has no viewBox."""
    if box[2] <= 0 or box[3] <= 0:
        return Part()
    view = values.view_box(node.get("viewBox")) or own or (0, 0, *box[2:])
    matrix = values.fitted(view, box, aspect)
    return place._replace(viewport=view[2:]).through(matrix).children(node).moved(matrix)


def _used(node: Node, place: Place) -> Part:
    target = place.document.find(href(node))
    if target is None or target in place.open or node in place.document.census.cyclic:
        return Part()
    if place.is_clip and kind(target) == "use":
        return Part()
    context = place.style
    served = [x for x in ("fill", "stroke") if context[x].server and not context[x].context]
    if served and place.document.has_context:
        place.document.redraw(target)
        unit = draw(target, place, node).extent, place.to_pixels
        context = context | {name: context[name]._replace(context=unit) for name in served}
    return draw(target, place._replace(context=context), node)
