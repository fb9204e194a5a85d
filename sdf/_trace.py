"""`trace`: the colour of any array of rays."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._arguments import Numbers, broadcast_things, coordinates
from arraygfx._nodes import replaced
from arraygfx._programs import program_in_batches
from arraygfx._staging import shaped, staged
from arraygfx._vectors import unit
from arraygfx.sdf._chain import compiled_for_itself
from arraygfx.sdf._device import device_for
from arraygfx.sdf._march import poison
from arraygfx.sdf._peeling import on_background, peeled
from arraygfx.sdf._render import BOUNCES, LAYERS
from arraygfx.sdf._scene import Effort, Scene, as_scene, world_of
from arraygfx.sdf._shape import Shape
from arraygfx.sdf._table._choice import in_own_windows, plainly, to_compile
from arraygfx.sdf._table._drawing import colors
from arraygfx.sdf._table._setting import has_setting
from arraygfx.sdf._tracer import Replay, Tracer, replayed_together
from arraygfx.sdf._tracing import Range, Vectors
from arraygfx.sdf._world import Options, World

# Rays that are differentiated together, if they are plain. It is chosen before the device is known.
_CHUNK = 1 << 13


def trace(
    scene: Scene | Shape,
    origins: Numbers,
    directions: Numbers,
    *,
    bounces: int = BOUNCES,
    layers: int = LAYERS,
    steps: int = 128,
    tolerance: Numbers = None,
    far: Numbers = None,
) -> Float[Array, "... 4"]:
    """What the rays from `origins[..., 3]` along `directions[..., 3]` see, as an image's pixels.

    Each is differentiable, but has no neighbours to find edges with: to fit outlines, `render`.

    Args:
        bounces, layers, steps, tolerance, far: as for `render`.
    """
    rays = coordinates(origins, "origins", 3), coordinates(directions, "directions", 3)
    broadcast_things(origins=rays[0].shape[:-1], directions=rays[1].shape[:-1])
    scene, effort = as_scene(scene), Effort.of(steps, tolerance, far, bounces, layers)
    scene = replaced(scene, camera=None)  # whose pixels would set the tolerance
    given, is_some = (
        (scene.shape, replaced(scene, shape=None), effort, *rays),
        all(x.size for x in rays),
    )
    if is_some and has_setting(scene) and (found := plainly(colors, *given)) is not None:
        return found
    with compiled_for_itself():
        if is_some and (found := in_own_windows(colors, *given, mesh=None)) is not None:
            return found
        return _trace(replaced(scene, shape=to_compile(scene.shape)), *rays, effort)


@program_in_batches
def _trace(scene: Scene, origins: Array, directions: Array, effort: Effort) -> Array:
    origins, directions = jnp.broadcast_arrays(origins, unit(directions))
    leading = origins.shape[:-1]
    if not math.prod(leading):
        return jnp.zeros((*leading, 4))
    world, scope, options = world_of(scene, (1, 1), effort, "image")
    pixels = _colors(options, scope, world, *(x.reshape(-1, 3).T for x in (origins, directions)))
    pixels = on_background(pixels.T.reshape(*leading, 4), scene.background)
    is_nan = jnp.isnan(origins + directions).any(axis=-1, keepdims=True)
    return jnp.where(is_nan, jnp.nan, pixels) + poison(world)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _colors(
    options: Options, scope: Range, world: World, origin: Vectors, direction: Vectors
) -> Float[Array, "4 rays"]:
    def run(on_cpu: bool, given: Any) -> Array:
        scope, world, *rays = given
        device = device_for(on_cpu, *world)

        def tile(origin: Vectors, direction: Vectors) -> Array:
            return peeled(Tracer.of(device, world, scope, options, origin), origin, direction)[0]

        return device.map_lanes(tile, *rays)

    return staged(run, (scope, world, origin, direction), shaped(4, origin.shape[1]))


@_colors.defjvp
def _colors_jvp(options: Options, primals: Any, tangents: Any) -> Any:
    scope, count = lax.stop_gradient(primals[0]), primals[2].shape[1]
    size = min(replayed_together(_CHUNK, primals[1], options), count)

    def replayed(world: World, *rays: Vectors) -> Array:
        @jax.checkpoint
        def chunk(rays: tuple[Vectors, Vectors]) -> Array:
            return peeled(Replay.of(None, world, scope, options, rays[0]), *rays)[0]

        padded = (jnp.pad(x, ((0, 0), (0, -count % size)), "edge") for x in rays)
        chunks = tuple(x.reshape(3, -1, size).swapaxes(0, 1) for x in padded)
        return lax.map(chunk, chunks).swapaxes(0, 1).reshape(4, -1)[:, :count]

    return jax.jvp(replayed, primals[1:], tangents[1:])
