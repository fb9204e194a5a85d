"""Refuses a file whose filters would take far more time or memory than its size suggests."""

import math

import numpy as np

from arraygfx._core.transform import compose
from arraygfx.raster._filters.graph import Graph
from arraygfx.raster._filters.pictures import Filtered
from arraygfx.raster._filters.spatial import Convolution
from arraygfx.raster._pictures.picture import Group, Picture
from arraygfx.raster._svg.limits import FILTER_MEMORY, FILTER_WORK, check_limit
from arraygfx.raster._svg.parts import Fragment
from arraygfx.raster._viewing.effects import Target, baked, has_effect, placed, target_of

# To draw a canvas, and to paint its result, each take about as long as this many passes.
_DRAWING_PASSES = 5
# Starting a pass takes as long as this many pixels do.
_OVERHEAD = 2048
_HINT = "; give a smaller width or height"
# The images that a step makes for its own use. A kernel takes half an image more for each row.
_SCRATCH = 3


def check_filters(whole: Fragment, size: tuple[int, int]) -> None:
    """Places each filter's canvas as a render of this size would, and adds up their areas."""
    limits = [max(least, times * math.prod(size)) for least, times in (FILTER_MEMORY, FILTER_WORK)]
    kept = peak = work = 0

    def count(node: Filtered, target: Target) -> Picture:
        nonlocal kept, peak, work
        (to_canvas, extent, zoom), _ = placed(node, target)
        area, graph = int(np.prod(extent)), node.filter
        kept += 2 * area  # until the end, as an image and in the table of all bitmaps
        rows = max((len(x.kernel) for x in graph.steps if isinstance(x, Convolution)), default=0)
        peak = max(peak, area * (_most_alive(graph) + _SCRATCH + rows // 2))
        steps = zip(graph.steps, graph.inputs, strict=True)
        work += (area + _OVERHEAD) * (
            _DRAWING_PASSES + sum(x._passes + len(wires) for x, wires in steps)
        )
        work += _DRAWING_PASSES * int(
            min(area / np.prod(zoom, dtype=float), math.prod(target.size))
        )
        check_limit(kept + peak, limits[0], "pixels in its filters' regions" + _HINT)
        check_limit(work, limits[1], "pixels for its filters' steps to pass over" + _HINT)
        own = target_of(
            (int(extent[0]), int(extent[1])), (1, 1), compose(to_canvas, target.to_image)
        )
        for inside in filter(has_effect, node._children) if area else ():
            before = kept
            baked(inside, own, count)
            kept = before  # those results are freed once this canvas is drawn
        return Group(())

    if whole.cost.blurs:
        baked(whole.picture, target_of(size, (1, 1), np.eye(2, 3)), count)


def _most_alive(graph: Graph) -> int:
    """The most results that are kept at once."""
    uses = graph._last_uses().items()
    alive = (sum(made <= i <= last for made, last in uses) for i in range(len(graph.steps)))
    return 1 + max(alive, default=0) + len(graph._pictures)
