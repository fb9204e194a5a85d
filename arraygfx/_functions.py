"""Users' functions, and the parameters that come beside them."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.extend.core import Jaxpr
from jaxtyping import Array

from arraygfx._arguments import leaf

Function = Callable[..., Any]


class Static(eqx.Module):
    """A parameter that is no array, kept out of the leaves so that plain `jit` and `grad` work."""

    value: Any = eqx.field(static=True)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        # So that a network taken back out of a scene still runs.
        return self.value(*arguments, **options)


def with_parameters(
    function: Function, params: tuple[Any, ...]
) -> tuple[Function, tuple[Any, ...]]:
    """A function that holds no arrays, and parameters whose every leaf is one."""
    if not callable(function):
        raise TypeError(f"function must be callable, got {type(function).__name__}")
    if any(map(eqx.is_array, jax.tree.leaves(function))):  # a network, given as the function
        function, params = call_first, (function, *params)

    def as_parameter(value: Any) -> Any:
        if isinstance(value, float) or eqx.is_inexact_array(value):
            return leaf(value, "params")
        return value if eqx.is_array(value) else Static(value)

    return function, jax.tree.map(as_parameter, params)


def call_first(point: Array, function: Function, *params: Any) -> Any:
    return function(point, *params)


def called(function: Function, point: Array, params: tuple[Any, ...]) -> Any:
    given = jax.tree.map(
        lambda x: x.value if isinstance(x, Static) else x,
        params,
        is_leaf=lambda x: isinstance(x, Static),
    )
    return function(point, *given)


def unclosed(function: Function, *like: Any) -> tuple[Function, tuple[Array, ...]]:
    """`function`, taking the arrays that it closes over as last arguments; and those arrays.

    A renderer can then give them gradients.
    """
    traced = jax.make_jaxpr(function)(*like)
    return _Traced(traced.jaxpr), tuple(map(jnp.asarray, traced.consts))


class _Traced:
    def __init__(self, jaxpr: Jaxpr) -> None:
        self.jaxpr = jaxpr

    def __call__(self, *arrays: Array) -> Any:
        given = len(self.jaxpr.invars)
        results = jax.core.eval_jaxpr(self.jaxpr, arrays[given:], *arrays[:given])
        return results[0] if len(results) == 1 else tuple(results)
