import sys
from pathlib import Path

import jax
import matplotlib
import numpy as np
import pytest
import uharfbuzz
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.areaPen import AreaPen
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont

from arraygfx import raster
from arraygfx.raster._fonts import font
from arraygfx.raster._pictures.bidi import runs_of

FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
EM = 2048
PARAGRAPH = ["AVATAR: To waffle at the office, Wally", "typed a quick brown fox (née Åke), 1907."]


def points(string, **options):
    return np.asarray(raster.text(string, FONT, EM, **options).points)


def shaped(line):
    buffer = uharfbuzz.Buffer()
    buffer.add_str(line)
    buffer.guess_segment_properties()
    font = uharfbuzz.Font(uharfbuzz.Face(FONT.read_bytes()))
    uharfbuzz.shape(font, buffer)
    return font, buffer


@pytest.mark.parametrize("line", [*PARAGRAPH, "שלום עולם", "مرحبا بالعالم"])
def test_every_glyph_is_where_harfbuzz_puts_it(line):
    (font, buffer), found, pen = shaped(line), points(line), 0
    for glyph, place in zip(buffer.glyph_infos, buffer.glyph_positions, strict=True):
        starts, draw = [], uharfbuzz.DrawFuncs()
        draw.set_move_to_func(lambda x, y, starts: starts.append((x, y)))
        font.draw_glyph(glyph.codepoint, draw, starts)
        for x, y in starts:
            wanted = pen + place.x_offset + x, -place.y_offset - y
            assert np.abs(found - wanted).max(axis=1).min() < 1.01
        pen += place.x_advance
    np.testing.assert_allclose(points(line, align="right"), found - (pen, 0), atol=0.01)
    np.testing.assert_allclose(points(line, align="center"), found - (pen / 2, 0), atol=0.01)


def test_kerning_and_ligatures_can_be_switched_off():
    assert points("AV")[:, 0].max() < points("AV", features={"kern": False})[:, 0].max()
    assert len(points("ffi")) != len(points("ffi", features={"liga": False}))


def test_lines_are_a_line_height_apart():
    for end in ("\n", "\r\n"):
        first, second = np.split(points(f"Ab{end}{end}Ab", line_height=1.5), 2)
        np.testing.assert_allclose(
            second - first, np.broadcast_to((0, 3 * EM), first.shape), atol=0.01
        )


def test_small_text_looks_as_freetype_draws_it():
    """At 10 pixels, against FreeType's letters drawn 16 times larger at the same places."""
    letters, zoom = "Sphinx of black quartz", 16
    large = Image.new("L", (130 * zoom, 16 * zoom))
    font = ImageFont.truetype(FONT, 10 * zoom, layout_engine=ImageFont.Layout.BASIC)
    advances = [place.x_advance for place in shaped(letters)[1].glyph_positions]
    for letter, x in zip(letters, np.cumsum([0, *advances]), strict=False):
        ImageDraw.Draw(large).text(((2 + 10 * x / EM) * zoom, 12 * zoom), letter, 255, font, "ls")
    theirs = np.asarray(large.reduce(zoom)) / 255
    ours = np.asarray(raster.coverage(raster.text(letters, FONT, 10).translate((2, 12)), 130, 16))
    assert np.abs(ours - theirs)[theirs > 0].mean() < 0.04


def test_area_grows_with_the_square_of_the_size():
    glyphs = TTFont(FONT).getGlyphSet()
    glyphs["g"].draw(pen := AreaPen(glyphs))

    def area(size):
        return raster.coverage(raster.text("g", FONT, size).translate((5, 40)), 50, 60).sum()

    expected = abs(pen.value) / EM**2 * np.array([40**2, 2 * 40])
    np.testing.assert_allclose(jax.value_and_grad(area)(40.0), expected, rtol=2e-3)


@pytest.mark.parametrize(
    ("line", "direction", "seen"),
    [
        ("ab אב 12.5% גד! cd", None, "ab דג 12.5% בא! cd"),
        ("אב ab cd, גד.", None, ".דג ,ab cd בא"),
        ("ab 12 אב!", "rtl", "!בא ab 12"),
        ("اب 1,200", None, "1,200 با"),
        # Rule N0: a pair of brackets takes one direction. The first is an example in UAX 9.
        ("אב(גד[&ef]!)gh", "rtl", "gh)!]ef&[דג(בא"),
        ("אב book(s)", None, "book(s) בא"),
        ("a \u202ebc\u202c d", None, "a \u202e\u202ccb d"),  # X4: an override
        ("\u2067אב!\u2069 1", None, "\u2067!בא\u2069 1"),  # P2, X5: an isolate
        ("a \u202ebc  ", None, "a \u202ecb  "),  # L1: trailing spaces
        ("levels: Level(1) 😀\ud800 אב", None, "levels: Level(1) 😀\ud800 בא"),
        ("", "rtl", ""),
    ],
)
def test_mixed_directions_are_put_in_reading_order(line, direction, seen):
    runs = (
        line[start : start + n][:: -1 if back else 1] for start, n, back in runs_of(line, direction)
    )
    assert "".join(runs) == seen


@pytest.mark.parametrize("flavor", [None, "woff"])
def test_an_opentype_font_with_cubics_is_read(flavor, tmp_path):
    pen, builder = T2CharStringPen(600, None), FontBuilder(1000, isTTF=False)
    pen.moveTo((0, 0))
    pen.curveTo((0, 500), (500, 500), (500, 0))
    pen.closePath()
    builder.setupGlyphOrder([".notdef", "a"])
    builder.setupCharacterMap({ord("a"): "a"})
    builder.setupCFF("Arch", {}, dict.fromkeys([".notdef", "a"], pen.getCharString()), {})
    builder.setupHorizontalMetrics(dict.fromkeys([".notdef", "a"], (600, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.font.flavor = flavor
    builder.save(tmp_path / "arch.otf")
    arch = np.array([(0, 0), (0, -5), (5, -5), (5, 0)])
    np.testing.assert_allclose(
        raster.text("aa", tmp_path / "arch.otf", 10).points, np.vstack([arch, arch + (6, 0)])
    )


def test_a_missing_glyph_is_the_fonts_box_and_warns():
    with pytest.warns(UserWarning, match="U\\+6F22"):
        found = points("漢")
    assert len(found) == len(TTFont(FONT)["glyf"][".notdef"].coordinates)
    assert points("").shape == points(" \n").shape == (0, 2)


def test_a_missing_or_broken_font_is_named(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match=r"absent\.ttf"):
        raster.text("a", tmp_path / "absent.ttf", 10)
    for data in (b"", b"<html>", FONT.read_bytes()[:300], FONT.read_bytes()[:400_000]):
        (tmp_path / "broken.ttf").write_bytes(data)
        with pytest.raises(ValueError, match=r"broken\.ttf"):
            raster.text("a", tmp_path / "broken.ttf", 10)
    font._tables.cache_clear()
    monkeypatch.setitem(sys.modules, "uharfbuzz", None)
    with pytest.raises(ImportError, match=r"arraygfx\[text\]"):
        raster.text("a", FONT, 10)


def test_without_python_bidi_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "bidi", None)
    with pytest.raises(ImportError, match=r"arraygfx\[text\]"):
        raster.text("a", FONT, 10)
