"""Externals: the parts of a shape that do not fit in a row, which refers to them by number.

All outlines share one pool of edges. Each custom function, voxel grid or textured material is one
more branch of the interpreter, which then serves any tree around it.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import float_dtype
from arraygfx._core.nodes import unchecked
from arraygfx._core.vectors import Scalar, Vector
from arraygfx._jax.host import aligned
from arraygfx._jax.padding import capacity
from arraygfx.sdf._shapes.material import Material
from arraygfx.sdf._shapes.outline import FAN, FEW, Edges, Outline, OutlineRows
from arraygfx.sdf._shapes.primitives import Custom, centered_box
from arraygfx.sdf._shapes.shape import Boxes, Sample, Shape, parameter, static
from arraygfx.sdf._shapes.voxels import Voxels

# With more branches, compiling the tree itself gives less code, since its instances share a loop.
_MOST_FIELDS = _MOST_MATERIALS = 8
# The smallest pool, in stretches of `FAN ** 2` edges. It holds about 200 letters.
_STRETCHES = 512


class Unsupported(Exception):
    """The shape cannot be a table, so XLA must compile it as a tree."""


class ExternalField(Shape):
    """The placeholder for an external field, with the parameters that its row stores."""

    number: Scalar  # 0 for an outline; otherwise 1 plus an index into `Externals.fields`
    box: Float[Array, "... 2 3"] = parameter(2)
    growth: Scalar = parameter()  # of the box, with the field's level
    part: Float[Array, "... 5"] = parameter(1)  # an outline's range of the pool

    def _sample(self, point: Vector, painted: bool) -> Sample:
        raise NotImplementedError("the interpreter calls the external field directly")

    def _boxes(self, level: Scalar) -> Boxes:
        return self.box + centered_box(level * self.growth)


class Textured(Shape):
    """The placeholder for a textured paint. The interpreter supplies its surface."""

    shape: Shape
    number: Scalar  # 1 plus an index into `Externals.materials`
    terms: tuple[str, ...] = static()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self.shape._sample(point, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(level)


class Substituted(Shape):
    """The placeholder for a warp: `shape`, read at the point whose coordinates are three fields."""

    x: Shape
    y: Shape
    z: Shape
    shape: Shape

    def _sample(self, point: Vector, painted: bool) -> Sample:
        raise NotImplementedError("its rows write the point into registers")

    def _boxes(self, level: Scalar) -> Boxes:
        return self.x._boxes(level)


class Externals(NamedTuple):
    pool: tuple[Array, Array, Array] | None = None  # edges, runs and stretches
    fields: tuple[Shape, ...] = ()
    materials: tuple[Material, ...] = ()

    def outline(self, part: Float[Array, "5"]) -> Shape:
        assert self.pool
        return unchecked(Edges, *self.pool, OutlineRows(*part.astype(np.int32)))


class ExternalCollector:
    """Collects the externals of a tree while it is flattened."""

    def __init__(self) -> None:
        self._tables: list[tuple[np.ndarray, ...]] = []
        self._stretches = 0
        self._outlines: dict[int, ExternalField] = {}
        self._fields: dict[Any, tuple[int, Any]] = {}
        self._materials: dict[Any, tuple[int, Any]] = {}

    def field(self, shape: Custom | Voxels) -> ExternalField:
        growth = shape.lipschitz if isinstance(shape, Custom) else 1
        box = np.repeat([[-np.inf], [np.inf]], 3, axis=1) if shape.box is None else shape.box
        numbers = _numbered(self._fields, shape, _MOST_FIELDS), box, growth, np.zeros(5)
        return unchecked(ExternalField, *map(np.asarray, numbers))

    def painted(self, shape: Shape, material: Material) -> Textured:
        number = _numbered(self._materials, material, _MOST_MATERIALS)
        return unchecked(Textured, shape, np.asarray(number), tuple(sorted(material._terms)))

    def outline(self, outline: Outline) -> ExternalField:
        if id(outline) not in self._outlines:
            self._outlines[id(outline)] = self._pooled(outline)
        return self._outlines[id(outline)]

    def _pooled(self, outline: Outline) -> ExternalField:
        vertices, counts = outline._vertices(np.asarray(outline.points))
        if not vertices.size:
            raise Unsupported
        each = vertices.reshape(-1, *vertices.shape[-2:])
        is_loose, parts = len(counts) == 1 and counts[0] <= FEW, []
        for one in each:
            self._tables.append(Edges._tables(one, counts, FAN**2))
            first, count = self._stretches, len(self._tables[-1][2])
            spans = (first * FAN**2, counts[0], 0, 0) if is_loose else (0, 0, first, count)
            parts.append(OutlineRows(OutlineRows.mask_for(outline.rule), *spans))
            self._stretches += count
        flat = np.stack([vertices.min(axis=-2), vertices.max(axis=-2)], axis=-2)
        any_z = np.broadcast_to([[-np.inf], [np.inf]], (*flat.shape[:-1], 1))
        box = np.concatenate([flat, any_z], -1)
        part = np.reshape(parts, (*outline._batch_shape, 5))
        return unchecked(ExternalField, np.zeros(()), box, np.ones(()), part)

    def finished(self) -> Externals:
        pool: Any = None
        if self._tables:
            rows = capacity(self._stretches, _STRETCHES) * FAN ** np.arange(3)[::-1]
            pool = tuple(map(_padded, zip(*self._tables, strict=True), rows))
        others = (tuple(x for _, x in some.values()) for some in (self._fields, self._materials))
        return Externals(pool, *others)


def _numbered(known: dict[Any, tuple[int, Any]], external: Any, most: int) -> int:
    """The external's number, which it shares with any that has the very same arrays."""
    arrays, tree = jax.tree.flatten(external)
    number, _ = known.setdefault((tree, *map(id, arrays)), (len(known) + 1, external))
    if number > most or external._batch_shape:
        raise Unsupported
    return number


def _padded(parts: tuple[np.ndarray, ...], rows: int) -> np.ndarray:
    table = aligned((rows, parts[0].shape[1]), float_dtype())
    np.concatenate(parts, out=table[: sum(map(len, parts))])
    return table
