"""A warning for a scene whose numbers are too coarse for what its camera looks at."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from arraygfx._arguments import float_dtype, is_traced
from arraygfx._kernel import most
from arraygfx._vectors import Scalar, highest, length
from arraygfx._warnings import warn
from arraygfx.sdf._anchor import Nearest, parts_of
from arraygfx.sdf._booleans import is_finite
from arraygfx.sdf._tracing import Beams, Range
from arraygfx.sdf._world import World

# Edges that move by this part of the picture's height change a few pixels in a thousand.
_COARSEST = 1 / 1000
# A hit is lifted off its surface by this many times the rounding of its distance, at least.
_ALONG_RAYS = 8


def coarseness(world: World, scope: Range, size: Any) -> Scalar:
    """The spacing of floats at what is in view, as a part of the height of the view there."""
    pencil, boxes = lax.stop_gradient(world.pencil), parts_of(world, scope)
    eye = pencil.origin[:, 2]
    _, radius, away = Nearest.of(boxes, eye)
    near = away + radius
    height = size[1] * (length(pencil.origin[:, 1]) + near * length(pencil.direction[:, 1]))

    # A huge part is as coarse as its least side is long. It matters if it fills a corner or more.
    places = jnp.array([[0, 0], [0, 1], [1, 0], [1, 1], [0.5, 0.5]]) * jnp.asarray(size)[None]
    beams = Beams.of(*jax.vmap(pencil.ray, out_axes=1)(places), jnp.inf, 0.0)
    enter, leave = jax.vmap(beams.through)(boxes)
    sides = -highest(boxes[:, 0] - boxes[:, 1])[:, None] / 2
    is_seen = (enter <= leave) & is_finite(boxes)[:, None] & (sides > radius)
    huge = jnp.where(is_seen, sides * near / most(enter, near), 0).max(initial=0)

    largest = highest(jnp.stack([highest(jnp.abs(eye)), _ALONG_RAYS * (away - radius), huge]))
    return jnp.finfo(eye.dtype).eps * largest / height


def warn_if_coarse(share: Any) -> None:
    if not is_traced(share) and share > _COARSEST:
        warn(
            f"{float_dtype()} cannot hold this scene: its numbers are {100 * share:.2g}% of the "
            "picture's height apart, so edges and shadows are out of place. Build it nearer to the "
            "origin, bring the camera closer, use sdf.plane() for a huge ground, or set "
            "JAX_ENABLE_X64=1"
        )
