"""The directions of an outline at its vertices. Points and vectors are complex numbers."""

from typing import NamedTuple

import numpy as np

from arraygfx._paths.contours import Contours, curves_of
from arraygfx._paths.cubics import cubics_of


class Ends(NamedTuple):
    """For each curve, its ends and the unit tangents there. A tangent that is absent is 0."""

    start: np.ndarray
    end: np.ndarray
    before: np.ndarray  # of the curve that joins its start
    leaving: np.ndarray
    arriving: np.ndarray
    after: np.ndarray  # of the curve that joins its end
    is_first: np.ndarray  # in its contour

    def miters(self) -> np.ndarray:
        """From each end to the tip of its miter, in half widths: not finite at a reversal."""
        turn = np.abs((self.after * self.arriving.conj()).imag)
        is_corner = (self.after * self.arriving != 0) & ~np.isclose(self.arriving, self.after)
        with np.errstate(all="ignore"):
            return np.where(is_corner, (self.arriving - self.after) / turn, 0)


def ends_of(points: np.ndarray, contours: Contours) -> Ends:
    curves = curves_of(contours, filled=False)
    p0, p1, p2, p3 = np.asarray(cubics_of(points, contours)) @ (1, 1j)
    leaving = unit(np.select([p1 != p0, p2 != p0], [p1 - p0, p2 - p0], p3 - p0))
    arriving = unit(np.select([p3 != p2, p3 != p1], [p3 - p2, p3 - p1], p3 - p0))
    index, is_first, is_last = np.arange(len(p0)), curves.before == 0, curves.after == 0
    previous = np.where(is_first, index + curves.after, index - 1)
    following = np.where(is_last, index - curves.before, index + 1)
    before = np.where(is_first & ~curves.closed, 0, arriving[previous])
    after = np.where(is_last & ~curves.closed, 0, leaving[following])
    return Ends(p0, p3, before, leaving, arriving, after, is_first)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Adding 0 clears a negative zero, so that the angle of a leftward vector is always pi."""
    return np.where(vectors == 0, 0, np.exp(1j * np.angle(vectors + 0j)))


def as_points(numbers: np.ndarray) -> np.ndarray:
    return np.stack([numbers.real, numbers.imag], -1)
