"""A scene to a path-traced image, by whichever route suits the call."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float

from arraygfx._base.arguments import count, float_dtype
from arraygfx._base.jax_state import is_tracing
from arraygfx._compiling.programs import program
from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.nodes import replace_unchecked
from arraygfx._jax.sharding import Workers, map_bands, workers_for
from arraygfx.noise._hashes import ZERO_SEED, as_seed
from arraygfx.sdf._denoising import require_denoiser
from arraygfx.sdf._dispatch.choice import eager_with_table, shape_or_table
from arraygfx.sdf._path_tracing.emitters import glowing_part
from arraygfx.sdf._path_tracing.film import developed, with_less_noise
from arraygfx.sdf._path_tracing.image import Band, Means, band_means
from arraygfx.sdf._path_tracing.progressive import accumulated
from arraygfx.sdf._path_tracing.sampler import mixed
from arraygfx.sdf._path_tracing.stage import Stage
from arraygfx.sdf._scenes.fixed_form import background_of, fixed_view, has_fixed_form
from arraygfx.sdf._scenes.precision import coarseness, warn_if_coarse
from arraygfx.sdf._scenes.scene import Quality, Scene, for_screen, world_of
from arraygfx.sdf._scenes.world import LINEAR, Options, World
from arraygfx.sdf._shapes.chain import recursion_guard
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._table.table import Table, nan_if_invalid

# The sequence has this many distinct points in float32.
_MAX_PATHS = 1 << 23


class Sampling(NamedTuple):
    """How an image's paths are chosen."""

    paths: int
    bounces: Any
    seed: Any
    is_independent: bool  # whether the derivative has paths of its own

    @staticmethod
    def of(paths: int, bounces: int | None, key: Any, is_independent: bool) -> "Sampling":
        if (paths := count(paths, "paths")) > _MAX_PATHS:
            raise ValueError(f"paths must be at most {_MAX_PATHS}, got {paths}")
        if key is None:
            raise TypeError("key must be a JAX PRNG key or an int, got None")
        most = np.iinfo(np.int32).max
        limit = most if bounces is None else min(count(bounces, "bounces", least=0), most)
        return Sampling(paths, np.array(limit, np.int32), as_seed(ZERO_SEED, key), is_independent)


def path_traced(
    scene: Scene,
    size: tuple[int, int],
    quality: Quality,
    sampling: Sampling,
    mesh: Mesh | None,
    *,
    buffers: bool,
    denoise: bool,
    progress: bool,
) -> Float[Array, "height width channels"]:
    """An image; or with `buffers`, the channels of `Buffers`."""
    if denoise:
        require_denoiser()
        if is_tracing():
            raise ValueError("denoise runs outside JAX, so it cannot be under jit, grad or vmap")

    def finished(means: Means, scene: Scene) -> Array:
        return developed(
            with_less_noise(means) if denoise else means, scene, buffers, sampling.paths
        )

    def eager(shape: Shape, scene: Scene, *rest: Any) -> Array:
        return finished(
            _eager_means(replace_unchecked(scene, shape=shape), size, *rest, progress=progress),
            scene,
        )

    settings = replace_unchecked(scene, shape=None), quality, glowing_part(scene.shape), sampling
    if has_fixed_form(scene):
        image = eager_with_table(eager, scene.shape, *settings, mesh=mesh, by_part=True)
        if image is not None:
            return image
    with recursion_guard():
        shape = shape_or_table(scene.shape, by_part=True)
        if not is_tracing() and mesh is None:
            return eager(shape, *settings)
        workers = workers_for(mesh, (scene, quality))
        compiled = _pipeline_program if workers is None else _pipeline_jit
        means, error = compiled(replace_unchecked(scene, shape=shape), size, *settings[1:], workers)
    warn_if_coarse(error)
    return finished(means, scene)


def _lowered(scene: Scene, size: Any, quality: Quality) -> tuple[World, Any, Options]:
    """As `world_of`, with only what the path tracer reads, so that the rest compiles nothing."""
    world, march_range, options = world_of(scene, size, quality, "image")
    world = world._replace(background=scene.background, occlusion=None, exposure=None)
    return world, march_range, _options(quality.steps, options.terms)


def _options(steps: int, terms: frozenset[str]) -> Options:
    return Options(steps, 0, 1, LINEAR, terms, False, "image")


def _pipeline(
    scene: Scene,
    size: tuple[int, int],
    quality: Quality,
    glowing: Shape | None,
    sampling: Sampling,
    workers: Workers,
) -> tuple[Means, Array]:
    """Each pixel's mean channels, as one differentiable program; and the scene's `coarseness`."""
    world, march_range, options = _lowered(scene, size, quality)
    stage = Stage.of(scene, world, march_range, glowing, sampling.bounces, is_shared=False)
    seeds = sampling.seed, mixed(sampling.seed, 1) if sampling.is_independent else sampling.seed

    def trace_band(inputs: Any, top: Array | None, rows: int) -> Means:
        band = Band(size[0], rows, sampling.paths, options)
        return band_means(band, jnp.asarray(0 if top is None else top, jnp.int32), *inputs)

    inputs = stage.centered(), *seeds
    means = map_bands(workers, trace_band, inputs, size[1], multiple=1, uneven=True)
    return means + nan_if_invalid(world), coarseness(world, march_range, size)


_pipeline_program, _pipeline_jit = program(_pipeline), bounded_jit(_pipeline)
_lowered_program, _coarseness_program = program(_lowered), program(coarseness)


def _eager_means(
    scene: Scene,
    size: tuple[int, int],
    quality: Quality,
    glowing: Shape | None,
    sampling: Sampling,
    *,
    progress: bool,
) -> Any:
    """What `_pipeline` computes, from a program that serves any size and any number of paths."""
    sides = np.array(size, float_dtype())
    if isinstance(scene.shape, Table) and has_fixed_form(scene):
        raygen, lighting, march_range = fixed_view(scene, scene.shape, size, quality)
        background = background_of(scene) if lighting.dome is None else scene.background
        world = World(scene.shape, raygen, lighting, scene.media, background, None, None)
        options = _options(0, frozenset(scene.shape.machine.terms))
    else:
        world, march_range, options = _lowered_program(scene, sides, quality)
    warn_if_coarse(_coarseness_program(world, march_range, sides))
    stage = Stage.of(scene, world, march_range, glowing, sampling.bounces, is_shared=True)

    def picture(means: Any) -> Array:
        return developed(means, for_screen(scene), False)

    return accumulated(
        stage, options, size, sampling.paths, sampling.seed, picture if progress else None
    )
