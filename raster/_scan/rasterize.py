"""The fast rasterizer: its forward pass, and the wrapper that attaches its derivatives."""

import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array

from arraygfx._jax.staging import MaxBatchSize, array_spec, staged, staged_linear
from arraygfx.raster._geometry.drawing import Drawing
from arraygfx.raster._lowering.structure import Structure
from arraygfx.raster._scan import batch
from arraygfx.raster._scan.cells import TileBox
from arraygfx.raster._scan.composite import Canvas, Compositor
from arraygfx.raster._scan.derivative import draw_jvp, draw_vjp
from arraygfx.raster._scan.job import Job, Raster, grid_of, items_per_window, planned
from arraygfx.raster._scan.over_tree import composited
from arraygfx.raster._scan.scheduler import scheduler_for
from arraygfx.raster._scan.shading import blank_shades, shaded
from arraygfx.raster._scan.window import Windings, zero_slabs

_Given = tuple[Structure, Drawing, Array]  # the last is the tolerance


def draw_job(job: Job, *, at_points: bool) -> Raster:
    """The forward pass. It samples each pixel's area, or its centre if `at_points`."""
    _, _, paints, colors, background = job.drawing
    # Geometry that is not finite has no position, so it turns the whole image into NaN.
    poison = jnp.where(job.plan.curves.were_finite, 0, jnp.nan).astype(colors.dtype)[..., None]
    poisoned = (colors.reshape(*job.batch, -1) + poison).reshape(colors.shape)

    def draw_window(state: Any, compositor: Compositor) -> Any:
        (image, shades, slabs, touched), window = state, compositor.window
        deposit = window.deposit_crossings if at_points else window.deposit_areas
        deltas = window.edge_samples(job.scheduler.cleared(slabs, touched), deposit)
        windings = window.prefix_sum(deltas)
        live = compositor.live(windings, poisoned, see_through=0)
        shades = shaded(window, paints, live, shades)
        canvas = composite(compositor, windings, live, shades)
        return compositor.store(image, canvas), shades, windings.slabs, windings.touched

    def composite(compositor: Compositor, windings: Windings, live: Array, shades: Any) -> Canvas:
        window = compositor.window

        def paint(canvas: Canvas, cell: Array) -> Canvas:
            mask, color = window.mask(windings, cell), compositor.color(colors, shades, cell)
            pair = compositor.paint(cell, compositor.read(canvas, cell), mask, color)
            return compositor.write(canvas, cell, pair)

        if compositor.is_tree:
            masks = window.masks(windings)
            return composited(compositor, live, masks, colors, shades, background + poison)
        return compositor.sweep(paint, compositor.blank(background + poison), live)

    # Each window reuses the last one's slabs, most of which are still zero.
    slabs = zero_slabs(job.cells, colors.dtype), jnp.zeros(job.cells, bool)
    start = job.blank_image(), blank_shades(paints, job.cells), *slabs
    return job.crop(job.fold(draw_window, start)[0])


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def rasterize(
    size: tuple[int, int], at_points: bool, structure: Structure, drawing: Drawing, tolerance: Array
) -> Raster:
    """`draw_job` with derivatives. Point samples have none, so they borrow those of areas."""
    return staged(
        lambda *given: draw_job(_job(size, *given), at_points=at_points),
        (structure, drawing, tolerance),
        array_spec(size[1], size[0], len(drawing.background)),
        _together(size, structure),
    )


@rasterize.defjvp
def _rasterize_jvp(size: tuple[int, int], at_points: bool, primals: Any, tangents: Any) -> Any:
    image = rasterize(size, at_points, *primals)

    def jvp(on_cpu: bool, given: _Given, tangent: Drawing) -> Raster:
        job = _job(size, on_cpu, given, tangent)
        return draw_jvp(job, batch.joined_drawing(tangent, job.items) if job.batch else tangent)

    def vjp(on_cpu: bool, given: _Given, cotangent: Raster) -> Drawing:
        job = _job(size, on_cpu, given, cotangent)
        total = draw_vjp(job, jnp.broadcast_to(cotangent, job.batch + like.shape))
        return batch.split_drawing(total) if job.batch else total

    tangent = eqx.filter(tangents[1], jax.tree.map(eqx.is_inexact_array, primals[1]))
    like, together = array_spec(*image.shape), _together(size, primals[0])
    return image, staged_linear(jvp, vjp, primals, tangent, like, together)


def _together(size: tuple[int, int], structure: Structure) -> MaxBatchSize:
    like = jax.eval_shape(lambda: structure)  # so that this keeps no tracer
    return lambda on_cpu: items_per_window(scheduler_for(on_cpu), size, like)


def _job(size: tuple[int, int], on_cpu: bool, given: _Given, linear: Any = None) -> Job:
    structure, drawing, tolerance = given
    if tolerance.ndim:
        items = max(map(len, jax.tree.leaves((given, linear))))
        structure = batch.joined_structure(structure, items)
        drawing = batch.joined_drawing(drawing, items)
        tolerance = batch.joined_tolerance(tolerance, len(drawing.colors))
    grid = jnp.int32(grid_of(size))
    plan = planned(structure, drawing, tolerance, grid)
    return Job(scheduler_for(on_cpu), size, plan, TileBox(0 * grid, grid))
