"""What elements draw, with their extents and costs."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from arraygfx._base.arguments import leaf
from arraygfx._core.transform import Affine
from arraygfx.raster._pictures.picture import Picture, Transformed, group
from arraygfx.raster._pictures.shapes import rect
from arraygfx.raster._svg.limits import Cost
from arraygfx.raster._svg.values import IDENTITY, Box, Matrix, is_usable

# Points whose box, once they are mapped by a matrix, is that of some geometry.
Extent = Callable[[Matrix], np.ndarray]


def _nowhere(matrix: Matrix) -> np.ndarray:
    return np.zeros((0, 2))


def _transformed(picture: Picture | None, matrix: Matrix) -> Picture | None:
    # Not by its method: to bind one, Equinox walks the whole picture.
    return picture and Transformed(picture, Affine(leaf(matrix[..., :2, :], "transform")))


class Part(NamedTuple):
    picture: Picture | None = None
    extent: Extent = _nowhere  # strokes do not count, and what is unpainted does
    cost: Cost = Cost()

    def box(self) -> Box | None:
        points = self.extent(IDENTITY)
        return (*points.min(0).tolist(), *np.ptp(points, axis=0).tolist()) if len(points) else None

    def area_box(self) -> Box | None:
        """Its box, if that can serve as a unit."""
        box = self.box()
        return box if box and box[2] > 0 and box[3] > 0 else None

    def hidden(self) -> "Part":
        return Part(None, self.extent)

    def moved(self, matrix: Matrix | None) -> "Part":
        if matrix is None or (matrix == IDENTITY).all():
            return self
        if not is_usable(matrix):
            return Part()
        picture = _transformed(self.picture, matrix)
        return Part(picture, lambda outer: self.extent(outer @ matrix), self.cost)

    def copied(self, matrices: np.ndarray) -> "Part":
        """A copy for each matrix. They have no extent."""
        cost = Cost.of(self.cost, copies=len(matrices))
        return Part(_transformed(self.picture, matrices), cost=cost)

    def grouped(self, *uses: "Part", **options: Any) -> "Part":
        """With `group`'s options, which draw the parts that it `uses`."""
        cost = Cost.of(self.cost, *(part.cost for part in uses), deeper=1)
        return self._replace(picture=self.picture and group(self.picture, **options), cost=cost)

    def cropped(self, box: Box, matrix: Matrix | None = None) -> "Part":
        path = rect(*box)
        return self.grouped(clip=path if matrix is None else path.transform(matrix[:2]))

    def clipped(self, by: "Part", option: str = "clip") -> "Part":
        return self.grouped(by, **{option: by.picture}) if by.picture else self.hidden()


def together(parts: Iterable[Part]) -> Part:
    """In order. The cost is checked as they come, so that too many are never made."""
    pictures, extents, cost = [], [], Cost()
    for part in parts:
        pictures += [part.picture] if part.picture else []
        extents.append(part.extent)
        cost = Cost.of(cost, part.cost)

    def extent(matrix: Matrix) -> np.ndarray:
        return np.concatenate([_nowhere(matrix), *(x(matrix) for x in extents)])

    if len(pictures) > 1:
        return Part(group(*pictures), extent, Cost.of(cost, deeper=1))
    return Part(pictures[0] if pictures else None, extent, cost)
