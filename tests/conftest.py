import contextlib
import os
from pathlib import Path

import jax
import pytest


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
    from arraygfx._loops import WideLoops
    from arraygfx.raster import _derivative as raster_derivative
    from arraygfx.raster._device import Wide
    from arraygfx.sdf import _derivative as sdf_derivative
    from arraygfx.sdf._device import Device

    class Small(Wide):
        segments, runs, cells, tiles = 64, 64, 64, 6

    def switch():
        monkeypatch.setattr(raster_derivative, "device_for", lambda *_: Small())
        monkeypatch.setattr(sdf_derivative, "device_for", lambda *_: Device(WideLoops(), 400, 512))
        jax.clear_caches()

    yield switch
    jax.clear_caches()
