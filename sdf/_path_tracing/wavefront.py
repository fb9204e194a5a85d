"""Runs the integrator over a batch of paths, in forward or reverse mode, in fixed memory.

A fixed number of lanes each extend one path. A lane whose path has ended takes the batch's next, so
lanes stay busy however the paths' lengths differ.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from arraygfx._jax.fusion import with_barriers
from arraygfx._jax.kernels import add, fusion_barrier, put, take
from arraygfx._jax.loops import ZERO, Indices, State, WideLoops
from arraygfx._jax.staging import array_spec, staged
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._path_tracing.batches import Batch
from arraygfx.sdf._path_tracing.integrator import CHANNELS, Path, extend
from arraygfx.sdf._path_tracing.stage import Stage
from arraygfx.sdf._scenes.world import Options
from arraygfx.sdf._scheduling.part_scheduler import by_part
from arraygfx.sdf._scheduling.pruning import groups_of
from arraygfx.sdf._scheduling.scheduler import Scheduler, scheduler_for
from arraygfx.sdf._shading.caster import RayCaster, RayQuery, Replay, tree_where
from arraygfx.sdf._shapes.shape import Shape

# The lanes of an accelerator; and of a derivative, on a CPU and on an accelerator.
_WIDE_LANES, _REPLAYED_LANES, _WIDE_REPLAYED_LANES = 1 << 19, 1 << 10, 1 << 16
# A derivative stores values for each instance of a union, so past this many it has fewer lanes.
_MANY_INSTANCES = 256
# The steps that reverse mode records. It reaches any earlier ones by tracing the batch again.
_TAPE = 128
_ENDLESS = 2**31 - 1

# After the integrator's channels: how many of a path's vertices gave light that was not finite.
DROPPED = CHANNELS
Results = Float[Array, "paths channels"]


class _Lanes(NamedTuple):
    path: Path
    number: Indices  # of each lane's path in the batch
    started: Int[Array, ""]  # how many of the batch's paths

    @staticmethod
    def idle(stage: Stage, batch: Batch, lanes: int) -> "_Lanes":
        one = jax.eval_shape(batch.start, stage, ZERO)
        path = jax.tree.map(lambda x: jnp.zeros((*x.shape, lanes), x.dtype), one)
        return _Lanes(path, jnp.zeros(lanes, jnp.int32), jnp.zeros((), jnp.int32))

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


class _Replay(Replay):
    @staticmethod
    def _scheduler(on_cpu: bool, shape: Shape, *others: Any) -> Scheduler:
        return by_part(scheduler_for(on_cpu, shape, *others))


def _caster(
    kind: type[RayCaster], scheduler: Any, stage: Stage, options: Options, lanes: int
) -> Any:
    eyes = jnp.broadcast_to(stage.world.raygen.origin[:, 2:], (3, lanes))
    return kind.of(scheduler, stage.world, stage.march_range, options, eyes)


def _step(caster: RayCaster, stage: Stage, batch: Batch, old: _Lanes) -> tuple[_Lanes, Array]:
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
    return _Lanes(path._replace(is_alive=path.is_alive & is_finite), number, started), added


def _fold_steps(
    scheduler: Scheduler,
    options: Options,
    lanes: int,
    stage: Stage,
    batch: Batch,
    keep: Callable[[State, Array, _Lanes, _Lanes, Array], State],
    state: State,
    most: Any = _ENDLESS,
) -> tuple[Array, State]:
    """Runs a batch, for `most` steps at most, and gives their count. It has no derivative.

    Each does `state = keep(state, count so far, lanes before, lanes after, what they added)`.
    """

    def run() -> tuple[Array, State]:
        kind = _InTiles if lanes > scheduler.tile else _Caster
        caster = _caster(kind, scheduler, stage, options, lanes)

        def step(loop: tuple[Array, _Lanes, State]) -> tuple[Array, _Lanes, State]:
            i, old, state = loop
            new, added = _step(caster, stage, batch, old)
            return i + 1, new, keep(state, i, old, new, added)

        start = ZERO, _Lanes.idle(stage, batch, lanes), state
        return lax.while_loop(lambda x: (x[0] < most) & x[1].is_busy(batch), step, start)[::2]

    # Tiles are kernels of their own, and kernels do not nest.
    return run() if lanes > scheduler.tile else scheduler.loops.as_kernel(run)


def traced(options: Options, capacity: int, stage: Stage, batch: Batch) -> Results:
    """The channels of a batch's paths, with zeros up to `capacity`. It has no derivative."""

    def run(on_cpu: bool, inputs: tuple[Stage, Batch]) -> Results:
        scheduler = by_part(scheduler_for(on_cpu, *inputs[0].world))
        lanes = min(scheduler.tile if on_cpu else _WIDE_LANES, capacity)

        def keep(results: Results, _: Array, old: _Lanes, new: _Lanes, added: Array) -> Results:
            return scheduler.loops.scatter(add, results, new.number, fusion_barrier(added).T)

        blank = jnp.zeros((capacity, CHANNELS + 1))
        return _fold_steps(scheduler, options, lanes, *inputs, keep, blank)[1]

    return staged(run, (stage, batch), array_spec(capacity, CHANNELS + 1))


def replay_capacity(on_cpu: bool) -> int:
    """The paths in a batch whose steps mostly fit the tape."""
    return _TAPE // 8 * (_REPLAYED_LANES if on_cpu else _WIDE_REPLAYED_LANES)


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
        most = _REPLAYED_LANES if self.on_cpu else _WIDE_REPLAYED_LANES
        return min(max(most * _MANY_INSTANCES // max(instances, _MANY_INSTANCES), 1), self.capacity)

    def _step(self, batch: Batch, lanes: _Lanes) -> tuple[Callable[..., Any], Any]:
        """A step as a function of the varying leaves and the lanes' floats; and those floats."""

        def floats(lanes: _Lanes) -> Any:
            ray = ("origin", "direction", "near") if self.moves_rays else ()
            return {name: getattr(lanes.path, name) for name in ("throughput", *ray)}

        def step(varying: Stage, given: Any) -> tuple[Any, _Lanes]:
            stage = eqx.combine(varying, self.fixed)
            caster = _caster(_Replay, None, stage, self.options, self._lanes)
            old = lanes._replace(path=lanes.path._replace(**given))
            new, added = _step(caster, stage, batch, old)
            return (floats(new), added), new

        return step, floats(lanes)

    def jvp(self, batch: Batch, tangent: Stage) -> Results:
        def forwards(state: tuple[_Lanes, Any, Results]) -> tuple[_Lanes, Any, Results]:
            lanes, moves, results = state
            step, floats = self._step(batch, lanes)
            _, (moves, added), lanes = jax.jvp(
                step, (self.varying, floats), (tangent, moves), has_aux=True
            )
            return lanes, moves, add(results, lanes.number, added.T)

        lanes = _Lanes.idle(self._stage, batch, self._lanes)
        start = lanes, self._step(batch, lanes)[1], jnp.zeros((self.capacity, CHANNELS + 1))
        return lax.while_loop(lambda state: state[0].is_busy(batch), forwards, start)[2]

    def vjp(self, batch: Batch, cotangents: Results, total: Stage) -> Stage:
        """`total`, plus the batch's gradient."""
        idle = _Lanes.idle(self._stage, batch, self._lanes)

        scheduler = by_part(scheduler_for(self.on_cpu, *self._stage.world))

        def record(tape: _Lanes, i: Array, lanes: _Lanes, *_: Any) -> _Lanes:
            """The tape is a ring that holds the lanes at the start of each of the last steps."""
            return jax.tree.map(lambda rows, row: put(rows, i % _TAPE, row), tape, lanes)

        def one_tape(state: tuple[Array, _Lanes, Any]) -> tuple[Array, _Lanes, Any]:
            settings = self.options, self._lanes, self._stage, batch
            end, tape = _fold_steps(scheduler, *settings, record, state[1], state[0])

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
        start = jnp.int32(_ENDLESS), tape, (total, self._step(batch, idle)[1])
        return lax.while_loop(lambda state: state[0] > 0, one_tape, start)[2][0]
