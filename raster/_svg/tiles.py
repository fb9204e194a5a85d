"""Copies of a pattern's tile, which add up to leave no seam.

In a pixel that two tiles share, each paints its own part, and the parts are added. That is exact
for one shape. Several shapes would first be painted over each other as if each covered the pixel
thinly, so each shape that reaches the tile's sides is added up across all tiles before the next.
"""

import itertools
from typing import Any

import numpy as np

from arraygfx._base.arguments import is_traced
from arraygfx._core.nodes import replace_unchecked
from arraygfx.raster._pictures.picture import Group, Picture, Transformed, group
from arraygfx.raster._svg.bounds import bounds_of, moved, sides_met
from arraygfx.raster._svg.limits import Cost
from arraygfx.raster._svg.parts import Fragment
from arraygfx.raster._svg.values import IDENTITY, Matrix3, Rect

# In pixels. An edge this near to a pixel's side leaves no seam that 8 bits could show.
_ALIGNED = 1e-3


def is_aligned(to_pixels: Matrix3, tile: Rect) -> bool:
    """Whether the sides of all tiles lie between pixels."""
    steps = to_pixels[:2] * (*tile[2:], 1)
    is_upright = np.count_nonzero(steps[:, :2].round()) == 2
    return bool(is_upright and np.abs(steps - steps.round()).max() < _ALIGNED)


def tiled(content: Fragment, tile: Rect, matrices: np.ndarray, to_pixels: Matrix3) -> Fragment:
    """A copy for each matrix, for a disjoint group. `to_pixels` is from the first tile's units."""
    pixel = 1 / np.linalg.svd(to_pixels[:2, :2], compute_uv=False)[-1].clip(1e-9)
    tiling = _Tiling(tile, matrices, float(pixel))
    assert content.picture
    if is_aligned(to_pixels, tile) or not tiling.is_layered(content.picture, IDENTITY):
        return content.cropped(tile, tiling.pixel).copied(matrices)
    cost = Cost.of(content.cost, copies=len(matrices), deeper=3)
    # On a layer of their own, so that the disjoint group does not add them to each other.
    return Fragment(group(tiling.in_turn(content.picture, IDENTITY), opacity=1), cost=cost)


def _parts(node: Any, matrix: Matrix3) -> tuple[Any, Matrix3, tuple[Picture, ...]]:
    """What is under a picture's transforms, their product, and the parts that it paints in turn."""
    while isinstance(node, Transformed) and not node.by.batch_shape:
        node, matrix = node.picture, matrix @ np.vstack([node.by.matrix(), (0, 0, 1)])
    return node, matrix, node.pictures if isinstance(node, Group) and not node._is_layer else ()


def has_blend(node: Picture) -> bool:
    return getattr(node, "blend", "over") != "over" or any(map(has_blend, node._children))


class _Tiling:
    def __init__(self, tile: Rect, matrices: np.ndarray, pixel: float) -> None:
        self.tile, self.matrices, self.pixel = tile, matrices, pixel

    def sides(self, node: Picture, matrix: Matrix3) -> tuple[np.ndarray, np.ndarray]:
        return sides_met(moved(bounds_of(node), matrix), self.tile)

    def is_layered(self, node: Picture, matrix: Matrix3) -> bool:
        """Whether it has several shapes, of which one ends at a side of the tile."""
        if is_traced(node) or has_blend(node):
            return False
        pending, shapes, is_flush = [(node, matrix)], 0, False
        while pending and not (is_flush and shapes > 1):
            inner, to_tile, parts = _parts(*pending.pop())
            pending += [(part, to_tile) for part in reversed(parts)]
            if not parts:
                shapes += 1
                is_flush = is_flush or bool(self.sides(inner, to_tile)[0].any())
        return is_flush and shapes > 1

    def in_turn(self, node: Picture, matrix: Matrix3) -> Picture:
        node, matrix, parts = _parts(node, matrix)
        if not parts:
            return self.added(node, matrix)
        pictures: list[Picture] = []
        for is_outer, run in itertools.groupby(parts, lambda x: np.any(self.sides(x, matrix))):
            if is_outer:
                pictures += [self.in_turn(part, matrix) for part in run]
            else:
                pictures.append(self.placed(group(*run), matrix).copied(self.matrices).picture)
        return replace_unchecked(node, pictures=tuple(pictures))

    def placed(self, node: Picture, matrix: Matrix3) -> Any:
        return Fragment(node, cost=Cost(1)).moved(matrix)

    def added(self, node: Picture, matrix: Matrix3) -> Picture:
        copies = self.placed(node, matrix).cropped(self.tile, self.pixel).copied(self.matrices)
        return copies.grouped(disjoint=True).picture
