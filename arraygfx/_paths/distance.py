"""The distance from points to a path.

A search with no derivative finds the nearest curve, the time on it, and the winding number. By the
envelope theorem, the distance to that one point has the derivative of the minimum.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._base.arguments import float_dtype, is_traced, namespace
from arraygfx._compiling.programs import program
from arraygfx._jax.kernels import clamp, fusion_barrier
from arraygfx._jax.padding import expand_counts, padded_length
from arraygfx._paths.contours import Contours, curves_of
from arraygfx._paths.cubics import (
    Cubics,
    Points,
    Times,
    constant,
    cubics_of,
    norm,
    numpy_or_jit,
    position,
    ratio,
    turning_times,
    velocity,
)

# A curve is cut at these times and wherever x or y turns back, into nearly straight pieces.
_CUTS = np.linspace(0, 1, 9)
_NEWTON_STEPS = 3
# An offset of fewer rounding errors than this has no direction of its own.
_ROUNDINGS = 8


class _Pieces(NamedTuple):
    """Parts of curves, along each of which x and y change in one direction only."""

    cubics: Float[Any, "pieces 4 2 *paths"]
    times: Float[Any, "pieces 2 *paths"]
    ends: Float[Any, "pieces 2 2 *paths"]
    curve: Int[Any, " pieces"]
    is_drawn: Bool[Any, " pieces"]  # if not, it closes an open contour, and only adds to winding


class _Nearest(NamedTuple):
    squared: Float[Array, "..."]  # the distance
    curve: Int[Array, "..."]
    t: Float[Array, "..."]
    side: Float[Array, "..."]  # 1 if the point is a quarter turn on from the tangent, or else -1
    winding: Int[Array, "..."]


@numpy_or_jit
def distance(
    points: Points, contours: Contours, queries: Points, rule: str | None
) -> Float[Any, "..."]:
    """With a fill `rule`, the distance is negative inside."""
    xp, paths = namespace(points), points.shape[:-2]
    cubics = cubics_of(points, contours, filled=True)
    nearest = _nearest(_pieces(constant(cubics), contours), constant(queries))
    member = np.arange(math.prod(paths)).reshape(paths)
    own = cubics.reshape(4, member.size, *cubics.shape[-2:])[:, member, nearest.curve]
    offset = queries - position(own, nearest.t)
    along = offset * _direction(constant(own), constant(offset), nearest)
    unsigned = xp.where(xp.isfinite(points).all((-1, -2)), along[..., 0] + along[..., 1], np.nan)
    if rule is None:
        return xp.abs(unsigned)
    is_inside = (nearest.winding % 2 if rule == "evenodd" else nearest.winding) != 0
    return xp.where(is_inside, -unsigned, unsigned)


def _direction(cubics: Cubics, offset: Points, nearest: _Nearest) -> Points:
    """The unit vector along `offset`. For a point on the curve, it is the normal on its side."""
    xp, tangent = namespace(cubics), velocity(cubics, nearest.t)
    normal = nearest.side[..., None] * xp.stack([-tangent[..., 1], tangent[..., 0]], axis=-1)
    rounding = _ROUNDINGS * np.finfo(float_dtype()).eps * (norm(cubics[0]) + norm(cubics[3]))
    direction = xp.where((norm(offset) <= rounding)[..., None], normal, offset)
    size = norm(direction)[..., None]
    return ratio(direction, size, size != 0)


def _pieces(cubics: Cubics, contours: Contours) -> _Pieces:
    xp, curves, turns = namespace(cubics), curves_of(contours, filled=True), turning_times(cubics)
    even = xp.broadcast_to(_CUTS.astype(turns.dtype), (*turns.shape[:-1], len(_CUTS)))
    cuts = xp.sort(xp.concatenate([even, turns], axis=-1), axis=-1)
    knots = position(cubics[..., None, :], cuts)
    # The barrier makes two pieces agree to the last bit on the end that they share.
    knots = fusion_barrier(knots) if is_traced(knots) else knots
    last, is_line = cuts.shape[-1] - 1, curves.degrees == 1
    curve, first = expand_counts(np.where(is_line, 1, last))
    at = curve[:, None], np.stack([first, np.where(is_line[curve], last, first + 1)], axis=-1)
    return _Pieces(
        xp.moveaxis(cubics[..., curve, :], (-2, 0, -1), (0, 1, 2)),
        xp.moveaxis(cuts[..., *at], (-2, -1), (0, 1)),
        xp.moveaxis(knots[..., *at, :], (-3, -2, -1), (0, 1, 2)),
        curve.astype(np.int32),
        (curves.closed | (curves.after > 0))[curve],
    )


def _nearest(pieces: _Pieces, queries: Points) -> _Nearest:
    count = np.int32(len(pieces.curve))
    if is_traced(queries):
        return _search(pieces, count, queries)

    def padded(column: np.ndarray) -> np.ndarray:
        """So that paths share a compiled search."""
        rows = np.resize(column, (padded_length(int(count)), *column.shape[1:]))
        return rows.astype(jax.dtypes.canonicalize_dtype(rows.dtype))

    found = _search(jax.tree.map(padded, pieces), count, queries.astype(float_dtype()))
    return jax.tree.map(np.asarray, found)


@program
def _search(pieces: _Pieces, count: Int[Any, ""], queries: Points) -> _Nearest:
    shape = jnp.broadcast_shapes(queries.shape[:-1], pieces.times.shape[2:])
    x, y = (jnp.broadcast_to(queries[..., axis], shape) for axis in (0, 1))

    def visit(i: Array, best: _Nearest) -> _Nearest:
        piece = jax.tree.map(lambda column: column[i], pieces)
        (x0, y0), (x1, y1) = piece.ends
        t = fusion_barrier(_nearest_time(piece, x, y))
        (dx, *_), (dy, *_) = _offset(piece, 0, x, t), _offset(piece, 1, y, t)
        # The chord points into the same quadrant as the tangent, and has a direction at a cusp too.
        turn = (x1 - x0) * dy - (y1 - y0) * dx
        is_on_left = jnp.where(turn == 0, x1 - x0, turn) > 0  # a tie counts as a larger y
        # The winding number counts the pieces that cross a ray from the point along +x.
        is_beside = (x < x0) == (x < x1)
        is_ahead = jnp.where(is_beside & (x != x0), x < x0, is_on_left == (y1 > y0))
        rise = (y1 > y).astype(jnp.int32) - (y0 > y)
        own = dx**2 + dy**2, piece.curve, t, jnp.where(is_on_left, 1, -1)
        is_nearer = piece.is_drawn & (own[0] < best.squared)
        kept = (jnp.where(is_nearer, new, old) for new, old in zip(own, best, strict=False))
        return _Nearest._make([*kept, best.winding + jnp.where(is_ahead, rise, 0)])

    zero, none = jnp.zeros_like(x), jnp.zeros(shape, jnp.int32)
    return lax.fori_loop(0, count, visit, _Nearest(zero + jnp.inf, none, zero, zero, none))


def _offset(piece: _Pieces, axis: int, query: Times, t: Times) -> tuple[Times, Times, Times]:
    """One coordinate of the offset from the curve to `query`; and of its velocity and acceleration.

    Horner's rule takes a third of the operations of the Bernstein form.
    """
    p0, p1, p2, p3 = piece.cubics[:, axis]
    a, b, c = p3 - p0 + 3 * (p1 - p2), 3 * (p0 - p1 + (p2 - p1)), 3 * (p1 - p0)
    return query - p0 - t * (c + t * (b + t * a)), c + t * (2 * b + t * 3 * a), 2 * b + t * 6 * a


def _nearest_time(piece: _Pieces, x: Times, y: Times) -> Times:
    """Newton's method on the squared distance, from the nearest point of the chord."""
    (start, end), ((x0, y0), (x1, y1)) = piece.times, piece.ends
    chord = (x1 - x0) ** 2 + (y1 - y0) ** 2
    share = ((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) * ratio(1, chord, chord > 0)
    t = clamp(start + share * (end - start), start, end)
    for _ in range(_NEWTON_STEPS):
        (dx, vx, ax), (dy, vy, ay) = _offset(piece, 0, x, t), _offset(piece, 1, y, t)
        slope, bend = dx * vx + dy * vy, vx**2 + vy**2 - dx * ax - dy * ay
        # Where the distance is concave, a long step downhill reaches an end of the piece.
        step = jnp.where(bend > 0, slope / jnp.where(bend > 0, bend, 1), jnp.sign(slope))
        t = clamp(t + step, start, end)
    return t
