"""Saved scenes: a zip of NumPy arrays, with a JSON tree that says how they fit together."""

import inspect
import io
import itertools
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from arraygfx import raster, sdf  # noqa: F401 (they register their classes)
from arraygfx._app.stored_fields import current_version, from_fields, saved_fields, upgraded
from arraygfx._app.stored_shapes import ShapeError, check_shapes
from arraygfx._base.arguments import check_type
from arraygfx._base.atomic import File, write_atomically
from arraygfx._base.registry import FUNCTIONS, TYPES, import_all

FORMAT = "arraygfx scene"
# Each object, tuple, list or dict is a level. A nested group takes two.
MAX_DEPTH = 32_768

Functions = Mapping[str, Callable[..., Any]]

_INDEX = "scene.json"
# A deeper tree is stored as a list of subtrees, so that neither we nor `json` recurse far.
_SUBTREE_DEPTH = 32
import_all("arraygfx._textures")
TYPES.update({"equinox.mlp": eqx.nn.MLP, "equinox.linear": eqx.nn.Linear})
# Networks' usual activations need no `functions=`.
_ACTIVATIONS = "elu gelu leaky_relu relu sigmoid silu softplus".split()
FUNCTIONS.update({f"jax.{name}": getattr(jax.nn, name) for name in _ACTIVATIONS})
FUNCTIONS.update({"jax.sin": jnp.sin, "jax.tanh": jnp.tanh})
FUNCTIONS["equinox.identity"] = (
    inspect.signature(eqx.nn.MLP.__init__).parameters["final_activation"].default
)
_NAMES = {kind: name for name, kind in TYPES.items()}
_CONTAINERS = {list, tuple, dict, *_NAMES}
# Booleans, integers, floats and complex numbers: what .npy holds without pickle or extensions.
_DTYPE_KINDS = "biufc"
# What zipfile, zlib, json, NumPy and the decoder raise when the bytes are not what was written.
_DAMAGE_ERRORS = (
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


class _UnsupportedError(ValueError):
    """The file may be undamaged, but cannot be loaded here."""


def save_scene(file: File, tree: PyTree, *, functions: Functions | None = None) -> None:
    """Write scene objects, arrays, numbers, strings and containers of them, atomically.

    A `fit` result is saved without its optimizer's state. A function is saved only as a name:
    its name in `functions`, or else its own.
    """
    encoder = _Encoder(_known(functions))
    root, *subtrees = encoder.trees(tree)
    index = {"format": FORMAT, "version": current_version(), "tree": root, "subtrees": subtrees}
    data = io.BytesIO()
    np.savez_compressed(data, *encoder.arrays)
    with zipfile.ZipFile(data, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_INDEX, json.dumps(index, allow_nan=False))
    write_atomically(file, data.getvalue())


def load_scene(file: File, *, functions: Functions | None = None) -> PyTree:
    """Read what `save_scene` wrote. Nothing in the file is run or imported.

    Args:
        functions: the function for each name in the file, such as those of `sdf.custom` shapes.
    """
    known, data = _known(functions), Path(file).read_bytes()
    try:
        if not data.startswith(b"PK"[: len(data)]):
            raise _UnsupportedError("it is not a saved scene")
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            index = _read_index(archive)
            decoder = _Decoder(archive, known, index["version"])
            return decoder.tree([index["tree"], *index.get("subtrees", ())])
    except (_UnsupportedError, ShapeError) as error:
        raise ValueError(f"cannot load {str(file)!r}: {error}") from None
    except RecursionError:
        raise ValueError(
            f"cannot load {str(file)!r}: its JSON is nested too deeply for Python's recursion limit"
        ) from None
    except _DAMAGE_ERRORS as error:
        raise ValueError(
            f"cannot load {str(file)!r}: it is cut short or damaged ({error})"
        ) from error


def _read_index(archive: zipfile.ZipFile) -> dict[str, Any]:
    index = json.loads(archive.read(_INDEX)) if _INDEX in archive.namelist() else {}
    if index.get("format") != FORMAT:
        raise _UnsupportedError("it is not a saved scene")
    version, newest = index["version"], current_version()
    if version > newest:
        raise _UnsupportedError(
            f"its format, version {version}, is newer than {newest}: upgrade arraygfx"
        )
    if version < 1:
        raise ValueError(f"there is no version {version}")
    return index


def _known(functions: Functions | None) -> dict[str, Callable[..., Any]]:
    check_type(functions, "functions", (Mapping, type(None)), "a dict from names to functions")
    for name, function in (functions or {}).items():
        if not isinstance(name, str) or not callable(function):
            raise TypeError(
                f"functions must map names to functions, got {name!r}: {function!r:.80}"
            )
    return {**FUNCTIONS, **(functions or {})}


class _Encoder:
    def __init__(self, known: dict[str, Callable[..., Any]]) -> None:
        self.arrays: list[np.ndarray] = []
        self._known = known
        # The root of each subtree, its depth, and the ids of the lists and dicts that hold it.
        self._roots: list[tuple[Any, int, frozenset[int]]] = []

    def trees(self, tree: Any) -> list[Any]:
        """The JSON of `tree`, and then of each subtree. Each refers only to later ones."""
        self._roots = [(tree, 0, frozenset())]
        return [self._encode(*root) for root in self._roots]  # `_encode` appends to it

    def _encode(self, value: Any, depth: int, ancestors: frozenset[int]) -> Any:
        kind: Any = type(value)
        if kind not in _CONTAINERS:
            return self._leaf(value)
        if depth >= MAX_DEPTH:
            raise ValueError(f"tree must be nested at most {MAX_DEPTH:,} levels deep")
        if id(value) in ancestors:
            raise ValueError(f"tree holds a {kind.__name__} that holds itself")
        if kind in (list, dict):  # only these can be made to hold themselves
            ancestors = ancestors | {id(value)}

        def encode(part: Any) -> Any:
            if (depth + 1) % _SUBTREE_DEPTH or type(part) not in _CONTAINERS:
                return self._encode(part, depth + 1, ancestors)
            self._roots.append((part, depth + 1, ancestors))
            # In the form of an object, so that release 0.1.0 asks to be upgraded.
            return {"type": "subtree", "fields": {"index": len(self._roots) - 1}}

        if kind is dict:
            return {"dict": [[encode(key), encode(part)] for key, part in value.items()]}
        if kind not in _NAMES:
            return {kind.__name__: [encode(part) for part in value]}
        fields = {name: getattr(value, name) for name in saved_fields(kind)}
        try:
            check_shapes(_NAMES[kind], kind, fields)
        except ShapeError as error:
            raise ValueError(f"tree could not be loaded again: {error}") from None
        return {"type": _NAMES[kind], "fields": {key: encode(x) for key, x in fields.items()}}

    def _leaf(self, value: Any) -> Any:
        if isinstance(value, jax.core.Tracer):
            raise TypeError("tree must be known, not traced: save it outside jit, grad or vmap")
        if isinstance(value, jax.Array | np.ndarray | np.generic):
            if getattr(value.dtype, "kind", "?") not in _DTYPE_KINDS:
                raise TypeError(f"tree must hold arrays of NumPy's number types, got {value.dtype}")
            name = f"arr_{len(self.arrays)}"
            self.arrays.append(np.asarray(value))
            return {"array" if isinstance(value, jax.Array) else "numpy": name}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, int | float | str):
            return value
        # A callable pytree is refused, since a name would lose the arrays in it.
        if callable(value) and jax.tree_util.all_leaves([value]):
            return {"function": _function_name(value, self._known)}
        raise TypeError(f"tree holds a {type(value).__name__}, which cannot be saved")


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


class _Decoder:
    def __init__(self, archive: zipfile.ZipFile, known: Functions, version: int) -> None:
        self._archive, self._known, self._version = archive, known, version
        # Each subtree that is read but not yet in its place, with its number of levels.
        self._subtrees: dict[int, tuple[Any, int]] = {}
        self._levels = 0  # of the subtree being read, so far

    def tree(self, trees: list[Any]) -> Any:
        for index in reversed(range(len(trees))):
            self._levels = 0
            self._subtrees[index] = self._decode(trees[index], 0), self._levels
        return self._subtrees[0][0]

    def _note_depth(self, levels: int) -> None:
        self._levels = max(self._levels, levels)
        if levels > MAX_DEPTH:
            raise _UnsupportedError(f"it is nested more than {MAX_DEPTH:,} levels deep")

    def _decode_all(self, nodes: Iterable[Any], depth: int) -> list[Any]:
        self._note_depth(depth + 1)
        return list(map(self._decode, nodes, itertools.repeat(depth + 1)))

    def _decode(self, node: Any, depth: int) -> Any:
        match node:
            case None | int() | float() | str():
                return node
            case {"float": str(text)}:
                return float(text)
            case {"array": str(name)} | {"numpy": str(name)}:
                # Read whole, so that the checksum is tested before the header is believed.
                array = np.load(io.BytesIO(self._archive.read(f"{name}.npy")), allow_pickle=False)
                return jnp.asarray(array) if "array" in node else array
            case {"list": list(parts)}:
                return self._decode_all(parts, depth)
            case {"tuple": list(parts)}:
                return tuple(self._decode_all(parts, depth))
            case {"dict": list(pairs)}:
                keys = self._decode_all((key for key, _ in pairs), depth)
                return dict(zip(keys, self._decode_all((x for _, x in pairs), depth), strict=True))
            case {"function": str(name)}:
                if name not in self._known:
                    raise _UnsupportedError(
                        f"it needs a function: pass functions={{{name!r}: ...}}"
                    )
                return self._known[name]
            case {"type": "subtree", "fields": {"index": int(index)}}:
                value, levels = self._subtrees.pop(index)
                self._note_depth(depth + levels)
                return value
            case {"type": str(name), "fields": dict(fields)}:
                values = self._decode_all(fields.values(), depth)
                return self._build(name, dict(zip(fields, values, strict=True)))
        raise ValueError(f"unknown entry {node!r:.80}")

    def _build(self, name: str, fields: dict[str, Any]) -> Any:
        if name not in TYPES:
            raise _UnsupportedError(
                f"it holds a {name!r}, which this version lacks: upgrade arraygfx"
            )
        kind = TYPES[name]
        fields, expected = upgraded(name, kind, fields, self._version), sorted(saved_fields(kind))
        if sorted(fields) != expected:
            advice = ": upgrade arraygfx" if set(fields) > set(expected) else ""
            raise _UnsupportedError(
                f"its {name!r} has fields {sorted(fields)}, not {expected}{advice}"
            )
        check_shapes(name, kind, fields)
        return from_fields(kind, fields)
