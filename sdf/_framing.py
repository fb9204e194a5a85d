"""The automatic camera, made once for many scenes."""

from collections.abc import Iterable

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._arguments import image_size
from arraygfx.sdf._booleans import boxes_where, is_finite, union
from arraygfx.sdf._camera import Camera
from arraygfx.sdf._media import boxes_of
from arraygfx.sdf._scene import Scene, as_scene, framing
from arraygfx.sdf._shape import Shape, hull, prepared


def camera_for(scenes: Scene | Shape | Iterable[Scene | Shape], width: int, height: int) -> Camera:
    """The camera that `render` would choose, but holding the finite parts of each of `scenes`.

    Give it an animation's scenes for a view that stays still. They are looked at one at a time.
    """
    width, height = image_size(width, height)
    box = union().bounds
    for scene in scenes if isinstance(scenes, Iterable) else [scenes]:
        box = _holding(box, as_scene(scene))
    return _framing(box[None], width / height)


@eqx.filter_jit
def _holding(box: Float[Array, "2 3"], scene: Scene) -> Float[Array, "2 3"]:
    solids = prepared(scene.shape)._boxes(jnp.zeros(()))
    boxes = lax.stop_gradient(jnp.concatenate([solids, boxes_of(scene.media)]))
    return hull(jnp.concatenate([box[None], boxes_where(boxes, is_finite(boxes))]))


_framing = eqx.filter_jit(framing)
