"""Markers, at the vertices of an outline."""

import numpy as np

from arraygfx._paths.contours import curves_of
from arraygfx.raster._svg import values
from arraygfx.raster._svg.css.style import MARKERS
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.geometry import Geometry
from arraygfx.raster._svg.parts import Fragment, combined
from arraygfx.raster._svg.source import XmlNode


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
    curves, (p0, p1, p2, p3) = curves_of(outline.contours, filled=False), outline.cubics() @ (1, 1j)
    leaving = np.select([p1 != p0, p2 != p0], [p1 - p0, p2 - p0], p3 - p0)
    arriving = np.select([p3 != p2, p3 != p1], [p3 - p2, p3 - p1], p3 - p0)
    index, is_first = np.arange(len(p0)), curves.before == 0
    following = np.where(curves.after > 0, index + 1, index - curves.before)
    out = np.where((curves.after > 0) | curves.closed, leaving[following], 0)
    into = np.where(curves.closed, arriving[index + curves.after], 0)

    def bisector(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        a, b = np.where(a == 0, b, a), np.where(b == 0, a, b)
        return np.angle(a) + np.angle(b * a.conj()) / 2

    starts = np.flatnonzero(is_first)
    points = np.insert(p3, starts, p0[starts])
    return points, np.insert(bisector(arriving, out), starts, bisector(into, leaving)[starts])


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
    part = scope.content(node, context=context).moved(inner)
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
