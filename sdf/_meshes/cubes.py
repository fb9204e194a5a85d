"""Marching cubes' topology: in each cell, the rings that join the edges which the surface crosses.

On each side of a cell, segments join the crossed edges in pairs. Both cells that share the side
draw the same segments, in opposite directions, so the rings make a closed, manifold surface.
"""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from arraygfx.sdf._meshes.lattice import Faces, Ints, Nodes, Positions, in_chunks

CORNERS = np.argwhere(np.ones((2, 2, 2)))
# A corner's index is the sum of these, for the axes along which it is high.
_STRIDES = (4, 2, 1)


def _side(axis: int, is_high: bool) -> list[int]:
    """Its corners, counterclockwise from outside the cell."""
    across, up = _STRIDES[(axis + 1) % 3], _STRIDES[(axis + 2) % 3]
    corners = [is_high * _STRIDES[axis] + x for x in (0, across, across + up, up)]
    return corners if is_high else corners[::-1]


_SIDES = [_side(axis, is_high) for axis in range(3) for is_high in (False, True)]


class Rings(NamedTuple):
    """Polygons with the same number of corners, which go counterclockwise from outside."""

    corners: Int[np.ndarray, "rings size"]  # indices of crossed edges
    # It crosses a side twice. A diagonal could then lie in that side, and be a neighbour's too.
    needs_center: Bool[np.ndarray, " rings"]


class Contour(NamedTuple):
    inner: Nodes  # for each crossed edge, its end that is inside
    outer: Nodes
    rings: list[Rings]


def contour(
    cells: Nodes, cases: np.ndarray, is_inside: Callable[[Positions], np.ndarray]
) -> Contour:
    """The surface through `cells`, each with a bit of `cases` set for each corner that is inside.

    Where a side's corners alternate in sign, `is_inside` at its centre says which two are joined.
    """
    cell, axis = np.nonzero(((cases[:, None] >> np.array(_STRIDES, np.uint8)) ^ cases[:, None]) & 1)
    keys = _keys(cells)[cell] + axis
    order = np.argsort(keys)
    cell, axis, keys = cell[order], axis[order], keys[order]
    step, is_rising = np.eye(3, dtype=cells.dtype)[axis], cases[cell, None] & 1
    inner, outer = cells[cell] + step * (1 - is_rising), cells[cell] + step * is_rising

    kinds = cases + 256 * _joined_sides(cells, cases, is_inside)
    order = np.argsort(kinds, kind="stable")
    kinds, starts = np.unique(kinds[order], return_index=True)
    by_size: dict[int, list[Rings]] = {}
    for kind, first in zip(kinds, np.split(_keys(cells)[order], starts[1:]), strict=True):
        for edges, needs_center in _rings(int(kind)):
            corners = np.searchsorted(keys, first + edges[:, None]).T.astype(np.int32)
            found = Rings(corners, np.full(len(first), needs_center))
            by_size.setdefault(len(edges), []).append(found)
    rings = [Rings(*map(np.concatenate, zip(*some, strict=True))) for some in by_size.values()]
    return Contour(inner, outer, rings)


def at_corner(grid: np.ndarray, corner: Ints) -> np.ndarray:
    """A view of the values at one of the `CORNERS` of every cell."""
    return grid[*(slice(i, i - 1 or None) for i in corner)]


def cases_of(signs: Iterable[np.ndarray]) -> np.ndarray:
    """A byte for each cell, from bytes that are 1 where each of its `CORNERS` in turn is inside."""
    return functools.reduce(np.bitwise_or, (sign << bit for bit, sign in enumerate(signs)))


def fans(corners: Int[np.ndarray, "rings size"]) -> Faces:
    """Each ring as triangles about its first corner."""
    spokes = np.broadcast_arrays(corners[:, :1], corners[:, 1:-1], corners[:, 2:])
    return np.stack(spokes, axis=-1).reshape(-1, 3)


def _keys(nodes: Nodes) -> Ints:
    """A number for each node, to which an axis can be added, to name an edge."""
    return nodes.astype(np.int64) @ (1 << 34, 1 << 18, 1 << 2)


def _joined_sides(cells: Nodes, cases: np.ndarray, is_inside: Callable[..., np.ndarray]) -> Ints:
    """A bit for each side whose two inside corners are opposite, and joined through its centre."""
    a, b, c, d = (np.arange(256)[:, None] >> np.transpose(_SIDES)[:, None]) & 1
    cell, side = np.nonzero(((a == c) & (b == d) & (a != b))[cases])
    # Each centre is asked about once, so that both its cells get the same answer.
    centers, same = np.unique(cells[cell] + CORNERS[_SIDES].mean(1)[side], False, True, axis=0)
    is_joined = in_chunks(is_inside, centers)[same.ravel()]
    return np.bincount(cell, is_joined << side, len(cells)).astype(np.int16)


@functools.cache
def _rings(kind: int) -> list[tuple[Ints, bool]]:
    """For a case and its joined sides, each ring's keys from the cell's, and `needs_center`."""
    following, sides = {}, {}
    for number, corners in enumerate(_SIDES):
        pairs = zip(corners, corners[1:] + corners[:1], strict=True)
        crossed = [(a, b) for a, b in pairs if (kind >> a ^ kind >> b) & 1]
        way = -1 if kind >> (8 + number) & 1 else 1
        for i, (a, b) in enumerate(crossed):
            if kind >> b & 1:  # a segment runs from where the side's border enters the solid
                edge = frozenset((a, b))
                following[edge], sides[edge] = frozenset(crossed[(i + way) % len(crossed)]), number
    rings = []
    while following:
        ring = [next(iter(following))]
        while (edge := following.pop(ring[-1])) != ring[0]:
            ring.append(edge)
        axes = [_STRIDES.index(max(edge) - min(edge)) for edge in ring]
        keys = _keys(CORNERS[[min(edge) for edge in ring]]) + axes
        rings.append((keys, len({sides[edge] for edge in ring}) < len(ring)))
    return rings
