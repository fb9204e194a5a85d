"""The ray queries and loops that an integrator may use, in two implementations.

A `RayCaster` draws an image, inside a tile's CPU kernel. A `Replay` runs the same integrator for a
derivative: its marches are opaque to JAX and its loops are bounded, so the rest can be transposed.

Every array has rays on its last axis. To switch a ray off, give it a negative `far`.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

from arraygfx._core.vectors import Scalar, Vector
from arraygfx._jax.kernels import fusion_barrier
from arraygfx._jax.loops import ZERO, State
from arraygfx._jax.staging import is_staged, staged
from arraygfx._jax.unroll import vmap_last_axis, vmap_stage
from arraygfx.sdf._marching.implicit import RIM_COSINE, implicit_distance
from arraygfx.sdf._marching.march import MarchRange, PerRay, Vectors
from arraygfx.sdf._marching.tolerance import Tolerance
from arraygfx.sdf._scenes.world import Options, World
from arraygfx.sdf._scheduling.pruning import groups_of
from arraygfx.sdf._scheduling.scheduler import MOST_LIGHTS, Scheduler, scheduler_for
from arraygfx.sdf._shading.penumbra import narrowest
from arraygfx.sdf._shapes.shape import Shape, distance, gradient_at

# A replay stores a state for each secondary ray. The memory of one matte ray holds this many.
_STATES, _MAX_REPLAYED = 32, 1 << 11

# Returns the shape pruned to some rays, and what was found along them.
RayQuery = Callable[..., tuple[Shape, Any]]


class RayHit(NamedTuple):
    shape: Shape  # pruned to the parts near these rays
    hit: Bool[Array, " rays"]
    t: PerRay  # 0 for a miss
    tolerance: PerRay  # for rays that leave the hit


@dataclasses.dataclass(frozen=True)
class RayCaster:
    scheduler: Scheduler | None
    world: World
    march_range: MarchRange
    options: Options
    tolerance: Tolerance  # of the primary rays
    far: PerRay

    @classmethod
    def of(
        cls,
        scheduler: Scheduler | None,
        world: World,
        march_range: MarchRange,
        options: Options,
        origin: Vectors,
    ) -> "RayCaster":
        """For primary rays from `origin`, and all the rays that they spawn."""
        limits = vmap_stage(march_range.limits, lax.stop_gradient(origin))
        return cls(scheduler, world, march_range, options, *limits)

    @property
    def shadow_reach(self) -> PerRay:
        """How far away a surface can be and still cast a shadow."""
        return self.far

    @property
    def lights_at_once(self) -> bool:
        """Whether several lights' shadow rays are marched side by side, as on an accelerator."""
        is_accelerator = self.scheduler is not None and self.scheduler.is_accelerator
        return is_accelerator and 1 < self.world.lighting.shadows <= MOST_LIGHTS

    @property
    def casts_in_turn(self) -> bool:
        """Whether an unbounded loop may cast rays, for one light after another."""
        return type(self) is RayCaster and not self.lights_at_once

    def grown(self, tolerance: PerRay, t: PerRay) -> PerRay:
        """The tolerance at distance `t`, for a ray that started with `tolerance`."""
        return self.tolerance._replace(start=tolerance).at(lax.stop_gradient(t))

    def each(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Map `function`, which is written for one ray, over all rays, as one fused stage."""
        return vmap_stage(function, *arguments)

    def loop(self, bound: int, unfinished: Callable, step: Callable, state: State) -> State:
        """Run `state = step(i, state)` once, then while `unfinished(state)`; `bound` at most."""
        if bound == 1:
            return step(ZERO, state)
        return self._bounded_loop(bound, lambda i, x: (i == 0) | unfinished(x), step, state)

    def repeat(self, count: Any, bound: int, step: Callable, state: State) -> State:
        """Run `state = step(i, state)` for each `i` below `count`, which is `bound` at most."""
        return self._bounded_loop(bound, lambda i, _: i < count, step, state)

    def _bounded_loop(self, bound: int, wanted: Any, step: Any, state: State) -> State:
        return lax.while_loop(
            lambda pair: (pair[0] < bound) & wanted(*pair),
            lambda pair: (pair[0] + 1, step(*pair)),
            (ZERO, state),
        )[1]

    def _query(self, search: RayQuery, spec: Any, *per_ray: Any) -> tuple[Shape, Any]:
        return search(self.scheduler, self.march_range, *per_ray)

    def first(
        self, origin: Vectors, direction: Vectors, far: PerRay, side: Any, tolerance: PerRay
    ) -> RayHit:
        """The first surface that each ray crosses before `far`. It carries no derivative.

        `side` is -1 for a ray inside a solid and 1 outside; None means that all are outside.
        `tolerance` is that at the origin: `self.tolerance.start`, or that of the hit that it
        leaves.
        """

        def search(scheduler: Scheduler, march_range: MarchRange, *per_ray: Any) -> Any:
            rays, tolerance, far, side = per_ray
            steps = march_range.steps_or(self.options.steps)
            shape, crossing = scheduler.march(march_range.boxes, rays, tolerance, far, steps, side)
            t = jnp.where(crossing.hit, crossing.distance, 0)
            return shape, (crossing.hit, t, fusion_barrier(tolerance.after(t, crossing.overshoot)))

        inputs = (origin, direction), self.tolerance._replace(start=tolerance), far, side
        shape, crossing = self._query(search, (far > 0, far, far), *inputs)
        return RayHit(shape, *crossing)

    def followed(self, cast: RayHit, origin: Vectors, direction: Vectors, side: PerRay) -> PerRay:
        """`cast.t`. In a replay, it has the derivative of a hit on the moving surface."""
        return cast.t

    def narrowest(
        self, origin: Vectors, direction: Vectors, far: PerRay, spread: PerRay, tolerance: PerRay
    ) -> tuple[Shape, PerRay]:
        """The pruned shape, and the `t` of each ray's closest approach: see `penumbra.py`."""
        return self._query(narrowest, far, origin, direction, far, spread, tolerance)

    def around(self, point: Vectors, radius: PerRay) -> Shape:
        """The shape, pruned to the parts within `radius` of each point."""
        if self.scheduler is None:
            return self.world.shape
        return self.scheduler.along(point, jnp.ones_like(point), 0.0, radius)


class Replay(RayCaster):
    """A caster that JAX can differentiate in both modes. It needs no scheduler."""

    _scheduler = staticmethod(scheduler_for)

    def each(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return fusion_barrier(vmap_last_axis(function, *arguments))

    def _bounded_loop(self, bound: int, wanted: Any, step: Any, state: State) -> State:
        # Store only each step's state and march results, and recompute the rest.
        @functools.partial(jax.checkpoint, policy=is_staged, prevent_cse=False)
        def one(state: State, i: Array) -> tuple[State, None]:
            return lax.cond(wanted(i, state), step, lambda _, same: same, i, state), None

        return lax.scan(one, state, jnp.arange(bound, dtype=jnp.int32))[0]

    def _query(self, search: RayQuery, spec: Any, *per_ray: Any) -> tuple[Shape, Any]:
        def run(on_cpu: bool, inputs: Any) -> Any:
            shape, march_range, per_ray = inputs
            scheduler = self._scheduler(on_cpu, shape)
            return scheduler.map_rays(lambda *x: search(scheduler, march_range, *x)[1], *per_ray)

        return self.world.shape, staged(run, (self.world.shape, self.march_range, per_ray), spec)

    def followed(self, cast: RayHit, origin: Vectors, direction: Vectors, side: PerRay) -> PerRay:
        def one(t: Scalar, origin: Vector, direction: Vector, side: Scalar) -> Scalar:
            point = lax.stop_gradient(origin + t * direction)
            gradient = side * gradient_at(lax.stop_gradient(cast.shape), point)
            field, gradient = fusion_barrier((side * distance(cast.shape, point), gradient))
            return implicit_distance(t, origin, direction, field, gradient, RIM_COSINE)

        return self.each(one, cast.t, origin, direction, side)


def replay_chunk_size(chunk: int, world: World, options: Options) -> int:
    """How many rays a `Replay` can take in the memory that a `chunk` of matte rays needs."""
    if options.max_rays > _MAX_REPLAYED:
        raise ValueError(
            f"bounces must be at most {_MAX_REPLAYED.bit_length() - 2} for the derivative of a "
            f"scene that both mirrors light and lets it through, got {options.bounces}"
        )
    instances = sum(len(group.table.boxes) for group in groups_of(world.shape))
    return max(chunk * _STATES // max(options.max_rays, instances, 4 * _STATES), 1)


def if_any(wanted: Bool[Array, " rays"], work: Callable[[], State]) -> State:
    """`work()` if any ray wants it, and otherwise zeros."""
    traced_once = jax.jit(work)
    spec = traced_once.eval_shape()
    zeros = functools.partial(jax.tree.map, lambda x: jnp.zeros(x.shape, x.dtype), spec)
    return lax.cond(wanted.any(), traced_once, zeros)


def tree_where(condition: Array, a: Any, b: Any) -> Any:
    return jax.tree.map(lambda x, y: jnp.where(jnp.broadcast_to(condition, x.shape), x, y), a, b)
