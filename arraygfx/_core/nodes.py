"""Equinox modules for large trees, with constant-time construction and method calls.

Equinox visits every leaf under each module that it makes, and a bound method is such a module. A
chain of n operators would therefore take n squared steps.
"""

import dataclasses
import functools
import types
from collections.abc import Generator
from typing import TYPE_CHECKING, Any, TypeVar, cast

import equinox as eqx

T = TypeVar("T")

# Attribute access without Equinox's hooks, which are slow, and without making a `__dict__`.
field_of, _set = object.__getattribute__, object.__setattr__


@functools.cache
def field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind))


def unchecked(kind: type[T], *values: Any) -> T:
    """`kind(*values)`, skipping the constructor and its checks."""
    node = object.__new__(kind)
    for name, value in zip(field_names(cast(Any, kind)), values, strict=True):
        _set(node, name, value)
    return node


def replace_unchecked(node: T, **changes: Any) -> T:
    """`dataclasses.replace`, skipping the constructor and its checks."""
    names = field_names(cast(Any, type(node)))
    return unchecked(type(node), *(changes.get(name, getattr(node, name)) for name in names))


def trampoline(visit: Generator[Any, Any, T]) -> T:
    """Runs a recursive generator to any depth. To recurse, it yields another generator."""
    stack, result = [visit], None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as stop:
            stack.pop()
            result = stop.value
    return cast(T, result)


class FastModule:
    """A mixin, to list before `eqx.Module`. `_memo` caches values derived from the fields."""

    # Not in `__dict__`, whose size is part of a module's tree structure.
    __slots__ = ("_memo",)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            found = object.__getattribute__(self, name)
            if type(found) is not types.MethodType or name[0] == "_" or found.__self__ is not self:
                return found
            # A public method must be a pytree, as in Equinox, so copy a cached one and bind it.
            template = _method(type(self), name)
            method = object.__new__(type(template))
            vars(method).update(vars(template), __self__=self)
            return method


@functools.cache
def _method(kind: type[eqx.Module], name: str) -> Any:
    return eqx.Module.__getattribute__(object.__new__(kind), name)
