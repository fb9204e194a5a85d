import jax
import jax.numpy as jnp
import numpy as np
import pytest

from arraygfx import sdf

FRONT = sdf.Camera.orthographic((0, 0, 5), (0, 0, 0), 3)


def encoded(linear):
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * np.abs(linear) ** (1 / 2.4) - 0.055)


@pytest.mark.parametrize("size", [(64, 48), (30, 70)])
def test_a_bare_sphere_is_framed_and_lit_wherever_it_is(size):
    for radius, center in (1, 0), (1e-3, 0.02), (500, -900):
        image = np.asarray(sdf.render(sdf.sphere(radius).translate(center), *size))
        ys, xs = np.nonzero(image[..., 3])
        np.testing.assert_allclose([xs.mean() + 0.5, ys.mean() + 0.5], np.divide(size, 2), atol=0.5)
        assert 0.5 < (np.ptp(xs) + 1) / min(size) < 0.9
        greys = image[ys, xs, :3].mean(-1)
        assert 0.2 < greys.min() < 0.45 and 0.75 < greys.max() < 1


def test_lamberts_law_and_a_shadow():
    towards = np.array([0.6, 0.8, 0])
    ball = sdf.sphere(0.5).translate((0, 1, 0)).paint((1, 0, 1))
    camera = sdf.Camera.orthographic((0, 5, 0), (0, 0, 0), 3)  # along its up vector
    lights = sdf.sun(3 * towards, intensity=0.7), sdf.ambient(intensity=0.1)
    scene = sdf.Scene(ball | sdf.plane().paint("white"), camera=camera, lights=lights)
    got = sdf.render(scene, 61, 47, buffers=True)

    x, _, z = np.moveaxis(np.asarray(camera.rays(61, 47)[0]), -1, 0)
    on_ball, rise = x**2 + z**2 < 0.25, np.sqrt(np.maximum(0.25 - x**2 - z**2, 0))
    normal = np.where(on_ball[..., None], np.stack([x, rise, z], -1) * 2, [0, 1, 0])
    shadowed = ~on_ball & (
        np.linalg.norm(np.cross(np.stack([x, 0 * x - 1, z], -1), towards), axis=-1) < 0.5
    )
    light = encoded(0.1 + 0.7 * np.maximum(normal @ towards, 0) * ~shadowed)
    assert shadowed.sum() > 100
    np.testing.assert_allclose(
        got.image, np.stack([light, light * ~on_ball, light, 0 * x + 1], -1), atol=1e-3
    )
    np.testing.assert_allclose(got.depth, np.where(on_ball, 4 - rise, 5), atol=1e-4)
    np.testing.assert_allclose(got.normal, normal, atol=1e-3)
    np.testing.assert_array_equal(got.mask, 1)


def test_supersampling_measures_area_over_a_background():
    scene = sdf.Scene(sdf.sphere().paint("black"), camera=FRONT, lights=[], background="red")
    image = sdf.render(scene, 30, 30, samples=5)
    assert (1 - image[..., 0]).sum() == pytest.approx(np.pi * 100, rel=3e-3)
    np.testing.assert_array_equal(image[..., 3], 1)


def test_parts_keep_their_colours():
    balls = [
        sdf.sphere(0.3).translate((x, 1, 0)).paint(color) for x, color in ((-1, "red"), (1, "blue"))
    ]
    dented = sdf.box().paint("lime") - sdf.sphere(0.3).translate((0, 0, 0.5))
    scene = sdf.Scene(sdf.union(*balls, dented), camera=FRONT, lights=sdf.ambient(intensity=1))
    image = np.asarray(sdf.render(scene, 30, 30))
    np.testing.assert_allclose(image[[5, 15, 5], [5, 15, 25], :3], np.eye(3), atol=1e-5)


def test_cameras():
    origins, directions = sdf.Camera.perspective((0, 0, 5), (0, 0, 0), np.pi / 2).rays(4, 2)
    np.testing.assert_allclose(origins[1, 3], [0, 0, 5])
    np.testing.assert_allclose(directions[0, 3], np.array([1.5, 0.5, -1]) / 3.5**0.5, atol=1e-6)
    K = np.array([[30, 2, 9], [0, 25, 4], [0, 0, 1]])
    pose = np.array([[0, 0, 1, 1], [1, 0, 0, 2], [0, 1, 0, 3], [0, 0, 0, 1]])
    for convention, flip in ("opencv", 1), ("opengl", np.array([1, -1, -1])):
        origins, directions = sdf.Camera.from_matrices(K, pose, 20, 10, convention=convention).rays(
            10, 5
        )
        seen = K @ (flip * (np.linalg.inv(pose) @ [*(origins + 3 * directions)[1, 7], 1])[:3])
        assert seen[2] > 0
        np.testing.assert_allclose(seen[:2] / seen[2], [15, 3], atol=1e-4)


def test_jit_and_vmap_take_scenes_and_new_values_do_not_recompile(compilations):
    scenes = [sdf.Scene(sdf.torus(r, 0.2).paint((r, 0, 0)), camera=FRONT) for r in (0.5, 1.0)]
    draw = jax.jit(lambda scene: sdf.render(scene, 20, 20))
    first = draw(scenes[0])
    with compilations() as seen:
        second = draw(scenes[1])
    assert not seen
    assert second[..., 3].sum() > first[..., 3].sum() > 0
    both = jax.vmap(draw)(jax.tree.map(lambda *x: jnp.stack(x), *scenes))
    np.testing.assert_allclose(both, [first, second], atol=1e-5)
    assert np.isnan(draw(sdf.Scene(sdf.torus(np.nan, 0.2).paint("red"), camera=FRONT))).all()
    for far_off in np.inf, 1e30:
        assert (
            draw(sdf.Scene(sdf.torus(far_off, 0.2).paint("red"), camera=FRONT)).shape == first.shape
        )


@pytest.mark.cpu_only("an accelerator unrolls the loop over parts")
def test_a_long_list_of_parts_compiles_to_the_same_code_as_a_short_one():
    def loops(n):
        shape = sdf.union(*(sdf.sphere(0.1).translate((i, 0, 0)) for i in range(n)))
        return jax.jit(lambda s: sdf.render(s, 8, 8)).lower(shape).as_text().count("stablehlo.sqrt")

    assert loops(4) == loops(60)


def test_an_empty_union_is_nothing_and_float64_works():
    with jax.enable_x64():
        image = sdf.render(sdf.union(), 8, 8)
        assert image.dtype == np.float64 and not image.any()
        assert float(sdf.march(sdf.sphere(), [0, 0, -3], [0, 0, 1]).distance) == pytest.approx(
            2, abs=1e-10
        )


def test_render_takes_a_scenes_settings_in_place_of_its_own():
    camera, sun = sdf.Camera.perspective((0, 1, 4), (0, 0, 0), 0.7), sdf.sun((1, 2, 3))
    settings = {"camera": camera, "lights": sun, "background": "navy"}
    expected = sdf.render(sdf.Scene(sdf.sphere(), **settings), 24, 16)
    np.testing.assert_array_equal(sdf.render(sdf.sphere(), 24, 16, **settings), expected)
    scene = sdf.Scene(sdf.sphere(), camera=camera, background="red")
    found = sdf.render(scene, 24, 16, lights=sun, background="navy")
    np.testing.assert_array_equal(found, expected)


def test_an_image_as_the_background():
    scene, behind = sdf.Scene(sdf.sphere(), background="red"), np.zeros((16, 24, 3))
    behind[:, 12:] = 1
    halves = (sdf.render(scene, 24, 16, background=x) for x in ("black", "white"))
    expected = np.where(behind[..., :1] == 0, *halves)
    np.testing.assert_allclose(sdf.render(scene, 24, 16, background=behind), expected, atol=1e-6)
