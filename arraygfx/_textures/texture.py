"""The `Texture` base class, transformed textures, and the two ways to evaluate a texture.

- `PointSampler.shade` evaluates one texture at one point. The sphere tracer uses it, since each ray
  hits its own point, and each texture is compiled into the scene's program.
- `Palette.shade` evaluates one row of a table of textures over many pixels. The rasterizer uses it,
  since a drawing may have thousands of paints, which must be data and not code.

A new paint needs only the first: subclass `Pointwise`, which builds the palette from the sampler.
Gradients and bitmaps have their own palettes, over the same formulas, so that drawings with
different paints share compiled code and shrunken bitmaps are filtered.
"""

import abc
import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import (
    Numbers,
    as_points,
    broadcast_batches,
    coordinates,
    direction,
    float_dtype,
    floats,
    leaf,
)
from arraygfx._base.registry import stored_as
from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.color import saturate, straight
from arraygfx._core.displayed import Displayed
from arraygfx._core.nesting import nesting_of
from arraygfx._core.nodes import FastModule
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
    matvec,
)
from arraygfx._core.vectors import unit
from arraygfx._jax.kernels import take
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx._textures import samplers
from arraygfx._textures.palettes import Coordinate, Palette, Shades, stack_trees, tree_type
from arraygfx._textures.samplers import Normal, Point, PointSampler, Rgba, SamplerOptions

Corners = Float[np.ndarray, "corners 2"]

# The arrays of textures that share a palette are copied for each raster cell, so must be small.
_MAX_SHARED_SIZE = 256
# A texture is evaluated by recursion, which must leave some of Python's stack to JAX.
_MAX_DEPTH = 940


class Texture(Displayed, FastModule, eqx.Module, Movable["Texture"]):
    """A continuous image in 2D or 3D. Any texture can paint a path or a shape."""

    _levels: ClassVar[int] = 4  # its cost in recursion depth; see `_core/nesting.py`

    def __check_init__(self) -> None:
        if self._children and (depth := nesting_of(self).depth) > _MAX_DEPTH:
            raise ValueError(
                f"texture is nested {depth} levels deep, and the limit is {_MAX_DEPTH}: a "
                "transform in the plane counts as 1 level, and any other step, such as over, as 4"
            )

    @property
    def _children(self) -> list["Texture"]:
        return [part for part in vars(self).values() if isinstance(part, Texture)]

    @property
    def _copies(self) -> tuple[int, ...]:
        return ()

    @property
    def _batch_shape(self) -> tuple[int, ...]:
        return ()

    @property
    def _extent(self) -> tuple[int, int] | None:
        """The width and height of the first bitmap in it, which a mapping fits to its square."""
        for child in self._children:
            if extent := child._extent:
                return extent
        return None

    def _preview_corners(self) -> Corners:
        """Points whose bounding box a preview should show."""
        if children := self._children:
            return np.concatenate([child._preview_corners() for child in children])
        return square() if self._extent is None else (square() + 1) / 2 * self._extent

    def _unmoved(self) -> tuple["Sampled", Matrix]:
        """The texture under any 2D transforms, and their combined matrix."""
        raise NotImplementedError

    def _sampler(self, options: SamplerOptions) -> PointSampler:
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
        return self._moved(Turn(angle, direction(axis, "axis"), center), is_spatial=True)

    def scale(self, factor: Numbers, *, center: Numbers = None) -> "Texture":
        """Scaled about `center` or the origin by `factor`: one number, `(x, y)` or `(x, y, z)`."""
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
            normals: the surface normals at 3D points, which `triplanar` uses. By default, +z.
        """
        points = as_points(points)
        batch_shape = broadcast_batches(texture=self._batch_shape, points=points.shape[:-1])
        if points.shape[-1] == 2 and normals is None:
            return _colors_at(self, points, batch_shape)
        points = coordinates(points, "points, with normals,", 3)
        normals = coordinates((0, 0, 1) if normals is None else normals, "normals", 3)
        broadcast_batches(points=batch_shape, normals=normals.shape[:-1])
        return _colors_in_space(self, points, normals)


def square(center: Numbers = (0, 0), radius: Numbers = 1) -> Corners:
    """The corners of squares that extend `radius` each way from `center`."""
    offsets = np.asarray(radius)[..., None, None] * np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])
    return (np.asarray(center)[..., None, :] + offsets).reshape(-1, 2)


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
    """A texture that can fill a palette: any but `Moved`, whose matrix the rasterizer applies."""

    @property
    @abc.abstractmethod
    def _kind(self) -> Hashable:
        """A key that is equal for textures that can share a palette."""

    @classmethod
    @abc.abstractmethod
    def _palette(cls, textures: Sequence[Self]) -> Palette:
        """A palette with a row for each member of each texture's batch, in order."""

    def _unmoved(self) -> tuple["Sampled", Matrix]:
        return self, np.eye(2, 3, dtype=float_dtype())  # type: ignore[return-value]


class Pointwise(Sampled):
    """A texture defined by its `_sampler` alone. Its palette maps that sampler over pixels."""

    @abc.abstractmethod
    def _sampler(self, options: SamplerOptions) -> PointSampler: ...

    @property
    def _kind(self) -> Hashable:
        def has_bitmap(node: Any) -> bool:
            return isinstance(node, Texture) and node._extent is not None

        leaves = jax.tree.leaves(self, is_leaf=has_bitmap)
        is_large = any(has_bitmap(x) or x.size > _MAX_SHARED_SIZE for x in leaves)
        return id(self) if is_large else tree_type(self)

    @classmethod
    def _palette(cls, textures: Sequence[Self]) -> Palette:
        if len(textures) == 1:
            return _SamplerPalette(textures[0], has_rows=False)
        return _SamplerPalette(stack_trees(textures), has_rows=True)


class _SamplerPalette(Palette):
    content: Any  # a texture, or after `prepared` its sampler
    has_rows: bool = eqx.field(static=True)

    def prepared(self) -> Palette:
        prepare = functools.partial(sampler_of, dimensions=2)
        content = (jax.vmap(prepare) if self.has_rows else prepare)(self.content)
        return _SamplerPalette(content, self.has_rows)

    def shade(self, row: Array, x: Coordinate, y: Coordinate, pixel: Array) -> Shades:
        sampler = jax.tree.map(lambda a: take(a, row) if self.has_rows else a, self.content)
        return vmap_unrolled(
            lambda *xy: _clipped(sampler.shade(jnp.stack(xy), samplers.plane_normal)), x, y
        )


def _clipped(shade: Rgba) -> Rgba:
    color, alpha = shade[:3], saturate(shade[3])
    return samplers.with_alpha(
        jnp.where(color < 0, 0, jnp.where(color > alpha, alpha, color)), alpha
    )


@stored_as("texture.moved")
class Moved(Texture):
    """A texture transformed in the plane."""

    texture: Texture
    by: Transform
    _levels: ClassVar[int] = 1

    def __init__(self, texture: Texture, by: Transform) -> None:
        self.texture, self.by = texture, by  # Equinox's default would visit every descendant

    @property
    def _batch_shape(self) -> tuple[int, ...]:
        return nesting_of(self).batch_shape

    @property
    def _copies(self) -> tuple[int, ...]:
        return broadcast_batches(texture=self.texture._batch_shape, transform=self.by.batch_shape)

    def _preview_corners(self) -> Corners:
        matrix: Any = np.asarray(self.by.matrix())[..., None, :, :]
        corners: Any = self.texture._preview_corners()
        return np.asarray(apply(matrix, corners)).reshape(-1, 2)

    def _unmoved(self) -> tuple[Sampled, Matrix]:
        base, inner = self.texture._unmoved()
        return base, compose(self.by.matrix(), inner)

    def _sampler(self, options: SamplerOptions) -> PointSampler:
        if options.dimensions == 3:
            return _moved_in_space(self.texture, self.by)
        inner = self.texture._sampler(SamplerOptions(2))
        return _Transform2DSampler(inner, jnp.asarray(inverse(self.by.matrix())))


@stored_as("texture.placed")
class Placed(Pointwise):
    """A texture transformed in 3D, so that the plane z = 0 shows another slice of it."""

    texture: Texture
    by: Transform

    def _sampler(self, options: SamplerOptions) -> PointSampler:
        return _moved_in_space(self.texture, self.by)


class _Transform2DSampler(PointSampler):
    inner: PointSampler
    to_local: Matrix

    def shade(self, point: Point, normal: Normal) -> Rgba:
        return self.inner.shade(apply(self.to_local, point), normal)


class _Transform3DSampler(PointSampler):
    inner: PointSampler
    linear: Float[Array, "3 3"]
    to_local: Float[Array, "3 3"]
    offset: Float[Array, "3"]

    def shade(self, point: Point, normal: Normal) -> Rgba:
        local = matvec(self.to_local, samplers.to_3d(point) - self.offset)
        return self.inner.shade(local, lambda: unit(matvec(self.linear.T, normal())))


def _moved_in_space(texture: Texture, by: Transform) -> PointSampler:
    linear, offset = by.spatial()
    inner = texture._sampler(SamplerOptions(3))
    return _Transform3DSampler(inner, linear, inverse_in_space(linear), offset)


@bounded_jit
def _colors_at(texture: Texture, points: Array, batch_shape: tuple[int, ...]) -> Array:
    base, matrix = texture._unmoved()
    palette = base._palette([base]).prepared()
    local = jnp.broadcast_to(apply(inverse(matrix), points), (*batch_shape, 2)).reshape(-1, 2, 1)
    rows = jnp.arange(math.prod(base._batch_shape)).reshape(base._batch_shape)
    rows = jnp.broadcast_to(rows, batch_shape).ravel()
    shades = jax.vmap(lambda row, p: palette.shade(row, p[0], p[1], jnp.zeros(2)))(rows, local)
    return straight(shades.reshape(*batch_shape, 4))


@bounded_jit
def _colors_in_space(texture: Texture, points: Array, normals: Array) -> Array:
    sampler, (points, normals) = sampler_of(texture), jnp.broadcast_arrays(points, normals)

    def one(point: Array, normal: Array) -> Rgba:
        return saturate(sampler.color(point, lambda: unit(normal)))

    colors = vmap_unrolled(one, points.reshape(-1, 3).T, normals.reshape(-1, 3).T).T
    return colors.reshape(*points.shape[:-1], 4)


def sampler_of(texture: Texture, dimensions: int = 3) -> PointSampler:
    """The sampler of an unbatched texture, for 2D or 3D points. Runs under `jit`."""
    check_single(texture, "a texture in 3D")
    return texture._sampler(SamplerOptions(dimensions))


def check_single(texture: Texture, name: str) -> None:
    if batch_shape := texture._batch_shape:
        raise ValueError(f"{name} must be one texture, got leading axes {batch_shape}")
