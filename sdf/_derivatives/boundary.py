"""The boundary term of an image's derivative: silhouettes, creases and the borders of shadows.

A pixel is an integral over its area. When an edge moves across it, it changes by the jump in colour
times the edge's speed, which no single ray's derivative sees (after Pidhorskyi et al. 2024).

1. `may_have_edge` picks the pairs of neighbouring samples that see different things.
2. `find_edges` bisects each pair, measures the jump, and writes an implicit equation of the edge.
3. `edge_contribution` differentiates that equation for the speed, and multiplies by the jump.

`coverage.py` uses the same equation to antialias the edge.

Every edge is a ray on which the field f vanishes at two points p1 and p2: on the two faces at a
crease, or just before and after a grazing ray's closest approach. If f has slopes s1 and s2 along
the ray there, then E = s2 f(p1) - s1 f(p2) does not change as the points slide along the ray.
So E = 0 defines the edge, and it moves through the image at -dE / |gradient of E in the image|.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._core.vectors import Scalar, Vector, differential, dot, length, unit
from arraygfx._jax.kernels import fusion_barrier
from arraygfx._jax.unroll import vmap_last_axis, vmap_stage, vmap_unrolled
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

# Samples may straddle an edge if their normals differ by this many radians, or depths by pixels.
_MIN_CONTRAST = 0.1
# Their contrast must also exceed that of neighbouring pairs times this factor, up to this cap.
_NEIGHBOR_FACTOR, _MAX_NEIGHBOR_ALLOWANCE = 1.25, 0.6
# An edge is located to 1/16 of a pixel. Across so little, a smooth surface has no contrast.
_BISECTIONS = 4
# The search for a closest approach: enough probes to go a few dozen pixels, and then to bisect.
_PROBES, _PROBE_GROWTH = 12, 1.6
# An equation that changes less than this across a pixel, relative to the field, gives a wild speed.
# That happens where a surface seems to shadow itself along its own tangent.
_MIN_RISE = 0.02


class ImageEdge(NamedTuple):
    """An edge's jump and equation. Its three points are p1, p2 and the surface that is seen."""

    jumps: Float[Array, "2 channels *rays"]  # each sample's share of the jump across it
    source: Bool[Array, "sources *rays"]  # one-hot: the light whose shadow this is, if any
    positions: Float[Array, "3 2 *rays"]
    ts: Float[Array, "3 *rays"]
    points: Float[Array, "3 3 *rays"]
    gradients: Float[Array, "3 3 *rays"]
    weights: Float[Array, "2 *rays"]  # (s2, -s1), normalised
    width: Float[Array, "*rays"]  # of a sample there, in world units


def pixel_width(raygen: RayGenerator, primary: PrimaryHit) -> Scalar:
    """How wide a sample is where it hits."""
    origin, direction = raygen.ray(primary.position + 0.5**0.5)
    return length(origin + primary.t * direction - primary.point)


def _shadow_differs(a: PrimaryHit, b: PrimaryHit) -> Bool[Array, " sources"]:
    both_face = (a.shadows != BEHIND) & (b.shadows != BEHIND)
    return both_face & ((a.shadows == jnp.inf) != (b.shadows == jnp.inf))


def _shape_contrast(raygen: RayGenerator, a: PrimaryHit, b: PrimaryHit) -> Scalar:
    normals = unit(a.gradient), unit(b.gradient)
    return surface_contrast((a.hit, b.hit), normals, b.point - a.point, pixel_width(raygen, a))


def surface_contrast(
    hits: tuple[Array, Array], normals: tuple[Vector, Vector], between: Vector, width: Scalar
) -> Scalar:
    """How much two samples differ in hit, normal and depth."""
    # A chord of a smooth surface is perpendicular to the mean of its ends' normals.
    step = jnp.abs(dot(normals[0] + normals[1], between)) / width
    contrast = length(normals[0] - normals[1]) + jnp.minimum(step / 2, 2)
    return jnp.where(hits[0] & hits[1], contrast, jnp.where(hits[0] | hits[1], 8, 0))


def contrast_between(raygen: RayGenerator, a: PrimaryHit, b: PrimaryHit) -> Scalar:
    return _shape_contrast(raygen, a, b) + _shadow_differs(a, b).any()


def may_have_edge(
    raygen: RayGenerator, primaries: PrimaryHit, step: int, paired: Array
) -> Bool[Array, " rays"]:
    """Whether an edge may run between each `paired` sample and the one `step` further on."""
    others = fusion_barrier(jax.tree.map(lambda x: jnp.roll(x, -step, axis=-1), primaries))
    contrast = vmap_unrolled(functools.partial(contrast_between, raygen), primaries, others)
    contrast = fusion_barrier(jnp.where(paired, contrast, jnp.inf))
    # A surface that only curves has much the same contrast in the pairs on either side.
    neighbors = jnp.minimum(jnp.roll(contrast, step), jnp.roll(contrast, -step))
    return paired & stands_out(contrast, neighbors)


def stands_out(contrast: Array, neighbors: Array) -> Array:
    """Whether a pair's contrast suggests an edge, given the lesser of its two neighbours'."""
    allowance = jnp.minimum(_NEIGHBOR_FACTOR * neighbors, _MAX_NEIGHBOR_ALLOWANCE)
    return contrast > _MIN_CONTRAST + allowance


def find_edges(
    scheduler: Scheduler,
    world: World,
    march_range: MarchRange,
    options: Options,
    a: PrimaryHit,
    b: PrimaryHit,
) -> ImageEdge:
    """The edge between each pair of samples. Its jumps are zero if there turns out to be none."""
    middle = (a.value + b.value) / 2
    a, b = bisected(scheduler, world, march_range, options, a, b)
    # Each sample takes half of the jump between the two, less what the interior term already gives
    # it on its own side. Equal shares would bias a squared error where a rim is dark.
    jumps = jnp.stack([a.value - middle, middle - b.value])
    return vmap_last_axis(edge_equation, jumps, *probe_edges(scheduler, world, march_range, a, b))


def bisected(
    scheduler: Scheduler,
    world: World,
    march_range: MarchRange,
    options: Options,
    a: PrimaryHit,
    b: PrimaryHit,
) -> tuple[PrimaryHit, PrimaryHit]:
    """Samples just either side of the edge between each pair."""
    raygen, fine_range = world.raygen, finer(march_range)

    def bisect(_: Array, pair: tuple[PrimaryHit, PrimaryHit]) -> tuple[PrimaryHit, PrimaryHit]:
        a, b = pair
        position = (a.position + b.position) / 2
        middle = trace_samples(scheduler, world, fine_range, options, position)
        in_first = vmap_last_axis(functools.partial(stronger_half, raygen), a, middle, b)
        return tree_where(fusion_barrier(in_first), (a, middle), (middle, b))

    return lax.fori_loop(0, _BISECTIONS, bisect, (a, b))


def finer(march_range: MarchRange) -> MarchRange:
    """A hit within the tolerance of an edge can take the normal of a face that is hidden there."""
    return march_range._replace(fineness=2.0 ** (_BISECTIONS + 1))


def stronger_half(
    raygen: RayGenerator, a: PrimaryHit, middle: PrimaryHit, b: PrimaryHit
) -> Bool[Array, ""]:
    """Whether the half from `a` to `middle` has more contrast than the other."""
    return contrast_between(raygen, a, middle) > contrast_between(raygen, middle, b)


def probe_edges(
    scheduler: Scheduler,
    world: World,
    march_range: MarchRange,
    a: PrimaryHit,
    b: PrimaryHit,
    stops_at_hit: bool = False,
) -> tuple[Any, ...]:
    """What `edge_equation` needs to know of each bracketed edge.

    If it `stops_at_hit`, the search along a passing ray stays in front of what that ray hits.
    """
    classify = functools.partial(_classify, world, finer(march_range))
    kind = fusion_barrier(vmap_last_axis(classify, a, b))
    stopped, passing = fusion_barrier(tree_where(kind.first_stops, (a, b), (b, a)))
    shape = scheduler.along(kind.origin, kind.direction, jnp.inf, kind.width)
    end: Any = jnp.inf
    if stops_at_hit:
        end = jnp.where(passing.hit & ~kind.source.any(axis=0), passing.t, end)
    bracket, at_t = _closest_approach(shape, kind.origin, kind.direction, kind.t, kind.width, end)
    return kind, stopped, passing, bracket, at_t


class _EdgeKind(NamedTuple):
    """At an edge, one sample's ray is stopped by a surface, and the other's passes that surface."""

    exists: Array
    is_crease: Array
    source: Array
    first_stops: Array  # whether it is the first sample's ray that is stopped
    # The passing ray, which is a shadow ray for a shadow; where the other stopped; a pixel's width.
    origin: Array
    direction: Array
    t: Array
    width: Array
    # The stopped ray's direction and hit, and the passing one's hit.
    heading: Array
    hits: Array


def _classify(world: World, march_range: MarchRange, a: PrimaryHit, b: PrimaryHit) -> _EdgeKind:
    raygen = world.raygen
    is_geometric = fusion_barrier(_shape_contrast(raygen, a, b) > _MIN_CONTRAST)
    differs = _shadow_differs(a, b) & ~is_geometric
    source = differs & (jnp.cumsum(differs) == 1) if len(differs) > 1 else differs
    blocked_at = [sum(jnp.where(source, s.shadows, 0), jnp.zeros_like(s.t)) for s in (a, b)]
    first_stops = jnp.where(
        source.any(), blocked_at[0] < blocked_at[1], a.hit & (~b.hit | (a.t < b.t))
    )
    stopped, passing = fusion_barrier(tree_where(fusion_barrier(first_stops), (a, b), (b, a)))

    hits = jnp.stack([stopped.point, passing.point])
    between, width = hits[1] - hits[0], pixel_width(raygen, stopped)
    # At a crease, each hit is on the same side of the other's tangent plane.
    heights = dot(unit(stopped.gradient), between), -dot(unit(passing.gradient), between)
    faces_meet = (heights[0] * heights[1] > 0) | (length(between) < width / 2)
    is_crease = is_geometric & passing.hit & faces_meet & (length(between) < 8 * width)

    origin, direction = raygen.ray(passing.position)
    tolerance = march_range.limits(origin)[0].at(passing.t)
    start = offset_point(march_range, hits[1], passing.gradient, tolerance, passing.t)
    shadow_ray = start, _towards_light(world, source, start), jnp.minimum(*blocked_at)
    origin, direction, t = tree_where(source.any(), shadow_ray, (origin, direction, stopped.t))
    exists, heading = is_geometric | source.any(), raygen.ray(stopped.position)[1]
    passing_ray = origin, direction, t, width
    return _EdgeKind(exists, is_crease, source, first_stops, *passing_ray, heading, hits)


def _towards_light(world: World, source: Bool[Array, " sources"], point: Vector) -> Vector:
    # Not `jnp.sum`: XLA hands a large one to a library, which a CPU kernel cannot call.
    chosen = jnp.where(source[:, None], world.lighting.sources.towards(point), 0)
    return sum(chosen, jnp.zeros_like(point))


class _Probe(NamedTuple):
    t: Array
    value: Array
    gradient: Array


def _closest_approach(
    shape: Shape, origin: Vectors, direction: Vectors, t: PerRay, width: PerRay, end: Any
) -> tuple[tuple[_Probe, _Probe], _Probe]:
    """Probes just before and after the field's minimum near `t`, up to `end`; and one at `t`."""

    def probe(origin: Vector, direction: Vector, t: Scalar) -> _Probe:
        field = functools.partial(distance, shape)
        return _Probe(t, *jax.value_and_grad(field)(origin + t * direction))

    def narrow(i: Array, state: Any) -> Any:
        before, after, at_t, stride = state
        ahead = jnp.minimum(before.t + stride, (before.t + after.t) / 2)
        where = jnp.where(i == 0, t - width, jnp.where(i == 1, t, ahead))
        new = vmap_stage(probe, origin, direction, where)
        slope = (new.gradient * direction).sum(axis=0)
        is_rising = (slope > 0) | (new.value > before.value + width / 16)
        before, after = tree_where(fusion_barrier(is_rising & (i > 0)), (before, new), (new, after))
        return before, after, tree_where(i == 1, new, at_t), stride * _PROBE_GROWTH

    unknown = _Probe(jnp.full_like(t, end), jnp.zeros_like(t), jnp.zeros_like(origin))
    *bracket, at_t, _ = lax.fori_loop(0, _PROBES, narrow, (unknown, unknown, unknown, width / 8))
    return (bracket[0], bracket[1]), at_t


def _minimum_between(kind: _EdgeKind, bracket: tuple[_Probe, _Probe]) -> tuple[Array, list[Array]]:
    """Whether the field has a minimum near zero between the probes; and its slopes at them."""
    slopes = [dot(probe.gradient, kind.direction) for probe in bracket]
    exists = (slopes[0] <= 0) & (slopes[1] > 0) & (jnp.abs(bracket[0].value) < kind.width)
    return fusion_barrier(exists), slopes


def without_false_crease(
    kind: _EdgeKind, passing: PrimaryHit, bracket: tuple[_Probe, _Probe]
) -> _EdgeKind:
    """In a wide bracket, a rim just before a wall looks like a crease, though a ray clears it."""
    clears = _minimum_between(kind, bracket)[0] & (bracket[1].t < passing.t)
    return kind._replace(is_crease=kind.is_crease & ~clears)


def edge_equation(
    jumps: Array,
    kind: _EdgeKind,
    stopped: PrimaryHit,
    passing: PrimaryHit,
    bracket: tuple[_Probe, _Probe],
    at_t: _Probe,
) -> ImageEdge:
    has_minimum, slopes = _minimum_between(kind, bracket)
    # With no clear minimum, the surface beside the stopped ray's hit stands in.
    probes = tree_where(has_minimum, bracket, (at_t, at_t))
    grazing = (
        [passing.position] * 2,
        [probe.t for probe in probes],
        [kind.origin + probe.t * kind.direction for probe in probes],
        [probe.gradient for probe in probes],
        tree_where(has_minimum, slopes, [jnp.zeros_like(at_t.t), jnp.ones_like(at_t.t)]),
    )
    crease = (
        [stopped.position, passing.position],
        [stopped.t, passing.t],
        list(kind.hits),
        [stopped.gradient, passing.gradient],
        [dot(stopped.gradient, kind.heading), dot(passing.gradient, kind.direction)],
    )
    *on_ray, slopes = tree_where(kind.is_crease, crease, grazing)
    visible = passing.position, passing.t, kind.hits[1], passing.gradient
    positions, ts, points, gradients = (
        jnp.stack([*pair, last]) for pair, last in zip(on_ray, visible, strict=True)
    )
    weights = unit(jnp.stack([slopes[1], -slopes[0]]))
    jumps = jnp.where(kind.exists, jumps, 0)
    return ImageEdge(jumps, kind.source, positions, ts, points, gradients, weights, kind.width)


def edge_residual(
    march_range: MarchRange,
    weights: Float[Array, "2"],
    kind: _EdgeKind,
    stopped: PrimaryHit,
    passing: PrimaryHit,
    bracket: tuple[_Probe, _Probe],
    at_t: _Probe,
) -> Scalar:
    """E on the passing ray, from the field's tangents at the equation's two points."""

    def tangent(probe: _Probe, t: Scalar) -> Scalar:
        return probe.value + dot(probe.gradient, kind.direction) * (t - probe.t)

    crease = weights[0] * dot(stopped.gradient, passing.point - stopped.point)
    grazing = weights[0] * bracket[0].value + weights[1] * tangent(bracket[1], bracket[0].t)
    # A horizon is where rays stop, at `far`. E's gradient in the image is in proportion to t.
    is_endless = length(stopped.point - march_range.center) > 2 * march_range.radius
    far = march_range.limits(kind.origin)[1]
    beside = jnp.where(is_endless & ~passing.hit, tangent(at_t, far) * at_t.t / far, at_t.value)
    has_minimum = _minimum_between(kind, bracket)[0]
    return jnp.where(kind.is_crease, crease, jnp.where(has_minimum, grazing, beside))


def edge_contribution(
    world: World, edge: ImageEdge, fields: Float[Array, "3"], across: PixelPosition
) -> Array:
    """Zero in value. Its derivative is what each of an edge's two samples gains.

    `fields` is the field at its three points, and `across` leads from one sample to the other.
    """
    no_shift = jnp.zeros_like(across)
    normal = jax.grad(functools.partial(_equation, edge, *lax.stop_gradient((world, fields))))(
        no_shift
    )
    # The speed along `across`, weighted by the squared cosine so that rows and columns sum to one.
    rate = jnp.where(has_speed(edge, normal), -dot(normal, across) / dot(normal, normal), 0)
    return edge.jumps * rate * differential(_equation(edge, world, fields, no_shift))


def has_speed(edge: ImageEdge, normal: PixelPosition) -> Bool[Array, ""]:
    """Whether E, whose gradient in the image is `normal`, says how fast the edge moves."""
    least = _MIN_RISE * edge.width
    return dot(normal, normal) > least**2 * dot(edge.gradients[0], edge.gradients[0])


def edge_normal(world: World, edge: ImageEdge) -> PixelPosition:
    """The gradient of E in the image."""
    return jax.grad(functools.partial(_equation, edge, world, jnp.zeros(3)))(jnp.zeros(2))


def _equation(edge: ImageEdge, world: World, fields: Array, shift: PixelPosition) -> Scalar:
    """E, to first order about the edge and up to a constant, for rays moved by `shift`."""
    rays = [world.raygen.ray(position + shift) for position in edge.positions]
    t = implicit_distance(edge.ts[2], *rays[2], fields[2], edge.gradients[2])
    receiver = rays[2][0] + t * rays[2][1]
    shadow_ray = receiver, _towards_light(world, edge.source, receiver)
    rays = [tree_where(edge.source.any(), shadow_ray, ray) for ray in rays[:2]]
    points = jnp.stack([o + t * d for (o, d), t in zip(rays, edge.ts, strict=False)])
    return dot(edge.weights, fields[:2] + dot(edge.gradients[:2], points))
