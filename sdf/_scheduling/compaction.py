"""The march on a GPU or TPU: rounds of unrolled steps, with finished rays compacted away.

The host waits after each round, to learn whether to start another. So 128 steps take at most six.
XLA fuses nothing across the iterations of a loop. Without unrolling, a union would launch kernels
for each of its parts, and a march would take every step through memory.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, jaxpr_as_fun
from jaxtyping import Array

from arraygfx._jax.kernels import fast_max, take
from arraygfx._jax.loops import ZERO, State, WideLoops, iota
from arraygfx._jax.unroll import ELEMENTWISE
from arraygfx.sdf._marching.march import Field, MarchState, RayMarch

# Steps in a round: while most rays are going, and after they have been dropped.
_EARLY, _LATE = 24, 56
# Finished rays are dropped when no more than one in this many is left.
_THINNING = 8
# With fewer rays than this, a step takes as long as its launches do, however few are going.
_FEWEST_THINNED = 1 << 16

_State = tuple[Array, MarchState]  # with the number of steps so far
# An unrolled loop has about this many operations at most, which bounds the time to compile it.
_MOST_OPERATIONS = 1 << 10
_FUSED = ELEMENTWISE | frozenset(
    """broadcast_in_dim custom_jvp_call dynamic_slice gather iota jit reduce_sum reshape scan slice
    squeeze stack unstack""".split()
)


def in_wide_rounds(search: RayMarch, field: Field) -> MarchState:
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
        lambda new, old: jnp.where(is_left, take(new, fast_max(ranks - 1, 0)), old), few, progress
    )


def _until(left: int, steps: int, search: RayMarch, field: Field, state: _State) -> _State:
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


def with_loops_unrolled(function: Callable[[], Any]) -> Any:
    """`function()`, with each `scan` of arithmetic in it unrolled as far as the limit allows."""
    traced, like = jax.make_jaxpr(function, return_shape=True)()
    return jax.tree.unflatten(jax.tree.structure(like), jaxpr_as_fun(_rewritten(traced)[0])())


def _rewritten(value: Any) -> tuple[Any, float]:
    """A parameter of an equation, and its count of operations: infinite if they do not fuse."""
    if type(value) is tuple:
        pairs = list(map(_rewritten, value))
        return tuple(x for x, _ in pairs), sum(count for _, count in pairs)
    if isinstance(value, Jaxpr):
        pairs = list(map(_equation, value.eqns))
        return value.replace(eqns=[x for x, _ in pairs]), sum(count for _, count in pairs)
    if isinstance(value, ClosedJaxpr):  # another class before JAX 0.12
        jaxpr, count = _rewritten(value.jaxpr)
        return value.replace(jaxpr=jaxpr), count
    return value, 0


def _equation(equation: JaxprEqn) -> tuple[JaxprEqn, float]:
    values, count = _rewritten(tuple(equation.params.values()))
    params, name = dict(zip(equation.params, values, strict=True)), equation.primitive.name
    count = max(count, 1) if name in _FUSED else float("inf")
    if name == "scan":
        length, most = params["length"], max(_MOST_OPERATIONS // count, 1)
        # A remainder would be compiled apart.
        unroll = max((n for n in range(1, min(int(most), length) + 1) if not length % n), default=1)
        params["unroll"] = unroll
        count = count * length if unroll == length else float("inf")
    return equation.replace(params=params), count
