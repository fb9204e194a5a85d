"""A font whose letters are plain blocks, so that a test can work out where each must be.

In ems: a letter is 0.5 wide, and its block spans x = 0.1 to 0.4 and is 0.6 tall. A space is 0.25.
"""

import base64
import io
import string

import numpy as np
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from svg_oracle import svg

from arraygfx import raster

LETTERS = string.ascii_letters + string.digits + "-.!אבגד日本語"


def block(left=100, right=400, top=600):
    pen = TTGlyphPen(None)
    pen.moveTo((left, 0))
    for point in (left, top), (right, top), (right, 0):
        pen.lineTo(point)
    pen.closePath()
    return pen.glyph()


def builder(family="Block", letters=LETTERS, top=600, glyphs=None, **os2):
    """`top` tells faces apart. `glyphs` are further ones, and replace "block" if they name it."""
    glyphs = {".notdef": block(0, 50), "space": TTGlyphPen(None).glyph()} | {
        "block": block(top=top),
        **(glyphs or {}),
    }
    font = FontBuilder(1000)
    font.font.recalcBBoxes = not any(glyph.isComposite() for glyph in glyphs.values())
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap({ord(" "): "space"} | dict.fromkeys(map(ord, letters), "block"))
    for glyph in glyphs.values():  # fontTools would expand composites to find these
        glyph.xMin, glyph.yMin, glyph.xMax, glyph.yMax = 100, 0, 400, top
    font.setupGlyf(glyphs, calcGlyphBounds=font.font.recalcBBoxes)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (500, 100)) | {"space": (250, 0)})
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": family, "styleName": "Regular", "fullName": f"{family} 1"})
    offsets = {"ySubscriptYOffset": 150, "ySuperscriptYOffset": 350, "yStrikeoutPosition": 300}
    font.setupOS2(sxHeight=400, **offsets, **os2)
    font.setupPost(underlinePosition=-100, underlineThickness=50)
    return font


def data_of(font, flavor=None):
    font.font.flavor = flavor
    font.save(stream := io.BytesIO())
    return stream.getvalue()


def font_face(data, family="Block", descriptors=""):
    address = "data:font/ttf;base64," + base64.b64encode(data).decode()
    return f"<style>@font-face{{font-family:{family};src:url({address});{descriptors}}}</style>"


BLOCK = font_face(data_of(builder()))


def page(body, fonts=BLOCK):
    """A file whose text is in blocks, at 20 pixels an em."""
    return svg(fonts + body, 'width="400" height="300" font-family="Block" font-size="20"')


def shapes_of(body, fonts=BLOCK, **options):
    return raster.load_svg(page(body, fonts), **{"strict": True} | options).shapes()


def corners_of(body, fonts=BLOCK, **options):
    """Each block or rectangle that is drawn, as `[n, 4, 2]`."""
    paths = [np.asarray(shape.path.points) for shape in shapes_of(body, fonts, **options)]
    return np.concatenate([np.zeros((0, 2)), *paths]).reshape(-1, 4, 2)


def boxes_of(body, fonts=BLOCK, **options):
    """The left, top, right and bottom of each."""
    corners = corners_of(body, fonts, **options)
    return np.hstack([corners.min(1), corners.max(1)])


def origins_of(body, fonts=BLOCK, **options):
    """The start of each letter's baseline, at 20 pixels an em."""
    return boxes_of(body, fonts, **options)[:, [0, 3]] - (2, 0)
