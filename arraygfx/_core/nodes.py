"""Nodes of large trees, which take constant time to make and to call a method of.

Equinox walks every leaf under each module that it makes, and a bound method is such a module. A
chain of n operators would take n squared steps.
"""

import dataclasses
import functools
import types
from collections.abc import Generator
from typing import TYPE_CHECKING, Any, TypeVar, cast

import equinox as eqx

Kind = TypeVar("Kind")


@functools.cache
def field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind))


def unchecked(kind: type[Kind], *values: Any) -> Kind:
    """`kind(*values)`, for values that are already checked."""
    node = object.__new__(kind)
    vars(node).update(zip(field_names(cast(Any, kind)), values, strict=True))
    return node


def replaced(node: Kind, **changes: Any) -> Kind:
    """`dataclasses.replace`, for values that are already checked."""
    names = field_names(cast(Any, type(node)))
    return unchecked(type(node), *(changes.get(name, getattr(node, name)) for name in names))


def trampoline(visit: Generator[Any, Any, Kind]) -> Kind:
    """Recursion of any depth: in place of a call, a generator yields another for its result."""
    stack, result = [visit], None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as stop:
            stack.pop()
            result = stop.value
    return cast(Kind, result)


class Node:
    """List it before `eqx.Module`. `_memo` is for what follows from a node's fields."""

    # Not in `__dict__`, whose size is part of a module's tree structure.
    __slots__ = ("_memo",)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            found = object.__getattribute__(self, name)
            if type(found) is not types.MethodType or name[0] == "_" or found.__self__ is not self:
                return found
            # A public method is a pytree, as Equinox makes it.
            blank = _method(type(self), name)
            method = object.__new__(type(blank))
            vars(method).update(vars(blank), __self__=self)
            return method


@functools.cache
def _method(kind: type[eqx.Module], name: str) -> Any:
    return eqx.Module.__getattribute__(object.__new__(kind), name)
