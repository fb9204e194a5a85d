import subprocess
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import arraygfx as ag
from arraygfx import raster, sdf


def fit(*args, **options):
    return ag.fit(*args, progress=False, **options)


def bowl(params):
    return sum(((x - 1) ** 2).sum() for x in jax.tree.leaves(params))


def test_a_shape_converges_and_its_loss_is_traced_once():
    traces = []

    def loss(shape):
        traces.append(shape)
        return (shape.radius - 1.5) ** 2

    result = fit(loss, sdf.sphere(1), steps=300)
    assert result.params.radius == pytest.approx(1.5, abs=1e-3)
    assert (result.losses.shape, result.losses[0], result.stopped) == ((300,), 0.25, None)
    assert len(traces) == 1


def test_only_floats_move():
    net = eqx.nn.MLP(2, "scalar", 8, 1, key=jax.random.key(0))
    params = {"net": net, "bias": 0.0, "name": "a", "count": jnp.array(3)}
    result = fit(lambda p: (p["net"](jnp.ones(2)) + p["bias"] - 2) ** 2, params, steps=200)
    assert result.losses[-1] < 1e-4
    assert result.params["bias"] > 0
    assert (result.params["name"], result.params["count"]) == ("a", 3)


@pytest.mark.parametrize(
    "rates", [(0, {"a": 1, "b": 2}), lambda path: {"[1]['a']": 1, "[1]['b']": 2}.get(path, 0)]
)
def test_rates_scale_and_freeze(rates):
    params = ([0.0, 0.0], {"a": 0.0, "b": 0.0})
    result = fit(bowl, params, steps=1, optimizer=optax.sgd(0.1), rates=rates)
    np.testing.assert_allclose(jax.tree.leaves(result.params), [0, 0, 0.2, 0.4], rtol=1e-6)


def test_key_paths_name_a_pictures_fields():
    picture = raster.fill(raster.rect(2, 2, 3, 3), "gray")
    moved = fit(bowl, picture, steps=2, rates=lambda path: path == ".paint").params
    np.testing.assert_array_equal(moved.path.points, picture.path.points)
    assert moved.paint[0] > picture.paint[0]


def test_projection_follows_each_step_and_the_callback_sees_it():
    seen = []
    options = {"project": lambda x: jnp.minimum(x, 0.03), "callback": lambda *a: seen.append(a)}
    result = fit(bowl, 0.0, steps=10, every=5, **options)
    assert [(step, loss) for step, _, loss in seen] == [(i, result.losses[i - 1]) for i in (5, 10)]
    assert seen[0][1] == result.params == pytest.approx(0.03)


def test_resuming_equals_one_longer_run_with_a_new_key_each_step():
    def loss(x, key):
        return (x - jax.random.normal(key)) ** 2

    whole = fit(loss, 0.0, steps=10, key=1)
    parts = fit(loss, fit(loss, 0.0, steps=4, key=1), steps=6, key=jax.random.key(1))
    np.testing.assert_array_equal(parts.losses, whole.losses)
    assert parts.params == whole.params
    assert whole.losses.std() > 0.1


def test_resuming_with_another_optimizer_starts_its_state_afresh():
    result = fit(bowl, fit(bowl, 0.0, steps=2), steps=1, optimizer=optax.sgd(0.5))
    assert (len(result.losses), result.params) == (3, pytest.approx(1))


@pytest.mark.parametrize("params", [0.0, [0.0] * 6], ids=["one leaf", "packed"])
def test_resuming_takes_a_new_injected_rate_and_keeps_the_momentum(params):
    def sgd(rate):
        return optax.chain(optax.inject_hyperparams(optax.sgd)(rate, 0.5))

    def slope(params):
        return -sum(jax.tree.leaves(params))

    first = fit(slope, params, steps=1, optimizer=sgd(1.0))
    second = fit(slope, first, steps=1, optimizer=sgd(0.01))
    np.testing.assert_allclose(second.params, 1 + 0.01 * 1.5)
    # A rate that is set in the state, as optax allows, holds while the optimizer is the same.
    second.state[0].hyperparams["learning_rate"] = jnp.float32(2)
    third = fit(slope, second, steps=1, optimizer=sgd(0.01))
    np.testing.assert_allclose(third.params, 1.015 + 2 * 1.75)


def test_gradients_accumulate_over_steps_and_across_a_resumption():
    options = {"optimizer": optax.MultiSteps(optax.sgd(0.25), 3)}
    result = fit(bowl, fit(bowl, 0.0, steps=2, **options), steps=4, **options)
    assert (result.params, list(result.losses)) == (0.75, [1, 1, 1, 0.25, 0.25, 0.25])


@pytest.mark.parametrize("rates", [1, [1, 30, 0]])
def test_lbfgs_descends_rosenbrocks_valley_and_stays_at_the_bottom(rates):
    def valley(p):
        return (1 - p[0]) ** 2 + 100 * (p[1] - p[0] ** 2) ** 2

    result = fit(valley, [-1.2, 1.0, 2.0], steps=80, optimizer=optax.lbfgs(), rates=rates)
    np.testing.assert_allclose(result.params, [1, 1, 2], atol=1e-4)
    assert result.stopped is None and (np.diff(result.losses) < 1e-9).all()


def test_an_optimizer_is_given_the_loss_and_its_step_is_still_scaled():
    # Polyak's step is the loss over the gradient: a half, from 0.
    assert fit(bowl, 0.0, steps=1, optimizer=optax.polyak_sgd(), rates=0.5).params == 0.25


@pytest.mark.parametrize("optimizer", [optax.sgd(0.25), optax.lbfgs()], ids=["sgd", "lbfgs"])
def test_a_complex_number_descends(optimizer):
    result = fit(lambda z: abs(z - 1 - 2j) ** 2, jnp.complex64(0), steps=15, optimizer=optimizer)
    assert result.params == pytest.approx(1 + 2j, abs=1e-3)


def test_ctrl_c_returns_the_work_so_far():
    def interrupt(*_):
        raise KeyboardInterrupt

    result = fit(bowl, 0.0, steps=100, callback=interrupt, every=3)
    assert (result.stopped, len(result.losses)) == ("interrupted", 3)
    assert result.params == fit(bowl, 0.0, steps=3).params


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda x: jnp.where(x > 2.5, jnp.nan, -x), "step 3, where the loss is nan"),
        (lambda x: jnp.where(x > 9, jnp.sqrt(2.5 - x), -x), "step 3, where the gradient"),
    ],
)
def test_nan_hands_back_the_last_good_parameters(loss, message):
    with pytest.warns(RuntimeWarning, match=message):
        result = fit(loss, 0.0, steps=10, optimizer=optax.sgd(1.0))
    assert (result.params, result.stopped, list(result.losses)) == (2, "not finite", [0, -1])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"loss": lambda p: p[0]}, ValueError, r"loss must return a scalar.*\(2,\)"),
        ({"loss": lambda p: None}, ValueError, "loss must return a scalar"),
        ({"loss": None}, TypeError, "loss must be callable"),
        ({"steps": -1}, ValueError, "steps"),
        ({"optimizer": optax.adam}, TypeError, "optimizer"),
        ({"rates": [1, 1]}, ValueError, "rates must be a pytree prefix"),
        ({"rates": -1}, ValueError, "rates"),
        ({"rates": 0}, ValueError, "none to fit"),
        ({"project": lambda p: None}, ValueError, "project"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        fit(**{"loss": bowl, "params": [jnp.zeros(2)], "steps": 1} | options)


def test_the_bar_shows_the_loss(capsys):
    ag.fit(bowl, 0.0, steps=2)
    assert "loss=" in capsys.readouterr().err


def test_importing_leaves_the_slow_packages_alone():
    code = (
        "import sys; from arraygfx import *; assert not {'optax', 'tqdm', 'torch'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
