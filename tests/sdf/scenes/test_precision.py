"""A picture does not depend on the unit of length, on the origin, or on parts out of view."""

import warnings

import jax
import numpy as np
import pytest

from arraygfx import sdf

SIZE = 120, 90


def still_life(seed, unit=1.0, at=(0, 0, 0), extra=None, *, is_moved_whole=False):
    """Thin, flush and blended parts on a floor. Odd seeds have glass, a lamp and fog."""
    rng, at = np.random.default_rng(seed), np.asarray(at, float)

    def place(*point):
        return at + unit * np.array(point)

    def placed(shape, x):
        turned = shape.rotate(rng.uniform(0, 6), rng.normal(size=3))
        spot = unit * np.array([x, rng.uniform(0.5, 0.8), rng.uniform(-1, 1)])
        return turned.translate(spot if is_moved_whole else at + spot)

    cutter = sdf.cylinder(0.2 * unit, 0.3 * unit).translate((0, 0.2 * unit, 0))
    twin = sdf.capsule(0.1 * unit, 0.8 * unit)
    glass = sdf.Material("skyblue", transmission=1, roughness=0) if seed % 2 else "skyblue"
    parts = [
        placed(sdf.torus(0.45 * unit, 0.03 * unit), -1.5).paint("tomato"),
        placed(sdf.box(0.7 * unit) - cutter, -0.5).paint("gold"),
        placed(sdf.union(sdf.sphere(0.25 * unit), twin, smooth=0.2 * unit), 0.5).paint("teal"),
        placed(sdf.sphere(0.4 * unit), 1.5).paint(glass),
        sdf.plane() if is_moved_whole else sdf.plane().translate(at),
    ]
    shape = sdf.union(*parts).translate(at) if is_moved_whole else sdf.union(*parts)
    pose = place(rng.uniform(-3, 3), rng.uniform(1.5, 4), 5), place(0, 0.4, 0)
    camera = sdf.Camera.perspective(*pose, 0.55)
    if seed % 4 > 1:
        camera = sdf.Camera.orthographic(*pose, 3 * unit)
    light, media = sdf.sun(rng.uniform((-1, 1, 0), (1, 2, 1))), ()
    if seed % 2:
        light = sdf.point_light(place(1, 4, 2), intensity=18 * unit**2)
        media = sdf.fog(density=0.02 / unit)
    shape = shape if extra is None else shape | extra
    return sdf.Scene(shape, camera=camera, lights=[light, sdf.ambient()], media=media)


def drawn(scene, **options):
    """Its picture, and whether that came with the warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        image = np.asarray(sdf.render(scene, *SIZE, **options))
    return image, any("float32 cannot hold" in str(w.message) for w in caught)


def changed(a, b):
    return (~(np.abs(a - b).max(axis=-1) <= 0.1)).mean()


def variations(seed):
    """Each with whether float32 plainly holds it, so that a warning would be wrong."""
    rng = np.random.default_rng([seed, 1])
    for unit in 1e-6, 1e6, 10 ** rng.uniform(-6, 6):
        yield {"unit": unit}, True
    for far in 10 ** rng.uniform([1, 3, 3.5, 4, 5], [3, 3.5, 4, 5, 7]):
        at = far * rng.uniform(0.5, 1, 3) * rng.choice([-1, 1], 3)
        yield {"at": at, "is_moved_whole": rng.random() < 0.5}, far < 1e3
    for far in 10 ** rng.uniform([2, 5], [5, 8]):
        # Under the floor, where they cast no shadow.
        yield {"extra": sdf.sphere().translate(far * rng.uniform(-1, (1, -0.5, 1)))}, True
        yield {"extra": sdf.sphere(far).translate((0, -2 * far, 0))}, True


@pytest.mark.parametrize("seed", range(8))
def test_a_scene_scaled_moved_or_given_a_far_part_looks_the_same_or_warns(seed):
    expected, has_warned = drawn(still_life(seed))
    assert not has_warned and expected.std() > 0.1
    for variation, is_held in variations(seed):
        image, has_warned = drawn(still_life(seed, **variation))
        assert not (has_warned and is_held), variation
        assert has_warned or changed(image, expected) < 0.005, variation


def on_a_globe(radius):
    things = sdf.sphere(0.2).translate((1, 0.2, 1)) | sdf.torus(0.5, 0.04).translate((-1, 0.3, 1.2))
    ground = sdf.sphere(radius).translate((0, -radius, 0)) if radius else sdf.plane()
    camera = sdf.Camera.perspective((3, 5, 4), (0, 0.2, 0.5), 0.4)
    return sdf.Scene(things.paint("tomato") | ground, camera=camera)


def test_a_wide_round_ground_looks_flat_until_float32_cannot_hold_it():
    flat, _ = drawn(on_a_globe(None))
    for radius in 3e3, 1e4:
        image, has_warned = drawn(on_a_globe(radius))
        assert not has_warned and changed(image, flat) < 0.005
    vast = on_a_globe(1e6)
    crowd = sdf.sphere(0.1).translate(np.random.default_rng(0).uniform(0, 1, (30, 3)))
    assert drawn(vast)[1] and drawn(sdf.Scene(vast.shape | crowd, camera=vast.camera))[1]


@pytest.mark.parametrize("lens", ["perspective", "orthographic"])
def test_a_crowd_that_is_far_out_and_has_a_far_part(lens):
    spots = np.random.default_rng(0).uniform(-1, 1, (30, 3))

    def crowd(at, *extra):
        camera = getattr(sdf.Camera, lens)(at + 3.0, at, {"perspective": 0.6}.get(lens, 3))
        shape = sdf.union(sdf.torus(0.2, 0.02).translate(at + spots), *extra)
        return drawn(sdf.Scene(shape, camera=camera))

    image, has_warned = crowd(np.full(3, 4e3), sdf.sphere().translate((-1e7, -2e6, -5e6)))
    assert not has_warned and changed(image, crowd(np.zeros(3))[0]) < 0.005


def test_rays_without_pixels_hit_a_thin_part_beside_a_far_one():
    plate, far = sdf.box((1, 1, 0.002)), sdf.sphere().translate((1e6, 0, 0))
    origins = np.random.default_rng(0).uniform((-0.4, -0.4, 1), (0.4, 0.4, 5), (50, 3))
    hits = sdf.march(plate | far, origins, (0, 0, -1))
    np.testing.assert_allclose(hits.distance, origins[:, 2] - 0.001, atol=1e-5)
    assert (sdf.trace(plate | far, origins, (0, 0, -1))[:, 3] == 1).all()


@pytest.mark.slow
def test_a_far_part_changes_no_gradient():
    camera = sdf.Camera.orthographic((0, 0, 5), (0, 0, 0), 1)

    def area(radius, far):
        shape = sdf.sphere(radius) | sdf.sphere().translate((far, 0, 0))
        return sdf.render(sdf.Scene(shape, camera=camera), 100, 100)[..., 3].mean()

    value, slope = jax.value_and_grad(area)(0.2, 1e7)
    assert value == pytest.approx(np.pi * 0.2**2, rel=0.01)
    assert slope == pytest.approx(2 * np.pi * 0.2, rel=0.03)


def test_a_group_keeps_its_detail_however_far_out_it_is_moved():
    """Under `jit`, and in a table. The camera's numbers are exact, and no light casts a shadow."""

    def picture(at):
        balls = sdf.union(*(sdf.sphere(0.3).translate((x, 0.13, 0)) for x in (-0.63, 0.01, 0.72)))
        camera = sdf.Camera.perspective(at + np.array([0, 1, 4]), at, 0.5)
        light = sdf.ambient(intensity=1, ground="black")
        return sdf.render(sdf.Scene(balls.translate(at), camera=camera, lights=light), *SIZE)

    near, far = np.zeros(3, np.float32), np.full(3, 2.0**22, np.float32)
    with pytest.warns(UserWarning, match="float32 cannot hold"):
        plain = picture(far)
    for image in plain, jax.jit(picture)(far):
        assert changed(image, picture(near)) < 0.001
