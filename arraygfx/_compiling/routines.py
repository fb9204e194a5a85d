"""Routines: hashable functions of flat lists of arrays, and their derivatives and batched forms.

Equal routines compute the same function, so a routine can be looked up in a cache, in this process
or another, without being traced.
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
from arraygfx._compiling.lru import BoundedCache

Flags = tuple[bool, ...]
Arguments = ParamSpec("Arguments")
T = TypeVar("T")


def select(items: Iterable[Any], flags: Iterable[bool]) -> list[Any]:
    return [item for item, is_chosen in zip(items, flags, strict=True) if is_chosen]


def substitute(items: Iterable[Any], flags: Iterable[bool], new: Iterable[Any]) -> list[Any]:
    """`items`, with the next of `new` at each position where `flags` is true."""
    rest = iter(new)
    return [next(rest) if is_new else item for item, is_new in zip(items, flags, strict=True)]


def is_inexact(array: Any) -> bool:
    return jnp.issubdtype(array.dtype, jnp.inexact)


class StaticTree(NamedTuple):
    """The static part of a pytree: everything but its arrays."""

    structure: Any
    # None for an array. Any other leaf comes with its type, since 1 == 1.0 == True.
    leaves: tuple[tuple[type, Any] | None, ...]

    def combine(self, arrays: Iterable[Any]) -> Any:
        rest = iter(arrays)
        return self.structure.unflatten([x[1] if x else next(rest) for x in self.leaves])


def split_arrays(tree: Any) -> tuple[list[Any], StaticTree]:
    leaves, structure = jax.tree.flatten(tree)
    others = tuple([None if eqx.is_array(x) else (type(x), x) for x in leaves])
    arrays = [x for x, other in zip(leaves, others, strict=True) if not other]
    return arrays, StaticTree(structure, others)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Outputs:
    arrays: list[Any]
    static: StaticTree | None = dataclasses.field(default=None, metadata={"static": True})


@dataclasses.dataclass(frozen=True)
class Call:
    """A function with its static arguments bound."""

    function: Callable[..., Any]
    arguments: StaticTree

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "program")

    def __call__(self, *arrays: Any) -> Outputs:
        args, kwargs = self.arguments.combine(arrays)
        return Outputs(*split_arrays(self.function(*args, **kwargs)))


@dataclasses.dataclass(frozen=True)
class _Derived:
    source: "Routine"

    @property
    def name(self) -> str:
        return f"{self.source.name}.{type(self).__name__.lower()}"


@dataclasses.dataclass(frozen=True)
class Batched(_Derived):
    axes: tuple[int | None, ...]

    def __call__(self, *arrays: Any) -> Outputs:
        return Outputs(jax.vmap(jitted(self.source), self.axes)(*arrays).arrays)


@dataclasses.dataclass(frozen=True)
class Forward(_Derived):
    """The source's results, followed by the residuals that its JVP needs."""

    varied: Flags  # the arguments that have tangents

    def __call__(self, *arrays: Any) -> Outputs:
        results, jvp, is_residual = _linearized(self.source, self.varied, arrays)
        return Outputs(results + select(jax.tree.leaves(jvp), is_residual))


@dataclasses.dataclass(frozen=True)
class Tangent(_Derived):
    """The JVP: from the source's arguments, residuals and tangents to its output tangents."""

    varied: Flags

    def __call__(self, *given: Any) -> Outputs:
        first, last = len(self.varied), len(given) - sum(self.varied)
        # With its residuals replaced, the forward pass is dead code, and is never compiled.
        _, jvp, is_residual = _linearized(self.source, self.varied, given[:first])
        leaves, structure = jax.tree.flatten(jvp)
        jvp = jax.tree.unflatten(structure, substitute(leaves, is_residual, given[first:last]))
        return Outputs(jvp(*given[last:]))


@dataclasses.dataclass(frozen=True)
class Transposed(_Derived):
    """The transpose: from the source's fixed arguments and cotangents to its input cotangents."""

    linear: tuple[ShapedArray | None, ...]  # the type of each argument that it is linear in

    def __call__(self, *given: Any) -> Outputs:
        is_linear, is_fixed = ([(t is None) == x for t in self.linear] for x in (False, True))
        arrays = substitute(self.linear, is_fixed, given)

        def apply(*linear: Any) -> list[Any]:
            return jitted(self.source)(*substitute(arrays, is_linear, linear)).arrays

        transpose = jax.linear_transpose(apply, *select(self.linear, is_linear))
        return Outputs(list(transpose(list(given[sum(is_fixed) :]))))


Routine = Call | Batched | Forward | Tangent | Transposed


def _linearized(
    routine: Routine, varied: Flags, arrays: Sequence[Any]
) -> tuple[list[Any], Any, list[bool]]:
    """The results, the JVP function (a pytree), and which of its leaves are residuals."""

    def apply(*primals: Any) -> tuple[list[Any], list[Any]]:
        results = jitted(routine)(*substitute(arrays, varied, primals)).arrays
        return list(filter(is_inexact, results)), results

    _, jvp, results = jax.linearize(apply, *select(arrays, varied), has_aux=True)
    given = set(map(id, arrays))
    leaves = jax.tree.leaves(jvp)
    return results, jvp, [isinstance(x, jax.core.Tracer) and id(x) not in given for x in leaves]


def jitted(routine: Routine) -> Callable[..., Outputs]:
    """`routine` under `jit`, so that it is traced once for each list of types."""
    return lambda *arrays: _jit_for(routine, tuple(map(np.shape, arrays)))(*arrays)


@BoundedCache
def _jit_for(routine: Routine, shapes: tuple[tuple[int, ...], ...]) -> Callable[..., Outputs]:
    """JAX frees traces and code only with their function, so each list of shapes has its own."""

    def run(*arrays: Any) -> Outputs:
        with standard_promotion():
            return routine(*arrays)

    run.__name__ = run.__qualname__ = routine.name
    return jax.jit(run)


def bounded_jit(function: Callable[Arguments, T]) -> Callable[Arguments, T]:
    """Like `eqx.filter_jit`, but frees the code for structures and shapes not used recently."""

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> T:
        arrays, arguments = split_arrays((args, kwargs))
        results = jitted(Call(function, arguments))(*arrays)
        assert results.static is not None
        return results.static.combine(results.arrays)

    return call
