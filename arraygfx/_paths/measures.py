"""A path's area and bounding box."""

from typing import Any

import numpy as np
from jaxtyping import Float

from arraygfx._base.arguments import namespace
from arraygfx._paths.contours import Contours
from arraygfx._paths.cubics import (
    Points,
    constant,
    cross,
    cubics_of,
    extreme_points,
    numpy_or_jit,
    position,
    velocity,
)

# Five nodes are exact for polynomials up to degree 9.
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(5)


def quadrature() -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre nodes and weights on 0..1. They are new arrays, since x64 may be switched."""
    return (_ROOTS + 1) / 2, _WEIGHTS / 2


@numpy_or_jit
def signed_area(points: Points, contours: Contours) -> Float[Any, "*paths"]:
    """Green's theorem: half the integral of p x dp. Measuring from a nearby point rounds less."""
    cubics = cubics_of(points - constant(points[..., :1, :]), contours, filled=True)[..., None, :]
    nodes, weights = quadrature()
    return (weights * cross(position(cubics, nodes), velocity(cubics, nodes))).sum((-1, -2)) / 2


@numpy_or_jit
def bounds(points: Points, contours: Contours) -> Float[Any, "*paths 2 2"]:
    xp, extremes = namespace(points), extreme_points(cubics_of(points, contours))
    # Not `min` and `max`, whose derivatives can be NaN: see `vectors.largest_component`.
    chosen = xp.stack([extremes.argmin(-2), extremes.argmax(-2)], axis=-2)
    return xp.take_along_axis(extremes, chosen, axis=-2)
