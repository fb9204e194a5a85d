"""Which segments cross others, in NumPy, in time nearly linear in their total length."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import KDTree

from arraygfx._jax.padding import expand_counts
from arraygfx._paths.cubics import cross, distances_to_segments, norm, position, velocity

Ends = Float[np.ndarray, "n 2"]
Indices = Int[np.ndarray, " n"]

# Segments are looked up in pieces of at most this length, in pixels.
_PIECE = 1.5
# Curves are tested as chords that are this near to them.
FLATNESS = 0.004
_MARGIN = 2 * FLATNESS
# At a cusp, a curve's speed falls below this share of its mean.
_CUSP = 0.06


def do_cross(
    a: Ends, b: Ends, c: Ends, d: Ends, *, touching: bool = False
) -> Bool[np.ndarray, " n"]:
    """Whether segment ab crosses segment cd. Each then has the other's ends on opposite sides.

    `touching` counts too, as do any two on one line.
    """
    first, second = (
        cross(b - a, c - a) * cross(b - a, d - a),
        cross(d - c, a - c) * cross(d - c, b - c),
    )
    return np.maximum(first, second) < (1e-14 if touching else 0)


def crossed_segments(points: Ends, starts: Indices, ends: Indices) -> Bool[np.ndarray, " n"]:
    """Which segments cross or touch another, with which they share no point."""
    a, b = points[starts], points[ends]
    i, j = _near_pairs(a, b, starts, ends, np.zeros(len(a)))
    meets = do_cross(a[i], b[i], a[j], b[j], touching=True)
    return np.bincount(np.r_[i[meets], j[meets]], minlength=len(a)) > 0


def crossed_curves(
    cubics: Float[np.ndarray, "4 n 2"],
    following: Indices,
    groups: Indices,
    flatness: float = FLATNESS,
) -> Bool[np.ndarray, " n"]:
    """Which curves cross themselves or another of their group. `following` joins them in loops."""
    bends = norm(np.diff(cubics, 2, axis=0)).max(0)
    counts = np.ceil(np.sqrt(bends / flatness)).astype(int).clip(1)
    curve, part = expand_counts(counts)
    firsts, starts = np.cumsum(counts) - counts, np.arange(len(curve))
    ends = np.where(part + 1 < counts[curve], starts + 1, firsts[following][curve])
    # Chords are shorter near the ends, where two curves that meet at a sharp tip come closest.
    a = position(cubics[:, curve], np.sin(np.pi / 2 * part / counts[curve]) ** 2)
    b = a[ends]
    i, j = _near_pairs(a, b, starts, ends, groups[curve])
    meets = do_cross(a[i], b[i], a[j], b[j], touching=True)

    # Chords that only come very close may stand for curves that cross.
    apart = np.flatnonzero(
        (curve[i] != curve[j])
        & (following[curve[i]] != curve[j])
        & (following[curve[j]] != curve[i])
    )
    for own, other in (i[apart], j[apart]), (j[apart], i[apart]):
        meets[apart] |= distances_to_segments(a[own], a[other], b[other]) < _MARGIN
    # So may a cusp, for a tiny loop.
    speeds = norm(velocity(cubics[:, :, None], np.linspace(0.1, 0.9, 33)))
    is_crossed = speeds.min(1) < _CUSP * speeds.mean(1)
    is_crossed[curve[np.r_[i[meets], j[meets], np.flatnonzero(ends[ends] == starts)]]] = True
    return is_crossed


def _near_pairs(
    a: Ends, b: Ends, starts: Indices, ends: Indices, groups: np.ndarray
) -> tuple[Indices, Indices]:
    """Segments of one group that share no point, and whose boxes overlap."""
    counts = np.ceil(norm(b - a) / _PIECE).astype(int).clip(1)
    segment, part = expand_counts(counts)
    middles = a[segment] + (b - a)[segment] * ((part + 0.5) / counts[segment])[:, None]
    tree = KDTree(
        np.c_[middles, 2 * _PIECE * groups[segment]], balanced_tree=False, compact_nodes=False
    )
    i, j = segment[tree.query_pairs(_PIECE + _MARGIN, output_type="ndarray")].T
    for low, high in zip(np.minimum(a, b).T, np.maximum(a, b).T + _MARGIN, strict=True):
        is_near = (low[i] <= high[j]) & (low[j] <= high[i])
        i, j = i[is_near], j[is_near]
    is_apart = (
        (starts[i] != starts[j])
        & (ends[i] != ends[j])
        & (starts[i] != ends[j])
        & (ends[i] != starts[j])
    )
    return i[is_apart], j[is_apart]
