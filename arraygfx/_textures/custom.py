"""Textures from users' functions."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import float_dtype
from arraygfx._base.registry import stored_as
from arraygfx._core.color import premultiply
from arraygfx._core.functions import (
    Function,
    bind_parameters,
    call_with_params,
    closure_convert,
    with_parameters,
)
from arraygfx._jax.kernels import fusion_barrier, take
from arraygfx._jax.staging import array_spec
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx._textures import samplers
from arraygfx._textures.palettes import Coordinate, Palette, Shades, stack_trees, tree_type
from arraygfx._textures.samplers import Normal, Point, PointSampler, Rgba, SamplerOptions
from arraygfx._textures.texture import Corners, Sampled, Texture, square

# For functions whose first parameter is a size: how many sizes a preview shows each way.
PREVIEW_RADII: dict[Function, float] = {}


@stored_as("texture.custom")
class Custom(Sampled):
    function: Function = eqx.field(static=True)
    params: tuple[Any, ...]

    @property
    def _kind(self) -> Hashable:
        return tree_type(self)

    @classmethod
    def _palette(cls, textures: Sequence[Self]) -> Palette:
        if len(textures) == 1:
            return _FunctionPalette(textures[0].function, textures[0].params, None)
        return _FunctionPalette(textures[0].function, (), stack_trees([x.params for x in textures]))

    def _preview_corners(self) -> Corners:
        radius = PREVIEW_RADII.get(self.function)
        return square(radius=1 if radius is None else radius * np.asarray(self.params[0]))

    def _sampler(self, options: SamplerOptions) -> PointSampler:
        return _FunctionSampler(
            bind_parameters(self.function, self.params, array_spec(options.dimensions), _channels)
        )


def returned_floats(value: Any) -> Float[Array, "..."]:
    try:
        return jnp.asarray(value, float_dtype())
    except (TypeError, ValueError):
        raise TypeError(f"function must return numbers, got {value!r:.80}") from None


def _channels(value: Any) -> Float[Array, "..."]:
    channels = returned_floats(value)
    if channels.shape not in ((), (1,), (3,), (4,)):
        raise ValueError(
            f"function must return a grey, or 3 or 4 channels, got shape {channels.shape}"
        )
    return channels


def _as_color(channels: Float[Array, "..."]) -> Rgba:
    return channels if channels.shape == (4,) else jnp.append(jnp.broadcast_to(channels, 3), 1)


class _FunctionSampler(PointSampler):
    function: Function

    def shade(self, point: Point, normal: Normal) -> Rgba:
        return samplers.premultiply_unclipped(_as_color(fusion_barrier(self.function(point))))


class _FunctionPalette(Palette):
    function: Function = eqx.field(static=True)
    shared: tuple[Any, ...]  # the parameters that all rows have in common
    rows: tuple[Any, ...] | None  # the other parameters, stacked

    def _color(self, point: Array, row: Any) -> Float[Array, "4"]:
        return _as_color(
            _channels(call_with_params(self.function, point, (*(row or ()), *self.shared)))
        )

    def prepared(self) -> Palette:
        arrays, tree = jax.tree.flatten(self.rows)
        function, shared = closure_convert(
            lambda point, *row: self._color(point, jax.tree.unflatten(tree, row)),
            array_spec(2),
            *(array_spec(*array.shape[1:], dtype=array.dtype) for array in arrays),
        )
        return _FunctionPalette(function, shared, tuple(arrays))

    def shade(self, row: Array, x: Coordinate, y: Coordinate, pixel: Array) -> Shades:
        own = jax.tree.map(lambda rows: take(rows, row), self.rows)
        return vmap_unrolled(lambda *point: premultiply(self._color(jnp.stack(point), own)), x, y)


def texture(function: Function, *params: Any) -> Texture:
    """A texture from `function(point, *params)`, in any JAX code.

    The point is `(x, y)` in the plane, and `(x, y, z)` on a shape or after a 3D transform. The
    function returns straight sRGB: one number for a grey, or 3 or 4 channels.

    Args:
        params: numbers, arrays or any pytrees, such as an `equinox.nn.MLP`. Python floats become
            arrays, and so parameters; ints and other values are static.
    """
    return Custom(*with_parameters(function, params))
