"""Paths: control points joined by lines and Beziers."""

import functools
from typing import NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, Int

from arraygfx._arguments import broadcast_things, leaf, namespace
from arraygfx._transform import Movable, Transform, apply


class Contour(NamedTuple):
    """The topology of one run of joined curves."""

    degrees: str  # a digit a curve: 1 for a line, 2 for a quadratic, 3 for a cubic
    closed: bool  # if so, the last curve ends at the first point, which is stored once


class Path(eqx.Module, Movable["Path"]):
    """Contours of lines and Beziers. The control points are its only leaf.

    Leading axes of `points` are many paths of one topology.
    """

    points: Float[Array, "*paths points 2"]
    _contours: tuple[Contour, ...] = eqx.field(static=True, repr=False)

    def _moved(self, transform: Transform) -> "Path":
        broadcast_things(path=self.points.shape[:-2], transform=transform.things)
        xp = namespace(self, transform)
        points = apply(xp.asarray(transform.matrix())[..., None, :, :], xp.asarray(self.points))
        return Path(leaf(points, "points"), self._contours)


class Outline(NamedTuple):
    """The curves that bound a path's fill, for which every contour counts as closed."""

    # Each curve's first point, the one after, the one before its last, and its last.
    controls: Int[np.ndarray, "curves 4"]
    degrees: Int[np.ndarray, " curves"]


@functools.lru_cache(maxsize=4096)
def outline(contours: tuple[Contour, ...]) -> Outline:
    controls, degrees, first = [np.zeros((0, 4), int)], [np.zeros(0, int)], 0
    for contour in contours:
        digits = contour.degrees if contour.closed else contour.degrees + "1"
        degree = np.frombuffer(digits.encode(), np.uint8).astype(int) - ord("0")
        end = np.cumsum(degree)
        around = np.stack([end - degree, end - degree + 1, end - 1, end], axis=-1)
        controls.append(first + around % end[-1])
        degrees.append(degree)
        first += end[-1]
    return Outline(np.concatenate(controls), np.concatenate(degrees))
