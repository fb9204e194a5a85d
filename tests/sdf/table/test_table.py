"""A scene is data: one program draws any tree, as code compiled for that tree would."""

import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dispatch import dispatched
from sdf_random import random_tree

import arraygfx as ag
from arraygfx import sdf
from arraygfx.sdf._dispatch.drawing import render_eagerly
from arraygfx.sdf._scenes.scene import Quality
from arraygfx.sdf._shading.contact import surface_at
from arraygfx.sdf._shapes.dimensions import prepared
from arraygfx.sdf._table.building import table_of

# Random trees round what they have stretched.
pytestmark = pytest.mark.filterwarnings("ignore:.* after stretch or ellipsoid")

CAMERA = sdf.Camera.perspective((1, 2, 4), (0, 0, 0), 0.7)


def table(shape):
    return table_of(shape, lambda *_: True)


@pytest.mark.parametrize("seed", range(4))
def test_a_table_has_the_trees_field_colours_and_bounds(seed):
    rng = np.random.default_rng(seed)
    shape, points = random_tree(rng, 2), rng.uniform(-1.5, 1.5, (500, 3)).astype("f")
    assert table(shape) is not None
    rays = sdf.Camera.orthographic((0, 0, 4), (0, 0, 0), 3).rays(24, 24)
    hits = sdf.march(shape, *rays)
    found = (rays[0] + hits.distance[..., None] * rays[1])[hits.hit]
    colors = sdf.trace(sdf.Scene(shape, lights=sdf.ambient(intensity=1)), *rays)[hits.hit]

    @jax.jit
    def compiled(shape):
        paint = jax.vmap(lambda point: surface_at(prepared(shape), point)["color"])
        return (
            prepared(shape)._boxes(jnp.zeros(())),
            jax.vmap(lambda point: prepared(shape)._sample(point, False).distance)(points),
            paint(found),
        )

    boxes, distances, painted = compiled(shape)
    np.testing.assert_allclose(shape(points), distances, atol=1e-5)
    np.testing.assert_allclose(shape.bounds, [boxes[:, 0].min(0), boxes[:, 1].max(0)], atol=1e-5)
    assert len(found) > 10
    np.testing.assert_allclose(colors[:, :3], painted, atol=2e-3)


@pytest.mark.parametrize("seed", range(12))
def test_leaving_rows_out_changes_no_picture(seed):
    rng = np.random.default_rng(100 + seed)
    shape = random_tree(rng, 3) | random_tree(rng, 2).translate((1, 0, 0))
    pruned = table(shape)
    everywhere = np.broadcast_to(np.repeat([-1e9, 1e9, 0], [3, 3, 1])[:, None], (64, 7, 32))
    whole = jax.tree.map(lambda x: everywhere.astype("f") if x is pruned.rows.boxes else x, pruned)
    effort = Quality.of(2000, 1e-4, None, 0, 1)
    a, b = (
        render_eagerly(x, sdf.Scene(shape, camera=CAMERA), effort, (64, 48), 1, "image")
        for x in (pruned, whole)
    )
    assert b[..., 3].mean() > 0.01
    # A ray that grazes a surface may fall to either side.
    assert (np.abs(a - b).max(axis=-1) > 0.02).mean() < 3e-3


def test_edits_compile_nothing(compilations, new_programs):
    shape, lights = sdf.box((2, 0.3, 1)), [sdf.sun((1, 2, 1))]
    before = sdf.render(shape, 40, 30)
    with compilations() as compiled, new_programs() as loaded:
        for i, edit in enumerate(
            (
                lambda s: s | sdf.box((0.3, 1.5, 1)).translate((-1, 0.6, 0)),
                lambda s: s - sdf.union(sdf.cylinder(0.1, 1).translate([(0.5, 0, 0), (0, 0, 0)])),
                lambda s: sdf.union(s, sdf.cone(0.3, 0.8).rotate(1, (1, 0, 0)), smooth=0.2),
                lambda s: s.paint("teal") | sdf.capsule(0.2, 1).scale(0.7).paint("gold"),
                lambda s: sdf.intersection(s, sdf.sphere(1.1), chamfer=0.1).shell(0.05),
            )
        ):
            shape = edit(shape)
            lights += [sdf.sun((i, 1, -1), intensity=0.1), sdf.ambient(intensity=0.05)]
            camera = (None, CAMERA, sdf.Camera.orthographic((1, 1, 3), (0, 0, 0), 3))[i % 3]
            options = {"background": "navy", "tone": "filmic", "exposure": 1} if i % 2 else {}
            scene = sdf.Scene(shape, camera=camera, lights=lights, **options)
            image = sdf.render(scene, 41 + 70 * i, 30 + 20 * i, samples=1 + i % 2, steps=100 + i)
            assert image.shape == (30 + 20 * i, 41 + 70 * i, 4)
    assert (compiled, loaded) == ([], [])
    assert np.asarray(before)[..., 3].any()


def test_a_window_is_one_kernel():
    shape = sdf.sphere(1) | sdf.plane()
    # One tile and 128. Neither picture is tall enough to be shared between two windows.
    few, many = (dispatched(sdf.render, shape, *size) for size in ((8, 8), (256, 32)))
    assert len(few) == len(many) > 0


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (lambda s, i: s - sdf.sphere(0.1).translate((0, 1 - i / 1e4, 0)), 0.1),
        (lambda s, i: s.translate((0, 1e-3, 0)), -0.7),
        (lambda s, i: (s | sdf.sphere(0.1)).round(1e-3), -0.7),
    ],
)
def test_a_chain_deeper_than_pythons_recursion_is_flat(step, expected, tmp_path):
    shape = sdf.sphere(1)
    for i in range(700):
        shape = step(shape, i)
    ag.save_scene(tmp_path / "deep.agx", shape)
    for same in shape, jax.tree.map(lambda x: x, shape), ag.load_scene(tmp_path / "deep.agx"):
        np.testing.assert_allclose(same((0, 1, 0)), expected, atol=1e-4)
    assert len(repr(shape)) < 300
    assert np.asarray(sdf.render(shape, 16, 16))[8, 8, 3] == 1


def test_a_deep_chain_meets_a_stated_limit_where_it_has_no_table():
    shape = sdf.custom(lambda p: p[1])
    for depth in range(700):
        shape = shape.round(0.0)
        if depth in (245, 699):  # nested, and then flat
            for use in sdf.to_glsl, sdf.view, lambda x: jax.jit(lambda: sdf.render(x, 8, 8))():
                with pytest.raises(ValueError, match="nested too deeply"):
                    use(shape)


def test_shapes_still_copy_and_their_methods_are_pytrees():
    shape = sdf.sphere(1).translate((1, 0, 0))
    for same in copy.deepcopy(shape), pickle.loads(pickle.dumps(shape)):
        assert jax.tree.structure(same) == jax.tree.structure(shape)
    assert len(jax.tree.leaves(shape.scale)) == 2
    assert shape.scale.__doc__.startswith("Scaled evenly")


def assembly(x):
    block = sdf.box(x[0:3]).round(x[3] / 10).rotate(x[4], (1, 0.3, 0)).paint(x[5:8] / 2)
    ball = sdf.sphere(0.6 * x[8]).translate(0.4 * x[9:12]).paint("teal")
    both = sdf.union(block, ball, smooth=0.3 * x[12]).scale(x[13])
    cut = sdf.difference(both, sdf.cylinder(0.2 * x[14], 3).shell(0.1), smooth=0.05)
    lights = sdf.sun(x[15:18]), sdf.ambient()
    return sdf.Scene(cut | sdf.plane().translate((0, -1, 0)), camera=CAMERA, lights=lights)


@pytest.mark.slow
def test_a_tables_derivatives_are_the_compiled_ones_across_windows():
    x = jnp.asarray(np.random.default_rng(0).uniform(0.9, 1.1, 18), float)
    weights = np.cos(np.linspace(0, 3, 140 * 130 * 4)).reshape(140, 130, 4)

    def loss(x):
        return (sdf.render(assembly(x), 130, 140) * weights).sum()

    expected = jax.jit(jax.grad(loss))(x)
    np.testing.assert_allclose(jax.grad(loss)(x), expected, rtol=5e-3, atol=0.5)
    np.testing.assert_allclose(jax.jvp(loss, (x,), (x,))[1], expected @ x, rtol=5e-3)


@pytest.mark.slow
def test_a_fits_next_stage_compiles_no_renderer(new_programs):
    def stage(shape, size):
        def loss(shape):
            return (sdf.render(sdf.Scene(shape, camera=CAMERA), size, size)[..., 3] ** 2).mean()

        return ag.fit(loss, shape, steps=3)

    first = stage(sdf.sphere(0.7), 24).params
    with new_programs() as seen:
        second = stage(first - sdf.box(0.5).translate((0.6, 0, 0)) | sdf.torus(0.9, 0.1), 32)
    assert all(name.startswith("_join_windows") for name in seen)
    assert second.losses[-1] < second.losses[0]


def test_a_large_tree_under_jit_has_the_closed_forms_gradient():
    """Each ray comes down on a dent in a slab, where it has gone the dent's radius further."""
    centers = np.mgrid[-3:4, 0:1, -3:4].reshape(3, -1).T

    @jax.jit
    @jax.grad
    def depths(radii):
        shape = sdf.plane()
        for radius, center in zip(radii, centers, strict=True):
            shape -= sdf.sphere(radius).translate(center).scale(0.5)
        return sdf.march(shape, centers / 2 + (0, 1, 0), (0, -1, 0)).distance @ np.arange(49.0)

    np.testing.assert_allclose(depths(jnp.full(49, 0.3)), np.arange(49) / 2, rtol=1e-3)


def test_like_groups_with_their_own_leading_axes_stack():
    group = sdf.union(sdf.sphere(0.5).translate(np.eye(3)))
    pair = group.translate((0, 0, 0)) | group.translate((5, 0, 0))
    distance = jax.jit(lambda shape: prepared(shape).round(0.1)._sample(jnp.zeros(3), False)[0])
    np.testing.assert_allclose(distance(pair), 0.4, atol=1e-6)
