"""Scenes to images."""

from typing import Any, Literal, NamedTuple, overload

import equinox as eqx
from jax.sharding import Mesh
from jaxtyping import Array, Float

from arraygfx._arguments import Numbers, image_size, instance
from arraygfx._color import premultiply
from arraygfx._image import Image, over
from arraygfx._mesh import in_bands, mesh_for
from arraygfx.sdf._derivative import Frame, trace_image
from arraygfx.sdf._device import SIDE
from arraygfx.sdf._light import Lighting, daylight
from arraygfx.sdf._march import march_options, poison
from arraygfx.sdf._scene import Scene, framing
from arraygfx.sdf._shape import Shape, prepared
from arraygfx.sdf._sight import Options, World
from arraygfx.sdf._tracing import Range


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
    steps: int = 128,
    tolerance: Numbers = None,
    far: Numbers = None,
    mesh: Mesh | None = None,
) -> Image | Buffers:
    """Draw a scene, or a shape with the default camera and lights, as an image.

    Args:
        samples: each pixel is the mean of `samples` x `samples` rays.
        buffers: return the image together with depth, normals and a mask.
        steps, tolerance, far, mesh: as for `march`.
    """
    instance(scene, "scene", (Scene, Shape), "a Scene or a shape")
    size = image_size(width, height, samples)
    steps, tolerance, far = march_options(steps, tolerance, far)
    frame = Frame(*size, int(samples), Options(steps, bool(buffers)))
    scene = scene if isinstance(scene, Scene) else Scene(scene)
    return _render(scene, frame, tolerance, far, mesh_for(mesh, (scene, tolerance, far)))


@eqx.filter_jit
def _render(
    scene: Scene, frame: Frame, tolerance: Any, far: Any, mesh: Mesh | None
) -> Image | Buffers:
    width, height, samples, options = frame
    shape = prepared(scene.shape)
    scope = Range.of(shape, tolerance, far)
    camera = scene.camera or framing(scope.boxes, width / height)
    lighting = Lighting.of(daylight() if scene.lights is None else scene.lights)
    world = World(shape, camera._pencil(width * samples, height * samples), lighting)

    def band(given: tuple[World, Range], top: Array | None, rows: int) -> Array:
        return trace_image(frame, rows, top, *given)

    pixels = in_bands(mesh, band, (world, scope), height, multiple=SIDE, uneven=True) + poison(
        world
    )
    image = pixels[..., :4]
    if scene.background is not None:
        image = over(image, premultiply(scene.background)[None, None], image[..., 3:])
    return (
        Buffers(image, pixels[..., 4], pixels[..., 5:8], pixels[..., 8])
        if options.geometry
        else image
    )
