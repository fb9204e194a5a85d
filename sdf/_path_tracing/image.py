"""A path-traced image as a differentiable function: the mean of each pixel's paths.

Its derivative traces the paths again from their seeds, so the forward pass stores nothing. That
gives the interior term. `edges.py` adds the boundary term of what the camera sees directly.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Float

from arraygfx._jax.kernels import add, fusion_barrier, take
from arraygfx._jax.loops import ZERO, State
from arraygfx._jax.staging import array_spec, staged, staged_linear
from arraygfx.sdf._path_tracing.batches import Batch, Layout, batch_capacity
from arraygfx.sdf._path_tracing.edges import boundary_term
from arraygfx.sdf._path_tracing.integrator import CHANNELS
from arraygfx.sdf._path_tracing.replay import Replayed, replay_capacity
from arraygfx.sdf._path_tracing.stage import Stage
from arraygfx.sdf._path_tracing.wavefront import Results, traced
from arraygfx.sdf._scenes.world import Options
from arraygfx.sdf._shapes.paint import Paint

Means = Float[Array, "rows width channels"]


class Band(NamedTuple):
    """Some rows of an image."""

    width: int
    rows: int
    paths: int
    options: Options

    def layout(self, capacity: int) -> Layout:
        return Layout.of(self.width * self.rows, self.paths, capacity)

    def fold(self, layout: Layout, top: Array, seed: Array, step: Any, state: State) -> State:
        """`state = step(state, run, batch)` for each batch, and its run of pixels."""

        def one(i: Array, state: State) -> State:
            return step(state, i % layout.runs, layout.batch(i, seed, self.width, top * self.width))

        return lax.fori_loop(ZERO, ZERO + layout.batches, one, state)

    def means(
        self, layout: Layout, top: Array, seed: Array, results: Callable[[Batch], Results]
    ) -> Means:
        def step(sums: Array, run: Array, batch: Batch) -> Array:
            each_path = results(batch).reshape(layout.per_pass, *sums.shape[1:])
            return add(sums, run, fusion_barrier(each_path.sum(0)))

        blank = jnp.zeros((layout.runs, layout.pixels, CHANNELS + 1))
        sums = lax.collapse(self.fold(layout, top, seed, step, blank), 0, 2)
        return sums[: self.width * self.rows].reshape(self.rows, self.width, -1) / self.paths


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def band_means(band: Band, top: Array, stage: Stage, seed: Array, gradient_seed: Array) -> Means:
    """The mean channels of each pixel, in a band that starts at row `top`."""

    def run(on_cpu: bool, inputs: tuple[Array, Stage, Array]) -> Means:
        top, stage, seed = inputs
        layout = band.layout(batch_capacity(on_cpu))
        results = functools.partial(traced, band.options, layout.capacity, stage)
        return band.means(layout, top, seed, results)

    return staged(run, (top, stage, seed), array_spec(band.rows, band.width, CHANNELS + 1))


@functools.partial(band_means.defjvp, symbolic_zeros=True)
def _band_jvp(band: Band, primals: Any, tangents: Any) -> tuple[Means, Means]:
    """Only the leaves that vary are differentiated, so a fit of colours pays nothing for edges."""
    top, stage, _, seed = primals
    varies = jax.tree.map(lambda x: not isinstance(x, SymbolicZero), tangents[1])
    (varying, fixed), tangent = eqx.partition(stage, varies), eqx.filter(tangents[1], varies)
    has_edges, bends_rays = _what_moves(varies)

    def replayed(on_cpu: bool, varying: Stage, fixed: Stage) -> tuple[Layout, Replayed]:
        layout = band.layout(replay_capacity(on_cpu))
        moves = has_edges or bends_rays
        return layout, Replayed(on_cpu, band.options, layout.capacity, varying, fixed, moves)

    def jvp(on_cpu: bool, inputs: Any, tangent: Stage) -> Means:
        top, seed, *stages = inputs
        layout, replay = replayed(on_cpu, *stages)
        return band.means(layout, top, seed, lambda batch: replay.jvp(batch, tangent))

    def vjp(on_cpu: bool, inputs: Any, cotangents: Means) -> Stage:
        top, seed, *stages = inputs
        layout, replay = replayed(on_cpu, *stages)
        listed = lax.collapse(cotangents, 0, 2) / band.paths
        spare = layout.runs * layout.pixels - len(listed)
        runs = jnp.pad(listed, ((0, spare), (0, 0))).reshape(layout.runs, layout.pixels, -1)

        def step(total: Stage, run: Array, batch: Batch) -> Stage:
            return replay.vjp(batch, jnp.tile(take(runs, run), (layout.per_pass, 1)), total)

        return band.fold(layout, top, seed, step, jax.tree.map(jnp.zeros_like, replay.varying))

    means = band_means(band, *primals)
    change = staged_linear(jvp, vjp, (top, seed, varying, fixed), tangent, means)
    if has_edges:

        def edges(varying: Stage) -> Means:
            return boundary_term(*band, top, eqx.combine(varying, fixed), seed)

        change += jax.jvp(edges, (varying,), (tangent,))[1]
    return means, change


def _what_moves(varies: Stage) -> tuple[bool, bool]:
    """Whether the shape or the camera varies; and whether a material that bends rays does."""

    def flags(tree: Any) -> tuple[list[bool], list[bool]]:
        geometry: list[bool] = []
        bending: list[bool] = []
        for node in jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, Paint)):
            if not isinstance(node, Paint):
                geometry.append(node)
                continue
            inner = flags(node.shape)
            terms = [getattr(node.color, name, None) for name in ("ior", "bump", "bump_height")]
            geometry, bending = geometry + inner[0], bending + inner[1] + jax.tree.leaves(terms)
        return geometry, bending

    geometry, bending = flags((varies.world.shape, varies.world.raygen, varies.lens))
    return any(geometry), any(bending)
