"""From each pixel's mean channels to an image. Light is averaged first, and then tone-mapped."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import is_traced
from arraygfx._base.warnings import warn
from arraygfx._compiling.programs import program
from arraygfx._core.color import saturate
from arraygfx._core.vectors import largest_component
from arraygfx.sdf._denoising import denoised
from arraygfx.sdf._path_tracing.integrator import ALBEDO, ESCAPED, GEOMETRY, LIGHT
from arraygfx.sdf._path_tracing.wavefront import DROPPED
from arraygfx.sdf._scenes.scene import Scene
from arraygfx.sdf._scenes.world import LINEAR, World, with_background


def with_less_noise(means: Any) -> Float[np.ndarray, "height width channels"]:
    means = np.array(means)
    normals = means[..., GEOMETRY][..., 1:4]
    means[..., LIGHT] = denoised(means[..., LIGHT], means[..., ALBEDO], normals)
    return means


def developed(means: Any, scene: Scene, buffers: bool, paths: int = 0) -> Array:
    """An image, or the channels of `Buffers`. Given a pixel's `paths`, it warns of lost ones."""
    if not is_traced(means) and (lost := round(np.nansum(np.asarray(means)[..., DROPPED]) * paths)):
        warn(f"{lost} paths met a value that was not finite, and were ended there")
    return _developed(
        means, scene.exposure, scene.tone, scene.background, bool(scene.media), buffers
    )


@program
def _developed(
    means: Array, exposure: Any, tone: str, background: Any, has_media: bool, buffers: bool
) -> Array:
    light, alpha = means[..., LIGHT], 1 - means[..., ESCAPED, None]
    if has_media:  # which may glow and yet hide nothing
        alpha = jnp.maximum(alpha, saturate(largest_component(light))[..., None])
    world = World._make([None] * len(World._fields))._replace(exposure=exposure)
    color = light if tone == LINEAR else light / jnp.where(alpha > 0, alpha, 1)
    color = world.image_values(color, tone) * (1 if tone == LINEAR else alpha)
    pixels = jnp.concatenate([color, alpha, *[means[..., GEOMETRY]] * buffers], axis=-1)
    # Under `jit` nothing can warn, so a pixel that lost most of its paths shows it.
    pixels += jnp.where(means[..., DROPPED, None] > 1 / 2, jnp.nan, 0)
    return with_background(pixels, "buffers", background, tone)
