"""The exact derivative of the fast rasterizer, forwards and transposed.

An edge that moves sweeps out area at the rate of its length times its speed across itself. So the
derivative of coverage is a sum over the same edge samples as its value, with no prefix sum.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._kernel import add, most, put, settled, take
from arraygfx._staging import shaped, staged, staged_linear
from arraygfx.raster._cells import TILE
from arraygfx.raster._composite import Canvas, Painter, Stack, Strips
from arraygfx.raster._coverage import covered
from arraygfx.raster._device import device_for
from arraygfx.raster._edges import SLAB, Samples, Segments, Span
from arraygfx.raster._flatten import Cubics, blend
from arraygfx.raster._layers import Drawing, Structure
from arraygfx.raster._pipeline import Job, Pixels, draw
from arraygfx.raster._window import Windings, Window

# A sample this near a pixel's side for all its length lies on that side. Above float32's rounding
# on a canvas of a few thousand pixels, and below any step that finite differences would take.
_ON_SIDE = 2.0**-12
# A fill rule has corners at whole windings. Its slope is read this far towards the edge's other
# side, so that rounding cannot put it around a corner.
_NUDGE = 2.0**-9


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def rasterize(
    size: tuple[int, int], structure: Structure, drawing: Drawing, tolerance: Array
) -> Pixels:
    like = shaped(size[1], size[0], len(drawing.background))
    return staged(lambda *given: draw(_job(size, *given)), (structure, drawing, tolerance), like)


@rasterize.defjvp
def _rasterize_jvp(size: tuple[int, int], primals: Any, tangents: Any) -> tuple[Pixels, Pixels]:
    image = rasterize(size, *primals)
    return image, staged_linear(
        lambda on_cpu, given, change: _push(_job(size, on_cpu, given), change),
        lambda on_cpu, given, weights: _pull(_job(size, on_cpu, given), weights),
        primals,
        tangents[1],
        shaped(*image.shape),
    )


def _job(size: tuple[int, int], on_cpu: bool, given: tuple[Structure, Drawing, Array]) -> Job:
    return Job(device_for(on_cpu), size, *given)


def _neighbor(samples: Samples) -> tuple[Array, Array]:
    """The step to the pixel that shares a sample lying on their common side, or (0, 0)."""

    def side(span: Span, other: Span) -> Array:
        low, high = (jnp.abs(span.start - s) + jnp.abs(span.end - s) < 2 * _ON_SIDE for s in (0, 1))
        long_enough = jnp.abs(other.end - other.start) > 2 * _ON_SIDE
        return jnp.where(long_enough, high.astype(jnp.int32) - low, 0)

    return side(samples.x, samples.y), side(samples.y, samples.x)


def _neighbor_index(samples: Samples) -> Array:
    right, down = _neighbor(samples)
    return samples.locate(samples.x.pixel + right, samples.y.pixel + down, right != down)


def _touches(window: Window, windings: Windings, samples: Samples) -> list[tuple[Array, Array]]:
    """The slab indices of each sample's pixel and its neighbour, and the coverage that each gains
    for a unit of winding swept. An edge on their boundary gives each a half."""
    x, y = samples.x, samples.y
    own, other = settled(
        (samples.locate(x.pixel, y.pixel, samples.exists), _neighbor_index(samples))
    )
    # Winding is higher on the side of the edge where this is positive.
    side = (x.offset + 0.5) * y.extent - (y.offset + 0.5) * x.extent
    nudge = settled(jnp.where(side > 0, -_NUDGE, _NUDGE))
    share = settled(jnp.where(jnp.not_equal(*_neighbor(samples)), 0.5, 1))

    def gain(index: Array, nudge: Array) -> Array:
        winding = settled(take(windings.slabs.ravel(), index)) + nudge
        rule = functools.partial(covered, even_odd=window.even_odd(samples.layer))
        _, slope = jax.jvp(rule, (winding,), (jnp.ones_like(winding),))
        return jnp.where(index < samples.spare * SLAB, slope * share, 0)

    return [(own, gain(own, nudge)), (other, gain(other, -nudge))]


def _swept(samples: Samples, motion: Float[Array, "4 n"]) -> Array:
    """The winding that each sample adds to its pixel when its segment's ends move."""
    x, y = samples.x, samples.y
    ax, ay, bx, by = motion
    along = sum((s.offset + (s.start + s.end) / 2) * s.extent for s in (x, y))
    t = along / most(x.extent**2 + y.extent**2, jnp.finfo(x.extent.dtype).tiny)
    width, height = x.end - x.start, y.end - y.start
    return width * (1 - t) * ay + width * t * by - height * (1 - t) * ax - height * t * bx


def _motion(segments: Segments, cubics: Cubics) -> Float[Array, "4 n"]:
    """How the segments' ends move when each one's curve changes by `cubics`."""
    return jnp.concatenate([blend(weights, cubics) for weights in segments.weights])


def _transposed(linear: Any, shape: tuple[int, ...], weights: Array) -> Array:
    return jax.linear_transpose(linear, shaped(*shape))(weights)[0]


def _push(job: Job, change: Drawing) -> Pixels:
    """How the image changes with the drawing's numbers."""
    device = job.device

    def push_window(image: Strips, painter: Painter) -> Strips:
        window = painter.window
        windings = window.windings(_neighbor_index)

        def push_segments(flat: Array, segments: Segments) -> Array:
            motion = _motion(segments, change.cubics[..., segments.curve]).T

            def push_samples(flat: Array, samples: Samples) -> Array:
                swept = _swept(samples, device.columns(motion, samples.segment))
                for index, gain in _touches(window, windings, samples):
                    flat = device.scatter(add, flat, index.ravel(), settled(gain * swept).ravel())
                return flat

            return window.fold_samples(segments, push_samples, flat)

        masks = window.fold_segments(push_segments, window.blank_slabs()).reshape(-1, SLAB)

        def paint(canvases: tuple[Canvas, Canvas], cell: Array) -> tuple[Canvas, Canvas]:
            stack, stack_change = settled([painter.read(c, cell) for c in canvases])
            mask_change = take(masks, cell)[..., : TILE * TILE]
            painted = jax.jvp(
                functools.partial(painter.paint, cell),
                (stack, window.mask(windings, cell), painter.color(job.drawing.colors, cell)),
                (stack_change, mask_change, painter.color(change.colors, cell)),
            )
            value, tangent = map(painter.write, canvases, (cell, cell), painted)
            return value, tangent

        live = painter.live(windings, job.drawing.colors, seen_through=1)
        canvases = painter.blank(job.drawing.background), painter.blank(change.background)
        _, canvas = device.sweep(paint, canvases, live, window.cells.tile, job.tiles)
        return painter.store(image, canvas)

    return job.crop(job.fold(push_window, job.blank_image()))


def _pull(job: Job, weights: Pixels) -> Drawing:
    """The gradient of the image's sum, weighted by `weights`."""
    strips = _transposed(job.crop, job.blank_image().shape, weights)

    def pull_window(state: tuple[Drawing, Stack], painter: Painter) -> tuple[Drawing, Stack]:
        (total, tape), window = state, painter.window
        windings = window.windings(_neighbor_index)
        tape, masks, colors, background = _pull_paint(job, painter, windings, strips, tape)
        return Drawing(
            _pull_edges(window, windings, masks, total.cubics),
            add(total.colors, window.cells.layer, colors),
            total.background + background,
        ), tape

    zero = jax.tree.map(jnp.zeros_like, job.drawing)
    zero = zero._replace(cubics=jnp.moveaxis(zero.cubics, -1, 0))
    kept = jnp.zeros((job.cells, weights.shape[-1], TILE * TILE), weights.dtype)
    total, _ = job.fold(
        pull_window, (zero, Stack(kept, kept if job.structure.levels > 1 else None))
    )
    return total._replace(cubics=jnp.moveaxis(total.cubics, 0, -1))


def _pull_paint(
    job: Job, painter: Painter, windings: Windings, weights: Strips, tape: Stack
) -> tuple[Stack, Float[Array, " flat"], Array, Array]:
    """Paint a window again, keeping on `tape` what each cell found below it, and then undo it.

    Returns the tape, and the gradients for the cells' masks, their colours, and the background.
    """
    window, device = painter.window, job.device
    live = painter.live(windings, job.drawing.colors, seen_through=1)
    sweep = functools.partial(device.sweep, live=live, tile=window.cells.tile, tiles=job.tiles)

    def inputs(tape: Stack, cell: Array) -> tuple[Stack, Array, Array]:
        stack = jax.tree.map(lambda kept: take(kept, cell), tape)
        return stack, window.mask(windings, cell), painter.color(job.drawing.colors, cell)

    def record(state: tuple[Canvas, Stack], cell: Array) -> tuple[Canvas, Stack]:
        canvas, tape = state
        tape = jax.tree.map(lambda kept, t: put(kept, cell, t), tape, painter.read(canvas, cell))
        return painter.write(canvas, cell, painter.paint(cell, *inputs(tape, cell))), tape

    _, tape = sweep(record, (painter.blank(job.drawing.background), tape))

    def undo(state: tuple[Canvas, Array, Array], cell: Array) -> tuple[Canvas, Array, Array]:
        canvas, masks, colors = state
        _, pull = jax.vjp(functools.partial(painter.paint, cell), *inputs(tape, cell))
        stack, mask, color = settled(pull(settled(painter.read(canvas, cell))))
        mask = jnp.pad(mask, [(0, 0)] * cell.ndim + [(0, TILE)])
        return painter.write(canvas, cell, stack), put(masks, cell, mask), put(colors, cell, color)

    colors = jnp.zeros((job.cells, weights.shape[-1]), weights.dtype)
    start = painter.load(weights), window.blank_slabs().reshape(-1, SLAB), colors
    canvas, masks, colors = sweep(undo, start, reverse=True)
    return tape, masks.ravel(), colors, canvas[: job.tiles].sum((0, 2))


def _pull_edges(
    window: Window, windings: Windings, masks: Float[Array, " flat"], total: Array
) -> Float[Array, "curves 4 2"]:
    """Add to `total` the integral of the masks' gradient along every edge."""

    def pull_samples(motion: Array, samples: Samples) -> Array:
        touches = _touches(window, windings, samples)
        weight = settled(sum(gain * settled(take(masks, index)) for index, gain in touches))
        shape = 4, len(samples.segment)
        runs = _transposed(functools.partial(_swept, samples), shape, weight)
        return window.device.scatter(add, motion, samples.segment, settled(runs).T)

    def pull_segments(total: Array, segments: Segments) -> Array:
        length = len(segments.curve)
        motion = window.fold_samples(segments, pull_samples, jnp.zeros((length, 4), total.dtype))
        parts = _transposed(functools.partial(_motion, segments), (4, 2, length), settled(motion.T))
        return window.device.scatter(
            add, total, segments.curve, jnp.moveaxis(settled(parts), -1, 0)
        )

    return window.fold_segments(pull_segments, total)
