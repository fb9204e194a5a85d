"""Textures: continuous images, which are functions from points to colours."""

import abc
import math
from collections.abc import Hashable, Sequence
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from arraygfx._arguments import Numbers, broadcast_things, coordinates, float_dtype, namespace
from arraygfx._color import premultiply, straight
from arraygfx._functions import Function, called, unclosed, with_parameters
from arraygfx._kernel import take
from arraygfx._staging import shaped
from arraygfx._transform import Matrix, Movable, Transform, apply, compose, inverse

# Premultiplied, with the channels first.
Shades = Float[Array, "4 points"]
Coordinate = Float[Array, " points"]


class Palette(eqx.Module):
    """Textures of one kind, in rows, so that one compiled function shades them all."""

    @abc.abstractmethod
    def shade(
        self, row: Int[Array, ""], x: Coordinate, y: Coordinate, pixel: Float[Array, "2"]
    ) -> Shades:
        """A texture at some points. `pixel` is how far a pixel reaches along x and y there."""

    def prepared(self) -> "Palette":
        """The same, with what does not depend on the point worked out. It runs under `jit`."""
        return self


class Texture(eqx.Module, Movable["Texture"]):
    """A continuous image. Gradients, `bitmap` and `texture` make them, and any is a paint."""

    @property
    def _things(self) -> tuple[int, ...]:
        """The leading axes."""
        return ()

    def _unmoved(self) -> tuple["Sampled", Matrix]:
        """What this was made from, and the transform that has been applied to that."""
        raise NotImplementedError

    def _moved(self, transform: Transform) -> "Texture":
        broadcast_things(texture=self._things, transform=transform.things)
        return Moved(self, transform)

    def __call__(self, points: Numbers) -> Float[Array, "... 4"]:
        """The straight sRGB and alpha at `points[..., 2]`. Leading axes broadcast."""
        points = coordinates(points, "points", 2)
        return _colors_at(
            self, points, broadcast_things(texture=self._things, points=points.shape[:-1])
        )


class Sampled(Texture):
    """A texture that is not made from another."""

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


class Moved(Texture):
    texture: Texture
    by: Transform

    @property
    def _things(self) -> tuple[int, ...]:
        return broadcast_things(texture=self.texture._things, transform=self.by.things)

    def _unmoved(self) -> tuple[Sampled, Matrix]:
        base, inner = self.texture._unmoved()
        return base, compose(self.by.matrix(), inner)


@eqx.filter_jit
def _colors_at(texture: Texture, points: Array, things: tuple[int, ...]) -> Array:
    base, matrix = texture._unmoved()
    palette = base._palette([base]).prepared()
    local = jnp.broadcast_to(apply(inverse(matrix), points), (*things, 2)).reshape(-1, 2, 1)
    rows = jnp.broadcast_to(jnp.arange(math.prod(base._things)).reshape(base._things), things)
    shades = jax.vmap(lambda row, p: palette.shade(row, p[0], p[1], jnp.zeros(2)))(
        rows.ravel(), local
    )
    return straight(shades.reshape(*things, 4))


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


class _Functions(Palette):
    function: Function = eqx.field(static=True)
    shared: tuple[Any, ...]
    rows: tuple[Any, ...] | None

    def _color(self, point: Array, row: Any) -> Float[Array, "4"]:
        value = called(self.function, point, (*(row or ()), *self.shared))
        try:
            color = jnp.asarray(value, point.dtype)
        except (TypeError, ValueError):
            raise TypeError(f"function must return numbers, got {value!r:.80}") from None
        if color.shape not in ((), (1,), (3,), (4,)):
            raise ValueError(
                f"function must return a grey, or 3 or 4 channels, got shape {color.shape}"
            )
        return color if color.shape == (4,) else jnp.append(jnp.broadcast_to(color, 3), 1)

    def prepared(self) -> Palette:
        arrays, tree = jax.tree.flatten(self.rows)
        function, shared = unclosed(
            lambda point, *row: self._color(point, jax.tree.unflatten(tree, row)),
            shaped(2),
            *(shaped(*array.shape[1:], dtype=array.dtype) for array in arrays),
        )
        return _Functions(function, shared, tuple(arrays))

    def shade(self, row: Array, x: Coordinate, y: Coordinate, pixel: Array) -> Shades:
        own = jax.tree.map(lambda rows: take(rows, row), self.rows)
        return jax.vmap(lambda *point: premultiply(self._color(jnp.stack(point), own)))(x, y).T


def texture(function: Function, *params: Any) -> Texture:
    """A texture from `function(point[2], *params)`, in any JAX code.

    It returns straight sRGB: one number for a grey, or 3 or 4 channels.

    Args:
        params: numbers, arrays or any pytrees, such as an `equinox.nn.MLP`. Python floats become
            arrays, and so parameters; ints and other values are static.
    """
    return Custom(*with_parameters(function, params))
