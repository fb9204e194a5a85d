"""Finds the cells that a surface crosses, by sampling only near it.

The lattice is cut into blocks of 4 x 4 x 4 nodes, and a block's signs are the bits of one word.
An octree finds the blocks near the surface, and gives every other block one sign. Each node has
one sign however wrong the field's distances are, so the surface between them is always closed.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, UInt8

from arraygfx.sdf._meshes.cubes import CORNERS, at_corner, cases_of
from arraygfx.sdf._meshes.lattice import Nodes, in_chunks
from arraygfx.sdf._meshes.thin_walls import is_beside

Field = Callable[[np.ndarray], np.ndarray]

_SIDE = 4
_IN_BLOCK = np.argwhere(np.ones((_SIDE,) * 3))
_WORD = np.dtype("<u8")
_ALL_INSIDE = ~_WORD.type(0)
_BLOCKS_AT_ONCE = 1 << 10
# The octree's top level has at most this many boxes along a side, and all are sampled.
_TOP = 24
# A field may overstate distances by this factor, beyond what its slope shows, and lose no part.
_SLACK = 1.25


class Band(NamedTuple):
    cells: Nodes  # the lowest node of each cell that has both signs
    cases: UInt8[np.ndarray, " cells"]  # a bit for each of its `CORNERS` that is inside
    beside: Nodes  # the nodes outside that are within about a cell of the surface


def narrow_band(field: Field, nodes: tuple[int, ...], inside_below: float) -> Band:
    """`field` is in cells, and above 0 on the lattice's border and beyond."""
    is_wanted, is_inside = _octree(field, nodes)
    words = np.where(is_inside, _ALL_INSIDE, _WORD.type(0))
    is_sampled, beside = np.zeros_like(is_wanted), [np.zeros((0, 3), np.int16)]
    # Two blocks of opposite signs have a surface between them, whatever their distances say.
    for axis in range(3):
        signs, wanted = np.moveaxis(is_inside, axis, 0), np.moveaxis(is_wanted, axis, 0)
        wanted[1:] |= signs[1:] != signs[:-1]

    def sample(blocks: Nodes) -> tuple[np.ndarray, Nodes]:
        points = _SIDE * blocks[:, None] + _IN_BLOCK
        values = field(points)
        bits = np.packbits(values < inside_below, axis=1, bitorder="little")
        return bits.view(_WORD)[:, 0], points[is_beside(values)].astype(np.int16)

    blocks = np.argwhere(is_wanted)
    while len(blocks):
        found, near = in_chunks(sample, blocks, size=_BLOCKS_AT_ONCE, stage="sampling")
        words[*blocks.T], is_sampled[*blocks.T] = found, True
        beside.append(near)
        blocks = _continuations(blocks, words, is_sampled)
    return Band(*_crossed_cells(words), np.concatenate(beside))


def may_hold_surface(values: Float[np.ndarray, "... x y z"], spacing: float) -> np.ndarray:
    """Whether the surface may cross the cube about each sample, in a grid of that `spacing`.

    A field's slope should be at most 1. Where neighbours show that it is more, that is used.
    """
    values, squares = np.clip(values, -1e15, 1e15) / spacing, np.zeros(values.shape)
    for axis in (-3, -2, -1):
        rises = np.moveaxis(np.diff(values, axis=axis) ** 2, axis, 0)
        rises = np.concatenate([rises[:1], rises, rises[-1:]])
        squares += np.moveaxis(np.maximum(rises[1:], rises[:-1]), 0, axis)
    return np.abs(values) <= np.sqrt(3) / 2 * np.sqrt(np.maximum(squares, 1))


def _octree(field: Field, nodes: tuple[int, ...]) -> tuple[Bool[np.ndarray, "x y z"], ...]:
    """Which blocks are near the surface; and which are inside at their centre, or their box's."""
    size = 2 * _SIDE
    while max(nodes) > _TOP * size:
        size *= 2
    # A box to spare, since cells reach into the next block.
    is_near = np.ones(np.array(nodes) // size + 2, bool)
    is_inside = np.zeros_like(is_near)
    while size > _SIDE:
        size //= 2
        children = 2 * np.argwhere(is_near)[:, None] + CORNERS
        values = in_chunks(field, size * children + (size - 1) / 2, size=1 << 13, stage="searching")
        is_inside = is_inside.repeat(2, 0).repeat(2, 1).repeat(2, 2)
        is_near, where = np.zeros_like(is_inside), tuple(children.reshape(-1, 3).T)
        is_inside[where] = values.ravel() < 0
        is_near[where] = may_hold_surface(values.reshape(-1, 2, 2, 2), _SLACK * size).ravel()
    return is_near, is_inside


def _continuations(blocks: Nodes, words: np.ndarray, is_sampled: np.ndarray) -> Nodes:
    """The unsampled neighbours that the surface runs on into. A true distance leaves none."""
    found, own = [], words[*blocks.T]
    for axis, (layer, step) in itertools.product(range(3), [(0, -1), (_SIDE - 1, 1)]):
        side = np.packbits(_IN_BLOCK[:, axis] == layer, bitorder="little").view(_WORD)
        others = np.clip(blocks + step * np.eye(3, dtype=int)[axis], 0, np.array(words.shape) - 1)
        found.append(others[~is_sampled[*others.T] & ((own ^ words[*others.T]) & side != 0)])
    return np.unique(np.concatenate(found), axis=0)


def _crossed_cells(words: np.ndarray) -> tuple[Nodes, np.ndarray]:
    # A block's cells reach into the next block along each axis.
    own, *others = (at_corner(words, corner) for corner in CORNERS)
    is_mixed = (own != 0) & (own != _ALL_INSIDE)
    for other in others:
        is_mixed |= other != own
    nodes = _IN_BLOCK[:, None] + CORNERS
    places = (nodes // _SIDE @ (4, 2, 1)) * _SIDE**3 + nodes % _SIDE @ _SIDE ** np.arange(3)[::-1]

    def some(blocks: Nodes) -> tuple[Nodes, np.ndarray]:
        around = np.ascontiguousarray(words[*np.moveaxis(blocks[:, None] + CORNERS, -1, 0)])
        bits = np.unpackbits(around.view(np.uint8), axis=1, bitorder="little")
        cases = cases_of(bits[:, corner] for corner in places.T.astype(int))
        block, cell = np.nonzero((cases != 0) & (cases != 255))
        return (_SIDE * blocks[block] + _IN_BLOCK[cell]).astype(np.int16), cases[block, cell]

    return in_chunks(some, np.argwhere(is_mixed), size=_BLOCKS_AT_ONCE, stage="finding cells")
