"""Keeping float32 precise: camera-relative rendering, and a warning where that is not enough.

Close numbers subtract exactly. So the scene is moved by changing each part's own offset, and a
ray's points are then as fine as they would be in a scene that was built at the origin.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from arraygfx._base.arguments import float_dtype, is_traced
from arraygfx._base.warnings import warn
from arraygfx._core.nodes import replace_unchecked, unchecked
from arraygfx._core.vectors import Scalar, Vector, largest_component, length
from arraygfx._jax.kernels import fast_max, fusion_barrier, take
from arraygfx.sdf._marching.march import Beams, MarchRange
from arraygfx.sdf._scenes.world import World
from arraygfx.sdf._shapes.booleans import (
    Difference,
    Intersection,
    Stacked,
    Union,
    boxes_where,
    is_finite,
)
from arraygfx.sdf._shapes.operators import Gain, Morph, Round, Shell, Translate
from arraygfx.sdf._shapes.paint import Paint
from arraygfx.sdf._shapes.shape import Boxes, Shape
from arraygfx.sdf._table.table import Table

# Nodes that evaluate their parts at the same point, and whose parameters are not positions.
_POINTWISE = Union | Intersection | Difference | Morph | Round | Shell | Gain | Stacked
# Edges that move by this fraction of the image's height change a few pixels in a thousand.
_MAX_COARSENESS = 1 / 1000
# A hit is lifted off its surface by this many times the rounding of its distance, at least.
_ALONG_RAYS = 8


class _NearestPart(NamedTuple):
    """The bounding sphere of the finite part whose far side is nearest to the eye."""

    center: Vector
    radius: Scalar  # infinite if no part is finite
    distance: Scalar  # from the eye to its centre

    @staticmethod
    def of(boxes: Boxes, eye: Vector) -> "_NearestPart":
        boxes = jnp.concatenate([boxes, jnp.full((1, 2, 3), jnp.inf)])  # so that there is one
        exists = is_finite(boxes_where(boxes, is_finite(boxes)))
        low, high = jnp.where(exists[:, None, None], boxes, 0).swapaxes(0, 1)
        centers, radii = (low + high) / 2, jnp.where(exists, length(high - low) / 2, jnp.inf)
        distance = length(centers - eye[None])
        nearest = jnp.argmin(distance + radii)
        return _NearestPart(*(take(x, nearest) for x in (centers, radii, distance)))


def _part_boxes(world: World, march_range: MarchRange) -> Boxes:
    """The boxes of a scene's parts. A tree merges them if they are many."""
    return world.shape.rows.primitives if isinstance(world.shape, Table) else march_range.boxes


def centered(
    world: World, march_range: MarchRange, is_wanted: Any = True
) -> tuple[World, MarchRange]:
    """The same scene, moved so that the eye or the nearest part is at the origin, if it is far."""
    shape, sources = world.shape, world.lighting.sources
    eye = lax.stop_gradient(world.raygen.origin[:, 2])
    center, radius, distance = _NearestPart.of(_part_boxes(world, march_range), eye)
    # From outside, the part itself is better than the eye: a long lens sees it in fine detail.
    outside = jnp.where(length(center) > distance + radius, center, 0)
    anchor = jnp.where(distance <= 2 * radius, eye, outside)
    anchor = fusion_barrier(jnp.where(is_wanted, anchor, 0))
    if sources.is_lamp is not None:
        sources = sources._replace(place=sources.place - sources.is_lamp[:, None] * anchor[None])
    shape = shape.from_anchor(anchor) if isinstance(shape, Table) else _relative_to(anchor, shape)
    raygen = world.raygen._replace(origin=world.raygen.origin.at[:, 2].add(-anchor))
    lighting = world.lighting._replace(sources=sources)
    world = world._replace(shape=shape, raygen=raygen, lighting=lighting)
    # The boxes were rounded at their old coordinates.
    rounding = 4 * jnp.finfo(anchor.dtype).eps * largest_component(jnp.abs(anchor))
    margin = rounding * jnp.array([[[-1.0], [1]]])
    boxes, center = march_range.boxes - anchor[None, None] + margin, march_range.center - anchor
    return world, march_range._replace(boxes=boxes, center=center, anchor=anchor)


def _is_pointwise(shape: Shape) -> bool:
    if isinstance(shape, Paint):
        return not shape._is_textured
    return isinstance(shape, _POINTWISE)


def _has_offset(shape: Shape) -> bool:
    """Whether it is a translation, or has one that `_relative_to` would reach."""
    if isinstance(shape, Translate):
        return True
    return _is_pointwise(shape) and any(map(_has_offset, shape._parts))


def _relative_to(anchor: Vector, shape: Shape) -> Shape:
    """`shape`, moved by `-anchor`."""
    if isinstance(shape, Translate):
        if shape.offset.ndim == 1 and _has_offset(shape.shape):
            return _relative_to(anchor - shape.offset, shape.shape)
        return replace_unchecked(
            shape, offset=shape.offset - jnp.broadcast_to(anchor, shape.offset.shape)
        )
    if isinstance(shape, Stacked):
        return Stacked(jax.vmap(lambda row: _relative_to(anchor, row))(shape.rows))
    if not _has_offset(shape):
        return unchecked(Translate, shape, -anchor)
    return shape._with_parts([_relative_to(anchor, part) for part in shape._parts])


def coarseness(world: World, march_range: MarchRange, size: Any) -> Scalar:
    """The spacing of floats at what is in view, as a fraction of the view's height there."""
    raygen, boxes = lax.stop_gradient(world.raygen), _part_boxes(world, march_range)
    eye = raygen.origin[:, 2]
    _, radius, distance = _NearestPart.of(boxes, eye)
    near = distance + radius
    height = size[1] * (length(raygen.origin[:, 1]) + near * length(raygen.direction[:, 1]))

    # A huge part is as coarse as its shortest side is long. It counts if a corner or centre ray
    # hits.
    positions = jnp.array([[0, 0], [0, 1], [1, 0], [1, 1], [0.5, 0.5]]) * jnp.asarray(size)[None]
    beams = Beams.of(*jax.vmap(raygen.ray, out_axes=1)(positions), jnp.inf, 0.0)
    enter, leave = jax.vmap(beams.through)(boxes)
    sides = -largest_component(boxes[:, 0] - boxes[:, 1])[:, None] / 2
    is_in_view = (enter <= leave) & is_finite(boxes)[:, None] & (sides > radius)
    huge = jnp.where(is_in_view, sides * near / fast_max(enter, near), 0).max(initial=0)

    magnitudes = largest_component(jnp.abs(eye)), _ALONG_RAYS * (distance - radius), huge
    largest = largest_component(jnp.stack(magnitudes))
    return jnp.finfo(eye.dtype).eps * largest / height


def warn_if_coarse(error: Any) -> None:
    if not is_traced(error) and error > _MAX_COARSENESS:
        warn(
            f"{float_dtype()} cannot hold this scene: its numbers are {100 * error:.2g}% of the "
            "picture's height apart, so edges and shadows are out of place. Build it nearer to the "
            "origin, bring the camera closer, use sdf.plane() for a huge ground, or set "
            "JAX_ENABLE_X64=1"
        )
