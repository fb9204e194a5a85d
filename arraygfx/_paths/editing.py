"""The same curves with other control points. Each new point is a weighted sum of up to four."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from arraygfx._base.arguments import namespace
from arraygfx._jax.padding import expand_counts
from arraygfx._paths.contours import Contour, Contours, curves_of, point_ranges
from arraygfx._paths.cubics import Points, cubics_of, elevated, numpy_or_jit

Edited = tuple[Points, Contours]


@numpy_or_jit
def control_points(points: Points, contours: Contours) -> Float[Any, "*paths curves 4 2"]:
    return namespace(points).moveaxis(cubics_of(points, contours), 0, -2)


def subdivided(points: Points, contours: Contours, parts: Int[np.ndarray, " curves"]) -> Edited:
    """Point k of the part from time a to b is the blossom at b, k times, and otherwise at a."""
    degrees = curves_of(contours, filled=False).degrees
    curve, index = expand_counts(parts * degrees)
    degree, (part, k) = degrees[curve], np.divmod(index, degrees[curve])
    # De Casteljau's algorithm, on the weights of the four columns of the curve table.
    weights = np.eye(4)[np.where(np.arange(4) < degree[:, None], np.arange(4), 3)]
    for level in range(3):
        t = np.where(level < degree, (part + (level < k)) / parts[curve], 0)[:, None, None]
        weights = (1 - t) * weights[:, :-1] + t * weights[:, 1:]
    counts = iter(parts.tolist())
    new = (c._replace(degrees="".join(x * next(counts) for x in c.degrees)) for c in contours)
    return _rebuilt(points, contours, curve, weights[:, 0]), tuple(new)


def as_cubics(points: Points, contours: Contours) -> Edited:
    degrees = curves_of(contours, filled=False).degrees
    columns = np.broadcast_to(np.eye(4)[:, None], (4, len(degrees), 4))
    weights = elevated(columns, degrees[:, None])[:3].swapaxes(0, 1).reshape(-1, 4)
    new = tuple(Contour("3" * len(degrees), closed) for degrees, closed in contours)
    return _rebuilt(points, contours, np.arange(len(degrees)).repeat(3), weights), new


def reversed_(points: Points, contours: Contours) -> Edited:
    """A closed contour keeps its first point."""
    pairs = list(zip(contours, point_ranges(contours), strict=True))[::-1]
    order = [i for contour, own in pairs for i in np.roll(own[::-1], int(contour.closed))]
    new = tuple(Contour(degrees[::-1], closed) for degrees, closed in contours[::-1])
    return _picked(points, np.array(order, int)), new


def _rebuilt(
    points: Points, contours: Contours, curve: np.ndarray, weights: Float[np.ndarray, "n 4"]
) -> Points:
    """Weighted sums of each `curve`'s control points, with open contours' last points in place."""
    pairs = zip(contours, point_ranges(contours), strict=True)
    ends = np.array([own[-1] for contour, own in pairs if not contour.closed], int)
    controls = np.r_[curves_of(contours, filled=False).controls[curve], ends[:, None].repeat(4, 1)]
    weights = np.r_[weights, np.eye(4)[0 * ends]]
    order = np.argsort(controls[:, 0], kind="stable")
    return _weighted_sums(points, controls[order], weights[order])


@numpy_or_jit
def _weighted_sums(points: Points, controls: Int[Any, "n 4"], weights: Float[Any, "n 4"]) -> Points:
    return sum(weights[:, k, None] * points[..., controls[:, k], :] for k in range(4))


@numpy_or_jit
def _picked(points: Points, indices: Int[Any, "..."]) -> Points:
    return points[..., indices, :]
