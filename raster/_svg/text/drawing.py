"""Paints clusters that have been placed: their glyphs, and the lines that decorate them."""

import cmath
import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from arraygfx._paths.contours import Contour
from arraygfx.raster._fonts.font import Outline
from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.effects import with_effects
from arraygfx.raster._svg.geometry import Geometry
from arraygfx.raster._svg.limits import MAX_NUMBER, Cost
from arraygfx.raster._svg.parts import Extent, Fragment, combined
from arraygfx.raster._svg.shapes import shape
from arraygfx.raster._svg.text.color_glyphs import color_glyph
from arraygfx.raster._svg.text.fonts import library_of
from arraygfx.raster._svg.text.shaping import Cluster
from arraygfx.raster._svg.text.spans import Span
from arraygfx.raster._svg.values import Length, Matrix3

_RECTANGLE = Contour("1111", closed=True)
# Clusters that are nearer than this many ems share one decorating line.
_TOUCHING = 1e-6


def drawn(clusters: list[Cluster]) -> Fragment:
    """Its extent, to which its paints refer, is that of its letters' cells."""
    extent = _cells(clusters)
    return combined(_parts(clusters, 1, extent))._replace(extent=extent)


def _frame(cluster: Cluster) -> tuple[complex, complex]:
    """The start of a cluster's baseline, and its direction."""
    return complex(cluster.x, cluster.y), cmath.rect(1, cluster.angle)


def _moved(points: np.ndarray, matrix: Matrix3) -> np.ndarray:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def _rectangle(cluster: Cluster, length: float, top: float, bottom: float) -> list[complex]:
    """The corners of a rectangle along a cluster's baseline."""
    origin, along = _frame(cluster)
    corners = top * 1j, length + top * 1j, length + bottom * 1j, bottom * 1j
    return [origin + along * corner for corner in corners]


def _points(corners: list) -> np.ndarray:
    return np.array(corners, complex).view(float).reshape(-1, 2)


def _cells(clusters: list[Cluster]) -> Extent:
    def cell(cluster: Cluster) -> list[complex]:
        metrics = cluster.span.metrics
        top, bottom = -metrics.ascent, metrics.descent
        if cluster.is_upright:
            top, bottom = [(top + bottom + side * cluster.size) / 2 for side in (-1, 1)]
        return _rectangle(cluster, cluster.width * cluster.stretch, top, bottom)

    corners = _points(list(map(cell, clusters)))
    return functools.partial(_moved, corners.clip(-MAX_NUMBER, MAX_NUMBER))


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
    colored: list[Fragment] = []
    yield _painted(_glyphs(clusters, colored), span.scope, span, extent)
    yield from colored
    yield from itertools.compress(lines, is_over)


def _painted(outlines: Iterator[Outline], painter: Scope, span: Span, extent: Extent) -> Fragment:
    points, contours, count = [], [], 0
    for outline in outlines:
        count += len(outline.points)
        Cost.of(Cost(points=count))  # refuses an excess before it is built
        points.append(outline.points)
        contours += outline.contours
    if not contours:
        return Fragment()
    geometry = Geometry(np.concatenate(points).clip(-MAX_NUMBER, MAX_NUMBER), tuple(contours))
    fixed = {"fill-rule": "nonzero", "clip-rule": "nonzero", "visibility": span.style["visibility"]}
    return shape(geometry, painter._replace(style=painter.style | fixed), unit=extent)


def _glyphs(clusters: list[Cluster], colored: list[Fragment]) -> Iterator[Outline]:
    """The plain glyphs' outlines. Those with their own colours are added to `colored`."""
    scope = clusters[0].span.scope
    library = library_of(scope)
    for cluster in (x for x in clusters if x.choice):
        assert cluster.choice
        font, metrics, pen = cluster.choice.font, cluster.span.metrics, 0.0
        central = (metrics.descent - metrics.ascent) / 2 if cluster.is_upright else 0
        origin, along = _frame(cluster)
        u, v = along * cluster.size * cluster.stretch, along * cluster.size * 1j
        right, down = (-v, u) if cluster.is_upright else (u, v)
        for glyph in cluster.glyphs:
            (dx, dy), start = glyph.offset, origin + central * along * 1j + pen * u
            start += dx * right + dy * down
            matrix = values.affine(
                right.real, right.imag, down.real, down.imag, start.real, start.imag
            )
            pen += glyph.advance
            if part := color_glyph(font, glyph.id, scope):
                colored.append(part.moved(matrix))
            else:
                points, contours = library.outline(font, glyph.id)
                yield Outline(_moved(points, matrix), contours)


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
        corners = _rectangle(first, length, middle - thickness / 2, middle + thickness / 2)
        yield Outline(_points(corners), [_RECTANGLE])


def _continues(first: Cluster, length: float, cluster: Cluster) -> bool:
    origin, along = _frame(first)
    gap = abs(origin + length * along - complex(cluster.x, cluster.y))
    return cluster.angle == first.angle and gap <= _TOUCHING * cluster.size
