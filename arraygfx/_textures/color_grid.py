"""Colours stored on a 3D grid, for paint that is learned or measured."""

import dataclasses

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, choice, corners, leaf
from arraygfx._base.registry import stored_as
from arraygfx._core.grids import (
    SUPPORT,
    Resolution,
    interpolated,
    node_counts,
    node_points,
    refined,
)
from arraygfx._jax.kernels import clamp
from arraygfx._textures import samplers
from arraygfx._textures.samplers import Normal, Point, PointSampler, Rgba, SamplerOptions
from arraygfx._textures.texture import Corners, Pointwise, Texture


@stored_as("texture.color_grid")
class ColorGrid(Pointwise):
    """A texture known at the nodes of a 3D grid. `color_grid` makes one."""

    colors: Float[Array, "x y z channels"]
    box: Float[Array, "2 3"]  # where the grid is; it has no gradient, so a fit leaves it
    interpolation: str = eqx.field(static=True, default="linear")

    def __check_init__(self) -> None:
        choice(self.interpolation, "interpolation", SUPPORT)

    def _sampler(self, options: SamplerOptions) -> PointSampler:
        return _GridSampler(self.colors, lax.stop_gradient(self.box), self.interpolation)

    def _preview_corners(self) -> Corners:
        return np.asarray(self.box)[:, :2]

    def refine(self, resolution: Resolution | None = None) -> "ColorGrid":
        """The same colours on a finer grid, between the stages of a fit. See `Voxels.refine`."""
        colors = refined(self.colors, 0, resolution, self.interpolation)
        return dataclasses.replace(self, colors=colors)


class _GridSampler(PointSampler):
    colors: Float[Array, "x y z channels"]
    box: Float[Array, "2 3"]
    interpolation: str = eqx.field(static=True)

    def shade(self, point: Point, normal: Normal) -> Rgba:
        low, high = self.box
        fraction = clamp((samplers.to_3d(point) - low) / (high - low), 0, 1)
        color = interpolated(self.colors, fraction, self.interpolation)
        return samplers.premultiply_unclipped(color) if len(color) == 4 else jnp.append(color, 1)


def color_grid(
    colors: Numbers | Texture,
    bounds: Numbers = ((-1, -1, -1), (1, 1, 1)),
    *,
    interpolation: str = "linear",
    resolution: Resolution | None = None,
) -> ColorGrid:
    """A 3D texture from `colors[x, y, z]` on a grid. Past `bounds`, the nearest colour goes on.

    Args:
        colors: straight sRGB, with 3 or 4 channels; or a texture to take them from.
        bounds, interpolation: as for `sdf.voxels`.
        resolution: for a texture, how many colours to take along each axis: one int or three.
    """
    support = SUPPORT[choice(interpolation, "interpolation", SUPPORT)]
    box = corners(bounds, "bounds")
    if isinstance(colors, Texture):
        colors = colors(node_points(box, node_counts(resolution, interpolation)))
    elif resolution is not None:
        raise ValueError("resolution is for sampling a texture, but colors is an array")
    if np.issubdtype(getattr(colors, "dtype", float), np.unsignedinteger):
        raise ValueError(f"colors must run from 0 to 1, got {colors.dtype}: divide bytes by 255")
    colors = leaf(colors, "colors")
    if colors.ndim != 4 or min(colors.shape[:3]) < support or colors.shape[3] not in (3, 4):
        raise ValueError(
            f"colors must have three axes of at least {support} for {interpolation} "
            f"interpolation, and then 3 or 4 channels, got shape {colors.shape}"
        )
    return ColorGrid(colors, jnp.asarray(box), interpolation)
