"""JAX functions as differentiable PyTorch functions."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from arraygfx._extras import optional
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
            _Constants(structure, constants), differentiate, *map(_as_array, tensors)
        )
        outputs = _bridge(torch).apply(results, functools.partial(pull, pullback), *tensors)
        return jax.tree.unflatten(jax.tree.structure(results), outputs)

    return wrapped


def _as_array(tensor: Any) -> Array:
    """A copy: JAX takes its arrays to be immutable, and PyTorch changes tensors in place."""
    import torch

    return jnp.from_dlpack(tensor.detach().clone(memory_format=torch.contiguous_format))


def _as_tensor(array: Array) -> Any:
    import torch

    whole = jax.device_put(array, array.addressable_shards[0].device)
    return torch.from_dlpack(whole).clone()


@functools.cache
def _bridge(torch: Any) -> Any:
    class Bridge(torch.autograd.Function):
        """Ties results that JAX has already computed to the tensors that they came from."""

        @staticmethod
        def forward(context: Any, results: PyTree, pull: Any, *tensors: Any) -> tuple[Any, ...]:
            arrays, context.structure = jax.tree.flatten(results)
            context.pull, context.dtypes = pull, [tensor.dtype for tensor in tensors]
            return tuple(map(_as_tensor, arrays))

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
            # A complex gradient in PyTorch is the conjugate of JAX's cotangent.
            given = (_as_array(cotangent.conj()) for cotangent in cotangents)
            pulled = context.pull(jax.tree.unflatten(context.structure, given))
            wanted = zip(pulled, context.dtypes, context.needs_input_grad[2:], strict=True)
            gradients = (_as_tensor(g).conj_physical().to(t) if w else None for g, t, w in wanted)
            return None, None, *gradients

    return Bridge
