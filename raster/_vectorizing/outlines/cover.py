"""Outlines under the area that covers a region, in place of the edges that it hides."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from arraygfx._paths.cubics import cross, distances_to_segments, norm
from arraygfx.raster._vectorizing.crossings import crossed_segments, do_cross
from arraygfx.raster._vectorizing.outlines.boundaries import HIDDEN, OUTSIDE
from arraygfx.raster._vectorizing.outlines.sharpening import DIGITS
from arraygfx.raster._vectorizing.regions.labels import CELLS, Grid
from arraygfx.raster._vectorizing.regions.paints import Points, squared

Edges = Float[np.ndarray, "2 n 2"]  # their starts and their ends

# A hidden line stays this far from the covering shape's edges, in pixels, if there is room. From
# the junctions at its ends, it leaves them at this slope.
_CLEARANCE, _SLOPE = 0.9, 0.25
# Where there is no room for straight lines, the outline runs this far beyond the edge.
_PARALLEL = 0.4
# A visible edge runs on this far under the covering shape, if it can.
_OVERSHOOT = 1.5
# How far under it a corner of the hidden lines may lie.
_DEPTHS = 0.2 * 1.5 ** np.arange(11)
# Walls further than this from a run do not matter to it.
REACH = 2 * _DEPTHS[-1]


def _near(edges: Edges, points: Points, reach: float) -> Edges:
    """Those that come within `reach` of the box around the points."""
    (left, top), (right, bottom) = points.min(0) - reach, points.max(0) + reach
    low, high = np.minimum(*edges).T, np.maximum(*edges).T
    return edges[:, (high[0] > left) & (low[0] < right) & (high[1] > top) & (low[1] < bottom)]


def _in_parts(points: Points) -> list[Points]:
    """Each is compared only with the walls near it."""
    return np.array_split(points, 1 + len(points) // 256)


class _Corner(NamedTuple):
    """A corner of the hidden lines."""

    beside: int  # the nearest point of the edge that they replace
    point: Points
    depth: float


class Cover:
    """What covers one region. Its walls are the edges of that area."""

    def __init__(self, walls: np.ndarray, covers: np.ndarray, cells: Grid, size: Points) -> None:
        self.all_walls, self.covers, self.cells, self.size = walls, covers, cells, size

    def follow(self, run: Points) -> None:
        """Turns to a run of hidden edges."""
        self.run, self.walls = run, _near(self.all_walls, run, REACH)

    def parallel(self) -> tuple[Points, np.ndarray]:
        """Points and `others` that follow the run, just under the cover wherever there is room."""
        run, at = self.run, np.arange(len(self.run))
        beside = (run + _PARALLEL * self.outward(at)).round(DIGITS)
        room = np.concatenate([self.clearances(part, _PARALLEL) for part in _in_parts(beside)])
        is_beside = (room > 0.8 * _PARALLEL) & ((beside > 0) & (beside < self.size)).all(1)
        is_beside[[0, -1]] = False
        # It cuts across a point or two that have no room, and otherwise keeps to the run there.
        is_on_run = ndimage.binary_opening(~is_beside, np.ones(3)) | np.isin(at, at[[0, -1]])
        while True:
            kept = np.flatnonzero(is_beside | is_on_run)
            points = np.where(is_on_run[:, None], run, beside)[kept]
            line = np.searchsorted(kept, [at - 1, at], "right").clip(1, len(kept) - 1) - 1
            steps = np.arange(len(points) - 1)
            is_wrong = self.leaves_cover(points) | crossed_segments(points, steps, steps + 1)
            is_astray = is_wrong[line].any(0) & ~is_on_run
            if not is_astray.any():
                return points[:-1], np.full(len(points) - 1, OUTSIDE)
            is_on_run |= is_astray

    def leaves_cover(self, points: Points) -> np.ndarray:
        """Whether each line from one point to the next crosses a wall."""
        lines = zip(_in_parts(points[:-1]), _in_parts(points[1:]), strict=True)
        return np.concatenate(
            [
                do_cross(a[:, None], b[:, None], *_near(self.walls, np.r_[a, b], 0.1)).any(1)
                for a, b in lines
            ]
        )

    def outward(self, at: np.ndarray) -> Points:
        forward = self.run[np.minimum(at + 1, len(self.run) - 1)] - self.run[np.maximum(at - 1, 0)]
        return forward[:, ::-1] * (1, -1) / np.maximum(norm(forward), 1e-9)[:, None]

    def shortcut(
        self, before: Points, after: Points, sides: np.ndarray, is_loop: bool
    ) -> tuple[Points, np.ndarray] | None:
        """Points and `others` of a few lines in place of the run; or None, if there is no room."""
        run, last = self.run, len(self.run) - 1
        if is_loop:
            start = self.corner(0, 0, last)
            end, self.junctions = start._replace(beside=last), np.full((1, 2), np.inf)
        else:
            self.junctions = run[[0, -1]]
            start, end = self.overshoot(0, before), self.overshoot(last, after)
        corners, pending = [start], [end]
        while pending:
            a, b = corners[-1], pending[-1]
            if b.beside - a.beside < 2 or self.is_hidden(a, b):
                corners.append(pending.pop())
                while len(corners) > 2 and self.is_hidden(corners[-3], corners[-1]):
                    del corners[-2]
                if len(corners) > 5 + b.beside / 6:  # curves along the edge would be fewer
                    return None
            else:
                third = (b.beside - a.beside + 2) // 3
                pending.append(self.corner(a.beside + third, b.beside - third, b.beside - a.beside))
        points = np.array([corner.point for corner in corners])
        if self.leaves_cover(points).any():
            return None
        self.all_walls = np.concatenate([self.all_walls, [points[:-1], points[1:]]], 1)
        on_frame = (points[:-1] == points[1:]) & ((points[1:] == 0) | (points[1:] == self.size))
        others = np.where(on_frame.any(1), OUTSIDE, HIDDEN)
        if is_loop:
            return points[:-1], others
        points, others = np.r_[run[:1], points], np.r_[sides[0], others, sides[1]]
        is_long = (points != np.r_[points[1:], run[-1:]]).any(1)
        return points[is_long], others[is_long]

    def clearances(self, points: Points, reach: float) -> np.ndarray:
        walls = _near(self.walls, points.reshape(-1, 2), reach)
        return distances_to_segments(points[..., None, :], *walls).min(-1, initial=reach)

    def is_covered(self, points: Points) -> np.ndarray:
        """Right to within a cell, since the boundaries have moved from the cells' sides."""
        x, y = np.moveaxis((points * CELLS).clip(0, self.size * CELLS - 1).astype(int), -1, 0)
        return self.covers[self.cells[y, x]]

    def overshoot(self, at: int, behind: Points) -> _Corner:
        junction = self.run[at]
        direction = (junction - behind) / max(norm(junction - behind), 1e-9)
        point = (junction + _OVERSHOOT * direction).round(DIGITS).clip(0, self.size)
        shares = np.array([0.2, 0.4, 0.7, 1])
        room = self.clearances(junction + shares[:, None] * (point - junction), _OVERSHOOT)
        has_room = len(self.run) > 4 and (room > shares * _OVERSHOOT / 2).all()
        return _Corner(at, point if has_room and self.is_covered(point) else junction, np.inf)

    def corner(self, first: int, last: int, reach: int) -> _Corner:
        """The deepest point that lies straight out from one of a few places on the run."""
        at = np.unique(np.linspace(first, last, 5).round().astype(int))
        at = at[np.argsort(np.abs(at - (first + last) / 2), kind="stable")]
        outward = self.outward(at)
        depths = _DEPTHS[1 + reach / 2 > _DEPTHS]
        points = (self.run[at, None] + depths[:, None] * outward[:, None]).round(DIGITS)
        is_inside = ((points >= 0) & (points <= self.size)).all(-1)
        is_inside &= self.is_covered(points) | (depths < 2 / CELLS)
        # Each point's clearance reaches past the next, so that no wall lies between them.
        steps = np.cumprod(
            is_inside & (self.clearances(points, depths[-1]) > 0.55 * depths), 1
        ).sum(1)
        best = steps.argmax()
        if not steps[best]:
            return _Corner(at[best], self.run[at[best]], 0)
        return _Corner(at[best], points[best, steps[best] - 1], depths[steps[best] - 1])

    def is_hidden(self, a: _Corner, b: _Corner) -> bool:
        """Whether a line from `a` to `b` adds only covered area, and keeps clear of the walls."""
        gained = np.r_[[a.point, b.point], self.run[a.beside : b.beside + 1][::-1]]
        following = np.roll(gained, -1, 0)
        if cross(gained, following).sum() <= 0:
            return False
        walls = _near(self.walls, gained, _CLEARANCE)
        if do_cross(a.point, b.point, *walls).any():
            return False
        needed = _SLOPE * np.sqrt(squared(walls[0, :, None] - self.junctions).min(1))
        needed = np.minimum(needed, min(_CLEARANCE, a.depth / 2, b.depth / 2))
        if (distances_to_segments(walls[0], a.point, b.point) < needed).any():
            return False
        # No wall is crossed, but a whole island might be enclosed. Test just inside each wall.
        probes = (walls[0] + walls[1]) / 2 - 1e-3 * (walls[1] - walls[0])[:, ::-1] * (1, -1)
        probes = probes[((probes > gained.min(0)) & (probes < gained.max(0))).all(1)][::3]
        probe, side = np.nonzero(
            (gained[:, 1] > probes[:, 1:]) != (following[:, 1] > probes[:, 1:])
        )
        edges = following[side] - gained[side]
        is_right = cross(edges, probes[probe] - gained[side]) * edges[:, 1] > 0
        return not (np.bincount(probe, is_right) % 2).any()
