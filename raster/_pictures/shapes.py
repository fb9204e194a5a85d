"""Ways to make a path."""

import math

import numpy as np

from arraygfx._base.arguments import (
    Numbers,
    broadcast_batches,
    check_type,
    count,
    floats,
    leaf,
    namespace,
    vector,
)
from arraygfx._base.jax_state import standard_promotion
from arraygfx._core.path import Contour, Path

# Eight cubics stay within 5e-6 of the radius. The usual four are out by 3e-4, which shows.
_CIRCLE_ARCS = 8


def bezier(points: Numbers, *, degree: int = 3, closed: bool = False) -> Path:
    """Beziers of one `degree` (1, 2 or 3) joined end to end, from `points[..., n, 2]`.

    k curves take `degree * k` points if `closed`, and one more if not.
    """
    if count(degree, "degree") > 3:
        raise ValueError(f"degree must be 1, 2 or 3, got {degree}")
    points = floats(points, "points")
    if points.shape == (0,):
        points = points.reshape(0, 2)
    if points.ndim < 2 or points.shape[-1] != 2:
        raise ValueError(f"points must have shape [..., n, 2], got {points.shape}")
    n = points.shape[-2]
    curves, left_over = divmod(n if closed else n - 1, degree)
    if n and left_over:
        rule = f"{degree}k for a closed" if closed else f"{degree}k + 1 for an open"
        raise ValueError(f"points must number {rule} path of degree {degree}, got {n}")
    contours = (Contour(str(degree) * curves, bool(closed)),) if n else ()
    return Path(leaf(points, "points"), contours)


def polygon(points: Numbers) -> Path:
    """The closed polygon with corners `points[..., n, 2]`."""
    return bezier(points, degree=1, closed=True)


def rect(x: Numbers, y: Numbers, width: Numbers, height: Numbers) -> Path:
    """The rectangle whose top left corner is `(x, y)`. A size below zero counts as zero."""
    given = {"x": x, "y": y, "width": width, "height": height}
    arrays = {name: floats(value, name) for name, value in given.items()}
    broadcast_batches(**{name: array.shape for name, array in arrays.items()})
    xp = namespace(arrays)
    left, top, width, height = xp.broadcast_arrays(*arrays.values())
    right, bottom = left + _size(width), top + _size(height)
    xs, ys = xp.stack([left, right, right, left], -1), xp.stack([top, top, bottom, bottom], -1)
    return polygon(xp.stack([xs, ys], -1))


@standard_promotion()
def circle(center: Numbers, radius: Numbers) -> Path:
    """A circle, as cubics. A radius below zero counts as zero."""
    center, radius = floats(vector(center, "center", 2), "center"), floats(radius, "radius")
    broadcast_batches(center=center.shape[:-1], radius=radius.shape)
    turn = np.exp(2j * math.pi / _CIRCLE_ARCS)
    handle = 4j / 3 * math.tan(math.pi / (2 * _CIRCLE_ARCS))  # puts each arc's middle on the circle
    unit = np.outer(turn ** np.arange(_CIRCLE_ARCS), [1, 1 + handle, turn * (1 - handle)]).ravel()
    offsets = floats(np.stack([unit.real, unit.imag], -1), "circle")
    return bezier(center[..., None, :] + _size(radius)[..., None, None] * offsets, closed=True)


def compound(*paths: Path) -> Path:
    """One path with the contours of all `paths`, and of every path along their leading axes.

    Its contours fill as one mask, so one can cut a hole in another.
    """
    for path in paths:
        check_type(path, "each of paths", Path, "a path")
    xp = namespace(paths)
    points = [np.zeros((0, 2), np.float32), *(xp.asarray(p.points).reshape(-1, 2) for p in paths)]
    contours = (c for p in paths for c in p._contours * math.prod(p.points.shape[:-2]))
    return Path(leaf(xp.concatenate(points), "paths"), tuple(contours))


def _size(length: Numbers) -> Numbers:
    return namespace(length).where(length < 0, 0, length)
