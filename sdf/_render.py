"""Scenes to images: `render`, the pipeline that it runs, and its choice of a compiled program."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, overload

from jax.sharding import Mesh
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, check_type, image_size
from arraygfx._compiling.programs import program, program_in_batches
from arraygfx._core.color import Color
from arraygfx._core.image import Image, background_image, over_image, shrink
from arraygfx._core.nodes import replace_unchecked
from arraygfx._jax.sharding import Devices, Workers, map_bands, mesh_of, workers_for
from arraygfx.sdf._camera import Camera
from arraygfx.sdf._derivatives.antialiasing import antialiased_band
from arraygfx.sdf._derivatives.image import differentiable_image
from arraygfx.sdf._dispatch.choice import run_eagerly, shape_or_table, table_under_transform
from arraygfx.sdf._dispatch.drawing import is_matte, render_eagerly, sampled_windows, stitched
from arraygfx.sdf._lights.sources import Light
from arraygfx.sdf._marching.march import MarchRange
from arraygfx.sdf._pipeline import Frame
from arraygfx.sdf._scenes.fixed_form import fixed_form, has_fixed_form, shared_tone
from arraygfx.sdf._scenes.precision import centered, coarseness, warn_if_coarse
from arraygfx.sdf._scenes.scene import Quality, Scene, as_scene, world_of
from arraygfx.sdf._scenes.world import LINEAR, World, with_background
from arraygfx.sdf._scheduling.scheduler import TILE_SIDE
from arraygfx.sdf._shapes.chain import recursion_guard
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._table.table import nan_if_invalid

# Enough for a ray through a glass cube's corners, and for eight translucent solids.
BOUNCES, LAYERS = 6, 16


class _DefaultBounces(int):
    """Distinguishes the default, which a path tracer leaves to its roulette, from `bounces=6`."""


_BOUNCES = _DefaultBounces(BOUNCES)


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
    bounces: int = _BOUNCES,
    layers: int = LAYERS,
    steps: int = 128,
    tolerance: Numbers = None,
    far: Numbers = None,
    mesh: Mesh | None = None,
    devices: Devices = None,
    camera: Camera | None = None,
    lights: Light | Iterable[Light] | None = None,
    background: Color = None,
    antialias: bool = False,
    paths: int | None = None,
    key: Array | int = 0,
    independent_gradient: bool = False,
    denoise: bool = False,
    progress: bool = True,
) -> Image | Buffers:
    """Draw a scene, or a shape with the default camera and lights, as an image.

    Args:
        samples: each pixel is the mean of `samples` x `samples` rays.
        antialias: find the edges between samples, and give each sample its share of both sides.
            The image then changes continuously as they move, and its gradient is that change.
        buffers: return the image together with depth, normals and a mask.
        bounces: how many times a ray is mirrored or refracted. After that it sees the sky.
            With `paths`, it limits a path's length, which by default is left to Russian roulette.
        layers: how many translucent surfaces a ray sees through. `sdf.layers` shows any overflow.
        camera, lights, background: as for `Scene`. Each replaces the scene's own. Here
            `background` may also be an image, which is sRGB for any tone.
        steps, tolerance, far, devices, mesh: as for `march`.
        paths: the number of light paths for each pixel, which turns on path tracing. They cover
            the pixel, so `samples` and `antialias` are not needed, and `layers` has no limit.
        key: a JAX key or an int, for the paths. The same key gives the same picture.
        independent_gradient: take the derivative from other paths than the image. The gradient of
            a squared error is then unbiased.
        denoise: filter the noise with Open Image Denoise, from the `denoise` extra. Not under
            `jit` or `grad`.
        progress: show a long path-traced render as it runs. Ctrl-C returns the work so far.
    """
    flags = {"antialias": antialias, "independent_gradient": independent_gradient}
    for name, flag in (flags | {"denoise": denoise, "progress": progress}).items():
        check_type(flag, name, bool, "True or False")
    size, mesh = image_size(width, height, samples), mesh_of(mesh, devices)
    if (behind := background_image(background, size)) is not None:
        background = "transparent"
    scene = as_scene(scene, camera=camera, lights=lights, background=background)
    if paths is None:
        if denoise:
            raise ValueError("denoise needs paths: a render without them has no noise")
        quality = Quality.of(steps, tolerance, far, bounces, layers)._replace(antialias=antialias)
        output = "buffers" if buffers else "image"
        found = render_channels(scene, size, int(samples), quality, output, mesh, _split)
    else:
        # A picture without paths should not wait for this import.
        from arraygfx.sdf._path_tracing.render import Sampling, path_traced

        limit = None if bounces is _BOUNCES else bounces
        sampling = Sampling.of(paths, limit, key, independent_gradient)
        quality = Quality.of(steps, tolerance, far, 0, layers)
        options = {"buffers": buffers, "denoise": denoise, "progress": progress}
        found = _split(path_traced(scene, size, quality, sampling, mesh, **options))
    if behind is None:
        return found
    image = over_image(found.image if buffers else found, behind, scene.tone == LINEAR)
    return found._replace(image=image) if buffers else image


@program_in_batches
def _render_pipeline(
    scene: Scene,
    size: tuple[int, int],
    samples: int,
    quality: Quality,
    output: str,
    workers: Workers,
    finish: Callable[[Array], Any],
) -> Any:
    """Scene -> world -> centre on the camera -> trace the image -> background."""
    sample_grid = size[0] * samples, size[1] * samples
    world, march_range, options = world_of(scene, sample_grid, quality, output)
    near_origin = centered(world, march_range)

    def trace_band(inputs: tuple[World, MarchRange], top: Array | None, rows: int) -> Array:
        draw = antialiased_band if options.antialias else differentiable_image
        return draw(Frame(*size, samples, options), rows, top, *inputs)

    pixels = map_bands(workers, trace_band, near_origin, size[1], multiple=TILE_SIDE, uneven=True)
    image = with_background(pixels + nan_if_invalid(world), output, scene.background, scene.tone)
    return finish(image), coarseness(world, march_range, sample_grid)


def render_channels(
    scene: Scene,
    size: tuple[int, int],
    samples: int,
    quality: Quality,
    output: str,
    mesh: Mesh | None,
    finish: Callable[[Any], Any],
) -> Any:
    """`finish` of an image's channels, from whichever program has the least to compile.

    Each computes what `_render_pipeline` does. The others draw windows of a fixed size, so that
    one program serves every image size; and, if the shape is a table, many scenes too.
    """
    settings, is_fixed = (replace_unchecked(scene, shape=None), quality), has_fixed_form(scene)

    def eager(shape: Shape, scene: Scene, quality: Quality) -> Any:
        return finish(render_eagerly(shape, scene, quality, size, samples, output))

    image = run_eagerly(eager, scene.shape, *settings, mesh=mesh, may_use_table=is_fixed)
    if image is not None:
        return image
    if is_fixed:
        matte, workers = output != "layers" and is_matte(scene), workers_for(mesh, settings)
        table = table_under_transform(scene.shape, settings, workers=workers, is_matte=matte)
        if table is not None:
            grid = size[0] * samples, size[1] * samples
            windows = sampled_windows(*fixed_form(scene, table, grid, quality, output), grid)
            tone = shared_tone(scene)
            return _join_windows(windows, grid, samples, output, scene.background, tone, finish)
    with recursion_guard():
        scene = replace_unchecked(scene, shape=shape_or_table(scene.shape))
        workers = workers_for(mesh, (scene, quality))
        image, error = _render_pipeline(scene, size, samples, quality, output, workers, finish)
    warn_if_coarse(error)
    return image


@program
def _join_windows(
    windows: Any,
    grid: tuple[int, int],
    samples: int,
    output: str,
    background: Any,
    tone: str,
    finish: Any,
) -> Any:
    pixels = shrink(stitched(windows, grid), samples)
    return finish(with_background(pixels, output, background, tone))


def _split(pixels: Array) -> Image | Buffers:
    if pixels.shape[-1] == 4:
        return pixels
    return Buffers(pixels[..., :4], pixels[..., 4], pixels[..., 5:8], pixels[..., 8])
