"""Fits and their kin compile only the code around a program, and the same code for any leaves."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import arraygfx as ag
from arraygfx import raster
from arraygfx._compiling.programs import opaque_calls, program
from arraygfx._fitting.gathering import on_pieces, pieces
from arraygfx._fitting.packing import Packed, Packing
from arraygfx._fitting.piecewise import piecewise

X = np.array([0.5, 1.0, 2.0], np.float32)


@pytest.fixture
def renderer():
    """A program that counts how often it is traced."""

    def draw(table):
        draw.traces += 1
        return jnp.sin(table) * table.sum()

    draw.traces = 0
    return program(draw)


FUNCTIONS = {
    "chained": lambda f, x: f(f(2 * x) + x) * x,
    "side by side": lambda f, x: [f(x), f(-x) + f(X), x, 3.0, "text"],
    "gradient": lambda f, x: jax.value_and_grad(lambda x: (f(x**2) ** 2).sum())(x),
    "inner jit": lambda f, x: (lambda g: g(g(x)))(jax.jit(lambda x: f(x + X))),
    "vmap": lambda f, x: jax.grad(lambda x: jax.vmap(f)(jnp.stack([x, -x]) + 1).sum())(x),
    "scan": lambda f, x: f(jax.lax.fori_loop(0, 2, lambda _, x: f(x), x)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_in_pieces_is_the_function(renderer, name):
    found = piecewise(lambda x: FUNCTIONS[name](renderer, x))(X)
    expected = FUNCTIONS[name](renderer.__wrapped__, X)
    for a, b in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        assert a == b if isinstance(a, str) else np.allclose(a, b, rtol=1e-4, atol=1e-5)


def test_effects_happen_at_each_call(renderer):
    seen = []
    call = piecewise(lambda x: jax.debug.callback(seen.append, renderer(x)))
    call(X), call(X)
    jax.effects_barrier()
    assert len(seen) == 2


def padded(leaves):
    flat = [jnp.ravel(leaf) for leaf in jax.tree.leaves(leaves)]
    return jnp.concatenate([*flat, np.zeros(64 - sum(map(len, flat)), np.float32)])


def test_a_new_stage_of_a_fit_traces_and_compiles_no_program(renderer, new_programs):
    def stage(count):
        loss = jax.jit(lambda leaves: ((renderer(padded(leaves)) - 1) ** 2).mean())
        return ag.fit(loss, [X / 9] * count, steps=3, progress=False).losses

    stage(2)
    traces = renderer.__wrapped__.traces
    with new_programs() as seen:
        assert (np.diff(stage(7)) < 0).all()
    assert not seen and renderer.__wrapped__.traces == traces


def test_a_picture_of_many_paths_is_packed_by_as_many_operations_as_one_of_few():
    def length(count):
        picture = raster.group(*(raster.fill(raster.rect(i, 0, 2, 3), "red") for i in range(count)))
        packing = Packing(picture, optax.sgd(0.1))
        draw = functools.partial(packing.apply, lambda x: raster.render(x, 8, 8))
        with opaque_calls():
            traced = jax.make_jaxpr(draw)(packing.pack(picture))
        return sum(len(equation.invars) for equation in traced.eqns)

    assert length(40) == length(3)


def test_pytorch_shares_the_programs_of_a_plain_gradient(renderer, new_programs):
    torch = pytest.importorskip("torch")
    expected = jax.grad(lambda x: renderer(2 * x).sum())(X)
    x = torch.tensor(X, requires_grad=True)
    with new_programs() as first:
        jax.vjp(renderer, X)[1](X)
        ag.to_torch(lambda x: renderer(2 * x))(x).sum().backward()
    assert not first and renderer.__wrapped__.traces == 1
    np.testing.assert_allclose(x.grad, expected, rtol=1e-5)


def test_moving_many_leaves_takes_as_many_operations_as_moving_few():
    def tables(leaves):
        rows = jnp.stack([jnp.concatenate([x.T[1:].reshape(-1), X]) for x in leaves])
        return rows**2, jnp.broadcast_to(leaves[1][0, 1], (2,)), leaves[0]

    def lengths(count):
        shapes, vector = ((2, 3),) * count, jnp.arange(6.0 * count)
        traced = jax.make_jaxpr(lambda x: on_pieces(tables, x, shapes))(vector)
        found = jax.jit(lambda x: jax.core.eval_jaxpr(traced.jaxpr, traced.consts, x))(vector)
        for a, b in zip(found, jax.jit(tables)(pieces(np.asarray(vector), shapes)), strict=True):
            np.testing.assert_array_equal(a, b)
        return len(traced.eqns)

    assert lengths(40) == lengths(3)


def by_path(updates, _):
    return jax.tree.map_with_path(lambda path, x: x * ("b" in str(path[0])), updates)


LEAVES = {"a": [X, 2 * X, np.float32(3)], "b": [np.outer(X, X), -X], "c": np.ones(5000, np.float32)}
OPTIMIZERS = {
    "adam": (optax.adam(optax.cosine_decay_schedule(0.1, 9)), True),
    "momentum": (optax.chain(optax.clip(1), optax.sgd(0.1, 0.9, nesterov=True)), True),
    "norms": (optax.lamb(0.1), False),
    "by rank": (optax.adamw(0.1, mask=lambda x: jax.tree.map(lambda x: x.ndim > 1, x)), False),
    "by prefix": (optax.masked(optax.sgd(0.1), {"a": True, "b": False, "c": True}), False),
    "by path": (optax.stateless(by_path), False),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_leaves_are_packed_only_if_the_optimizer_cannot_tell(name):
    optimizer, is_packed = OPTIMIZERS[name]
    packing = Packing(LEAVES, optimizer)
    assert isinstance(packing.for_optimizer(packing.pack(LEAVES)), Packed) == is_packed


def test_a_packed_fit_resumes_and_projects_as_the_plain_loop_does():
    optimizer, rates = OPTIMIZERS["adam"][0], {"a": 1, "b": 3, "c": 0.5}

    def loss(params):
        return sum((i + 1) * jnp.sin(x).mean() for i, x in enumerate(jax.tree.leaves(params)))

    def project(params):
        return params | {"b": [jnp.maximum(x, 0) for x in params["b"]]}

    @jax.jit
    def step(params, state):
        updates, state = optimizer.update(jax.grad(loss)(params), state)
        updates = {k: optax.tree.scale(rates[k], part) for k, part in updates.items()}
        return project(optax.apply_updates(params, updates)), state

    result, expected = LEAVES, (LEAVES, jax.jit(optimizer.init)(LEAVES))
    options = {"optimizer": optimizer, "rates": rates, "project": project, "progress": False}
    for _ in range(2):
        result, expected = ag.fit(loss, result, steps=2, **options), step(*step(*expected))
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-7),
        (result.params, result.state),
        expected,
    )
