"""Lists the curves of every layer at once. Each layer names its topology, or 0 for none."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from arraygfx._jax.padding import expand_counts
from arraygfx._paths.contours import Contours, CurveTable, point_count, tabulated
from arraygfx.raster._lowering.structure import FillCurves, StrokeCurves

PerLayer = Int[np.ndarray, " layers"]


def fill_curves(topologies: Sequence[Contours], chosen: PerLayer, points: PerLayer) -> FillCurves:
    """`points` is each layer's first row in the point table."""
    layer, curves = _repeated(topologies, chosen, filled=True)
    return FillCurves(*_int32(points[layer, None] + curves.controls, curves.degrees, layer))


def stroke_curves(
    topologies: Sequence[Contours],
    chosen: PerLayer,
    points: PerLayer,
    widths: PerLayer,
    tapers: PerLayer,
) -> StrokeCurves:
    """`widths` is its first row in the scalar table, which has one a point if it `tapers`."""
    layer, (controls, degrees, before, after, closed) = _repeated(topologies, chosen, filled=False)
    own_widths = widths[layer, None] + controls * tapers[layer, None]
    columns = points[layer, None] + controls, degrees, layer, own_widths, before, after
    return StrokeCurves._make([*_int32(*columns), closed])


def _int32(*columns: np.ndarray) -> list[Any]:
    return [column.astype(np.int32, copy=False) for column in columns]


def _repeated(
    topologies: Sequence[Contours], chosen: PerLayer, *, filled: bool
) -> tuple[np.ndarray, CurveTable]:
    """Each curve's layer, and its row of its topology's table."""
    table = tabulated(tuple(itertools.chain.from_iterable(topologies)), filled=filled)
    point_ends = np.cumsum([0, *map(point_count, topologies)], dtype=np.int32)
    # Contours are in order, so the curves of a topology are those that start among its points.
    owner = np.searchsorted(point_ends, table.controls[:, 0], side="right")
    table = table._replace(controls=table.controls - point_ends[owner - 1, None])
    counts = np.bincount(owner, minlength=len(point_ends))
    layer, within = expand_counts(counts[chosen])
    rows = (np.cumsum(counts) - counts)[chosen[layer]] + within
    return layer, CurveTable(*(column[rows] for column in table))
