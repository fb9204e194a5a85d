"""A picture's arrays go into tables. All else about it is a sketch, which hashes."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from arraygfx._base.arguments import namespace
from arraygfx._base.jax_state import is_tracing
from arraygfx._core.path import Path
from arraygfx._jax.host import is_eager
from arraygfx._jax.padding import table
from arraygfx._textures.texture import Sampled, Texture
from arraygfx.raster._lowering.capacity import Lengths, own_layout, shared_layout, shared_palettes
from arraygfx.raster._lowering.layers import Bunch, Copies, Node, Pen, Rows, Shape, Sketch
from arraygfx.raster._lowering.structure import LUMINANCE, Structure, Tables
from arraygfx.raster._pictures.picture import Fill, Group, Picture, Stroke, Transformed

_ROWS = {"points": (2,), "colors": (4,), "matrices": (2, 3), "scalars": ()}
_LEADING = {name: slice(-len(row) or None) for name, row in _ROWS.items()}
_WHITE, _ALPHA = 0, np.eye(4)[3]


def lower(picture: Picture, *, may_share: bool = False) -> tuple[Structure, Tables]:
    """If it `may_share` and the call is plain, in shapes that other pictures have too."""
    collector = _Collector()
    sketch, used = collector.sketch(picture), Lengths(**collector.lengths)
    kinds = (
        [texture for texture, _ in known.values()] for *_, known in collector.palettes.values()
    )
    palettes = tuple(textures[0]._palette(textures) for textures in kinds)
    # A user's function may close over a tracer, which the host could not differentiate by.
    may_share &= not is_tracing() or all(palette.is_table for palette in palettes)
    if may_share and is_eager((collector.arrays, palettes)):
        palettes, numbers = shared_palettes(palettes)
        while isinstance(picture, Transformed):
            picture = picture.picture
        # The derivative of every blend at once takes several times as long to compile.
        families = picture._is_document, not is_tracing()
        structure, lengths = shared_layout(sketch, used, numbers, *families)
    else:
        structure, lengths = own_layout(sketch, used)

    def packed(name: str) -> Any:
        return table(collector.arrays[name], *_ROWS[name], length=getattr(lengths, name))

    scalars = packed("scalars") if structure.stroked else None
    tables = Tables(packed("points"), packed("colors"), packed("matrices"), scalars, palettes)
    return structure, tables


class _Collector:
    def __init__(self) -> None:
        self.arrays: dict[str, list[Any]] = {name: [] for name in _ROWS}
        self.queue: list[Picture | Node] = []
        self.lengths = dict.fromkeys(_ROWS, 0)
        # For each kind of texture, its palette's number and length, and its members by identity.
        self.palettes: dict[Hashable, tuple[int, list[int], dict[int, tuple[Sampled, Rows]]]] = {}
        # Row 0 of each is what a layer has by default.
        self.add("colors", np.ones(4))
        self.add("matrices", np.eye(2, 3))

    def add(self, name: str, array: Any, *, in_runs: bool = False) -> Rows:
        """Put `array` in a table. If `in_runs`, each of its things has a run of rows."""
        first, shape = self.lengths[name], array.shape[_LEADING[name]]
        self.arrays[name].append(array)
        self.lengths[name] = first + math.prod(shape)
        return Rows(first, shape[:-1], shape[-1]) if in_runs else Rows(first, shape)

    def sketch(self, picture: Picture) -> Sketch:
        self.later(picture)
        return tuple(map(self.node, self.queue))  # which grows meanwhile

    def later(self, node: Picture | Node) -> int:
        """The place that `node` will have in the sketch."""
        self.queue.append(node)
        return len(self.queue) - 1

    def node(self, node: Picture | Node) -> Node:
        if isinstance(node, tuple):
            return node
        if isinstance(node, (Fill, Stroke)):
            return self.shape(node)
        if isinstance(node, Transformed):
            matrices = self.add("matrices", node.by.matrix())
            return Copies(matrices, self.later(node.picture), node._batch_shape)
        assert isinstance(node, Group)
        return self.group(node)

    def shape(self, node: Fill | Stroke) -> Shape:
        paint, style = node.paint, node.rule if isinstance(node, Fill) else self.pen(node)
        if isinstance(paint, Texture):
            columns = self.texture(paint)
        else:
            columns = (("color", self.add("colors", paint)),)
        return self.outline(node.path, columns, node.blend, style)

    def outline(self, path: Path, *rest: Any) -> Shape:
        return Shape(path._contours, self.add("points", path.points, in_runs=True), *rest)

    def texture(self, paint: Texture) -> tuple[tuple[str, Rows], ...]:
        base, matrix = paint._unmoved()
        number, length, known = self.palettes.setdefault(
            base._kind, (len(self.palettes) + 1, [0], {})
        )
        if id(base) not in known:
            known[id(base)] = base, Rows(length[0], base._batch_shape)
            length[0] += math.prod(base._batch_shape)
        moved = Rows(0) if base is paint else self.add("matrices", matrix)
        return (
            ("palette", Rows(number)),
            ("palette_row", known[id(base)][1]),
            ("paint_matrix", moved),
        )

    def pen(self, node: Any) -> Pen:
        tapers = node.widths is not None
        width = self.add("scalars", node.widths if tapers else node.width, in_runs=tapers)
        columns = tuple(
            (name, self.add("scalars", array, in_runs=name == "dash"))
            for name in ("miter_limit", "dash", "dash_offset")
            if (array := getattr(node, name)) is not None
        )
        return Pen(width, tapers, columns, node.cap, node.join)

    def group(self, node: Group) -> Bunch:
        children, clip, outline = list(map(self.later, node.pictures)), node.clip, None
        if isinstance(clip, Path):
            outline, clip = self.outline(clip, (), "over", "nonzero"), None
        # One path is the end's own mask. Many are painted, which gives their union.
        if outline and outline.batch_shape:
            children.append(self.later(Bunch((self.later(outline),), _WHITE, "destination-in")))
            outline = None
        for mask, blend in ((clip, "destination-in"), (node.mask, LUMINANCE)):
            if mask is not None:
                children.append(self.later(Bunch((self.later(mask),), _WHITE, blend)))
        color = _WHITE if node._is_layer else None
        if (opacity := node.opacity) is not None:
            color = self.add("colors", namespace(opacity).asarray(opacity) * _ALPHA).first
        return Bunch(tuple(children), color, node.blend, outline, node.disjoint)
