"""Blurs and filters. Each is drawn on a canvas of its own, which is then painted as a bitmap."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from arraygfx._base.arguments import floats, is_traced, leaf, namespace
from arraygfx._base.jax_state import default_device, is_staging
from arraygfx._compiling.programs import program
from arraygfx._core.image import Image
from arraygfx._core.nodes import replace_unchecked
from arraygfx._core.transform import (
    Affine,
    Translation,
    apply,
    compose,
    ignore_float_errors,
    inverse,
)
from arraygfx._textures.bitmap import Bitmap
from arraygfx.raster._filters.canvas import Canvas, Matrix, box_of, corners_of_box, moved_box
from arraygfx.raster._filters.filter import Filter
from arraygfx.raster._filters.gaussian import REACH, Shadow
from arraygfx.raster._filters.graph import Drawing, run_filter
from arraygfx.raster._filters.pictures import SOURCE, Filtered, as_filtered
from arraygfx.raster._pictures.picture import DropShadow, Effect, Fill, Group, Picture, Transformed
from arraygfx.raster._pictures.shapes import polygon
from arraygfx.raster._viewing.bounds import corners_of
from arraygfx.raster._viewing.placement import (
    BORDER,
    Placement,
    Size,
    Task,
    max_sigma,
    place_canvas,
)

# Effects are drawn by recursion, which must leave enough of Python's stack to compile in.
MAX_EFFECT_DEPTH = 600
# How many samples a canvas may reach past each side of the image, before its resolution is lowered:
# when its size follows from what it must hold, and when it must be chosen without knowing that.
_MARGIN, _BLIND_MARGIN = 512, 48

_compiled_placement, _compiled_filter = program(place_canvas), program(run_filter)


class Target(NamedTuple):
    """The image that a picture is drawn on."""

    size: Size  # in samples
    samples: Size  # to a pixel
    to_image: Matrix
    # `to_image` without its traced translations; None if anything else in it is traced.
    axes: Any

    def through(self, matrix: Matrix, *, is_translation: bool = False) -> "Target":
        axes = self.axes
        if axes is not None and not is_translation:
            axes = None if is_traced(matrix) else compose(axes, matrix)
        return self._replace(to_image=compose(self.to_image, _precise(matrix)), axes=axes)


def target_of(size: Size, samples: Size, to_image: Matrix) -> Target:
    return Target(size, samples, np.eye(2, 3), np.eye(2, 3)).through(to_image)


# Draws a picture. The flag says whether all that it draws will be blurred.
DrawOnCanvas = Callable[[Picture, Target, bool], Image]


def has_effect(picture: Any) -> bool:
    pending = [picture]
    for node in pending:  # the list grows as it is read
        if type(node) is not Fill and isinstance(node, Picture):  # the common case, quickly
            if isinstance(node, Effect):
                return True
            pending += node._children
    return False


def baked(node: Any, target: Target, bake: Callable[[Filtered, Target], Picture]) -> Any:
    """A picture or clip, transformed to the target's samples, with `bake` of each effect."""
    if not has_effect(node):
        return node and node.transform(target.to_image)
    if isinstance(node, Transformed):
        while isinstance(node, Transformed):
            is_translation = isinstance(node.by, Translation)
            node, target = (
                node.picture,
                target.through(node.by.matrix(), is_translation=is_translation),
            )
        return Group(tuple(baked(node, x, bake) for x in _copies(target)))
    if isinstance(node, Group):
        clip, mask, inside = baked(node.clip, target, bake), baked(node.mask, target, bake), []
        for is_affected, run in itertools.groupby(node.pictures, has_effect):
            inside += [
                baked(x, target, bake) for x in (run if is_affected else [Group(tuple(run))])
            ]
        return dataclasses.replace(node, pictures=tuple(inside), clip=clip, mask=mask)
    if type(node) is not DropShadow or has_effect(node.picture):
        return bake(as_filtered(node), target)
    # The picture is drawn twice: at a lower resolution for its shadow, and then with no canvas.
    shadow = Filter._of(Shadow(node.sigma, leaf((0, 0), "offset"), node.color), SOURCE)
    moved = target.through(Translation(node.offset).matrix(), is_translation=True)
    above = Group((baked(node.picture, target, bake),), leaf(1, "opacity"))
    return Group((bake(Filtered(node.picture, shadow), moved), above))


def _copies(target: Target) -> Iterator[Target]:
    matrices = target.to_image.reshape(-1, 2, 3)
    axes: Any = [None] * len(matrices)
    if target.axes is not None:
        axes = np.broadcast_to(target.axes, target.to_image.shape).reshape(-1, 2, 3)
    return (target._replace(to_image=x, axes=y) for x, y in zip(matrices, axes, strict=True))


def _precise(array: Any) -> Any:
    return array if is_traced(array) else np.asarray(array, float)


def _values(tree: Any) -> Any:
    """`tree` in NumPy if its values are known, as they are under a derivative; or else None."""

    def primal(x: Any) -> Any:
        while isinstance(x, jax.core.Tracer) and hasattr(x, "primal"):
            x = x.primal
        return x

    tree = jax.tree.map(primal, tree)
    return None if is_traced(tree) else jax.tree.map(np.asarray, tree)


@ignore_float_errors
def _as_floats(tree: Any) -> Any:
    is_array = lambda x: isinstance(x, np.ndarray)  # noqa: E731
    return jax.tree.map(lambda x: floats(x, "filter") if is_array(x) else x, tree)


def _without_pictures(filter: Filter) -> Filter:
    steps = (Drawing(None) if isinstance(x, Drawing) else x for x in filter.steps)
    return replace_unchecked(filter, steps=tuple(steps))


def _shift(node: Filtered) -> Matrix:
    return np.column_stack([np.eye(2), node.origin])


@ignore_float_errors  # what overflows shows in the image
def placed(node: Filtered, target: Target) -> tuple[Placement, Size | None]:
    """Where a filter's canvas lies; and its size, if that does not follow from the placement."""
    graph, image = _without_pictures(node.filter), np.array(target.size, float)
    to_image, region = compose(target.to_image, _shift(node)), node.region and box_of(node.region)
    content = _values(node.picture)
    content = content and corners_of(content)[::2] - node.origin
    fills = tuple(step._fills for step in graph.steps)
    task = Task(graph, fills, to_image, region, content, image, target.samples)
    if known := _values((graph, to_image)):
        task = task._replace(graph=known[0], to_image=np.asarray(known[1], float))
        return place_canvas(task, image + 2 * _MARGIN), None
    widest = max_sigma(graph)
    size = image + 2 * (BORDER + 1 + (REACH * widest if widest else _BLIND_MARGIN))
    if region is not None and target.axes is not None:
        upright = np.ptp(moved_box(target.axes, region), axis=0)
        turned = np.hypot(*target.axes[:, :2]) * np.ptp(region, axis=0) + upright.max() / 64
        is_turned = target.axes[0, 1] or target.axes[1, 0]
        whole = np.ceil(np.maximum(upright, turned) if is_turned else upright) + 2 * BORDER + 2
        size = np.fmin(whole, size if widest else image + 2 * _MARGIN)
    return _compiled_placement(*_as_floats((task, size))), (int(size[0]), int(size[1]))


def _standard(side: int) -> int:
    """64, 96, 128, 192 and so on, so that a filter that changes a little keeps its program."""
    step = 1 << max((side - 1).bit_length() - 2, 5)
    return max(-(-side // step), 2) * step


def as_bitmap(node: Filtered, target: Target, draw: DrawOnCanvas) -> Picture:
    (to_canvas, extent, zoom), size = placed(node, target)
    on_host = default_device().platform == "cpu" and not is_staging()
    on_host &= not is_traced((node, target.to_image))
    if size is None:
        if not extent.all():
            return Group(())
        size = int(extent[0]), int(extent[1])
        size = size if on_host or is_staging() else (_standard(size[0]), _standard(size[1]))
    graph, widest = _without_pictures(node.filter), max_sigma(node.filter)
    matrix = compose(to_canvas, target.to_image)
    own = target_of(size, target.samples, matrix)
    is_read = not graph.steps or 0 in graph._last_uses()
    source = draw(node.picture, own, bool(widest)) if is_read else None
    drawings = [draw(x, own, False) for x in node.filter._pictures]
    region, matrix = node.region and box_of(node.region), compose(matrix, _shift(node))
    canvas = Canvas(size, matrix, floats(zoom, "zoom"), target.samples, region, widest)
    if on_host and not is_traced((source, drawings)):  # a paint's function may close over a tracer
        graph, source, drawings = jax.tree.map(np.asarray, (graph, source, drawings))
        image = leaf(ignore_float_errors(run_filter)(graph, canvas, source, drawings), "image")
    else:
        image = _compiled_filter(graph, _as_floats(canvas), source, drawings)
    return _painted(image, canvas, extent, to_canvas)


@ignore_float_errors
def _painted(image: Image, canvas: Canvas, extent: Any, to_canvas: Matrix) -> Picture:
    """The part of the canvas that is in use, cut to the region."""
    xp = namespace(canvas.matrix, extent)
    box = xp.stack([0 * extent, extent])
    corners = corners_of_box(box)
    if canvas.region is not None:
        box = xp.clip(moved_box(inverse(canvas.matrix), box), *canvas.region)
        corners = apply(canvas.matrix, corners_of_box(box))
    paint = Bitmap(image, "bilinear", "none", may_shrink=False)
    shape = Fill(polygon(corners), paint, "over", "nonzero")
    return Transformed(shape, Affine(leaf(inverse(to_canvas), "transform")))
