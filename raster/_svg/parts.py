"""Fragments: the picture that an element draws, with its extent and its cost."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from arraygfx._base.arguments import leaf
from arraygfx._core.nodes import unchecked
from arraygfx._core.transform import Affine
from arraygfx.raster._pictures.picture import Group, Picture, Transformed, group
from arraygfx.raster._pictures.shapes import rect
from arraygfx.raster._svg.bounds import bounds_of, loosened
from arraygfx.raster._svg.limits import Cost
from arraygfx.raster._svg.values import IDENTITY, Matrix3, Rect, is_usable

# Takes a matrix, and gives points whose bounding box is that of the transformed geometry.
Extent = Callable[[Matrix3], np.ndarray]

# Costs are summed after this many parts, or after one of more shapes than this.
_FEW = 16
# Even with a transform and an id at each level of the file, this is far from `MAX_NESTING`.
_FEW_LEVELS = 8
# Measuring a shape takes longer than loading it, so a large drawing is clipped as it is.
_MAX_MEASURED = 256


def _nowhere(matrix: Matrix3) -> np.ndarray:
    return np.zeros((0, 2))


def _transformed(picture: Picture | None, matrix: Matrix3) -> Picture | None:
    # Not `picture.transform`: Equinox walks the whole picture to bind a method.
    if picture is None:
        return None
    return unchecked(Transformed, picture, unchecked(Affine, leaf(matrix[..., :2, :], "transform")))


class Fragment(NamedTuple):
    picture: Picture | None = None
    extent: Extent = _nowhere  # as SVG's bounding box: no strokes, but unpainted shapes
    cost: Cost = Cost()

    def box(self) -> Rect | None:
        points = self.extent(IDENTITY)
        return (*points.min(0).tolist(), *np.ptp(points, axis=0).tolist()) if len(points) else None

    def area_box(self) -> Rect | None:
        """Its bounding box, if that has the area that `objectBoundingBox` units need."""
        box = self.box()
        return box if box and box[2] > 0 and box[3] > 0 else None

    def hidden(self) -> "Fragment":
        return Fragment(None, self.extent)

    def moved(self, matrix: Matrix3 | None) -> "Fragment":
        if matrix is None or (matrix == IDENTITY).all():
            return self
        if not is_usable(matrix):
            return Fragment()
        picture = _transformed(self.picture, matrix)
        return Fragment(picture, lambda outer: self.extent(outer @ matrix), self.cost)

    def copied(self, matrices: np.ndarray) -> "Fragment":
        """A copy for each matrix. They have no extent."""
        cost = Cost.of(self.cost, copies=len(matrices))
        return Fragment(_transformed(self.picture, matrices), cost=cost)

    def grouped(self, *uses: "Fragment", **options: Any) -> "Fragment":
        """In a group with `options`. `uses` are the fragments that those draw, for the cost."""
        cost = Cost.of(self.cost, *(part.cost for part in uses), deeper=1)
        return self._replace(picture=self.picture and group(self.picture, **options), cost=cost)

    def cropped(self, box: Rect, pixel: float = 0) -> "Fragment":
        """Clipped to `box`. `pixel` is the size of one, if that is known."""
        if self.picture and (pixel or self.cost.shapes <= _MAX_MEASURED):
            box = loosened(box, bounds_of(self.picture), pixel)
        return self.grouped(clip=rect(*box))

    def clipped(self, by: "Fragment", option: str = "clip") -> "Fragment":
        return self.grouped(by, **{option: by.picture}) if by.picture else self.hidden()


def combined(parts: Iterable[Fragment]) -> Fragment:
    """The fragments in order. The cost is checked as they come, so an excess is never built."""
    pictures, extents, costs = [], [], [Cost()]
    for picture, own_extent, own_cost in parts:
        if picture is not None:
            pictures.append(picture)
        extents.append(own_extent)
        costs.append(own_cost)
        if own_cost.shapes > _FEW or len(costs) > _FEW:
            costs = [Cost.of(*costs)]

    def extent(matrix: Matrix3) -> np.ndarray:
        return np.concatenate([_nowhere(matrix), *(x(matrix) for x in extents)])

    cost = Cost.of(*costs, deeper=len(pictures) > 1)
    if len(pictures) < 2:
        return Fragment(pictures[0] if pictures else None, extent, cost)
    if cost.depth > _FEW_LEVELS:
        return Fragment(group(*pictures), extent, cost)
    # The same, quickly: it is too shallow to need flattening.
    return Fragment(
        unchecked(Group, tuple(pictures), None, None, None, "over", False), extent, cost
    )
