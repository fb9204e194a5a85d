"""The rasterizer's gradients against closed forms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from arraygfx import raster

SIDE = 64


def value_and_pull(picture, weights):
    image, pull = jax.vjp(lambda picture: raster.render(picture, SIDE, SIDE), picture)
    return image, pull(weights)[0]


def area_gradient(path, weights=1.0):
    # Outside jit, every topology shares one compiled program.
    return jax.grad(lambda path: (raster.coverage(path, SIDE, SIDE) * weights).sum())(path).points


def relative_error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def star(seed, n=12):
    rng = np.random.default_rng(seed)
    angles = (np.arange(n) + rng.uniform(0, 0.8, n)) * 2 * np.pi / n
    return 32 + rng.uniform(14, 30, (n, 1)) * np.c_[np.cos(angles), np.sin(angles)]


SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)
POLYGONS = [
    star(0),
    star(1)[::-1],
    np.round(star(2)),
    5 + 20 * SQUARE,
    16 + 32 * SQUARE[::-1],
    5.5 + 20 * SQUARE,
    16 + 1e-5 + 9 * SQUARE,
    np.array([[32, 8], [56, 32], [32, 56], [8, 32.0]]),
]


@pytest.mark.parametrize("points", POLYGONS)
def test_a_polygon_has_the_shoelace_gradient(points):
    def shoelace(p):
        return (
            jnp.abs((p[:, 0] * jnp.roll(p[:, 1], -1) - p[:, 1] * jnp.roll(p[:, 0], -1)).sum()) / 2
        )

    assert relative_error(area_gradient(raster.polygon(points)), jax.grad(shoelace)(points)) < 1e-4


def exact_area(points, degree):
    """Green's theorem, by a Gauss rule that is exact for these polynomials."""
    nodes, weights = np.polynomial.legendre.leggauss(4)
    t = (nodes[:, None, None, None] + 1) / 2
    controls = points[
        (np.arange(0, len(points), degree) + np.arange(degree + 1)[:, None]) % len(points)
    ][None]
    while controls.shape[1] > 2:
        controls = (1 - t) * controls[:, :-1] + t * controls[:, 1:]
    x = ((1 - t) * controls[:, :1] + t * controls[:, 1:])[:, 0, :, 0]
    return jnp.abs(
        (weights[:, None] / 2 * x * degree * (controls[:, 1] - controls[:, 0])[..., 1]).sum()
    )


COLLINEAR = np.array(
    [
        [8, 8.3],
        [11, 8.3],
        [47, 8.3],
        [52, 8.3],
        [60, 30],
        [45, 50],
        [30, 55],
        [27.8, 50.33],
        [12.4, 17.64],
    ]
)


@pytest.mark.parametrize(
    ("points", "degree"),
    [(star(3), 3), (star(4), 2), (COLLINEAR, 3), (np.round(COLLINEAR), 3), (30 + star(5) / 9, 3)],
)
def test_curves_have_the_exact_areas_gradient(points, degree):
    got = area_gradient(raster.bezier(points, degree=degree, closed=True))
    assert relative_error(got, jax.grad(exact_area)(jnp.asarray(points), degree)) < 2e-3


@pytest.mark.parametrize("corner", [5, 16])
def test_an_edge_on_a_boundary_takes_the_mean_of_both_sides(corner):
    weights = np.zeros((SIDE, SIDE))
    weights[:, corner - 1], weights[:, corner] = 1, 3
    left = area_gradient(raster.polygon(corner + 16 * SQUARE), weights)[np.array([0, 3]), 0]
    np.testing.assert_allclose(left, -16 / 2 * 2, rtol=1e-5)


def test_a_thousand_translucent_shapes_over_one_pixel():
    rng, n = np.random.default_rng(0), 1000
    colors = jnp.asarray(rng.uniform([0, 0, 0, 0], [1, 1, 1, 0.01], (n, 4)))
    rights = jnp.asarray(rng.uniform(20.1, 20.9, n))

    def drawn(colors, rights):
        return raster.render(raster.fill(raster.rect(3, 3, rights - 3, 40), colors), SIDE, SIDE)[
            9, 20, 0
        ]

    def closed_form(colors, rights):
        alpha = colors[:, 3] * (rights - 20)
        through = jnp.append(jnp.cumprod(1 - alpha[:0:-1])[::-1], 1)
        return (colors[:, 0] * alpha * through).sum()

    gradients = jax.grad(drawn, (0, 1)), jax.jit(jax.grad(closed_form, (0, 1)))
    for got, expected in zip(*(gradient(colors, rights) for gradient in gradients), strict=True):
        assert relative_error(got, expected) < 1e-4


def test_an_opaque_shapes_alpha_still_sees_the_backdrop():
    colors = [(0, 0, 1, 1), (0.25, 0, 0, 1), (1, 0, 0, 1)]
    picture = raster.fill(raster.rect(-9, -9, np.full(3, 99), 99), colors)
    _, gradient = value_and_pull(picture, jnp.zeros((SIDE, SIDE, 4)).at[30, 30, 0].set(1))
    np.testing.assert_allclose(gradient.paint, [[0, 0, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0.75]])


def test_two_renders_in_one_loss():
    def loss(radius):
        small, large = (
            raster.coverage(raster.circle((32, 32), r), SIDE, SIDE) for r in (radius, 2 * radius)
        )
        return (large - 3 * small).sum()

    assert jax.grad(loss)(9.0) == pytest.approx(2 * np.pi * 9, rel=1e-3)


def test_degenerate_drawings_have_finite_gradients():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        points = rng.choice([-1e30, -40, 0, 16, 16, 16.5, 31.999999, 64, 90], (3, 6, 2))
        points[0, 1:] = points[0, 0] if seed % 2 else points[0, 1:]
        colors = rng.choice([-1, 0, 0.5, 1, 2], (3, 4))
        picture = raster.group(
            raster.fill(raster.bezier(points, closed=True), colors),
            raster.fill(raster.polygon(points)),
            raster.fill(raster.circle(points[:, 0], rng.choice([0, -1, 1e-20], 3))),
        )
        results = value_and_pull(picture, jnp.asarray(rng.normal(size=(SIDE, SIDE, 4))))
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(results))
