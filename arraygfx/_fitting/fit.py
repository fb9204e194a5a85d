"""Gradient descent on any pytree: a thin loop over optax."""

import contextlib
import dataclasses
import functools
import math
import numbers
import warnings
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PyTree

from arraygfx._base import notebook_hook
from arraygfx._base.arguments import check_callable, count, leaf
from arraygfx._base.registry import stored_as
from arraygfx._core.displayed import summary
from arraygfx._fitting.packing import Packing
from arraygfx._fitting.piecewise import piecewise


@stored_as("fit")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The result of `fit`. Pass it to `fit` as `params` to resume.

    A notebook displays it as its loss curve and its picture.
    """

    params: PyTree
    losses: Float[np.ndarray, " steps"]  # the loss before each step, earlier runs included
    stopped: str | None = None  # why it ended early: "interrupted" or "not finite"
    state: PyTree = dataclasses.field(default=None, repr=False)  # the optimizer's
    _panels: tuple[bytes | str, ...] = ()  # what `picture` showed at the end
    _hyperparams: tuple[Any, ...] = ()  # the optimizer's initial hyperparameters

    def __repr__(self) -> str:
        loss = f", loss={self.losses[-1]:.4g}" if len(self.losses) else ""
        stopped = f", stopped={self.stopped!r}" if self.stopped else ""
        return f"Fit(steps={len(self.losses)}{loss}{stopped}, params={summary(self.params)})"

    def _repr_html_(self) -> str:
        views = notebook_hook.views()
        return views.result_html(self.params, self.losses.tolist(), self.stopped, self._panels)


@dataclasses.dataclass(frozen=True)
class OnHost:
    """A `project` that runs outside `jit`, as `function(steps_done, params)`."""

    function: Callable[[int, PyTree], PyTree]


def fit(
    loss: Callable[..., Float[Array, ""]],
    params: PyTree | Fit,
    *,
    steps: int,
    optimizer: Any = None,
    rates: PyTree | Callable[[str], float] = 1,
    project: Callable[[PyTree], PyTree] | OnHost | None = None,
    key: Array | int | None = None,
    callback: Callable[[int, PyTree, float], Any] | None = None,
    every: int = 1,
    picture: Callable[[PyTree], Any] | None = None,
    progress: bool = True,
) -> Fit:
    """Minimize `loss(params)` over the floats in `params`. Its other leaves stay as they are.

    Ctrl-C returns the work so far. A loss or gradient that is not finite ends the fit with a
    warning, and returns the last parameters at which both were.

    Args:
        params: any pytree, or an earlier result, to resume its history and optimizer state.
            A result does not hold the options below, so give them again.
        optimizer: any of optax's, line searches included. By default `optax.adam(0.01)`.
        rates: what each leaf's step is multiplied by; 0 freezes the leaf. A pytree prefix of
            `params`, or a function of a leaf's key path as a string, such as `".path.points"`.
        project: maps the parameters to allowed ones after each step. It runs under `jit`.
        key: a key or a seed. The call is then `loss(params, key)`, with a new key each step.
        callback: `callback(steps_done, params, loss)`, after each `every` steps.
        picture: in a notebook, `picture(params)` is shown beside the loss curve, a few times a
            second at most. It returns what `show` takes, and is not called anywhere else.
        progress: show the fit as it runs: in a notebook its curve and picture, and elsewhere a
            bar on standard error.
    """
    from tqdm import tqdm  # slow to import, as optax is, and only a fit needs them

    from arraygfx._fitting import optimizers

    steps, every = count(steps, "steps", least=0), count(every, "every")
    check_callable(loss, "loss")
    on_host, project = (project, None) if isinstance(project, OnHost) else (None, project)
    for name, function in {"project": project, "callback": callback, "picture": picture}.items():
        if function is not None:
            check_callable(function, name)
    optimizer = optimizers.as_optimizer(optimizer)
    key = jax.random.key(int(key)) if isinstance(key, numbers.Integral) else key

    start = params if isinstance(params, Fit) else Fit(params, np.zeros(0))
    params = jax.tree.map(_as_parameter, start.params)
    rates = _leaf_rates(rates, params)
    is_free = jax.tree.map(lambda x, rate: eqx.is_inexact_array(x) and rate > 0, params, rates)
    free, fixed = eqx.partition(params, is_free)
    if not jax.tree.leaves(free):
        raise ValueError("params must hold a float that is not frozen, but there is none to fit")
    packing = Packing(free, optimizer)
    free = jax.tree.map(jnp.asarray, packing.pack(free))
    state = optimizer.init(packing.for_optimizer(free))
    hyperparams = optimizers.hyperparams(state)
    if start.state is not None and _structure_and_shapes(start.state) == _structure_and_shapes(
        packing.unpack_state(state)
    ):
        state = packing.pack_state(start.state, like=state)
        state = optimizers.with_new_hyperparams(state, start._hyperparams, hyperparams)
    rates = packing.pack(eqx.filter(rates, is_free))
    advance = _step_function(loss, optimizer, packing, rates, fixed, is_free, project)

    def unpacked(free: list[Array]) -> PyTree:
        return eqx.combine(packing.unpack(free), fixed)

    losses, stopped = start.losses.tolist(), None
    # One tuple, so that Ctrl-C cannot land between changes to its parts.
    current = last_good = free, state, len(losses)
    end, monitor = len(losses) + steps, None
    if notebook_hook.in_notebook():
        monitor = notebook_hook.views().Monitor(picture, unpacked(free), end, is_live=progress)
    try:
        with tqdm(range(len(losses), end), disable=not progress or monitor is not None) as bar:
            for step in bar:
                if monitor is not None and monitor.is_due:
                    monitor.update(unpacked(current[0]), losses)
                free, state, value, finite = advance(*current[:2], key, np.uint32(step))
                if not finite:
                    current, stopped = last_good, "not finite"
                    _warn_not_finite(step, float(value))
                    break
                if on_host is not None:
                    allowed = on_host.function(step + 1, unpacked(free))
                    free = jax.device_put(packing.pack(eqx.filter(allowed, is_free)))
                losses.append(float(value))
                last_good, current = current, (free, state, step + 1)
                bar.set_postfix_str(f"loss={losses[-1]:.4g}", refresh=False)
                if callback is not None and (step + 1) % every == 0:
                    callback(step + 1, unpacked(free), losses[-1])
    except KeyboardInterrupt:
        stopped = "interrupted"
    except (ValueError, jax.errors.JaxRuntimeError) as error:
        # Ctrl-C in a host callback, such as that of `threaded_map`, arrives as one of these.
        if "\nKeyboardInterrupt" not in str(error):
            raise
        stopped = "interrupted"
    free, state, done = current
    params, losses = unpacked(free), losses[:done]
    panels: tuple[bytes | str, ...] = ()
    if monitor is not None:
        with contextlib.suppress(KeyboardInterrupt):  # which must not lose the work here either
            panels = monitor.update(params, losses, stopped)
    return Fit(params, np.array(losses), stopped, packing.unpack_state(state), panels, hyperparams)


def _step_function(
    loss: Callable[..., Any],
    optimizer: Any,
    packing: Packing,
    rates: list[Any],
    fixed: PyTree,
    is_free: PyTree,
    project: Any,
) -> Callable[..., Any]:
    """The compiled function that takes one step, on the packed arrays."""
    from arraygfx._fitting.optimizers import apply_step  # as in `fit`

    fixed = jax.tree.map(lambda x: jnp.asarray(x) if eqx.is_array(x) else x, fixed)

    def scalar_loss(keys: tuple[Array, ...], free: PyTree) -> Float[Array, ""]:
        value = loss(eqx.combine(free, fixed), *keys)
        if not eqx.is_array_like(value) or jnp.shape(value):
            got = f"shape {jnp.shape(value)}" if eqx.is_array(value) else type(value).__name__
            raise ValueError(f"loss must return a scalar, such as a mean, got {got}")
        return value

    def apply_projection(free: PyTree) -> list[Array]:
        params = eqx.combine(free, fixed)
        projected = project(params)
        if _structure_and_shapes(projected) != _structure_and_shapes(params):
            raise ValueError("project must return the structure and shapes of params")
        return packing.pack(eqx.filter(projected, is_free), jnp)

    @piecewise
    def advance(
        free: list[Array], state: PyTree, key: Array | None, step: Array
    ) -> tuple[list[Array], PyTree, Float[Array, ""], Bool[Array, ""]]:
        keys = () if key is None else (jax.random.fold_in(key, step),)
        objective = functools.partial(packing.apply, functools.partial(scalar_loss, keys))
        value, gradient = jax.value_and_grad(objective)(free)
        free, state = apply_step(optimizer, state, objective, free, value, gradient, rates, packing)
        if project is not None:
            free = packing.apply(apply_projection, free)
        finite = [jnp.isfinite(x).all() for x in (value, *gradient)]
        return free, state, value, jnp.stack(finite).all()

    return advance


def _as_parameter(value: Any) -> Any:
    if isinstance(value, float):
        return leaf(value, "params")
    # Drop any weak type. The first step would drop it, and the second would compile again.
    if eqx.is_inexact_array(value):
        return jnp.asarray(value, jax.dtypes.canonicalize_dtype(value.dtype))
    return value


def _leaf_rates(rates: Any, params: PyTree) -> PyTree:
    """A number for each leaf of `params`."""
    # A prefix can be callable too, as a shape is.
    if callable(rates) and jax.tree_util.all_leaves([rates]):
        keystr = jax.tree_util.keystr
        return jax.tree.map_with_path(lambda path, _: _rate(rates(keystr(path))), params)
    try:
        spread = jax.tree.map(lambda r, part: jax.tree.map(lambda _: r, part), rates, params)
    except ValueError as error:
        raise ValueError(f"rates must be a pytree prefix of params: {error}") from None
    return jax.tree.map(lambda x, r: _rate(r) if eqx.is_inexact_array(x) else 0.0, params, spread)


def _rate(value: Any) -> float:
    if not eqx.is_array_like(value) or np.ndim(value) or not 0 <= value < math.inf:
        raise ValueError(f"rates must give each leaf one number from 0 up, got {value!r:.80}")
    return float(value)


def _structure_and_shapes(tree: PyTree) -> Any:
    leaves, structure = jax.tree.flatten(tree)
    return structure, [np.shape(x) for x in leaves]


def _warn_not_finite(step: int, value: float) -> None:
    what = "the gradient is not finite" if math.isfinite(value) else f"the loss is {value}"
    message = f"fit stopped at step {step}, where {what}; returning the last good parameters"
    warnings.warn(message, RuntimeWarning, stacklevel=3)
