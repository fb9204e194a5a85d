"""Seams between tiles and at clips, transforms of paints, cut miters, and absurd dashes."""

import itertools
import re

import numpy as np
import pytest
from svg_oracle import drawn, svg

from arraygfx import raster
from arraygfx.raster._svg.bounds import bounds_of

SIZE = 'width="64" height="64"'
BLUE = '<rect width="7.5" height="7.5" fill="blue"/>'
RED = '<rect width="7.5" height="7.5" fill="red"/>'
# Each of these paints all of its tile red.
CONTENTS = {
    "exact": RED,
    "overflowing": '<rect x="-3" y="-3" width="20" height="20" fill="red"/>',
    "layered": f'<g id="both" transform="scale(1)">{BLUE}{RED}</g>',
    "exact, under an overflowing dot": RED + '<circle cx="4" cy="4" r="4.5" fill="red"/>',
    "under a line": BLUE + '<path d="M0 3.75H7.5" stroke="red" stroke-width="7.5"/>',
    "a curve": '<path d="M0 4C2 4 5 4.1 7.5 4.1" stroke="red" stroke-width="12"/>',
}


def patterned(content, transform="", shape='x="8" y="8" width="48" height="48"'):
    tile = f'width="7.5" height="7.5" patternUnits="userSpaceOnUse" patternTransform="{transform}"'
    return svg(f'<pattern id="p" {tile}>{content}</pattern><rect {shape} fill="url(#p)"/>', SIZE)


@pytest.mark.parametrize(
    ("content", "transform"),
    [*itertools.product(CONTENTS, ["", "rotate(25) scale(1.3 .8)"]), ("layered", "scale(.05)")],
)
def test_tiles_leave_no_seam(content, transform):
    """The smallest are drawn as a bitmap."""
    image = drawn(patterned(CONTENTS[content], transform))
    assert np.abs(image[8:56, 8:56] - (1, 0, 0, 1)).max() < 2e-3


def test_translucent_tiles_add_up_to_their_own_alpha():
    image = drawn(patterned(2 * RED.replace("/>", ' fill-opacity=".5"/>'), "rotate(10)"))
    np.testing.assert_allclose(image[8:56, 8:56, 3], 0.75, atol=2e-3)


def test_a_shape_whose_edge_is_that_of_its_tiles_keeps_its_coverage():
    image = drawn(patterned(RED, shape='x="7.5" y="7.5" width="30" height="30"'))
    np.testing.assert_allclose(image[20, 6:9, 3], [0, 0.5, 1], atol=1e-3)


def test_viewports_and_markers_clip_only_what_overflows():
    inner = '<svg x="2.5" y="2" width="7.5" height="5">' + RED + "</svg>"
    marker = f'<marker id="m" markerWidth="7.5" markerHeight="5">{RED}</marker>'
    image = drawn(svg(inner + marker + '<path d="M0 0 2.5 12" marker-end="url(#m)"/>', SIZE))
    for top in (2, 12):
        np.testing.assert_allclose(image[top + 2, 1:4, 0], [0, 0.5, 1], atol=1e-3)
        np.testing.assert_allclose(image[top + 4 : top + 6, 5, 0], [1, 0], atol=1e-3)


def test_the_bounds_of_a_stroke_are_those_of_its_pixels():
    rng = np.random.default_rng(0)
    for cap, join in itertools.product(("butt", "round", "square"), ("miter", "round", "bevel")):
        points = " ".join(map(str, rng.uniform(16, 48, 14)))
        points = re.sub(r"^((?:\S+ ){8})", r"\1C", points)  # three lines, and a cubic
        style = f'stroke-width="6" stroke-linecap="{cap}" stroke-linejoin="{join}"'
        picture = raster.load_svg(svg(f'<path d="M{points}" fill="none" stroke="red" {style}/>'))
        seen = np.argwhere(np.asarray(raster.render(picture, 64, 64))[..., 3].T > 1e-3)
        low, high = bounds_of(picture)
        np.testing.assert_allclose([low, high], [seen.min(0) + 0.5, seen.max(0) + 0.5], atol=0.75)


@pytest.mark.parametrize(
    "server",
    [
        '<linearGradient id="p" gradientUnits="userSpaceOnUse" {}>'
        '<stop/><stop offset="1" stop-color="red"/></linearGradient>',
        '<pattern id="p" width="16" height="16" patternUnits="userSpaceOnUse" {}>'
        f"{RED}</pattern>",
    ],
)
def test_a_paint_turns_about_its_transform_origin(server):
    name = "patternTransform" if "pattern" in server else "gradientTransform"
    about, plain = (
        drawn(svg(server.format(given) + '<rect width="64" height="64" fill="url(#p)"/>', SIZE))
        for given in (
            f'{name}="rotate(30)" transform-origin="25% 20"',
            f'{name}="rotate(30 16 20)"',
        )
    )
    np.testing.assert_allclose(about, plain, atol=1e-3)


@pytest.mark.parametrize(
    ("data", "area"),
    [
        ("M10 10H40V40", 8 * 60 - (4 * 2**0.5 - 4.8) ** 2),  # less the tip's triangle
        ("M40 40V10H10", 8 * 60 - (4 * 2**0.5 - 4.8) ** 2),
        ("M10 20H40H20", 8 * (30 + 4.8)),  # a reversal runs on to the limit
    ],
)
def test_a_miter_is_clipped_at_its_limit(data, area):
    style = 'stroke-width="8" stroke-linejoin="miter-clip" stroke-miterlimit="1.2"'
    line = f'<path d="{data}" fill="none" stroke="red" stroke-opacity=".5" {style}/>'
    alpha = drawn(svg(line, SIZE), strict=True)[..., 3]
    assert alpha.sum() == pytest.approx(area / 2, abs=0.02)


def test_a_marker_keeps_a_shape_that_was_open_when_it_was_first_drawn():
    body = """<defs><path id="v" d="M0 0H2V2H0Z" marker-end="url(#b)"/></defs>
        <marker id="a"><use href="#v"/></marker><marker id="b"><use href="#v"/></marker>
        <path d="M9 9H20" marker-start="url(#a)" marker-end="url(#b)"/>"""
    np.testing.assert_allclose(drawn(svg(body, SIZE))[9, [9, 20], 3], 1, atol=1e-3)


def dashed(dash, width=4):
    style = f'fill="none" stroke="red" stroke-width="{width}" stroke-dasharray="{dash}"'
    return f'<path d="M-900 32C-300 32 300 32 900 32" {style}/>'


def test_too_many_fine_dashes_are_drawn_as_their_average():
    alpha = drawn(svg(dashed(".2 .6", 1000) * 4, SIZE))[..., 3]
    np.testing.assert_allclose(alpha, 1 - 0.75**4, atol=1e-3)


def test_too_many_coarse_dashes_are_refused():
    raster.load_svg(svg(dashed(1) * 20, SIZE))
    with pytest.raises(ValueError, match=r"cannot load.*400,000 dashes"):
        raster.load_svg(svg(dashed(1) * 200, SIZE))
    marked = f'<marker id="m">{dashed(1)}</marker><path d="M{"0 0 " * 300}" marker-mid="url(#m)"/>'
    with pytest.raises(ValueError, match=r"cannot load.*limit"):
        raster.load_svg(svg(marked, SIZE))
