"""`tone="linear"`, against Lambert's law and Porter and Duff's over."""

import jax
import numpy as np
import pytest
from sdf_optics import DOWN, linear

import arraygfx as ag
from arraygfx import sdf

ABOVE = sdf.Camera.orthographic((0, 3, 0), (0, 0, 0), 2, up=(0, 0, -1))
PAINT, BEHIND = np.array([0.9, 0.5, 0.2]), np.array([0.2, 0.6, 0.8])
LIT = 6 * linear(PAINT)


def slab(intensity=3.0, *, alpha=None, tone="linear", **options):
    """Seen from above, it covers the left half of the image, and a quarter of the next column."""
    paint = PAINT if alpha is None else (*PAINT, alpha)
    shape = sdf.box((4, 1, 4)).translate((-2 + 1 / 16, 0, 0)).paint(paint)
    lights = sdf.sun((0, 1, 0), intensity=intensity)
    return sdf.Scene(shape, camera=ABOVE, lights=lights, exposure=1, tone=tone, **options)


def test_samples_and_backgrounds_mix_as_light():
    half = np.append(linear(BEHIND), 1) / 2
    lit = np.append(LIT, 1)
    expected = [lit, lit / 4 + 3 / 4 * half, half]
    for background in (*BEHIND, 0.5), np.tile(np.append(BEHIND, 1) / 2, (8, 8, 1)):
        image = sdf.render(slab(), 8, 8, samples=4, background=background)
        np.testing.assert_allclose(image[4, 3:6], expected, rtol=1e-4)
    traced = sdf.trace(slab(background=(*BEHIND, 0.5)), np.array([(-1, 3, 0), (1, 3, 0)]), DOWN)
    np.testing.assert_allclose(traced, expected[::2], rtol=1e-4)


@pytest.mark.slow
def test_layers_stay_linear_when_merged_and_flattened():
    found = sdf.layers(slab(alpha=0.5), 8, 8) | sdf.Layers.empty(8, 8, linear=True)
    np.testing.assert_allclose(found.color[4, 1, 0], np.append(LIT, 1) / 2, rtol=1e-4)
    np.testing.assert_allclose(found.flatten(BEHIND)[4, 6, :3], linear(BEHIND), rtol=1e-4)
    with pytest.raises(ValueError, match="both be linear"):
        found | sdf.Layers.empty(8, 8)


def test_a_notebook_shows_it_encoded():
    assert slab(0.3)._repr_png_() == slab(0.3, tone="clip")._repr_png_()


@pytest.mark.slow
def test_antialiasing_keeps_light_above_white():
    image = sdf.render(slab(), 8, 8, antialias=True)
    np.testing.assert_allclose(image[4, 3:6], np.outer([1, 0.25, 0], [*LIT, 1]), atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_light_above_white_has_a_gradient(wrap):
    def red(intensity):
        return sdf.render(slab(intensity, background=BEHIND), 8, 8)[4, np.array([1, 6]), 0].sum()

    value, slope = wrap(jax.value_and_grad(red))(3.0)
    np.testing.assert_allclose([value, slope], [LIT[0] + linear(BEHIND)[0], LIT[0] / 3], rtol=1e-4)


@pytest.mark.slow
def test_a_bright_volume_covers_only_what_it_absorbs():
    white = ag.checker("white", "white")
    fire = sdf.volume(white, absorption=0.35, emission="white", intensity=3.5)
    pixel = sdf.trace(sdf.Scene(sdf.union(), media=fire, tone="linear"), (0, 3, 0), DOWN)
    np.testing.assert_allclose(pixel, (1 - np.exp(-0.7)) * np.array([10, 10, 10, 1]), rtol=0.01)
