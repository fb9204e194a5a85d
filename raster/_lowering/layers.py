"""Expands a picture's skeleton into layers. A batched transform draws its child many times."""

import collections
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from arraygfx._core.blend import UNBOUNDED
from arraygfx._paths.contours import Contours
from arraygfx.raster._lowering.curves import fill_curves, stroke_curves
from arraygfx.raster._lowering.skeleton import (
    FillRun,
    GroupNode,
    PathNode,
    Skeleton,
    StrokeSpec,
    TableSlice,
    TransformNode,
)
from arraygfx.raster._lowering.structure import (
    LUMINANCE,
    Clips,
    Dashes,
    StrokeStyles,
    Structure,
    TexturePaints,
)
from arraygfx.raster._pictures.picture import CAPS, JOINS

_MASKS = ("destination-in", LUMINANCE)
_FLAGS = {"even_odd", "is_end", *Clips._fields}
_ONLY = np.zeros(1, int)  # the members of what is no batch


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

    def append(self, length: int, columns: dict[str, Any]) -> int:
        """Returns the first of the new rows."""
        first, runs = self.length, self.runs
        rows = slice(first, first + length)
        for name, values in columns.items():
            runs[name].append((rows, values))
        self.length += length
        return first

    def __getitem__(self, name: str) -> Any:
        column = np.zeros(self.length, bool if name in _FLAGS else np.int32)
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
        self.layers, self.frames = _Columns(), _Columns()
        self.skeleton, self.blends, self.deepest = skeleton, ["over"], 0
        self.frames.append(1, {})
        self.interleaved: list[tuple[int, tuple[int, ...]]] = []  # each first layer, and order
        # For fills and for strokes, the distinct topologies, numbered from 1.
        self.topologies: dict[str, dict[Contours, int]] = {"filled": {}, "stroked": {}}

    def draw_all(self, index: int, frame: int, context: _Context) -> _Steps:
        """Draws every member of a node's batch, tracking the `chosen` indices down transforms."""
        node: Any = self.skeleton[index]  # not a run, which only a group holds
        chosen = np.arange(math.prod(node.batch_shape))
        frames = np.full(len(chosen), frame)
        while isinstance(node, TransformNode):
            matrices = node.matrices.of(node.batch_shape, chosen)
            child: Any = self.skeleton[node.child]
            columns = {"frame_matrix": matrices, "frame_parent": frames}
            frames = self.frames.append(len(chosen), columns) + np.arange(len(chosen))
            in_child = TableSlice(0, child.batch_shape).of(node.batch_shape, chosen)
            chosen = in_child + np.zeros_like(chosen)
            node, context = child, context._replace(depth=context.depth + 1)
        self.deepest = max(self.deepest, context.depth)
        if isinstance(node, PathNode):
            self.draw_shapes(node, chosen, self.placed(node.blend, frames, context))
        else:
            yield from (self.draw_group(node, frame, context) for frame in frames.tolist())

    def placed(self, blend: str, frame: Any, context: _Context) -> dict[str, Any]:
        """The columns that say where and how a layer is composited."""
        blend = context.over if blend == "over" else blend
        if blend not in self.blends:
            self.blends.append(blend)
        return {"frame": frame, "level": context.level, "blend": self.blends.index(blend)}

    def draw_group(self, node: GroupNode, frame: int, context: _Context) -> _Steps:
        above = _Context(context.level + 1, context.depth, "plus" if node.disjoint else "over")
        inside = context if node.color is None else above
        if node.order:
            self.interleaved.append((self.layers.length, node.order))
        for index in node.children:
            child = self.skeleton[index]
            if isinstance(child, PathNode) and not child.batch_shape:  # the common case, quickly
                self.draw_shapes(child, _ONLY, self.placed(child.blend, frame, inside))
            elif isinstance(child, FillRun):
                self.draw_run(child, self.placed("over", frame, inside))
            else:
                yield self.draw_all(index, frame, inside)
        if node.color is None:
            return
        end = self.placed(node.blend, frame, context) | {"color": node.color, "is_end": True}
        if node.blend in UNBOUNDED or node.blend in _MASKS:
            end |= {"is_unbounded": True, "is_mask": node.blend in _MASKS}
        if node.clip is None:
            self.layers.append(1, end)
        else:
            self.draw_shapes(node.clip, _ONLY, end | {"is_clipped": True})

    def draw_shapes(self, node: PathNode, chosen: np.ndarray, columns: dict[str, Any]) -> None:
        """Adds layers. Their curves are listed at the end, for all layers at once."""
        given, kind = [("first_point", node.points), *node.columns], "filled"
        if isinstance(pen := node.style, StrokeSpec):
            given, kind = [*given, ("first_width", pen.width), *pen.columns], "stroked"
            columns["cap"], columns["join"] = CAPS.index(pen.cap), JOINS.index(pen.join)
            columns["tapers"] = pen.tapers
        elif node.style == "evenodd":
            columns["even_odd"] = True
        for name, rows in given:
            columns[name] = rows.of(node.batch_shape, chosen)
            if name == "dash":
                columns["dash_lengths"] = rows.stride
        known = self.topologies[kind]
        columns[kind] = known.setdefault(node.contours, len(known) + 1)
        self.layers.append(len(chosen), columns)

    def draw_run(self, run: FillRun, columns: dict[str, Any]) -> None:
        known, counts = self.topologies["filled"], np.array(run.point_counts)
        columns["filled"] = [known.setdefault(own, len(known) + 1) for own in run.contours]
        columns["first_point"] = run.first_point + np.cumsum(counts) - counts
        columns["color"] = run.first_color + np.arange(len(counts))
        self.layers.append(len(counts), columns | {"even_odd": run.rule == "evenodd"})

    def interleave(self) -> None:
        """Moves layers, which were listed a batch at a time, to their places in painting order."""
        place = np.arange(self.layers.length)
        for first, order in self.interleaved:
            place[first : first + len(order)] = first + np.argsort(order, kind="stable")
        self.layers.order = np.argsort(place)

    def finish(self) -> Structure:
        if self.interleaved:
            self.interleave()
        layers, (fills, strokes) = self.layers, map(list, self.topologies.values())
        points, filled, stroked = layers["first_point"], None, None
        if fills or not strokes:
            filled = fill_curves(fills, layers["filled"], points)
        if strokes:
            widths = layers["first_width"], layers["tapers"]
            stroked = stroke_curves(strokes, layers["stroked"], points, *widths)
        dashed = layers.as_tuple(Dashes)
        required = {
            name: layers[name] for name in ("color", "frame", "even_odd", "level", "is_end")
        }
        pairs = int(dashed.pairs.max(initial=1)) if dashed else 0
        levels = int((required["level"] + required["is_end"]).max(initial=0)) + 1
        return Structure(
            filled,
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
