"""The searches that light's transport asks for, made in two ways.

A `Tracer` is for a picture: it runs in a tile's native loop. A `Replay` is for a derivative: its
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

from arraygfx._kernel import settled
from arraygfx._loops import ZERO, State
from arraygfx._staging import is_staged, staged
from arraygfx._unroll import each_ray, lanewise
from arraygfx._vectors import Scalar, Vector
from arraygfx.sdf._device import MOST_LIGHTS, Device, device_for
from arraygfx.sdf._implicit import RIM, gradient_at, sliding
from arraygfx.sdf._penumbra import narrowest
from arraygfx.sdf._pruning import stacks_of
from arraygfx.sdf._shape import Shape, distance
from arraygfx.sdf._tolerance import Tolerance
from arraygfx.sdf._tracing import Lanes, Range, Vectors
from arraygfx.sdf._world import Options, World

# A replay keeps a state for each ray that one may become. A plain ray's memory holds this many.
_STATES, _MOST_REPLAYED = 32, 1 << 11

# Gives the shape as far as it matters to some rays, and what was found along them.
Search = Callable[..., tuple[Shape, Any]]


class Found(NamedTuple):
    shape: Shape  # as far as it matters there
    hit: Bool[Array, " rays"]
    t: Lanes  # 0 for a miss
    tolerance: Lanes  # for rays that leave the hit


@dataclasses.dataclass(frozen=True)
class Tracer:
    device: Device | None
    world: World
    scope: Range
    options: Options
    tolerance: Tolerance  # of the first rays
    far: Lanes

    @classmethod
    def of(
        cls, device: Device | None, world: World, scope: Range, options: Options, origin: Vectors
    ) -> "Tracer":
        """For rays from `origin`, and all that they become."""
        limits = settled(lanewise(scope.limits, lax.stop_gradient(origin)))
        return cls(device, world, scope, options, *limits)

    @property
    def shadow_reach(self) -> Lanes:
        """How far off a surface can be and still cast a shadow."""
        return self.far

    @property
    def lights_at_once(self) -> bool:
        """Whether there are several, whose shadows are marched side by side."""
        is_wide = self.device is not None and self.device.is_wide
        return is_wide and 1 < self.world.lighting.shadows <= MOST_LIGHTS

    def grown(self, tolerance: Lanes, t: Lanes) -> Lanes:
        """What a ray's `tolerance` has become, `t` further on."""
        return self.tolerance._replace(start=tolerance).at(lax.stop_gradient(t))

    def each(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A stage: `function` of one ray, for all."""
        return settled(lanewise(function, *arguments))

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

    def _searched(self, search: Search, like: Any, *lanes: Any) -> tuple[Shape, Any]:
        return search(self.device, self.scope, *lanes)

    def first(
        self, origin: Vectors, direction: Vectors, far: Lanes, side: Lanes | None, tolerance: Lanes
    ) -> Found:
        """Where each ray next crosses a surface, given the `tolerance` at its origin.

        `side` is -1 inside a solid, and otherwise 1.
        """
        steps = self.options.steps

        def search(
            device: Device, scope: Range, rays: Any, tolerance: Tolerance, far: Lanes, side: Any
        ) -> tuple[Shape, Any]:
            most = scope.steps_or(steps)
            shape, found = device.march(scope.boxes, rays, tolerance, far, most, side)
            t = jnp.where(found.hit, found.distance, 0)
            return shape, (found.hit, t, settled(tolerance.after(t, found.overshoot)))

        given = (origin, direction), self.tolerance._replace(start=tolerance), far, side
        shape, found = self._searched(search, (far > 0, far, far), *given)
        return Found(shape, *found)

    def followed(self, found: Found, origin: Vectors, direction: Vectors, side: Lanes) -> Lanes:
        """How far off a hit is, as a function of the world and the ray."""
        return found.t

    def narrowest(
        self, origin: Vectors, direction: Vectors, far: Lanes, spread: Lanes, tolerance: Lanes
    ) -> tuple[Shape, Lanes]:
        return self._searched(narrowest, far, origin, direction, far, spread, tolerance)

    def around(self, point: Vectors, radius: Lanes) -> Shape:
        """The shape, as far as it matters within `radius` of each point."""
        if self.device is None:
            return self.world.shape
        return self.device.along(point, jnp.ones_like(point), 0.0, radius)


class Replay(Tracer):
    def each(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return settled(each_ray(function, *arguments))

    def _repeated(self, bound: int, wanted: Any, step: Any, state: State) -> State:
        # Only each step's state and searches are kept, and the rest is worked out again.
        @functools.partial(jax.checkpoint, policy=is_staged, prevent_cse=False)
        def one(state: State, i: Array) -> tuple[State, None]:
            return lax.cond(wanted(i, state), step, lambda _, same: same, i, state), None

        return lax.scan(one, state, jnp.arange(bound, dtype=jnp.int32))[0]

    def _searched(self, search: Search, like: Any, *lanes: Any) -> tuple[Shape, Any]:
        def run(on_cpu: bool, given: Any) -> Any:
            shape, scope, lanes = given
            device = device_for(on_cpu, shape)
            return device.map_lanes(lambda *some: search(device, scope, *some)[1], *lanes)

        return self.world.shape, staged(run, (self.world.shape, self.scope, lanes), like)

    def followed(self, found: Found, origin: Vectors, direction: Vectors, side: Lanes) -> Lanes:
        def one(t: Scalar, origin: Vector, direction: Vector, side: Scalar) -> Scalar:
            point = lax.stop_gradient(origin + t * direction)
            gradient = side * gradient_at(lax.stop_gradient(found.shape), point)
            field, gradient = settled((side * distance(found.shape, point), gradient))
            return sliding(t, origin, direction, field, gradient, RIM)

        return self.each(one, found.t, origin, direction, side)


def replayed_together(chunk: int, world: World, options: Options) -> int:
    """How many rays a `Replay` takes, in the memory that a plain `chunk` of them needs."""
    if options.most_rays > _MOST_REPLAYED:
        raise ValueError(
            f"bounces must be at most {_MOST_REPLAYED.bit_length() - 2} for the derivative of a "
            f"scene that both mirrors light and lets it through, got {options.bounces}"
        )
    things = sum(len(stack.table.boxes) for stack in stacks_of(world.shape))
    return max(chunk * _STATES // max(options.most_rays, things, 4 * _STATES), 1)


def when(wanted: Bool[Array, " rays"], work: Callable[[], State]) -> State:
    """`work()` if any ray wants it, and otherwise zeros."""
    once = jax.jit(work)
    like = once.eval_shape()
    return lax.cond(
        wanted.any(), once, lambda: jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), like)
    )


def either(first: Array, a: Any, b: Any) -> Any:
    return jax.tree.map(lambda x, y: jnp.where(jnp.broadcast_to(first, x.shape), x, y), a, b)
