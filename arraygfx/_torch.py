"""JAX functions as differentiable PyTorch functions."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from arraygfx._extras import optional
from arraygfx._mesh import on_cores
from arraygfx._piecewise import piecewise


@dataclasses.dataclass(frozen=True)
class _Constants:
    """A call's arguments, with None for each tensor."""

    structure: Any
    leaves: tuple[Any, ...]


def to_torch(function: Callable[..., PyTree]) -> Callable[..., PyTree]:
    """`function`, taking and returning tensors, with a first derivative for PyTorch's autograd.

    Arguments and results may be tuples, lists or dicts of tensors. It is compiled once for each
    set of shapes; arguments that are not tensors are static, and must be hashable.
    """
    if not callable(function):
        raise TypeError(f"function must be callable, got {type(function).__name__}")
    torch = optional("torch", feature="to_torch", install="torch")

    # Both copy: JAX takes its arrays to be immutable, and PyTorch changes tensors in place.
    def as_array(tensor: Any) -> Array:
        copy = tensor.detach().clone(memory_format=torch.contiguous_format)
        return on_cores(jnp.from_dlpack(copy))

    def as_tensor(array: Array) -> Any:
        whole = jax.device_put(array, array.addressable_shards[0].device)
        return torch.from_dlpack(whole).clone()

    @piecewise
    def run(layout: _Constants, differentiate: bool, *arrays: Array) -> tuple[PyTree, Any]:
        def call(*arrays: Array) -> PyTree:
            rest = iter(arrays)
            leaves = [next(rest) if constant is None else constant for constant in layout.leaves]
            args, kwargs = jax.tree.unflatten(layout.structure, leaves)
            return jax.tree.map(jnp.asarray, function(*args, **kwargs))

        return jax.vjp(call, *arrays) if differentiate else (call(*arrays), None)

    @piecewise
    def pull(pullback: Any, cotangents: PyTree) -> tuple[Array, ...]:
        return pullback(cotangents)

    class Bridge(torch.autograd.Function):  # type: ignore[name-defined]
        """Ties results that JAX has already computed to the tensors that they came from."""

        @staticmethod
        def forward(context: Any, results: PyTree, pullback: Any, *tensors: Any) -> tuple[Any, ...]:
            arrays, context.structure = jax.tree.flatten(results)
            context.pullback, context.dtypes = pullback, [tensor.dtype for tensor in tensors]
            return tuple(map(as_tensor, arrays))

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
            given = jax.tree.unflatten(context.structure, map(as_array, cotangents))
            gradients = pull(context.pullback, given)
            wanted = zip(gradients, context.dtypes, context.needs_input_grad[2:], strict=True)
            return None, None, *(as_tensor(g).to(t) if need else None for g, t, need in wanted)

    @functools.wraps(function, updated=())
    def wrapped(*args: Any, **kwargs: Any) -> PyTree:
        leaves, structure = jax.tree.flatten((args, kwargs))
        tensors = [x for x in leaves if torch.is_tensor(x)]
        constants = tuple(None if torch.is_tensor(x) else x for x in leaves)
        for constant in constants:
            if type(constant).__hash__ is None:
                got = type(constant).__name__
                raise TypeError(f"arguments must be tensors or hashable, got {got}")
        differentiate = torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
        results, pullback = run(
            _Constants(structure, constants), differentiate, *map(as_array, tensors)
        )
        outputs = Bridge.apply(results, pullback, *tensors)
        return jax.tree.unflatten(jax.tree.structure(results), outputs)

    return wrapped
