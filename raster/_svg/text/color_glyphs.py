"""Glyphs that bring their own colours, as emoji do: layers of outlines (COLR 0), and bitmaps."""

import base64

from lxml import etree

from arraygfx.raster._fonts.font import Font
from arraygfx.raster._svg.css.properties import SvgPaint
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.geometry import Geometry
from arraygfx.raster._svg.images import image
from arraygfx.raster._svg.parts import Fragment, combined
from arraygfx.raster._svg.shapes import shape
from arraygfx.raster._svg.text.fonts import library_of

# Each is a shape of its own. An emoji has about ten.
_MAX_LAYERS = 50_000
_NO_STROKE = {"stroke": SvgPaint(None, "none"), "fill-rule": "nonzero", "clip-rule": "nonzero"}


def color_glyph(font: Font, glyph: int, scope: Scope) -> Fragment | None:
    """The glyph in ems; or None if it is an outline, to be painted as the text around it is."""
    if not font.face.is_colored:
        return None
    with library_of(scope).metered(font.face):
        is_colored, layers = font.is_colored(glyph), font.layers(glyph)
    if not is_colored:
        return None
    if layers:
        scope.loading.spend(len(layers), _MAX_LAYERS, "layers of glyphs in color")
        return combined(_layer(font, *layer, scope) for layer in layers)
    if (font, glyph) not in scope.document.cache:
        scope.document.cache[font, glyph] = _bitmap_element(font, glyph)
    if (element := scope.document.cache[font, glyph]) is not None and not scope.is_clip:
        return image(element, scope)
    scope.loading.unsupported("a glyph in color by COLR 1 or SVG, or a bitmap glyph in a clip,")
    return None


def _layer(font: Font, glyph: int, color: tuple[float, ...] | None, scope: Scope) -> Fragment:
    points, contours = library_of(scope).outline(font, glyph)
    style = scope.style | _NO_STROKE | ({"fill": SvgPaint(None, color)} if color else {})
    outline = Geometry(points, tuple(contours))
    return shape(outline, scope._replace(style=style)) if contours else Fragment()


def _bitmap_element(font: Font, glyph: int) -> etree.Element:
    """An `image` element, so that the bitmap is read within the limits on a file's images."""
    if not (found := font.bitmap(glyph)):
        return None
    png, box = found
    place = dict(zip(("x", "y", "width", "height"), map(str, box), strict=True))
    address = "data:;base64," + base64.b64encode(png).decode()
    return etree.Element("image", place, href=address, preserveAspectRatio="none")
