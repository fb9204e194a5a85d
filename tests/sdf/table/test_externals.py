"""Outlines, functions, grids and textures in a table: edits around them compile nothing."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import shapely
from sdf_optics import DOWN, light, linear

import arraygfx as ag
from arraygfx import sdf

FRONT = sdf.Camera.orthographic((0, 0, 4), (0, 0, 0), 4)


def star(corners, radius, center):
    turns = np.linspace(0, 2 * np.pi, 2 * corners, endpoint=False)
    radii = radius * (1 - np.arange(2 * corners) % 2 / 2)
    return np.stack([np.cos(turns), np.sin(turns)], -1) * radii[:, None] + center


@pytest.mark.cpu_only("an accelerator compiles a small tree for itself")
def test_any_outlines_share_a_program_and_cover_what_shapely_says(compilations, new_programs):
    origins, directions = map(np.asarray, FRONT.rays(48, 48))
    small = np.stack([star(3, 0.4, (x, -1.4)) for x in (-1.2, 0, 1.2)])
    many, crossed = star(90, 1, (-0.9, 0.7)), star(5, 0.9, (1, 0.7))[::2][[0, 2, 4, 1, 3]]
    steps = (
        (sdf.polygon(star(4, 0.3, (0, -0.5))), shapely.Polygon(star(4, 0.3, (0, -0.5)))),
        (sdf.polygon(many), shapely.Polygon(many)),
        (sdf.polygon(small), shapely.MultiPolygon(map(shapely.Polygon, small))),
        (sdf.polygon(crossed, rule="evenodd"), shapely.make_valid(shapely.Polygon(crossed))),
    )
    shape, region = steps[0][0].extrude(1), steps[0][1]
    sdf.march(shape, origins, directions)
    for profile, more in steps[1:]:
        with compilations() as compiled, new_programs() as loaded:
            shape, region = shape | profile.extrude(1), region | more
            hits = sdf.march(shape, origins, directions)
        assert (compiled, loaded) == ([], [])
        points = shapely.points(origins[..., :2])
        is_clear = shapely.distance(region.boundary, points) > 2e-3
        hit = np.asarray(hits.hit)
        np.testing.assert_array_equal(hit[is_clear], shapely.contains(region, points)[is_clear])
        np.testing.assert_allclose(np.asarray(hits.distance)[hit & is_clear], 3.5, atol=1e-3)


@jax.custom_vjp
def height(point):
    return point[1]


height.defvjp(lambda point: (point[1], None), lambda _, weight: (weight * jnp.array([0.0, 1, 0]),))
SLOPE = sdf.custom(height, bounds=[(-1, -1, -1), (1, 0, 1)]) & sdf.box(2)
GRID = sdf.voxels(np.broadcast_to(np.linspace(-1, 1, 3)[:, None], (3, 3, 3)))
RIDGE = sdf.box(2).displace(lambda p: 0.2 * p[0], amplitude=0.5, lipschitz=0.2)


def test_functions_and_grids_keep_their_program_and_their_closed_forms(new_programs):
    """Each has a flat top, which is seen from above and lit from there."""

    def scene(angle, *others):
        tops = SLOPE, GRID, RIDGE.translate((0, -1, 0)).rotate(-np.arctan(0.2), (0, 0, 1))
        parts = [
            top.rotate(angle, (1, 0, 0)).scale(2).translate((9 * i, 1, 0))
            for i, top in enumerate(tops)
        ]
        return sdf.Scene(sdf.union(*parts, *others).paint("white"), lights=sdf.sun((0, 1, 0)))

    origins = [(9 * i, 9, 0) for i in range(4)]
    np.testing.assert_allclose(light(scene(0.0), origins, DOWN)[:, 0], [1, 1, 1, 0], atol=1e-3)
    with new_programs() as loaded:
        again = SLOPE.translate((27, 0, 0)) - sdf.torus(0.5, 0.1).translate((27, 0, 0))
        seen = light(scene(0.5, again), origins, DOWN)
    assert not loaded
    np.testing.assert_allclose(seen[:, 0], [*[np.cos(0.5)] * 3, 1], atol=1e-3)
    broken = jax.tree.map(lambda x: x.at[0, 0, 0].set(np.nan) if x.ndim == 3 else x, scene(0.0))
    assert np.isnan(sdf.trace(broken, origins, DOWN)).all()


@pytest.mark.slow
def test_a_texture_has_its_parts_point_normal_and_bumps(new_programs):
    sides = ag.texture(lambda p: jnp.array([0.5, 0.5, 0.5]) + p[0] / 2)
    material = sdf.Material(ag.triplanar(sides), bump=ag.texture(lambda p: p[0]), bump_height=0.5)
    box = sdf.box(1).paint("red").paint(material).stretch((1, 3, 2)).rotate(np.pi / 2, (0, 1, 0))

    def seen(shape, *origins):
        return light(sdf.Scene(shape, lights=sdf.sun((0, 1, 1))), origins, DOWN)

    # The box's own x is the world's -z, so its bumps lean towards the sun.
    color = ag.triplanar(sides)((-0.2, 0.5, 0.2), normals=(0, 1, 0))[:3]
    expected = linear(color) * np.cos(np.pi / 4 - np.arctan(1.5))
    np.testing.assert_allclose(seen(box, (0.4, 3, 0.2))[0], expected, atol=1e-3)
    with new_programs() as loaded:
        more = box.translate((9, 0, 0)) | box.paint("white").translate((-9, 0, 0)) | box
        found = seen(more, (9.4, 3, 0.2), (-9, 3, 0))
    assert not loaded
    np.testing.assert_allclose(found, [expected, [0.5**0.5] * 3], atol=1e-3)
