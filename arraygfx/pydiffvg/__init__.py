"""A stand-in for DiffVG's `pydiffvg`, with its interface and conventions. It needs PyTorch.

`python -m arraygfx.pydiffvg SCRIPT` runs a DiffVG program as it is. The modules here have the names
of DiffVG's own, since programs and their pickles refer to those.
"""

from typing import Any

from arraygfx._base.extras import optional

optional("torch", feature="arraygfx.pydiffvg", install="torch")

# ruff: noqa: E402
from arraygfx.pydiffvg import render_pytorch
from arraygfx.pydiffvg.color import LinearGradient, RadialGradient
from arraygfx.pydiffvg.device import get_device, get_use_gpu, set_device, set_use_gpu
from arraygfx.pydiffvg.image import imwrite
from arraygfx.pydiffvg.parse_svg import from_svg_path, svg_to_scene
from arraygfx.pydiffvg.pixel_filter import FilterType, PixelFilter
from arraygfx.pydiffvg.render_pytorch import OutputType, RenderFunction, set_print_timing
from arraygfx.pydiffvg.save_svg import prettify, save_svg
from arraygfx.pydiffvg.shape import Circle, Ellipse, Path, Polygon, Rect, ShapeGroup

__all__ = [
    "Circle",
    "Ellipse",
    "FilterType",
    "LinearGradient",
    "OutputType",
    "Path",
    "PixelFilter",
    "Polygon",
    "RadialGradient",
    "Rect",
    "RenderFunction",
    "ShapeGroup",
    "from_svg_path",
    "get_device",
    "get_use_gpu",
    "imwrite",
    "prettify",
    "save_svg",
    "set_device",
    "set_print_timing",
    "set_use_gpu",
    "svg_to_scene",
]

_LACKING = """OptimizableSvg SvgOptimizationSettings optimize_svg is_shape parse_color
parse_common_attrib parse_defs parse_group parse_hex parse_int parse_linear_gradient
parse_radial_gradient parse_scene parse_shape parse_style parse_stylesheet parse_transform
remove_namespaces""".split()


# In DiffVG, `pydiffvg.device` is the device, and hides the module of that name.
del globals()["device"]
_SETTINGS = {
    "device": get_device,
    "use_gpu": get_use_gpu,
    "print_timing": lambda: render_pytorch.print_timing,
}


def __getattr__(name: str) -> Any:
    if name in _SETTINGS:
        return _SETTINGS[name]()
    if name in _LACKING:
        raise NotImplementedError(f"arraygfx.pydiffvg lacks DiffVG's {name}")
    raise AttributeError(f"arraygfx.pydiffvg has no attribute {name!r}")
