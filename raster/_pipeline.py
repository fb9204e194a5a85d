"""The rasterizer from end to end. `pipeline` is the place to start reading."""

from typing import NamedTuple

from jaxtyping import Array, Float

from arraygfx._compiling.programs import program
from arraygfx._core.image import over
from arraygfx._core.transform import Matrix
from arraygfx._jax.sharding import Workers, map_bands
from arraygfx.raster._geometry.chunks import RowMap, all_rows
from arraygfx.raster._geometry.drawing import Drawing, place
from arraygfx.raster._lowering.structure import Structure, Tables
from arraygfx.raster._scan.cells import TILE
from arraygfx.raster._scan.job import Raster
from arraygfx.raster._scan.rasterize import rasterize
from arraygfx.raster._viewing.sampling import Sampling


class Lowered(NamedTuple):
    """A picture as flat tables (see `_lowering/`), with its view and options."""

    structure: Structure
    tables: Tables
    to_samples: Matrix
    tolerance: Float[Array, ""]
    background: Float[Array, "4"]


def pipeline(lowered: Lowered, size: tuple[int, int], sampling: Sampling, channels: int) -> Raster:
    """The image of a picture, which `render` has lowered to tables on the host."""
    grid, at_points = sampling.grid(*size), sampling.resolve == "points"
    # Tables -> curves, in the space of the sample grid.
    drawing, backdrop = placed(lowered, channels)
    # Curves -> edge samples -> prefix sum -> composite.
    samples = rasterize(grid, at_points, lowered.structure, drawing, lowered.tolerance)
    # Samples -> pixel filter.
    return resolved(samples, backdrop, sampling)


class CanvasContents(NamedTuple):
    drawing: Drawing
    # The background, if blends require the drawing to be isolated from it. With "over" alone,
    # painting straight onto the background gives the same result sooner.
    backdrop: Float[Array, " channels"] | None


def placed(lowered: Lowered, channels: int, fills: RowMap = all_rows) -> CanvasContents:
    """The curves on the canvas, with only the last `channels` of each colour."""
    structure, tables, to_samples, _, background = lowered
    drawing = place(structure, tables, to_samples, background, fills)
    colors, background = drawing.colors[:, -channels:], drawing.background[-channels:]
    drawing = drawing._replace(colors=colors, background=background * (not structure.is_isolated))
    return CanvasContents(drawing, background if structure.is_isolated else None)


def resolved(samples: Raster, backdrop: Array | None, sampling: Sampling) -> Raster:
    """Samples, composited over their backdrop and filtered into pixels."""
    if backdrop is not None:
        samples = over(samples, backdrop[None, None], samples[..., -1:])
    return sampling.pixels(samples)


@program
def draw(
    lowered: Lowered, size: tuple[int, int], sampling: Sampling, channels: int, mesh: Workers
) -> Array:
    """`pipeline` as one program, in bands of rows. One channel gives alpha as `[height, width]`."""

    def band(lowered: Lowered, top: Array | None, rows: int) -> Raster:
        if top is not None:
            moved = lowered.to_samples.at[1, 2].add(-top * sampling.per_pixel[1])
            lowered = lowered._replace(to_samples=moved)
        return pipeline(lowered, (size[0], rows), sampling, channels)

    image = map_bands(mesh, band, lowered, size[1], multiple=TILE)
    return image[..., 0] if channels == 1 else image
