"""`textPath`: bends a line of clusters along a path."""

import inspect
import math
from typing import NamedTuple

import numpy as np

from arraygfx._paths import arc_length
from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.effects import transform_of
from arraygfx.raster._svg.geometry import SHAPES, Geometry, geometry_of, path_geometry
from arraygfx.raster._svg.limits import MAX_NUMBER, MAX_PATH_DATA, check_limit
from arraygfx.raster._svg.parts import Fragment
from arraygfx.raster._svg.source import XmlNode, href
from arraygfx.raster._svg.text.shaping import Cluster
from arraygfx.raster._svg.text.spans import Span

# A path is measured for each `textPath` that uses it, which takes time and memory for each curve.
MAX_CURVES, MAX_CURVES_IN_ALL = 10_000, 100_000
_SHORT = 100  # curves; such paths are bounded by the limit on text
# In NumPy's float64. Their wrappers would round the results to float32.
_length, _point_at, _tangent_at = map(
    inspect.unwrap, (arc_length.length, arc_length.point_at, arc_length.tangent_at)
)


class TextPath(NamedTuple):
    geometry: Geometry
    length: float
    start: float  # how far along it the text begins
    is_reversed: bool

    @property
    def end(self) -> complex:
        """Where the text that follows it begins."""
        curves = self.geometry.cubics()
        return complex(*(curves[0, 0] if self.is_reversed else curves[-1, -1]))

    def bend(self, clusters: list[Cluster]) -> list[Cluster]:
        """Takes x as a distance along the path, and y as one from it. Returns those that fit."""
        middles = (x.x + x.width * x.stretch / 2 for x in clusters)
        shares = (self.start + np.fromiter(middles, float)) / self.length
        fits = (shares >= 0) & (shares <= 1)
        along = 1 - shares[fits] if self.is_reversed else shares[fits]
        points = _point_at(*self.geometry, along)
        tangents = _tangent_at(*self.geometry, along) * (-1 if self.is_reversed else 1)
        kept = [clusters[i] for i in np.flatnonzero(fits)]
        for cluster, (x, y), (cos, sin) in zip(kept, points, tangents, strict=True):
            back, down = -cluster.width * cluster.stretch / 2, cluster.y
            cluster.x, cluster.y = x + back * cos - down * sin, y + back * sin + down * cos
            cluster.angle += math.atan2(sin, cos)
        return kept


def text_path(span: Span) -> TextPath | None:
    """The path that a `textPath` names; or None, and then its text is not drawn."""
    node, scope = span.node, span.scope
    own = path_geometry(node.get("path", ""))
    target = None if own else scope.document.find(href(node), *SHAPES)
    if not (geometry := own if target is None else _outline(target, scope)):
        return None
    curves = sum(len(contour.degrees) + 1 for contour in geometry.contours)
    check_limit(curves, MAX_CURVES, "curves in a path for text to follow")
    scope.loading.spend(curves * (curves > _SHORT), MAX_CURVES_IN_ALL, "curves for text to follow")
    if node.get("method") == "stretch":
        scope.loading.unsupported('method="stretch" on a textPath')
    if not (length := float(_length(*geometry))) > 1 / MAX_NUMBER:
        return None
    offset = scope.attribute(node, "startOffset") or values.Length(0)
    start = offset.pixels(length, span.style["font-size"])
    stated = None if target is None else values.size(target.get("pathLength", ""))
    if stated and stated.value and offset.unit != "%":
        start = values.bounded(start * length / stated.value)
    return TextPath(geometry, length, start, node.get("side") == "right")


def _outline(node: XmlNode, outer: Scope) -> Geometry | None:
    """A shape under its own transform, but not those of the elements around it."""
    data = node.get("d") or node.get("points", "")
    outer.loading.spend(len(data), MAX_PATH_DATA // 4, "characters of paths for text to follow")
    scope = outer.inside(node, outer.document.style_at(node))
    if not (geometry := geometry_of(node, scope)):
        return None
    if (matrix := transform_of(scope.style, scope, Fragment(None, geometry.extent))) is None:
        return geometry
    points = geometry.points @ matrix[:2, :2].T + matrix[:2, 2]
    return geometry._replace(points=points.clip(-MAX_NUMBER, MAX_NUMBER))
