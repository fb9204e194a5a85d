"""Saved scenes: a zip of NumPy arrays, with a JSON tree that says how they fit together."""

import dataclasses
import io
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from arraygfx._arguments import instance, is_traced
from arraygfx._atomic import File, write_atomically
from arraygfx._fit import Fit
from arraygfx._stored_names import FUNCTIONS, TYPES

FORMAT, VERSION = "arraygfx scene", 1

Functions = Mapping[str, Callable[..., Any]]

_INDEX = "scene.json"
_NAMES = {kind: name for name, kind in TYPES.items()}
# Booleans, integers, floats and complex numbers: what .npy holds without pickle or extensions.
_DTYPE_KINDS = "biufc"
# What zipfile, zlib, json, NumPy and the decoder raise when the bytes are not what was written.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


class _Refusal(ValueError):
    """The file may be sound, but cannot be loaded here."""


def save_scene(file: File, tree: PyTree, *, functions: Functions | None = None) -> None:
    """Write scene objects, arrays, numbers, strings and containers of them. It is all or nothing.

    Of a `fit` result it keeps all but the optimizer's state. Of a function it keeps only a name:
    its name in `functions`, or else its own.
    """
    if is_traced(tree):
        raise TypeError("tree must be known, not traced: save it outside jit, grad or vmap")
    arrays: list[np.ndarray] = []
    index = {"format": FORMAT, "version": VERSION, "tree": _encode(tree, arrays, _known(functions))}
    data = io.BytesIO()
    np.savez_compressed(data, *arrays)
    with zipfile.ZipFile(data, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_INDEX, json.dumps(index, allow_nan=False))
    write_atomically(file, data.getvalue())


def load_scene(file: File, *, functions: Functions | None = None) -> PyTree:
    """What `save_scene` wrote. Nothing in the file is run or imported.

    Args:
        functions: the function for each name in the file, such as those of `sdf.custom` shapes.
    """
    known, data = _known(functions), Path(file).read_bytes()
    try:
        if not data.startswith(b"PK"[: len(data)]):
            raise _Refusal("it is not a saved scene")
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return _decode(_read_tree(archive), archive, known)
    except _Refusal as error:
        raise ValueError(f"cannot load {str(file)!r}: {error}") from None
    except _DAMAGE as error:
        raise ValueError(
            f"cannot load {str(file)!r}: it is cut short or damaged ({error})"
        ) from error


def _read_tree(archive: zipfile.ZipFile) -> Any:
    index = json.loads(archive.read(_INDEX)) if _INDEX in archive.namelist() else {}
    if index.get("format") != FORMAT:
        raise _Refusal("it is not a saved scene")
    if index["version"] > VERSION:
        raise _Refusal(
            f"its format, version {index['version']}, is newer than {VERSION}: upgrade arraygfx"
        )
    return index["tree"]


def _known(functions: Functions | None) -> dict[str, Callable[..., Any]]:
    instance(functions, "functions", (Mapping, type(None)), "a dict from names to functions")
    for name, function in (functions or {}).items():
        if not isinstance(name, str) or not callable(function):
            raise TypeError(
                f"functions must map names to functions, got {name!r}: {function!r:.80}"
            )
    return {**FUNCTIONS, **(functions or {})}


def _fields(kind: Any) -> list[str]:
    if issubclass(kind, tuple):
        return list(kind._fields)
    names = [field.name for field in dataclasses.fields(kind)]
    # An optimizer's state is made of optax's private types, and the pictures are only for display.
    return [name for name in names if kind is not Fit or name not in ("state", "_panels")]


def _encode(value: Any, arrays: list[np.ndarray], known: dict[str, Callable[..., Any]]) -> Any:
    def encode(part: Any) -> Any:
        return _encode(part, arrays, known)

    kind = type(value)
    if isinstance(value, jax.Array | np.ndarray | np.generic):
        if getattr(value.dtype, "kind", "?") not in _DTYPE_KINDS:
            raise TypeError(f"tree must hold arrays of NumPy's number types, got {value.dtype}")
        arrays.append(np.asarray(value))
        return {"array" if isinstance(value, jax.Array) else "numpy": f"arr_{len(arrays) - 1}"}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if kind in (list, tuple):
        return {kind.__name__: [encode(part) for part in value]}
    if kind is dict:
        return {"dict": [[encode(key), encode(part)] for key, part in value.items()]}
    if kind in _NAMES:
        fields = {name: encode(getattr(value, name)) for name in _fields(kind)}
        return {"type": _NAMES[kind], "fields": fields}
    # A callable pytree is refused, since a name would lose the arrays in it.
    if callable(value) and jax.tree_util.all_leaves([value]):
        return {"function": _function_name(value, known)}
    raise TypeError(f"tree holds a {kind.__name__}, which cannot be saved")


def _function_name(function: Callable[..., Any], known: dict[str, Callable[..., Any]]) -> str:
    for name, other in known.items():
        if other is function:
            return name
    name = getattr(function, "__name__", "")
    if not name.isidentifier() or name in known:
        raise ValueError(
            f"tree holds {function!r:.80}, which has no name of its own: "
            "give it one by functions={'name': function}"
        )
    known[name] = function
    return name


def _decode(node: Any, archive: zipfile.ZipFile, known: Functions) -> Any:
    def decode(part: Any) -> Any:
        return _decode(part, archive, known)

    match node:
        case None | int() | float() | str():
            return node
        case {"float": str(text)}:
            return float(text)
        case {"array": str(name)} | {"numpy": str(name)}:
            # Read whole, so that the checksum is tested before the header is believed.
            array = np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
            return jnp.asarray(array) if "array" in node else array
        case {"list": list(parts)}:
            return [decode(part) for part in parts]
        case {"tuple": list(parts)}:
            return tuple(decode(part) for part in parts)
        case {"dict": list(pairs)}:
            return {decode(key): decode(part) for key, part in pairs}
        case {"function": str(name)}:
            if name not in known:
                raise _Refusal(f"it needs a function: pass functions={{{name!r}: ...}}")
            return known[name]
        case {"type": str(name), "fields": dict(fields)}:
            return _build(name, {field: decode(part) for field, part in fields.items()})
    raise ValueError(f"unknown entry {node!r:.80}")


def _build(name: str, fields: dict[str, Any]) -> Any:
    if name not in TYPES:
        raise _Refusal(f"it holds a {name!r}, which this version lacks: upgrade arraygfx")
    kind: Any = TYPES[name]
    if set(fields) != set(_fields(kind)):
        raise _Refusal(f"its {name!r} has fields {sorted(fields)}, not {sorted(_fields(kind))}")
    if issubclass(kind, tuple):
        return kind(**fields)
    # As unflattening a pytree does: a constructor's arguments need not be the fields.
    node = object.__new__(kind)
    for field in _fields(kind):
        object.__setattr__(node, field, fields[field])
    return node
