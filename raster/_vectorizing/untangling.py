"""Smooths the filled contours of a picture where they cross themselves, until they do not."""

import itertools
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from arraygfx._core.nodes import replace_unchecked
from arraygfx._paths.contours import Contours, curves_of, point_count, point_ranges
from arraygfx._paths.cubics import elevated, norm
from arraygfx.raster._pictures.picture import Fill
from arraygfx.raster._vectorizing.crossings import crossed_curves

# In round k, a point moves k times this share of the way to its neighbours' mean, up to a half.
_GENTLE = 0.1
# After this many rounds the whole contour is smoothed. After that many it is replaced by a circle.
_LOCAL_ROUNDS, _ROUNDS = 10, 40


def untangled(picture: Any, flatness: float) -> Any:
    """`flatness` is the size of a crossing that may be overlooked. The leaves are in NumPy."""
    nodes, structure = jax.tree.flatten(picture, lambda node: isinstance(node, Fill))
    paths = [node.path for node in nodes if isinstance(node, Fill)]
    contours = tuple(c for p in paths for c in p._contours * int(np.prod(p.points.shape[:-2])))
    if not point_count(contours):
        return picture
    points = _simple(np.concatenate([p.points.reshape(-1, 2) for p in paths]), contours, flatness)
    parts = iter(np.split(points, np.cumsum([p.points.size // 2 for p in paths])))

    def moved(fill: Fill) -> Fill:
        own = next(parts).reshape(fill.path.points.shape)
        return replace_unchecked(fill, path=replace_unchecked(fill.path, points=own))

    return jax.tree.unflatten(structure, [moved(x) if isinstance(x, Fill) else x for x in nodes])


def _simple(points: Float[np.ndarray, "n 2"], contours: Contours, flatness: float) -> np.ndarray:
    table, sizes = (
        curves_of(contours, filled=True),
        np.array(list(map(len, point_ranges(contours)))),
    )
    owners = np.repeat(np.arange(len(sizes)), sizes)
    first, size = (np.cumsum(sizes) - sizes)[owners], sizes[owners]
    place = np.arange(len(points)) - first
    neighbors = first + (place + np.array([[-1], [1]])) % size
    contour = owners[table.controls[:, 0]]
    is_suspect = sizes > 2
    for round_ in itertools.count(1):
        rows = np.flatnonzero(is_suspect[contour])
        if not len(rows) or round_ > _ROUNDS:
            break
        cubics = elevated(points[table.controls[rows].T].astype(float), table.degrees[rows, None])
        following = np.arange(len(rows)) + np.where(table.after[rows], 1, -table.before[rows])
        crossed = rows[crossed_curves(cubics, following, contour[rows], flatness)]
        is_suspect = np.bincount(contour[crossed], minlength=len(sizes)) > 0
        moved = table.controls[crossed] if round_ <= _LOCAL_ROUNDS else is_suspect[owners]
        pull = points[neighbors[:, moved]].mean(0) - points[moved]
        points[moved] += min(_GENTLE * round_, 0.5) * pull

    # Points in order around a circle make a convex curve.
    centers = np.stack([np.bincount(owners, x)[owners] for x in points.T], 1) / size[:, None]
    radii = np.bincount(owners, norm(points - centers))[owners] / size + flatness
    circle = radii * np.exp(2j * np.pi * place / size)
    is_left = is_suspect[owners]
    points[is_left] = (centers + np.c_[circle.real, circle.imag])[is_left]
    return points
