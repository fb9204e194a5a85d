"""The initial guess for `trace`: translucent ellipses, placed greedily to reduce the error."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.image import Image, grid

# Translucent, so that a blob which ends up beneath others still gets a gradient.
OPACITY = 0.8

# The search sees about this many pixels: enough to place a blob, which the fit then sharpens.
_SEARCH_PIXELS = 112**2
# Each round tries this many ellipses: at random in the first, then ever nearer to the best.
_TRIES = 48
_SPREADS = (0.5, 0.35, 0.2, 0.1)

# Centre x and y, the logarithms of the two radii, and the angle.
Ellipse = Float[Array, "5"]


def _inside(ellipse: Ellipse, x: Float[Array, " pixels"], y: Float[Array, " pixels"]) -> Array:
    cos, sin, (a, b) = jnp.cos(ellipse[4]), jnp.sin(ellipse[4]), jnp.exp(-ellipse[2:4])
    x, y = x - ellipse[0], y - ellipse[1]
    return ((x * cos + y * sin) * a) ** 2 + ((y * cos - x * sin) * b) ** 2 < 1


@bounded_jit
def blobs(
    image: Image, backdrop: Float[Array, "4"], n: int, key: Array
) -> tuple[Float[Array, "n 5"], Float[Array, "n 3"]]:
    """Ellipses and their colours, bottom first, that turn a flat `backdrop` towards `image`."""
    height, width = image.shape[:2]
    zoom = min(1, (_SEARCH_PIXELS / (width * height)) ** 0.5)
    columns, rows = max(1, round(width * zoom)), max(1, round(height * zoom))
    target = jax.image.resize(image, (rows, columns, 4), "linear").reshape(-1, 4).T
    x, y = grid(columns, rows).reshape(-1, 2).T * jnp.array([[width / columns], [height / rows]])
    min_log, max_log = jnp.log(1 / zoom), jnp.log(max(width, height) / 2)

    def add(canvas: Array, random: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        uniform, normal = random
        error = ((target - canvas) ** 2).sum(0)
        wanted = (target - (1 - OPACITY) * canvas) / OPACITY  # the paint that leaves no error
        # Under a paint c, a pixel's error falls by `base + OPACITY² (2 c . wanted - c . c)`.
        base = error - OPACITY**2 * ((wanted[:3] ** 2).sum(0) + (wanted[3] - 1) ** 2)
        terms = jnp.concatenate([wanted[:3], jnp.stack([base, jnp.ones_like(base)])])

        def improve(tries: Array, step: tuple[Array, Array]) -> tuple[Array, Any]:
            masks = jax.vmap(_inside, (0, None, None))(tries, x, y).astype(terms.dtype)
            sums = masks @ terms.T
            total, area = sums[:, :3], sums[:, 4:]
            colors = jnp.clip(total / jnp.maximum(area, 1), 0, 1)
            gains = sums[:, 3] + OPACITY**2 * (colors * (2 * total - area * colors)).sum(1)
            best = gains.argmax()
            spread, noise = step
            reach = jnp.ones(5).at[:2].set(jnp.exp(tries[best, 2:4].mean()))
            near = tries[best][None] + spread * reach[None] * noise
            near = near.at[:, 2:4].set(jnp.clip(near[:, 2:4], min_log, max_log))
            return near.at[0].set(tries[best]), (tries[best], colors[best])

        running = jnp.cumsum(error)  # centres are drawn in proportion to the error
        at = jnp.minimum(jnp.searchsorted(running, uniform[0] * running[-1]), len(x) - 1)
        radii = min_log + (max_log - min_log) * uniform[1:3] ** 2  # mostly small
        tries = jnp.stack([x[at], y[at], *radii, jnp.pi * uniform[3]], axis=1)
        _, (ellipses, colors) = lax.scan(improve, tries, (jnp.array((*_SPREADS, 0)), normal))
        paint = jnp.append(colors[-1], 1)[:, None]
        canvas += OPACITY * _inside(ellipses[-1], x, y)[None] * (paint - canvas)
        return canvas, (ellipses[-1], colors[-1])

    first, second = jax.random.split(key)
    uniform = jax.random.uniform(first, (n, 4, _TRIES))
    normal = jax.random.normal(second, (n, len(_SPREADS) + 1, _TRIES, 5))
    return lax.scan(add, jnp.broadcast_to(backdrop[:, None], target.shape), (uniform, normal))[1]
