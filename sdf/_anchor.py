"""Camera-relative rendering: a scene is moved so that what its camera sees is near the origin.

Close numbers subtract exactly. So the move is taken from each part's own offset, and a ray's
points are then as fine as they would be in a scene that was built at the origin.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from arraygfx._kernel import settled, take
from arraygfx._nodes import assembled, replaced
from arraygfx._vectors import Scalar, Vector, highest, length
from arraygfx.sdf._booleans import Difference, Intersection, Union, _Stack, boxes_where, is_finite
from arraygfx.sdf._operators import Gain, Morph, Round, Shell, Translate
from arraygfx.sdf._paint import Paint
from arraygfx.sdf._shape import Boxes, Shape
from arraygfx.sdf._table._shape import Table
from arraygfx.sdf._tracing import Range
from arraygfx.sdf._world import World

# Nodes that look at their parts at the same point, and whose own numbers do not depend on it.
_POINTWISE = Union | Intersection | Difference | Morph | Round | Shell | Gain | _Stack


class Nearest(NamedTuple):
    """The ball around the finite part that lies wholly nearest to the eye."""

    center: Vector
    radius: Scalar  # infinite if no part is finite
    away: Scalar  # of its center

    @staticmethod
    def of(boxes: Boxes, eye: Vector) -> "Nearest":
        boxes = jnp.concatenate([boxes, jnp.full((1, 2, 3), jnp.inf)])  # so that there is one
        exists = is_finite(boxes_where(boxes, is_finite(boxes)))
        low, high = jnp.where(exists[:, None, None], boxes, 0).swapaxes(0, 1)
        centers, radii = (low + high) / 2, jnp.where(exists, length(high - low) / 2, jnp.inf)
        away = length(centers - eye[None])
        nearest = jnp.argmin(away + radii)
        return Nearest(*(take(x, nearest) for x in (centers, radii, away)))


def parts_of(world: World, scope: Range) -> Boxes:
    """The boxes of a scene's parts. A tree has one for them all, if they are many."""
    return world.shape.rows.primitives if isinstance(world.shape, Table) else scope.boxes


def centered(world: World, scope: Range, is_wanted: Any = True) -> tuple[World, Range]:
    """The same scene, around the eye or the nearest part, unless that is near the origin."""
    shape, sources = world.shape, world.lighting.sources
    eye = lax.stop_gradient(world.pencil.origin[:, 2])
    center, radius, away = Nearest.of(parts_of(world, scope), eye)
    # From outside, the part itself is better than the eye: a long lens sees it in fine detail.
    outside = jnp.where(length(center) > away + radius, center, 0)
    anchor = jnp.where(away <= 2 * radius, eye, outside)
    anchor = settled(jnp.where(is_wanted, anchor, 0))
    if sources.is_lamp is not None:
        sources = sources._replace(place=sources.place - sources.is_lamp[:, None] * anchor[None])
    world = world._replace(
        shape=shape.from_anchor(anchor) if isinstance(shape, Table) else _from(anchor, shape),
        pencil=world.pencil._replace(origin=world.pencil.origin.at[:, 2].add(-anchor)),
        lighting=world.lighting._replace(sources=sources),
    )
    # The boxes were rounded where they stood.
    margin = 4 * jnp.finfo(anchor.dtype).eps * highest(jnp.abs(anchor)) * jnp.array([[[-1.0], [1]]])
    boxes = scope.boxes - anchor[None, None] + margin
    return world, scope._replace(boxes=boxes, center=scope.center - anchor, anchor=anchor)


def _is_pointwise(shape: Shape) -> bool:
    if isinstance(shape, Paint):
        return not shape._is_textured
    return isinstance(shape, _POINTWISE)


def _has_offset(shape: Shape) -> bool:
    """Whether it is a translation, or has one that `_from` would reach."""
    if isinstance(shape, Translate):
        return True
    return _is_pointwise(shape) and any(map(_has_offset, shape._parts))


def _from(anchor: Vector, shape: Shape) -> Shape:
    """`shape`, moved by `-anchor`."""
    if isinstance(shape, Translate):
        if shape.offset.ndim == 1 and _has_offset(shape.shape):
            return _from(anchor - shape.offset, shape.shape)
        return replaced(shape, offset=shape.offset - jnp.broadcast_to(anchor, shape.offset.shape))
    if isinstance(shape, _Stack):
        return _Stack(jax.vmap(lambda row: _from(anchor, row))(shape.rows))
    if not _has_offset(shape):
        return assembled(Translate, shape, -anchor)
    return shape._with_parts([_from(anchor, part) for part in shape._parts])
