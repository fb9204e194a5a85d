"""The derivative of an image at its edges: outlines, creases, and the borders of shadows.

Where two neighbouring samples see different things, an edge runs between them. As it moves, they
gain the jump in colour times its speed (after Pidhorskyi et al. 2024).

Every kind of edge is a ray on which two sheets of the field vanish together: the two faces at a
crease, or the field just before and after a grazing ray's closest approach. If the field has slopes
s1 and s2 along the ray at those points, then s2 f(p1) - s1 f(p2) does not change as the points
slide along the ray. That is an implicit equation of the edge, and gives its speed.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._core.vectors import Scalar, Vector, differential, dot, length, unit
from arraygfx._jax.kernels import fusion_barrier
from arraygfx._jax.unroll import vmap_last_axis, vmap_unrolled
from arraygfx.sdf._camera import RayGenerator
from arraygfx.sdf._marching.implicit import implicit_distance
from arraygfx.sdf._marching.march import MarchRange, PerRay, Vectors
from arraygfx.sdf._pipeline import trace_samples
from arraygfx.sdf._scenes.world import Options, World
from arraygfx.sdf._scheduling.scheduler import Scheduler
from arraygfx.sdf._shading.caster import tree_where
from arraygfx.sdf._shading.integrator import PixelPosition, PrimaryHit
from arraygfx.sdf._shading.matte import offset_point
from arraygfx.sdf._shading.shadows import BEHIND
from arraygfx.sdf._shapes.shape import Shape, distance

# Samples are apart if their normals differ by this many radians, or their depths by so many pixels.
_MIN_CONTRAST = 0.1
# They must also stand out from their neighbours by this factor, up to a contrast that is plain.
_NEIGHBOR_FACTOR, _MAX_NEIGHBOR_ALLOWANCE = 1.25, 0.6
# An edge is found to 1/16 of a pixel. Across that, a smooth surface no longer looks like one.
_BISECTIONS = 4
# Probes for a closest approach: enough to go a few dozen pixels, and then halve a few times.
_PROBES, _PROBE_GROWTH = 12, 1.6


class ImageEdge(NamedTuple):
    """An edge's equation and jump. Its three points are the two on its ray, and the surface."""

    jumps: Float[Array, "2 channels *rays"]  # each sample's share of the jump across it
    source: Bool[Array, "sources *rays"]  # the one whose shadow this is, if any
    positions: Float[Array, "3 2 *rays"]
    ts: Float[Array, "3 *rays"]
    points: Float[Array, "3 3 *rays"]
    gradients: Float[Array, "3 3 *rays"]
    weights: Float[Array, "2 *rays"]
    width: Float[Array, "*rays"]  # of a sample there


def _pixel_width(raygen: RayGenerator, primary: PrimaryHit) -> Scalar:
    """How wide a sample is where it hits."""
    return length(point_at(raygen, primary.position + 0.5**0.5, primary.t) - primary.point)


def _shadow_differs(a: PrimaryHit, b: PrimaryHit) -> Bool[Array, " sources"]:
    both_face = (a.shadows != BEHIND) & (b.shadows != BEHIND)
    return both_face & ((a.shadows == jnp.inf) != (b.shadows == jnp.inf))


def _shape_contrast(raygen: RayGenerator, a: PrimaryHit, b: PrimaryHit) -> Scalar:
    normals = unit(a.gradient), unit(b.gradient)
    between = b.point - a.point
    # A chord of a smooth surface is square to the mean of its ends' normals.
    step = jnp.abs(dot(normals[0] + normals[1], between)) / _pixel_width(raygen, a)
    contrast = length(normals[0] - normals[1]) + jnp.minimum(step / 2, 2)
    return jnp.where(a.hit & b.hit, contrast, jnp.where(a.hit | b.hit, 8, 0))


def _contrast(raygen: RayGenerator, a: PrimaryHit, b: PrimaryHit) -> Scalar:
    return _shape_contrast(raygen, a, b) + _shadow_differs(a, b).any()


def may_have_edge(
    raygen: RayGenerator, primaries: PrimaryHit, step: int, paired: Array
) -> Bool[Array, " rays"]:
    """Whether an edge may run between each `paired` sample and the one `step` further on."""
    others = fusion_barrier(
        jax.tree.map(functools.partial(jnp.roll, shift=-step, axis=-1), primaries)
    )
    contrast = vmap_unrolled(functools.partial(_contrast, raygen), primaries, others)
    contrast = fusion_barrier(jnp.where(paired, contrast, jnp.inf))
    # A surface that only curves has much the same contrast in the pairs on either side.
    beside = jnp.minimum(jnp.roll(contrast, step), jnp.roll(contrast, -step))
    return paired & (
        contrast > _MIN_CONTRAST + jnp.minimum(_NEIGHBOR_FACTOR * beside, _MAX_NEIGHBOR_ALLOWANCE)
    )


def find_edges(
    scheduler: Scheduler,
    world: World,
    march_range: MarchRange,
    options: Options,
    a: PrimaryHit,
    b: PrimaryHit,
) -> ImageEdge:
    """The edge between each pair of samples. Its jumps are zero if there turns out to be none."""
    # A hit within the tolerance of an edge can take the normal of a face that is hidden there.
    raygen, march_range = world.raygen, march_range._replace(fineness=2.0 ** (_BISECTIONS + 1))

    def halve(_: Array, pair: tuple[PrimaryHit, PrimaryHit]) -> tuple[PrimaryHit, PrimaryHit]:
        a, b = pair
        middle = trace_samples(
            scheduler, world, march_range, options, (a.position + b.position) / 2
        )
        in_first = vmap_last_axis(
            lambda a, m, b: _contrast(raygen, a, m) > _contrast(raygen, m, b), a, middle, b
        )
        return tree_where(fusion_barrier(in_first), (a, middle), (middle, b))

    first, second = a.value, b.value
    a, b = lax.fori_loop(0, _BISECTIONS, halve, (a, b))
    # Each sample takes half of the jump between the two, less what shading already gives it on
    # its own side of the edge. Equal shares would bias a squared error where a rim is dark.
    middle = (first + second) / 2
    jumps = jnp.stack([a.value - middle, middle - b.value])
    kind = fusion_barrier(vmap_last_axis(functools.partial(_classify, world, march_range), a, b))
    stopped, passing = fusion_barrier(tree_where(kind.first_stops, (a, b), (b, a)))
    shape = scheduler.along(kind.origin, kind.direction, jnp.inf, kind.width)
    bracket, closest = _closest_approach(shape, kind.origin, kind.direction, kind.t, kind.width)
    return vmap_last_axis(_edge_equation, kind, jumps, stopped, passing, bracket, closest)


class _EdgeKind(NamedTuple):
    exists: Array
    is_crease: Array
    source: Array
    first_stops: Array  # whether it is the first sample's ray that is stopped
    # The other sample's ray, which passes; where the stopped one was; and a pixel's width there.
    origin: Array
    direction: Array
    t: Array
    width: Array
    # The stopped ray's direction and hit, and the passing one's hit.
    heading: Array
    hits: Array


def _classify(world: World, march_range: MarchRange, a: PrimaryHit, b: PrimaryHit) -> _EdgeKind:
    raygen = world.raygen
    of_shape = fusion_barrier(_shape_contrast(raygen, a, b) > _MIN_CONTRAST)
    differs = _shadow_differs(a, b) & ~of_shape
    source = differs & (jnp.cumsum(differs) == 1) if len(differs) > 1 else differs
    blocked_at = [sum(jnp.where(source, s.shadows, 0), jnp.zeros_like(s.t)) for s in (a, b)]
    first_stops = jnp.where(
        source.any(), blocked_at[0] < blocked_at[1], a.hit & (~b.hit | (a.t < b.t))
    )
    stopped, passing = fusion_barrier(tree_where(fusion_barrier(first_stops), (a, b), (b, a)))

    hits = jnp.stack([stopped.point, passing.point])
    between, width = hits[1] - hits[0], _pixel_width(raygen, stopped)
    # At a crease, each hit is on the same side of the other's tangent plane.
    sides = dot(unit(stopped.gradient), between), -dot(unit(passing.gradient), between)
    meet = (sides[0] * sides[1] > 0) | (length(between) < width / 2)
    is_crease = of_shape & passing.hit & meet & (length(between) < 8 * width)

    origin, direction = raygen.ray(passing.position)
    tolerance = march_range.limits(origin)[0].at(passing.t)
    start = offset_point(march_range, hits[1], passing.gradient, tolerance, passing.t)
    shadow_ray = start, _towards_light(world, source, start), jnp.minimum(*blocked_at)
    origin, direction, t = tree_where(source.any(), shadow_ray, (origin, direction, stopped.t))
    exists, heading = of_shape | source.any(), raygen.ray(stopped.position)[1]
    return _EdgeKind(
        exists, is_crease, source, first_stops, origin, direction, t, width, heading, hits
    )


def _towards_light(world: World, source: Bool[Array, " sources"], point: Vector) -> Vector:
    # Not `sum`, which XLA hands to a library when it is large. A native loop cannot call one.
    chosen = jnp.where(source[:, None], world.lighting.sources.towards(point), 0)
    return sum(chosen, jnp.zeros_like(point))


class _Probe(NamedTuple):
    t: Array
    value: Array
    gradient: Array


def _closest_approach(
    shape: Shape, origin: Vectors, direction: Vectors, t: PerRay, width: PerRay
) -> tuple[tuple[_Probe, _Probe], _Probe]:
    """Probes just before and after the field's minimum on each ray near `t`; and one at `t`."""

    def probe(origin: Vector, direction: Vector, t: Scalar) -> _Probe:
        field = functools.partial(distance, shape)
        return _Probe(t, *jax.value_and_grad(field)(origin + t * direction))

    def narrow(i: Array, state: Any) -> Any:
        before, after, at_t, stride = state
        ahead = jnp.minimum(before.t + stride, (before.t + after.t) / 2)
        where = jnp.where(i == 0, t - width, jnp.where(i == 1, t, ahead))
        new = fusion_barrier(vmap_unrolled(probe, origin, direction, where))
        rising = ((new.gradient * direction).sum(axis=0) > 0) | (
            new.value > before.value + width / 16
        )
        past = fusion_barrier(rising & (i > 0))
        return (
            *tree_where(past, (before, new), (new, after)),
            tree_where(i == 1, new, at_t),
            stride * _PROBE_GROWTH,
        )

    unknown = _Probe(jnp.full_like(t, jnp.inf), jnp.zeros_like(t), jnp.zeros_like(origin))
    *bracket, at_t, _ = lax.fori_loop(0, _PROBES, narrow, (unknown, unknown, unknown, width / 8))
    return (bracket[0], bracket[1]), at_t


def _edge_equation(
    kind: _EdgeKind,
    jumps: Array,
    stopped: PrimaryHit,
    passing: PrimaryHit,
    bracket: tuple[_Probe, _Probe],
    at_t: _Probe,
) -> ImageEdge:
    slopes = [dot(probe.gradient, kind.direction) for probe in bracket]
    found = fusion_barrier(
        (slopes[0] <= 0) & (slopes[1] > 0) & (jnp.abs(bracket[0].value) < kind.width)
    )
    # With no clear minimum, the surface beside the stopped ray's hit stands in.
    probes = tree_where(found, bracket, (at_t, at_t))
    grazing = (
        [passing.position] * 2,
        [probe.t for probe in probes],
        [kind.origin + probe.t * kind.direction for probe in probes],
        [probe.gradient for probe in probes],
        tree_where(found, slopes, [jnp.zeros_like(at_t.t), jnp.ones_like(at_t.t)]),
    )
    crease = (
        [stopped.position, passing.position],
        [stopped.t, passing.t],
        list(kind.hits),
        [stopped.gradient, passing.gradient],
        [dot(stopped.gradient, kind.heading), dot(passing.gradient, kind.direction)],
    )
    *on_ray, slopes = tree_where(kind.is_crease, crease, grazing)
    surface = passing.position, passing.t, kind.hits[1], passing.gradient
    positions, ts, points, gradients = (
        jnp.stack([*pair, last]) for pair, last in zip(on_ray, surface, strict=True)
    )
    weights = unit(jnp.stack([slopes[1], -slopes[0]]))
    jumps = jnp.where(kind.exists, jumps, 0)
    return ImageEdge(jumps, kind.source, positions, ts, points, gradients, weights, kind.width)


def edge_contribution(
    world: World, edge: ImageEdge, fields: Float[Array, "3"], across: PixelPosition
) -> Array:
    """Zero, with the derivative that each of an edge's two samples gains.

    `fields` is the field at its three points, and `across` leads from one sample to the other.
    """

    def equation(world: World, fields: Array, shift: PixelPosition) -> Scalar:
        rays = [world.raygen.ray(position + shift) for position in edge.positions]
        t = implicit_distance(edge.ts[2], *rays[2], fields[2], edge.gradients[2])
        surface = rays[2][0] + t * rays[2][1]
        shadow_ray = surface, _towards_light(world, edge.source, surface)
        rays = [tree_where(edge.source.any(), shadow_ray, ray) for ray in rays[:2]]
        points = jnp.stack([o + t * d for (o, d), t in zip(rays, edge.ts, strict=False)])
        return dot(edge.weights, fields[:2] + dot(edge.gradients[:2], points))

    still = jnp.zeros_like(across)
    normal = jax.grad(functools.partial(equation, *lax.stop_gradient((world, fields))))(still)
    # Its speed along `across`, weighted by the squared cosine: rows and columns then share an edge.
    squared = dot(normal, normal)
    rate = jnp.where(squared > 0, -dot(normal, across) / squared, 0)
    return edge.jumps * rate * differential(equation(world, fields, still))


def point_at(raygen: RayGenerator, position: PixelPosition, t: Scalar) -> Vector:
    origin, direction = raygen.ray(position)
    return origin + t * direction
