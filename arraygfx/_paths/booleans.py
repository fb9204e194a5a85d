"""Boolean operations on filled paths. Skia's path operations do the work."""

from typing import Any

import numpy as np

from arraygfx._base.extras import optional
from arraygfx._paths.contours import Contours, curves_of
from arraygfx._paths.pen import PathPen

Outline = tuple[np.ndarray, Contours]

# Skia's tolerances are absolute, and suit paths of about 2 to this power in size.
_SIZE_EXPONENT = 10


def combined(operation: str, first: Outline, second: Outline) -> Outline:
    """`operation` names a member of `pathops.PathOp`."""
    pathops = optional("pathops", feature="a boolean operation on paths", install="skia-pathops")
    points = np.concatenate([first[0], second[0]])
    size = np.ptp(points, axis=0).max() if len(points) else 1
    zoom = 2.0 ** (_SIZE_EXPONENT - np.frexp(size)[1])  # a power of two scales exactly
    operands = (_drawn(pathops.Path(), zoom * own, contours) for own, contours in (first, second))
    try:
        result = pathops.op(*operands, pathops.PathOp[operation], fix_winding=True)
    except pathops.PathOpsError:
        raise ValueError(
            f"Skia could not find the {operation.lower()} of these paths, as can happen where "
            "curves nearly coincide: move one of them slightly"
        ) from None
    result.draw(pen := PathPen())
    return np.array(pen.points, float).reshape(-1, 2) / zoom, tuple(pen.contours)


def _drawn(path: Any, points: np.ndarray, contours: Contours) -> Any:
    curves, draw = curves_of(contours, filled=True), (path.lineTo, path.quadTo, path.cubicTo)
    for i, (controls, degree) in enumerate(
        zip(points[curves.controls], curves.degrees, strict=True)
    ):
        if not curves.before[i]:
            path.moveTo(*controls[0])
        draw[degree - 1](*controls[4 - degree :].ravel())
        if not curves.after[i]:
            path.close()
    return path
