"""A picture as flat arrays: its numbers, and what they mean.

A layer is a filled or stroked path, or the end of a group. The layers of a group are painted one
level up, on a clear canvas, and its end paints that canvas on the level below. An end's curves are
the group's clip. Padding is curves of degree 0, and layers with no curves. What a picture does not
use is None, and is left out of the compiled program.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._textures.texture import Palette

# A blend that only a mask uses: the backdrop, times the source's brightness.
LUMINANCE = "luminance"

PerLayer = Int[Array, " layers"]


def _static() -> Any:
    return dataclasses.field(metadata={"static": True})


class Filled(NamedTuple):
    controls: Int[Array, "curves 4"]  # rows of the point table
    degree: Int[Array, " curves"]
    layer: Int[Array, " curves"]


class Stroked(NamedTuple):
    controls: Int[Array, "curves 4"]
    degree: Int[Array, " curves"]
    layer: Int[Array, " curves"]
    widths: Int[Array, "curves 4"]  # rows of the scalar table
    # How many of its contour's curves come before it, and after it.
    before: Int[Array, " curves"]
    after: Int[Array, " curves"]
    closed: Bool[Array, " curves"]


class Penned(NamedTuple):
    cap: PerLayer
    join: PerLayer
    miter_limit: PerLayer  # a row of the scalar table


class Dashed(NamedTuple):
    dash: PerLayer  # rows of the scalar table: the first length, and the offset
    dash_offset: PerLayer
    dash_lengths: PerLayer

    @property
    def pairs(self) -> PerLayer:
        """How many dashes a pattern has. An odd number of lengths is gone through twice."""
        return self.dash_lengths >> (1 - self.dash_lengths % 2)


class Textured(NamedTuple):
    palette: PerLayer  # counted from 1; 0 is a plain colour
    palette_row: PerLayer
    paint_matrix: PerLayer


class Cropped(NamedTuple):
    is_clipped: Bool[Array, " layers"]
    is_unbounded: Bool[Array, " layers"]  # an end that acts where its group is clear too
    is_mask: Bool[Array, " layers"]  # an end that only takes away


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Structure:
    filled: Filled | None
    stroked: Stroked | None
    penned: Penned | None
    dashed: Dashed | None
    textured: Textured | None
    cropped: Cropped | None
    color: PerLayer  # a row of the colour table; an end's alpha is its opacity
    frame: PerLayer
    even_odd: Bool[Array, " layers"]
    level: PerLayer
    is_end: Bool[Array, " layers"]
    blend: PerLayer | None  # a place in `blends`
    frame_matrix: Int[Array, " frames"]  # a row of the matrix table; frame 0 is the identity
    frame_parent: Int[Array, " frames"]
    used_levels: Int[Array, ""]
    blends: tuple[str, ...] = _static()  # "over" is the first
    is_isolated: bool = _static()  # whether a blend could act on the background, were it below
    levels: int = _static()  # the most that it may use
    frame_doublings: int = _static()
    any_even_odd: bool = _static()
    any_curved_stroke: bool = _static()
    dash_pairs: int = _static()  # the most dashes that a pattern may have
    is_shared: bool = _static()  # whether its shapes and features are the standard ones


class Tables(NamedTuple):
    points: Float[Array, "points 2"]
    colors: Float[Array, "colors 4"]
    matrices: Float[Array, "matrices 2 3"]
    scalars: Float[Array, " scalars"] | None
    palettes: tuple[Palette, ...]
