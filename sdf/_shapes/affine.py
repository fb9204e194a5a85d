"""A shape under any affine map: a linear one, and then a translation."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, floats, is_traced, leaf
from arraygfx._base.registry import stored_as
from arraygfx._core.nodes import unchecked
from arraygfx._core.transform import inverse_in_space
from arraygfx._core.vectors import Scalar, Vector, dot, largest_component
from arraygfx.sdf._shapes.chain import wrapped
from arraygfx.sdf._shapes.distances import MIN_LENGTH
from arraygfx.sdf._shapes.operators import Gain, Rotate, Stretch, mapped_boxes, translate
from arraygfx.sdf._shapes.shape import (
    Boxes,
    Distortion,
    Operator,
    Sample,
    Shape,
    parameter,
    shape_method,
)


@stored_as("sdf.linear_map")
class LinearMap(Operator):
    matrix: Float[Array, "... 3 3"] = parameter(2)

    @property
    def _inverse(self) -> tuple[Float[Array, "3 3"], Scalar]:
        """The inverse, and a lower bound on what the map scales any length by.

        The bound is Gershgorin's. It is exact for a rotation, with or without a stretch after it.
        """
        inverse = inverse_in_space(self.matrix)
        gram = dot(inverse.T[:, None], inverse.T[None])
        row_sum = largest_component(dot(jnp.abs(gram), jnp.ones((1, 3))))
        return inverse, 1 / jnp.sqrt(row_sum + MIN_LENGTH**2)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        inverse, gain = self._inverse
        distance, surface = self.shape._sample(dot(inverse, point[None]), painted)
        return Sample(distance * gain, surface)

    def _boxes(self, level: Scalar) -> Boxes:
        return mapped_boxes(self.shape._boxes(level / self._inverse[1]), self.matrix)

    def _distorted(self, of_parts: Distortion) -> Distortion:
        if not isinstance(self.matrix, np.ndarray | Array) or is_traced(self.matrix):
            return of_parts
        return of_parts.stretched(np.linalg.svd(np.nan_to_num(self.matrix), compute_uv=False))

    def _decomposed(self) -> Shape:
        """The same field from a rotation, a stretch and a rotation. The matrix must be known."""
        left, factors, right = np.linalg.svd(np.asarray(self.matrix, float))
        signs = [np.linalg.det(x)[..., None] for x in (left, right)]  # -1 for a reflection
        row_sums = np.abs(left / factors[..., None, :] ** 2 @ left.mT).sum(-1)
        gain = row_sums.max(-1) ** -0.5 / factors.min(-1)
        inner = _rotated(self.shape, right * signs[1][..., None])
        stretched = unchecked(Stretch, inner, factors * signs[0] * signs[1])
        return unchecked(Gain, _rotated(stretched, left * signs[0][..., None]), np.asarray(gain))


def _rotated(shape: Shape, matrix: np.ndarray) -> Shape:
    axis = np.linalg.svd(matrix - np.eye(3))[2][..., 2, :]  # the direction that it leaves alone
    sine = ((matrix - matrix.mT)[..., [2, 0, 1], [1, 2, 0]] * axis).sum(-1)
    return unchecked(Rotate, shape, np.asarray(np.arctan2(sine, np.linalg.trace(matrix) - 1)), axis)


@shape_method
def transform(shape: Shape, matrix: Numbers) -> Shape:
    entries = floats(matrix, "matrix")
    if entries.shape[-2:] not in ((3, 3), (3, 4), (4, 4)):
        raise ValueError(f"matrix must be 3 x 3, 3 x 4 or 4 x 4, got shape {entries.shape}")
    linear = entries[..., :3, :3]
    if not is_traced(entries):
        if not np.allclose(entries[..., 3:, :], np.eye(4)[3, : entries.shape[-1]], atol=1e-6):
            raise ValueError(
                "a 4 x 4 matrix must have a last row of (0, 0, 0, 1): is it transposed?"
            )
        if not np.isfinite(entries).all() or not np.linalg.det(linear.astype(float)).all():
            raise ValueError("matrix must be finite and invertible")
    moved = wrapped(LinearMap, shape, "matrix", leaf(linear, "matrix"), rank=2)
    return moved if entries.shape[-1] == 3 else translate(moved, entries[..., :3, 3])
