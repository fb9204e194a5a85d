"""Restores corners that were cut off by less than the pixels can show."""

import numpy as np
from jaxtyping import Bool

from arraygfx._paths.cubics import cross, norm, position
from arraygfx.raster._vectorizing.outlines.boundaries import Loops
from arraygfx.raster._vectorizing.outlines.curves import Curves

# A curve of at most this length, in pixels, is dropped if its neighbours would meet this near it.
_SHORT, _NEAR = 3.0, 0.4
# They must turn by more than this sine, and be this many times as long as it is.
_TURN, _LONGER = 0.5, 2.0


def mitered(loop: Curves, is_forced: Bool[np.ndarray, " edges"]) -> Curves:
    """One loop, without each tiny curve across a corner. Forced joints stay."""
    cubics, previous, following = loop.cubics, loop.loops.shifted(-1), loop.loops.shifted(1)
    start, end, lengths = cubics[0], cubics[3], norm(cubics[3] - cubics[0])
    arriving, leaving = start - cubics[2, previous], cubics[1, following] - end
    turn = cross(arriving, leaving)
    is_corner = np.abs(turn) > _TURN * norm(arriving) * norm(leaving)
    apex = start + arriving * (cross(end - start, leaving) / np.where(is_corner, turn, 1))[:, None]
    is_cut = is_corner & (norm(apex - position(cubics, np.array(0.5))) < _NEAR)
    is_cut &= lengths < np.minimum(
        np.minimum(lengths[previous], lengths[following]) / _LONGER, _SHORT
    )
    is_held = is_forced[loop.first_edges % len(is_forced)]
    is_cut &= ~is_held & ~is_held[following]
    if not is_cut.any() or (~is_cut).sum() < 3:
        return loop
    controls, after = loop.controls.copy(), is_cut[previous]
    controls[0, after] = apex[previous[after]]
    counts = loop.edge_counts + (is_cut * loop.edge_counts)[following]
    columns = loop._replace(is_smooth=loop.is_smooth & ~after, edge_counts=counts)[2:]
    kept = np.flatnonzero(~is_cut)
    return Curves._make(
        [Loops(np.array([len(kept)])), controls[:, kept], *(x[kept] for x in columns)]
    )
