"""What a fit needs of an optax optimizer: one step, and a state that can be resumed."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PyTree

from arraygfx._base.arguments import check_type
from arraygfx._base.jax_state import standard_promotion
from arraygfx._fitting.packing import Packing

# Adam moves a leaf by about its rate each step, and colours and 3D sizes are of order 1.
_DEFAULT_RATE = 1e-2

_INJECTED = optax.InjectHyperparamsState, optax.InjectStatefulHyperparamsState


def as_optimizer(optimizer: Any) -> optax.GradientTransformationExtraArgs:
    """`optimizer`, in the form whose update ignores the keywords that it does not need."""
    if optimizer is None:
        optimizer = optax.adam(_DEFAULT_RATE)
    if isinstance(optimizer, optax.MultiSteps):
        return optax.GradientTransformationExtraArgs(optimizer.init, optimizer.update)
    check_type(optimizer, "optimizer", optax.GradientTransformation, "such as optax.adam(0.01)")
    return optax.with_extra_args_support(optimizer)


class _LineSearchError(Exception):
    """Raised when the optimizer evaluates the loss itself, which reveals a line search."""


@standard_promotion()
def apply_step(
    optimizer: optax.GradientTransformationExtraArgs,
    state: PyTree,
    objective: Callable[[list[Array]], Float[Array, ""]],
    free: list[Array],
    value: Float[Array, ""],
    gradient: list[Array],
    rates: list[Any],
    packing: Packing,
) -> tuple[list[Array], PyTree]:
    """The next parameters and state. Each leaf's update is the optimizer's, times its rate."""
    # For a complex number, JAX's gradient is the conjugate of the direction of ascent.
    gradient = list(map(jnp.conj, gradient))

    def update(grads: list[Array], values: list[Array], value_fn: Any) -> tuple[PyTree, PyTree]:
        grad, params = packing.for_optimizer(grads), packing.for_optimizer(values)
        return optimizer.update(grad, state, params, value=value, grad=grad, value_fn=value_fn)

    def scaled(arrays: PyTree) -> list[Array]:
        return [rate * x for rate, x in zip(rates, jax.tree.leaves(arrays), strict=True)]

    def refuse(params: PyTree) -> None:
        raise _LineSearchError

    try:
        updates, state = update(gradient, free, refuse)
    except _LineSearchError:
        # A line search must try the actual step, so it sees each leaf in units of its rate.
        in_units = [x / rate for x, rate in zip(free, rates, strict=True)]
        updates, state = update(scaled(gradient), in_units, lambda x: objective(scaled(x)))
    changes = zip(free, scaled(updates), strict=True)
    return [(x + change).astype(x.dtype) for x, change in changes], state


def hyperparams(state: PyTree) -> tuple[Any, ...]:
    """The numbers that `optax.inject_hyperparams` keeps in `state`."""
    found: list[Any] = []
    _map_hyperparams(found.append, state)
    return tuple(found)


def with_new_hyperparams(state: PyTree, before: Sequence[Any], now: Sequence[Any]) -> PyTree:
    """`state`, with each hyperparameter whose initial value differs between `before` and `now`.

    The others stay as they are, since optax lets the user edit them in the state.
    """
    pairs = zip(before or [None] * len(now), now, strict=True)

    def latest(kept: Any) -> Any:
        old, new = next(pairs)
        return kept if np.array_equal(old, new) else new

    return _map_hyperparams(latest, state)


def _map_hyperparams(function: Callable[[Any], Any], state: PyTree) -> PyTree:
    def mapped(node: Any) -> Any:
        if not isinstance(node, _INJECTED):
            return node
        return node._replace(
            hyperparams=jax.tree.map(function, node.hyperparams),
            inner_state=_map_hyperparams(function, node.inner_state),
        )

    return jax.tree.map(mapped, state, is_leaf=lambda node: isinstance(node, _INJECTED))
