"""Walks a picture's batches one member at a time, on the host, for formats that have no batches."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from arraygfx._textures.texture import Sampled
from arraygfx.raster._pictures.picture import Group, Interleaved, Picture, Stroke, Transformed

# How many axes one gradient's value of each field has.
_RANKS = {"colors": 2, "offsets": 1, "start": 1, "end": 1, "center": 1, "focus": 1}


class Member(NamedTuple):
    """One index into a batch."""

    batch_shape: tuple[int, ...]
    position: tuple[int, ...]

    def of(self, array: Any, rank: int) -> Any:
        """This member's value in `array`, whose last `rank` axes are not batch axes."""
        if array is None:
            return None
        shape = self.batch_shape + array.shape[array.ndim - rank :]
        return (array if array.shape == shape else np.broadcast_to(array, shape))[self.position]

    def matrix(self, matrices: Any) -> np.ndarray:
        """This member's transform, as 3 x 3."""
        return np.vstack([self.of(matrices, 2), (0, 0, 1)])

    def untransformed(self, node: Picture) -> tuple[Picture, np.ndarray]:
        """The picture under any transforms, and their product for this member."""
        matrix = np.eye(3)
        while isinstance(node, Transformed):  # through the class, as Equinox binds methods slowly
            matrix, node = matrix @ self.matrix(type(node.by).matrix(node.by)), node.picture
        return node, matrix

    def texture(self, base: Sampled) -> Any:
        if not base._batch_shape:
            return base
        arrays = {k: x for k, x in vars(base).items() if isinstance(x, jax.Array | np.ndarray)}
        fields = {name: self.of(x, _RANKS.get(name, 0)) for name, x in arrays.items()}
        return dataclasses.replace(base, **fields)

    def pen(self, stroke: Stroke) -> dict[str, Any]:
        """This member's value of each field of `stroke` that may have batch axes."""
        ranks = {"width": 0, "widths": 1, "dash_offset": 0}
        return {name: self.of(getattr(stroke, name), rank) for name, rank in ranks.items()}


def members(group: Group) -> Iterator[tuple[Picture, Member]]:
    """Each member of each of the group's pictures, in the order that they are painted."""

    def own(picture: Picture) -> Iterator[tuple[Picture, Member]]:
        batch_shape = picture._batch_shape
        return ((picture, Member(batch_shape, index)) for index in np.ndindex(batch_shape))

    each = list(map(own, group.pictures))
    if isinstance(group, Interleaved):
        return (next(each[source]) for source in group.order)
    return (member for picture in each for member in picture)
