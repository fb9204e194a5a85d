"""A march's tolerance: a small fraction of the ray's pixel width, so it grows with distance."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from arraygfx._core.vectors import Scalar, Vector, dot, unit
from arraygfx._jax.kernels import fast_min

# A point is inside once the field is this fraction of the tolerance's limit below zero, which is
# more than rounding can cause.
DEPTH = 1 / 64
# Near the camera, rounding is a larger fraction of the tolerance, so this much is allowed for it.
_CLOSE_DEPTH = 1 / 4
# A secondary ray starts this many minimum steps off its surface, to be on the right side of it.
LIFT = 2


def _rounding(t: Array) -> Array:
    """A step that the rounding of `t` does not undo."""
    return 8 * jnp.finfo(t.dtype).eps * t


class Tolerance(NamedTuple):
    """`start + rate * t`, up to `limit`. Each field is one number, or one for each ray."""

    start: Any
    rate: Any
    limit: Any

    def at(self, t: Array) -> Array:
        return fast_min(self.start + self.rate * t, self.limit)

    def step(self, t: Array) -> Array:
        """The minimum step at distance `t`."""
        return self.at(t) + _rounding(t)

    def widest_step(self, t: Array) -> Array:
        """A margin for what is rounded at the scale of the whole scene, such as its boxes."""
        return self.limit + _rounding(t)

    def depth(self, t: Array) -> Array:
        """How far below zero the field must be to count as inside."""
        return fast_min(_CLOSE_DEPTH * self.at(t), DEPTH * self.limit) + DEPTH * _rounding(t)

    def after(self, t: Array, overshoot: Array) -> Array:
        """The starting tolerance for rays that leave a hit at `t`.

        `overshoot` is how far below zero the field was just inside. A smooth field falls by less
        than two steps. One that falls by more is quantised in jumps of that size, as a huge
        sphere's is in float32, and a ray must clear them.
        """
        is_coarse = (overshoot > 2 * self.step(t)) & (t > 0)
        return jnp.where(is_coarse, fast_min(overshoot, self.limit), self.at(t))


def surface_offset(tolerance: Scalar, t: Scalar, point: Vector, gradient: Vector) -> Scalar:
    """The minimum step off a hit, allowing for the rounding of `point` in the user's axes."""
    rounded = 0.75 * jnp.finfo(t.dtype).eps * dot(jnp.abs(point), jnp.abs(unit(gradient)))
    return tolerance + _rounding(t) + rounded
