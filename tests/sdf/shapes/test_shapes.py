import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from arraygfx import sdf
from arraygfx._core.vectors import dot

# Many, since XLA compiles large reductions another way.
POINTS = np.random.default_rng(0).uniform(-3, 3, (16000, 3)).astype(np.float32)
norm = np.linalg.norm


def close(got, expected):
    np.testing.assert_allclose(got, expected, atol=3e-5)


def test_primitives_have_their_closed_forms():
    close(sdf.sphere(2)(POINTS), norm(POINTS, axis=1) - 2)
    close(sdf.plane()(POINTS), POINTS[:, 1])
    half = np.array([0.5, 1, 1.5])
    outside = norm(POINTS - np.clip(POINTS, -half, half), axis=1)
    close(sdf.box([1, 2, 3])(POINTS), np.where(outside > 0, outside, -(half - abs(POINTS)).min(1)))
    flat = POINTS * [1, 0, 1]
    close(
        sdf.torus(2, 0.5)(POINTS),
        norm(POINTS - 2 * flat / norm(flat, axis=1)[:, None], axis=1) - 0.5,
    )


def test_transforms_move_the_field():
    box, axis = sdf.box([1, 2, 3]), np.array([1, 2, -2])
    turned = Rotation.from_rotvec(0.7 * axis / 3).apply(POINTS)
    close(
        box.rotate(0.7, axis).scale(2).translate([1, 0, 3])(2 * turned + [1, 0, 3]), 2 * box(POINTS)
    )
    close(box.round(0.2)(POINTS), box(POINTS) - 0.2)


@pytest.mark.optimized
def test_dot_products_are_right_at_many_points_under_jit():
    """Some versions of XLA compile these wrongly, if `dot` is a reduction."""
    axis = np.float32([1, 2, -2]) / 3
    close(jax.jit(lambda p: dot(p, axis)[:, None] * axis)(POINTS), np.outer(POINTS @ axis, axis))
    dome = jax.jit(lambda p: jnp.sqrt(1 - dot(p - 16, p - 16) / 10_000))
    close(dome(POINTS), np.sqrt(1 - norm(POINTS - 16, axis=1) ** 2 / 10_000))


def smooth_min(a, b, k):
    return np.minimum(a, b) - np.maximum(k - abs(a - b), 0) ** 2 / (4 * k)


def test_booleans():
    first, second = sdf.sphere(1.5), sdf.box(2).translate([1, 0, 0])
    a, b = first(POINTS), second(POINTS)
    close((first | second)(POINTS), np.minimum(a, b))
    close((first & second)(POINTS), np.maximum(a, b))
    close((first - second)(POINTS), np.maximum(a, -b))
    close(sdf.union(first, second, smooth=0.5)(POINTS), smooth_min(a, b, 0.5))
    close(sdf.intersection(first, second, smooth=0.5)(POINTS), -smooth_min(-a, -b, 0.5))
    close(sdf.difference(first, second, smooth=0.5)(POINTS), -smooth_min(-a, b, 0.5))
    close(sdf.union(first, second, smooth=-1)(POINTS), np.minimum(a, b))


def test_leading_axes_broadcast_until_a_union_folds_them_from_the_left():
    centers, radii = POINTS[:6].reshape(2, 3, 3), np.array([0.5, 1, 1.5])
    many = sdf.sphere(radii).translate(centers)
    each = norm(POINTS[:, None, None] - centers, axis=-1) - radii
    close(many(POINTS[:, None, None]), each)
    expected = each[:, 0, 0]
    for column in each.reshape(-1, 6).T[1:]:
        expected = smooth_min(expected, column, 0.8)
    close(sdf.union(many, smooth=0.8)(POINTS), expected)


def test_normals_are_unit_gradients():
    close(sdf.sphere().scale(3).normal(POINTS), POINTS / norm(POINTS, axis=1)[:, None])
    close(sdf.box(2).normal([[1, 0.2, 0.3], [0, -1, 0]]), [[1, 0, 0], [0, -1, 0]])
    close(sdf.sphere().normal([0, 0, 0]), [0, 0, 0])


@pytest.mark.parametrize(
    "shape",
    [
        sdf.torus(1, 0.3).rotate(1, (1, 1, 0)).translate((0.5, 0, 0)).scale(-1.5),
        (sdf.box(2).rotate(0.7, (0, 0, 1)) & sdf.sphere(1.2)).round(0.5),
        sdf.union(sdf.sphere(np.full(40, 0.3)), smooth=1.5),
        sdf.union(sdf.sphere(), sdf.sphere(), smooth=2) - sdf.box(),
        sdf.plane().rotate(1, (0, 1, 0)) & sdf.sphere(2),
        sdf.custom(
            lambda p: 2 * (jnp.abs(p).max() - 1), bounds=[[-1] * 3, [1] * 3], lipschitz=2
        ).round(0.5),
    ],
)
def test_bounds_hold_the_inside(shape):
    low, high = np.asarray(shape.bounds)
    inside = POINTS[np.asarray(shape(POINTS)) < 0]
    assert len(inside) > 80
    assert (inside >= low).all() and (inside <= high).all()
    assert (high - low < 7).all()


def test_plain_jit_and_grad_take_a_field_whose_parameters_are_not_all_arrays():
    network = eqx.nn.MLP(3, "scalar", 8, 1, key=jax.random.key(0))
    point = jnp.array([0.1, 0.2, 0.3])
    given = sdf.custom(lambda p, net, n, name: sum([net(p)] * n) * len(name), network, 2, "abc")
    for shape, factor in (given, 6), (sdf.custom(network), 1):
        value, gradient = jax.jit(jax.value_and_grad(lambda shape: shape(point)))(shape)
        close(value, factor * network(point))
        close(gradient.params[0].layers[-1].bias, factor)
        close(shape.params[0](point), network(point))


def test_every_parameter_is_a_float_leaf():
    leaves = jax.tree.leaves(
        sdf.Scene(sdf.sphere(1).round(1).paint("red"), lights=sdf.sun((0, 1, 0)))
    )
    assert len(leaves) == 6
    assert all(leaf.dtype == jnp.float32 and not leaf.weak_type for leaf in leaves)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sdf.sphere("big"), "radius"),
        (lambda: sdf.box([1, 2]), "size"),
        (lambda: sdf.sphere([1, 2]).translate(np.zeros((3, 3))), "offset has"),
        (lambda: sdf.sphere().rotate(1, (0, 0, 0)), "axis"),
        (lambda: sdf.sphere().paint("blurple"), "color.*blurple"),
        (lambda: sdf.sphere() | 3, "shape"),
        (lambda: sdf.sphere()([1, 2]), "points"),
        (lambda: sdf.custom(lambda p: p)([0, 0, 0]), "one distance"),
        (lambda: sdf.render(sdf.custom(lambda p: p), 4, 4), "one distance"),
        (lambda: sdf.march(sdf.sphere(), [0, 0], [0, 0, 1]), "origins"),
        (lambda: sdf.render(sdf.sphere(), 0, 4), "width"),
        (lambda: sdf.render(sdf.sphere(), 40000, 4), "limit"),
        (lambda: sdf.render(sdf.sphere(), 4, 4, samples=0), "samples"),
        (lambda: sdf.Camera.perspective((0, 0, 1), (0, 0, 0), 45), "radians"),
        (lambda: sdf.Camera.orthographic((0, 0, 1), (0, 0, 1), 2), "eye and target"),
        (lambda: sdf.Scene(sdf.sphere(), lights=["sun"]), "lights"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()
