"""Filters that start from something other than the source, and lights."""

from arraygfx._base.arguments import Numbers, check_type, count, one_vector, scalar
from arraygfx._core.color import Color, one_rgba
from arraygfx.raster._filters.colors import Composite, Flood
from arraygfx.raster._filters.filter import Filter, check_filter, region_of
from arraygfx.raster._filters.graph import Drawing
from arraygfx.raster._filters.lighting import DistantLight, Light, PointLight, SpotLight
from arraygfx.raster._filters.turbulence import MAX_OCTAVES, Turbulence
from arraygfx.raster._pictures.picture import Picture


def flood(color: Color) -> Filter:
    """One colour, everywhere."""
    return Filter._of(Flood(one_rgba(color, "color")))


def image(picture: Picture) -> Filter:
    """The image of another picture, which has the same units as the source."""
    check_type(picture, "picture", Picture, "a picture, such as fill(path)")
    return Filter._of(Drawing(picture))


def turbulence(
    frequency: Numbers,
    *,
    octaves: int = 1,
    seed: int = 0,
    fractal: bool = False,
    tile: Numbers = None,
) -> Filter:
    """SVG's Perlin noise, in each of the four channels.

    Args:
        frequency: cells to a unit: one number, or `(x, y)`.
        octaves: up to 10. Each has twice the frequency of the last, and half its height.
        fractal: add the octaves around grey, as clouds. By default their sizes are added, as veins.
        tile: a static `(x, y, width, height)`, which is repeated with no seam.
    """
    if count(octaves, "octaves", least=0) > MAX_OCTAVES:
        raise ValueError(f"octaves must be at most {MAX_OCTAVES}, got {octaves}")
    options = int(octaves), count(seed, "seed", least=0), bool(fractal)
    region = None if tile is None else region_of(tile, "tile")
    noise = Filter._of(Turbulence(one_vector(frequency, "frequency", 2), *options, region))
    return noise if region is None else noise.tile(region)


def merge(*filters: Filter) -> Filter:
    """The results of `filters` in order, the last on top."""
    for each in filters:
        check_filter(each, "each of filters")
    return Filter._of(Composite("over"), *filters) if filters else flood("transparent")


def distant_light(azimuth: Numbers, elevation: Numbers, color: Color = "white") -> Light:
    """Light from one direction: `azimuth` from x towards y, and `elevation` above the picture."""
    angles = scalar(azimuth, "azimuth"), scalar(elevation, "elevation")
    return DistantLight(one_rgba(color, "color"), *angles)


def point_light(position: Numbers, color: Color = "white") -> Light:
    """Light from `(x, y, z)`, where z is its height above the picture."""
    return PointLight(one_rgba(color, "color"), one_vector(position, "position", 3))


def spot_light(
    position: Numbers,
    target: Numbers,
    color: Color = "white",
    *,
    exponent: Numbers = 1,
    angle: Numbers = None,
) -> Light:
    """A point light that faces `target`, and fades as a power of the cosine from that direction.

    It gives no light more than `angle` from that direction.
    """
    points = one_vector(position, "position", 3), one_vector(target, "target", 3)
    cone = scalar(exponent, "exponent"), None if angle is None else scalar(angle, "angle")
    return SpotLight(one_rgba(color, "color"), *points, *cone)
