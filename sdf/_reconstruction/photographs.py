"""Photographs as `reconstruct` takes them: checked, and cut out from their background."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from arraygfx._base.arguments import Numbers, check_type
from arraygfx._core.image import as_image
from arraygfx.sdf._camera import Camera

Images = Float[np.ndarray, "views height width 4"]
Cameras = Sequence[Camera] | Camera

# With fewer, silhouettes leave an object's depth all but free.
_MIN_VIEWS = 3
# A background is plain if this share of every image's border is within `_PLAIN` of its median.
_PLAIN_SHARE, _PLAIN = 0.7, 0.1
# A pixel is the object's if it differs from the background by more than JPEG's noise, and than the
# border does. It need not differ by more than this share of the object's usual contrast.
_NOISE, _CONTRAST_SHARE = 0.04, 0.3


def photographs(images: Numbers, cameras: Cameras, masks: Numbers) -> tuple[Images, list[Camera]]:
    """Images whose alpha is the object's mask, and a camera for each."""
    listed = _listed(cameras)
    if len(images) != len(listed):
        raise ValueError(f"there are {len(images)} images but {len(listed)} cameras")
    if len(listed) < _MIN_VIEWS:
        raise ValueError(f"images must hold at least {_MIN_VIEWS} views, got {len(listed)}")
    stack = np.empty((len(listed), *np.shape(images[0])[:2], 4), np.float32)
    for i, image in enumerate(images):
        image = as_image(image, f"images[{i}]")
        if image.shape != stack.shape[1:]:
            raise ValueError(
                f"images must have one size, but images[{i}] has shape {image.shape[:2]} and "
                f"images[0] has {stack.shape[1:3]}"
            )
        if not np.isfinite(image).all():
            raise ValueError(f"images[{i}] must be finite, but holds NaN or infinity")
        stack[i] = image
    if masks is not None:
        alpha = np.minimum(_checked_masks(masks, stack.shape[:3]), stack[..., 3])
        stack *= (alpha / np.maximum(stack[..., 3], 1e-6))[..., None]
    elif stack[..., 3].min() >= 0.5:
        _remove_background(stack)
    if not (stack[..., 3] >= 0.5).any():
        raise ValueError("every mask is empty: a mask, or alpha, is 1 on the object")
    return stack, listed


def _listed(cameras: Cameras) -> list[Camera]:
    if isinstance(cameras, Camera):
        first = jax.tree.leaves(cameras)[0]  # an eye, or K
        if first.ndim == 1 + hasattr(cameras, "K"):
            raise ValueError("cameras must be a list, or have a leading axis, but there is one")
        stacked = jax.tree.map(np.asarray, cameras)
        cameras = [
            jax.tree.map(lambda x, i=i: jnp.asarray(x[i]), stacked) for i in range(len(first))
        ]
    check_type(cameras, "cameras", (list, tuple), "a list of cameras")
    for i, camera in enumerate(cameras):
        check_type(camera, f"cameras[{i}]", Camera, "a Camera")
    return list(cameras)


def _checked_masks(masks: Any, shape: tuple[int, ...]) -> Float[np.ndarray, "views height width"]:
    sizes = {np.shape(mask) for mask in masks}
    if len(masks) != shape[0] or not sizes <= {shape[1:], (*shape[1:], 1)}:
        raise ValueError(
            f"masks must have the images' shape {shape}, got {len(masks)} of shape "
            f"{' and '.join(map(str, sorted(sizes)))}"
        )
    masks = np.asarray(masks).reshape(shape)
    scale = 255 if masks.dtype == np.uint8 and masks.max() > 1 else 1
    if not 0 <= masks.min() <= masks.max() <= scale:
        raise ValueError(f"masks must run from 0 to 1, got {masks.min()} to {masks.max()}")
    return masks.astype(np.float32) / scale


def _remove_background(images: Images) -> None:
    """Make each image's plain background clear, in place."""
    from scipy import ndimage  # slow to import

    for i, image in enumerate(images):
        is_border = np.pad(np.zeros(np.subtract(image.shape[:2], 2), bool), 1, constant_values=True)
        background = np.median(image[is_border], axis=0)
        contrast = np.abs(image - background).max(-1)
        border, distinct = contrast[is_border], contrast[contrast > _PLAIN]
        if np.mean(border < _PLAIN) < _PLAIN_SHARE:
            raise ValueError(
                f"images[{i}] has no alpha, and the background along its border is not plain: "
                "give masks, or images whose alpha is 0 around the object"
            )
        most = max(_CONTRAST_SHARE * np.median(distinct), _NOISE) if distinct.size else _PLAIN
        variation = 1.5 * np.quantile(border[border < max(most, _PLAIN)], 0.995)
        mask = contrast > np.clip(variation, _NOISE, most)
        # A pixel on the outline is covered by its contrast over that of the object beside it.
        covered = contrast / np.maximum(ndimage.maximum_filter(contrast, 3), _NOISE)
        alpha = np.where(ndimage.minimum_filter(mask, 3), 1, mask * covered)[..., None]
        image[:] = np.clip(image - (1 - alpha) * background, 0, alpha)
        image[..., 3:] = alpha
