"""Compiled code for a routine: from memory, or else from disk, or else from the compiler."""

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

from arraygfx._base.arguments import is_traced
from arraygfx._base.jax_state import (
    default_device,
    is_debugging,
    outside_jax_cache,
    sharing_traces,
    trace_context,
)
from arraygfx._compiling import disk_cache
from arraygfx._compiling.cache_keys import key_for, source_is_unchanged
from arraygfx._compiling.lru import Recent
from arraygfx._compiling.notice import announced
from arraygfx._compiling.options import compiler_options
from arraygfx._compiling.routines import Routine, jitted

Value = TypeVar("Value")

# Events for `jax.monitoring`, with the routine's `name`.
COMPILED, LOADED = "/arraygfx/program/compiled", "/arraygfx/program/loaded"


class Signature(NamedTuple):
    """What a routine returns, which is all that a caller who is tracing needs."""

    types: tuple[ShapedArray, ...]
    layout: Any
    # Whether it can run apart from its caller: it has no effects and closes over no tracer.
    is_closed: bool = True


class Specialized:
    """A routine, for one list of argument types and one set of JAX's settings."""

    def __init__(self, routine: Routine, types: tuple[ShapedArray, ...]) -> None:
        self._routine, self._types = routine, types
        self._signature: Signature | None = None
        self._executables: dict[tuple[Any, ...], Any] = {}
        self._lock = threading.RLock()

    def signature(self) -> Signature:
        if self._signature is None:
            with self._lock:
                self._signature = self._signature or self._through_disk(
                    "signature", default_device(), self._trace, _dump_signature, _load_signature
                )
        return self._signature

    def __call__(self, *arrays: Any) -> Sequence[Any]:
        if is_debugging():
            return jitted(self._routine)(*arrays).arrays
        places = tuple([x.sharding if getattr(x, "committed", False) else None for x in arrays])
        return (self._executables.get(places) or self.executable(places))(*arrays)

    def executable(self, places: tuple[Any, ...]) -> Any:
        """For arrays that are committed to these shardings, or are free where there is None."""
        with self._lock:
            if places in self._executables:
                return self._executables[places]
            placed = set(places) - {None}
            if len(placed) == 1 and _is_default(*placed):
                # Arrays that are committed to the default device need no code of their own.
                free = self.executable((None,) * len(places))
                self._executables[places] = lambda *x: jax.device_put(free(*x), *placed)
            else:
                self._executables[places] = self._load_or_compile(places)
            return self._executables[places]

    def _trace(self, is_for_disk: bool) -> Signature:
        with sharing_traces():
            traced, results = jax.make_jaxpr(jitted(self._routine), return_shape=True)(*self._types)
        is_closed = not traced.effects and not is_traced(traced.consts)
        return Signature(tuple(traced.out_avals), results.layout, is_closed)

    def _load_or_compile(self, places: tuple[Any, ...]) -> Any:
        placed = (min(x.addressable_devices, key=lambda d: d.id) for x in places if x is not None)
        device = next(placed, None) or default_device()
        name = self._routine.name
        arrays = [
            jax.ShapeDtypeStruct(t.shape, t.dtype, weak_type=t.weak_type, sharding=place)
            for t, place in zip(self._types, places, strict=True)
        ]

        def run(*arrays: Any) -> list[Any]:
            with sharing_traces():
                return jitted(self._routine)(*arrays).arrays

        def build(is_for_disk: bool) -> Any:
            # An executable that came from JAX's own cache loses its code when serialized again.
            # So one for our cache is not put there, and has a name that nothing there has.
            run.__name__ = f"arraygfx_{name}" if is_for_disk else name
            lowered = jax.jit(run, compiler_options=compiler_options(device.platform)).lower(
                *arrays
            )
            if is_for_disk:
                _strip_locations(lowered.compiler_ir())
            with outside_jax_cache() if is_for_disk else contextlib.nullcontext():
                compiled = lowered.compile()
            jax.monitoring.record_event(COMPILED, name=name)
            return compiled

        def load(data: bytes) -> Any:
            compiled = _load_executable(data, device.client)
            jax.monitoring.record_event(LOADED, name=name)
            return compiled

        return self._through_disk(places, device, build, _dump_executable, load)

    def _through_disk(
        self,
        detail: Any,
        device: Any,
        make: Callable[[bool], Value],
        dump: Callable[[Value], bytes],
        load: Callable[[bytes], Value],
    ) -> Value:
        # The hosts of a cluster must all compile together, and so cannot wait for each other.
        is_alone = jax.process_count() == 1
        key = key_for((self._routine, self._types, detail), device) if is_alone else None
        if key is None or (folder := disk_cache.folder()) is None:
            with announced():
                return make(False)

        def stored() -> Value | None:
            if (data := disk_cache.read(folder, key)) is not None:
                with contextlib.suppress(Exception):  # the runtime refuses it, so replace it
                    return load(data)
            return None

        if (value := stored()) is not None:
            return value
        with announced(), disk_cache.claimed(folder, key):
            if (value := stored()) is None:
                value = make(True)
                with contextlib.suppress(Exception):  # not all can be serialized: callbacks cannot
                    if source_is_unchanged():
                        disk_cache.write(folder, key, dump(value))
        return value


def _strip_locations(module: Any) -> None:
    """Source lines and names are two fifths of an executable's size, and of its time to load."""
    with module.context:
        PassManager.parse("builtin.module(strip-debuginfo)").run(module.operation)


_lookup_lock = threading.RLock()


def specialized(routine: Routine, arrays: Sequence[Any]) -> Specialized:
    """The one `Specialized` for arguments like `arrays`."""
    types = tuple([getattr(x, "aval", None) or _host_type(x) for x in arrays])
    with _lookup_lock:
        return _in_memory(routine, types, trace_context())


def _is_default(place: Any) -> bool:
    device = default_device()
    is_plain = not hasattr(place, "mesh") and place.memory_kind == device.default_memory().kind
    return is_plain and place.device_set == {device}


def _host_type(array: Any) -> ShapedArray:
    """`jax.typeof`, which would otherwise be most of the cost of a call."""
    if type(array) is not np.ndarray:
        return jax.typeof(array)
    return _numpy_type(array.shape, array.dtype, jax.enable_x64.value)


@functools.lru_cache(1024)
def _numpy_type(shape: tuple[int, ...], dtype: np.dtype, is_x64: bool) -> ShapedArray:
    return ShapedArray(shape, jax.dtypes.canonicalize_dtype(dtype))


@Recent
def _in_memory(routine: Routine, types: tuple[ShapedArray, ...], settings: Any) -> Specialized:
    return Specialized(routine, types)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # Equinox knows its mark for an absent field by identity, which unflattening restores.
        if type(value).__module__.startswith("equinox.") and not jax.tree.leaves(value):
            return jax.tree.unflatten, (jax.tree.structure(value), ())
        return NotImplemented


def _dump_signature(signature: Signature) -> bytes:
    types = [(t.shape, t.dtype, t.weak_type, t.sharding) for t in signature.types]
    stream = io.BytesIO()
    _Pickler(stream).dump((types, *signature[1:]))
    if _load_signature(stream.getvalue()) != signature:
        raise pickle.PicklingError("the layout holds an object that only this process knows")
    return stream.getvalue()


def _load_signature(data: bytes) -> Signature:
    types, *rest = pickle.loads(data)
    return Signature(tuple(ShapedArray(*t[:3], sharding=t[3]) for t in types), *rest)


def _dump_executable(compiled: Any) -> bytes:
    # JAX 0.12 knows this by identity too. With a copy, the results' types would equal no others.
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
