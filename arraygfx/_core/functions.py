"""Splits a user's function into static code and array parameters, which can have gradients."""

from collections.abc import Callable, Hashable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.extend.core import Jaxpr
from jaxtyping import Array

from arraygfx._base.arguments import check_callable, leaf
from arraygfx._base.registry import stored_as

Function = Callable[..., Any]


@stored_as("static")
class Static(eqx.Module):
    """Wraps a non-array parameter so that it is no leaf, and `jax.jit` and `jax.grad` work."""

    value: Any = eqx.field(static=True)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        # So that a network taken back out of a scene still runs.
        return self.value(*arguments, **options)


def with_parameters(
    function: Function, params: tuple[Any, ...]
) -> tuple[Function, tuple[Any, ...]]:
    """Returns a function that holds no arrays, and parameters whose leaves are all arrays."""
    check_callable(function)
    if any(map(eqx.is_array, jax.tree.leaves(function))):  # a network, given as the function
        function, params = call_first, (function, *params)

    def as_parameter(value: Any) -> Any:
        if isinstance(value, float) or eqx.is_inexact_array(value):
            return leaf(value, "params")
        return value if eqx.is_array(value) else Static(value)

    return function, jax.tree.map(as_parameter, params)


@stored_as("call_first")
def call_first(point: Array, function: Function, *params: Any) -> Any:
    return function(point, *params)


def call_with_params(function: Function, point: Array, params: tuple[Any, ...]) -> Any:
    """`function(point, *params)`, with each `Static` unwrapped."""
    leaves, tree = jax.tree.flatten(params, is_leaf=lambda x: isinstance(x, Static))
    given = jax.tree.unflatten(tree, [x.value if isinstance(x, Static) else x for x in leaves])
    # A GPU or TPU otherwise rounds a matrix product's inputs far more than a march's tolerance.
    with jax.default_matmul_precision("highest"):
        return function(point, *given)


def closure_convert(
    function: Function, *like: Any, key: Hashable = None
) -> tuple[Function, tuple[Array, ...]]:
    """Closure conversion: `function` with its captured arrays as last arguments, and those arrays.

    A renderer can then give them gradients. Results with the same `key` compare equal, so `key`
    must determine all that `function` does.
    """
    traced = jax.make_jaxpr(function)(*like)
    return _Traced(traced.jaxpr, key), tuple(map(jnp.asarray, traced.consts))


def bind_parameters(
    function: Function, params: tuple[Any, ...], point: Any, checked: Callable[[Any], Array]
) -> "_Bound":
    """`checked(function(point, *params))` as a pytree, with every array that it uses as a leaf."""
    arrays, tree = jax.tree.flatten(params)

    def flat(point: Array, *arrays: Array) -> Array:
        return checked(call_with_params(function, point, jax.tree.unflatten(tree, arrays)))

    traced, closed_over = closure_convert(flat, point, *arrays, key=(function, tree, checked))
    return _Bound(traced, (*arrays, *closed_over))


class _Bound(eqx.Module):
    function: Function = eqx.field(static=True)
    arrays: tuple[Array, ...]

    def __call__(self, point: Array) -> Array:
        return self.function(point, *self.arrays)


class _Traced:
    def __init__(self, jaxpr: Jaxpr, key: Hashable) -> None:
        types = tuple(variable.aval for variable in (*jaxpr.constvars, *jaxpr.invars))
        self.jaxpr, self.key = jaxpr, object() if key is None else (key, types)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Traced) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __call__(self, *arrays: Array) -> Any:
        given = len(self.jaxpr.invars)
        results = jax.core.eval_jaxpr(self.jaxpr, arrays[given:], *arrays[:given])
        return results[0] if len(results) == 1 else tuple(results)
