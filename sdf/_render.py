"""Scenes to images."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, overload

from jax.sharding import Mesh
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, image_size
from arraygfx._compiling.programs import program, program_in_batches
from arraygfx._core.color import Color
from arraygfx._core.image import Image, shrink
from arraygfx._core.nodes import replaced
from arraygfx._jax.sharding import Devices, Workers, in_bands, mesh_of, workers_for
from arraygfx.sdf._camera import Camera
from arraygfx.sdf._derivatives.image import differentiable_image
from arraygfx.sdf._dispatch.choice import (
    eager_with_table,
    eager_without_table,
    shape_or_table,
    table_under_transform,
)
from arraygfx.sdf._dispatch.drawing import is_matte, render_eagerly, sampled_windows, stitched
from arraygfx.sdf._lights.sources import Light
from arraygfx.sdf._marching.march import MarchRange
from arraygfx.sdf._pipeline import Frame
from arraygfx.sdf._scenes.fixed_form import fixed_form, has_fixed_form
from arraygfx.sdf._scenes.precision import centered, coarseness, warn_if_coarse
from arraygfx.sdf._scenes.scene import Quality, Scene, as_scene, world_of
from arraygfx.sdf._scenes.world import World, with_background
from arraygfx.sdf._scheduling.scheduler import SIDE
from arraygfx.sdf._shapes.chain import recursion_guard
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._table.table import poison

# Enough to go through a glass cube by way of its corners; and through eight translucent solids.
BOUNCES, LAYERS = 6, 16


class Buffers(NamedTuple):
    """An image with its geometry. Like colour, each is a pixel's mean, and a miss counts as 0."""

    image: Image
    depth: Float[Array, "height width"]  # along the ray, in world units
    normal: Float[Array, "height width 3"]  # in world axes
    mask: Float[Array, "height width"]


@overload
def render(
    scene: Scene | Shape, width: int, height: int, *, buffers: Literal[False] = ..., **options: Any
) -> Image: ...
@overload
def render(
    scene: Scene | Shape, width: int, height: int, *, buffers: Literal[True], **options: Any
) -> Buffers: ...
def render(  # type: ignore[misc]
    scene: Scene | Shape,
    width: int,
    height: int,
    *,
    samples: int = 1,
    buffers: bool = False,
    bounces: int = BOUNCES,
    layers: int = LAYERS,
    steps: int = 128,
    tolerance: Numbers = None,
    far: Numbers = None,
    mesh: Mesh | None = None,
    devices: Devices = None,
    camera: Camera | None = None,
    lights: Light | Iterable[Light] | None = None,
    background: Color = None,
) -> Image | Buffers:
    """Draw a scene, or a shape with the default camera and lights, as an image.

    Args:
        samples: each pixel is the mean of `samples` x `samples` rays.
        buffers: return the image together with depth, normals and a mask.
        bounces: how many times a ray is mirrored or refracted. After that it sees the sky.
        layers: how many translucent surfaces deep it looks. `sdf.layers` tells if that is too few.
        camera, lights, background: as for `Scene`. Each takes the place of the scene's own.
        steps, tolerance, far, devices, mesh: as for `march`.
    """
    scene = as_scene(scene, camera=camera, lights=lights, background=background)
    size, mesh = image_size(width, height, samples), mesh_of(mesh, devices)
    quality = Quality.of(steps, tolerance, far, bounces, layers)
    output = "buffers" if buffers else "image"
    return render_channels(scene, size, int(samples), quality, output, mesh, _split)


def _split(pixels: Array) -> Image | Buffers:
    if pixels.shape[-1] == 4:
        return pixels
    return Buffers(pixels[..., :4], pixels[..., 4], pixels[..., 5:8], pixels[..., 8])


def render_channels(
    scene: Scene,
    size: tuple[int, int],
    samples: int,
    quality: Quality,
    output: str,
    mesh: Mesh | None,
    finish: Callable[[Any], Any],
) -> Any:
    """`finish` of a picture's channels, by whichever way has the least to compile."""
    fine, around = (size[0] * samples, size[1] * samples), (replaced(scene, shape=None), quality)

    def plain(shape: Shape, scene: Scene, quality: Quality) -> Any:
        return finish(render_eagerly(shape, scene, quality, size, samples, output))

    if has_fixed_form(scene):
        if (found := eager_with_table(plain, scene.shape, *around, mesh=mesh)) is not None:
            return found
        is_plain = output != "layers" and is_matte(scene)
        table = table_under_transform(
            scene.shape, around, mesh=workers_for(mesh, around), is_plain=is_plain
        )
        if table is not None:
            windows = sampled_windows(*fixed_form(scene, table, fine, quality, output), fine)
            return _join_windows(windows, fine, samples, output, scene.background, finish)
    with recursion_guard():
        if (found := eager_without_table(plain, scene.shape, *around, mesh=mesh)) is not None:
            return found
        scene = replaced(scene, shape=shape_or_table(scene.shape))
        devices = workers_for(mesh, (scene, quality))
        found, share = _render_pipeline(scene, size, samples, quality, output, devices, finish)
    warn_if_coarse(share)
    return found


@program
def _join_windows(
    windows: Any, fine: tuple[int, int], samples: int, output: str, background: Any, finish: Any
) -> Any:
    return finish(with_background(shrink(stitched(windows, fine), samples), output, background))


@program_in_batches
def _render_pipeline(
    scene: Scene,
    size: tuple[int, int],
    samples: int,
    quality: Quality,
    output: str,
    mesh: Workers,
    finish: Callable[[Array], Any],
) -> Any:
    fine = size[0] * samples, size[1] * samples
    world, march_range, options = world_of(scene, fine, quality, output)
    frame = Frame(*size, samples, options)

    def band(given: tuple[World, MarchRange], top: Array | None, rows: int) -> Array:
        return differentiable_image(frame, rows, top, *given)

    pixels = in_bands(mesh, band, centered(world, march_range), size[1], multiple=SIDE, uneven=True)
    found = finish(with_background(pixels + poison(world), output, scene.background))
    return found, coarseness(world, march_range, fine)
