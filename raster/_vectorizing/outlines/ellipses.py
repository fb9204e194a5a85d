"""Outlines that are circles or ellipses, which are drawn as a designer would draw them."""

import numpy as np
from jaxtyping import Float

from arraygfx._paths.cubics import cross, norm
from arraygfx.raster._pictures.shapes import unit_circle
from arraygfx.raster._vectorizing.regions.paints import Points

# A circle is preferred until its error is this many times an ellipse's, or is over the tolerance.
_ROUNDER = 1.5
# An ellipse that is tilted by less than this, in radians, is upright.
_UPRIGHT = 0.02
# The greatest ratio of its axes.
_FLATTEST = 6
# Whatever the tolerance, an error over this share of the radius is a polygon's.
_LOOSEST = 0.02
# Pixels hardly show the shape of a dot of under this radius, so it has this tolerance.
_DOT, _DOT_TOLERANCE = 1.3, 0.2


def as_ellipse(points: Points, tolerance: float) -> Float[np.ndarray, "4 3 2"] | None:
    """Four cubics that join the ends of its axes, if the RMS distance is within `tolerance`."""
    following = np.roll(points, -1, 0)
    areas = cross(points, following) / 2
    if abs(area := areas.sum()) < 1e-3:
        return None
    # The ellipse with the polygon's centroid, second moments and area.
    center = areas @ (points + following) / (3 * area)
    a, b = points - center, following - center
    moments = sum((cross(a, b) * x.T) @ x for x in (a, b, a + b)) / area
    variances, axes = np.linalg.eigh(moments)
    if not 0 < variances[1] < _FLATTEST**2 * variances[0]:
        return None
    if np.abs(axes).min() < _UPRIGHT:
        axes = axes.round()
    radius = np.sqrt(abs(area) / np.pi)
    radii = radius * np.sqrt(variances / np.sqrt(variances.prod()))

    tolerance = (
        _DOT_TOLERANCE
        if radius < _DOT
        else min(tolerance, max(_LOOSEST * radius, _DOT_TOLERANCE / 2))
    )

    def error(axes: np.ndarray, radii: np.ndarray) -> float:
        unit = (2 * a + b) / 3 @ axes / radii
        distances = (norm(unit) - 1) * norm(unit) / np.maximum(norm(unit / radii), 1e-9)
        return float(np.sqrt(np.average(distances**2, weights=norm(b - a))))

    if error(np.eye(2), np.full(2, radius)) < min(
        tolerance, _ROUNDER * error(axes, radii) + tolerance / 2
    ):
        axes, radii = np.eye(2), np.full(2, radius)
    elif error(axes, radii) > tolerance:
        return None
    radii[1] *= np.sign(area * np.linalg.det(axes))  # it runs the same way as the polygon
    return (center + (unit_circle(arcs=4) * radii) @ axes.T).reshape(4, 3, 2)
