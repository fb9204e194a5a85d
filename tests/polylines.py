"""Random paths, and dense polylines of them for Shapely."""

import itertools

import numpy as np
import shapely

from arraygfx import raster


def random_path(seed, *, closed):
    """Every degree, with loops and sharp turns."""
    rng = np.random.default_rng(seed)
    degrees = rng.permutation([1, 2, 3, 3, 3])
    return raster.spline(rng.uniform(0, 100, (12 + (not closed), 2)), degrees, closed=closed)


def star_shaped(seed):
    """A closed path that does not cross itself."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(15, 45, 12) * np.exp(2j * np.pi * (np.arange(12) + rng.random()) / 12)
    degrees = rng.permutation([1, 1, 2, 2, 3, 3])
    return raster.spline(50 + np.c_[points.real, points.imag], degrees, closed=True)


def dense(contour, steps=600):
    """By de Casteljau's algorithm."""
    points, t = np.asarray(contour.points, float), np.linspace(0, 1, steps)[:, None, None]
    curves = []
    for start, end in itertools.pairwise(np.cumsum([0, *contour.degrees])):
        level = points[np.arange(start, end + 1) % len(points)][None]
        while level.shape[1] > 1:
            level = (1 - t) * level[:, :-1] + t * level[:, 1:]
        curves.append(level[:, 0])
    return np.concatenate(curves)


def line_of(contour, steps=600):
    return shapely.LineString(dense(contour, steps))
