"""Flat cuts through a field or a solid texture, as images."""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, check_type, choice, image_size, one_vector, positive
from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.color import premultiply, saturate
from arraygfx._core.image import Image
from arraygfx._core.vectors import Scalar
from arraygfx._textures.texture import Texture
from arraygfx.sdf._camera import Orthographic
from arraygfx.sdf._scenes.scene import finite_hull
from arraygfx.sdf._shapes.booleans import union
from arraygfx.sdf._shapes.shape import Shape

# The forward and up directions of a slice, seen from the positive end of each axis.
_VIEWS = {"x": ((-1, 0, 0), (0, 1, 0)), "y": ((0, -1, 0), (0, 0, -1)), "z": ((0, 0, -1), (0, 1, 0))}
_OUTSIDE, _INSIDE, _OUTLINE = (0.93, 0.72, 0.42), (0.45, 0.7, 0.92), (0.08, 0.08, 0.1)
# By default an image is this much taller than its shape, and has this many contours down it.
_MARGIN, _CONTOURS = 1.6, 24


def cross_section(
    thing: Shape | Texture,
    width: int,
    height: int,
    *,
    axis: str = "z",
    center: Numbers = None,
    size: Numbers = None,
    spacing: Numbers = None,
) -> Image:
    """A slice of a solid texture; or of a shape's field, blue inside, with its contours.

    Args:
        axis: `"x"`, `"y"` or `"z"`. The slice is normal to it, and seen from its positive end.
        center: the point in the middle of the picture. By default the shape's, or the origin.
        size: the picture's height, in world units. By default it holds the shape, or is 2.
        spacing: the difference in the field from one contour to the next.
    """
    check_type(thing, "thing", (Shape, Texture), "a shape or a texture")
    return _section(
        union(thing) if isinstance(thing, Shape) else thing,
        image_size(width, height),
        choice(axis, "axis", _VIEWS),
        None if center is None else one_vector(center, "center", 3),
        None if size is None else positive(size, "size"),
        None if spacing is None else positive(spacing, "spacing"),
    )


@bounded_jit
def _section(source: Shape | Texture, pixels: tuple[int, int], axis: str, *view: Any) -> Image:
    center, size, spacing = view
    forward, up = jnp.array(_VIEWS[axis], float)
    low, high, margin = -jnp.ones(3), jnp.ones(3), 1.0
    if isinstance(source, Shape):
        (low, high), margin = finite_hull(lax.stop_gradient(source)._boxes(jnp.zeros(()))), _MARGIN
    across, tall = (jnp.abs((high - low) * x).sum() for x in (jnp.cross(forward, up), up))
    center = (low + high) / 2 if center is None else center
    size = margin * jnp.maximum(tall, across * pixels[1] / pixels[0]) if size is None else size
    points = Orthographic(center, center + forward, up, size).rays(*pixels)[0]
    if isinstance(source, Texture):
        return premultiply(source(points))
    field, pixel = source(points), size / pixels[1]
    return _contoured(field, pixel, size / _CONTOURS if spacing is None else spacing)


def _contoured(field: Float[Array, "height width"], pixel: Scalar, spacing: Scalar) -> Image:
    def line(offset: Array, width: float) -> Array:
        return saturate(width / 2 + 0.5 - jnp.abs(offset) / pixel)[..., None]

    outside, inside, outline = jnp.array([_OUTSIDE, _INSIDE, _OUTLINE])[:, None, None]
    color = jnp.where(field[..., None] < 0, inside, outside)
    color *= 1 - 0.35 * line(field - spacing * jnp.round(field / spacing), 1)
    color += line(field, 2) * (outline - color)
    return jnp.concatenate([color, jnp.ones_like(color[..., :1])], axis=-1)
