"""The layers of a picture's sketch. A transform's leading axes may draw a node many times."""

import collections
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from arraygfx._core.blend import UNBOUNDED
from arraygfx._core.path import Contour, curves_of
from arraygfx.raster._lowering.structure import (
    LUMINANCE,
    Cropped,
    Dashed,
    Filled,
    Penned,
    Stroked,
    Structure,
    Textured,
)
from arraygfx.raster._pictures.picture import CAPS, JOINS

_MASKS = ("destination-in", LUMINANCE)
_FLAGS = {"even_odd", "is_end", "closed", *Cropped._fields}


class Rows(NamedTuple):
    """Where an array is in a table."""

    first: int
    batch_shape: tuple[int, ...] = ()
    stride: int = 1

    def of(self, batch_shape: tuple[int, ...], chosen: np.ndarray) -> Any:
        """The first row of each of the `chosen` ones, within `batch_shape`, as broadcast."""
        if not self.batch_shape:
            return self.first
        own = np.arange(math.prod(self.batch_shape)).reshape(self.batch_shape)
        return self.first + np.broadcast_to(own, batch_shape).ravel()[chosen] * self.stride


class Pen(NamedTuple):
    width: Rows
    tapers: bool
    columns: tuple[tuple[str, Rows], ...]
    cap: str
    join: str


class Shape(NamedTuple):
    contours: tuple[Contour, ...]
    points: Rows
    columns: tuple[tuple[str, Rows], ...]  # of its paint
    blend: str
    style: str | Pen  # a fill's rule, or a stroke's pen

    @property
    def batch_shape(self) -> tuple[int, ...]:
        given = [self.points, *(rows for _, rows in self.columns)]
        if isinstance(self.style, Pen):
            given += [self.style.width, *(rows for _, rows in self.style.columns)]
        shapes = {rows.batch_shape for rows in given}
        return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)


class Copies(NamedTuple):
    matrices: Rows
    child: int
    batch_shape: tuple[int, ...]


class Bunch(NamedTuple):
    children: tuple[int, ...]
    color: int | None  # None if it needs no canvas of its own
    blend: str
    clip: Shape | None = None
    disjoint: bool = False

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return ()


Node = Shape | Copies | Bunch
# The root is first, and children are places in this tuple. It is flat, so that nothing recurses.
Sketch = tuple[Node, ...]


class _Place(NamedTuple):
    level: int = 0
    depth: int = 0  # in transforms
    over: str = "over"  # what that blend stands for


def structure_of(sketch: Sketch) -> Structure:
    """With no padding."""
    builder = _Builder(sketch)
    pending = [builder.draw_all(0, 0, _Place())]
    while pending:
        if (inner := next(pending[-1], None)) is None:
            pending.pop()
        else:
            pending.append(inner)
    return builder.finish()


class _Columns:
    """A table that grows by runs of rows. What a run leaves out is zero."""

    def __init__(self) -> None:
        self.length = 0
        self.runs: dict[str, list[tuple[slice, Any]]] = collections.defaultdict(list)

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
        return column

    def as_a(self, kind: Any) -> Any:
        """A tuple of columns; None if no run gave any of them."""
        return (
            kind(*(self[name] for name in kind._fields))
            if self.runs.keys() & kind._fields
            else None
        )


# Each step is to be run to its end before the next, as a recursive call would be.
_Steps = Iterator[Any]


class _Builder:
    def __init__(self, sketch: Sketch) -> None:
        self.layers, self.frames, self.filled, self.stroked = (_Columns() for _ in range(4))
        self.sketch, self.blends, self.deepest = sketch, ["over"], 0
        self.frames.append(1)

    def draw_all(self, index: int, frame: int, place: _Place) -> _Steps:
        """Draw each of a node's things, following the `chosen` ones down its transforms."""
        node = self.sketch[index]
        chosen = np.arange(math.prod(node.batch_shape))
        frames = np.full_like(chosen, frame)
        while isinstance(node, Copies):
            matrices, child = node.matrices.of(node.batch_shape, chosen), self.sketch[node.child]
            frames = self.frames.append(len(chosen), frame_matrix=matrices, frame_parent=frames)
            chosen = Rows(0, child.batch_shape).of(node.batch_shape, chosen) + np.zeros_like(chosen)
            node, place = child, place._replace(depth=place.depth + 1)
        self.deepest = max(self.deepest, place.depth)
        if isinstance(node, Shape):
            self.draw_shapes(node, chosen, frame=frames, **self.placed(node.blend, place))
        else:
            yield from (self.draw_bunch(node, frame, place) for frame in frames.tolist())

    def placed(self, blend: str, place: _Place) -> dict[str, int]:
        blend = place.over if blend == "over" else blend
        if blend not in self.blends:
            self.blends.append(blend)
        return {"level": place.level, "blend": self.blends.index(blend)}

    def draw_bunch(self, node: Bunch, frame: int, place: _Place) -> _Steps:
        above = _Place(place.level + 1, place.depth, "plus" if node.disjoint else "over")
        for child in node.children:
            yield self.draw_all(child, frame, place if node.color is None else above)
        if node.color is None:
            return
        end = {
            "color": node.color,
            "frame": frame,
            "is_end": True,
            **self.placed(node.blend, place),
        }
        if node.blend in UNBOUNDED or node.blend in _MASKS:
            end |= {"is_unbounded": True, "is_mask": node.blend in _MASKS}
        if node.clip is None:
            self.layers.append(1, **end)
        else:
            self.draw_shapes(node.clip, np.zeros(1, int), is_clipped=True, **end)

    def draw_shapes(self, node: Shape, chosen: np.ndarray, **columns: Any) -> None:
        batch_shape, pen = node.batch_shape, node.style if isinstance(node.style, Pen) else None
        given = dict(node.columns + (pen.columns if pen else ()))
        own = {name: rows.of(batch_shape, chosen) for name, rows in given.items()}
        if pen:
            own |= {"cap": CAPS.index(pen.cap), "join": JOINS.index(pen.join)}
            own |= {"dash_lengths": given["dash"].stride} if "dash" in given else {}
        layers = self.layers.append(len(chosen), even_odd=node.style == "evenodd", **own | columns)
        curves = curves_of(node.contours, filled=pen is None)

        def rows_of(rows: Rows, within: np.ndarray) -> np.ndarray:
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

    def finish(self) -> Structure:
        layers, stroked, dashed = self.layers, self.stroked.as_a(Stroked), self.layers.as_a(Dashed)
        plain = {name: layers[name] for name in ("color", "frame", "even_odd", "level", "is_end")}
        if not stroked:
            self.filled.append(0, degree=0)
        pairs = int(dashed.pairs.max(initial=1)) if dashed else 0
        levels = int((plain["level"] + plain["is_end"]).max(initial=0)) + 1
        return Structure(
            self.filled.as_a(Filled),
            stroked,
            layers.as_a(Penned),
            dashed,
            layers.as_a(Textured),
            layers.as_a(Cropped),
            **plain,
            blend=layers["blend"] if self.blends[1:] else None,
            frame_matrix=self.frames["frame_matrix"],
            frame_parent=self.frames["frame_parent"],
            used_levels=np.array(levels, np.int32),  # type: ignore[arg-type]
            blends=tuple(self.blends),
            is_isolated=bool(((layers["blend"] > 0) & (plain["level"] == 0)).any()),
            levels=levels,
            frame_doublings=self.deepest.bit_length(),
            any_even_odd=bool(plain["even_odd"].any()),
            any_curved_stroke=bool(stroked and (stroked.degree > 1).any()),
            dash_pairs=pairs and max(4, 1 << (pairs - 1).bit_length()),
            is_shared=False,
        )
