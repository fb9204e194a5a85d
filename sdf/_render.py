"""Scenes to images."""

from typing import Any, Literal, NamedTuple, overload

import equinox as eqx
import jax.numpy as jnp
from jax.sharding import Mesh
from jaxtyping import Array, Float

from arraygfx._arguments import Numbers, image_size
from arraygfx._color import premultiply
from arraygfx._image import Image, over
from arraygfx._mesh import in_bands, mesh_for
from arraygfx.sdf._derivative import Frame, trace_image
from arraygfx.sdf._device import SIDE
from arraygfx.sdf._march import poison
from arraygfx.sdf._scene import Effort, Scene, as_scene, world_of
from arraygfx.sdf._shape import Shape
from arraygfx.sdf._tracing import Range
from arraygfx.sdf._world import World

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
) -> Image | Buffers:
    """Draw a scene, or a shape with the default camera and lights, as an image.

    Args:
        samples: each pixel is the mean of `samples` x `samples` rays.
        buffers: return the image together with depth, normals and a mask.
        bounces: how many times a ray is mirrored or refracted. After that it sees the sky.
        layers: how many translucent surfaces deep it looks. `sdf.layers` tells if that is too few.
        steps, tolerance, far, mesh: as for `march`.
    """
    scene, size = as_scene(scene), image_size(width, height, samples)
    effort = Effort.of(steps, tolerance, far, bounces, layers)
    return _render(
        scene, size, int(samples), effort, bool(buffers), mesh_for(mesh, (scene, effort))
    )


@eqx.filter_jit
def _render(
    scene: Scene,
    size: tuple[int, int],
    samples: int,
    effort: Effort,
    buffers: bool,
    mesh: Mesh | None,
) -> Image | Buffers:
    pixels = channels_of(scene, size, samples, effort, "buffers" if buffers else "image", mesh)
    image = on_background(pixels[..., :4], scene.background)
    return Buffers(image, pixels[..., 4], pixels[..., 5:8], pixels[..., 8]) if buffers else image


def channels_of(
    scene: Scene,
    size: tuple[int, int],
    samples: int,
    effort: Effort,
    output: str,
    mesh: Mesh | None,
) -> Float[Array, "height width channels"]:
    world, scope, options = world_of(scene, (size[0] * samples, size[1] * samples), effort, output)
    frame = Frame(*size, samples, options)

    def band(given: tuple[World, Range], top: Array | None, rows: int) -> Array:
        return trace_image(frame, rows, top, *given)

    return in_bands(mesh, band, (world, scope), size[1], multiple=SIDE, uneven=True) + poison(world)


def on_background(pixels: Float[Array, "... 4"], color: Float[Array, "4"] | None) -> Array:
    if color is None:
        return pixels
    return over(pixels, jnp.broadcast_to(premultiply(color), pixels.shape), pixels[..., 3:])
