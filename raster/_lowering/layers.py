"""Expands a picture's skeleton into layers. A batched transform draws its child many times."""

import collections
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from arraygfx._core.blend import UNBOUNDED
from arraygfx._paths.contours import Contour, curves_of
from arraygfx.raster._lowering.structure import (
    LUMINANCE,
    Clips,
    Dashes,
    FillCurves,
    StrokeCurves,
    StrokeStyles,
    Structure,
    TexturePaints,
)
from arraygfx.raster._pictures.picture import CAPS, JOINS

_MASKS = ("destination-in", LUMINANCE)
_FLAGS = {"even_odd", "is_end", "closed", *Clips._fields}


class TableSlice(NamedTuple):
    """Where an array lies in a table. Each member of its batch takes `stride` rows."""

    first: int
    batch_shape: tuple[int, ...] = ()
    stride: int = 1

    def of(self, batch_shape: tuple[int, ...], chosen: np.ndarray) -> Any:
        """The first row of each `chosen` member, after broadcasting to `batch_shape`."""
        if not self.batch_shape:
            return self.first
        own = np.arange(math.prod(self.batch_shape)).reshape(self.batch_shape)
        return self.first + np.broadcast_to(own, batch_shape).ravel()[chosen] * self.stride


class StrokeSpec(NamedTuple):
    width: TableSlice
    tapers: bool  # whether it has a width for each control point
    columns: tuple[tuple[str, TableSlice], ...]
    cap: str
    join: str


class PathNode(NamedTuple):
    contours: tuple[Contour, ...]
    points: TableSlice
    columns: tuple[tuple[str, TableSlice], ...]  # of its paint
    blend: str
    style: str | StrokeSpec  # a fill rule, or a stroke

    @property
    def batch_shape(self) -> tuple[int, ...]:
        given = [self.points, *(rows for _, rows in self.columns)]
        if isinstance(self.style, StrokeSpec):
            given += [self.style.width, *(rows for _, rows in self.style.columns)]
        shapes = {rows.batch_shape for rows in given}
        return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)


class TransformNode(NamedTuple):
    matrices: TableSlice
    child: int
    batch_shape: tuple[int, ...]


class GroupNode(NamedTuple):
    children: tuple[int, ...]
    color: int | None  # None if it needs no canvas of its own
    blend: str
    clip: PathNode | None = None
    disjoint: bool = False
    order: tuple[int, ...] = ()  # if the children's layers are interleaved, the child of each

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return ()


SkeletonNode = PathNode | TransformNode | GroupNode
# A picture's tree, with table positions in place of arrays, so it can key a cache. The root is
# first, and children are indices into the tuple, so that nothing recurses.
Skeleton = tuple[SkeletonNode, ...]


class _Context(NamedTuple):
    level: int = 0
    depth: int = 0  # in transforms
    over: str = "over"  # the blend that "over" means here: "plus" in a disjoint group


def structure_of(skeleton: Skeleton) -> Structure:
    """The unpadded structure. Generators on a stack stand in for recursion."""
    builder = _Builder(skeleton)
    pending = [builder.draw_all(0, 0, _Context())]
    while pending:
        if (inner := next(pending[-1], None)) is None:
            pending.pop()
        else:
            pending.append(inner)
    return builder.finish()


class _Columns:
    """A table that grows by runs of rows. Columns that a run omits are zero."""

    def __init__(self) -> None:
        self.length = 0
        self.runs: dict[str, list[tuple[slice, Any]]] = collections.defaultdict(list)
        self.order: np.ndarray | slice = slice(None)  # in which the rows are read

    def append(self, length: int, **columns: Any) -> np.ndarray:
        rows = slice(self.length, self.length + length)
        for name, values in columns.items():
            self.runs[name].append((rows, values))
        self.length += length
        return np.arange(rows.start, rows.stop)

    def __getitem__(self, name: str) -> Any:
        shape = (self.length, *((4,) if name in ("controls", "widths") else ()))
        column = np.zeros(shape, bool if name in _FLAGS else np.int32)
        for rows, values in self.runs.get(name, ()):
            column[rows] = values
        return column[self.order]

    def as_tuple(self, kind: Any) -> Any:
        """The columns that the named tuple `kind` lists, or None if no run gave any."""
        is_given = self.runs.keys() & kind._fields
        return kind(*(self[name] for name in kind._fields)) if is_given else None


# Yields nested generators, each to be exhausted before the next, like recursive calls.
_Steps = Iterator[Any]


class _Builder:
    def __init__(self, skeleton: Skeleton) -> None:
        self.layers, self.frames, self.filled, self.stroked = (_Columns() for _ in range(4))
        self.skeleton, self.blends, self.deepest = skeleton, ["over"], 0
        self.frames.append(1)
        self.interleaved: list[tuple[int, tuple[int, ...]]] = []  # each first layer, and order

    def draw_all(self, index: int, frame: int, context: _Context) -> _Steps:
        """Draws every member of a node's batch, tracking the `chosen` indices down transforms."""
        node = self.skeleton[index]
        chosen = np.arange(math.prod(node.batch_shape))
        frames = np.full_like(chosen, frame)
        while isinstance(node, TransformNode):
            matrices, child = node.matrices.of(node.batch_shape, chosen), self.skeleton[node.child]
            frames = self.frames.append(len(chosen), frame_matrix=matrices, frame_parent=frames)
            in_child = TableSlice(0, child.batch_shape).of(node.batch_shape, chosen)
            chosen = in_child + np.zeros_like(chosen)
            node, context = child, context._replace(depth=context.depth + 1)
        self.deepest = max(self.deepest, context.depth)
        if isinstance(node, PathNode):
            self.draw_shapes(
                node, chosen, frame=frames, **self.level_and_blend(node.blend, context)
            )
        else:
            yield from (self.draw_group(node, frame, context) for frame in frames.tolist())

    def level_and_blend(self, blend: str, context: _Context) -> dict[str, int]:
        blend = context.over if blend == "over" else blend
        if blend not in self.blends:
            self.blends.append(blend)
        return {"level": context.level, "blend": self.blends.index(blend)}

    def draw_group(self, node: GroupNode, frame: int, context: _Context) -> _Steps:
        above = _Context(context.level + 1, context.depth, "plus" if node.disjoint else "over")
        if node.order:
            self.interleaved.append((self.layers.length, node.order))
        for child in node.children:
            yield self.draw_all(child, frame, context if node.color is None else above)
        if node.color is None:
            return
        end: dict[str, Any] = {"color": node.color, "frame": frame, "is_end": True}
        end |= self.level_and_blend(node.blend, context)
        if node.blend in UNBOUNDED or node.blend in _MASKS:
            end |= {"is_unbounded": True, "is_mask": node.blend in _MASKS}
        if node.clip is None:
            self.layers.append(1, **end)
        else:
            self.draw_shapes(node.clip, np.zeros(1, int), is_clipped=True, **end)

    def draw_shapes(self, node: PathNode, chosen: np.ndarray, **columns: Any) -> None:
        batch_shape = node.batch_shape
        pen = node.style if isinstance(node.style, StrokeSpec) else None
        given = dict(node.columns + (pen.columns if pen else ()))
        own = {name: rows.of(batch_shape, chosen) for name, rows in given.items()}
        if pen:
            own |= {"cap": CAPS.index(pen.cap), "join": JOINS.index(pen.join)}
            own |= {"dash_lengths": given["dash"].stride} if "dash" in given else {}
        layers = self.layers.append(len(chosen), even_odd=node.style == "evenodd", **own | columns)
        curves = curves_of(node.contours, filled=pen is None)

        def rows_of(rows: TableSlice, within: np.ndarray) -> np.ndarray:
            if not batch_shape and len(chosen) == 1:
                return rows.first + within
            firsts = rows.of(batch_shape, chosen) + np.zeros_like(chosen)
            return (firsts[:, None, None] + within).reshape(-1, 4)

        def each(column: np.ndarray) -> np.ndarray:
            return column if len(layers) == 1 else np.tile(column, len(layers))

        listed = {
            "controls": rows_of(node.points, curves.controls),
            "degree": each(curves.degrees),
            "layer": layers.repeat(len(curves.degrees)),
        }
        if pen:
            listed["widths"] = rows_of(pen.width, curves.controls * pen.tapers)
            for name in ("before", "after", "closed"):
                listed[name] = each(getattr(curves, name))
        (self.stroked if pen else self.filled).append(len(listed["layer"]), **listed)

    def interleave(self) -> None:
        """Moves layers, which were listed a batch at a time, to their places in painting order."""
        place = np.arange(self.layers.length)
        for first, order in self.interleaved:
            place[first : first + len(order)] = first + np.argsort(order, kind="stable")
        self.layers.order = np.argsort(place)
        for curves in (self.filled, self.stroked):
            if curves.length:
                moved = place[curves["layer"]]
                curves.runs["layer"] = [(slice(None), moved)]
                curves.order = np.argsort(moved, kind="stable")

    def finish(self) -> Structure:
        if self.interleaved:
            self.interleave()
        layers = self.layers
        stroked, dashed = self.stroked.as_tuple(StrokeCurves), layers.as_tuple(Dashes)
        required = {
            name: layers[name] for name in ("color", "frame", "even_odd", "level", "is_end")
        }
        if not stroked:
            self.filled.append(0, degree=0)
        pairs = int(dashed.pairs.max(initial=1)) if dashed else 0
        levels = int((required["level"] + required["is_end"]).max(initial=0)) + 1
        return Structure(
            self.filled.as_tuple(FillCurves),
            stroked,
            layers.as_tuple(StrokeStyles),
            dashed,
            layers.as_tuple(TexturePaints),
            layers.as_tuple(Clips),
            **required,
            blend=layers["blend"] if self.blends[1:] else None,
            frame_matrix=self.frames["frame_matrix"],
            frame_parent=self.frames["frame_parent"],
            used_levels=np.array(levels, np.int32),  # type: ignore[arg-type]
            blends=tuple(self.blends),
            is_isolated=bool(((layers["blend"] > 0) & (required["level"] == 0)).any()),
            levels=levels,
            frame_doublings=self.deepest.bit_length(),
            any_even_odd=bool(required["even_odd"].any()),
            any_curved_stroke=bool(stroked and (stroked.degree > 1).any()),
            dash_pairs=pairs and max(4, 1 << (pairs - 1).bit_length()),
            is_shared=False,
        )
