# The public names. `lazy_loader` reads this file too, and takes only relative imports.

from . import curves, noise, raster, sdf
from ._animation import save_animation
from ._bitmap import bitmap
from ._blend import composite
from ._custom_texture import texture
from ._files import load, save
from ._fit import Fit, fit
from ._gradients import conic_gradient, linear_gradient, radial_gradient
from ._image import grid, rgb
from ._interact import interact
from ._layering import mask, mix, over, ramp
from ._mappings import cylindrical, mapped, planar, spherical, triplanar
from ._mesh import use_all_cores
from ._motion import motion_blur
from ._patterns import checker, marble, stripes, wood
from ._show import show
from ._store import load_scene, save_scene
from ._texture import Texture
from ._torch import to_torch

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
