"""Rewrites the nodes that have no kind of row, such as `Prism` or `Repeat`, as ones that do."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import float_dtype, is_traced
from arraygfx._base.jax_state import is_tracing
from arraygfx._compiling.programs import program
from arraygfx._core.functions import Static
from arraygfx._core.nodes import unchecked
from arraygfx._core.vectors import Scalar, Vector
from arraygfx.sdf._shapes.affine import LinearMap
from arraygfx.sdf._shapes.booleans import Union
from arraygfx.sdf._shapes.curved import Cylinder
from arraygfx.sdf._shapes.easing import Transition
from arraygfx.sdf._shapes.operators import Rotate
from arraygfx.sdf._shapes.polyhedra import Polygonal, Prism
from arraygfx.sdf._shapes.primitives import Custom
from arraygfx.sdf._shapes.profile import SpinAround
from arraygfx.sdf._shapes.repetition import Repeat, RepeatAround, Window, copies_near
from arraygfx.sdf._shapes.rods import EndlessCylinder
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._shapes.twisting import Bend, Twist, Wound, bounding_radius
from arraygfx.sdf._shapes.warping import PointMap, Warp
from arraygfx.sdf._table.columns import MIRRORS
from arraygfx.sdf._table.externals import Substituted, Unsupported

BoundsOf = Callable[[Any], Any]  # of a shape

# One array, since externals are shared only if they have the very same arrays.
_ONE = np.ones((), np.float32)


def _polygonal(prism: Prism, _: BoundsOf) -> Shape:
    node = prism._polygonal
    if len(node.mirrors) > MIRRORS:
        raise Unsupported
    mirrors = np.pad(node.mirrors, ((MIRRORS - len(node.mirrors), 0), (0, 0)))
    return unchecked(Polygonal, node.radius, node.height, node.reach, mirrors)


def _ring(ring: RepeatAround, _: BoundsOf) -> Shape:
    if ring._batch_shape:
        raise Unsupported
    angles, axis = np.arange(ring.count) * (2 * np.pi / ring.count), np.eye(3)[ring._axis]
    return unchecked(Union, (unchecked(Rotate, ring.shape, angles, axis),), None)


def _wound(twist: Twist, bounds: BoundsOf) -> Shape:
    edge = _edge(bounds(twist.shape), twist._axes[0])
    return unchecked(Wound, twist.shape, twist.rate, edge, *twist._axes)


@program
def _edge(bounds: Float[Array, "2 3"], axis: int) -> Float[Array, ""]:
    return bounding_radius(bounds, axis)


def _window(grid: Repeat, bounds: BoundsOf) -> Shape:
    if grid._batch_shape:
        raise Unsupported
    window = copies_near(grid.shape, grid.spacing, bounds(grid.shape), grid.count, grid.neighbors)
    counts, neighbors = (np.asarray(x, float_dtype()) for x in (window.counts, window.neighbors))
    center, half, spacing = _layer(window.spacing, window.extent, counts, neighbors)
    return window._filled_with(center, half, np.asarray(spacing))


@program
def _layer(*fields: Any) -> tuple[Array, Array, Array]:
    window = unchecked(Window, None, *fields)
    return *window._cut, window._spacing


def _decomposed(node: LinearMap, _: BoundsOf) -> Shape:
    matrix = node.matrix
    if is_traced(matrix) or not np.isfinite(matrix).all() or not np.linalg.det(matrix).all():
        raise Unsupported
    return node._decomposed()


def _cylinder(node: EndlessCylinder, _: BoundsOf) -> Shape:
    return unchecked(Cylinder, node.radius, np.array(np.inf))


def _substituted(warp: Warp, _: BoundsOf) -> Shape:
    params = ((warp.mapping, Static(axis)) for axis in range(3))
    xyz = (unchecked(Custom, _coordinate, x, warp.box, _ONE) for x in params)
    return warp._limited(unchecked(Substituted, *xyz, warp.shape))


def _coordinate(point: Vector, mapping: PointMap, axis: int) -> Scalar:
    return mapping(point)[axis]


def _transition(node: Transition, _: BoundsOf) -> Shape:
    if is_tracing():  # the table's derivative takes the share of a paint as one number for a row
        raise Unsupported
    return node


REWRITES: dict[type, Callable[[Any, BoundsOf], Shape]] = {
    LinearMap: _decomposed,
    Prism: _polygonal,
    RepeatAround: _ring,
    Twist: _wound,
    Bend: _wound,
    Repeat: _window,
    SpinAround: _ring,
    EndlessCylinder: _cylinder,
    Warp: _substituted,
    Transition: _transition,
}
