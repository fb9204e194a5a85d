"""Keys for the disk cache, which identify a compiled program across processes."""

import dataclasses
import enum
import functools
import hashlib
import importlib.util
import inspect
import os
import platform
import sys
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jaxlib
import numpy as np
from jax.sharding import AbstractMesh, Mesh, NamedSharding, Sharding
from jax.tree_util import PyTreeDef

from arraygfx._base.jax_state import code_settings
from arraygfx._compiling.options import compiler_options

_RENDERERS = "raster", "sdf"
_PACKAGES = "arraygfx", *(f"arraygfx.{name}" for name in _RENDERERS)
# A name from these packages identifies its code, since the key holds our source and their versions.
_KNOWN_CODE = "arraygfx", "builtins", "equinox", "jax", "jaxlib", "numpy"
_FLAG_VARIABLES = "XLA_FLAGS", "LIBTPU_INIT_ARGS"
_NOT_SETTINGS = ("ARRAYGFX_TEST_DATA",)


class _UnstableError(Exception):
    """A value cannot be recognized in another process."""


def key_for(value: Any, device: Any) -> str | None:
    """A digest of `value` and of everything else that affects the code compiled for `device`.

    None if `value` holds a user's function or class, whose code may differ in another process.
    """
    try:
        text = _describe((value, _environment(device)))
    except (_UnstableError, RecursionError):
        return None
    return hashlib.sha256(text.encode()).hexdigest()


def source_is_unchanged() -> bool:
    """Whether our source files are as at import. If not, the running code may mix versions."""
    return _source_digest() == _SOURCE


def _environment(device: Any) -> dict[str, Any]:
    variables = {
        name: value
        for name, value in os.environ.items()
        if name in _FLAG_VARIABLES or (name.startswith("ARRAYGFX_") and name not in _NOT_SETTINGS)
    }
    return {
        "source": _SOURCE,
        "versions": [sys.version, *(x.__version__ for x in (jax, jaxlib, eqx, np))],
        "backend": (device.client.platform_version, device.client.device_count()),
        "device": device,
        "processor": _processor(),
        "variables": sorted(variables.items()),
        "options": sorted(compiler_options(device.platform).items()),
        "settings": sorted(code_settings().items()),
    }


def _source_digest() -> str:
    digest = hashlib.sha256()
    # An editable install keeps the renderers outside the main package's folder.
    root = Path(__file__).parents[1]
    for package in _PACKAGES:
        folder = root.joinpath(*package.split(".")[1:])
        if not folder.is_dir() and (spec := importlib.util.find_spec(package)) and spec.origin:
            folder = Path(spec.origin).parent
        # Each renderer is hashed as its own package, whether or not it is linked from here.
        files = sorted(folder.rglob("*.py"))
        files = [x for x in files if x.relative_to(folder).parts[0] not in _RENDERERS]
        try:
            for file in files:
                digest.update(f"{file.relative_to(folder)}\0".encode() + file.read_bytes())
        except OSError:
            files = []
        if not files:  # as in a zipped or frozen application: match nothing, not even ourselves
            return os.urandom(32).hex()
    return digest.hexdigest()


_SOURCE = _source_digest()


@functools.cache
def _processor() -> tuple[str, ...]:
    """The instruction sets that compiled code may use."""
    features = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
    found = [platform.system(), platform.machine(), *(name for name in features if features[name])]
    try:  # Linux lists more of them than NumPy does
        with open("/proc/cpuinfo") as stream:
            first = iter(lambda: stream.readline().strip(), "")
            found += [x for x in first if x.startswith(("model", "flags", "Features", "CPU part"))]
    except OSError:
        found.append(platform.processor())
    return tuple(found)


def _describe(value: Any) -> str:
    """Text that is equal for equal values, and only for those."""
    kind = type(value)
    if value is None or kind in (bool, int, float, complex, str, bytes, range, type(...)):
        return repr(value)
    if isinstance(value, type) or inspect.isfunction(value):
        return _name(value)
    return f"{_name(kind)}({','.join(_parts(value))})"


def _parts(value: Any) -> list[str]:
    parts: Any
    match value:
        case frozenset() | set():
            return sorted(map(_describe, value))
        case tuple() | list():
            parts = value
        case dict():
            parts = value.items()
        case enum.Enum():
            parts = [value.name]
        case np.dtype():
            parts = [str(value)]
        case np.ndarray() | np.generic() if not value.dtype.hasobject:
            parts = value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
        case PyTreeDef():
            parts = value.node_data(), value.children()
        case jax.core.ShapedArray():
            spec = None if value.sharding.mesh.empty else value.sharding
            parts = value.shape, str(value.dtype), value.weak_type, spec
        case jax.Device():
            parts = value.platform, value.device_kind, value.id
        case Mesh():
            parts = value.abstract_mesh, list(value.devices.flat)
        case AbstractMesh():
            parts = value.shape_tuple, value.axis_types
        case NamedSharding():
            parts = value.mesh, repr(value.spec), value.memory_kind
        case Sharding() if value.num_devices == 1:
            parts = value.device_set, value.memory_kind
        case _ if dataclasses.is_dataclass(value):
            parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
        case _ if not jax.tree.leaves(value):  # such as Equinox's mark for an absent field
            parts = [jax.tree.structure(value)]
        case _:
            raise _UnstableError
    return list(map(_describe, parts))


def _name(code: Any) -> str:
    """The qualified name of a class or function. Raises if that does not identify its code."""
    module, name = code.__module__ or "", code.__qualname__
    if module.partition(".")[0] not in _KNOWN_CODE:
        raise _UnstableError
    if inspect.isfunction(code) or "<locals>" in name:
        # Closures share a name, and a wrapper may have copied one.
        found: Any = sys.modules.get(module)
        for part in name.split("."):
            found = getattr(found, part, None)
        if inspect.unwrap(found, stop=lambda x: x is code) is not code:
            raise _UnstableError
    return f"{module}.{name}"
