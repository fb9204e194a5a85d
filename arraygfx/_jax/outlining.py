"""`cpu_kernel` for JAX 0.12.1 and later: each loop and loop body is outlined as a marked call.

These versions do not compile a call as one kernel if XLA sees work for several threads in it. Two
independent reads of large tables in a loop body or a branch are enough. But XLA does not look for
such work directly inside a marked call, and it counts a nested kernel as one operation.

An operation on half a megabyte is still split among threads. The loops around it are then
dispatched step by step, while the loops beside it remain kernels.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import xla_metadata
from jax.extend.core import JaxprEqn, jaxprs_in_params
from jaxtyping import Array

from arraygfx._jax.jaxprs import bind, interpret

# JAX 0.12 has one class for open and closed jaxprs.
Jaxpr = Any

_CONTROL_FLOW = frozenset({"cond", "scan", "while"})
# Calls that XLA would inline. A kernel is not differentiated, so their rules can be dropped.
_CALLS = frozenset("closed_call custom_jvp_call custom_vjp_call eval_jaxpr jit remat2".split())


def outlined(jaxpr: Jaxpr, *inputs: Any) -> list[Array]:
    """Evaluates `jaxpr` inside a marked call."""
    return _marked_call(functools.partial(_evaluate, jaxpr))(*inputs)


def _marked_call(function: Callable[..., Any]) -> Callable[..., Any]:
    mark = xla_metadata.xla_metadata_call  # type: ignore[attr-defined, unused-ignore]
    return mark(function, inlineable="false", xla_cpu_small_call="true")


def _evaluate(jaxpr: Jaxpr, *inputs: Any) -> list[Array]:
    def in_context(equation: JaxprEqn, *operands: Any) -> Sequence[Array]:
        with equation.ctx.manager:
            return _apply(equation, *operands)

    return interpret(jaxpr, inputs, in_context)


def _apply(equation: JaxprEqn, *inputs: Any) -> Sequence[Array]:
    primitive, params = equation.primitive, equation.params
    if primitive.name in _CALLS and _has_control_flow(equation):
        return _evaluate(next(jaxprs_in_params(params)), *inputs)
    if primitive.name == "scan":
        return _marked_call(functools.partial(_scan, equation))(*inputs)
    if primitive.name == "while":
        bodies = {name: _body(params[name]) for name in ("cond_jaxpr", "body_jaxpr")}
        return _marked_call(functools.partial(primitive.bind, **params | bodies))(*inputs)
    if primitive.name == "cond":
        branches = tuple(map(_body, params["branches"]))
        equation = equation.replace(params=params | {"branches": branches})
    return bind(equation, *inputs)


def _has_control_flow(equation: JaxprEqn) -> bool:
    inside = (inner for jaxpr in jaxprs_in_params(equation.params) for inner in jaxpr.eqns)
    return equation.primitive.name in _CONTROL_FLOW or any(map(_has_control_flow, inside))


def _body(jaxpr: Jaxpr) -> Jaxpr:
    return jax.make_jaxpr(functools.partial(outlined, jaxpr))(*jaxpr.in_avals)


def _scan(equation: JaxprEqn, *inputs: Any) -> list[Array]:
    """A scan that reads and writes its rows inside the body's call."""
    body, length = equation.params["jaxpr"], equation.params["length"]

    def stacked(outer: Sequence[Any], inner: Sequence[Any]) -> list[Any]:
        return [a.aval for a, b in zip(outer, inner, strict=True) if a.aval.ndim > b.aval.ndim]

    results = stacked(equation.outvars, body.outvars)
    carried = len(equation.outvars) - len(results)
    first_row = len(inputs) - len(stacked(equation.invars, body.invars))
    constants, arrays = inputs[: first_row - carried], inputs[first_row:]
    positive = {"allow_negative_indices": False}

    def step(count: Array, state: list[Array]) -> list[Array]:
        i = length - 1 - count if equation.params["reverse"] else count
        rows = [lax.dynamic_index_in_dim(x, i, keepdims=False, **positive) for x in arrays]
        new = _evaluate(body, *constants, *state[:carried], *rows)
        return new[:carried] + [
            lax.dynamic_update_index_in_dim(array, row, i, 0, **positive)
            for array, row in zip(state[carried:], new[carried:], strict=True)
        ]

    state = [*inputs[first_row - carried : first_row], *map(_zeros, results)]
    if not length:
        return state
    return lax.fori_loop(0, length, _marked_call(step), state, unroll=equation.params["unroll"])


def _zeros(like: Any) -> Array:
    """Zeros of an abstract type, which inside a `shard_map` may vary among devices."""
    return lax.pcast(jnp.zeros(like.shape, like.dtype), tuple(like.mat.varying), to="varying")
