"""Runs the integrator over a batch of paths, in fixed memory.

A fixed number of lanes each extend one path. A lane whose path has ended takes the batch's next, so
lanes stay busy however the paths' lengths differ.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from arraygfx._jax.fusion import with_barriers
from arraygfx._jax.kernels import add, fusion_barrier
from arraygfx._jax.loops import ZERO, Indices, State, WideLoops
from arraygfx._jax.staging import array_spec, staged
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._path_tracing.batches import Batch
from arraygfx.sdf._path_tracing.integrator import CHANNELS, Path, extend
from arraygfx.sdf._path_tracing.stage import Stage
from arraygfx.sdf._scenes.world import Options
from arraygfx.sdf._scheduling.part_scheduler import by_part
from arraygfx.sdf._scheduling.scheduler import Scheduler, scheduler_for
from arraygfx.sdf._shading.caster import RayCaster, RayQuery, tree_where
from arraygfx.sdf._shapes.shape import Shape

# The lanes of an accelerator.
_WIDE_LANES = 1 << 19
ENDLESS = 2**31 - 1

# After the integrator's channels: how many of a path's vertices gave light that was not finite.
DROPPED = CHANNELS
Results = Float[Array, "paths channels"]


class Lanes(NamedTuple):
    path: Path
    number: Indices  # of each lane's path in the batch
    started: Int[Array, ""]  # how many of the batch's paths

    @staticmethod
    def idle(stage: Stage, batch: Batch, lanes: int) -> "Lanes":
        one = jax.eval_shape(batch.start, stage, ZERO)
        path = jax.tree.map(lambda x: jnp.zeros((*x.shape, lanes), x.dtype), one)
        return Lanes(path, jnp.zeros(lanes, jnp.int32), jnp.zeros((), jnp.int32))

    def is_busy(self, batch: Batch) -> Array:
        return (self.started < batch.size) | self.path.is_alive.any()


class _Caster(RayCaster):
    def each(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return fusion_barrier(vmap_unrolled(function, *arguments, wrapped=with_barriers))


class _InTiles(_Caster):
    """For more lanes than the scheduler marches together."""

    def _query(self, search: RayQuery, spec: Any, *per_ray: Any) -> tuple[Shape, Any]:
        scheduler: Any = self.scheduler
        found = scheduler.map_rays(lambda *x: search(scheduler, self.march_range, *x)[1], *per_ray)
        return self.world.shape, found


def caster_for(
    kind: type[RayCaster], scheduler: Any, stage: Stage, options: Options, lanes: int
) -> Any:
    eyes = jnp.broadcast_to(stage.world.raygen.origin[:, 2:], (3, lanes))
    return kind.of(scheduler, stage.world, stage.march_range, options, eyes)


def advance(caster: RayCaster, stage: Stage, batch: Batch, old: Lanes) -> tuple[Lanes, Array]:
    """Refills idle lanes, and extends every path. An idle lane repeats a start, which is finite."""
    is_idle = ~old.path.is_alive
    ranks = fusion_barrier(WideLoops().cumsum(is_idle.astype(jnp.int32)))
    number = fusion_barrier(jnp.where(is_idle, old.started + ranks - 1, old.number))
    new = caster.each(functools.partial(batch.start, stage), number)
    path = tree_where(is_idle, new._replace(is_alive=number < batch.size), old.path)
    path, added = extend(caster, stage, fusion_barrier(path))
    is_finite = fusion_barrier(jnp.isfinite(sum(added)))
    added = jnp.concatenate([jnp.where(is_finite[None], added, 0), ~is_finite[None]])
    started = jnp.minimum(old.started + ranks[-1], batch.size)
    return Lanes(path._replace(is_alive=path.is_alive & is_finite), number, started), added


def fold_steps(
    scheduler: Scheduler,
    options: Options,
    lanes: int,
    stage: Stage,
    batch: Batch,
    keep: Callable[[State, Array, Lanes, Lanes, Array], State],
    state: State,
    most: Any = ENDLESS,
) -> tuple[Array, State]:
    """Runs a batch, for `most` steps at most, and gives their count. It has no derivative.

    Each does `state = keep(state, count so far, lanes before, lanes after, what they added)`.
    """

    def run() -> tuple[Array, State]:
        kind = _InTiles if lanes > scheduler.tile else _Caster
        caster = caster_for(kind, scheduler, stage, options, lanes)

        def step(loop: tuple[Array, Lanes, State]) -> tuple[Array, Lanes, State]:
            i, old, state = loop
            new, added = advance(caster, stage, batch, old)
            return i + 1, new, keep(state, i, old, new, added)

        start = ZERO, Lanes.idle(stage, batch, lanes), state
        return lax.while_loop(lambda x: (x[0] < most) & x[1].is_busy(batch), step, start)[::2]

    # Tiles are kernels of their own, and kernels do not nest.
    return run() if lanes > scheduler.tile else scheduler.loops.as_kernel(run)


def traced(options: Options, capacity: int, stage: Stage, batch: Batch) -> Results:
    """The channels of a batch's paths, with zeros up to `capacity`. It has no derivative."""

    def run(on_cpu: bool, inputs: tuple[Stage, Batch]) -> Results:
        scheduler = by_part(scheduler_for(on_cpu, *inputs[0].world))
        lanes = min(scheduler.tile if on_cpu else _WIDE_LANES, capacity)

        def keep(results: Results, _: Array, old: Lanes, new: Lanes, added: Array) -> Results:
            return scheduler.loops.scatter(add, results, new.number, fusion_barrier(added).T)

        blank = jnp.zeros((capacity, CHANNELS + 1))
        return fold_steps(scheduler, options, lanes, *inputs, keep, blank)[1]

    return staged(run, (stage, batch), array_spec(capacity, CHANNELS + 1))
