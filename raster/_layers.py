"""A picture as flat arrays, padded to a few sizes, so that one compiled program draws many.

A layer is a filled path, or the end of a group. The layers of a group are painted one level up,
on a clear canvas, and its end paints that canvas on the level below.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from arraygfx._arguments import float_dtype, namespace
from arraygfx._color import premultiply
from arraygfx._path import Contour, outline
from arraygfx._transform import Matrix, apply, compose
from arraygfx.raster._picture import Fill, Group, Picture, Transformed

# Tables are at least this long, so all small drawings share one program.
_SHORTEST_TABLE = 256


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Structure:
    """What a picture's numbers mean. Padding is curves of degree 0, and layers with no curves."""

    controls: Int[Array, "curves 4"]  # rows of the point table
    degree: Int[Array, " curves"]
    layer: Int[Array, " curves"]
    color: Int[Array, " layers"]  # a row of the colour table; an end's is black at its opacity
    frame: Int[Array, " layers"]
    even_odd: Bool[Array, " layers"]
    level: Int[Array, " layers"]
    is_end: Bool[Array, " layers"]
    frame_matrix: Int[Array, " frames"]  # a row of the matrix table; frame 0 is the identity
    frame_parent: Int[Array, " frames"]
    levels: int = dataclasses.field(metadata={"static": True})
    frame_doublings: int = dataclasses.field(metadata={"static": True})
    any_even_odd: bool = dataclasses.field(metadata={"static": True})


class Tables(NamedTuple):
    """A picture's numbers."""

    points: Float[Array, "points 2"]
    colors: Float[Array, "colors 4"]
    matrices: Float[Array, "matrices 2 3"]


class Drawing(NamedTuple):
    """What the rasterizer differentiates: curves in pixels, and premultiplied colours."""

    cubics: Float[Array, "4 2 curves"]
    colors: Float[Array, "layers channels"]
    background: Float[Array, " channels"]


def lower(picture: Picture) -> tuple[Structure, Tables]:
    points: list[Any] = []
    colors: list[Any] = []
    matrices: list[Any] = [np.eye(2, 3)]

    def sketch(node: Picture) -> tuple[Any, ...]:
        """Collect the node's arrays, and return all else about it in a form that hashes."""
        if isinstance(node, Fill):
            path = node.path
            points.append(path.points)
            colors.append(node.paint)
            return Fill, path._contours, points[-1].shape, colors[-1].shape, node.rule
        if isinstance(node, Transformed):
            matrices.append(node.by.matrix())
            return Transformed, matrices[-1].shape, sketch(node.picture)
        assert isinstance(node, Group)
        if node.opacity is not None:
            colors.append(namespace(node.opacity).asarray(node.opacity) * np.eye(4)[3])
        return Group, node.opacity is not None, tuple(map(sketch, node.pictures))

    structure = _structure(sketch(picture))
    return structure, Tables(_table(points, 2), _table(colors, 4), _table(matrices, 2, 3))


def place(structure: Structure, tables: Tables, view: Matrix, background: Array) -> Drawing:
    """Take every curve to pixels, as a cubic."""
    points = tables.points[structure.controls]
    if structure.frame_doublings:
        frames, parent = tables.matrices[structure.frame_matrix], structure.frame_parent
        for _ in range(structure.frame_doublings):  # each round doubles the ancestors composed
            frames, parent = compose(frames[parent], frames), parent[parent]
        view = compose(view, frames)[structure.frame[structure.layer], None]
    start, after, before, end = apply(view, points).transpose(1, 2, 0)
    # A cubic's inner points lie degree / 3 of the way along the end legs of any lower curve.
    reach = structure.degree.astype(start.dtype) / 3
    cubics = jnp.stack([start, start + reach * (after - start), end + reach * (before - end), end])
    return Drawing(cubics, premultiply(tables.colors)[structure.color], premultiply(background))


def _padded_length(length: int) -> int:
    return max(_SHORTEST_TABLE, 1 << (length - 1).bit_length())


def _table(arrays: list[Any], *row: int) -> Any:
    xp = namespace(arrays)
    # The new axis makes JAX place a constant, or a `vmap` over an explicit mesh cannot join it.
    flat = [xp.asarray(array)[None].ravel() for array in arrays]
    length = sum(map(len, flat)) // math.prod(row)
    padding = xp.zeros((_padded_length(length) - length) * math.prod(row))
    return xp.concatenate([*flat, padding], dtype=float_dtype()).reshape(-1, *row)


class _Planned(NamedTuple):
    """A sketch's node, with where its arrays start in the tables."""

    kind: type
    things: tuple[int, ...]
    details: tuple[Any, ...]


@functools.lru_cache(maxsize=64)
def _structure(sketch: tuple[Any, ...]) -> Structure:
    builder = _Builder()
    builder.draw_all(builder.plan(sketch), frame=0, level=0, depth=0)
    return builder.finish()


class _Builder:
    """Lists the layers of a sketch. A transform's leading axes may draw a node many times."""

    def __init__(self) -> None:
        self.rows = {"points": 0, "colors": 0, "matrices": 1}
        self.sizes = {"layers": 0, "frames": 0}
        self.columns: dict[str, list[np.ndarray]] = {}
        self.deepest = 0
        self.append(1, frame_matrix=0, frame_parent=0)
        self.append(0, degree=0, layer=0, color=0, frame=0, even_odd=0, level=0, is_end=0)
        self.columns["controls"] = [np.zeros((0, 4), int)]

    def claim(self, table: str, shape: tuple[int, ...], stride: int = 1) -> np.ndarray:
        """The first row of each of the next `shape` things in a table."""
        first = self.rows[table]
        self.rows[table] += math.prod(shape) * stride
        return first + np.arange(math.prod(shape)).reshape(shape) * stride

    def append(self, length: int, **columns: Any) -> None:
        for name, values in columns.items():
            self.columns.setdefault(name, []).append(np.broadcast_to(values, length))
        self.sizes["layers"] += length * ("color" in columns)
        self.sizes["frames"] += length * ("frame_matrix" in columns)

    def plan(self, sketch: tuple[Any, ...]) -> _Planned:
        kind, *rest = sketch
        if kind is Fill:
            contours, points, paints, rule = rest
            rows = np.broadcast_arrays(
                self.claim("points", points[:-2], points[-2]), self.claim("colors", paints[:-1])
            )
            return _Planned(Fill, rows[0].shape, (*map(np.ravel, rows), contours, rule))
        if kind is Transformed:
            matrices, child = self.claim("matrices", rest[0][:-2]), self.plan(rest[1])
            inner = np.arange(math.prod(child.things)).reshape(child.things)
            rows = np.broadcast_arrays(matrices, inner)
            return _Planned(Transformed, rows[0].shape, (*map(np.ravel, rows), child))
        color = self.claim("colors", ()) if rest[0] else None
        return _Planned(Group, (), (color, [self.plan(child) for child in rest[1]]))

    def draw_all(self, node: _Planned, frame: int, level: int, depth: int) -> None:
        things = np.arange(math.prod(node.things))
        self.draw(node, things, np.full_like(things, frame), level, depth)

    def draw(
        self, node: _Planned, things: np.ndarray, frames: np.ndarray, level: int, depth: int
    ) -> None:
        """Draw the node's `things`, each in its own frame, which is `depth` transforms deep."""
        self.deepest = max(self.deepest, depth)
        if node.kind is Fill:
            points, colors, contours, rule = node.details
            self.draw_curves(contours, points[things])
            layers = {"color": colors[things], "even_odd": rule == "evenodd", "is_end": False}
            self.append(len(things), frame=frames, level=level, **layers)
        elif node.kind is Transformed:
            matrices, inner, child = node.details
            made = self.sizes["frames"] + np.arange(len(things))
            self.append(len(things), frame_matrix=matrices[things], frame_parent=frames)
            self.draw(child, inner[things], made, level, depth + 1)
        else:
            color, children = node.details
            for frame in frames:
                for child in children:
                    self.draw_all(child, frame, level + (color is not None), depth)
                if color is not None:
                    self.append(1, color=color, frame=0, even_odd=False, level=level, is_end=True)

    def draw_curves(self, contours: tuple[Contour, ...], first_points: np.ndarray) -> None:
        controls, degrees = outline(contours)
        layers = self.sizes["layers"] + np.arange(len(first_points))
        self.columns["controls"].append((first_points[:, None, None] + controls).reshape(-1, 4))
        self.columns["degree"].append(np.tile(degrees, len(layers)))
        self.columns["layer"].append(np.repeat(layers, len(degrees)))

    def finish(self) -> Structure:
        arrays: dict[str, Any] = {}
        for name, parts in self.columns.items():
            column = np.concatenate(parts).astype(bool if name in ("even_odd", "is_end") else "i4")
            arrays[name] = np.zeros((_padded_length(len(column)), *column.shape[1:]), column.dtype)
            arrays[name][: len(column)] = column
        return Structure(
            **arrays,
            levels=int((arrays["level"] + arrays["is_end"]).max()) + 1,
            frame_doublings=self.deepest.bit_length(),
            any_even_odd=bool(arrays["even_odd"].any()),
        )
