"""The paths of a drawing, as one table of lines and cubics."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from arraygfx._base.arguments import floats
from arraygfx._core.nodes import unchecked
from arraygfx._paths.contours import Contour
from arraygfx._paths.cubics import norm
from arraygfx._paths.path import Path
from arraygfx.raster._pictures.picture import Fill, Picture, group
from arraygfx.raster._vectorizing.crossings import crossed_curves
from arraygfx.raster._vectorizing.outlines.boundaries import Indices, Loops
from arraygfx.raster._vectorizing.outlines.sharpening import DIGITS
from arraygfx.raster._vectorizing.outlines.target import Target


class Curves(NamedTuple):
    loops: Loops
    controls: Float[np.ndarray, "3 curves 2"]  # each one's start, and handles that a line ignores
    is_line: Bool[np.ndarray, " curves"]
    is_smooth: Bool[np.ndarray, " curves"]  # at its start
    is_exact: Bool[np.ndarray, " curves"]  # part of an ellipse, which no fit should distort
    regions: Indices
    # The edges of its polygon that it follows: the first, and how many.
    first_edges: Indices
    edge_counts: Indices

    @staticmethod
    def of_loop(
        region: int, controls: Float[np.ndarray, "curves 3 2"], *edges: Indices
    ) -> "Curves":
        """Cubics, with corners between them."""
        count = len(controls)
        flags = np.zeros((3, count), bool)
        loops = Loops(np.array([count]))
        return Curves._make(
            [loops, controls.swapaxes(0, 1), *flags, np.full(count, region), *edges]
        )

    @staticmethod
    def joined(parts: list["Curves"]) -> "Curves":
        loops, controls, *columns = zip(*parts, strict=True)
        counts = np.concatenate([own.counts for own in loops])
        return Curves(Loops(counts), np.concatenate(controls, 1), *map(np.concatenate, columns))

    @property
    def cubics(self) -> Float[np.ndarray, "4 curves 2"]:
        start, end = self.controls[0], self.controls[0, self.loops.shifted(1)]
        thirds = [(2 * start + end) / 3, (start + 2 * end) / 3]
        return np.stack([start, *np.where(self.is_line[:, None], thirds, self.controls[1:]), end])

    def crossed(self) -> Bool[np.ndarray, " curves"]:
        return crossed_curves(self.cubics, self.loops.shifted(1), self.regions)

    def aligned(self) -> "Curves":
        """With the two handles of each smooth joint turned into line, and rounded."""
        previous, start = self.loops.shifted(-1), self.controls[0].round(DIGITS)
        cubics = self._replace(controls=np.stack([start, *self.controls[1:]])).cubics
        arriving, leaving = start - cubics[2, previous], cubics[1] - start
        # The longer curve turns less, and a line not at all.
        weights = np.where(self.is_line, 1e12, norm(np.diff(cubics, axis=0)).sum(0) ** 2)[:, None]
        direction = weights[previous] * arriving + weights * leaving
        direction /= np.maximum(norm(direction), 1e-9)[:, None]
        is_smooth = self.is_smooth[:, None]
        cubics[1] = np.where(is_smooth, start + norm(leaving)[:, None] * direction, cubics[1])
        cubics[2, previous] = np.where(
            is_smooth, start - norm(arriving)[:, None] * direction, cubics[2, previous]
        )
        return self._replace(controls=cubics[:3].round(DIGITS))

    def fills(self, target: Target, zoom: Any = 1) -> list[Fill]:
        """One for each region, from the bottom up. Their points are still in NumPy."""
        digits = "".join(np.where(self.is_line, "1", "3"))
        ranges = zip(self.loops.firsts, self.loops.counts, strict=True)
        contours = [Contour(digits[first : first + count], True) for first, count in ranges]
        is_used = np.c_[np.ones_like(self.is_line), ~self.is_line, ~self.is_line]
        points = floats((zoom * self.controls.swapaxes(0, 1)[is_used]).round(DIGITS), "points")
        paints = {i: target.paints[i].for_fill(zoom) for i in np.unique(target.region_paints)}
        owners = self.regions[self.loops.firsts]
        cuts = np.r_[0, np.flatnonzero(np.diff(owners)) + 1, len(owners)]
        places = np.r_[0, is_used.sum(1).cumsum()][np.r_[self.loops.firsts, len(is_used)]]
        # The constructors' checks would take longer than drawing them does.
        return [
            unchecked(
                Fill,
                unchecked(Path, points[places[a] : places[b]], tuple(contours[a:b])),
                paints[target.region_paints[owners[a]]],
                "over",
                "nonzero",
            )
            for a, b in itertools.pairwise(cuts)
        ]

    def picture(self, target: Target) -> Picture:
        # On a layer, it shares the compiled code of the boundaries' picture.
        return group(*self.fills(target), opacity=1)
