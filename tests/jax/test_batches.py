"""A batch is its items, each drawn alone; and a GPU's loops seldom wait for the host."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arraygfx as ag
from arraygfx import raster, sdf
from arraygfx._jax.staging import array_spec, staged_linear
from arraygfx.sdf._scheduling.scheduler import scheduler_for
from benchmarks.host_waits import on_accelerator_layout


def uniform(low, high, *shape):
    return np.random.default_rng(0).uniform(low, high, shape).astype("f4")


def scaled(together):
    """`a * x`, staged, in parts of two items or else in the default way."""

    def times(on_cpu, a, x):
        return a * x

    def function(a, x):
        return staged_linear(times, times, a, x, array_spec(), (lambda _: 2) if together else None)

    return function


NESTINGS = {
    "both": lambda f, a, x: jax.vmap(f)(a, x),
    "shared": lambda f, a, x: jax.vmap(f, (0, None))(a, x[0]),
    "only tangents": lambda f, a, x: jax.vmap(f, (None, 0))(a[0], x),
    "crossed": lambda f, a, x: jax.vmap(jax.vmap(f, (0, None)), (None, 0))(a, x[:3]),
    "of gradients": lambda f, a, x: jax.vmap(
        lambda b: b * jax.linear_transpose(lambda y: jax.vmap(f, (0, None))(a * b, y), x[0])(x)[0]
    )(a[:3]),
    "empty": lambda f, a, x: jax.vmap(f, (0, None))(a[:0], x[0]),
}


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("name", NESTINGS)
def test_any_nesting_of_vmap_is_drawn_in_parts(name, together):
    def both(function):
        value, pull = jax.vjp(
            lambda x: NESTINGS[name](function, uniform(1, 2, 5), x), jnp.arange(5.0)
        )
        return value, pull(value + 1)[0]

    found, expected = (jax.jit(both, static_argnums=0)(f) for f in (scaled(together), jnp.multiply))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-5, strict=True), found, expected)


def test_each_item_has_its_own_area_and_a_nan_spoils_only_its_own():
    # More than a part holds, in parts that are not all full.
    sides = uniform(1, 25, 131)
    sides[7] = np.nan

    def areas(sides):
        return raster.coverage(raster.rect(1.3, 2.6, sides, 0.9 * sides), 28, 28).sum((1, 2))

    @jax.jit
    def both(sides):
        found, pull = jax.vjp(areas, sides)
        return found, pull(jnp.ones(131))[0]

    found, slopes = both(sides)
    np.testing.assert_allclose(found, 0.9 * sides**2, rtol=1e-4)
    slopes = np.delete(slopes, 7)
    np.testing.assert_allclose(slopes, 1.8 * np.delete(sides, 7), rtol=1e-3)


def test_an_empty_batch_gives_an_empty_result():
    def draw(radius):
        flat = raster.render(raster.fill(raster.circle(4, radius)), 8, 6)
        return flat + sdf.render(sdf.sphere(radius), 8, 6)

    assert jax.jit(jax.vmap(draw))(np.zeros(0, "f4")).shape == (0, 6, 8, 4)
    assert raster.coverage(raster.circle(4, np.zeros(0)), 8, 6).shape == (0, 6, 8)


def painted(x):
    """Each item has its own curves, gradient, bitmap, background and tolerance."""
    ramp = ag.linear_gradient((0, 0), (40, 20), x["colors"])
    shapes = raster.group(
        raster.fill(raster.bezier(x["points"], closed=True), ramp),
        raster.fill(raster.circle(x["points"][0, 0], 9), ag.bitmap(x["texels"]).scale(9)),
    )
    return raster.render(shapes, 40, 35, background=x["colors"][2], tolerance=x["tolerance"])


@pytest.mark.slow
def test_a_batch_of_pictures_is_each_picture_in_either_layout():
    numbers = {
        "points": uniform(-5, 45, 4, 20, 6, 2),
        "colors": uniform(0.1, 0.9, 4, 3, 4),
        "texels": uniform(0, 1, 4, 4, 4, 3),
        "tolerance": np.float32([2, 0.1, 0.1, 0.5]),
    }
    numbers["points"][1] += 200  # so that it has no cells
    numbers["colors"][2] = numbers["points"][2, 0] = np.nan

    @jax.jit
    def both(x):
        image, pull = jax.vjp(painted, x)
        return image, pull(uniform(-1, 1, *image.shape))[0]

    batched = jax.vmap(both)
    for found in jax.jit(batched)(numbers), on_accelerator_layout(batched)(numbers)[0]:
        for i in 0, 1, 3:
            expected = jax.tree.leaves(both(jax.tree.map(lambda x, i=i: x[i], numbers)))
            for got, want in zip(jax.tree.leaves(found), expected, strict=True):
                np.testing.assert_allclose(got[i], want, atol=2e-4 * np.abs(want).max())


def test_a_fill_of_any_depth_waits_at_most_four_times():
    alphas, reds = uniform(0, 0.004, 2, 1500)
    colors = np.stack([reds * 250, 0 * reds, 0 * reds, alphas], -1)
    draw = on_accelerator_layout(
        lambda c: raster.render(raster.fill(raster.rect(-1, -1, 20, 9.5), c), 18, 20)
    )
    image, waits = draw(colors)
    for row, mask in (3, 1), (8, 0.5), (17, 0):
        above = np.cumprod(1 - mask * alphas[::-1].astype(float))[::-1] / (1 - mask * alphas)
        np.testing.assert_allclose(
            image[row, :, 0], (mask * alphas * colors[:, 0] * above).sum(), 1e-4
        )
    assert sum(waits) <= 4


def test_views_march_together_and_wait_at_most_eight_times():
    # Rays that skim the floor take all their steps, and are few enough to be marched apart.
    heights = np.concatenate([np.linspace(1, 2, 1 << 16), np.full(50, 1e-3)]).astype("f4")
    origins = heights[:, None] * np.float32([0, 1, 0])
    slopes = np.where(heights < 1, 1e-4, 1).astype("f4")
    directions = np.stack([np.ones_like(slopes), -slopes, 0 * slopes], -1)

    def march(floor):
        return sdf.march(sdf.plane().translate((0, floor, 0)), origins, directions, far=100)

    floors = np.float32([0, np.nan, -1e-3])
    hits, waits = on_accelerator_layout(jax.vmap(march))(floors)
    expected = (heights - floors[:, None]) * np.hypot(1, 1 / slopes)
    np.testing.assert_allclose(hits.distance, expected, rtol=1e-3)
    assert hits.steps.max() > 64 and sum(waits) <= 8


@pytest.mark.parametrize("size", [(1920, 1080), (3840, 2160), (2049, 2049)])
def test_an_accelerator_splits_an_image_evenly(size):
    tiles = []

    def tile(corner, own):
        tiles.append(own)
        return jnp.zeros(own[0] * own[1])

    jax.eval_shape(lambda: scheduler_for(False, sdf.sphere()).map_tiles(tile, *size[::-1]))
    rows, columns = tiles[0]
    assert -(-size[1] // rows) * rows * -(-size[0] // columns) * columns < 1.01 * size[0] * size[1]


def test_a_users_field_is_traced_at_full_precision():
    layers = jnp.ones((3, 32)), jnp.ones(32)
    network = sdf.custom(lambda p, first, last: jnp.tanh(p @ first) @ last, *layers)
    slope = jax.grad(lambda shape: sdf.march(shape, (0, 0, 3), np.eye(3)).distance.sum())
    with jax.default_matmul_precision("bfloat16"):
        text = jax.export.export(jax.jit(slope), platforms=["tpu"])(network).mlir_module()
    products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    assert products and all("[HIGHEST, HIGHEST]" in line for line in products)
