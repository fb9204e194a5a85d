"""The outlines of SVG's shapes."""

from typing import Any, NamedTuple

import numpy as np

from arraygfx._base.arguments import leaf
from arraygfx._core.path import Contour, Path, curves_of, point_count
from arraygfx._core.path_data import traced
from arraygfx.raster._geometry.flatten import as_cubics
from arraygfx.raster._pictures.shapes import rounded_rect, unit_circle
from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Place
from arraygfx.raster._svg.limits import LARGEST
from arraygfx.raster._svg.source import Node, kind
from arraygfx.raster._svg.values import Matrix

SHAPES = ("path", "rect", "circle", "ellipse", "line", "polyline", "polygon")

_ARCS = 4  # cubics in an ellipse, or in the four corners of a rectangle


class Outline(NamedTuple):
    points: np.ndarray
    contours: tuple[Contour, ...]

    def path(self) -> Path:
        return Path(leaf(self.points, "points"), self.contours)

    def distinct(self, *, either_way: bool) -> "Outline":
        """Without contours that repeat an earlier one; if `either_way`, backwards too."""
        if len(self.contours) < 2:
            return self
        ends = np.cumsum([point_count((contour,)) for contour in self.contours])
        kept: dict[Any, tuple[np.ndarray, Contour]] = {}
        for points, contour in zip(np.split(self.points, ends[:-1]), self.contours, strict=True):
            back = Contour(contour.degrees[::-1], closed=False), points[::-1].tobytes()
            if not (either_way and not contour.closed and back in kept):
                kept[contour, points.tobytes()] = points, contour
        if len(kept) == len(self.contours):
            return self
        each, contours = zip(*kept.values(), strict=True)
        return Outline(np.concatenate(each), contours)

    def cubics(self) -> np.ndarray:
        """`[4, curves, 2]`."""
        curves = curves_of(self.contours, filled=False)
        return np.swapaxes(as_cubics(self.points[curves.controls], curves.degrees), 1, 2)

    def extent(self, matrix: Matrix) -> np.ndarray:
        """Each curve's ends, and where its x or y turns back."""
        p0, p1, p2, p3 = self.cubics() @ matrix[:2, :2].T + matrix[:2, 2]
        a, b, c = p3 - p0 + 3 * (p1 - p2), p0 - 2 * p1 + p2, p1 - p0
        with np.errstate(all="ignore"):
            q = -(b + np.copysign(np.sqrt(b**2 - a * c), b))
            t = np.clip(np.nan_to_num([q / a, c / q]), 0, 1)
        return np.concatenate([p0, p3, *(p0 + t * (3 * c + t * (3 * b + t * a)))])


def outline_of(node: Node, place: Place) -> Outline | None:
    """None for a shape that is not drawn."""
    name = kind(node)

    def lengths(*names: str) -> list[float]:
        return [place.length(node, name) for name in names]

    if name == "path":
        points, contours = traced(node.get("d", ""), as_far_as_valid=True)
        return (
            Outline(points.clip(-LARGEST, LARGEST), contours)
            if any(c.degrees for c in contours)
            else None
        )
    if name == "line":
        return _polyline(lengths("x1", "y1", "x2", "y2"), closed=False)
    if name in ("polyline", "polygon"):
        given = values.dimensions(node.get("points", ""))[0]
        return _polyline([x.value for x in given], closed=name == "polygon")
    rx, ry = (
        place.length(node, x, "-1") for x in (("r", "r") if name == "circle" else ("rx", "ry"))
    )
    rx, ry = (rx if rx >= 0 else ry), (ry if ry >= 0 else rx)
    if name != "rect":
        points = unit_circle(_ARCS) * (rx, ry) + lengths("cx", "cy")
        return Outline(points, (Contour("3" * _ARCS, True),)) if rx > 0 and ry > 0 else None
    x, y, width, height = lengths("x", "y", "width", "height")
    if width <= 0 or height <= 0:
        return None
    if rx <= 0 or ry <= 0:
        return _polyline([x, y, x + width, y, x + width, y + height, x, y + height], closed=True)
    corner, size, radii = np.array([(x, y), (width, height), (rx, ry)], float)
    return Outline(*rounded_rect(corner, size, radii, _ARCS))


def _polyline(numbers: list[float], *, closed: bool) -> Outline | None:
    count = len(numbers) // 2
    points = np.reshape(numbers[: 2 * count], (count, 2))
    return Outline(points, (Contour("1" * (count - 1 + closed), closed),)) if count > 1 else None
