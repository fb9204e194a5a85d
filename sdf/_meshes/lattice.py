"""The grid of cubic cells on which fields are sampled, and what else both conversions share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8

from arraygfx._base.arguments import count
from arraygfx._base.extras import optional
from arraygfx._jax.threads import in_parallel, usable_cores
from arraygfx.sdf._meshes.progress import chunks, report

Positions = Float[np.ndarray, "points 3"]
Nodes = Int[np.ndarray, "nodes 3"]
Faces = Int[np.ndarray, "faces 3"]
Ints = Int[np.ndarray, " _"]
Corners = Float[np.ndarray, "2 3"]
Samples = Float[np.ndarray, "x y z"]
HostField = Callable[[Positions], Float[np.ndarray, " points"]]

# Rows are worked on this many at a time, so that only results fill memory.
_CHUNK = 1 << 15
# In cells: the step of a finite difference.
_STEP = 1 / 16
# In cells: far more than a crease's vertices are off it, and too little to change a texture.
_INSET = 0.2


class Triangles(NamedTuple):
    """A mesh. Seen from outside, each face's corners go counterclockwise."""

    vertices: Float[np.ndarray, "vertices 3"]
    faces: Int[np.ndarray, "faces 3"]


def mesh_package(module: str) -> Any:
    return optional(module, feature="a mesh", install='"arraygfx[mesh]"')


def in_chunks(
    function: Callable[..., Any], *arrays: Any, size: int = _CHUNK, stage: str | None = None
) -> Any:
    """`function` of some rows of `arrays` at a time, on every core, with its results joined."""

    def one(rows: slice) -> Any:
        return function(*(array[rows] for array in arrays))

    first, *rest = chunks(len(arrays[0]), size)
    parts = [one(first)]  # alone, since it may compile
    for some in chunks(len(rest), 4 * usable_cores(), stage):
        parts += in_parallel(one, rest[some])
    if stage:
        report(stage, 1)
    if isinstance(parts[0], tuple):
        return tuple(map(np.concatenate, zip(*parts, strict=True)))
    return np.concatenate(parts)


def checked_resolution(resolution: int, most: int) -> int:
    if count(resolution, "resolution", least=2) > most:
        raise ValueError(f"resolution must be at most {most}, got {resolution}")
    return int(resolution)


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    """With length 1, or 0 if they have no direction."""
    lengths = length(vectors)[..., None]
    return vectors / np.where(lengths > 0, lengths, 1)


def face_normals(corners: Float[np.ndarray, "faces 3 3"]) -> Positions:
    """Each is as long as twice its face's area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def edge_keys(a: Ints, b: Ints, count: int) -> Ints:
    """One number for the edge between each two of `count` vertices, whichever way it runs."""
    return np.minimum(a, b).astype(np.int64, copy=False) * count + np.maximum(a, b)


def color_bytes(colors: Float[np.ndarray, "points 4"]) -> UInt8[np.ndarray, "points 4"]:
    """In C order, so that each colour can be viewed as one word."""
    return np.rint(255 * colors).astype(np.uint8, order="C")


def compacted(faces: Faces, count: int) -> tuple[Ints, Faces]:
    """Those of `count` vertices that are used; and `faces` as indices into them."""
    is_used = np.zeros(count, bool)
    is_used[faces] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[faces]


def inset(corners: Float[np.ndarray, "faces 3 3"]) -> Float[np.ndarray, "faces 3 3"]:
    """Points just within each corner. On a crease, either side's normal or paint may show."""
    inwards = corners.mean(axis=1, keepdims=True) - corners
    return corners + inwards * (_INSET / np.maximum(length(inwards), 4 * _INSET))[..., None]


def differences(field: HostField, points: Positions, values: np.ndarray) -> Positions:
    """The gradient of `field`, which has `values` at `points`, by forward differences."""
    with np.errstate(invalid="ignore"):
        return np.stack([field(points + x) - values for x in _STEP * np.eye(3)], -1) / _STEP


class Lattice(NamedTuple):
    low: Float[np.ndarray, "3"]
    cell: float
    nodes: tuple[int, ...]

    @staticmethod
    def around(box: Corners, resolution: int, margin: float) -> "Lattice":
        """`resolution` cells along the longest side of `box`, and `margin` or more all round."""
        sides = box[1] - box[0]
        cells = np.ceil(sides / sides.max() * resolution + 2 * margin).astype(int)
        cell = float(sides.max() / resolution)
        return Lattice(box[0] - margin * cell, cell, tuple((cells + 1).tolist()))

    @property
    def box(self) -> Corners:
        return self.at(np.array([(1, 1, 1), self.nodes]) - 1)

    def at(self, indices: np.ndarray) -> Positions:
        return self.low + self.cell * indices


def sampled(function: HostField, nodes: tuple[int, ...], stage: str | None = None) -> Samples:
    """`function` at every node of a lattice, of points in cells."""

    def some(flat: range) -> np.ndarray:
        indices = np.unravel_index(np.arange(flat.start, flat.stop), nodes)
        return function(np.stack(indices, axis=-1).astype(float)).astype(np.float32)

    # A stage may take 100 microseconds a point, and its bar should still move.
    size = _CHUNK // 8 if stage else _CHUNK
    return in_chunks(some, range(np.prod(nodes)), size=size, stage=stage).reshape(nodes)
