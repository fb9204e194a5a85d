"""HTML labels in `foreignObject`. tests/browser/test_labels.py compares them with Chromium's."""

import random
import warnings

import jax
import numpy as np
import pytest
from block_font import BLOCK, boxes_of, builder, data_of, font_face, origins_of, page, shapes_of
from label_samples import LABELS, drawio, foreign, mermaid
from numpy.testing import assert_allclose

from arraygfx import raster


def test_a_drawio_label_wraps_about_its_centre():
    # Two lines of 24, centred on y = 50.5; the first is 45 long and the second 30, about x = 40.
    origins = origins_of(drawio("aa bb <b style='font-weight:400'>ccc</b>"))
    assert_allclose(origins[[0, 2, 4]], [(17.5, 45), (42.5, 45), (25, 69)], atol=1e-4)


def test_a_mermaid_label_has_its_background_and_colour():
    body = mermaid("<p style='margin:0;background-color:red'>aaaa<br/>bb</p>")
    plate, *letters = boxes_of(body)
    assert_allclose(plate, (0, 0, 40, 60))
    assert_allclose(letters[4], (12, 39, 18, 51), atol=1e-4)
    shapes = shapes_of(f'<g fill="lime" stroke="lime" color="blue">{body}</g>')
    assert [shape.stroke for shape in shapes] == [None] * 3
    assert_allclose([shape.fill for shape in shapes], [(1, 0, 0, 1), (0, 0, 1, 1), (0, 0, 1, 1)])


def test_an_empty_label_draws_nothing():
    assert not shapes_of(mermaid("") + drawio("") + "<foreignObject/>")


def test_a_label_is_clipped_only_if_it_overflows():
    body = '<foreignObject width="{}" height="30"><div>aaa</div></foreignObject>'
    assert len(shapes_of(body.format(30))) == 1
    with pytest.warns(UserWarning, match="clip"):
        shapes_of(body.format(25))


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("<table><tr><td>a</td></tr></table>", "the element table"),
        ('<img src="a.png"/>', "the element img"),
        ('<div style="position:absolute">a</div>', "position: absolute"),
        ('<div style="float:right">a</div>', "float: right"),
        ('<div style="display:grid">a</div>', "display: grid"),
        ('<div style="display:flex"><b>a</b><b>b</b></div>', "several items"),
        ('<div style="transform:rotate(9deg)">a</div>', "a transform"),
        pytest.param("<br/>" * 40_000, "over 40,000 elements", id="too large"),
    ],
)
def test_any_other_content_is_named_and_a_switch_falls_back(content, named):
    body = f'<switch>{foreign(content)}<text x="7">a</text></switch>'
    with pytest.warns(UserWarning, match=f"foreignObject.*{named}"):
        assert_allclose(origins_of(body, strict=False), [(7, 0)], atol=1e-4)


def test_a_style_that_is_left_out_is_named():
    with pytest.warns(UserWarning, match="text-shadow in a foreignObject"):
        assert len(origins_of(drawio('<b style="text-shadow:1px 1px red">a</b>'), strict=False))


NUMBERS = "0 -1 3 1e9 -1e9 1e-30 1e999 50% 2em 0.5 auto none inherit calc(1px+) 1,2,3 90deg".split()
ATTRIBUTES = """x y dx dy rotate textLength startOffset font-size letter-spacing word-spacing
    kerning baseline-shift font-size-adjust font-weight glyph-orientation-vertical""".split()
PROPERTIES = """margin padding width height max-width min-height line-height text-indent font-size
    vertical-align border-width text-decoration-thickness opacity letter-spacing font""".split()
CHOICES = [
    'lengthAdjust="spacingAndGlyphs"', 'side="right"', 'writing-mode="tb"', 'direction="rtl"',
    'unicode-bidi="isolate-override"', 'text-decoration="underline overline"', 'text-anchor="end"',
    'dominant-baseline="middle"', 'font-variant="small-caps"', 'xml:space="preserve"',
    'path="M0 0z"', 'path="M0 0C9 9 0 0 1e9 0"', 'xml:lang="é"', 'font-family=",\'"',
]  # fmt: skip
STYLES = """display:flex display:table display:table-cell display:inline-block display:inline
    display:list-item white-space:pre white-space:break-spaces overflow:hidden border-style:solid
    overflow-wrap:anywhere direction:rtl background-color:currentcolor align-items:
    flex-direction:column text-decoration:underline font-style:oblique""".split()
WORDS = "| |a b|אב 12|日本|\u0301|\n|\u200d|\u202e|a-b\t|\u2029|ß".split("|")


def random_content(rng, tags, depth=3):
    parts = [rng.choice(WORDS)]
    for _ in range(rng.randrange(3) if depth else 0):
        given = [f'{name}="{rng.choice(NUMBERS)}"' for name in rng.sample(ATTRIBUTES, 2)]
        style = [f"{name}:{rng.choice(NUMBERS)}" for name in rng.sample(PROPERTIES, 2)]
        tag, style = rng.choice(tags), ";".join(style + rng.sample(STYLES, 2))
        inner, choice = random_content(rng, tags, depth - 1), rng.choice(CHOICES)
        parts += f'<{tag} href="#p" {choice} {" ".join(given)} style="{style}">{inner}</{tag}>'
        parts += rng.choice(WORDS)
    return "".join(parts)


def random_file(rng, fonts):
    spans = random_content(rng, ["tspan", "textPath", "tref", "a"])
    html = random_content(rng, ["div", "span", "p", "br", "b", "ul", "li", "sup"])
    body = f'<path id="p" d="M0 0Q50 50 99 0">a</path><text {rng.choice(CHOICES)}>{spans}</text>'
    data = bytearray(rng.choice(fonts))
    for _ in range(rng.choice([1, 3, 30])):
        data[rng.randrange(len(data))] = rng.choice([0, 255, rng.randrange(256)])
    return page(body + drawio(html) + rng.choice(LABELS), rng.choice([BLOCK, font_face(data)]))


def test_random_text_labels_and_damaged_fonts_load_or_are_refused():
    fonts, loaded = [data_of(builder(), flavor) for flavor in (None, "woff", "woff2")], 0
    for seed in range(60):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", UserWarning)
            try:
                picture = raster.load_svg(random_file(random.Random(seed), fonts))
            except ValueError as error:
                assert str(error).startswith("cannot load"), seed
                continue
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(picture)), seed
        loaded += 1
    assert loaded > 50
