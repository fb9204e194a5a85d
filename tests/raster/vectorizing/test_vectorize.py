"""Each image is drawn from known shapes, which the result is then compared with."""

import io
from pathlib import Path

import matplotlib.colors
import numpy as np
import PIL.Image
import pytest
import resvg_py
import shapely
from scipy import ndimage

import arraygfx as ag
from arraygfx import raster
from arraygfx.raster._vectorizing.regions import segmentation

FONT = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans-Bold.ttf")
RED, NAVY, GOLD, WHITE = "#e4572e", "#17255a", "#ffc914", "#ffffff"


def draw(*pictures, size=(48, 48), zoom=1, background=None):
    """In 8 bits, as a file has it. On a layer, it shares the vectorizer's compiled code."""
    picture, size = raster.group(*pictures, opacity=1).scale(zoom), np.multiply(size, zoom).tolist()
    image = raster.render(picture, *size, background=background, tolerance=0.01)
    return np.round(np.asarray(image) * 255) / 255


def by_resvg(picture, tmp_path, size=(48, 48)):
    raster.save_svg(tmp_path / "a.svg", picture, *size)
    png = resvg_py.svg_to_bytes(svg_path=str(tmp_path / "a.svg"))
    return np.asarray(PIL.Image.open(io.BytesIO(bytes(png))).convert("RGBA"))


def colors_of(picture):
    levels = (np.round(np.asarray(fill.paint) * 255).astype(int) for fill in picture.pictures)
    return [
        "#{:02x}{:02x}{:02x}".format(*rgba) + f"{rgba[3]:02x}" * int(rgba[3] < 255)
        for rgba in levels
    ]


def segment_count(picture):
    return sum(len(fill.path.degrees) for fill in picture.pictures)


def is_simple(path):
    rings = [np.asarray(contour.subdivide(32).curves[:, 0]) for contour in path.contours]
    return shapely.MultiLineString([np.r_[ring, ring[:1]] for ring in rings]).is_simple


def square(degrees, side=24, center=23.3 + 24.6j):
    corners = center + side / 2**0.5 * np.exp(1j * np.radians(degrees + 45 + 90 * np.arange(4)))
    return np.c_[corners.real, corners.imag]


def distance(points, expected):
    return np.linalg.norm(np.asarray(points)[:, None] - expected, axis=-1).min(0).max()


def badge():
    wedge = raster.polygon([(9, 40), (24, 20), (41, 43)])
    return raster.fill(raster.circle((24, 21), 15), RED), raster.fill(wedge, NAVY)


def as_jpeg(image):
    data = io.BytesIO()
    PIL.Image.fromarray(np.uint8(image[..., :3] * 255)).save(data, "JPEG", quality=75)
    return np.asarray(PIL.Image.open(data))


@pytest.mark.parametrize("degrees", [0, 2, 17, 30, 45, 71])
def test_a_square_is_four_lines(degrees):
    (fill,) = raster.vectorize(draw(raster.fill(raster.polygon(square(degrees)), RED))).pictures
    assert fill.path.degrees == (1, 1, 1, 1)
    assert distance(fill.path.points, square(degrees)) < 0.02


def test_a_circle_has_a_joint_at_each_extreme():
    (fill,) = raster.vectorize(draw(raster.fill(raster.circle((20.3, 25.6), 13.2)))).pictures
    extremes = np.array([20.3, 25.6]) + 13.2 * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
    assert fill.path.degrees == (3, 3, 3, 3)
    assert distance(fill.path.curves[:, 0], extremes) < 0.03


def test_a_rounded_rectangle_has_level_lines_and_smooth_joints():
    image = draw(raster.fill(raster.rect(4.3, 6.6, 56, 34, radius=8)), size=(64, 48))
    (fill,) = raster.vectorize(image).pictures
    assert sorted(fill.path.degrees) == [1] * 4 + [3] * 4
    legs = np.diff(np.asarray(fill.path.curves) @ [1, 1j], axis=1)
    assert np.abs(np.angle(legs[:, 0] / np.roll(legs[:, -1], 1))).max() < 0.01
    lines = legs[np.equal(fill.path.degrees, 1)].sum(1)
    assert np.minimum(np.abs(lines.real), np.abs(lines.imag)).max() < 1e-4


def test_a_logo_has_its_colors_and_one_outline_for_each_letter_and_hole():
    plate = raster.fill(raster.rect(4, 4, 40, 40, radius=8), RED)
    initial = raster.fill(raster.text("R", FONT, 32).translate((12, 36)), WHITE)
    name = raster.fill(raster.text("Bold", FONT, 32).translate((50, 36)), NAVY)
    image = draw(plate, initial, name, size=(136, 48), background=WHITE)
    picture = raster.vectorize(image)
    found = zip(colors_of(picture), (len(x.path.contours) for x in picture.pictures), strict=True)
    letters = [(WHITE, 2), (NAVY, 3), (NAVY, 2), (NAVY, 1), (NAVY, 2)]
    assert sorted(found) == sorted([(WHITE, 1), (RED, 1), *letters])
    assert all(is_simple(fill.path) for fill in picture.pictures)
    large = draw(plate, initial, name, size=(136, 48), zoom=4, background=WHITE)
    assert ag.psnr(draw(picture, size=(136, 48), zoom=4), large) > 35


def test_no_seam_shows_in_another_renderer(tmp_path):
    turns = np.exp(1j * (0.3 + np.arange(4) * 2 * np.pi / 3))
    slices = 24 + 24j + np.c_[np.zeros(3), 20 * turns[:-1], 20 * turns[1:]]
    fills = raster.fill(raster.polygon(np.dstack([slices.real, slices.imag])), [RED, NAVY, GOLD])
    image = draw(raster.group(fills, disjoint=True))
    picture = raster.vectorize(image)
    assert sorted(colors_of(picture)) == sorted([RED, NAVY, GOLD])
    is_inside = ndimage.minimum_filter(image[..., 3], 3) == 1
    assert by_resvg(fills, tmp_path)[is_inside, 3].min() < 210  # as shared edges do
    assert by_resvg(picture, tmp_path)[is_inside, 3].min() > 240


def test_a_shape_in_front_keeps_its_whole_outline():
    behind, disc = raster.rect(22, 16, 20, 14), raster.circle((18, 24), 14)
    picture = raster.vectorize(draw(raster.fill(behind, NAVY), raster.fill(disc, RED)))
    assert colors_of(picture) == [NAVY, RED]
    assert picture.pictures[1].path.area == pytest.approx(np.pi * 14**2, rel=0.005)


def test_transparency_is_kept():
    ring = raster.compound(raster.circle((16, 24), 12), raster.circle((16, 24), 6).reverse())
    image = draw(
        raster.fill(ring, NAVY), raster.fill(raster.rect(22, 10.5, 20, 26), (1, 0, 0, 0.4))
    )
    picture = raster.vectorize(image)
    assert "#ff000066" in colors_of(picture)
    assert draw(picture)[24, 16, 3] == 0
    assert ag.psnr(draw(picture), image) > 38


def test_a_line_thinner_than_a_pixel_stays_whole():
    line = raster.stroke(raster.line((6, 8), (40, 30)), NAVY, width=0.7)
    image = draw(line, raster.fill(raster.rect(4, 36, 10, 8), NAVY), background=WHITE)
    picture = raster.vectorize(image)
    assert colors_of(picture) == [WHITE, NAVY, NAVY]
    areas = sorted(float(fill.path.area) for fill in picture.pictures)
    assert areas[0] == pytest.approx(0.7 * np.hypot(34, 22), rel=0.05)


@pytest.mark.parametrize(
    "paint",
    [
        ag.linear_gradient((10, 4), (36, 44), [GOLD, RED]),
        ag.radial_gradient((20, 22), 30, [WHITE, GOLD, NAVY]),
    ],
)
def test_a_gradient_is_found(paint):
    image = draw(raster.fill(raster.circle((24, 24), 20), paint))
    (fill,) = raster.vectorize(image).pictures
    assert type(fill.paint) is type(paint)
    assert ag.psnr(draw(fill), image) > 45
    assert len(set(colors_of(raster.vectorize(image, gradients=False)))) > 3


@pytest.mark.parametrize("x", [28.2, 28.5])
def test_a_gradient_that_starts_from_its_neighbors_color_is_kept(x):
    paint = ag.linear_gradient((x + 4, 0), (48, 0), [NAVY, RED])
    left, right = raster.rect(0, 8, x, 32), raster.rect(x, 8, 48 - x, 32)
    image = draw(raster.fill(left, NAVY), raster.fill(right, paint), background=WHITE)
    error = draw(raster.vectorize(image)) - image
    assert np.abs(error[10:38, 31:]).max() < 0.03


def test_two_close_colors_are_no_gradient():
    halves = raster.fill(raster.rect([0, 24], 0, 24, 48), ["#808080", "#848484"])
    assert sorted(colors_of(raster.vectorize(draw(halves)))) == ["#808080", "#848484"]


@pytest.mark.parametrize(
    "damage",
    [
        as_jpeg,
        lambda image: ndimage.gaussian_filter(image, 1.5, axes=(0, 1)),
        lambda image: image[..., :3] + np.random.default_rng(0).normal(0, 0.02, (144, 144, 3)),
    ],
    ids=["jpeg", "blur", "noise"],
)
def test_damage_adds_no_colors(damage):
    image = draw(*badge(), zoom=3, background=WHITE)
    picture = raster.vectorize(damage(image))
    assert len(picture.pictures) == 3 and segment_count(picture) < 20
    assert ag.psnr(draw(picture, size=(144, 144)), image) > 38


def test_a_staircase_is_a_line():
    corners = square(20, side=30)
    picture = raster.vectorize(draw(raster.fill(raster.polygon(corners)))[..., 3] < 0.5)
    assert picture.pictures[1].path.degrees == (1, 1, 1, 1)
    assert distance(picture.pictures[1].path.points, corners) < 0.4


@pytest.mark.parametrize(("colors", "block", "tolerance"), [(2, 1, None), (5, 3, None), (5, 1, 0)])
def test_pixel_art_keeps_its_squares(colors, block, tolerance):
    random = np.random.default_rng(0)
    image = random.integers(0, 256, (colors, 3), np.uint8)[random.integers(0, colors, (9, 9))]
    picture = raster.vectorize(image.repeat(block, 0).repeat(block, 1), tolerance=tolerance)
    drawn = draw(picture.scale(4 / block), size=(36, 36))[..., :3]
    np.testing.assert_allclose(drawn, image.repeat(4, 0).repeat(4, 1) / 255, atol=0.03)
    assert all(set(x.path.degrees) == {1} and is_simple(x.path) for x in picture.pictures)


def test_straight_alpha_is_recognized():
    image = draw(raster.fill(raster.polygon(square(20)), RED))
    image[..., :3] = matplotlib.colors.to_rgb(RED)
    with pytest.warns(UserWarning, match="taken as straight"):
        assert colors_of(raster.vectorize(image)) == [RED]


def test_a_listed_color_keeps_a_regions_alpha():
    image = draw(raster.fill(raster.circle((24, 24), 9), (0.9, 0, 0.1, 0.4)))
    assert colors_of(raster.vectorize(image, colors=["red", "black"])) == ["#ff000066"]


def test_a_wide_tolerance_leaves_a_square_its_corners():
    (fill,) = raster.vectorize(draw(raster.fill(raster.polygon(square(20)))), tolerance=3).pictures
    assert fill.path.degrees == (1, 1, 1, 1)


def test_colors_may_be_a_number_or_a_list():
    spot = raster.fill(raster.circle((24, 12), 4), "#d04020")
    image = draw(*badge(), spot)
    assert len(set(colors_of(raster.vectorize(image, colors=9)))) == 3
    assert colors_of(raster.vectorize(image, colors=2)) == [RED, NAVY]
    picture = raster.vectorize(image, colors=["black", "lime", "red"])
    assert colors_of(picture) == ["#ff0000", "#000000"]
    assert picture.pictures[1].path.area == pytest.approx(float(badge()[1].path.area), rel=0.01)


def test_options_trade_detail_for_size():
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    wavy = 24 + (16 + 0.6 * np.sin(9 * angles))[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    image = draw(raster.fill(raster.polygon(wavy)), raster.fill(raster.circle((4, 4), 2)))
    fine, coarse = raster.vectorize(image), raster.vectorize(image, tolerance=1, min_area=20)
    assert (len(fine.pictures), len(coarse.pictures)) == (2, 1)
    assert segment_count(coarse) <= 4 < 9 <= len(fine.pictures[0].path.degrees)


@pytest.mark.parametrize("seed", range(8))
def test_random_drawings_come_back_with_no_path_crossing_itself(seed):
    random = np.random.default_rng(seed)
    paths = raster.bezier(random.uniform(-4, 52, (4, 9, 2)), closed=True)
    image = draw(raster.fill(paths, random.random((4, 3))), background=[None, WHITE][seed % 2])
    picture = raster.vectorize(image)
    assert all(is_simple(fill.path) for fill in picture.pictures)
    assert ag.psnr(draw(picture), image) > 30


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (np.zeros((5, 7, 4)), []),
        (np.ones((1, 1, 3)), [WHITE]),
        (np.full((1, 9), 0.2), ["#333333"]),
        (np.full((6, 4), 0x8080, np.uint16), ["#808080"]),
        (np.full((6, 4, 4), (0.4, 0, 0, 0.4)), ["#ff000066"]),
    ],
)
def test_a_plain_image_is_a_rectangle_or_nothing(image, expected, tmp_path):
    picture = raster.vectorize(image)
    assert colors_of(picture) == expected
    assert [fill.path.area for fill in picture.pictures] == [np.prod(image.shape[:2])] * len(
        expected
    )
    assert by_resvg(picture, tmp_path, image.shape[1::-1]).shape[:2] == image.shape[:2]


def test_noise_keeps_to_the_limits_and_suggests_trace(monkeypatch):
    image = np.random.default_rng(0).random((40, 40, 3))
    # As an item of the module's dictionary, since no compiled code depends on it.
    monkeypatch.setitem(vars(segmentation), "MAX_PHOTOGRAPH_REGIONS", 10)
    monkeypatch.setitem(vars(segmentation), "MAX_EDGE_PIXELS", 1000)
    with pytest.warns(UserWarning, match="raster.trace"):
        picture = raster.vectorize(image)
    assert len(picture.pictures) <= 10
    np.testing.assert_allclose(picture.pictures[0].path.bounds, [(0, 0), (40, 40)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image": np.full((4, 4), np.nan)}, "image must be finite"),
        ({"colors": 0}, "colors must be at least 1"),
        ({"colors": "red"}, "colors must be a number, or a list"),
        ({"colors": ["red", "reddish"]}, "reddish"),
        ({"tolerance": -1}, "tolerance must be finite, and 0 or more"),
        ({"image": np.random.default_rng(0).random((20, 20, 3)), "tolerance": 0}, "at most 255"),
        ({"min_area": np.inf}, "min_area must be finite"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        raster.vectorize(**{"image": np.ones((4, 4))} | options)
