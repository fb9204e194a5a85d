"""The image that `trace` or `vectorize` is given."""

import numpy as np
from jaxtyping import Float

from arraygfx._base.arguments import Numbers, is_traced
from arraygfx._core.image import as_image


def known_pixels(image: Numbers, function: str) -> Float[np.ndarray, "height width 4"]:
    """In NumPy, since JAX would compile each operation for each size."""
    if is_traced(image):
        raise TypeError(
            f"image must be known, not traced: call {function} outside jit, grad or vmap"
        )
    if getattr(image, "dtype", None) == "uint16":
        image = np.asarray(image) / np.iinfo(np.uint16).max
    pixels = np.asarray(as_image(image))
    if not np.isfinite(pixels).all():
        raise ValueError("image must be finite, but it holds NaN or infinity")
    return pixels
