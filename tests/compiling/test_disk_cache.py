import contextlib
import dataclasses
import errno
import io
import os
import subprocess
import sys
import threading
from pathlib import Path

import filelock
import jax
import numpy as np
import pytest
from jax.experimental import serialize_executable
from jax.experimental.compilation_cache import compilation_cache

from arraygfx import sdf
from arraygfx._compiling import cache_keys, disk_cache, notice
from arraygfx._compiling.programs import program
from arraygfx._compiling.routines import split_arrays
from arraygfx._core.image import shrink
from arraygfx.sdf._scenes.scene import as_scene

ROOT = Path(__file__).parents[2]
IMAGE = np.arange(16, dtype=np.float32).reshape(4, 4, 1)
HALVED = IMAGE.reshape(2, 2, 2, 2, 1).mean((1, 3))


@contextlib.contextmanager
def setting(name, value):
    before = jax.config.values[name]
    jax.config.update(name, value)
    try:
        yield
    finally:
        jax.config.update(name, before)


@pytest.fixture
def cache(tmp_path):
    """An empty cache's folder."""
    with setting("jax_compilation_cache_dir", str(tmp_path)):
        yield disk_cache.folder()


@pytest.fixture
def compiles(cache, new_programs):
    """Whether a program compiles, with nothing in memory. Its result is right either way."""

    def run(image=IMAGE):
        jax.clear_caches()
        with new_programs(loaded=False) as seen:
            np.testing.assert_array_equal(program(shrink)(image, 2)[..., :1], HALVED)
        return bool(seen)

    return run


def test_a_stored_program_and_its_gradient_are_not_even_traced(cache, new_programs):
    def slope():
        jax.clear_caches()
        _, pull = jax.vjp(lambda x: program(shrink)(x, 2), IMAGE)
        return pull(HALVED)[0]

    with new_programs(loaded=False) as seen:
        slope()
        assert len(seen) == 2
        with jax.no_tracing():
            found = slope()
    assert len(seen) == 2
    np.testing.assert_array_equal(found, HALVED.repeat(2, 0).repeat(2, 1) / 4)


def test_a_stored_program_returns_whole_objects(cache, new_programs):
    with new_programs(loaded=False) as seen:
        for _ in range(2):
            jax.clear_caches()
            scene = program(as_scene)(sdf.Scene(sdf.sphere(2.0)))
    assert len(seen) == 1 and scene.shape.radius == 2
    assert jax.tree.structure(scene) == jax.tree.structure(sdf.Scene(sdf.sphere(1.0)))


@pytest.mark.cpu_only("it needs three devices of the default kind")
def test_a_stored_program_runs_on_its_own_devices(compiles):
    mesh = jax.make_mesh((3,), ("i",))
    shared = jax.device_put(IMAGE.repeat(3, 2), jax.NamedSharding(mesh, jax.P()))
    for image in (IMAGE, jax.device_put(IMAGE, jax.devices()[2]), shared):
        assert compiles(image) and not compiles(image)
    assert not compiles(jax.device_put(IMAGE, jax.devices()[0]))


@dataclasses.dataclass(frozen=True)
class Mine:
    number: int = 1


def test_only_what_means_the_same_in_any_process_has_a_key():
    def key(value):
        return cache_keys.key_for(split_arrays(value)[1], jax.devices()[0])

    def disguised():
        pass

    disguised.__module__, disguised.__qualname__ = shrink.__module__, shrink.__qualname__
    users = Mine(), Mine, object(), key, disguised, sdf.custom(lambda p: p[..., 0])
    assert [key(value) for value in users] == [None] * len(users)
    ours = 1, 1.0, True, "1", [1], (1,), {"a": 1}, {"b": 1}, shrink, sdf.sphere(1), sdf.box()
    assert len({key(value) for value in ours} - {None}) == len(ours)


DAMAGE = {
    "cut short": lambda data: data[:-1],
    "empty": lambda data: b"",
    "one bit": lambda data: data[:-40] + bytes([data[-40] ^ 1]) + data[-39:],
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_entry_is_replaced(cache, compiles, name):
    compiles()
    for file in cache.iterdir():
        file.write_bytes(DAMAGE[name](file.read_bytes()))
        assert disk_cache.read(cache, file.stem) is None
    assert compiles() and not compiles()


def test_an_entry_is_not_used_under_another_name(cache):
    disk_cache.write(cache, "a", b"code")
    assert disk_cache.read(cache, "a") == b"code"
    (cache / "a.program").rename(cache / "b.program")
    assert disk_cache.read(cache, "b") is None


def test_an_entry_that_the_runtime_refuses_is_compiled_again(compiles, monkeypatch):
    compiles()
    monkeypatch.setattr(serialize_executable, "deserialize_and_load", None)
    assert compiles()


CHANGES = {
    "source": lambda patch: patch.setattr(cache_keys, "_SOURCE", "other"),
    "version": lambda patch: patch.setattr(cache_keys.jaxlib, "__version__", "0.0.1"),
    "processor": lambda patch: patch.setattr(cache_keys, "_processor", lambda: ("sse2",)),
    "options": lambda patch: patch.setattr(cache_keys, "compiler_options", lambda _: {"a": 1}),
    "flags": lambda patch: patch.setenv("XLA_FLAGS", "--xla_cpu_enable_fast_min_max=false"),
    "variable": lambda patch: patch.setenv("ARRAYGFX_GPU_KERNEL", "other"),
    "precision": lambda patch: jax.default_matmul_precision("bfloat16"),
    "effort": lambda patch: setting("jax_optimization_level", "O1"),
}


def test_an_entry_from_other_surroundings_is_not_used(compiles):
    compiles()
    for name, change in CHANGES.items():
        with pytest.MonkeyPatch.context() as patch, change(patch) or contextlib.nullcontext():
            assert compiles(), name
    assert not compiles()


def test_nothing_is_stored_once_the_source_has_been_edited(cache, compiles, monkeypatch):
    read = Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda x: read(x) + b"#" * (x.parent.name == "sdf"))
    assert compiles() and not list(cache.iterdir())


@pytest.mark.skipif(os.name != "posix", reason="needs permission bits")
def test_what_others_can_write_to_is_not_used(cache, compiles, monkeypatch):
    compiles()
    for folder in (cache, cache.parent):
        folder.chmod(0o777)
        with pytest.warns(RuntimeWarning, match="others can write"):
            assert compiles()
        folder.chmod(0o700)
    assert not compiles()
    for file in cache.iterdir():
        file.chmod(0o666)
    assert compiles() and not compiles()
    if os.geteuid():
        monkeypatch.setattr(os, "geteuid", lambda: -2)
    else:
        os.chown(cache, 12345, -1)
    with pytest.warns(RuntimeWarning, match="others can write"):
        assert compiles()


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_folder_costs_only_time(cache, compiles, monkeypatch, code):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    compiles()
    entries = set(cache.iterdir())
    for name in ("replace", "utime") + ("open",) * (code == errno.EROFS):
        monkeypatch.setattr(os, name, refuse)
    assert compiles(IMAGE.repeat(2, 2)) and not compiles()
    assert set(cache.iterdir()) == entries


def test_a_folder_that_cannot_be_made_costs_only_time(compiles, tmp_path):
    (tmp_path / "file").touch()
    with setting("jax_compilation_cache_dir", str(tmp_path / "file" / "cache")):
        assert compiles()


def test_the_switch_stops_reads_and_writes(cache, compiles):
    with setting("jax_enable_compilation_cache", False):
        assert compiles() and not list(cache.iterdir())
    compiles()
    with setting("jax_enable_compilation_cache", False):
        assert compiles()


def test_the_least_recently_used_entry_goes_first(cache):
    with setting("jax_compilation_cache_max_size", 3500):
        for age, key in enumerate("abc"):
            disk_cache.write(cache, key, bytes(1000))
            os.utime(cache / f"{key}.program", (age, age))
        disk_cache.read(cache, "a")
        disk_cache.write(cache, "d", bytes(1000))
        disk_cache.write(cache, "too large", bytes(3500))
    assert sorted(file.stem for file in cache.iterdir()) == ["a", "c", "d"]


def test_patched_code_shares_nothing(cache, compiles):
    compiles()
    entries = set(cache.iterdir())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys.modules[shrink.__module__], "unused", 1, raising=False)
        assert compiles() and compiles(IMAGE.repeat(2, 2))
    assert set(cache.iterdir()) == entries and not compiles()


def test_a_process_that_never_finishes_holds_nobody_up(cache, compiles, monkeypatch):
    compiles()
    monkeypatch.setattr(disk_cache, "_LOCK_TIMEOUT", 0)
    with contextlib.ExitStack() as stack:
        for file in list(cache.iterdir()):
            file.unlink()
            stack.enter_context(filelock.FileLock(file.with_suffix(".lock")))
        assert compiles()


PROCESS = """
import sys, jax, numpy as np
from jax._src import xla_bridge
settings = dict(jax.config.values)
from arraygfx import raster, sdf
from arraygfx._compiling import programs as _programs
from arraygfx._core import image as _image
assert settings.items() <= jax.config.values.items() and not xla_bridge.backends_are_initialized()
jax.monitoring.register_event_listener(lambda event, **_: "arraygfx" in event and print(event))
print("ready", flush=True)
sys.stdin.read()
assert _programs.program(_image.shrink)(np.ones((4, 4, 1)), 2).sum() == 4
"""


def test_two_processes_at_once_compile_once_in_the_users_folder(tmp_path):
    environment = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | {"cwd": ROOT}
    both = [
        subprocess.Popen(
            [sys.executable, "-c", PROCESS], env=environment | {"PYTHONHASHSEED": seed}, **options
        )
        for seed in "13"
    ]
    for process in both:
        assert process.stdout.readline() == b"ready\n", process.stderr.read()
    for process in both:
        process.stdin.close()
    events = sorted(process.stdout.read().split(b"/")[-1] for process in both)
    assert [process.wait() for process in both] == [0, 0]
    assert events == [b"compiled\n", b"loaded\n"]
    assert list(tmp_path.glob("**/arraygfx/arraygfx-programs/*.program"))


def test_jaxs_own_cache_in_the_same_folder_does_no_harm(cache, compiles, request):
    compilation_cache.reset_cache()  # it reads its settings once
    request.addfinalizer(compilation_cache.reset_cache)
    with setting("jax_persistent_cache_min_compile_time_secs", 0):
        compiles()
        for file in cache.iterdir():
            file.unlink()
        assert compiles() and not compiles()


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.written = lambda: is_terminal, threading.Event()

    def flush(self):
        self.written.set()


@pytest.mark.parametrize(("is_terminal", "delay", "lines"), [(1, 0, 1), (1, 600, 0), (0, 0, 0)])
def test_a_slow_compile_is_announced_once_on_a_terminal(monkeypatch, is_terminal, delay, lines):
    screen = Screen(is_terminal)
    monkeypatch.setattr(sys, "stderr", screen)
    for name, value in {"_DELAY": delay, "_SAME_WAIT": 600, "_quiet_until": -np.inf}.items():
        monkeypatch.setattr(notice, name, value)

    def slow(x):
        screen.written.wait(60 * lines)
        return x + 1

    for image in (IMAGE, HALVED):
        program(slow)(image)
    assert screen.getvalue().count("compiling") == screen.getvalue().count("\n") == lines
