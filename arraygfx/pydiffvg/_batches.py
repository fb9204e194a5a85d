"""Sorts a scene's fills and strokes into batches of like ones, and makes a picture of those.

So a render handles a few arrays, however many paths there are.
"""

import collections
import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import arraygfx as ag
from arraygfx import raster
from arraygfx.pydiffvg._scene import Form, PaintForm, ShapeForm
from arraygfx.pydiffvg._tables import Rows, Tables, unit_path


class _Kind(NamedTuple):
    """What the members of a batch have in common."""

    shapes: tuple[ShapeForm, ...]
    rule: str | None  # None for a stroke
    paint: PaintForm | None  # None for an outline that is only measured

    @property
    def has_many_widths(self) -> bool:
        return len(self.shapes) > 1 or self.shapes[0].tapers


class Batch(NamedTuple):
    kind: _Kind
    path: raster.Path  # with the members' contours
    rows: Tables  # of each table, for each member; None for a table that it does not use


class Layout(NamedTuple):
    batches: list[Batch]
    order: list[int]  # the batch of each fill and stroke, as they are painted


@functools.lru_cache(maxsize=16)
def layout_of(form: Form, parts: tuple[str, ...]) -> Layout:
    """`parts` are "fill" and "stroke", to paint those; or "outline", for one of every group."""
    rows, numbers, order = Rows(form), dict[_Kind, int](), []
    members = collections.defaultdict(list)
    for (index, group), part in itertools.product(enumerate(form.groups), parts):
        paint = None if part == "outline" else getattr(group, part)
        if not group.shape_ids or not (paint or part == "outline"):
            continue
        rule = group.rule if group.fill and part != "stroke" else None
        kind = _Kind(tuple(form.shapes[i] for i in group.shape_ids), rule, paint)
        order.append(numbers.setdefault(kind, len(numbers)))
        members[kind].append(_member_rows(rows, kind, group.shape_ids, index, part))
    batches = [
        Batch(
            kind,
            raster.compound(*map(unit_path, kind.shapes)),
            Tables(*(None if own[0] is None else np.array(own) for own in zip(*each, strict=True))),
        )
        for kind, each in members.items()
    ]
    return Layout(batches, order)


def _member_rows(rows: Rows, kind: _Kind, ids: Sequence[int], group: int, part: str) -> Tables:
    widths: Any = None
    if part == "stroke" and kind.has_many_widths:
        widths = np.concatenate([np.resize(rows.widths[i], len(rows.points[i])) for i in ids])
    elif part == "stroke":
        widths = rows.widths[ids[0]][0]
    paint: Any = None, None, None
    if kind.paint and kind.paint.kind == "color":
        paint = rows.colors[group, part][0], None, None
    elif kind.paint:
        paint = rows.colors[group, part], rows.colors[group, part], rows.paint_matrices[group, part]
    return Tables._make([[row for i in ids for row in rows.points[i]], widths, *paint, group])


def picture_of(layout: Layout, values: Sequence[Tables]) -> raster.Picture:
    """`values` has the rows that each batch asks for."""
    return raster.interleave(*map(_painted, layout.batches, values), order=layout.order)


def _painted(batch: Batch, own: Tables) -> raster.Picture:
    kind, path, paint = batch.kind, batch.path.with_points(own.points), own.colors
    if kind.paint and kind.paint.kind != "color":
        is_linear = kind.paint.kind == "linear"
        unit, end = (ag.linear_gradient, (1, 0)) if is_linear else (ag.radial_gradient, 1)
        paint = unit((0, 0), end, own.colors, offsets=own.offsets).transform(own.paint_matrices)
    if kind.rule:
        return raster.fill(path, paint, rule=kind.rule).transform(own.matrices)
    width = {"widths" if kind.has_many_widths else "width": own.widths}
    return raster.stroke(path, paint, cap="round", join="round", **width).transform(own.matrices)
