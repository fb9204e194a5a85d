"""Smooths the filled contours of a picture where they cross themselves, until they do not."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float

from arraygfx._core.nodes import replace_unchecked
from arraygfx._paths.contours import Contours, curves_of, point_count, point_ranges
from arraygfx._paths.cubics import elevated, norm
from arraygfx._paths.path import Path
from arraygfx.raster._pictures.picture import Fill
from arraygfx.raster._vectorizing.crossings import FLATNESS, crossed_curves

Flags = Bool[np.ndarray, " contours"]

# In round k, a point moves k times this share of the way to its neighbours' mean, up to a half.
_GENTLE = 0.1
# After this many rounds the whole contour is smoothed. After that many it is replaced by a circle.
_LOCAL_ROUNDS, _ROUNDS = 10, 40


def simple_contours(picture: Any) -> Flags:
    """Whether each filled contour has a shape, and does not cross itself."""
    _, points, contours = _filled(picture)
    is_simple = np.array([point_count((contour,)) > 2 for contour in contours], bool)
    if is_simple.any():
        is_simple[_crossed(points, contours, is_simple, FLATNESS)[0]] = False
    return is_simple


def untangled(picture: Any, is_simple: Flags, flatness: float) -> Any:
    """Makes those contours simple again, but for crossings smaller than `flatness`. In NumPy."""
    if not is_simple.any():
        return picture
    nodes, structure = jax.tree.flatten(picture, lambda node: isinstance(node, Fill))
    paths, points, contours = _filled(picture)
    points = _smoothed(points, contours, is_simple, flatness)
    parts = iter(np.split(points, np.cumsum([p.points.size // 2 for p in paths])))

    def moved(fill: Fill) -> Fill:
        own = next(parts).reshape(fill.path.points.shape)
        return replace_unchecked(fill, path=replace_unchecked(fill.path, points=own))

    return jax.tree.unflatten(structure, [moved(x) if isinstance(x, Fill) else x for x in nodes])


def _filled(picture: Any) -> tuple[list[Path], Float[np.ndarray, "n 2"], Contours]:
    """The paths of its fills, and all their points and contours."""
    nodes = jax.tree.leaves(picture, lambda node: isinstance(node, Fill))
    paths = [node.path for node in nodes if isinstance(node, Fill)]
    contours = tuple(c for p in paths for c in p._contours * int(np.prod(p.points.shape[:-2])))
    points: list[Any] = [np.zeros((0, 2), np.float32), *(p.points.reshape(-1, 2) for p in paths)]
    return paths, np.concatenate(points), contours


def _crossed(
    points: np.ndarray, contours: Contours, is_suspect: Flags, flatness: float
) -> tuple[np.ndarray, np.ndarray]:
    """The contour and the control points of each curve that crosses its own contour."""
    table = curves_of(contours, filled=True)
    owners = np.repeat(
        np.arange(len(contours)), [len(c.degrees) + (not c.closed) for c in contours]
    )
    rows = np.flatnonzero(is_suspect[owners])
    cubics = elevated(points[table.controls[rows].T].astype(float), table.degrees[rows, None])
    following = np.arange(len(rows)) + np.where(table.after[rows], 1, -table.before[rows])
    crossed = rows[crossed_curves(cubics, following, owners[rows], flatness)]
    return owners[crossed], table.controls[crossed]


def _smoothed(
    points: np.ndarray, contours: Contours, is_suspect: Flags, flatness: float
) -> np.ndarray:
    sizes = np.array(list(map(len, point_ranges(contours))))
    owners = np.repeat(np.arange(len(sizes)), sizes)
    first, size = (np.cumsum(sizes) - sizes)[owners], sizes[owners]
    place = np.arange(len(points)) - first
    neighbors = first + (place + np.array([[-1], [1]])) % size
    for round_ in range(1, _ROUNDS + 1):
        crossed, controls = _crossed(points, contours, is_suspect, flatness)
        is_suspect = np.bincount(crossed, minlength=len(sizes)) > 0
        if not len(crossed):
            return points
        moved = controls if round_ <= _LOCAL_ROUNDS else is_suspect[owners]
        pull = points[neighbors[:, moved]].mean(0) - points[moved]
        points[moved] += min(_GENTLE * round_, 0.5) * pull

    # Points in order around a circle make a convex curve.
    centers = np.stack([np.bincount(owners, x)[owners] for x in points.T], 1) / size[:, None]
    radii = np.bincount(owners, norm(points - centers))[owners] / size + flatness
    circle = radii * np.exp(2j * np.pi * place / size)
    is_left = is_suspect[owners]
    points[is_left] = (centers + np.c_[circle.real, circle.imag])[is_left]
    return points
