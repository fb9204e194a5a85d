import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sdf_optics import DOWN, light, linear, over_floor, reflectance, slanted

import arraygfx as ag
from arraygfx import sdf

ANGLES = np.linspace(0.02, 1.3, 40)


def place_code(point):
    """Light that tells where it came from: its green is a constant, to divide the red by."""
    return jnp.stack([0.3 + point[0] / 16, 0.8, 0.8])


SCREEN = sdf.plane().paint(sdf.Material("black", emission=ag.texture(place_code)))


def slab(index=1.5, absorption=0.0, bottom=1.0):
    glass = sdf.Material(transmission=1, ior=index, absorption=absorption)
    shape = sdf.box((40, 1, 4)).translate((0, bottom + 0.5, 0)).paint(glass)
    return sdf.Scene(shape | SCREEN, lights=[])


def through(scene, top=2, **options):
    """Rays that all enter the slab's top at x = 0."""
    return light(
        scene, np.array([0, top, 0]) - slanted(ANGLES), slanted(ANGLES), tolerance=1e-4, **options
    )


@pytest.mark.parametrize(("index", "gap"), [(1.33, 1), (1.5, 1), (2.4, 1), (1.5, 0)])
def test_a_slab_obeys_snell_fresnel_and_beer(index, gap):
    """With no gap, it stands flush on the screen."""
    red, green, blue = through(slab(index, (0, 0, 0.7), gap), top=gap + 1, bounces=2).T
    bent = np.arcsin(np.sin(ANGLES) / index)
    passed = (1 - reflectance(ANGLES, index)) ** 2
    x = np.tan(bent) + gap * np.tan(ANGLES)
    np.testing.assert_allclose(green, linear(0.8) * passed, rtol=1e-3)
    np.testing.assert_allclose(red, linear(0.3 + x / 16) * passed, rtol=1e-3)
    np.testing.assert_allclose(blue / green, np.exp(-0.7 / np.cos(bent)), rtol=1e-3)


def test_more_bounces_sum_a_slabs_inner_reflections():
    share = reflectance(ANGLES, 1.5)
    green = through(slab(), bounces=12)[:, 1] / linear(0.8)
    np.testing.assert_allclose(green, (1 - share) / (1 + share), atol=2e-3)


def test_past_the_critical_angle_all_is_reflected():
    """From inside glass, under a white sky, over a screen that the glass stands on."""
    angles = np.linspace(0.1, 1.2, 40)
    scene = slab(bottom=0.0)
    scene = sdf.Scene(scene.shape, lights=[], background="white")
    got = light(scene, (0, 0.5, 0), -slanted(angles), bounces=2)[:, 1]
    escapes = np.sin(angles) < 1 / 1.5
    outside = np.arcsin(1.5 * np.sin(angles[escapes]))
    np.testing.assert_allclose(got[escapes], 1 - reflectance(outside, 1.5), rtol=2e-3)
    assert (got[~escapes] == 0).all() and 5 < escapes.sum() < 35


def test_glass_and_mirrors_vanish_in_a_furnace():
    """Under even light from all around, what neither absorbs nor emits cannot be seen."""
    materials = sdf.Material(
        transmission=[1, 0, 0], metalness=[0, 1, 0], mirror=[0, 0, 0.5], roughness=[0, 0.2, 0.3]
    )
    shapes = (sdf.box(1) & sdf.sphere(0.7)).paint(materials).translate(np.eye(3) * 1.3)
    image = sdf.render(
        sdf.Scene(shapes, lights=sdf.sky(*[(0.7, 0.7, 0.7)] * 3)), 60, 60, buffers=True
    )
    assert image.mask.mean() > 0.15
    np.testing.assert_allclose(image.image[..., :3], 0.7, atol=4e-3)


def test_a_mirror_shows_the_scene_flipped_and_shadows_are_tinted():
    mirror = sdf.plane().rotate(np.pi, (1, 0, 0)).translate((0, 2, 0))
    scene = sdf.Scene(mirror.paint(sdf.Material(mirror=1)) | SCREEN, lights=[])
    angles = ANGLES[:25]
    red = light(scene, (0, 1, 0), slanted(angles) * [1, -1, 1])[:, 0]
    np.testing.assert_allclose(red, linear(0.3 + 3 * np.tan(angles) / 16), rtol=1e-3)

    pane = (
        sdf.box((4, 1, 4))
        .translate((0, 2, 0))
        .paint(sdf.Material(transmission=1, absorption=(0, 1, 2)))
    )
    lid = sdf.box((1, 0.1, 4)).translate((1, 4, 0))
    scene = sdf.Scene(pane | lid | sdf.plane().paint("white"), lights=sdf.sun((0, 1, 0)))
    tinted, hidden = light(scene, [(0, 0.1, 0), (1, 0.1, 0)], DOWN)
    np.testing.assert_allclose(tinted, 0.96**2 * np.exp(-np.arange(3)), rtol=5e-3)
    assert (hidden == 0).all()


@pytest.mark.parametrize("paint", ["red", (1, 0, 0, 0.5)])
def test_a_camera_inside_a_solid_gives_a_finite_picture(paint):
    camera = sdf.Camera.perspective((0, 0, 0), (0, 1, 0), 1)
    image = sdf.render(sdf.Scene(sdf.sphere().paint(paint), camera=camera), 8, 8)
    assert np.isfinite(image).all() and (image[..., 0] > 0.1).all()


def test_a_derivative_through_too_many_bounces_is_refused():
    with pytest.raises(ValueError, match="bounces must be at most 10"):
        jax.grad(lambda x: sdf.trace(slab(x), (0, 3, 0), DOWN, bounces=11).sum())(1.5)


def test_a_pane_under_a_soft_sun_casts_no_dark_outline():
    pane = sdf.box((2, 0.05, 2)).translate((0, 2, 0)).paint(sdf.Material(transmission=1))
    scene = sdf.Scene(pane | sdf.plane().paint("white"), lights=sdf.sun((0, 1, 0), softness=0.1))
    lit = light(scene, over_floor(np.linspace(0.005, 1.4, 60)), DOWN)[:, 0]
    np.testing.assert_allclose(lit[[0, -1]], [0.96**2, 1], atol=1e-3)
    assert np.diff(lit).min() > -1e-4


@pytest.mark.slow
def test_every_layout_follows_light_alike(accelerator_layout):
    """With enough balls to be pruned: on a mesh, in a batch, and in an accelerator's loops."""
    centers = np.random.default_rng(0).uniform((-2, 0, -2), (2, 0, 2), (40, 3)) + (0, 0.3, 0)

    def draw(index, mesh=None):
        balls = sdf.sphere(0.15).translate(centers).paint(sdf.Material(transmission=1, ior=index))
        lights = sdf.point_light((1, 3, 1), intensity=6, radius=0.3), sdf.sky(intensity=0.3)
        scene = sdf.Scene(balls | sdf.plane(), lights=lights, occlusion=0.3)
        return sdf.render(scene, 70, 50, bounces=3, mesh=mesh)

    expected = draw(1.5)
    mesh = jax.sharding.Mesh(jax.devices("cpu"), ("rows",))
    shared = jax.vmap(lambda index: draw(index, mesh))(jnp.array([1.1, 1.5]))
    accelerator_layout()
    assert np.abs(shared[0] - expected).mean() > 1e-3
    for image in shared[1], draw(1.5):
        assert np.abs(image - expected).mean() < 1e-4
