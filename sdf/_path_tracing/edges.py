"""The boundary term of a path-traced image, for the edges that the camera sees directly.

`_derivatives/boundary.py` finds each edge and its speed from a grid of hits. The jump across it is
measured with paths of its own, and goes to the pixel that the edge is in. The grid is drawn several
times, each with another offset, and through another point of the lens.
"""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._core.nodes import replace_unchecked
from arraygfx._core.vectors import dot
from arraygfx._jax.kernels import fusion_barrier
from arraygfx._jax.loops import ZERO, Indices, iota
from arraygfx._jax.unroll import vmap_last_axis
from arraygfx.sdf._camera import RayGenerator
from arraygfx.sdf._derivatives.boundary import bisected, edge_equation, probe_edges
from arraygfx.sdf._derivatives.image import (
    boundary_contribution,
    edge_candidates,
    edge_chunk,
    edge_chunk_size,
    flattened,
    map_pairs,
    pair_at,
    primary_hits,
)
from arraygfx.sdf._derivatives.terms import Chunk, DerivativeTerm, sum_of_terms
from arraygfx.sdf._lights.lighting import Lighting
from arraygfx.sdf._path_tracing.batches import Batch
from arraygfx.sdf._path_tracing.directions import in_disc
from arraygfx.sdf._path_tracing.integrator import CHANNELS
from arraygfx.sdf._path_tracing.sampler import mixed, reversed_bits, sobol_pair
from arraygfx.sdf._path_tracing.stage import Stage
from arraygfx.sdf._path_tracing.wavefront import traced
from arraygfx.sdf._scenes.world import Options, World
from arraygfx.sdf._scheduling.scheduler import Scheduler
from arraygfx.sdf._shading.integrator import PrimaryHit
from arraygfx.sdf._table.table import Table

# The most grids, and the most paths on each side of an edge in one. They share a pixel's `paths`.
_MAX_GRIDS, _MAX_PATHS = 8, 32
# A grid has one more sample at each border, so that it spans the band at any offset.
_BORDER = 1


def boundary_term(
    width: int, rows: int, paths: int, options: Options, top: Array, stage: Stage, seed: Array
) -> Float[Array, "rows width channels"]:
    """Zero in value. Its derivative is what each pixel of a band gains as edges move."""
    grids, shape = min(paths, _MAX_GRIDS), stage.world.shape
    shape = replace_unchecked(shape, parts=None) if isinstance(shape, Table) else shape
    settings = width, rows, min(paths // grids, _MAX_PATHS), options

    def add_grid(total: Array, i: Array) -> tuple[Array, None]:
        index = reversed_bits(i.astype(jnp.uint32))
        offset, on_lens = (sobol_pair(index, mixed(mixed(seed, -1), pair)) for pair in range(2))
        raygen = stage.world.raygen
        raygen = raygen if stage.lens is None else stage.lens.pinhole(raygen, in_disc(on_lens))
        shift = offset - 0.5 - _BORDER
        corner = jnp.append(shift.at[1].add(top), 1)
        raygen = RayGenerator(*(m.at[:, 2].set(dot(m, corner[None])) for m in raygen))
        unlit = World(shape, raygen, Lighting.of(()), (), None, None, None)
        lit = stage._replace(world=stage.world._replace(raygen=raygen), lens=None)
        known = lax.stop_gradient((lit, shift, mixed(mixed(seed, -2 - i), top)))
        return total + _one_grid(settings, unlit, known), None

    return lax.scan(add_grid, jnp.zeros((rows, width, CHANNELS + 1)), iota(grids))[0] / grids


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _one_grid(settings: Any, world: World, known: Any) -> Array:
    return jnp.zeros((settings[1], settings[0], CHANNELS + 1))


@_one_grid.defjvp
def _one_grid_jvp(settings: Any, primals: Any, tangents: Any) -> tuple[Array, Array]:
    (width, rows, _, options), (world, known) = settings, primals
    grid, corner = (rows + 2 * _BORDER, width + 2 * _BORDER), jnp.zeros(4, jnp.int32)
    hits = primary_hits(_matte(options), grid, world, known[0].march_range, corner)
    zeros, terms = _one_grid(settings, *primals), functools.partial(_terms, *settings)
    return zeros, sum_of_terms(terms, world, tangents[0], (hits, *known), zeros)


def _matte(options: Options) -> Options:
    return options._replace(terms=frozenset({"color"}), is_matte=True)


def _terms(
    width: int, height: int, paths: int, options: Options, scheduler: Scheduler, *inputs: Any
) -> Iterator[DerivativeTerm]:
    world, (hits, stage, shift, seed) = inputs
    grid, rows, march_range = hits.hit.shape, flattened(hits), stage.march_range

    def located(a: PrimaryHit, b: PrimaryHit) -> Any:
        a, b = bisected(scheduler, world, march_range, _matte(options), a, b)
        probes = probe_edges(scheduler, world, march_range, a, b)
        whole_jump = jnp.zeros((2, 1, len(a.t))).at[0].set(1)
        return vmap_last_axis(edge_equation, whole_jump, *probes), a.position, b.position

    def edges(places: Indices) -> Chunk:
        pair, downwards = pair_at(places, *grid)
        edge, a, b = map_pairs(scheduler, located, rows, pair)
        # A little further apart, so that a path is sure to start on its own side.
        sides = jnp.concatenate([a + (a - b) / 2, b + (b - a) / 2], axis=1).T
        sizes = ZERO + 1, ZERO, ZERO + len(sides), ZERO, ZERO + len(sides) * paths
        batch = Batch(mixed(seed, places[0]), *sizes, sides)
        values = traced(options, len(sides) * paths, stage, batch).reshape(
            paths, 2, len(places), -1
        )
        first, second = fusion_barrier(values.mean(0))
        x, y = jnp.floor((a + b) / 2 + shift[:, None]).astype(jnp.int32)
        is_inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        pixel = jnp.where(is_inside, y * width + x, width * height)
        edge = edge._replace(jumps=edge.jumps[:1] * (first - second).T[None])
        return edge_chunk(pixel[None], downwards, edge)

    wanted = edge_candidates(world.raygen, rows, jnp.ones_like(rows.hit), grid)
    size = edge_chunk_size(scheduler, grid[0] * grid[1])
    yield DerivativeTerm(wanted, edges, boundary_contribution, size)
