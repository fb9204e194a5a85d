"""Splits a picture into tables of its arrays, and a hashable skeleton of everything else."""

import dataclasses
import itertools
import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from arraygfx._base.arguments import namespace
from arraygfx._base.garbage import paused_collector
from arraygfx._base.jax_state import is_tracing
from arraygfx._core.nodes import field_of
from arraygfx._jax.host import is_eager
from arraygfx._jax.padding import pack_rows
from arraygfx._paths.path import Path
from arraygfx._textures.texture import Sampled, Texture
from arraygfx.raster._lowering.capacity import Lengths, own_layout, shared_layout, shared_palettes
from arraygfx.raster._lowering.skeleton import (
    Columns,
    FillRun,
    GroupNode,
    PathNode,
    Skeleton,
    SkeletonNode,
    StrokeSpec,
    TableSlice,
    TransformNode,
)
from arraygfx.raster._lowering.structure import LUMINANCE, Structure, Tables
from arraygfx.raster._pictures.picture import Fill, Group, Interleaved, Picture, Stroke, Transformed

_ROWS = {"points": (2,), "colors": (4,), "matrices": (2, 3), "scalars": ()}
_LEADING = {name: slice(-len(row) or None) for name, row in _ROWS.items()}
_WHITE, _ALPHA = 0, np.eye(4)[3]
# Fewer fills than this are as quick to lower one by one.
_MIN_RUN = 8


@paused_collector()
def lower(picture: Picture, *, may_share: bool = False) -> tuple[Structure, Tables]:
    """The flat form of `picture`. If `may_share`, an eager call pads it to standard sizes."""
    collector = _Collector()
    skeleton, used = collector.skeleton(picture), Lengths(**collector.lengths)
    kinds = ([texture for texture, _ in x.textures.values()] for x in collector.palettes.values())
    palettes = tuple(textures[0]._palette(textures) for textures in kinds)
    # A user's function may close over a tracer, which a host call cannot differentiate.
    may_share &= not is_tracing() or all(palette.is_table for palette in palettes)
    if may_share and is_eager((collector.arrays, palettes)):
        palettes, numbers = shared_palettes(palettes)
        while isinstance(picture, Transformed):
            picture = picture.picture
        # The derivative of every blend at once takes several times as long to compile.
        families = picture._is_document, not is_tracing()
        structure, lengths = shared_layout(skeleton, used, numbers, *families)
    else:
        structure, lengths = own_layout(skeleton, used)

    def packed(name: str) -> Any:
        return pack_rows(collector.arrays[name], *_ROWS[name], length=getattr(lengths, name))

    scalars = packed("scalars") if structure.stroked else None
    tables = Tables(packed("points"), packed("colors"), packed("matrices"), scalars, palettes)
    return structure, tables


def _ungrouped(pictures: tuple[Picture, ...]) -> Iterator[Picture]:
    """`pictures`, with each group that has no options replaced by its own."""
    pending: list[Any] = list(reversed(pictures))
    while pending:
        kind = type(node := pending.pop())
        if issubclass(kind, Group) and not issubclass(kind, Interleaved) and not node._is_layer:
            pending += reversed(node.pictures)
        else:
            yield node


def _plain_rule(node: Picture) -> str | None:
    """The fill rule, if this is one path filled with one colour, and no blend."""
    if type(node) is not Fill:
        return None
    is_flat = getattr(field_of(node, "paint"), "shape", None) == (4,)
    is_one = len(field_of(field_of(node, "path"), "points").shape) == 2
    is_plain = is_flat and is_one and field_of(node, "blend") == "over"
    return field_of(node, "rule") if is_plain else None


@dataclasses.dataclass
class _PaletteRows:
    number: int
    length: int = 0
    textures: dict[int, tuple[Sampled, TableSlice]] = dataclasses.field(default_factory=dict)


class _Collector:
    def __init__(self) -> None:
        self.arrays: dict[str, list[Any]] = {name: [] for name in _ROWS}
        self.queue: list[Picture | SkeletonNode] = []
        self.lengths = dict.fromkeys(_ROWS, 0)
        self.palettes: dict[Hashable, _PaletteRows] = {}  # by the kind of texture
        # Row 0 of each is the default for a layer.
        self.add("colors", np.ones(4))
        self.add("matrices", np.eye(2, 3))

    def add(self, name: str, array: Any, *, in_runs: bool = False) -> TableSlice:
        """Appends `array` to a table. If `in_runs`, each member of its batch has several rows."""
        first, shape = self.lengths[name], array.shape[_LEADING[name]]
        self.arrays[name].append(array)
        self.lengths[name] = first + math.prod(shape)
        return TableSlice(first, shape[:-1], shape[-1]) if in_runs else TableSlice(first, shape)

    def skeleton(self, picture: Picture) -> Skeleton:
        self.enqueue(picture)
        return tuple(map(self.node, self.queue))  # the queue grows as it is read

    def enqueue(self, node: Picture | SkeletonNode) -> int:
        """Returns the index that `node` will have in the skeleton."""
        self.queue.append(node)
        return len(self.queue) - 1

    def node(self, node: Picture | SkeletonNode) -> SkeletonNode:
        if isinstance(node, tuple):
            return node
        if isinstance(node, (Fill, Stroke)):
            return self.shape(node)
        if isinstance(node, Transformed):
            matrices = self.add("matrices", node.by.matrix())
            return TransformNode(matrices, self.enqueue(node.picture), node._batch_shape)
        assert isinstance(node, Group)
        return self.group(node)

    def shape(self, node: Fill | Stroke) -> PathNode:
        paint, style = node.paint, node.rule if isinstance(node, Fill) else self.pen(node)
        if isinstance(paint, Texture):
            columns = self.texture(paint)
        else:
            columns = (("color", self.add("colors", paint)),)
        return self.outline(node.path, columns, node.blend, style)

    def outline(
        self, path: Path, columns: Columns, blend: str, style: str | StrokeSpec
    ) -> PathNode:
        points = self.add("points", path.points, in_runs=True)
        given = [("points", points), *columns]
        if isinstance(style, StrokeSpec):
            given += [("width", style.width), *style.columns]
        shapes = [rows.batch_shape for _, rows in given]
        batch_shape = np.broadcast_shapes(*shapes) if any(shapes) else ()
        return PathNode(path._contours, points, columns, blend, style, batch_shape)

    def texture(self, paint: Texture) -> Columns:
        base, matrix = paint._unmoved()
        palette = self.palettes.setdefault(base._kind, _PaletteRows(len(self.palettes) + 1))
        if id(base) not in palette.textures:
            palette.textures[id(base)] = base, TableSlice(palette.length, base._batch_shape)
            palette.length += math.prod(base._batch_shape)
        moved = TableSlice(0) if base is paint else self.add("matrices", matrix)
        number, rows = TableSlice(palette.number), palette.textures[id(base)][1]
        return ("palette", number), ("palette_row", rows), ("paint_matrix", moved)

    def pen(self, node: Any) -> StrokeSpec:
        tapers = node.widths is not None
        width = self.add("scalars", node.widths if tapers else node.width, in_runs=tapers)
        columns = tuple(
            (name, self.add("scalars", array, in_runs=name == "dash"))
            for name in ("miter_limit", "dash", "dash_offset")
            if (array := getattr(node, name)) is not None
        )
        return StrokeSpec(width, tapers, columns, node.cap, node.join)

    def children(self, node: Group) -> list[int]:
        """Enqueues a group's pictures, with each long run of plain fills as one node."""
        children = []
        for rule, same in itertools.groupby(_ungrouped(node.pictures), _plain_rule):
            pictures = list(same)
            if rule and len(pictures) >= _MIN_RUN:
                children.append(self.enqueue(self.run(pictures, rule)))
            else:
                children += map(self.enqueue, pictures)
        return children

    def run(self, fills: list[Any], rule: str) -> FillRun:
        firsts = self.lengths["points"], self.lengths["colors"]
        paths = [field_of(x, "path") for x in fills]
        points = [field_of(path, "points") for path in paths]
        counts = tuple(x.shape[0] for x in points)
        self.arrays["points"] += points
        self.arrays["colors"] += [field_of(x, "paint") for x in fills]
        self.lengths["points"] += sum(counts)
        self.lengths["colors"] += len(fills)
        return FillRun(tuple(field_of(path, "_contours") for path in paths), counts, *firsts, rule)

    def group(self, node: Group) -> GroupNode:
        children, clip, outline = self.children(node), node.clip, None
        if isinstance(clip, Path):
            outline, clip = self.outline(clip, (), "over", "nonzero"), None
        # A single clip path is the mask of the group's end. A batch is painted, to get its union.
        if outline and outline.batch_shape:
            children.append(
                self.enqueue(GroupNode((self.enqueue(outline),), _WHITE, "destination-in"))
            )
            outline = None
        for mask, blend in ((clip, "destination-in"), (node.mask, LUMINANCE)):
            if mask is not None:
                children.append(self.enqueue(GroupNode((self.enqueue(mask),), _WHITE, blend)))
        color = _WHITE if node._is_layer else None
        if (opacity := node.opacity) is not None:
            color = self.add("colors", namespace(opacity).asarray(opacity) * _ALPHA).first
        order = node.order if isinstance(node, Interleaved) else ()
        return GroupNode(tuple(children), color, node.blend, outline, node.disjoint, order)
