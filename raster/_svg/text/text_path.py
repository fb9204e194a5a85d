"""`textPath`: bends a line of clusters along a path."""

import math
from typing import NamedTuple

import numpy as np

from arraygfx._paths import arc_length
from arraygfx._paths.path_data import parse_path_data
from arraygfx.raster._svg import values
from arraygfx.raster._svg.css.transforms import transform_of
from arraygfx.raster._svg.geometry import SHAPES, Geometry, geometry_of
from arraygfx.raster._svg.limits import MAX_NUMBER
from arraygfx.raster._svg.parts import Fragment
from arraygfx.raster._svg.source import href
from arraygfx.raster._svg.text.shaping import Cluster
from arraygfx.raster._svg.text.spans import Span

# A path is measured for each `textPath` that uses it, at about 20 microseconds a point.
_MAX_POINTS = 200_000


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
        widths = np.array([cluster.width * cluster.stretch for cluster in clusters])
        shares = (self.start + np.array([x.x for x in clusters]) + widths / 2) / self.length
        along = 1 - shares if self.is_reversed else shares
        # In float64, which the paths' own methods would round.
        points = arc_length.point_at.__wrapped__(*self.geometry, along)  # type: ignore[attr-defined]
        tangents = arc_length.tangent_at.__wrapped__(*self.geometry, along)  # type: ignore[attr-defined]
        tangents = -tangents if self.is_reversed else tangents
        for cluster, width, point, (cos, sin) in zip(
            clusters, widths, points, tangents, strict=True
        ):
            back, down = -width / 2, cluster.y
            cluster.x, cluster.y = point + (back * cos - down * sin, back * sin + down * cos)
            cluster.angle += math.atan2(sin, cos)
        return [x for x, share in zip(clusters, shares, strict=True) if 0 <= share <= 1]


def text_path(span: Span) -> TextPath | None:
    """The path that a `textPath` names; or None, and then its text is not drawn."""
    node, scope = span.node, span.scope
    points, contours = parse_path_data(node.get("path", ""), as_far_as_valid=True)
    geometry, matrix, stated = Geometry(points, contours), None, None
    if not any(contour.degrees for contour in contours):
        if (target := scope.document.find(href(node), *SHAPES)) is None:
            return None
        style = scope.document.style_at(target)
        if not (found := geometry_of(target, scope._replace(style=style))):
            return None
        own = scope._replace(style=style)
        geometry, matrix = found, transform_of(style, own, Fragment(None, found.extent))
        stated = values.size(target.get("pathLength", ""))
    scope.loading.spend(len(geometry.points), _MAX_POINTS, "points of paths for text to follow")
    if node.get("method") == "stretch":
        scope.loading.unsupported('method="stretch" on a textPath')
    points = (
        geometry.points if matrix is None else geometry.points @ matrix[:2, :2].T + matrix[:2, 2]
    )
    geometry = geometry._replace(points=points.clip(-MAX_NUMBER, MAX_NUMBER))
    length = float(arc_length.length.__wrapped__(*geometry))  # type: ignore[attr-defined]
    if not length > 0:
        return None
    offset = values.length(node.get("startOffset", "")) or values.Length(0)
    start = offset.pixels(length, span.style["font-size"])
    if stated and stated.value and offset.unit != "%":
        start = values.bounded(start * length / stated.value)
    return TextPath(geometry, length, start, node.get("side") == "right")
