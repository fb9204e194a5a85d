"""Operators that take effect gradually, along the line from one point to another."""

import functools

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import (
    Numbers,
    broadcast_batches,
    check_type,
    choice,
    coordinates,
    floats,
    is_traced,
)
from arraygfx._base.registry import stored_as
from arraygfx._compiling.programs import program
from arraygfx._core.color import saturate
from arraygfx._core.nodes import unchecked
from arraygfx._core.vectors import Scalar, Vector, dot, length, unit
from arraygfx._jax.kernels import clamp, fast_max, fast_min
from arraygfx.curves import EASINGS
from arraygfx.sdf._shapes.booleans import merged_if_many
from arraygfx.sdf._shapes.chain import node_over
from arraygfx.sdf._shapes.composite import Composite
from arraygfx.sdf._shapes.distances import FARTHEST, MIN_LENGTH
from arraygfx.sdf._shapes.operators import Gain
from arraygfx.sdf._shapes.shape import (
    Boxes,
    Distortion,
    Operator,
    Sample,
    Shape,
    parameter,
    shape_method,
    static,
)
from arraygfx.sdf._shapes.surface import mixed

# No divisor makes up for an infinite slope. A mix of two fields cannot go past either of them.
BEND_EASINGS = tuple(name for name, easing in EASINGS.items() if easing.slope < np.inf)
TRANSITION_EASINGS = tuple(name for name in BEND_EASINGS if EASINGS[name].range == (0, 1))


def _rate(start: Vector, end: Vector) -> Vector:
    """The gradient of a point's progress, which is 0 level with `start` and 1 level with `end`."""
    return unit(end - start) / fast_max(length(end - start), MIN_LENGTH)


def _share(point: Vector, start: Vector, end: Vector, easing: str) -> Scalar:
    return EASINGS[easing].curve(saturate(dot(point - start, _rate(start, end))))


@stored_as("sdf.bend_along")
class BendAlong(Composite):
    shape: Shape
    start: Float[Array, "... 3"] = parameter(1)
    end: Float[Array, "... 3"] = parameter(1)
    offset: Float[Array, "... 3"] = parameter(1)
    easing: str = static()

    @property
    def _gain(self) -> Float[Array, "..."]:
        return _shear_gains(self.start, self.end, self.offset, EASINGS[self.easing].slope)

    def _composed(self) -> Shape:
        return unchecked(Gain, unchecked(Sheared, *self._fields), self._gain)

    def _distorted(self, of_parts: Distortion) -> Distortion:
        return of_parts._replace(is_divided=True)


@program
def _shear_gains(start: Array, end: Array, offset: Array, slope: float) -> Array:
    """One over the most that a bend lengthens a step."""

    @functools.partial(jnp.vectorize, signature="(3),(3),(3)->()")
    def gain(start: Vector, end: Vector, offset: Vector) -> Scalar:
        # The Jacobian is I - w n' for a unit n. Its norm is (|2 n - w| + |w|) / 2, and w may have
        # either sign.
        w, n = slope * length(_rate(start, end)) * offset, unit(end - start)
        return 2 / (jnp.sqrt(4 + 4 * jnp.abs(dot(w, n)) + dot(w, w)) + length(w))

    return gain(start, end, offset)


class Sheared(Operator):
    """A prepared `BendAlong`, before its field is divided."""

    start: Float[Array, "... 3"] = parameter(1)
    end: Float[Array, "... 3"] = parameter(1)
    offset: Float[Array, "... 3"] = parameter(1)
    easing: str = static()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        share = _share(point, self.start, self.end, self.easing)
        return self.shape._sample(point - share * self.offset, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        a, b = (share * self.offset for share in EASINGS[self.easing].range)
        return self.shape._boxes(level) + jnp.stack([fast_min(a, b), fast_max(a, b)])[None]


@stored_as("sdf.transition")
class Transition(Shape):
    first: Shape
    second: Shape
    start: Float[Array, "... 3"] = parameter(1)
    end: Float[Array, "... 3"] = parameter(1)
    easing: str = static()

    def _share(self, point: Vector) -> Scalar:
        return _share(point, self.start, self.end, self.easing)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        first, second = (shape._sample(point, painted) for shape in (self.first, self.second))
        a, b = (clamp(x.distance, -FARTHEST, FARTHEST) for x in (first, second))
        share, span = self._share(point), self.end - self.start
        mix = (1 - share) * a + share * b
        # The mix has a slope of up to 1 + k |b - a|. A divisor that varies has a slope of its own,
        # which the last term makes up for.
        k = EASINGS[self.easing].slope * length(_rate(self.start, self.end))
        divided = mix / (1 + k * (jnp.abs(b - a) + jnp.abs(mix)))
        # Past either end, the mix is one shape's own field, which holds as far back as that end.
        past = jnp.abs(dot(point - self.start - span / 2, unit(span))) - length(span) / 2
        beyond = clamp(mix, fast_min(divided, -past), fast_max(divided, past))
        # The solid is within the shapes' union and around their intersection.
        distance = clamp(jnp.where(past > 0, beyond, divided), fast_min(a, b), fast_max(a, b))
        return Sample(distance, mixed(first.surface, second.surface, share))

    def _boxes(self, level: Scalar) -> Boxes:
        boxes = [shape._boxes(level) for shape in (self.first, self.second)]
        return merged_if_many(jnp.concatenate(boxes))

    def _distorted(self, of_parts: Distortion) -> Distortion:
        return of_parts._replace(is_divided=True)


@shape_method
def bend_along(shape: Shape, start: Numbers, end: Numbers, offset: Numbers, easing: str) -> Shape:
    offsets = coordinates(offset, "offset", 3)
    line = _line(start, end, shape=shape._batch_shape, offset=offsets.shape[:-1])
    return node_over(BendAlong, shape, *line, offsets, _easing(easing, BEND_EASINGS))


@shape_method
def transition(shape: Shape, other: Shape, start: Numbers, end: Numbers, easing: str) -> Shape:
    check_type(other, "other", Shape, "a shape")
    line = _line(start, end, shape=shape._batch_shape, other=other._batch_shape)
    return node_over(Transition, shape, other, *line, _easing(easing, TRANSITION_EASINGS))


def _line(start: Numbers, end: Numbers, **batch_shapes: tuple[int, ...]) -> tuple[Array, Array]:
    a, b = coordinates(start, "start", 3), coordinates(end, "end", 3)
    broadcast_batches(**batch_shapes, start=a.shape[:-1], end=b.shape[:-1])
    if not is_traced((start, end)) and (floats(start, "start") == floats(end, "end")).all(-1).any():
        raise ValueError(f"start and end must differ, got {start!r:.80} and {end!r:.80}")
    return a, b


def _easing(name: str, allowed: tuple[str, ...]) -> str:
    if isinstance(name, str) and name in EASINGS and name not in allowed:
        fault = "overshoots" if name in BEND_EASINGS else "is infinitely steep"
        raise ValueError(f"easing must be one of {', '.join(allowed)}, got {name!r}, which {fault}")
    return choice(name, "easing", allowed)
