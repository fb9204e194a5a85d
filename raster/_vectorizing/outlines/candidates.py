"""The spans of a polygon that one curve might replace.

Each polygon's points are laid out twice over, so that a span may run past its first point.
"""

import numpy as np
from jaxtyping import Bool, Float, Int

from arraygfx._jax.padding import expand_counts
from arraygfx._paths.cubics import distances_to_segments
from arraygfx.raster._vectorizing.outlines.boundaries import Indices, Loops
from arraygfx.raster._vectorizing.regions.paints import Points

Spans = Int[np.ndarray, "2 spans"]  # the first and the last point of each

# Likely joints are those that Douglas and Peucker's algorithm keeps at each of these tolerances.
LEVELS = (0.08, 0.3, 1.5)
# A span may end at any of this many candidates after its start: at first, and when refining.
_REACH, _REFINED_REACH = 6, 10


def importances(
    points: Points, twice: Loops, starts: Indices, is_forced: Bool[np.ndarray, " n"]
) -> Float[np.ndarray, " n"]:
    """The tolerance below which Douglas and Peucker's algorithm keeps each point."""
    items, size, start = (
        np.arange(len(points)),
        twice.counts[twice.owners] // 2,
        starts[twice.owners],
    )
    importance = np.where(is_forced | (items <= start) | (items >= start + size), np.inf, 0)
    pending, depth = np.flatnonzero(importance == 0), 0
    while len(pending):
        kept = np.flatnonzero(importance)
        span = np.searchsorted(kept, pending)
        distances = distances_to_segments(
            points[pending], points[kept[span - 1]], points[kept[span]]
        )
        is_first = np.r_[True, span[1:] != span[:-1]]
        farthest = np.lexsort((-distances, span))[is_first]
        # However thin a polygon is, the first two rounds leave more than a line of it.
        values = distances[farthest] + (depth < 2) * LEVELS[0] + 1e-9
        importance[pending[farthest]], depth = values, depth + 1
        pending = pending[(values > LEVELS[0])[is_first.cumsum() - 1] & (importance[pending] == 0)]
    return importance[start + (items - start) % size]


def likely_spans(importance: Float[np.ndarray, " n"], twice: Loops) -> Spans:
    return np.concatenate([_spans(importance > level, twice, _REACH) for level in LEVELS], 1)


def spans_near(chosen: Spans, twice: Loops, share: float) -> Spans:
    """Those chosen, and others whose ends are in their middles or this share from their ends."""
    first, last = chosen
    step = np.ceil((last - first) * share).astype(int)
    base, size = twice.firsts[twice.owners[first]], twice.counts[twice.owners[first]] // 2
    near = base + (np.stack([first, first + step, (first + last) // 2, last - step]) - base) % size
    is_near = np.bincount(np.r_[near, near + size].ravel(), minlength=twice.counts.sum()) > 0
    return np.c_[chosen, _spans(is_near, twice, _REFINED_REACH)]


def _spans(is_candidate: Bool[np.ndarray, " n"], twice: Loops, reach: int) -> Spans:
    candidates = np.flatnonzero(is_candidate)
    loop = twice.owners[candidates]
    in_first_copy = candidates < (twice.firsts + twice.counts // 2)[loop]
    start, step = expand_counts(np.minimum(np.bincount(loop)[loop] // 2 - 1, reach) * in_first_copy)
    return np.stack([candidates[start], candidates[start + step + 1]])
