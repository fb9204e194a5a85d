"""The sphere tracer's gradients at outlines, creases and shadows."""

import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import shapely

from arraygfx import raster, sdf

TABLE = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/edge_gradients.py"))


# The ring's outline stays within a pixel of the target's: see "Antialiasing" in the manual.
ROUGH = {"the camera, circling a ring": 0.07}


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLE["CASES"])
def test_squared_error_from_both_sides(name):
    (below, true_below), (above, true_above) = TABLE["measure"](name)
    assert true_below < 0 < true_above and below < 0 < above
    np.testing.assert_allclose([below, above], [true_below, true_above], rtol=ROUGH.get(name, 0.05))


@pytest.mark.slow
def test_antialiasing_mends_the_circling_camera():
    scene, value, off = TABLE["CASES"]["the camera, circling a ring"]
    target, expected = TABLE["eight_by_eight"](scene, value, off)
    gradient = jax.jit(jax.grad(TABLE["loss_of"](scene, target, antialias=True)))
    np.testing.assert_allclose([gradient(value - off), gradient(value + off)], expected, rtol=0.02)


@pytest.mark.slow
def test_a_shadow_along_its_own_surface_gets_no_wild_speed():
    scene, value, off = TABLE["RANDOM_CASES"]["1: cone turns"]
    target, expected = TABLE["eight_by_eight"](scene, value, off)
    gradient = jax.grad(TABLE["loss_of"](scene, target))
    # The cone's edges are within a pixel of the target's, where the plain gradient is rough.
    np.testing.assert_allclose([gradient(value - off), gradient(value + off)], expected, rtol=0.5)


def test_a_closure_and_two_renders_in_one_loss_without_suns():
    # A matrix product, as in a network, so this field runs outside the CPU kernel.
    isometry = jnp.asarray(np.linalg.qr(np.random.default_rng(0).normal(size=(24, 3)))[0])
    camera = sdf.Camera.orthographic((0, 0, 5), (0, 0, 0), 4)

    def area(radius):
        ball = sdf.custom(lambda p: jnp.linalg.norm(isometry @ p) - radius)
        image = sdf.render(sdf.Scene(ball, camera=camera, lights=[]), 48, 48, samples=2)
        return image[..., 3].sum() * (4 / 48) ** 2

    value, slope = jax.value_and_grad(lambda r: area(r) - 3 * area(r / 2))(1.5)
    assert value == pytest.approx(np.pi * 1.5**2 / 4, rel=0.03)
    assert slope == pytest.approx(np.pi * 1.5 / 2, rel=0.05)


@pytest.mark.slow
def test_many_hollow_polygons_gain_area_as_shapely_says():
    rng = np.random.default_rng(0)
    count = 40  # enough for the gradient to be pruned
    centers = np.stack(np.divmod(np.arange(count), 7), axis=-1)[:, None] - 2.9
    angles = np.arange(5) * 2 * np.pi / 5 + rng.uniform(0, 6, (count, 1))
    spokes = rng.uniform(0.25, 0.35, (count, 5, 1)) * np.stack([np.cos(angles), np.sin(angles)], -1)
    camera = sdf.Camera.orthographic((0, 0, 5), (0, 0, 0), 8)

    def rendered(wall, scale):
        tubes = sdf.union(sdf.polygon(centers + scale * spokes).shell(wall).extrude(0.3))
        image = sdf.render(sdf.Scene(tubes, camera=camera, lights=[]), 1024, 1024)
        return image[..., 3].sum() * (8 / 1024) ** 2

    def exact(wall, scale):
        rings = shapely.linearrings(centers + scale * spokes)
        return shapely.area(shapely.buffer(rings, wall / 2, quad_segs=64)).sum()

    at, step = np.array([0.1, 1]), 1e-4
    expected = [(exact(*at + h) - exact(*at - h)) / (2 * step) for h in step * np.eye(2)]
    np.testing.assert_allclose(jax.jit(jax.grad(rendered, (0, 1)))(*at), expected, rtol=0.02)


def awkward(seed):
    """Zero sizes, shared centres, shapes out of view, and rays through centres and along faces."""
    rng = np.random.default_rng(seed)

    def pick(*shape):
        return rng.choice([0, 0, 0.5, 1, 1, 2, -1], shape)

    def placed(shape):
        return shape.translate(pick(3) * rng.choice([1, 1, 1, 1e3])).paint(pick(3))

    solid = placed(sdf.box(pick(3)).rotate(pick() * np.pi, (0, 1, 0))) - placed(sdf.sphere(pick()))
    shape = sdf.union(solid, placed(sdf.torus(pick(), pick()).scale(pick())), smooth=pick())
    camera = sdf.Camera.orthographic(
        np.roll([0, 0, rng.choice([0.25, 4])], seed), (0, 0, 0), 17 / 4
    )
    return sdf.Scene(
        shape | sdf.plane(), camera=camera, lights=sdf.sun(np.roll([1, 0, 0], seed // 3))
    )


def pulled(scene, weights):
    image, pull = jax.vjp(lambda scene: sdf.render(scene, 17, 17), scene)
    return jax.tree.leaves((image, pull(weights)))


@pytest.mark.slow
def test_awkward_scenes_have_finite_gradients_in_either_layout(accelerator_layout):
    weights = jnp.asarray(np.random.default_rng(0).normal(size=(17, 17, 4)))
    run = jax.jit(pulled)
    for seed in range(120):
        assert all(np.isfinite(leaf).all() for leaf in run(awkward(seed), weights)), seed

    # An accelerator's layout, on a scene with no ties for rounding to break.
    rng = np.random.default_rng(1)
    scene = jax.tree.map(lambda x: x + rng.uniform(0.2, 0.6, x.shape).astype(x.dtype), awkward(4))
    expected = np.concatenate([np.ravel(x) for x in run(scene, weights)])
    accelerator_layout()
    got = np.concatenate([np.ravel(x) for x in run(scene, weights)])
    assert np.abs(expected[weights.size :]).max() > 1
    np.testing.assert_allclose(got, expected, rtol=1e-2, atol=1e-2)


@pytest.mark.slow
def test_gradients_in_float64():
    camera = sdf.Camera.orthographic((0, 0, 5), (0, 0, 0), 4)
    with jax.enable_x64():
        camera = jax.tree.map(lambda x: x.astype(float), camera)

        def areas(radius):
            solid = sdf.render(sdf.Scene(sdf.sphere(radius), camera=camera), 64, 64)[..., 3]
            flat = raster.coverage(raster.circle((32, 32), 16 * radius), 64, 64)
            return jnp.stack([solid.sum(), flat.sum()]) / 16**2

        np.testing.assert_allclose(jax.jacrev(areas)(1.5), 3 * np.pi, rtol=0.03)
