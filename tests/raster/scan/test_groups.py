"""Compositors, clips, masks and blurs."""

import jax
import numpy as np
import pytest
from scipy.special import ndtr

import arraygfx as ag
from arraygfx import raster
from arraygfx._core.blend import BLENDS

W, H = 70, 50
ALL = raster.rect(0, 0, W, H)


def drawn(picture, **options):
    return np.asarray(raster.render(picture, W, H, **options))


def translucent(seed):
    """Whole 8-bit values, with both ends of the range among them."""
    rng = np.random.default_rng(seed)
    colors = np.clip(rng.uniform(-0.1, 1.1, (H, W, 4)), 0, 1)
    colors[..., :3] *= colors[..., 3:]
    return np.round(colors * 255).astype(np.uint8)


@pytest.mark.parametrize("blend", sorted(set(BLENDS) - {"subtract", "invert"}))
def test_a_compositor_matches_skia(blend):
    skia = pytest.importorskip("skia")
    name = blend.title().replace("-", "").replace("Source", "Src").replace("Destination", "Dst")
    mode = getattr(
        skia.BlendMode, "k" + {"Over": "SrcOver"}.get(name, name).replace("Atop", "ATop")
    )
    source, backdrop = (translucent(seed).astype("f4") / 255 for seed in (0, 1))
    layout = {"colorType": skia.kRGBA_F32_ColorType, "alphaType": skia.kPremul_AlphaType}
    theirs = backdrop.copy()
    image = skia.Image.fromarray(source, **layout)
    skia.Canvas(theirs, **layout).drawImage(image, 0, 0, paint=skia.Paint(BlendMode=mode))
    np.testing.assert_allclose(ag.composite(source, backdrop, blend=blend), theirs, atol=2 / 255)


def test_subtract_and_invert_match_their_formulas():
    source, backdrop = np.array([0.5, 0.2, 0.7, 0.8]), np.array([0.6, 0.3, 0.45, 0.6])
    np.testing.assert_allclose(
        ag.composite(source, backdrop, blend="subtract"), (0.1, 0, 0.15, 0.4), atol=1e-6
    )
    np.testing.assert_allclose(
        ag.composite(source, backdrop, blend="invert"), (0, 0.3, 0.15, 0.6), atol=1e-6
    )


def test_every_compositor_has_a_finite_gradient():
    images = np.stack([translucent(0), translucent(1)])[:, :9] / 255
    images[0, 0], images[1, 1] = 0, 0

    def total(images):
        return sum(ag.composite(*images, blend=blend).sum() for blend in BLENDS)

    assert np.isfinite(jax.jit(jax.grad(total))(images)).all()


def test_a_shape_blends_where_it_is_and_a_group_everywhere():
    """All compositors are in one picture, each in a clipped group of its own."""
    disc, slab = raster.circle((7, 5), 4.2), raster.rect(1, 2.5, 12, 4)
    below, color = raster.fill(slab, (0.9, 0.5, 0.1, 0.7)), (0.2, 0.6, 0.9, 0.8)
    cell = raster.rect(0, 0, 14, 10)

    def sheet(top):
        pairs = (raster.group(below, top(blend), clip=cell) for blend in BLENDS)
        return np.asarray(
            raster.render(
                raster.group(*(x.translate((14 * i, 0)) for i, x in enumerate(pairs))),
                14 * len(BLENDS),
                10,
            )
        )

    backdrop, source = (raster.render(x, 14, 10) for x in (below, raster.fill(disc, color)))
    mask, paint = source[..., 3:] / 0.8, np.array([*color[:3], 1]) * 0.8
    shapes = sheet(lambda blend: raster.fill(disc, color, blend=blend))
    groups = sheet(lambda blend: raster.group(raster.fill(disc, color), blend=blend))
    for i, blend in enumerate(BLENDS):
        here, whole = np.s_[:, 14 * i : 14 * i + 14], ag.composite(source, backdrop, blend=blend)
        inside = backdrop + mask * (ag.composite(paint, backdrop, blend=blend) - backdrop)
        np.testing.assert_allclose(groups[here], whole, atol=1e-3, err_msg=blend)
        np.testing.assert_allclose(
            shapes[here], whole if blend == "plus" else inside, atol=1e-3, err_msg=blend
        )


def test_the_background_goes_under_the_finished_picture():
    picture = raster.group(
        raster.fill(ALL, "red"), raster.fill(raster.circle((30, 20), 9), blend="clear")
    )
    np.testing.assert_allclose(drawn(picture, background="blue")[20, 30], (0, 0, 1, 1))


def content(seed):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 60, (6, 1, 2)) + rng.uniform(-40, 40, (6, 6, 2))
    return raster.fill(raster.bezier(points, closed=True), rng.uniform(0, 1, (6, 4)))


def test_clips_and_masks_multiply():
    for seed in range(6):
        below, inside, mask = content(seed), content(seed + 10), content(seed + 20)
        center = np.random.default_rng(seed).uniform(10, 60, (2, 2))
        outer, inner = raster.circle(center[0], 30), raster.circle(center[1], 17)
        nested = raster.group(raster.group(inside, clip=inner), clip=outer, opacity=0.8)
        masked = raster.group(inside, mask=mask), raster.group(inside, clip=mask)
        shares = (
            0.8 * raster.coverage(outer, W, H) * raster.coverage(inner, W, H),
            drawn(mask)[..., :3] @ (0.2125, 0.7154, 0.0721),
            drawn(mask)[..., 3],
        )
        for picture, share in zip((nested, *masked), shares, strict=True):
            expected = ag.composite(drawn(inside) * share[..., None], drawn(below))
            np.testing.assert_allclose(drawn(raster.group(below, picture)), expected, atol=2e-4)


def blurred_box(low, high, sigma, to_local=lambda z: z):
    """The closed form, averaged over each pixel."""
    x, y = np.moveaxis(np.asarray(ag.grid(4 * W, 4 * H)) / 4, -1, 0)
    z = to_local(x + 1j * y)
    along = [
        ndtr((p - a) / s) - ndtr((p - b) / s)
        for p, a, b, s in zip((z.real, z.imag), low, high, sigma, strict=True)
    ]
    return (along[0] * along[1]).reshape(H, 4, W, 4).mean((1, 3))


def test_a_blur_matches_its_closed_form():
    # The box runs off the image, and the last lies wholly outside it.
    for x, sigma in [
        (-20.3, (1, 1)),
        (-20.3, (2.5, 0.8)),
        (-20.3, (7, 4)),
        (-20.3, (40, 40)),
        (75, (9, 9)),
    ]:
        picture = raster.blur(raster.fill(raster.rect(x, 12.6, 60, 20)), sigma)
        expected = blurred_box((x, 12.6), (x + 60, 32.6), sigma)
        # A pixel's coverage does not say where in it an edge is, which a narrow blur would show.
        within = max(0.02 / min(sigma) ** 2, 0.008)
        np.testing.assert_allclose(drawn(picture)[..., 3], expected, atol=within)
    np.testing.assert_allclose(
        jax.jit(lambda x: raster.render(x, W, H))(picture), drawn(picture), atol=1e-4
    )
    np.testing.assert_allclose(drawn(raster.blur(content(0), 0)), drawn(content(0)), atol=1e-4)


def test_a_blur_turns_and_scales_with_its_picture():
    picture = raster.blur(raster.fill(raster.rect(-8, -5, 16, 10)), (4, 1.5))
    found = drawn(picture.scale(2).rotate(0.5).translate((35, 25)))[..., 3]
    expected = blurred_box((-8, -5), (8, 5), (4, 1.5), lambda z: (z - 35 - 25j) / 2 * np.exp(-0.5j))
    np.testing.assert_allclose(found, expected, atol=0.015)


def test_a_drop_shadow_lies_under_its_picture():
    box = raster.fill(raster.rect(10, 10, 30, 20), "red")
    shadow = blurred_box((16, 14), (46, 34), (2, 2))[..., None] * np.array([0, 0, 0.5, 0.5])
    found = drawn(raster.drop_shadow(box, (6, 4), 2, (0, 0, 1, 0.5)))
    np.testing.assert_allclose(found, ag.composite(drawn(box), shadow), atol=0.005)
