"""Tools to interpret a jaxpr, inline its `jit` calls, and run parts of it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import DebugInfo, Jaxpr, JaxprEqn, Literal, Var, primitives


def _broadcast(x: Any, *, shape: Any, broadcast_dimensions: Any, **_: Any) -> Any:
    added = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return np.broadcast_to(np.expand_dims(x, added), shape)


def _slice(x: Any, *, start_indices: Any, limit_indices: Any, strides: Any, **_: Any) -> Any:
    return x[(*map(slice, start_indices, limit_indices, strides or [1] * x.ndim), ...)]


# NumPy versions of primitives that only move elements, and so can be applied to indices.
NUMPY_MOVES: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "slice": _slice,
    "squeeze": lambda x, dimensions, **_: x.squeeze(tuple(dimensions)),
    "transpose": lambda x, permutation, **_: x.transpose(permutation),
}


class FlatJaxpr(NamedTuple):
    inputs: list[Var]
    constants: dict[Var, Any]
    equations: list[JaxprEqn]
    outputs: list[Any]  # variables and literals


def variables(atoms: Iterable[Any]) -> list[Var]:
    return [atom for atom in atoms if not isinstance(atom, Literal)]


def value_of(atom: Any, values: dict[Var, Any]) -> Any:
    return atom.val if isinstance(atom, Literal) else values[atom]


def bind(equation: JaxprEqn, *operands: Any) -> Sequence[Any]:
    """Applies an equation's primitive to `operands`, and returns a list of results."""
    primitive = equation.primitive
    results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
    return results if primitive.multiple_results else [results]


def interpret(
    closed: Any,
    arguments: Sequence[Any],
    apply: Callable[..., Sequence[Any]],
    literal: Callable[[Any], Any] = lambda atom: atom.val,
) -> list[Any]:
    """A closed jaxpr's results, with `apply(equation, *operands)` in place of `bind`."""
    jaxpr = closed.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *arguments], strict=True))

    def read(atoms: Sequence[Any]) -> list[Any]:
        return [literal(atom) if isinstance(atom, Literal) else values[atom] for atom in atoms]

    for equation in jaxpr.eqns:
        values.update(zip(equation.outvars, apply(equation, *read(equation.invars)), strict=True))
    return read(jaxpr.outvars)


def contains(equation: JaxprEqn, is_wanted: Callable[[JaxprEqn], bool]) -> bool:
    """Whether `is_wanted` holds for the equation, or for any within its nested `jit` calls."""
    inside = equation.params["jaxpr"].eqns if equation.primitive is primitives.jit_p else ()
    return is_wanted(equation) or any(contains(inner, is_wanted) for inner in inside)


def inlined(traced: Any, should_inline: Callable[[JaxprEqn], bool]) -> FlatJaxpr:
    """A closed jaxpr's equations, with the `jit` calls for which `should_inline` holds inlined."""
    constants: dict[Var, Any] = {}
    equations: list[JaxprEqn] = []

    def add(closed: Any, arguments: Sequence[Any]) -> list[Any]:
        # A body may be called twice, so each call gets variables of its own.
        names = dict(zip(closed.jaxpr.invars, arguments, strict=True))

        def lookup(atoms: Sequence[Any]) -> list[Any]:
            return [atom if isinstance(atom, Literal) else names[atom] for atom in atoms]

        def define(defined: Sequence[Var]) -> list[Var]:
            names.update((variable, Var(variable.aval)) for variable in defined)
            return lookup(defined)

        constants.update(zip(define(closed.jaxpr.constvars), closed.consts, strict=True))
        for equation in closed.jaxpr.eqns:
            given, defined = lookup(equation.invars), equation.outvars
            if equation.primitive is primitives.jit_p and should_inline(equation):
                names.update(zip(defined, add(equation.params["jaxpr"], given), strict=True))
            else:
                equations.append(equation.replace(invars=given, outvars=define(defined)))
        return lookup(closed.jaxpr.outvars)

    inputs = list(traced.jaxpr.invars)
    return FlatJaxpr(inputs, constants, equations, add(traced, inputs))


def free_variables(equations: Sequence[JaxprEqn], outputs: Sequence[Any]) -> list[Var]:
    """The variables that `equations` and `outputs` use but `equations` do not define."""
    defined = {variable for equation in equations for variable in equation.outvars}
    used = variables([*(atom for equation in equations for atom in equation.invars), *outputs])
    return [variable for variable in dict.fromkeys(used) if variable not in defined]


def as_function(
    inputs: Sequence[Var], equations: Sequence[JaxprEqn], outputs: Sequence[Any]
) -> Callable[..., list[Any]]:
    """A function that evaluates `equations`, which must have no effects."""
    jaxpr = Jaxpr((), inputs, outputs, equations, debug_info=DebugInfo("jit", "piece", None, None))

    def piece(*arrays: Any) -> list[Any]:
        return jax.core.eval_jaxpr(jaxpr, (), *arrays)

    return piece
