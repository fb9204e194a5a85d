import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import arraygfx as ag
from arraygfx import raster

W, H = 48, 40
COLORS = np.array([(1, 0, 0, 0.9), (0.2, 0.9, 0.1, 0.3), (0, 0.3, 1, 1), (1, 1, 0, 0.6)])
OFFSETS = [0.1, 0.3, 0.7, 0.95]


def drawn(texture, **options):
    return np.asarray(raster.render(texture, W, H, **options))


def premultiplied(colors):
    return np.concatenate([colors[..., :3] * colors[..., 3:], colors[..., 3:]], axis=-1)


def by_skia(make, spread):
    skia = pytest.importorskip("skia")
    mode = {"pad": "kClamp", "repeat": "kRepeat", "reflect": "kMirror"}[spread]
    colors = [skia.Color4f(*color).toColor() for color in COLORS]
    surface = skia.Surface(W, H)
    shader = make(skia.GradientShader, colors, OFFSETS, getattr(skia.TileMode, mode))
    surface.getCanvas().drawPaint(skia.Paint(Shader=shader))
    return (
        surface.toarray(colorType=skia.kRGBA_8888_ColorType, alphaType=skia.kPremul_AlphaType) / 255
    )


@pytest.mark.parametrize("spread", ["pad", "repeat", "reflect"])
def test_gradients_match_skia(spread):
    stops = {"colors": COLORS, "offsets": OFFSETS, "spread": spread}
    ours = ag.linear_gradient((10.1, 8), (27, 21.3), **stops)
    theirs = by_skia(lambda make, *rest: make.MakeLinear([(10.1, 8), (27, 21.3)], *rest), spread)
    np.testing.assert_allclose(drawn(ours), theirs, atol=2 / 255)
    # Concentric, nested, side by side, and shrinking.
    for focus, inner, outer in [
        ((24, 20), 0, 15),
        ((20, 17), 3, 15),
        ((5.2, 9), 2, 9),
        ((22, 20), 21, 4),
    ]:
        ours = ag.radial_gradient((24, 20), outer, focus=focus, focus_radius=inner, **stops)
        circles = focus, inner, (24, 20), outer
        theirs = by_skia(lambda make, *rest, c=circles: make.MakeTwoPointConical(*c, *rest), spread)
        np.testing.assert_allclose(drawn(ours), theirs, atol=2 / 255)
    ours = ag.conic_gradient((24.2, 20.1), sweep=np.radians(130), **stops)
    theirs = by_skia(lambda make, *rest: make.MakeSweep(24.2, 20.1, *rest, 0, 130), spread)
    np.testing.assert_allclose(drawn(ours), theirs, atol=2 / 255)


def test_a_gradient_has_any_number_of_stops():
    for count in (1, 2, 70):
        colors = np.random.default_rng(0).uniform(0, 1, (count, 3))
        found = ag.linear_gradient((0, 0), (1, 0), colors)(np.linspace((-1, 0), (2, 5), 200))
        expected = [
            np.interp(np.linspace(-1, 2, 200), np.linspace(0, 1, count), c) for c in colors.T
        ]
        np.testing.assert_allclose(found[:, :3].T, expected, atol=1e-4)


def test_a_paint_moves_with_its_picture_and_by_itself():
    paint = ag.radial_gradient((3, 2), 9, COLORS).scale((2, 1)).rotate(0.4)
    picture = raster.fill(raster.rect(-99, -99, 200, 200), paint).rotate(-0.2).translate((20, 14))
    same = paint.rotate(-0.2).translate((20, 14))
    np.testing.assert_allclose(drawn(picture), premultiplied(same(ag.grid(W, H))), atol=1e-4)
    x, y = np.moveaxis(ag.grid(W, H) - np.array([20, 14]), -1, 0)
    z = (x + 1j * y) * np.exp(-0.2j)
    t = np.hypot(z.real / 2 - 3, z.imag - 2) / 9
    np.testing.assert_allclose(
        drawn(picture)[..., 3], np.interp(t, np.linspace(0, 1, 4), COLORS[:, 3]), atol=1e-4
    )


def test_leading_axes_give_each_shape_its_own_paint():
    def wave(point, k):
        return jnp.sin(k * point[0]) ** 2

    centers = np.array([(12.0, 12), (24, 20), (36, 26)])
    many = raster.fill(raster.circle(centers, 11), ag.radial_gradient(centers, (5, 9, 12), COLORS))
    each = [
        raster.fill(raster.circle(c, 11), ag.radial_gradient(c, r, COLORS))
        for c, r in zip(centers, (5, 9, 12), strict=True)
    ]
    np.testing.assert_allclose(drawn(many), drawn(raster.group(*each)), atol=1e-5)
    halves = (
        raster.fill(raster.rect(0, y, W, 20), ag.texture(wave, k)) for y, k in ((0, 0.1), (20, 0.3))
    )
    expected = np.sin(np.outer((0.1, 0.3), np.arange(W) + 0.5)) ** 2
    np.testing.assert_allclose(drawn(raster.group(*halves))[[5, 25], :, 1], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["nearest", "bilinear", "bicubic"])
def test_an_enlarged_bitmap_matches_pillow(name):
    grey = np.random.default_rng(0).uniform(0.2, 0.8, (10, 12)).astype("f4")
    theirs = np.asarray(Image.fromarray(grey).resize((W, H), getattr(Image, name.upper())))
    found = drawn(ag.bitmap(grey, filter=name).scale(4))[..., 0]
    np.testing.assert_allclose(found[6:-6, 6:-6], theirs[6:-6, 6:-6], atol=1e-5)


def test_a_bitmap_spreads_as_numpy_pads():
    image = premultiplied(np.random.default_rng(0).uniform(0, 1, (7, 9, 4)))
    for spread, mode in {
        "pad": "edge",
        "repeat": "wrap",
        "reflect": "symmetric",
        "none": "constant",
    }.items():
        expected = np.pad(image, ((15, H - 22), (20, W - 29), (0, 0)), mode)
        np.testing.assert_allclose(
            drawn(ag.bitmap(image, spread=spread).translate((20, 15))), expected, atol=1e-6
        )


def test_a_shrunken_bitmap_does_not_alias_and_stays_sharp_the_other_way():
    stripes = np.tile(np.arange(600) % 3 == 0, (300, 1))
    for zoom in (0.26, 0.13, 1 / 9.1, 0.031):
        paint = ag.bitmap(stripes, spread="repeat").scale(zoom).rotate(0.1)
        np.testing.assert_allclose(drawn(paint)[..., 0], 1 / 3, atol=0.04)
    squeezed = drawn(ag.bitmap(stripes.T).scale((0.2, 1)))
    np.testing.assert_allclose(squeezed[:, 9, 0], stripes[0, :H], atol=1e-5)


def test_a_function_need_not_be_defined_outside_its_shape():
    dome = ag.texture(lambda point: jnp.sqrt(1 - ((point - 16) ** 2).sum() / 100))
    assert drawn(raster.fill(raster.circle(16, 8), dome))[..., 3].sum() == pytest.approx(
        64 * np.pi, 1e-3
    )
    assert np.isfinite(drawn(raster.fill(raster.circle(16, 8), dome))).all()


def test_a_gradient_of_no_length_has_its_last_colour():
    for spread in ("pad", "repeat", "reflect"):
        np.testing.assert_allclose(
            ag.linear_gradient(9, 9, COLORS, spread=spread)((3, 4)), COLORS[-1], atol=1e-5
        )


def test_a_closure_gets_its_gradient():
    def total(k):
        return raster.render(ag.texture(lambda p: k * p[0] / W), W, H)[..., 0].sum()

    assert jax.grad(total)(0.5) == pytest.approx(W * H / 2, 1e-4)


def test_a_fit_recovers_a_gradients_stops():
    def image(stops):
        return raster.render(ag.linear_gradient((0, 0), (W, H), **stops), W, H)

    truth = {"colors": COLORS[:, :3], "offsets": np.array(OFFSETS)}
    target, start = (
        image(truth),
        {"colors": np.full((4, 3), 0.5), "offsets": np.linspace(0.05, 0.9, 4)},
    )
    fitted = ag.fit(
        lambda x: ((image(x) - target) ** 2).mean(),
        start,
        steps=600,
        progress=False,
        project=lambda x: jax.tree.map(lambda a: a.clip(0, 1), x),
    )
    for name, value in truth.items():
        np.testing.assert_allclose(fitted.params[name], value, atol=0.01)


def test_bad_paints_are_named():
    with pytest.raises(ValueError, match="one for each of colors"):
        ag.linear_gradient(0, 1, COLORS, offsets=(0, 1))
    with pytest.raises(ValueError, match="'pad', 'repeat', 'reflect'"):
        ag.conic_gradient(0, COLORS, spread="mirror")
    with pytest.raises(ValueError, match="a list of one colour or more"):
        ag.radial_gradient(0, 1, "red")
    with pytest.raises(ValueError, match="3 or 4 channels"):
        drawn(ag.texture(lambda p: p))
