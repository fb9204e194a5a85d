"""Mappings of 2D textures onto 3D shapes. Each takes a point to (u, v) in 0..1, with v down."""

import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, choice, floats, is_traced, one_vector, positive
from arraygfx._base.registry import stored_as
from arraygfx._core.functions import Function, bind_parameters, with_parameters
from arraygfx._core.vectors import Scalar
from arraygfx._jax.kernels import fast_max, fusion_barrier
from arraygfx._jax.staging import array_spec
from arraygfx._textures import samplers
from arraygfx._textures.custom import returned_floats
from arraygfx._textures.layering import one_texture
from arraygfx._textures.samplers import Normal, Point, PointSampler, Rgba, SamplerOptions
from arraygfx._textures.texture import Corners, Pointwise, Texture, square

Vector2 = Float[Array, "2"]

# For the view from each side: the (axis, sign) of its right, and of its up.
_SIDES = {
    "x": ((2, -1), (1, 1)),
    "-x": ((2, 1), (1, 1)),
    "y": ((0, 1), (2, -1)),
    "-y": ((0, 1), (2, 1)),
    "z": ((0, 1), (1, 1)),
    "-z": ((0, -1), (1, 1)),
}
# Its square is far from underflow in float32, so derivatives on an axis are finite.
_TINY = 1e-12


class _Mapping(Pointwise):
    """The inner texture's own size does not show through a mapping."""

    _extent = None

    def _preview_corners(self) -> Corners:
        return square()


@stored_as("texture.mapped")
class Mapped(_Mapping):
    texture: Texture
    function: Function = eqx.field(static=True)
    params: tuple[Any, ...]
    spreads: tuple[str | None, str | None] = eqx.field(static=True, default=(None, None))

    def _sampler(self, options: SamplerOptions) -> PointSampler:
        point = array_spec(options.dimensions)
        function = bind_parameters(self.function, self.params, point, _coordinates)
        if jax.eval_shape(function, point).shape == (3,):
            return _WarpSampler(self.texture._sampler(SamplerOptions(3)), function)
        return _WarpSampler(_in_unit_square(self.texture, self.spreads), function)


@stored_as("texture.triplanar")
class Triplanar(_Mapping):
    texture: Texture
    size: Vector2
    sharpness: Scalar

    def _sampler(self, options: SamplerOptions) -> PointSampler:
        return _TriplanarSampler(
            _in_unit_square(self.texture), self.size, fast_max(self.sharpness, 0)
        )


def _coordinates(value: Any) -> Point:
    place = returned_floats(value)
    if place.shape not in ((2,), (3,)):
        raise ValueError(f"function must return (u, v) or (x, y, z), got shape {place.shape}")
    return place


def _in_unit_square(texture: Texture, spreads: Any = (None, None)) -> PointSampler:
    return _UnitSquareSampler(
        texture._sampler(SamplerOptions(2, spreads)), texture._extent or (1, 1)
    )


class _UnitSquareSampler(PointSampler):
    inner: PointSampler
    extent: tuple[int, int] = eqx.field(static=True)

    def shade(self, point: Point, normal: Normal) -> Rgba:
        return self.inner.shade(point * jnp.array(self.extent, point.dtype), samplers.plane_normal)


class _WarpSampler(PointSampler):
    inner: PointSampler
    function: Function

    def shade(self, point: Point, normal: Normal) -> Rgba:
        return self.inner.shade(fusion_barrier(self.function(point)), normal)


class _TriplanarSampler(PointSampler):
    inner: PointSampler
    size: Vector2
    sharpness: Scalar

    def shade(self, point: Point, normal: Normal) -> Rgba:
        x, y, z = direction = fusion_barrier(normal())
        # Relative to the largest, so that a high sharpness cannot underflow all three.
        logs = jnp.log(direction**2 + _TINY) / 2
        weights = jnp.exp(self.sharpness * (logs - fast_max(fast_max(logs[0], logs[1]), logs[2])))

        def from_side(side: str, component: Scalar) -> Rgba:
            front, back = (on_plane(point, self.size, name) for name in (side, f"-{side}"))
            return self.inner.shade(jnp.where(component < 0, back, front), samplers.plane_normal)

        shades = map(from_side, "xyz", (x, y, z))
        return sum(map(jnp.multiply, fusion_barrier(weights / sum(weights)), shades))  # type: ignore[return-value]


def _nonzero(size: Array) -> Array:
    return jnp.where(jnp.abs(size) < _TINY, _TINY, size)


def _longitude(x: Scalar, z: Scalar) -> Scalar:
    """The angle about the y axis, in turns: 1/2 at +z, and increasing towards +x."""
    return 0.5 + jnp.arctan2(x, jnp.where(x**2 + z**2 < _TINY**2, 1, z)) / math.tau


@stored_as("texture.on_plane")
def on_plane(point: Point, size: Vector2, side: str) -> Vector2:
    right, up = (sign * samplers.to_3d(point)[axis] for axis, sign in _SIDES[side])
    return 0.5 + jnp.stack([right, -up]) * (1 / _nonzero(size))


@stored_as("texture.on_sphere")
def on_sphere(point: Point, inside: bool) -> Vector2:
    x, y, z = samplers.to_3d(point)
    from_pole = jnp.arctan2(jnp.sqrt(x**2 + z**2 + _TINY**2), y)
    return jnp.stack([_longitude(x, -z if inside else z), from_pole / math.pi])


@stored_as("texture.on_cylinder")
def on_cylinder(point: Point, height: Scalar) -> Vector2:
    x, y, z = samplers.to_3d(point)
    return jnp.stack([_longitude(x, z), 0.5 - y * (1 / _nonzero(height))])


def _checked_size(size: Numbers) -> Vector2:
    sides = one_vector(size, "size", 2)
    if not is_traced(size) and not (floats(size, "size") > 0).all():
        raise ValueError(f"size must be above 0, got {size}")
    return sides


def _mapped(texture: Texture, function: Function, params: Any, *spreads: Any) -> Texture:
    return Mapped(one_texture(texture, "texture"), *with_parameters(function, params), *spreads)


def mapped(texture: Texture, function: Function, *params: Any) -> Texture:
    """`texture`, sampled at `function(point, *params)`. `params` are as for `ag.texture`.

    If that gives `(u, v)`, then `(0, 0)` is the top left of a bitmap or drawing and `(1, 1)` its
    bottom right; other textures are read at `(u, v)`. If it gives `(x, y, z)`, it warps space.
    """
    return _mapped(texture, function, params)


def planar(texture: Texture, size: Numbers = 1, *, side: str = "z") -> Texture:
    """`texture` projected through space, as a rectangle of `size` centred on the origin.

    Args:
        size: one number, or `(width, height)`.
        side: where it is seen from, unmirrored: `"x"`, `"y"`, `"z"`, `"-x"`, `"-y"` or `"-z"`.
            Its top is towards +y; from `"y"` towards -z, and from `"-y"` towards +z.
    """
    return _mapped(texture, on_plane, (_checked_size(size), choice(side, "side", _SIDES)))


def spherical(texture: Texture, *, inside: bool = False) -> Texture:
    """`texture` by longitude and latitude about the origin, with its top at +y and middle at +z.

    Args:
        inside: for a panorama, which is seen from within: it is mirrored, with its middle at -z.
    """
    return _mapped(texture, on_sphere, (bool(inside),), ("repeat", "pad"))


def cylindrical(texture: Texture, height: Numbers = 1) -> Texture:
    """`texture` once around the y axis and `height` tall, with its middle at +z and y = 0."""
    return _mapped(texture, on_cylinder, (positive(height, "height"),), ("repeat", None))


def triplanar(texture: Texture, size: Numbers = 1, *, sharpness: Numbers = 4) -> Texture:
    """`planar` from all six sides, blended by how squarely the surface faces each.

    Args:
        sharpness: each side's weight is that component of the normal, to this power.
    """
    return Triplanar(
        one_texture(texture, "texture"), _checked_size(size), positive(sharpness, "sharpness")
    )
