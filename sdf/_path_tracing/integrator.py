"""The rendering equation, one vertex at a time.

    L(x, v) = Le(x, v) + integral of f(x, v, l) L(hit(x, l), -l) cos(l) dl

`extend` finds a path's next vertex x, and adds Le. It then estimates the integral with two
directions l: one aimed at a light, and one from the BSDF, along which the path goes on. Multiple
importance sampling divides each light between the two.

Densities, shares and odds carry no derivative, so that of an estimate is an estimate too.
"""

import functools
import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from arraygfx._core.color import saturate
from arraygfx._core.vectors import Scalar, Vector, differential, dot, largest_component
from arraygfx._jax.kernels import clamp, fast_max
from arraygfx.sdf._marching.march import Vectors
from arraygfx.sdf._path_tracing.bsdf import Bsdf, Scattered
from arraygfx.sdf._path_tracing.directions import TINY, around
from arraygfx.sdf._path_tracing.lights import Aim, power_heuristic
from arraygfx.sdf._path_tracing.sampler import Pair, mixed, sobol_pair
from arraygfx.sdf._path_tracing.stage import Stage
from arraygfx.sdf._path_tracing.transport import (
    emission,
    fog_depth,
    light_along,
    sky_radiance,
    through_volumes,
)
from arraygfx.sdf._scenes.world import geometry_of
from arraygfx.sdf._shading.caster import RayCaster, tree_where
from arraygfx.sdf._shading.contact import Contact, contact_at
from arraygfx.sdf._shading.optics import beer_lambert
from arraygfx.sdf._shapes.surface import OPAQUE, term

# Russian roulette spares this many bounces. After them, a path's chance is its throughput times
# this factor, kept between limits: so a black path has a gradient, and a white one ends.
_SPARED, _BOOST, _MIN_CHANCE, _MAX_CHANCE = 2, 2.0, 0.05, 0.95
# Glass needs several bounces and loses nothing, so the upper limit starts after this many.
_UNCAPPED = 8
# The random pairs of one vertex. Each fog takes one more.
_LIGHT, _DIRECTION, _LOBE_AND_ROULETTE, _OPACITY, _FOG = range(5)
_PAIRS = 1 << 8

# What a vertex adds to its pixel. All but the first two are for buffers and the denoiser.
LIGHT, ESCAPED, GEOMETRY, ALBEDO = slice(0, 3), 3, slice(4, 9), slice(9, 12)
CHANNELS = 12


class Path(NamedTuple):
    """A path so far, and the ray along which it goes on."""

    origin: Float[Array, "3 *rays"]  # where it last scattered
    direction: Float[Array, "3 *rays"]
    near: Float[Array, "*rays"]  # how far it has gone since, through translucent surfaces
    side: Float[Array, "*rays"]  # -1 inside a solid, and otherwise 1
    tolerance: Float[Array, "*rays"]
    throughput: Float[Array, "3 *rays"]
    density: Float[Array, "*rays"]  # with which the BSDF chose that direction
    light_total: Float[Array, "*rays"]  # `Lights.total` at the origin
    share: Float[Array, "*rays"]  # of the emission that it finds; a light ray had the rest
    is_sharp: Bool[Array, "*rays"]  # whether it has met only polished surfaces
    is_alive: Bool[Array, "*rays"]
    bounces: Int[Array, "*rays"]
    vertices: Int[Array, "*rays"]  # which count the surfaces that it passed through too
    number: UInt32[Array, "*rays"]  # among its pixel's paths, as `reversed_bits`
    seed: UInt32[Array, "*rays"]  # of its pixel

    @staticmethod
    def from_eye(
        ray: tuple[Vector, Vector], tolerance: Scalar, index: Array, seed: Array
    ) -> "Path":
        zero, one, none, yes = jnp.zeros(()), jnp.ones(()), jnp.zeros((), "i4"), jnp.array(True)
        light = jnp.ones(3), zero + jnp.inf, zero, one
        return Path(*ray, zero, one, tolerance, *light, yes, yes, none, none, index, seed)

    def random(self, pair: int) -> Pair:
        return sobol_pair(self.number, mixed(self.seed, (self.vertices + 1) * _PAIRS + pair))


class _Vertex(NamedTuple):
    """Where a ray ends: on a surface, in fog, or nowhere."""

    contact: Contact
    hit: Bool[Array, "*rays"]
    in_fog: Bool[Array, "*rays"]
    length: Float[Array, "*rays"]
    point: Float[Array, "3 *rays"]


def extend(
    caster: RayCaster, stage: Stage, path: Path
) -> tuple[Path, Float[Array, "channels rays"]]:
    """Each path with one more vertex, and what that vertex adds to its pixel."""
    each, lights = caster.each, stage.lights
    vertex, smoke = _next_vertex(caster, stage, path)

    # Le: the light that the ray finds by itself.
    reach = jnp.where(vertex.hit | vertex.in_fog, path.near + vertex.length, jnp.inf)
    ray = path.origin, path.direction, path.near, reach, path.density, path.light_total
    lamps = lights.lamps_seen(caster, *ray)
    path, found, scatters = each(functools.partial(_arrive, stage), path, vertex, lamps, *smoke)

    # The integral: one direction towards a light, and one from the BSDF.
    total = lights.total(caster, vertex.point)
    aim = lights.aim(caster, vertex.point, total, each(lambda x: x.random(_LIGHT), path))
    value, density, onward, albedo = each(functools.partial(_scatter, stage), path, vertex, aim)
    aimed, rival = lights.densities(caster, vertex.point, aim.direction, onward.direction)
    start, side = each(_leaving, path, vertex, aim.direction)
    is_wanted = scatters & (density > 0) & (aim.weight > 0)
    incident = light_along(caster, stage, start, aim, side, vertex.contact.tolerance, is_wanted)
    direct = each(_direct_light, aim, total, aimed, density, value * incident * path.throughput)

    albedo = jnp.where((scatters & path.is_sharp)[None], path.throughput * albedo, 0)
    light = found[LIGHT] + jnp.where(is_wanted[None], direct, 0)
    added = jnp.concatenate([light, found[ESCAPED : ALBEDO.start], found[ALBEDO] + albedo])
    return each(_continued, path, vertex, scatters, onward, total, rival), added


def _next_vertex(
    caster: RayCaster, stage: Stage, path: Path
) -> tuple[_Vertex, tuple[Vectors, Vectors]]:
    """The vertex; and the light that volumes add on the way there, with their transmittance."""
    start, far = path.origin + path.near[None] * path.direction, caster.far - path.near

    def free_path(path: Path, start: Vector, far: Scalar) -> Scalar:
        assert stage.haze is not None
        u = [path.random(_FOG + i)[0] for i in range(len(stage.haze.fogs))]
        start = stage.march_range.in_user_axes(start)
        return jnp.where(path.side > 0, stage.haze.free_path(start, path.direction, far, u), far)

    end = far if stage.haze is None else caster.each(free_path, path, start, far)
    side = path.side if caster.options.has_transparency else None
    tolerance = caster.grown(path.tolerance, path.near)
    cast = caster.first(start, path.direction, jnp.where(path.is_alive, end, -1), side, tolerance)
    contact = contact_at(caster, cast, start, path.direction, path.side, bumps=True)
    length, in_fog = jnp.where(cast.hit, contact.t, end), ~cast.hit & (end < far)
    point = jnp.where(in_fog[None], start + length[None] * path.direction, contact.point)
    vertex = _Vertex(contact, cast.hit, in_fog, length, point)
    return vertex, through_volumes(caster, stage, start, path.direction, length)


def _arrive(
    stage: Stage, path: Path, vertex: _Vertex, lamps: Vector, glow: Vector, passed: Vector
) -> tuple[Path, Float[Array, " channels"], Bool[Array, ""]]:
    """The path at its vertex; what it has found on the way; and whether it scatters there."""
    contact, is_direct, escapes = vertex.contact, path.bounces == 0, ~(vertex.hit | vertex.in_fog)
    # The free path was sampled by its transmittance, which leaves only that one's derivative.
    start = path.origin + path.near * path.direction
    passed *= 1 - differential(fog_depth(stage, start, path.direction, vertex.length, path.side))
    passed *= beer_lambert(contact.surface, path.side * vertex.hit, vertex.length)
    is_hidden = escapes & is_direct & (not stage.world.shows_sky)
    sky = sky_radiance(stage.world, path.direction, path.is_sharp)
    sees_sky = escapes & ~is_hidden & (path.side > 0)  # not from inside an endless solid
    emitted = jnp.where(vertex.hit, emission(contact), jnp.where(sees_sky, sky, 0))
    light = path.throughput * (glow + passed * (path.share * emitted + ~is_direct * lamps))

    # A translucent surface is met with the odds of its opacity. An eye in glass looks out of it.
    opacity = term(contact.surface, "opacity")
    is_first = vertex.hit & (path.vertices == 0)
    is_within = is_first & (contact.t == 0) & (term(contact.surface, "transmission") > 0)
    passes = vertex.hit & (is_within | ((opacity < OPAQUE) & (path.random(_OPACITY)[0] > opacity)))
    odds = jnp.where(vertex.hit & ~is_within, jnp.where(passes, 1 - opacity, opacity), 1)
    throughput = path.throughput * passed
    escaped = jnp.where(is_hidden, throughput.mean(), 0)
    geometry = jnp.where(is_first, geometry_of(contact.t, contact.normal), 0)
    albedo = jnp.where(path.is_sharp, throughput * saturate(emitted), 0)
    found = jnp.where(path.is_alive, jnp.hstack([light, escaped, geometry, albedo]), 0)

    scatters = path.is_alive & ~escapes & ~passes & (path.bounces < stage.bounces)
    throughput *= 1 + differential(odds) / lax.stop_gradient(fast_max(odds, TINY))
    is_alive = scatters | (path.is_alive & passes)
    return path._replace(throughput=throughput, is_alive=is_alive), found, scatters


def _scatter(
    stage: Stage, path: Path, vertex: _Vertex, aim: Aim
) -> tuple[Vector, Scalar, Scattered, Vector]:
    """f cos towards the light, and the BSDF's density there; its own sample; and its albedo."""
    bsdf, u = Bsdf.of(vertex.contact, path.direction, path.side), path.random(_DIRECTION)
    onward = bsdf.sample(u, path.random(_LOBE_AND_ROULETTE)[0])
    on_surface = *bsdf.evaluate(aim.direction), onward, bsdf.albedo
    if stage.haze is None:
        return on_surface
    albedo = stage.haze.albedo(stage.march_range.in_user_axes(vertex.point))
    phase, anywhere = jnp.array(1 / (4 * math.pi)), around(jnp.eye(3)[2], 2 * u[0], u[1])
    in_fog = albedo * phase, phase, Scattered(anywhere, albedo, phase), albedo
    return tree_where(vertex.in_fog, in_fog, on_surface)


def _leaving(path: Path, vertex: _Vertex, direction: Vector) -> tuple[Vector, Scalar]:
    """Where a ray in `direction` starts from a vertex, and on which side."""
    side = jnp.where(vertex.in_fog | (dot(direction, vertex.contact.gradient) > 0), 1.0, -1.0)
    return jnp.where(vertex.in_fog, vertex.point, vertex.contact.lifted(side)), side


def _direct_light(aim: Aim, total: Scalar, aimed: Scalar, rival: Scalar, light: Vector) -> Vector:
    """The light ray's share of the integral. `light` is the integrand, and `rival` the BSDF's."""
    chance = lax.stop_gradient(fast_max(aim.weight, TINY) / fast_max(total, TINY))
    own = jnp.where(aim.is_lamp > 0, 1, fast_max(aim.density, TINY))
    # Any proxy that the ray meets, or the sky, might have chosen it.
    anyone = lax.stop_gradient(fast_max(aimed / fast_max(total, TINY), chance * own))
    density = jnp.where(aim.is_lamp > 0, chance, anyone * own / lax.stop_gradient(own))
    share = power_heuristic(jnp.where(aim.is_lamp > 0, chance * aim.density, anyone), rival)
    return share * light / fast_max(density, TINY)


def _continued(
    path: Path, vertex: _Vertex, scatters: Array, onward: Scattered, total: Scalar, rival: Scalar
) -> Path:
    """The path along its `onward` direction, if it survives; or through a translucent surface."""
    throughput = path.throughput * onward.weight
    highest = jnp.where(path.bounces < _UNCAPPED, 1, _MAX_CHANCE)
    chance = clamp(_BOOST * largest_component(throughput), _MIN_CHANCE, highest)
    chance = lax.stop_gradient(jnp.where(path.bounces < _SPARED, 1, chance))
    survives = (onward.density > 0) & (path.random(_LOBE_AND_ROULETTE)[1] < chance)
    origin, side = _leaving(path, vertex, onward.direction)
    scattered = path._replace(
        origin=origin,
        direction=onward.direction,
        near=jnp.zeros(()),
        side=side,
        tolerance=vertex.contact.tolerance,
        throughput=throughput / chance,
        density=onward.density,
        light_total=total,
        share=power_heuristic(onward.density, rival / fast_max(total, TINY)),
        is_sharp=path.is_sharp & (onward.density == jnp.inf),
        is_alive=survives,
        bounces=path.bounces + 1,
    )
    passed = path._replace(near=path.near + vertex.contact.beyond(path.direction), side=-path.side)
    return tree_where(scatters, scattered, passed)._replace(vertices=path.vertices + 1)
