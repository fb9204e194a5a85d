"""A grid of antialiased samples, and its derivative. `coverage.py` has the mathematics.

    trace the samples -> list the pairs that may have an edge -> add each edge's coverage

The derivative is the interior term, mixed between neighbours by the same areas as their colours,
plus the change in coverage as each edge moves.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from arraygfx._core.image import shrink
from arraygfx._jax.kernels import add, clamp, fast_max, fusion_barrier, take
from arraygfx._jax.loops import ZERO, Indices, SerialLoops, iota
from arraygfx._jax.staging import array_spec, staged
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._derivatives.boundary import ImageEdge
from arraygfx.sdf._derivatives.coverage import Coverage, cover_edges
from arraygfx.sdf._derivatives.edge_pairs import Features, Searches
from arraygfx.sdf._derivatives.image import (
    HALO,
    Pairs,
    boundary_contribution,
    edge_chunk,
    edge_chunk_size,
    flattened,
    gather_hits,
    hits_spec,
    interior_term,
    pair_at,
    tile_tracer,
)
from arraygfx.sdf._derivatives.terms import Chunk, DerivativeTerm, sum_of_terms
from arraygfx.sdf._marching.march import MarchRange, PerRay
from arraygfx.sdf._pipeline import Frame, Pixels
from arraygfx.sdf._scenes.world import LINEAR, Options, World
from arraygfx.sdf._scheduling.scheduler import Scheduler, scheduler_for
from arraygfx.sdf._shading.integrator import PrimaryHit

Grid = tuple[int, int]


class _Drawing(NamedTuple):
    """What the derivative needs from the forward pass."""

    primaries: PrimaryHit
    searches: Searches
    # The share of each sample's square that took the colour on its right, left, below and above.
    areas: Float[Array, "height width 4"]


def antialiased_band(
    frame: Frame, rows: int, top: Int[Array, ""] | None, world: World, march_range: MarchRange
) -> Pixels:
    """As `differentiable_image`, antialiased."""
    width, _, samples, options = frame
    grid = rows * samples + 2 * HALO, width * samples + 2 * HALO
    corner = jnp.array([0 if top is None else top * samples, 0], jnp.int32) - HALO
    values = antialiased_samples(options, grid, world, march_range, corner, None)
    return shrink(values[HALO:-HALO, HALO:-HALO], samples)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def antialiased_samples(
    options: Options,
    grid: Grid,
    world: World,
    march_range: MarchRange,
    corner: Int[Array, "2"],
    used: Int[Array, "2"] | None,
) -> Pixels:
    """A `grid` of samples from a row and column. Those a `HALO` inside `used` are complete."""

    def run(on_cpu: bool, inputs: Any) -> Pixels:
        return _draw(options, grid, on_cpu, inputs, is_kept=False)[0]

    return staged(run, (world, march_range, corner, used), array_spec(*grid, options.channels))


@antialiased_samples.defjvp
def _antialiased_jvp(
    options: Options, grid: Grid, primals: Any, tangents: Any
) -> tuple[Pixels, Pixels]:
    def run(on_cpu: bool, inputs: Any) -> tuple[Pixels, _Drawing]:
        return _draw(options, grid, on_cpu, inputs, is_kept=True)

    world, march_range, *_ = primals
    hits, pairs = hits_spec(options, grid, world), 2 * grid[0] * grid[1]
    searches = Searches(array_spec(pairs, dtype="i4"), array_spec(pairs), array_spec(dtype="i4"))
    like = hits.value, _Drawing(hits, searches, array_spec(*grid, 4))
    values, drawing = staged(run, primals, like)
    interior, boundary = (
        sum_of_terms(
            functools.partial(x, options), world, tangents[0], (march_range, drawing), values
        )
        for x in (_interior_terms, _boundary_terms)
    )
    areas = drawing.areas / _at_least_whole(drawing.areas)
    neighbors = (jnp.roll(interior, shift, axis) for axis in (1, 0) for shift in (-1, 1))
    mixed = sum(areas[..., i, None] * (x - interior) for i, x in enumerate(neighbors))
    return values, interior + mixed + boundary


def _draw(
    options: Options,
    grid: Grid,
    on_cpu: bool,
    inputs: Any,
    is_kept: bool,
) -> tuple[Pixels, _Drawing]:
    """The samples, and their drawing. Unless that `is_kept`, its four areas are added up."""
    world, march_range, corner, used = inputs
    scheduler, count = scheduler_for(on_cpu, *world), grid[0] * grid[1]
    trace = tile_tracer(scheduler, world, march_range, options, corner)

    def tile(corner: tuple[Array, Array], size: Grid) -> tuple[PrimaryHit, Features]:
        hits = fusion_barrier(trace(corner, size))
        return hits, vmap_unrolled(functools.partial(Features.of, world.raygen), hits)

    primaries, features = scheduler.map_tiles(tile, *grid, used)
    cover = functools.partial(_cover, scheduler, world, march_range, options, primaries)
    is_serial = isinstance(scheduler.loops, SerialLoops)
    size = min(scheduler.tile, count) if is_serial else edge_chunk_size(scheduler, count)

    def search(state: tuple[Array, Searches, Array]) -> tuple[Array, Searches, Array]:
        done, searches, sums = state
        slots = done + iota(size)
        is_real = (slots < searches.length)[None]
        places, parts = (take(x, jnp.minimum(slots, searches.length - 1)) for x in searches[:2])
        pair, downwards = pair_at(places, *grid)
        changes, areas, others = scheduler.map_rays(lambda *x: cover(*x)[:3], pair, parts)
        areas = areas[:, None]
        if is_kept:
            towards = iota(2)[:, None, None] + 2 * downwards[None, None]
            areas = jnp.where(iota(4)[None, :, None] == towards, areas, 0)
        both = jnp.concatenate([changes, areas], axis=1).swapaxes(1, 2)
        sums = add(sums, jnp.where(is_real, pair, count), both)
        longer = searches.extended(scheduler.loops, places, jnp.where(is_real, others, 0))
        return jnp.minimum(done + size, searches.length), longer, sums

    blank = jnp.zeros((count, options.channels + (4 if is_kept else 1)))
    start = ZERO, Searches.of(scheduler.loops, features, used), blank
    _, searches, sums = lax.while_loop(lambda state: state[0] < state[1].length, search, start)
    changes, areas = jnp.split(sums.reshape(*grid, -1), [options.channels], axis=-1)
    values = _in_range(primaries.value + changes / _at_least_whole(areas), options.tone)
    return values, _Drawing(primaries, searches, areas)


def _at_least_whole(areas: Float[Array, "height width sides"]) -> Float[Array, "height width 1"]:
    """A divisor, so that a speck that is cut from all sides loses no more than its whole square."""
    return fast_max(sum(jnp.unstack(areas, axis=-1)), 1)[..., None]


def _in_range(values: Pixels, tone: str) -> Pixels:
    """A side's colour is extrapolated, so it may overshoot. So may its depth."""
    ceiling = clamp(values[..., 3:4], 0, 1)
    if tone == LINEAR:  # only alpha has one
        ceiling = jnp.where(iota(4)[None, None] == 3, ceiling, jnp.inf)
    color = clamp(values[..., :4], 0, ceiling)
    return jnp.concatenate([color, fast_max(values[..., 4:5], 0), values[..., 5:]], axis=-1)


def _cover(
    scheduler: Scheduler,
    world: World,
    march_range: MarchRange,
    options: Options,
    primaries: PrimaryHit,
    pair: Pairs,
    part: PerRay,
) -> Coverage:
    (a, b), gather = pair, functools.partial(gather_hits, flattened(primaries))
    samples, outer = (gather(a), gather(b)), (gather(2 * a - b), gather(2 * b - a))
    return cover_edges(scheduler, world, march_range, options, samples, outer, part)


def _interior_terms(
    options: Options, scheduler: Scheduler, world: World, known: tuple[MarchRange, _Drawing]
) -> Iterator[DerivativeTerm]:
    march_range, (primaries, _, _) = known
    rows, (height, width) = flattened(primaries), primaries.hit.shape
    is_traced = rows.position[:, 0] != 0
    yield interior_term(options, scheduler, world, march_range, rows, is_traced, (height, width))


def _boundary_terms(
    options: Options, scheduler: Scheduler, world: World, known: tuple[MarchRange, _Drawing]
) -> Iterator[DerivativeTerm]:
    """Each edge is found again. To keep them, there would have to be room for one in every pair."""
    march_range, (primaries, searches, _) = known

    def find(pair: Pairs, part: PerRay) -> ImageEdge:
        return _cover(scheduler, world, march_range, options, primaries, pair, part).edge

    def edges(slots: Indices) -> Chunk:
        pair, downwards = pair_at(take(searches.places, slots), *primaries.hit.shape)
        edge = scheduler.map_rays(find, pair, take(searches.parts, slots))
        return edge_chunk(pair, downwards, fusion_barrier(edge))

    wanted, size = iota(len(searches.places)) < searches.length, primaries.hit.size
    yield DerivativeTerm(wanted, edges, boundary_contribution, edge_chunk_size(scheduler, size))
