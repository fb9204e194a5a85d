"""Calling a function of many small arrays on one vector that holds them all.

A renderer joins a scene's leaves into tables, with an operation or two for each leaf, and XLA and
`grad` are slow on thousands of operations. But those only move numbers. So they are done here
once, in NumPy, on the numbers' places in the vector, and each table becomes a single gather.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn, Literal, Var
from jaxtyping import Array, Float, Int

from arraygfx._jax.jaxprs import as_function, free_variables, inlined

Shapes = tuple[tuple[int, ...], ...]

# Constants larger than this are left for XLA to move.
_LARGEST = 1 << 20


def pieces(vector: Any, shapes: Shapes) -> list[Any]:
    ends = np.cumsum([math.prod(shape) for shape in shapes], dtype=int).tolist()
    spans = zip(ends, shapes, strict=True)
    return [vector[end - math.prod(shape) : end].reshape(shape) for end, shape in spans]


def on_pieces(function: Callable[[list[Any]], Any], vector: Array, shapes: Shapes) -> Any:
    """`function(pieces(vector, shapes))`, which returns arrays, in few operations."""
    types = [jax.ShapeDtypeStruct(shape, vector.dtype) for shape in shapes]
    traced, like = jax.make_jaxpr(function, return_shape=True)(types)
    if traced.effects:
        results = jax.core.eval_jaxpr(traced.jaxpr, traced.consts, *pieces(vector, shapes))
        return jax.tree.unflatten(jax.tree.structure(like), results)
    listing = inlined(traced, lambda equation: True)
    places = pieces(np.arange(len(vector), dtype=np.int32), shapes)
    known = {
        variable: _Selection(place, np.zeros(place.shape, vector.dtype))
        for variable, place in zip(listing.inputs, places, strict=True)
    }
    rest = [x for x in listing.equations if not _moved(x, known, listing.constants, vector.dtype)]
    values = listing.constants
    inputs = free_variables(rest, listing.outputs)
    arrays = [values[x] if x in values else known[x].taken(vector) for x in inputs]
    results = as_function(inputs, rest, listing.outputs)(*arrays)
    return jax.tree.unflatten(jax.tree.structure(like), results)


class _Selection(NamedTuple):
    """An array, each of whose numbers is from the vector or is a constant."""

    places: Int[np.ndarray, "..."]  # in the vector, or -1
    constants: Float[np.ndarray, "..."]  # for where the place is -1

    def taken(self, vector: Array) -> Any:
        places, first = self.places, int(self.places.min(initial=len(vector)))
        if (places < 0).all():
            return self.constants
        if first >= 0 and np.array_equal(places.ravel(), first + np.arange(places.size)):
            return vector[first : first + places.size].reshape(places.shape)
        found = vector.at[places.clip(0)].get(mode="promise_in_bounds", wrap_negative_indices=False)
        return found if first >= 0 else jnp.where(places < 0, self.constants, found)


def _broadcast(x: Any, *, shape: Any, broadcast_dimensions: Any, **_: Any) -> Any:
    added = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return np.broadcast_to(np.expand_dims(x, added), shape)


def _slice(x: Any, *, start_indices: Any, limit_indices: Any, strides: Any, **_: Any) -> Any:
    return x[(*map(slice, start_indices, limit_indices, strides or [1] * x.ndim), ...)]


_MOVES: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda *xs, dimension, **_: np.concatenate(xs, dimension),
    "convert_element_type": lambda x, **_: x,
    "copy": lambda x, **_: x,
    "reshape": lambda x, new_sizes, dimensions, **_: (
        x if dimensions is None else x.transpose(dimensions)
    ).reshape(new_sizes),
    "slice": _slice,
    "stage": lambda x, **_: x,
    "squeeze": lambda x, dimensions, **_: x.squeeze(tuple(dimensions)),
    "stack": lambda *xs, axis, **_: np.stack(xs, axis),
    "transpose": lambda x, permutation, **_: x.transpose(permutation),
}


def _moved(
    equation: JaxprEqn, known: dict[Var, _Selection], constants: dict[Var, Any], dtype: Any
) -> bool:
    """If the equation only moves known numbers, add its result to `known`."""

    def selection(atom: Any) -> _Selection | None:
        if not isinstance(atom, Literal) and atom in known:
            return known[atom]
        value = atom.val if isinstance(atom, Literal) else constants.get(atom)
        if value is None or isinstance(value, jax.core.Tracer) or not is_small(atom):
            return None
        return _Selection(np.full(atom.aval.shape, -1, np.int32), np.asarray(value, dtype))

    def is_small(atom: Any) -> bool:
        return atom.aval.dtype == dtype and atom.aval.size <= _LARGEST and _is_local(atom)

    move = _MOVES.get(equation.primitive.name)
    if move is None or not is_small(result := equation.outvars[0]) or _is_weak(result):
        return False
    operands: list[Any] = list(map(selection, equation.invars))
    if None in operands:
        return False
    moved = (move(*parts, **equation.params) for parts in zip(*operands, strict=True))
    known[result] = _Selection(*moved)
    return True


def _is_local(atom: Any) -> bool:
    return atom.aval.sharding.mesh.empty


def _is_weak(atom: Any) -> bool:
    return atom.aval.weak_type
