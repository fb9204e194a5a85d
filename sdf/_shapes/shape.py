"""Shapes: trees whose value at a point is a signed distance, below zero inside.

To add one, subclass `Primitive`, `Operator` or `Recipe`. `primitives.py` has short examples.
"""

import abc
import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, is_traced
from arraygfx._core.color import Color
from arraygfx._core.displayed import Displayed
from arraygfx._core.nodes import FastModule, field_names, unchecked
from arraygfx._core.vectors import Scalar, Vector, unit
from arraygfx._jax.kernels import fusion_barrier
from arraygfx._jax.unroll import unrolled
from arraygfx._textures.texture import Texture
from arraygfx.sdf._shapes.surface import Surface

# Pairs of lowest and highest corners, which may be infinite.
Boxes = Float[Array, "boxes 2 3"]
Scalars = list[Array]
Function = TypeVar("Function", bound=Callable[..., Any])
# (total, point, one member of a batch) -> the new total.
FoldStep = Callable[[Scalars, Scalars, "Shape"], Scalars]


# The functions behind `Shape`'s methods, by name. Most build a subclass of `Shape`, so each is
# written beside its formula and registered from there, as JAX does for the methods of `jax.Array`.
METHODS: dict[str, Callable[..., Any]] = {}


def shape_method(function: Function) -> Function:
    METHODS[function.__name__] = function
    return function


class Sample(NamedTuple):
    """A field at a point."""

    distance: Scalar
    surface: Surface | None = None  # None if unpainted, or not asked for


def parameter(rank: int = 0) -> Any:
    """Declares an array field: `rank` is 0 for a scalar, 1 for a vector and 2 for a matrix.

    Any axes before those are batch axes. `_sample` and `_boxes` never see them.
    """
    return eqx.field(metadata={"rank": rank})


def static() -> Any:
    """Declares a field that is structure, not a leaf. Unlike `eqx.field`, mypy sees no default."""
    return eqx.field(static=True)


class Distortion(NamedTuple):
    """The ways in which a tree's field falls short of a distance."""

    is_divided: bool = False  # to stay 1-Lipschitz, as by a twist or a displacement
    has_previous: bool = False  # it continues in an earlier link of a `Chain`
    unevenness: float = 1.0  # its largest scale factor over its smallest, where those are known

    @staticmethod
    def of(nodes: Iterable["Parameters"]) -> "Distortion":
        every = zip(Distortion(), *(node._extent.distortion for node in nodes), strict=True)
        return Distortion._make(map(max, every))

    def stretched(self, factors: Any) -> "Distortion":
        if not eqx.is_array(factors) or is_traced(factors):
            return self
        sizes = np.abs(np.asarray(factors))
        with np.errstate(all="ignore"):
            ratio = (sizes.max(axis=-1) / sizes.min(axis=-1)).max(initial=1)
        return self._replace(unevenness=self.unevenness * float(ratio))


class _Summary(NamedTuple):
    leading_axes: tuple[int, ...] | None  # None if they do not broadcast
    depth: int  # of the tree
    distortion: Distortion


class Parameters(FastModule, eqx.Module):
    """A node whose parameters may have batch axes, which make it a batch of many members."""

    def _map_parameters(self, change: Callable[[Array, int], Any]) -> Self:
        """Apply `change(array, rank)` to each array that shares this node's batch axes."""
        changed = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Parameters):
                changed[field.name] = value._map_parameters(change)
            elif "rank" in field.metadata and eqx.is_array(value):
                changed[field.name] = change(value, field.metadata["rank"])
        return dataclasses.replace(self, **changed)

    @property
    def _batch_shape(self) -> tuple[int, ...]:
        known = self._extent.leading_axes
        return self._leading_axes() if known is None else known

    @property
    def _depth(self) -> int:
        return self._extent.depth

    @property
    def _extent(self) -> _Summary:
        """Cached and computed without recursion, so that a new node reads only its children's."""
        waiting = [] if hasattr(self, "_memo") else [self]
        while waiting:
            values = vars(waiting[-1]).values()
            parts = (x for value in values for x in (value if type(value) is tuple else [value]))
            children = [x for x in parts if isinstance(x, Parameters)]
            if unknown := [x for x in children if not hasattr(x, "_memo")]:
                waiting += unknown
            else:
                depth = 1 + max((x._depth for x in children), default=0)
                waiting.pop()._note(depth, Distortion.of(children))
        return self._memo  # type: ignore[attr-defined]

    def _note(self, depth: int, of_parts: Distortion) -> None:
        try:
            axes = self._leading_axes()
        except ValueError:  # as inside an instance group; it is an error only if they are asked for
            axes = None
        object.__setattr__(self, "_memo", _Summary(axes, depth, self._distorted(of_parts)))

    def _distorted(self, of_parts: Distortion) -> Distortion:
        """This node's distortion, given its children's."""
        return of_parts

    def _leading_axes(self) -> tuple[int, ...]:
        shapes: set[tuple[int, ...]] = {()}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Parameters):
                shapes.add(value._batch_shape)
            elif "rank" in field.metadata and eqx.is_array(value):
                shapes.add(value.shape[: value.ndim - field.metadata["rank"]])
        return np.broadcast_shapes(*shapes) if len(shapes) > 1 else ()


class Shape(Displayed, Parameters):
    """A solid. Its methods return new shapes; `|`, `&` and `-` combine two.

    Leading axes of its parameters make many solids. They broadcast, until `union` folds them.
    """

    _is_table: ClassVar[bool] = False  # a table, which is already prepared for a renderer

    @abc.abstractmethod
    def _sample(self, point: Vector, painted: bool) -> Sample:
        """The field at one `point`, for a shape with no batch axes.

        The distance may be an underestimate, but never an overestimate, and it must stay finite for
        any parameters. If `painted`, pass on the parts' `surface` too; a primitive has none.
        """

    @abc.abstractmethod
    def _boxes(self, level: Scalar) -> Boxes:
        """Boxes `[n, 2, 3]` that together hold every point where the field is at most `level`.

        `level` is 0 or more. Rays skip what is outside, so a box that is too small clips the shape.
        """

    def _prepared(self) -> "Shape":
        """This node, with whatever does not depend on the point computed once for a render.

        Its parts are already prepared, and it may still have batch axes. The result may be of
        another class.
        """
        return self

    @property
    def _parts(self) -> list["Shape"]:
        """Its child shapes."""
        values = (x if type(x) is tuple else [x] for x in self._fields)
        return [x for some in values for x in some if isinstance(x, Shape)]

    def _with_parts(self, parts: list["Shape"]) -> Self:
        if all(map(operator.is_, parts, self._parts)):
            return self
        rest = iter(parts)

        def changed(value: Any) -> Any:
            if type(value) is tuple:
                return tuple(map(changed, value))
            return next(rest) if isinstance(value, Shape) else value

        return unchecked(type(self), *map(changed, self._fields))

    @property
    def _fields(self) -> list[Any]:
        return [getattr(self, name) for name in field_names(type(self))]

    def _in_rows(self, batch_shape: tuple[int, ...]) -> tuple[list[Array], Callable[..., "Shape"]]:
        """The batched arrays, with a row for each member; and a function from a row to a shape."""
        rows = []

        def collect(array: Array, rank: int) -> None:
            if array.ndim > rank:
                one = array.shape[array.ndim - rank :]
                full = jnp.broadcast_to(array, batch_shape + one)
                rows.append(full.reshape(math.prod(batch_shape), *one))

        def member_of(row: list[Array]) -> Shape:
            rest = iter(row)
            return self._map_parameters(lambda a, rank: next(rest) if a.ndim > rank else a)

        self._map_parameters(collect)
        return rows, member_of

    def _fold(self, join: FoldStep, start: Scalars, point: Scalars) -> Scalars:
        """Join each member of the batch to `start`, in a loop that carries only scalars."""
        rows, member_of = self._in_rows(self._batch_shape)

        def step(total: Scalars, row: list[Array]) -> tuple[Scalars, None]:
            return unrolled(lambda total, row: join(total, point, member_of(row)), total, row), None

        return lax.scan(step, start, rows)[0]

    def _at(self, function: Callable[["Shape", Vector], Array], points: Numbers) -> Array:
        return METHODS["at_points"](function, self, points)

    def __call__(self, points: Numbers) -> Float[Array, "..."]:
        """The signed distance at `points[..., 3]`. After a boolean it is a lower bound."""
        return self._at(distance, points)

    def normal(self, points: Numbers) -> Float[Array, "... 3"]:
        """The field's gradient at `points[..., 3]`, with length 1, or 0 where it has none."""
        return self._at(normal_at, points)

    def color_at(self, points: Numbers) -> Float[Array, "... 4"]:
        """Its paint at `points[..., 3]`, unlit, as straight sRGB and opacity.

        Away from the surface it is the paint of the part that the field comes from.
        """
        return METHODS["color_at"](self, points)

    @property
    def bounds(self) -> Float[Array, "2 3"]:
        """The lowest and highest corner of a box around it all; infinite where it has no end."""
        return METHODS["bounds"](self)

    def translate(self, offset: Numbers) -> "Shape":
        """Moved by `offset`."""
        return METHODS["translate"](self, offset)

    def rotate(self, angle: Numbers, axis: Numbers | str, *, center: Numbers = None) -> "Shape":
        """Turned by `angle` radians about `axis`, through `center` or the origin.

        `axis` is a direction, or a name such as `"y"` or `"-z"`. It follows the right-hand rule.
        """
        return METHODS["rotate"](self, angle, axis, center)

    def orient(
        self, direction: Numbers | str, *, axis: Numbers | str = "y", center: Numbers = None
    ) -> "Shape":
        """Turned the shortest way, about `center` or the origin, so `axis` points in `direction`.

        Each is a direction, or a name such as `"x"` or `"-z"`.
        """
        return METHODS["orient"](self, direction, axis, center)

    def scale(self, factor: Numbers, *, center: Numbers = None) -> "Shape":
        """Scaled evenly about `center` or the origin. Leading axes of `factor` are many shapes."""
        return METHODS["scale"](self, factor, center)

    def stretch(self, factors: Numbers, *, center: Numbers = None) -> "Shape":
        """Scaled about `center` or the origin by `factors`, one for each of x, y and z."""
        return METHODS["stretch"](self, factors, center)

    def transform(self, matrix: Numbers) -> "Shape":
        """Mapped by a 3 x 4 `matrix`, to `matrix @ (x, y, z, 1)`.

        It may also be 3 x 3, with no translation, or 4 x 4 with a last row of `(0, 0, 0, 1)`.
        Unless it scales evenly, the field becomes a lower bound on the distance.
        """
        return METHODS["transform"](self, matrix)

    def round(self, radius: Numbers) -> "Shape":
        """Grown by `radius` all over, which rounds its edges."""
        return METHODS["rounded"](self, radius)

    def shell(self, thickness: Numbers) -> "Shape":
        """Hollow, with a wall of `thickness` that is centred on its surface."""
        return METHODS["shell"](self, thickness)

    def elongate(self, size: Numbers) -> "Shape":
        """Cut through the origin along each axis, pulled `size` apart, and joined up again."""
        return METHODS["elongate"](self, size)

    def mirror(self, normal: Numbers | str = (1, 0, 0), *, center: Numbers = None) -> "Shape":
        """The half that `normal` points to from `center` or the origin, and its mirror image.

        `normal` is a direction, or a name such as `"x"` or `"-z"`.
        """
        return METHODS["mirror"](self, normal, center)

    def twist(self, rate: Numbers) -> "Shape":
        """Turned about the y axis by `rate * y` radians, by the right-hand rule."""
        return METHODS["twist"](self, rate)

    def bend(self, rate: Numbers) -> "Shape":
        """Turned about the z axis by `rate * x` radians, which curls a bar along x upwards.

        x is measured after the turn. The bar's curvature at its middle is twice `rate`.
        """
        return METHODS["bend"](self, rate)

    def bend_along(
        self, start: Numbers, end: Numbers, offset: Numbers, *, easing: str = "linear"
    ) -> "Shape":
        """Unmoved up to the point `start`, moved by `offset` from `end` on, and eased in between.

        `easing` is `"linear"`, `"smoothstep"`, or one of `ag.curves.ease_in`'s kinds after `in_`,
        `out_` or `in_out_`, such as `"in_out_cubic"`.
        """
        return METHODS["bend_along"](self, start, end, offset, easing)

    def warp(
        self, function: Callable[..., Any], *params: Any, lipschitz: Numbers, bounds: Numbers = None
    ) -> "Shape":
        """The shape that has at each point what this one has at `function(point[3], *params)`.

        Args:
            params: as for `custom`.
            lipschitz: the most that the function lengthens a step.
            bounds: the lowest and highest corner of a box that the result is cut to. Without them
                the default camera cannot frame it, and rays that miss it take longer.
        """
        return METHODS["warp"](self, function, params, lipschitz, bounds)

    def repeat(
        self,
        spacing: Numbers,
        *,
        count: int | Sequence[int | None] | None = None,
        neighbors: int = 1,
    ) -> "Shape":
        """Copies on a grid, `spacing` apart and centred on the shape. Any number cost the same.

        Args:
            count: how many along each axis, or along `(x, y, z)`. None is endless, so
                `(None, 1, None)` covers a floor.
            neighbors: how many copies a point evaluates, each way along each axis. Copies may
                overlap, while the shape is at most `2 * neighbors - 0.2` spacings wide. A wider
                one is refused, or cut to that width if it is traced or has no end.
        """
        return METHODS["repeat"](self, spacing, count, neighbors)

    def repeat_around(self, count: int) -> "Shape":
        """`count` copies, turned evenly about the y axis. Move the shape off the axis first."""
        return METHODS["repeat_around"](self, count)

    def displace(
        self, function: Callable[..., Scalar], *params: Any, amplitude: Numbers, lipschitz: Numbers
    ) -> "Shape":
        """Its surface moved outwards by `function(point[3], *params)`, in any JAX code.

        Args:
            params: as for `custom`.
            amplitude: the most that the function is from 0. It is clipped to this.
            lipschitz: the most that the function changes over a unit of length.
        """
        return METHODS["displace"](self, function, params, amplitude, lipschitz)

    def morph(self, other: "Shape", share: Numbers) -> "Shape":
        """A mix of two fields and their colours: this one at a `share` of 0, and `other` at 1."""
        return METHODS["morph"](self, other, share)

    def transition(
        self, other: "Shape", start: Numbers, end: Numbers, *, easing: str = "linear"
    ) -> "Shape":
        """This shape up to the point `start`, `other` from `end` on, and a `morph` in between.

        `easing` is as for `bend_along`, but may not overshoot.
        """
        return METHODS["transition"](self, other, start, end, easing)

    def paint(self, color: "Color | Texture | Parameters") -> "Shape":
        """All in a colour, a texture or a `Material`, whatever its parts had before."""
        return METHODS["paint"](self, color)

    def __or__(self, other: "Shape") -> "Shape":
        return METHODS["union"](self, other)

    def __and__(self, other: "Shape") -> "Shape":
        return METHODS["intersection"](self, other)

    def __sub__(self, other: "Shape") -> "Shape":
        return METHODS["difference"](self, other)


class Primitive(Shape):
    """A built-in shape whose fields are all scalar or 3-vector `parameter`s.

    Implement `_sample` and `_boxes`. Once it is `stored_as` some name, every renderer takes it, and
    it compiles into tables.
    """


class Operator(Shape):
    """A shape that evaluates `self.shape` once, at any point, and whose field rises with that.

    A render relies on this to prune the parts of `self.shape`. Otherwise, subclass `Shape` itself.
    """

    shape: Shape


class Recipe(Shape):
    """A shape that stores what its user gave, such as an angle, and not what is evaluated.

    Implement only `_prepared`, to return the shape that is evaluated, such as one with a matrix.
    """

    @abc.abstractmethod
    def _prepared(self) -> Shape: ...

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self._prepared()._sample(point, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return self._prepared()._boxes(level)


def distance(shape: Shape, point: Vector) -> Scalar:
    return shape._sample(point, painted=False).distance


def normal_at(shape: Shape, point: Vector) -> Vector:
    return unit(gradient_at(shape, point))


def hull(boxes: Boxes) -> Float[Array, "2 3"]:
    boxes = fusion_barrier(boxes)  # or their derivative may be NaN: see `largest_component`
    return jnp.stack([boxes[:, 0].min(0, initial=jnp.inf), boxes[:, 1].max(0, initial=-jnp.inf)])


def gradient_at(shape: Shape, point: Vector) -> Vector:
    """The field's gradient, in reverse mode, with which a render's derivative runs faster."""
    return jax.grad(functools.partial(distance, shape))(point)
