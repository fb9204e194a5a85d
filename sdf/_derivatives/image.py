"""The derivative of an image: the interior term of each sample, plus the boundary term of edges.

The interior term differentiates the shading of a hit, which moves as `_marching/implicit.py` says.
"""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from arraygfx._core.image import shrink
from arraygfx._jax.kernels import fusion_barrier, take
from arraygfx._jax.loops import Indices
from arraygfx._jax.staging import array_spec, staged
from arraygfx._jax.unroll import vmap_last_axis, vmap_unrolled
from arraygfx.sdf._camera import RayGenerator
from arraygfx.sdf._derivatives.boundary import (
    ImageEdge,
    edge_contribution,
    find_edges,
    may_have_edge,
)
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
from arraygfx.sdf._scheduling.scheduler import TILE_SIDE, Scheduler, TileFunction, scheduler_for
from arraygfx.sdf._shading.caster import replay_chunk_size
from arraygfx.sdf._shading.integrator import PrimaryHit

# Edge detection reads this many samples on either side, so bands and windows overlap by as many.
HALO = 2

# The row and column where a grid of samples starts in an image; and the image's height and width.
Placement = Int[Array, "4"]
# The indices of neighbouring samples.
Pairs = Int[Array, "2 pairs"]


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
        tile = tile_tracer(scheduler, world, march_range, options, placement)
        return scheduler.map_tiles(tile, *grid, used)

    return staged(run, (placement, used, world, march_range), hits_spec(options, grid, world))


def tile_tracer(
    scheduler: Scheduler, world: World, march_range: MarchRange, options: Options, start: Array
) -> TileFunction:
    """Traces the tiles of a grid of samples. `start` begins with its first row and column."""

    def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> PrimaryHit:
        centers = pixel_corners(start[0], (corner[0], corner[1] + start[1]), size) + 0.5
        return trace_samples(scheduler, world, march_range, options, centers)

    return tile


def hits_spec(options: Options, grid: tuple[int, int], world: World) -> PrimaryHit:
    axes = (2,), (), (), (3,), (3,), (world.lighting.shadows,), (options.channels,)
    spec = PrimaryHit(*(array_spec(*grid, *axis) for axis in axes))
    return spec._replace(hit=array_spec(*grid, dtype=bool))


def image_jvp(options: Options, world: World, tangent: World, *known: Any) -> Pixels:
    """The samples' tangents. `known` is the march range, the primary hits and their placement."""
    terms = functools.partial(_image_terms, options)
    return sum_of_terms(terms, world, tangent, known, known[1].value)


def _image_terms(
    options: Options, scheduler: Scheduler, world: World, known: Any
) -> Iterator[DerivativeTerm]:
    march_range, primaries, (_, _, image_height, image_width) = known
    grid = height, width = primaries.hit.shape
    rows = flattened(primaries)
    x, y = rows.position.T
    is_inside = (x > 0) & (x < image_width) & (y > 0) & (y < image_height)
    yield interior_term(options, scheduler, world, march_range, rows, is_inside, grid)
    if options.output == "layers":  # an edge would shift every layer behind it by one slot
        return

    def edges(places: Indices) -> Chunk:
        pair, downwards = pair_at(places, *grid)
        find = functools.partial(find_edges, scheduler, world, march_range, options)
        return edge_chunk(pair, downwards, map_pairs(scheduler, find, rows, pair))

    wanted = edge_candidates(world.raygen, rows, is_inside, grid)
    size = edge_chunk_size(scheduler, height * width)
    yield DerivativeTerm(wanted, edges, boundary_contribution, size)


def map_pairs(scheduler: Scheduler, function: Any, rows: PrimaryHit, pair: Pairs) -> Any:
    """`function(a, b)` of the two samples of each pair, a tile at a time."""

    def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> Any:
        indices = (lax.dynamic_slice_in_dim(i, corner[1], size[1]) for i in pair)
        return function(*(gather_hits(rows, i) for i in indices))

    tiles = scheduler.map_tiles(tile, 1, pair.shape[1])
    return fusion_barrier(jax.tree.map(lambda x: jnp.moveaxis(x[0], 0, -1), tiles))


def edge_candidates(
    raygen: RayGenerator, rows: PrimaryHit, is_inside: Bool[Array, " samples"], grid: Any
) -> Bool[Array, " pairs"]:
    """Which pairs of neighbours, `in_bands`, may have an edge between them."""
    planes = fusion_barrier(jax.tree.map(lambda x: x.T, rows))
    has_edge = []
    for step, along in zip((1, grid[1]), rows.position.T, strict=True):
        is_next = jnp.roll(along, -step) == along + 1
        paired = is_inside & jnp.roll(is_inside, -step) & is_next
        has_edge.append(may_have_edge(raygen, planes, step, paired))
    return in_bands(jnp.concatenate(has_edge), *grid)


def flattened(hits: PrimaryHit) -> PrimaryHit:
    """A grid of hits as one list, in row-major order."""
    return jax.tree.map(lambda x: lax.collapse(x, 0, 2), hits)


def gather_hits(rows: PrimaryHit, indices: Indices) -> PrimaryHit:
    """Some hits with rays on the last axis, from all of them with rays on the first."""
    return fusion_barrier(jax.tree.map(lambda x: fusion_barrier(take(x, indices)).T, rows))


def interior_term(
    options: Options,
    scheduler: Scheduler,
    world: World,
    march_range: MarchRange,
    rows: PrimaryHit,
    is_inside: Bool[Array, " samples"],
    grid: tuple[int, int],
) -> DerivativeTerm:
    def hits(places: Indices) -> Chunk:
        indices = from_bands(places, 1, *grid)
        primary = gather_hits(rows, indices)

        def margin(position: Array, t: Array) -> Array:
            return march_range.hit_margin(world.raygen.ray(position)[0], t)

        margins = vmap_unrolled(margin, primary.position, primary.t)
        return Chunk(indices[None], primary.point[None], margins, primary)

    def interior(world: World, chunk: Chunk, selection: Selection | None) -> Array:
        return integrator.reshade(world, march_range, options, chunk.data, selection)[None]

    integrator, size = integrator_for(options), scheduler.chunk_for(len(is_inside))
    if not integrator.is_local:
        size = min(replay_chunk_size(scheduler.chunk, world, options), size)
    wanted = jnp.ones_like(rows.hit) if world.media or world.shows_sky else rows.hit
    wanted = in_bands(wanted & is_inside, *grid)
    return DerivativeTerm(wanted, hits, interior, size, integrator.is_local)


def edge_chunk(pair: Pairs, downwards: Bool[Array, " pairs"], edge: ImageEdge) -> Chunk:
    across = jnp.stack([~downwards, downwards]).astype(edge.ts.dtype)
    return Chunk(pair, edge.points, edge.width, (edge, across))


def boundary_contribution(world: World, chunk: Chunk, selection: Selection | None) -> Array:
    edge, across = chunk.data
    fields = field_at(world.shape, chunk.points, selection)
    return vmap_last_axis(functools.partial(edge_contribution, world), edge, fields, across)


def edge_chunk_size(scheduler: Scheduler, samples: int) -> int:
    return min(max(scheduler.chunk_for(samples) // 8, TILE_SIDE**2), samples)


def pair_at(places: Indices, height: int, width: int) -> tuple[Pairs, Bool[Array, " pairs"]]:
    """The samples of some pairs that are `in_bands`; and whether each is in a column, or a row."""
    indices = from_bands(places, 2, height, width)
    downwards = indices >= height * width
    first = jnp.where(downwards, indices - height * width, indices)
    return jnp.stack([first, first + jnp.where(downwards, width, 1)]), downwards


def in_bands(wanted: Array, height: int, width: int) -> Array:
    """Reorder the items column by column in bands of rows, so that a chunk meets few parts."""
    planes = wanted.reshape(-1, height, width)
    band = TILE_SIDE * len(planes)  # taller for edges, which are sparse
    padded = jnp.pad(planes, ((0, 0), (0, -height % band), (0, 0)))
    return padded.reshape(len(planes), -1, band, width).transpose(1, 3, 2, 0).ravel()


def from_bands(places: Indices, planes: int, height: int, width: int) -> Indices:
    """The indices that items had before `in_bands`. Samples make one plane, and pairs two."""
    band = TILE_SIDE * planes
    top, x, y, plane = jnp.unravel_index(places, (-(-height // band), width, band, planes))
    index = (plane * height + top * band + y) * width + x
    return fusion_barrier(index.astype("i4"))
