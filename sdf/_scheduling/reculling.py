"""Marches a tile through thousands of instances, culling again as its rays advance.

Each round sets a horizon along the rays, and evaluates only the instances that come before it.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from arraygfx._core.vectors import length
from arraygfx._jax.kernels import fast_max, fast_min, fusion_barrier, put, take
from arraygfx._jax.loops import ZERO
from arraygfx._jax.unroll import unrolled
from arraygfx.sdf._marching.march import Beams, MarchState, PerRay, RayMarch, field_of
from arraygfx.sdf._scheduling.culling import BoxSet
from arraygfx.sdf._scheduling.pruning import InstanceGroup, pruned_to
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._table.listing import CulledList

# A round's horizon is far enough to take in about this many instances of a group.
_INSTANCES_PER_ROUND = 6
# The most steps in a round. Culling for it costs about as much as two steps.
_STEPS_PER_ROUND = 10


class _Ahead(NamedTuple):
    ever: CulledList  # the instances along the rest of the rays
    soon: CulledList  # those before the horizon


_State = tuple[Array, MarchState, list[_Ahead]]


def march_with_reculling(
    search: RayMarch, shape: Shape, groups: list[InstanceGroup], listings: list[CulledList]
) -> MarchState:
    beams = Beams.of(search.origin, search.direction, search.end, search.tolerance.limit)

    def one_round(state: _State) -> _State:
        turn, progress, lists = state
        last = jnp.where(progress.probe < jnp.inf, fast_min(progress.beyond, search.end), -1)
        rest = beams._replace(near=progress.near, far=fusion_barrier(last))
        pairs = [(group.table, ahead) for group, ahead in zip(groups, lists, strict=True)]
        horizons = (_horizon(*pair, rest, progress.probe) for pair in pairs)
        horizon = fusion_barrier(functools.reduce(fast_min, horizons))
        lists = [_still_ahead(*pair, rest, horizon) for pair in pairs]
        field = field_of(pruned_to(shape, [ahead.soon for ahead in lists]))
        return *search.advance(field, progress, turn, turn + _STEPS_PER_ROUND, horizon), lists

    first = ZERO, search.initial_state(), [_Ahead(listing, listing) for listing in listings]
    return lax.while_loop(lambda state: (state[1].probe < jnp.inf).any(), one_round, first)[1]


def _horizon(table: BoxSet, ahead: _Ahead, beams: Beams, probe: PerRay) -> PerRay:
    enter, leave = beams.through(table.hull)
    share = _INSTANCES_PER_ROUND / jnp.maximum(ahead.ever.length, 1)
    horizon = fast_max(probe, enter) + share * unrolled(length, table.hull[1] - table.hull[0])
    return jnp.where((probe < horizon) & (horizon < leave), horizon, jnp.inf)


def _still_ahead(table: BoxSet, ahead: _Ahead, beams: Beams, horizon: PerRay) -> _Ahead:
    def consider(place: Array, kept: _Ahead) -> _Ahead:
        i = fusion_barrier(take(kept.ever.indices, place))
        enter, leave = beams.through(take(table.boxes, i))
        # 0 if a ray misses the box, 1 if it belongs in `ever`, and 2 if also in `soon`.
        wanted = jnp.where(enter <= leave, jnp.where(enter <= horizon, 2, 1), 0)
        wanted = fusion_barrier(fusion_barrier(wanted.astype(jnp.int8)).max())
        lists = (CulledList(put(x, n, i), n + (wanted > rank)) for rank, (x, n) in enumerate(kept))
        return _Ahead(*lists)

    empty = _Ahead(*(listing._replace(length=ZERO) for listing in ahead))
    return lax.fori_loop(ZERO, ahead.ever.length, consider, empty)
