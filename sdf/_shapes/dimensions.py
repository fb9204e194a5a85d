"""Walls, roundings and blends that keep their size after a twist, bend, warp or displacement.

Those operators divide their field, so that a march cannot overstep. An operator that then reads
the field as a length would find it too short. So under such an operator the division is undone,
and the whole result is divided once, by the greatest slope that it may have.
"""

import functools
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import float_dtype, is_traced, namespace
from arraygfx._compiling.programs import program
from arraygfx._core.nodes import replace_unchecked, trampoline, unchecked
from arraygfx.sdf._shapes.affine import LinearMap
from arraygfx.sdf._shapes.booleans import Difference, Intersection, Union, extents, union
from arraygfx.sdf._shapes.chain import Chain, Previous
from arraygfx.sdf._shapes.distances import MIN_LENGTH
from arraygfx.sdf._shapes.easing import BendAlong, Transition
from arraygfx.sdf._shapes.operators import Displace, Gain, Morph, Round, Scale, Shell, Stretch
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._shapes.twisting import Twist, Wound, bounding_radius
from arraygfx.sdf._shapes.warping import Warp

# The bounds of each member of a shape's batch, given the links of a `Chain` that come before it.
BoundsFunction = Callable[[tuple[Shape, ...], Shape], Any]


def with_true_lengths(
    shape: Shape, bounds: BoundsFunction = lambda _, shape: extents(shape)
) -> Shape:
    """`shape`, with every length measured in an undivided field."""
    return trampoline(_Rewriter(bounds).divided(shape))


class _Undivided(NamedTuple):
    shape: Shape
    slope: Any  # the most that its field changes over a unit of length

    def divided(self) -> Shape:
        return unchecked(Gain, self.shape, _float_array(1 / self.slope))


class _Rewriter(NamedTuple):
    """A walk of the tree. Its methods are generators for `trampoline`, so it does not recurse."""

    bounds: BoundsFunction
    earlier: tuple[Shape, ...] = ()  # within a chain, the links so far
    slope: Any = 1  # what the last of them was divided by

    def divided(self, shape: Shape) -> Generator[Any, Any, Shape]:
        """`shape`, with a field that is safe to march."""
        if not shape._extent.distortion.is_divided:
            return shape
        if isinstance(shape, Chain):
            return (yield self._chain(shape))[0]
        shape, parts = _sized_first(shape), []
        has_divided_part = any(part._extent.distortion.is_divided for part in shape._parts)
        if has_divided_part and _length_read(shape) is not None:
            return (yield self.undivided(shape, 0)).divided()
        for part in shape._parts:
            parts.append((yield self.divided(part)))
        return shape._with_parts(parts)

    def undivided(self, shape: Shape, margin: Any) -> Generator[Any, Any, _Undivided]:
        """`shape`, with a field that is a true length within `margin` of its surface."""
        shape, distortion = _sized_first(shape), shape._extent.distortion
        is_mix = isinstance(shape, Morph | Transition)
        if is_mix or not (distortion.is_divided or distortion.has_previous):
            # Undoing a division within a mix would change the shape that it gives.
            return _Undivided((yield self.divided(shape)), 1)
        if isinstance(shape, Chain | Previous):
            is_chain = isinstance(shape, Chain)
            shape, slope = (yield self._chain(shape)) if is_chain else (shape, self.slope)
            return _Undivided(unchecked(Gain, shape, _float_array(slope)), slope)

        parts, divisor, length = [], 1, _length_read(shape)
        within = (margin if length is None else margin + length) / _min_scale(shape)
        for part in shape._parts:
            parts.append((yield self.undivided(part, within)))
        shape, slopes = shape._with_parts([x.shape for x in parts]), [x.slope for x in parts]
        if isinstance(shape, Twist):
            shape, divisor = self._unwound(shape, margin)
        elif isinstance(shape, Displace):
            shape, divisor = _displaced(shape, margin)
        elif isinstance(shape, BendAlong | Warp):
            divisor = 1 / _float_array(shape._gain)
            shape = unchecked(Gain, shape, _float_array(divisor))
        steepest = functools.reduce(namespace(slopes).maximum, slopes)
        return _Undivided(shape, steepest * _max_abs(divisor))

    def _unwound(self, twist: Twist, margin: Any) -> tuple[Shape, Any]:
        bounds = self.bounds(self.earlier, twist.shape)
        edge, divisor = _winding(bounds, twist.rate, _float_array(margin), twist._axes)
        wound = unchecked(Wound, twist.shape, twist.rate, edge, *twist._axes)
        return unchecked(Gain, wound, divisor), divisor

    def _chain(self, chain: Any) -> Generator[Any, Any, tuple[Shape, Any]]:
        within = _Rewriter(self.bounds)
        for link in chain.links:
            rewritten = yield within.undivided(link, 0)
            within = _Rewriter(self.bounds, (*within.earlier, rewritten.divided()), rewritten.slope)
        return unchecked(Chain, within.earlier), within.slope


def _float_array(value: Any) -> Any:
    return namespace(value).asarray(value, float_dtype())


def _without_gradient(limit: Array) -> Any:
    return lax.stop_gradient(limit) if is_traced(limit) else _float_array(limit)


def _max_abs(values: Any) -> Any:
    return abs(_float_array(values)).max(initial=0)


def _length_read(shape: Shape) -> Any:
    """How far from the surface it reads its parts' fields as lengths; or None if it does not."""
    match shape:
        case Round():
            return _max_abs(shape.radius)
        case Shell():
            return _max_abs(shape.thickness) / 2
        case Displace():
            return _without_gradient(shape.amplitude)
        case Union() | Intersection() | Difference() if shape.smooth is not None:
            return _max_abs(shape.smooth)
    return None


def _min_scale(shape: Shape) -> Any:
    if isinstance(shape, LinearMap):
        matrix = _float_array(shape.matrix)
        return namespace(matrix).linalg.svdvals(matrix).min(initial=np.inf) + MIN_LENGTH
    if not isinstance(shape, Scale | Stretch):
        return 1
    factors = shape.factor if isinstance(shape, Scale) else shape.factors
    return abs(_float_array(factors)).min(initial=np.inf) + MIN_LENGTH


def _sized_first(shape: Shape) -> Shape:
    """Move a shell or a rounding under a twist or a transition, whose divisor may vary in space."""
    if not isinstance(shape, Round | Shell):
        return shape
    if isinstance(inner := shape.shape, Twist):
        return replace_unchecked(inner, shape=replace_unchecked(shape, shape=inner.shape))
    if not isinstance(inner, Transition):
        return shape

    def grown(radius: Any) -> Shape:
        return inner._with_parts([unchecked(Round, x, _float_array(radius)) for x in inner._parts])

    if isinstance(shape, Round):
        return grown(shape.radius)
    half = _float_array(shape.thickness) / 2
    return unchecked(Difference, grown(half), grown(-half), None)


@program
def _winding(
    bounds: Float[Array, "... 2 3"], rate: Array, margin: Array, axes: tuple[int, int]
) -> tuple[Array, Array]:
    """The edge of a twist, `margin` further out; and what it divides its field by."""
    edge = bounding_radius(bounds, axes[0]) + margin
    divisor = unchecked(Wound, None, rate, edge, *axes)._divisor
    # With no edge, the divisor grows away from the axis. This is its value there.
    return edge, jnp.where(edge < jnp.inf, divisor, 2)


def _displaced(node: Displace, margin: Any) -> tuple[Shape, Any]:
    """Grown and shrunk again, so that its longer step for far points starts past `margin`."""
    margin, divisor = _float_array(margin), _float_array(1 + _without_gradient(node.lipschitz))
    grown = replace_unchecked(node, shape=unchecked(Round, node.shape, margin))
    return unchecked(Round, unchecked(Gain, grown, divisor), _float_array(-margin)), divisor


def prepared(shape: Shape) -> Shape:
    """`shape` as a renderer takes it: unbatched, and with every array that it uses as a leaf."""
    if shape._is_table:
        return shape

    def visit(node: Any) -> Any:
        if not isinstance(node, Shape):
            return node
        inner = jax.tree.map(visit, node, is_leaf=lambda x: x is not node and isinstance(x, Shape))
        return inner._prepared()

    return visit(with_true_lengths(union(shape)))
