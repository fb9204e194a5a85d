"""Centres, axis names and affine maps, against the same maps applied to points in NumPy."""

import equinox as eqx
import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import arraygfx as ag
from arraygfx import sdf
from arraygfx.sdf._table.building import table_of

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.uniform(-2, 2, (500, 3))
BRICK = sdf.box((1, 2, 0.6)).translate((0.3, 0.1, -0.2))
CENTER = np.array([0.5, -0.4, 0.2])
TURN = Rotation.from_rotvec((0, -0.7, 0)).as_matrix()
SHEAR = np.array([[1, 0.8, 0, 0.3], [0, -1.2, 0.3, 0], [0.2, 0, 0.7, -0.5]])


@pytest.mark.parametrize(
    ("shape", "linear"),
    [
        (BRICK.rotate(0.7, "-y", center=CENTER), TURN),
        (BRICK.scale(1.5, center=CENTER), 1.5 * np.eye(3)),
        (BRICK.stretch((2, 1, 3), center=CENTER), np.diag([2, 1, 3])),
    ],
)
def test_a_center_stays_where_it_is(shape, linear):
    expected = BRICK(POINTS) * np.linalg.svdvals(linear).min()
    np.testing.assert_allclose(shape((POINTS - CENTER) @ linear.T + CENTER), expected, atol=1e-5)


def test_a_mirror_stands_at_its_center():
    folded = np.c_[POINTS[:, :2], CENTER[2] - np.abs(POINTS[:, 2] - CENTER[2])]
    np.testing.assert_allclose(BRICK.mirror("-z", center=CENTER)(POINTS), BRICK(folded), atol=1e-5)


def test_a_profile_turns_and_scales_about_a_center():
    disc = sdf.circle(1).rotate(np.pi / 2, center=(2, 0)).scale(2, center=(2, 0))
    np.testing.assert_allclose(disc([(2, -4), (2, 0)]), [-2, 2], atol=1e-5)


def test_an_axis_name_is_its_direction():
    assert eqx.tree_equal(BRICK.rotate(1, "y"), BRICK.rotate(1, (0, 1, 0)))
    assert eqx.tree_equal(ag.wood().rotate(1, "-x"), ag.wood().rotate(1, (-1, 0, 0)))


@pytest.mark.parametrize(
    "matrix", [SHEAR, SHEAR[:, :3], np.r_[SHEAR, [[0, 0, 0, 1]]], np.diag([-1.0, -1, 1]), np.eye(3)]
)
def test_a_transform_maps_the_solid_and_keeps_a_lower_bound(matrix):
    moved = np.c_[POINTS, np.ones(len(POINTS))][:, : matrix.shape[1]] @ matrix[:3].T
    ratio = np.asarray(BRICK.transform(matrix)(moved) / BRICK(POINTS))
    least = np.linalg.svdvals(matrix[:3, :3]).min()
    np.testing.assert_allclose(ratio, np.median(ratio), rtol=5e-3)
    assert 0.75 * least < np.median(ratio) <= least * (1 + 1e-5)


@pytest.mark.filterwarnings("ignore:round after stretch")
def test_a_transforms_table_has_the_compiled_field_and_bounds():
    shape = sdf.union(BRICK.transform(np.stack([SHEAR, -SHEAR]))).round(0.1)
    assert table_of(shape, lambda *_: True) is not None
    field, bounds = jax.jit(lambda shape: (shape(POINTS), shape.bounds))(shape)
    np.testing.assert_allclose(shape(POINTS), field, atol=1e-5)
    inside = POINTS[np.asarray(field) < 0]
    for low, high in bounds, shape.bounds:
        assert len(inside) > 10 and ((low < inside) & (inside < high)).all()


def test_a_transform_is_saved(tmp_path):
    ag.save_scene(tmp_path / "a.npz", BRICK.transform(SHEAR))
    assert eqx.tree_equal(ag.load_scene(tmp_path / "a.npz"), BRICK.transform(SHEAR))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: BRICK.rotate(1, "up"), "axis must be one of 'x'"),
        (lambda: BRICK.scale(2, center=(1, 2)), "center"),
        (lambda: BRICK.transform(np.eye(2, 3)), "3 x 4"),
        (lambda: BRICK.transform(np.zeros((3, 4))), "invertible"),
        (lambda: BRICK.transform(np.r_[SHEAR, [[0, 0, 0, 1]]].T), "transposed"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()
