"""The join `miter-clip`: a miter past its limit is cut off there, where `miter` bevels it."""

import numpy as np

from arraygfx._base.arguments import leaf
from arraygfx._paths.contours import Contour
from arraygfx._paths.path import Path
from arraygfx.raster._svg.vertices import as_points, ends_of, unit


def clipped_miters(path: Path, width: float, limit: float) -> Path | None:
    """The quadrilaterals between each bevel and its cut, or None if no miter is past `limit`."""
    ends = ends_of(np.asarray(path.points, float), path._contours)
    is_cut = ~(np.abs(ends.miters()) <= limit)
    if not is_cut.any():
        return None
    vertex, arriving, after = ends.end[is_cut], ends.arriving[is_cut], ends.after[is_cut]
    outwards = unit(arriving - after)
    # The outer edges of the two curves, as they run towards the tip.
    along = np.stack([arriving, -after])
    turn = np.where((after * arriving.conj()).imag < 0, 1j, -1j)
    bevel = turn * np.stack([arriving, after])
    cut = bevel + along * (limit - (bevel / outwards).real) / (along / outwards).real
    corners = vertex + width / 2 * np.concatenate([bevel, cut[::-1]])
    corners = np.where(turn.imag > 0, corners, corners[::-1])  # all wind alike, so none cancel
    points = as_points(corners.T.ravel())
    return Path(leaf(points, "points"), (Contour("1111", True),) * len(vertex))
