"""Voxel grids and the eikonal penalty, against closed forms."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

from arraygfx import sdf
from arraygfx.sdf._scheduling.scheduler import SerialLoops, scheduler_for

BOX = np.array([(-1, -0.9, -0.8), (1, 1.1, 1.3)])
both = pytest.mark.parametrize("interpolation", ["linear", "cubic"])


def nodes(*sides):
    axes = (np.linspace(low, high, n) for low, high, n in zip(*BOX, sides, strict=True))
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)


def scattered(low=BOX[0], high=BOX[1]):
    return np.random.default_rng(0).uniform(low, high, (200, 3))


def ball(points, radius=0.6):
    return np.linalg.norm(points, axis=-1) - radius


@both
def test_a_multilinear_field_is_exact_up_to_the_border(interpolation):
    def field(p):
        return 5 + p @ (0.3, -0.5, 0.7) + p.prod(axis=-1)

    grid = sdf.voxels(field(nodes(5, 6, 7)), BOX, interpolation=interpolation)
    points = np.concatenate([scattered(), BOX])
    assert_allclose(grid(points), field(points), atol=1e-5)


def test_a_b_spline_lifts_a_parabola_by_a_third_of_a_squared_cell():
    grid = sdf.voxels(nodes(9, 4, 4)[..., 0] ** 2, BOX, interpolation="cubic")
    assert_allclose(grid(scattered()), scattered()[:, 0] ** 2 + 0.25**2 / 3, atol=1e-5)


def test_outside_the_box_the_field_is_a_safe_step():
    grid = sdf.voxels(sdf.sphere(0.6), BOX, resolution=(24, 25, 26))
    points = scattered(-4, 4)
    assert (grid(points) < ball(points) + 5e-3).all()
    assert (grid(points) > ball(points) / 2**0.5 - 0.1).all()
    assert_allclose(grid.bounds, BOX, atol=1e-6)


def test_a_solid_grid_is_cut_off_at_its_bounds():
    points = scattered(-2, 2)
    assert_allclose(sdf.voxels(np.full((2, 2, 2), -9))(points), sdf.box(2)(points), atol=1e-5)


def test_leading_axes_and_unions_keep_each_grid():
    values = np.stack([ball(nodes(8, 8, 8), radius) for radius in (0.3, 0.6)])
    many, points = sdf.voxels(values, BOX), scattered()
    a, b = sdf.voxels(values[0], BOX), sdf.voxels(values[1], BOX + 1)
    assert_allclose(many(points[:, None])[:, 0], a(points), atol=1e-6)
    assert_allclose(many.redistance().values[0], a.redistance().values, atol=1e-5)
    assert_allclose((a | b)(points), np.minimum(a(points), b(points)), atol=1e-6)


@both
def test_a_hit_and_its_gradient(interpolation):
    grid = sdf.voxels(sdf.sphere(0.6), resolution=33, interpolation=interpolation)
    assert isinstance(scheduler_for(True, grid).loops, SerialLoops)
    depth = jax.value_and_grad(lambda grid: sdf.march(grid, (0, 0, 3), (0, 0, -1)).distance)
    value, gradient = depth(grid)
    assert_allclose(value, 2.4, atol=5e-3)
    # Raising every value shrinks the ball by as much.
    assert_allclose(gradient.values.sum(), 1, rtol=1e-2)
    assert not gradient.box.any()


@pytest.mark.parametrize("band", [None, 3])
def test_redistance_restores_a_distance_and_keeps_the_surface(band):
    points = nodes(32, 36, 28)
    true, cell = ball(points), 2 / 35
    grid = sdf.voxels(true * 3 * np.exp(points[..., 0]), BOX)
    restored = jax.jit(lambda grid: grid.redistance(band=band))(grid)
    limit = np.inf if band is None else band * cell
    assert_allclose(restored.values, np.clip(true, -limit, limit), atol=cell)
    assert ((restored.values < 0) == (true < 0)).all()
    surface = 0.6 * sdf.sphere().normal(scattered())
    assert_allclose(restored(surface), 0, atol=cell / 10)


def test_redistance_again_and_again_does_not_wear_the_surface():
    grid = sdf.voxels(sdf.torus(0.5, 0.15), resolution=24)
    worn = jax.lax.fori_loop(0, 100, lambda _, grid: grid.redistance(band=3), grid)
    near = np.abs(grid.values) < 0.03
    assert_allclose(worn.values[near], grid.values[near], atol=0.01)


def test_redistance_is_exact_for_a_plane_and_finite_with_no_surface():
    height = nodes(6, 9, 5)[..., 1] - 0.2
    assert_allclose(sdf.voxels(7 * height, BOX).redistance().values, height, atol=1e-5)
    assert np.isfinite(sdf.voxels(0 * height, BOX).redistance().values).all()


def test_eikonal_measures_the_slope_and_has_finite_gradients():
    assert_allclose(sdf.eikonal(sdf.sphere(), scattered()), 0, atol=1e-10)
    assert_allclose(sdf.eikonal(sdf.custom(lambda p: 3 * p[0]), scattered()), 4, rtol=1e-6)
    points = np.concatenate([scattered(-2, 2), np.zeros((1, 3)), np.ones((1, 3))])
    for shape in sdf.sphere().translate(0), sdf.box(2), sdf.voxels(np.zeros((3, 3, 3))):
        gradient = jax.grad(sdf.eikonal)(shape, points)
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))


def test_a_network_learns_a_distance_from_its_surface():
    network = eqx.nn.MLP(3, "scalar", 16, 1, jax.nn.softplus, key=jax.random.key(0))
    shape = sdf.custom(lambda point, network: network(point), network)
    points, optimizer = scattered(), optax.adam(1e-2)

    def loss(shape):
        on_plane = shape(points * (1, 0, 1))
        return jnp.mean(on_plane**2) + sdf.eikonal(shape, points)

    @eqx.filter_jit
    def step(shape, state):
        updates, state = optimizer.update(eqx.filter_grad(loss)(shape), state)
        return eqx.apply_updates(shape, updates), state

    state = optimizer.init(eqx.filter(shape, eqx.is_inexact_array))
    for _ in range(400):
        shape, state = step(shape, state)
    assert_allclose(np.abs(shape(points)), np.abs(points[:, 1]), atol=0.05)


@pytest.mark.parametrize(
    ("error", "name", "make"),
    [
        (ValueError, "values", lambda: sdf.voxels(np.ones((4, 4)))),
        (ValueError, "values", lambda: sdf.voxels(np.ones((3, 4, 4)), interpolation="cubic")),
        (ValueError, "interpolation", lambda: sdf.voxels(np.ones((4, 4, 4)), interpolation="no")),
        (ValueError, "bounds", lambda: sdf.voxels(np.ones((4, 4, 4)), BOX[::-1])),
        (ValueError, "bounds", lambda: sdf.voxels(np.ones((4, 4, 4)), (0, 1))),
        (ValueError, "resolution", lambda: sdf.voxels(np.ones((4, 4, 4)), resolution=4)),
        (ValueError, "resolution", lambda: sdf.voxels(sdf.sphere(), resolution=(4, 4))),
        (TypeError, "resolution", lambda: sdf.voxels(sdf.sphere())),
        (ValueError, "band", lambda: sdf.voxels(np.ones((4, 4, 4))).redistance(band=0)),
        (TypeError, "shape", lambda: sdf.eikonal(np.ones(3), np.ones(3))),
        (ValueError, "points", lambda: sdf.eikonal(sdf.sphere(), np.ones((0, 3)))),
    ],
)
def test_bad_arguments_are_named(error, name, make):
    with pytest.raises(error, match=name):
        make()
