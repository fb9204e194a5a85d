"""The plain sphere tracer matches closed forms, and the fast one matches it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sdf_random import random_tree

from arraygfx import sdf


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def ball(radius):
    return lambda points: jnp.linalg.norm(points, axis=-1) - radius


def test_hits_misses_and_rays_that_start_inside():
    origins = [(0, 0, 3), (0.6, 0, 3), (1.1, 0, 3), (0, 0, 0.5), (np.nan, 0, 3)]
    hits = sdf.sphere_trace(ball(1), origins, (0, 0, -1), far=20)
    np.testing.assert_array_equal(hits.hit, [True, True, False, True, False])
    np.testing.assert_allclose(hits.distance, [2, 2.2, 20, 0, np.nan], atol=2e-4)
    assert hits.steps[0] == 2 and hits.steps[3] == 1


def test_a_distance_has_the_closed_forms_derivative():
    def distance(radius):
        return sdf.sphere_trace(ball(radius), (0.6, 0, 3), (0, 0, -1)).distance

    np.testing.assert_allclose(jax.grad(distance)(1.0), -1 / 0.8, rtol=2e-3)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* after stretch or ellipsoid")
@pytest.mark.parametrize("seed", range(4))
def test_march_agrees_on_a_random_scene(seed):
    rng = np.random.default_rng(100 + seed)
    shape = sdf.union(*(random_tree(rng, 1) for _ in range(3)))
    origins = 6 * unit(rng.normal(size=(2000, 3)))
    directions = unit(rng.uniform(-0.7, 0.7, origins.shape) - origins)
    options = {"steps": 2000, "tolerance": 1e-5, "far": 12}
    plain, fast = (
        jax.device_get(trace(shape, origins, directions, **options))
        for trace in (sdf.sphere_trace, sdf.march)
    )
    # They may differ for a ray that passes within the tolerance of a surface, and for no other.
    agree = (plain.hit == fast.hit) & (np.abs(plain.distance - fast.distance) < 2e-3)
    assert 200 < plain.hit.sum() < 1900 and (~agree).sum() <= 2


@pytest.mark.parametrize(
    ("field", "message"),
    [(lambda point: jnp.linalg.norm(point) - 1, "sdf.custom"), ("sphere", "field must be a shape")],
)
def test_a_field_of_the_wrong_kind_is_refused(field, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sdf.sphere_trace(field, np.ones((5, 3)), (0, 0, 1))
