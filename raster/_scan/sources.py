"""Supplies a window's curves. Fills store theirs; strokes generate their outlines in chunks."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from arraygfx._core.transform import stretch
from arraygfx._jax.kernels import clamp, fast_max, fusion_barrier, take
from arraygfx._jax.loops import Indices, State
from arraygfx.raster._geometry.chunks import RowMap, SliceRows, all_rows
from arraygfx.raster._geometry.dashes import dash_span
from arraygfx.raster._geometry.drawing import Drawing
from arraygfx.raster._geometry.flatten import MAX_COORDINATE, Cubics, hull, segment_counts
from arraygfx.raster._geometry.outline import REACH, OutlineEdges, Pieces, outline
from arraygfx.raster._geometry.spines import Strokes
from arraygfx.raster._lowering.structure import Structure
from arraygfx.raster._pictures.picture import JOINS
from arraygfx.raster._scan.scheduler import Scheduler, fold_expanded

# Cubics, or their gradient, with a row for each.
CubicRows = Float[Array, "curves 4 2"]
# A scalar; or one for each layer, if it differs among the items of a batch.
LayerTolerance = Float[Array, "*layers"]


class CurveBounds(NamedTuple):
    """A box around each curve, in pixels."""

    low: Float[Array, "2 curves"]
    high: Float[Array, "2 curves"]
    layer: Int[Array, " curves"]
    exists: Bool[Array, " curves"]


class CurveChunk(NamedTuple):
    cubics: Cubics
    segments: Int[Array, " curves"]  # 0 for a curve that cannot affect the window
    layer: Int[Array, " curves"]
    # The cubics' tangent, given the drawing's.
    jvp: Callable[[Drawing], Cubics]
    # Adds to a drawing's cotangent. Its function argument accumulates that of the cubics.
    vjp: Callable[[Drawing, Callable[[CubicRows], CubicRows]], Drawing]


Step = Callable[[State, CurveChunk], State]


def _bounded(array: Array) -> Array:
    return clamp(jnp.nan_to_num(array), -MAX_COORDINATE, MAX_COORDINATE)


def _tolerance_of(tolerance: LayerTolerance, layer: Indices) -> Array:
    return take(tolerance, layer) if tolerance.ndim else tolerance


class FillSource(NamedTuple):
    rows: CubicRows
    segments: Int[Array, " curves"]
    bounds: CurveBounds

    def fold(self, near: Bool[Array, " curves"], step: Step, state: State) -> State:
        def vjp(total: Drawing, add_to: Callable[[CubicRows], CubicRows]) -> Drawing:
            return total._replace(cubics=add_to(total.cubics))  # `draw_vjp` keeps these as rows

        cubics, segments = jnp.moveaxis(self.rows, 0, -1), jnp.where(near, self.segments, 0)
        return step(state, CurveChunk(cubics, segments, self.bounds.layer, lambda x: x.cubics, vjp))


@dataclasses.dataclass(frozen=True)
class StrokeSource:
    scheduler: Scheduler
    structure: Structure
    tolerance: LayerTolerance
    strokes: Strokes
    bounds: CurveBounds

    def fold(self, near: Bool[Array, " curves"], step: Step, state: State) -> State:
        def one_chunk(state: State, curve: Indices, index: Indices, exists: Array) -> State:
            return step(state, self.curves(curve, index, exists))

        counts = jnp.where(near, self.strokes.spines.pieces, 0).astype(jnp.int32)
        limit = self.scheduler.pieces
        chunk = limit if self.structure.dashed else min(limit, len(near))
        return fold_expanded(self.scheduler, counts, chunk, one_chunk, state)

    def curves(self, curve: Indices, index: Indices, exists: Bool[Array, " n"]) -> CurveChunk:
        layer = take(self.bounds.layer, curve)
        rows = Strokes(curve, layer)  # type: ignore[arg-type]

        def each_array(function: Any, *trees: Strokes) -> Strokes:
            def in_part(row: Indices, *parts: Any) -> Any:
                return jax.tree.map(lambda *arrays: function(row, *arrays), *parts)

            return Strokes(*map(in_part, rows, *trees))

        def gathered(strokes: Strokes) -> Strokes:
            own = each_array(lambda row, x: jnp.take(x, row, -1, mode="clip"), strokes)
            return fusion_barrier(own)

        def edges(strokes: Strokes) -> OutlineEdges:
            pieces = self._pieces(strokes, curve, layer, index)
            local = outline(pieces, curved=self.structure.any_curved_stroke)
            to_pixels = strokes.pens.to_pixels[:, :, None]
            cubics = fusion_barrier(_mapped(to_pixels, fusion_barrier(local.cubics)))
            return OutlineEdges(cubics.reshape(4, 2, -1), local.is_curved.ravel())

        def jvp(tangent: Drawing) -> Cubics:
            assert tangent.strokes
            return jax.jvp(lambda x: edges(x).cubics, (own,), (gathered(tangent.strokes),))[1]

        def vjp(total: Drawing, add_to: Callable[[CubicRows], CubicRows]) -> Drawing:
            assert total.strokes
            cotangent = jnp.moveaxis(add_to(jnp.zeros((len(degree), 4, 2), cubics.dtype)), 0, -1)
            (parts,) = jax.vjp(lambda x: edges(x).cubics, own)[1](fusion_barrier(cotangent))

            def added(row: Indices, whole: Array, part: Array) -> Array:
                return whole.at[..., row].add(jnp.where(exists, part, 0))

            return total._replace(strokes=each_array(added, total.strokes, parts))

        own = gathered(self.strokes)
        cubics, is_curved = edges(own)
        cubics, copies = _bounded(cubics), len(is_curved) // len(curve)
        low, high = hull(cubics)
        is_long = jnp.tile(exists, copies) & ((low[0] < high[0]) | (low[1] < high[1]))
        degree = jnp.where(is_long, jnp.where(is_curved, 3, 1), 0).astype(jnp.int32)
        layers = jnp.tile(layer, copies)
        segments = segment_counts(cubics, degree, _tolerance_of(self.tolerance, layers))
        return CurveChunk(cubics, segments, layers, jvp, vjp)

    def _pieces(self, strokes: Strokes, curve: Indices, layer: Indices, index: Indices) -> Pieces:
        (spines, pens), structure = strokes, self.structure
        assert structure.stroked and structure.styles
        joins = (spines.joins > 0) & jnp.stack([index == 0, index == spines.pieces - 1])
        span = jnp.broadcast_to(jnp.array([[0.0], [1.0]]), joins.shape)
        if pens.pattern is not None:
            layout = jax.tree.map(lambda column: take(column, layer), structure.dashed)
            span = fusion_barrier(dash_span(layout, spines, pens.pattern, index, joins))
        cap, join = (take(column, layer) for column in structure.styles[:2])
        is_line = take(structure.stroked.degree, curve) == 1
        return Pieces(spines, span, joins, is_line, cap, join, pens.miter_limit)


def _mapped(matrix: Float[Array, "2 3 *batch"], cubics: Float[Array, "4 2 *batch"]) -> Array:
    linear = matrix[None, :, 0] * cubics[:, :1] + matrix[None, :, 1] * cubics[:, 1:2]
    return linear + matrix[None, :, 2]


CurveSource = FillSource | StrokeSource


class Curves(NamedTuple):
    """A drawing's curves as every window needs them, with coordinates made finite."""

    fills: FillSource | None
    strokes: tuple[Strokes, CurveBounds] | None
    were_finite: Bool[Array, "*items"]

    def sources(
        self, scheduler: Scheduler, structure: Structure, tolerance: Array
    ) -> list[CurveSource]:
        sources: list[CurveSource] = [self.fills] if self.fills else []
        if self.strokes:
            sources.append(StrokeSource(scheduler, structure, tolerance, *self.strokes))
        return sources

    @property
    def bounds(self) -> list[CurveBounds]:
        return [part[-1] for part in (self.fills, self.strokes) if part]


def curves_in(
    structure: Structure, drawing: Drawing, tolerance: Array, by_rows: RowMap = all_rows
) -> Curves:
    def measured(slice_rows: SliceRows) -> tuple[Any, ...]:
        assert filled
        given = fusion_barrier(slice_rows(drawing.cubics, 2))
        cubics = fusion_barrier(_bounded(given))
        own = _tolerance_of(tolerance, slice_rows(filled.layer, 0))
        segments = segment_counts(cubics, slice_rows(filled.degree, 0), own, len(filled.degree))
        poison = sum(jnp.unstack(given.reshape(8, -1) * 0))
        return jnp.moveaxis(cubics, -1, 0), segments, *hull(cubics), poison

    fills = strokes = None
    poisons = [x * 0 for x in jax.tree.leaves(drawing.strokes)]
    if filled := structure.filled:
        rows, segments, low, high, poison = by_rows(measured, (0, 0, 1, 1, 0))
        fills = FillSource(rows, segments, CurveBounds(low, high, filled.layer, filled.degree > 0))
        poisons.append(poison)
    if drawing.strokes:
        bounded = jax.tree.map(_bounded, drawing.strokes)
        strokes = bounded, _stroke_bounds(structure, bounded)
    items = drawing.background.shape[:-1]
    poison = sum(x.reshape(math.prod(x.shape[:-1]), *items, -1).sum((0, -1)) for x in poisons)
    return Curves(fills, strokes, jnp.isfinite(poison))


def _stroke_bounds(structure: Structure, strokes: Strokes) -> CurveBounds:
    assert structure.stroked and structure.styles
    (spines, pens), layer = strokes, structure.stroked.layer
    matrix = pens.to_pixels[..., layer]
    miter = jnp.where(structure.styles.join == JOINS.index("miter"), pens.miter_limit, 0)[layer]
    half = fast_max(spines.controls[:, 2].max(0), spines.next_start[2])
    zoom = stretch(jnp.moveaxis(matrix, -1, 0)).T
    reach = zoom * (half * fast_max(miter * spines.joins[1], REACH))[None]
    low, high = hull(_mapped(matrix, spines.controls))
    return CurveBounds(_bounded(low - reach), _bounded(high + reach), layer, spines.pieces > 0)
