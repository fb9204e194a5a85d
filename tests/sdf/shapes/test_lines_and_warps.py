"""Shapes and operators that take a line, an easing, a direction or a function."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sdf_solids import BRICK, END, FLAT, OFF_CENTER, POINTS, SOLIDS, START, norm, progress, waved

import arraygfx as ag
from arraygfx import sdf
from arraygfx.curves import EASINGS
from arraygfx.sdf._dispatch.drawing import render_eagerly
from arraygfx.sdf._queries import paint_at
from arraygfx.sdf._scenes.scene import Quality
from arraygfx.sdf._shapes.dimensions import prepared
from arraygfx.sdf._shapes.shape import distance
from arraygfx.sdf._table.building import table_of
from arraygfx.sdf._table.kinds import EASED
from arraygfx.sdf._table.listing import every_row

NAMES = "endless_cylinder rounded_cylinder capsule_between orient bend_along warp transition"
BOX = [(-1, -1, -1), (1, 1, 1)]


def table(shape):
    return table_of(shape, lambda *_: True)


@jax.jit
def compiled(shape, points):
    """Its field and paint from the tree's own code, where an eager call reads a table."""
    shape = prepared(shape)
    return jax.vmap(lambda point: (distance(shape, point), paint_at(shape, point)))(points)


def test_each_easing_is_within_its_bounds_and_near_them():
    easings = {name: x for name, x in EASINGS.items() if x.slope < np.inf}
    assert {name.split("_")[-1] for name in EASINGS.keys() - easings} == {"circular"}
    t = np.linspace(0, 1, 200_001)
    with jax.enable_x64():
        curves = jax.jit(lambda t: {name: x.curve(t) for name, x in easings.items()})(t)
    for name, values in jax.device_get(curves).items():
        _, slope, (low, high) = easings[name]
        assert 0.99 * slope < abs(np.diff(values) / t[1]).max() < slope + 1e-6, name
        assert 0 <= values.min() - low + 1e-9 < 1e-3 and 0 <= high - values.max() + 1e-9 < 1e-3, (
            name
        )
        np.testing.assert_allclose(values[[0, -1]], [0, 1], atol=1e-9)


def test_an_easing_is_the_curve_of_that_name():
    t = np.linspace(0, 1, 9, dtype="f")
    for side in "in", "out", "in_out":
        expected = getattr(ag.curves, f"ease_{side}")(t, "back")
        np.testing.assert_allclose(EASINGS[f"{side}_back"].curve(t), expected, atol=1e-6)


def test_every_direction_is_reached_even_the_opposite_one():
    sources = np.vstack([np.eye(3), POINTS[:9]])[:, None]
    nudges = np.array([0, 1e-7, 1e-4, 9e-3, 1.1e-2, 1])[:, None] * POINTS[9:15]
    targets = np.stack([nudges + sources, nudges - sources])
    source, target = (x / norm(x, axis=-1, keepdims=True) for x in (sources, targets))
    dots = sdf.sphere(0).translate(source).orient(targets, axis=sources)
    np.testing.assert_allclose(dots(target), 0, atol=5e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_direction_along_the_axis_has_its_whole_gradient(sign):
    def tip(direction):
        ball = sdf.sphere(0.1).translate((0, 1, 0)).orient(direction)
        return jnp.stack(
            [ball((3, sign, 4)), sdf.capsule_between((0, 0, 0), direction, 0.1)(aside)]
        )

    aside = (3, sign / 2, 4)
    found = jax.jit(jax.jacobian(tip))(jnp.array([0.0, sign, 0]))
    np.testing.assert_allclose(found, [(-0.6, 0, -0.8), (-0.3, 0, -0.4)], atol=1e-5)


def test_a_capsule_with_equal_ends_is_a_ball():
    ball = sdf.capsule_between(START, START, 0.3)
    np.testing.assert_allclose(ball(POINTS), norm(POINTS - START, axis=1) - 0.3, atol=FLAT)


def test_a_rounding_too_large_is_the_most_that_fits():
    found = sdf.rounded_cylinder([[0.5], [0.9]], 1.4, 9)(POINTS)
    expected = sdf.capsule(0.5, 0.4)(POINTS), sdf.cylinder(0.2, 0).round(0.7)(POINTS)
    np.testing.assert_allclose(found, expected, atol=FLAT)


def test_walls_keep_their_size():
    """Each has a surface at x = 1, where y is 0."""
    rod, line = sdf.cylinder(0.8), ((0, -1, 0), (0, 1, 0))
    shapes = (
        rod.bend_along(*line, (0.4, 0, 0), easing="in_out_cubic").paint("red"),
        rod.warp(lambda p: p - jnp.array([0.2, 0, 0]), lipschitz=3).paint("red"),
        rod.transition(sdf.cylinder(1.2), *line, easing="in_out_cubic"),
    )

    @jax.jit
    def at(shapes, x):
        points = x[..., None] * np.eye(3)[0]
        return [(shape.shell(0.2)(points[:2]), shape.round(0.3)(points[2:])) for shape in shapes]

    found = at(shapes, np.array([0.9, 1.1, 1.3]))
    np.testing.assert_allclose(np.hstack(jax.tree.leaves(found)), 0, atol=1e-6)


def test_a_transition_mixes_colours_and_is_exact_past_its_ends():
    red, blue = sdf.cylinder(0.3).paint("red"), sdf.cylinder(0.8).paint("blue")
    values, colors = compiled(red.transition(blue, START, END), POINTS)
    share = progress(POINTS, START, END)
    np.testing.assert_allclose(colors[:, ::2], np.stack([1 - share, share], 1), atol=FLAT)
    is_near = (POINTS[:, 1] < -1.2) & (norm(POINTS[:, ::2], axis=1) < 0.6)
    assert is_near.sum() > 20
    np.testing.assert_allclose(values[is_near], norm(POINTS[is_near, ::2], axis=1) - 0.3, atol=FLAT)


def test_only_a_scene_with_an_easing_has_one_in_its_interpreter():
    def kinds(shape):
        return {operation.kind for operation in table(shape).machine.operations}

    rods = sdf.union(*(SOLIDS[name].shape for name in NAMES.split()[:4]))
    assert table(rods).machine == table(sdf.sphere()).machine
    assert not kinds(sdf.icosahedron()) & EASED
    assert len(kinds(SOLIDS["transition"].shape) & EASED) == 1


def test_they_are_saved(tmp_path):
    flat = sdf.circle(0.2).translate((0.5, 0)).mirror().repeat_around(3)
    shapes = [flat, *(SOLIDS[name].shape for name in NAMES.split())]
    ag.save_scene(tmp_path / "a.npz", shapes)
    loaded = ag.load_scene(tmp_path / "a.npz", functions={"waved": waved})
    assert jax.tree.structure(loaded) == jax.tree.structure(shapes)
    np.testing.assert_equal(*(jax.device_get(jax.tree.leaves(x)) for x in (loaded, shapes)))


@pytest.mark.slow
def test_a_table_has_the_trees_field_and_paint_and_culls_nothing_that_shows():
    rods = sdf.union(sdf.capsule_between(POINTS[:4] / 3, START, 0.15)).paint("teal")
    drum = sdf.rounded_cylinder(0.5, 0.6, 0.1).orient((1, 2, 0), axis="x").paint("gold")
    mix = drum.transition(rods, START, END, easing="smoothstep").shell(0.1)
    bent = (OFF_CENTER - sdf.cylinder(0.2)).bend_along(START, END, (0.5, 0, 0), easing="out_back")
    warped = (rods | drum).warp(waved, 2.0, lipschitz=1.6, bounds=BOX).round(0.05)
    shape = sdf.union(warped.translate((-1, 0, 0)), mix, bent.translate((0.7, 0, 0)), smooth=0.1)

    values, colors = compiled(shape, POINTS)
    culled = table(shape)
    whole = culled.with_rows(every_row(culled.rows))
    found = jax.jit(jax.vmap(lambda x, point: x._sample(point, True), (None, 0)))(whole, POINTS)
    np.testing.assert_allclose(found.distance, values, atol=FLAT)
    np.testing.assert_allclose(found.surface["color"], colors[:, :3], atol=1e-3)
    low, high = np.asarray(shape.bounds)
    assert (low <= POINTS[values < 0]).all() and (POINTS[values < 0] <= high).all()

    everywhere = np.broadcast_to(np.repeat([-1e9, 1e9, 0], [3, 3, 1])[:, None], (64, 7, 32))
    whole = jax.tree.map(lambda x: everywhere.astype("f") if x is culled.rows.boxes else x, culled)
    scene = sdf.Scene(shape, camera=sdf.Camera.perspective((1, 2, 4), (0, 0, 0), 0.7))
    effort = Quality.of(2000, 1e-4, None, 0, 1)
    a, b = (render_eagerly(x, scene, effort, (64, 48), 1, "image") for x in (culled, whole))
    assert b[..., 3].mean() > 0.1
    assert (np.abs(a - b).max(axis=-1) > 0.02).mean() < 3e-3


@pytest.mark.slow
def test_leading_axes_are_what_vmap_gives():
    def make(x):
        end = x[..., None] * np.array([0.3, 1, 0.2])
        rod = sdf.capsule_between(START, end, 0.2).orient(end).bend_along(START, END, end)
        drum = sdf.rounded_cylinder(x, 1, 0.2).warp(waved, 1.0, lipschitz=1.3, bounds=BOX)
        return rod.transition(drum - sdf.cylinder(x / 3), START, end)

    sizes, points = jnp.array([0.5, 0.7, 1.1]), POINTS[:500]
    each = jax.jit(jax.vmap(lambda x: make(x)(points)))(sizes)
    np.testing.assert_allclose(make(sizes)(points[:, None]).T, each, atol=FLAT)
    np.testing.assert_allclose(compiled(make(sizes), points)[0], each.min(0), atol=FLAT)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sdf.capsule_between(0, END, 1), "start must have a last axis of 3"),
        (lambda: sdf.capsule_between(POINTS[:2], POINTS[:3], 1), "start has.*end has"),
        (lambda: BRICK.orient((0, 0, 0)), "direction"),
        (lambda: BRICK.orient("x", axis="up"), "axis must be one of"),
        (lambda: BRICK.bend_along(END, END, START), "start and end must differ"),
        (lambda: BRICK.bend_along(START, END, 1), "offset"),
        (lambda: BRICK.bend_along(START, END, END, easing="cubic"), "'in_out_cubic'.*got 'cubic'"),
        (lambda: BRICK.bend_along(START, END, END, easing=ag.curves.quintic), "easing must be one"),
        (lambda: BRICK.bend_along(START, END, END, easing="in_circular"), "infinitely steep"),
        (lambda: BRICK.transition(BRICK, START, END, easing="out_back"), "overshoots"),
        (lambda: BRICK.transition(sdf.circle(), START, END), "other must be a shape"),
        (lambda: BRICK.warp(3, lipschitz=1), "function"),
        (lambda: BRICK.warp(waved, 1.0, lipschitz=0), "lipschitz"),
        (lambda: BRICK.warp(waved, 1.0, lipschitz=1, bounds=BOX[::-1]), "lowest corner first"),
        (lambda: BRICK.warp(jnp.sum, lipschitz=1)(END), r"shape \(3,\), got shape \(\)"),
        (lambda: sdf.union(sdf.circle(), BRICK, smooth=1), "must be a profile"),
        (lambda: sdf.difference(BRICK, sdf.circle()), "must be a shape"),
        (lambda: sdf.circle().mirror("z"), "normal must be one of 'x', 'y', '-x', '-y'"),
        (lambda: sdf.circle().mirror((0, 0)), "normal"),
        (lambda: sdf.circle().repeat(3, count=(1, 2, 3)), "count"),
        (lambda: sdf.circle().repeat(0.5), "neighbors must be at least"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()
