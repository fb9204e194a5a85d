"""A grid of cubic cells, between a field and its triangles. All NumPy, since sizes vary."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from arraygfx._base.arguments import count
from arraygfx._base.extras import optional

Points = Float[np.ndarray, "points 3"]
Box = Float[np.ndarray, "2 3"]
Values = Float[np.ndarray, "x y z"]

# A cube of this side is 512 MiB of float32.
MAX_RESOLUTION = 512
# Points are made this many at a time, so that only their values fill memory.
_CHUNK = 1 << 15


class Triangles(NamedTuple):
    """A mesh. Seen from outside, each face's corners go counterclockwise."""

    vertices: Float[np.ndarray, "vertices 3"]
    faces: Int[np.ndarray, "faces 3"]


def mesh_package(module: str) -> Any:
    return optional(module, feature="a mesh", install='"arraygfx[mesh]"')


def check_indices(faces: np.ndarray, vertices: Points) -> None:
    if (wrong := faces[(faces < 0) | (faces >= len(vertices))]).size:
        raise ValueError(f"faces must index the {len(vertices)} vertices from 0, got {wrong[0]}")


def in_chunks(function: Callable[[Points], Any], points: Points) -> Float[np.ndarray, " points"]:
    """`function` at each point. It gets as many at a time as from `Lattice.sampled`."""
    values = np.empty(len(points))
    for start in range(0, len(points), _CHUNK):
        chunk = points[np.minimum(np.arange(start, start + _CHUNK), len(points) - 1)]
        values[start : start + _CHUNK] = function(chunk)[: len(points) - start]
    return values


def checked_resolution(resolution: int) -> int:
    if count(resolution, "resolution", least=2) > MAX_RESOLUTION:
        raise ValueError(f"resolution must be at most {MAX_RESOLUTION}, got {resolution}")
    return int(resolution)


class Lattice(NamedTuple):
    low: Float[np.ndarray, "3"]
    cell: float
    nodes: tuple[int, ...]

    @staticmethod
    def around(box: Box, resolution: int, margin: float) -> "Lattice":
        """`resolution` cells along the longest side of `box`, and `margin` or more all round."""
        sides = box[1] - box[0]
        cells = np.ceil(sides / sides.max() * resolution + 2 * margin).astype(int)
        cell = float(sides.max() / resolution)
        return Lattice(box[0] - margin * cell, cell, tuple((cells + 1).tolist()))

    @property
    def box(self) -> Box:
        return self.at(np.array([(1, 1, 1), self.nodes]) - 1)

    def at(self, indices: np.ndarray) -> Points:
        return self.low + self.cell * indices

    def sampled(self, function: Callable[[Points], Any]) -> Values:
        """`function` at each node. It always gets as many points, so it compiles once."""
        values = np.empty(math.prod(self.nodes), np.float32)
        for start in range(0, len(values), _CHUNK):
            flat = np.minimum(np.arange(start, start + _CHUNK), len(values) - 1)
            points = self.at(np.stack(np.unravel_index(flat, self.nodes), axis=-1))
            values[start : start + _CHUNK] = function(points)[: len(values) - start]
        return values.reshape(self.nodes)

    def contour(self, values: Values) -> Triangles:
        """The surface between the values below 0 and those above. None may be 0 itself."""
        # Not Lewiner's method, which leaves holes where values tie, as a symmetric shape's do.
        cubes = mesh_package("skimage.measure").marching_cubes
        indices, faces, *_ = cubes(values, 0, method="lorensen")
        return Triangles(self.at(indices.astype(float)), faces.astype(np.int64))
