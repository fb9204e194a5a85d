"""Unrolls short vectors into scalars, so that a formula vectorizes across rays.

Fields are written for one point, with vectors. Under `vmap` those would leave a last axis of 3,
which fits no processor's SIMD width. This jaxpr interpreter first turns each short array into a
list of scalars. Unknown operations and large arrays (such as a network's layers) stay whole.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn, Literal, mapped_aval

from arraygfx._jax.jaxprs import NUMPY_MOVES, bind, interpret
from arraygfx._jax.kernels import fast_max, fast_min, fusion_barrier

# Up to a 4 x 4 matrix.
_MAX_UNROLLED = 16

ELEMENTWISE = frozenset(
    """abs add add_any and atan2 ceil clamp convert_element_type copy cos div eq exp exp2 expm1
    floor ge gt integer_pow is_finite le log log1p logistic lt max min mul ne neg not or pow rem
    round rsqrt select_n shift_left shift_right_arithmetic shift_right_logical sign sin sqrt
    square stop_gradient sub tan tanh xor arraygfx_fusion_barrier""".split()
)
_COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    "max": fast_max,
    "min": fast_min,
    "sum": lax.add,
    "prod": lax.mul,
    "and": lax.bitwise_and,
    "or": lax.bitwise_or,
}


class _Scalars(NamedTuple):
    """The array whose element at each index i is `items[indices[i]]`."""

    items: list[Any]
    indices: np.ndarray

    @staticmethod
    def from_list(items: Sequence[Any], shape: Sequence[int]) -> "_Scalars":
        return _Scalars(list(items), np.arange(len(items)).reshape(shape))

    def flat(self) -> list[Any]:
        return [self.items[i] for i in self.indices.flat]


def _split(array: Any, batch_axes: int = 0) -> _Scalars:
    """An array as scalars. Its last `batch_axes` axes are left whole."""
    if isinstance(array, _Scalars):
        return array
    shape = np.shape(array)[: np.ndim(array) - batch_axes]
    return _Scalars.from_list([array[i] if i else array for i in np.ndindex(shape)], shape)


def _join(value: Any) -> Any:
    if not isinstance(value, _Scalars):
        return value
    items = value.flat()
    if value.indices.ndim == 0:
        return items[0]
    return jnp.stack(items).reshape(value.indices.shape + jnp.shape(items[0]))


def _is_short(shape: Sequence[int]) -> bool:
    return 0 < math.prod(shape) <= _MAX_UNROLLED


def _rearranged(name: str, params: dict[str, Any], indices: np.ndarray) -> np.ndarray | None:
    """`indices` after an operation that only moves elements; None for any other operation."""
    if name == "reshape" and params["dimensions"] is None:
        return indices.reshape(params["new_sizes"])
    if name == "rev":
        return np.flip(indices, params["dimensions"])
    return NUMPY_MOVES[name](indices, **params) if name in NUMPY_MOVES else None


def _rows(operand: _Scalars, kept: Sequence[int], reduced: Sequence[int]) -> list[list[Any]]:
    """For each index along the `kept` axes, the elements along the `reduced` ones."""
    length = math.prod(operand.indices.shape[axis] for axis in reduced)
    indices = operand.indices.transpose([*kept, *reduced]).reshape(-1, length)
    return [[operand.items[i] for i in row] for row in indices]


def _other_axes(operand: _Scalars, axes: Sequence[int]) -> list[int]:
    return [axis for axis in range(operand.indices.ndim) if axis not in axes]


def _on_scalars(eqn: JaxprEqn, operands: list[_Scalars]) -> list[_Scalars] | None:
    """An equation's results as scalars, or None if there is no rule for it."""
    name, params, first = eqn.primitive.name, eqn.params, operands[0]
    shape = eqn.outvars[0].aval.shape  # type: ignore[attr-defined]
    if (indices := _rearranged(name, params, first.indices)) is not None:
        return [_Scalars(first.items, np.asarray(indices))]
    if name in ELEMENTWISE:
        apply = _COMBINE[name] if name in ("min", "max") else lambda *x: bind(eqn, *x)[0]
        columns = (_Scalars(x.items, np.broadcast_to(x.indices, shape)).flat() for x in operands)
        return [_Scalars.from_list(list(map(apply, *columns)), shape)]
    if name.startswith("reduce_") and (combine := _COMBINE.get(name.removeprefix("reduce_"))):
        rows = _rows(first, _other_axes(first, params["axes"]), params["axes"])
        return [_Scalars.from_list([functools.reduce(combine, row) for row in rows], shape)]
    if name == "dot_general" and not params["dimension_numbers"][1][0]:
        summed = zip(operands, params["dimension_numbers"][0], strict=True)
        pairs = itertools.product(*(_rows(x, _other_axes(x, axes), axes) for x, axes in summed))
        sums = [functools.reduce(lax.add, map(jnp.multiply, *pair)) for pair in pairs]
        return [_Scalars.from_list(sums, shape)]
    if name in ("concatenate", "stack"):
        starts = np.cumsum([0, *(len(x.items) for x in operands)])
        parts = [x.indices + start for x, start in zip(operands, starts, strict=False)]
        indices = getattr(np, name)(parts, params["axis" if name == "stack" else "dimension"])
        return [_Scalars([item for x in operands for item in x.items], indices)]
    if name == "unstack":
        parts = list(np.moveaxis(first.indices, params["axis"], 0))
        return [_Scalars(first.items, np.asarray(part)) for part in parts]
    if name == "split":
        parts = np.split(first.indices, np.cumsum(params["sizes"])[:-1], params["axis"])
        return [_Scalars(first.items, part) for part in parts]
    return None


def _interpret(closed: Any, arguments: Sequence[Any]) -> list[Any]:
    known: dict[Any, _Scalars] = {}  # so that an array is split only once

    def scalars(atom: Any, value: Any) -> _Scalars:
        if isinstance(atom, Literal):
            return _split(value)
        return known.get(atom) or known.setdefault(atom, _split(value))

    def apply(eqn: JaxprEqn, *operands: Any) -> Sequence[Any]:
        if eqn.primitive.name == "jit":
            return _interpret(eqn.params["jaxpr"], operands)
        shapes = (getattr(atom.aval, "shape", (0,)) for atom in (*eqn.invars, *eqn.outvars))
        is_short = operands and all(map(_is_short, shapes))
        results = _on_scalars(eqn, list(map(scalars, eqn.invars, operands))) if is_short else None
        return results or bind(eqn, *map(_join, operands))

    return interpret(closed, arguments, apply)


def unrolled(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`, computed on scalars."""
    traced, like = jax.make_jaxpr(function, return_shape=True)(*arguments)
    results = _interpret(traced, jax.tree.leaves(arguments))
    return jax.tree.unflatten(jax.tree.structure(like), map(_join, results))


def vmap_unrolled(
    function: Callable[..., Any], *arguments: Any, wrapped: Callable[[Any], Any] = lambda f: f
) -> Any:
    """`vmap` of the unrolled `function`. Every argument and result is mapped on its last axis.

    `wrapped` may transform the mapped function, whose arrays each have only that axis.
    """
    arrays, tree = jax.tree.flatten(arguments)
    one = (mapped_aval(x.shape[-1], x.ndim - 1, jax.typeof(x)) for x in arrays)
    traced, like = jax.make_jaxpr(function, return_shape=True)(*jax.tree.unflatten(tree, one))

    def on_scalars(items: list[list[Any]]) -> list[list[Any]]:
        given = (
            _Scalars.from_list(row, x.shape[:-1]) if row else jnp.zeros(x.shape[:-1], x.dtype)
            for row, x in zip(items, arrays, strict=True)
        )
        return [_split(x).flat() for x in _interpret(traced, list(given))]

    results = wrapped(jax.vmap(on_scalars))([_split(array, batch_axes=1).items for array in arrays])
    joined = (
        _join(_Scalars.from_list(row, x.shape))
        if row
        else jnp.zeros((*x.shape, arrays[0].shape[-1]), x.dtype)
        for row, x in zip(results, jax.tree.leaves(like), strict=True)
    )
    return jax.tree.unflatten(jax.tree.structure(like), joined)


def vmap_stage(function: Callable[..., Any], *arguments: Any) -> Any:
    """`vmap_unrolled` followed by a fusion barrier, as one stage of a pipeline."""
    return fusion_barrier(vmap_unrolled(function, *arguments))


def vmap_last_axis(function: Callable[..., Any], *arguments: Any) -> Any:
    """`vmap_unrolled` with vectors left whole: slower to run, but far quicker to compile."""
    return jax.vmap(function, in_axes=-1, out_axes=-1)(*arguments)
