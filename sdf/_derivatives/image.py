"""The derivative of an image: the interior term of each sample, plus the boundary term of edges.

The interior term differentiates the shading of a hit, which moves as `_marching/implicit.py` says.
"""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from arraygfx._core.image import shrink
from arraygfx._jax.kernels import fusion_barrier, take
from arraygfx._jax.loops import Indices
from arraygfx._jax.staging import array_spec, staged
from arraygfx._jax.unroll import vmap_last_axis, vmap_unrolled
from arraygfx.sdf._derivatives.boundary import edge_contribution, find_edges, may_have_edge
from arraygfx.sdf._derivatives.terms import Chunk, DerivativeTerm, field_at, sum_of_terms
from arraygfx.sdf._marching.march import MarchRange
from arraygfx.sdf._pipeline import (
    Frame,
    Pixels,
    integrator_for,
    pixel_corners,
    trace_image,
    trace_samples,
)
from arraygfx.sdf._scenes.world import Options, World
from arraygfx.sdf._scheduling.pruning import Selection
from arraygfx.sdf._scheduling.scheduler import TILE_SIDE, Scheduler, scheduler_for
from arraygfx.sdf._shading.caster import replay_chunk_size
from arraygfx.sdf._shading.integrator import PrimaryHit

# Edge detection reads this many samples on either side, so bands and windows overlap by as many.
HALO = 2

# The row and column where a grid of samples starts in an image; and the image's height and width.
Placement = Int[Array, "4"]


differentiable_image = jax.custom_jvp(trace_image, nondiff_argnums=(0, 1))


@differentiable_image.defjvp
def _trace_image_jvp(frame: Frame, rows: int, primals: Any, tangents: Any) -> tuple[Pixels, Pixels]:
    width, height, samples, options = frame
    top, world, march_range = primals
    top, halo = (0, 0) if top is None else (top * samples - HALO, HALO)
    grid = rows * samples + 2 * halo, width * samples
    placement = jnp.array([top, 0, height * samples, width * samples], jnp.int32)
    primaries = primary_hits(options, grid, world, march_range, placement)
    tangent = image_jvp(options, world, tangents[1], march_range, primaries, placement)
    image, tangent = (shrink(x[halo : grid[0] - halo], samples) for x in (primaries.value, tangent))
    return image, tangent


def primary_hits(
    options: Options,
    grid: tuple[int, int],
    world: World,
    march_range: MarchRange,
    placement: Placement,
    used: Any = None,
) -> PrimaryHit:
    """The primary hits of a `grid` of samples. Past the `used` height and width, maybe zeros."""

    def run(on_cpu: bool, inputs: Any) -> PrimaryHit:
        placement, used, world, march_range = inputs
        scheduler = scheduler_for(on_cpu, *world)

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> PrimaryHit:
            centers = pixel_corners(placement[0], (corner[0], corner[1] + placement[1]), size) + 0.5
            return trace_samples(scheduler, world, march_range, options, centers)

        return scheduler.map_tiles(tile, *grid, used)

    axes = (2,), (), (), (3,), (3,), (world.lighting.shadows,), (options.channels,)
    spec = PrimaryHit(*(array_spec(*grid, *axis) for axis in axes))
    spec = spec._replace(hit=array_spec(*grid, dtype=bool))
    return staged(run, (placement, used, world, march_range), spec)


def image_jvp(options: Options, world: World, tangent: World, *known: Any) -> Pixels:
    """The samples' tangents. `known` is the march range, the primary hits and their placement."""
    terms = functools.partial(_image_terms, options)
    return sum_of_terms(terms, world, tangent, known, known[1].value)


def _image_terms(
    options: Options, scheduler: Scheduler, world: World, known: Any
) -> Iterator[DerivativeTerm]:
    march_range, primaries, (_, _, image_height, image_width) = known
    height, width = primaries.hit.shape
    count = height * width
    rows = jax.tree.map(lambda x: x.reshape(count, *x.shape[2:]), primaries)

    chunk_size = scheduler.chunk_for(count)
    x, y = rows.position.T
    is_inside = (x > 0) & (x < image_width) & (y > 0) & (y < image_height)

    def gather(indices: Indices) -> PrimaryHit:
        return fusion_barrier(jax.tree.map(lambda x: fusion_barrier(take(x, indices)).T, rows))

    def hits(indices: Indices) -> Chunk:
        primary = gather(indices)

        def margin(position: Array, t: Array) -> Array:
            return march_range.hit_margin(world.raygen.ray(position)[0], t)

        margins = vmap_unrolled(margin, primary.position, primary.t)
        return Chunk(indices[None], primary.point[None], margins, primary)

    def interior(world: World, chunk: Chunk, selection: Selection | None) -> Array:
        return integrator.reshade(world, march_range, options, chunk.data, selection)[None]

    integrator, size = integrator_for(options), chunk_size
    if not integrator.is_local:
        size = min(replay_chunk_size(scheduler.chunk, world, options), size)
    wanted = jnp.ones_like(rows.hit) if world.media or world.shows_sky else rows.hit
    term = DerivativeTerm(wanted & is_inside, hits, interior, size, integrator.is_local)
    yield _in_band_order(term, primaries)
    if options.output == "layers":  # an edge would shift every layer behind it by one slot
        return

    def edges(indices: Indices) -> Chunk:
        """Pair i is a sample and the one on its right; pair count + i, the one below it."""
        downwards = indices >= count
        first = jnp.where(downwards, indices - count, indices)
        pair = jnp.stack([first, first + jnp.where(downwards, width, 1)])

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> Any:
            a, b = (gather(lax.dynamic_slice_in_dim(i, corner[1], size[1])) for i in pair)
            return find_edges(scheduler, world, march_range, options, a, b)

        tiles = scheduler.map_tiles(tile, 1, len(indices))
        edge = fusion_barrier(jax.tree.map(lambda x: jnp.moveaxis(x[0], 0, -1), tiles))
        across = jnp.stack([~downwards, downwards]).astype(edge.ts.dtype)
        return Chunk(pair, edge.points, edge.width, (edge, across))

    def boundary(world: World, chunk: Chunk, selection: Selection | None) -> Array:
        edge, across = chunk.data
        fields = field_at(world.shape, chunk.points, selection)
        return vmap_last_axis(functools.partial(edge_contribution, world), edge, fields, across)

    planes = fusion_barrier(jax.tree.map(lambda x: x.T, rows))
    has_edge = []
    for step, along in (1, x), (width, y):
        is_next = jnp.roll(along, -step) == along + 1
        paired = is_inside & jnp.roll(is_inside, -step) & is_next
        has_edge.append(may_have_edge(world.raygen, planes, step, paired))
    size = min(max(chunk_size // 8, TILE_SIDE**2), count)
    yield _in_band_order(
        DerivativeTerm(jnp.concatenate(has_edge), edges, boundary, size), primaries
    )


def _in_band_order(term: DerivativeTerm, primaries: PrimaryHit) -> DerivativeTerm:
    """Reorder the items column by column in bands of rows, so that a chunk meets few parts."""
    height, width = primaries.hit.shape
    planes = term.wanted.reshape(-1, height, width)
    band = TILE_SIDE * len(planes)  # taller for edges, which are sparse
    padded = jnp.pad(planes, ((0, 0), (0, -height % band), (0, 0)))
    wanted = padded.reshape(len(planes), -1, band, width).transpose(1, 3, 2, 0)

    def prepare(indices: Indices) -> Chunk:
        top, x, y, plane = jnp.unravel_index(indices, wanted.shape)
        index = (plane * height + top * band + y) * width + x
        return term.prepare(fusion_barrier(index.astype("i4")))

    return term._replace(wanted=wanted.ravel(), prepare=prepare)
