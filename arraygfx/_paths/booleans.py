"""Boolean operations on filled paths. Skia's path operations do the work."""

import operator
from typing import Any

import numpy as np
from jaxtyping import Float

from arraygfx._base.extras import optional
from arraygfx._paths.contours import Contours, curves_of
from arraygfx._paths.cubics import cubics_of, norm, position, ratio, velocity
from arraygfx._paths.pen import PathPen

Outline = tuple[np.ndarray, Contours]

# Skia's tolerances are absolute, and suit paths of about 2 to this power in size.
_SIZE_EXPONENT = 10
# Where curves nearly coincide, Skia often gives a wrong shape and no error. So each result is
# checked, and if need be the second path is moved by the next of these shares of the size.
_NUDGES = 0, 1e-5, 2e-5, 5e-5, 1e-4, 1e-4, 2e-4, 5e-4, 1e-3
_LOGIC = {
    "UNION": operator.or_,
    "INTERSECTION": operator.and_,
    "DIFFERENCE": operator.gt,
    "XOR": operator.xor,
}
# The check looks this far from each curve, in Skia's units, at these times.
_REACH, _TIMES = 0.5, np.array([0.3, 0.7])
_AROUND = _REACH / 2 * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
# Each probe visits every curve, so only this many curves are probed.
_MAX_CURVES = 1024


def combined(operation: str, first: Outline, second: Outline) -> Outline:
    """`operation` names a member of `pathops.PathOp`."""
    pathops = optional("pathops", feature="a boolean operation on paths", install="skia-pathops")
    points = np.concatenate([first[0], second[0]])
    size = np.ptp(points, axis=0).max() if len(points) else 1
    zoom = 2.0 ** (_SIZE_EXPONENT - np.frexp(size)[1])  # a power of two scales exactly
    for angle, nudge in enumerate(_NUDGES):
        shift = nudge * size * np.array([np.cos(angle), np.sin(angle)])
        outlines = [(zoom * first[0], first[1]), (zoom * (second[0] + shift), second[1])]
        operands = [_drawn(pathops.Path(), *outline) for outline in outlines]
        try:
            result = pathops.op(*operands, pathops.PathOp[operation], fix_winding=True)
        except pathops.PathOpsError:
            continue
        result.draw(pen := PathPen())
        found = np.array(pen.points, float).reshape(-1, 2), tuple(pen.contours)
        if _is_right(_LOGIC[operation], [*operands, result], _probes([*outlines, found])):
            return found[0] / zoom, found[1]
    raise ValueError(
        f"Skia could not find the {operation.lower()} of these paths, as can happen where "
        "curves nearly coincide: move one of them slightly"
    )


def _probes(outlines: list[Outline]) -> Float[np.ndarray, "n 2"]:
    """Points on both sides of the curves. Any region that is wrong has those curves around it."""
    cubics = np.concatenate([cubics_of(*outline, filled=True) for outline in outlines], axis=1)
    cubics = cubics[:, :: 1 + cubics.shape[1] // _MAX_CURVES, None]
    along = velocity(cubics, _TIMES)
    aside = _REACH * ratio(along[..., ::-1] * (1, -1), norm(along)[..., None], True)
    return (position(cubics, _TIMES) + np.stack([aside, -aside])).reshape(-1, 2)


def _is_right(logic: Any, paths: list[Any], probes: np.ndarray) -> bool:
    """`paths` are the two operands, and the result."""

    def is_wrong(point: np.ndarray) -> bool:
        a, b, found = (path.contains(tuple(point)) for path in paths)
        return bool(found != logic(a, b))

    # A probe may lie on another curve, so it counts only if the points around it are wrong too.
    return not any(is_wrong(x) and all(map(is_wrong, x + _AROUND)) for x in probes)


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
