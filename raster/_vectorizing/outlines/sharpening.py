"""Moves the boundaries' vertices to where the antialiased pixels say that the edges are."""

import numpy as np
from scipy import sparse

from arraygfx._base.arguments import leaf
from arraygfx._paths.contours import Contour
from arraygfx._paths.path import Path
from arraygfx.raster._pictures.picture import Picture, fill, group
from arraygfx.raster._vectorizing.outlines import gauss_newton
from arraygfx.raster._vectorizing.outlines.boundaries import OUTSIDE, Boundaries
from arraygfx.raster._vectorizing.outlines.gauss_newton import SAMPLES, EdgeSamples, weighted_sums
from arraygfx.raster._vectorizing.outlines.target import Target
from arraygfx.raster._vectorizing.regions.paints import squared

# A drawing with over this many vertices takes fewer steps, since the first few do most of the work.
_STEPS, _FEWER_STEPS, _MANY = 6, 4, 25_000
# The price of bending, beside that of the pixels. It fades for bends sharper than `_CORNER`.
_STIFFNESS, _CORNER = 0.15, 0.12
# A small price that never fades, or a faint or soft edge would be matched with a sawtooth.
_SMOOTHING = 0.006
# The price of a step, beside the squared contrast.
_DAMPING = 0.02
# No loop shrinks below this area, in pixels.
_SMALLEST = 0.05
# Points are kept to this many decimal places of a pixel.
DIGITS = 2


def sharpened(boundaries: Boundaries, target: Target) -> Boundaries:
    _, loops, starts, regions, others = boundaries
    ends, count = boundaries.ends, len(boundaries.points)
    is_free = (boundaries.points > 0) & (boundaries.points < target.size)
    contrasts = target.contrasts(regions, others, boundaries.points[starts])
    strengths = np.zeros(count)
    np.maximum.at(strengths, starts, squared(contrasts))
    strengths += target.faintest

    edges = np.flatnonzero(regions > others).repeat(SAMPLES)
    t = np.resize(np.arange(SAMPLES) + 0.5, len(edges)) / SAMPLES
    basis = weighted_sums(np.c_[1 - t, t], np.c_[starts[edges], ends[edges]], count)
    bends = weighted_sums(
        np.array([1.0, -2, 1]), np.c_[starts[loops.shifted(-1)], starts, ends], count
    )
    # At a junction, only a boundary that runs straight through it should pull on it.
    is_junction = others != others[loops.shifted(-1)]

    for _ in range(_STEPS if count < _MANY else _FEWER_STEPS):
        points = boundaries.points
        samples = EdgeSamples(
            basis, (points[ends] - points[starts])[edges] / SAMPLES, contrasts[edges]
        )
        fading = 1 / (1 + squared(bends @ points) / _CORNER**2)
        weights = _STIFFNESS * strengths[starts] * fading ** (1 + is_junction)
        weights += _SMOOTHING * (~is_junction & (others != OUTSIDE))
        rows = sparse.block_diag([sparse.diags_array(np.sqrt(weights)) @ bends] * 2, "csr")
        residual = target.residual(tiling(boundaries, target))
        prior = rows, np.zeros(rows.shape[0])
        moved = gauss_newton.step(points, is_free, samples, residual, prior, _DAMPING * strengths)
        margin = 10.0**-DIGITS * is_free
        boundaries = _untangled(boundaries, moved.clip(margin, target.size - margin).round(DIGITS))
    return boundaries


def tiling(boundaries: Boundaries, target: Target) -> Picture:
    """Regions that share edges are added, which leaves no seams."""
    paint_of = target.region_paints[boundaries.regions]
    fills = []
    for index in np.unique(paint_of):
        counts = boundaries.loops.counts[paint_of[boundaries.loops.firsts] == index]
        points = leaf(boundaries.points[boundaries.starts[paint_of == index]], "points")
        path = Path(points, tuple(Contour("1" * count, True) for count in counts))
        fills.append(fill(path, target.paints[index].for_fill()))
    return group(*fills, disjoint=True)


def _untangled(boundaries: Boundaries, points: np.ndarray) -> Boundaries:
    """With these points, except where that would make edges cross or a loop vanish."""
    while True:
        moved = boundaries._replace(points=points)
        is_undone, is_lost = moved.crossed(), moved.areas * np.sign(boundaries.areas) < _SMALLEST
        is_undone[moved.starts[is_lost[moved.loops.owners]]] = True
        is_undone &= (points != boundaries.points).any(1)
        if not is_undone.any():
            return moved
        points = np.where(is_undone[:, None], boundaries.points, points)
