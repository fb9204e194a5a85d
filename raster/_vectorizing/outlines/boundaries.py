"""The boundaries between regions, as a planar map of half-edges.

Each edge appears once for each region beside it. A region's outer loop has a positive signed area,
and its holes a negative one.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from arraygfx._paths.cubics import cross
from arraygfx.raster._vectorizing.crossings import crossed_segments
from arraygfx.raster._vectorizing.regions.labels import CELLS, Grid

# The region beyond the image's frame; and what stands for the region across an edge that is hidden.
OUTSIDE, HIDDEN = -1, -2
# The size of the joint between two pixels that touch at a corner, in pixels.
_PINCH = 0.02
# Vertices are from this to that many cells apart: as close as this number of half-edges allows.
_SPACINGS, _VERTICES = (2, 6), 50_000

Indices = Int[np.ndarray, " n"]


class Loops(NamedTuple):
    """Items that lie in an array loop after loop."""

    counts: Int[np.ndarray, " loops"]

    @property
    def firsts(self) -> Indices:
        return np.cumsum(self.counts) - self.counts

    @property
    def owners(self) -> Indices:
        """Each item's loop."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def shifted(self, steps: int) -> Indices:
        """For each item, the one that many further around its loop."""
        first, count = self.firsts[self.owners], self.counts[self.owners]
        return first + (np.arange(len(first)) - first + steps) % count

    def split(self, items: np.ndarray) -> list[np.ndarray]:
        return np.split(items, self.firsts[1:])


class Boundaries(NamedTuple):
    points: Float[np.ndarray, "vertices 2"]
    loops: Loops
    # For each half-edge: the vertex that it leaves, its region, and the region across it.
    starts: Indices
    regions: Indices
    others: Indices

    @property
    def ends(self) -> Indices:
        return self.starts[self.loops.shifted(1)]

    @property
    def areas(self) -> Float[np.ndarray, " loops"]:
        return (
            np.bincount(self.loops.owners, cross(self.points[self.starts], self.points[self.ends]))
            / 2
        )

    def crossed(self) -> np.ndarray:
        """For each vertex, whether one of its edges crosses another."""
        is_once = self.regions > self.others
        starts, ends = self.starts[is_once], self.ends[is_once]
        is_crossed = crossed_segments(self.points, starts, ends)
        return (
            np.bincount(np.r_[starts[is_crossed], ends[is_crossed]], minlength=len(self.points)) > 0
        )

    def only(self, is_kept: np.ndarray) -> "Boundaries":
        """With only some vertices."""
        own = is_kept[self.starts]
        loops = Loops(np.bincount(self.loops.owners[own]))
        starts = (np.cumsum(is_kept) - 1)[self.starts[own]]
        return Boundaries(self.points[is_kept], loops, starts, self.regions[own], self.others[own])


def find_boundaries(cells: Grid) -> Boundaries:
    """Polygons in the image's pixels, with edges about a pixel long. None crosses another."""
    fine = _along_cells(cells)
    previous = fine.loops.shifted(-1)
    on_frame = (fine.points == 0) | (fine.points == np.array(cells.shape[::-1]) / CELLS)
    is_fixed = on_frame.all(1)
    is_fixed[fine.starts[fine.others != fine.others[previous]]] = True  # where three regions meet

    points = fine.points.copy()
    points[fine.starts] = (
        points[fine.starts[previous]] + 2 * points[fine.starts] + points[fine.ends]
    ) / 4
    fine = fine._replace(points=np.where(is_fixed[:, None], fine.points, points))

    is_kept = is_fixed | _evenly_spaced(fine, is_fixed)
    while (is_crossed := (coarse := fine.only(is_kept)).crossed()).any() and not is_kept.all():
        is_near = np.zeros_like(is_kept)
        is_near[np.flatnonzero(is_kept)[is_crossed]] = True
        for _ in range(CELLS):
            is_near[fine.ends[is_near[fine.starts]]] = True
        is_kept |= is_near if (is_near & ~is_kept).any() else True
    return coarse


def pixel_boundaries(cells: Grid) -> Boundaries:
    """Polygons along the sides of the pixels. A cell that joins two corners all but vanishes."""
    fine = _along_cells(cells)
    corners = fine.points.round()
    edges = fine.points[fine.ends] - fine.points[fine.starts]
    previous = fine.loops.shifted(-1)
    is_turning = (np.abs(cross(edges[previous], edges)) > 1e-6) | (
        fine.others != fine.others[previous]
    )
    is_kept = (fine.points == corners).all(1)
    is_kept[fine.starts[is_turning]] = True
    return fine._replace(points=corners + _PINCH * CELLS * (fine.points - corners)).only(is_kept)


def _along_cells(cells: Grid) -> Boundaries:
    padded = np.pad(cells, 1, constant_values=OUTSIDE)
    stride, parts = cells.shape[1] + 1, []
    above, below, left, right = (
        padded[:-1, 1:-1],
        padded[1:, 1:-1],
        padded[1:-1, :-1],
        padded[1:-1, 1:],
    )
    for own, other, step in (below, above, 1), (left, right, stride):
        y, x = np.nonzero(own != other)
        corner, own, other = y * stride + x, own[y, x], other[y, x]
        parts += [(corner, corner + step, own, other), (corner + step, corner, other, own)]
    edges = np.concatenate(parts, axis=1)
    starts, ends, regions, others = edges[:, edges[2] != OUTSIDE]

    # A region passes each corner once, so that pair names a half-edge.
    total = regions.max() + 1
    following = np.empty(len(starts), int)
    following[np.argsort(ends * total + regions)] = np.argsort(starts * total + regions)
    order, loops = _in_loops(following)
    corners, starts = np.unique(starts[order], return_inverse=True)
    points = np.stack(np.divmod(corners, stride)[::-1], -1) / CELLS
    return Boundaries(points, loops, starts, regions[order], others[order])


def _in_loops(following: Indices) -> tuple[Indices, Loops]:
    """An order that follows each cycle of a permutation, found by pointer doubling."""
    items = np.arange(len(following))
    links = sparse.coo_array((np.ones(len(items), bool), (items, following)))
    loop = sparse.csgraph.connected_components(links, directed=False)[1]
    is_last = np.isin(items, np.unique(loop, return_index=True)[1])
    jumps, remaining = np.where(is_last, items, following), (~is_last).astype(int)
    while not is_last[jumps].all():
        jumps, remaining = jumps[jumps], remaining + remaining[jumps]
    return np.lexsort((-remaining, loop)), Loops(np.bincount(loop))


def _evenly_spaced(fine: Boundaries, is_fixed: np.ndarray) -> np.ndarray:
    """Vertices about a pixel apart, which cut each chain between fixed ones into at least three."""
    is_start = is_fixed[fine.starts]
    is_start[fine.loops.firsts] = True
    chains = Loops(np.diff(np.r_[np.flatnonzero(is_start), len(is_start)]))
    place = np.arange(len(is_start)) - chains.firsts[chains.owners]
    length = chains.counts[chains.owners]
    spacing = np.clip(len(is_start) / _VERTICES, *_SPACINGS)
    parts = np.minimum(np.maximum(np.round(length / spacing), 3), length)
    is_chosen = (place * parts % length < parts) & (fine.regions > fine.others)
    return np.bincount(fine.starts[is_chosen], minlength=len(is_fixed)) > 0
