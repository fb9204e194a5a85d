"""A picture's skeleton: its tree, with positions in tables in place of its arrays."""

import math
from typing import Any, NamedTuple

import numpy as np

from arraygfx._paths.contours import Contours


class TableSlice(NamedTuple):
    """Where an array lies in a table. Each member of its batch takes `stride` rows."""

    first: int
    batch_shape: tuple[int, ...] = ()
    stride: int = 1

    def of(self, batch_shape: tuple[int, ...], chosen: np.ndarray) -> Any:
        """The first row of each `chosen` member, after broadcasting to `batch_shape`."""
        if not self.batch_shape:
            return self.first
        own = np.arange(math.prod(self.batch_shape)).reshape(self.batch_shape)
        return self.first + np.broadcast_to(own, batch_shape).ravel()[chosen] * self.stride


# For some columns of the layer table, the rows that they refer to.
Columns = tuple[tuple[str, TableSlice], ...]


class StrokeSpec(NamedTuple):
    width: TableSlice
    tapers: bool  # whether it has a width for each control point
    columns: Columns
    cap: str
    join: str


class PathNode(NamedTuple):
    contours: Contours
    points: TableSlice
    columns: Columns  # of its paint
    blend: str
    style: str | StrokeSpec  # a fill rule, or a stroke
    batch_shape: tuple[int, ...]


class FillRun(NamedTuple):
    """Consecutive fills, each of one path and one colour, whose rows are consecutive too."""

    contours: tuple[Contours, ...]
    point_counts: tuple[int, ...]
    first_point: int
    first_color: int
    rule: str


class TransformNode(NamedTuple):
    matrices: TableSlice
    child: int
    batch_shape: tuple[int, ...]


class GroupNode(NamedTuple):
    children: tuple[int, ...]
    color: int | None  # None if it needs no canvas of its own
    blend: str
    clip: PathNode | None = None
    disjoint: bool = False
    order: tuple[int, ...] = ()  # if the children's layers are interleaved, the child of each

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return ()


SkeletonNode = PathNode | FillRun | TransformNode | GroupNode
# It can key a cache. The root is first, and children are indices, so that nothing recurses.
Skeleton = tuple[SkeletonNode, ...]
