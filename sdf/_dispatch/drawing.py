"""Images of any size from one program, which draws a window of a fixed size.

Eager calls use wide windows of pixels. Derivatives and antialiasing compare neighbouring samples,
so they use square windows of samples that overlap.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import float_dtype
from arraygfx._compiling.programs import program
from arraygfx._core.nodes import replace_unchecked
from arraygfx._core.vectors import Scalar, unit
from arraygfx._jax.host import aligned
from arraygfx._jax.staging import array_spec, staged
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._derivatives.antialiasing import antialiased_samples
from arraygfx.sdf._derivatives.image import HALO, image_jvp, primary_hits
from arraygfx.sdf._dispatch.windows import (
    HEIGHT,
    WIDTH,
    WindowRect,
    in_squares,
    in_windows,
    rays_in_windows,
)
from arraygfx.sdf._marching.march import MarchRange
from arraygfx.sdf._pipeline import pixel_corners, supersample, trace_samples
from arraygfx.sdf._scenes.fixed_form import background_of, fixed_form, with_prepared_sky
from arraygfx.sdf._scenes.precision import centered, coarseness, warn_if_coarse
from arraygfx.sdf._scenes.scene import Quality, Scene, is_sunlit_matte, world_of
from arraygfx.sdf._scenes.world import Options, World, with_background
from arraygfx.sdf._scheduling.scheduler import scheduler_for, tile_of
from arraygfx.sdf._shapes.chain import MAX_DEPTH
from arraygfx.sdf._shapes.paint import terms_of
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._table.table import Table, nan_if_invalid

# The side of a window of samples, including its halo.
_SAMPLE_WINDOW = 128
_SAMPLE_GRID = _SAMPLE_WINDOW, _SAMPLE_WINDOW
# The same for an eager antialiased image: one more tile, so that powers of two leave no sliver.
_EAGER_WINDOW = 136
SampleWindow = Float[Array, "side side channels"]


def render_eagerly(
    shape: Shape, scene: Scene, quality: Quality, size: tuple[int, int], samples: int, output: str
) -> Float[np.ndarray, "height width channels"]:
    grid_size = size[0] * samples, size[1] * samples
    draw = _window_renderer(shape, scene, quality, grid_size, samples, output)
    unused = aligned((HEIGHT, WIDTH, 3), float_dtype(), zeroed=False)
    no_rays = [] if quality.antialias else [unused] * 2
    errors = []

    def window(rect: WindowRect) -> Any:
        pixels, error = draw(rect, *no_rays)
        errors.append(error)
        return pixels

    if quality.antialias:
        pixels = in_squares(window, size[1], size[0], samples, _EAGER_WINDOW - 2 * HALO)
    else:
        pixels = in_windows(window, size[1], size[0])
    warn_if_coarse(float(errors[0]))
    return pixels


def trace_eagerly(
    shape: Shape, scene: Scene, quality: Quality, *rays: Any
) -> Float[np.ndarray, "... 4"]:
    draw = _window_renderer(shape, scene, quality, (1, 1), 0, "image")
    pixels = rays_in_windows(lambda *window: draw(*window)[0], *rays)
    is_nan = np.isnan(np.add(*map(np.asarray, rays))).any(axis=-1, keepdims=True)
    return np.where(is_nan, np.nan, pixels)


def _window_renderer(
    shape: Shape,
    scene: Scene,
    quality: Quality,
    grid_size: tuple[int, int],
    samples: int,
    output: str,
) -> Any:
    """`_render_window`, with all but the rectangle and the rays filled in."""
    counts, size = np.array(samples, np.int32), np.array(grid_size, float_dtype())
    if not isinstance(shape, Table):
        arguments = with_prepared_sky(replace_unchecked(scene, shape=shape)), quality, output
        return functools.partial(_tree_window, *arguments, size, counts)
    world, march_range, options = fixed_form(scene, shape, grid_size, quality, output)
    channels = options.channels
    if output == "image" and not options.is_matte:  # buffers add little here, so share one program
        options = options._replace(output="buffers")
    inputs: Any = world, march_range, options, background_of(scene), size, counts

    def draw(*window: Any) -> Any:
        pixels, error = _table_window(*inputs, *window)
        return np.asarray(pixels)[..., :channels], error

    return draw


@program
def _tree_window(scene: Scene, quality: Quality, output: str, size: Any, *rest: Any) -> Any:
    """For a shape whose tree is compiled. The image's size is still a run-time value."""
    return _render_window(*world_of(scene, size, quality, output), scene.background, size, *rest)


def _render_window(
    world: World,
    march_range: MarchRange,
    options: Options,
    background: Array | None,
    grid_size: Float[Array, "2"],
    samples: Array,
    rect: WindowRect,
    *rays: Float[Array, "height width 3"],
) -> tuple[Float[Array, "height width channels"], Scalar]:
    """One window of an image, and the scene's `coarseness`.

    A pixel is the mean of `samples` squared camera rays; or, if `samples` is 0, one of `rays`.
    An antialiased window is a square of samples instead, which are left to the caller to average.
    """
    if isinstance(world.shape, Table):
        world = world._replace(shape=world.shape._prepared())
    error, invalid = coarseness(world, march_range, grid_size), nan_if_invalid(world)
    world, march_range = centered(world, march_range, samples > 0)

    def run(on_cpu: bool, inputs: Any) -> Array:
        world, march_range, samples, rect, rays = inputs
        scheduler = scheduler_for(on_cpu, *world)

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> Array:
            def user_rays() -> tuple[Array, Array]:
                origin, direction = (tile_of(x, corner, size) for x in rays)
                return origin, vmap_unrolled(unit, direction)

            def choose_rays(camera_rays: Any) -> Any:
                return lax.cond(samples > 0, lambda: camera_rays, user_rays)

            def trace(positions: Array) -> Any:
                return trace_samples(scheduler, world, march_range, options, positions, choose_rays)

            pixels = pixel_corners(rect[0], (corner[0], corner[1] + rect[1]), size)
            return supersample(trace, options.channels, pixels, jnp.maximum(samples, 1))

        return scheduler.map_tiles(tile, HEIGHT, WIDTH, rect[2:])

    if options.antialias:
        place = rect[:2] - HALO, rect[2:] + 2 * HALO
        pixels = antialiased_samples(options, (_EAGER_WINDOW,) * 2, world, march_range, *place)
        pixels = pixels[HALO:-HALO, HALO:-HALO]
    else:
        spec = array_spec(HEIGHT, WIDTH, options.channels)
        pixels = staged(run, (world, march_range, samples, rect, rays), spec)
    return with_background(pixels + invalid, options.output, background, options.tone), error


_table_window = program(_render_window)


def is_matte(scene: Scene) -> bool:
    """False for a tree that is too deep to walk, which gets a table anyway."""
    return scene.shape._depth < MAX_DEPTH and is_sunlit_matte(scene, terms_of(scene.shape))


def _stride(length: int) -> int:
    """The step between windows. They divide `length` evenly, so that the last is no sliver."""
    return -(-length // -(-length // (_SAMPLE_WINDOW - 2 * HALO)))


def sampled_windows(
    world: World, march_range: MarchRange, options: Options, size: tuple[int, int]
) -> list[list[SampleWindow]]:
    (width, height), (across, down) = size, map(_stride, size)
    used = np.array([down, across], np.int32) + 2 * HALO
    draw: Any = functools.partial(_sample_window, options, *_centered(world, march_range))
    tops, lefts = range(-HALO, height - HALO, down), range(-HALO, width - HALO, across)
    return [[draw(np.array([y, x, height, width], np.int32), used) for x in lefts] for y in tops]


def stitched(
    windows: list[list[SampleWindow]], size: tuple[int, int]
) -> Float[Array, "h w channels"]:
    across, down = map(_stride, size)
    grid = jnp.array(windows)[:, :, HALO : HALO + down, HALO : HALO + across].swapaxes(1, 2)
    return grid.reshape(len(windows) * down, -1, grid.shape[-1])[: size[1], : size[0]]


# As one program, it gives every array a tangent if any has one, so that windows compile once.
_centered = program(centered)


@program
def _sample_window(
    options: Options, world: World, march_range: MarchRange, placement: Array, used: Array
) -> SampleWindow:
    if options.antialias:
        values = antialiased_samples(options, _SAMPLE_GRID, world, march_range, placement[:2], used)
    else:
        values = _samples(options, world, march_range, placement, used)
    return values + nan_if_invalid(world)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _samples(options: Options, *inputs: Any) -> SampleWindow:
    return primary_hits(options, _SAMPLE_GRID, *inputs).value


@_samples.defjvp
def _samples_jvp(
    options: Options, primals: Any, tangents: Any
) -> tuple[SampleWindow, SampleWindow]:
    world, march_range, placement, _ = primals
    primaries = primary_hits(options, _SAMPLE_GRID, *primals)
    return primaries.value, image_jvp(
        options, world, tangents[0], march_range, primaries, placement
    )
