"""Copies of a shape: on a grid, where a point evaluates only the nearest few, or in a ring."""

import itertools
import math
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import (
    Numbers,
    broadcast_batches,
    count,
    floats,
    is_traced,
    namespace,
    vector,
)
from arraygfx._base.registry import stored_as
from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.nodes import unchecked
from arraygfx._core.vectors import Scalar, Vector, largest_component
from arraygfx._jax.kernels import clamp, fast_max, fast_min
from arraygfx.sdf._shapes.booleans import Union, extents
from arraygfx.sdf._shapes.chain import node_over
from arraygfx.sdf._shapes.dimensions import with_true_lengths
from arraygfx.sdf._shapes.distances import MIN_LENGTH
from arraygfx.sdf._shapes.operators import RotationMatrix, Translate
from arraygfx.sdf._shapes.primitives import centered_box
from arraygfx.sdf._shapes.shape import (
    Boxes,
    Operator,
    Recipe,
    Sample,
    Shape,
    hull,
    parameter,
    shape_method,
    static,
)

Counts = tuple[int | None, ...]  # along x, y and z; None is endless

# A copy that a point does not evaluate stays at least this fraction of a spacing from it.
_GAP = 0.1
# Bounds are grown by this fraction of a spacing, so that no surface lies on them.
_CLEARANCE = 1e-3


@stored_as("sdf.repeat")
class Repeat(Recipe):
    shape: Shape
    spacing: Float[Array, "... 3"] = parameter(1)
    count: Counts = static()
    neighbors: int = static()

    def _prepared(self) -> Shape:
        return _Grid(self.shape, self.spacing, extents(self.shape), self.count, self.neighbors)


class _Grid(Shape):
    shape: Shape
    spacing: Float[Array, "... 3"] = parameter(1)
    extent: Float[Array, "... 2 3"] = parameter(2)  # the shape's bounds
    count: Counts = static()
    neighbors: int = static()

    @property
    def _window(self) -> "Window":
        return copies_near(self.shape, self.spacing, self.extent, self.count, self.neighbors)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self._window._filled()._sample(point, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return self._window._boxes(level)


def copies_near(
    shape: Any, spacing: Array, extent: Array, count: Counts, neighbors: int
) -> "Window":
    counts = np.array([math.inf if n is None else n for n in count], float)
    return unchecked(Window, shape, spacing, extent, counts, np.array(neighbors, float))


class Window(Operator):
    """The union of a window of copies around the point. Once `_filled`, `shape` is those copies.

    Each other copy counts as the layer of space that holds it. So the field does not jump when
    the window moves on, whatever the shape and wherever it is in its cell.
    """

    spacing: Vector
    extent: Float[Array, "2 3"]  # one copy's bounds
    counts: Any  # along each axis; NumPy's if they are known, so that their arithmetic is too
    neighbors: Any

    @property
    def _spacing(self) -> Vector:
        return jnp.where(self.counts > 1, fast_max(jnp.abs(self.spacing), MIN_LENGTH), 0)

    @property
    def _size(self) -> Any:
        """The window's size in copies, along each axis."""
        return namespace(self.counts).minimum(self.counts, 2 * self.neighbors)

    def _around_all(self, box: Float[Array, "2 3"]) -> Float[Array, "2 3"]:
        """A box around every copy of `box`."""
        ends = centered_box(self._spacing * self._middle)[0]
        return jnp.where(self.counts == np.inf, centered_box(jnp.inf)[0], box + ends)

    @property
    def _middle(self) -> Any:
        """The grid's middle, in spacings from the first copy; 0 along an endless axis."""
        return namespace(self.counts).where(self.counts == np.inf, 0, (self.counts - 1) / 2)

    @property
    def _padded_extent(self) -> Float[Array, "2 3"]:
        return self.extent + centered_box(_CLEARANCE * self._spacing.max())[0]

    @property
    def _layer(self) -> tuple[Vector, Vector]:
        """The centre of the layer that holds a copy along each axis, and half its thickness."""
        is_finite = jnp.isfinite(self.extent).all(axis=0)
        low, high = jnp.where(is_finite, self._padded_extent, 0)
        widest = (self.neighbors - _GAP) * self._spacing
        return (low + high) / 2, jnp.where(is_finite, fast_min((high - low) / 2, widest), widest)

    @property
    def _cut(self) -> tuple[Vector, Vector]:
        """That layer, but endless along an axis on which the window holds every copy."""
        center, half = self._layer
        return center, jnp.where(self.counts > self._size, half, jnp.inf)

    def _filled(self) -> "Window":
        return self._filled_with(*self._cut, self._spacing)

    def _filled_with(self, center: Vector, half: Vector, spacing: Any) -> "Window":
        steps = np.array(list(itertools.product(*map(np.arange, self._size))))
        part = unchecked(Layered, self.shape, center, half)
        copies = unchecked(Union, (unchecked(Translate, part, steps * spacing[None]),), None)
        return unchecked(Window, copies, self.spacing, self.extent, self.counts, self.neighbors)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        counts, size, spacing, (center, half) = self.counts, self._size, self._spacing, self._layer
        cell = (point - center) * (1 / jnp.where(counts > size, spacing, 1)) + self._middle
        earliest, latest = namespace(counts).where(counts == np.inf, -np.inf, 0), counts - size
        first = clamp(jnp.floor(cell) - (self.neighbors - 1), earliest, latest)
        near, surface = self.shape._sample(point - (first - self._middle) * spacing, painted)

        before = jnp.where(first > earliest, (cell - first + 1) * spacing - half, jnp.inf)
        after = jnp.where(first < latest, (first + size - cell) * spacing - half, jnp.inf)
        # Those layers are infinite, so the distance to the box around all may be a longer step.
        low, high = self._around_all(self._padded_extent)
        outside = fast_min(largest_component(fast_max(low - point, point - high)), near)
        to_others = -largest_component(-fast_min(before, after))
        return Sample(fast_max(fast_min(near, to_others), outside), surface)

    def _boxes(self, level: Scalar) -> Boxes:
        layers = self._padded_extent[None] + centered_box(level)
        return self._around_all(hull(jnp.concatenate([self.shape._boxes(level), layers])))[None]


class Layered(Operator):
    """A shape, clipped to within `half` of `center` along each axis."""

    center: Vector
    half: Vector

    def _sample(self, point: Vector, painted: bool) -> Sample:
        distance, surface = self.shape._sample(point, painted)
        outside = largest_component(jnp.abs(point - self.center) - self.half)
        return Sample(fast_max(distance, outside), surface)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(level)


@stored_as("sdf.repeat_around")
class RepeatAround(Shape):
    shape: Shape
    count: int = static()
    _axis: ClassVar[int] = 1

    @property
    def _copies(self) -> Shape:
        """A sharp union, which is exact however they overlap, and which a render prunes."""
        angles = 2 * math.pi * np.arange(self.count) / self.count
        cos, sin, zero = np.cos(angles), np.sin(angles), np.zeros(self.count)
        about_y = np.array([[cos, zero, sin], [zero, zero + 1, zero], [-sin, zero, cos]])
        matrices = np.roll(about_y, self._axis - 1, axis=(0, 1))
        return Union((RotationMatrix(self.shape, jnp.asarray(matrices.transpose(2, 0, 1))),), None)

    def _prepared(self) -> Shape:
        return self if self._batch_shape else self._copies

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self._copies._sample(point, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return self._copies._boxes(level)


@shape_method
def repeat_around(shape: Shape, copies: int, kind: type[Shape] = RepeatAround) -> Shape:
    return node_over(kind, shape, count(copies, "count"))


@shape_method
def repeat(shape: Shape, spacing: Numbers, copies: Any, neighbors: int) -> Shape:
    counts = counts_along(3, copies)
    fields = shape, vector(spacing, "spacing", 3), counts, count(neighbors, "neighbors")
    grid = unchecked(Repeat, *fields)
    broadcast_batches(shape=shape._batch_shape, spacing=grid.spacing.shape[:-1])
    if not is_traced(spacing):
        _check_spacing(grid, floats(spacing, "spacing") + np.zeros(3))
    return node_over(Repeat, *fields)


def counts_along(axes: int, copies: Any) -> Counts:
    per_axis = copies if isinstance(copies, tuple | list) else [copies] * axes
    if len(per_axis) != axes:
        raise ValueError(f"count must be one int or None, or {axes} of them, got {copies!r}")
    return tuple(None if n is None else count(n, "count") for n in per_axis)


_extents = bounded_jit(lambda shape: extents(with_true_lengths(shape)))


def _check_spacing(grid: Repeat, spacing: np.ndarray) -> None:
    if not (spacing[..., [n != 1 for n in grid.count]] > 0).all():
        raise ValueError(
            f"spacing must be above 0 along each axis whose count is not 1, got {spacing.tolist()}"
        )
    is_partial = np.array([n is None or n > 2 * grid.neighbors for n in grid.count])
    if not is_partial.any():
        return
    if is_traced(extent := _extents(grid.shape) if grid.shape._batch_shape else grid.shape.bounds):
        return
    width = np.diff(np.asarray(extent), axis=-2)[..., 0, :]
    spans = np.where(is_partial & np.isfinite(width), width, 0) / np.where(is_partial, spacing, 1)
    if (needed := math.ceil(spans.max(initial=0) / 2 + _GAP)) > grid.neighbors:
        raise ValueError(
            f"neighbors must be at least {needed} for a shape whose bounds are "
            f"{spans.max():.3g} spacings wide, got {grid.neighbors}"
        )
