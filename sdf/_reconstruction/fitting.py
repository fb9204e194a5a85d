"""Fits a grid of distances and a grid of colours to photographs, from coarse to fine.

Everything that this file takes from arraygfx is public, so it can be copied and changed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.lax import stop_gradient
from jaxtyping import Array, Float, Int
from scipy import ndimage

from arraygfx._fitting.fit import Fit, fit
from arraygfx._textures.color_grid import ColorGrid, color_grid
from arraygfx.sdf._camera import Camera
from arraygfx.sdf._shapes.voxels import Voxels, voxels
from arraygfx.sdf._soft_render import soft_render

Images = Float[np.ndarray, "views height width 4"]


class Stage(NamedTuple):
    """Lengths are in the stage's own cells."""

    resolution: float  # as a share of the whole fit's
    steps: float  # the same
    rays: int  # for each step
    probes: int
    sharpness: tuple[float, float]  # at first, and at last
    rate: float  # how far a step can move the surface
    carving: float  # the weights of three terms of the loss
    bending: float
    color_smoothing: float


STAGES = (
    Stage(0.4, 0.6, 2048, 32, (2, 3), 0.3, 2.5, 2e-3, 4e-3),
    Stage(0.65, 0.26, 4096, 36, (3, 4), 0.15, 0.3, 4e-3, 4e-3),
    Stage(1.0, 0.14, 6144, 44, (4, 5), 0.08, 0.0, 6e-3, 0.0),
)
COLOR_RATE, LIGHTING_RATE = 0.02, 0.02
# An error counts by its size above this, so that highlights and faults in masks weigh little.
HUBER = 0.05
# A slope over 1 would cheat the sharpness. One under 1 is natural where two sides meet.
TOO_STEEP, TOO_FLAT = 1e-2, 3e-4
# The cost of explaining a colour by light, and not by paint.
LIGHTING = 5e-3
# About as many pixels as a fit has time to visit, and the share kept of those far from the mask.
MAX_PIXELS, FAR_SHARE = 4_000_000, 0.05


class Model(NamedTuple):
    solid: Voxels
    paint: ColorGrid
    lighting: Float[Array, "views 9"]  # spherical harmonics of the log of each view's shading
    sharpness: Float[Array, ""]


class Pixels(NamedTuple):
    origin: Float[Array, "pixels 3"]
    direction: Float[Array, "pixels 3"]
    color: Float[Array, "pixels 4"]
    view: Int[Array, " pixels"]


def pixels_of(images: Images, cameras: list[Camera]) -> Pixels:
    rng, (views, height, width, _) = np.random.default_rng(0), images.shape
    parts = []
    for view, (image, camera) in enumerate(zip(images, cameras, strict=True)):
        is_near = ndimage.maximum_filter(image[..., 3] > 0, max(width, height) // 20 + 1)
        wanted = np.argwhere(is_near | (rng.random(is_near.shape) < FAR_SHARE))
        y, x = wanted[rng.permutation(len(wanted))[: MAX_PIXELS // views]].T
        columns = *camera.rays(width, height), image, np.full(is_near.shape, view, np.int32)
        parts.append([np.asarray(column)[y, x] for column in columns])
    return Pixels(*(jnp.asarray(np.concatenate(x)) for x in zip(*parts, strict=True)))


def shading(normal: Float[Array, "3 *points"], lighting: Float[Array, "9 ..."]) -> Array:
    x, y, z = normal / jnp.sqrt(sum(normal**2) + 1e-4)
    harmonics = 1, x, y, z, x * y, y * z, z * x, x * x - y * y, z * z - 1 / 3
    return jnp.exp(sum(map(jnp.multiply, lighting, harmonics)))


def mismatch(model: Model, pixels: Pixels, stage: Stage) -> Float[Array, ""]:
    """How far the model is from the photographs along some rays."""
    rays, shape = (pixels.origin, pixels.direction), model.solid.paint(model.paint)
    sharpness = stop_gradient(model.sharpness)
    seen = soft_render(shape, *rays, sharpness=sharpness, probes=stage.probes, samples=8)
    color = seen.color[:, :3] * shading(seen.normal.T, model.lighting[pixels.view].T)[:, None]
    alpha, mask = seen.color[:, 3], pixels.color[:, 3]
    errors = mask * optax.huber_loss(color, pixels.color[:, :3], delta=HUBER).mean(-1) / HUBER
    errors_of_alpha = optax.huber_loss(alpha, mask, delta=HUBER) / HUBER

    # Over a hollow the views disagree, but a small move does not help. So, as in space carving,
    # a ray whose colour is unusually wrong pushes the surface back.
    excess = jnp.maximum(errors - errors.sum() / (2 * mask.sum() + 1), 0)
    pressure = stop_gradient(excess * (alpha > 0.9) / jnp.ptp(model.solid.box, 0).max())
    depth = seen.depth / jnp.maximum(alpha, 0.5)
    carving = stage.carving * pressure * (stop_gradient(depth) - depth)
    return (errors + errors_of_alpha + carving).mean() + LIGHTING * (model.lighting**2).mean()


def roughness(model: Model, cell: float, stage: Stage) -> Float[Array, ""]:
    """Penalties that keep the field a smooth distance, and the paint smooth."""
    cells, colors = model.solid.values / cell, model.paint.colors
    slopes = [jnp.diff(cells, axis=axis) for axis in range(3)]
    squared = sum(x[tuple(slice(n - 1) for n in cells.shape)] ** 2 for x in slopes)
    excess = jnp.sqrt(squared + 1e-6) - 1
    total = (jnp.where(excess > 0, TOO_STEEP, TOO_FLAT) * excess**2).sum()
    for axis, slope in enumerate(slopes):
        total += stage.bending * (jnp.diff(slope, axis=axis) ** 2).sum()
        if stage.color_smoothing:
            change = jnp.diff(colors, axis=axis)
            total += stage.color_smoothing * max(cells.shape) * (change**2).sum()
    return total / max(cells.shape) ** 2


def blurred(gradient: Array, _: Array) -> Array:
    """A ray touches few distances. Blurring their gradient moves neighbours together."""
    if gradient.ndim != 3:
        return gradient
    x = jnp.pad(gradient, 1)
    x = x[:-2] + 2 * x[1:-1] + x[2:]
    x = x[:, :-2] + 2 * x[:, 1:-1] + x[:, 2:]
    return (x[..., :-2] + 2 * x[..., 1:-1] + x[..., 2:]) / 64


def fit_stage(
    model: Model, pixels: Pixels, hull: Voxels, stage: Stage, whole: tuple[int, int], progress: bool
) -> Fit:
    sides = np.ptp(np.asarray(hull.box), axis=0)
    cell, steps = sides.max() / (whole[0] * stage.resolution), max(round(whole[1] * stage.steps), 1)
    nodes, (first, last) = tuple(np.round(sides / cell).astype(int).clip(3) + 1), stage.sharpness
    grids = model.solid.redistance().refine(nodes), model.paint.refine(nodes)
    # The object is inside its hull, to within a cell of that.
    floor = hull.refine(nodes).values - sides.max() / max(hull.values.shape)

    def loss(model: Model, key: Array) -> Array:
        chosen = jax.random.randint(key, (stage.rays,), 0, len(pixels.view))
        batch = Pixels(*(column[chosen] for column in pixels))
        return mismatch(model, batch, stage) + roughness(model, cell, stage)

    def project(model: Model) -> Model:
        solid = voxels(jnp.maximum(model.solid.values, floor), hull.box)
        sharpness = model.sharpness * (last / first) ** (1 / steps)
        return model._replace(solid=solid, sharpness=sharpness)

    adam = optax.adam(optax.cosine_decay_schedule(1, steps, alpha=0.1), b2=0.99)
    return fit(
        loss,
        Model(*grids, model.lighting, jnp.asarray(first / cell, float)),
        steps=steps,
        optimizer=optax.chain(optax.stateless_with_tree_map(blurred), adam),
        rates=Model(stage.rate * cell, COLOR_RATE, LIGHTING_RATE, 1),  # type: ignore[arg-type]
        project=project,
        key=stage.rays,
        progress=progress,
    )


@jax.jit
def lit_paint(model: Model, headings: Float[Array, "views 3"]) -> ColorGrid:
    """The paint under the mean shading of the views that face it."""
    gradient = jnp.stack(jnp.gradient(model.solid.values))
    normal = gradient / jnp.sqrt(sum(gradient**2) + 1e-30)

    def add(total: Array, view: tuple[Array, Array]) -> tuple[Array, None]:
        facing = jnp.maximum(-sum(map(jnp.multiply, view[0], normal)), 0.01)
        return total + jnp.stack([facing * shading(normal, view[1]), facing]), None

    light, weight = jax.lax.scan(add, 0 * gradient[:2], (headings, model.lighting))[0]
    colors = model.paint.refine(light.shape).colors.clip(0, 1) * (light / weight)[..., None]
    return color_grid(colors.clip(0, 1), model.paint.box)


def fit_views(
    images: Images, cameras: list[Camera], hull: Voxels, resolution: int, steps: int, progress: bool
) -> Iterator[Fit]:
    """The start, and then the result of each stage. Their `params` are a `Model`."""
    total = images.sum((0, 1, 2), dtype=float)
    paint = color_grid(np.broadcast_to(total[:3] / total[3], (2, 2, 2, 3)), hull.box)
    result = Fit(Model(hull, paint, jnp.zeros((len(images), 9)), jnp.ones(())), np.zeros(0))
    yield result
    pixels = pixels_of(images, cameras)
    for stage in STAGES:
        result = fit_stage(result.params, pixels, hull, stage, (resolution, steps), progress)
        yield result
