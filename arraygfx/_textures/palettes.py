"""Palettes, which evaluate a table of textures over many pixels. `texture.py` says why."""

import abc
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float, Int

from arraygfx._base.arguments import namespace

# Premultiplied colours, with the channels first.
Shades = Float[Array, "4 points"]
Coordinate = Float[Array, " points"]


class Palette(eqx.Module):
    """A table with one texture in each row, all of one kind, so that they share compiled code."""

    # Whether it holds only numbers, and so no user's function.
    is_table: ClassVar[bool] = False

    @abc.abstractmethod
    def shade(
        self, row: Int[Array, ""], x: Coordinate, y: Coordinate, pixel: Float[Array, "2"]
    ) -> Shades:
        """Texture `row` at the points `(x, y)`. `pixel` is a pixel's size in texture units."""

    def softness(self, rows: Int[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
        """The width of each row's sharpest transition, in texture units. 0 is a hard edge."""
        return np.zeros(len(rows))

    def prepared(self) -> "Palette":
        """This palette, with all work that is independent of the point done. Runs under `jit`."""
        return self


def tree_type(tree: Any) -> Hashable:
    """A key that is equal for pytrees that `stack_trees` can stack."""
    arrays, structure = jax.tree.flatten(tree)
    return structure, *((array.shape, array.dtype) for array in arrays)


def stack_trees(trees: Sequence[Any]) -> Any:
    xp = namespace(trees)
    return jax.tree.map(lambda *leaves: xp.stack(leaves), *trees)
