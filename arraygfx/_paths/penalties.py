"""Terms for a fit's loss, which keep a path from crossing itself or growing rough."""

import math
from typing import Any

import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import (
    broadcast_batches,
    check_type,
    float_dtype,
    is_traced,
    namespace,
)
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
_COS, _SIN = math.cos(1), math.sin(1)


def crossing_penalty(path: Path) -> Float[Array, "*paths"]:
    """The area of the loops and overlaps that a filled path makes by crossing itself.

    It is zero, with a zero gradient, for a simple outline and for holes that run the other way.
    A separate contour that runs the other way counts as a loop. Its cost grows as the square of
    the number of curves in one path.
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


def _following(contours: Contours, is_kept: Any, *, filled: bool) -> tuple[Any, Any]:
    """The next chord around each one's contour that `is_kept`, and whether the two are joined."""
    xp, curves = namespace(is_kept), curves_of(contours, filled=filled)
    counts = _chord_counts(contours, filled)
    curve, ends = expand_counts(counts)[0], np.cumsum(counts)
    first, end = (ends - counts)[curve - curves.before[curve]], ends[curve + curves.after[curve]]
    chord = np.arange(len(curve))
    kept = xp.where(is_kept, chord, len(chord))[..., ::-1]
    least = lax.cummin(kept, kept.ndim - 1) if is_traced(kept) else np.minimum.accumulate(kept, -1)
    onwards = least[..., ::-1]  # the first kept chord, from each one on
    after = onwards[..., np.minimum(chord + 1, end - 1)]
    wraps = (after <= chord) | (after >= end)
    following = xp.minimum(xp.where(wraps, onwards[..., first], after), end - 1)
    return following, is_kept & (curves.closed[curve] | ~wraps)


@numpy_or_jit
def _turning(points: Points, contours: Contours, reference: Points | None) -> Float[Any, "*paths"]:
    xp = namespace(points, reference)
    both = xp.stack([points] if reference is None else xp.broadcast_arrays(points, reference))
    start, end = _chord_ends(both, contours, filled=False)
    size = norm(end - start)
    rounding = 8 * np.finfo(float_dtype()).eps * (norm(start) + norm(both[..., :1, :]))
    # A chord of no length has no direction, so the turn is measured across it.
    is_long = ~(size <= rounding + 1e-9).any(0, keepdims=True)  # which NaN is too
    following, is_joined = _following(contours, is_long, filled=False)
    before = ratio(end - start, size[..., None], is_long[..., None])
    after = xp.take_along_axis(before, following[..., None], axis=-2)
    turns = xp.stack([(before * after).sum(-1), cross(before, after)], axis=-1)  # cosine and sine
    change = turns[0] - (np.array([1, 0]) if reference is None else turns[1])
    return ((change**2).sum(-1) / 2 * is_joined[0]).sum(-1)


@numpy_or_jit
def _crossed_area(points: Points, contours: Contours) -> Float[Any, "*paths"]:
    """Half of the integral of w² less |the integral of w|, for the winding number w.

    Along a row, w is a sum of steps s at the edges, and the integral of its square is
    -1/2 of the sum over pairs of s[i] s[j] |x[i] - x[j]|.
    """
    xp, (start, _) = namespace(points), _chord_ends(points, contours, filled=True)
    following = _following(contours, np.True_, filled=True)[0]
    x0, y0 = (
        _COS * start[..., 0] + _SIN * start[..., 1],
        _COS * start[..., 1] - _SIN * start[..., 0],
    )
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
