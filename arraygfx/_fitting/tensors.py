"""PyTorch's tensors as JAX's arrays, and back: in the same memory, or else through the host."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from arraygfx._base.warnings import warn


def on_tensors(function: Callable[..., tuple[PyTree, Any]], tensors: Sequence[Any]) -> Any:
    """`function(*arrays)`, which gives results and what it keeps. The results become tensors.

    JAX takes its arrays to be immutable, and PyTorch changes tensors in place. So an array that
    PyTorch can reach is copied if it is kept, or is a result again. Nothing else is copied.
    """
    import torch

    home = min((x.device for x in tensors), key=lambda x: x.type == "cpu", default=None)
    place = home if home is None or _is_shared(home) else torch.device("cpu")
    plain = (x.detach().to(place).resolve_conj().resolve_neg().contiguous() for x in tensors)
    arrays = list(map(jnp.from_dlpack, plain))
    results, kept = function(*arrays)
    reachable = set(map(_address, arrays))

    def own(array: Any) -> Any:
        is_reachable = isinstance(array, jax.Array) and _address(array) in reachable
        return array.copy() if is_reachable else array

    def as_tensor(array: Array) -> Any:
        if array.dtype == jax.dtypes.float0:  # the gradient of an integer
            return None
        array = own(jax.device_put(array, array.addressable_shards[0].device))
        reachable.add(_address(array))
        tensor = torch.from_dlpack(array)
        return tensor if home is None else tensor.to(home)

    results = jax.tree.map(as_tensor, results)
    # JAX must have read the tensors before PyTorch may change them.
    return results, jax.block_until_ready(jax.tree.map(own, kept))


def _address(array: Array) -> int:
    return array.addressable_shards[0].data.unsafe_buffer_pointer()


@functools.cache
def _is_shared(device: Any) -> bool:
    """Whether JAX can compute on one of PyTorch's devices. If not, it says so, once."""
    gpus = {x.local_hardware_id for x in jax.local_devices() if x.platform == "gpu"}
    if device.type == "cpu" or (device.type == "cuda" and device.index in gpus):
        return True
    advice = "To save those copies, keep the tensors that are drawn on the CPU"
    if device.type == "cuda":
        advice = 'To draw on the GPU, pip install "jax[cuda12]"'
    warn(f"JAX has no device {device}, so to_torch copies tensors to the CPU and back. {advice}")
    return False
