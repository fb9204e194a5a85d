"""Each region's polygons, extended under the regions that are painted over it.

Two antialiased shapes that only share an edge leave a seam. So where a later region hides the edge,
a few straight lines under that region replace it. They also need fewer segments than the edge.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from arraygfx.raster._vectorizing.crossings import crossed_segments
from arraygfx.raster._vectorizing.outlines.boundaries import OUTSIDE, Boundaries, Loops
from arraygfx.raster._vectorizing.outlines.cover import REACH, Cover
from arraygfx.raster._vectorizing.outlines.stacking import Stack
from arraygfx.raster._vectorizing.regions.labels import CELLS, Grid


class Polygon(NamedTuple):
    region: int
    points: Float[np.ndarray, "n 2"]
    others: Int[np.ndarray, " n"]  # the region across the edge that leaves each point


def region_polygons(boundaries: Boundaries, stack: Stack, cells: Grid) -> list[Polygon]:
    """In the order of painting. A region's polygons follow one another, and do not cross."""
    points, loops, starts, regions, others = boundaries
    size, edges = np.array(cells.shape[::-1]) / CELLS, points[np.stack([starts, boundaries.ends])]
    plain: dict[int, list[Polygon]] = {}
    for first, count in zip(
        loops.firsts[stack.is_drawn], loops.counts[stack.is_drawn], strict=True
    ):
        own = slice(first, first + count)
        plain.setdefault(regions[first], []).append(
            Polygon(regions[first], edges[0, own], others[own])
        )
    polygons = []
    if stack.backdrop != OUTSIDE:
        polygons.append(
            Polygon(stack.backdrop, size * [(0, 0), (1, 0), (1, 1), (0, 1)], np.full(4, OUTSIDE))
        )
    by_x = np.argsort(edges[0, :, 0])
    xs = edges[0, by_x, 0]
    for region in sorted(plain, key=lambda region: stack.ranks[region]):
        covers, own_polygons = stack.covering(region), plain[region]
        if any(covers[polygon.others].any() for polygon in own_polygons):
            x = np.concatenate([polygon.points[:, 0] for polygon in own_polygons])
            near = by_x[slice(*np.searchsorted(xs, [x.min() - REACH, x.max() + REACH]))]
            walls = edges[:, near[covers[others[near]] & ~covers[regions[near]]]]
            own_polygons = _extended(own_polygons, Cover(walls, covers, cells, size))
        polygons += own_polygons
    return polygons


def _extended(polygons: list[Polygon], cover: Cover) -> list[Polygon]:
    """Each run of edges takes the first of its outlines with which the polygons do not cross."""
    runs = [list(_runs(polygon, cover)) for polygon in polygons]
    choices = [outlines for own in runs for outlines in own]
    current = [next(outlines) for outlines in choices]
    while True:
        points, others = map(np.concatenate, zip(*current, strict=True))
        parts = Loops(np.array([len(part[0]) for part in current]))
        loops = Loops(np.add.reduceat(parts.counts, Loops(np.array(list(map(len, runs)))).firsts))
        is_crossed = crossed_segments(points, np.arange(len(points)), loops.shifted(1))
        is_crossed |= loops.counts[loops.owners] < 3
        changes = {
            i: found
            for i in np.unique(parts.owners[is_crossed])
            if (found := next(choices[i], None))
        }
        if not changes:
            return [
                Polygon(polygons[0].region, *x)
                for x in zip(loops.split(points), loops.split(others), strict=True)
            ]
        current = [changes.get(i, part) for i, part in enumerate(current)]


def _runs(polygon: Polygon, cover: Cover) -> Iterator[Iterator[tuple[np.ndarray, np.ndarray]]]:
    """For each run of visible or of hidden edges, the points and `others` that could draw it."""
    is_hidden = cover.covers[polygon.others]
    start = int((is_hidden < np.roll(is_hidden, 1)).argmax())  # of a visible run, if there is one
    points, others, is_hidden = (np.roll(x, -start, 0) for x in (*polygon[1:], is_hidden))
    count = len(points)

    def outlines(first: int, last: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if is_hidden[first]:
            cover.follow(run := points[np.arange(first, last + 1) % count])
            before, after = points[[first - 2, (last + 2) % count]]
            if lines := cover.shortcut(
                before, after, others[[first - 1, last % count]], last - first == count
            ):
                yield lines
            cover.follow(run)
            yield cover.parallel()
        yield points[first:last], others[first:last]

    return itertools.starmap(
        outlines, itertools.pairwise([0, *np.flatnonzero(np.diff(is_hidden)) + 1, count])
    )
