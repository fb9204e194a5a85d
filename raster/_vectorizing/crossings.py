"""Which segments cross others, in NumPy, in time nearly linear in their total length."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import KDTree

from arraygfx._jax.padding import expand_counts
from arraygfx._paths.cubics import cross, norm, position

Ends = Float[np.ndarray, "n 2"]

# Segments are looked up in pieces of at most this length, in pixels.
_PIECE = 1.5
# Curves are tested as chords that are this near to them.
_FLATNESS = 0.004


def distances_to_segments(points: Ends, a: Ends, b: Ends) -> Float[np.ndarray, " n"]:
    (x, y), (dx, dy) = ((p[..., 0] - a[..., 0], p[..., 1] - a[..., 1]) for p in (points, b))
    t = np.minimum(np.maximum((x * dx + y * dy) / (dx * dx + dy * dy + 1e-12), 0), 1)
    return np.sqrt((x - t * dx) ** 2 + (y - t * dy) ** 2)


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


def crossed_segments(
    points: Ends,
    starts: Int[np.ndarray, " n"],
    ends: Int[np.ndarray, " n"],
    groups: np.ndarray | int = 0,
) -> Bool[np.ndarray, " n"]:
    """Which segments cross or touch another of their group, with which they share no point."""
    a, b = points[starts], points[ends]
    counts = np.ceil(norm(b - a) / _PIECE).astype(int).clip(1)
    segment, part = expand_counts(counts)
    middles = a[segment] + (b - a)[segment] * ((part + 0.5) / counts[segment])[:, None]
    places = np.c_[middles, 2 * _PIECE * np.broadcast_to(groups, len(a))[segment]]
    tree = KDTree(places, balanced_tree=False, compact_nodes=False)
    i, j = segment[tree.query_pairs(_PIECE, output_type="ndarray")].T
    for low, high in zip(np.minimum(a, b).T, np.maximum(a, b).T, strict=True):
        is_near = (low[i] <= high[j]) & (low[j] <= high[i])
        i, j = i[is_near], j[is_near]
    is_apart = (i != j) & (starts[i] != ends[j]) & (ends[i] != starts[j])
    is_apart &= (starts[i] != starts[j]) & (ends[i] != ends[j])
    i, j = i[is_apart], j[is_apart]
    meets = do_cross(a[i], b[i], a[j], b[j], touching=True)
    return np.bincount(np.r_[i[meets], j[meets]], minlength=len(a)) > 0


def crossed_curves(
    cubics: Float[np.ndarray, "4 n 2"], following: Int[np.ndarray, " n"], groups: np.ndarray
) -> Bool[np.ndarray, " n"]:
    """Which curves cross themselves or another of their group. `following` joins them in loops."""
    counts = (
        np.ceil(np.sqrt(norm(np.diff(cubics, 2, axis=0)).max(0) / _FLATNESS)).astype(int).clip(1)
    )
    curve, part = expand_counts(counts)
    firsts, chords = np.cumsum(counts) - counts, np.arange(len(curve))
    ends = np.where(part + 1 < counts[curve], chords + 1, firsts[following][curve])
    # Chords are shorter near the ends, where two curves that meet at a sharp tip come closest.
    points = position(cubics[:, curve], np.sin(np.pi / 2 * part / counts[curve]) ** 2)
    is_crossed = crossed_segments(points, chords, ends, groups[curve])
    is_crossed |= ends[ends] == chords  # there and back
    return np.bincount(curve, is_crossed, len(counts)) > 0
