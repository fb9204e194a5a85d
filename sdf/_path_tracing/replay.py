"""The derivative of a batch of paths, in memory that does not grow with their length.

Reverse mode records the lanes' states on a tape of fixed length, and differentiates the steps from
last to first. To reach steps before the tape, it traces the batch again from its seed. Unlike path
replay (Vicini et al. 2021), it divides by no weight, so black surfaces and mirrors need no care.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from arraygfx._jax.kernels import add, fusion_barrier, put, take
from arraygfx._jax.loops import ZERO
from arraygfx.sdf._path_tracing.batches import Batch
from arraygfx.sdf._path_tracing.integrator import CHANNELS
from arraygfx.sdf._path_tracing.stage import Stage
from arraygfx.sdf._path_tracing.wavefront import (
    ENDLESS,
    Lanes,
    Results,
    advance,
    caster_for,
    fold_steps,
)
from arraygfx.sdf._scenes.world import Options
from arraygfx.sdf._scheduling.part_scheduler import by_part
from arraygfx.sdf._scheduling.pruning import groups_of
from arraygfx.sdf._scheduling.scheduler import Scheduler, scheduler_for
from arraygfx.sdf._shading.caster import Replay
from arraygfx.sdf._shapes.shape import Shape

# The lanes on a CPU, and on an accelerator.
_LANES, _WIDE_LANES = 1 << 10, 1 << 16
# A derivative stores values for each instance of a union, so past this many it has fewer lanes.
_MANY_INSTANCES = 256
# The steps on the tape; and how many of those a path is allowed, in choosing a batch's size.
_TAPE, _STEPS_PER_PATH = 128, 8


class _Replay(Replay):
    @staticmethod
    def _scheduler(on_cpu: bool, shape: Shape, *others: Any) -> Scheduler:
        return by_part(scheduler_for(on_cpu, shape, *others))


def replay_capacity(on_cpu: bool) -> int:
    """The paths in a batch whose steps mostly fit the tape."""
    return _TAPE // _STEPS_PER_PATH * (_LANES if on_cpu else _WIDE_LANES)


class Replayed(NamedTuple):
    """The derivative of `traced`, with respect to the leaves of a stage that are not None."""

    on_cpu: bool
    options: Options
    capacity: int
    varying: Stage
    fixed: Stage
    moves_rays: bool  # whether those leaves may change where a path goes

    @property
    def _stage(self) -> Stage:
        return eqx.combine(self.varying, self.fixed)

    @property
    def _lanes(self) -> int:
        instances = sum(group.size for group in groups_of(self._stage.world.shape))
        most = _LANES if self.on_cpu else _WIDE_LANES
        return min(max(most * _MANY_INSTANCES // max(instances, _MANY_INSTANCES), 1), self.capacity)

    def _step(self, batch: Batch, lanes: Lanes) -> tuple[Callable[..., Any], Any]:
        """A step as a function of the varying leaves and the lanes' floats; and those floats."""

        def floats(lanes: Lanes) -> Any:
            ray = ("origin", "direction", "near") if self.moves_rays else ()
            return {name: getattr(lanes.path, name) for name in ("throughput", *ray)}

        def step(varying: Stage, given: Any) -> tuple[Any, Lanes]:
            stage = eqx.combine(varying, self.fixed)
            caster = caster_for(_Replay, None, stage, self.options, self._lanes)
            old = lanes._replace(path=lanes.path._replace(**given))
            new, added = advance(caster, stage, batch, old)
            return (floats(new), added), new

        return step, floats(lanes)

    def jvp(self, batch: Batch, tangent: Stage) -> Results:
        def forwards(state: tuple[Lanes, Any, Results]) -> tuple[Lanes, Any, Results]:
            lanes, moves, results = state
            step, floats = self._step(batch, lanes)
            _, (moves, added), lanes = jax.jvp(
                step, (self.varying, floats), (tangent, moves), has_aux=True
            )
            return lanes, moves, add(results, lanes.number, added.T)

        lanes = Lanes.idle(self._stage, batch, self._lanes)
        start = lanes, self._step(batch, lanes)[1], jnp.zeros((self.capacity, CHANNELS + 1))
        return lax.while_loop(lambda state: state[0].is_busy(batch), forwards, start)[2]

    def vjp(self, batch: Batch, cotangents: Results, total: Stage) -> Stage:
        """`total`, plus the batch's gradient."""
        idle = Lanes.idle(self._stage, batch, self._lanes)
        scheduler = by_part(scheduler_for(self.on_cpu, *self._stage.world))

        def record(tape: Lanes, i: Array, lanes: Lanes, *_: Any) -> Lanes:
            """The tape is a ring that holds the lanes at the start of each of the last steps."""
            return jax.tree.map(lambda rows, row: put(rows, i % _TAPE, row), tape, lanes)

        def one_tape(state: tuple[Array, Lanes, Any]) -> tuple[Array, Lanes, Any]:
            settings = self.options, self._lanes, self._stage, batch
            end, tape = fold_steps(scheduler, *settings, record, state[1], state[0])

            def backwards(i: Array, sums: tuple[Stage, Any]) -> tuple[Stage, Any]:
                lanes = jax.tree.map(lambda rows: take(rows, (end - 1 - i) % _TAPE), tape)
                step, floats = self._step(batch, fusion_barrier(lanes))
                _, pullback, new = jax.vjp(step, self.varying, floats, has_aux=True)
                wanted = cotangents.at[new.number].get(mode="fill", fill_value=0)
                gradient, earlier = pullback((sums[1], fusion_barrier(wanted.T)))
                return jax.tree.map(jnp.add, sums[0], gradient), earlier

            steps = jnp.minimum(end, _TAPE)
            return end - steps, tape, lax.fori_loop(ZERO, steps, backwards, state[2])

        tape = jax.tree.map(lambda x: jnp.broadcast_to(x, (_TAPE, *x.shape)), idle)
        start = jnp.int32(ENDLESS), tape, (total, self._step(batch, idle)[1])
        return lax.while_loop(lambda state: state[0] > 0, one_tape, start)[2][0]
