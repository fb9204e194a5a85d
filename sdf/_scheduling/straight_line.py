"""A field as a straight line of operations on scalars, which is what a GPU kernel can hold."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn
from jaxtyping import Array

from arraygfx._jax.jaxprs import bind, interpret
from arraygfx._jax.staging import array_spec
from arraygfx._jax.unroll import ELEMENTWISE, unrolled

# Loops are written out, and a kernel much longer than this takes minutes to compile.
_LONGEST = 10_000
_NO_OPERATION = "arraygfx_fusion_barrier", "stop_gradient", "copy"


class _Varying(NamedTuple):
    """A value that depends on the point: an input, such as x, or the result of a line."""

    place: int


class _Number(NamedTuple):
    place: int


class _Line(NamedTuple):
    equation: JaxprEqn
    operands: list[_Varying | _Number]


class Program(NamedTuple):
    numbers: list[Array]  # all that does not depend on the point, already worked out
    lines: list[_Line]
    result: _Varying | _Number

    def at(self, numbers: Sequence[Array], *point: Array) -> Array:
        """The field at points, given each of `numbers` once for every point."""
        values = list(point)

        def read(operand: _Varying | _Number) -> Array:
            return (values if isinstance(operand, _Varying) else numbers)[operand.place]

        for equation, operands in self.lines:
            given = list(map(read, operands))
            values += (
                [_root(*given)] if equation.primitive.name == "sqrt" else bind(equation, *given)
            )
        return read(self.result)


def _root(x: Array) -> Array:
    """The square root as a GPU does it. Mosaic has no other before JAX 0.12."""
    return jnp.where((x == 0) | (x == jnp.inf), x, x * jax.lax.rsqrt(x))


def program_of(field: Callable[..., Array], inputs: int) -> Program:
    """Raises NotImplementedError if `field` looks things up by its inputs, or is very long."""
    numbers: list[Array] = []
    lines: list[_Line] = []

    def operand(value: Any, aval: Any) -> _Varying | _Number:
        if isinstance(value, _Varying):
            return value
        numbers.append(jnp.asarray(value, aval.dtype))
        return _Number(len(numbers) - 1)

    def apply(equation: Any, *values: Any) -> Sequence[Any]:
        name, params = equation.primitive.name, equation.params
        if not any(isinstance(value, _Varying) for value in values):
            return bind(equation, *values)
        if name in _NO_OPERATION:
            return values
        if name in ("jit", "custom_jvp_call"):
            return interpret(params.get("jaxpr") or params["call_jaxpr"], values, apply)
        if name == "scan" and not params["reverse"]:
            return written_out(equation, values)
        if name not in ELEMENTWISE or equation.outvars[0].aval.shape:
            raise NotImplementedError(
                f"a kernel holds only scalar arithmetic, and a field has {name}"
            )
        if len(lines) > _LONGEST:
            raise NotImplementedError(f"a kernel holds a field of up to {_LONGEST} operations")
        lines.append(_Line(equation, list(map(operand, values, (x.aval for x in equation.invars)))))
        return [_Varying(len(lines) + inputs - 1)]

    def written_out(scan: Any, values: Sequence[Any]) -> Sequence[Any]:
        body, carried = scan.params["jaxpr"], len(scan.outvars)
        sliced = [x.aval.shape != y.shape for x, y in zip(scan.invars, body.in_avals, strict=True)]
        if any(x.aval.shape != y.shape for x, y in zip(scan.outvars, body.out_avals, strict=True)):
            raise NotImplementedError("a kernel holds no field whose loop makes arrays")
        given, rows = values[: sliced.count(False)], list(itertools.compress(values, sliced))
        fixed, carry = given[:-carried], given[-carried:]
        for i in range(scan.params["length"]):
            carry = interpret(body, [*fixed, *carry, *(row[i] for row in rows)], apply)
        return carry

    traced = jax.make_jaxpr(functools.partial(unrolled, field))(*[array_spec()] * inputs)
    (result,) = interpret(traced, [_Varying(place) for place in range(inputs)], apply)
    return Program(numbers, lines, operand(result, traced.out_avals[0]))
