"""SVG's filters, for any picture. Build one from `source`, and apply it with `raster.filtered`."""

from arraygfx.raster._filters.filter import Filter
from arraygfx.raster._filters.lighting import Light
from arraygfx.raster._filters.pictures import SOURCE as _SOURCE
from arraygfx.raster._filters.sources import (
    distant_light,
    flood,
    image,
    merge,
    point_light,
    spot_light,
    turbulence,
)

source: Filter = _SOURCE
"""The filter that changes nothing: the image of the picture that it is applied to."""

__all__ = [
    "Filter",
    "Light",
    "distant_light",
    "flood",
    "image",
    "merge",
    "point_light",
    "source",
    "spot_light",
    "turbulence",
]
