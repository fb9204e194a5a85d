"""A tile in a deep crowd marches in rounds, each among the things that its rays are near."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from arraygfx._kernel import least, most, put, settled, take
from arraygfx._loops import ZERO
from arraygfx._unroll import unrolled
from arraygfx._vectors import length
from arraygfx.sdf._culling import Extents, Listing
from arraygfx.sdf._pruning import Stack, only
from arraygfx.sdf._shape import Shape
from arraygfx.sdf._tracing import Beams, Lanes, Progress, Search, field_of

# A round goes far enough to meet about this many things of a stack.
_FEW = 6
# The most steps in a round. Choosing its things costs about as much as two.
_TURNS = 10


class _Ahead(NamedTuple):
    ever: Listing
    soon: Listing  # before the horizon


_State = tuple[Array, Progress, list[_Ahead]]


def in_rounds(
    search: Search, shape: Shape, stacks: list[Stack], listings: list[Listing]
) -> Progress:
    beams = Beams.of(search.origin, search.direction, search.end, search.tolerance.limit)

    def one_round(state: _State) -> _State:
        turn, progress, lists = state
        last = jnp.where(progress.probe < jnp.inf, least(progress.beyond, search.end), -1)
        rest = beams._replace(near=progress.near, far=settled(last))
        pairs = [(stack.table, ahead) for stack, ahead in zip(stacks, lists, strict=True)]
        horizons = (_horizon(*pair, rest, progress.probe) for pair in pairs)
        horizon = settled(functools.reduce(least, horizons))
        lists = [_still_ahead(*pair, rest, horizon) for pair in pairs]
        field = field_of(only(shape, [ahead.soon for ahead in lists]))
        return *search.continued(field, progress, turn, turn + _TURNS, horizon), lists

    first = ZERO, search.begun(), [_Ahead(listing, listing) for listing in listings]
    return lax.while_loop(lambda state: (state[1].probe < jnp.inf).any(), one_round, first)[1]


def _horizon(table: Extents, ahead: _Ahead, beams: Beams, probe: Lanes) -> Lanes:
    enter, leave = beams.through(table.hull)
    share = _FEW / jnp.maximum(ahead.ever.length, 1)
    horizon = most(probe, enter) + share * unrolled(length, table.hull[1] - table.hull[0])
    return jnp.where((probe < horizon) & (horizon < leave), horizon, jnp.inf)


def _still_ahead(table: Extents, ahead: _Ahead, beams: Beams, horizon: Lanes) -> _Ahead:
    def consider(place: Array, kept: _Ahead) -> _Ahead:
        i = settled(take(kept.ever.indices, place))
        enter, leave = beams.through(take(table.boxes, i))
        # How many of the two lists a ray wants it in.
        wanted = jnp.where(enter <= leave, jnp.where(enter <= horizon, 2, 1), 0)
        wanted = settled(settled(wanted.astype(jnp.int8)).max())
        return _Ahead(
            *(
                Listing(put(indices, count, i), count + (wanted > rank))
                for rank, (indices, count) in enumerate(kept)
            )
        )

    empty = _Ahead(*(listing._replace(length=ZERO) for listing in ahead))
    return lax.fori_loop(ZERO, ahead.ever.length, consider, empty)
