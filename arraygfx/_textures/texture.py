"""Textures: continuous images, which are functions from points to colours."""

import abc
import math
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from arraygfx._base.arguments import (
    Numbers,
    as_points,
    broadcast_batches,
    coordinates,
    direction,
    float_dtype,
    floats,
    leaf,
    namespace,
)
from arraygfx._base.registry import stored_as
from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.color import saturate, straight
from arraygfx._core.displayed import Displayed
from arraygfx._core.nesting import nesting_of
from arraygfx._core.nodes import Node
from arraygfx._core.transform import (
    Affine,
    Matrix,
    Movable,
    Rotation,
    Scaling,
    Transform,
    Translation,
    Turn,
    apply,
    compose,
    inverse,
    inverse_in_space,
    times,
)
from arraygfx._core.vectors import unit
from arraygfx._jax.kernels import take
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx._textures.samplers import (
    Normal,
    Point,
    PointSampler,
    Rgba,
    SamplerOptions,
    facing,
    in_space,
    with_alpha,
)

# Premultiplied, with the channels first.
Shades = Float[Array, "4 points"]
Coordinate = Float[Array, " points"]

# Textures that share a palette have their arrays copied for each cell, so those must be small.
_MOST_SHARED = 256
# A texture is evaluated by recursion, which must leave some of Python's stack to JAX.
_DEEPEST = 940


class Palette(eqx.Module):
    """Textures of one kind, in rows, so that one compiled function shades them all."""

    # Whether it is only numbers, and so cannot hold a user's function.
    is_table: ClassVar[bool] = False

    @abc.abstractmethod
    def shade(
        self, row: Int[Array, ""], x: Coordinate, y: Coordinate, pixel: Float[Array, "2"]
    ) -> Shades:
        """A texture at some points. `pixel` is how far a pixel reaches along x and y there."""

    def softness(self, rows: Int[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
        """A length that each one's sharpest change is spread over, in its own units."""
        return np.zeros(len(rows))

    def prepared(self) -> "Palette":
        """The same, with what does not depend on the point worked out. It runs under `jit`."""
        return self


class Texture(Displayed, Node, eqx.Module, Movable["Texture"]):
    """A continuous image, of the plane or of space. Any is a paint, for a path or for a solid."""

    _levels: ClassVar[int] = 4  # what it adds to the depth of the textures in it

    def __check_init__(self) -> None:
        if self._children and (depth := nesting_of(self).depth) > _DEEPEST:
            raise ValueError(
                f"texture is nested {depth} levels deep, and the limit is {_DEEPEST}: a transform "
                "in the plane counts as 1 level, and any other step, such as over, as 4"
            )

    @property
    def _children(self) -> list["Texture"]:
        return [part for part in vars(self).values() if isinstance(part, Texture)]

    @property
    def _copies(self) -> tuple[int, ...]:
        return ()

    @property
    def _batch_shape(self) -> tuple[int, ...]:
        """The leading axes."""
        return ()

    @property
    def _extent(self) -> tuple[int, int] | None:
        """The width and height of the bitmap that it shows, if it does."""
        return None

    def _unmoved(self) -> tuple["Sampled", Matrix]:
        """What this was made from, and the transform that has been applied to that."""
        raise NotImplementedError

    def _sampler(self, setting: SamplerOptions) -> PointSampler:
        raise NotImplementedError

    def _moved(self, transform: Transform, *, is_spatial: bool = False) -> "Texture":
        batch_shape = broadcast_batches(texture=self._batch_shape, transform=transform.batch_shape)
        if is_spatial and batch_shape:
            raise ValueError(f"a texture moved in 3D must be one, got leading axes {batch_shape}")
        return Placed(self, transform) if is_spatial else Moved(self, transform)

    def translate(self, offset: Numbers) -> "Texture":
        """Moved by `offset`: `(x, y)`, `(x, y, z)`, or one number for every axis."""
        offset = _axes(offset, "offset")
        return self._moved(Translation(offset), is_spatial=_has_z(offset))

    def rotate(self, angle: Numbers, axis: Numbers = None, *, center: Numbers = None) -> "Texture":
        """Turned by `angle` radians, about `center` or the origin.

        It turns from x towards y, or else about `axis` by the right-hand rule. That is a
        direction, or a name such as `"y"`.
        """
        angle, center = leaf(angle, "angle"), None if center is None else _axes(center, "center")
        if axis is None:
            return self._moved(Rotation(angle, center))
        turn = Turn(angle, direction(axis, "axis"), center)
        return self._moved(turn, is_spatial=True)

    def scale(self, factor: Numbers, *, center: Numbers = None) -> "Texture":
        """Scaled by `factor`: `(x, y)`, `(x, y, z)`, or one number for every axis.

        It is scaled about `center` or the origin.
        """
        given = _axes(factor, "factor"), None if center is None else _axes(center, "center")
        return self._moved(Scaling(*given), is_spatial=any(map(_has_z, given)))

    def transform(self, matrix: Numbers) -> "Texture":
        """Mapped by a 2 x 3 `matrix`, to `matrix @ (x, y, 1)`; or in space, by a 3 x 4 one."""
        entries = leaf(matrix, "matrix")
        if entries.shape[-2:] not in ((2, 3), (3, 4)):
            raise ValueError(
                f"matrix must have last axes of (2, 3) or (3, 4), got shape {entries.shape}"
            )
        return self._moved(Affine(entries), is_spatial=entries.shape[-2] == 3)

    def __call__(self, points: Numbers, *, normals: Numbers = None) -> Float[Array, "... 4"]:
        """The straight sRGB and alpha at `points[..., 2 or 3]`. Leading axes broadcast.

        Args:
            normals: for `triplanar`, the surface's at points in space. By default it faces +z.
        """
        points = as_points(points)
        batch_shape = broadcast_batches(texture=self._batch_shape, points=points.shape[:-1])
        if points.shape[-1] == 2 and normals is None:
            return _colors_at(self, points, batch_shape)
        points = coordinates(points, "points, with normals,", 3)
        normals = coordinates((0, 0, 1) if normals is None else normals, "normals", 3)
        broadcast_batches(points=batch_shape, normals=normals.shape[:-1])
        return _colors_in_space(self, points, normals)


def _axes(value: Numbers, name: str) -> Float[Array, "... axes"]:
    array = value if isinstance(value, jax.Array) else floats(value, name)
    if array.shape[-1:] not in ((), (1,), (2,), (3,)):
        raise ValueError(
            f"{name} must be a number or have a last axis of 2 or 3, got shape {array.shape}"
        )
    return leaf(array if array.ndim else array[None], name)


def _has_z(vector: Array | None) -> bool:
    return vector is not None and vector.shape[-1] == 3


class Sampled(Texture):
    """A texture that is not another one moved in the plane."""

    @property
    @abc.abstractmethod
    def _kind(self) -> Hashable:
        """Alike for textures that can share a palette."""

    @classmethod
    @abc.abstractmethod
    def _palette(cls, textures: Sequence[Self]) -> Palette:
        """A row for each of their things, in order."""

    def _unmoved(self) -> tuple["Sampled", Matrix]:
        return self, np.eye(2, 3, dtype=float_dtype())  # type: ignore[return-value]


class Pointwise(Sampled):
    """A texture that paints a path by its `PointSampler`."""

    @abc.abstractmethod
    def _sampler(self, setting: SamplerOptions) -> PointSampler: ...

    @property
    def _kind(self) -> Hashable:
        arrays, tree = jax.tree.flatten(self)
        if self._has_bitmap() or any(array.size > _MOST_SHARED for array in arrays):
            return id(self)
        return tree, *((array.shape, array.dtype) for array in arrays)

    def _has_bitmap(self) -> bool:
        def is_bitmap(node: Any) -> bool:
            return isinstance(node, Texture) and node._extent is not None

        return any(map(is_bitmap, jax.tree.leaves(self, is_leaf=is_bitmap)))

    @classmethod
    def _palette(cls, textures: Sequence[Self]) -> Palette:
        if len(textures) == 1:
            return _SamplerPalette(textures[0], has_rows=False)
        xp = namespace(textures)
        return _SamplerPalette(jax.tree.map(lambda *x: xp.stack(x), *textures), has_rows=True)


class _SamplerPalette(Palette):
    content: Any  # a texture, and once prepared its solid
    has_rows: bool = eqx.field(static=True)

    def prepared(self) -> Palette:
        def one(texture: Texture) -> PointSampler:
            return sampler_of(texture, dimensions=2)

        return _SamplerPalette(
            (jax.vmap(one) if self.has_rows else one)(self.content), self.has_rows
        )

    def shade(self, row: Array, x: Coordinate, y: Coordinate, pixel: Array) -> Shades:
        own = jax.tree.map(lambda rows: take(rows, row) if self.has_rows else rows, self.content)
        return vmap_unrolled(lambda *point: _clipped(own.shade(jnp.stack(point), facing)), x, y)


def _clipped(shade: Rgba) -> Rgba:
    color, alpha = shade[:3], saturate(shade[3])
    return with_alpha(jnp.where(color < 0, 0, jnp.where(color > alpha, alpha, color)), alpha)


@stored_as("texture.moved")
class Moved(Texture):
    texture: Texture
    by: Transform
    _levels: ClassVar[int] = 1

    def __init__(self, texture: Texture, by: Transform) -> None:
        self.texture, self.by = texture, by  # Equinox's own walks all that is inside

    @property
    def _batch_shape(self) -> tuple[int, ...]:
        return nesting_of(self).batch_shape

    @property
    def _copies(self) -> tuple[int, ...]:
        return broadcast_batches(texture=self.texture._batch_shape, transform=self.by.batch_shape)

    @property
    def _extent(self) -> tuple[int, int] | None:
        return self.texture._extent

    def _unmoved(self) -> tuple[Sampled, Matrix]:
        base, inner = self.texture._unmoved()
        return base, compose(self.by.matrix(), inner)

    def _sampler(self, setting: SamplerOptions) -> PointSampler:
        if setting.dimensions == 3:
            return _moved_in_space(self.texture, self.by)
        return _InPlane(
            self.texture._sampler(SamplerOptions(2)), jnp.asarray(inverse(self.by.matrix()))
        )


@stored_as("texture.placed")
class Placed(Pointwise):
    """A texture moved in space, so that the plane shows another slice of it."""

    texture: Texture
    by: Transform

    @property
    def _extent(self) -> tuple[int, int] | None:
        return self.texture._extent

    def _sampler(self, setting: SamplerOptions) -> PointSampler:
        return _moved_in_space(self.texture, self.by)


class _InPlane(PointSampler):
    inner: PointSampler
    back: Matrix

    def shade(self, point: Point, normal: Normal) -> Rgba:
        return self.inner.shade(apply(self.back, point), normal)


class _InSpace(PointSampler):
    inner: PointSampler
    linear: Float[Array, "3 3"]
    back: Float[Array, "3 3"]
    offset: Float[Array, "3"]

    def shade(self, point: Point, normal: Normal) -> Rgba:
        local = times(self.back, in_space(point) - self.offset)
        return self.inner.shade(local, lambda: unit(times(self.linear.T, normal())))


def _moved_in_space(texture: Texture, by: Transform) -> PointSampler:
    linear, offset = by.spatial()
    return _InSpace(texture._sampler(SamplerOptions(3)), linear, inverse_in_space(linear), offset)


@bounded_jit
def _colors_at(texture: Texture, points: Array, batch_shape: tuple[int, ...]) -> Array:
    base, matrix = texture._unmoved()
    palette = base._palette([base]).prepared()
    local = jnp.broadcast_to(apply(inverse(matrix), points), (*batch_shape, 2)).reshape(-1, 2, 1)
    rows = jnp.broadcast_to(
        jnp.arange(math.prod(base._batch_shape)).reshape(base._batch_shape), batch_shape
    )
    shades = jax.vmap(lambda row, p: palette.shade(row, p[0], p[1], jnp.zeros(2)))(
        rows.ravel(), local
    )
    return straight(shades.reshape(*batch_shape, 4))


@bounded_jit
def _colors_in_space(texture: Texture, points: Array, normals: Array) -> Array:
    ready, (points, normals) = sampler_of(texture), jnp.broadcast_arrays(points, normals)

    def one(point: Array, normal: Array) -> Rgba:
        return saturate(ready.color(point, lambda: unit(normal)))

    colors = vmap_unrolled(one, points.reshape(-1, 3).T, normals.reshape(-1, 3).T).T
    return colors.reshape(*points.shape[:-1], 4)


def sampler_of(texture: Texture, dimensions: int = 3) -> PointSampler:
    """`texture`, ready for points of so many `dimensions`. This runs under `jit`."""
    check_single(texture, "a texture in 3D")
    return texture._sampler(SamplerOptions(dimensions))


def check_single(texture: Texture, name: str) -> None:
    if batch_shape := texture._batch_shape:
        raise ValueError(f"{name} must be one texture, got leading axes {batch_shape}")
