"""Finding fonts, for `raster.text` and for SVG; and the fonts that a file embeds."""

import struct
import sys
import zlib

import numpy as np
import pytest
from block_font import block, boxes_of, builder, data_of, font_face, page, shapes_of
from fontTools.fontBuilder import FontBuilder
from fontTools.misc.psCharStrings import T2CharString
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTCollection, newTable
from fontTools.ttLib.tables.sbixGlyph import Glyph as SbixGlyph
from fontTools.ttLib.tables.sbixStrike import Strike
from fontTools.ttLib.tables.TupleVariation import TupleVariation
from numpy.testing import assert_allclose
from PIL import Image

import arraygfx as ag
from arraygfx import raster
from arraygfx.raster._fonts import faces

# Each face's weight, width class and whether it is italic. Its height tells it from the others.
STYLES = [(300, 5, 0), (500, 5, 0), (800, 5, 0), (400, 5, 1), (400, 3, 0), (400, 7, 0)]


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    fonts, file = TTCollection(), tmp_path_factory.mktemp("fonts") / "block.ttc"
    for number, (weight, width, italic) in enumerate(STYLES, 1):
        style = {"usWeightClass": weight, "usWidthClass": width, "fsSelection": italic}
        font = builder(top=100 * number, **style)
        font.updateHead(macStyle=2 * italic)
        fonts.fonts.append(font.font)
    fonts.fonts.append(builder("Liberation Sans", top=700).font)
    fonts.save(file)
    return file


@pytest.fixture
def installed(collection, monkeypatch):
    monkeypatch.setattr(faces, "installed", lambda: faces.faces_of(collection))


def bounds(font, **options):
    """The width and height of a letter, in thousandths of an em."""
    return np.ptp(np.asarray(raster.text("a", font, 1000, **options).points), axis=0)


@pytest.mark.parametrize(
    ("weight", "stretch", "italic", "number"),
    [
        (400, "normal", False, 2),  # 500 comes before 300
        (390, "normal", False, 1),
        (510, "normal", False, 3),  # heavier first, though 500 is nearer
        (100, "normal", True, 4),
        (300, "semi-condensed", False, 5),
        (300, "semi-expanded", False, 6),
    ],
)
def test_the_face_is_chosen_as_css_says(installed, collection, weight, stretch, italic, number):
    for font in ("block", collection):
        assert bounds(font, weight=weight, stretch=stretch, italic=italic)[1] == 100 * number
    style = f"font:{'italic' * italic} {weight} {stretch} 1000px Block"
    assert_allclose(boxes_of(f'<text style="{style}">a</text>', "")[0, 1], -100 * number)


def test_a_width_may_be_relative(installed):
    body = '<text font-stretch="narrower">a<tspan font-stretch="wider">a</tspan></text>'
    assert_allclose(boxes_of(body, "")[:, 1], [-10, -4], atol=1e-4)


def test_names_find_their_metric_twins(installed, collection):
    assert [bounds(collection)[1], bounds(collection, index=6)[1]] == [100, 700]
    for name in ("Helvetica", "ARIAL", "sans-serif", "ui-sans-serif", "Liberation Sans 1"):
        assert bounds(name)[1] == 700
        assert_allclose(boxes_of(f"""<text font-family="X, '{name}'">a</text>""", "")[0, 1], -14)
    with pytest.raises(FileNotFoundError, match=r"'Blocc' is neither.*'block'"):
        bounds("Blocc")
    for mistake in ({"weight": 0}, {"weight": "heavy"}, {"variations": {"wght": 1}}, {"index": 1}):
        with pytest.raises(ValueError, match=next(iter(mistake))):
            bounds("Block", **mistake)


def variable_font():
    """Its block is wider by 100 at weight 900, and taller by 100 at optical size 40."""
    font = builder()
    font.setupFvar([("wght", 100, 400, 900, "Weight"), ("opsz", 20, 20, 40, "Size")], [])
    wider, taller = [(0, 0), (0, 0), (100, 0), (100, 0)], [(0, 0), (0, 100), (0, 100), (0, 0)]
    moves = {"wght": wider, "opsz": taller}
    deltas = [TupleVariation({axis: (0, 1, 1)}, own + [(0, 0)] * 4) for axis, own in moves.items()]
    font.setupGvar({"block": deltas})
    return font


@pytest.mark.parametrize("flavor", [None, "woff", "woff2"])
def test_a_variable_font_takes_its_weight_and_size(flavor, tmp_path):
    (file := tmp_path / "font").write_bytes(data := data_of(variable_font(), flavor))
    assert_allclose(bounds(file), (300, 600))
    assert_allclose(bounds(file, weight=650, variations={"opsz": 40}), (350, 700))
    body = """<text font-weight="900" font-size="40">a</text>
        <text font-weight="900" style="font-variation-settings:'wght' 650">a</text>"""
    for embedded in (font_face(data), ""):
        picture = raster.load_svg(page(body, embedded), fonts=file, strict=True)
        sizes = [np.ptp(np.asarray(shape.path.points), axis=0) for shape in picture.shapes()]
        assert_allclose(sizes, [(16, 28), (7, 12)], atol=1e-4)


def test_bold_and_italic_are_synthesized_where_they_are_missing():
    body = '<text font-size="1000" style="{}">aa</text>'
    styles = "", "font-weight:700", "font-style:italic", "font-weight:700;font-synthesis:none"
    plain, bold, italic, refused = (boxes_of(body.format(style)) for style in styles)
    assert_allclose(bold - plain, [(-15.5, -31, 15.5, 0)] * 2, atol=1e-3)  # 1/32 em, in font units
    assert_allclose(italic - plain, [(0, 0, 600 * np.tan(np.radians(14)), 0)] * 2, atol=1e-3)
    assert_allclose(refused, plain)


def test_each_cluster_takes_the_first_font_that_has_it(installed):
    def face(family, top, letters, descriptors=""):
        return font_face(data_of(builder(top=top, letters=letters)), family, descriptors)

    fonts = face("A", 150, "abcdeq", "unicode-range:U+61-62,U+7?")
    fonts += face("A", 250, "bc", "unicode-range:U+62") + face("B", 350, "cdq\u0301")
    fonts += "<style>@font-face{font-family:C;src:local(Absent),local('Liberation Sans 1')}</style>"
    boxes = boxes_of('<text font-family="A,B,C" font-size="1000">abcqq\u0301z</text>', fonts)
    assert_allclose(boxes[:, 3] - boxes[:, 1], [150, 250, 350, 150, 350, 350, 700], atol=1e-3)


def test_a_font_is_read_only_from_the_folder_and_only_if_it_is_used(tmp_path, installed):
    (folder := tmp_path / "inside").mkdir()
    for file in folder / "own.ttf", tmp_path / "outside.ttf":
        file.write_bytes(data_of(builder(top=50)))
    sources = {"Own": "own.ttf", "Out": "../outside.ttf", "Far": "https://example.invalid/a.ttf"}
    rules = (f"@font-face{{font-family:{name};src:url({url})}}" for name, url in sources.items())
    fonts, body = f"<style>{''.join(rules)}</style>", '<text font-family="{}">a</text>'
    assert_allclose(boxes_of(body.format("Own,Far"), fonts, folder=folder)[0, 1], -1)
    for name, reason in ("Out", "outside"), ("Far", "network"):
        with pytest.raises(ValueError, match=f"@font-face.*{reason}"):
            boxes_of(body.format(name), fonts, folder=folder)


def test_without_brotli_the_extra_is_named(monkeypatch):
    fonts = font_face(data_of(builder(), "woff2"))
    monkeypatch.setitem(sys.modules, "brotli", None)
    with pytest.raises(ValueError, match=r"arraygfx\[text\]"):
        boxes_of("<text>a</text>", fonts)


def test_glyphs_in_color_are_drawn_or_named(tmp_path):
    def layered(version):
        font = builder(glyphs={"low": block(top=100), "high": block(top=200)})
        solid = {"Format": 10, "Glyph": "low", "Paint": {"Format": 2, "PaletteIndex": 0}}
        font.setupCOLR({"block": solid if version else [("high", 0), ("low", 0xFFFF)]}, version)
        font.setupCPAL([[(0, 1, 0, 1)]])
        return data_of(font)

    shapes = shapes_of('<text fill="red">a</text>', font_face(layered(0)))
    assert_allclose([shape.fill for shape in shapes], [(0, 1, 0, 1), (1, 0, 0, 1)])
    assert_allclose([shape.path.points[:, 1].min() for shape in shapes], [-4, -2])
    with pytest.raises(ValueError, match="glyph in color"):
        shapes_of("<text>a</text>", font_face(layered(1)))
    (tmp_path / "color.ttf").write_bytes(layered(0))
    with pytest.warns(UserWarning, match="has colors"):
        bounds(tmp_path / "color.ttf")


def test_a_bitmap_glyph_is_drawn(tmp_path):
    Image.new("RGB", (4, 8), "blue").save(file := tmp_path / "glyph.png")
    font, strike = builder(), Strike(ppem=10, resolution=72)
    strike.glyphs["block"] = SbixGlyph("block", graphicType="png ", imageData=file.read_bytes())
    font.font["sbix"] = newTable("sbix")
    font.font["sbix"].strikes = {10: strike}
    (shape,) = shapes_of("<text>a</text>", font_face(data_of(font)))
    assert isinstance(shape.fill, ag.Texture)
    assert_allclose(shape.path.bounds, [(0, -16), (8, 0)], atol=1e-4)


def nested_composites(levels, copies):
    glyphs = {"level0": block()}
    for level in range(1, levels + 1):
        pen = TTGlyphPen(glyphs)
        for _ in range(copies):
            pen.addComponent(f"level{level - 1}", (1, 0, 0, 1, 0, 0))
        glyphs["block" if level == levels else f"level{level}"] = pen.glyph()
    return builder(glyphs=glyphs)


def nested_subroutines():
    """Nine levels of subroutines, each of which calls the next a hundred times."""
    font, names = FontBuilder(1000, isTTF=False), [".notdef", "a"]
    font.font.recalcBBoxes = False
    font.setupGlyphOrder(names)
    font.setupCharacterMap({ord("a"): "a"})
    programs = {name: T2CharString(program=[-107, "callgsubr", "endchar"]) for name in names}
    font.setupCFF("Bomb", {}, programs, {})
    for level in range(1, 10):
        calls = [level - 107, "callgsubr"] * 100 * (level < 9)
        font.font["CFF "].cff.GlobalSubrs.append(T2CharString(program=[*calls, "return"]))
    font.setupHorizontalMetrics(dict.fromkeys(names, (500, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    return font


def multiplying():
    font, lookups = builder(), [f"lookup L{i} {{sub block by {'block ' * 6};}} L{i};" for i in "12"]
    font.addOpenTypeFeatures(f"feature ccmp {{{''.join(lookups)}}} ccmp;")
    return font


def recursive():
    """Each lookup applies the one before it twenty times."""
    calls = [f"lookup L{i} {{sub block' {f'lookup L{i - 1} ' * 20};}} L{i};" for i in range(1, 8)]
    rules = f"lookup L0 {{sub block by block;}} L0; {''.join(calls)}"
    (font := builder()).addOpenTypeFeatures(rules + "feature ccmp {lookup L7;} ccmp;")
    return font


def woff(table, stated):
    header = struct.pack(">4s4sIH", b"wOFF", b"\0\1\0\0", 0, 1).ljust(44, b"\0")
    return header + struct.pack(">4s4I", b"glyf", 64, len(table), stated, 0) + table


def test_a_font_may_be_longer_than_the_limit_on_style_sheets():
    fonts = font_face(data_of(builder(top=50)) + bytes(3 << 20))
    assert_allclose(boxes_of("<text>a</text>", fonts)[0, 1], -1)


def test_hostile_fonts_are_refused(monkeypatch):
    # Otherwise a slow machine would run out of time first.
    monkeypatch.setattr("arraygfx.raster._svg.text.embedded.MAX_MICROSECONDS", 10**9)
    zeros, letter = zlib.compress(bytes(1 << 20)), "<text>a</text>"
    slanted = "".join(f'<text style="font-style:oblique {i / 9}deg">a</text>' for i in range(130))
    small = data_of(builder(letters="b"))
    many = "".join(font_face(small + bytes(i)) for i in range(257))
    for fonts, body, named in [
        (font_face(woff(zeros, 1 << 30)), letter, "bytes of embedded fonts"),
        (font_face(woff(zeros, 1 << 16)), letter, "@font-face 'block' is not read"),
        (font_face(data_of(nested_composites(12, 8))), letter, "too complex"),
        (font_face(data_of(nested_subroutines())), letter, "too complex"),
        (font_face(data_of(nested_composites(1, 1000))), slanted, "points"),
        (font_face(data_of(multiplying())), f"<text>{'a' * 12_000}</text>", "glyphs of embedded"),
        (font_face(data_of(recursive())), letter, "substitutions"),
        (many, letter, "256 embedded fonts"),
    ]:
        with pytest.raises(ValueError, match=f"cannot load.*{named}"):
            raster.load_svg(page(body, fonts), strict=True)
