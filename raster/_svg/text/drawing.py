"""Paints clusters that have been placed: their glyphs, and the lines that decorate them."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from arraygfx._paths.contours import Contour
from arraygfx.raster._fonts.font import Outline
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.effects import with_effects
from arraygfx.raster._svg.geometry import Geometry
from arraygfx.raster._svg.limits import MAX_NUMBER, Cost
from arraygfx.raster._svg.parts import Extent, Fragment, combined
from arraygfx.raster._svg.shapes import shape
from arraygfx.raster._svg.text.fonts import library_of
from arraygfx.raster._svg.text.shaping import Cluster
from arraygfx.raster._svg.text.spans import Span
from arraygfx.raster._svg.values import Length, Matrix3

_RECTANGLE = Contour("1111", closed=True)
# Takes an upright glyph to the frame of a vertical line, whose x runs down the page.
_UPRIGHT = np.array([(0, -1), (1, 0)])
# Clusters that are nearer than this many ems share one decorating line.
_TOUCHING = 1e-6


def drawn(clusters: list[Cluster]) -> Fragment:
    """Its extent, to which its paints refer, is that of its letters' cells."""
    extent = _cells(clusters)
    return combined(_parts(clusters, 1, extent))._replace(extent=extent)


def _placed(points: np.ndarray, cluster: Cluster) -> np.ndarray:
    """From a cluster's own frame, whose origin is the start of its baseline."""
    if cluster.angle:
        cos, sin = math.cos(cluster.angle), math.sin(cluster.angle)
        points = points @ [(cos, sin), (-sin, cos)]
    return points + (cluster.x, cluster.y)


def _rectangle(right: float, top: float, bottom: float) -> np.ndarray:
    return np.array([(0, top), (right, top), (right, bottom), (0, bottom)])


def _cells(clusters: list[Cluster]) -> Extent:
    def cell(cluster: Cluster) -> np.ndarray:
        metrics = cluster.span.metrics
        top, bottom = -metrics.ascent, metrics.descent
        if cluster.is_upright:
            top, bottom = ((top + bottom + side * cluster.size) / 2 for side in (-1, 1))
        return _placed(_rectangle(cluster.width * cluster.stretch, top, bottom), cluster)

    corners = np.reshape(list(map(cell, clusters)), (-1, 2)).clip(-MAX_NUMBER, MAX_NUMBER)

    def extent(matrix: Matrix3) -> np.ndarray:
        return corners @ matrix[:2, :2].T + matrix[:2, 2]

    return extent


def _parts(clusters: list[Cluster], depth: int, extent: Extent) -> Iterator[Fragment]:
    """What the clusters of one span draw. `depth` is that of the spans within it."""

    def child(cluster: Cluster) -> Sequence[Span]:
        return cluster.span.lineage[depth : depth + 1]

    for spans, group in itertools.groupby(clusters, child):
        own = list(group)
        if not spans:
            yield from _run(own, extent)
            continue
        parts, cost = [], Cost()
        for part in _parts(own, depth + 1, extent):
            parts.append(part)
            cost = Cost.of(cost, part.cost)
        if has_effects(spans[0]):
            parts = [with_effects(combined(parts)._replace(extent=extent), spans[0].scope)]
        yield from parts


def has_effects(span: Span) -> bool:
    style = span.style
    is_blended = style["opacity"] < 1 or style["mix-blend-mode"] != "normal"
    return bool(is_blended or style["filter"] or style["clip-path"] or style["mask"])


def _run(clusters: list[Cluster], extent: Extent) -> Iterator[Fragment]:
    span = clusters[0].span
    lines = [
        _painted(_lines(clusters, line, painter), painter, span, extent)
        for line, painter in span.decorations
    ]
    is_over = [decoration.line == "line-through" for decoration in span.decorations]
    yield from itertools.compress(lines, (not x for x in is_over))
    yield _painted(_glyphs(clusters), span.scope, span, extent)
    yield from itertools.compress(lines, is_over)


def _painted(outlines: Iterator[Outline], painter: Scope, span: Span, extent: Extent) -> Fragment:
    points, contours, count = [], [], 0
    for outline in outlines:
        count += len(outline.points)
        Cost.of(Cost(points=count))
        points.append(outline.points)
        contours += outline.contours
    if not contours:
        return Fragment()
    geometry = Geometry(np.concatenate(points).clip(-MAX_NUMBER, MAX_NUMBER), tuple(contours))
    fixed = {"fill-rule": "nonzero", "clip-rule": "nonzero", "visibility": span.style["visibility"]}
    return shape(geometry, painter._replace(style=painter.style | fixed), unit=extent)


def _glyphs(clusters: list[Cluster]) -> Iterator[Outline]:
    scope = clusters[0].span.scope
    for cluster in (x for x in clusters if x.size):
        assert cluster.choice
        font, metrics, pen = cluster.choice.font, cluster.span.metrics, 0.0
        central = (metrics.descent - metrics.ascent) / 2 if cluster.is_upright else 0
        for glyph in cluster.glyphs:
            if font.is_colored(glyph.id):
                scope.loading.unsupported("a glyph in color, such as an emoji,")
            points, contours = library_of(scope).outline(font, glyph.id)
            points = (
                (points + glyph.offset) @ _UPRIGHT if cluster.is_upright else points + glyph.offset
            )
            points = (points + (pen, 0)) * (cluster.size * cluster.stretch, cluster.size)
            yield Outline(_placed(points + (0, central), cluster), contours)
            pen += glyph.advance


def _lines(clusters: list[Cluster], line: str, painter: Scope) -> Iterator[Outline]:
    """A decoration, as one rectangle for each stretch of clusters that follow each other."""
    style, span = painter.style, clusters[0].span
    metrics, size = span.metrics, span.style["font-size"]
    heights = {"underline": metrics.underline, "line-through": metrics.strikeout}
    middles, thickness = [-heights.get(line, metrics.ascent)], metrics.thickness
    if isinstance(given := style["text-decoration-thickness"], Length):
        thickness = given.pixels(size, size)
    if (kind := style["text-decoration-style"]) == "double":
        middles.append(middles[0] + (-2 if line == "overline" else 2) * thickness)
    elif kind != "solid":
        painter.loading.unsupported(f"text-decoration-style: {kind}")
    stretches: list[tuple[Cluster, float]] = []
    for cluster in clusters:
        if stretches and _continues(*stretches[-1], cluster):
            stretches[-1] = stretches[-1][0], stretches[-1][1] + cluster.advance
        else:
            stretches.append((cluster, cluster.advance))
    for (first, length), middle in itertools.product(stretches, middles):
        corners = _rectangle(length, middle - thickness / 2, middle + thickness / 2)
        yield Outline(_placed(corners, first), [_RECTANGLE])


def _continues(first: Cluster, length: float, cluster: Cluster) -> bool:
    end = first.x + length * math.cos(first.angle), first.y + length * math.sin(first.angle)
    gap = math.dist(end, (cluster.x, cluster.y))
    return cluster.angle == first.angle and gap <= _TOUCHING * cluster.size
