"""How closely a ray looks: a small part of its pixel's width, so that far parts do not matter."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from arraygfx._core.vectors import Scalar, Vector, dot, unit
from arraygfx._jax.kernels import fast_min

# A value is inside when it is this part of the tolerance's limit below zero, which rounding is not.
DEPTH = 1 / 64
# Close up, rounding is a larger part of the tolerance, so this much of it is allowed for.
_CLOSE_DEPTH = 1 / 4
# A ray starts this many least steps off a surface, so that it starts on the right side of it.
LIFT = 2


def _rounding(t: Array) -> Array:
    """A step that the rounding of `t` does not undo."""
    return 8 * jnp.finfo(t.dtype).eps * t


class Tolerance(NamedTuple):
    """It grows along a ray, up to a limit. Each field is one number, or one for each ray."""

    start: Any
    rate: Any
    limit: Any

    def at(self, t: Array) -> Array:
        return fast_min(self.start + self.rate * t, self.limit)

    def step(self, t: Array) -> Array:
        """The least step at distance `t`."""
        return self.at(t) + _rounding(t)

    def widest_step(self, t: Array) -> Array:
        """A margin for what is rounded at the scale of the whole scene, such as its boxes."""
        return self.limit + _rounding(t)

    def depth(self, t: Array) -> Array:
        """How far below zero the field must be to count as inside."""
        return fast_min(_CLOSE_DEPTH * self.at(t), DEPTH * self.limit) + DEPTH * _rounding(t)

    def after(self, t: Array, overshoot: Array) -> Array:
        """Where the tolerance starts, for rays that leave a hit at `t`.

        The `overshoot` is how far below zero the field was just inside. A smooth field falls by
        less than two steps. One that falls by more moves in jumps of that size, as a huge ball's
        does in float32, and a ray must clear them.
        """
        is_coarse = (overshoot > 2 * self.step(t)) & (t > 0)
        return jnp.where(is_coarse, fast_min(overshoot, self.limit), self.at(t))


def surface_offset(tolerance: Scalar, t: Scalar, place: Vector, gradient: Vector) -> Scalar:
    """The least step off a hit, with what rounding its `place` in the world does to the field."""
    rounded = 0.75 * jnp.finfo(t.dtype).eps * dot(jnp.abs(place), jnp.abs(unit(gradient)))
    return tolerance + _rounding(t) + rounded
