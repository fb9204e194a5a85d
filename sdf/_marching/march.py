"""The fast sphere tracer (Hart 1996): a field's value is a step that cannot cross a surface.

A hit is a change of sign, not a small value. So silhouettes are exact, and a sheet where the field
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
Steps = Any  # a ray's step budget: an int, or a scalar array
Field = Callable[..., PerRay]  # of x, y and z

# Defaults, as multiples of the scene's radius: the tolerance's limit, and the far distance.
_TOLERANCE, _FAR = 1e-4, 1e4
# Below that limit, the tolerance is this fraction of a pixel, in an image of at least these rows.
_PIXEL_FRACTION, _MIN_ROWS = 1 / 64, 512
# `march` has no pixels, so its tolerance is that of an image one radian tall.
_RATE = _PIXEL_FRACTION / _MIN_ROWS
# The tolerance is at least this fraction of its limit, so that a ray from the origin advances.
_MIN_TOLERANCE = 1e-12
# A ray inside a solid gets this many times the step budget, because enlarged steps could skip the
# boundary between touching solids.
_INSIDE_BUDGET = 8
# A secant step stops a little short, so that rounding does not carry it through a flat face.
_SECANT_SHARE, _TINY = 0.998, 1e-30


def _or_default(value: Scalar | None, default: Scalar) -> Scalar:
    return default if value is None else jnp.where(value == 0, default, value)


class MarchRange(NamedTuple):
    """Where to march, and how finely. None or 0 asks for a default from the scene's scale."""

    boxes: Boxes
    tolerance: Scalar | None
    far: Scalar | None
    center: Vector
    radius: Scalar  # of the scene's finite parts, or 0
    fineness: float = 1.0  # divides the tolerance
    steps: Int[Array, ""] | None = None  # overrides `Options.steps`, as a run-time value
    # The tolerance that suits a camera's pixels: at the camera, and for each unit of distance.
    pixel: tuple[Any, Any] = (0.0, _RATE)
    anchor: Vector | None = None  # this origin in the user's axes, after `centered`

    @staticmethod
    def of(shape: Shape, tolerance: Scalar | None, far: Scalar | None) -> "MarchRange":
        return MarchRange.around(lax.stop_gradient(shape)._boxes(jnp.zeros(())), tolerance, far)

    @staticmethod
    def around(
        boxes: Boxes, tolerance: Scalar | None = None, far: Scalar | None = None
    ) -> "MarchRange":
        low, high = hull(boxes_where(boxes, is_finite(boxes)))
        exists = (low <= high).all() & (low < high).any()
        center = jnp.where(exists, (low + high) / 2, 0)
        diameter = jnp.where(exists, length(high - low), 0)
        boxes = boxes_where(boxes, jnp.ones(len(boxes), bool))
        return MarchRange(boxes, tolerance, far, center, diameter / 2)

    def for_camera(self, raygen: RayGenerator, rows: Any) -> "MarchRange":
        """With the tolerance that suits this camera's pixels, in an image of `rows` rows."""
        share = _PIXEL_FRACTION * fast_min(jnp.asarray(rows / _MIN_ROWS), 1.0)
        width, growth = (share * length(x[:, 1]) for x in lax.stop_gradient(raygen))
        return self._replace(pixel=(width, growth))

    def limits(self, origin: Vector) -> tuple[Tolerance, Scalar]:
        """A ray's tolerance and far distance. If nothing is finite, its origin sets the scale."""
        away = length(origin - self.center)
        scale = jnp.where(
            self.radius > 0, self.radius, jnp.where((origin != self.center).any(), away, 1)
        )
        limit, far = _TOLERANCE * scale, away + _FAR * scale
        limit, far = _or_default(self.tolerance, limit), _or_default(self.far, far)
        width, rate = self.pixel
        # Coordinates are rounded in proportion to their size, so that counts as distance too.
        start = width + rate * length(origin) + _MIN_TOLERANCE * limit
        start = start if self.tolerance is None else jnp.where(self.tolerance == 0, start, limit)
        parts = start, jnp.full_like(start, rate), limit
        return Tolerance(*(x / self.fineness for x in parts)), far

    def in_user_axes(self, point: Vector) -> Vector:
        return point if self.anchor is None else point + self.anchor

    def steps_or(self, steps: int) -> Steps:
        return steps if self.steps is None else self.steps

    def hit_margin(self, origin: Vector, t: Scalar) -> Scalar:
        """An upper bound on how far a hit at `t` is from its surface."""
        return 16 * self.limits(origin)[0].widest_step(t)


class Crossing(NamedTuple):
    hit: Bool[Array, " rays"]
    distance: PerRay
    steps: Int[Array, " rays"]
    overshoot: Any = None  # how far below zero the field is, just past each hit


class Beams(NamedTuple):
    """Thick rays from `near` to `far`, which meet anything within `radius` along each axis."""

    origin: Vectors
    direction: Vectors
    rate: Vectors  # 1 / direction
    far: PerRay
    radius: PerRay
    near: PerRay | float = 0.0

    @staticmethod
    def of(origin: Vectors, direction: Vectors, far: Any, radius: Any) -> "Beams":
        # Avoid dividing by zero, which would lead to NaN at a box's side.
        rate = fusion_barrier(tuple(1 / jnp.where(jnp.abs(d) < 1e-30, 1e-30, d) for d in direction))
        return Beams(origin, direction, rate, *jnp.broadcast_arrays(far, radius, rate[0])[:2])

    def at(self, t: PerRay) -> Vectors:
        return jnp.stack([o + t * d for o, d in zip(self.origin, self.direction, strict=True)])

    def through(self, box: Float[Array, "2 3"]) -> tuple[PerRay, PerRay]:
        """The slab test: where each enters and leaves `box`. For a miss, leave < enter."""
        enter, leave = jnp.zeros_like(self.far) + self.near, self.far
        for low, high, start, rate in zip(*box, self.origin, self.rate, strict=True):
            ends = (low - start - self.radius) * rate, (high - start + self.radius) * rate
            enter = fast_max(enter, jnp.where(rate > 0, *ends))
            leave = fast_min(leave, jnp.where(rate > 0, *ends[::-1]))
        return enter, leave


def _span(boxes: Boxes, rays: Beams) -> tuple[PerRay, PerRay]:
    """From where each ray first enters a box to where it last leaves one."""

    def widen(span: tuple[PerRay, PerRay], box: Array) -> tuple[tuple[PerRay, PerRay], None]:
        near, far = rays.through(box)
        enter, leave = jnp.where(near <= far, near, jnp.inf), jnp.where(near <= far, far, -1)
        return (fast_min(span[0], enter), fast_max(span[1], leave)), None

    empty = jnp.full_like(rays.far, jnp.inf), jnp.full_like(rays.far, -1)
    return lax.scan(widen, empty, boxes, unroll=4)[0]


def field_of(shape: Shape) -> Field:
    return functools.partial(vmap_unrolled, lambda *point: distance(shape, jnp.stack(point)))


class MarchState(NamedTuple):
    probe: PerRay  # the next t to evaluate; infinite once the ray has ended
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


def _secant_step(old: MarchState, near: PerRay, gap: PerRay, beyond: PerRay) -> PerRay:
    """How far a convex field stays positive: past two samples, it lies above their secant.

    Once its one crossing is bracketed, any step is safe.
    """
    fall = (old.gap - gap) / fast_max(near - old.near, _TINY)
    step = jnp.where(old.steps > 0, _SECANT_SHARE * gap / fast_max(fall, _TINY), 0)
    return jnp.where(beyond < jnp.inf, jnp.inf, step)


class RayMarch(NamedTuple):
    """The search for where rays with unit directions first enter a shape, in `start`..`end`.

    No ray runs out of steps. After half of its budget its steps are enlarged, to reach `end` with
    an eighth of the budget to spare. Those spare steps bisect any surface that it stepped through.
    """

    origin: Any  # x, y and z
    direction: Any
    start: PerRay
    end: PerRay
    tolerance: Tolerance
    steps: Steps
    # Hooks for a scheduler: the fusion barrier within a step, and the reduction over rays.
    barrier: Callable[[Any], Any] = fusion_barrier
    any_ray: Callable[[Array], Array] = jnp.any
    # Applied to each `where` between a loop variable's old and new values.
    carried: Callable[[Any], Any] = lambda x: x
    # Only if rays may start inside a solid: -1 for those, which search for the exit, and else 1.
    side: PerRay | None = None
    choose: Callable[..., Any] = lax.cond  # picks a normal or an enlarged step
    # Only if it may be so: whether the field is a convex function, which allows far longer steps.
    is_convex: Bool[Array, ""] | None = None

    @staticmethod
    def within(
        boxes: Boxes, rays: tuple[Vectors, Vectors], tolerance: Tolerance, far: PerRay, steps: Steps
    ) -> "RayMarch":
        origin, direction = fusion_barrier([tuple(vectors) for vectors in rays])
        start = jnp.zeros_like(far)
        whole = RayMarch(origin, direction, start, far, fusion_barrier(tolerance), steps)
        return whole.between(*_span(boxes, Beams.of(origin, direction, jnp.inf, 0.0)))

    def between(self, enter: PerRay, leave: PerRay) -> "RayMarch":
        """Narrowed to the interval in which each ray may meet anything."""
        end = fast_min(leave + self.tolerance.widest_step(leave), self.end)
        start = fast_max(enter - self.tolerance.widest_step(enter), self.start)
        start, end = fusion_barrier((jnp.where(enter <= end, start, jnp.inf), end))
        return self._replace(start=start, end=end)

    def initial_state(self) -> MarchState:
        full = functools.partial(jnp.full_like, self.start)
        steps = full(0, jnp.int32)
        return MarchState(self.start, steps, self.start, full(0), full(jnp.inf), full(-1))

    @property
    def lanes(self) -> dict[str, Any]:
        """The fields that have a number for each ray."""
        names = "origin", "direction", "start", "end", "tolerance", "side"
        return {name: getattr(self, name) for name in names}

    def finished(self, field: Field, begun: MarchState | None = None) -> MarchState:
        iterations = self.steps * (1 if self.side is None else _INSIDE_BUDGET)
        return self.advance(field, begun or self.initial_state(), ZERO, iterations, jnp.inf)[1]

    def advance(
        self, field: Field, progress: MarchState, turn: Array, last_turn: Any, horizon: Any
    ) -> tuple[Array, MarchState]:
        """Take steps, in a `field` that is valid as far as `horizon`. Rays wait there."""

        def unfinished(state: tuple[Array, MarchState]) -> Array:
            return (state[0] < last_turn) & self.any_ray(state[1].probe < horizon)

        def step(state: tuple[Array, MarchState]) -> tuple[Array, MarchState]:
            return state[0] + 1, self.stepped(field, horizon, *state)

        return lax.while_loop(unfinished, step, (turn, progress))

    def stepped(self, field: Field, horizon: Any, turn: Array, old: MarchState) -> MarchState:
        """Evaluate the field at `probe`, tighten the bracket, and choose the next probe."""
        probe, active = old.probe, old.probe < horizon
        point = (o + probe * d for o, d in zip(self.origin, self.direction, strict=True))
        value = self.barrier(field(*point))
        if self.side is not None:
            # The exit is one minimum step early, so that glass ends where it stands on a floor.
            value = jnp.where(self.side < 0, -value - self.tolerance.step(probe), value)
        if horizon is not jnp.inf:
            value = fast_min(value, horizon - probe)
        inside = value < -self.tolerance.depth(probe)
        # Floats, because integers would lose their sign in the GPU kernel: see `signed_select`.
        sign = self.barrier(jnp.where(active, jnp.where(inside, -1.0, 1.0), 0).astype(value.dtype))
        outside = jnp.where(sign > 0, probe, old.near), jnp.where(sign > 0, value, old.gap)
        within = jnp.where(sign < 0, probe, old.beyond), jnp.where(sign < 0, value, old.depth)
        near, gap, beyond, depth = (self.barrier(self.carried(x)) for x in (*outside, *within))
        safe = near + fast_max(gap, 0) + self.tolerance.step(near)
        is_late = turn >= self.steps // 2
        stride = self.choose(is_late, self._enlarged_step, lambda _, t: t * 0, old.steps, near)
        if self.is_convex is not None:
            stride = jnp.where(self.is_convex, _secant_step(old, near, gap, beyond), stride)
        ahead = fast_min(fast_max(safe, near + fast_min(stride, (beyond - near) / 2)), self.end)
        # Add half a tolerance, so that a probe made by a safe step always ends the search.
        is_bracketed = safe + self.tolerance.at(near) / 2 >= beyond
        goes_on = ~is_bracketed & (near + gap < self.end) & (near < self.end)
        goes_on &= old.steps < self.steps - 1
        probe = self.carried(jnp.where(active, jnp.where(goes_on, ahead, jnp.inf), probe))
        if self.side is not None:
            active &= (self.side > 0) | (turn % _INSIDE_BUDGET == 0)
        taken = jnp.where(active, old.steps + 1, old.steps)
        return MarchState(probe, taken, near, gap, beyond, depth)

    def _enlarged_step(self, taken: Array, near: PerRay) -> PerRay:
        """A step that reaches the end in time. It grows slowly, as most rays are nearly done."""
        normal_steps = self.steps // 2
        remaining = self.steps - normal_steps - self.steps // 8 - 2
        enlarged = namespace(self.steps).maximum(remaining, 1)
        late = (taken - normal_steps).astype(near.dtype)
        done, due = ((fast_max(late + i, 0) / enlarged.astype(near.dtype)) ** 3 for i in (0, 1))
        fraction = jnp.where(due < 1, (due - done) / (1 - done), 1)
        so_far, whole = (t - self.start + self.tolerance.at(near) for t in (near, self.end))
        return so_far * (jnp.exp(fraction * jnp.log(fast_max(whole / so_far, 1))) - 1)
