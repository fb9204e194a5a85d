"""The order in which regions are painted: what seems to be behind comes first."""

import heapq

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from arraygfx._paths.cubics import cross
from arraygfx.raster._vectorizing.outlines.boundaries import OUTSIDE, Boundaries, Indices

# One region is in front of another if the signs of that add up to this angle, in radians.
_IN_FRONT = 1.0


def painting_ranks(
    boundaries: Boundaries,
    sizes: Float[np.ndarray, " regions"],
    is_opaque: Bool[np.ndarray, " regions"],
    containers: Indices,
) -> Indices:
    """Larger regions first, except that none precedes its container or one that it is in front of.

    Translucent regions precede them all, since nothing may lie under those.
    """
    below, above = np.c_[_occlusions(boundaries), [containers, np.arange(len(sizes))]]
    is_kept = (below != OUTSIDE) & is_opaque[below] & is_opaque[above]
    after = sparse.csr_array(
        (is_kept[is_kept], (below[is_kept], above[is_kept])), (len(sizes),) * 2
    )
    waiting = np.bincount(after.indices, minlength=len(sizes))
    by_size = np.lexsort((-sizes, is_opaque))
    places, ranks = np.argsort(by_size), np.full(len(sizes), -1)
    ready = sorted(places[waiting == 0])
    for rank in range(len(sizes)):
        # In a cycle none is ready. The largest is then taken, which no other contains.
        region = by_size[heapq.heappop(ready) if ready else (ranks[by_size] < 0).argmax()]
        ranks[region] = rank
        for other in after.indices[slice(*after.indptr[region : region + 2])]:
            waiting[other] -= 1
            if not waiting[other] and ranks[other] < 0:
                heapq.heappush(ready, places[other])
    return ranks


def _occlusions(boundaries: Boundaries) -> Int[np.ndarray, "2 pairs"]:
    """Pairs of regions, of which the second seems to be in front.

    The one in front bulges into the other, and its outline runs straight on where the other's ends.
    """
    points, loops, starts, regions, others = boundaries

    def turns(reach: int) -> np.ndarray:
        before, after = (points[starts[loops.shifted(x)]] - points[starts] for x in (-reach, reach))
        return np.arctan2(cross(after, before), -(before * after).sum(1))

    is_junction, count = others != others[loops.shifted(-1)], regions.max() + 1
    broken = np.abs(turns(2)) * is_junction
    votes = turns(1) * ~is_junction / 2 - broken - broken[loops.shifted(1)]
    is_inner = others != OUTSIDE
    table = sparse.csr_array(
        (votes[is_inner], (others[is_inner], regions[is_inner])), (count, count)
    )
    return np.array((table - table.T > _IN_FRONT).nonzero())
