"""Motion blur: the mean of an image over the time that a shutter is open."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, count, one_vector
from arraygfx._core.image import Image


def motion_blur(
    image_at: Callable[[Float[Array, ""]], Image], *, shutter: Numbers = (0, 1), steps: int = 64
) -> Image:
    """The mean of `image_at(time)`, for times from `shutter[0]` to `shutter[1]`.

    It is traced once, and a gradient takes the memory of one image.

    Args:
        steps: how many instants are drawn. A moving edge is within `1 / (2 * steps)` of its
            true blur at any speed, and far closer if it moves under a pixel in a step.
    """
    if not callable(image_at):
        raise TypeError(f"image_at must be a function of time, got {type(image_at).__name__}")
    (opens, closes), steps = one_vector(shutter, "shutter", 2), count(steps, "steps")
    like = jax.eval_shape(image_at, opens)
    if not isinstance(like, jax.ShapeDtypeStruct):
        raise TypeError(f"image_at must return an image, as render does, got {type(like).__name__}")
    times = opens + (closes - opens) * (jnp.arange(steps, dtype=opens.dtype) + 0.5) / steps

    def expose(total: Image, time: Array) -> tuple[Image, None]:
        return total + jax.checkpoint(image_at)(time), None

    return lax.scan(expose, jnp.zeros(like.shape, like.dtype), times)[0] / steps
