"""Regions: the connected areas of one paint, on a grid that is finer than the pixels."""

import itertools
import sys
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from arraygfx.raster._vectorizing.regions.mixtures import FAINTEST, Mixtures
from arraygfx.raster._vectorizing.regions.paints import Paint, Points, centers, colors_at, squared

# Cells along a pixel's side.
CELLS = 3
# A region is kept if its area in pixels, times its squared contrast, is at least this.
_NOTICEABLE, _BY_NOISE = 0.02, 2
# That holds for an image with sides of this many pixels, and for each neighbour along this share
# of its outline.
ICON, _BESIDE = 128, 0.2
# The smallest region by default, in pixels.
MIN_AREA = 1.5
# Paints are compared at this many places in a region, since gradients may agree along its edge.
_PLACES = 16
# Rounds of merging. Each may leave smaller regions that merged with one another.
_ROUNDS = 3
# A line between two other paints is not thickened, unless it covers nearly all of its pixels.
_SEAM = 0.9

Grid = Int[np.ndarray, "rows columns"]


class Regions(NamedTuple):
    cells: Grid  # each cell's region
    paints: Int[np.ndarray, " regions"]
    areas: Float[np.ndarray, " regions"]  # in pixels


def find_regions(
    mixtures: Mixtures,
    paints: list[Paint],
    min_area: float,
    noise: float,
    *,
    rounds: int = _ROUNDS,
    most: int = sys.maxsize,
) -> Regions:
    """No region touches itself at a corner, so each one's outlines are simple.

    Specks are merged in `rounds`, and so are all but the `most` largest regions.
    """
    labels = _subdivided(mixtures)
    rarity = np.argsort(
        np.argsort(-np.bincount(mixtures.paints[..., 0].ravel(), minlength=len(paints)))
    )
    for round_ in range(rounds + 1):
        _join_diagonals(labels, rarity)
        regions = _connected(labels)
        if (
            round_ == rounds
            or (merged := _without_specks(regions, paints, min_area, noise, most)) is None
        ):
            break
        labels = merged.astype(np.uint8)[regions.cells]
    return regions


def _subdivided(mixtures: Mixtures) -> Grid:
    """Each cell takes the paint whose share, interpolated between pixels, is the greatest."""
    (height, width), (y, x) = mixtures.paints.shape[:2], np.nonzero(mixtures.shares[..., 0] < 1)
    own, steps = mixtures.paints[y, x], np.array([-1, 0, 1])
    rows, columns = (
        (y[:, None] + steps).clip(0, height - 1),
        (x[:, None] + steps).clip(0, width - 1),
    )
    paints, shares = (a[rows[:, :, None], columns[:, None]] for a in mixtures)
    t = (np.arange(CELLS, dtype=np.float32) + 0.5) / CELLS - 0.5
    parabola = np.stack([t * (t - 1) / 2, 1 - t**2, t * (t + 1) / 2], 1)
    near = np.stack(
        [np.einsum("...i,...i", shares, paints == p[:, None, None, None]) for p in own.T]
    )
    # Relative to the peak nearby, so that a line thinner than a pixel is not broken. But a faint
    # line between two other paints is more likely a seam.
    peaks = near.max((2, 3), keepdims=True)
    is_third = (mixtures.shares[y, x, 2] > 0)[:, None, None]
    fields = parabola @ (near / np.maximum(peaks, np.where(is_third, _SEAM, FAINTEST))) @ parabola.T
    labels = mixtures.paints[..., 0].astype(np.uint8).repeat(CELLS, 0).repeat(CELLS, 1)
    winners = own[np.arange(len(own))[:, None, None], np.argmax(fields, 0)]
    labels.reshape(height, CELLS, width, CELLS)[y, :, x, :] = winners
    return labels


def _join_diagonals(labels: Grid, rarity: np.ndarray) -> None:
    """Where a paint meets itself only at a corner, the rarer paint there takes one more cell."""
    while True:
        changes = 0
        for near, far in itertools.permutations([slice(-1), slice(1, None)]):
            a, b, c, d = labels[:-1, near], labels[:-1, far], labels[1:, near], labels[1:, far]
            at = np.unravel_index(np.flatnonzero((a == d) & (a != b) & (a != c)), a.shape)
            gains = rarity[a[at]] > rarity[b[at]]
            b[at[0][gains], at[1][gains]] = a[at][gains]
            a[at[0][~gains], at[1][~gains]] = b[at][~gains]
            changes += len(gains)
        if not changes:
            return


def _connected(labels: Grid) -> Regions:
    """Labels runs of cells in a row, and joins those that touch in the next row."""
    starts = np.ones(labels.shape, bool)
    starts[:, 1:] = labels[:, 1:] != labels[:, :-1]
    runs = np.cumsum(starts, dtype=np.int32).reshape(labels.shape) - 1
    touch = (labels[1:] == labels[:-1]) & (starts[1:] | starts[:-1])
    count = runs[-1, -1] + 1
    links = sparse.coo_array((touch[touch], (runs[1:][touch], runs[:-1][touch])), (count, count))
    total, region = sparse.csgraph.connected_components(links, directed=False)
    paints = np.zeros(total, int)
    paints[region] = labels[starts]
    lengths = np.diff(np.r_[np.flatnonzero(starts), starts.size])
    return Regions(region[runs], paints, np.bincount(region, lengths) / CELLS**2)


def contacts(regions: Regions) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each region with each of its neighbours, the length of their border, and a point on it."""
    cells, count, width = regions.cells.ravel(), len(regions.paints), regions.cells.shape[1]
    across = np.flatnonzero(cells[1:] != cells[:-1])
    across, down = across[(across + 1) % width > 0], np.flatnonzero(cells[width:] != cells[:-width])
    first, second = np.r_[across, down], np.r_[across + 1, down + width]
    here, there = np.r_[first, second], np.r_[second, first]
    keys = cells[here].astype(int) * count + cells[there]
    pairs, one, lengths = np.unique(keys, return_index=True, return_counts=True)
    return pairs // count, pairs % count, lengths / CELLS, centers(here[one], width) / CELLS


def _places(regions: Regions, which: np.ndarray, known: Points) -> Points:
    """`_PLACES` points spread over each of these regions. A small one repeats its `known` point."""
    step = max(max(regions.cells.shape) // ICON, 1)
    coarse = regions.cells[::step, ::step]
    order = np.argsort(coarse, axis=None, kind="stable")
    first, last = (
        np.searchsorted(coarse.flat[order], which[:, None], side) for side in ("left", "right")
    )
    # At random, since even steps through a rectangle's cells may stay in one column.
    at = first + ((last - first) * np.random.default_rng(0).random(_PLACES)).astype(int)
    cells = (centers(order.take(at, mode="clip"), coarse.shape[1]) - 0.5) * step + 0.5
    return np.where((last > first)[..., None], cells / CELLS, known[:, None])


def _without_specks(
    regions: Regions, paints: list[Paint], min_area: float, noise: float, most: int
) -> np.ndarray | None:
    """Each region's paint, after specks take a larger neighbour's. None, if there are no specks."""
    (own, other, lengths, points), areas = contacts(regions), regions.areas
    points = points[:, None] if all(p.is_flat for p in paints) else _places(regions, own, points)
    inside, outside = (
        colors_at(paints, regions.paints[side, None].repeat(points.shape[1], 1), points)
        for side in (own, other)
    )
    contrasts = squared(inside - outside).mean(1)
    shares = lengths / np.bincount(own, lengths)[own]
    # More is asked of one in a large image that lies between others, as debris along an edge does.
    zoom = max(max(regions.cells.shape) / CELLS / ICON, 1) ** np.where(shares < 1, 1.5, 0.5)
    noticeable = (_NOTICEABLE + _BY_NOISE * noise) * zoom * min_area / MIN_AREA
    is_speck = (areas[own] < min_area) | (areas[own] * contrasts < noticeable * (shares > _BESIDE))
    size = np.argsort(np.argsort(areas))
    is_speck |= size[own] < len(size) - most
    options = np.flatnonzero(is_speck & (size[other] > size[own]))
    if not len(options):
        return None
    options = options[np.argsort(-(contrasts / shares)[options])]
    target = np.arange(len(areas))
    target[own[options]] = other[options]  # the last is the best
    while (target != target[target]).any():
        target = target[target]
    return regions.paints[target]
