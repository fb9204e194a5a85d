"""The sphere tracer's forward pass, from the top down: image -> pixels -> samples -> integrator.

Nothing here has a derivative. `_derivatives/image.py` gives `trace_image` one.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from arraygfx._jax.loops import iota
from arraygfx._jax.staging import array_spec, staged
from arraygfx._jax.unroll import vmap_stage
from arraygfx.sdf._marching.march import MarchRange
from arraygfx.sdf._scenes.world import Options, World
from arraygfx.sdf._scheduling.scheduler import Scheduler, scheduler_for
from arraygfx.sdf._shading.caster import RayCaster
from arraygfx.sdf._shading.integrator import Integrator, PrimaryHit
from arraygfx.sdf._shading.matte import Matte
from arraygfx.sdf._shading.whitted import Whitted

Pixels = Float[Array, "height width channels"]


class Frame(NamedTuple):
    """An image's size in pixels. A pixel is `samples` x `samples` of the ray generator's units."""

    width: int
    height: int
    samples: int
    options: Options


def trace_image(
    frame: Frame, rows: int, top: Int[Array, ""] | None, world: World, march_range: MarchRange
) -> Pixels:
    """A band of `rows` rows that starts at row `top`; or the whole frame, if `top` is None."""
    width, _, samples, options = frame

    def run(on_cpu: bool, inputs: Any) -> Pixels:
        top, world, march_range = inputs
        scheduler = scheduler_for(on_cpu, *world)
        trace = functools.partial(trace_samples, scheduler, world, march_range, options)

        def samples_in_turn(corner: tuple[Array, Array], size: tuple[int, int]) -> Array:
            return supersample(trace, options.channels, pixel_corners(top, corner, size), samples)

        def samples_at_once(corner: tuple[Array, Array], size: tuple[int, int]) -> Array:
            offsets = _sample_offset(iota(samples**2), samples)
            centers = pixel_corners(top, corner, size)[:, None] * samples + offsets[..., None]
            values = trace(centers.reshape(2, -1)).value
            return values.reshape(len(values), samples**2, -1).mean(1)

        if not scheduler.is_accelerator:
            return scheduler.map_tiles(samples_in_turn, rows, width)
        # An accelerator traces a pixel's samples together, so its tiles hold fewer pixels.
        smaller = dataclasses.replace(scheduler, tile=max(scheduler.tile // samples**2, 1))
        return smaller.map_tiles(samples_at_once, rows, width)

    return staged(run, (top, world, march_range), array_spec(rows, width, options.channels))


def supersample(
    trace: Callable[[Array], PrimaryHit], channels: int, pixels: Array, samples: Any
) -> Float[Array, "channels rays"]:
    """The mean of `samples` x `samples` rays through each pixel."""

    def add_sample(i: Array, total: Array) -> Array:
        return total + trace(pixels * samples + _sample_offset(i, samples)[:, None]).value

    blank = jnp.zeros((channels, pixels.shape[1]), pixels.dtype)
    return lax.fori_loop(0, samples**2, add_sample, blank) / samples**2


def trace_samples(
    scheduler: Scheduler,
    world: World,
    march_range: MarchRange,
    options: Options,
    positions: Float[Array, "2 rays"],
    replace_rays: Callable[[Any], Any] = lambda rays: rays,
) -> PrimaryHit:
    """Generate the camera's rays through image `positions`, and shade them."""
    origin, direction = replace_rays(vmap_stage(world.raygen.ray, positions))
    caster = RayCaster.of(scheduler, world, march_range, options, origin)
    return integrator_for(options).shade(caster, origin, direction)._replace(position=positions)


def integrator_for(options: Options) -> Integrator:
    return Matte() if options.is_matte else Whitted()


def pixel_corners(top: Any, corner: tuple[Array, Array], size: tuple[int, int]) -> Array:
    """The (x, y) of each pixel of a tile, whose `corner` is a (row, column) in the band."""
    row, column = jnp.divmod(iota(size[0] * size[1]), size[1])
    row += corner[0] if top is None else corner[0] + top
    return jnp.stack([corner[1] + column, row]).astype(float)


def _sample_offset(index: Array, samples: Any) -> Float[Array, "2 *samples"]:
    return jnp.stack([index % samples, index // samples]).astype(float) + 0.5
