"""Markers, at the vertices of an outline."""

import numpy as np

from arraygfx._core.path import curves_of
from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Place
from arraygfx.raster._svg.geometry import Outline
from arraygfx.raster._svg.parts import Part, together
from arraygfx.raster._svg.source import Node
from arraygfx.raster._svg.style import MARKERS


def markers(outline: Outline, place: Place) -> Part:
    points, angles = _vertices(outline)
    parts = []
    for name, where in zip(MARKERS, (np.s_[:1], np.s_[1:-1], np.s_[-1:]), strict=True):
        node = place.document.find(place.style[name], "marker")
        if node is not None and node not in place.open and len(points[where]):
            parts.append(_placed(node, points[where], angles[where], name == MARKERS[0], place))
    return together(parts)


def _vertices(outline: Outline) -> tuple[np.ndarray, np.ndarray]:
    """As complex numbers; and the direction at each, midway between the ways in and out."""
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
    node: Node, points: np.ndarray, angles: np.ndarray, is_start: bool, place: Place
) -> Part:
    box = 0.0, 0.0, place.length(node, "markerWidth", "3"), place.length(node, "markerHeight", "3")
    view, orient = values.view_box(node.get("viewBox")), node.get("orient", "").strip()
    scale = (
        1
        if node.get("markerUnits") == "userSpaceOnUse"
        else place.pixels(place.style["stroke-width"])
    )
    if min(box[2], box[3], scale) <= 0:
        return Part()
    inner = values.fitted(view or box, box, node.get("preserveAspectRatio"))
    context = {name: place.style[name]._replace(context=None) for name in ("fill", "stroke")}
    part = place.content(node, context=context).moved(inner)
    if place.document.style_at(node)["overflow"] not in ("visible", "auto"):
        part = part.cropped(box)
    if orient == "auto-start-reverse":
        angles = angles + np.pi * is_start
    elif orient != "auto":
        angles = np.full_like(angles, values.angle(orient) or 0)
    turns = scale * np.exp(1j * angles)
    x, y, _ = inner @ (place.length(node, "refX"), place.length(node, "refY"), 1)
    columns = np.stack([turns, 1j * turns, points - turns * (x + 1j * y)], -1)
    return part.copied(np.stack([columns.real, columns.imag], 1))
