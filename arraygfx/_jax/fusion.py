"""Places fusion barriers in a long per-ray formula, so that the formula needs none of its own.

On a CPU, XLA makes one loop for each result, and copies into it all the cheap operations that lead
there. Results that share much work then compile and run that work many times over.
"""

import collections
from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import JaxprEqn, Literal, Var

from arraygfx._jax.jaxprs import FlatJaxpr, bind, inlined, value_of, variables
from arraygfx._jax.kernels import fusion_barrier

# Repeating fewer operations than this is quicker than storing their result.
_CHEAP = 30
# These run one element at a time, and so would the rest of a loop that held them.
_SERIAL = frozenset("atan2 gather log1p rem".split())


def with_barriers(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, whose arrays have one number for each ray, with shared values computed once."""

    def run(*arguments: Any) -> Any:
        traced, like = jax.make_jaxpr(function, return_shape=True)(*arguments)
        flat = _without_repeats(inlined(traced, lambda _: True))
        values = flat.constants | dict(zip(flat.inputs, jax.tree.leaves(arguments), strict=True))
        equations, stored = _plan(flat)
        for equation in equations:
            results = bind(equation, *(value_of(x, values) for x in equation.invars))
            for variable, x in zip(equation.outvars, results, strict=True):
                values[variable] = fusion_barrier(x) if variable in stored else x
        results = [value_of(x, values) for x in flat.outputs]
        return jax.tree.unflatten(jax.tree.structure(like), results)

    return run


def _without_repeats(flat: FlatJaxpr) -> FlatJaxpr:
    """With each common subexpression once, and without the barriers that it had."""
    same: dict[Var, Any] = {}
    seen: dict[Any, JaxprEqn] = {}

    def renamed(atoms: Any) -> list[Any]:
        return [x if isinstance(x, Literal) else same.get(x, x) for x in atoms]

    for equation in flat.equations:
        inputs = renamed(equation.invars)
        if equation.primitive.name == "arraygfx_fusion_barrier":
            same[equation.outvars[0]] = inputs[0]
            continue
        names = ((repr(x.val), x.aval) if isinstance(x, Literal) else x for x in inputs)
        key = equation.primitive, *names, *equation.params.items()
        first = seen.setdefault(key, equation.replace(invars=inputs))
        same.update(zip(equation.outvars, first.outvars, strict=True))
    return flat._replace(equations=list(seen.values()), outputs=renamed(flat.outputs))


def _is_serial(equation: JaxprEqn) -> bool:
    is_whole = equation.outvars[0].aval.dtype.kind in "iu"  # type: ignore[attr-defined]
    return equation.primitive.name in _SERIAL or (equation.primitive.name == "div" and is_whole)


def _plan(flat: FlatJaxpr) -> tuple[list[JaxprEqn], set[Var]]:
    """The equations that are needed, and the values to store: costly ones that two loops use."""
    outputs, uses = set(variables(flat.outputs)), collections.Counter(variables(flat.outputs))
    equations = []
    for equation in reversed(flat.equations):
        if any(uses[x] for x in equation.outvars):
            equations.append(equation)
            uses.update(set(variables(equation.invars)))
    # Forwards: the values that are used twice, and cost enough since the last such value.
    work: dict[Var, set[Var]] = {}
    costly = set()
    for equation in reversed(equations):
        result = equation.outvars[0]
        steps = {result}.union(*(work.get(x, ()) for x in variables(equation.invars)))
        if len(steps) >= _CHEAP and (uses[result] > 1 or result in outputs):
            costly.add(result)
        elif result.aval.shape and not _is_serial(equation):  # type: ignore[attr-defined]
            work[result] = steps
    # Backwards: of those, the ones whose uses are not all in one loop.
    loops, stored = {x: {x} for x in outputs}, set()
    for equation in equations:
        result, users = (
            equation.outvars[0],
            set().union(*(loops.get(x, ()) for x in equation.outvars)),
        )
        if _is_serial(equation) or (result in costly and (len(users) > 1 or result in outputs)):
            stored.add(result)
            users = {result}
        for x in variables(equation.invars):
            loops.setdefault(x, set()).update(users)
    return equations[::-1], stored
