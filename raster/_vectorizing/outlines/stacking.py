"""Which regions need a path, and which of their holes need cutting.

A region needs no hole for opaque ones inside it, which are painted over it. And a region needs no
path if it is a gap through which another shows, such as the hole in a letter.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.spatial import ConvexHull

from arraygfx._paths.cubics import norm
from arraygfx.raster._vectorizing.outlines.boundaries import OUTSIDE, Boundaries, Indices
from arraygfx.raster._vectorizing.outlines.ordering import painting_ranks
from arraygfx.raster._vectorizing.outlines.target import Target

Flags = Bool[np.ndarray, " n"]

# Holes in letters fill more of their convex hulls than this, and most letters fill less.
_CONVEX = 0.85
# A gap between lines is this many times as wide as they are.
_OPEN = 1.5


class Stack(NamedTuple):
    """Its arrays of regions have a last entry for `OUTSIDE`."""

    ranks: Int[np.ndarray, " regions"]  # higher ones are painted later
    is_opaque: Bool[np.ndarray, " regions"]
    is_drawn: Bool[np.ndarray, " loops"]
    backdrop: int  # the region that is painted over the whole image, or `OUTSIDE`

    def covering(self, region: int) -> Bool[np.ndarray, " regions"]:
        """The regions that hide whatever this one paints under them."""
        return self.is_opaque & (self.ranks > self.ranks[region])


class _Nesting(NamedTuple):
    """Loops that touch form an island, which lies in one region's hole or against the frame."""

    owners: Indices  # each loop's region
    is_hole: Flags
    loop_islands: Indices
    islands: Indices  # that of each region's outer loop
    containers: Indices  # the region whose hole that is in, or `OUTSIDE`
    areas: Float[np.ndarray, " regions"]  # of the outer loop
    hulls: Float[np.ndarray, " regions"]  # the area of its convex hull


def stack_regions(boundaries: Boundaries, target: Target) -> Stack:
    paints, nesting = target.region_paints, _nesting(boundaries)
    is_opaque, is_clear = np.array([(p.is_opaque, p.is_clear) for p in target.paints])[paints].T
    ranks = painting_ranks(boundaries, nesting.hulls, is_opaque, nesting.containers)
    is_solid = np.bincount(nesting.islands, ~is_opaque) == 0
    for region in np.argsort(nesting.areas):
        if (container := nesting.containers[region]) != OUTSIDE:
            is_solid[nesting.islands[container]] &= is_solid[nesting.islands[region]]

    shows, backdrop = np.arange(len(paints)), OUTSIDE
    if is_opaque.all():
        framed = _backdrop_parts(boundaries, paints)
        shows[framed] = backdrop = int(framed[0])
        ranks[backdrop] = -1
    is_cut = ~is_solid
    is_open, is_counter = _is_open(boundaries), _is_counter(nesting, paints)
    containers = np.r_[
        np.where(nesting.containers == OUTSIDE, backdrop, nesting.containers), OUTSIDE
    ]
    for region in np.argsort(-nesting.areas):
        if not (is_open[region] or is_counter[region]) or shows[region] != region:
            continue
        for inner in region, nesting.containers[region]:
            below = containers[inner]
            is_under = below != OUTSIDE and not is_cut[nesting.islands[inner]]
            if is_under and paints[below] == paints[region]:
                shows[region] = shows[below]
                is_cut[nesting.islands[region]] |= inner != region
                break
    has_path = ~is_clear & (shows == np.arange(len(paints))) & (shows != backdrop)
    is_drawn = has_path[nesting.owners] & (~nesting.is_hole | is_cut[nesting.loop_islands])
    return Stack(np.r_[ranks[shows], -1], np.r_[is_opaque, False], is_drawn, backdrop)


def _nesting(boundaries: Boundaries) -> _Nesting:
    points, loops, starts, regions, _ = boundaries
    areas, owners = boundaries.areas, regions[loops.firsts]
    outer = np.lexsort((areas, owners))[np.cumsum(np.bincount(owners)) - 1]
    is_hole = outer[owners] != np.arange(len(owners))
    links = sparse.coo_array((np.ones(len(starts), bool), (starts, boundaries.ends)))
    count, of_vertex = sparse.csgraph.connected_components(links, directed=False)
    islands, around = of_vertex[starts[loops.firsts]], np.full(count, OUTSIDE)
    around[islands[is_hole]] = owners[is_hole]
    polygons = loops.split(points[starts])
    hulls = np.array([ConvexHull(polygons[i], qhull_options="QJ").volume for i in outer])
    return _Nesting(
        owners, is_hole, islands, islands[outer], around[islands[outer]], areas[outer], hulls
    )


def _edge_lengths(boundaries: Boundaries) -> np.ndarray:
    return norm(boundaries.points[boundaries.starts] - boundaries.points[boundaries.ends])


def _backdrop_parts(boundaries: Boundaries, paints: Indices) -> Indices:
    """The regions on the frame that have the paint of which it has most."""
    on_frame = boundaries.others == OUTSIDE
    framed = boundaries.regions[on_frame]
    commonest = np.bincount(paints[framed], _edge_lengths(boundaries)[on_frame]).argmax()
    return np.unique(framed[paints[framed] == commonest])


def _is_open(boundaries: Boundaries) -> Flags:
    """Whether each region is much wider than those around it, as a cell in a grid is."""
    _, loops, _, regions, others = boundaries
    lengths = _edge_lengths(boundaries)
    perimeters = np.bincount(regions, lengths)
    widths = np.bincount(regions[loops.firsts], boundaries.areas) / perimeters
    is_wider = widths[regions] > _OPEN * np.r_[widths, np.inf][others]
    return np.bincount(regions, lengths * is_wider) > perimeters / 2


def _is_counter(nesting: _Nesting, paints: Indices) -> Flags:
    """Whether each region fills a hole alone, and its like in that container are convex."""
    is_alone = np.bincount(nesting.islands)[nesting.islands] == 1
    kind = np.unique(nesting.containers * (paints.max() + 1) + paints, return_inverse=True)[1]
    return (
        is_alone
        & (np.bincount(kind, is_alone * (nesting.areas - _CONVEX * nesting.hulls)) > 0)[kind]
    )
