"""Pictures of any size from one program, which draws a window of a fixed size.

Eager calls use wide windows of pixels. Derivatives use overlapping square windows of samples.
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
from arraygfx._core.nodes import replaced
from arraygfx._core.vectors import Scalar, unit
from arraygfx._jax.host import aligned
from arraygfx._jax.staging import array_spec, staged
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._derivatives.image import HALO, image_jvp, primary_hits
from arraygfx.sdf._dispatch.windows import HEIGHT, WIDTH, WindowRect, in_windows, rays_in_windows
from arraygfx.sdf._marching.march import MarchRange
from arraygfx.sdf._pipeline import pixel_corners, supersample, trace_samples
from arraygfx.sdf._scenes.fixed_form import (
    background_or_clear,
    fixed_form,
    is_matte_in_sunlight,
    with_prepared_sky,
)
from arraygfx.sdf._scenes.precision import centered, coarseness, warn_if_coarse
from arraygfx.sdf._scenes.scene import Quality, Scene, world_of
from arraygfx.sdf._scenes.world import Options, World, with_background
from arraygfx.sdf._scheduling.scheduler import scheduler_for, tile_of
from arraygfx.sdf._shapes.chain import MAX_TREE_DEPTH
from arraygfx.sdf._shapes.paint import terms_of
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._table.table import Table, poison

# Of a window, in samples, with the halo around it.
_SAMPLE_WINDOW = 128
SampleWindow = Float[Array, "side side channels"]


def render_eagerly(
    shape: Shape, scene: Scene, quality: Quality, size: tuple[int, int], samples: int, output: str
) -> Float[np.ndarray, "height width channels"]:
    draw = _window_renderer(
        shape, scene, quality, (size[0] * samples, size[1] * samples), samples, output
    )
    no_rays = [aligned((HEIGHT, WIDTH, 3), float_dtype(), zeroed=False)] * 2
    shares = []

    def window(place: WindowRect) -> Any:
        pixels, share = draw(place, *no_rays)
        shares.append(share)
        return pixels

    pixels = in_windows(window, size[1], size[0])
    warn_if_coarse(float(shares[0]))
    return pixels


def trace_eagerly(
    shape: Shape, scene: Scene, quality: Quality, *rays: Any
) -> Float[np.ndarray, "... 4"]:
    draw = _window_renderer(shape, scene, quality, (1, 1), 0, "image")
    pixels = rays_in_windows(lambda *window: draw(*window)[0], *rays)
    return np.where(
        np.isnan(np.add(*map(np.asarray, rays))).any(axis=-1, keepdims=True), np.nan, pixels
    )


def _window_renderer(
    shape: Shape, scene: Scene, quality: Quality, fine: tuple[int, int], samples: int, output: str
) -> Any:
    counts, size = np.array(samples, np.int32), np.array(fine, float_dtype())
    if not isinstance(shape, Table):
        own = with_prepared_sky(replaced(scene, shape=shape)), quality, output
        return functools.partial(_tree_window, *own, size, counts)
    world, march_range, options = fixed_form(scene, shape, fine, quality, output)
    channels = options.channels
    if output == "image" and not options.is_matte:  # beside such light, buffers cost nothing
        options = options._replace(output="buffers")
    given: Any = world, march_range, options, background_or_clear(scene), size, counts

    def draw(*window: Any) -> Any:
        pixels, share = _table_window(*given, *window)
        return np.asarray(pixels)[..., :channels], share

    return draw


@program
def _tree_window(scene: Scene, quality: Quality, output: str, fine: Any, *rest: Any) -> Any:
    """For a scene that is compiled for itself. Its size is still data."""
    return _render_window(*world_of(scene, fine, quality, output), scene.background, fine, *rest)


def _render_window(
    world: World,
    march_range: MarchRange,
    options: Options,
    background: Array | None,
    fine: Float[Array, "2"],
    samples: Array,
    place: WindowRect,
    *rays: Float[Array, "height width 3"],
) -> tuple[Float[Array, "height width channels"], Scalar]:
    """A window of a picture of `fine` samples, and the scene's `coarseness`.

    A pixel is the mean of `samples` squared of the camera's rays; or, for 0, one of `rays`.
    """
    if isinstance(world.shape, Table):
        world = world._replace(shape=world.shape._prepared())
    share, invalid = coarseness(world, march_range, fine), poison(world)
    world, march_range = centered(world, march_range, samples > 0)

    def run(on_cpu: bool, given: Any) -> Array:
        world, march_range, samples, place, rays = given
        scheduler = scheduler_for(on_cpu, *world)

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> Array:
            def given() -> tuple[Array, Array]:
                origin, direction = (tile_of(x, corner, size) for x in rays)
                return origin, vmap_unrolled(unit, direction)

            def aim(camera: Any) -> Any:
                return lax.cond(samples > 0, lambda: camera, given)

            look_at = functools.partial(
                trace_samples, scheduler, world, march_range, options, aim=aim
            )
            pixels = pixel_corners(place[0], (corner[0], corner[1] + place[1]), size)
            return supersample(look_at, options.channels, pixels, jnp.maximum(samples, 1))

        return scheduler.map_tiles(tile, HEIGHT, WIDTH, place[2:])

    like = array_spec(HEIGHT, WIDTH, options.channels)
    pixels = staged(run, (world, march_range, samples, place, rays), like)
    return with_background(pixels + invalid, options.output, background), share


_table_window = program(_render_window)


def is_matte(scene: Scene) -> bool:
    """A deep tree counts as not, since it is too deep to walk and gets a table anyway."""
    return scene.shape._depth < MAX_TREE_DEPTH and is_matte_in_sunlight(
        scene, terms_of(scene.shape)
    )


def _stride(length: int) -> int:
    """Windows share a side evenly, so that the last is no sliver."""
    return -(-length // -(-length // (_SAMPLE_WINDOW - 2 * HALO)))


def sampled_windows(
    world: World, march_range: MarchRange, options: Options, size: tuple[int, int]
) -> list[list[SampleWindow]]:
    (width, height), (across, down) = size, map(_stride, size)
    used = np.array([down, across], np.int32) + 2 * HALO
    draw: Any = functools.partial(_sample_window, options, *_centered(world, march_range))
    return [
        [
            draw(np.array([top - HALO, left - HALO, height, width], np.int32), used)
            for left in range(0, width, across)
        ]
        for top in range(0, height, down)
    ]


def stitched(
    windows: list[list[SampleWindow]], size: tuple[int, int]
) -> Float[Array, "h w channels"]:
    across, down = map(_stride, size)
    grid = jnp.array(windows)[:, :, HALO : HALO + down, HALO : HALO + across].swapaxes(1, 2)
    return grid.reshape(len(windows) * down, -1, grid.shape[-1])[: size[1], : size[0]]


@program
def _centered(world: World, march_range: MarchRange) -> tuple[World, MarchRange]:
    """As one program, it gives every array a tangent if any has one, so those choose no other."""
    return centered(world, march_range)


@program
def _sample_window(
    options: Options, world: World, march_range: MarchRange, place: Array, used: Array
) -> SampleWindow:
    return _samples(options, world, march_range, place, used) + poison(world)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _samples(options: Options, *given: Any) -> SampleWindow:
    return primary_hits(options, (_SAMPLE_WINDOW, _SAMPLE_WINDOW), *given).value


@_samples.defjvp
def _samples_jvp(
    options: Options, primals: Any, tangents: Any
) -> tuple[SampleWindow, SampleWindow]:
    world, march_range, place, _ = primals
    primaries = primary_hits(options, (_SAMPLE_WINDOW, _SAMPLE_WINDOW), *primals)
    return primaries.value, image_jvp(options, world, tangents[0], march_range, primaries, place)
