"""The fields that an object is saved with, and the migration of fields from older files.

A new field needs only a default in its class. Any other change needs a migration.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

from arraygfx._fitting.fit import Fit

Fields = dict[str, Any]

# Entry i upgrades format version i + 1 to i + 2. It maps the stored name of each changed class to a
# function from its old fields to its new ones. Objects within the fields are already upgraded.
MIGRATIONS: list[Mapping[str, Callable[[Fields], Fields]]] = []


def current_version() -> int:
    return len(MIGRATIONS) + 1


@functools.cache
def saved_fields(kind: Any) -> tuple[str, ...]:
    if issubclass(kind, tuple):
        return kind._fields
    # An optimizer's state is made of optax's private types, and the pictures are only for display.
    left_out = ("state", "_panels", "_hyperparams") if kind is Fit else ()
    return tuple(field.name for field in dataclasses.fields(kind) if field.name not in left_out)


def upgraded(name: str, kind: Any, fields: Fields, version: int) -> Fields:
    """The `fields` from a file of that `version`, migrated, and with defaults for any it lacks."""
    for migration in MIGRATIONS[version - 1 :]:
        if name in migration:
            fields = migration[name](fields)
    missing = set(saved_fields(kind)) - set(fields)
    return fields | {key: value for key, value in _defaults(kind).items() if key in missing}


def _defaults(kind: Any) -> Fields:
    if issubclass(kind, tuple):
        return kind._field_defaults
    defaults = {}
    for field in dataclasses.fields(kind):
        if field.default is not dataclasses.MISSING:
            defaults[field.name] = field.default
        elif field.default_factory is not dataclasses.MISSING:
            defaults[field.name] = field.default_factory()
    return defaults


def from_fields(kind: Any, fields: Fields) -> Any:
    if issubclass(kind, tuple):
        return kind(**fields)
    # Bypass the constructor, as unflattening a pytree does, since it may take other arguments.
    node = object.__new__(kind)
    for field in saved_fields(kind):
        object.__setattr__(node, field, fields[field])
    return node
