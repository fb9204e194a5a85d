"""The outlines of SVG's shapes."""

from typing import Any, NamedTuple

import numpy as np

from arraygfx._base.arguments import leaf
from arraygfx._paths.contours import Contour, point_count
from arraygfx._paths.cubics import cubics_of, extreme_points
from arraygfx._paths.path import Path
from arraygfx._paths.path_data import parse_path_data
from arraygfx.raster._pictures.shapes import rounded_rect, unit_circle
from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.limits import MAX_CSS, MAX_NUMBER
from arraygfx.raster._svg.source import XmlNode, tag_of
from arraygfx.raster._svg.values import Matrix3

SHAPES = ("path", "rect", "circle", "ellipse", "line", "polyline", "polygon")

_ARCS = 4  # cubics in an ellipse, or in the four corners of a rectangle


class Geometry(NamedTuple):
    points: np.ndarray
    contours: tuple[Contour, ...]

    def path(self) -> Path:
        return Path(leaf(self.points, "points"), self.contours)

    def distinct(self, *, either_way: bool) -> "Geometry":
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
        return Geometry(np.concatenate(each), contours)

    def cubics(self) -> np.ndarray:
        """The curves as cubics, `[4, curves, 2]`."""
        return cubics_of(*self)

    def extent(self, matrix: Matrix3) -> np.ndarray:
        """The points that bound the curves after `matrix`: their ends, and extrema in x or y."""
        with np.errstate(all="ignore"):
            return extreme_points(self.cubics() @ matrix[:2, :2].T + matrix[:2, 2])


def path_geometry(data: str) -> Geometry | None:
    points, contours = parse_path_data(data, as_far_as_valid=True)
    has_curves = any(contour.degrees for contour in contours)
    return Geometry(points.clip(-MAX_NUMBER, MAX_NUMBER), contours) if has_curves else None


def geometry_of(node: XmlNode, scope: Scope) -> Geometry | None:
    """A shape element's path, or None if it draws nothing."""
    if (name := tag_of(node)) == "path":
        if (data := scope.style["d"]) is None:
            return path_geometry(node.get("d", ""))
        scope.loading.spend(len(data), MAX_CSS, "characters of path data in CSS")
        return path_geometry(data)

    def lengths(*names: str) -> list[float]:
        return [scope.length(node, name) for name in names]

    if name == "line":
        return _polyline(lengths("x1", "y1", "x2", "y2"), closed=False)
    if name in ("polyline", "polygon"):
        given = values.dimensions(node.get("points", ""))[0]
        return _polyline([x.value for x in given], closed=name == "polygon")
    attributes = ("r", "r") if name == "circle" else ("rx", "ry")
    rx, ry = (scope.length(node, x, "-1") for x in attributes)
    rx, ry = (rx if rx >= 0 else ry), (ry if ry >= 0 else rx)
    if name != "rect":
        points = unit_circle(_ARCS) * (rx, ry) + lengths("cx", "cy")
        return Geometry(points, (Contour("3" * _ARCS, True),)) if rx > 0 and ry > 0 else None
    x, y, width, height = lengths("x", "y", "width", "height")
    if width <= 0 or height <= 0:
        return None
    if rx <= 0 or ry <= 0:
        return _polyline([x, y, x + width, y, x + width, y + height, x, y + height], closed=True)
    corner, size, radii = np.array([(x, y), (width, height), (rx, ry)], float)
    return Geometry(*rounded_rect(corner, size, radii, _ARCS))


def _polyline(numbers: list[float], *, closed: bool) -> Geometry | None:
    count = len(numbers) // 2
    points = np.reshape(numbers[: 2 * count], (count, 2))
    return Geometry(points, (Contour("1" * (count - 1 + closed), closed),)) if count > 1 else None
