"""An image, and its derivative: that of each hit's shading, plus that of every edge."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._image import shrink
from arraygfx._kernel import add, settled, take
from arraygfx._loops import ZERO, Indices, State, iota
from arraygfx._staging import shaped, staged, staged_linear
from arraygfx.sdf._boundary import RIM, apart, edge_gain, find_edges
from arraygfx.sdf._device import Device, device_for
from arraygfx.sdf._implicit import sliding
from arraygfx.sdf._shape import distance
from arraygfx.sdf._sight import Options, Sight, World, channels, color_at, gradient_at, look
from arraygfx.sdf._tracing import Range
from arraygfx.sdf._unroll import each_ray, lanewise

Pixels = Float[Array, "height width channels"]


class Frame(NamedTuple):
    """An image's size. The camera's pixels are the samples, `samples` to a side of the image's."""

    width: int
    height: int
    samples: int
    options: Options


def _tile_positions(corner: tuple[Array, Array], size: tuple[int, int], dtype: Any) -> Array:
    row, column = jnp.divmod(iota(size[0] * size[1]), size[1])
    return jnp.stack([corner[1] + column, corner[0] + row]).astype(dtype)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def trace_image(frame: Frame, world: World, scope: Range) -> Pixels:
    width, height, samples, options = frame

    def run(on_cpu: bool, given: tuple[World, Range]) -> Pixels:
        device = device_for(on_cpu, given[0].shape)

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> Array:
            pixels = _tile_positions(corner, size, like.dtype)

            def add_sample(i: Array, total: Array) -> Array:
                offset = jnp.stack([i % samples, i // samples])[:, None].astype(like.dtype) + 0.5
                return total + look(*given, options, pixels * samples + offset).value

            blank = jnp.zeros((options.channels, pixels.shape[1]), like.dtype)
            return lax.fori_loop(0, samples**2, add_sample, blank) / samples**2

        return device.map_tiles(tile, height, width)

    like = shaped(height, width, options.channels)
    return staged(run, (world, scope), like)


@trace_image.defjvp
def _trace_image_jvp(frame: Frame, primals: Any, tangents: Any) -> tuple[Pixels, Pixels]:
    width, height, samples, options = frame
    fine = height * samples, width * samples

    def survey(on_cpu: bool, given: tuple[World, Range]) -> Sight:
        device = device_for(on_cpu, given[0].shape)

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> Sight:
            return look(*given, options, _tile_positions(corner, size, like.t.dtype) + 0.5)

        return device.map_tiles(tile, *fine)

    rows = (2,), (), (), (3,), (3,), (len(primals[0].lighting.towards),), (options.channels,)
    like = Sight(*(shaped(*fine, *row) for row in rows))._replace(hit=shaped(*fine, dtype=bool))
    sights = staged(survey, primals, like)
    varying = eqx.filter(tangents[0], jax.tree.map(eqx.is_inexact_array, primals[0]))
    push, pull = functools.partial(_push, options), functools.partial(_pull, options)
    moved = staged_linear(push, pull, (*primals, sights), varying, like.value)
    return shrink(sights.value, samples), shrink(moved, samples)


class _Term(NamedTuple):
    """A sum over some samples, or pairs of them."""

    wanted: Bool[Array, " n"]
    # For a chunk of those: lists of the samples that gain, and a function of the world whose change
    # is what they gain, as [lists, channels, chunk].
    prepare: Callable[[Indices], tuple[list[Indices], Callable[[World], Array]]]
    chunk: int


def _terms(
    device: Device, options: Options, world: World, scope: Range, sights: Sight
) -> Iterator[_Term]:
    height, width = sights.hit.shape
    count = height * width
    rows = jax.tree.map(lambda x: x.reshape(count, *x.shape[2:]), sights)

    def gather(indices: Indices) -> Sight:
        return settled(jax.tree.map(lambda x: settled(take(x, indices)).T, rows))

    def shading(indices: Indices) -> Any:
        chunk = gather(indices)
        return [indices], lambda w: lanewise(functools.partial(_shade, w, options), chunk)[None]

    yield _Term(rows.hit, shading, min(device.chunk, count))

    def pair(indices: Indices) -> tuple[Indices, Indices, Array]:
        """Pair i is a sample and the one on its right; pair count + i, the one below it."""
        downwards = indices >= count
        first = jnp.where(downwards, indices - count, indices)
        return first, first + jnp.where(downwards, width, 1), downwards

    def edges(indices: Indices) -> Any:
        first, second, downwards = pair(indices)

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> Any:
            a, b = (
                gather(lax.dynamic_slice_in_dim(i, corner[1], size[1])) for i in (first, second)
            )
            return find_edges(world, scope, options, a, b)

        found = device.map_tiles(tile, 1, len(indices))
        edge = settled(jax.tree.map(lambda x: jnp.moveaxis(x[0], 0, -1), found))
        across = jnp.stack([~downwards, downwards]).astype(edge.ts.dtype)

        def gains(world: World) -> Array:
            points = jnp.concatenate(list(edge.points), axis=-1)
            fields = lanewise(functools.partial(distance, world.shape), points).reshape(3, -1)
            return each_ray(functools.partial(edge_gain, world), edge, fields, across)

        return [first, second], gains

    planes = settled(jax.tree.map(lambda x: x.T, rows))
    wanted = [
        apart(world.pencil, planes, 1) & (iota(count) % width < width - 1),
        apart(world.pencil, planes, width) & (iota(count) < count - width),
    ]
    yield _Term(jnp.concatenate(wanted), edges, min(device.chunk // 8, count))


def _shade(world: World, options: Options, sight: Sight) -> Array:
    """A hit's channels again, as a function of the world."""
    shape, pencil, lighting = world
    field = distance(shape, sight.point)
    origin, direction = settled(pencil.ray(sight.position))
    t = settled(sliding(sight.t, origin, direction, settled(field), sight.gradient, RIM))
    point = settled(origin + t * direction)
    gradient, color = settled((gradient_at(shape, point), color_at(shape, point)))
    return channels(lighting, options, t, gradient, color, sight.shadows)


def _fold(
    on_cpu: bool,
    options: Options,
    given: tuple[World, Range, Sight],
    step: Callable[[State, list[Indices], Callable[[World], Array], World], State],
    state: State,
) -> State:
    """Fold `step` over chunks of every term. The samples of a chunk's padding are past the end."""
    device = device_for(on_cpu, given[0].shape)
    varying, fixed = eqx.partition(given[0], eqx.is_inexact_array)

    def fold_term(term: _Term, state: State) -> State:
        indices, ranks = device.loops.chosen(term.wanted)

        def one_chunk(i: Array, state: State) -> State:
            places = i * term.chunk + iota(term.chunk)
            # Padding repeats a real item, since what it computes must be finite.
            targets, function = term.prepare(take(indices, jnp.minimum(places, ranks[-1] - 1)))
            targets = [jnp.where(places < ranks[-1], t, given[2].hit.size) for t in targets]
            return step(state, targets, lambda part: function(eqx.combine(part, fixed)), varying)

        return lax.fori_loop(ZERO, -(-ranks[-1] // term.chunk), one_chunk, state)

    for term in _terms(device, options, *given):
        state = fold_term(term, state)
    return state


def _push(
    options: Options, on_cpu: bool, given: tuple[World, Range, Sight], change: World
) -> Pixels:
    def step(image: Array, targets: list[Indices], function: Any, world: World) -> Array:
        for target, gain in zip(targets, jax.jvp(function, (world,), (change,))[1], strict=True):
            image = add(image, target, gain.T)
        return image

    values = given[2].value
    blank = jnp.zeros_like(values).reshape(-1, options.channels)
    return _fold(on_cpu, options, given, step, blank).reshape(values.shape)


def _pull(
    options: Options, on_cpu: bool, given: tuple[World, Range, Sight], weights: Pixels
) -> World:
    rows = weights.reshape(-1, options.channels)

    def step(total: World, targets: list[Indices], function: Any, world: World) -> World:
        weight = settled(rows.at[jnp.stack(targets)].get(mode="fill", fill_value=0))
        (pulled,) = jax.vjp(function, world)[1](settled(weight.swapaxes(1, 2)))
        return jax.tree.map(jnp.add, total, pulled)

    zero = jax.tree.map(jnp.zeros_like, eqx.filter(given[0], eqx.is_inexact_array))
    return _fold(on_cpu, options, given, step, zero)
