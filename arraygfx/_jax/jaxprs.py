"""Interpreting jaxprs, and flattening one into a list of equations that can be run in parts."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
from jax.extend.core import DebugInfo, Jaxpr, JaxprEqn, Literal, Var, primitives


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
    """The equation's results, as JAX itself computes them."""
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
    """Whether it is wanted, or is a `jit` call with such an equation inside."""
    inside = equation.params["jaxpr"].eqns if equation.primitive is primitives.jit_p else ()
    return is_wanted(equation) or any(contains(inner, is_wanted) for inner in inside)


def inlined(traced: Any, should_open: Callable[[JaxprEqn], bool]) -> FlatJaxpr:
    """A closed jaxpr's equations, with the bodies of the chosen `jit` calls in their place."""
    constants: dict[Var, Any] = {}
    equations: list[JaxprEqn] = []

    def add(closed: Any, arguments: Sequence[Any]) -> list[Any]:
        # A body may be called twice, so each call gets variables of its own.
        names = dict(zip(closed.jaxpr.invars, arguments, strict=True))

        def old(atoms: Sequence[Any]) -> list[Any]:
            return [atom if isinstance(atom, Literal) else names[atom] for atom in atoms]

        def new(defined: Sequence[Var]) -> list[Var]:
            names.update((variable, Var(variable.aval)) for variable in defined)
            return old(defined)

        constants.update(zip(new(closed.jaxpr.constvars), closed.consts, strict=True))
        for equation in closed.jaxpr.eqns:
            given, defined = old(equation.invars), equation.outvars
            if equation.primitive is primitives.jit_p and should_open(equation):
                names.update(zip(defined, add(equation.params["jaxpr"], given), strict=True))
            else:
                equations.append(equation.replace(invars=given, outvars=new(defined)))
        return old(closed.jaxpr.outvars)

    inputs = list(traced.jaxpr.invars)
    return FlatJaxpr(inputs, constants, equations, add(traced, inputs))


def free_variables(equations: Sequence[JaxprEqn], outputs: Sequence[Any]) -> list[Var]:
    """What the equations and `outputs` use, and the equations do not define."""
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
