"""A scene to a path-traced image, by whichever route suits the call."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float

from arraygfx._base.arguments import count, float_dtype, is_traced
from arraygfx._base.jax_state import is_tracing
from arraygfx._base.warnings import warn
from arraygfx._compiling.programs import program
from arraygfx._core.color import saturate
from arraygfx._core.nodes import replace_unchecked
from arraygfx._core.vectors import largest_component
from arraygfx._jax.sharding import Workers, map_bands, workers_for
from arraygfx.noise._hashes import ZERO_SEED, as_seed
from arraygfx.sdf._denoising import denoised, require_denoiser
from arraygfx.sdf._dispatch.choice import eager_with_table, shape_or_table
from arraygfx.sdf._path_tracing.emitters import glowing_part
from arraygfx.sdf._path_tracing.image import Band, band_means
from arraygfx.sdf._path_tracing.integrator import ALBEDO, ESCAPED, GEOMETRY, LIGHT
from arraygfx.sdf._path_tracing.progressive import Means, accumulated
from arraygfx.sdf._path_tracing.sampler import mixed
from arraygfx.sdf._path_tracing.stage import Stage
from arraygfx.sdf._path_tracing.wavefront import DROPPED
from arraygfx.sdf._scenes.fixed_form import fixed_form, has_fixed_form
from arraygfx.sdf._scenes.precision import coarseness, warn_if_coarse
from arraygfx.sdf._scenes.scene import Quality, Scene, for_screen, world_of
from arraygfx.sdf._scenes.world import LINEAR, Options, World, with_background
from arraygfx.sdf._shapes.chain import recursion_guard
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._table.table import Table, nan_if_invalid

# The sequence has this many distinct points in float32.
_MAX_PATHS = 1 << 23
# The interpreter for glossy surfaces has these terms. A scene with no others needs no BSDF code.
_GLOWING_MATTE = "color", "emission"


class Sampling(NamedTuple):
    """How an image's paths are chosen, and what is done with them."""

    paths: int
    bounces: int | None
    seed: Any
    is_independent: bool  # whether the derivative has paths of its own
    denoise: bool
    progress: bool

    @staticmethod
    def of(
        paths: int, bounces: int | None, key: Any, is_independent: bool, denoise: bool, progress: bool
    ) -> "Sampling":
        if (paths := count(paths, "paths")) > _MAX_PATHS:
            raise ValueError(f"paths must be at most {_MAX_PATHS}, got {paths}")
        if denoise:
            require_denoiser()
        bounces = None if bounces is None else count(bounces, "bounces", least=0)
        seed = as_seed(ZERO_SEED, key)
        return Sampling(paths, bounces, seed, is_independent, denoise, progress)


def path_traced(
    scene: Scene, size: tuple[int, int], quality: Quality, sampling: Sampling, buffers: bool, mesh: Mesh | None
) -> Float[Array, "height width channels"]:
    """The channels of `Buffers`."""
    glowing = glowing_part(scene.shape)
    if is_tracing() or mesh is not None:
        if sampling.denoise and is_tracing():
            raise ValueError("denoise runs outside JAX, so it cannot be under jit, grad or vmap")
        with recursion_guard():
            scene = replace_unchecked(scene, shape=shape_or_table(scene.shape, by_part=True))
            workers, numbers = workers_for(mesh, (scene, quality)), sampling._replace(progress=False)
            run = _pipeline if workers else _compiled_pipeline
            means, error = run(scene, size, quality, glowing, numbers, workers)
        warn_if_coarse(error)
        return _finished(means, scene, sampling, buffers)

    def eager(shape: Shape, scene: Scene, quality: Quality, glowing: Any, sampling: Any) -> Array:
        return _eagerly(replace_unchecked(scene, shape=shape), size, quality, glowing, sampling, buffers)

    settings = replace_unchecked(scene, shape=None), quality, glowing, sampling
    image = None
    if has_fixed_form(scene):
        image = eager_with_table(eager, scene.shape, *settings, by_part=True)
    if image is None:
        with recursion_guard():
            image = eager(shape_or_table(scene.shape, by_part=True), *settings)
    return image


def _eagerly(
    scene: Scene, size: tuple[int, int], quality: Quality, glowing: Shape | None, sampling: Sampling, buffers: bool
) -> Array:
    if isinstance(scene.shape, Table) and has_fixed_form(scene):
        world, march_range, options = fixed_form(scene, scene.shape, size, quality, "image")
        world = world._replace(background=scene.background)
    else:
        world, march_range, options = _world_of(scene, size, quality, "image")
    warn_if_coarse(_coarseness(world, march_range, np.array(size, float_dtype())))
    stage = Stage.of(scene, (_untoned(world), march_range), glowing, sampling.bounces, True)

    def picture(means: Means) -> Array:
        return _developed(means, _film(for_screen(scene)), False)

    shown = picture if sampling.progress else None
    means = accumulated(stage, _options(options), size, sampling.paths, sampling.seed, shown)
    return _finished(means, scene, sampling, buffers)


def _pipeline(
    scene: Scene,
    size: tuple[int, int],
    quality: Quality,
    glowing: Shape | None,
    sampling: Sampling,
    workers: Workers,
) -> tuple[Array, Array]:
    """Each pixel's mean channels, as one differentiable program; and the scene's `coarseness`."""
    world, march_range, options = world_of(scene, size, quality, "image")
    stage = Stage.of(scene, (_untoned(world), march_range), glowing, sampling.bounces, False)
    seeds = sampling.seed, mixed(sampling.seed, 1) if sampling.is_independent else sampling.seed

    def band(inputs: Any, top: Array | None, rows: int) -> Array:
        frame = Band(size[0], rows, sampling.paths, _options(options))
        return band_means(frame, jnp.asarray(0 if top is None else top, jnp.int32), *inputs)

    means = map_bands(workers, band, (stage.centered(), *seeds), size[1], multiple=1, uneven=True)
    return means + nan_if_invalid(world), coarseness(world, march_range, size)


_compiled_pipeline = program(_pipeline)


def _finished(means: Any, scene: Scene, sampling: Sampling, buffers: bool) -> Array:
    if not is_traced(means):
        means = np.array(means)
        if dropped := round(float(np.nansum(means[..., DROPPED])) * sampling.paths):
            warn(f"{dropped} paths met a value that was not finite, and were ended there")
    if sampling.denoise:
        guides = means[..., ALBEDO], means[..., GEOMETRY][..., 1:4]
        means[..., LIGHT] = denoised(means[..., LIGHT], *guides)
    return _developed(means, _film(scene), buffers)


_world_of, _coarseness = program(world_of), program(coarseness)


def _untoned(world: World) -> World:
    return world._replace(occlusion=None, exposure=None, tone=None)


def _options(options: Options) -> Options:
    """With only the settings that the path tracer reads, so that the others compile nothing."""
    return Options(options.steps, 0, 1, LINEAR, options.terms, False, "image")


def _film(scene: Scene) -> Any:
    return scene.exposure, scene.tone, scene.background, bool(scene.media)


@program
def _developed(means: Array, film: Any, buffers: bool) -> Array:
    exposure, tone, background, has_media = film
    light, alpha = means[..., LIGHT], 1 - means[..., ESCAPED, None]
    if has_media:
        alpha = jnp.maximum(alpha, saturate(largest_component(light))[..., None])
    world = World(None, None, None, (), None, None, exposure)
    color = world.image_values(light / jnp.where(alpha > 0, alpha, 1), tone) * alpha
    pixels = jnp.concatenate([color, alpha, means[..., GEOMETRY]], axis=-1)
    # Under `jit` there is no warning, so a pixel that lost most of its paths shows it.
    pixels += jnp.where(means[..., DROPPED, None] > 1 / 2, jnp.nan, 0)
    return with_background(pixels if buffers else pixels[..., :4], "buffers", background, tone)
