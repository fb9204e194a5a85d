"""Each use of CSS is compared with the plain SVG that it stands for, as Chromium confirms."""

import io
import random
import re
from pathlib import PurePosixPath, PureWindowsPath

import jax
import numpy as np
import pytest
from svg_oracle import svg

from arraygfx import raster
from arraygfx.raster._svg.source import local_path

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ROOT = 'width="40" height="30" font-size="10"'


def box(attributes="", sheet=""):
    return f'<style>{sheet}</style><rect id="i" class="a" width="20" height="10" {attributes}/>'


def styled(declarations):
    return box(f'style="{declarations}"')


def under(rule):
    return box(sheet=f"{rule} {{ rect {{ fill: lime }} }}")


def moved(transform):
    return box(f'transform="{transform}"')


BLACK, LIME = box(), box('fill="lime"')
SAME = [
    # Variables
    (box('fill="var(--Ink)"', ":root { --Ink: lime; --ink: red }"), LIME),
    (styled("fill: var(--no, var(--nor, lime))"), LIME),
    (styled("--g: 255; fill: rgb(0 var(--g) 0)"), LIME),
    (styled("--a: var(--b); --b: var(--a, red); fill: var(--b, lime)"), LIME),
    (styled("--a: lime !important; --a: red; fill: var(--a)"), LIME),
    (styled("--a: initial; fill: var(--a, lime)"), LIME),
    (f'<g style="--a: lime; --b: var(--a)">{styled("--a: red; fill: var(--b)")}</g>', LIME),
    (f'<g fill="lime">{styled("--a: 3px; fill: red; fill: var(--a)")}</g>', LIME),
    (f'<g fill="lime">{styled("fill: red; fill: var(--no)")}</g>', LIME),
    (styled("--a: 5; x: var(--a)px"), BLACK),
    (styled("--f: 4px serif; font-size: 9px; font: var(--f); x: 1em"), box('x="4"')),
    # Formulas and units
    (box('x="calc(50% - 2 * (3px + 1px))"'), box('x="12"')),
    (styled("x: min(25%, 2em); y: clamp(1px, 50%, 0.5em)"), box('x="10" y="5"')),
    (styled("x: calc(8px * cos(60deg)); opacity: calc(1 / 4)"), box('x="4" opacity=".25"')),
    (styled("x: 3px; x: calc(1px + 2deg)"), box('x="3"')),
    (box('x="10vw" y="10vmin"'), box('x="4" y="3"')),
    (box('x="1rem" font-size="3" style="y: calc(1rem + 1em)"'), box('x="10" y="13"')),
    (styled("font-size: calc(50% + 1em); x: 1em"), box('x="15"')),
    (styled("stroke: red; stroke-width: calc(1em - 8px)"), box('stroke="red" stroke-width="2"')),
    # Colours
    (styled("fill: light-dark(lime, red)"), LIME),
    (styled("fill: light-dark(lime, red); color-scheme: light dark"), LIME),
    (styled("fill: light-dark(red, lime); color-scheme: dark"), LIME),
    (styled("fill: oklch(0.86644 0.29483 142.495)"), LIME),
    (styled("fill: lab(87.8185 -79.271 80.9946)"), LIME),
    (styled("fill: color(display-p3 0.4584 0.98526 0.29829)"), LIME),
    (styled("fill: color(srgb-linear 0.21586 0 0)"), box('fill="maroon"')),
    (styled("fill: color-mix(in srgb, red 20%, blue)"), box('fill="#3300cc"')),
    (styled("fill: color-mix(in srgb, lime 40%, transparent)"), box('fill="#00ff0066"')),
    (styled("fill: color-mix(in oklab, white, black)"), box('fill="rgb(99.1 99.1 99.1)"')),
    (styled("fill: color-mix(in oklch, red, blue)"), box('fill="rgb(186 0 194)"')),
    (
        styled("fill: rgb(0 100% 0); stroke: rgb(1 2 3 / none)"),
        box('fill="lime" stroke="#01020300"'),
    ),
    (box('fill="ButtonFace"'), box('fill="#efefef"')),
    (box('fill="currentColor"', "svg { color-scheme: dark }"), box('fill="white"')),
    (box('fill="rgb(0, 300,51)"'), box('fill="#0f3"')),
    # At-rules and selectors
    (under("@media screen and (min-width: 40px) and (orientation: landscape)"), LIME),
    (under("@media print, (20px &lt; height &lt;= 2em)"), LIME),
    (under("@media not ((prefers-color-scheme: dark) or (aspect-ratio: 1/1))"), LIME),
    (under("@media not screen and (max-width: 39px)"), LIME),
    (under("@media print"), BLACK),
    (under("@media (prefers-color-scheme: dark)"), BLACK),
    (under("@supports (fill: red) and (not (fill: 3px))"), LIME),
    (f'<style media="(width > 50px)">rect {{ fill: red }}</style>{BLACK}', BLACK),
    (box(sheet="@layer b, a; @layer a { * { fill: lime } } @layer b { #i { fill: red } }"), LIME),
    (box(sheet="* { fill: lime } @layer { #i { fill: red } }"), LIME),
    (box(sheet="@layer { * { fill: lime !important } } #i { fill: red !important }"), LIME),
    (box(sheet="svg { > .a { fill: red; &amp;#i { @media screen { fill: lime } } } }"), LIME),
    (box(sheet="svg .a { fill: lime } .a { fill: red } rect:hover { fill: red }"), LIME),
    (box(sheet="@namespace s url(http://www.w3.org/2000/svg); s|rect { fill: lime }"), LIME),
    # Geometry
    (
        '<rect width="1" style="x: 2px; width: 50%; height: 9px; rx: 3px"/>',
        '<rect x="2" width="20" height="9" rx="3"/>',
    ),
    ('<circle r="1" style="cx: 9px; cy: 50%; r: 5px"/>', '<circle cx="9" cy="15" r="5"/>'),
    ("<path d='M0 0h1v1' style='d: path(\"M0 0h9v9z\")'/>", '<path d="M0 0h9v9z"/>'),
    (
        '<path d="M0 9h30" stroke="red" pathLength="10" stroke-dasharray="1 2"/>',
        '<path d="M0 9h30" stroke="red" stroke-dasharray="3 6"/>',
    ),
    (f'{BLACK}<use href="#i" style="x: 9px"/>', f'{BLACK}<use href="#i" x="9"/>'),
    (f'<g style="display: contents; opacity: .2" fill="lime">{BLACK}</g>', LIME),
    # Transforms
    (box('transform="scale(2)" style="Transform: NONE"'), BLACK),
    (moved("translate(25%)"), BLACK),
    (styled("transform: translate(25%, 1em)"), moved("translate(10 10)")),
    (styled("transform: translateY(50%); transform-box: fill-box"), moved("translate(0 5)")),
    (styled("transform: translate3d(1px, 2px, 0) scale3d(2, 1, 1)"), moved("matrix(2 0 0 1 1 2)")),
    (
        styled("transform: rotateY(180deg); transform-origin: center"),
        moved("matrix(-1 0 0 1 40 0)"),
    ),
    (
        styled("scale: 50% 1; rotate: 30deg; translate: 9px; transform: skewX(9deg)"),
        moved("translate(9) rotate(30) scale(.5 1) skewX(9)"),
    ),
    (
        styled("rotate: z 1rad; transform-origin: calc(50% - 9px) top"),
        moved("rotate(57.2958 11 0)"),
    ),
    # What a browser leaves out too, or what changes nothing
    (box('fill="#12" stroke-linecap="null" opacity="NaN" transform="translate(NaN)"'), BLACK),
    (styled("fill: rgb(1, 2); cursor: pointer; -inkscape-stroke: hairline; padding: 1px"), BLACK),
    (styled("offset-path: none; shape-rendering: geometricPrecision; text-emphasis: dot"), BLACK),
    (styled("fill: light blue; paint-order: stroke stroke; x: 1 px"), BLACK),
    (styled("fill: paint(stars); fill: lime"), LIME),
    (f'<g style="fill: paint(stars)">{LIME}</g>', LIME),
    (box(sheet=".b { offset-path: ray(0deg) } @container (width > 0) { .b { fill: red } }"), BLACK),
    (f'{BLACK}<g style="zest: 1"/><path display="none" style="zest: 1"/><blink/>', BLACK),
]
CLIPS = {
    "circle()": '<circle cx="10" cy="5" r="5"/>',
    "ellipse(25% 2px at right 4px)": '<ellipse cx="20" cy="4" rx="5" ry="2"/>',
    "inset(1px 10% round 2px)": '<rect x="2" y="1" width="16" height="8" rx="2"/>',
    "xywh(1px 2px 25% 4px) view-box": '<rect x="1" y="2" width="10" height="4"/>',
    "polygon(0 0, 100% 0, 50% 100%)": '<path d="M0 0H20L10 10z"/>',
    "path('M0 0h9v9z')": '<path d="M0 0h9v9z"/>',
}


def loaded(body, **options):
    return raster.load_svg(svg(body, ROOT), **options)


@pytest.mark.parametrize(("body", "plain"), SAME)
def test_css_loads_as_the_plain_svg_that_it_stands_for(body, plain):
    ours, expected = (jax.tree.leaves(loaded(x, strict=True)) for x in (body, plain))
    assert expected
    for leaf, wanted in zip(ours, expected, strict=True):
        np.testing.assert_allclose(leaf, wanted, atol=0.5 / 255)


@pytest.mark.parametrize(("shape", "element"), CLIPS.items())
def test_a_basic_shape_clips_as_its_element_does(shape, element):
    plain = f'<clipPath id="c">{element}</clipPath>' + box('clip-path="url(#c)"')
    ours, expected = (
        raster.render(loaded(x), 40, 30) for x in (styled(f"clip-path: {shape}"), plain)
    )
    assert expected.sum() > 10
    np.testing.assert_allclose(ours, expected, atol=0.02)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (styled("offset-path: ray(45deg)"), "offset-path"),
        (styled("not-yet-invented: 1"), "not-yet-invented"),
        (f'<g style="backdrop-filter: blur(1px)">{BLACK}</g>', "backdrop-filter"),
        (styled("all: initial"), "property all"),
        (styled("animation: spin 1s"), "animation"),
        (styled("fill: lime; fill: rgb(from red b g r)"), "rgb(from"),
        (styled("--a: paint(stars); fill: var(--a)"), "paint(stars)"),
        (styled("transform: rotateX(30deg)"), "rotateX"),
        (styled("mask: linear-gradient(red, transparent)"), "linear-gradient"),
        (styled("mask: url(#a), url(#b)"), "of mask"),
        (styled("clip-path: shape(from 0 0, line to 9px 9px)"), "shape("),
        (box('x="2cqw"'), "2cqw"),
        (box(sheet="svg { background: url(a.png) }"), "background-image"),
        (under("@container (width > 0)"), "@container"),
        (under("@media (shininess: high)"), "shininess"),
        (box(sheet="@property --a { initial-value: red }"), "@property"),
        (box(sheet="rect:dir(ltr) { fill: red }"), ":dir"),
        ('<meshgradient id="m"/>' + box('fill="url(#m)"'), "meshgradient"),
    ],
)
def test_what_is_not_understood_gives_one_warning_or_an_error(body, named):
    with pytest.warns(UserWarning) as caught:
        loaded(body * 2)
    assert [named in str(warning.message) for warning in caught] == [True]
    with pytest.raises(ValueError, match=re.escape(named)):
        loaded(body, strict=True)


def test_media_queries_see_the_canvas_unless_the_file_has_its_own_size():
    def green(root, width):
        picture = raster.load_svg(svg(under("@media (width > 99px)"), root), width)
        return picture.shapes()[0].fill[1]

    assert [green('viewBox="0 0 40 30"', width) for width in (None, 100)] == [0, 1]
    assert green(ROOT, 100) == 0


def test_sheets_are_imported_from_within_the_folder(tmp_path):
    (site := tmp_path / "site" / "css").mkdir(parents=True)
    (site / "a.css").write_text('@import "b.css"; rect { fill: var(--ink) }')
    (site / "b.css").write_text("@import url(../css/a.css); * { --ink: lime }")
    (tmp_path / "private.css").write_text("rect { fill: red }")
    file, link = site.parent / "page.svg", '<?xml-stylesheet href="css/a.css"?>'
    for before, sheet in (("", '@import "css/a.css" screen;'), (link, '@import "no.css" print;')):
        file.write_text(before + svg(box(sheet=sheet)).read())
        np.testing.assert_array_equal(raster.load_svg(file).shapes()[0].fill, (0, 1, 0, 1))
    for address, cause in {
        "../private.css": "outside",
        "https://a.invalid/a.css": "network",
    }.items():
        file.write_text(svg(box(sheet=f'@import "{address}";')).read())
        with pytest.raises(ValueError, match=cause):
            raster.load_svg(file, strict=True)


def test_an_address_means_what_it_says_on_each_system():
    base, file = PureWindowsPath("D:/site"), PureWindowsPath("C:/my art/a.png")
    for address in ("file:///C:/my%20art/a.png", "file://localhost/C|/my art/a.png", str(file)):
        assert local_path(address, base) == file
    assert local_path(r"art\a.png", base) == base / "art" / "a.png"
    assert local_path("file:///C:/a.png", PurePosixPath("/site")) == PurePosixPath("/C:/a.png")
    for start in ("file://", "file:////", "//", "\\\\", "%5C%5C", "/%5C", "/%3F%3F/UNC/"):
        with pytest.raises(ValueError, match="network"):
            local_path(start + "host.invalid/share/a.png", base)


def chain(count, uses):
    return (
        ";".join(f"--v{i}: " + f"var(--v{i + 1})" * uses for i in range(count)) + f";--v{count}:1"
    )


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        (styled(chain(40, 2)), "characters"),
        (styled(chain(500, 1)), "nesting"),
        (styled(f"x: calc({'(' * 200}1px{')' * 200})"), "nesting"),
        (box(f'x="calc({"1% + " * 9000}1px)"'), "formula"),
        (box(sheet=".a" * 6000 + "{ fill: red }"), "selector"),
        (box(sheet="@media all {" * 200), "nesting"),
        (box(sheet="a {" + "&amp; &amp; &amp; &amp; {" * 15), "nested selectors"),
    ],
    ids=lambda text: text[-20:],
)
def test_css_past_a_limit_is_refused(body, limit):
    with pytest.raises(ValueError, match=f"limit of .*{limit}"):
        loaded(body)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_mutated_css_loads_or_is_refused():
    bodies = [body for body, _ in SAME] + [styled(f"clip-path: {shape}") for shape in CLIPS]
    token = re.compile(r"[\w.%#@-]+\(?|[(){},;:*/]")
    words = [*token.findall("".join(bodies)), *"1e999 -1e999px 0 infinity \\ ' [ url( !".split()]
    rng, count = random.Random(0), 0
    for _ in range(1500):
        body = rng.choice(bodies)
        for _ in range(rng.randint(1, 3)):
            values = list(re.finditer(r'(?<==")[^"]+|(?<=<style>)[^<]+', body))
            if not values:
                break
            value = rng.choices(values, [len(x[0]) ** 2 for x in values])[0]
            found = rng.choice(list(token.finditer(body, *value.span())) or [value])
            body = (
                body[: found.start()]
                + rng.choice(["", " ", *rng.sample(words, 4)])
                + body[found.end() :]
            )
        try:
            picture = raster.load_svg(io.StringIO(svg(body, ROOT).read()))
        except ValueError as error:
            assert str(error).startswith("cannot load"), body
        else:
            assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(picture)), body
            count += 1
    assert count > 1000
