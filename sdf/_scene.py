"""A shape with its camera, lights and background."""

import itertools
import math
from collections.abc import Iterable

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._arguments import instance
from arraygfx._color import Color, one_rgba
from arraygfx.sdf._booleans import boxes_where, is_finite
from arraygfx.sdf._camera import Camera, Perspective, axes
from arraygfx.sdf._light import Light
from arraygfx.sdf._shape import Boxes, Shape, hull
from arraygfx.sdf._vectors import dot

# The default camera looks from the front, right and above, through a mild lens.
_VIEW = (-0.55, -0.5, -1.0)
_FOV = 0.5
_MARGIN = 1.04


class Scene(eqx.Module):
    """What `render` draws.

    Args:
        camera: by default one that frames the shape's finite parts. That framing carries no
            gradient, so give a camera to fit a shape's place or size.
        lights: one light or many, which are then all the light there is. By default, daylight.
        background: a colour, or None for transparent.
    """

    shape: Shape
    camera: Camera | None
    lights: tuple[Light, ...] | None
    background: Float[Array, "4"] | None

    def __init__(
        self,
        shape: Shape,
        *,
        camera: Camera | None = None,
        lights: Light | Iterable[Light] | None = None,
        background: Color = None,
    ) -> None:
        instance(shape, "shape", Shape, "a shape")
        instance(camera, "camera", (Camera, type(None)), "a Camera or None")
        self.shape, self.camera = shape, camera
        self.lights = (
            None if lights is None else tuple(lights if isinstance(lights, Iterable) else [lights])
        )
        for light in self.lights or ():
            instance(light, "each of lights", Light, "a light, such as sun(direction)")
        self.background = None if background is None else one_rgba(background, "background")


def framing(boxes: Boxes, aspect: float) -> Camera:
    """A camera that just holds the finite `boxes`; or, if there are none, the cube from -1 to 1."""
    box = hull(boxes_where(boxes, is_finite(boxes)))
    box = jnp.where(
        (box[0] <= box[1]).all() & (box[0] < box[1]).any(), box, jnp.array([[-1.0], [1.0]])
    )
    center, up = box.mean(axis=0), jnp.array([0.0, 1.0, 0.0])
    corners = jnp.array(list(itertools.product((-0.5, 0.5), repeat=3))) * (box[1] - box[0])[None]
    frame = axes(jnp.array(_VIEW), up)
    x, y, depth = dot(frame[:, None], corners[None])
    reach = _MARGIN * jnp.maximum(jnp.abs(x) / aspect, jnp.abs(y)) / math.tan(_FOV / 2)
    return Perspective(center - (reach - depth).max() * frame[2], center, up, jnp.asarray(_FOV))
