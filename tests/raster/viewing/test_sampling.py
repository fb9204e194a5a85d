"""Seams, pixel filters, stripes of a display, and motion blur."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import shapely
from scipy.special import ndtr

import arraygfx as ag
from arraygfx import raster

SIDE = 64


def drawn(picture, **options):
    return np.asarray(raster.render(picture, SIDE, SIDE, **options))


def fan(seed, center=(31.3, 32.6)):
    rng = np.random.default_rng(seed)
    angles = (np.arange(24) + rng.uniform(0, 0.9, 24) * (seed > 0)) * np.pi / 12
    rim = 32 + 30 * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    corners = jnp.stack(
        [jnp.broadcast_to(jnp.array(center), rim.shape), rim, np.roll(rim, 1, 0)], axis=1
    )
    return raster.fill(raster.polygon(corners), rng.uniform(0, 1, (24, 3)))


def test_both_cures_leave_no_seam_in_a_fan():
    interior = np.hypot(*np.moveaxis(ag.grid(SIDE, SIDE) - 32, -1, 0)) < 27
    # In the first, edges run through sample points.
    for picture in [fan(0, (32.0, 32.0)), *map(fan, range(1, 9))]:
        assert drawn(picture)[interior, 3].min() < 0.8
        added, sampled = (
            drawn(raster.group(picture, disjoint=True)),
            drawn(picture, samples=4, resolve="points"),
        )
        assert added[interior, 3].min() > 0.999
        assert sampled[interior, 3].min() > 0.999
        assert np.abs(added - sampled).mean() < 0.01
        masks = np.asarray(raster.coverage(picture.path, SIDE, SIDE))
        np.testing.assert_allclose(added, np.einsum("nij,nc->ijc", masks, picture.paint), atol=1e-4)


def test_points_are_inside_or_outside():
    x, y = np.moveaxis(np.asarray(ag.grid(SIDE, SIDE)), -1, 0)
    for seed in range(20):
        path = raster.bezier(np.random.default_rng(seed).uniform(-30, 90, (12, 2)), closed=True)
        a, b = (np.asarray(raster.flatten(path), float) @ (1, 1j)).T[..., None, None] - (x + 1j * y)
        winding = np.round(np.angle(b / a).sum(0) / (2 * np.pi))
        for rule, inside in {"nonzero": winding != 0, "evenodd": winding % 2 == 1}.items():
            found = drawn(raster.fill(path, rule=rule), resolve="points")[..., 3]
            np.testing.assert_array_equal(found, inside)


def test_a_strokes_points_are_those_near_it():
    x, y = np.moveaxis(np.asarray(ag.grid(SIDE, SIDE)), -1, 0)
    for seed in range(20):
        path = raster.bezier(np.random.default_rng(seed).uniform(0, 64, (9, 2)), closed=True)
        found = drawn(raster.stroke(path, width=5, join="round"), resolve="points")[..., 3]
        line = shapely.MultiLineString(np.asarray(raster.flatten(path)).tolist())
        inside = 2.5 - shapely.distance(line, shapely.points(x, y))
        np.testing.assert_array_equal(found[np.abs(inside) > 0.2], inside[np.abs(inside) > 0.2] > 0)


def test_points_have_the_gradient_of_areas():
    def area(radius):
        return raster.render(
            raster.fill(raster.circle((32, 32), radius)), SIDE, SIDE, samples=2, resolve="points"
        )[..., 3].sum()

    assert jax.grad(area)(20.3) == pytest.approx(2 * np.pi * 20.3, 1e-3)


def test_edges_that_lie_on_each_other_have_no_gradient_between_them():
    def area(shift):
        halves = jnp.array([[(9, 9), (50, 12), (41, 52)], [(9, 9), (41, 52), (7, 45)]]) + shift
        return raster.coverage(raster.compound(raster.polygon(halves)), SIDE, SIDE).sum()

    # The shared edge is 54 long.
    assert np.abs(jax.grad(area)(jnp.array([0.37, 0.21]))).max() < 1


def test_the_gaussian_filter_cuts_aliasing_fivefold():
    stripes = raster.fill(raster.compound(raster.rect(np.arange(-7, 63) * 8 / 7, -9, 4 / 7, 99)))
    box, gaussian = (
        abs(np.fft.rfft(drawn(stripes, filter=x)[30, :, 3])[8]) for x in ("box", "gaussian")
    )
    assert box / gaussian > 5


def test_an_edge_has_its_filters_profile():
    def tent(x):
        x = np.clip(x, -1, 1)
        return np.where(x < 0, (1 + x) ** 2 / 2, 1 - (1 - x) ** 2 / 2)

    centers = np.arange(SIDE) + 0.5
    for edge in np.linspace(0.1, 1.1, 17):
        for name, profile in {"gaussian": lambda x: ndtr(x / 0.5), "tent": tent}.items():
            found = drawn(raster.fill(raster.rect(edge, -9, 99, 40 + edge)), filter=name)[..., 3]
            np.testing.assert_allclose(found[0], profile(centers - edge), atol=0.01)
            np.testing.assert_allclose(found[:, -1], profile(31 + edge - centers), atol=0.01)


def test_each_stripe_of_a_display_sees_the_pixel_around_itself():
    bar = raster.fill(raster.rect(20.4, -9, 3.3, 99))
    for order, shifts in {"rgb": (-1, 0, 1), "bgr": (1, 0, -1)}.items():
        left = np.arange(SIDE)[:, None] + np.array(shifts) / 3
        covered = np.clip(np.minimum(left + 1, 23.7) - np.maximum(left, 20.4), 0, 1)
        found = drawn(bar, subpixel=order, background="white")[9]
        np.testing.assert_allclose(found[:, :3], 1 - covered, atol=1e-5)
        # No fringe: each colour loses the same light.
        np.testing.assert_allclose((1 - found[:, :3]).sum(0), 3.3, atol=1e-4)
    with pytest.raises(ValueError, match="needs a background"):
        drawn(bar, subpixel="rgb")


@jax.jit
def moving_edge(speed):
    def image_at(time):
        return raster.render(
            raster.fill(raster.rect(-9, -9, 14.3 + speed * (time - 2), 99)), SIDE, 4
        )

    return ag.motion_blur(image_at, shutter=(2, 3))


@pytest.mark.parametrize("speed", [0.7, 9.0, 50.0])
def test_a_moving_edge_has_its_closed_form_blur(speed):
    def ramp_integral(x):
        return np.clip(x, 0, 1) ** 2 / 2 + np.maximum(x - 1, 0)

    ahead = 5.3 - np.arange(SIDE)
    expected = (ramp_integral(ahead + speed) - ramp_integral(ahead)) / speed
    np.testing.assert_allclose(moving_edge(speed)[2, :, 3], expected, atol=0.01)
