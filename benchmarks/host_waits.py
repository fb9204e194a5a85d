"""Runs a function on a CPU with the loops that it has on a GPU, and counts the waits for the host.

On a GPU, the host must read a result back before each turn of a loop of unknown length, and before
each choice between branches. A loop of known length needs no wait.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Literal, jaxprs_in_params

from arraygfx._jax.staging import expand_staged, is_staged

_CALLS = {"closed_call", "custom_jvp_call", "custom_vjp_call", "eval_jaxpr", "jit", "remat2"}


class Waits(NamedTuple):
    turns: int  # of loops of unknown length
    loops: int  # that were entered. Each takes one more read, to learn that it has ended.
    branches: int


def on_accelerator_layout(function):
    """A compiled `function`, which returns its result and its `Waits`."""

    def run(*arguments):
        traced, like = jax.make_jaxpr(function, return_shape=True)(*arguments)
        results, counts = _evaluate(traced, *jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(like), results), Waits(*counts)

    return jax.jit(run)


def _evaluate(traced, *inputs):
    jaxpr = getattr(traced, "jaxpr", traced)
    given = [*getattr(traced, "consts", ()), *inputs]
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], given, strict=True))

    def read(atoms):
        return [x.val if isinstance(x, Literal) else values[x] for x in atoms]

    total = _counts()
    for equation in jaxpr.eqns:
        results, counts = _apply(equation, *read(equation.invars))
        values.update(zip(equation.outvars, results, strict=True))
        total = total if counts is None else total + counts
    return read(jaxpr.outvars), total


def _counts(turns=0, loops=0, branches=0):
    return jnp.array([turns, loops, branches], jnp.int32)


def _may_wait(equation):
    inner = (x for jaxpr in jaxprs_in_params(equation.params) for x in jaxpr.eqns)
    is_flow = equation.primitive.name in ("while", "cond") or is_staged(equation.primitive)
    return is_flow or any(map(_may_wait, inner))


def _apply(equation, *inputs):
    primitive, params = equation.primitive, equation.params
    if not _may_wait(equation):
        results = primitive.bind(*inputs, **primitive.get_bind_params(params))
        return results if primitive.multiple_results else [results], None
    if is_staged(primitive):
        traced = jax.make_jaxpr(functools.partial(expand_staged, False, **params))(*inputs)
        return _evaluate(traced, *inputs)
    if primitive.name in _CALLS:
        return _evaluate(params.get("jaxpr") or params["call_jaxpr"], *inputs)
    return {"while": _while, "cond": _cond, "scan": _scan}[primitive.name](equation, *inputs)


def _while(equation, *inputs):
    params = equation.params
    first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]

    def is_going(state):
        return _evaluate(params["cond_jaxpr"], *inputs[:first], *state)[0][0]

    def turn(pair):
        state, total = pair
        new, counts = _evaluate(params["body_jaxpr"], *inputs[first:second], *state)
        if (going := is_going(state)).ndim:  # under `vmap`, some items have ended
            each = (lax.broadcast_in_dim(going, jnp.shape(x), range(going.ndim)) for x in new)
            new = list(map(jnp.where, each, new, state))
        return new, total + counts + _counts(turns=1)

    start = list(inputs[second:]), _counts(loops=1)
    return lax.while_loop(lambda pair: is_going(pair[0]).any(), turn, start)


def _cond(equation, index, *inputs):
    branches = [functools.partial(_evaluate, x) for x in equation.params["branches"]]
    results, counts = lax.switch(index, branches, *inputs)
    return results, counts + _counts(branches=1)


def _scan(equation, *inputs):
    body = equation.params["jaxpr"]
    rows, stacks = (
        sum(outer.aval.ndim > inner.ndim for outer, inner in zip(*pair, strict=True))
        for pair in ((equation.invars, body.in_avals), (equation.outvars, body.out_avals))
    )
    carried, first_row = len(equation.outvars) - stacks, len(inputs) - rows

    def turn(state, row):
        results, counts = _evaluate(body, *inputs[: first_row - carried], *state, *row)
        return results[:carried], (results[carried:], counts)

    options = {name: equation.params[name] for name in ("length", "reverse")}
    start = list(inputs[first_row - carried : first_row])
    state, (stacked, counts) = lax.scan(turn, start, inputs[first_row:], **options)
    return state + stacked, counts.sum(0, dtype=jnp.int32)
