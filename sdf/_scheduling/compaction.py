"""The march on a GPU or TPU: rounds of unrolled steps, with stream compaction of finished rays.

The host synchronizes after each round to decide whether to start another, and 128 steps take at
most six rounds. XLA fuses nothing across a loop's iterations, so without unrolling a union would
launch kernels for each of its parts, and every step would go through memory.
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

# Steps in a round, before and after compaction.
_EARLY_STEPS, _LATE_STEPS = 24, 56
# Rays are compacted once at most one in this many is still active.
_COMPACTION_RATIO = 8
# With fewer rays than this, launches dominate a step's time, so compaction gains nothing.
_MIN_COMPACTED = 1 << 16

_State = tuple[Array, MarchState]  # with the number of steps so far
# An unrolled loop has about this many operations at most, which bounds the time to compile it.
_MOST_OPERATIONS = 1 << 10
_FUSED = ELEMENTWISE | frozenset(
    """broadcast_in_dim custom_jvp_call dynamic_slice gather iota jit reduce_sum reshape scan slice
    squeeze stack unstack""".split()
)


def march_with_compaction(search: RayMarch, field: Field) -> MarchState:
    search, rays = search._replace(choose=_either), len(search.start)
    capacity = rays // _COMPACTION_RATIO if rays >= _MIN_COMPACTED else 0
    turn, progress = _until(capacity, _EARLY_STEPS, search, field, (ZERO, search.initial_state()))
    if not capacity:
        return progress
    is_active = progress.probe < jnp.inf
    left, ranks = WideLoops().nonzero(is_active)

    def compacted(x: Any) -> Any:
        return take(x, left[:capacity]) if jnp.ndim(x) else x

    active = jax.tree.map(compacted, progress)
    active = active._replace(probe=jnp.where(iota(capacity) < ranks[-1], active.probe, jnp.inf))
    search = search._replace(**jax.tree.map(compacted, search.lanes))
    _, active = _until(0, _LATE_STEPS, search, field, (turn, active))
    return jax.tree.map(
        lambda new, old: jnp.where(is_active, take(new, fast_max(ranks - 1, 0)), old),
        active,
        progress,
    )


def _until(left: int, steps: int, search: RayMarch, field: Field, state: _State) -> _State:
    """Runs rounds of `steps` steps, until at most `left` rays are active."""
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
    steps: int = _EARLY_STEPS,
) -> State:
    """`lax.while_loop` that tests only every `steps` steps. Extra steps must change nothing."""

    def one_round(state: State) -> State:
        def steps_from_state() -> State:
            return lax.scan(lambda state, _: (step(state), None), state, length=steps)[0]

        traced, like = jax.make_jaxpr(steps_from_state, return_shape=True)()
        results = jaxpr_as_fun(_unroll_scans(traced)[0])()
        return jax.tree.unflatten(jax.tree.structure(like), results)

    return lax.while_loop(is_going, one_round, state)


def _either(is_first: Array, first: Any, second: Any, *operands: Array) -> Array:
    """`lax.cond` that computes both branches, so that it needs no synchronization."""
    return jnp.where(is_first, first(*operands), second(*operands))


def _unroll_scans(value: Any) -> tuple[Any, float]:
    """A jaxpr or parameter with scans unrolled, and its operation count (inf if unfusable)."""
    if type(value) is tuple:
        pairs = list(map(_unroll_scans, value))
        return tuple(x for x, _ in pairs), sum(count for _, count in pairs)
    if isinstance(value, Jaxpr):
        pairs = list(map(_unroll_equation, value.eqns))
        return value.replace(eqns=[x for x, _ in pairs]), sum(count for _, count in pairs)
    if isinstance(value, ClosedJaxpr):  # another class before JAX 0.12
        jaxpr, count = _unroll_scans(value.jaxpr)
        return value.replace(jaxpr=jaxpr), count
    return value, 0


def _unroll_equation(equation: JaxprEqn) -> tuple[JaxprEqn, float]:
    values, count = _unroll_scans(tuple(equation.params.values()))
    params, name = dict(zip(equation.params, values, strict=True)), equation.primitive.name
    count = max(count, 1) if name in _FUSED else float("inf")
    if name == "scan":
        length, most = params["length"], max(_MOST_OPERATIONS // count, 1)
        # Unroll by a divisor of the length, since a remainder would be compiled separately.
        unroll = max((n for n in range(1, min(int(most), length) + 1) if not length % n), default=1)
        params["unroll"] = unroll
        count = count * length if unroll == length else float("inf")
    return equation.replace(params=params), count
