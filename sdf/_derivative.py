"""An image, and its derivative: that of each hit's shading, plus that of every edge."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from arraygfx._image import shrink
from arraygfx._kernel import settled, take
from arraygfx._loops import Indices, iota
from arraygfx._staging import shaped, staged
from arraygfx._unroll import each_ray, lanewise
from arraygfx.sdf._boundary import apart, edge_gain, find_edges
from arraygfx.sdf._contact import touched
from arraygfx.sdf._device import SIDE, Device, device_for
from arraygfx.sdf._implicit import RIM, sliding
from arraygfx.sdf._peeling import peeled
from arraygfx.sdf._pruning import Picks, only
from arraygfx.sdf._shape import distance
from arraygfx.sdf._sight import Sight, channels, look
from arraygfx.sdf._terms import Chunk, Term, field_at, summed
from arraygfx.sdf._tracer import Replay, replayed_together
from arraygfx.sdf._tracing import Range
from arraygfx.sdf._world import Options, World

# A band's edges are judged by this many samples on either side.
HALO = 2

# Where a grid of samples starts in an image, as a row and column; and the image's height and width.
Place = Int[Array, "4"]
Pixels = Float[Array, "height width channels"]


class Frame(NamedTuple):
    """An image's size. The camera's pixels are the samples, `samples` to a side of the image's."""

    width: int
    height: int
    samples: int
    options: Options


def positions(top: Any, corner: tuple[Array, Array], size: tuple[int, int]) -> Array:
    row, column = jnp.divmod(iota(size[0] * size[1]), size[1])
    row += corner[0] if top is None else corner[0] + top
    return jnp.stack([corner[1] + column, row]).astype(float)


def _offset(index: Array, samples: Any) -> Float[Array, "2 *samples"]:
    """Of a sample from its pixel's corner."""
    return jnp.stack([index % samples, index // samples]).astype(float) + 0.5


def averaged(
    look_at: Callable[[Array], Sight], channels: int, pixels: Array, samples: Any
) -> Float[Array, "channels rays"]:
    """The mean of `samples` x `samples` rays through each pixel."""

    def add_sample(i: Array, total: Array) -> Array:
        return total + look_at(pixels * samples + _offset(i, samples)[:, None]).value

    blank = jnp.zeros((channels, pixels.shape[1]), pixels.dtype)
    return lax.fori_loop(0, samples**2, add_sample, blank) / samples**2


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def trace_image(
    frame: Frame, rows: int, top: Int[Array, ""] | None, world: World, scope: Range
) -> Pixels:
    """So many `rows` of the frame, from `top`; or all of it, if that is None."""
    width, _, samples, options = frame

    def run(on_cpu: bool, given: Any) -> Pixels:
        top, world, scope = given
        device = device_for(on_cpu, *world)

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> Array:
            look_at = functools.partial(look, device, world, scope, options)
            return averaged(look_at, options.channels, positions(top, corner, size), samples)

        if not device.is_wide:
            return device.map_tiles(tile, rows, width)

        def every_sample(corner: tuple[Array, Array], size: tuple[int, int]) -> Array:
            offsets = _offset(iota(samples**2), samples)
            centers = positions(top, corner, size)[:, None] * samples + offsets[..., None]
            seen = look(device, world, scope, options, centers.reshape(2, -1)).value
            return seen.reshape(len(seen), samples**2, -1).mean(1)

        fewer = dataclasses.replace(device, tile=max(device.tile // samples**2, 1))
        return fewer.map_tiles(every_sample, rows, width)

    like = shaped(rows, width, options.channels)
    return staged(run, (top, world, scope), like)


@trace_image.defjvp
def _trace_image_jvp(frame: Frame, rows: int, primals: Any, tangents: Any) -> tuple[Pixels, Pixels]:
    width, height, samples, options = frame
    top, world, scope = primals
    top, halo = (0, 0) if top is None else (top * samples - HALO, HALO)
    fine = rows * samples + 2 * halo, width * samples
    place = jnp.array([top, 0, height * samples, width * samples], jnp.int32)
    sights = surveyed(options, fine, world, scope, place)
    moved = changed(options, world, tangents[1], scope, sights, place)
    value, moved = (shrink(x[halo : fine[0] - halo], samples) for x in (sights.value, moved))
    return value, moved


def surveyed(
    options: Options,
    grid: tuple[int, int],
    world: World,
    scope: Range,
    place: Place,
    used: Any = None,
) -> Sight:
    """What a `grid` of samples see. Past the height and width that are `used`, it may be zeros."""

    def survey(on_cpu: bool, given: Any) -> Sight:
        place, used, world, scope = given
        device = device_for(on_cpu, *world)

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> Sight:
            centers = positions(place[0], (corner[0], corner[1] + place[1]), size) + 0.5
            return look(device, world, scope, options, centers)

        return device.map_tiles(tile, *grid, used)

    axes = (2,), (), (), (3,), (3,), (world.lighting.shadows,), (options.channels,)
    like = Sight(*(shaped(*grid, *axis) for axis in axes))._replace(hit=shaped(*grid, dtype=bool))
    return staged(survey, (place, used, world, scope), like)


def changed(
    options: Options, world: World, change: World, scope: Range, sights: Sight, place: Place
) -> Pixels:
    """How the samples change with the world."""
    terms = functools.partial(_terms, options)
    return summed(terms, world, change, (scope, sights, place), sights.value)


def _terms(
    options: Options, device: Device, world: World, known: tuple[Range, Sight, Place]
) -> Iterator[Term]:
    scope, sights, (_, _, image_height, image_width) = known
    height, width = sights.hit.shape
    count = height * width
    rows = jax.tree.map(lambda x: x.reshape(count, *x.shape[2:]), sights)

    chunk_size = device.chunk_for(count)
    x, y = rows.position.T
    is_inside = (x > 0) & (x < image_width) & (y > 0) & (y < image_height)

    def gather(indices: Indices) -> Sight:
        return settled(jax.tree.map(lambda x: settled(take(x, indices)).T, rows))

    def hits(indices: Indices) -> Chunk:
        sight = gather(indices)
        reach = lanewise(
            lambda p, t: scope.reach(world.pencil.ray(p)[0], t), sight.position, sight.t
        )
        return Chunk(indices[None], sight.point[None], reach, sight)

    def shading(world: World, chunk: Chunk, picks: Picks | None) -> Array:
        return lanewise(functools.partial(_shade, world, options), chunk.data, picks)[None]

    def transport(world: World, chunk: Chunk, _: Picks | None) -> Array:
        rays = settled(lanewise(world.pencil.ray, chunk.data.position))
        return peeled(Replay.of(None, world, scope, options, rays[0]), *rays)[0][None]

    if options.is_plain:
        yield _in_tiles(Term(rows.hit & is_inside, hits, shading, chunk_size), sights)
    else:
        wanted = (rows.hit | bool(world.media or world.shows_sky)) & is_inside
        size = min(replayed_together(device.chunk, world, options), chunk_size)
        yield _in_tiles(Term(wanted, hits, transport, size, is_local=False), sights)

    if options.output == "layers":  # a surface that comes or goes moves all behind it a place along
        return

    def edges(indices: Indices) -> Chunk:
        """Pair i is a sample and the one on its right; pair count + i, the one below it."""
        downwards = indices >= count
        first = jnp.where(downwards, indices - count, indices)
        pair = jnp.stack([first, first + jnp.where(downwards, width, 1)])

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> Any:
            a, b = (gather(lax.dynamic_slice_in_dim(i, corner[1], size[1])) for i in pair)
            return find_edges(device, world, scope, options, a, b)

        found = device.map_tiles(tile, 1, len(indices))
        edge = settled(jax.tree.map(lambda x: jnp.moveaxis(x[0], 0, -1), found))
        across = jnp.stack([~downwards, downwards]).astype(edge.ts.dtype)
        return Chunk(pair, edge.points, edge.width, (edge, across))

    def crossing(world: World, chunk: Chunk, picks: Picks | None) -> Array:
        edge, across = chunk.data
        fields = field_at(world.shape, chunk.points, picks)
        return each_ray(functools.partial(edge_gain, world), edge, fields, across)

    planes = settled(jax.tree.map(lambda x: x.T, rows))
    between = [
        apart(world.pencil, planes, step, is_inside & jnp.roll(is_inside, -step) & is_next)
        for step, along in ((1, x), (width, y))
        for is_next in [jnp.roll(along, -step) == along + 1]
    ]
    size = min(max(chunk_size // 8, SIDE**2), count)
    yield _in_tiles(Term(jnp.concatenate(between), edges, crossing, size), sights)


def _in_tiles(term: Term, sights: Sight) -> Term:
    """With its items column by column in bands of rows, so that a run of them meets few parts."""
    height, width = sights.hit.shape
    planes = term.wanted.reshape(-1, height, width)
    band = SIDE * len(planes)  # taller for edges, which are sparse
    padded = jnp.pad(planes, ((0, 0), (0, -height % band), (0, 0)))
    wanted = padded.reshape(len(planes), -1, band, width).transpose(1, 3, 2, 0)

    def prepare(indices: Indices) -> Chunk:
        top, x, y, plane = jnp.unravel_index(indices, wanted.shape)
        return term.prepare(settled(((plane * height + top * band + y) * width + x).astype("i4")))

    return term._replace(wanted=wanted.ravel(), prepare=prepare)


def _shade(world: World, options: Options, sight: Sight, picks: Picks | None) -> Array:
    """A hit's channels again, as a function of the world."""
    shape, pencil = only(world.shape, picks), world.pencil
    field = distance(shape, sight.point)
    origin, direction = settled(pencil.ray(sight.position))
    t = settled(sliding(sight.t, origin, direction, settled(field), sight.gradient, RIM))
    point = settled(origin + t * direction)
    gradient, surface = settled(touched(lambda function, x: function(x), shape, point))
    return channels(world, options, t, gradient, surface["color"], sight.shadows)
