"""Deep images: they keep each pixel's surfaces apart, so two merge as their shapes' union does."""

import functools

import equinox as eqx
import jax.numpy as jnp
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float

from arraygfx._base.arguments import Numbers, check_type, image_size, namespace
from arraygfx._base.arguments import count as whole_number
from arraygfx._base.registry import stored_as
from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.color import Color, one_rgba
from arraygfx._core.displayed import Displayed
from arraygfx._core.image import over
from arraygfx._jax.sharding import Devices, mesh_of
from arraygfx.sdf._render import BOUNCES, render_channels
from arraygfx.sdf._scenes.scene import Quality, Scene, as_scene
from arraygfx.sdf._scenes.world import LAYER_CHANNELS, LINEAR, on_background
from arraygfx.sdf._shapes.shape import Shape

_COUNT = 4  # the default number of layers, which holds two translucent solids


@stored_as("sdf.layers")
class Layers(Displayed, eqx.Module):
    """At each pixel, the surfaces in order of depth, up to and including the first opaque one.

    `a | b` merges two of one size and count. That is associative, and its identity is `empty`.
    """

    depth: Float[Array, "... height width count"]  # along the ray; infinite where there is none
    color: Float[Array, "... height width count 4"]  # as in an image; zeros where there is none
    beyond: Float[Array, "... height width"]  # the depth of the first surface left out, or infinite
    linear: bool = eqx.field(default=False, static=True)  # whether the colours are linear light

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({"linear": False} | state)  # which a pickle from 0.1.0 lacks

    @staticmethod
    def empty(width: int, height: int, *, count: int = _COUNT, linear: bool = False) -> "Layers":
        """The layers of nothing; with `linear`, to merge with those of `tone="linear"`."""
        shape = *image_size(width, height)[::-1], whole_number(count, "count")
        depth = jnp.full(shape, jnp.inf, float)
        return Layers(depth, jnp.zeros((*depth.shape, 4)), depth[..., 0], bool(linear))

    @property
    def overflow(self) -> Bool[Array, "... height width"]:
        """Where a surface could be seen, but there were too few layers to hold it."""
        return self.beyond < jnp.inf

    def flatten(self, background: Color = None) -> Float[Array, "... height width 4"]:
        """The image: each layer over those behind it."""
        image = functools.reduce(
            lambda front, back: over(front, back, front[..., 3:]), jnp.unstack(self.color, axis=-2)
        )
        color = None if background is None else one_rgba(background, "background")
        return on_background(image, color, LINEAR if self.linear else "clip")

    def __or__(self, other: "Layers") -> "Layers":
        check_type(other, "other", Layers, "Layers")
        if self.depth.shape != other.depth.shape:
            raise ValueError(
                "layers must have the same height, width and count to merge, "
                f"got {self.depth.shape} and {other.depth.shape}"
            )
        if self.linear != other.linear:
            raise ValueError(
                "layers must both be linear light or both sRGB to merge, got one of each: "
                'give both tone="linear", or Layers.empty linear=True'
            )
        return _merged(self, other)


@bounded_jit
def _merged(a: Layers, b: Layers) -> Layers:
    count, unknown = a.depth.shape[-1], jnp.minimum(a.beyond, b.beyond)[..., None]
    depth, color = jnp.concatenate([a.depth, b.depth], -1), jnp.concatenate([a.color, b.color], -2)
    order = jnp.argsort(depth, axis=-1, stable=True)
    depth = jnp.take_along_axis(depth, order, -1)
    color = jnp.take_along_axis(color, order[..., None], -2)
    # Past a surface that was left out, the order is not known.
    is_known = ~(depth > unknown)
    is_opaque = is_known & (color[..., 3] >= 1)
    is_kept = is_known & (jnp.cumsum(is_opaque, axis=-1) == is_opaque)
    depth, color = jnp.where(is_kept, depth, jnp.inf), jnp.where(is_kept[..., None], color, 0)
    beyond = jnp.minimum(depth[..., count], unknown[..., 0])
    beyond = jnp.where(is_opaque[..., :count].any(axis=-1), jnp.inf, beyond)
    return Layers(depth[..., :count], color[..., :count, :], beyond, a.linear)


def layers(
    scene: Scene | Shape,
    width: int,
    height: int,
    *,
    count: int = _COUNT,
    bounces: int = BOUNCES,
    steps: int = 128,
    tolerance: Numbers = None,
    far: Numbers = None,
    mesh: Mesh | None = None,
    devices: Devices = None,
    layers: int | None = None,
) -> Layers:
    """The first `count` surfaces at each pixel. A translucent solid has two: its front and back.

    With one camera and lights, the layers of `a | b` are those of `a` merged with those of `b`, if
    no light passes between the two, and no translucent solid overlaps another solid.

    Each layer is differentiable, but its outline is not: to fit outlines, `render`.

    Args:
        layers: another name for `count`, as `render` calls it.
        bounces, steps, tolerance, far, devices, mesh: as for `render`.
    """
    scene, size = as_scene(scene), image_size(width, height)
    if layers is not None and count not in (_COUNT, layers):
        raise ValueError(f"give count or layers, but got both: {count} and {layers}")
    count = whole_number(count, "count") if layers is None else whole_number(layers, "layers")
    quality = Quality.of(steps, tolerance, far, bounces, count)
    found = render_channels(scene, size, 1, quality, "layers", mesh_of(mesh, devices), _split)
    return Layers(found.depth, found.color, found.beyond, scene.tone == LINEAR)


def _split(channels: Float[Array, "height width channels"]) -> Layers:
    stacked = channels.reshape(*channels.shape[:2], -1, LAYER_CHANNELS)
    depth = namespace(stacked).where(stacked[..., 5] == 0, jnp.inf, stacked[..., 4])
    return Layers(depth[..., :-1], stacked[..., :-1, :4], depth[..., -1])
