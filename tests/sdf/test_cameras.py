import equinox as eqx
import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import arraygfx as ag
from arraygfx import sdf

K = np.array([[30, 2, 11], [0, 26, 7], [0, 0, 1]])
POSE = np.c_[Rotation.from_rotvec([0.3, -0.8, 0.2]).as_matrix(), [1, 2, -3]]
CAMERAS = {
    "perspective": sdf.Camera.perspective((1, 2, 4), (0.5, 0, 0), 0.8, up=(0.2, 1, 0)),
    "orthographic": sdf.Camera.orthographic((1, 2, 4), (0.5, 0, 0), 3),
    "opencv": sdf.Camera.from_matrices(K, POSE, 24, 16),
    "opengl": sdf.Camera.from_matrices(K, POSE, 24, 16, convention="opengl"),
}
rays = eqx.filter_jit(sdf.Camera.rays)
project = eqx.filter_jit(sdf.Camera.project)


@pytest.mark.parametrize("kind", CAMERAS)
def test_project_inverts_rays_in_front_and_behind(kind):
    origins, directions = map(np.asarray, rays(CAMERAS[kind], 12, 8))
    depths = np.random.default_rng(0).uniform(1, 9, (2, 8, 12)) * [[[1]], [[-1]]]
    seen = project(CAMERAS[kind], origins + depths[..., None] * directions, 12, 8)
    np.testing.assert_allclose(seen.position, [ag.grid(12, 8)] * 2, atol=1e-4)
    np.testing.assert_allclose(seen.depth, depths, rtol=1e-5)


def test_project_is_the_pinhole_formula():
    point = np.array([0.2, 1, 2])
    u, v, w = K @ POSE[:, :3].T @ (point - POSE[:, 3])
    np.testing.assert_allclose(project(CAMERAS["opencv"], point, 24, 16)[0], [u / w, v / w], 1e-5)


def test_a_point_at_or_beside_the_eye_has_no_depth_and_a_finite_gradient():
    def seen(points):
        return sdf.Camera.perspective((0, 0, 4), (0, 0, 0), 1).project(points, 8, 8)

    points = np.array([[0.0, 0, 4], [1, 0, 4]])
    np.testing.assert_array_equal(jax.jit(seen)(points).depth, 0)
    assert all(np.isfinite(part).all() for part in jax.jit(jax.jacrev(seen))(points))


@pytest.mark.parametrize("kind", CAMERAS)
def test_an_orbit_turns_every_ray(kind):
    turn, center = Rotation.from_rotvec([0.6, 0, 0.8]).as_matrix(), np.array([1, -1, 2])
    origins, directions = map(np.asarray, rays(CAMERAS[kind], 12, 8))
    found = rays(CAMERAS[kind].orbit(1, axis=(3, 0, 4), center=center), 12, 8)
    np.testing.assert_allclose(found[0], (origins - center) @ turn.T + center, atol=1e-5)
    np.testing.assert_allclose(found[1], directions @ turn.T, atol=1e-5)


def test_an_orbit_is_around_up_and_the_target():
    camera = sdf.Camera.perspective((3, 1, 2), (1, 1, 0), 1, up=(0, 0, 1))
    np.testing.assert_allclose(camera.orbit(np.pi / 2).eye, (1, 3, 2), atol=1e-6)
    with pytest.raises(ValueError, match="axis must have a direction"):
        camera.orbit(1, axis=(0, 0, 0))


@pytest.mark.parametrize("up", [(0, 1, 0), (0, -1, 0), (1, 0, 0), (0.3, 0.7, -0.2)])
def test_looking_along_up_gives_a_round_sphere(up):
    camera = sdf.Camera.orthographic(5 * np.array(up), (0, 0, 0), 4, up=up)
    image = np.asarray(sdf.render(sdf.Scene(sdf.sphere(1), camera=camera), 32, 32))
    assert np.isfinite(image).all()
    disc = np.linalg.norm(np.asarray(ag.grid(32, 32)) - 16, axis=-1) < 8
    np.testing.assert_array_equal(image[..., 3], disc)


def test_camera_for_one_shape_is_the_automatic_one():
    shape = sdf.sphere(1)
    framed = sdf.render(sdf.Scene(shape, camera=sdf.camera_for(shape, 40, 24)), 40, 24)
    np.testing.assert_allclose(framed, sdf.render(shape, 40, 24), atol=1e-3)


def test_camera_for_holds_every_scene_and_its_volumes():
    cloud = sdf.volume(ag.texture(lambda point: point), [(5, -1, -1), (7, 1, 1)])
    scenes = sdf.sphere(1).translate((-3, 0, 0)), sdf.Scene(sdf.sphere(1), media=cloud)
    np.testing.assert_allclose(sdf.camera_for(iter(scenes), 40, 24).target, (1.5, 0, 0), atol=1e-6)


SQUARE = np.r_[POSE, [[0, 0, 0, 1]]]


def test_matrices_are_homogeneous():
    expected = rays(CAMERAS["opencv"], 12, 8)
    unfilled = K * [[1], [1], [0]], SQUARE * [[1], [1], [1], [0]]
    for matrices in (2 * K, 3 * SQUARE), (K, np.linalg.inv(np.linalg.inv(SQUARE))), unfilled:
        got = rays(sdf.Camera.from_matrices(*matrices, 24, 16), 12, 8)
        np.testing.assert_allclose(got, expected, atol=1e-6)
    traced = jax.jit(lambda K: sdf.Camera.from_matrices(K, POSE, 24, 16))(2.0 * K)
    np.testing.assert_allclose(traced.K, K)


@pytest.mark.parametrize(
    ("matrices", "message"),
    [
        ((K.T, POSE), "K must have a bottom row .* transposed"),
        ((K, SQUARE.T), "camera_to_world must have a bottom row .* transposed"),
        ((-K, POSE), "K must have a bottom row"),
        ((K + np.diag([5, 0], -1), POSE), "K must be .*skew"),
        ((K * [[0], [1], [1]], POSE), "fx and fy not 0"),
    ],
)
def test_matrices_of_no_camera_are_refused(matrices, message):
    with pytest.raises(ValueError, match=message):
        sdf.Camera.from_matrices(*matrices, 24, 16)
