"""Each step of a filter against SciPy or a closed form, and where a filter's canvas lies."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import ndimage

import arraygfx as ag
from arraygfx import raster
from arraygfx._core.color import to_encoded, to_linear
from arraygfx.raster import filters
from arraygfx.raster._filters.canvas import Canvas
from arraygfx.raster._filters.graph import run_filter
from arraygfx.raster._viewing import effects
from arraygfx.raster._viewing.bounds import corners_of

W, H = 70, 50
SOURCE = filters.source
CONTENT = raster.group(
    raster.fill(raster.rect(20.3, 12, 22, 17), (0.1, 0.5, 0.7)),
    raster.fill(raster.circle((40, 28), 9), (0.9, 0.6, 0.2, 0.6)),
)


def drawn(picture, **options):
    return np.asarray(raster.render(picture, W, H, **options))


def through(filter, picture=CONTENT, **options):
    return drawn(raster.filtered(picture, filter, **options))


def on_straight(function, image):
    colors = function(np.asarray(ag.straight(image * (image[..., 3:] > 1e-6)))).clip(0, 1)
    return np.dstack([colors[..., :3] * colors[..., 3:], colors[..., 3]])


KERNEL = np.random.default_rng(0).dirichlet(np.ones(15)).reshape(3, 5)
MATRIX = np.random.default_rng(1).uniform(-0.3, 0.8, (4, 5)) * (1, 1, 1, 1, 0.3)
STEPS = {
    "nothing": (SOURCE, lambda x: x),
    "alpha": (SOURCE.alpha(), lambda x: x * (0, 0, 0, 1)),
    "blur": (
        SOURCE.blur((5, 1.2)).offset(0),
        lambda x: ndimage.gaussian_filter(x, (1.2, 5, 0), mode="constant", truncate=6),
    ),
    "offset": (SOURCE.offset((3.25, -4)), lambda x: ndimage.shift(x, (-4, 3.25, 0), order=1)),
    "dilate": (SOURCE.dilate((7, 2)), lambda x: ndimage.maximum_filter(x, (5, 15, 1))),
    "erode": (SOURCE.erode((1, 5)), lambda x: ndimage.minimum_filter(x, (11, 3, 1))),
    "convolve": (SOURCE.convolve(KERNEL), lambda x: ndimage.convolve(x, KERNEL[..., None])),
    "matrix": (
        SOURCE.color_matrix(MATRIX),
        lambda x: on_straight(lambda c: c @ MATRIX[:, :4].T + MATRIX[:, 4], x),
    ),
    "table": (
        SOURCE.transfer(green=(1, 0.2, 0.6)),
        lambda x: on_straight(
            lambda c: np.where([0, 1, 0, 0], np.interp(c, (0, 0.5, 1), (1, 0.2, 0.6)), c), x
        ),
    ),
    "invert": (
        SOURCE.adjust("invert", 1),
        lambda x: on_straight(lambda c: c * (-1, -1, -1, 1) + (1, 1, 1, 0), x),
    ),
    "displace": (
        SOURCE.displace(filters.flood((0.75, 0, 0.3)), 10, channels="rb"),
        lambda x: ndimage.shift(x, (2, -2.5, 0), order=1),
    ),
    "tile": (
        SOURCE.tile((30, 20, 10, 10)),
        lambda x: np.tile(x[20:30, 30:40], (H // 10, W // 10, 1)),
    ),
    "image": (
        filters.image(CONTENT.translate((6, 0))).onto(SOURCE, blend="hue"),
        lambda x: ag.composite(np.roll(x, 6, 1), x, blend="hue"),
    ),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_step_matches_its_definition(name):
    filter, expected = STEPS[name]
    np.testing.assert_allclose(through(filter), expected(drawn(CONTENT)), atol=3e-4)


def test_a_ramp_is_lit_by_lamberts_law_up_to_the_regions_edge():
    ramp = ag.linear_gradient(0, (W, 0), [(0, 0, 0, 0), "black"])
    lit = SOURCE.diffuse(filters.distant_light(np.pi, 0.5), height=20, strength=0.9)
    normal = np.array([-2 * 20 / W, 1])  # SVG's slope is the rise over two pixels
    expected = 0.9 * normal @ (-np.cos(0.5), np.sin(0.5)) / np.hypot(*normal)
    picture = raster.filtered(
        raster.fill(raster.rect(0, 0, W, H), ramp), lit, region=(10, 0, 40, H)
    )
    for samples in (1, 2):
        np.testing.assert_allclose(
            drawn(picture, samples=samples)[:, 11:49, :3], expected, atol=2e-3
        )
    np.testing.assert_allclose(drawn(picture)[:, 10:50, :3], expected, atol=2e-3)


def test_linear_light_mixes_light_and_not_numbers():
    halves = raster.fill(raster.rect((-99, 35), -99, 134, 250), [(1, 0, 0.2), (0, 0.8, 0.2)])
    light = ndimage.gaussian_filter1d(to_linear(drawn(halves)[..., :3]), 4, 1, mode="nearest")
    found = through(SOURCE.blur(4), halves, linear=True)
    np.testing.assert_allclose(found[..., :3], to_encoded(light), atol=2e-3)


def test_a_region_cuts_the_source_and_the_result():
    region, inside = (25, 15, 20, 30), np.zeros((H, W, 1))
    inside[15:45, 25:45] = 1
    expected = np.roll(drawn(CONTENT) * inside, 5, 1) * inside
    np.testing.assert_allclose(through(SOURCE.offset((5, 0)), region=region), expected, atol=1e-5)


def test_what_lies_outside_the_image_can_reach_it():
    far = CONTENT.translate((300, 0))
    np.testing.assert_allclose(through(SOURCE.offset((-300, 0)), far), drawn(CONTENT), atol=1e-4)


def test_a_filter_turns_and_mirrors_with_its_picture():
    light = filters.distant_light(0.4, 0.6)
    bumps = filters.turbulence(0.1).diffuse(light, height=3).onto(SOURCE, blend="source-in")
    picture = raster.filtered(CONTENT, bumps.dilate((3, 0)).offset((2, 1)))
    swapped = raster.render(picture.transform([[0, 1, 0], [1, 0, 0]]), H, W)
    np.testing.assert_allclose(np.swapaxes(swapped, 0, 1), drawn(picture), atol=1e-3)


def test_a_rotated_picture_stays_sharp_where_it_can():
    picture = raster.filtered(CONTENT, SOURCE.adjust("saturate", 1), region=(0, 0, W, H))
    found, expected = (drawn(x.rotate(0.3, center=(35, 25))) for x in (picture, CONTENT))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_view_far_from_the_origin_gives_the_same_image():
    def picture(x):
        lit = SOURCE.specular(filters.point_light((x + 30, 20, 9))).crop((x + 24, 0, 20, 40))
        return raster.filtered(raster.fill(raster.rect(x + 20, 10, 30, 20)), lit)

    far = drawn(picture(2**17), view=(2**17, 0, 2**17 + W, H))
    np.testing.assert_allclose(far, drawn(picture(0)), atol=1e-3)


def test_a_canvas_is_as_small_as_what_it_holds():
    glow = filters.merge(SOURCE.blur(2).adjust("brightness", 2), SOURCE)
    target = effects.target_of((4000, 3000), (1, 1), np.eye(2, 3))
    (_, extent, _), _ = effects.placed(raster.filtered(CONTENT, glow), target)
    assert (extent < 60).all()

    def traced(picture):
        moved = target.through(jnp.eye(2, 3), is_translation=True)
        assert effects.placed(picture, moved)[1] == (56, 46)

    jax.eval_shape(traced, raster.filtered(CONTENT, glow, region=(10, 5, 50, 40)))


def test_a_shared_step_is_kept_once():
    soft = SOURCE.blur(2)
    for _ in range(30):
        soft = soft.onto(soft)
    assert len(soft.steps) == 31 and len(jax.tree.leaves(soft)) == 1


@pytest.mark.cpu_only("only a CPU runs the steps in NumPy")
def test_a_plain_call_compiles_nothing_for_a_new_filter(compilations):
    through(SOURCE)
    with compilations() as seen:
        lit = filters.turbulence(0.2).specular(filters.spot_light((1, 2, 9), 0, angle=1))
        through(lit.onto(SOURCE.blur(3).erode(1), blend="color-burn"), linear=True)
    assert not seen


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: raster.filtered(CONTENT, "blur(2px)"), "filter must be a filter"),
        (lambda: raster.filtered(CONTENT, SOURCE, region=(0, 0, 9)), "region must be"),
        (lambda: SOURCE.crop((0, 0, -1, 9)), "width and height"),
        (lambda: jax.jit(SOURCE.tile)(jnp.ones(4)), "region must be known"),
        (lambda: SOURCE.color_matrix(np.eye(4)), "4 x 5"),
        (lambda: SOURCE.adjust("blur", 1), "kind must be one of"),
        (lambda: SOURCE.transfer(red=(1, 2), kind="gamma"), "red must be a list of 3"),
        (lambda: SOURCE.convolve(np.ones((40, 3))), "1 to 32 rows"),
        (lambda: SOURCE.onto(CONTENT), "backdrop must be a filter"),
        (lambda: SOURCE.displace(SOURCE, 1, channels="x"), "channels"),
        (lambda: filters.turbulence(1, octaves=11), "at most 10"),
    ],
)
def test_a_bad_argument_is_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.slow
def test_a_fit_recovers_a_shadow_and_a_color_matrix():
    colors = [(0.7, 0.2, 0.2), (0.2, 0.7, 0.3), (0.3, 0.2, 0.7)]
    bars = raster.fill(raster.rect((15, 27, 39), 12, 9, 20), colors)

    def image(given):
        shadow = SOURCE.shadow(given["offset"], given["sigma"])
        both = filters.merge(shadow, SOURCE.color_matrix(given["matrix"]))
        return raster.render(raster.filtered(bars, both, region=(0, 0, W, H), linear=True), W, H)

    matrix = jnp.array([[0.6, 0.3, 0.1], [0.1, 0.5, 0.2], [0.4, 0.0, 0.7]])
    truth = {"offset": jnp.array([4.4, 5.7]), "sigma": jnp.array(2.6), "matrix": matrix}
    target = image(truth)
    fitted = ag.fit(
        lambda given: ((image(given) - target) ** 2).sum(),
        {"offset": jnp.zeros(2), "sigma": jnp.array(1.0), "matrix": jnp.eye(3)},
        steps=300,
        optimizer=optax.adam(optax.cosine_decay_schedule(0.2, 300), b2=0.99),
        rates={"offset": 1, "sigma": 1, "matrix": 0.1},
        progress=False,
    )
    for name, value in truth.items():
        np.testing.assert_allclose(fitted.params[name], value, atol=0.01)


def test_a_filter_that_paints_everywhere_is_framed_by_its_source():
    noisy = raster.filtered(CONTENT, filters.turbulence(0.1)).translate((5, 0))
    np.testing.assert_allclose(corners_of(noisy, endless=False), corners_of(CONTENT) + (5, 0))
    assert np.ptp(corners_of(noisy), axis=0).min() > 1e9


def test_a_kernel_wraps_round_the_region_whatever_is_in_view():
    moved = SOURCE.convolve([[0, 0, 1]], spacing=30, edge="wrap")
    picture = raster.filtered(CONTENT, moved, region=(0, 0, W, H))
    expected = np.roll(drawn(CONTENT), 30, 1)[:, :20]
    np.testing.assert_allclose(raster.render(picture, 20, H), expected, atol=1e-5)


def test_an_edge_that_enters_a_transparent_pixel_has_its_derivative():
    def pixel(alpha):
        canvas = Canvas((1, 1), jnp.eye(2, 3), jnp.ones(2), (1, 1), None, None)
        image = alpha * jnp.array([[[0.2, 0.4, 0.9, 1]]])
        return run_filter(SOURCE.adjust("invert", 0.2), canvas, image, [])[0, 0]

    np.testing.assert_allclose(jax.jit(jax.jacfwd(pixel))(0.0), (0.32, 0.44, 0.74, 1), atol=1e-6)


def test_a_filter_is_traced_again_under_x64():
    def place(x):
        picture = raster.filtered(CONTENT, SOURCE.adjust("sepia", x).blur(x))
        target = effects.target_of((W, H), (1, 1), np.eye(2, 3))
        return effects.placed(picture, target)[0].extent, picture.filter.steps[0]._matrix

    jax.jit(place).lower(0.5)
    with jax.enable_x64(True):
        assert "f64" in jax.jit(place).lower(0.5).as_text()
