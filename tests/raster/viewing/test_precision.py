"""A drawing looks the same at any scale and place, or else a warning says that it cannot."""

import io
import warnings

import jax
import numpy as np
import pytest

import arraygfx as ag
from arraygfx import raster

SIDE = 96
KINDS = ("fill", "stroke", "dashes", "gradient", "clip", "blur")
MAP = np.array([5e5, 5.4e6])
TRIANGLE = np.array([[1, 1], [9, 2], [4, 8]])


def drawing(seed, scale=1.0, at=(0, 0)):
    """Six random shapes in the square from `at` to `at + scale`, worked out in float64."""
    rng = np.random.default_rng(seed)

    def points(*shape):
        return at + scale * rng.uniform(-0.1, 1.1, (*shape, 2))

    def path():
        degree, closed = int(rng.integers(1, 4)), bool(rng.integers(2))
        return raster.bezier(points(3 * degree + 1 - closed), degree=degree, closed=closed)

    def stroke(**options):
        cap, join = rng.choice(["butt", "round", "square"]), rng.choice(["miter", "round", "bevel"])
        width = scale * rng.uniform(0.005, 0.08)
        return raster.stroke(path(), rng.random(3), width=width, cap=cap, join=join, **options)

    def shape(kind):
        if kind == "stroke":
            return stroke()
        if kind == "dashes":
            return stroke(dash=scale * rng.uniform(0.03, 0.2, 2))
        if kind == "gradient":
            colors, spread = rng.random((3, 3)), rng.choice(["pad", "repeat", "reflect"])
            linear = ag.linear_gradient(*points(2), colors, spread=spread)
            radial = ag.radial_gradient(points(), scale * 0.3, colors, spread=spread)
            return raster.fill(path(), (linear, radial)[rng.integers(2)])
        filled = raster.fill(path(), rng.random(3))
        if kind == "blur":
            return raster.drop_shadow(filled, scale * rng.uniform(-0.1, 0.1, 2), scale * 0.02)
        return raster.group(filled, clip=path()) if kind == "clip" else filled

    # Every drawing has every family of features, so that all share their programs.
    return raster.group(*(shape(kind) for kind in (*KINDS[2:], *rng.choice(KINDS[:2], 2))))


def drawn(picture, scale=1.0, at=(0, 0), draw=raster.render):
    """The image of that square, and whether it came with the warning."""
    with warnings.catch_warnings(record=True, action="always") as seen:
        image = draw(picture, SIDE, SIDE, view=(*at, *np.add(at, scale)))
    assert all("float32" in str(x.message) and x.filename == __file__ for x in seen)
    return np.asarray(image), bool(seen)


def changed(image, expected):
    return np.mean(~(np.abs(image - expected) <= 0.1).all(-1))


def variants(seed):
    """Each with the same image as `drawing(seed)`, and whether float32 surely holds it."""
    rng, own = np.random.default_rng([seed, 1]), drawing(seed)
    turn = rng.uniform(0, 2 * np.pi)
    way, scale = np.array([np.cos(turn), np.sin(turn)]), 10 ** rng.uniform(-6, 6)
    for size in (1e-6, scale, 1e6):
        yield "scaled numbers", (drawing(seed, size), size), True
    yield "scaled picture", (own.scale(scale), scale), True

    distance = 10 ** rng.uniform(2, 7)
    far, is_near = distance * way, distance * SIDE < 1e5
    yield "far numbers", (drawing(seed, scale, scale * far), scale, scale * far), is_near
    yield "far picture", (own.translate(far), 1, far), is_near
    yield "far by whole units", (own.translate(far.round()), 1, far.round()), True
    yield "far and back", (drawing(seed, 1, far).translate(-far),), is_near
    yield "far and scaled", (own.translate(far).scale(scale), scale, scale * far), is_near

    distance = 10 ** rng.uniform(2, 12)
    far = distance * way
    yield "distant part", (raster.group(own, drawing(seed + 1).translate(far)),), True
    yield "distant numbers", (raster.group(drawing(seed + 1, distance / 9, far), own),), True
    ball = raster.circle(far, 0.9 * distance)
    yield "huge part", (raster.group(own, raster.fill(ball), raster.stroke(ball)),), True
    near = raster.polygon(0.1 * TRIANGLE + 2)
    both = raster.compound(near, near.translate(far))
    yield "distant contour", (raster.group(own, raster.stroke(both, width=0.1, dash=0.1)),), True
    yield "huge clip", (raster.group(own, clip=raster.circle((0, 0), distance)),), True
    ground = raster.circle(far + 0.5, distance - 0.8)
    yield "huge part that is near", (raster.group(own, raster.fill(ground)),), distance < 300


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 43])  # the last has dashes that crowd
def test_a_drawing_is_the_same_at_any_scale_and_place_or_warns(seed):
    expected, has_warned = drawn(drawing(seed))
    assert not has_warned and expected[..., 3].mean() > 0.1
    for name, given, is_held in variants(seed):
        image, has_warned = drawn(*given)
        assert not (has_warned and is_held), name
        assert has_warned or changed(image, expected) < 0.005, name


def test_a_map_that_float32_has_rounded_warns():
    corners = TRIANGLE + 0.3
    for path in raster.polygon(MAP + corners), raster.polygon([MAP + corners] * 2):
        assert drawn(path, 10, MAP, raster.coverage)[1]
    near = raster.fill(raster.polygon(corners))
    assert drawn(near.translate(MAP + 0.2), 10, MAP)[1]  # which rounds to whole numbers
    with pytest.warns(UserWarning, match="float32 cannot hold this view"):
        raster.texture(near, SIDE, SIDE, view=(*MAP + 0.2, *MAP + 10))


def test_a_map_in_whole_metres_is_drawn_exactly_through_any_view():
    def picture(at):
        paint = ag.linear_gradient(*at + TRIANGLE[:2], ["red", "blue"])
        path = raster.polygon(at + TRIANGLE)
        line = raster.stroke(path, width=0.3, dash=(1, 1))
        return raster.group(drawing(0, 9).translate(at), raster.fill(path, paint), line)

    expected, _ = drawn(picture(0), 9.7, (0.2, 0.1))
    np.testing.assert_allclose(drawn(picture(MAP), 9.7, MAP + (0.2, 0.1))[0], expected, atol=1e-3)


def test_a_far_picture_has_the_gradient_of_a_near_one():
    def ink(picture, at):
        return raster.render(picture, SIDE, SIDE, view=(*at, *at + 8))[..., 3].sum()

    shape = raster.fill(raster.polygon(TRIANGLE + 0.3).scale(0.9)).rotate(0.1)
    near, far = (jax.grad(ink)(shape.translate(at), at) for at in (0 * MAP, MAP))
    for found, expected in zip(*map(jax.tree.leaves, (far, near)), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-2)


def test_a_huge_edge_warns_only_if_rounding_moves_it():
    level, slanted = (raster.polygon([(-1e9, 0.5 - y), (1e9, 0.5 + y), (0, 1e9)]) for y in (0, 1e8))
    image, has_warned = drawn(level, draw=raster.coverage)
    assert not has_warned and image.mean() == pytest.approx(0.5)
    assert drawn(slanted, draw=raster.coverage)[1]


def test_a_huge_gradient_warns_only_if_it_has_a_sharp_step():
    for offsets in (0, 1), (0.5, 0.5):
        paint = ag.linear_gradient((0, 0), (1, 0), ["red", "blue"], offsets=offsets)
        backdrop = raster.fill(raster.rect(-1, -1, 3, 3), paint.scale(2e5).translate(-1e5))
        assert drawn(raster.group(backdrop, drawing(0)))[1] == (offsets[0] > 0)


def svg(at, scale):
    def p(x, y, names=None):
        x, y = (at + scale * np.array([x, y])).tolist()
        return f'{names[0]}="{x}" {names[1]}="{y}"' if names else f"{x} {y}"

    return io.StringIO(f"""<svg viewBox="{p(0, 0)} {10 * scale} {10 * scale}">
    <linearGradient id="a" gradientUnits="userSpaceOnUse" {p(1, 1, ("x1", "y1"))}
      {p(3.3, 2.1, ("x2", "y2"))} spreadMethod="reflect">
      <stop stop-color="red"/><stop offset="1" stop-color="blue"/></linearGradient>
    <radialGradient id="b"><stop stop-color="gold"/><stop offset="1"/></radialGradient>
    <clipPath id="c"><circle {p(5.1, 5.2, ("cx", "cy"))} r="{4.4 * scale}"/></clipPath>
    <marker id="m" overflow="visible"><circle r="2" fill="teal"/></marker>
    <pattern id="p" width="0.25" height="0.25" viewBox="0 0 2 2"><path d="M0 0H2V2z"/></pattern>
    <filter id="f"><feGaussianBlur stdDeviation="{0.1 * scale}"/></filter>
    <path d="M{p(0.1, 1.2)} L{p(9.7, 2.3)} {p(4.2, 9.8)}z" fill="url(#a)" clip-path="url(#c)"/>
    <g transform="rotate(20 {p(7, 7)})"><circle {p(7.7, 7.1, ("cx", "cy"))} r="{1.3 * scale}"
      fill="url(#b)" filter="url(#f)"/></g>
    <g transform="translate({p(0.3, 7.3)}) scale({scale})"><path d="M0 0H2V2H0" fill="url(#p)"/></g>
    <path d="M{p(1.3, 0.6)} Q{p(9.1, 0.2)} {p(8.8, 5.3)}" fill="none" stroke="green"
      stroke-width="{0.2 * scale}" stroke-dasharray="{0.7 * scale}" marker-end="url(#m)"/></svg>""")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("at", "scale"), [(MAP + 0.123, 1), (-MAP * 100, 3), ((13.4, -52.5), 1e-6), (MAP * 9, 1e6)]
)
def test_an_svg_file_keeps_its_detail_anywhere(at, scale):
    near, far = (raster.load_svg(svg(*given), SIDE) for given in ((0, 1), (at, scale)))
    assert {x.dtype for x in jax.tree.leaves(far)} == {np.dtype("float32")}
    images = [raster.render(picture, SIDE, SIDE) for picture in (near, far)]
    np.testing.assert_allclose(*images, atol=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_a_transform_that_is_not_finite_shows_without_numpy_warning(number):
    line = raster.path("M 8 50 C 90 0 -26 0 56 50")
    for move in (lambda x: x.scale(number).scale(2, center=(0, 1)), lambda x: x.rotate(number)):
        for picture in raster.stroke(move(line)), move(raster.stroke(line)):
            assert np.isnan(raster.render(picture, SIDE, SIDE)).all()
