"""Graphics as whole-array JAX functions. The renderers are `arraygfx.sdf` and `arraygfx.raster`."""

from arraygfx import curves, noise, raster, sdf
from arraygfx._animation import save_animation
from arraygfx._bitmap import bitmap
from arraygfx._blend import composite
from arraygfx._custom_texture import texture
from arraygfx._files import load, save
from arraygfx._fit import Fit, fit
from arraygfx._gradients import conic_gradient, linear_gradient, radial_gradient
from arraygfx._image import grid, rgb
from arraygfx._interact import interact
from arraygfx._layering import mask, mix, over, ramp
from arraygfx._mappings import cylindrical, mapped, planar, spherical, triplanar
from arraygfx._mesh import use_all_cores
from arraygfx._motion import motion_blur
from arraygfx._patterns import checker, marble, stripes, wood
from arraygfx._show import show
from arraygfx._store import load_scene, save_scene
from arraygfx._texture import Texture
from arraygfx._torch import to_torch

__all__ = [
    "Fit",
    "Texture",
    "bitmap",
    "checker",
    "composite",
    "conic_gradient",
    "curves",
    "cylindrical",
    "fit",
    "grid",
    "interact",
    "linear_gradient",
    "load",
    "load_scene",
    "mapped",
    "marble",
    "mask",
    "mix",
    "motion_blur",
    "noise",
    "over",
    "planar",
    "radial_gradient",
    "ramp",
    "raster",
    "rgb",
    "save",
    "save_animation",
    "save_scene",
    "sdf",
    "show",
    "spherical",
    "stripes",
    "texture",
    "to_torch",
    "triplanar",
    "use_all_cores",
    "wood",
]
