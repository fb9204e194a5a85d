"""The default camera, fitted once to many scenes."""

from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import image_size
from arraygfx._compiling.programs import program
from arraygfx._compiling.routines import bounded_jit
from arraygfx.sdf._camera import Camera
from arraygfx.sdf._dispatch.choice import eager_with_table
from arraygfx.sdf._scenes.media import boxes_of
from arraygfx.sdf._scenes.scene import Scene, as_scene, default_camera
from arraygfx.sdf._shapes.booleans import boxes_where, is_finite, union
from arraygfx.sdf._shapes.chain import recursion_guard
from arraygfx.sdf._shapes.dimensions import prepared
from arraygfx.sdf._shapes.shape import Boxes, Shape, hull


def camera_for(scenes: Scene | Shape | Iterable[Scene | Shape], width: int, height: int) -> Camera:
    """The camera that `render` would choose, but holding the finite parts of each of `scenes`.

    Give it an animation's scenes for a view that stays still. They are measured one at a time.
    """
    width, height = image_size(width, height)
    box = union().bounds
    for scene in scenes if isinstance(scenes, Iterable) else [scenes]:
        scene = as_scene(scene)
        boxes = eager_with_table(lambda table: table.rows.bounds, scene.shape)
        with recursion_guard():
            box = _enlarged(box, _shape_boxes(scene.shape) if boxes is None else boxes, scene.media)
    return _framing(box[None], np.asarray(width / height, box.dtype))


@bounded_jit
def _shape_boxes(shape: Shape) -> Boxes:
    return prepared(shape)._boxes(jnp.zeros(()))


@program
def _enlarged(box: Float[Array, "2 3"], of_shape: Boxes, media: Any) -> Float[Array, "2 3"]:
    boxes = lax.stop_gradient(jnp.concatenate([of_shape, boxes_of(media)]))
    return hull(jnp.concatenate([box[None], boxes_where(boxes, is_finite(boxes))]))


_framing = program(default_camera)
