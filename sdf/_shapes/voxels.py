"""Fields stored on a grid, for shapes that are learned or measured."""

import dataclasses

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, choice, corners, count, leaf
from arraygfx._base.registry import stored_as
from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.grids import (
    SUPPORT,
    Resolution,
    interpolated,
    node_counts,
    node_points,
    refined,
)
from arraygfx._core.vectors import Scalar, Vector, length
from arraygfx.sdf._shapes.booleans import union
from arraygfx.sdf._shapes.eikonal import redistanced
from arraygfx.sdf._shapes.primitives import centered_box
from arraygfx.sdf._shapes.shape import Boxes, Sample, Shape, parameter


@stored_as("sdf.voxels")
class Voxels(Shape):
    """A field known at the nodes of a grid. `voxels` makes one."""

    values: Float[Array, "... x y z"] = parameter(3)
    # Where the grid is, not a parameter of the field, so a fit must not move it.
    box: Float[Array, "... 2 3"] = parameter(2)
    interpolation: str = eqx.field(static=True, default="linear")

    def __check_init__(self) -> None:
        choice(self.interpolation, "interpolation", SUPPORT)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        low, high = lax.stop_gradient(self.box)
        # Not `clip`, which would halve the gradient on the box's faces.
        nearest = jnp.where(point < low, low, jnp.where(point > high, high, point))
        value = interpolated(self.values, (nearest - low) / (high - low), self.interpolation)
        beyond = jnp.maximum(low - point, point - high).max()
        # The path to the box and the path on to the surface make at least a right angle.
        legs = jnp.append(point - nearest, jnp.maximum(value, 0))
        return Sample(jnp.where(beyond > 0, length(legs), jnp.maximum(value, beyond)))

    def _boxes(self, level: Scalar) -> Boxes:
        return lax.stop_gradient(self.box) + centered_box(level)

    def refine(self, resolution: Resolution | None = None) -> "Voxels":
        """The same field on a finer grid in the same box. Use it between the stages of a fit.

        Args:
            resolution: how many values along each axis: one int or three. By default each cell is
                cut in two each way, which leaves a linear field exactly as it was.
        """
        values = refined(self.values, self.values.ndim - 3, resolution, self.interpolation)
        return dataclasses.replace(self, values=values)

    def redistance(self, *, band: int | None = None) -> "Voxels":
        """The same surface, with each value its distance from it. Use it after a step of a fit.

        The surface stays to a small part of a cell, and distances are right to within a cell.

        Args:
            band: level off this many cells from the surface, which takes less time.
        """
        band = None if band is None else count(band, "band")
        return dataclasses.replace(self, values=_redistance(self.values, self.box, band))


@bounded_jit
def _redistance(values: Array, box: Array, band: int | None) -> Array:
    def one(values: Array, box: Array) -> Array:
        return redistanced(values, (box[1] - box[0]) / (np.array(values.shape) - 1), band)

    box = jnp.broadcast_to(lax.stop_gradient(box), (*values.shape[:-3], 2, 3))
    return jnp.vectorize(one, signature="(x,y,z),(2,3)->(x,y,z)")(values, box)


def voxels(
    values: Numbers | Shape,
    bounds: Numbers = ((-1, -1, -1), (1, 1, 1)),
    *,
    interpolation: str = "linear",
    resolution: Resolution | None = None,
) -> Voxels:
    """A shape from signed distances `values[x, y, z]` on a grid, cut off at `bounds`.

    Args:
        values: distances in world units, or a shape to take them from. Leading axes are many grids.
        bounds: the lowest and highest corner, which are where the first and last values lie.
        interpolation: `"linear"` passes through the values, and shows facets. `"cubic"` is a
            B-spline: it has smooth normals, and rounds off detail of a cell's size.
        resolution: for a shape, how many values to take along each axis: one int or three.
    """
    support = SUPPORT[choice(interpolation, "interpolation", SUPPORT)]
    box = corners(bounds, "bounds")
    if isinstance(values, Shape):
        values = union(values)(node_points(box, node_counts(resolution, interpolation)))
    elif resolution is not None:
        raise ValueError("resolution is for sampling a shape, but values is an array")
    values = leaf(values, "values")
    if values.ndim < 3 or min(values.shape[-3:]) < support:
        raise ValueError(
            f"values must have three axes of at least {support} for {interpolation} "
            f"interpolation, got shape {values.shape}"
        )
    return Voxels(values, jnp.asarray(box), interpolation)
