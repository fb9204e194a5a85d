"""Derivatives of path-traced images against closed forms."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from arraygfx import sdf
from arraygfx._core.color import to_encoded

pytestmark = pytest.mark.slow


def room(x, key, paths):
    """Its radiance is e / (1 - a). Its one pixel's paths take more steps than the tape holds."""
    material = sdf.Material(to_encoded(x[:3]), emission=to_encoded(x[3:]))
    camera = sdf.Camera.perspective((0, 0, 0), (1, 0.5, -1), 1)
    shape = sdf.sphere(2).shell(0.2).paint(material)
    scene = sdf.Scene(shape, camera=camera, lights=[], tone="linear")
    return sdf.render(scene, 128, 128, paths=paths, key=key, independent_gradient=True)[..., :3]


def test_a_squared_error_has_an_unbiased_gradient_at_any_depth_and_from_black():
    albedo, emission, target = np.array([0, 0.6, 0.9]), np.array([1, 0.5, 0.2]), 1.5

    def loss(x, key):
        return ((room(x, key, 1) - target) ** 2).mean((0, 1)).sum() / 2

    gradient = jax.grad(loss)
    found = np.mean([gradient(jnp.float32([*albedo, *emission]), key) for key in range(8)], 0)
    radiance = emission / (1 - albedo)
    expected = (radiance - target) / (1 - albedo) * [radiance, np.ones(3)]
    np.testing.assert_allclose(found, expected.ravel(), rtol=0.05)


def test_shapes_and_cameras_get_their_edges_and_their_smooth_terms():
    """Red is a ball, out of focus. Green is the floor under a far panel, and blue under a lamp."""

    def light(x):
        radius, away, floor_y, panel_y, panel_side, lamp_y = x
        up, glow = jnp.array([0, 1.0, 0]), lambda color: sdf.Material("black", emission=color)
        shape = sdf.union(
            sdf.sphere(radius).translate((0, 1, 0)).paint(glow((1, 0, 0))),
            sdf.plane().translate(floor_y * up).paint((0, 1, 1)),
            sdf.box(jnp.array([panel_side, 0.01, 2]))
            .translate(panel_y * up + jnp.array([200, 0, 0]))
            .paint(glow((0, 50.0, 0))),
        )
        camera = sdf.Camera.perspective(up * (1 + away), (0, 0, 0), 0.5, aperture=0.2)
        lamp = sdf.point_light(lamp_y * up + jnp.array([0, 0, 200]), (0, 0, 1), intensity=4e4)
        scene = sdf.Scene(shape, camera=camera, lights=lamp, tone="linear")
        return sdf.render(scene, 48, 48, paths=256, bounces=1)[..., :3].mean((0, 1))

    def expected(x):
        radius, away, floor_y, panel_y, panel_side, lamp_y = x
        covered = math.pi * radius**2 / (away**2 - radius**2) / (2 * math.tan(0.25)) ** 2
        panel, lamp = ((y - floor_y) / jnp.hypot(200, y - floor_y) ** 3 for y in (panel_y, lamp_y))
        panel *= 2 * panel_side * (panel_y - floor_y) / jnp.hypot(200, panel_y - floor_y) / math.pi
        lit = jnp.stack([panel * ((50 + 0.055) / 1.055) ** 2.4, 4e4 * lamp])
        return jnp.append(covered, (1 - covered) * lit)

    x = jnp.array([0.5, 5, -8, 60, 3, 50])
    np.testing.assert_allclose(jax.jacrev(light)(x), jax.jacrev(expected)(x), rtol=0.02, atol=1e-6)
