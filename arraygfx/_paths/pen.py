"""Points and contours, from path data or from anything that draws with a fontTools pen."""

import cmath
import functools
from typing import Any

from fontTools.pens.basePen import BasePen

from arraygfx._paths.contours import Contour

Point = tuple[float, float]

# Most contours of a large drawing are alike, so they share their objects.
_contour = functools.lru_cache(maxsize=256)(Contour)


class ContourBuilder:
    """Collects contours, a curve at a time."""

    def __init__(self) -> None:
        self.points: list[Point] = []
        self.contours: list[Contour] = []
        self.degrees: list[str] = []  # of the open contour
        self.first = 0

    def start(self, point: Point) -> None:
        self.degrees, self.first = [], len(self.points)
        self.points.append(point)

    def curve(self, *points: Point) -> None:
        """A line, a quadratic or a cubic, by the number of `points`."""
        self.degrees.append("0123"[len(points)])
        self.points += points

    def lines(self, points: list[Point]) -> None:
        self.degrees.append("1" * len(points))
        self.points += points

    def end(self) -> None:
        self.contours.append(_contour("".join(self.degrees), False))

    def close(self) -> None:
        points, degrees = self.points, "".join(self.degrees)
        if degrees and points[-1] == points[self.first]:  # the last curve came back to it
            points.pop()
        else:
            degrees += "1"
        if _rounding_gap(degrees, points[-1], points[self.first]):
            points.pop()
            degrees = degrees[:-1]
        self.contours.append(_contour(degrees, True))


class PathPen(ContourBuilder, BasePen):
    """Collects what fontTools draws. Its base class expands components and implied points."""

    def __init__(self, glyphs: Any = None) -> None:
        ContourBuilder.__init__(self)
        BasePen.__init__(self, glyphs)

    _moveTo, _endPath, _closePath = ContourBuilder.start, ContourBuilder.end, ContourBuilder.close
    _lineTo = _qCurveToOne = _curveToOne = ContourBuilder.curve


def _rounding_gap(degrees: str, last: Point, first: Point) -> bool:
    """Whether a closing line spans only the rounding error that relative commands accumulate."""
    closing_line = len(degrees) > 1 and degrees[-1] == "1"
    return closing_line and cmath.isclose(complex(*last), complex(*first), abs_tol=1e-12)
