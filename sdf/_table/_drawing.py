"""The program behind plain calls of `render`, `layers` and `trace`."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._arguments import float_dtype
from arraygfx._host import aligned
from arraygfx._nodes import replaced
from arraygfx._programs import program
from arraygfx._staging import shaped, staged
from arraygfx._unroll import lanewise
from arraygfx._vectors import Scalar, unit
from arraygfx.sdf._anchor import centered
from arraygfx.sdf._derivative import averaged, positions
from arraygfx.sdf._device import device_for, tile_of
from arraygfx.sdf._march import poison
from arraygfx.sdf._peeling import backed
from arraygfx.sdf._precision import coarseness, warn_if_coarse
from arraygfx.sdf._scene import Effort, Scene, world_of
from arraygfx.sdf._shape import Shape
from arraygfx.sdf._sight import look
from arraygfx.sdf._table._setting import backdrop, setting_of, with_ready_dome
from arraygfx.sdf._table._shape import Table
from arraygfx.sdf._table._windows import HEIGHT, WIDTH, Place, in_windows, over_rays
from arraygfx.sdf._tracing import Range
from arraygfx.sdf._world import Options, World


def picture(
    shape: Shape, scene: Scene, effort: Effort, size: tuple[int, int], samples: int, output: str
) -> Float[np.ndarray, "height width channels"]:
    draw = _drawer(shape, scene, effort, (size[0] * samples, size[1] * samples), samples, output)
    no_rays = [aligned((HEIGHT, WIDTH, 3), float_dtype(), zeroed=False)] * 2
    shares = []

    def window(place: Place) -> Any:
        pixels, share = draw(place, *no_rays)
        shares.append(share)
        return pixels

    pixels = in_windows(window, size[1], size[0])
    warn_if_coarse(float(shares[0]))
    return pixels


def colors(shape: Shape, scene: Scene, effort: Effort, *rays: Any) -> Float[np.ndarray, "... 4"]:
    draw = _drawer(shape, scene, effort, (1, 1), 0, "image")
    pixels = over_rays(lambda *window: draw(*window)[0], *rays)
    return np.where(
        np.isnan(np.add(*map(np.asarray, rays))).any(axis=-1, keepdims=True), np.nan, pixels
    )


def _drawer(
    shape: Shape, scene: Scene, effort: Effort, fine: tuple[int, int], samples: int, output: str
) -> Any:
    counts, size = np.array(samples, np.int32), np.array(fine, float_dtype())
    if not isinstance(shape, Table):
        own = with_ready_dome(replaced(scene, shape=shape)), effort, output
        return functools.partial(_own_window, *own, size, counts)
    world, scope, options = setting_of(scene, shape, fine, effort, output)
    channels = options.channels
    if output == "image" and not options.is_plain:  # beside such light, buffers cost nothing
        options = options._replace(output="buffers")
    given: Any = world, scope, options, backdrop(scene), size, counts

    def draw(*window: Any) -> Any:
        pixels, share = _window(*given, *window)
        return np.asarray(pixels)[..., :channels], share

    return draw


@program
def _own_window(scene: Scene, effort: Effort, output: str, fine: Any, *rest: Any) -> Any:
    """For a scene that is compiled for itself. Its size is still data."""
    return _pixels(*world_of(scene, fine, effort, output), scene.background, fine, *rest)


def _pixels(
    world: World,
    scope: Range,
    options: Options,
    background: Array | None,
    fine: Float[Array, "2"],
    samples: Array,
    place: Place,
    *rays: Float[Array, "height width 3"],
) -> tuple[Float[Array, "height width channels"], Scalar]:
    """A window of a picture of `fine` samples, and the scene's `coarseness`.

    A pixel is the mean of `samples` squared of the camera's rays; or, for 0, one of `rays`.
    """
    if isinstance(world.shape, Table):
        world = world._replace(shape=world.shape._prepared())
    share, invalid = coarseness(world, scope, fine), poison(world)
    world, scope = centered(world, scope, samples > 0)

    def run(on_cpu: bool, given: Any) -> Array:
        world, scope, samples, place, rays = given
        device = device_for(on_cpu, *world)

        def tile(corner: tuple[Array, Array], size: tuple[int, int]) -> Array:
            def given() -> tuple[Array, Array]:
                origin, direction = (tile_of(x, corner, size) for x in rays)
                return origin, lanewise(unit, direction)

            def aim(camera: Any) -> Any:
                return lax.cond(samples > 0, lambda: camera, given)

            look_at = functools.partial(look, device, world, scope, options, aim=aim)
            pixels = positions(place[0], (corner[0], corner[1] + place[1]), size)
            return averaged(look_at, options.channels, pixels, jnp.maximum(samples, 1))

        return device.map_tiles(tile, HEIGHT, WIDTH, place[2:])

    like = shaped(HEIGHT, WIDTH, options.channels)
    pixels = staged(run, (world, scope, samples, place, rays), like)
    return backed(pixels + invalid, options.output, background), share


_window = program(_pixels)
