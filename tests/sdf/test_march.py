import runpy
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arraygfx as ag
from arraygfx import sdf
from arraygfx._jax.unroll import vmap_unrolled


def test_the_classic_apl_sphere(tmp_path, monkeypatch):
    expected = np.pad(
        [[0, 0.7893982995, 0], [0.8900597217, 0.8571428571, 0.145402276], [0, 0.3004347993, 0]], 1
    )
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "a.ppm")])
    script = runpy.run_path(
        str(Path(__file__).parents[2] / "notebooks/apl_sphere.py"), run_name="__main__"
    )
    np.testing.assert_allclose(script["picture"](), expected, atol=1e-3)
    assert (tmp_path / "a.ppm").read_bytes().startswith(b"P3")
    np.testing.assert_allclose(ag.load(tmp_path / "a.ppm")[..., 0], expected, atol=1 / 255)


def sphere_hits(origins, directions, center, radius):
    directions = directions / np.linalg.norm(directions, axis=-1, keepdims=True)
    along = ((center - origins) * directions).sum(-1)
    squared = radius**2 - ((center - origins) ** 2).sum(-1) + along**2
    return np.where((squared > 0) & (along > 0), along - np.sqrt(np.abs(squared)), np.inf), squared


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
def test_any_array_of_rays_at_any_scale(unit):
    rng = np.random.default_rng(0)
    origins = (rng.normal(size=(3, 1, 67, 3)) + [0, 0, -9]) * unit
    directions = (rng.normal(size=(5, 1, 3)) * 0.2 + [0, 0, 1]) * 7
    expected, squared = sphere_hits(origins, directions, 0, 2 * unit)
    hits = sdf.march(sdf.sphere(2 * unit), origins, directions)
    clear = np.abs(squared) > 0.01 * unit**2
    np.testing.assert_array_equal(np.asarray(hits.hit)[clear], np.isfinite(expected)[clear])
    met = clear & np.isfinite(expected)
    assert 100 < met.sum() < met.size
    np.testing.assert_allclose(np.asarray(hits.distance)[met], expected[met], rtol=1e-5)


@pytest.mark.parametrize("steps", [32, 128])
def test_skimming_a_floor_leaves_no_hole_and_no_halo(steps):
    # As one custom field, so that no bounds help.
    world = sdf.custom(
        lambda p: jnp.minimum(p[1], jnp.linalg.norm(p - jnp.array([0, 1.0, -9])) - 1)
    )
    origins, directions = map(
        np.float64, sdf.Camera.perspective((0, 0.2, 0), (0, 0.2, -1), 0.3).rays(96, 200)
    )
    ball, squared = sphere_hits(origins, directions, np.array([0, 1, -9]), 1)
    expected = np.minimum(ball, np.where(directions[..., 1] < 0, -0.2 / directions[..., 1], np.inf))
    hits = sdf.march(world, origins, directions, steps=steps, far=1000)
    # A ray in a hurry may pass the ball's thin rim; with a quarter of the steps, any of the ball.
    clear = (squared < 0) | ((squared > 0.02) & (steps == 128))
    assert steps // 2 < hits.steps.max() <= steps
    np.testing.assert_array_equal(np.asarray(hits.hit)[clear], np.isfinite(expected)[clear])
    found = np.asarray(hits.distance)[clear]
    np.testing.assert_allclose(found, np.minimum(expected, 1000)[clear], rtol=1e-3)


def test_a_flush_hole_has_no_lid():
    tube = sdf.box([2, 0.6, 2]).translate([0, 0.4, 0]) - sdf.box([0.4, 0.2, 0.4]).scale(
        3
    ).translate([0, 0.4, 0])
    origins = np.random.default_rng(0).uniform([-0.4, 2, -0.4], [0.4, 3, 0.4], (500, 3))
    assert not sdf.march(
        tube | sdf.sphere(0.1).translate([5, 0, 0]), origins, [0.01, -1, 0]
    ).hit.any()


def test_odd_rays_end():
    origins = [
        [0, 0, 0],
        [0, 0, -3],
        [0, 0, -3],
        [np.nan, 0, 0],
        [0, 0, -1e30],
        [0, np.inf, 0],
        [0, 0, -9],
    ]
    directions = [[0, 0, 1], [0, 0, 0], [0, 0, np.nan], [0, 0, 1], [0, 0, 1], [0, -1, 0], [0, 0, 1]]
    hits = sdf.march(sdf.sphere(), origins, directions, far=5)
    assert hits.hit.tolist() == [True] + [False] * 6
    np.testing.assert_array_equal(hits.distance, [0, 5, np.nan, np.nan, 5, 5, 5])
    assert np.isnan(sdf.march(sdf.sphere(np.nan), origins, directions, far=5).distance).all()
    assert sdf.march(sdf.sphere(), np.zeros((0, 3)), [0, 0, 1]).hit.shape == (0,)


@pytest.mark.parametrize(
    "function",
    [
        lambda p: jnp.cross(p, p[::-1] + 1) @ jnp.arange(9.0).reshape(3, 3),
        lambda p: jnp.outer(p, p[:2]).T.prod(axis=1).max(),
        lambda p: jnp.concatenate(jnp.split(jnp.sin(p), [1])[::-1])[jnp.array([2, 0])],
        lambda p: jnp.sort(p) * jnp.where((p > 0).any(), p.min(), jnp.linalg.norm(p)),
        lambda p: jax.nn.softplus(jnp.ones((40, 3)) @ p).sum() + jnp.stack(jnp.unstack(p)).argmax(),
    ],
)
def test_unrolling_changes_no_result(function):
    points = np.random.default_rng(0).normal(size=(3, 7)).astype(np.float32)
    got = jax.jit(lambda x: vmap_unrolled(function, x))(points)
    np.testing.assert_allclose(
        got, jax.jit(jax.vmap(function, -1, -1))(points), rtol=1e-5, atol=1e-5
    )
