"""Polygons as lines and cubics. No region's curves cross."""

import numpy as np

from arraygfx._paths.cubics import cross
from arraygfx.raster._vectorizing.outlines.boundaries import HIDDEN, OUTSIDE
from arraygfx.raster._vectorizing.outlines.curves import Curves
from arraygfx.raster._vectorizing.outlines.ellipses import as_ellipse
from arraygfx.raster._vectorizing.outlines.joints import cheapest_curves
from arraygfx.raster._vectorizing.outlines.miters import mitered
from arraygfx.raster._vectorizing.outlines.target import Target
from arraygfx.raster._vectorizing.outlines.underlaps import Polygon
from arraygfx.raster._vectorizing.regions.paints import squared

# An error counts by the edge's contrast, from black against white down to this share of that.
_FAINTEST = 0.15
# Two translucent regions cannot overlap, so any error in their border shows as a gap or a line.
_SHARED = 10
# A cubic is worth an error of the tolerance along this many pixels.
_WORTH = 3
# An edge at whose ends the outline turns by this many radians counts for this share.
_TIP, _AT_TIP = 1.0, 0.5


def fit_curves(polygons: list[Polygon], target: Target, tolerance: float) -> Curves:
    is_translucent = np.array([not (p.is_opaque or p.is_clear) for p in target.paints])
    is_translucent = is_translucent[target.region_paints]
    weights = [
        _contrasts(polygon, target, is_translucent)
        * _certainties(polygon)
        / (_WORTH * tolerance**2)
        for polygon in polygons
    ]
    forced = [np.roll(p.others == HIDDEN, 1) | (p.others == HIDDEN) for p in polygons]
    loops = {i: arcs for i, p in enumerate(polygons) if (arcs := _ellipse(p, tolerance))}
    pending = [i for i in range(len(polygons)) if i not in loops]
    while True:
        if pending:
            found = cheapest_curves(
                *zip(*((polygons[i], weights[i], forced[i]) for i in pending), strict=True)
            )
            loops |= {i: mitered(x, forced[i]) for i, x in zip(pending, found, strict=True)}
        curves = Curves.joined([loops[i] for i in range(len(polygons))]).aligned()
        # Curves that cross are cut in two, if need be down to the polygon's edges, which do not.
        crossed = np.flatnonzero(curves.crossed() & ((curves.edge_counts > 1) | curves.is_exact))
        if not len(crossed):
            return curves
        owners = curves.loops.owners[crossed]
        for curve, loop in zip(crossed, owners, strict=True):
            cuts = curves.first_edges[curve] + curves.edge_counts[curve] * np.arange(3) // 2
            forced[loop][cuts % len(forced[loop])] = True
        pending = np.unique(owners).tolist()


def as_lines(polygon: Polygon) -> Curves:
    """With a joint only where it turns."""
    edges = np.roll(polygon.points, -1, 0) - polygon.points
    joints = np.flatnonzero(np.abs(cross(np.roll(edges, 1, 0), edges)) > 1e-9)
    controls, counts = (
        polygon.points[joints, None].repeat(3, 1),
        np.diff(joints, append=joints[0] + len(edges)),
    )
    return Curves.of_loop(polygon.region, controls, joints, counts)._replace(is_line=joints >= 0)


def _contrasts(polygon: Polygon, target: Target, is_translucent: np.ndarray) -> np.ndarray:
    regions = np.full(len(polygon.others), polygon.region)
    contrasts = target.contrasts(regions, polygon.others.clip(OUTSIDE), polygon.points)
    weights = np.where(polygon.others < 0, 1, np.sqrt(squared(contrasts) / 3).clip(_FAINTEST, 1))
    is_shared = (
        is_translucent[regions] & is_translucent[polygon.others.clip(0)] & (polygon.others >= 0)
    )
    return np.where(is_shared, _SHARED, weights)


def _certainties(polygon: Polygon) -> np.ndarray:
    """Pixels hardly show the very tip of a corner, so the edges that meet there count less."""
    edges = np.roll(polygon.points, -1, 0) - polygon.points
    before, after = np.roll(edges, 1, 0), np.roll(edges, -1, 0)
    turns = np.abs(np.arctan2(cross(before, after), (before * after).sum(1)))
    return np.where(turns > _TIP, _AT_TIP, 1)


def _ellipse(polygon: Polygon, tolerance: float) -> Curves | None:
    is_visible = polygon.others.min() > HIDDEN and polygon.others.max() > OUTSIDE
    if not is_visible or (arcs := as_ellipse(polygon.points, tolerance)) is None:
        return None
    cuts = np.arange(5) * len(polygon.points) // 4
    return Curves.of_loop(polygon.region, arcs, cuts[:-1], np.diff(cuts))._replace(
        is_exact=np.ones(4, bool)
    )
