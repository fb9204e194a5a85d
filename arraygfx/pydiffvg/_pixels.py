"""DiffVG's images, from ours.

DiffVG divides each point sample by its alpha, and then averages them, with black where no shape is.
So its colour is our straight colour times the share of the pixel that any shape covers.
"""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx.pydiffvg.pixel_filter import FilterType

Image = Float[Array, "rows columns 4"]

# As in DiffVG, a sample whose alpha is below this is not divided by it.
LEAST_ALPHA = 1e-6
# Coverage below this is rounding error.
_LEAST_COVERAGE = 1e-5

# The integral of each filter's profile, which runs from -1 to 1.
_INTEGRALS = {
    FilterType.box: lambda x: x,
    FilterType.tent: lambda x: x - x * jnp.abs(x) / 2,
    FilterType.parabolic: lambda x: x - x**3 / 3,
    FilterType.hann: lambda x: x + jnp.sin(jnp.pi * x) / jnp.pi,
}


class Sampling(NamedTuple):
    size: tuple[int, int]
    filter: FilterType | None  # None if each sample is a pixel
    # With prefiltering: its radius in pixels, and how many points a pixel has; each along x and y.
    prefilter: tuple[tuple[float, float], tuple[int, int]] | None


@eqx.filter_jit
def pixels(
    painted: Image,
    covered: Image | None,
    background: Image | None,
    gamut: Float[Array, "2"],
    radius: Float[Array, ""],
    sampling: Sampling,
) -> Image:
    """`covered` is the scene in opaque paint, or None if the alpha of `painted` will do.

    The colours of `painted` were scaled to 0..1 from the range `gamut`.
    """
    (width, height), alpha = sampling.size, painted[..., 3:]
    painted = jnp.dstack([(gamut[1] - gamut[0]) * painted[..., :3] + gamut[0] * alpha, alpha])
    share = alpha if covered is None else covered[..., 3:]
    if sampling.prefilter:
        # DiffVG's edge is a smoothstep, whose slope is a parabola; and it scales only alpha.
        (rx, ry), (across, down) = sampling.prefilter
        grid = width * across, height * down
        painted = _filtered(painted, grid, FilterType.parabolic, rx * across, ry * down)
        share = (painted[..., 3:] > LEAST_ALPHA).astype(painted.dtype)
    if background is not None:
        rows, columns = len(painted) // height, painted.shape[1] // width
        background = background.repeat(rows, 0).repeat(columns, 1)
    samples = _straight(painted, share, background)
    if sampling.filter is None:
        return samples
    return _filtered(samples, sampling.size, sampling.filter, radius, radius)


def _straight(painted: Image, share: Float[Array, "rows columns 1"], behind: Image | None) -> Image:
    """DiffVG takes the background as premultiplied under a shape, and copies it elsewhere."""
    inside = painted if behind is None else painted + (share - painted[..., 3:]) * behind
    alpha = inside[..., 3:]

    def nearby(x: Array) -> Array:
        return lax.reduce_window(lax.stop_gradient(x), 0.0, lax.add, (3, 3, 1), (1, 1, 1), "SAME")

    def quotient(a: Array, b: Array, otherwise: Array | float) -> Array:
        is_defined = (a > _LEAST_COVERAGE) & (b > LEAST_ALPHA * a)
        return jnp.where(is_defined, a / jnp.where(is_defined, b, 1), otherwise)

    # An empty pixel has a gradient if an edge lies on its border. Its neighbours have that alpha.
    scale = quotient(share, alpha, quotient(nearby(share), nearby(alpha), 1))
    straight = jnp.dstack([scale * inside[..., :3], alpha])
    return straight if behind is None else straight + (1 - share) * behind


def _filtered(
    samples: Image, size: tuple[int, int], kind: FilterType, rx: Array | float, ry: Array | float
) -> Image:
    """Resamples to `size`, in whose pixels the radii are. Weights sum to 1 at the borders too."""

    def weights(pixels: int, cells: int, radius: Array | float) -> Float[Array, "pixels cells"]:
        offsets = jnp.linspace(0, pixels, cells + 1)[None] - jnp.arange(0.5, pixels)[:, None]
        areas = jnp.diff(_INTEGRALS[kind](jnp.clip(offsets / radius, -1, 1)))
        return areas / areas.sum(1, keepdims=True)

    across, down = weights(size[0], samples.shape[1], rx), weights(size[1], len(samples), ry)
    return jnp.einsum("yr,rck,xc->yxk", down, samples, across, precision="highest")
