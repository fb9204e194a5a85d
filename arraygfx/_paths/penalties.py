"""Terms for a fit's loss, which keep a path from crossing itself or growing rough."""

from typing import Any

import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import broadcast_batches, check_type, float_dtype, namespace
from arraygfx._jax.padding import expand_counts
from arraygfx._paths.contours import Contours, curves_of
from arraygfx._paths.cubics import (
    Points,
    constant,
    cross,
    cubics_of,
    norm,
    numpy_or_jit,
    position,
    ratio,
)
from arraygfx._paths.path import Path

# Each Bezier is replaced by this many chords.
_CHORDS = 8
# Axes turned by one radian. No usual edge is level in them, where the area's formula has a kink.
_ACROSS, _DOWN = np.array([np.cos(1), np.sin(1)]), np.array([-np.sin(1), np.cos(1)])


def crossing_penalty(path: Path) -> Float[Array, "*paths"]:
    """The area of the loops and overlaps that a filled path makes by crossing itself.

    It is zero, with a zero gradient, for a simple outline and for holes that run the other way.
    Its cost grows as the square of the number of curves in one path.
    """
    check_type(path, "path", Path, "a path")
    return _crossed_area(path.points, path._contours)


def smoothness_penalty(path: Path, *, reference: Path | None = None) -> Float[Array, "*paths"]:
    """The sum of 1 - cos(angle) over the turns between short chords of `path`.

    A right-angled corner costs 1, and a gentle bend very little. It does not depend on scale.

    Args:
        reference: a path with the same contours, such as the start of a fit. Each angle is then
            measured from that path's, so its corners are kept and new ones are penalized.
    """
    check_type(path, "path", Path, "a path")
    check_type(reference, "reference", (Path, type(None)), "a path")
    if reference is None:
        return _turning(path.points, path._contours, None)
    if reference._contours != path._contours:
        raise ValueError("reference must have the same contours as path, with the same degrees")
    broadcast_batches(path=path.points.shape[:-2], reference=reference.points.shape[:-2])
    return _turning(path.points, path._contours, reference.points)


def _chord_counts(contours: Contours, filled: bool) -> np.ndarray:
    return np.where(curves_of(contours, filled=filled).degrees > 1, _CHORDS, 1)


def _chord_ends(points: Points, contours: Contours, *, filled: bool) -> tuple[Points, Points]:
    counts = _chord_counts(contours, filled)
    curve, index = expand_counts(counts)
    nearby = points - constant(points[..., :1, :])  # so that less is rounded
    cubics = cubics_of(nearby, contours, filled=filled)[..., curve, :]
    return position(cubics, index / counts[curve]), position(cubics, (index + 1) / counts[curve])


def _following(contours: Contours, *, filled: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each chord's successor around its contour, and whether the two are joined."""
    curves, counts = curves_of(contours, filled=filled), _chord_counts(contours, filled)
    curve, index = expand_counts(counts)
    is_last = (curves.after[curve] == 0) & (index == counts[curve] - 1)
    first = (np.cumsum(counts) - counts)[curve - curves.before[curve]]
    return np.where(is_last, first, np.arange(len(curve)) + 1), curves.closed[curve] | ~is_last


@numpy_or_jit
def _turning(points: Points, contours: Contours, reference: Points | None) -> Float[Any, "*paths"]:
    following, is_joined = _following(contours, filled=False)

    def turns(points: Points) -> tuple[Any, Any, Any]:
        """The cosine and sine of each, and whether both its chords have a direction."""
        start, end = _chord_ends(points, contours, filled=False)
        size = norm(end - start)
        rounding = 8 * np.finfo(float_dtype()).eps * (norm(start) + norm(points[..., :1, :]))
        is_long = ~(size <= rounding + 1e-9)  # which NaN is too
        before = ratio(end - start, size[..., None], is_long[..., None])
        after = before[..., following, :]
        return (before * after).sum(-1), cross(before, after), is_long & is_long[..., following]

    cos, sin, exists = turns(points)
    cos0, sin0, existed = (1, 0, True) if reference is None else turns(reference)
    cost = ((cos - cos0) ** 2 + (sin - sin0) ** 2) / 2
    return (cost * (is_joined & exists & existed)).sum(-1)


@numpy_or_jit
def _crossed_area(points: Points, contours: Contours) -> Float[Any, "*paths"]:
    """Half of the integral of w² less |the integral of w|, for the winding number w.

    Along a row, w is a sum of steps s at the edges, and the integral of its square is
    -1/2 of the sum over pairs of s[i] s[j] |x[i] - x[j]|.
    """
    xp, (start, _) = namespace(points), _chord_ends(points, contours, filled=True)
    following = _following(contours, filled=True)[0]
    x0, y0 = (start * _ACROSS).sum(-1), (start * _DOWN).sum(-1)
    x1, y1 = x0[..., following], y0[..., following]

    def pair(column: Any) -> tuple[Any, Any]:
        return column[..., :, None], column[..., None, :]

    top, bottom = xp.maximum(*pair(xp.minimum(y0, y1))), xp.minimum(*pair(xp.maximum(y0, y1)))
    shares_rows = bottom > top

    def gap(y: Any) -> Any:
        edges = zip(*map(pair, (x0, y0, x1 - x0, y1 - y0)), strict=True)
        own, other = (x + dx * ratio(y - from_y, dy, shares_rows) for x, from_y, dx, dy in edges)
        return own - other

    above, below = gap(top), gap(bottom)
    total = xp.abs(above) + xp.abs(below)
    mean_gap = total / 2 + ratio(above * below, total, above * below < 0)
    steps = xp.multiply(*pair(xp.sign(y1 - y0)))
    terms = xp.where(shares_rows, (bottom - top) * mean_gap / 2, 0)
    signed = ((x0 + x1) * (y1 - y0)).sum(-1) / 2
    excess = (-(steps * terms).sum((-1, -2)) - xp.abs(signed)) / 2
    rounding = 16 * np.finfo(float_dtype()).eps * terms.sum((-1, -2))
    return xp.where(excess <= rounding, 0, excess)
