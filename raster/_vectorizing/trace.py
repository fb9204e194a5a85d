"""Images to pictures: closed curves, fitted through the rasterizer."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, count
from arraygfx._core.image import Image
from arraygfx._fitting.fit import fit
from arraygfx.raster._pictures.picture import Fill, fill
from arraygfx.raster._pictures.shapes import bezier, unit_circle
from arraygfx.raster._render import render
from arraygfx.raster._vectorizing.blobs import OPACITY, blobs
from arraygfx.raster._vectorizing.source import known_pixels

# Adam's peak learning rates. That of the points is a fraction of the spacing between curves.
_POINT_RATE, _COLOR_RATE = 0.06, 0.02
# Adam's betas. The second is low, since the gradient's size changes as a curve meets new edges.
_BETA1, _BETA2 = 0.9, 0.95
# Adam's epsilon, for the summed error. Its default would swamp the gradients of a large mean.
_EPSILON = 1e-6


def trace(
    image: Numbers,
    curves: int,
    *,
    steps: int = 300,
    key: Array | int = 0,
    callback: Callable[[int, Fill, float], Any] | None = None,
    every: int = 1,
    progress: bool = True,
) -> Fill:
    """A picture that looks like `image`, made of `curves` translucent closed paths of 4 cubics.

    Its units are the image's pixels. Ctrl-C during the fit returns the picture so far.

    Args:
        image: `[H, W, 4]` with premultiplied alpha, `[H, W, 3]` or `[H, W]`.
        steps: of gradient descent. With 0 the result is the initial guess, made of ellipses.
        key: a key or a seed, for the search that places them.
        callback: as for `fit`, as are `every` and `progress`. Its loss is the mean squared error.
    """
    import optax  # slow to import

    target: Any = known_pixels(image, "trace")
    curves, steps = count(curves, "curves"), count(steps, "steps", least=0)
    height, width = target.shape[:2]
    key = jax.random.key(int(key)) if isinstance(key, numbers.Integral) else key

    def loss(picture: Fill) -> Float[Array, ""]:
        return ((render(picture, width, height) - target) ** 2).mean()

    def in_range(picture: Fill) -> Fill:
        return eqx.tree_at(lambda p: p.paint, picture, replace_fn=lambda x: jnp.clip(x, 0, 1))

    point_rate = _POINT_RATE * math.sqrt(width * height / curves)
    schedule = optax.cosine_decay_schedule(1.0, max(steps, 1))
    return fit(
        loss,
        _start(target, curves, key),
        steps=steps,
        optimizer=optax.adam(schedule, _BETA1, _BETA2, eps=_EPSILON / target.size),
        rates=lambda path: _COLOR_RATE if path == ".paint" else point_rate,
        project=in_range,
        callback=callback,
        every=every,
        progress=progress,
    ).params


def _start(image: Image, curves: int, key: Any) -> Fill:
    """The initial ellipses. If no pixel is fully transparent, the first is a backdrop."""
    height, width = image.shape[:2]
    alpha, mean = max(image[..., 3].min(), 0), image.mean((0, 1))
    color = np.clip(mean[:3] / mean[3], 0, 1) if alpha else np.zeros(3)
    backdrop = jnp.asarray(alpha * np.append(color, 1), image.dtype)
    ellipses, colors = map(np.asarray, blobs(image, backdrop, curves, key))
    paints = np.pad(colors, ((0, 0), (0, 1)), constant_values=OPACITY)
    if alpha:
        # Radii as long as the sides cover the corners with a margin.
        around = [width / 2, height / 2, math.log(width), math.log(height), 0]
        ellipses = np.vstack([around, ellipses[:-1]])
        paints = np.vstack([[*color, alpha], paints[:-1]])
    x, y, a, b, angle = ellipses.T[..., None]
    circle = unit_circle(arcs=4)
    upright = np.exp(a) * circle[:, 0] + 1j * np.exp(b) * circle[:, 1]
    points = x + 1j * y + np.exp(1j * angle) * upright
    return fill(bezier(np.stack([points.real, points.imag], axis=-1), closed=True), paints)
