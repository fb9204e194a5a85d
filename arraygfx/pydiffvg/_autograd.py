"""Ties a JAX function of rows of some tables to PyTorch's autograd.

Unlike `to_torch`, this calls the function eagerly, so that new shapes compile nothing.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import torch
from jaxtyping import Array, Int, PyTree
from torch import Tensor


class Lookup(NamedTuple):
    table: Tensor
    rows: Int[np.ndarray, "..."] | None = None  # None for the whole table

    def value(self) -> np.ndarray:
        table = self.table.numpy(force=True)
        return table.copy() if self.rows is None else table[self.rows]


def _is_lookup(node: Any) -> bool:
    return isinstance(node, Lookup)


def looked_up(inputs: PyTree[Lookup]) -> PyTree[np.ndarray]:
    return jax.tree.map(Lookup.value, inputs, is_leaf=_is_lookup)


def differentiable(
    function: Callable[[Any], Array], inputs: PyTree[Lookup], tables: list[Tensor], report: Any
) -> Tensor:
    """`function` of the looked-up inputs. Each of `tables` that is not used gets a zero gradient.

    `report()` is a context manager for the backward pass.
    """
    lookups, structure = jax.tree.flatten(inputs, is_leaf=_is_lookup)
    return _Call.apply(
        lambda arrays: function(jax.tree.unflatten(structure, arrays)), lookups, report, *tables
    )


def to_tensor(array: Array) -> Tensor:
    return torch.from_numpy(np.array(array, np.float32))  # a copy, which the program may change


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, function: Any, lookups: list[Lookup], report: Any, *tables: Tensor
    ) -> Tensor:
        arrays = [lookup.value() for lookup in lookups]
        varied = [i for i, lookup in enumerate(lookups) if lookup.table.requires_grad]

        def of_varied(given: list[Array]) -> Array:
            replaced = dict(zip(varied, given, strict=True))
            return function([replaced.get(i, array) for i, array in enumerate(arrays)])

        result, context.pullback = jax.vjp(of_varied, [arrays[i] for i in varied])
        context.lookups, context.tables = [lookups[i] for i in varied], tables
        context.report, context.dtype = report, result.dtype
        return to_tensor(result)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
        with context.report():
            totals = {id(table): np.zeros(table.shape, np.float32) for table in context.tables}
            (parts,) = context.pullback(cotangent.numpy(force=True).astype(context.dtype))
            for (table, rows), part in zip(context.lookups, parts, strict=True):
                if rows is None:
                    totals[id(table)] += np.asarray(part)
                else:
                    np.add.at(totals[id(table)], rows, np.asarray(part))
        return None, None, None, *(torch.from_numpy(totals[id(x)]) for x in context.tables)
