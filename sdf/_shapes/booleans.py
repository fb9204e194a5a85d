"""Union, intersection and difference, all from one blended minimum."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, broadcast_batches, check_type, leaf, scalar
from arraygfx._base.registry import stored_as
from arraygfx._core.nodes import unchecked
from arraygfx._core.vectors import Scalar, Vector
from arraygfx.sdf._shapes.chain import chained, node_over
from arraygfx.sdf._shapes.paint import terms_of
from arraygfx.sdf._shapes.shape import (
    Boxes,
    Distortion,
    Sample,
    Scalars,
    Shape,
    hull,
    parameter,
    shape_method,
)
from arraygfx.sdf._shapes.surface import filled, mixed

# The field of an empty shape. It is finite, so that differences of it are too.
EMPTY_DISTANCE = 1e30
# A blend radius of zero or less is taken as this.
_MIN_RADIUS = 1e-12
# Past this many boxes, testing a ray against each costs more than it saves.
MAX_BOXES = 16


class Blend(NamedTuple):
    """Fields that differ by d radii blend to `(1 - d) ** power / (2 * power)` radii lower."""

    power: int
    # A chain of blends reaches further than one does. Past this many radii it moves a surface by
    # under a thousandth of a radius.
    reach: int


_SMOOTH = Blend(power=2, reach=3)  # Quilez's quadratic minimum
# The plane (a + b - radius) / 2. Each blend of a chain passes on half a change, a radius further.
_CHAMFER = Blend(power=1, reach=11)


class Fillet(NamedTuple):
    """A blend with its radius. All zeros means a sharp join."""

    radius: Scalar
    rate: Scalar  # one over the radius
    depth: Scalar  # how far the blend lowers two equal fields
    is_round: Any

    @staticmethod
    def of(smooth: Scalar, power: Any) -> "Fillet":
        radius = jnp.maximum(smooth, _MIN_RADIUS)
        return Fillet(radius, 1 / radius, radius / (2 * power), power == 2)


def _nearer(a: Sample, b: Sample, smooth: Scalar | None, kind: Blend) -> Sample:
    return minimum(a, b, None if smooth is None else Fillet.of(smooth, kind.power))


def minimum(a: Sample, b: Sample, fillet: Fillet | None) -> Sample:
    """The minimum of two fields. With a fillet they blend, and so do their colours."""
    b_is_nearer = b.distance < a.distance
    distance = jnp.where(b_is_nearer, b.distance, a.distance)
    blend = jnp.zeros_like(distance)
    if fillet is not None:
        apart = jnp.where(b_is_nearer, a.distance - b.distance, b.distance - a.distance)
        blend = jnp.maximum(fillet.radius - apart, 0) * fillet.rate
        distance = distance - blend * jnp.where(fillet.is_round, blend, 1) * fillet.depth
    share = jnp.where(b_is_nearer, 1 - blend / 2, blend / 2)
    return Sample(distance, mixed(a.surface, b.surface, share))


def _negated(sample: Sample) -> Sample:
    return sample._replace(distance=-sample.distance)


def merged_if_many(boxes: Boxes) -> Boxes:
    """A few boxes that cover `boxes`. Infinite ones stay apart, so the rest can be framed."""
    return boxes if len(boxes) <= MAX_BOXES else covering(boxes)


def covering(boxes: Boxes) -> Boxes:
    """The hull of the finite ones, and that of the rest."""
    return jnp.stack([hull(boxes_where(boxes, is_finite(boxes) == kind)) for kind in (True, False)])


def is_finite(boxes: Boxes) -> Array:
    return jnp.isfinite(boxes).all(axis=(1, 2))


def boxes_where(boxes: Boxes, wanted: Array) -> Boxes:
    """`boxes`, with the unwanted ones, and any that are inside out, made empty."""
    wanted &= (boxes[:, 0] <= boxes[:, 1]).all(axis=-1)
    return jnp.where(wanted[:, None, None], boxes, jnp.array([[[jnp.inf], [-jnp.inf]]]))


def extents(shape: Shape) -> Float[Array, "*batch 2 3"]:
    """The bounds of each member of a shape's batch."""

    def one(member: Shape) -> Float[Array, "2 3"]:
        boxes = member._boxes(jnp.zeros(()))
        return hull(boxes_where(boxes, jnp.ones(len(boxes), bool)))

    if not shape._batch_shape:
        return one(shape)
    rows, member_of = shape._in_rows(shape._batch_shape)
    return jax.vmap(lambda row: one(member_of(row)))(rows).reshape(*shape._batch_shape, 2, 3)


class Stacked(Shape):
    """An instance group: shapes of one structure, as one whose arrays have a row for each."""

    rows: Shape

    @staticmethod
    def of(shapes: list[Shape]) -> "Stacked":
        return Stacked(jax.tree.map(lambda *rows: jnp.stack(rows), *shapes))

    def _map_parameters(self, change: Callable[[Array, int], Any]) -> Self:
        return self

    def _in_rows(self, batch_shape: tuple[int, ...]) -> tuple[list[Array], Callable[..., Shape]]:
        rows, tree = jax.tree.flatten(self.rows)
        return rows, functools.partial(jax.tree.unflatten, tree)

    @property
    def _batch_shape(self) -> tuple[int, ...]:
        return (len(jax.tree.leaves(self.rows)[0]),)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return union(self)._sample(point, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return union(self)._boxes(level)


@stored_as("sdf.union")
class Union(Shape):
    shapes: tuple[Shape, ...]  # their batch axes are folded into the union, not shared with it
    smooth: Scalar | None  # the radius of the blend
    _blend: ClassVar[Blend] = _SMOOTH

    def _prepared(self) -> Shape:
        """Group parts of one structure, so that they compile to one loop, as batch axes do."""

        def kind(shape: Shape) -> Any:
            arrays, tree = jax.tree.flatten(shape)
            stackable = arrays and not shape._batch_shape
            return (tree, *(array.shape for array in arrays)) if stackable else object()

        groups: dict[Any, list[Shape]] = {}
        for run, (key, similar) in enumerate(itertools.groupby(self.shapes, kind)):
            # Order matters to a blend, so there only neighbours are grouped.
            groups.setdefault(key if self.smooth is None else run, []).extend(similar)
        parts = (Stacked.of(group) if len(group) > 1 else group[0] for group in groups.values())
        return type(self)(tuple(parts), self.smooth)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        total, nearer = None, functools.partial(_nearer, smooth=self.smooth, kind=self._blend)
        for shape in self.shapes:
            if shape._batch_shape:
                total = self._joined(total, shape, point, painted)
            else:
                sample = shape._sample(point, painted)
                total = sample if total is None else nearer(total, sample)
        return total or Sample(jnp.full((), EMPTY_DISTANCE, point.dtype))

    def _joined(self, total: Sample | None, shape: Shape, point: Vector, painted: bool) -> Sample:
        """The union of `total` and each member of a shape's batch."""
        total = total or Sample(jnp.full((), EMPTY_DISTANCE, point.dtype))
        terms = terms_of(shape) if painted else ()
        total = total._replace(surface=filled(total.surface, terms) or None)
        start, as_sample = ravel_pytree(total)

        def join(so_far: Scalars, xyz: Scalars, member: Shape) -> Scalars:
            sample = member._sample(jnp.stack(xyz), painted)
            joined = _nearer(as_sample(jnp.stack(so_far)), sample, self.smooth, self._blend)
            return [*ravel_pytree(joined)[0]]

        return as_sample(jnp.stack(shape._fold(join, [*start], [*point])))

    def _boxes(self, level: Scalar) -> Boxes:
        if self.smooth is not None:
            # One blend lowers the field by a fraction of its radius, and any number by all of it.
            pair = sum(math.prod(shape._batch_shape) for shape in self.shapes) <= 2
            level = level + jnp.maximum(self.smooth, 0) / (2 * self._blend.power if pair else 1)

        def boxes_of(shape: Shape) -> Boxes:
            if not shape._batch_shape:
                return shape._boxes(level)
            rows, member_of = shape._in_rows(shape._batch_shape)
            return jax.vmap(lambda row: member_of(row)._boxes(level))(rows).reshape(-1, 2, 3)

        return merged_if_many(jnp.concatenate([jnp.zeros((0, 2, 3)), *map(boxes_of, self.shapes)]))


@stored_as("sdf.intersection")
class Intersection(Shape):
    first: Shape
    second: Shape
    smooth: Float[Array, "..."] | None = parameter()
    _blend: ClassVar[Blend] = _SMOOTH

    def _sample(self, point: Vector, painted: bool) -> Sample:
        a, b = (shape._sample(point, painted) for shape in (self.first, self.second))
        return _maximum(a, b, self.smooth, self._blend)

    def _boxes(self, level: Scalar) -> Boxes:
        a, b = self.first._boxes(level)[:, None], self.second._boxes(level)[None]
        low, high = jnp.maximum(a[:, :, 0], b[:, :, 0]), jnp.minimum(a[:, :, 1], b[:, :, 1])
        return merged_if_many(jnp.stack([low, high], axis=2).reshape(-1, 2, 3))


@stored_as("sdf.difference")
class Difference(Shape):
    first: Shape
    second: Shape
    smooth: Float[Array, "..."] | None = parameter()
    _blend: ClassVar[Blend] = _SMOOTH

    def _sample(self, point: Vector, painted: bool) -> Sample:
        a, b = (shape._sample(point, painted) for shape in (self.first, self.second))
        return _maximum(a, _negated(b), self.smooth, self._blend)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.first._boxes(level)


@stored_as("sdf.chamfered_union")
class ChamferedUnion(Union):
    _blend: ClassVar[Blend] = _CHAMFER


@stored_as("sdf.chamfered_intersection")
class ChamferedIntersection(Intersection):
    _blend: ClassVar[Blend] = _CHAMFER


@stored_as("sdf.chamfered_difference")
class ChamferedDifference(Difference):
    _blend: ClassVar[Blend] = _CHAMFER


def _maximum(a: Sample, b: Sample, smooth: Scalar | None, kind: Blend) -> Sample:
    """The maximum of two fields. A face made by an unpainted one takes the other's colour."""
    a = a._replace(surface=b.surface) if a.surface is None else a
    b = b._replace(surface=a.surface) if b.surface is None else b
    return _negated(_nearer(_negated(a), _negated(b), smooth, kind))


@shape_method
def union(*shapes: Shape, smooth: Numbers = None, chamfer: Numbers = None) -> Shape:
    """All of `shapes`, and all along their leading axes. `combining.py` has the public booleans."""
    name, radius = _blend_of(smooth, chamfer)
    for shape in shapes:
        check_type(shape, "each of shapes", Shape, "a shape")
    node = Union if chamfer is None else ChamferedUnion
    return _united(node, None if radius is None else scalar(radius, name), *shapes)


@chained
def _united(kind: type[Union], radius: Scalar | None, *shapes: Shape) -> Shape:
    parts: list[Shape] = []
    depth = 1
    for shape in shapes:
        # A long chain of `|` stays one level deep.
        is_sharp = isinstance(shape, Union) and shape.smooth is None and radius is None
        parts += shape.shapes if isinstance(shape, Union) and is_sharp else [shape]
        depth = max(depth, shape._depth + (not is_sharp))
    node = unchecked(kind, tuple(parts), radius)
    node._note(depth, Distortion.of(shapes))
    return node


@shape_method
def intersection(
    shape: Shape, *others: Shape, smooth: Numbers = None, chamfer: Numbers = None
) -> Shape:
    node = Intersection if chamfer is None else ChamferedIntersection
    return _fold_pairwise(node, shape, others, *_blend_of(smooth, chamfer))


@shape_method
def difference(
    shape: Shape, *others: Shape, smooth: Numbers = None, chamfer: Numbers = None
) -> Shape:
    node = Difference if chamfer is None else ChamferedDifference
    return _fold_pairwise(node, shape, others, *_blend_of(smooth, chamfer))


def _blend_of(smooth: Numbers, chamfer: Numbers) -> tuple[str, Numbers]:
    if smooth is not None and chamfer is not None:
        raise ValueError("give smooth or chamfer, but got both")
    return ("smooth", smooth) if chamfer is None else ("chamfer", chamfer)


def _fold_pairwise(
    node: type, shape: Shape, others: tuple[Shape, ...], blend: str, size: Numbers
) -> Shape:
    radius = None if size is None else leaf(size, blend)
    named = {"shape": shape} | {f"others[{i}]": other for i, other in enumerate(others)}
    for name, operand in named.items():
        check_type(operand, name, Shape, "a shape")
    batch_shapes = {name: operand._batch_shape for name, operand in named.items()}
    broadcast_batches(**batch_shapes, **{blend: () if radius is None else radius.shape})
    return functools.reduce(lambda a, b: node_over(node, a, b, radius), others, shape)
