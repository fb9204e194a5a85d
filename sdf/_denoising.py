"""Removes a path-traced image's noise, with Intel Open Image Denoise."""

from typing import Any

import numpy as np
from jaxtyping import Float

from arraygfx._base.extras import optional

Channels = Float[np.ndarray, "height width 3"]


def _library() -> Any:
    return optional("mitsuba_oidn", feature="denoising", install='"arraygfx[denoise]"')


def require_denoiser() -> None:
    """Raises if the extra is missing, so that a long render can fail before it starts."""
    _library()


def denoised(light: Channels, albedo: Channels, normal: Channels) -> Channels:
    """Linear `light` without its noise. The guides are means of samples, so they may be noisy too.

    A pixel that is not finite stays as it was, where the library would paint over it.
    """
    oidn = _library()
    # Not the default, a GPU, whose memory JAX holds and whose half precision gives other values.
    network = oidn.Device(oidn.DeviceType.CPU).new_filter("RT")
    images = {"color": light, "albedo": albedo, "normal": normal, "output": np.zeros(light.shape)}
    images = {name: np.ascontiguousarray(x, np.float32) for name, x in images.items()}
    for name, image in images.items():
        network.set_image(name, image)
    network.hdr = True
    network.execute()
    return np.where(np.isfinite(light), images["output"], light)
