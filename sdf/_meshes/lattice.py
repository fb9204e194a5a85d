"""The grid of cubic cells on which fields are sampled, and what else both conversions share."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from arraygfx._base.arguments import count
from arraygfx._base.extras import optional

Positions = Float[np.ndarray, "points 3"]
Corners = Float[np.ndarray, "2 3"]
Samples = Float[np.ndarray, "x y z"]
HostField = Callable[[Positions], Float[np.ndarray, " points"]]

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


def in_chunks(
    function: HostField, count: int, points_at: Callable[..., Positions], dtype: Any
) -> Any:
    """`function(points_at(range(count)))`, in chunks of one size, so that it compiles once."""
    values = np.empty(count, dtype)
    for start in range(0, count, _CHUNK):
        indices = np.minimum(np.arange(start, start + _CHUNK), count - 1)
        values[start : start + _CHUNK] = function(points_at(indices))[: count - start]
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

    def sampled(self, function: HostField) -> Samples:
        def nodes_at(flat: np.ndarray) -> Positions:
            return self.at(np.stack(np.unravel_index(flat, self.nodes), axis=-1))

        return in_chunks(function, math.prod(self.nodes), nodes_at, np.float32).reshape(self.nodes)

    def contour(self, values: Samples) -> Triangles:
        """The surface between the values below 0 and those above. None may be 0 itself."""
        # Not Lewiner's method, which leaves holes where values tie, as a symmetric shape's do.
        cubes = mesh_package("skimage.measure").marching_cubes
        indices, faces, *_ = cubes(values, 0, method="lorensen")
        return Triangles(self.at(indices.astype(float)), faces.astype(np.int64))
