"""Renders under JAX's own sharding, on every core, and across processes."""

import functools
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P
from jax.sharding import AxisType, Mesh, NamedSharding

import arraygfx as ag
from arraygfx import raster, sdf
from arraygfx._jax import sharding, threads
from arraygfx._jax import threaded_map as _threaded_map
from arraygfx._jax.threaded_map import threaded_map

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


@pytest.mark.parametrize("chosen", [slice(None), 2])
def test_devices_say_where_rays_are_traced(chosen):
    devices, origins = jax.devices("cpu")[chosen], np.linspace((-1.5, 0, 4), (1.5, 0, 4), 12)
    colors = sdf.trace(sdf.sphere(), origins, (0, 0, -1), devices=devices)
    assert colors.devices() == set(np.ravel(devices))
    np.testing.assert_array_equal(colors[:, 3], np.abs(origins[:, 0]) < 1)
    np.testing.assert_allclose(colors, sdf.trace(sdf.sphere(), origins, (0, 0, -1)), atol=1e-5)


@pytest.mark.parametrize(
    "call",
    [
        functools.partial(sdf.render, sdf.sphere(), 8, 8),
        functools.partial(sdf.layers, sdf.sphere(), 8, 8),
        functools.partial(sdf.march, sdf.sphere(), (0, 0, 4), (0, 0, -1)),
        functools.partial(raster.render, raster.fill(raster.circle(4, 2)), 8, 8),
        functools.partial(raster.coverage, raster.circle(4, 2), 8, 8),
    ],
)
def test_devices_are_checked(call):
    with pytest.raises(ValueError, match="devices or mesh"):
        call(devices=jax.devices("cpu"), mesh=mesh_of())
    with pytest.raises(TypeError, match="devices must be JAX's"):
        call(devices="cpu")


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


@pytest.fixture
def every_core(monkeypatch):
    # Not by `setattr`, which would drop the compiled programs that these tests share.
    monkeypatch.setitem(vars(sharding), "_every_core", True)


def on_threads(function, *arguments):
    """With no collective, since XLA aborts if one core reaches it a minute after another."""
    lowered = jax.jit(lambda *x: function(*x)).lower(*arguments)
    assert "callback" in lowered.as_text() and "num_partitions = 1 " in lowered.as_text()
    return lowered.compile()(*arguments)


@pytest.mark.cpu_only("only a CPU's work is shared among threads")
def test_every_core_draws_and_differentiates_with_no_collective(every_core):
    assert_circles(on_threads(area_and_slope, 15.0), 15.0)


@pytest.mark.cpu_only("only a CPU's work is shared among threads")
def test_every_core_marches_with_no_collective(every_core):
    x = np.linspace(-0.9, 0.9, 203)
    origins, z = np.stack([x, 0 * x, 0 * x + 5], axis=-1), np.sqrt(1 - x**2)

    def depths(radius):
        return sdf.march(sdf.sphere(radius), origins, (0, 0, -1)).distance

    found = on_threads(lambda r: jax.jvp(depths, (r,), (1.0,)), 1.0)
    np.testing.assert_allclose(found, [5 - z, -1 / z], rtol=1e-3)


@pytest.mark.cpu_only("only a CPU's work is shared among threads")
def test_an_image_from_every_core_is_an_ordinary_array(every_core):
    seen = []

    @jax.jit
    def area(radius):
        image = disc(radius)
        jax.debug.callback(seen.append, image.sum(), ordered=True)
        return image, jax.pure_callback(np.sum, jax.ShapeDtypeStruct((), "f4"), image)

    image, total = area(jax.device_put(9.0, jax.devices()[1]))
    jax.effects_barrier()
    areas = [total, *seen, np.from_dlpack(image).sum(), np.from_dlpack(disc(9.0)).sum()]
    np.testing.assert_allclose(areas, [81 * np.pi] * 4, rtol=5e-3)


def wave(common, item):
    return {"y": jnp.sin(common["a"] * item) * common["b"], "n": (item > 1) * common["n"]}


def total(f, a, b, items):
    return (f({"a": a, "b": b, "n": 3}, items)["y"] ** 2).sum()


A, ITEMS = np.array([0.5, 1.0, 2.0], "f4"), np.array([0.3, 1.1, 2.0, -1.0], "f4")
THREADED = functools.partial(threaded_map, wave)
USES = {
    "value": lambda f, a: f({"a": a, "b": 2.0, "n": 3}, ITEMS),
    "gradient": lambda f, a: jax.grad(total, (1, 2, 3))(f, a, a[0], ITEMS),
    "jacobian": lambda f, a: jax.jacfwd(total, (1, 3))(f, a, a[0], ITEMS),
    "batch": lambda f, a: jax.vmap(jax.grad(total, 1), (None, None, 0, 1))(
        f, a, a, jnp.outer(ITEMS, a)
    ),
    # With one item, the cores share the batch.
    "runs": lambda f, a: jax.grad(
        lambda a: jax.vmap(lambda b: total(f, a, b, ITEMS[:1]))(a[0] * ITEMS) @ ITEMS
    )(a),
    "scan": lambda f, a: jax.grad(lambda a: jax.lax.map(lambda b: total(f, a, b, ITEMS), a)[1])(a),
}


@pytest.mark.cpu_only("only a CPU's work is shared among threads")
@pytest.mark.parametrize("name", USES)
def test_a_map_on_threads_is_vmap(name):
    found = on_threads(functools.partial(USES[name], THREADED), A)
    expected = jax.jit(functools.partial(USES[name], jax.vmap(wave, (None, 0))))(A)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-5, 1e-6), found, expected)


def test_a_map_on_threads_can_be_exported_or_sharded():
    def run(a):
        return total(THREADED, a, 1.0, ITEMS)

    exported = jax.export.export(jax.jit(run))(A).call(A)
    sharded = jax.jit(run, out_shardings=NamedSharding(mesh_of(), P()))(A)
    np.testing.assert_allclose([exported, sharded], (np.sin(np.outer(A, ITEMS)) ** 2).sum(), 1e-5)


def test_ctrl_c_on_every_core_waits_for_the_other_threads(monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: 2)
    together, finished = threading.Barrier(2, timeout=60), []
    caller = threading.current_thread()

    def work(i):
        together.wait()
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        time.sleep(0.1)
        finished.append(i)

    with pytest.raises(KeyboardInterrupt):
        threads.share_out(work, 2)
    assert len(finished) == 1


@pytest.mark.cpu_only("only a CPU's work is shared among threads")
def test_ctrl_c_on_every_core_ends_a_fit_with_its_work(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    def after_two(*_):
        monkeypatch.setitem(vars(_threaded_map), "share_out", interrupt)

    options = {"steps": 9, "callback": after_two, "every": 2, "progress": False}
    result = ag.fit(lambda a: total(THREADED, a, 1.0, ITEMS), A, **options)
    assert (result.stopped, len(result.losses)) == ("interrupted", 2)


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", {"cpu.max": "max 100000\n"}, 64),
        ("0::/a/b", {"a/cpu.max": "50000 100000\n", "a/b/cpu.max": "400000 100000\n"}, 1),
        ("4:cpu,cpuacct:/docker/x\n0::/", {"cpu/cpu.cfs_quota_us": "300000\n"}, 3),
        ("4:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1\n"}, 64),
        ("", {}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, groups, files, cores):
    files = files | {"cpu/cpu.cfs_period_us": "100000\n"}
    texts = {f"sys/fs/cgroup/{name}": x for name, x in files.items()} | {"proc/self/cgroup": groups}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    quota = threads._cpu_quota(tmp_path)
    monkeypatch.setattr(threads, "_cpu_quota", lambda _: quota)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert threads.usable_cores() == cores


OWN_FLAGS = """
import os
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=5"
import jax, arraygfx as ag
ag.use_all_cores()
assert len(jax.devices()) == 5 and "terminate_timeout" in os.environ["XLA_FLAGS"]
"""


def test_a_device_count_in_xla_flags_is_kept():
    assert python("-c", OWN_FLAGS).wait() == 0


EVERY_CORE = """
import importlib.util, jax, numpy as np, optax, arraygfx as ag
from arraygfx import raster, sdf
jax.config.update("jax_num_cpu_devices", 3)
camera = sdf.Camera.orthographic((0, 0, 3), (0, 0, 0), 3)
def ball(radius):
    return sdf.render(sdf.Scene(sdf.sphere(radius), camera=camera), 48, 45)
def with_slope(radius):
    image, pull = jax.vjp(ball, radius)
    return image, pull(image)[0]
alone = jax.jit(lambda r: with_slope(r))(1.0)
ag.use_all_cores()
lowered = jax.jit(with_slope).lower(1.0)
assert "callback" in lowered.as_text() and "num_partitions = 1 " in lowered.as_text()
for found, expected in zip(lowered.compile()(1.0), alone):
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)
def disc(radius):
    return raster.coverage(raster.circle((24, 24), radius), 48, 48)
for _ in range(2):  # a program that calls back must not come from the disk
    areas = jax.vmap(disc)(np.float32([7, 9])).sum((1, 2))
    np.testing.assert_allclose(areas, [49 * np.pi, 81 * np.pi], rtol=5e-3)
    jax.clear_caches()
target = disc(12.0)
fit = ag.fit(lambda r: ((disc(r) - target) ** 2).sum(), np.float32(9), steps=80,
             optimizer=optax.adam(0.2), progress=False)
assert abs(fit.params - 12) < 0.1
if importlib.util.find_spec("torch"):
    import torch
    assert torch.from_dlpack(target).shape == (48, 48)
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
