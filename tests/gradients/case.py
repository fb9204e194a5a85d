"""A case of the shared gradient test, and the check that it must pass."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from arraygfx._compiling.options import compiler_options


class Case(NamedTuple):
    function: Callable
    at: list
    step: float
    within: float
    smooth: Callable | None = None  # what differences are taken of, if not `function`


def smooth_weights(shape):
    """Weights that vary slowly along every axis, so that errors do not hide by cancelling."""
    rng = np.random.default_rng(1)
    axes = np.meshgrid(*(np.linspace(0, 1, n) for n in shape), indexing="ij")
    return jnp.asarray(0.5 + np.sin(sum(rng.uniform(2, 5) * axis for axis in axes)))


def check(case):
    function, at, step, within, smooth = case
    x, basis = jnp.array(at, float), jnp.eye(len(at))
    weights = smooth_weights(jax.eval_shape(function, x).shape)

    def loss(x):
        return (function(x) * weights).sum()

    backward = jax.jit(jax.vmap(jax.grad(loss)))(jnp.stack([x + step, x]))[1]
    forward = jax.jit(jax.vmap(lambda v: jax.jvp(loss, (x,), (v,))[1]))(basis)
    # A supersampled render runs for longer than it takes to optimize.
    options = compiler_options(jax.default_backend()) if smooth else None
    reference = jax.jit(smooth or function, compiler_options=options)
    differences = np.array(
        [
            ((reference(x + step * v) - reference(x - step * v)) * weights).sum() / (2 * step)
            for v in basis
        ]
    )

    size = np.linalg.norm(differences)
    assert np.abs(differences).min() > 1e-5 * size, "every number must matter"
    assert np.linalg.norm(backward - forward) < 1e-4 * size
    assert np.linalg.norm(backward - differences) < within * size
    # Each number too, or a large one could hide a wrong small one.
    np.testing.assert_allclose(
        backward, differences, rtol=2 * within, atol=within * np.median(np.abs(differences))
    )
