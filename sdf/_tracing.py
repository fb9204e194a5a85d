"""Sphere tracing (Hart 1996): a field's value at a point is a step that can pass no surface.

A hit is a change of sign, not a small value. So outlines are exact, and a sheet where the field
only touches zero, as over a hole cut flush with a face, is not a surface.
"""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._kernel import clamp, least, most, settled
from arraygfx._loops import ZERO
from arraygfx.sdf._booleans import boxes_where, is_finite
from arraygfx.sdf._shape import Boxes, Shape, distance, hull
from arraygfx.sdf._unroll import lanewise
from arraygfx.sdf._vectors import Scalar, Vector, length

Lanes = Float[Array, " rays"]
Vectors = Float[Array, "3 rays"]

# The defaults, as multiples of the scene's radius: well under a pixel, and past a floor's horizon.
_TOLERANCE, _FAR = 1e-4, 1e4
# A value is inside when it is this part of the tolerance below zero, which rounding is not.
_DEPTH = 1 / 64


class Range(NamedTuple):
    """Where a march looks, and how closely. None is a default, from the scene's scale."""

    boxes: Boxes
    tolerance: Scalar | None
    far: Scalar | None
    center: Vector
    radius: Scalar  # of what is finite in the scene, or 0
    fineness: float = 1.0  # divides the tolerance

    @staticmethod
    def of(shape: Shape, tolerance: Scalar | None, far: Scalar | None) -> "Range":
        boxes = lax.stop_gradient(shape)._boxes(jnp.zeros(()))
        low, high = hull(boxes_where(boxes, is_finite(boxes)))
        some = (low <= high).all() & (low < high).any()
        center, radius = (
            jnp.where(some, (low + high) / 2, 0),
            jnp.where(some, length(high - low), 0),
        )
        return Range(
            boxes_where(boxes, jnp.ones(len(boxes), bool)), tolerance, far, center, radius / 2
        )

    def limits(self, origin: Vector) -> tuple[Scalar, Scalar]:
        """A ray's tolerance and reach. If nothing is finite, its origin sets the scale."""
        away = length(origin - self.center)
        scale = jnp.where(self.radius > 0, self.radius, jnp.where((origin != 0).any(), away, 1))
        return (
            (_TOLERANCE * scale if self.tolerance is None else self.tolerance) / self.fineness,
            away + _FAR * scale if self.far is None else self.far,
        )

    def reach(self, origin: Vector, t: Scalar) -> Scalar:
        """More than a hit at `t` is off its surface."""
        return 16 * slack(self.limits(origin)[0], t)


class Crossing(NamedTuple):
    hit: Bool[Array, " rays"]
    distance: Lanes
    steps: Int[Array, " rays"]


class _Bracket(NamedTuple):
    """The farthest point known to be outside, and the nearest known to be inside."""

    near: Lanes
    gap: Lanes  # the field at `near`
    beyond: Lanes
    depth: Lanes  # the field at `beyond`


def slack(tolerance: Array, t: Array) -> Array:
    """The least step at distance `t`: the tolerance, and enough that rounding does not undo it."""
    return tolerance + 8 * jnp.finfo(t.dtype).eps * t


class Beams(NamedTuple):
    """Rays that end at `far`, and meet whatever comes within `radius` along each axis."""

    origin: Vectors
    direction: Vectors
    rate: Vectors  # of distance along the ray, by each coordinate
    far: Lanes
    radius: Lanes

    @staticmethod
    def of(origin: Vectors, direction: Vectors, far: Any, radius: Any) -> "Beams":
        # No zeros, which times an infinite side would be NaN.
        rate = settled(tuple(1 / jnp.where(jnp.abs(d) < 1e-30, 1e-30, d) for d in direction))
        return Beams(origin, direction, rate, *jnp.broadcast_arrays(far, radius, rate[0])[:2])

    def at(self, t: Lanes) -> Vectors:
        return jnp.stack([o + t * d for o, d in zip(self.origin, self.direction, strict=True)])

    def through(self, box: Float[Array, "2 3"]) -> tuple[Lanes, Lanes]:
        """Where each enters and leaves `box`. One that misses it leaves first."""
        enter, leave = jnp.zeros_like(self.far), self.far
        for low, high, start, rate in zip(*box, self.origin, self.rate, strict=True):
            ends = (low - start - self.radius) * rate, (high - start + self.radius) * rate
            enter = most(enter, jnp.where(rate > 0, *ends))
            leave = least(leave, jnp.where(rate > 0, *ends[::-1]))
        return enter, leave


def _span(boxes: Boxes, rays: Beams) -> tuple[Lanes, Lanes]:
    """From where each ray first enters a box to where it last leaves one."""

    def widen(span: tuple[Lanes, Lanes], box: Array) -> tuple[tuple[Lanes, Lanes], None]:
        enter, leave = rays.through(box)
        enter, leave = (
            jnp.where(enter <= leave, enter, jnp.inf),
            jnp.where(enter <= leave, leave, -1),
        )
        return (least(span[0], enter), most(span[1], leave)), None

    return lax.scan(widen, (jnp.full_like(rays.far, jnp.inf), jnp.full_like(rays.far, -1)), boxes)[
        0
    ]


def cross(
    shape: Shape,
    boxes: Boxes,
    rays: tuple[Vectors, Vectors],
    tolerance: Lanes,
    far: Lanes,
    steps: int,
) -> Crossing:
    """Where rays with unit directions first enter `shape`, within `far`.

    No ray runs out of steps. After half of them its stride grows, so as to reach the ray's
    end with an eighth to spare, and those bisect any surface that it has stepped through.
    """
    origin, direction = settled([tuple(vectors) for vectors in rays])
    enter, leave = _span(boxes, Beams.of(origin, direction, jnp.inf, 0.0))
    end = least(leave + slack(tolerance, leave), far)
    start = jnp.where(enter <= end, most(enter - slack(tolerance, enter), 0), jnp.inf)
    start, end, tolerance = settled((start, end, tolerance))
    patient = steps // 2
    hurried = max(steps - patient - steps // 8 - 2, 1)

    def haste(step: Array, near: Lanes) -> Lanes:
        """A stride that reaches the end in time; gentle at first, as most rays are nearly there."""
        done, due = (((step - patient + i) / hurried).astype(near.dtype) ** 3 for i in (0, 1))
        share = jnp.where(due < 1, (due - done) / (1 - done), 1)
        so_far, whole = near - start + tolerance, end - start + tolerance
        return so_far * (jnp.exp(share * jnp.log(most(whole / so_far, 1))) - 1)

    def safe(bracket: _Bracket) -> Lanes:
        return bracket.near + most(bracket.gap, 0) + slack(tolerance, bracket.near)

    def advance(state: tuple[Array, ...]) -> tuple[Array, ...]:
        step, probe, counts, *ends = state
        old, going = _Bracket(*ends), probe < jnp.inf
        point = [o + probe * d for o, d in zip(origin, direction, strict=True)]
        value = settled(lanewise(lambda *p: distance(shape, jnp.stack(p)), *point))
        inside = value < -_DEPTH * slack(tolerance, probe)
        new = _Bracket(
            *(jnp.where(going & ~inside, x, y) for x, y in ((probe, old.near), (value, old.gap))),
            *(
                jnp.where(going & inside, x, y)
                for x, y in ((probe, old.beyond), (value, old.depth))
            ),
        )
        new = settled(new)
        stride = lax.cond(step >= patient, haste, lambda _, t: jnp.zeros_like(t), step, new.near)
        probe = least(most(safe(new), new.near + least(stride, (new.beyond - new.near) / 2)), end)
        # Half a slack more, so that a probe that was made by a safe step always ends the search.
        found = safe(new) + tolerance / 2 >= new.beyond
        probe = jnp.where(
            going & ~found & (new.near + new.gap < end) & (new.near < end), probe, jnp.inf
        )
        return step + 1, probe, counts + going, *new

    def unfinished(state: tuple[Array, ...]) -> Array:
        return (state[0] < steps) & (state[1] < jnp.inf).any()

    full = functools.partial(jnp.full_like, start)
    state: Any = ZERO, start, full(0, jnp.int32), start, full(0), full(jnp.inf), full(-1)
    _, _, counts, near, gap, beyond, depth = lax.while_loop(unfinished, advance, state)
    # The secant through the bracket's ends.
    t = clamp(near + (beyond - near) * gap / (gap - depth), 0, beyond)
    hit = beyond < jnp.inf
    return settled(Crossing(hit, jnp.where(hit, t, far), counts))
