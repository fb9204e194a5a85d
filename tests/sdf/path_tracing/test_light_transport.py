"""Path-traced light against closed forms. The quick tests share two compiled programs."""

import math
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arraygfx as ag
from arraygfx import sdf
from arraygfx._core.color import to_encoded

WHITE_SKY = sdf.ambient(intensity=1)
# It sees a speck of the floor, around the origin.
SPECK = sdf.Camera.orthographic((0.3, 0.3, 0), (0, 0, 0), 0.01)
INSIDE = sdf.Camera.perspective((0.1, 0.2, 0.3), (1, 0.5, -1), 1.5)
ON_BALL = sdf.Camera.orthographic((0, 0, 3), (0, 0, 0), 2)


def grey(linear):
    return to_encoded(np.full(3, float(linear)))


def glowing(radiance, albedo=0):
    return sdf.Material(grey(albedo), emission=grey(radiance))


def traced(shape, camera, lights=(), *, side=8, paths=1024, media=(), background=None, **options):
    settings = {"camera": camera, "lights": lights, "media": media, "background": background}
    scene = sdf.Scene(shape, tone="linear", **settings)
    return np.asarray(sdf.render(scene, side, side, paths=paths, **options))


def mean(*arguments, **options):
    return traced(*arguments, **options)[..., :3].mean()


def walls():
    sides = np.concatenate([np.eye(3), -np.eye(3)])
    return sdf.box(4 - 3 * abs(sides)).translate(1.5 * sides)


@pytest.mark.parametrize("room", [sdf.sphere(2).shell(0.1), sdf.box(3) - sdf.box(2), walls()])
@pytest.mark.parametrize("bounces", [{"bounces": 30}, {}])
def test_a_glowing_room_holds_emission_over_one_less_albedo(room, bounces):
    assert mean(room.paint(glowing(0.5, 0.6)), INSIDE, **bounces) == pytest.approx(1.25, rel=0.005)


@pytest.mark.parametrize("bounces", [0, 1, 2, 6, 40])
def test_bounces_ends_the_series(bounces):
    found = mean(walls().paint(glowing(1, 0.9)), INSIDE, bounces=bounces)
    assert found == pytest.approx(sum(0.9**n for n in range(bounces + 1)), rel=0.01)


def test_by_default_only_the_roulette_ends_a_path():
    assert mean(walls().paint(glowing(1, 0.9)), INSIDE) == pytest.approx(10, rel=0.01)


def furnace(**terms):
    """Each pixel of a ball under an even sky, rim included."""
    image = traced(sdf.sphere().paint(sdf.Material(**terms)), ON_BALL, WHITE_SKY, paths=2048)
    return image[..., :3].sum(-1)[image[..., 3] > 0.5] / 3 / image[..., 3][image[..., 3] > 0.5]


@pytest.mark.parametrize(
    "terms",
    [
        {},
        {"metalness": 1},
        {"mirror": 1},
        {"transmission": 1},
        {"transmission": 1, "ior": 2.4},
        {"transmission": 1, "ior": 0.75},
        {"transmission": 1, "ior": 1, "roughness": 0.5},
    ],
)
def test_a_lossless_material_vanishes_in_a_white_furnace(terms):
    np.testing.assert_allclose(furnace(**terms), 1, atol=0.01)


@pytest.mark.parametrize("seed", range(16))
def test_no_material_gains_energy(seed):
    rng = np.random.default_rng(seed)
    names = "roughness", "metalness", "mirror", "transmission"
    terms = dict(zip(names, rng.uniform(-0.6, 1.3, 4).clip(0, 1), strict=True))
    found = furnace(**terms, ior=rng.uniform(0.6, 2.5))
    assert found.max() < 1.02 and 0.15 < found.mean() < 1.002


def rectangle_factor(a, b, height):
    """The form factor of a parallel rectangle, whose half sides are a and b, over its centre."""
    x, y = a / height, b / height
    terms = (p / math.hypot(1, p) * math.atan(q / math.hypot(1, p)) for p, q in ((x, y), (y, x)))
    return 2 / math.pi * sum(terms)


PANEL = sdf.box((1, 1e-3, 2)).translate((0, 1.0005, 0))
BULB = sdf.sphere(0.2).translate((0, 2, 0))
LIT_FLOORS = {
    "ball": (BULB.paint(glowing(100)), (), 1),
    "two balls": (sdf.sphere(0.1).translate([(3, 4, 0), (0, 4, 3)]).paint(glowing(1000)), (), 0.64),
    "scaled ball": (BULB.paint(glowing(100)).scale(3).rotate(0.5, "x"), (), math.cos(0.5)),
    "panel": (PANEL.rotate(0.4, "y").paint(glowing(2)), (), 2 * rectangle_factor(0.5, 1, 1)),
    "disc": (sdf.cylinder(1, 0.1).translate((0, 1.05, 0)).paint(glowing(2)), (), 1),
    "cut ball": (BULB.paint(glowing(100)) - sdf.box(2).translate((1, 2, 0)), (), 0.5),
    "sun": (None, sdf.sun((3, 4, 0), intensity=2), 1.6),
    "soft sun": (None, sdf.sun((3, 4, 0), intensity=2, softness=0.4), 1.6),
    "lamp": (None, sdf.point_light((0, 2, 0), intensity=8), 2),
    "round lamp": (None, sdf.point_light((0, 2, 0), intensity=8, radius=1.5), 2),
    "spots": (None, sdf.spot_light((0, 2, 0), [(0, 0, 0), (9, 0, 0)], intensity=8), 2),
    "sun and ball": (BULB.paint(glowing(100)), sdf.sun((3, 4, 0), softness=0.1), 1.8),
    "veiled sun": (PANEL.paint((0, 0, 0, 0.5)), sdf.sun((0, 1, 0)), 0.25),
    "veiled ball": (BULB.paint(glowing(100)) | PANEL.paint((0, 0, 0, 0.5)), (), 0.25),
}


@pytest.mark.parametrize("name", LIT_FLOORS)
def test_direct_light_on_a_white_floor(name):
    shape, lights, expected = LIT_FLOORS[name]
    floor = sdf.plane().paint("white")
    # So few paths are enough only if they are aimed at the light.
    found = mean(floor if shape is None else floor | shape, SPECK, lights, paths=128, bounces=1)
    assert found == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("light", [sdf.sun((0, 1, 0)), sdf.sun((0, 1, 0), softness=0.5)])
def test_a_pane_passes_what_fresnel_says(light):
    """A hard sun goes straight through, and a soft one is found by refraction."""
    pane = sdf.box((50, 0.1, 50)).translate((0, 1, 0)).paint(sdf.Material(transmission=1))
    found = mean(sdf.plane().paint(grey(0.1)) | pane, SPECK, light)
    assert found == pytest.approx(0.1 * 0.96 / 1.04, rel=0.025)


def test_overlapping_glass_is_one_solid_that_absorbs():
    tinted = sdf.Material(transmission=1, ior=1, absorption=(0.2, 0.5, 1))
    solids = sdf.box(1).translate([(0, 0, 0.8), (0, 0, -0.8), (0, 0, 0)]).paint(tinted)
    camera = sdf.Camera.orthographic((0, 0, 3), (0, 0, 0), 0.5)
    image = traced(solids, camera, WHITE_SKY, paths=4)
    np.testing.assert_allclose(image[..., :3].mean((0, 1)), np.exp([-0.52, -1.3, -2.6]), rtol=0.01)


def test_glass_that_stands_on_a_floor_loses_no_light_but_an_endless_sea_does():
    glass, camera = sdf.Material(transmission=1), sdf.Camera.orthographic((1, 3, 2), (0, 0, 0), 0.5)
    cube = sdf.box().translate((0, 0.5, 0)).paint(glass) | sdf.plane().paint("white")
    assert mean(cube, camera, WHITE_SKY) == pytest.approx(1, abs=0.03)
    above = sdf.Camera.orthographic((0, 1, 0), (0, 0, 0), 1)
    assert mean(sdf.plane().paint(glass), above, WHITE_SKY) == pytest.approx(0.04, abs=0.001)


def test_an_eye_in_glass_looks_out():
    assert mean(sdf.sphere(3).paint(sdf.Material(transmission=1)), INSIDE, WHITE_SKY) == (
        pytest.approx(1, abs=0.01)
    )


def test_a_lens_spreads_a_point_over_its_circle_of_confusion():
    def radius(**lens):
        camera = sdf.Camera.perspective((0, 0, 4), (0, 0, 0), 2 * math.atan(0.25), **lens)
        light = traced(sdf.sphere(0.05).paint(glowing(1)), camera, side=64, paths=256)[..., 0]
        y, x = (np.mgrid[:64, :64] - 31.5) / 32
        return math.sqrt(2 * np.average(x**2 + y**2, weights=light))

    sharp = radius()
    assert radius(aperture=1) == pytest.approx(sharp, rel=0.05)
    assert radius(aperture=1, focus=2) == pytest.approx(math.hypot(0.5, sharp), rel=0.02)


def test_a_scene_with_no_light_is_black_on_any_background():
    shapes = sdf.sphere().paint(sdf.Material(roughness=0.3)) | sdf.plane().translate((0, -1, 0))
    image = traced(shapes, ON_BALL, paths=16, background="white")
    assert (image[3:5, 3:5, :3] == 0).all() and (image[0, 0] == 1).all()
    assert (traced(shapes, INSIDE, paths=16)[..., :3] == 0).all()


def test_alpha_is_coverage_and_buffers_are_the_first_surface():
    found = sdf.render(sdf.sphere(0.8), 32, 32, camera=ON_BALL, paths=64, buffers=True)
    plain = sdf.render(sdf.sphere(0.8), 32, 32, camera=ON_BALL, samples=8, buffers=True)
    assert np.mean(found.image[..., 3]) == pytest.approx(math.pi * 0.16, rel=0.003)
    # A convex shape cannot light itself, so only the order of averaging and encoding differs.
    for ours, theirs in zip(found, plain, strict=True):
        assert np.abs(ours - theirs).mean() < 0.01


def test_a_key_fixes_the_picture_whatever_the_threads():
    def picture(key):
        return traced(walls().paint(glowing(1, 0.6)), INSIDE, side=100, paths=32, key=key)

    first = picture(3)
    with ThreadPoolExecutor(2) as pool:
        same, other = pool.map(picture, [jax.random.key(3), 4])
    assert (first == same).all() and (first != other)[..., :3].mean() > 0.9


def test_error_falls_faster_than_for_random_paths():
    floor = sdf.plane().paint("white") | PANEL.paint(glowing(1))
    few, many = (traced(floor, SPECK, side=16, paths=n, bounces=1)[..., 0].std() for n in (16, 256))
    assert many < few / 8


def test_far_from_the_origin_lights_are_still_found():
    far = np.array([3000, -2000, 1000.0])
    shape = sdf.box((4, 2, 4)).translate((0, -1, 0)).paint("white") | BULB.paint(glowing(100))
    near = mean(shape, sdf.Camera.orthographic((1, 1, 0), (0, 0, 0), 0.5), paths=64, bounces=1)
    camera = sdf.Camera.orthographic(far + (1, 1, 0), far, 0.5)
    assert mean(shape.translate(far), camera, paths=64, bounces=1) == pytest.approx(near, rel=0.005)


def test_light_that_is_not_finite_is_dropped_with_a_warning():
    floor = sdf.plane().paint("white") | BULB.paint(glowing(2e38))  # its channels overflow in a sum
    with pytest.warns(UserWarning, match=r"\d+ paths met a value that was not finite"):
        image = traced(floor, SPECK, sdf.sun((1, 1, 0)), paths=256)
    assert np.isfinite(image).all()
    with pytest.warns(UserWarning, match="not finite"):
        assert np.isnan(traced(floor, sdf.Camera.orthographic((0, 2, 1), (0, 2, 0), 0.1))).all()


def test_lights_lenses_and_sizes_share_a_program(new_programs):
    traced(sdf.sphere(), ON_BALL, paths=1)
    lens = sdf.Camera.perspective((0, 0, 4), (0, 0, 0), 1, aperture=0.1)
    lights = sdf.sun((1, 1, 1), softness=0.1), sdf.spot_light((1, 2, 3), (0, 0, 0))
    with new_programs() as seen:
        traced(
            walls().paint(glowing(1)), lens, lights, side=5, paths=3, bounces=2, background="red"
        )
    assert seen and "traced" not in seen


def test_a_nan_in_the_scene_shows():
    assert np.isnan(traced(sdf.sphere(np.nan), ON_BALL, paths=1)).all()


@pytest.mark.slow
class TestOtherPrograms:
    def test_fog_scatters_without_loss_and_fades_what_is_behind(self):
        def fogs(color):
            return sdf.fog(color, density=0.2), sdf.fog(color, density=0.3, height=1)

        floor = sdf.plane().paint("white")
        image = traced(floor, INSIDE, WHITE_SKY, media=fogs("white"))
        assert image[..., :3].sum() / 3 / image[..., 3].sum() == pytest.approx(1, rel=0.03)
        lamp = sdf.sphere().translate((0, -1, 0)).paint(glowing(1))
        from_above = sdf.Camera.orthographic((0, 2, 0), (0, 0, 0), 0.01)
        depth = 0.2 * 2 + 0.3 * (1 - math.exp(-2))
        found = mean(lamp, from_above, media=fogs("black"))
        assert found == pytest.approx(math.exp(-depth), rel=0.005)
        found = mean(
            floor, SPECK, sdf.point_light((0, 0.2, 0), intensity=0.04), media=fogs("black")
        )
        depth = 0.2 * (0.2 + 0.3 * 2**0.5) + 0.3 * (
            1 - math.exp(-0.2) + 2**0.5 * (1 - math.exp(-0.3))
        )
        assert found == pytest.approx(math.exp(-depth), rel=0.005)

    def test_a_field_with_a_texture_glows_through_smoke(self):
        """Neither has a table, so this is a tree that is compiled for itself."""
        ball = sdf.custom(lambda p: jnp.linalg.norm(p) - 0.2, bounds=[(-0.2,) * 3, (0.2,) * 3])
        bulb = ball.translate((0, 2, 0)).paint(
            sdf.Material("black", emission=ag.checker("white", "white"))
        )
        smoke = sdf.volume(
            ag.checker("white", "white"), [(-1, 1, -1), (1, 1.5, 1)], absorption=2, steps=2
        )
        found = mean(sdf.plane().paint("white") | bulb, SPECK, media=smoke, paths=256, bounces=1)
        assert found == pytest.approx(0.01 * math.exp(-1), rel=0.01)

    def test_an_environment_is_sampled_where_it_is_bright(self):
        image = np.full((64, 128, 3), 0.1)
        image[12:14, 20:22] = 3000
        polar = np.linspace(0, math.pi, 65)[[12, 14]]
        sun = 2999.9 * np.diff(np.sin(polar) ** 2)[0] * 2 / 128
        for angle in 0, 2:
            sky = sdf.environment(image, linear=True, angle=angle)
            found = traced(sdf.plane().paint("white"), SPECK, sky, paths=256)[..., 0]
            assert found.mean() == pytest.approx(0.1 + sun, rel=0.01) and found.std() < 0.03 * sun
