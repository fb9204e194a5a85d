"""Cameras' cases of the shared gradient test."""

import jax.numpy as jnp
from gradients.case import Case

from arraygfx import sdf

POINTS = jnp.array([[0.5, 0.2, -0.3], [-0.7, 0.4, 0.6], [0.1, -0.8, 0.2]])


def projected(camera, lift):
    position, depth = camera.project(POINTS.at[:, 1].add(lift), 8, 6)
    return jnp.concatenate([position, depth[:, None]], axis=-1)


def perspective(x):
    return projected(sdf.Camera.perspective(x[:3], (x[3], 0, 0), x[4]), x[5])


def orthographic(x):
    return projected(sdf.Camera.orthographic(x[:3], (x[3], 0, 0), x[4]), x[5])


def calibrated(x):
    K = jnp.array([[x[0], 0.1, x[1]], [0, 7, 3], [0, 0, 1]])
    pose = jnp.eye(4).at[2, 3].set(x[2])
    return projected(sdf.Camera.from_matrices(K, pose, 8, 6).orbit(x[3]), x[4])


def orbit(x):
    camera = sdf.Camera.perspective((1, 2, 4), (0, 0, 0), 0.7)
    return projected(camera.orbit(x[0], axis=(x[1], 1, 0), center=(x[2], 0, 0)), 0)


CASES = {
    "project, perspective": Case(perspective, [1, 2, 4, 0.2, 0.7, 0.1], 1e-2, 5e-3),
    "project, orthographic": Case(orthographic, [1, 2, 4, 0.2, 3, 0.1], 1e-2, 5e-3),
    "project, calibrated": Case(calibrated, [8, 4, -4, 0.4, 0.1], 1e-2, 5e-3),
    "orbit": Case(orbit, [0.8, 0.3, 0.2], 1e-2, 5e-3),
}
