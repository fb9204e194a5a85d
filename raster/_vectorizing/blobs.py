"""The initial guess for `trace`: ellipses, placed greedily to reduce the error."""

import math
import numbers
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import float_dtype
from arraygfx._compiling.programs import program
from arraygfx.raster._vectorizing.regions.paints import centers
from arraygfx.raster._vectorizing.regions.scaling import reduced

# The search sees about this many pixels: enough to place a blob, which the fit then sharpens.
_SEARCH_PIXELS = 112**2
# One program serves every image and count: it adds this many, and spare pixels lie far away.
_BATCH, _FAR = 16, -1e9
# Each round tries this many ellipses: at random in the first, then ever nearer to the best.
_TRIES = 48
_SPREADS = (0.5, 0.35, 0.2, 0.1)

# Centre x and y, the logarithms of the two radii, and the angle.
Ellipse = Float[Array, "5"]


def _inside(ellipse: Ellipse, x: Float[Array, " pixels"], y: Float[Array, " pixels"]) -> Array:
    cos, sin, (a, b) = jnp.cos(ellipse[4]), jnp.sin(ellipse[4]), jnp.exp(-ellipse[2:4])
    x, y = x - ellipse[0], y - ellipse[1]
    return ((x * cos + y * sin) * a) ** 2 + ((y * cos - x * sin) * b) ** 2 < 1


def blobs(
    image: np.ndarray, canvas: np.ndarray, n: int, opacity: float, key: Any
) -> tuple[Float[np.ndarray, "n 5"], Float[np.ndarray, "n 3"]]:
    """Ellipses and their colours, bottom first, that turn `canvas` towards `image`."""
    height, width = image.shape[:2]
    factor = max(1, math.sqrt(width * height / _SEARCH_PIXELS))
    while max(round(width / factor), 1) * max(round(height / factor), 1) > _SEARCH_PIXELS:
        factor *= 1.01
    target, canvas = (reduced(np.asarray(x, float_dtype()), factor) for x in (image, canvas))
    rows, columns = target.shape[:2]
    points = centers(np.arange(rows * columns), columns) * (width / columns, height / rows)

    def padded(array: np.ndarray, value: float) -> np.ndarray:
        array = array.reshape(rows * columns, -1).T.astype(float_dtype())
        return np.pad(array, ((0, 0), (0, _SEARCH_PIXELS - rows * columns)), constant_values=value)

    # The padding has no error, and lies outside every ellipse.
    target, canvas, points = padded(target, 0), padded(canvas, 0), padded(points, _FAR)
    sizes = np.log([factor, max(width / 2, height / 2, factor)], dtype=float_dtype())
    seed = (
        int(key) % 2**64
        if isinstance(key, numbers.Integral)
        else np.asarray(jax.random.key_data(key))
    )
    random, found = np.random.default_rng(seed), []
    for _ in range(0, n, _BATCH):
        uniform = random.random((_BATCH, 4, _TRIES), float_dtype())
        normal = random.standard_normal((_BATCH, len(_SPREADS) + 1, _TRIES, 5), float_dtype())
        canvas, batch = _added(
            target, canvas, points, sizes, np.array(opacity, float_dtype()), uniform, normal
        )
        found.append(batch)
    ellipses, colors = (np.concatenate(column)[:n] for column in zip(*found, strict=True))
    return ellipses, colors


@program
def _added(
    target: Any, canvas: Any, points: Any, sizes: Any, opacity: Any, uniform: Any, normal: Any
) -> tuple[Any, tuple[Array, Array]]:
    """The canvas after one more ellipse for each row of random numbers; and those ellipses."""
    (x, y), (min_log, max_log) = points, sizes

    def add(canvas: Array, random: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        uniform, normal = random
        error = ((target - canvas) ** 2).sum(0)
        wanted = (target - (1 - opacity) * canvas) / opacity  # the paint that leaves no error
        # Under a paint c, a pixel's error falls by `base + opacity² (2 c . wanted - c . c)`.
        base = error - opacity**2 * ((wanted[:3] ** 2).sum(0) + (wanted[3] - 1) ** 2)
        terms = jnp.concatenate([wanted[:3], jnp.stack([base, jnp.ones_like(base)])])

        def improve(tries: Array, step: tuple[Array, Array]) -> tuple[Array, Any]:
            masks = jax.vmap(_inside, (0, None, None))(tries, x, y).astype(terms.dtype)
            sums = masks @ terms.T
            total, area = sums[:, :3], sums[:, 4:]
            colors = jnp.clip(total / jnp.maximum(area, 1), 0, 1)
            gains = sums[:, 3] + opacity**2 * (colors * (2 * total - area * colors)).sum(1)
            best = gains.argmax()
            spread, noise = step
            reach = jnp.ones(5).at[:2].set(jnp.exp(tries[best, 2:4].mean()))
            near = tries[best][None] + spread * reach[None] * noise
            near = near.at[:, 2:4].set(jnp.clip(near[:, 2:4], min_log, max_log))
            return near.at[0].set(tries[best]), (tries[best], colors[best])

        running = jnp.cumsum(error)  # centres are drawn in proportion to the error
        at = jnp.searchsorted(running, uniform[0] * running[-1])
        at = jnp.minimum(at, (x > _FAR).sum() - 1)
        radii = min_log + (max_log - min_log) * uniform[1:3] ** 2  # mostly small
        tries = jnp.stack([x[at], y[at], *radii, jnp.pi * uniform[3]], axis=1)
        _, (ellipses, colors) = lax.scan(improve, tries, (jnp.array((*_SPREADS, 0)), normal))
        paint = jnp.append(colors[-1], 1)[:, None]
        canvas += opacity * _inside(ellipses[-1], x, y)[None] * (paint - canvas)
        return canvas, (ellipses[-1], colors[-1])

    return lax.scan(add, canvas, (uniform, normal))
