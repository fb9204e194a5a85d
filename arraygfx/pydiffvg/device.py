"""The PyTorch device that rendered images are put on. JAX draws them on its own default device."""

import torch

from arraygfx._base.warnings import warn

_device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def get_device() -> torch.device:
    """The device of rendered images."""
    return _device


def set_device(d: torch.device | str) -> None:
    """Puts rendered images on `d`. If this machine lacks that GPU, it warns and changes nothing."""
    global _device
    wanted = torch.device(d)
    if wanted.type == "cuda" and (wanted.index or 0) >= torch.cuda.device_count():
        warn(f"PyTorch has no device {wanted}, so images stay on {_device}")
    else:
        _device = wanted


def get_use_gpu() -> bool:
    """Whether rendered images are put on a GPU."""
    return bool(_device.type == "cuda")


def set_use_gpu(v: bool) -> None:
    """Puts rendered images on a GPU, or on the CPU."""
    if bool(v) != get_use_gpu():
        set_device("cuda" if v else "cpu")
