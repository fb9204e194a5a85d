"""The automatic camera, made once for many shapes."""

from collections.abc import Iterable

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._arguments import image_size, instance
from arraygfx.sdf._booleans import boxes_where, is_finite, union
from arraygfx.sdf._camera import Camera
from arraygfx.sdf._scene import framing
from arraygfx.sdf._shape import Shape, hull, prepared


def camera_for(shapes: Shape | Iterable[Shape], width: int, height: int) -> Camera:
    """The camera that `render` would choose, but holding the finite parts of each of `shapes`.

    Give it an animation's shapes for a view that stays still. They are looked at one at a time.
    """
    width, height = image_size(width, height)
    instance(shapes, "shapes", (Shape, Iterable), "a shape or an iterable of them")
    box = union().bounds
    for shape in [shapes] if isinstance(shapes, Shape) else shapes:
        box = _holding(box, union(shape))
    return _framing(box[None], width / height)


@eqx.filter_jit
def _holding(box: Float[Array, "2 3"], shape: Shape) -> Float[Array, "2 3"]:
    boxes = lax.stop_gradient(prepared(shape))._boxes(jnp.zeros(()))
    return hull(jnp.concatenate([box[None], boxes_where(boxes, is_finite(boxes))]))


_framing = eqx.filter_jit(framing)
