"""The shortest turn from one direction to another, as two half turns.

An angle and an axis would lose the derivative where the two directions are equal.
"""

import functools

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, broadcast_batches, direction, float_dtype
from arraygfx._base.registry import stored_as
from arraygfx._compiling.programs import program
from arraygfx._core.nodes import unchecked
from arraygfx._core.vectors import Vector, dot, length, unit
from arraygfx.sdf._shapes.chain import node_over
from arraygfx.sdf._shapes.composite import Composite
from arraygfx.sdf._shapes.operators import Rotate, about
from arraygfx.sdf._shapes.shape import Shape, parameter, shape_method

# Within this angle of opposite, rounding would spoil the bisector of two directions.
_NEARLY_OPPOSITE = 0.01


@stored_as("sdf.orient")
class Orient(Composite):
    shape: Shape
    direction: Float[Array, "... 3"] = parameter(1)
    axis: Float[Array, "... 3"] = parameter(1)

    def _composed(self) -> Shape:
        return functools.reduce(half_turned, _half_turns(self.axis, self.direction), self.shape)


def half_turned(shape: Shape, axis: Float[Array, "... 3"]) -> Shape:
    return unchecked(Rotate, shape, np.array(np.pi, float_dtype()), axis)


@program
@functools.partial(jnp.vectorize, signature="(3),(3)->(3),(3)")
def _half_turns(source: Vector, target: Vector) -> tuple[Vector, Vector]:
    """Two axes. Half a turn about the first, and then the second, takes `source` to `target`.

    If either is zero, so are both axes, which is no turn.
    """
    a, b = unit(source), unit(target)
    x, y, z = a
    across = jnp.where(jnp.abs(x) < jnp.abs(z), jnp.array([0, z, -y]), jnp.array([y, -x, 0]))
    # The first leaves `a` as it is, or reverses it. The second is about the bisector with `b`.
    is_opposite = length(a + b) < _NEARLY_OPPOSITE
    axes = jnp.where(is_opposite, jnp.stack([across, b - a]), jnp.stack([a, b + a]))
    first, second = jnp.where(dot(a, a) * dot(b, b) == 0, 0, axes)
    return first, second


@shape_method
def orient(shape: Shape, target: Numbers, axis: Numbers, center: Numbers) -> Shape:
    targets, axes = direction(target, "direction"), direction(axis, "axis")

    def turned(shape: Shape) -> Shape:
        named = {"direction": targets.shape[:-1], "axis": axes.shape[:-1]}
        broadcast_batches(shape=shape._batch_shape, **named)
        return node_over(Orient, shape, targets, axes)

    return about(center, shape, turned)
