"""A shape as NumPy functions of points, with both points and distances in a lattice's cells."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Float

from arraygfx._jax.staging import array_spec
from arraygfx.sdf._meshes.lattice import Corners, Lattice, Positions, differences
from arraygfx.sdf._queries import on_host, paint_at
from arraygfx.sdf._shapes.booleans import union
from arraygfx.sdf._shapes.paint import Paint
from arraygfx.sdf._shapes.primitives import Custom
from arraygfx.sdf._shapes.shape import Shape, distance, gradient_at

Values = Float[np.ndarray, "*points"]
Points = Float[np.ndarray, "*points 3"]


class CellField:
    """What is in both `shape` and `region`. The lattice's border is always outside."""

    def __init__(self, shape: Shape, region: Corners, lattice: Lattice) -> None:
        self.shape, self.lattice = union(shape), lattice
        in_cells = (region - lattice.low) / lattice.cell
        self._box = np.clip(in_cells, 0.5, np.subtract(lattice.nodes, 1.5))
        self._distance = on_host(distance, self.shape)

    def __call__(self, points: Points) -> Values:
        distances = self._at(self._distance, points) / np.float64(self.lattice.cell)
        if np.isnan(distances).any():
            where = self.lattice.at(points[np.isnan(distances)][0]).round(6).tolist()
            raise ValueError(f"shape's field is NaN at {where}, so it has no mesh")
        return functools.reduce(np.maximum, self._beyond(points), distances)

    def linearized(self, points: Positions) -> tuple[Values, Positions]:
        """The values and gradients. A gradient that is not finite is 0."""
        values = self(points)
        gradients = self._gradient(points) if self._gradient else differences(self, points, values)
        for side, beyond in zip(
            np.vstack([-np.eye(3), np.eye(3)]), self._beyond(points), strict=True
        ):
            gradients[beyond == values] = side
        return values, np.nan_to_num(gradients, posinf=0, neginf=0)

    @functools.cached_property
    def is_painted(self) -> bool:
        nodes = jax.tree.leaves(self.shape, is_leaf=lambda node: isinstance(node, Paint))
        return any(isinstance(node, Paint) for node in nodes)

    def colors(self, points: Points) -> Float[np.ndarray, "*points 4"]:
        return np.nan_to_num(self._at(self._paint, points, 4))

    def _beyond(self, points: Points) -> list[Values]:
        low, high = self._box
        return [low[i] - points[..., i] for i in range(3)] + [
            points[..., i] - high[i] for i in range(3)
        ]

    def _at(self, function: Callable[..., np.ndarray], points: Points, *axes: int) -> np.ndarray:
        if not points.size:
            return np.zeros(points.shape[:-1] + axes)
        return function(self.lattice.at(points.reshape(-1, 3))).reshape(points.shape[:-1] + axes)

    @functools.cached_property
    def _gradient(self) -> Callable[[Positions], Positions] | None:
        if not _is_differentiable(self.shape):
            return None
        function = on_host(gradient_at, self.shape)
        return lambda points: self._at(function, points, 3).astype(float)

    @functools.cached_property
    def _paint(self) -> Callable[..., np.ndarray]:
        return on_host(paint_at, self.shape, painted=True)


def _is_differentiable(shape: Shape) -> bool:
    """A user's function is not, if it calls back to Python or has a `while_loop`."""
    nodes = jax.tree.leaves(shape, is_leaf=lambda node: isinstance(node, Custom))
    try:
        for node in nodes:
            if isinstance(node, Custom):
                jax.eval_shape(functools.partial(gradient_at, node), array_spec(3))
    except (ValueError, NotImplementedError):
        return False
    return True
