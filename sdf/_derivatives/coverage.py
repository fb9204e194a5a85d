"""The box filter at an edge: how much of a sample's square lies beyond it, and in what colour.

An edge crosses the line between two neighbouring samples. Taken as straight, it cuts each one's
square into two parts of known area. The sample becomes the mean of their colours.

1. `boundary.py` brackets the edge and writes its equation. A Newton step then locates it, so that
   its position is continuous, where bisection alone would move in steps.
2. `_Side` models the colour on each side, from rays that are already traced.
3. `_blend` weighs the parts. Rows take the steep edges, and columns the shallow ones.

Along a pair's line, x is 0 at its first sample and 1 at its second.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._core.vectors import Scalar, dot, unit
from arraygfx._jax.kernels import clamp, fast_max, fusion_barrier
from arraygfx._jax.unroll import vmap_last_axis, vmap_stage
from arraygfx.curves import smoothstep
from arraygfx.sdf._camera import RayGenerator
from arraygfx.sdf._derivatives.boundary import (
    ImageEdge,
    contrast_between,
    edge_equation,
    edge_normal,
    edge_residual,
    finer,
    has_speed,
    probe_edges,
    stronger_half,
    without_false_crease,
)
from arraygfx.sdf._marching.implicit import RIM_COSINE
from arraygfx.sdf._marching.march import MarchRange, PerRay
from arraygfx.sdf._pipeline import trace_samples
from arraygfx.sdf._scenes.world import Options, World
from arraygfx.sdf._scheduling.scheduler import Scheduler
from arraygfx.sdf._shading.caster import tree_where
from arraygfx.sdf._shading.integrator import PixelPosition, PrimaryHit

# Across a quarter of a pixel, an edge's equation is as good as linear.
_BISECTIONS = 2
# Rows hand an edge over to columns while its squared cosine to them is within this of a half.
_HANDOVER = 0.15
# More contrast than this within a pixel is another edge, and not the curve of one surface.
_MAX_SMOOTH_CONTRAST = 0.7
# Over less than this, a step in a texture would pass for a very steep slope.
_MIN_GAP = 0.2
# Shading changes infinitely fast where a cosine is zero, so none is taken as less than this.
_MIN_COSINE = 0.01

Pair = tuple[PrimaryHit, PrimaryHit]


class Coverage(NamedTuple):
    """What an edge does to its two samples."""

    changes: Float[Array, "2 channels rays"]  # to their values
    areas: Float[Array, "2 rays"]  # the share of each one's square that takes the other's colour
    # The parts of the pair that hold another edge, as `cover_edges` takes them; or 0.
    parts: Float[Array, "2 rays"]
    edge: ImageEdge  # with the jumps that make `edge_contribution` the derivative of `changes`


def cover_edges(
    scheduler: Scheduler,
    world: World,
    march_range: MarchRange,
    options: Options,
    samples: Pair,
    outer: Pair,
    part: PerRay,
) -> Coverage:
    """The coverage of the strongest edge between two `samples`, whose neighbours are `outer`.

    Where `part` is not 0, the search is only up to x = `part`, or only from x = `-part`.
    """
    start, across = samples[0].position, fusion_barrier(samples[1].position - samples[0].position)
    limits, ends = _bracket(scheduler, world, march_range, options, samples, part)
    kind, stopped, passing, probes, at_t = probe_edges(
        scheduler, world, march_range, *ends, stops_at_hit=True
    )
    kind = vmap_last_axis(without_false_crease, kind, passing, probes)
    probed = kind, stopped, passing, probes, at_t
    edge = fusion_barrier(vmap_last_axis(edge_equation, jnp.ones_like(part), *probed))
    residual = vmap_stage(functools.partial(edge_residual, march_range), edge.weights, *probed)
    normal = vmap_stage(functools.partial(edge_normal, world), edge)
    crossing = vmap_stage(_crossing, start, across, residual, normal, edge, *ends)

    # The two sides go end to end, so that their code is compiled once.
    pairs = limits, ends, outer, (start, start), (across, across), (part, -part)
    both = fusion_barrier([jax.tree.map(lambda *x: jnp.concatenate(x, -1), *x) for x in pairs])
    found = vmap_stage(functools.partial(_side, world.raygen), *both)
    sides = [jax.tree.map(lambda x, i=i: jnp.split(x, 2, -1)[i], found) for i in (0, 1)]
    changes, areas, jumps = vmap_stage(_blend, crossing, normal, across, edge, *sides)
    parts = jnp.stack([sides[0].other_edge, -sides[1].other_edge])
    return Coverage(
        changes, jnp.where(part[None] == 0, areas, 0), parts, edge._replace(jumps=jumps)
    )


def _bracket(
    scheduler: Scheduler,
    world: World,
    march_range: MarchRange,
    options: Options,
    samples: Pair,
    part: PerRay,
) -> tuple[Pair, Pair]:
    """The ends of each part of a pair; and two rays within it, close on either side of an edge."""

    def step(turn: Array, pairs: tuple[Pair, Pair]) -> tuple[Pair, Pair]:
        limits, (a, b) = pairs
        x = jnp.where(turn == 0, jnp.abs(part), 0.5)
        position = fusion_barrier(a.position + x[None] * (b.position - a.position))
        middle = trace_samples(scheduler, world, finer(march_range), options, position)
        in_first = vmap_stage(functools.partial(stronger_half, world.raygen), a, middle, b)
        moves = fusion_barrier(
            [jnp.where(turn == 0, *x) for x in ((part < 0, ~in_first), (part > 0, in_first))]
        )
        ends = tree_where(moves[0], middle, a), tree_where(moves[1], middle, b)
        return tree_where(turn == 0, ends, limits), ends

    # Turn 0 traces the inner end of each part, if there are any.
    first = jnp.where((part != 0).any(), 0, 1)
    return lax.fori_loop(first, _BISECTIONS + 1, step, (samples, samples))


def _crossing(
    start: PixelPosition,
    across: PixelPosition,
    residual: Scalar,
    normal: PixelPosition,
    edge: ImageEdge,
    a: PrimaryHit,
    b: PrimaryHit,
) -> Scalar:
    """The x where the edge's equation is zero, by a Newton step that stays between `a` and `b`."""
    x, low, high = (dot(p - start, across) for p in (edge.positions[2], a.position, b.position))
    slope = dot(normal, across)
    return clamp(x - jnp.where(slope != 0, residual / slope, 0), low, high)


class _Side(NamedTuple):
    """The colour on one side of an edge, fitted to a sample and one other ray.

    It is linear in the cosine between ray and normal, whose square is linear in x. So it is linear
    on a plane, and follows the square root that shading has towards a smooth silhouette.
    """

    x: Scalar  # of the sample
    value: Float[Array, " channels"]
    slope: Float[Array, " channels"]  # at the sample
    cosine: Scalar
    growth: Scalar  # of the cosine's square, for a unit of x
    other_edge: Scalar  # if there is one between the sample and this edge, the x where it ends

    def at(self, x: Scalar, moved: Scalar) -> Float[Array, " channels"]:
        """The colour at `x` once the edge has `moved`, less the interior term of the sample."""
        reach = x - moved - self.x
        cosine = jnp.sqrt(fast_max(self.cosine**2 + self.growth * reach, _MIN_COSINE**2))
        interior = -moved * self.cosine / fast_max(self.cosine, RIM_COSINE)
        return self.value + self.slope * (
            2 * reach * self.cosine / (self.cosine + cosine) - interior
        )


def _side(
    raygen: RayGenerator,
    sample: PrimaryHit,
    end: PrimaryHit,
    outer: PrimaryHit,
    start: PixelPosition,
    across: PixelPosition,
    part: Scalar,
) -> _Side:
    """One side, from its `sample` and the bracket's `end`; or `outer`, if those two are close."""

    def cosine(ray: PrimaryHit) -> Scalar:
        facing = jnp.abs(dot(unit(ray.gradient), raygen.ray(ray.position)[1]))
        return jnp.where(ray.hit, fast_max(facing, _MIN_COSINE), 1)

    x, x_end = (dot(ray.position - start, across) for ray in (sample, end))
    has_end = fusion_barrier(jnp.abs(x_end - x) > _MIN_GAP)
    other = fusion_barrier(tree_where(has_end, end, outer))
    is_smooth = fusion_barrier(contrast_between(raygen, sample, other) < _MAX_SMOOTH_CONTRAST)
    near, far = fusion_barrier((cosine(sample), cosine(other)))
    gap = dot(other.position - sample.position, across)
    rate = fusion_barrier(jnp.where(is_smooth & (part >= 0), (near + far) / gap, 0))
    # Another edge gets its own search. A third is taken to lie with the second.
    is_split = fusion_barrier(has_end & ~is_smooth & (part == 0))
    value = jnp.where(is_split, end.value, sample.value)
    slope = rate / (2 * near) * (other.value - sample.value)
    return _Side(x, value, slope, near, rate * (far - near), jnp.where(is_split, x_end, 0))


def _cut_area(depth: Scalar, lean: Scalar) -> Scalar:
    """The area of a unit square beyond a line that is `depth` inside one side, at its middle.

    Over the side's length, that depth changes by `lean`.
    """
    corner = fast_max(depth + lean / 2, 0)
    return jnp.where(corner < lean, corner**2 / (2 * lean), depth)


def _blend(
    crossing: Scalar,
    normal: PixelPosition,
    across: PixelPosition,
    edge: ImageEdge,
    a: _Side,
    b: _Side,
) -> tuple[Array, Array, Array]:
    """The changes, areas and jumps of a `Coverage`."""
    exists = edge.jumps * has_speed(edge, normal)
    squared = fusion_barrier(dot(unit(normal), across) ** 2)
    share = fusion_barrier(exists * smoothstep(0.5 + (squared - 0.5) / (2 * _HANDOVER)))
    squared = fast_max(squared, 0.5 - _HANDOVER)
    lean = fusion_barrier(jnp.sqrt(fast_max(1 / squared - 1, 1e-6)))

    def blended(moved: Scalar) -> tuple[Array, Array]:
        depth = 0.5 - crossing - moved
        first, second = fusion_barrier((_cut_area(depth, lean), _cut_area(-depth, lean)))
        # Each part takes the colour at its middle.
        changes = (
            (1 - first) * a.at(-first / 2, moved) + first * b.at((1 - first) / 2, moved) - a.value,
            (1 - second) * b.at(1 + second / 2, moved)
            + second * a.at((1 + second) / 2, moved)
            - b.value,
        )
        return share * jnp.stack(changes), share * jnp.stack([first, second])

    (changes, areas), (rates, _) = jax.jvp(blended, (jnp.zeros(()),), (jnp.ones(()),))
    return changes, areas, rates / squared  # `edge_contribution` multiplies by that
