"""A shadow ray's closest approach to a surface, as an angle seen from its origin.

Quilez's soft shadows take the smallest such angle over a march's steps. Here the minimum is
refined, so that it has no banding, and so that its derivative is the field's at that one point.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from arraygfx._core.vectors import length
from arraygfx._jax.kernels import clamp, fast_max, fast_min, fusion_barrier
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._marching.march import Beams, Field, MarchRange, PerRay, Vectors, field_of
from arraygfx.sdf._scheduling.compaction import while_in_rounds
from arraygfx.sdf._scheduling.pallas import LoopHooks
from arraygfx.sdf._scheduling.scheduler import Scheduler
from arraygfx.sdf._shapes.shape import Shape

# The search starts this many tolerances out, and a step is at least this fraction of `t`.
_START, _GROWTH = 16, 1 / 32
# The minimum is then found to 1/256 of a step.
_BISECTIONS = 8


class _Minimum(NamedTuple):
    angle: PerRay
    t: PerRay


def narrowest(
    scheduler: Scheduler,
    march_range: MarchRange,
    origin: Vectors,
    direction: Vectors,
    far: PerRay,
    spread: PerRay,
    tolerance: PerRay,
) -> tuple[Shape, PerRay]:
    """The `t` up to `far` that minimises field / t, if that is below `spread` anywhere."""
    across = vmap_unrolled(lambda o: length(o - march_range.center) + march_range.radius, origin)
    radius = fusion_barrier(spread * fast_min(across, fast_max(far, 0)))
    shape = scheduler.along(origin, direction, far, radius)
    rays: tuple[Any, Any] = tuple(origin), tuple(direction)
    per_ray = *rays, fusion_barrier(_START * tolerance), far, spread

    def in_xla() -> PerRay:
        return _search(field_of(shape), LoopHooks(), per_ray, scheduler.is_accelerator)

    if scheduler.kernel is None:
        return shape, in_xla()
    return shape, scheduler.kernel(_search, per_ray, Beams.of(*rays, far, radius), in_xla)


def _search(field: Field, style: LoopHooks, per_ray: Any, is_accelerator: bool = False) -> PerRay:
    (origin, direction, start, far, spread), (barrier, any_ray) = per_ray, style

    def probe(t: PerRay, best: _Minimum) -> tuple[PerRay, _Minimum]:
        value = barrier(field(*(o + t * d for o, d in zip(origin, direction, strict=True))))
        is_smaller = (value < best.angle * t) & (start <= t) & (t <= far)
        angle = jnp.where(is_smaller, value / t, best.angle)
        return value, barrier(_Minimum(angle, jnp.where(is_smaller, t, best.t)))

    def step(state: tuple[PerRay, _Minimum]) -> tuple[PerRay, _Minimum]:
        t, best = state
        value, best = probe(fast_min(t, far), best)
        return jnp.where(t < far, fast_min(t + fast_max(t * _GROWTH, value), far), jnp.inf), best

    start_at = jnp.where(start < far, start, jnp.inf)
    first = start_at, _Minimum(barrier(jnp.full_like(far, jnp.inf)), start)
    repeat: Any = while_in_rounds if is_accelerator else lax.while_loop
    _, best = repeat(lambda state: any_ray(state[0] < jnp.inf), step, first)

    def refine(_: Array, state: tuple[PerRay, _Minimum]) -> tuple[PerRay, _Minimum]:
        """Forwards and then backwards, by a stride that then halves."""
        stride, best = state
        return jnp.where(stride > 0, -stride, -stride / 2), probe(barrier(best.t + stride), best)[1]

    stride = barrier(best.t * clamp(2 * best.angle, _GROWTH, 1) / 2)
    is_wanted = is_accelerator or any_ray(best.angle < 2 * spread)
    return lax.fori_loop(0, 2 * _BISECTIONS * is_wanted, refine, (stride, best))[1].t
