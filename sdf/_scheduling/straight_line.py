"""Turns a field into straight-line scalar code, which is what a GPU kernel can run."""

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

# Loops are fully unrolled, and a kernel much longer than this takes minutes to compile.
_LONGEST = 10_000
_NO_OPERATION = "arraygfx_fusion_barrier", "stop_gradient", "copy"


class _Varying(NamedTuple):
    """A value that depends on the point: an input, such as x, or the result of a line."""

    place: int


class _Constant(NamedTuple):
    place: int


class _Line(NamedTuple):
    equation: JaxprEqn
    operands: list[_Varying | _Constant]


class StraightLine(NamedTuple):
    numbers: list[Array]  # the values that do not depend on the point, precomputed
    lines: list[_Line]
    result: _Varying | _Constant

    def at(self, numbers: Sequence[Array], *point: Array) -> Array:
        """The field at points, with each of `numbers` broadcast to all of them."""
        values = list(point)

        def read(operand: _Varying | _Constant) -> Array:
            return (values if isinstance(operand, _Varying) else numbers)[operand.place]

        for equation, operands in self.lines:
            given, own = list(map(read, operands)), _REPLACED.get(equation.primitive.name)
            values += [own(*given)] if own else bind(equation, *given)
        return read(self.result)


def _root(x: Array) -> Array:
    """A square root by way of `rsqrt`, as a GPU does it. Mosaic has no other before JAX 0.12."""
    return jnp.where((x == 0) | (x == jnp.inf), x, x * jax.lax.rsqrt(x))


def signed_select(which: Array, *cases: Array) -> Array:
    """`lax.select_n`, in which integers pass as the floats with their bits.

    If a case is the same in every thread, Mosaic gives the result the signedness of `which`, and
    so reads -1 as 2**32 - 1. Its interpreter does not.
    """
    if cases[0].dtype != jnp.int32:
        return jax.lax.select_n(which, *cases)
    floats = (jax.lax.bitcast_convert_type(case, jnp.float32) for case in cases)
    return jax.lax.bitcast_convert_type(jax.lax.select_n(which, *floats), jnp.int32)


_REPLACED: dict[str, Callable[..., Array]] = {"sqrt": _root, "select_n": signed_select}


def straight_line_of(field: Callable[..., Array], inputs: int) -> StraightLine:
    """Raises NotImplementedError if `field` indexes arrays by its inputs, or is very long."""
    numbers: list[Array] = []
    lines: list[_Line] = []

    def operand(value: Any, aval: Any) -> _Varying | _Constant:
        if isinstance(value, _Varying):
            return value
        numbers.append(jnp.asarray(value, aval.dtype))
        return _Constant(len(numbers) - 1)

    def apply(equation: Any, *values: Any) -> Sequence[Any]:
        name, params = equation.primitive.name, equation.params
        if not any(isinstance(value, _Varying) for value in values):
            return bind(equation, *values)
        if name in _NO_OPERATION:
            return values
        if name in ("jit", "custom_jvp_call"):
            return interpret(params.get("jaxpr") or params["call_jaxpr"], values, apply)
        if name == "scan" and not params["reverse"]:
            return unroll_scan(equation, values)
        if name not in ELEMENTWISE or equation.outvars[0].aval.shape:
            raise NotImplementedError(
                f"a kernel holds only scalar arithmetic, and a field has {name}"
            )
        if len(lines) > _LONGEST:
            raise NotImplementedError(f"a kernel holds a field of up to {_LONGEST} operations")
        lines.append(_Line(equation, list(map(operand, values, (x.aval for x in equation.invars)))))
        return [_Varying(len(lines) + inputs - 1)]

    def unroll_scan(scan: Any, values: Sequence[Any]) -> Sequence[Any]:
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
    return StraightLine(numbers, lines, operand(result, traced.out_avals[0]))
