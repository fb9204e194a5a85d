"""Whether the user asked for the GPU kernel, and the warning for when it cannot be used."""

import os

from arraygfx._base.jax_state import default_device
from arraygfx._base.warnings import warn


def kernel_is_wanted() -> bool:
    """The kernel is opt-in, since it has run on only one GPU and one version of JAX."""
    return os.environ.get("ARRAYGFX_GPU_KERNEL") == "1"


def warn_of_no_kernel(reason: str) -> None:
    warn(f"ARRAYGFX_GPU_KERNEL=1 has no effect here: {reason}")


def warn_unless_on_gpu() -> None:
    if kernel_is_wanted() and (platform := default_device().platform) != "gpu":
        warn_of_no_kernel(f"JAX's default device is a {platform.upper()}")
