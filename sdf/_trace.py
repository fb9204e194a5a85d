"""`trace`: the colour of any array of rays."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import Mesh
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, broadcast_batches, coordinates
from arraygfx._compiling.programs import program_in_batches
from arraygfx._core.nodes import replace_unchecked
from arraygfx._core.vectors import unit
from arraygfx._jax.kernels import take
from arraygfx._jax.loops import iota
from arraygfx._jax.sharding import Devices, map_bands, mesh_of
from arraygfx._jax.staging import array_spec, staged
from arraygfx.sdf._dispatch.choice import run_eagerly, shape_or_table
from arraygfx.sdf._dispatch.drawing import trace_eagerly
from arraygfx.sdf._marching.march import MarchRange, Vectors
from arraygfx.sdf._pipeline import integrator_for
from arraygfx.sdf._render import BOUNCES, LAYERS
from arraygfx.sdf._scenes.fixed_form import has_fixed_form
from arraygfx.sdf._scenes.scene import Quality, Scene, as_scene, world_of
from arraygfx.sdf._scenes.world import Options, World, on_background
from arraygfx.sdf._scheduling.scheduler import scheduler_for
from arraygfx.sdf._shading.caster import RayCaster, Replay, replay_chunk_size
from arraygfx.sdf._shapes.chain import recursion_guard
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._table.table import nan_if_invalid

# How many matte rays are differentiated together. It is chosen before the device is known.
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
    mesh: Mesh | None = None,
    devices: Devices = None,
) -> Float[Array, "... 4"]:
    """What the rays from `origins[..., 3]` along `directions[..., 3]` see, as an image's pixels.

    Each is differentiable, but has no neighbours to find edges with: to fit outlines, `render`.

    Args:
        bounces, layers, steps, tolerance, far, devices, mesh: as for `render`.
    """
    rays = coordinates(origins, "origins", 3), coordinates(directions, "directions", 3)
    broadcast_batches(origins=rays[0].shape[:-1], directions=rays[1].shape[:-1])
    scene, quality = as_scene(scene), Quality.of(steps, tolerance, far, bounces, layers)
    scene = replace_unchecked(scene, camera=None)  # whose pixels would set the tolerance
    inputs = scene.shape, replace_unchecked(scene, shape=None), quality, *rays
    mesh, is_fixed = mesh_of(mesh, devices), has_fixed_form(scene)
    if all(x.size for x in rays):
        pixels = run_eagerly(trace_eagerly, *inputs, mesh=mesh, may_use_table=is_fixed)
        if pixels is not None:
            return pixels
    with recursion_guard():
        return _trace(
            replace_unchecked(scene, shape=shape_or_table(scene.shape)), *rays, quality, mesh
        )


@program_in_batches
def _trace(
    scene: Scene, origins: Array, directions: Array, quality: Quality, mesh: Mesh | None
) -> Array:
    origins, directions = jnp.broadcast_arrays(origins, unit(directions))
    batch_shape = origins.shape[:-1]
    if not math.prod(batch_shape):
        return jnp.zeros((*batch_shape, 4))
    world, march_range, options = world_of(scene, (1, 1), quality, "image")

    def band(inputs: Any, first: Array | None, count: int) -> Float[Array, "rays 4"]:
        rays = inputs[2:] if first is None else [take(x, first + iota(count)) for x in inputs[2:]]
        return _colors(options, *inputs[:2], *(x.T for x in rays)).T

    inputs = march_range, world, origins.reshape(-1, 3), directions.reshape(-1, 3)
    pixels = map_bands(mesh, band, inputs, math.prod(batch_shape), multiple=1)
    pixels = on_background(pixels.reshape(*batch_shape, 4), scene.background, scene.tone)
    is_nan = jnp.isnan(origins + directions).any(axis=-1, keepdims=True)
    return jnp.where(is_nan, jnp.nan, pixels) + nan_if_invalid(world)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _colors(
    options: Options, march_range: MarchRange, world: World, origin: Vectors, direction: Vectors
) -> Float[Array, "4 rays"]:
    def run(on_cpu: bool, inputs: Any) -> Array:
        march_range, world, *rays = inputs
        scheduler = scheduler_for(on_cpu, *world)

        def tile(origin: Vectors, direction: Vectors) -> Array:
            caster = RayCaster.of(scheduler, world, march_range, options, origin)
            return integrator_for(options).shade(caster, origin, direction).value

        return scheduler.map_rays(tile, *rays)

    return staged(run, (march_range, world, origin, direction), array_spec(4, origin.shape[1]))


@_colors.defjvp
def _colors_jvp(options: Options, primals: Any, tangents: Any) -> Any:
    march_range, count = lax.stop_gradient(primals[0]), primals[2].shape[1]
    size = min(replay_chunk_size(_CHUNK, primals[1], options), count)

    def replayed(world: World, *rays: Vectors) -> Array:
        @jax.checkpoint
        def chunk(rays: tuple[Vectors, Vectors]) -> Array:
            caster = Replay.of(None, world, march_range, options, rays[0])
            return integrator_for(options).shade(caster, *rays).value

        padded = (jnp.pad(x, ((0, 0), (0, -count % size)), "edge") for x in rays)
        chunks = tuple(x.reshape(3, -1, size).swapaxes(0, 1) for x in padded)
        return lax.map(chunk, chunks).swapaxes(0, 1).reshape(4, -1)[:, :count]

    return jax.jvp(replayed, primals[1:], tangents[1:])
