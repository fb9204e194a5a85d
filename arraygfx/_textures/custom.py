"""Textures from users' functions."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._base.arguments import float_dtype, namespace
from arraygfx._base.registry import stored_as
from arraygfx._core.color import premultiply
from arraygfx._core.functions import Function, bound, called, unclosed, with_parameters
from arraygfx._jax.kernels import fusion_barrier, take
from arraygfx._jax.staging import array_spec
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx._textures.samplers import Normal, Point, PointSampler, Rgba, SamplerOptions, as_shade
from arraygfx._textures.texture import Coordinate, Palette, Sampled, Shades, Texture


@stored_as("texture.custom")
class Custom(Sampled):
    function: Function = eqx.field(static=True)
    params: tuple[Any, ...]

    @property
    def _kind(self) -> Hashable:
        arrays, tree = jax.tree.flatten(self)
        return tree, *((array.shape, array.dtype) for array in arrays)

    @classmethod
    def _palette(cls, textures: Sequence[Self]) -> Palette:
        if len(textures) == 1:
            return _Functions(textures[0].function, textures[0].params, None)
        xp = namespace(textures)
        rows = jax.tree.map(lambda *x: xp.stack(x), *(texture.params for texture in textures))
        return _Functions(textures[0].function, (), rows)

    def _sampler(self, setting: SamplerOptions) -> PointSampler:
        return _Called(bound(self.function, self.params, array_spec(setting.dimensions), _channels))


def _channels(value: Any) -> Float[Array, "..."]:
    try:
        channels = jnp.asarray(value, float_dtype())
    except (TypeError, ValueError):
        raise TypeError(f"function must return numbers, got {value!r:.80}") from None
    if channels.shape not in ((), (1,), (3,), (4,)):
        raise ValueError(
            f"function must return a grey, or 3 or 4 channels, got shape {channels.shape}"
        )
    return channels


def _as_color(channels: Float[Array, "..."]) -> Rgba:
    return channels if channels.shape == (4,) else jnp.append(jnp.broadcast_to(channels, 3), 1)


class _Called(PointSampler):
    function: Function

    def shade(self, point: Point, normal: Normal) -> Rgba:
        return as_shade(_as_color(fusion_barrier(self.function(point))))


class _Functions(Palette):
    function: Function = eqx.field(static=True)
    shared: tuple[Any, ...]
    rows: tuple[Any, ...] | None

    def _color(self, point: Array, row: Any) -> Float[Array, "4"]:
        return _as_color(_channels(called(self.function, point, (*(row or ()), *self.shared))))

    def prepared(self) -> Palette:
        arrays, tree = jax.tree.flatten(self.rows)
        function, shared = unclosed(
            lambda point, *row: self._color(point, jax.tree.unflatten(tree, row)),
            array_spec(2),
            *(array_spec(*array.shape[1:], dtype=array.dtype) for array in arrays),
        )
        return _Functions(function, shared, tuple(arrays))

    def shade(self, row: Array, x: Coordinate, y: Coordinate, pixel: Array) -> Shades:
        own = jax.tree.map(lambda rows: take(rows, row), self.rows)
        return vmap_unrolled(lambda *point: premultiply(self._color(jnp.stack(point), own)), x, y)


def texture(function: Function, *params: Any) -> Texture:
    """A texture from `function(point, *params)`, in any JAX code.

    The point is `(x, y)` in the plane, and `(x, y, z)` on a solid or once moved in space. The
    function returns straight sRGB: one number for a grey, or 3 or 4 channels.

    Args:
        params: numbers, arrays or any pytrees, such as an `equinox.nn.MLP`. Python floats become
            arrays, and so parameters; ints and other values are static.
    """
    return Custom(*with_parameters(function, params))
