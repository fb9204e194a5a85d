"""The march on a GPU or TPU: many steps to a round, and then only the rays that are left.

The host waits after each round, to learn whether to start another. So 128 steps take at most six.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from arraygfx._kernel import most, take
from arraygfx._loops import ZERO, State, WideLoops, iota
from arraygfx.sdf._fusing import with_loops_unrolled
from arraygfx.sdf._tracing import Field, Progress, Search

# Steps in a round: while most rays are going, and after they have been dropped.
_EARLY, _LATE = 24, 56
# Finished rays are dropped when no more than one in this many is left.
_THINNING = 8
# With fewer rays than this, a step takes as long as its launches do, however few are going.
_FEWEST_THINNED = 1 << 16

_State = tuple[Array, Progress]  # with the number of steps so far


def in_wide_rounds(search: Search, field: Field) -> Progress:
    search, rays = search._replace(choose=_either), len(search.start)
    room = rays // _THINNING if rays >= _FEWEST_THINNED else 0
    turn, progress = _until(room, _EARLY, search, field, (ZERO, search.begun()))
    if not room:
        return progress
    is_left = progress.probe < jnp.inf
    left, ranks = WideLoops().chosen(is_left)

    def thinned(x: Any) -> Any:
        return take(x, left[:room]) if jnp.ndim(x) else x

    few = jax.tree.map(thinned, progress)
    few = few._replace(probe=jnp.where(iota(room) < ranks[-1], few.probe, jnp.inf))
    search = search._replace(**jax.tree.map(thinned, search.lanes))
    _, few = _until(0, _LATE, search, field, (turn, few))
    return jax.tree.map(
        lambda new, old: jnp.where(is_left, take(new, most(ranks - 1, 0)), old), few, progress
    )


def _until(left: int, steps: int, search: Search, field: Field, state: _State) -> _State:
    """Rounds of so many `steps`, until at most so many rays are `left`."""
    return while_in_rounds(
        lambda state: (state[1].probe < jnp.inf).sum() > left,
        lambda state: (state[0] + 1, search.stepped(field, jnp.inf, *state)),
        state,
        steps,
    )


def while_in_rounds(
    is_going: Callable[[State], Array],
    step: Callable[[State], State],
    state: State,
    steps: int = _EARLY,
) -> State:
    """`lax.while_loop` that tests only after so many `steps`. Extra ones must change nothing."""

    def one_round(state: State) -> State:
        return with_loops_unrolled(
            lambda: lax.scan(lambda state, _: (step(state), None), state, length=steps)[0]
        )

    return lax.while_loop(is_going, one_round, state)


def _either(is_first: Array, first: Any, second: Any, *operands: Array) -> Array:
    """`lax.cond` with both branches computed, for which the host need not wait."""
    return jnp.where(is_first, first(*operands), second(*operands))
