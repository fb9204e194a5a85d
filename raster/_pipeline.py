"""A lowered picture with its view, and the whole image of it as one program."""

from typing import NamedTuple

from jaxtyping import Array, Float

from arraygfx._compiling.programs import program
from arraygfx._core.image import over
from arraygfx._core.transform import Matrix
from arraygfx._jax.sharding import Workers, in_bands
from arraygfx.raster._geometry.chunks import RowMap, all_rows
from arraygfx.raster._geometry.drawing import Drawing, place
from arraygfx.raster._lowering.structure import Structure, Tables
from arraygfx.raster._scan.cells import TILE
from arraygfx.raster._scan.derivative import rasterize
from arraygfx.raster._scan.job import Pixels
from arraygfx.raster._viewing.sampling import Sampling


class Scene(NamedTuple):
    structure: Structure
    tables: Tables
    to_samples: Matrix
    tolerance: Float[Array, ""]
    background: Float[Array, "4"]


class Placed(NamedTuple):
    drawing: Drawing
    # The background, if the drawing is painted apart from it. Under "over" alone, it is the same
    # to paint on the background, and quicker.
    backdrop: Float[Array, " channels"] | None


def placed(scene: Scene, channels: int, fills: RowMap = all_rows) -> Placed:
    """With the last `channels` of each colour."""
    drawing = place(scene.structure, scene.tables, scene.to_samples, scene.background, fills)
    colors, background = drawing.colors[:, -channels:], drawing.background[-channels:]
    is_isolated = scene.structure.is_isolated
    drawing = drawing._replace(colors=colors, background=background * (not is_isolated))
    return Placed(drawing, background if is_isolated else None)


def resolved(fine: Pixels, backdrop: Array | None, sampling: Sampling) -> Pixels:
    """Samples, put on their backdrop and filtered into pixels."""
    if backdrop is not None:
        fine = over(fine, backdrop[None, None], fine[..., -1:])
    return sampling.pixels(fine)


@program
def draw(
    scene: Scene, size: tuple[int, int], sampling: Sampling, channels: int, mesh: Workers
) -> Array:
    """An image; or with one channel, its alpha, as `[height, width]`."""

    def band(scene: Scene, top: Array | None, rows: int) -> Pixels:
        if top is not None:
            moved = scene.to_samples.at[1, 2].add(-top * sampling.per_pixel[1])
            scene = scene._replace(to_samples=moved)
        grid, at_points = sampling.grid(size[0], rows), sampling.resolve == "points"
        drawing, backdrop = placed(scene, channels)
        fine = rasterize(grid, at_points, scene.structure, drawing, scene.tolerance)
        return resolved(fine, backdrop, sampling)

    image = in_bands(mesh, band, scene, size[1], multiple=TILE)
    return image[..., 0] if channels == 1 else image
