"""Describes the public interface. Run with a release on the path, it records that release:

PYTHONPATH=RELEASE:tests python tests/release/record.py
"""

import argparse
import dataclasses
import importlib
import inspect
import json
import pickle
from pathlib import Path

import jax
from release import scenes

import arraygfx as ag

# This also runs on the release, which has no `__version__` and keeps its modules in one folder.
_cli = importlib.import_module(
    "arraygfx._app.cli" if hasattr(ag, "__version__") else "arraygfx._cli"
)

SAVED = Path(__file__).parent / "saved"
PICKLED = [make for make in scenes.ALL if make is not scenes.networks]  # JAX's `relu` has no pickle

_OPERATORS = {
    f"__{name}__" for name in "call or and sub getitem len iter array enter exit".split()
} | {"_repr_html_", "_repr_png_", "_repr_mimebundle_"}


def parameters(function):
    """Each as [name, kind], or [name, kind, default]."""
    return [
        [p.name, p.kind.name] + ([] if p.default is p.empty else [repr(p.default)])
        for p in inspect.signature(function).parameters.values()
        if p.name != "self" and not p.name.startswith("_")
    ]


def _fields(kind):
    return [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []


def signatures():
    """The parameters of each public name, or None if it is not called."""
    found = {}
    for module in (ag, ag.sdf, ag.raster, ag.curves, ag.noise):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = parameters(value) if callable(value) else None
            if not inspect.isclass(value):
                continue
            if inspect.isabstract(value) or any("VAR" in p[1] for p in found[path]):
                found[path] = None  # a base class, which users do not construct
            for member in {*dir(value), *_fields(value)} - set(dir(tuple)) - set(dir(type)):
                if not member.startswith("_") or member in _OPERATORS:
                    method = getattr(value, member, None)
                    found[f"{path}.{member}"] = parameters(method) if callable(method) else None
            if any("__call__" in vars(base) for base in value.__mro__):
                found[f"{path}.__call__"] = parameters(value.__call__)
            for member in _OPERATORS & set(dir(value)):
                found.setdefault(f"{path}.{member}", None)
    return dict(sorted(found.items()))


def flags(parser=None, command="arraygfx"):
    """For each option of each command: how many values it takes, its default, if it is required."""
    found = {}
    for action in (parser or _cli._parser())._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                found |= flags(subparser, f"{command} {name}")
            continue
        for flag in action.option_strings or [action.metavar]:
            found[f"{command} {flag}"] = [action.nargs, action.default, action.required]
    return found


def leaves(tree):
    """The key path of each leaf, in order, with an array's type and shape."""
    return [
        jax.tree_util.keystr(path)
        + (f" {leaf.dtype}{list(leaf.shape)}" if hasattr(leaf, "dtype") else "")
        for path, leaf in jax.tree.leaves_with_path(tree)
    ]


def attributes(tree):
    """The key path of each public field, static or not, with its value if that is a plain one."""
    found, pending = [], [("", tree)]
    for path, node in pending:
        if isinstance(node, list | tuple | dict):
            parts = node.items() if isinstance(node, dict) else enumerate(node)
            pending += [(f"{path}[{key!r}]", part) for key, part in parts]
        for name in _fields(type(node)):
            if not name.startswith("_"):
                value = getattr(node, name)
                plain = value is None or isinstance(value, int | str)
                found.append(f"{path}.{name}" + (f" = {value!r}" if plain else ""))
                pending.append((f"{path}.{name}", value))
    return found


def _write(name, entries):
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    (SAVED / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    from arraygfx._stored_names import FUNCTIONS, TYPES

    built = {make.__name__: make() for make in scenes.ALL}
    for name, tree in built.items():
        ag.save_scene(SAVED / f"{name}.npz", tree)
    for make in PICKLED:
        (SAVED / f"{make.__name__}.pickle").write_bytes(pickle.dumps(jax.device_get(make())))
    _write("signatures", signatures())
    _write("flags", flags())
    _write("leaves", {name: leaves(tree) for name, tree in built.items()})
    _write("attributes", {name: attributes(tree) for name, tree in built.items()})
    _write("names", {"type": list(TYPES), "function": list(FUNCTIONS)})
