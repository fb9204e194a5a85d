"""Markers, at the vertices of an outline."""

import numpy as np

from arraygfx.raster._svg import values
from arraygfx.raster._svg.css.style import MARKERS
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.geometry import SHAPES, Geometry
from arraygfx.raster._svg.parts import Fragment, combined
from arraygfx.raster._svg.source import XmlNode, tag_of
from arraygfx.raster._svg.vertices import ends_of


def markers(outline: Geometry, scope: Scope) -> Fragment:
    points, angles = _vertices(outline)
    parts = []
    for name, where in zip(MARKERS, (np.s_[:1], np.s_[1:-1], np.s_[-1:]), strict=True):
        node = scope.document.find(scope.style[name], "marker")
        if node is not None and node not in scope.open and len(points[where]):
            parts.append(_placed(node, points[where], angles[where], name == MARKERS[0], scope))
    return combined(parts)


def _vertices(outline: Geometry) -> tuple[np.ndarray, np.ndarray]:
    """The vertices as complex numbers, and the angle at each, bisecting the two tangents."""
    ends = ends_of(*outline)
    starts, first = np.flatnonzero(ends.is_first), _bisector(ends.before, ends.leaving)
    points = np.insert(ends.end, starts, ends.start[starts])
    return points, np.insert(_bisector(ends.arriving, ends.after), starts, first[starts])


def _bisector(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The angle between two directions. At a reversal, where either side would do, their mean."""
    a, b = np.where(a == 0, b, a), np.where(b == 0, a, b)
    mean = (np.angle(a) + np.angle(b)) / 2
    return np.where(np.isclose(a, -b), mean, np.angle(a + b))


def _placed(
    node: XmlNode, points: np.ndarray, angles: np.ndarray, is_start: bool, scope: Scope
) -> Fragment:
    box = 0.0, 0.0, scope.length(node, "markerWidth", "3"), scope.length(node, "markerHeight", "3")
    view, orient = values.view_box(node.get("viewBox")), node.get("orient", "").strip()
    in_user_units = node.get("markerUnits") == "userSpaceOnUse"
    scale = 1 if in_user_units else scope.pixels(scope.style["stroke-width"])
    if min(box[2], box[3], scale) <= 0:
        return Fragment()
    inner = values.fitted(view or box, box, node.get("preserveAspectRatio"))
    context = {name: scope.style[name]._replace(context=None) for name in ("fill", "stroke")}
    # Its content is kept for other shapes, so it must not lack one that happens to be open now.
    others = (node if tag_of(x) in SHAPES else x for x in scope.open)
    part = scope._replace(open=tuple(others)).content(node, context=context).moved(inner)
    if scope.document.style_at(node)["overflow"] not in ("visible", "auto"):
        part = part.cropped(box)
    if orient == "auto-start-reverse":
        angles = angles + np.pi * is_start
    elif orient != "auto":
        angles = np.full_like(angles, values.angle(orient) or 0)
    turns = scale * np.exp(1j * angles)
    x, y, _ = inner @ (scope.length(node, "refX"), scope.length(node, "refY"), 1)
    columns = np.stack([turns, 1j * turns, points - turns * (x + 1j * y)], -1)
    return part.copied(np.stack([columns.real, columns.imag], 1))
