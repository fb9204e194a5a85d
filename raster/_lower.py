"""A picture's arrays go into tables. All else about it is a sketch, which hashes."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from arraygfx._arguments import namespace
from arraygfx._path import Path
from arraygfx._tables import table
from arraygfx._texture import Sampled, Texture
from arraygfx.raster._layers import Bunch, Copies, Pen, Rows, Shape, Sketch, structure_of
from arraygfx.raster._picture import Fill, Group, Painted, Picture, Stroke, Transformed, fill
from arraygfx.raster._structure import LUMINANCE, Structure, Tables

_ROWS = {"points": (2,), "colors": (4,), "matrices": (2, 3), "scalars": ()}


def lower(picture: Picture) -> tuple[Structure, Tables]:
    collector = _Collector()
    structure = structure_of(collector.sketch(picture))
    return structure, collector.tables()


class _Collector:
    def __init__(self) -> None:
        self.arrays: dict[str, list[Any]] = {name: [] for name in _ROWS}
        self.lengths = dict.fromkeys(_ROWS, 0)
        # For each kind of texture, its palette's number and length, and its members by identity.
        self.palettes: dict[Hashable, tuple[int, list[int], dict[int, tuple[Sampled, Rows]]]] = {}
        # Row 0 of each is what a layer has by default.
        self.add("colors", np.ones(4))
        self.add("matrices", np.eye(2, 3))

    def add(self, name: str, array: Any, each: int = 0) -> Rows:
        """Put `array` in a table. Its things have `each` more axes than a row has."""
        shape = array.shape[: array.ndim - len(_ROWS[name])]
        things, first = shape[: len(shape) - each], self.lengths[name]
        self.arrays[name].append(array)
        self.lengths[name] += math.prod(shape)
        return Rows(first, things, math.prod(shape[len(things) :]))

    def tables(self) -> Tables:
        points, colors, matrices = (table(self.arrays[x], *_ROWS[x]) for x in list(_ROWS)[:3])
        scalars = table(self.arrays["scalars"]) if self.arrays["scalars"] else None
        kinds = ([texture for texture, _ in known.values()] for *_, known in self.palettes.values())
        return Tables(points, colors, matrices, scalars, tuple(x[0]._palette(x) for x in kinds))

    def sketch(self, node: Picture) -> Sketch:
        if isinstance(node, Painted):
            return self.shape(node)
        if isinstance(node, Transformed):
            return Copies(self.add("matrices", node.by.matrix()), self.sketch(node.picture))
        assert isinstance(node, Group)
        return self.group(node)

    def shape(self, node: Painted) -> Shape:
        points, paint = self.add("points", node.path.points, each=1), node.paint
        columns = (
            self.texture(paint)
            if isinstance(paint, Texture)
            else (("color", self.add("colors", paint)),)
        )
        style = node.rule if isinstance(node, Fill) else self.pen(node)  # type: ignore[arg-type]
        return Shape(node.path._contours, points, columns, node.blend, style)

    def texture(self, paint: Texture) -> tuple[tuple[str, Rows], ...]:
        base, matrix = paint._unmoved()
        number, length, known = self.palettes.setdefault(
            base._kind, (len(self.palettes) + 1, [0], {})
        )
        if id(base) not in known:
            known[id(base)] = base, Rows(length[0], base._things)
            length[0] += math.prod(base._things)
        moved = Rows(0) if base is paint else self.add("matrices", matrix)
        return (
            ("palette", Rows(number)),
            ("palette_row", known[id(base)][1]),
            ("paint_matrix", moved),
        )

    def pen(self, node: Stroke) -> Pen:
        tapers = node.widths is not None
        width = self.add("scalars", node.widths if tapers else node.width, each=tapers)
        given = (
            ("miter_limit", node.miter_limit, 0),
            ("dash", node.dash, 1),
            ("dash_offset", node.dash_offset, 0),
        )
        columns = tuple(
            (name, self.add("scalars", x, each)) for name, x, each in given if x is not None
        )
        return Pen(width, tapers, columns, node.cap, node.join)

    def group(self, node: Group) -> Bunch:
        children, clip, path = list(map(self.sketch, node.pictures)), node.clip, None
        if isinstance(clip, Path):
            # One path is the end's own mask. Many are painted, which gives their union.
            clip, path = (
                (fill(clip), None) if clip.points.ndim > 2 else (None, self.shape(fill(clip)))
            )
        for mask, blend in ((clip, "destination-in"), (node.mask, LUMINANCE)):
            if mask is not None:
                children.append(Bunch((self.sketch(mask),), color=0, blend=blend))
        color = None
        if node.opacity is not None:
            color = self.add(
                "colors", namespace(node.opacity).asarray(node.opacity) * np.eye(4)[3]
            ).first
        elif (
            node.blend != "over" or node.disjoint or node.clip is not None or node.mask is not None
        ):
            color = 0
        return Bunch(tuple(children), color, node.blend, path, node.disjoint)
