"""The derivative of the fast rasterizer's mean windings, forwards and transposed.

An edge that moves sweeps out area at the rate of its length times its speed across itself. So the
derivative of coverage is a sum over the same edge samples as its value, with no prefix sum.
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
from arraygfx._jax.staging import Together, array_spec, staged, staged_linear
from arraygfx.raster._coverage import covered
from arraygfx.raster._geometry.drawing import Drawing
from arraygfx.raster._geometry.flatten import Cubics, blend
from arraygfx.raster._lowering.structure import Structure
from arraygfx.raster._scan.batch import (
    joined_drawing,
    joined_structure,
    joined_tolerance,
    split_drawing,
)
from arraygfx.raster._scan.cells import TILE, Boxes
from arraygfx.raster._scan.composite import Canvas, Painter, Stack, Strips
from arraygfx.raster._scan.device import device_for
from arraygfx.raster._scan.edges import SLAB, Samples, Segments
from arraygfx.raster._scan.job import Job, Pixels, draw, grid_of, items_together, planned
from arraygfx.raster._scan.over_tree import composited
from arraygfx.raster._scan.shading import Shaded, blank_shades, pull_shades, push_shades, shaded
from arraygfx.raster._scan.sources import Batch, CubicRows
from arraygfx.raster._scan.window import Deposits, Slabs, Windings, Window

Masks = Float[Array, " flat"]  # laid out as slabs are

_Given = tuple[Structure, Drawing, Array]  # the last is the tolerance

# A segment this near a pixel's side for all its length lies on that side. Above float32's rounding
# on a canvas of a few thousand pixels, and below any step that finite differences would take.
_ON_SIDE = 2.0**-12
# How far it is then moved to either side: the spacing of float32 at the largest canvas.
_ASIDE = 2.0**-8
# A fill rule has corners at whole windings. Its slope is read this far towards the edge's other
# side, so that rounding cannot put it around a corner.
_NUDGE = 2.0**-9
# That is needed only by an edge that all but misses its pixel: this far from its centre, where
# the pixel's sides are at 1/2. Others are not nudged, so two that lie on each other cancel.
_GRAZING = 0.49


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def rasterize(
    size: tuple[int, int], at_points: bool, structure: Structure, drawing: Drawing, tolerance: Array
) -> Pixels:
    """Point samples have no derivative of their own, so they take that of areas."""
    return staged(
        lambda *given: draw(_job(size, *given), at_points=at_points),
        (structure, drawing, tolerance),
        array_spec(size[1], size[0], len(drawing.background)),
        _together(size, structure),
    )


@rasterize.defjvp
def _rasterize_jvp(
    size: tuple[int, int], at_points: bool, primals: Any, tangents: Any
) -> tuple[Pixels, Pixels]:
    image = rasterize(size, at_points, *primals)

    def pushed(on_cpu: bool, given: _Given, change: Drawing) -> Pixels:
        job = _job(size, on_cpu, given, change)
        return push(job, joined_drawing(change, job.items) if job.batch else change)

    def pulled(on_cpu: bool, given: _Given, weights: Pixels) -> Drawing:
        job = _job(size, on_cpu, given, weights)
        total = pull(job, jnp.broadcast_to(weights, job.batch + like.shape))
        return split_drawing(total) if job.batch else total

    change = eqx.filter(tangents[1], jax.tree.map(eqx.is_inexact_array, primals[1]))
    like, together = array_spec(*image.shape), _together(size, primals[0])
    return image, staged_linear(pushed, pulled, primals, change, like, together)


def _together(size: tuple[int, int], structure: Structure) -> Together:
    like = jax.eval_shape(lambda: structure)  # so that this keeps no tracer
    return lambda on_cpu: items_together(device_for(on_cpu), size, like)


def _job(size: tuple[int, int], on_cpu: bool, given: _Given, linear: Any = None) -> Job:
    structure, drawing, tolerance = given
    if tolerance.ndim:
        items = max(map(len, jax.tree.leaves((given, linear))))
        structure, drawing = joined_structure(structure, items), joined_drawing(drawing, items)
        tolerance = joined_tolerance(tolerance, len(drawing.colors))
    grid = jnp.int32(grid_of(size))
    plan = planned(structure, drawing, tolerance, grid)
    return Job(device_for(on_cpu), size, plan, Boxes(0 * grid, grid))


def _fold_sides(
    window: Window,
    segments: Segments,
    step: Callable[[State, Samples], State],
    state: State,
    *,
    others: bool,
) -> State:
    """Fold `step` over the samples of each segment that lies on a pixel boundary, once just to
    either side of it; and once over those of the `others`."""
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
    return fusion_barrier(
        fast_max(jnp.abs(segments.a - boundary), jnp.abs(segments.b - boundary)) < _ON_SIDE
    )


def _windings(painter: Painter) -> Windings:
    """A window's windings, with a slab for every cell that an edge could move into."""
    window = painter.window

    def deposit(state: Deposits, segments: Segments) -> Deposits:
        deltas, touched = window.deposit_areas(state, segments)
        if painter.is_tree and not window.structure.textured:  # which pays for every cell anyway
            return deltas, jnp.ones_like(touched)
        return deltas, _fold_sides(window, segments, window.touch, touched, others=False)

    return window.windings(window.blank_slabs(), deposit)


def _gain(window: Window, windings: Windings, samples: Samples, index: Array) -> Array:
    """The coverage that each sample's pixel gains for a unit of winding swept into it."""
    x, y = samples.x, samples.y
    # Winding is higher on the side of the edge where this is positive.
    side = (x.offset + 0.5) * y.extent - (y.offset + 0.5) * x.extent
    grazes = jnp.abs(side) > _GRAZING * (jnp.abs(x.extent) + jnp.abs(y.extent))
    nudge = jnp.where(grazes, jnp.where(side > 0, _NUDGE, -_NUDGE), 0)
    winding = fusion_barrier(take(windings.slabs.ravel(), index)) - nudge
    rule = functools.partial(covered, even_odd=window.even_odd(samples.layer))
    _, slope = jax.jvp(rule, (winding,), (jnp.ones_like(winding),))
    return fusion_barrier(jnp.where(index < samples.places.spare * SLAB, slope, 0))


def _sweep_rates(samples: Samples) -> list[Array]:
    """The winding that each sample sweeps into its pixel as ax, ay, bx and by increase."""
    x, y = samples.x, samples.y
    along = sum((s.offset + (s.start + s.end) / 2) * s.extent for s in (x, y))
    t = along / fast_max(x.extent**2 + y.extent**2, jnp.finfo(x.extent.dtype).tiny)
    t, width, height = fusion_barrier((clamp(t, 0, 1), x.end - x.start, y.end - y.start))
    return [-height * (1 - t), width * (1 - t), -height * t, width * t]


def _motion(segments: Segments, cubics: Cubics) -> Float[Array, "4 n"]:
    """How the segments' ends move when each one's curve changes by `cubics`.

    A segment on a pixel boundary is counted on both sides, so each side takes half.
    """
    on_side = _on_side(segments)
    share = jnp.where(on_side[0] | on_side[1], 0.5, 1)[None]
    return jnp.concatenate([blend(weights, cubics) for weights in segments.weights]) * share


def _transposed(linear: Any, shape: tuple[int, ...], weights: Array) -> Array:
    return jax.linear_transpose(linear, array_spec(*shape))(weights)[0]


def push(job: Job, change: Drawing) -> Pixels:
    """How the image changes with the drawing's numbers."""
    _, _, paints, colors, background = job.drawing

    def push_window(image: Strips, painter: Painter) -> Strips:
        window = painter.window
        windings = _windings(painter)
        push_edges = functools.partial(_push_edges, window, windings, change)
        masks = window.fold_batches(push_edges, window.blank_slabs()).reshape(-1, SLAB)
        live = painter.live(windings, colors, seen_through=1)
        shades = shaded(window, paints, live, blank_shades(paints, job.cells))
        shade_changes = push_shades(window, paints, live, change.paints)
        if painter.is_tree:
            given = window.masks(windings), colors, shades, background
            moved = masks[:-1, : TILE * TILE], change.colors, shade_changes, change.background
            _, canvas = jax.jvp(functools.partial(composited, painter, live), given, moved)
            return painter.store(image, canvas)

        def paint(canvases: tuple[Canvas, Canvas], cell: Array) -> tuple[Canvas, Canvas]:
            stack, stack_change = fusion_barrier([painter.read(c, cell) for c in canvases])
            mask_change = take(masks, cell)[..., : TILE * TILE]
            painted = jax.jvp(
                functools.partial(painter.paint, cell),
                (stack, window.mask(windings, cell), painter.color(colors, shades, cell)),
                (stack_change, mask_change, painter.color(change.colors, shade_changes, cell)),
            )
            value, tangent = map(painter.write, canvases, (cell, cell), painted)
            return value, tangent

        canvases = painter.blank(background), painter.blank(change.background)
        _, canvas = job.device.sweep(paint, canvases, live, window.cells.tile, job.tiles)
        return painter.store(image, canvas)

    return job.crop(job.fold(push_window, job.blank_image()))


def _push_edges(
    window: Window, windings: Windings, change: Drawing, masks: Masks, batch: Batch
) -> Masks:
    """Add to `masks` the coverage that a batch's edges sweep out."""
    device, cubics = window.device, batch.push(change)

    def push_segments(masks: Masks, segments: Segments) -> Masks:
        motion = _motion(segments, cubics[..., segments.curve]).T

        def push_samples(masks: Masks, samples: Samples) -> Masks:
            index, moves = samples.slab_index, device.columns(motion, samples.segment)
            swept = sum(map(jnp.multiply, _sweep_rates(samples), moves[:, None]))
            gained = fusion_barrier(_gain(window, windings, samples, index) * swept)
            return device.scatter(add, masks, index.ravel(), gained.ravel())

        return _fold_sides(window, segments, push_samples, masks, others=True)

    return window.fold_segments(batch, push_segments, masks)


class _Pulled(NamedTuple):
    """The gradients for what a window is painted with."""

    masks: Slabs
    colors: Float[Array, "layers channels"]
    shades: Shaded | None
    background: Float[Array, "*items channels"]


def pull(job: Job, weights: Pixels) -> Drawing:
    """The gradient of the image's sum, weighted by `weights`."""
    strips, paints = _transposed(job.crop, job.blank_image().shape, weights), job.drawing.paints

    def pull_window(state: tuple[Drawing, Stack], painter: Painter) -> tuple[Drawing, Stack]:
        (total, tape), window = state, painter.window
        windings = _windings(painter)
        live = painter.live(windings, job.drawing.colors, seen_through=1)
        shades = shaded(window, paints, live, blank_shades(paints, job.cells))
        given = job, painter, windings, live, shades, painter.load(strips)
        if painter.is_tree:
            masks, colors, shades, background = _pull_tree(*given)
        else:
            tape, (masks, colors, shades, background) = _pull_sweep(*given, tape)
        pull_edges = functools.partial(_pull_edges, window, windings, masks.ravel())
        total = window.fold_batches(
            lambda x, batch: batch.pull(x, functools.partial(pull_edges, batch)), total
        )
        return total._replace(
            paints=pull_shades(window, paints, live, shades, total.paints),
            colors=total.colors + colors,
            background=total.background + background,
        ), tape

    def with_curves(drawing: Drawing, *axes: int) -> Drawing:
        return drawing._replace(
            cubics=jax.tree.map(lambda x: jnp.moveaxis(x, *axes), drawing.cubics)
        )

    zero = jax.tree.map(jnp.zeros_like, eqx.filter(job.drawing, eqx.is_inexact_array))
    kept = jnp.zeros((job.cells, weights.shape[-1], TILE * TILE), weights.dtype)
    tape = Stack(kept, kept if job.structure.levels > 1 else None)
    return with_curves(job.fold(pull_window, (with_curves(zero, -1, 0), tape))[0], 0, -1)


def _pull_tree(
    job: Job,
    painter: Painter,
    windings: Windings,
    live: Array,
    shades: Shaded | None,
    weights: Canvas,
) -> _Pulled:
    given = painter.window.masks(windings), job.drawing.colors, shades, job.drawing.background
    masks, *rest = jax.vjp(functools.partial(composited, painter, live), *given)[1](weights)
    return _Pulled(jnp.pad(masks, ((0, 1), (0, TILE))), *rest)


def _pull_sweep(
    job: Job,
    painter: Painter,
    windings: Windings,
    live: Array,
    shades: Shaded | None,
    weights: Canvas,
    tape: Stack,
) -> tuple[Stack, _Pulled]:
    """Paint a window again, keeping on `tape` what each cell found below it, and then undo it."""
    window, (_, _, paints, colors, background) = painter.window, job.drawing
    sweep = functools.partial(job.device.sweep, live=live, tile=window.cells.tile, tiles=job.tiles)

    def inputs(tape: Stack, cell: Array) -> tuple[Stack, Array, Array]:
        stack = jax.tree.map(lambda kept: take(kept, cell), tape)
        return stack, window.mask(windings, cell), painter.color(colors, shades, cell)

    def record(state: tuple[Canvas, Stack], cell: Array) -> tuple[Canvas, Stack]:
        canvas, tape = state
        tape = jax.tree.map(lambda kept, t: put(kept, cell, t), tape, painter.read(canvas, cell))
        return painter.write(canvas, cell, painter.paint(cell, *inputs(tape, cell))), tape

    _, tape = sweep(record, (painter.blank(background), tape))

    def undo(state: tuple[Canvas, Any], cell: Array) -> tuple[Canvas, Any]:
        canvas, pulled = state
        _, unpaint = jax.vjp(functools.partial(painter.paint, cell), *inputs(tape, cell))
        stack, mask, shade = fusion_barrier(unpaint(fusion_barrier(painter.read(canvas, cell))))
        # Folded in vectors first: a CPU would add the 256 one at a time.
        color = fusion_barrier(sum(jnp.split(shade, 8, axis=-1))).sum(axis=-1)
        if paints:
            color = jnp.where(painter.is_textured(cell)[..., None], 0, color)
        own = jnp.pad(mask, [(0, 0)] * cell.ndim + [(0, TILE)]), color, paints and shade
        pulled = jax.tree.map(lambda rows, row: put(rows, cell, row), pulled, own)
        return painter.write(canvas, cell, stack), pulled

    blank = (
        window.blank_slabs().reshape(-1, SLAB),
        jnp.zeros((job.cells, colors.shape[-1]), colors.dtype),
        blank_shades(paints, job.cells),
    )
    canvas, (masks, by_cell, by_shade) = sweep(undo, (weights, blank), reverse=True)
    by_layer = add(jnp.zeros_like(colors), window.cells.layer, by_cell)
    return tape, _Pulled(masks, by_layer, by_shade, painter.total(canvas).reshape(background.shape))


def _pull_edges(
    window: Window, windings: Windings, masks: Masks, batch: Batch, total: CubicRows
) -> CubicRows:
    """Add to `total` the integral of the masks' gradient along every edge."""

    def pull_samples(motion: Array, samples: Samples) -> Array:
        index = samples.slab_index
        weight = fusion_barrier(
            _gain(window, windings, samples, index) * fusion_barrier(take(masks, index))
        )
        runs = fusion_barrier([sum(jnp.unstack(rate * weight)) for rate in _sweep_rates(samples)])
        return window.device.scatter(add, motion, samples.segment, jnp.stack(runs, axis=-1))

    def pull_segments(total: Array, segments: Segments) -> Array:
        length = len(segments.curve)
        still = jnp.zeros((length, 4), total.dtype)
        motion = _fold_sides(window, segments, pull_samples, still, others=True)
        parts = _transposed(
            functools.partial(_motion, segments), (4, 2, length), fusion_barrier(motion.T)
        )
        return window.device.scatter(
            add, total, segments.curve, jnp.moveaxis(fusion_barrier(parts), -1, 0)
        )

    return window.fold_segments(batch, pull_segments, total)
