"""Calls a function of many small arrays on one vector that holds them all.

A renderer joins a scene's leaves into tables, with an operation or two for each leaf, and XLA and
`grad` are slow on thousands of operations. But those operations only move elements. So they are
applied here once, in NumPy, to indices into the vector, and each table becomes a single gather.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn, Literal, Var
from jaxtyping import Array, Float, Int

from arraygfx._jax.jaxprs import NUMPY_MOVES, as_function, free_variables, inlined

Shapes = tuple[tuple[int, ...], ...]

# Constants larger than this are left for XLA to move.
_MAX_SIZE = 1 << 20


def pieces(vector: Any, shapes: Shapes) -> list[Any]:
    """Splits `vector` into consecutive arrays of `shapes`."""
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
    flat = inlined(traced, lambda equation: True)
    indices = pieces(np.arange(len(vector), dtype=np.int32), shapes)
    known = {
        variable: _Selection(index, np.zeros(index.shape, vector.dtype))
        for variable, index in zip(flat.inputs, indices, strict=True)
    }
    rest = [x for x in flat.equations if not _fold(x, known, flat.constants, vector.dtype)]
    values = flat.constants
    inputs = free_variables(rest, flat.outputs)
    arrays = [values[x] if x in values else known[x].gather(vector) for x in inputs]
    results = as_function(inputs, rest, flat.outputs)(*arrays)
    return jax.tree.unflatten(jax.tree.structure(like), results)


class _Selection(NamedTuple):
    """An array whose elements each come from the vector or are constant."""

    indices: Int[np.ndarray, "..."]  # into the vector, or -1
    constants: Float[np.ndarray, "..."]  # used where the index is -1

    def gather(self, vector: Array) -> Any:
        indices, first = self.indices, int(self.indices.min(initial=len(vector)))
        if (indices < 0).all():
            return self.constants
        if first >= 0 and np.array_equal(indices.ravel(), first + np.arange(indices.size)):
            return vector[first : first + indices.size].reshape(indices.shape)
        found = vector.at[indices.clip(0)].get(
            mode="promise_in_bounds", wrap_negative_indices=False
        )
        return found if first >= 0 else jnp.where(indices < 0, self.constants, found)


_MOVES: dict[str, Callable[..., Any]] = {
    **NUMPY_MOVES,
    "concatenate": lambda *xs, dimension, **_: np.concatenate(xs, dimension),
    **dict.fromkeys(("convert_element_type", "copy", "stage"), lambda x, **_: x),
    "reshape": lambda x, new_sizes, dimensions, **_: (
        x if dimensions is None else x.transpose(dimensions)
    ).reshape(new_sizes),
    "stack": lambda *xs, axis, **_: np.stack(xs, axis),
}


def _fold(
    equation: JaxprEqn, known: dict[Var, _Selection], constants: dict[Var, Any], dtype: Any
) -> bool:
    """If the equation only moves known elements, adds its result to `known` and returns True."""

    def selection(atom: Any) -> _Selection | None:
        if not isinstance(atom, Literal) and atom in known:
            return known[atom]
        value = atom.val if isinstance(atom, Literal) else constants.get(atom)
        if value is None or isinstance(value, jax.core.Tracer) or not can_fold(atom):
            return None
        return _Selection(np.full(atom.aval.shape, -1, np.int32), np.asarray(value, dtype))

    def can_fold(atom: Any) -> bool:
        aval = atom.aval
        return aval.dtype == dtype and aval.size <= _MAX_SIZE and aval.sharding.mesh.empty

    move, outvars = _MOVES.get(equation.primitive.name), list[Any](equation.outvars)
    if move is None or not can_fold(result := outvars[0]) or result.aval.weak_type:
        return False
    operands: list[Any] = list(map(selection, equation.invars))
    if None in operands:
        return False
    moved = (move(*parts, **equation.params) for parts in zip(*operands, strict=True))
    known[result] = _Selection(*moved)
    return True
