"""Boxes around pictures, and around what each step of a filter paints."""

import functools
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from arraygfx._base.arguments import float_dtype
from arraygfx._core.transform import apply, ignore_float_errors
from arraygfx.raster._filters.canvas import Box, Canvas, box_of, corners_of_box, moved_box
from arraygfx.raster._filters.graph import Graph
from arraygfx.raster._filters.pictures import as_filtered
from arraygfx.raster._filters.step import EVERYWHERE, overlap
from arraygfx.raster._geometry.outline import REACH
from arraygfx.raster._pictures.picture import Effect, Group, Painted, Picture, Stroke, Transformed

# What stands for infinity in a box that is to be transformed.
FAR = 1e18


def in_region(canvas: Canvas) -> Any:
    """A function that cuts a box to the filter's region."""
    region = EVERYWHERE if canvas.region is None else moved_box(canvas.matrix, canvas.region)
    return functools.partial(overlap, canvas, region)


def painted_boxes(graph: Graph, fills: tuple[bool, ...], canvas: Canvas, source: Box) -> list[Box]:
    """A box around each result of a filter, given one around its source."""
    cut = in_region(canvas)
    boxes = [cut(source)]
    for step, wires, is_filled in zip(graph.steps, graph.inputs, fills, strict=True):
        inputs = (boxes[i] for i in wires)
        boxes.append(cut(EVERYWHERE if is_filled else step._reaches(canvas, *inputs)))
    return boxes


@ignore_float_errors
def corners_of(node: Picture, *, endless: bool = True) -> Float[Any, "4 2"]:
    """The corners of a box around a picture, which must not be traced.

    Unless `endless`, a filter that may paint anywhere counts as its source.
    """
    reach: Any = 0
    points: Any
    if isinstance(node, Painted):
        points = np.asarray(node.path.points)
        if isinstance(node, Stroke):
            width = np.max(np.asarray(node.widths if node.width is None else node.width), initial=0)
            miter = 0 if node.miter_limit is None else float(node.miter_limit)
            reach = width / 2 * max(REACH, miter)
    elif isinstance(node, Transformed):
        inside = corners_of(node.picture, endless=endless)
        points = apply(jax.device_get(node.by.matrix())[..., None, :, :], inside)
    elif isinstance(node, Effect):
        inside = corners_of(node.picture, endless=endless)
        points = _filtered_box(node, inside[::2])
        points = points if endless or (abs(points) < FAR / 2).all() else inside
    else:
        assert isinstance(node, Group)
        points = np.array([corners_of(x, endless=endless) for x in node.pictures])
    points = points.reshape(-1, 2) if points.size else np.zeros((1, 2))
    return corners_of_box(np.array([points.min(0) - reach, points.max(0) + reach], float))


def _filtered_box(node: Effect, source: Box) -> Any:
    node = as_filtered(node)
    graph, region = jax.device_get(node.filter), node.region and box_of(node.region)
    # A kernel's taps may be a pixel apart, which could be any number of units.
    pixel = np.full(2, FAR, float_dtype())
    canvas = Canvas((1, 1), np.column_stack([np.eye(2), node.origin]), pixel, (1, 1), region, None)
    fills = tuple(step._fills for step in graph.steps)
    box = painted_boxes(graph, fills, canvas, source)[-1]
    return np.zeros((0, 2)) if (box[0] > box[1]).any() else box.clip(-FAR, FAR)
