"""The classes and functions that a saved scene may hold, under stable names.

A class's fields are saved by name, so renaming one needs a migration (`_app/stored_fields.py`).
"""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar

Stored = TypeVar("Stored", bound=Callable[..., Any])

TYPES: dict[str, type] = {}
FUNCTIONS: dict[str, Callable[..., Any]] = {}


def stored_as(name: str) -> Callable[[Stored], Stored]:
    """Registers a class or a function. `name` goes into users' files, so it must never change."""

    def register(value: Stored) -> Stored:
        known: dict[str, Any] = TYPES if isinstance(value, type) else FUNCTIONS
        if known.setdefault(name, value).__qualname__ != value.__qualname__:
            raise ValueError(f"{name!r} already names {known[name].__qualname__}")
        known[name] = value  # a reloaded module replaces its own
        return value

    return register


def import_all(package: str) -> None:
    """Imports every module of `package`, so that a new file's classes register themselves."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")
