"""Finds a routine's executable: in memory, or else on disk, or else by compiling it."""

import contextlib
import copyreg
import functools
import io
import pickle
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax.core import ShapedArray
from jax.experimental import layout, serialize_executable
from jax.extend.mlir.passmanager import PassManager

from arraygfx._base import jax_state
from arraygfx._base.arguments import is_traced
from arraygfx._base.jax_state import default_device, is_debugging
from arraygfx._compiling import disk_cache
from arraygfx._compiling.cache_keys import key_for, source_is_unchanged
from arraygfx._compiling.lru import BoundedCache
from arraygfx._compiling.notice import announced
from arraygfx._compiling.options import compiler_options
from arraygfx._compiling.routines import Routine, jitted

T = TypeVar("T")

# Events for `jax.monitoring`, with the routine's `name`.
COMPILED, LOADED = "/arraygfx/program/compiled", "/arraygfx/program/loaded"


class Signature(NamedTuple):
    """The types and structure of a routine's results, which is all that tracing a call needs."""

    types: tuple[ShapedArray, ...]
    static: Any
    # Whether it can run as a separate executable: it has no effects and closes over no tracer.
    is_closed: bool = True


class Specialized:
    """A routine specialized to one list of argument types and one set of JAX settings."""

    def __init__(self, routine: Routine, types: tuple[ShapedArray, ...]) -> None:
        self._routine, self._types = routine, types
        self._signature: Signature | None = None
        self._executables: dict[tuple[Any, ...], Any] = {}
        self._lock = threading.RLock()

    def signature(self) -> Signature:
        if self._signature is None:
            with self._lock:
                self._signature = self._signature or self._disk_cached(
                    "signature", default_device(), self._trace, _dump_signature, _load_signature
                )
        return self._signature

    def __call__(self, *arrays: Any) -> Sequence[Any]:
        if is_debugging():
            return jitted(self._routine)(*arrays).arrays
        shardings = tuple([x.sharding if getattr(x, "committed", False) else None for x in arrays])
        return (self._executables.get(shardings) or self.executable(shardings))(*arrays)

    def executable(self, shardings: tuple[Any, ...]) -> Any:
        """The executable for arguments committed to `shardings`. None means uncommitted."""
        with self._lock:
            if shardings in self._executables:
                return self._executables[shardings]
            committed = set(shardings) - {None}
            if len(committed) == 1 and _is_default(*committed):
                # Arrays that are committed to the default device need no code of their own.
                run = self.executable((None,) * len(shardings))
                self._executables[shardings] = lambda *x: jax.device_put(run(*x), *committed)
            else:
                self._executables[shardings] = self._load_or_compile(shardings)
            return self._executables[shardings]

    def _trace(self, is_for_disk: bool) -> Signature:
        with jax_state.sharing_traces():
            traced, results = jax.make_jaxpr(jitted(self._routine), return_shape=True)(*self._types)
        is_closed = not traced.effects and not is_traced(traced.consts)
        return Signature(tuple(traced.out_avals), results.static, is_closed)

    def _load_or_compile(self, shardings: tuple[Any, ...]) -> Any:
        first = next((x for x in shardings if x is not None), None)
        device = min(first.addressable_devices, key=lambda d: d.id) if first else default_device()
        name = self._routine.name
        arrays = [
            jax.ShapeDtypeStruct(t.shape, t.dtype, weak_type=t.weak_type, sharding=sharding)
            for t, sharding in zip(self._types, shardings, strict=True)
        ]

        def run(*arrays: Any) -> list[Any]:
            with jax_state.sharing_traces():
                return jitted(self._routine)(*arrays).arrays

        def build(is_for_disk: bool) -> Any:
            # An executable loaded from JAX's own cache loses its code when serialized again. So
            # ours bypass that cache, under a name that nothing in it has.
            run.__name__ = f"arraygfx_{name}" if is_for_disk else name
            options = compiler_options(device.platform)
            lowered = jax.jit(run, compiler_options=options).lower(*arrays)
            if is_for_disk:
                _strip_locations(lowered.compiler_ir())
            with jax_state.outside_jax_cache() if is_for_disk else contextlib.nullcontext():
                compiled = lowered.compile()
            jax.monitoring.record_event(COMPILED, name=name)
            return compiled

        def load(data: bytes) -> Any:
            compiled = _load_executable(data, device.client)
            jax.monitoring.record_event(LOADED, name=name)
            return compiled

        return self._disk_cached(shardings, device, build, _dump_executable, load)

    def _disk_cached(
        self,
        detail: Any,
        device: Any,
        make: Callable[[bool], T],
        dump: Callable[[T], bytes],
        load: Callable[[bytes], T],
    ) -> T:
        """Loads the value that `detail` names, or else calls `make(is_for_disk)` and stores it."""
        # The hosts of a cluster must all compile together, and so cannot wait for each other.
        is_one_host = jax.process_count() == 1
        key = key_for((self._routine, self._types, detail), device) if is_one_host else None
        if key is None or (folder := disk_cache.folder()) is None:
            with announced():
                return make(False)

        def stored() -> T | None:
            if (data := disk_cache.read(folder, key)) is not None:
                with contextlib.suppress(Exception):  # the runtime refuses it, so replace it
                    return load(data)
            return None

        if (value := stored()) is not None:
            return value
        with announced(), disk_cache.locked(folder, key):
            if (value := stored()) is None:
                value = make(True)
                with contextlib.suppress(Exception):  # a host callback cannot be serialized
                    if source_is_unchanged():
                        disk_cache.write(folder, key, dump(value))
        return value


def _strip_locations(module: Any) -> None:
    """Source lines and names are two fifths of an executable's size, and of its time to load."""
    with module.context:
        PassManager.parse("builtin.module(strip-debuginfo)").run(module.operation)


_lookup_lock = threading.RLock()


def specialized(routine: Routine, arrays: Sequence[Any]) -> Specialized:
    """The cached `Specialized` for arguments with the types of `arrays`."""
    types = tuple([getattr(x, "aval", None) or _host_type(x) for x in arrays])
    with _lookup_lock:
        return _in_memory(routine, types, jax_state.trace_context())


def _is_default(sharding: Any) -> bool:
    device = default_device()
    in_default_memory = sharding.memory_kind == device.default_memory().kind
    return not hasattr(sharding, "mesh") and in_default_memory and sharding.device_set == {device}


def _host_type(array: Any) -> ShapedArray:
    """A faster `jax.typeof`, which would otherwise be most of the cost of a call."""
    if type(array) is not np.ndarray:
        return jax.typeof(array)
    return _numpy_type(array.shape, array.dtype, jax.enable_x64.value)


@functools.lru_cache(1024)
def _numpy_type(shape: tuple[int, ...], dtype: np.dtype, is_x64: bool) -> ShapedArray:
    return ShapedArray(shape, jax.dtypes.canonicalize_dtype(dtype))


@BoundedCache
def _in_memory(routine: Routine, types: tuple[ShapedArray, ...], settings: Any) -> Specialized:
    return Specialized(routine, types)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # Equinox compares its absent-field sentinel by identity, which unflattening restores.
        if type(value).__module__.startswith("equinox.") and not jax.tree.leaves(value):
            return jax.tree.unflatten, (jax.tree.structure(value), ())
        return NotImplemented


def _dump_signature(signature: Signature) -> bytes:
    types = [(t.shape, t.dtype, t.weak_type, t.sharding) for t in signature.types]
    stream = io.BytesIO()
    _Pickler(stream).dump((types, *signature[1:]))
    if _load_signature(stream.getvalue()) != signature:
        raise pickle.PicklingError("the results hold an object that only this process knows")
    return stream.getvalue()


def _load_signature(data: bytes) -> Signature:
    types, *rest = pickle.loads(data)
    return Signature(tuple(ShapedArray(*t[:3], sharding=t[3]) for t in types), *rest)


def _dump_executable(compiled: Any) -> bytes:
    # JAX 0.12 compares `Layout.AUTO` by identity, so a copy would make the result types unequal.
    copyreg.pickle(type(layout.Layout.AUTO), lambda _: (getattr, (layout.Layout, "AUTO")))
    devices = [device.id for device in compiled.runtime_executable().local_devices()]
    return pickle.dumps((devices, serialize_executable.serialize(compiled)))


def _load_executable(data: bytes, client: Any) -> Any:
    numbers, (code, arguments, results) = pickle.loads(data)
    by_number = {device.id: device for device in client.devices()}
    devices = [by_number[number] for number in numbers]
    return serialize_executable.deserialize_and_load(
        code, arguments, results, backend=client, execution_devices=devices
    )
