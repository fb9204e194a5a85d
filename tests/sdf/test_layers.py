import jax
import numpy as np
import pytest

from arraygfx import sdf

SIZE = 48, 40
CAMERA = sdf.Camera.orthographic((0, 0, 2), (0, 0, 0), 2)
# It casts no shadows, so no light passes between two shapes.
LIGHT = sdf.ambient(intensity=0.9, ground="gray")


def scene(shape):
    return sdf.Scene(shape, camera=CAMERA, lights=LIGHT, media=sdf.fog(density=0.02))


def layers(shape, count=4):
    # Enough steps that a ray which grazes one ball does not hurry past the next.
    return sdf.layers(scene(shape), *SIZE, count=count, tolerance=1e-4, steps=1024)


def random_parts(seed):
    """Three sets of four balls. No two touch, their depths interleave, and a third are opaque."""
    rng = np.random.default_rng(seed)
    centers = np.column_stack([rng.uniform(-0.7, 0.7, (12, 2)), -1.3 * rng.permutation(12)])
    colors = np.column_stack([rng.uniform(size=(12, 3)), np.minimum(rng.uniform(0.2, 1.4, 12), 1)])
    return rng.uniform(0.3, 0.6, 12), centers, colors


def balls(radii, centers, colors):
    return sdf.sphere(radii).translate(centers).paint(colors)


def assert_same(a, b, atol=0):
    for x, y in zip(jax.tree.leaves(a), jax.tree.leaves(b), strict=True):
        np.testing.assert_allclose(x, y, atol=atol)


@pytest.mark.parametrize("seed", range(6))
def test_the_layers_of_a_union_are_the_merge(seed):
    parts = [balls(*(x[i::3] for x in random_parts(seed))) for i in range(3)]
    a, b, c = map(layers, parts)
    whole = layers(sdf.union(*parts))
    assert_same(a | b | c, whole, atol=2e-3)
    assert_same((a | b) | c, a | (b | c))
    assert_same(a | b, b | a)
    assert_same(a | sdf.Layers.empty(*SIZE), a)
    assert_same(sdf.Layers.empty(*SIZE) | a, a)
    # Somewhere one part lies between two surfaces of the others, which a z-buffer gets wrong.
    assert any(
        (
            (rest[..., 0] < own[..., 0]) & (own[..., 0] < rest[..., 2]) & (rest[..., 2] < np.inf)
        ).any()
        for own, rest in ((x.depth, (y | z).depth) for x, y, z in [(a, b, c), (b, c, a), (c, a, b)])
    )


def test_layers_are_the_closed_forms_crossings_and_report_the_rest():
    radii, centers, colors = random_parts(1)
    got = layers(balls(radii, centers, colors))
    origins = np.asarray(CAMERA.rays(*SIZE)[0], float)[..., None, :]
    squared = radii**2 - ((origins - centers)[..., :2] ** 2).sum(-1)
    half = np.sqrt(np.maximum(squared, 0))
    depths = np.where(squared > 0, 2 - centers[:, 2] + np.stack([-half, half]), np.inf)
    wall = np.where(colors[:, 3] == 1, depths[0], np.inf).min(-1, keepdims=True)
    depths = np.concatenate(depths, axis=-1)
    depths = np.sort(np.where(depths <= wall, depths, np.inf), axis=-1)
    clear_cut = (np.abs(squared) > 2e-3).all(-1)
    np.testing.assert_allclose(got.depth[clear_cut], depths[clear_cut, :4], atol=3e-3)
    np.testing.assert_allclose(got.beyond[clear_cut], depths[clear_cut, 4], atol=3e-3)
    assert 0.02 < got.overflow.mean() < 0.9


def test_enough_layers_flatten_to_the_render():
    shape = balls(*random_parts(2)) | sdf.plane().translate((0, -0.9, 0)).paint("wheat")
    lit = sdf.Scene(shape, camera=CAMERA, background="teal")
    got = sdf.layers(lit, *SIZE, count=16)
    assert not got.overflow.any() and (got.depth[..., 4] < np.inf).any()
    np.testing.assert_allclose(got.flatten("teal"), sdf.render(lit, *SIZE), atol=1e-4)


def test_opaque_shapes_have_one_layer_and_unlike_layers_do_not_merge():
    got = layers(sdf.sphere(0.5) | sdf.box(1.5).translate((0, 0, -3)), count=2)
    assert (got.depth[..., 1] == np.inf).all() and not got.overflow.any()
    assert set(np.unique(got.flatten()[..., 3])) == {0, 1}
    with pytest.raises(ValueError, match="count"):
        got | sdf.Layers.empty(*SIZE)


def test_rays_that_graze_a_box_on_a_floor_count_each_surface_once():
    box = sdf.box((2, 1, 2)).translate((0, 0.5, 0)).paint((0, 0.3, 1, 0.3))
    camera = sdf.Camera.perspective((1.1, 3, 7), (0, 0.5, 0), 0.5)
    got = sdf.layers(sdf.Scene(box | sdf.plane(), camera=camera), 400, 300)
    assert not np.isfinite(got.depth[..., 3]).any()
    # A ray that enters a wall within a few tolerances of the floor steps over the joint.
    assert (got.flatten()[..., 3] < 0.999).mean() < 1e-4


def test_layers_is_another_name_for_count():
    assert sdf.layers(sdf.sphere(), 8, 8, layers=4).depth.shape == (8, 8, 4)
    with pytest.raises(ValueError, match="count or layers"):
        sdf.layers(sdf.sphere(), 8, 8, count=2, layers=3)
    with pytest.raises(ValueError, match="at most 30, got 31"):
        sdf.layers(sdf.sphere(), 8, 8, layers=31)
