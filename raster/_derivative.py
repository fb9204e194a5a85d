"""The exact derivative of the fast rasterizer, forwards and transposed.

An edge that moves sweeps out area at the rate of its length times its speed across itself. So the
derivative of coverage is a sum over the same edge samples as its value, with no prefix sum.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._kernel import add, most, put, take
from arraygfx._staging import shaped, staged, staged_linear
from arraygfx.raster._cells import TILE
from arraygfx.raster._composite import Canvas, Painter, Strips
from arraygfx.raster._coverage import covered
from arraygfx.raster._device import device_for
from arraygfx.raster._edges import Samples, Segments, Span, fold_samples
from arraygfx.raster._flatten import Cubics, blend
from arraygfx.raster._layers import Numbers, Structure
from arraygfx.raster._pipeline import Job, Pixels, draw
from arraygfx.raster._window import Slabs, Window, Windings

# A sample this near a pixel's side for all its length lies on that side. Above float32's rounding
# on a canvas of a few thousand pixels, and below any step that finite differences would take.
_ON_SIDE = 2.0**-12
# A fill rule has corners at whole windings. Its slope is read this far towards the edge's other
# side, so that rounding cannot put it around a corner.
_NUDGE = 2.0**-9


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def rasterize(
    size: tuple[int, int], structure: Structure, numbers: Numbers, tolerance: Array
) -> Pixels:
    like = shaped(size[1], size[0], len(numbers.background))
    return staged(lambda *given: draw(_job(size, *given)), (structure, numbers, tolerance), like)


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


def _job(size: tuple[int, int], on_cpu: bool, given: tuple[Structure, Numbers, Array]) -> Job:
    return Job(device_for(on_cpu), size, *given)


class _Touch(NamedTuple):
    """A pixel that a sample's motion changes."""

    index: Array  # in the slabs
    gain: Array  # coverage for each unit of winding swept into it


def _neighbor(samples: Samples) -> tuple[Array, Array]:
    """The step to the pixel that shares a sample lying on their common side, or (0, 0)."""

    def side(span: Span, other: Span) -> Array:
        low, high = (jnp.abs(span.start - s) + jnp.abs(span.end - s) < 2 * _ON_SIDE for s in (0, 1))
        long_enough = jnp.abs(other.end - other.start) > 2 * _ON_SIDE
        return jnp.where(long_enough, high.astype(jnp.int32) - low, 0)

    return side(samples.x, samples.y), side(samples.y, samples.x)


def _neighbor_cell(samples: Samples, size: Array) -> Array:
    right, down = _neighbor(samples)
    return samples.locate(samples.x.pixel + right, samples.y.pixel + down, size, right != down)[0]


def _touches(window: Window, windings: Windings, samples: Samples) -> list[_Touch]:
    """The sample's pixel and its neighbour. An edge on their boundary gives each a half."""
    x, y = samples.x, samples.y
    right, down = _neighbor(samples)
    shared = right != down

    def touch(right: Any, down: Any, wanted: Array) -> _Touch:
        cell, index = samples.locate(x.pixel + right, y.pixel + down, window.size, wanted)
        # Winding is higher on the side of the edge where this is positive.
        side = (x.offset + right + 0.5) * y.extent - (y.offset + down + 0.5) * x.extent
        winding = take(windings.slabs.ravel(), index) - jnp.where(side > 0, _NUDGE, -_NUDGE)
        even_odd = window.even_odd(take(window.cells.layer, cell))
        _, slope = jax.jvp(lambda w: covered(w, even_odd), (winding,), (jnp.ones_like(winding),))
        return _Touch(index, jnp.where(index < windings.slabs.size, slope / (1 + shared), 0))

    return [touch(0, 0, samples.exists), touch(right, down, shared)]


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


def _push(job: Job, change: Numbers) -> Pixels:
    """How the image changes with the drawing's numbers."""

    def push_window(state: tuple[Strips, Slabs], painter: Painter) -> tuple[Strips, Slabs]:
        (image, blank), window = state, painter.window
        windings = window.windings(blank, _neighbor_cell)

        def push_segments(flat: Array, segments: Segments) -> Array:
            motion = _motion(segments, change.cubics[..., segments.curve])

            def push_samples(flat: Array, samples: Samples) -> Array:
                swept = _swept(samples, motion[:, samples.segment])
                for touch in _touches(window, windings, samples):
                    flat = add(flat, touch.index, touch.gain * swept)
                return flat

            return fold_samples(job.device, segments, window.size, push_samples, flat)

        masks = window.fold_segments(push_segments, job.blank_slabs().ravel()).reshape(blank.shape)

        def paint(canvases: tuple[Canvas, Canvas], cell: Array) -> tuple[Canvas, Canvas]:
            stack, stack_change = (painter.read(canvas, cell) for canvas in canvases)
            painted = jax.jvp(
                functools.partial(painter.paint, cell),
                (stack, window.mask(windings, cell), painter.color(job.numbers.colors, cell)),
                (stack_change, take(masks, cell)[..., :TILE, :], painter.color(change.colors, cell)),
            )
            value, tangent = map(painter.write, canvases, (cell, cell), painted)
            return value, tangent

        live = painter.live(windings, job.numbers.colors, seen_through=1)
        canvases = painter.blank(job.numbers.background), painter.blank(change.background)
        _, canvas = job.device.sweep(paint, canvases, live, window.cells.tile, job.tiles)
        return painter.store(image, canvas), window.erase(windings.slabs, windings)

    return job.crop(job.fold(push_window, (job.blank_image(), job.blank_slabs()))[0])


def _pull(job: Job, weights: Pixels) -> Numbers:
    """The gradient of the image's sum, weighted by `weights`."""
    strips = _transposed(job.crop, job.blank_image().shape, weights)
    channels = weights.shape[-1]

    def pull_window(state: Any, painter: Painter) -> Any:
        (total, blank, masks, tape), window = state, painter.window
        windings = window.windings(blank, _neighbor_cell)
        live = painter.live(windings, job.numbers.colors, seen_through=1)
        sweep = functools.partial(job.device.sweep, live=live, tile=window.cells.tile, tiles=job.tiles)

        def inputs(cell: Array) -> tuple[Array, Array]:
            return window.mask(windings, cell), painter.color(job.numbers.colors, cell)

        def record(state: Any, cell: Array) -> Any:
            canvas, tape = state
            stack = painter.read(canvas, cell)
            tape = jax.tree.map(lambda kept, tile: put(kept, cell, tile), tape, stack)
            stack = jax.tree.map(lambda kept: take(kept, cell), tape)
            return painter.write(canvas, cell, painter.paint(cell, stack, *inputs(cell))), tape

        def unpaint(state: Any, cell: Array) -> Any:
            canvas, masks, colors = state
            stack = jax.tree.map(lambda kept: take(kept, cell), tape)
            _, pull = jax.vjp(functools.partial(painter.paint, cell), stack, *inputs(cell))
            stack, mask, color = pull(painter.read(canvas, cell))
            mask = jnp.pad(mask, [(0, 0)] * cell.ndim + [(0, 1), (0, 0)])
            return painter.write(canvas, cell, stack), put(masks, cell, mask), put(colors, cell, color)

        _, tape = sweep(record, (painter.blank(job.numbers.background), tape))
        start = painter.load(strips), masks, jnp.zeros((job.cells, channels), weights.dtype)
        canvas, masks, colors = sweep(unpaint, start, reverse=True)

        def pull_segments(cubics: Array, segments: Segments) -> Array:
            def pull_samples(motion: Array, samples: Samples) -> Array:
                weight = sum(
                    touch.gain * jnp.where(take(live, touch.index // masks[0].size), take(masks.ravel(), touch.index), 0)
                    for touch in _touches(window, windings, samples)
                )
                shape = 4, len(samples.segment)
                runs = _transposed(functools.partial(_swept, samples), shape, weight)
                return add(motion, samples.segment, runs.T)

            still = jnp.zeros((len(segments.curve), 4), weights.dtype)
            motion = fold_samples(job.device, segments, window.size, pull_samples, still)
            shape = 4, 2, len(segments.curve)
            parts = _transposed(functools.partial(_motion, segments), shape, motion.T)
            curve = jnp.where(segments.exists, segments.curve, len(cubics))
            return add(cubics, curve, jnp.moveaxis(parts, -1, 0))

        total = Numbers(
            window.fold_segments(pull_segments, total.cubics),
            add(total.colors, window.cells.layer, colors),
            total.background + canvas[: job.tiles].sum((0, 2, 3)),
        )
        return total, window.erase(windings.slabs, windings), masks, tape

    zero = jax.tree.map(jnp.zeros_like, job.numbers)
    zero = zero._replace(cubics=jnp.moveaxis(zero.cubics, -1, 0))
    kept = jnp.zeros((job.cells, channels, TILE, TILE), weights.dtype)
    from arraygfx.raster._composite import Stack
    tape = Stack(kept, kept if job.structure.levels > 1 else None)
    total = job.fold(pull_window, (zero, job.blank_slabs(), job.blank_slabs(), tape))[0]
    return total._replace(cubics=jnp.moveaxis(total.cubics, 0, -1))
