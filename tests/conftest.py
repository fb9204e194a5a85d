import contextlib
import inspect
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import jax
import pytest

# For tests that share work among devices. Three, because few sizes divide by it.
jax.config.update("jax_num_cpu_devices", 3)

# Patching anything of ours outside these modules may change the code that a program compiles to.
NEVER_TRACED = {
    f"arraygfx.{name}"
    for name in """_app.fit_display _app.notebook _base.notebook_hook _compiling.cache_keys
    _compiling.disk_cache _compiling.lru _compiling.notice _io.animation _io.video
    _jax.threads raster._fonts.faces raster._svg.text.embedded""".split()
}


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # workers and subprocesses inherit the environment
        folder = tempfile.TemporaryDirectory(prefix="arraygfx-tests-")
        config.add_cleanup(folder.cleanup)
        settings = {
            "jax_compilation_cache_dir": folder.name,
            "jax_enable_compilation_cache": True,
            "jax_compilation_cache_max_size": -1,
            "jax_persistent_cache_min_compile_time_secs": 1e9,  # JAX's own cache stays empty
        }
        for name, value in settings.items():
            os.environ[name.upper()] = str(value)
            jax.config.update(name, value)
    isolate_patched_code(config)


def isolate_patched_code(config):
    """While any monkeypatch of our code holds, share no program with code that is not patched."""
    from arraygfx._compiling import disk_cache

    patch, undo = pytest.MonkeyPatch.setattr, pytest.MonkeyPatch.undo

    def is_traced_code(target):
        if isinstance(target, str):
            module = target.rpartition(".")[0]
        else:
            module = target.__name__ if inspect.ismodule(target) else inspect.getmodule(target)
            module = getattr(module, "__name__", module) or ""
        return module.startswith("arraygfx") and module not in NEVER_TRACED

    def patch_and_isolate(self, target, *args, **kwargs):
        patch(self, target, *args, **kwargs)
        if is_traced_code(target):
            patch(self, disk_cache, "folder", lambda: None)
            self.is_isolated = True
            jax.clear_caches()

    def undo_and_forget(self):
        undo(self)
        if vars(self).pop("is_isolated", False):
            jax.clear_caches()

    outer = pytest.MonkeyPatch()
    config.add_cleanup(outer.undo)
    patch(outer, pytest.MonkeyPatch, "setattr", patch_and_isolate)
    patch(outer, pytest.MonkeyPatch, "undo", undo_and_forget)


def pytest_runtest_setup(item):
    if (mark := item.get_closest_marker("cpu_only")) and jax.default_backend() != "cpu":
        pytest.skip(*mark.args)


@pytest.fixture(autouse=True, scope="module")
def release_compiled_programs():
    """JAX keeps every program it compiles, which over the whole suite is gigabytes a worker."""
    yield
    jax.clear_caches()


@pytest.fixture
def data():
    """The folder of outside test files: PngSuite, Netpbm samples and the Ghostscript tiger."""
    if "ARRAYGFX_TEST_DATA" not in os.environ:
        pytest.skip("ARRAYGFX_TEST_DATA is not set")
    return Path(os.environ["ARRAYGFX_TEST_DATA"])


@pytest.fixture
def compilations():
    """A context that gives a list, with an entry for each program that XLA compiles within it."""

    @contextlib.contextmanager
    def watch():
        seen = []

        def listener(event, *_, **__):
            if event.endswith("backend_compile_duration"):
                seen.append(event)

        jax.monitoring.register_event_duration_secs_listener(listener)
        try:
            yield seen
        finally:
            jax.monitoring.unregister_event_duration_listener(listener)

    return watch


@pytest.fixture
def new_programs():
    """A context that gives a list, with the name of each `program` that was not yet in memory.

    By default, one read from disk counts too, since that depends on which tests ran before.
    """
    from arraygfx._compiling.executables import COMPILED, LOADED

    @contextlib.contextmanager
    def watch(*, loaded=True):
        seen = []

        def listener(event, **details):
            if event == COMPILED or (loaded and event == LOADED):
                seen.append(details["name"])

        jax.monitoring.register_event_listener(listener)
        try:
            yield seen
        finally:
            jax.monitoring.unregister_event_listener(listener)

    return watch


@pytest.fixture
def accelerator_layout(monkeypatch):
    """A function that switches both renderers to the loops of a GPU or TPU, in small chunks."""
    from arraygfx.raster._scan import scheduler as raster_scheduler
    from arraygfx.sdf._dispatch import choice
    from arraygfx.sdf._scheduling import compaction
    from arraygfx.sdf._scheduling import scheduler as sdf_device

    def switch():
        monkeypatch.setattr(raster_scheduler, "SerialScheduler", raster_scheduler.Scheduler)
        for name, size in {
            "segments": 64,
            "runs": 64,
            "cells": 64,
            "tiles": 6,
            "pieces": 16,
            "shades": 8,
        }.items():
            monkeypatch.setattr(raster_scheduler.Scheduler, name, size)
        monkeypatch.setattr(compaction, "_MIN_COMPACTED", 1000)
        monkeypatch.setattr(sdf_device, "_for_cpu", sdf_device._for_accelerator)
        # As on an accelerator, an eager call is compiled whole, for its own shape.
        monkeypatch.setattr(choice, "is_tracing", lambda: True)
        monkeypatch.setattr(choice, "table_of", lambda *_, **__: None)
        jax.clear_caches()

    yield switch
    jax.clear_caches()


@pytest.fixture
def outputs(monkeypatch):
    """Stands in for a kernel. Each output is a list of the states that it has had."""
    from arraygfx._app import notebook

    sent = []

    def display(bundle, **_):
        sent.append(states := [bundle])
        return SimpleNamespace(update=lambda bundle, raw: states.append(bundle))

    shell = SimpleNamespace(kernel=Mock())
    monkeypatch.setattr(pytest.importorskip("IPython"), "get_ipython", lambda: shell)
    monkeypatch.setattr(notebook, "display", display)
    return sent
