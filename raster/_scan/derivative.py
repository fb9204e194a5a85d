"""The JVP and VJP of the fast rasterizer, whose forward pass is in `rasterize.py`.

A moving edge sweeps out area at its length times its normal velocity. So the derivative of coverage
is a sum over the same edge samples as its value, with no prefix sum.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._jax.kernels import add, clamp, fast_max, fusion_barrier, put, take
from arraygfx._jax.loops import State
from arraygfx._jax.staging import array_spec
from arraygfx.raster._coverage import covered
from arraygfx.raster._geometry.drawing import Drawing
from arraygfx.raster._geometry.flatten import Cubics, weighted_sum
from arraygfx.raster._scan.cells import TILE
from arraygfx.raster._scan.composite import Canvas, Compositor, Strips, TilePair
from arraygfx.raster._scan.edges import SLAB, Samples, Segments
from arraygfx.raster._scan.job import Job, Raster
from arraygfx.raster._scan.over_tree import composited
from arraygfx.raster._scan.shading import Shades, blank_shades, shaded, shades_jvp, shades_vjp
from arraygfx.raster._scan.sources import CubicRows, CurveChunk
from arraygfx.raster._scan.window import Deposits, Slabs, Windings, Window

Masks = Float[Array, " flat"]  # laid out as slabs are


# A segment this close to a pixel boundary all along its length lies on it. This is above float32's
# rounding on a canvas of a few thousand pixels, and below any step of finite differences.
_ON_SIDE = 2.0**-12
# Such a segment is sampled this far to either side: the spacing of float32 at the largest canvas.
_ASIDE = 2.0**-8
# A fill rule has kinks at whole winding numbers. Its slope is read this far towards the edge's
# other side, so that rounding cannot move it past a kink.
_NUDGE = 2.0**-9
# Only an edge that grazes its pixel needs the nudge: one this far from the centre, where the sides
# are at 1/2. Others are not nudged, so that two coincident edges cancel.
_GRAZING = 0.49


def _fold_sides(
    window: Window,
    segments: Segments,
    step: Callable[[State, Samples], State],
    state: State,
    *,
    others: bool,
) -> State:
    """Fold `step` over edge samples, taking a segment on a pixel boundary once on each side.

    All other segments are taken once if `others`, and otherwise skipped.
    """
    on_side = _on_side(segments)

    def one_side(i: Array, state: State) -> State:
        shift = jnp.where(on_side, jnp.where(i == 0, -_ASIDE, _ASIDE), 0)
        a, b = fusion_barrier((segments.a + shift, segments.b + shift))
        exists = segments.exists & (on_side[0] | on_side[1] | (others & (i == 0)))
        return window.fold_samples(segments._replace(a=a, b=b, exists=exists), step, state)

    sides = jnp.where((on_side & segments.exists[None]).any(), 2, int(others))
    return lax.fori_loop(0, sides, one_side, state)


def _on_side(segments: Segments) -> Bool[Array, "2 n"]:
    """Whether a segment lies along a boundary between columns, and along one between rows."""
    boundary = jnp.round(segments.a)
    distance = fast_max(jnp.abs(segments.a - boundary), jnp.abs(segments.b - boundary))
    return fusion_barrier(distance < _ON_SIDE)


def _windings(compositor: Compositor) -> Windings:
    """A window's windings, with a slab for every cell that an edge could move into."""
    window = compositor.window

    def deposit(state: Deposits, segments: Segments) -> Deposits:
        deltas, touched = window.deposit_areas(state, segments)
        if compositor.is_tree and not window.structure.textured:  # the tree paints every cell
            return deltas, jnp.ones_like(touched)
        return deltas, _fold_sides(window, segments, window.touch, touched, others=False)

    return window.prefix_sum(window.edge_samples(window.blank_slabs(), deposit))


def _rule_slope(window: Window, windings: Windings, samples: Samples, index: Array) -> Array:
    """The coverage that each sample's pixel gains for a unit of winding swept into it."""
    x, y = samples.x, samples.y
    # Winding is higher on the side of the edge where this is positive.
    side = (x.offset + 0.5) * y.extent - (y.offset + 0.5) * x.extent
    grazes = jnp.abs(side) > _GRAZING * (jnp.abs(x.extent) + jnp.abs(y.extent))
    nudge = jnp.where(grazes, jnp.where(side > 0, _NUDGE, -_NUDGE), 0)
    winding = fusion_barrier(take(windings.slabs.ravel(), index)) - nudge
    rule = functools.partial(covered, even_odd=window.even_odd(samples.layer))
    _, slope = jax.jvp(rule, (winding,), (jnp.ones_like(winding),))
    return fusion_barrier(jnp.where(index < samples.lookup.spare * SLAB, slope, 0))


def _sweep_rates(samples: Samples) -> list[Array]:
    """The winding that each sample sweeps into its pixel as ax, ay, bx and by increase."""
    x, y = samples.x, samples.y
    along = sum((s.offset + (s.start + s.end) / 2) * s.extent for s in (x, y))
    t = along / fast_max(x.extent**2 + y.extent**2, jnp.finfo(x.extent.dtype).tiny)
    t, width, height = fusion_barrier((clamp(t, 0, 1), x.end - x.start, y.end - y.start))
    return [-height * (1 - t), width * (1 - t), -height * t, width * t]


def _motion(segments: Segments, cubics: Cubics) -> Float[Array, "4 n"]:
    """The motion of the segments' ends, given the tangents `cubics` of their curves.

    A segment on a pixel boundary is counted on both sides, so each side takes half.
    """
    on_side = _on_side(segments)
    share = jnp.where(on_side[0] | on_side[1], 0.5, 1)[None]
    return jnp.concatenate([weighted_sum(weights, cubics) for weights in segments.weights]) * share


def _transposed(linear: Any, shape: tuple[int, ...], cotangent: Array) -> Array:
    return jax.linear_transpose(linear, array_spec(*shape))(cotangent)[0]


def draw_jvp(job: Job, tangent: Drawing) -> Raster:
    """The image's tangent, given the drawing's."""
    _, _, paints, colors, background = job.drawing

    def window_jvp(image: Strips, compositor: Compositor) -> Strips:
        window = compositor.window
        windings = _windings(compositor)
        edges_jvp = functools.partial(_edges_jvp, window, windings, tangent)
        masks = window.fold_curves(edges_jvp, window.blank_slabs()).reshape(-1, SLAB)
        live = compositor.live(windings, colors, see_through=1)
        shades = shaded(window, paints, live, blank_shades(paints, job.cells))
        d_shades = shades_jvp(window, paints, live, tangent.paints)
        if compositor.is_tree:
            given = window.masks(windings), colors, shades, background
            moved = masks[:-1, : TILE * TILE], tangent.colors, d_shades, tangent.background
            _, canvas = jax.jvp(functools.partial(composited, compositor, live), given, moved)
            return compositor.store(image, canvas)

        def paint(canvases: tuple[Canvas, Canvas], cell: Array) -> tuple[Canvas, Canvas]:
            pair, d_pair = fusion_barrier([compositor.read(c, cell) for c in canvases])
            d_mask = take(masks, cell)[..., : TILE * TILE]
            primals = pair, window.mask(windings, cell), compositor.color(colors, shades, cell)
            moved = d_pair, d_mask, compositor.color(tangent.colors, d_shades, cell)
            painted = jax.jvp(functools.partial(compositor.paint, cell), primals, moved)
            value, derivative = map(compositor.write, canvases, (cell, cell), painted)
            return value, derivative

        canvases = compositor.blank(background), compositor.blank(tangent.background)
        _, canvas = compositor.sweep(paint, canvases, live)
        return compositor.store(image, canvas)

    return job.crop(job.fold(window_jvp, job.blank_image()))


def _edges_jvp(
    window: Window, windings: Windings, tangent: Drawing, masks: Masks, curves: CurveChunk
) -> Masks:
    """Add to `masks` the coverage that the moving edges of `curves` sweep out."""
    scheduler, cubics = window.scheduler, curves.jvp(tangent)

    def segments_jvp(masks: Masks, segments: Segments) -> Masks:
        motion = _motion(segments, cubics[..., segments.curve]).T

        def samples_jvp(masks: Masks, samples: Samples) -> Masks:
            index, moves = samples.slab_index, scheduler.columns(motion, samples.segment)
            swept = sum(map(jnp.multiply, _sweep_rates(samples), moves[:, None]))
            gained = fusion_barrier(_rule_slope(window, windings, samples, index) * swept)
            return scheduler.scatter(add, masks, index.ravel(), gained.ravel())

        return _fold_sides(window, segments, samples_jvp, masks, others=True)

    return window.fold_segments(curves, segments_jvp, masks)


class _Cotangents(NamedTuple):
    """The cotangents of the compositor's inputs."""

    masks: Slabs
    colors: Float[Array, "layers channels"]
    shades: Shades | None
    background: Float[Array, "*items channels"]


def draw_vjp(job: Job, cotangent: Raster) -> Drawing:
    """The drawing's cotangent, given the image's."""
    _, _, paints, colors, background = job.drawing
    strips = _transposed(job.crop, job.blank_image().shape, cotangent)

    def window_vjp(
        state: tuple[Drawing, TilePair], compositor: Compositor
    ) -> tuple[Drawing, TilePair]:
        (total, tape), window = state, compositor.window
        windings = _windings(compositor)
        live = compositor.live(windings, colors, see_through=1)
        shades = shaded(window, paints, live, blank_shades(paints, job.cells))
        canvas = compositor.load(strips)
        if compositor.is_tree:
            inputs = window.masks(windings), colors, shades, background
            parts = _tree_vjp(compositor, live, inputs, canvas)
        else:
            tape, parts = _sweep_vjp(job, compositor, windings, live, shades, canvas, tape)
        edges_vjp = functools.partial(_edges_vjp, window, windings, parts.masks.ravel())
        total = window.fold_curves(
            lambda x, curves: curves.vjp(x, functools.partial(edges_vjp, curves)), total
        )
        return total._replace(
            paints=shades_vjp(window, paints, live, parts.shades, total.paints),
            colors=total.colors + parts.colors,
            background=total.background + parts.background,
        ), tape

    def with_curve_axis(drawing: Drawing, *axes: int) -> Drawing:
        cubics = jax.tree.map(lambda x: jnp.moveaxis(x, *axes), drawing.cubics)
        return drawing._replace(cubics=cubics)

    zero = jax.tree.map(jnp.zeros_like, eqx.filter(job.drawing, eqx.is_inexact_array))
    kept = jnp.zeros((job.cells, cotangent.shape[-1], TILE * TILE), cotangent.dtype)
    tape = TilePair(kept, kept if job.structure.levels > 1 else None)
    return with_curve_axis(job.fold(window_vjp, (with_curve_axis(zero, -1, 0), tape))[0], 0, -1)


def _tree_vjp(compositor: Compositor, live: Array, inputs: Any, cotangent: Canvas) -> _Cotangents:
    masks, *rest = jax.vjp(functools.partial(composited, compositor, live), *inputs)[1](cotangent)
    return _Cotangents(jnp.pad(masks, ((0, 1), (0, TILE))), *rest)


def _sweep_vjp(
    job: Job,
    compositor: Compositor,
    windings: Windings,
    live: Array,
    shades: Shades | None,
    cotangent: Canvas,
    tape: TilePair,
) -> tuple[TilePair, _Cotangents]:
    """Repaint a window, recording each cell's backdrop on `tape`; then sweep in reverse."""
    window, (_, _, paints, colors, background) = compositor.window, job.drawing

    def inputs(tape: TilePair, cell: Array) -> tuple[TilePair, Array, Array]:
        pair = jax.tree.map(lambda kept: take(kept, cell), tape)
        return pair, window.mask(windings, cell), compositor.color(colors, shades, cell)

    def record(state: tuple[Canvas, TilePair], cell: Array) -> tuple[Canvas, TilePair]:
        canvas, tape = state
        tape = jax.tree.map(lambda kept, t: put(kept, cell, t), tape, compositor.read(canvas, cell))
        return compositor.write(canvas, cell, compositor.paint(cell, *inputs(tape, cell))), tape

    _, tape = compositor.sweep(record, (compositor.blank(background), tape), live)

    def undo(state: tuple[Canvas, Any], cell: Array) -> tuple[Canvas, Any]:
        canvas, totals = state
        _, unpaint = jax.vjp(functools.partial(compositor.paint, cell), *inputs(tape, cell))
        pair, mask, shade = fusion_barrier(unpaint(fusion_barrier(compositor.read(canvas, cell))))
        # Summed as SIMD vectors first: a CPU would add the 256 values one at a time.
        color = fusion_barrier(sum(jnp.split(shade, 8, axis=-1))).sum(axis=-1)
        if paints:
            color = jnp.where(compositor.is_textured(cell)[..., None], 0, color)
        own = jnp.pad(mask, [(0, 0)] * cell.ndim + [(0, TILE)]), color, paints and shade
        totals = jax.tree.map(lambda rows, row: put(rows, cell, row), totals, own)
        return compositor.write(canvas, cell, pair), totals

    masks = window.blank_slabs().reshape(-1, SLAB)
    by_cell = jnp.zeros((job.cells, colors.shape[-1]), colors.dtype)
    blank = masks, by_cell, blank_shades(paints, job.cells)
    canvas, totals = compositor.sweep(undo, (cotangent, blank), live, reverse=True)
    masks, by_cell, by_shade = totals
    by_layer = add(jnp.zeros_like(colors), window.cells.layer, by_cell)
    by_item = compositor.total(canvas).reshape(background.shape)
    return tape, _Cotangents(masks, by_layer, by_shade, by_item)


def _edges_vjp(
    window: Window, windings: Windings, masks: Masks, curves: CurveChunk, total: CubicRows
) -> CubicRows:
    """Add to `total` the integral of the masks' cotangent along every edge."""

    def samples_vjp(motion: Array, samples: Samples) -> Array:
        index = samples.slab_index
        slope = _rule_slope(window, windings, samples, index)
        weight = fusion_barrier(slope * fusion_barrier(take(masks, index)))
        runs = fusion_barrier([sum(jnp.unstack(rate * weight)) for rate in _sweep_rates(samples)])
        return window.scheduler.scatter(add, motion, samples.segment, jnp.stack(runs, axis=-1))

    def segments_vjp(total: Array, segments: Segments) -> Array:
        length = len(segments.curve)
        still = jnp.zeros((length, 4), total.dtype)
        motion = _fold_sides(window, segments, samples_vjp, still, others=True)
        motion = fusion_barrier(motion.T)
        parts = _transposed(functools.partial(_motion, segments), (4, 2, length), motion)
        rows = jnp.moveaxis(fusion_barrier(parts), -1, 0)
        return window.scheduler.scatter(add, total, segments.curve, rows)

    return window.fold_segments(curves, segments_vjp, total)
