"""Functions of flat lists of arrays, and the derivatives and batches of such functions.

A routine is a value: equal routines compute the same thing. So one can be looked up in a cache,
in this process or another, without being traced.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.core import ShapedArray

from arraygfx._base.jax_state import standard_promotion
from arraygfx._compiling.lru import Recent

Mask = tuple[bool, ...]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def chosen(items: Iterable[Any], mask: Iterable[bool]) -> list[Any]:
    return [item for item, is_chosen in zip(items, mask, strict=True) if is_chosen]


def replaced(items: Iterable[Any], mask: Iterable[bool], new: Iterable[Any]) -> list[Any]:
    """`items`, with the next of `new` in each place that `mask` chooses."""
    rest = iter(new)
    return [next(rest) if is_new else item for item, is_new in zip(items, mask, strict=True)]


def is_inexact(array: Any) -> bool:
    return jnp.issubdtype(array.dtype, jnp.inexact)


class Layout(NamedTuple):
    """A pytree without its arrays."""

    structure: Any
    # None for an array. Any other leaf comes with its type, since 1 == 1.0 == True.
    leaves: tuple[tuple[type, Any] | None, ...]

    def filled(self, arrays: Iterable[Any]) -> Any:
        rest = iter(arrays)
        return self.structure.unflatten([x[1] if x else next(rest) for x in self.leaves])


def split(tree: Any) -> tuple[list[Any], Layout]:
    leaves, structure = jax.tree.flatten(tree)
    others = tuple([None if eqx.is_array(x) else (type(x), x) for x in leaves])
    arrays = [x for x, other in zip(leaves, others, strict=True) if not other]
    return arrays, Layout(structure, others)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Results:
    arrays: list[Any]
    layout: Layout | None = dataclasses.field(default=None, metadata={"static": True})


@dataclasses.dataclass(frozen=True)
class Call:
    """A function, with all of its arguments but the arrays."""

    function: Callable[..., Any]
    arguments: Layout

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "program")

    def __call__(self, *arrays: Any) -> Results:
        args, kwargs = self.arguments.filled(arrays)
        return Results(*split(self.function(*args, **kwargs)))


@dataclasses.dataclass(frozen=True)
class _Derived:
    source: "Routine"

    @property
    def name(self) -> str:
        return f"{self.source.name}.{type(self).__name__.lower()}"


@dataclasses.dataclass(frozen=True)
class Batched(_Derived):
    axes: tuple[int | None, ...]

    def __call__(self, *arrays: Any) -> Results:
        return Results(jax.vmap(jitted(self.source), self.axes)(*arrays).arrays)


@dataclasses.dataclass(frozen=True)
class Forward(_Derived):
    """The source's results, and then the residuals that its derivative needs."""

    varied: Mask  # the arguments that have tangents

    def __call__(self, *arrays: Any) -> Results:
        results, push, is_residual = _linearized(self.source, self.varied, arrays)
        return Results(results + chosen(jax.tree.leaves(push), is_residual))


@dataclasses.dataclass(frozen=True)
class Tangent(_Derived):
    """From the source's arguments, residuals and tangents, the tangents of its float results."""

    varied: Mask

    def __call__(self, *given: Any) -> Results:
        first, last = len(self.varied), len(given) - sum(self.varied)
        # With its residuals replaced, the forward pass is dead code, and is never compiled.
        _, push, is_residual = _linearized(self.source, self.varied, given[:first])
        leaves, structure = jax.tree.flatten(push)
        push = jax.tree.unflatten(structure, replaced(leaves, is_residual, given[first:last]))
        return Results(push(*given[last:]))


@dataclasses.dataclass(frozen=True)
class Transposed(_Derived):
    """From the source's other arguments and its cotangents, those of its linear arguments."""

    linear: tuple[ShapedArray | None, ...]  # the type of each argument that it is linear in

    def __call__(self, *given: Any) -> Results:
        is_linear, is_fixed = ([(t is None) == x for t in self.linear] for x in (False, True))
        arrays = replaced(self.linear, is_fixed, given)

        def apply(*linear: Any) -> list[Any]:
            return jitted(self.source)(*replaced(arrays, is_linear, linear)).arrays

        pull = jax.linear_transpose(apply, *chosen(self.linear, is_linear))
        return Results(list(pull(list(given[sum(is_fixed) :]))))


Routine = Call | Batched | Forward | Tangent | Transposed


def _linearized(
    routine: Routine, varied: Mask, arrays: Sequence[Any]
) -> tuple[list[Any], Any, list[bool]]:
    """The results; the tangent map, as a pytree; and which of its leaves had to be computed."""

    def apply(*moved: Any) -> tuple[list[Any], list[Any]]:
        results = jitted(routine)(*replaced(arrays, varied, moved)).arrays
        return list(filter(is_inexact, results)), results

    _, push, results = jax.linearize(apply, *chosen(arrays, varied), has_aux=True)
    given = set(map(id, arrays))
    leaves = jax.tree.leaves(push)
    return results, push, [isinstance(x, jax.core.Tracer) and id(x) not in given for x in leaves]


def jitted(routine: Routine) -> Callable[..., Results]:
    """`routine` under `jit`, so that it is traced once for each list of types."""
    return lambda *arrays: _jit_for(routine, tuple(map(np.shape, arrays)))(*arrays)


@Recent
def _jit_for(routine: Routine, shapes: tuple[tuple[int, ...], ...]) -> Callable[..., Results]:
    """JAX frees traces and code only with their function, so each list of shapes has its own."""

    def run(*arrays: Any) -> Results:
        with standard_promotion():
            return routine(*arrays)

    run.__name__ = run.__qualname__ = routine.name
    return jax.jit(run)


def bounded_jit(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """`eqx.filter_jit`, except that code for trees and sizes not used lately is freed."""

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        arrays, arguments = split((args, kwargs))
        results = jitted(Call(function, arguments))(*arrays)
        assert results.layout is not None
        return results.layout.filled(results.arrays)

    return call
