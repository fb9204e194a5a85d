"""Compiled code is freed once nothing can use it, or when there is too much of it."""

import gc
import sys
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arraygfx as ag
from arraygfx._compiling import lru
from arraygfx._compiling.programs import program
from arraygfx._compiling.routines import bounded_jit
from arraygfx._fitting.piecewise import piecewise

renderer = program(jnp.cumsum)


def executables():
    return len(jax.devices("cpu")[0].client.live_executables())


def fit(i):
    ag.fit(lambda x: (renderer(x * i) ** 2).sum(), np.ones(3, "f4"), steps=1, progress=False)


def bridge(i):
    x = pytest.importorskip("torch").ones(3, requires_grad=True)
    ag.to_torch(lambda x: renderer(x * i))(x).sum().backward()


@pytest.mark.parametrize("use", [fit, bridge])
def test_a_closures_code_goes_with_it_and_does_not_wait_for_the_collector(use):
    use(2)
    gc.collect()
    gc.disable()
    try:
        before = executables()
        use(3)
        assert executables() <= before
    finally:
        gc.enable()


@pytest.mark.parametrize("jit", [program, bounded_jit, piecewise])
def test_code_for_old_sizes_is_freed_when_mappings_run_short(jit, monkeypatch):
    def double(x):
        return 2 * x

    monkeypatch.setattr(lru, "_ALWAYS_KEPT", 2)
    monkeypatch.setattr(lru, "_are_mappings_short", lambda: True)
    compiled, before = jit(double), executables()
    for size in range(1, 7):
        np.testing.assert_array_equal(compiled(np.ones(size, "f4")), 2)
    assert executables() <= before + 2


def test_only_the_entries_used_last_are_kept():
    made = lru.BoundedCache(lambda n: np.full(1, n))
    first, second = (weakref.ref(made(n)) for n in (0, 1))
    for n in range(2, 300):
        assert (made(n), made(0)) == (n, 0)
    assert first() is made(0) and second() is None


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits mappings")
def test_mappings_are_short_past_half_of_the_limit(monkeypatch):
    with open("/proc/self/maps") as maps:
        used = len(maps.readlines())
    for limit, is_short in (used * 3, False), (used * 3 // 2, True):
        monkeypatch.setattr(lru.Path, "read_text", lambda _, limit=limit: f"{limit}\n")
        assert lru._are_mappings_short() == is_short
