"""Fields in a plane, and the solids that are swept from them.

A profile is held as a shape that does not depend on z, so it shares the shapes' operators.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import (
    Numbers,
    check_type,
    choice,
    coordinates,
    count,
    direction,
    floats,
    leaf,
    namespace,
    vector,
)
from arraygfx._base.registry import stored_as
from arraygfx._core.displayed import Displayed
from arraygfx._core.nodes import FastModule, unchecked
from arraygfx._core.vectors import Scalar, Vector, length
from arraygfx._jax.kernels import fast_max, fast_min
from arraygfx._paths.contours import Contour
from arraygfx._paths.path import RULES, Path
from arraygfx.sdf._shapes.booleans import union
from arraygfx.sdf._shapes.chain import wrapped
from arraygfx.sdf._shapes.composite import Composite
from arraygfx.sdf._shapes.distances import FARTHEST, corner, meridian
from arraygfx.sdf._shapes.operators import Mirror, Rotate, about
from arraygfx.sdf._shapes.outline import Outline, flat_box
from arraygfx.sdf._shapes.primitives import centered_box
from arraygfx.sdf._shapes.repetition import RepeatAround, counts_along, repeat_around
from arraygfx.sdf._shapes.shape import Boxes, Operator, Recipe, Sample, Shape, parameter


@stored_as("sdf.circle")
class Circle(Shape):
    radius: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return Sample(length(point[:2]) - self.radius)

    def _boxes(self, level: Scalar) -> Boxes:
        return flat_box(jnp.zeros(2), jnp.zeros(2), self.radius + level)


@stored_as("sdf.rectangle")
class Rectangle(Shape):
    size: Float[Array, "... 2"] = parameter(1)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return Sample(corner(jnp.abs(point[:2]) - self.size / 2, jnp.abs(self.size).max()))

    def _boxes(self, level: Scalar) -> Boxes:
        half = fast_max(self.size / 2, 0)
        return flat_box(-half, half, level)


@stored_as("sdf.spin")
class Spin(Recipe):
    """A turn about z. `Rotate` would let a fit tilt the axis."""

    shape: Shape
    angle: Float[Array, "..."] = parameter()

    def _prepared(self) -> Shape:
        return Rotate(self.shape, self.angle, jnp.array([0.0, 0.0, 1.0]))._prepared()


@stored_as("sdf.spin_around")
class SpinAround(RepeatAround):
    _axis: ClassVar[int] = 2


@stored_as("sdf.flat_mirror")
class FlatMirror(Composite):
    """A mirror in a line. `Mirror` would let a fit tilt it out of the plane."""

    shape: Shape
    side: Float[Array, "... 2"] = parameter(1)

    def _composed(self) -> Shape:
        return unchecked(Mirror, self.shape, _with_z(self.side))


@stored_as("sdf.extrude")
class Extrude(Operator):
    depth: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        side = fast_min(self.shape._sample(point, painted=False).distance, FARTHEST)
        face = jnp.abs(point[2]) - self.depth / 2
        return Sample(corner(jnp.stack([side, face]), jnp.abs(self.depth)))

    def _boxes(self, level: Scalar) -> Boxes:
        half = self.depth / 2 + level
        return jnp.where(np.arange(3) == 2, centered_box(half), self.shape._boxes(level))


@stored_as("sdf.revolve")
class Revolve(Operator):
    offset: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        radial, y = meridian(point)
        return self.shape._sample(jnp.array([radial - self.offset, y, 0]), painted)

    def _boxes(self, level: Scalar) -> Boxes:
        boxes = self.shape._boxes(level)
        radius = boxes[:, 1, 0] + self.offset
        around = jnp.stack([-radius, radius], axis=1)
        return jnp.stack([around, boxes[..., 1], around], axis=-1)


@stored_as("sdf.profile")
class Profile(Displayed, FastModule, eqx.Module):
    """A region of the plane, with y up. `extrude` and `revolve` make a solid of it.

    As with shapes, `|`, `&` and `-` combine two, and leading axes make many until `|` folds them.
    """

    _prism: Shape

    def __call__(self, points: Numbers) -> Float[Array, "..."]:
        """The signed distance at `points[..., 2]`. After a boolean it is a lower bound."""
        return self._prism(_in_space(coordinates(points, "points", 2)))

    @property
    def bounds(self) -> Float[Array, "2 2"]:
        """The lowest and highest corner of a rectangle around it all."""
        return self._prism.bounds[:, :2]

    def translate(self, offset: Numbers) -> "Profile":
        """Moved by `offset`, which is `(x, y)`."""
        return unchecked(Profile, self._prism.translate(_in_space(vector(offset, "offset", 2))))

    def rotate(self, angle: Numbers, *, center: Numbers = None) -> "Profile":
        """Turned about `center` or the origin by `angle` radians, from x towards y."""

        def spun(prism: Shape) -> Shape:
            return wrapped(Spin, prism, "angle", leaf(angle, "angle"))

        return unchecked(Profile, about(_lifted(center), self._prism, spun))

    def scale(self, factor: Numbers, *, center: Numbers = None) -> "Profile":
        """Scaled evenly about `center` or the origin. Leading axes of `factor` are many."""
        return unchecked(Profile, self._prism.scale(factor, center=_lifted(center)))

    def round(self, radius: Numbers) -> "Profile":
        """Grown by `radius` all over, which rounds its corners."""
        return unchecked(Profile, self._prism.round(radius))

    def shell(self, thickness: Numbers) -> "Profile":
        """Its outline, as a band of `thickness`."""
        return unchecked(Profile, self._prism.shell(thickness))

    def mirror(self, normal: Numbers | str = (1, 0), *, center: Numbers = None) -> "Profile":
        """The half that `normal` points to from `center` or the origin, and its mirror image.

        `normal` is a direction `(x, y)`, or a name such as `"x"` or `"-y"`.
        """

        def mirrored(prism: Shape) -> Shape:
            return wrapped(FlatMirror, prism, "normal", direction(normal, "normal", 2), rank=1)

        return unchecked(Profile, about(_lifted(center), self._prism, mirrored))

    def repeat(
        self,
        spacing: Numbers,
        *,
        count: int | Sequence[int | None] | None = None,
        neighbors: int = 1,
    ) -> "Profile":
        """Copies on a grid, as by `Shape.repeat`. `spacing` and `count` are one, or `(x, y)`."""
        spacing, counts = _with_z(vector(spacing, "spacing", 2)), (*counts_along(2, count), 1)
        return unchecked(Profile, self._prism.repeat(spacing, count=counts, neighbors=neighbors))

    def repeat_around(self, count: int) -> "Profile":
        """`count` copies, turned evenly about the origin. Move the profile away from it first."""
        return unchecked(Profile, repeat_around(self._prism, count, SpinAround))

    def extrude(self, depth: Numbers) -> Shape:
        """The solid that it sweeps along z, from `-depth / 2` to `depth / 2`."""
        return wrapped(Extrude, self._prism, "depth", leaf(depth, "depth"))

    def revolve(self, offset: Numbers = 0) -> Shape:
        """The solid that it sweeps around the y axis, once moved by `offset` along x.

        Any part that is then at x < 0 is not used.
        """
        return wrapped(Revolve, self._prism, "offset", leaf(offset, "offset"))

    def __or__(self, other: "Profile") -> "Profile":
        return unchecked(Profile, self._prism | _prism_of(other))

    def __and__(self, other: "Profile") -> "Profile":
        return unchecked(Profile, self._prism & _prism_of(other))

    def __sub__(self, other: "Profile") -> "Profile":
        return unchecked(Profile, self._prism - _prism_of(other))


def _prism_of(other: Profile) -> Shape:
    check_type(other, "other", Profile, "a profile")
    return other._prism


def _in_space(points: Float[Array, "... 2"]) -> Float[Array, "... 3"]:
    return jnp.concatenate([points, jnp.zeros_like(points[..., :1])], axis=-1)


def _with_z(vectors: Float[Array, "... 2"]) -> Any:
    """`_in_space`, but in NumPy if they are known, so that they can be checked under `jit`."""
    known = floats(vectors, "vectors")
    return namespace(known).pad(known, [(0, 0)] * (known.ndim - 1) + [(0, 1)])


def _lifted(center: Numbers) -> Numbers:
    return None if center is None else _in_space(vector(center, "center", 2))


def circle(radius: Numbers = 1) -> Profile:
    """A disc around the origin."""
    return Profile(Circle(leaf(radius, "radius")))


def rectangle(size: Numbers = 1) -> Profile:
    """A rectangle around the origin. `size` is its whole edge lengths: one number, or `(x, y)`."""
    return Profile(Rectangle(vector(size, "size", 2)))


def polygon(points: Numbers, *, rule: str = "nonzero") -> Profile:
    """The polygon with corners `points[..., n, 2]`, in either order. `rule` is as for `profile`."""
    corners = coordinates(points, "points", 2)
    if corners.ndim < 2 or corners.shape[-2] < 3:
        raise ValueError(f"points must have shape [..., n, 2] with n from 3, got {corners.shape}")
    return _filled(corners, (Contour("1" * corners.shape[-2], True),), rule, 1)


def profile(path: Path, *, rule: str = "nonzero", segments: int = 8) -> Profile:
    """What a 2D path fills, such as `raster.text`. Its y is negated, so it stays the same way up.

    Args:
        rule: `"nonzero"` or `"evenodd"`: which winding numbers are inside.
        segments: how many straight edges stand for each curve.
    """
    check_type(path, "path", Path, "a path")
    upright = path.points * jnp.broadcast_to(jnp.array([1.0, -1.0]), path.points.shape)
    return _filled(upright, path._contours, rule, count(segments, "segments"))


def _filled(points: Array, contours: tuple[Contour, ...], rule: str, segments: int) -> Profile:
    choice(rule, "rule", RULES)
    return Profile(Outline(points, contours, rule, segments) if contours else union())
