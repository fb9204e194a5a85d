"""A picture as flat arrays: `Tables` has its floats, and `Structure` says how to draw them.

A layer is a filled or stroked path, or the end of a group. A group's layers are painted one level
up, on a transparent canvas, and its end composites that canvas onto the level below. An end's
curves are the group's clip. A frame is a transform with a parent, as in a scene graph.

Padding is curves of degree 0 and layers with no curves. Features that a picture does not use are
None, and are left out of the compiled program.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._textures.palettes import Palette

# The blend of a luminance mask: the backdrop, times the source's brightness.
LUMINANCE = "luminance"

PerLayer = Int[Array, " layers"]


def _static() -> Any:
    return dataclasses.field(metadata={"static": True})


class FillCurves(NamedTuple):
    controls: Int[Array, "curves 4"]  # rows of the point table
    degree: Int[Array, " curves"]
    layer: Int[Array, " curves"]


class StrokeCurves(NamedTuple):
    controls: Int[Array, "curves 4"]
    degree: Int[Array, " curves"]
    layer: Int[Array, " curves"]
    widths: Int[Array, "curves 4"]  # rows of the scalar table
    # How many of its contour's curves come before it, and after it.
    before: Int[Array, " curves"]
    after: Int[Array, " curves"]
    closed: Bool[Array, " curves"]


class StrokeStyles(NamedTuple):
    cap: PerLayer
    join: PerLayer
    miter_limit: PerLayer  # a row of the scalar table


class Dashes(NamedTuple):
    dash: PerLayer  # rows of the scalar table: the first length, and the offset
    dash_offset: PerLayer
    dash_lengths: PerLayer

    @property
    def pairs(self) -> PerLayer:
        """How many dashes a pattern has. An odd number of lengths is repeated, as in SVG."""
        return self.dash_lengths >> (1 - self.dash_lengths % 2)


class TexturePaints(NamedTuple):
    palette: PerLayer  # counted from 1; 0 is a flat colour
    palette_row: PerLayer
    paint_matrix: PerLayer


class Clips(NamedTuple):
    is_clipped: Bool[Array, " layers"]
    is_unbounded: Bool[Array, " layers"]  # an end that also acts where its group is empty
    is_mask: Bool[Array, " layers"]  # an end that only removes coverage


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Structure:
    filled: FillCurves | None
    stroked: StrokeCurves | None
    styles: StrokeStyles | None
    dashed: Dashes | None
    textured: TexturePaints | None
    cropped: Clips | None
    color: PerLayer  # a row of the colour table; an end's alpha is its opacity
    frame: PerLayer
    even_odd: Bool[Array, " layers"]
    level: PerLayer
    is_end: Bool[Array, " layers"]
    blend: PerLayer | None  # an index into `blends`
    frame_matrix: Int[Array, " frames"]  # a row of the matrix table; frame 0 is the identity
    frame_parent: Int[Array, " frames"]
    used_levels: Int[Array, ""]
    blends: tuple[str, ...] = _static()  # "over" is the first
    is_isolated: bool = _static()  # whether a blend could act on the background, were it below
    levels: int = _static()  # an upper bound on `used_levels`
    frame_doublings: int = _static()  # rounds of pointer jumping that compose the frames
    any_even_odd: bool = _static()
    any_curved_stroke: bool = _static()
    dash_pairs: int = _static()  # the maximum number of dashes in a pattern
    is_shared: bool = _static()  # whether its shapes and features are the standard ones


class Tables(NamedTuple):
    points: Float[Array, "points 2"]
    colors: Float[Array, "colors 4"]
    matrices: Float[Array, "matrices 2 3"]
    scalars: Float[Array, " scalars"] | None
    palettes: tuple[Palette, ...]
