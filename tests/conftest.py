import contextlib
import os
from pathlib import Path

import jax
import pytest

# For tests that share work among devices. Three, because few sizes divide by it.
jax.config.update("jax_num_cpu_devices", 3)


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
def accelerator_layout(monkeypatch):
    """A function that switches both renderers to the loops of a GPU or TPU, in small chunks."""
    from arraygfx.raster import _device as raster_device
    from arraygfx.sdf import _device as sdf_device

    def switch():
        monkeypatch.setattr(raster_device, "Serial", raster_device.Wide)
        for name, size in {
            "segments": 64,
            "runs": 64,
            "cells": 64,
            "tiles": 6,
            "pieces": 16,
            "shades": 8,
        }.items():
            monkeypatch.setattr(raster_device.Wide, name, size)
        monkeypatch.setattr(sdf_device, "_for_cpu", sdf_device._for_accelerator)
        jax.clear_caches()

    yield switch
    jax.clear_caches()
