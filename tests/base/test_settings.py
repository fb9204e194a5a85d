"""A user's strict JAX settings are for their own code, and change none of our results."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arraygfx as ag
from arraygfx import raster, sdf

POINTS = np.linspace(0.1, 2.9, 12, dtype=np.float32).reshape(4, 3)


@contextlib.contextmanager
def strictly():
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        yield


def picture_gradient():
    def ink(offsets):
        paint = ag.linear_gradient(0, 9, ["red", "blue"]).rotate(offsets[0, 0])
        shapes = raster.fill(raster.circle((5, 5), 3).translate(offsets), paint)
        return raster.render(shapes, 9, 9).sum()

    return jax.grad(ink)(jnp.asarray(POINTS[:, :2]))


def solid_gradient():
    def light(radius):
        return sdf.render(sdf.sphere(radius).paint(ag.stripes()) | sdf.box(), 8, 8).sum()

    return jax.grad(light)(1.0)


@pytest.mark.parametrize(
    "result",
    [
        lambda: raster.render(raster.fill(raster.circle((4, 4), 3)).rotate(0.1), 9, 9),
        lambda: raster.segment_coverage(POINTS.reshape(3, 2, 2), 3, 3),
        lambda: jax.jit(lambda x: raster.circle((1, 2), x).rotate(x).points)(POINTS[0]),
        lambda: ag.wood().rotate(1)(POINTS[:, :2]),
        lambda: ag.curves.smoothstep(POINTS),
        lambda: (sdf.sphere() | sdf.box())(POINTS),
        lambda: ag.fit(lambda x: (x**2).sum(), POINTS, steps=3, progress=False).params,
        pytest.param(lambda: sdf.render(sdf.sphere() | sdf.box(), 8, 8), marks=pytest.mark.slow),
        pytest.param(picture_gradient, marks=pytest.mark.slow),
        pytest.param(solid_gradient, marks=pytest.mark.slow),
    ],
)
def test_strict_promotion_changes_nothing(result):
    with strictly():
        found = result()
    np.testing.assert_allclose(found, result(), atol=1e-5)


def test_a_users_loss_is_still_held_to_their_settings():
    with strictly(), pytest.raises(ValueError, match="rank"):
        ag.fit(lambda x: (x + x[0]).sum(), POINTS, steps=1, progress=False)
