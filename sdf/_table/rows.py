"""A table's rows, and what one row does to the registers."""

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
from arraygfx.sdf._table.columns import POINT, WIDTH, named
from arraygfx.sdf._table.guests import Guests
from arraygfx.sdf._table.kinds import Numbers, Operation


class Rows(NamedTuple):
    # An operation; the register it writes; and those of what is held, the point and two operands.
    wiring: Int[Array, "rows 6"]
    numbers: Float[Array, "rows columns"]  # of a `Row`, laid end to end
    surfaces: Float[Array, "rows channels"]
    # Two corners, outside which a row does not matter to the surface; and how much wider they
    # must be for each unit of the field around that surface.
    boxes: Float[Array, "blocks 7 block"]
    bounds: Boxes
    used: Int[Array, ""]
    poison: Scalar  # NaN if any number of the shape is, and otherwise 0
    remainders: Float[Array, "rows 3"]  # what rounding took from each row's center
    guests: Guests = Guests()

    @property
    def primitives(self) -> Boxes:
        """Each primitive's box, and an endless one for every other row."""
        boxes = self.boxes[:, :6].mT.reshape(-1, 2, 3)
        is_one = (self.numbers[:, _IS_LEAF] > 0) & (iota(len(boxes)) < self.used)
        return lax.stop_gradient(jnp.where(is_one[:, None, None], boxes, jnp.inf))

    def from_anchor(self, anchor: Vector) -> "Rows":
        """Moved by `-anchor`. Rows within a twist or a grid move with it."""
        is_outermost = self.wiring[:, 3:4] == POINT
        before, centers, after = jnp.split(self.numbers, [_CENTER, _CENTER + 3], axis=1)
        centers = centers - jnp.where(is_outermost, anchor[None], 0) + self.remainders
        return self._replace(
            numbers=jnp.concatenate([before, centers, after], axis=1),
            boxes=self.boxes - jnp.append(jnp.tile(anchor, 2), 0)[None, :, None],
            bounds=self.bounds - anchor[None, None],
        )


class Row(NamedTuple):
    matrix: Float[Array, "3 3"]
    center: Vector
    gain: Scalar
    offset: Scalar
    numbers: Numbers
    fillet: Fillet
    # Signs that make a minimum into a union, an intersection or a difference.
    outer: Scalar
    inner: Scalar
    axis: Scalar
    is_leaf: Scalar
    borrows: Float[Array, "2"]
    share: Scalar  # of its second operand's surface

    @staticmethod
    def of(numbers: Float[Array, " columns"]) -> "Row":
        return jax.tree.unflatten(_TREE, named(_COLUMNS, numbers).values())

    def local(self, point: Vector) -> Vector:
        return dot(self.matrix, (point - self.center)[None])

    def value(self, operation: Operation, local: Vector, *operands: Scalar) -> Scalar:
        return operation(self.numbers, self.axis, local, *operands)

    def joined(self, held: Scalar, value: Scalar) -> tuple[Scalar, Scalar]:
        """The register's new value; and the share of its surface that is this row's."""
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
FIRST_NUMBER = sum(map(math.prod, _SHAPES[:4]))  # the column where `numbers` start
_TREE = jax.tree.structure(Row._make([*range(5), Fillet._make(range(4)), *range(6)]))
