"""Where a shadow ray passes nearest to a surface, as an angle seen from its start.

Quilez's soft shadows take the least such angle over a march's steps. Here the minimum is refined,
so that it has no bands, and so that its derivative is the field's at that one point.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from arraygfx._kernel import clamp, least, most, settled
from arraygfx._unroll import lanewise
from arraygfx._vectors import length
from arraygfx.sdf._compaction import while_in_rounds
from arraygfx.sdf._device import Device
from arraygfx.sdf._pallas import Style
from arraygfx.sdf._shape import Shape
from arraygfx.sdf._tracing import Beams, Field, Lanes, Range, Vectors, field_of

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
    radius = settled(spread * least(across, most(far, 0)))
    shape = device.along(origin, direction, far, radius)
    rays: tuple[Any, Any] = tuple(origin), tuple(direction)
    lanes = *rays, settled(_START * tolerance), far, spread

    def in_xla() -> Lanes:
        return _search(field_of(shape), Style(), lanes, device.is_wide)

    if device.kernel is None:
        return shape, in_xla()
    return shape, device.kernel(_search, lanes, Beams.of(*rays, far, radius), in_xla)


def _search(field: Field, style: Style, lanes: Any, is_wide: bool = False) -> Lanes:
    (origin, direction, start, far, spread), (settle, any_ray) = lanes, style

    def tried(t: Lanes, best: _Least) -> tuple[Lanes, _Least]:
        value = settle(field(*(o + t * d for o, d in zip(origin, direction, strict=True))))
        is_less = (value < best.angle * t) & (start <= t) & (t <= far)
        return value, settle(
            _Least(jnp.where(is_less, value / t, best.angle), jnp.where(is_less, t, best.t))
        )

    def step(state: tuple[Lanes, _Least]) -> tuple[Lanes, _Least]:
        t, best = state
        value, best = tried(least(t, far), best)
        return jnp.where(t < far, least(t + most(t * _GROWTH, value), far), jnp.inf), best

    first = (
        jnp.where(start < far, start, jnp.inf),
        _Least(settle(jnp.full_like(far, jnp.inf)), start),
    )
    repeat: Any = while_in_rounds if is_wide else lax.while_loop
    _, best = repeat(lambda state: any_ray(state[0] < jnp.inf), step, first)

    def refine(_: Array, state: tuple[Lanes, _Least]) -> tuple[Lanes, _Least]:
        """Forwards and then backwards, by a stride that then halves."""
        stride, best = state
        return jnp.where(stride > 0, -stride, -stride / 2), tried(settle(best.t + stride), best)[1]

    stride = settle(best.t * clamp(2 * best.angle, _GROWTH, 1) / 2)
    is_wanted = is_wide or any_ray(best.angle < 2 * spread)
    return lax.fori_loop(0, 2 * _HALVINGS * is_wanted, refine, (stride, best))[1].t
