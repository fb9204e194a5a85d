"""Chooses a filter's canvas: its axes, its resolution, and the part of the plane that it holds."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from arraygfx._base.arguments import float_dtype
from arraygfx._base.arrays import array_module
from arraygfx._core.transform import compose, inverse
from arraygfx.raster._filters.canvas import Box, Canvas, Matrix, Pair, constant, moved_box
from arraygfx.raster._filters.gaussian import GaussianBlur
from arraygfx.raster._filters.graph import Graph
from arraygfx.raster._filters.step import EVERYWHERE, NOWHERE, hull, overlap
from arraygfx.raster._viewing.bounds import FAR, in_region, painted_boxes

Size = tuple[int, int]

# Pixels around all that is in use, for steps that interpolate.
BORDER = 2
# A filter that only blurs is drawn at a lower resolution, at which its sigma is this many pixels.
# In linear light it is more, since the rasterizer averages each pixel in sRGB.
_MAX_SIGMA, _MAX_LINEAR_SIGMA = 3, 12
# The angles of the canvas's axes (in radians) and its log scale are quantized. Its pixels then stay
# put as a picture changes slightly, so the image changes smoothly. A right angle is a whole step.
_TURN_STEP, _ZOOM_STEP = np.pi / 200, 1 / 4


class Task(NamedTuple):
    """What decides where a filter's canvas lies."""

    graph: Graph
    fills: tuple[bool, ...]  # `_fills` of each step
    to_image: Matrix  # from the filter's units
    region: Box | None
    content: Box | None  # around the source, if that is known
    image: Pair  # the image's width and height, in samples
    samples: Size  # to a pixel


class Placement(NamedTuple):
    to_canvas: Matrix  # from the image's samples
    extent: Pair  # the size of the part in use; 0 if nothing shows
    zoom: Pair


def max_sigma(graph: Graph) -> int | None:
    """The widest that a filter's blur need be in its canvas's pixels, if it does nothing else."""
    if len(graph.steps) != 1 or not isinstance(graph.steps[0], GaussianBlur):
        return None
    return _MAX_LINEAR_SIGMA if graph.steps[0].linear else _MAX_SIGMA


def place_canvas(task: Task, capacity: Pair) -> Placement:
    """The resolution is the image's, unless what is needed would then exceed `capacity`."""
    xp, graph = array_module(task.to_image), task.graph
    to_image = constant(task.to_image)
    needs_axes = xp.asarray([False, *(step._needs_axes(to_image) for step in graph.steps)]).any()
    turn = xp.where(needs_axes, _to_own_axes(to_image), np.eye(2, 3))
    ones = xp.ones(2, float_dtype())
    full = Canvas((1, 1), compose(turn, to_image), ones, task.samples, task.region, None)
    view = moved_box(turn, xp.stack([0 * task.image, task.image]))
    low, high = xp.clip(xp.nan_to_num(_used_box(task, full, view)), -FAR, FAR)
    is_shown = (low <= high).all()
    low, high = xp.where(is_shown, low, 0), xp.where(is_shown, high, 0)
    zoom = xp.minimum((capacity - 2 * BORDER - 2) / xp.maximum(high - low, 1), 1)
    if widest := max_sigma(graph):
        blur: Any = graph.steps[0]
        sigma = xp.nan_to_num(blur._covariance(full.matrix)[0] ** 0.5)
        # With no more than the image's size in view, the margins hold the blur whatever its sigma.
        shown = xp.clip(high, *view) - xp.clip(low, *view)
        zoom = xp.minimum(zoom, task.image / xp.maximum(shown, 1))
        zoom = xp.minimum(zoom, widest / xp.clip(sigma, widest, FAR))
    zoom = xp.exp2(-xp.ceil(-xp.log2(zoom) / _ZOOM_STEP - 1e-4) * _ZOOM_STEP)
    start = xp.floor(low * zoom) - BORDER
    extent = xp.minimum(xp.ceil(high * zoom) + BORDER - start, capacity) * is_shown
    to_canvas = xp.column_stack([zoom[:, None] * turn[:, :2], -start])
    return Placement(*map(constant, (to_canvas, extent, zoom)))


def _to_own_axes(to_image: Matrix) -> Float[Any, "2 3"]:
    """What takes the directions of the filter's axes in the image to those of x and y."""
    xp = array_module(to_image)
    angles = xp.round(xp.arctan2(to_image[1, :2], to_image[0, :2]) / _TURN_STEP) * _TURN_STEP
    directions = xp.round(xp.stack([xp.cos(angles), xp.sin(angles)]), 6)
    turn = inverse(xp.pad(directions, ((0, 0), (0, 1))))
    # Axes that are nearly parallel leave next to nothing to see.
    return xp.where((turn != 0).any(), turn, np.eye(2, 3))


def _used_box(task: Task, canvas: Canvas, view: Box) -> Box:
    """A box around the parts of all results that are both painted and needed."""
    graph, cut = task.graph, in_region(canvas)
    if task.region is not None and any(step._wraps for step in graph.steps):
        return cut(EVERYWHERE)
    source = EVERYWHERE if task.content is None else moved_box(canvas.matrix, task.content)
    source = canvas.xp.where(canvas.xp.isnan(source), EVERYWHERE, source)
    painted = painted_boxes(graph, task.fills, canvas, source)
    needed = [*[NOWHERE] * len(graph.steps), cut(view)]
    for i in reversed(range(len(graph.steps))):
        shown = hull(canvas, overlap(canvas, needed[i + 1], painted[i + 1]))
        box = cut(graph.steps[i]._needs(canvas, shown))
        for wire in graph.inputs[i]:
            needed[wire] = hull(canvas, needed[wire], box)
    return hull(canvas, *(overlap(canvas, *pair) for pair in zip(painted, needed, strict=True)))
