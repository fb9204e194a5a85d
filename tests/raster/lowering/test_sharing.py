"""Eager calls share compiled programs, whatever the number of paths and the image's size."""

import jax
import numpy as np
import pytest

import arraygfx as ag
from arraygfx import raster

SIZES = [(31, 17), (640, 480), (1100, 90)]


def blobs(count, curves=4):
    rng = np.random.default_rng(count)
    points = rng.uniform(0, 600, (count, 1, 2)) + rng.uniform(-30, 30, (count, 3 * curves, 2))
    return raster.bezier(points, closed=True), rng.uniform(0, 1, (count, 4))


def fills(count):
    odd = raster.fill(*blobs(1, count), rule="evenodd" if count % 2 else "nonzero")
    return raster.group(raster.fill(*blobs(count)), odd.rotate(0.1) if count > 1 else odd)


def strokes(count):
    lines = raster.stroke(raster.polygon(blobs(count, 1)[0].points), join="round")
    return raster.group(lines, fills(count)) if count % 2 else raster.stroke(*blobs(count), width=3)


def groups(count):
    picture = raster.group(fills(count), opacity=0.5)
    for depth in range(count % 7):
        picture = raster.group(picture, clip=raster.circle(300, 400 - depth), mask=fills(2))
    return picture


def gradients(count):
    make = ag.linear_gradient if count % 2 else ag.radial_gradient
    spread = "pad" if count == 1 else "reflect"
    paint = make(0, 90, blobs(2 + count % 5)[1], spread=spread)
    return raster.fill(blobs(count)[0], paint)


@pytest.mark.cpu_only("an accelerator compiles for the exact size")
@pytest.mark.parametrize("scene", [fills, strokes, groups, gradients])
def test_more_paths_and_another_size_compile_nothing(scene, compilations, new_programs):
    raster.render(scene(1), 64, 64)
    with compilations() as compiled, new_programs() as loaded:
        for count, size in zip((2, 33, 700), SIZES, strict=True):
            image = raster.render(scene(count), *size, background="white")
            assert image.shape == (*size[::-1], 4)
    assert (compiled, loaded) == ([], [])


@pytest.mark.cpu_only("an accelerator compiles for the exact size")
def test_masks_and_supersampled_images_of_any_size_compile_nothing(compilations, new_programs):
    def draw(count, size):
        raster.coverage(raster.compound(blobs(count)[0]), *size)
        raster.render(fills(count), *size, samples=2)

    draw(1, (64, 64))
    with compilations() as compiled, new_programs() as loaded:
        for count, size in zip((2, 33, 700), SIZES, strict=True):
            draw(count, size)
    assert (compiled, loaded) == ([], [])


@pytest.mark.cpu_only("an accelerator compiles for the exact size")
def test_a_gradient_for_more_paths_and_another_size_compiles_nothing(compilations, new_programs):
    def gradient(count, size):
        image, pull = jax.vjp(lambda x: raster.render(x, *size), raster.fill(*blobs(count)))
        return pull(np.ones(image.shape, image.dtype))[0]

    gradient(1, (64, 64))
    with compilations() as compiled, new_programs() as loaded:
        found = [gradient(count, size) for count, size in zip((2, 33, 700), SIZES, strict=True)]
    assert (compiled, loaded) == ([], [])
    assert np.asarray(found[-1].paint).any()


def test_each_stage_of_a_fit_reuses_the_renderer(new_programs):
    def loss(picture):
        return ((raster.render(picture, 64, 64, view=(0, 0, 600, 600)) - 0.5) ** 2).mean()

    def stage(count):
        return ag.fit(loss, raster.fill(*blobs(count)), steps=2, progress=False).losses

    stage(8)
    with new_programs() as seen:
        losses = [stage(count) for count in (16, 64, 256, 512, 1024)]
    assert not seen
    assert all(after < before for before, after in losses)


@pytest.mark.parametrize("options", [{}, {"samples": 3}, {"filter": "tent"}])
def test_blocks_join_without_seams(options):
    """A part of a large image is what a small one, of one block, shows of the same place."""
    picture, left, top = raster.fill(*blobs(300)), 230, 270
    rng = np.random.default_rng(0)
    weights = np.zeros((600, 600, 4), np.float32)
    inside = np.s_[top : top + 90, left : left + 100]
    weights[inside] = rng.uniform(0, 1, (90, 100, 4))
    view = left, top, left + 100, top + 90
    whole, pull_whole = jax.vjp(lambda x: raster.render(x, 600, 600, **options), picture)
    part, pull_part = jax.vjp(lambda x: raster.render(x, 100, 90, view=view, **options), picture)
    np.testing.assert_allclose(np.asarray(whole)[inside], part, atol=2e-4)
    expected = pull_part(weights[inside])[0].paint
    np.testing.assert_allclose(pull_whole(weights)[0].paint, expected, rtol=1e-3, atol=1e-2)


@pytest.mark.slow
def test_plain_derivatives_of_a_blend_on_a_background_match_finite_differences():
    def image(x):
        discs = raster.circle([(20, 20), (31, 24)], x["radii"])
        picture = raster.fill(discs, x["colors"], blend="multiply")
        return raster.render(picture, 50, 40, samples=2, background=x["background"], tolerance=0.01)

    rng = np.random.default_rng(0)
    at = {"radii": [12.3, 9.6], "colors": rng.uniform(0.3, 0.8, (2, 4)), "background": [0.6] * 4}
    at = {name: np.array(x, "f4") for name, x in at.items()}
    along = {name: rng.uniform(0, 1, x.shape).astype("f4") for name, x in at.items()}
    weights = rng.uniform(0, 1, (40, 50, 4)).astype("f4")
    ahead, behind = (image({k: at[k] + h * along[k] for k in at}) for h in (1e-2, -1e-2))
    expected = np.vdot(np.subtract(ahead, behind), weights) / 2e-2
    pushed, (pulled,) = jax.jvp(image, (at,), (along,))[1], jax.vjp(image, at)[1](weights)
    assert np.vdot(pushed, weights) == pytest.approx(expected, 2e-3)
    assert sum(np.vdot(pulled[k], along[k]) for k in at) == pytest.approx(expected, 2e-3)


@pytest.mark.slow
def test_a_pullback_may_be_batched_afterwards():
    square = raster.rect(1.5, 1.5, 3, 2)
    _, pull = jax.vjp(lambda path: raster.coverage(path, 6, 5), square)
    weights = np.random.default_rng(0).normal(size=(2, 5, 6)).astype("f4")
    expected = [pull(x)[0].points for x in weights]
    np.testing.assert_allclose(jax.vmap(pull)(weights)[0].points, expected, atol=1e-5)


@pytest.mark.slow
def test_a_blur_has_its_gradient_without_jit():
    def light(sigma):
        box = raster.fill(raster.rect(12.3, 10.4, 20, 14))
        return raster.render(raster.blur(box, sigma), 60, 50)[14:20, 15:28, 3].sum()

    expected = float(light(2.05) - light(1.95)) / 0.1
    assert jax.grad(light)(2.0) == pytest.approx(expected, 1e-2)


def test_changing_an_array_afterwards_does_not_change_its_path():
    points = np.ones((1 << 14, 2), np.float32)
    path = raster.polygon(points)
    points[:] = 2
    assert not np.shares_memory(np.asarray(path.points), points)
    assert np.asarray(path.points).max() == 1
