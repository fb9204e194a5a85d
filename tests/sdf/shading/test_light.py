import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sdf_optics import DOWN, light, linear, over_floor

import arraygfx as ag
from arraygfx import sdf

WHITE_FLOOR = sdf.plane().paint("white")


def test_direct_light_matches_mitsuba():
    mi = pytest.importorskip("mitsuba")
    mi.set_variant("scalar_rgb")
    moved = mi.ScalarTransform4f
    eye, target, fov, (width, height) = (3, 3.5, 6), (0, 0.5, 0), 0.55, (160, 120)
    towards, lamp = np.array([-0.5, 1, 0.3]), (1.5, 2.5, 1.5)
    colors = np.array([(0.8, 0.75, 0.7), (0.9, 0.3, 0.2), (0.2, 0.5, 0.9)])
    shapes = (
        sdf.box((7, 0.2, 7)).translate((0, -0.1, 0)).paint(colors[0]),
        sdf.sphere(0.8).translate((-0.9, 0.8, 0)).paint(colors[1]),
        sdf.box((1, 1.4, 1)).rotate(0.5, (0, 1, 0)).translate((1, 0.7, -0.3)).paint(colors[2]),
    )
    lights = sdf.sun(towards, intensity=0.5), sdf.point_light(lamp, intensity=1.2)
    camera = sdf.Camera.perspective(eye, target, fov)
    scene = sdf.Scene(sdf.union(*shapes), camera=camera, lights=lights, background="black")
    # Mitsuba averages a pixel's samples as light.
    fine = linear(sdf.render(scene, 4 * width, 4 * height)[..., :3])
    ours = fine.reshape(height, 4, width, 4, 3).mean(axis=(1, 3))

    def rgb(value):
        return {"type": "rgb", "value": np.broadcast_to(value, 3).tolist()}

    def solid(kind, to_world, color):
        return {
            "type": kind,
            "to_world": to_world,
            "bsdf": {"type": "diffuse", "reflectance": rgb(linear(color))},
        }

    turned = moved().translate([1, 0.7, -0.3]).rotate([0, 1, 0], np.degrees(0.5))
    theirs = {
        "type": "scene",
        "integrator": {"type": "direct"},
        "sensor": {
            "type": "perspective",
            "fov": np.degrees(fov),
            "fov_axis": "y",
            "to_world": moved().look_at(eye, target, [0, 1, 0]),
            "film": {
                "type": "hdrfilm",
                "width": width,
                "height": height,
                "rfilter": {"type": "box"},
            },
        },
        # Our unit of light shows a surface's own colour, which takes an irradiance of pi.
        "sun": {"type": "directional", "direction": list(-towards), "irradiance": rgb(0.5 * np.pi)},
        "lamp": {"type": "point", "position": lamp, "intensity": rgb(1.2 * np.pi)},
        "floor": solid("cube", moved().translate([0, -0.1, 0]).scale([3.5, 0.1, 3.5]), colors[0]),
        "ball": solid("sphere", moved().translate([-0.9, 0.8, 0]).scale(0.8), colors[1]),
        "box": solid("cube", turned.scale([0.5, 0.7, 0.5]), colors[2]),
    }
    theirs["sensor"]["sampler"] = {"type": "ldsampler", "sample_count": 256}
    theirs = np.array(mi.render(mi.load_dict(theirs)))
    error = np.abs(ours - theirs).mean() / theirs.mean()
    assert error < 0.02


def test_lamps_fall_off_with_distance_and_outside_their_cone():
    x = np.linspace(0, 3, 61)
    lights = (
        sdf.point_light((0, 2, 0), "red"),
        sdf.spot_light((0, 2, 0), (0, 0, 0), "lime", angle=0.8, fade=0.5),
    )
    red, green, _ = light(sdf.Scene(WHITE_FLOOR, lights=lights), over_floor(x), DOWN).T
    angle = np.arctan(x / 2)
    np.testing.assert_allclose(red, np.cos(angle) / (4 + x**2), rtol=1e-3)
    np.testing.assert_allclose(green[angle < 0.4], red[angle < 0.4], rtol=1e-4)
    assert (green[angle > 0.8] == 0).all()
    assert (np.diff((green / red)[(angle > 0.4) & (angle < 0.8)]) < 0).all()


@pytest.mark.parametrize("opacity", [None, 0.5])
def test_a_soft_shadow_follows_the_angle_to_the_blocker(opacity):
    """Of a ball, by a sun and by a lamp; and a thing behind the lamp casts none."""
    x = np.linspace(0, 1.2, 200)
    ball = sdf.sphere(0.5).translate((0, 2, 0)).paint((1, 1, 1, opacity) if opacity else "white")
    lights = (
        sdf.sun((0, 1, 0), "red", softness=0.15),
        sdf.point_light((0, 5, 0), "lime", radius=0.6),
    )
    got = light(sdf.Scene(ball | WHITE_FLOOR, lights=lights), over_floor(x), DOWN)
    to_ball, away = np.hypot(x, 2), np.hypot(x, 5)
    past = np.arctan(x / 2) - np.arcsin(0.5 / to_ball)
    for channel, angle, spread, full in (
        (0, past, np.sin(0.15), 1),
        (1, past - np.arctan(x / 5), 0.6 / away, 5 / away**3),
    ):
        t = np.clip(np.sin(angle) / spread, 0, 1)
        seen = t * t * (3 - 2 * t)
        seen += (1 - seen) * (1 - (opacity or 1)) ** 2
        np.testing.assert_allclose(got[:, channel] / full, seen, atol=0.01)


def test_a_lamp_is_not_shadowed_from_behind():
    ceiling = sdf.box((9, 1, 9)).translate((0, 3.5, 0))
    scene = sdf.Scene(ceiling | WHITE_FLOOR, lights=sdf.point_light((0, 2, 0)))
    np.testing.assert_allclose(light(scene, (0, 0.1, 0), DOWN), 1 / 4, rtol=1e-3)


def test_occlusion_darkens_a_corner_and_nothing_further_off():
    wall = sdf.box((2, 9, 9)).translate((-1, 0, 0))
    scene = sdf.Scene(wall | WHITE_FLOOR, lights=sdf.ambient(intensity=1), occlusion=1)
    x = np.linspace(0.01, 2, 50)
    expected = np.minimum(x[:, None] / np.linspace(0.2, 1, 5), 1).mean(axis=1)
    np.testing.assert_allclose(light(scene, over_floor(x), DOWN)[:, 0], expected, atol=1e-3)


def test_an_environment_is_seen_and_lights_a_ball_as_its_integral_does():
    def radiance(d):
        x, y, z = np.moveaxis(d, -1, 0)
        return np.stack(
            [
                0.4 + 0.3 * x + 0.2 * y * z,
                0.3 + 0.4 * y * y - 0.2 * x * y,
                0.5 - 0.3 * z + 0.2 * x * (x + z),
            ],
            -1,
        )

    polar, turn = np.meshgrid(
        *(np.linspace(0, 1, 2 * n + 1)[1::2] for n in (48, 96)), indexing="ij"
    )
    polar, turn = np.pi * polar, 2 * np.pi * (turn - 0.5)
    # Seen from inside, +x is to the right of -z.
    sphere = np.stack(
        [np.sin(polar) * np.sin(turn), np.cos(polar), -np.sin(polar) * np.cos(turn)], -1
    )
    angle = 0.7
    turned = np.array(
        [[np.cos(angle), 0, np.sin(angle)], [0, 1, 0], [-np.sin(angle), 0, np.cos(angle)]]
    )
    lights = sdf.environment(radiance(sphere) / 2, intensity=2, angle=angle, linear=True)
    normals = np.random.default_rng(0).normal(size=(50, 3))
    normals /= np.linalg.norm(normals, axis=1)[:, None]
    scene = sdf.Scene(sdf.sphere().paint("white"), lights=lights)
    seen, lit = light(scene, 2 * normals, np.stack([normals, -normals]))
    np.testing.assert_allclose(seen, radiance(normals @ turned), atol=3e-3)
    weights = np.maximum(sphere @ (normals @ turned).T, 0) * np.sin(polar)[..., None]
    expected = np.einsum("ijn,ijc->nc", weights, radiance(sphere)) / weights.sum((0, 1))[:, None]
    np.testing.assert_allclose(lit, expected, atol=2e-3)


def test_a_sky_shows_unless_there_is_a_background():
    sky = sdf.sky("blue", "white", "red")
    rays = (0, 0, 0), [(0, 1, 0), (0, -1, 0)]
    np.testing.assert_allclose(
        sdf.trace(sdf.Scene(sdf.union(), lights=sky), *rays),
        [(0, 0, 1, 1), (1, 0, 0, 1)],
        atol=1e-3,
    )
    assert (
        sdf.trace(sdf.Scene(sdf.union(), lights=sky, background="transparent"), *rays) == 0
    ).all()


@pytest.mark.parametrize(
    ("tone", "expected"),
    [("clip", 0.8), ("reinhard", 0.8 / 1.8), ("filmic", 0.48 * 1.2348 / (0.48 * 1.7564 + 0.14))],
)
def test_exposure_and_tone(tone, expected):
    camera = sdf.Camera.orthographic((0, 1, 0), (0, 0, 0), 1)
    lights = sdf.sun((0, 1, 0), intensity=0.1)
    scene = sdf.Scene(WHITE_FLOOR, camera=camera, lights=lights, exposure=3, tone=tone)
    np.testing.assert_allclose(linear(sdf.render(scene, 2, 2)[..., :3]), expected, atol=2e-4)


def test_trace_gives_a_render_from_its_cameras_rays():
    camera = sdf.Camera.perspective((2, 3, 5), (0, 0.5, 0), 0.6)
    shape = sdf.sphere(0.7).translate((0, 0.7, 0)).paint("tomato") | sdf.box((4, 0.1, 4))
    scene = sdf.Scene(shape, camera=camera, background=(0.2, 0.3, 0.4, 0.5))
    difference = sdf.trace(scene, *camera.rays(40, 30)) - sdf.render(scene, 40, 30)
    assert np.abs(difference).max() < 1e-4
    assert sdf.trace(scene, np.zeros((0, 3)), DOWN).shape == (0, 4)


def test_solid_textures_and_bumps_move_with_their_shape():
    """Among a stack of things, each with its own material."""
    tint = ag.texture(lambda p: jnp.array([0.5, 0.5, 0.5]) + p / 2)
    slope = ag.texture(lambda p: p[0])
    material = sdf.Material(tint, bump=slope, bump_height=np.linspace(0, 0.8, 5))
    places = np.arange(5)[:, None] * [9, 0, 0]
    boxes = sdf.box(1).paint(material).scale(2).rotate(np.pi / 2, (0, 1, 0)).translate(places)
    scene = sdf.Scene(boxes, lights=sdf.sun((0, 1, 1)))
    got = light(scene, places + np.array([0.4, 3, 0.2]), DOWN)
    # The box's own x is the world's -z, so its bumps lean towards the sun.
    lean = np.arctan(np.linspace(0, 0.8, 5))
    expected = linear([0.45, 0.75, 0.6]) * np.cos(np.pi / 4 - lean)[:, None]
    np.testing.assert_allclose(got, expected, atol=1e-3)


def test_a_rough_surfaces_highlight_keeps_energy():
    """Over all the ways that it is seen from, a white metal gives back nearly all the light."""
    polar, turn = np.meshgrid(
        (np.arange(200) + 0.5) * np.pi / 400, (np.arange(8) + 0.5) * np.pi / 4
    )
    eyes = np.stack([np.sin(polar) * np.cos(turn), np.cos(polar), np.sin(polar) * np.sin(turn)], -1)
    for roughness, least in (0.25, 0.98), (0.5, 0.85):
        floor = sdf.plane().paint(sdf.Material(metalness=1, roughness=roughness))
        seen = light(sdf.Scene(floor, lights=sdf.sun((0, 1, 0), intensity=0.01)), eyes, -eyes)
        total = np.average(seen[..., 0], weights=np.cos(polar) * np.sin(polar)) / 0.01
        assert least < total < 1


def test_slices_show_a_fields_sign_and_contours_and_a_texture():
    image = np.asarray(
        sdf.cross_section(sdf.sphere().translate((1, 0, 5)), 200, 100, size=4, spacing=0.5)
    )
    radius = np.linalg.norm(ag.grid(200, 100) - np.array([100, 50]), axis=-1) / 25
    assert ((image[..., 2] > image[..., 0]) == (radius < 1))[abs(radius - 1) > 0.06].all()
    between = image[abs(radius - 1.25) < 0.1]
    assert (between == between[0]).all()
    assert image[abs(radius - 1.5) < 0.01, 0].max() < 0.8 * between[0, 0]
    place = ag.texture(lambda p: 0.5 + p / 4)
    top_left = sdf.cross_section(place, 2, 2, axis="y", center=(0, 1, 0))[0, 0]
    np.testing.assert_allclose(top_left, [0.375, 0.75, 0.375, 1], atol=1e-6)


def test_new_numbers_do_not_recompile_and_a_nan_shows(compilations):
    def scene(x):
        shape = sdf.sphere().paint(sdf.Material(roughness=x))
        return sdf.Scene(
            shape, lights=sdf.point_light((x, 3, 3), radius=x), media=sdf.fog(density=x)
        )

    scenes = [scene(x) for x in (0.1, 0.0, -0.5, np.nan)]
    sdf.render(scenes[0], 8, 8)
    with compilations() as seen:
        images = [np.asarray(sdf.render(x, 8, 8)) for x in scenes]
    assert not seen
    assert np.isfinite(images[:3]).all() and np.isnan(images[3]).all()
    assert all(leaf.dtype == jnp.float32 for leaf in jax.tree.leaves(scenes[0]))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sdf.point_light((0, 1)), "position"),
        (lambda: sdf.point_light(np.zeros((2, 3)), radius=[1, 2, 3]), "radius has"),
        (lambda: sdf.spot_light((0, 1, 0), (0, 1, 0)), "position and target"),
        (lambda: sdf.spot_light((0, 1, 0), (0, 0, 0), angle=30), "radians"),
        (lambda: sdf.environment(np.zeros(3)), "image"),
        (lambda: sdf.Scene(WHITE_FLOOR, lights=[sdf.sky(), sdf.sky()]), "one sky"),
        (lambda: sdf.Scene(WHITE_FLOOR, tone="aces"), "tone.*filmic"),
        (lambda: sdf.Scene(WHITE_FLOOR, media="fog"), "media"),
        (lambda: sdf.Material(roughness="rough"), "roughness"),
        (lambda: sdf.Material(bump=0.1), "bump"),
        (lambda: sdf.sphere([1, 2]).paint(sdf.Material(ior=[1, 2, 3])), "material has"),
        (lambda: WHITE_FLOOR.paint([sdf.Material(), sdf.Material()]), "leading axes"),
        (lambda: WHITE_FLOOR.paint(jnp.sin), "ag.texture"),
        (lambda: sdf.volume(0.5), "density"),
        (lambda: sdf.volume(ag.checker(), [(1, 1, 1), (0, 0, 0)]), "bounds"),
        (lambda: sdf.render(WHITE_FLOOR, 4, 4, bounces=-1), "bounces"),
        (lambda: sdf.render(WHITE_FLOOR, 4, 4, bounces=1000), "at most"),
        (lambda: sdf.trace(WHITE_FLOOR, (0, 1), DOWN), "origins"),
        (lambda: sdf.cross_section(WHITE_FLOOR, 4, 4, axis="w"), "axis"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()


def test_a_light_that_no_renderer_could_read_is_refused():
    class Torch(sdf.Light):
        power: float = 1.0

    with pytest.raises(TypeError, match=r"lights must be lights from sun, .* got Torch"):
        sdf.Scene(sdf.sphere(), lights=[sdf.sun((0, 1, 0)), Torch()])
