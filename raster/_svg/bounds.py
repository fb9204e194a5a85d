"""The box that a picture paints in, and clips that leave its edges alone.

A pixel's coverage is multiplied by its clip's. Where an edge lies along the clip's own, half a
pixel therefore becomes a quarter. So a clip's side is moved away if nothing crosses it.
"""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from arraygfx._base.arguments import is_traced
from arraygfx._paths.cubics import cubics_of, extreme_points, position, turning_times, velocity
from arraygfx.raster._pictures.picture import Fill, Group, Picture, Stroke, Transformed
from arraygfx.raster._svg.values import Rect
from arraygfx.raster._svg.vertices import as_points, ends_of, unit

Box = Float[np.ndarray, "2 2"]  # the lowest corner, and the highest
Sides = Bool[np.ndarray, "2 2"]  # left and top, then right and bottom

# Finite, so that it can be transformed.
_EVERYWHERE = np.array([[-1e30] * 2, [1e30] * 2])
_OUTWARDS = np.array([[-1.0], [1.0]])
_AROUND = np.array([1, 1j, -1, -1j])[:, None]
# Times along a curve. The inner side of a tight bend can reach out between its turning points.
_STEPS = np.arange(1, 16) / 16
# As fractions of a clip's side: an edge this far outside it is only rounded, and one this far
# inside may share its pixels.
_ROUNDED, _NEAR = 1e-3, 1e-2


def bounds_of(node: Picture) -> Box:
    """A box around all that `node` paints. It is tight, except under a rotation or a filter."""
    if isinstance(node, Transformed):
        matrix = node.by.matrix()
        return _EVERYWHERE if is_traced(matrix) else moved(bounds_of(node.picture), matrix)
    if not isinstance(node, Fill | Stroke | Group):
        return _EVERYWHERE
    if (box := getattr(node, "_memo", None)) is None:  # a pattern asks again at each use
        object.__setattr__(node, "_memo", box := _own_bounds(node))
    return box


def moved(box: Box, matrices: Any) -> Box:
    corners = np.vstack([box[[0, 1, 1, 0], 0], box[[0, 0, 1, 1], 1], np.ones(4)])
    points = (np.asarray(matrices, float)[..., :2, :] @ corners).swapaxes(-1, -2)
    return _around(points).clip(*_EVERYWHERE)


def _around(points: Any) -> Box:
    points = np.reshape(points, (-1, 2))
    return np.stack([points.min(0), points.max(0)]) if len(points) else _EVERYWHERE


def _own_bounds(node: Fill | Stroke | Group) -> Box:
    if isinstance(node, Group):
        box = _around(list(map(bounds_of, node.pictures)))
        is_cut = node.clip is not None and not isinstance(node.clip, Picture)
        return box.clip(*_around(_extremes(node.clip))) if is_cut else box
    if isinstance(node, Fill):
        return _around(_extremes(node.path))
    if node.widths is not None or is_traced(node):
        return _EVERYWHERE
    return _around(as_points(_stroke_extremes(node)))


def _extremes(path: Any) -> np.ndarray:
    if is_traced(path.points):
        return _EVERYWHERE
    with np.errstate(all="ignore"):
        return extreme_points(cubics_of(np.asarray(path.points, float), path._contours))


def _stroke_extremes(node: Any) -> np.ndarray:
    """Points with the bounding box of a stroke."""
    half, spine = float(node.width) / 2, _extremes(node.path) @ (1, 1j)
    limit = 1 if node.miter_limit is None else float(node.miter_limit)
    if node.path.points.ndim > 2:
        return spine + half * max(limit, 2**0.5) * _AROUND
    ends = ends_of(np.asarray(node.path.points, float), node.path._contours)
    if not ends.leaving.all() or (node.dash is not None and node.cap != "butt"):
        return spine + half * max(limit, 2**0.5) * _AROUND  # a cap or join may be anywhere
    vertices = np.concatenate([ends.start, ends.end])
    outwards = half * np.concatenate([-ends.leaving, ends.arriving])
    is_cap = np.concatenate([ends.before, ends.after]) == 0
    tips = vertices + outwards * (is_cap & (node.cap == "square"))
    is_round = np.where(is_cap, node.cap == "round", node.join == "round")
    miters = ends.miters()
    miters = ends.end + half * np.where(np.abs(miters) <= limit, miters, 0)
    discs = (vertices[is_round] + half * _AROUND).ravel()
    sides: Any = _sides(node.path, half) if max(node.path.degrees, default=1) > 1 else []
    return np.concatenate([tips + 1j * outwards, tips - 1j * outwards, discs, miters, sides])


def _sides(path: Any, half: float) -> np.ndarray:
    """Points on both sides of a stroke, where its curves turn in x or y and at even steps."""
    cubics: Any = cubics_of(np.asarray(path.points, float), path._contours)
    with np.errstate(all="ignore"):
        times = np.hstack([turning_times(cubics), np.tile(_STEPS, (cubics.shape[1], 1))])
    centers, tangents = (f(cubics[..., None, :], times) @ (1, 1j) for f in (position, velocity))
    return np.ravel([centers + side * half * unit(tangents) for side in (1j, -1j)])


def sides_met(content: Box, clip: Rect) -> tuple[Sides, Sides]:
    """The sides of `clip` that the content ends at, and those that it crosses."""
    x, y, width, height = clip
    beyond, size = (content - [[x, y], [x + width, y + height]]) * _OUTWARDS, np.array(clip[2:])
    crosses = beyond > _ROUNDED * size
    return ~crosses & (beyond > -_NEAR * size), crosses


def loosened(clip: Rect, content: Box, pixel: float = 0) -> Rect:
    """`clip`, without effect on the sides where the content ends. `pixel` is the size of one."""
    margin = max(clip[2] / 4, clip[3] / 4, 2 * pixel)
    (left, top), (right, bottom) = (margin * sides_met(content, clip)[0]).tolist()
    return clip[0] - left, clip[1] - top, clip[2] + left + right, clip[3] + top + bottom
