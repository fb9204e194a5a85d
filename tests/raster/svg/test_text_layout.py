"""SVG text, against positions worked out by hand for a font of blocks, and against resvg."""

from pathlib import Path

import matplotlib
import numpy as np
import pytest
from block_font import boxes_of, corners_of, origins_of, page, shapes_of
from numpy.testing import assert_allclose
from svg_oracle import assert_matches, by_resvg, drawn, svg

from arraygfx import raster

FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
PATH = '<defs><path id="p" d="M10 50H110" {}/></defs>'


@pytest.mark.parametrize(
    ("attributes", "content", "across"),
    [
        ("", "  a \n b ", [0, 15]),
        ('xml:space="preserve"', " a  b", [5, 25]),
        ('style="white-space-collapse:preserve"', " a", [5]),
        ('x="5 30" dx="1 2 3"', "abcd", [6, 32, 45, 55]),
        ('x="50" text-anchor="middle" letter-spacing="4"', "ab", [36, 50]),
        ('x="50" direction="rtl"', "ab", [30, 40]),
        ('word-spacing="7" kerning="1"', "a b", [0, 24]),
        ('textLength="100"', "abcd", [0, 30, 60, 90]),
        ('x="100" textLength="25%" text-anchor="end"', "ab", [0, 90]),
        ('textLength="100"', 'a<tspan textLength="40">bc</tspan>d', [0, 30, 60, 90]),
        ('textLength="100"', 'a<tspan textLength="20">bc</tspan>d', [0, 40, 50, 90]),
        ('textLength="-5"', "ab", [0, 10]),
        ("", '<tspan textLength="50">ab</tspan>c', [0, 40, 50]),
        ("", 'a<tref href="#t"/><tref href="#absent"/>d', [0, 10, 20, 30]),
        ("", 'a<tspan display="none">b</tspan><tspan visibility="hidden">c</tspan>d', [0, 20]),
        ("", 'a<tspan systemLanguage="ru">b</tspan>c', [0, 10]),
        ('style="text-transform:uppercase"', "ß", [0, 10]),
    ],
)
def test_letters_are_placed_along_the_line(attributes, content, across):
    body = f'<defs><text id="t">b<tspan>c</tspan></text></defs><text {attributes}>{content}</text>'
    assert_allclose(origins_of(body)[:, 0], across, atol=1e-4)


def test_glyphs_stretch_to_a_length():
    boxes = boxes_of('<text textLength="60" lengthAdjust="spacingAndGlyphs">ab</text>')
    assert_allclose(boxes, [(6, -12, 24, 0), (36, -12, 54, 0)], atol=1e-4)


@pytest.mark.parametrize(
    ("attributes", "down"),
    [
        ('dominant-baseline="text-before-edge"', 16),
        ('dominant-baseline="hanging"', 12.8),
        ('dominant-baseline="ideographic"', -4),
        ('alignment-baseline="central"', 6),
        ('alignment-baseline="middle" dominant-baseline="hanging"', 4),
        ('baseline-shift="super"', -7),
        ('baseline-shift="sub"', 3),
        ('baseline-shift="50%"', -10),
    ],
)
def test_baselines_come_from_the_font(attributes, down):
    body = f'<text><tspan {attributes}>a<tspan baseline-shift="1">b</tspan></tspan>c</text>'
    assert_allclose(origins_of(body)[:, 1], [down, down - 1, 0], atol=1e-4)


def test_a_texts_alignment_baseline_stops_at_its_spans():
    body = '<text alignment-baseline="central">a<tspan>b</tspan></text>'
    assert_allclose(origins_of(body)[:, 1], [6, 0], atol=1e-4)


@pytest.mark.parametrize(
    ("style", "size"),
    [
        ("font-size:xx-large", 32),
        ("font-size:x-small", 10),
        ("font:normal 400 large/2 Block", 18),
        ("--f:30px Block;font:var(--f)", 30),
        ("font-size-adjust:0.6", 30),
        ("font-variant:small-caps", 14),
        ("font-variant:small-caps;font-synthesis:none", 20),
    ],
)
def test_sizes(style, size):
    assert_allclose(boxes_of(f'<text style="{style}">a</text>')[0, 1], -0.6 * size, atol=1e-4)


def reading_order(body):
    """The red level of each span's fill, from left to right."""
    shapes = sorted(shapes_of(body), key=lambda shape: float(shape.path.points[0, 0]))
    return [round(15 * float(shape.fill[0])) for shape in shapes]


def test_spans_are_reordered_together():
    def spans(letters):
        return "".join(f'<tspan fill="#{i}00">{x}</tspan>' for i, x in enumerate(letters))

    assert reading_order(f"<text>{spans('aאבb')}</text>") == [0, 2, 1, 3]
    assert reading_order(f'<text direction="rtl">{spans("abאב")}</text>') == [3, 2, 0, 1]
    override = 'direction="rtl" unicode-bidi="bidi-override"'
    assert reading_order(f"<text><tspan {override}>{spans('abc')}</tspan></text>") == [2, 1, 0]


@pytest.mark.parametrize(
    ("path", "attributes", "origins"),
    [
        ("", 'href="#p" startOffset="20%"', [(30, 50), (40, 50)]),
        ("", 'href="#p" startOffset="90"', [(100, 50)]),  # the second is past the end
        ('pathLength="10"', 'href="#p" startOffset="2"', [(30, 50), (40, 50)]),
        ('transform="scale(2)"', 'href="#p" dy="9"', [(20, 100), (30, 100)]),
        ("", 'href="#p" startOffset="50%" text-anchor="end"', [(40, 50), (50, 50)]),
        ("", 'href="#p" path="M0 9h50" baseline-shift="2"', [(0, 7), (10, 7)]),
        ("", 'href="#absent"', np.zeros((0, 2))),
    ],
)
def test_text_follows_a_straight_path(path, attributes, origins):
    body = f"{PATH.format(path)}<text><textPath {attributes}>ab</textPath></text>"
    assert_allclose(origins_of(body), origins, atol=1e-4)


def test_text_after_a_path_starts_at_its_end():
    body = f'{PATH.format("")}<text><textPath href="#p">a</textPath>b</text>'
    assert_allclose(origins_of(body), [(10, 50), (110, 50)], atol=1e-4)


@pytest.mark.parametrize(("side", "sign"), [("left", 1), ("right", -1)])
def test_text_follows_a_circle(side, sign):
    body = f"""<circle id="c" r="50" fill="none"/>
        <text><textPath href="#c" side="{side}">{"a" * 30}</textPath></text>"""
    middles = corners_of(body).mean(1) @ (1, 1j)
    # A block's middle is 6 above the baseline, at the middle of its advance.
    expected = (50 + sign * 6) * np.exp(sign * 1j * (5 + 10 * np.arange(30)) / 50)
    assert np.abs(middles - expected).max() < 0.1


def test_vertical_text_turns_latin_and_not_kanji():
    boxes = boxes_of('<text x="50" y="10" writing-mode="tb">a日b</text>')
    # A turned letter hangs from the central baseline, 6 above its own. An upright one takes an em.
    assert_allclose(boxes[[0, 2]], [(44, 12, 56, 18), (44, 42, 56, 48)], atol=1e-4)
    assert_allclose(boxes[1, [0, 2]], (47, 53), atol=1e-4)
    for how in ('glyph-orientation-vertical="0"', 'style="text-orientation:upright"'):
        upright = boxes_of(f'<text x="50" y="20" writing-mode="tb" {how}>a</text>')
        assert_allclose(upright, boxes[1:2], atol=1e-4)


def test_a_decoration_is_painted_by_the_element_that_declares_it():
    body = """<g text-decoration="underline" fill="lime"><text fill="red">a<tspan fill="blue"
        style="text-decoration-line:line-through">bc</tspan></text></g>"""
    colors = [tuple(np.asarray(shape.fill)[:3]) for shape in shapes_of(body)]
    assert colors == [(1, 0, 0)] * 3 + [(0, 0, 1)] * 2
    lines = [(0, 1.5, 10, 2.5), (10, 1.5, 30, 2.5), (10, -6.5, 30, -5.5)]
    assert_allclose(boxes_of(body)[[0, 2, 5]], lines, atol=1e-4)


def test_a_spans_opacity_reaches_the_spans_within_it():
    shapes = shapes_of('<text>a<tspan opacity=".5">b<tspan fill="red">c</tspan></tspan></text>')
    assert [float(shape.fill[3]) for shape in shapes] == [1, 0.5, 0.5]


def test_what_inkscape_writes_changes_nothing():
    style = """font-style:normal;font-variant:normal;font-stretch:normal;line-height:125%;
        font-variant-ligatures:normal;font-feature-settings:normal;text-indent:0;text-align:start;
        text-decoration:none;text-decoration-style:solid;text-decoration-color:#000;
        text-transform:none;writing-mode:lr-tb;text-orientation:mixed;baseline-shift:baseline;
        white-space:normal;shape-padding:0;text-rendering:auto;font-variation-settings:normal"""
    assert_allclose(origins_of(f'<text style="{style}">ab</text>'), [(0, 0), (10, 0)], atol=1e-4)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('<tspan style="text-decoration:underline wavy">a</tspan>', "wavy"),
        ('<textPath path="M0 0h99" method="stretch">a</textPath>', "stretch"),
        ('<tspan font-family="No Such Sans">a</tspan>', "No Such Sans"),
        ("\U0010fffd", "no font has a glyph"),
    ],
)
def test_what_cannot_be_drawn_is_named(content, named):
    with pytest.warns(UserWarning, match=named):
        raster.load_svg(page(f"<text>{content}</text>"), fonts=FONTS / "DejaVuSans.ttf")


def test_a_page_of_text_matches_resvg(tmp_path):
    body = """<linearGradient id="g"><stop stop-color="red"/><stop offset="1" stop-color="blue"/>
        </linearGradient><g font-family="DejaVu Sans" font-size="32">
        <text x="10" y="40" fill="url(#g)" text-decoration="underline">Wa<tspan>ve on</tspan></text>
        <text x="10" y="90" textLength="300" dominant-baseline="middle">spread</text>
        <text x="10" y="140">ab مر<tspan fill="teal">حبا</tspan> cd</text>
        <text x="10" y="190" font-style="italic" font-weight="bold">x<tspan
            baseline-shift="super" font-size="20">2</tspan></text>
        <text x="360" y="20" writing-mode="tb">Down</text></g>"""
    file = tmp_path / "text.svg"
    file.write_text(svg(body, 'width="400" height="300"').read(), "utf-8")
    reference = by_resvg(file, font_dirs=[str(FONTS)], skip_system_fonts=True)
    assert_matches(drawn(file, fonts=FONTS, strict=True), reference)
