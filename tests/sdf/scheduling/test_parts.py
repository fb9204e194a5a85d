"""Marching one part at a time finds the hits that marching the whole field does."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from arraygfx import sdf
from arraygfx.sdf._marching.march import MarchRange
from arraygfx.sdf._scheduling.part_scheduler import PartScheduler, by_part
from arraygfx.sdf._scheduling.scheduler import scheduler_for
from arraygfx.sdf._shapes.dimensions import prepared
from arraygfx.sdf._table.building import table_of

RAYS = 2000
PAIR = sdf.sphere(0.3) | sdf.box(0.4).translate((0.4, 0, 0))
SHAPE = sdf.union(
    sdf.plane().translate((0, -1, 0)),
    sdf.cone(0.3, 0.6).rotate([0.3, 2], "x").translate([(1, 0, 0), (-1, 0, 0.5)]),
    PAIR.paint("red").rotate(1, "y").translate((0, 0.8, 0)),
    PAIR.scale(1.5).round(0.05).translate((0, -0.8, 1)),
    (sdf.box(0.7) - sdf.sphere(0.45)).translate((0, 0, -1)),
    sdf.union(sdf.torus(0.3, 0.1), sdf.ellipsoid((0.1, 0.9, 0.4)), smooth=0.2),
).translate((0.1, 0, 0))


@pytest.mark.parametrize("form", ["table", "tree"])
def test_a_ray_stops_where_the_field_first_changes_sign(form):
    rng = np.random.default_rng(0)
    origin, direction = rng.uniform(-1.2, 1.2, (RAYS, 3)), rng.normal(size=(RAYS, 3))
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    side, far = np.sign(SHAPE(origin)), 3.0

    @jax.jit
    def crossing():
        shape = prepared(SHAPE) if form == "tree" else table_of(SHAPE, lambda *_: True, False, True)
        scheduler, limits = by_part(scheduler_for(True, shape)), MarchRange.of(shape, None, None)
        assert isinstance(scheduler, PartScheduler)
        rays = jnp.asarray(origin.T), jnp.asarray(direction.T)
        tolerance = jax.vmap(limits.limits, 1)(rays[0])[0]
        ends = jnp.full(RAYS, far)
        return scheduler.march(limits.boxes, rays, tolerance, ends, 128, jnp.asarray(side))[1]

    hit, t, *_ = jax.device_get(crossing())
    assert 0.3 < hit.mean() < 0.9 and (hit & (side < 0)).sum() > 100
    assert np.abs(SHAPE(origin + t[:, None] * direction))[hit].max() < 5e-4
    before = origin + (np.linspace(0, 1, 200)[:, None] * t)[..., None] * direction
    assert (side * SHAPE(before)).min() > -5e-4
