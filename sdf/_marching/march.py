"""Sphere tracing (Hart 1996): a field's value at a point is a step that can pass no surface.

A hit is a change of sign, not a small value. So outlines are exact, and a sheet where the field
only touches zero, as over a hole cut flush with a face, is not a surface.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._base.arguments import namespace
from arraygfx._core.vectors import Scalar, Vector, length
from arraygfx._jax.kernels import clamp, fast_max, fast_min, fusion_barrier
from arraygfx._jax.loops import ZERO
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._camera import RayGenerator
from arraygfx.sdf._marching.tolerance import Tolerance
from arraygfx.sdf._shapes.booleans import boxes_where, is_finite
from arraygfx.sdf._shapes.shape import Boxes, Shape, distance, hull

PerRay = Float[Array, " rays"]
Vectors = Float[Array, "3 rays"]
Steps = Any  # the most that a ray takes: an int, or an array of one
Field = Callable[..., PerRay]  # of x, y and z

# The defaults, as multiples of the scene's radius: the tolerance's limit, and past the horizon.
_TOLERANCE, _FAR = 1e-4, 1e4
# Under that limit, the tolerance is this part of a pixel, in a picture of at least so many rows.
_PIXEL_FRACTION, _MIN_ROWS = 1 / 64, 512
# A march has no pixels. Its rays are as fine as those of a picture one radian tall.
_RATE = _PIXEL_FRACTION / _MIN_ROWS
# The tolerance is at least this part of its limit, so that a ray from the origin gets going.
_MIN_TOLERANCE = 1e-12
# A ray inside a solid takes this many times the steps: in haste it would pass a flush joint.
_INSIDE_BUDGET = 8


class MarchRange(NamedTuple):
    """Where a march looks, and how closely. None or 0 is a default, from the scene's scale."""

    boxes: Boxes
    tolerance: Scalar | None
    far: Scalar | None
    center: Vector
    radius: Scalar  # of what is finite in the scene, or 0
    fineness: float = 1.0  # divides the tolerance
    steps: Int[Array, ""] | None = None  # in place of the options' own
    # The tolerance that suits a camera's pixels: at the camera, and for each unit of distance.
    pixel: tuple[Any, Any] = (0.0, _RATE)
    anchor: Vector | None = None  # where the origin is in the user's axes, if it was moved

    @staticmethod
    def of(shape: Shape, tolerance: Scalar | None, far: Scalar | None) -> "MarchRange":
        return MarchRange.around(lax.stop_gradient(shape)._boxes(jnp.zeros(())), tolerance, far)

    @staticmethod
    def around(
        boxes: Boxes, tolerance: Scalar | None = None, far: Scalar | None = None
    ) -> "MarchRange":
        low, high = hull(boxes_where(boxes, is_finite(boxes)))
        some = (low <= high).all() & (low < high).any()
        center, radius = (
            jnp.where(some, (low + high) / 2, 0),
            jnp.where(some, length(high - low), 0),
        )
        return MarchRange(
            boxes_where(boxes, jnp.ones(len(boxes), bool)), tolerance, far, center, radius / 2
        )

    def seen_by(self, raygen: RayGenerator, rows: Any) -> "MarchRange":
        """For the rays of a picture with so many `rows`."""
        share = _PIXEL_FRACTION * fast_min(jnp.asarray(rows / _MIN_ROWS), 1.0)
        width, growth = (share * length(x[:, 1]) for x in lax.stop_gradient(raygen))
        return self._replace(pixel=(width, growth))

    def limits(self, origin: Vector) -> tuple[Tolerance, Scalar]:
        """A ray's tolerance and reach. If nothing is finite, its origin sets the scale."""
        away = length(origin - self.center)
        scale = jnp.where(
            self.radius > 0, self.radius, jnp.where((origin != self.center).any(), away, 1)
        )
        limit, far = (
            default if given is None else jnp.where(given == 0, default, given)
            for given, default in (
                (self.tolerance, _TOLERANCE * scale),
                (self.far, away + _FAR * scale),
            )
        )
        width, rate = self.pixel
        # Coordinates are rounded in proportion to their size, so that counts as distance too.
        start = width + rate * length(origin) + _MIN_TOLERANCE * limit
        start = start if self.tolerance is None else jnp.where(self.tolerance == 0, start, limit)
        parts = start, jnp.full_like(start, rate), limit
        return Tolerance(*(x / self.fineness for x in parts)), far

    def placed(self, point: Vector) -> Vector:
        """`point`, in the user's axes."""
        return point if self.anchor is None else point + self.anchor

    def steps_or(self, steps: int) -> Steps:
        return steps if self.steps is None else self.steps

    def reach(self, origin: Vector, t: Scalar) -> Scalar:
        """More than a hit at `t` is off its surface."""
        return 16 * self.limits(origin)[0].widest_step(t)


class Crossing(NamedTuple):
    hit: Bool[Array, " rays"]
    distance: PerRay
    steps: Int[Array, " rays"]
    overshoot: Any = None  # how far below zero the field is, just past each hit


class Beams(NamedTuple):
    """Rays from `near` to `far`, that meet whatever comes within `radius` along each axis."""

    origin: Vectors
    direction: Vectors
    rate: Vectors  # of distance along the ray, by each coordinate
    far: PerRay
    radius: PerRay
    near: PerRay | float = 0.0

    @staticmethod
    def of(origin: Vectors, direction: Vectors, far: Any, radius: Any) -> "Beams":
        # No zeros, which times an infinite side would be NaN.
        rate = fusion_barrier(tuple(1 / jnp.where(jnp.abs(d) < 1e-30, 1e-30, d) for d in direction))
        return Beams(origin, direction, rate, *jnp.broadcast_arrays(far, radius, rate[0])[:2])

    def at(self, t: PerRay) -> Vectors:
        return jnp.stack([o + t * d for o, d in zip(self.origin, self.direction, strict=True)])

    def through(self, box: Float[Array, "2 3"]) -> tuple[PerRay, PerRay]:
        """Where each enters and leaves `box`. One that misses it leaves first."""
        enter, leave = jnp.zeros_like(self.far) + self.near, self.far
        for low, high, start, rate in zip(*box, self.origin, self.rate, strict=True):
            ends = (low - start - self.radius) * rate, (high - start + self.radius) * rate
            enter = fast_max(enter, jnp.where(rate > 0, *ends))
            leave = fast_min(leave, jnp.where(rate > 0, *ends[::-1]))
        return enter, leave


def _span(boxes: Boxes, rays: Beams) -> tuple[PerRay, PerRay]:
    """From where each ray first enters a box to where it last leaves one."""

    def widen(span: tuple[PerRay, PerRay], box: Array) -> tuple[tuple[PerRay, PerRay], None]:
        enter, leave = rays.through(box)
        enter, leave = (
            jnp.where(enter <= leave, enter, jnp.inf),
            jnp.where(enter <= leave, leave, -1),
        )
        return (fast_min(span[0], enter), fast_max(span[1], leave)), None

    nothing = jnp.full_like(rays.far, jnp.inf), jnp.full_like(rays.far, -1)
    return lax.scan(widen, nothing, boxes, unroll=4)[0]


def field_of(shape: Shape) -> Field:
    return functools.partial(vmap_unrolled, lambda *point: distance(shape, jnp.stack(point)))


class MarchState(NamedTuple):
    probe: PerRay  # where a ray looks next; infinite once it has ended
    steps: Int[Array, " rays"]
    near: PerRay  # the farthest point known to be outside
    gap: PerRay  # the field there
    beyond: PerRay  # the nearest point known to be inside
    depth: PerRay  # the field there

    def crossing(self, far: PerRay) -> Crossing:
        secant = self.near + (self.beyond - self.near) * self.gap / (self.gap - self.depth)
        hit = self.beyond < jnp.inf
        t = jnp.where(hit, clamp(secant, 0, self.beyond), far)
        return Crossing(hit, t, self.steps, -self.depth)


class RayMarch(NamedTuple):
    """For where rays with unit directions first enter a shape, between `start` and `end`.

    No ray runs out of steps. After half of them its stride grows, so as to reach the ray's
    end with an eighth to spare, and those bisect any surface that it has stepped through.
    """

    origin: Any  # x, y and z
    direction: Any
    start: PerRay
    end: PerRay
    tolerance: Tolerance
    steps: Steps
    # How a step's parts are kept apart, and how it is known whether any ray wants something.
    barrier: Callable[[Any], Any] = fusion_barrier
    any_ray: Callable[[Array], Array] = jnp.any
    # What a loop does to a choice between an old value and a new one.
    carried: Callable[[Any], Any] = lambda x: x
    # For rays that may be inside a solid: -1 for those, which look for the way out, and else 1.
    side: PerRay | None = None
    choose: Callable[..., Any] = lax.cond  # between two ways to take a step

    @staticmethod
    def within(
        boxes: Boxes, rays: tuple[Vectors, Vectors], tolerance: Tolerance, far: PerRay, steps: Steps
    ) -> "RayMarch":
        origin, direction = fusion_barrier([tuple(vectors) for vectors in rays])
        whole = RayMarch(
            origin, direction, jnp.zeros_like(far), far, fusion_barrier(tolerance), steps
        )
        return whole.between(*_span(boxes, Beams.of(origin, direction, jnp.inf, 0.0)))

    def between(self, enter: PerRay, leave: PerRay) -> "RayMarch":
        """Narrowed to where each ray may meet anything."""
        end = fast_min(leave + self.tolerance.widest_step(leave), self.end)
        start = fast_max(enter - self.tolerance.widest_step(enter), self.start)
        start, end = fusion_barrier((jnp.where(enter <= end, start, jnp.inf), end))
        return self._replace(start=start, end=end)

    def begun(self) -> MarchState:
        full = functools.partial(jnp.full_like, self.start)
        return MarchState(
            self.start, full(0, jnp.int32), self.start, full(0), full(jnp.inf), full(-1)
        )

    @property
    def lanes(self) -> dict[str, Any]:
        """The fields that have a number for each ray."""
        names = "origin", "direction", "start", "end", "tolerance", "side"
        return {name: getattr(self, name) for name in names}

    def finished(self, field: Field, begun: MarchState | None = None) -> MarchState:
        turns = self.steps * (1 if self.side is None else _INSIDE_BUDGET)
        return self.continued(field, begun or self.begun(), ZERO, turns, jnp.inf)[1]

    def continued(
        self, field: Field, progress: MarchState, turn: Array, last_turn: Any, horizon: Any
    ) -> tuple[Array, MarchState]:
        """Take steps, in a `field` that holds as far as `horizon`. Rays wait there."""

        def unfinished(state: tuple[Array, MarchState]) -> Array:
            return (state[0] < last_turn) & self.any_ray(state[1].probe < horizon)

        def step(state: tuple[Array, MarchState]) -> tuple[Array, MarchState]:
            return state[0] + 1, self.stepped(field, horizon, *state)

        return lax.while_loop(unfinished, step, (turn, progress))

    def stepped(self, field: Field, horizon: Any, turn: Array, old: MarchState) -> MarchState:
        probe, going = old.probe, old.probe < horizon
        point = (o + probe * d for o, d in zip(self.origin, self.direction, strict=True))
        value = self.barrier(field(*point))
        if self.side is not None:
            # The way out is a least step early, so that glass ends where it stands on a floor.
            value = jnp.where(self.side < 0, -value - self.tolerance.step(probe), value)
        if horizon is not jnp.inf:
            value = fast_min(value, horizon - probe)
        inside = value < -self.tolerance.depth(probe)
        side = self.barrier(jnp.where(going, jnp.where(inside, -1, 1), 0).astype(value.dtype))
        near, gap, beyond, depth = (
            self.barrier(self.carried(x))
            for x in (
                jnp.where(side > 0, probe, old.near),
                jnp.where(side > 0, value, old.gap),
                jnp.where(side < 0, probe, old.beyond),
                jnp.where(side < 0, value, old.depth),
            )
        )
        safe = near + fast_max(gap, 0) + self.tolerance.step(near)
        is_late = turn >= self.steps // 2
        stride = self.choose(is_late, self._late_stride, lambda _, t: t * 0, old.steps, near)
        ahead = fast_min(fast_max(safe, near + fast_min(stride, (beyond - near) / 2)), self.end)
        # Half a step more, so that a probe that was made by a safe step always ends the search.
        found = safe + self.tolerance.at(near) / 2 >= beyond
        more = ~found & (near + gap < self.end) & (near < self.end) & (old.steps < self.steps - 1)
        probe = self.carried(jnp.where(going, jnp.where(more, ahead, jnp.inf), probe))
        if self.side is not None:
            going &= (self.side > 0) | (turn % _INSIDE_BUDGET == 0)
        return MarchState(
            probe, jnp.where(going, old.steps + 1, old.steps), near, gap, beyond, depth
        )

    def _late_stride(self, taken: Array, near: PerRay) -> PerRay:
        """A stride that reaches the end in time; gentle at first, as most rays are nearly there."""
        patient = self.steps // 2
        hurried = namespace(self.steps).maximum(self.steps - patient - self.steps // 8 - 2, 1)
        late = (taken - patient).astype(near.dtype)
        done, due = ((fast_max(late + i, 0) / hurried.astype(near.dtype)) ** 3 for i in (0, 1))
        share = jnp.where(due < 1, (due - done) / (1 - done), 1)
        so_far, whole = (t - self.start + self.tolerance.at(near) for t in (near, self.end))
        return so_far * (jnp.exp(share * jnp.log(fast_max(whole / so_far, 1))) - 1)
