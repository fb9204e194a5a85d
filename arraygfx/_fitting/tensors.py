"""Converts between PyTorch tensors and JAX arrays, without a copy where that is safe."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from arraygfx._base.warnings import warn


def on_tensors(function: Callable[..., tuple[PyTree, Any]], tensors: Sequence[Any]) -> Any:
    """Calls `function(*arrays)`, which returns `(results, kept)`. The results become tensors.

    JAX assumes that arrays are immutable, but PyTorch changes tensors in place. So an array that
    shares memory with a tensor is copied if it is kept or returned. Nothing else is copied.
    """
    import torch

    home = min((x.device for x in tensors), key=lambda x: x.type == "cpu", default=None)
    device = home if home is None or _is_shared(home) else torch.device("cpu")
    detached = (x.detach().to(device).resolve_conj().resolve_neg().contiguous() for x in tensors)
    arrays = list(map(jnp.from_dlpack, detached))
    results, kept = function(*arrays)
    aliased = set(map(_address, arrays))

    def unaliased(array: Any) -> Any:
        is_aliased = isinstance(array, jax.Array) and _address(array) in aliased
        return array.copy() if is_aliased else array

    def as_tensor(array: Array) -> Any:
        if array.dtype == jax.dtypes.float0:  # the gradient of an integer
            return None
        array = unaliased(jax.device_put(array, array.addressable_shards[0].device))
        aliased.add(_address(array))
        tensor = torch.from_dlpack(array)
        return tensor if home is None else tensor.to(home)

    results = jax.tree.map(as_tensor, results)
    # JAX must have read the tensors before PyTorch may change them.
    return results, jax.block_until_ready(jax.tree.map(unaliased, kept))


def _address(array: Array) -> int:
    return array.addressable_shards[0].data.unsafe_buffer_pointer()


@functools.cache
def _is_shared(device: Any) -> bool:
    """Whether JAX can compute on this PyTorch device. If not, it warns once."""
    gpus = {x.local_hardware_id for x in jax.local_devices() if x.platform == "gpu"}
    if device.type == "cpu" or (device.type == "cuda" and device.index in gpus):
        return True
    advice = "To save those copies, keep the tensors that are drawn on the CPU"
    if device.type == "cuda":
        advice = 'To draw on the GPU, pip install "jax[cuda12]"'
    warn(f"JAX has no device {device}, so to_torch copies tensors to the CPU and back. {advice}")
    return False
