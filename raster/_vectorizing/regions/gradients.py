"""The linear or radial gradient that a patch of pixels shows, if it plainly shows one."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import least_squares

from arraygfx.raster._vectorizing.regions.paints import (
    LEVEL,
    Colors,
    Paint,
    Points,
    in_levels,
    squared,
    straight,
)

# The geometry is fitted with this many even stops. The result's are chosen from a finer set.
_TRIAL_STOPS, _FINE_STOPS, _MAX_STOPS = 8, 33, 8
_EVALUATIONS = 12
# A more complex gradient, or another stop, must leave at most this share of the error.
_WORTHWHILE = 0.7
# A gradient may leave this share of a flat colour's error.
_PLAINLY = 0.3
# A linear one that is within this many radians of an axis is along it.
_UPRIGHT = 0.005

Geometry = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # numbers to origin and axes


def fitted_gradient(
    points: Points, colors: Colors, slopes: np.ndarray, noise: float
) -> Paint | None:
    """`slopes[n, 2, 4]` are the derivatives of the colours. `noise` is an error to overlook."""
    best, least = None, np.inf
    for geometry, numbers in _guesses(points, slopes):
        residuals = functools.partial(_residuals, geometry, points, colors)
        numbers = least_squares(residuals, numbers, max_nfev=_EVALUATIONS, ftol=0.01).x
        if (error := _rms(residuals(numbers).reshape(-1, 4))) < _WORTHWHILE * least:
            best, least = _spanning(geometry, numbers, points), error
        if least < noise:
            break
    assert best is not None
    if len(best.axes) == 1:
        is_aslant = np.abs(best.axes) > _UPRIGHT * np.abs(best.axes).max()
        best = best._replace(axes=best.axes * is_aslant)
    paint = _with_fewest_stops(best, points, colors, max(noise, least / _WORTHWHILE**0.5))
    error = _rms(paint.at(points) - colors)
    # Two flat colours that differ little can share a patch, and look like a steep gradient.
    is_plain = error < max(noise, _PLAINLY * _rms(colors - colors.mean(0)))
    return paint if is_plain and error < _WORTHWHILE * _two_color_error(colors) else None


def _rms(errors: Colors) -> float:
    return float(np.sqrt(squared(errors).mean()))


def _two_color_error(colors: Colors) -> float:
    colors = colors - colors.mean(0)
    along = colors @ np.linalg.eigh(colors.T @ colors)[1][:, -1]
    sums, n = np.cumsum(colors[along.argsort()], 0)[:-1], np.arange(1, len(colors))
    explained = (squared(sums) / (n * n[::-1])).max()
    return float(np.sqrt(max(squared(colors).mean() - explained, 0)))


def _guesses(points: Points, slopes: np.ndarray) -> Iterator[tuple[Geometry, np.ndarray]]:
    """A line, a circle and an ellipse, each with a first guess."""
    middle, size = points.mean(0), np.ptp(points, axis=0).max()
    tensors = slopes @ slopes.swapaxes(1, 2)
    x, y = np.linalg.eigh(tensors.sum(0))[1][:, -1]
    yield (lambda a: (middle, np.array([[np.cos(a[0]), np.sin(a[0])]]))), np.arctan2([y], [x])
    # A radial gradient's slopes all point through its centre.
    across = tensors[:, ::-1, ::-1] * [[1, -1], [-1, 1]]
    pulls = np.einsum("nij,nj->i", across, (points - middle) / size)
    center = np.linalg.lstsq(across.sum(0), pulls)[0].clip(-2, 2)
    yield (lambda c: (middle + size * c, np.eye(2))), center

    def ellipse(c: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stretch, shear = np.exp(c[2].clip(-2, 2)), c[3].clip(-5, 5)
        return middle + size * c[:2], np.array([[stretch, shear], [0, 1 / stretch]])

    yield ellipse, np.r_[center, 0, 0]


def _spanning(geometry: Geometry, numbers: np.ndarray, points: Points) -> Paint:
    """That geometry, with t at most 1 over the points. A linear one's starts at 0."""
    origin, axes = geometry(numbers)
    paint = Paint(np.zeros((2, 4)), np.array([0, 1]), origin, axes)
    t = paint.position(points)
    low = t.min() if len(axes) == 1 else 0
    return paint._replace(origin=origin + low * axes[0], axes=axes / max(t.max() - low, 1))


def _hats(t: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each stop's share of the colour at each t."""
    return np.maximum(
        1
        - np.abs(np.interp(t, offsets, np.arange(len(offsets)))[:, None] - np.arange(len(offsets))),
        0,
    )


def _stop_colors(hats: np.ndarray, colors: Colors) -> Colors:
    steps = np.diff(np.eye(hats.shape[1]), axis=0)  # ties a stop with no pixels to its neighbours
    return np.linalg.solve(hats.T @ hats + 1e-3 * steps.T @ steps, hats.T @ colors)


def _residuals(
    geometry: Geometry, points: Points, colors: Colors, numbers: np.ndarray
) -> np.ndarray:
    t = _spanning(geometry, numbers, points).position(points)
    hats = _hats(t, np.linspace(t.min(), 1, _TRIAL_STOPS))
    return (hats @ _stop_colors(hats, colors) - colors).ravel()


def _with_fewest_stops(paint: Paint, points: Points, colors: Colors, allowed: float) -> Paint:
    t, plain = paint.position(points), straight(colors)
    fine = np.linspace(t.min(), 1, _FINE_STOPS)
    # SVG mixes straight colours, which are uncertain where there is little alpha.
    weights = np.maximum(colors[:, 3:], 8 * LEVEL)

    def error(offsets: np.ndarray) -> float:
        hats = _hats(t, offsets) * weights
        return _rms(hats @ _stop_colors(hats, plain * weights) - plain * weights)

    offsets = fine[[0, -1]]
    while len(offsets) < _MAX_STOPS and error(offsets) > allowed:
        offsets = min((np.union1d(offsets, [x]) for x in fine), key=error)
    stops = _stop_colors(_hats(t, offsets) * weights, plain * weights)
    return paint._replace(colors=in_levels(stops), offsets=offsets)
