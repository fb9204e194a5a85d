"""Shapes: trees whose value at a point is a signed distance, below zero inside."""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

import arraygfx.sdf  # a shape's methods make its subclasses, which are looked up when called
from arraygfx._arguments import Numbers, broadcast_things, coordinates, leaf
from arraygfx._color import Color
from arraygfx._texture import Texture
from arraygfx.sdf._surface import Surface
from arraygfx.sdf._unroll import lanewise, unrolled
from arraygfx.sdf._vectors import Scalar, Vector, unit

# Pairs of lowest and highest corners, which may be infinite.
Boxes = Float[Array, "boxes 2 3"]
Scalars = list[Array]
# A running total, after one more thing is looked at from a point.
Join = Callable[[Scalars, Scalars, "Shape"], Scalars]


class Sample(NamedTuple):
    """A field at a point."""

    distance: Scalar
    surface: Surface | None = None  # None if unpainted, or not asked for


def parameter(rank: int = 0) -> Any:
    """Declares a field of which one thing's value has `rank` axes; any before them are many."""
    return eqx.field(metadata={"rank": rank})


class Parameters(eqx.Module):
    """A node whose parameters may have leading axes, which make many things."""

    def _map_parameters(self, change: Callable[[Array, int], Any]) -> Self:
        """Apply `change(array, rank)` to each array that shares this node's leading axes."""
        changed = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Parameters):
                changed[field.name] = value._map_parameters(change)
            elif "rank" in field.metadata and eqx.is_array(value):
                changed[field.name] = change(value, field.metadata["rank"])
        return dataclasses.replace(self, **changed)

    @property
    def _things(self) -> tuple[int, ...]:
        """The leading axes."""
        shapes: list[tuple[int, ...]] = []
        self._map_parameters(lambda array, rank: shapes.append(array.shape[: array.ndim - rank]))
        return jnp.broadcast_shapes(*shapes)


class Shape(Parameters):
    """A solid. Its methods return new shapes; `|`, `&` and `-` combine two.

    Leading axes of its parameters make many solids. They broadcast, until `union` folds them.
    """

    @abc.abstractmethod
    def _sample(self, point: Vector, painted: bool) -> Sample:
        """The field of a shape with no leading axes."""

    @abc.abstractmethod
    def _boxes(self, level: Scalar) -> Boxes:
        """Boxes that together hold every point where the field is at most `level`, from 0 up."""

    def _prepared(self) -> "Shape":
        """The same node, with what does not depend on the point worked out."""
        return self

    def _in_rows(self, things: tuple[int, ...]) -> tuple[list[Array], Callable[..., "Shape"]]:
        """The arrays that vary, with a row for each of `things`; and a shape from one row each."""
        rows = []

        def collect(array: Array, rank: int) -> None:
            if array.ndim > rank:
                one = array.shape[array.ndim - rank :]
                rows.append(jnp.broadcast_to(array, things + one).reshape(math.prod(things), *one))

        def one_of(row: list[Array]) -> Shape:
            rest = iter(row)
            return self._map_parameters(lambda a, rank: next(rest) if a.ndim > rank else a)

        self._map_parameters(collect)
        return rows, one_of

    def _fold(self, join: Join, start: Scalars, point: Scalars) -> Scalars:
        """Join each thing to `start`, in a loop that carries only scalars."""
        rows, one_of = self._in_rows(self._things)

        def step(total: Scalars, row: list[Array]) -> tuple[Scalars, None]:
            return unrolled(lambda total, row: join(total, point, one_of(row)), total, row), None

        return lax.scan(step, start, rows)[0]

    def _at(self, function: Callable[["Shape", Vector], Array], points: Numbers) -> Array:
        points = coordinates(points, "points", 3)
        things = broadcast_things(shape=self._things, points=points.shape[:-1])
        return _map_points(function, self, points, things)

    def __call__(self, points: Numbers) -> Float[Array, "..."]:
        """The signed distance at `points[..., 3]`. After a boolean it is a lower bound."""
        return self._at(distance, points)

    def normal(self, points: Numbers) -> Float[Array, "... 3"]:
        """The field's gradient at `points[..., 3]`, with length 1, or 0 where it has none."""
        return self._at(_normal, points)

    @property
    def bounds(self) -> Float[Array, "2 3"]:
        """The lowest and highest corner of a box around it all; infinite where it has no end."""
        return _bounds(self)

    def translate(self, offset: Numbers) -> "Shape":
        """Moved by `offset`."""
        return arraygfx.sdf._operators.translate(self, offset)

    def rotate(self, angle: Numbers, axis: Numbers) -> "Shape":
        """Turned by `angle` radians about `axis`, through the origin, by the right-hand rule."""
        return arraygfx.sdf._operators.rotate(self, angle, axis)

    def scale(self, factor: Numbers) -> "Shape":
        """Scaled evenly about the origin. Leading axes of `factor` are many shapes."""
        return self._wrapped(arraygfx.sdf._operators.Scale, "factor", leaf(factor, "factor"))

    def round(self, radius: Numbers) -> "Shape":
        """Grown by `radius` all over, which rounds its edges."""
        return self._wrapped(arraygfx.sdf._operators.Round, "radius", leaf(radius, "radius"))

    def paint(self, color: "Color | Texture | arraygfx.sdf._material.Material") -> "Shape":
        """All in a colour, a texture or a `Material`, whatever its parts had before."""
        return arraygfx.sdf._paint.paint(self, color)

    def _wrapped(self, node: Any, name: str, value: Array, rank: int = 0) -> "Shape":
        broadcast_things(shape=self._things, **{name: value.shape[: value.ndim - rank]})
        return node(self, value)

    def __or__(self, other: "Shape") -> "Shape":
        return arraygfx.sdf.union(self, other)

    def __and__(self, other: "Shape") -> "Shape":
        return arraygfx.sdf.intersection(self, other)

    def __sub__(self, other: "Shape") -> "Shape":
        return arraygfx.sdf.difference(self, other)


def distance(shape: Shape, point: Vector) -> Scalar:
    return shape._sample(point, painted=False).distance


def _normal(shape: Shape, point: Vector) -> Vector:
    return unit(jax.grad(functools.partial(distance, shape))(point))


def prepared(shape: Shape) -> Shape:
    """`shape` as a renderer wants it: one thing, whose leaves are all the arrays that it uses."""

    def visit(node: Any) -> Any:
        if not isinstance(node, Shape):
            return node
        inner = jax.tree.map(visit, node, is_leaf=lambda x: x is not node and isinstance(x, Shape))
        return inner._prepared()

    return visit(arraygfx.sdf.union(shape))


def hull(boxes: Boxes) -> Float[Array, "2 3"]:
    return jnp.stack([boxes[:, 0].min(0, initial=jnp.inf), boxes[:, 1].max(0, initial=-jnp.inf)])


@eqx.filter_jit
def _bounds(shape: Shape) -> Float[Array, "2 3"]:
    return hull(arraygfx.sdf.union(shape)._boxes(jnp.zeros(())))


@eqx.filter_jit
def _map_points(function: Any, shape: Shape, points: Array, things: tuple[int, ...]) -> Array:
    rows, one_of = shape._in_rows(things)
    points = jnp.broadcast_to(points, (*things, 3)).reshape(-1, 3)
    lanes = [jnp.moveaxis(array, 0, -1) for array in (points, *rows)]
    results = lanewise(lambda point, *row: function(one_of(row), point), *lanes)
    return jnp.moveaxis(results, -1, 0).reshape(things + results.shape[:-1])
