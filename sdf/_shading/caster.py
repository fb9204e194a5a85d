"""The searches that light's transport asks for, made in two ways.

A `RayCaster` is for a picture: it runs in a tile's native loop. A `Replay` is for a derivative: its
searches are opaque to JAX, and its loops have a bound, so that all else can be transposed.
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
from arraygfx._jax.unroll import vmap_last_axis, vmap_unrolled
from arraygfx.sdf._marching.implicit import RIM_COSINE, implicit_distance
from arraygfx.sdf._marching.march import MarchRange, PerRay, Vectors
from arraygfx.sdf._marching.tolerance import Tolerance
from arraygfx.sdf._scenes.world import Options, World
from arraygfx.sdf._scheduling.pruning import groups_of
from arraygfx.sdf._scheduling.scheduler import MOST_LIGHTS, Scheduler, scheduler_for
from arraygfx.sdf._shading.penumbra import narrowest
from arraygfx.sdf._shapes.shape import Shape, distance, gradient_at

# A replay keeps a state for each ray that one may become. A plain ray's memory holds this many.
_STATES, _MAX_REPLAYED = 32, 1 << 11

# Gives the shape as far as it matters to some rays, and what was found along them.
RayQuery = Callable[..., tuple[Shape, Any]]


class RayHit(NamedTuple):
    shape: Shape  # as far as it matters there
    hit: Bool[Array, " rays"]
    t: PerRay  # 0 for a miss
    tolerance: PerRay  # for rays that leave the hit


@dataclasses.dataclass(frozen=True)
class RayCaster:
    scheduler: Scheduler | None
    world: World
    march_range: MarchRange
    options: Options
    tolerance: Tolerance  # of the first rays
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
        """For rays from `origin`, and all that they become."""
        limits = fusion_barrier(vmap_unrolled(march_range.limits, lax.stop_gradient(origin)))
        return cls(scheduler, world, march_range, options, *limits)

    @property
    def shadow_reach(self) -> PerRay:
        """How far off a surface can be and still cast a shadow."""
        return self.far

    @property
    def lights_at_once(self) -> bool:
        """Whether there are several, whose shadows are marched side by side."""
        is_wide = self.scheduler is not None and self.scheduler.is_wide
        return is_wide and 1 < self.world.lighting.shadows <= MOST_LIGHTS

    @property
    def casts_in_turn(self) -> bool:
        """Whether a loop of unknown length may cast its rays, for one light after another."""
        return type(self) is RayCaster and not self.lights_at_once

    def grown(self, tolerance: PerRay, t: PerRay) -> PerRay:
        """What a ray's `tolerance` has become, `t` further on."""
        return self.tolerance._replace(start=tolerance).at(lax.stop_gradient(t))

    def each(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A stage: `function` of one ray, for all."""
        return fusion_barrier(vmap_unrolled(function, *arguments))

    def loop(
        self,
        bound: int,
        unfinished: Callable[[State], Array],
        step: Callable[[Array, State], State],
        state: State,
    ) -> State:
        """Take one step, and then more while `unfinished`, up to `bound` in all."""
        if bound == 1:
            return step(ZERO, state)
        return self._repeated(bound, lambda i, x: (i == 0) | unfinished(x), step, state)

    def _repeated(self, bound: int, wanted: Any, step: Any, state: State) -> State:
        return lax.while_loop(
            lambda pair: (pair[0] < bound) & wanted(*pair),
            lambda pair: (pair[0] + 1, step(*pair)),
            (ZERO, state),
        )[1]

    def _searched(self, search: RayQuery, like: Any, *lanes: Any) -> tuple[Shape, Any]:
        return search(self.scheduler, self.march_range, *lanes)

    def first(
        self,
        origin: Vectors,
        direction: Vectors,
        far: PerRay,
        side: PerRay | None,
        tolerance: PerRay,
    ) -> RayHit:
        """Where each ray next crosses a surface, given the `tolerance` at its origin.

        `side` is -1 inside a solid, and otherwise 1.
        """
        steps = self.options.steps

        def search(
            scheduler: Scheduler,
            march_range: MarchRange,
            rays: Any,
            tolerance: Tolerance,
            far: PerRay,
            side: Any,
        ) -> tuple[Shape, Any]:
            most = march_range.steps_or(steps)
            shape, found = scheduler.march(march_range.boxes, rays, tolerance, far, most, side)
            t = jnp.where(found.hit, found.distance, 0)
            return shape, (found.hit, t, fusion_barrier(tolerance.after(t, found.overshoot)))

        given = (origin, direction), self.tolerance._replace(start=tolerance), far, side
        shape, found = self._searched(search, (far > 0, far, far), *given)
        return RayHit(shape, *found)

    def followed(self, found: RayHit, origin: Vectors, direction: Vectors, side: PerRay) -> PerRay:
        """How far off a hit is, as a function of the world and the ray."""
        return found.t

    def narrowest(
        self, origin: Vectors, direction: Vectors, far: PerRay, spread: PerRay, tolerance: PerRay
    ) -> tuple[Shape, PerRay]:
        return self._searched(narrowest, far, origin, direction, far, spread, tolerance)

    def around(self, point: Vectors, radius: PerRay) -> Shape:
        """The shape, as far as it matters within `radius` of each point."""
        if self.scheduler is None:
            return self.world.shape
        return self.scheduler.along(point, jnp.ones_like(point), 0.0, radius)


class Replay(RayCaster):
    def each(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return fusion_barrier(vmap_last_axis(function, *arguments))

    def _repeated(self, bound: int, wanted: Any, step: Any, state: State) -> State:
        # Only each step's state and searches are kept, and the rest is worked out again.
        @functools.partial(jax.checkpoint, policy=is_staged, prevent_cse=False)
        def one(state: State, i: Array) -> tuple[State, None]:
            return lax.cond(wanted(i, state), step, lambda _, same: same, i, state), None

        return lax.scan(one, state, jnp.arange(bound, dtype=jnp.int32))[0]

    def _searched(self, search: RayQuery, like: Any, *lanes: Any) -> tuple[Shape, Any]:
        def run(on_cpu: bool, given: Any) -> Any:
            shape, march_range, lanes = given
            scheduler = scheduler_for(on_cpu, shape)
            return scheduler.map_lanes(
                lambda *some: search(scheduler, march_range, *some)[1], *lanes
            )

        return self.world.shape, staged(run, (self.world.shape, self.march_range, lanes), like)

    def followed(self, found: RayHit, origin: Vectors, direction: Vectors, side: PerRay) -> PerRay:
        def one(t: Scalar, origin: Vector, direction: Vector, side: Scalar) -> Scalar:
            point = lax.stop_gradient(origin + t * direction)
            gradient = side * gradient_at(lax.stop_gradient(found.shape), point)
            field, gradient = fusion_barrier((side * distance(found.shape, point), gradient))
            return implicit_distance(t, origin, direction, field, gradient, RIM_COSINE)

        return self.each(one, found.t, origin, direction, side)


def replay_chunk_size(chunk: int, world: World, options: Options) -> int:
    """How many rays a `Replay` takes, in the memory that a plain `chunk` of them needs."""
    if options.most_rays > _MAX_REPLAYED:
        raise ValueError(
            f"bounces must be at most {_MAX_REPLAYED.bit_length() - 2} for the derivative of a "
            f"scene that both mirrors light and lets it through, got {options.bounces}"
        )
    batch_shape = sum(len(stack.table.boxes) for stack in groups_of(world.shape))
    return max(chunk * _STATES // max(options.most_rays, batch_shape, 4 * _STATES), 1)


def if_any(wanted: Bool[Array, " rays"], work: Callable[[], State]) -> State:
    """`work()` if any ray wants it, and otherwise zeros."""
    once = jax.jit(work)
    like = once.eval_shape()
    return lax.cond(
        wanted.any(), once, lambda: jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), like)
    )


def tree_where(first: Array, a: Any, b: Any) -> Any:
    return jax.tree.map(lambda x, y: jnp.where(jnp.broadcast_to(first, x.shape), x, y), a, b)
