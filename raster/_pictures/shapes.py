"""Path constructors."""

import math
from collections.abc import Sequence

import numpy as np

from arraygfx._base.arguments import (
    Numbers,
    broadcast_batches,
    check_type,
    coordinates,
    count,
    floats,
    is_traced,
    leaf,
    namespace,
    vector,
)
from arraygfx._base.jax_state import standard_promotion
from arraygfx._paths.contours import Contour, point_count
from arraygfx._paths.path import Path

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


def spline(points: Numbers, degrees: Sequence[int], *, closed: bool = False) -> Path:
    """Lines and Beziers joined end to end, from `points[..., n, 2]` and a degree for each curve.

    They take `sum(degrees)` points if `closed`, and one more if not.
    """
    if is_traced(degrees):
        raise TypeError("degrees must be known, not traced: under jit, mark it static")
    given = np.asarray(degrees)
    if given.ndim != 1 or not np.isin(given, (1, 2, 3)).all():
        raise ValueError(f"degrees must be a list of 1, 2 or 3 for each curve, got {degrees!r:.80}")
    contour = Contour("".join(map(str, given.astype(int).tolist())), bool(closed))
    points, needed = leaf(points, "points"), point_count((contour,))
    if points.shape[-2:] != (needed, 2):
        kind = "a closed" if closed else "an open"
        raise ValueError(
            f"points must have shape [..., {needed}, 2] for {kind} path of these degrees, "
            f"got {points.shape}"
        )
    return Path(points, (contour,) if needed else ())


def polygon(points: Numbers) -> Path:
    """The closed polygon with corners `points[..., n, 2]`."""
    return bezier(points, degree=1, closed=True)


def line(a: Numbers, b: Numbers) -> Path:
    """The open path of one straight line from `a` to `b`, each `[..., 2]`."""
    a, b = floats(coordinates(a, "a", 2), "a"), floats(coordinates(b, "b", 2), "b")
    broadcast_batches(a=a.shape[:-1], b=b.shape[:-1])
    xp = namespace(a, b)
    return bezier(xp.stack(xp.broadcast_arrays(a, b), -2), degree=1)


@standard_promotion()
def rect(
    x: Numbers, y: Numbers, width: Numbers, height: Numbers, *, radius: Numbers = None
) -> Path:
    """The rectangle whose top left corner is `(x, y)`. A size or radius below zero counts as zero.

    Args:
        radius: rounds the corners: one number, or `(rx, ry)` on a last axis of 2. As in SVG, `rx`
            is clamped to half the width, and `ry` to half the height.
    """
    given = {"x": x, "y": y, "width": width, "height": height}
    arrays = {name: floats(value, name) for name, value in given.items()}
    radii = None if radius is None else _pair(radius, "radius")
    shapes = {name: array.shape for name, array in arrays.items()}
    broadcast_batches(**shapes, **({} if radii is None else {"radius": radii.shape[:-1]}))
    xp = namespace(arrays)
    left, top, width, height = xp.broadcast_arrays(*arrays.values())
    if radii is not None:
        corner, size = xp.stack([left, top], -1), _size(xp.stack([width, height], -1))
        points, contours = rounded_rect(corner, size, _size(radii), _CIRCLE_ARCS)
        return Path(leaf(points, "points"), contours)
    right, bottom = left + _size(width), top + _size(height)
    xs, ys = xp.stack([left, right, right, left], -1), xp.stack([top, top, bottom, bottom], -1)
    return polygon(xp.stack([xs, ys], -1))


@standard_promotion()
def circle(center: Numbers, radius: Numbers) -> Path:
    """A circle, as cubics. A radius below zero counts as zero."""
    center, radius = _pair(center, "center"), floats(radius, "radius")
    broadcast_batches(center=center.shape[:-1], radius=radius.shape)
    return _scaled_circle(center[..., None, :], _size(radius)[..., None, None])


@standard_promotion()
def ellipse(center: Numbers, radii: Numbers) -> Path:
    """An axis-aligned ellipse. `radii` is `(rx, ry)` or one number; below zero counts as zero."""
    center, radii = _pair(center, "center"), _pair(radii, "radii")
    broadcast_batches(center=center.shape[:-1], radii=radii.shape[:-1])
    return _scaled_circle(center[..., None, :], _size(radii)[..., None, :])


def _scaled_circle(center: Numbers, scale: Numbers) -> Path:
    return bezier(center + scale * floats(unit_circle(_CIRCLE_ARCS), "circle"), closed=True)


def unit_circle(arcs: int) -> np.ndarray:
    """The `[3 * arcs, 2]` control points of a closed path of cubics, from (1, 0) towards (0, 1)."""
    turn = 1j ** (4 / arcs)
    handle = 4j / 3 * math.tan(math.pi / (2 * arcs))  # puts each arc's middle on the circle
    points = np.outer(turn ** np.arange(arcs), [1, 1 + handle, turn * (1 - handle)]).ravel()
    return np.stack([points.real, points.imag], -1)


def rounded_rect(
    corner: Numbers, size: Numbers, radii: Numbers, arcs: int
) -> tuple[Numbers, tuple[Contour, ...]]:
    """Points and contours, clockwise from the top side. The four corners share `arcs` cubics."""
    corner, half = corner[..., None, :], size[..., None, :] / 2
    radii = namespace(half, radii).minimum(radii[..., None, :], half)
    # Each corner is a quarter of an ellipse, with both its ends. The top side comes first.
    steps = 3 * arcs // 4
    quarter, step = np.divmod(np.roll(np.arange(4 * (steps + 1)), steps + 2), steps + 1)
    offsets = unit_circle(arcs)[(quarter * steps + step) % (3 * arcs)].astype(half.dtype)
    signs = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)], half.dtype)[quarter]
    points = corner + half + (half - radii) * signs + radii * offsets
    return points, (Contour(("1" + "3" * (arcs // 4)) * 4, closed=True),)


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


def _pair(value: Numbers, name: str) -> Numbers:
    return floats(vector(value, name, 2), name)


def _size(length: Numbers) -> Numbers:
    return namespace(length).where(length < 0, 0, length)
