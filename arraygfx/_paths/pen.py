"""Points and contours from anything that draws with a fontTools pen."""

import cmath
from typing import Any

from fontTools.pens.basePen import BasePen

from arraygfx._paths.contours import Contour


class PathPen(BasePen):
    """Collects what fontTools draws. The base class expands components and implied points."""

    def __init__(self, glyphs: Any = None) -> None:
        super().__init__(glyphs)
        self.points: list[tuple[float, float]] = []
        self.contours: list[Contour] = []
        self.degrees, self.first = "", 0

    def _moveTo(self, point: tuple[float, float]) -> None:
        self.degrees, self.first = "", len(self.points)
        self.points.append(point)

    def _lineTo(self, *points: tuple[float, float]) -> None:
        self.degrees += str(len(points))
        self.points += points

    _qCurveToOne = _curveToOne = _lineTo

    def _endPath(self) -> None:
        self.contours.append(Contour(self.degrees, closed=False))

    def _closePath(self) -> None:
        points, degrees = self.points, self.degrees
        if degrees and points[-1] == points[self.first]:  # the last curve came back to it
            points.pop()
        else:
            degrees += "1"
        if _rounding_gap(degrees, points[-1], points[self.first]):
            points.pop()
            degrees = degrees[:-1]
        self.contours.append(Contour(degrees, closed=True))


def _rounding_gap(degrees: str, last: tuple[float, float], first: tuple[float, float]) -> bool:
    """Whether a closing line spans only the rounding error that relative commands accumulate."""
    closing_line = len(degrees) > 1 and degrees[-1] == "1"
    return closing_line and cmath.isclose(complex(*last), complex(*first), abs_tol=1e-12)
