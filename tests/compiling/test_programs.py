import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from arraygfx._compiling.programs import program
from arraygfx._jax import threads
from arraygfx._jax.threads import in_parallel

X, Y = np.array([0.5, 1.0, 2.0], np.float32), np.array([1.0, -2.0, 3.0], np.float32)


def formula(x, y, *, power=2):
    return {"value": jnp.sin(x * y) ** power, "order": jnp.argsort(y), "power": power}


compiled = program(formula)


def test_arrays_are_data_and_all_else_chooses_the_program(new_programs):
    with new_programs() as seen:
        first, second = compiled(X, Y, power=3), compiled(jnp.asarray(Y), X, power=3)
        assert seen == ["formula"]
        assert type(compiled(X, Y, power=3.0)["power"]) is float
        compiled(X[:2], Y[:2], power=3)
        jax.clear_caches()
        compiled(X, Y, power=3)
    assert len(seen) == 4 and first["power"] == 3
    np.testing.assert_allclose([first["value"], second["value"]], [np.sin(X * Y) ** 3] * 2, 1e-5)


def split_among_devices(f):
    mesh = jax.sharding.Mesh(jax.devices("cpu"), ("i",), axis_types=(jax.sharding.AxisType.Auto,))
    return jax.jit(jax.shard_map(f, mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P("i")))


def total(f):
    return lambda *args: f(*args).sum()


TRANSFORMS = {
    "jit": jax.jit,
    "grad": lambda f: jax.grad(total(f), (0, 1)),
    "grad of one": lambda f: jax.grad(total(f), 1),
    "jvp": lambda f: lambda x, y: jax.jvp(f, (x, y), (y, x)),
    "vmap": lambda f: lambda x, y: jax.vmap(f, (1, None))(np.stack([x, y], 1), y),
    "grad of vmap": lambda f: jax.grad(lambda x, y: jax.vmap(f, (None, 0))(x, y[None]).sum()),
    "hessian": lambda f: jax.hessian(total(f)),
    "checkpoint": lambda f: jax.grad(total(jax.checkpoint(f))),
    "jit of a pullback": lambda f: lambda x, y: jax.jit(jax.vjp(f, x, y)[1])(y),
    "shard_map": split_among_devices,
    "export": lambda f: jax.export.export(jax.jit(f))(X, Y).call,
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transformed_program_is_its_function_transformed(name):
    found, expected = (
        TRANSFORMS[name](lambda x, y, f=f: f(x, y)["value"])(X, Y)
        for f in (compiled, jax.jit(formula))
    )
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def test_a_gradient_reuses_its_programs_and_does_the_forward_work_once(new_programs):
    runs = []

    @jax.custom_jvp
    def square(x):
        return x**2

    @square.defjvp
    def _(primals, tangents):
        x = jax.pure_callback(lambda x: runs.append(x) or x, *primals, *primals)
        return x**2, 2 * x * tangents[0]

    squared = program(lambda x: square(x))
    with new_programs() as seen:
        for scale in (1, 3):
            slope = jax.grad(lambda x, scale=scale: scale * squared(x).sum())(X)
            np.testing.assert_allclose(slope, 2 * scale * X)
    assert len(seen) == len(runs) == 2


def test_an_argument_may_close_over_a_tracer():
    apply = program(lambda f, x: f(x))
    assert jax.grad(lambda a: apply(lambda x: a * x, X).sum())(2.0) == X.sum()


def test_results_stay_on_the_arguments_device():
    last = jax.devices()[-1]
    assert not compiled(X, Y)["value"].committed
    assert compiled(jax.device_put(X, last), Y)["value"].devices() == {last}
    with jax.default_device(last):
        assert compiled(X, Y)["value"].devices() == {last}
    for devices in (jax.devices()[:2], jax.devices()[-2:]):
        with jax.set_mesh(jax.sharding.Mesh(devices, "i")):
            assert compiled(X, Y)["value"].devices() == set(devices)


def test_nans_are_reported_when_asked_for():
    with jax.debug_nans(), pytest.raises(FloatingPointError):
        program(lax.log)(Y)


@pytest.fixture
def together(monkeypatch):
    """A barrier that two items pass only if they run at once."""
    monkeypatch.setattr(threads, "usable_cores", lambda: 2)
    monkeypatch.setattr(threads, "_on_one_cpu", lambda: True)
    return threading.Barrier(2, timeout=60)


def test_threads_share_one_compile_and_the_callers_settings(together, new_programs):
    def work(x):
        together.wait()
        return in_parallel(lambda y: compiled(x, y, power=5)["value"], [x, -x])[1]

    last = jax.devices()[-1]
    with new_programs() as seen, jax.enable_x64(), jax.default_device(last):
        results = in_parallel(work, [X.astype(float), Y.astype(float)])
    assert seen == ["formula"]
    assert all(x.dtype == np.float64 and x.devices() == {last} for x in results)
    np.testing.assert_allclose(results, -(np.sin(np.stack([X, Y]) ** 2) ** 5), rtol=1e-5)
    assert in_parallel(lambda _: jax.config.jax_enable_x64, "ab") == [jax.config.jax_enable_x64] * 2


def test_traced_items_run_in_turn(together):
    assert jax.grad(lambda x: sum(in_parallel(lambda n: n * x, [1, 2, 3])))(1.0) == 6


def test_an_items_error_reaches_the_caller(together):
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda n: 1 / n, [1, 0])
