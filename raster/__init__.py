"""The coverage rasterizer: it paints each pixel by the fraction of its area that a path covers.

That fraction is exact, except in a pixel where edges of one path cross or overlap.
"""

from arraygfx._paths.path import Path
from arraygfx._paths.path_data import path
from arraygfx._paths.penalties import crossing_penalty, smoothness_penalty
from arraygfx.raster import filters
from arraygfx.raster._as_texture import texture
from arraygfx.raster._coverage import segment_coverage, signed_area
from arraygfx.raster._explain import Stages, explain
from arraygfx.raster._filters.pictures import filtered
from arraygfx.raster._pictures.picture import (
    Picture,
    blur,
    drop_shadow,
    fill,
    group,
    interleave,
    stroke,
)
from arraygfx.raster._pictures.shapes import (
    bezier,
    circle,
    compound,
    ellipse,
    line,
    polygon,
    rect,
    spline,
)
from arraygfx.raster._pictures.text import text
from arraygfx.raster._render import coverage, flatten, render
from arraygfx.raster._stroke_path import outlines
from arraygfx.raster._svg import Svg, load_svg, save_svg
from arraygfx.raster._svg.flat import SvgShape
from arraygfx.raster._vectorizing.trace import trace
from arraygfx.raster._vectorizing.vectorize import vectorize

__all__ = [
    "Path",
    "Picture",
    "Stages",
    "Svg",
    "SvgShape",
    "bezier",
    "blur",
    "circle",
    "compound",
    "coverage",
    "crossing_penalty",
    "drop_shadow",
    "ellipse",
    "explain",
    "fill",
    "filtered",
    "filters",
    "flatten",
    "group",
    "interleave",
    "line",
    "load_svg",
    "outlines",
    "path",
    "polygon",
    "rect",
    "render",
    "save_svg",
    "segment_coverage",
    "signed_area",
    "smoothness_penalty",
    "spline",
    "stroke",
    "text",
    "texture",
    "trace",
    "vectorize",
]
