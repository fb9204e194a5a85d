"""The linked bytecode, and the arithmetic of one row."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from arraygfx._core.vectors import Scalar, Vector, dot
from arraygfx._jax.loops import iota
from arraygfx.sdf._shapes.booleans import Fillet, minimum
from arraygfx.sdf._shapes.shape import Boxes, Sample
from arraygfx.sdf._shapes.surface import term
from arraygfx.sdf._table.columns import POINT, WIDTH, split_columns
from arraygfx.sdf._table.externals import Externals
from arraygfx.sdf._table.kinds import Operation, Params


class Rows(NamedTuple):
    # An opcode, then registers: destination, accumulator, point (x; y and z follow), two operands.
    wiring: Int[Array, "rows 6"]
    numbers: Float[Array, "rows columns"]  # the fields of a `Row`, concatenated
    surfaces: Float[Array, "rows channels"]
    # Culling boxes: two corners, outside which a row cannot affect the surface; and the distance
    # that they must grow by for each unit of the field around that surface.
    boxes: Float[Array, "blocks 7 block"]
    bounds: Boxes
    used: Int[Array, ""]  # rows before the padding
    poison: Scalar  # NaN if any number of the shape is, and otherwise 0
    remainders: Float[Array, "rows 3"]  # the rounding error in each row's centre
    externals: Externals = Externals()

    @property
    def primitives(self) -> Boxes:
        """Each primitive's box, and infinities for every other row."""
        boxes = self.boxes[:, :6].mT.reshape(-1, 2, 3)
        is_one = (self.numbers[:, _IS_LEAF] > 0) & (iota(len(boxes)) < self.used)
        return lax.stop_gradient(jnp.where(is_one[:, None, None], boxes, jnp.inf))

    def from_anchor(self, anchor: Vector) -> "Rows":
        """Translated by `-anchor`. Rows inside a twist or a repetition are relative to it."""
        is_outermost = self.wiring[:, 3:4] == POINT
        before, centers, after = jnp.split(self.numbers, [_CENTER, _CENTER + 3], axis=1)
        centers = centers - jnp.where(is_outermost, anchor[None], 0) + self.remainders
        return self._replace(
            numbers=jnp.concatenate([before, centers, after], axis=1),
            boxes=self.boxes - jnp.append(jnp.tile(anchor, 2), 0)[None, :, None],
            bounds=self.bounds - anchor[None, None],
        )


class Row(NamedTuple):
    matrix: Float[Array, "3 3"]  # into the row's local axes
    center: Vector
    gain: Scalar
    offset: Scalar
    params: Params  # of its kind's formula
    fillet: Fillet
    # Signs that make a minimum into a union, an intersection or a difference.
    outer: Scalar
    inner: Scalar
    axis: Scalar  # which coordinate a move computes
    is_leaf: Scalar  # whether it has a surface of its own
    borrows: Float[Array, "2"]  # whether the accumulator, or the value, takes the other's surface
    share: Scalar  # of the second operand's surface, in a morph

    @staticmethod
    def of(numbers: Float[Array, " columns"]) -> "Row":
        return jax.tree.unflatten(_TREE, split_columns(_COLUMNS, numbers).values())

    def local(self, point: Vector) -> Vector:
        return dot(self.matrix, (point - self.center)[None])

    def value(self, operation: Operation, local: Vector, *operands: Scalar) -> Scalar:
        return operation(self.params, self.axis, local, *operands)

    def joined(self, held: Scalar, value: Scalar) -> tuple[Scalar, Scalar]:
        """Combines `value` with the accumulator. Also gives its weight in the blended surface."""
        value = self.gain * value - self.offset
        a = Sample(self.outer * held, {"opacity": jnp.zeros_like(held)})
        b = Sample(self.inner * value, {"opacity": jnp.ones_like(held)})
        distance, share = minimum(a, b, self.fillet)
        return self.outer * distance, term(share, "opacity")

    def painted(self, own: Array, share: Scalar, held: Array, first: Array, second: Array) -> Array:
        """The register's new surface, from the row's `own` or its operands'."""
        new = jnp.where(self.is_leaf > 0, own, first + self.share * (second - first))
        share = jnp.where(self.borrows[0] > 0, 1, jnp.where(self.borrows[1] > 0, 0, share))
        return (1 - share) * held + share * new


_SHAPES = (3, 3), (3,), (), (), (WIDTH,), *[()] * 8, (2,), ()
_COLUMNS = {str(i): np.zeros(shape) for i, shape in enumerate(_SHAPES)}
_CENTER = math.prod(_SHAPES[0])  # the column where `center` starts
_IS_LEAF = sum(map(math.prod, _SHAPES[:-3]))
FIRST_PARAM = sum(map(math.prod, _SHAPES[:4]))  # the column where `params` start
_TREE = jax.tree.structure(Row._make([*range(5), Fillet._make(range(4)), *range(6)]))
