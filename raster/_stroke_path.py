"""A stroke's outline as a path."""

import collections
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from arraygfx._base.arguments import check_type, is_traced, leaf
from arraygfx._compiling.programs import program
from arraygfx._jax.padding import expand_counts
from arraygfx._paths.contours import Contour
from arraygfx._paths.path import Path
from arraygfx.raster._geometry.drawing import place
from arraygfx.raster._lowering.lower import lower
from arraygfx.raster._lowering.structure import Structure, Tables
from arraygfx.raster._pictures.picture import Stroke
from arraygfx.raster._scan.scheduler import Scheduler
from arraygfx.raster._scan.sources import StrokeSource, curves_in

_CHUNK = 1 << 10
# So large that no dash pattern is too fine to outline. A power of two scales exactly.
_ZOOM = 2.0**12


def outlines(stroke: Stroke) -> list[Path]:
    """For each stroke along the leading axes, a path whose nonzero fill is that stroke.

    The number of curves depends on the values, so this does not work under `jit`.
    """
    check_type(stroke, "stroke", Stroke, "a stroke")
    if is_traced(stroke):
        raise TypeError("stroke must be known, not traced: call outlines outside jit, grad or vmap")
    lowered, edges = lower(stroke), collections.defaultdict(list)
    parts = expand_counts(np.asarray(_counts(*lowered)).astype(int))
    for start in range(0, parts.shape[1], _CHUNK):
        chunk = parts[:, start : start + _CHUNK]
        curve, index = np.pad(chunk, ((0, 0), (0, _CHUNK - chunk.shape[1]))).astype(np.int32)
        count = np.int32(chunk.shape[1])
        cubics, segments, layers = jax.device_get(_edges(*lowered, curve, index, count))
        for i in np.flatnonzero(segments):
            edges[layers[i]].append(cubics[:: 3 if segments[i] == 1 else 1, :, i])
    return [_chained(edges[layer]) for layer in range(int(np.prod(stroke._batch_shape)))]


def _source(structure: Structure, tables: Tables) -> StrokeSource:
    drawing = place(structure, tables, jnp.eye(2, 3) * _ZOOM, jnp.zeros(4))
    strokes = curves_in(structure, drawing, jnp.ones(())).strokes
    assert strokes
    return StrokeSource(Scheduler(), structure, jnp.ones(()), *strokes)


@program
def _counts(structure: Structure, tables: Tables) -> Any:
    return _source(structure, tables).strokes.spines.pieces


@program
def _edges(structure: Structure, tables: Tables, curve: Any, index: Any, count: Any) -> Any:
    curves = _source(structure, tables).curves(curve, index, jnp.arange(_CHUNK) < count)
    return curves.cubics / _ZOOM, curves.segments, curves.layer


def _chained(edges: list[np.ndarray]) -> Path:
    """Links edges into contours. As many arrive at a point as leave it, so every walk closes."""
    leaving = collections.defaultdict(list)
    for edge in edges:
        leaving[tuple(edge[0])].append(edge)
    points, contours = [np.zeros((0, 2))], []
    for start in list(leaving):
        degrees, here = "", start
        while leaving[here]:
            edge = leaving[here].pop()
            points.append(edge[:-1])
            degrees, here = degrees + str(len(edge) - 1), tuple(edge[-1])
        if degrees and here != start:
            points.append(np.array([here]))
        contours += [Contour(degrees, closed=here == start)] if degrees else []
    return Path(leaf(np.concatenate(points), "stroke"), tuple(contours))
