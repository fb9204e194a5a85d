"""Where a shadow ray passes nearest to a surface, as an angle seen from its start.

Quilez's soft shadows take the least such angle over a march's steps. Here the minimum is refined,
so that it has no bands, and so that its derivative is the field's at that one point.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from arraygfx._kernel import clamp, least, most, settled
from arraygfx._unroll import lanewise
from arraygfx._vectors import length
from arraygfx.sdf._device import Device
from arraygfx.sdf._shape import Shape
from arraygfx.sdf._tracing import Lanes, Range, Vectors, field_of

# The search starts this many tolerances out, and a step is at least this part of the way so far.
_START, _GROWTH = 16, 1 / 32
# The minimum is then found to 1/256 of a step.
_HALVINGS = 8


class _Least(NamedTuple):
    angle: Lanes
    t: Lanes


def narrowest(
    device: Device,
    scope: Range,
    origin: Vectors,
    direction: Vectors,
    far: Lanes,
    spread: Lanes,
    tolerance: Lanes,
) -> tuple[Shape, Lanes]:
    """The `t` up to `far` where field / t is least, if it is below `spread` anywhere."""
    across = lanewise(lambda o: length(o - scope.center) + scope.radius, origin)
    shape = device.along(origin, direction, far, settled(spread * least(across, most(far, 0))))
    start = settled(_START * tolerance)

    def tried(t: Lanes, best: _Least) -> tuple[Lanes, _Least]:
        point = (o + t * d for o, d in zip(origin, direction, strict=True))
        value = settled(field_of(shape)(*point))
        is_less = (value < best.angle * t) & (start <= t) & (t <= far)
        return value, settled(
            _Least(jnp.where(is_less, value / t, best.angle), jnp.where(is_less, t, best.t))
        )

    def step(state: tuple[Lanes, _Least]) -> tuple[Lanes, _Least]:
        t, best = state
        value, best = tried(least(t, far), best)
        return jnp.where(t < far, least(t + most(t * _GROWTH, value), far), jnp.inf), best

    first = jnp.where(start < far, start, jnp.inf), _Least(jnp.full_like(far, jnp.inf), start)
    _, best = lax.while_loop(lambda state: (state[0] < jnp.inf).any(), step, first)
    stride = settled(best.t * clamp(2 * best.angle, _GROWTH, 1))

    def refine(i: Array, best: _Least) -> _Least:
        signed = jnp.where(i % 2 == 0, 1, -1) * jnp.exp2(-(i // 2 + 1).astype(stride.dtype))
        return tried(settled(best.t + signed * stride), best)[1]

    turns = jnp.where((best.angle < 2 * spread).any(), 2 * _HALVINGS, 0)
    return shape, lax.fori_loop(0, turns, refine, best).t
