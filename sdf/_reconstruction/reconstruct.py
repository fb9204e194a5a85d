"""`reconstruct`: masks, their visual hull, a fit from there, and a clean field."""

import dataclasses

import jax.numpy as jnp
import numpy as np

from arraygfx._base.arguments import Numbers, count
from arraygfx._base.warnings import INTERRUPTED, warn
from arraygfx.sdf._reconstruction.hull import checked_resolution, hull_of, safe_to_march
from arraygfx.sdf._reconstruction.photographs import Cameras, photographs
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._shapes.voxels import Voxels

# Silhouettes need no finer start than this, and the fit corrects it.
_HULL_RESOLUTION = 64
# A part of fewer nodes is noise of the fit.
_SPECK = 4


def reconstruct(
    images: Numbers,
    cameras: Cameras,
    *,
    bounds: Numbers = None,
    masks: Numbers = None,
    progress: bool = True,
    resolution: int = 128,
    steps: int = 1200,
) -> Shape:
    """The painted shape that posed photographs show. Ctrl-C returns the work so far.

    Its paint holds the light that the photographs share. It runs outside `jit`.

    Args:
        images: `[n, height, width, 4]`, as from `load_views`, or with 3 channels.
        cameras: a list, or one camera whose leaves have a leading axis.
        bounds: the lowest and highest corner of a box around the object. By default they are
            found from the cameras and masks.
        masks: `[n, height, width]`, 1 on the object. By default, alpha is the mask; and opaque
            images must have a plain background.
        resolution: the number of cells along the longest side, from 8 to 256.
        steps: of gradient descent, in all.
    """
    from arraygfx.sdf._reconstruction.fitting import fit_views, lit_paint  # optax is slow

    resolution, steps = checked_resolution(resolution), count(steps, "steps")
    views = photographs(images, cameras, masks)
    hull = hull_of(*views, bounds, min(resolution, _HULL_RESOLUTION))
    stages = fit_views(*views, hull, resolution, steps, progress)
    result, is_interrupted = next(stages), False
    try:
        while not result.stopped and (later := next(stages, None)):
            result = later
    except KeyboardInterrupt:  # between stages; within one, `fit` catches it
        is_interrupted = True
    if is_interrupted or result.stopped == "interrupted":
        warn(f"reconstruct {INTERRUPTED}")
    headings = np.stack([camera.rays(1, 1)[1][0, 0] for camera in views[1]])
    return _cleaned(result.params.solid).paint(lit_paint(result.params, headings))


def _cleaned(solid: Voxels) -> Voxels:
    """A distance, without specks, or cavities that no photograph can have seen."""
    from scipy import ndimage  # slow to import

    values = np.asarray(solid.values)
    parts, _ = ndimage.label(values < 0, np.ones((3, 3, 3)))
    inside = ndimage.binary_fill_holes((values < 0) & (np.bincount(parts.ravel()) >= _SPECK)[parts])
    if not inside.any():
        raise ValueError("the fit found no object: check the masks, or raise the resolution")
    values = np.where(inside, -np.abs(values), np.abs(values))
    return safe_to_march(dataclasses.replace(solid, values=jnp.asarray(values)).redistance())
