"""Renders under JAX's own sharding, on every core, and across processes."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P
from jax.sharding import AxisType, Mesh, NamedSharding

from arraygfx import raster, sdf

ROOT = Path(__file__).parents[2]


def mesh_of(kind=AxisType.Auto):
    return Mesh(jax.devices("cpu"), ("x",), axis_types=(kind,))


def disc(radius, mesh=None):
    return raster.coverage(raster.circle((20, 19), radius), 41, 38, mesh=mesh)


def area_and_slope(radius, mesh=None):
    return jax.value_and_grad(lambda r: disc(r, mesh).sum())(radius)


def assert_circles(found, radii):
    np.testing.assert_allclose(found, [np.pi * radii**2, 2 * np.pi * radii], rtol=2e-3)


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_a_sharded_batch_stays_sharded(kind):
    radii = np.linspace(3, 17, 6)
    shared = jax.device_put(radii, NamedSharding(mesh_of(kind), P("x")))
    with jax.set_mesh(mesh_of(kind)):
        found = jax.jit(jax.vmap(area_and_slope))(shared)
    assert_circles(found, radii)
    assert [shard.data.shape for shard in found[0].addressable_shards] == [(2,)] * 3


def test_an_image_splits_over_an_explicit_mesh():
    mesh = mesh_of(AxisType.Explicit)
    assert_circles(jax.jit(lambda r: area_and_slope(r, mesh))(15.0), 15.0)


def test_a_render_runs_inside_a_users_shard_map():
    def depth(radii):
        return sdf.march(sdf.sphere(radii[0]), (0, 0, 9), (0, 0, -1)).distance[None]

    radii = jnp.array([1.0, 2.0, 3.0])
    split = jax.shard_map(depth, mesh=mesh_of(), in_specs=P("x"), out_specs=P("x"))
    depths, pull = jax.vjp(jax.jit(split), radii)
    np.testing.assert_allclose([depths, *pull(radii)], [9 - radii, -radii], rtol=1e-4)


def python(*arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "JAX_PLATFORMS": "cpu"}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment)


EVERY_CORE = """
import importlib.util, jax, numpy as np, optax, arraygfx as ag
from arraygfx import raster
jax.config.update("jax_num_cpu_devices", 3)
ag.use_all_cores()
def disc(radius):
    return raster.coverage(raster.circle((24, 24), radius), 48, 48)
assert len(disc(9.0).devices()) == len(jax.jit(disc)(9.0).devices()) == 3
placed = jax.device_put(raster.circle((24, 24), 9), jax.devices()[0])
assert len(raster.coverage(placed, 48, 48).devices()) == 1
target = disc(12.0)
fit = ag.fit(lambda r: ((disc(r) - target) ** 2).sum(), np.float32(9), steps=80,
             optimizer=optax.adam(0.2), progress=False)
assert abs(fit.params - 12) < 0.1
if importlib.util.find_spec("torch"):
    import torch
    radius = torch.tensor(9.0, requires_grad=True)
    ag.to_torch(disc)(radius).sum().backward()
    assert abs(radius.grad / (18 * np.pi) - 1) < 2e-3
"""


@pytest.mark.slow
def test_every_core_serves_renders_fits_and_pytorch():
    assert python("-c", EVERY_CORE).wait() == 0


def test_asking_for_every_core_too_late_says_so(capfd):
    late = "import jax, arraygfx; jax.devices(); arraygfx.use_all_cores()"
    assert python("-c", late).wait() == 1
    assert "before any other JAX call" in capfd.readouterr().err


@pytest.mark.slow
def test_two_processes_give_the_image_and_gradient_of_one(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    script = ROOT / "notebooks" / "many_hosts.py"
    joined = ["--coordinator", address, "--processes", 2, "-o", tmp_path / "two.npz"]
    processes = [python(script, *joined, "--process", i) for i in range(2)]
    processes.append(python(script, "-o", tmp_path / "one.npz"))
    try:
        assert [process.wait(timeout=400) for process in processes] == [0, 0, 0]
    finally:
        for process in processes:
            process.kill()
    one, two = np.load(tmp_path / "one.npz"), np.load(tmp_path / "two.npz")
    assert one["gradient"].all()
    np.testing.assert_allclose(two["image"], one["image"], atol=1e-4)
    np.testing.assert_allclose(two["gradient"], one["gradient"], rtol=1e-3)
