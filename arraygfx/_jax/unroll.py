"""Vector formulas, run as scalar ones.

Fields are written for one point, with vectors. Mapped over rays as they stand, they would carry a
last axis of 3, which no processor's vector unit fits. This interpreter turns each short array into
a list of scalars first. What it does not know, or is too large (a network's layers), stays whole.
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

from arraygfx._jax.jaxprs import bind, interpret
from arraygfx._jax.kernels import fast_max, fast_min, fusion_barrier

# Up to a 4 x 4 matrix.
_SHORT = 16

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
    """The array whose element at each index i is `items[places[i]]`."""

    items: list[Any]
    places: np.ndarray

    @staticmethod
    def listed(items: Sequence[Any], shape: Sequence[int]) -> "_Scalars":
        return _Scalars(list(items), np.arange(len(items)).reshape(shape))

    def flat(self) -> list[Any]:
        return [self.items[i] for i in self.places.flat]


def _split(array: Any, lanes: int = 0) -> _Scalars:
    """An array as scalars, or as rows if it has an axis of `lanes` at the end."""
    if isinstance(array, _Scalars):
        return array
    shape = np.shape(array)[: np.ndim(array) - lanes]
    return _Scalars.listed([array[i] if i else array for i in np.ndindex(shape)], shape)


def _whole(value: Any) -> Any:
    if not isinstance(value, _Scalars):
        return value
    items = value.flat()
    if value.places.ndim == 0:
        return items[0]
    return jnp.stack(items).reshape(value.places.shape + jnp.shape(items[0]))


def _is_short(shape: Sequence[int]) -> bool:
    return 0 < math.prod(shape) <= _SHORT


def _rearranged(name: str, params: dict[str, Any], places: np.ndarray) -> np.ndarray | None:
    """What an operation that only moves elements does to `places`; None for any other."""
    match name:
        case "broadcast_in_dim":
            shape, kept = params["shape"], params["broadcast_dimensions"]
            added = [axis for axis in range(len(shape)) if axis not in kept]
            return np.broadcast_to(np.expand_dims(places, tuple(added)), shape)
        case "reshape" if params["dimensions"] is None:
            return places.reshape(params["new_sizes"])
        case "squeeze":
            return places.squeeze(tuple(params["dimensions"]))
        case "transpose":
            return places.transpose(params["permutation"])
        case "rev":
            return np.flip(places, params["dimensions"])
        case "slice":
            bounds = params["start_indices"], params["limit_indices"]
            return places[tuple(map(slice, *bounds, params["strides"] or [1] * places.ndim))]
    return None


def _rows(operand: _Scalars, kept: Sequence[int], folded: Sequence[int]) -> list[list[Any]]:
    """For each place along the `kept` axes, the elements along the `folded` ones."""
    length = math.prod(operand.places.shape[axis] for axis in folded)
    places = operand.places.transpose([*kept, *folded]).reshape(-1, length)
    return [[operand.items[i] for i in row] for row in places]


def _other_axes(operand: _Scalars, axes: Sequence[int]) -> list[int]:
    return [axis for axis in range(operand.places.ndim) if axis not in axes]


def _on_scalars(eqn: JaxprEqn, operands: list[_Scalars]) -> list[_Scalars] | None:
    name, params, first = eqn.primitive.name, eqn.params, operands[0]
    shape = eqn.outvars[0].aval.shape  # type: ignore[attr-defined]
    if (places := _rearranged(name, params, first.places)) is not None:
        return [_Scalars(first.items, np.asarray(places))]
    if name in ELEMENTWISE:
        apply = _COMBINE[name] if name in ("min", "max") else lambda *x: bind(eqn, *x)[0]
        columns = (_Scalars(x.items, np.broadcast_to(x.places, shape)).flat() for x in operands)
        return [_Scalars.listed(list(map(apply, *columns)), shape)]
    if name.startswith("reduce_") and (combine := _COMBINE.get(name.removeprefix("reduce_"))):
        rows = _rows(first, _other_axes(first, params["axes"]), params["axes"])
        return [_Scalars.listed([functools.reduce(combine, row) for row in rows], shape)]
    if name == "dot_general" and not params["dimension_numbers"][1][0]:
        summed = zip(operands, params["dimension_numbers"][0], strict=True)
        pairs = itertools.product(*(_rows(x, _other_axes(x, axes), axes) for x, axes in summed))
        sums = [functools.reduce(lax.add, map(jnp.multiply, *pair)) for pair in pairs]
        return [_Scalars.listed(sums, shape)]
    if name in ("concatenate", "stack"):
        starts = np.cumsum([0, *(len(x.items) for x in operands)])
        parts = [x.places + start for x, start in zip(operands, starts, strict=False)]
        places = getattr(np, name)(parts, params["axis" if name == "stack" else "dimension"])
        return [_Scalars([item for x in operands for item in x.items], places)]
    if name == "unstack":
        parts = list(np.moveaxis(first.places, params["axis"], 0))
        return [_Scalars(first.items, np.asarray(part)) for part in parts]
    if name == "split":
        parts = np.split(first.places, np.cumsum(params["sizes"])[:-1], params["axis"])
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
        return results or bind(eqn, *map(_whole, operands))

    return interpret(closed, arguments, apply)


def unrolled(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`, computed on scalars."""
    traced, like = jax.make_jaxpr(function, return_shape=True)(*arguments)
    results = _interpret(traced, jax.tree.leaves(arguments))
    return jax.tree.unflatten(jax.tree.structure(like), map(_whole, results))


def vmap_unrolled(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function` of one ray, for many. Every array, in and out, has the rays on its last axis."""
    arrays, tree = jax.tree.flatten(arguments)
    one = (mapped_aval(x.shape[-1], x.ndim - 1, jax.typeof(x)) for x in arrays)
    traced, like = jax.make_jaxpr(function, return_shape=True)(*jax.tree.unflatten(tree, one))

    def on_scalars(items: list[list[Any]]) -> list[list[Any]]:
        given = (
            _Scalars.listed(row, x.shape[:-1]) if row else jnp.zeros(x.shape[:-1], x.dtype)
            for row, x in zip(items, arrays, strict=True)
        )
        return [_split(x).flat() for x in _interpret(traced, list(given))]

    results = jax.vmap(on_scalars)([_split(array, lanes=1).items for array in arrays])
    wholes = (
        _whole(_Scalars.listed(row, x.shape))
        if row
        else jnp.zeros((*x.shape, arrays[0].shape[-1]), x.dtype)
        for row, x in zip(results, jax.tree.leaves(like), strict=True)
    )
    return jax.tree.unflatten(jax.tree.structure(like), wholes)


def vmap_stage(function: Callable[..., Any], *arguments: Any) -> Any:
    """`vmap_unrolled` as one stage of a pipeline: its results are computed here, and once."""
    return fusion_barrier(vmap_unrolled(function, *arguments))


def vmap_last_axis(function: Callable[..., Any], *arguments: Any) -> Any:
    """`vmap_unrolled` with vectors left whole: slower to run, but far quicker to compile."""
    return jax.vmap(function, in_axes=-1, out_axes=-1)(*arguments)
