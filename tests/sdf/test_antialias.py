"""`render(..., antialias=True)`: its areas against Shapely's, and its derivative against itself."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import shapely

from arraygfx import sdf

# Large enough for an eager call to draw four windows.
WIDTH, HEIGHT = 150, 140
# A unit is a pixel.
FRONT = sdf.Camera.orthographic((0, 0, 500), (0, 0, 0), HEIGHT)
X, Y = np.meshgrid(np.arange(WIDTH) - WIDTH / 2, HEIGHT / 2 - np.arange(HEIGHT))
PIXELS = shapely.box(X, Y - 1, X + 1, Y)


def from_front(shape, **options):
    return np.asarray(sdf.render(shape, WIDTH, HEIGHT, camera=FRONT, antialias=True, **options))


def covered(region):
    shapely.prepare(region)
    areas, is_cut = shapely.covers(region, PIXELS) * 1.0, shapely.overlaps(region, PIXELS)
    areas[is_cut] = shapely.area(shapely.intersection(region, PIXELS[is_cut]))
    return areas


# An edge is taken as straight. Over a diagonal pixel, this circle leaves its tangent by 0.02.
@pytest.mark.parametrize(("samples", "error"), [(1, 0.02), (5, 0.002)])
def test_a_disc_covers_its_true_area_across_windows_and_at_the_border(samples, error):
    alpha = from_front(sdf.sphere(40).translate((45.3, -41.1, 0)), samples=samples)[..., 3]
    disc = shapely.Point(45.3, -41.1).buffer(40, quad_segs=256)
    np.testing.assert_allclose(alpha, covered(disc), atol=error)


@pytest.mark.parametrize("angle", [0, 0.02, 0.4, 0.7, np.pi / 4, 0.9])
def test_a_straight_edge_is_exact_at_any_angle(angle):
    alpha = from_front(sdf.box(80.6).rotate(angle, (0, 0, 1)).translate((0.1, 0.4, 0)))[..., 3]
    square = shapely.affinity.rotate(shapely.box(-40.3, -40.3, 40.3, 40.3), np.degrees(angle))
    square = shapely.affinity.translate(square, 0.1, 0.4)
    is_clear = shapely.distance(shapely.multipoints(square.exterior.coords), PIXELS) > 1
    np.testing.assert_allclose(alpha[is_clear], covered(square)[is_clear], atol=0.005)
    np.testing.assert_allclose(alpha, covered(square), atol=0.3)


def test_a_strip_between_two_samples_gets_its_own_colour():
    def slab(right, depth, color):
        return sdf.box((60, 400, 1)).translate((right - 30, 0, depth)).paint(color)

    # Samples lie at x = -0.5 and 0.5.
    shape = slab(-0.2, 0, "red") | slab(0.3, -20, "lime")
    image = from_front(shape, lights=sdf.ambient(intensity=1), background="blue")
    expected = [[0.8, 0.2, 0, 1], [0, 0.3, 0.7, 1]]
    np.testing.assert_allclose(image[70, 74:76], expected, atol=0.005)


def test_specks_stay_between_their_colour_and_the_background():
    centers = np.random.default_rng(0).uniform(-60, 60, (200, 3))
    specks = sdf.union(sdf.sphere(0.3).translate(centers)).paint("white")
    image = from_front(specks, lights=sdf.ambient(intensity=1), background=(0.5, 0.5, 0.5))
    assert image[..., :3].min() >= 0.5 - 1e-6 and 0.5 < image[..., :3].max() <= 1


def still_life(x=0.0, red=0.9):
    """With silhouettes, convex and concave creases, shadows and a horizon."""
    block = sdf.box(1.2).rotate(0.5 + x, (0.2, 1, 0.1)).paint(jnp.array([red, 0.3, 0.2]))
    ball = sdf.sphere(0.6).translate(jnp.array([0.8 + x, 0.1, 0.5])).paint("steelblue")
    camera = sdf.Camera.perspective((1, 0.9, 5), (0, 0, 0), 0.6)
    floor = sdf.plane().translate((0, -0.45, 0))
    return sdf.Scene(block | ball | floor, camera=camera, background="#203040")


def test_one_sample_is_close_to_many_at_every_kind_of_edge():
    fine = sdf.render(still_life(), 96, 64, samples=24)
    plain, smooth = (sdf.render(still_life(), 96, 64, antialias=x) - fine for x in (False, True))
    assert np.linalg.norm(smooth) < np.linalg.norm(plain) / 7
    assert np.abs(smooth[:20, :20]).max() < 0.02 < np.abs(plain[:20, :20]).max()  # the horizon


def test_a_pixel_changes_continuously_as_an_edge_crosses_it():
    def draw(x):
        ball = sdf.sphere(30).translate((x, x / 3, 0)).paint("black")
        wall = sdf.box((400, 400, 2)).translate((0, 0, -5)).paint("white")  # close behind the rim
        return from_front(ball | wall, lights=sdf.ambient(intensity=1))

    steps = np.abs(np.diff([draw(x) for x in np.arange(22) / 20], axis=0))
    assert 0.05 < steps.max() < 0.07  # the edge moves by 0.053 of a pixel


def test_one_program_draws_every_size(new_programs):
    sdf.render(still_life(), 8, 8, antialias=True)
    with new_programs() as seen:
        for width, height, samples in (1, 1, 1), (300, 7, 1), (20, 30, 3):
            image = sdf.render(still_life(), width, height, samples=samples, antialias=True)
            assert image.shape == (height, width, 4) and np.allclose(image[..., 3], 1)
    assert not seen


def test_a_count_of_samples_is_refused():
    with pytest.raises(TypeError, match="antialias must be True or False"):
        sdf.render(sdf.sphere(), 8, 8, antialias=4)


@pytest.mark.slow
def test_the_derivative_is_that_of_the_picture_on_bands_of_devices():
    def draw(numbers, **options):
        return sdf.render(still_life(*numbers), 60, 50, samples=2, antialias=True, **options)

    @jax.jit
    def pushed(numbers, tangent):
        return jax.jvp(
            lambda x: draw(x, buffers=True, devices=jax.devices()), (numbers,), (tangent,)
        )

    at = jnp.array([0, 0.9])
    for tangent, error in zip(jnp.eye(2), (0.1, 0.02), strict=True):
        buffers, change = pushed(at, tangent)
        expected = (draw(at + 2e-3 * tangent) - draw(at - 2e-3 * tangent)) / 4e-3
        # A corner that crosses a sample is a step, so compare all but the worst few pixels.
        errors = np.sort(np.linalg.norm(change.image - expected, axis=-1), axis=None)[:-10]
        assert np.linalg.norm(errors) < error * np.linalg.norm(change.image)
    np.testing.assert_allclose(buffers.image, draw(at), atol=0.02)
    fine = sdf.render(still_life(), 60, 50, samples=24, buffers=True)
    np.testing.assert_allclose(buffers.mask, fine.mask, atol=0.1)
    assert np.abs(buffers.normal - fine.normal).mean() < 0.001 and buffers.depth.min() >= 0
