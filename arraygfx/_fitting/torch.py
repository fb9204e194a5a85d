"""JAX functions as differentiable PyTorch functions."""

import dataclasses
import functools
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from arraygfx._base.arguments import check_callable
from arraygfx._base.extras import optional
from arraygfx._compiling.batch_sizes import BatchSizes, reusing_batch_sizes
from arraygfx._fitting.piecewise import piecewise
from arraygfx._fitting.tensors import on_tensors

# After this many padded batches in a row, the smaller size gets its own compiled code.
_MAX_PADDED = 16


@dataclasses.dataclass(frozen=True)
class _Constants:
    """A call's arguments, with None for each tensor."""

    structure: Any
    leaves: tuple[Any, ...]


def to_torch(function: Callable[..., PyTree]) -> Callable[..., PyTree]:
    """`function`, taking and returning tensors, with a first derivative for PyTorch's autograd.

    Arguments and results may be tuples, lists or dicts of tensors. It is compiled once for each
    set of shapes, but a smaller batch reuses a larger one's renderer. Arguments that are not
    tensors are static, and must be hashable. Results are on the tensors' device.
    """
    check_callable(function)
    torch = optional("torch", feature="to_torch", install="torch")

    compiled: dict[bool, dict[Hashable, set[int]]] = {False: {}, True: {}}
    unpadded: set[Hashable] = set()  # the argument shapes that are no longer padded
    padded_in_a_row = 0

    @piecewise
    def run(static: _Constants, differentiate: bool, may_pad: bool, *arrays: Array) -> Any:
        def call(*arrays: Array) -> PyTree:
            rest = iter(arrays)
            leaves = [next(rest) if constant is None else constant for constant in static.leaves]
            args, kwargs = jax.tree.unflatten(static.structure, leaves)
            return jax.tree.map(_new_array, function(*args, **kwargs))

        with reusing_batch_sizes(sizes := BatchSizes(compiled[differentiate], may_pad)):
            found = jax.vjp(call, *arrays) if differentiate else (call(*arrays), None)
        return *found, sizes.has_padded

    @piecewise
    def run_vjp(pullback: Any, cotangents: PyTree) -> tuple[Array, ...]:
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
        shapes = tuple(x.shape for x in tensors)

        def forward(*arrays: Array) -> tuple[PyTree, Any]:
            nonlocal padded_in_a_row
            static, may_pad = _Constants(structure, constants), shapes not in unpadded
            results, pullback, is_padded = run(static, differentiate, may_pad, *arrays)
            padded_in_a_row = padded_in_a_row + 1 if is_padded else 0
            if padded_in_a_row >= _MAX_PADDED:
                unpadded.add(shapes)
            return results, pullback

        results, pullback = on_tensors(forward, tensors)
        outputs = _bridge(torch).apply(results, functools.partial(run_vjp, pullback), *tensors)
        return jax.tree.unflatten(jax.tree.structure(results), outputs)

    return wrapped


def _new_array(result: Any) -> Array:
    """A constant is copied, since PyTorch may change the result."""
    return result if isinstance(result, jax.core.Tracer) else jnp.array(result)


@functools.cache
def _bridge(torch: Any) -> Any:
    class Bridge(torch.autograd.Function):
        """Ties results that JAX has already computed to the tensors that they came from."""

        @staticmethod
        def forward(context: Any, results: PyTree, vjp: Any, *tensors: Any) -> tuple[Any, ...]:
            outputs, context.structure = jax.tree.flatten(results)
            context.vjp, context.kinds = vjp, [(x.device, x.dtype) for x in tensors]
            return tuple(outputs)

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
            def vjp(*arrays: Array) -> tuple[Any, None]:
                return context.vjp(jax.tree.unflatten(context.structure, arrays)), None

            # A complex gradient in PyTorch is the conjugate of JAX's cotangent.
            grads, _ = on_tensors(vjp, [cotangent.conj() for cotangent in cotangents])
            wanted = zip(grads, context.kinds, context.needs_input_grad[2:], strict=True)
            return None, None, *(x.conj_physical().to(*k) if w else None for x, k, w in wanted)

    return Bridge
