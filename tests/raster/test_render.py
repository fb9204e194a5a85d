import xml.etree.ElementTree as ET

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fontTools.pens.recordingPen import RecordingPen
from fontTools.svgLib.path import parse_path

import arraygfx as ag
from arraygfx import raster

W, H = 70, 50


def blobs(seed, n=12):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 70, (n, 1, 2)) + rng.uniform(-60, 60, (n, 6, 2))
    colors = rng.uniform(0, 1, (n, 4))
    colors[::2, 3] = 1
    return raster.bezier(points, closed=True), colors


def painted(path, colors, below=0.0):
    """The painter's algorithm, a whole mask at a time."""
    for points, color in zip(path.points, colors, strict=True):
        mask = np.asarray(raster.coverage(raster.bezier(points, closed=True), W, H))[..., None]
        below = mask * color[3] * np.r_[color[:3], 1] + (1 - mask * color[3]) * below
    return below


def over(source, backdrop):
    return source + (1 - source[..., 3:]) * backdrop


def nested():
    a, b, c, d = (blobs(seed) for seed in range(4))
    inner = raster.group(raster.fill(*c), opacity=0.5)
    picture = raster.group(
        raster.fill(*a),
        raster.group(raster.fill(*b), inner, opacity=0.7),
        raster.fill(d[0], d[1] / 2),
    )
    middle = 0.7 * over(0.5 * painted(*c), painted(*b))
    return picture, painted(d[0], d[1] / 2, over(middle, painted(*a)))


def test_shapes_are_painted_in_order():
    for seed in range(5):
        image = raster.render(raster.fill(*blobs(seed)), W, H, background="#336699")
        np.testing.assert_allclose(
            image, painted(*blobs(seed), np.array([0.2, 0.4, 0.6, 1])), atol=1e-4
        )


def test_a_group_fades_as_one():
    picture, expected = nested()
    np.testing.assert_allclose(raster.render(picture, W, H), expected, atol=1e-4)


@pytest.mark.slow
def test_an_accelerators_layout_gives_the_same_image_and_gradient(accelerator_layout):
    picture, _ = nested()
    weights = np.random.default_rng(0).normal(size=(H, W, 4))

    def results():
        image, pull = jax.vjp(lambda picture: raster.render(picture, W, H), picture)
        return jax.tree.leaves((image, pull(jnp.asarray(weights))))

    expected = results()
    accelerator_layout()
    for got, want in zip(results(), expected, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-4 * np.abs(want).max())


def test_more_cells_than_a_window_holds():
    # Each row of tiles alone overflows, so windows are parts of rows.
    n, rng = 600, np.random.default_rng(0)
    lefts, alpha = rng.uniform(-5, 100, n), 0.004
    image = raster.render(raster.fill(raster.rect(lefts, -3, 400, 30.5), (0, 0, 0, alpha)), 400, 40)
    x = np.arange(400)[:, None]
    masks = np.clip(x + 1 - lefts, 0, 1) - np.clip(x + 1 - lefts - 400, 0, 1)
    rows = np.clip(27.5 - np.arange(40), 0, 1)[:, None, None]
    np.testing.assert_allclose(image[..., 3], 1 - (1 - alpha * rows * masks).prod(-1), atol=1e-4)


def test_transforms_of_pictures_and_of_paths_agree():
    path, colors = blobs(0)

    def moved(x):
        x = x.scale((0.5, -0.7), center=(9, 20)).rotate(0.4, center=(30, 20)).translate((3, 12))
        return x.transform([[1, 0.2, 0], [0, 1, 4]])

    expected = raster.render(raster.fill(moved(path), colors), W, H)
    got = raster.render(moved(raster.group(raster.fill(path, colors))), W, H)
    np.testing.assert_allclose(got, expected, atol=1e-3)
    np.testing.assert_allclose(
        raster.polygon([(1, 0)]).rotate(np.pi / 2).points, [[0, 1]], atol=1e-6
    )


def test_leading_axes_of_a_transform_make_copies():
    pair = raster.group(
        raster.fill(raster.rect(0, 0, 4, 4), "red"),
        raster.fill(raster.rect(2, 0, 4, 4)),
        opacity=0.5,
    )
    offsets = [(0, 0), (3, 1), (30, 30)]
    one_by_one = raster.group(*(pair.translate(offset) for offset in offsets))
    image = raster.render(pair.translate(offsets), W, H)
    np.testing.assert_allclose(image, raster.render(one_by_one, W, H), atol=1e-6)
    np.testing.assert_allclose(image[31, 30], [0.5, 0, 0, 0.5])


@pytest.mark.parametrize(
    "picture",
    [
        raster.group(),
        raster.fill(raster.path("")),
        raster.fill(raster.path("M 3 3")),
        raster.fill(raster.polygon([])),
        raster.fill(raster.compound()),
        raster.fill(raster.polygon(np.zeros((0, 3, 2)))),
        raster.fill(raster.circle((9, 9), -3)),
        raster.fill(raster.circle([(-50, 9), (200, 9), (9, -50), (9, 200)], 20)),
    ],
)
def test_nothing_renders_as_nothing(picture):
    np.testing.assert_allclose(raster.render(picture, W, H), 0, atol=1e-6)


def test_samples_reduce_the_seam_between_two_shapes():
    halves = raster.fill(raster.rect([0, 10.5], 0, 10.5, H))
    assert raster.render(halves, W, H)[5, 10, 3] == pytest.approx(0.75)
    assert raster.render(halves, W, H, samples=2)[5, 10, 3] == pytest.approx(1)


def test_jit_and_vmap_take_pictures_and_new_values_do_not_recompile(compilations):
    pictures = [raster.fill(*blobs(seed)) for seed in range(2)]
    draw = jax.jit(lambda picture: raster.render(picture, W, H))
    with compilations() as seen:
        first = draw(pictures[0])
    assert seen
    raster.render(pictures[0], W, H)
    other = raster.fill(raster.path("M 0 0 Q 9 0 9 9 H 3").rotate(1), "red")
    with compilations() as seen:
        second = draw(pictures[1])
        raster.render(other, W, H)
    assert not seen
    both = jax.vmap(draw)(jax.tree.map(lambda *x: jnp.stack(x), *pictures))
    np.testing.assert_allclose(both, [first, second], atol=1e-6)


def test_float64():
    with jax.enable_x64():
        image = raster.render(raster.fill(raster.rect(1 / 3, 0, 5, 5)), W, H)
        assert image.dtype == np.float64
        assert float(image[0, 0, 3]) == pytest.approx(2 / 3, abs=1e-12)


def test_the_tiger_matches_skia(data, tmp_path):
    skia = pytest.importorskip("skia", exc_type=ImportError)
    paths = ET.parse(data / "tiger.svg").iter("{http://www.w3.org/2000/svg}path")
    fills = [(path.get("d"), path.get("fill")) for path in paths if path.get("fill")]
    assert len(fills) == 130
    picture = raster.group(*(raster.fill(raster.path(text), color) for text, color in fills))
    image = raster.render(picture, 1024, 1024, view=(0, 0, 200, 200), background="white")
    ag.save(tmp_path / "tiger.png", image)

    surface = skia.Surface(1024, 1024)
    canvas = surface.getCanvas()
    canvas.clear(skia.ColorWHITE)
    canvas.scale(5.12, 5.12)
    for (text, _), fill in zip(fills, picture.pictures, strict=True):
        pen, path = RecordingPen(), skia.Path()
        parse_path(text, pen)
        verbs = {
            "moveTo": path.moveTo,
            "lineTo": path.lineTo,
            "curveTo": path.cubicTo,
            "qCurveTo": path.quadTo,
        }
        for verb, points in pen.value:
            verbs.get(verb, path.close)(*np.ravel(points))
        canvas.drawPath(
            path, skia.Paint(AntiAlias=True, Color4f=skia.Color4f(*fill.paint.tolist()))
        )
    expected = surface.toarray(colorType=skia.kRGBA_8888_ColorType) / 255
    assert np.abs(ag.load(tmp_path / "tiger.png") - expected)[..., :3].mean() < 0.005


SQUARE = raster.rect(0, 0, 1, 1)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: raster.polygon([1, 2, 3]), "points.*shape"),
        (lambda: raster.polygon([(0, 0), (1,)]), "points"),
        (lambda: raster.bezier(np.zeros((5, 2))), "3k \\+ 1.*got 5"),
        (lambda: raster.bezier(np.zeros((5, 2)), degree=4), "degree"),
        (lambda: raster.circle((1, 2, 3), 1), "center"),
        (lambda: raster.rect([1, 2], [1, 2, 3], 1, 1), "x has"),
        (lambda: raster.fill(SQUARE, "blurple"), "paint.*blurple"),
        (lambda: raster.fill(SQUARE, (1, 0)), "paint"),
        (lambda: raster.fill(SQUARE, rule="odd"), "rule.*'evenodd'"),
        (lambda: raster.fill("M 0 0"), "path must be"),
        (lambda: raster.group(SQUARE), "picture"),
        (lambda: raster.render(SQUARE, 9, 9), "picture"),
        (lambda: raster.render(raster.group(), 0, 9), "width"),
        (lambda: raster.render(raster.group(), 9, 9.5), "height"),
        (lambda: raster.render(raster.group(), 20000, 20000), "limit"),
        (lambda: raster.render(raster.group(), 9000, 9, samples=9), "limit"),
        (lambda: raster.render(raster.group(), 9, 9, view=(0, 0, 0, 1)), "view"),
        (lambda: raster.coverage(SQUARE, 9, 9, tolerance=0), "tolerance"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()


def test_an_image_as_the_background():
    behind = np.random.default_rng(0).random((6, 8, 3))
    picture = raster.fill(raster.rect(0, 0, 4, 6), (1, 0, 0, 0.25))
    expected = np.where(np.arange(8)[:, None] < 4, 0.75 * behind + (0.25, 0, 0), behind)
    image, pullback = jax.vjp(lambda x: raster.render(picture, 8, 6, background=x), behind)
    np.testing.assert_allclose(image, np.dstack([expected, np.ones((6, 8))]), atol=1e-6)
    np.testing.assert_allclose(pullback(0 * image + 1)[0][0, :, 0], [0.75] * 4 + [1] * 4)
    np.testing.assert_allclose(ag.rgb(raster.render(picture, 8, 6), behind), expected, atol=1e-6)
    with pytest.raises(ValueError, match="an image of 6x8 pixels"):
        raster.render(picture, 6, 8, background=behind)
