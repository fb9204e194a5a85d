# The public names. `lazy_loader` reads this file too, and takes only relative imports.

from . import curves, noise, raster, sdf
from ._app.interact import interact
from ._app.show import show
from ._app.store import load_scene, save_scene
from ._core.blend import composite
from ._core.image import grid, rgb, straight
from ._core.motion import motion_blur
from ._fitting.fit import Fit, fit
from ._fitting.losses import psnr, pyramid_loss
from ._fitting.torch import to_torch
from ._io.animation import save_animation
from ._io.images import load, save
from ._jax.sharding import use_all_cores
from ._textures.bitmap import bitmap
from ._textures.color_grid import ColorGrid, color_grid
from ._textures.color_ramps import conic_gradient, linear_gradient, radial_gradient
from ._textures.custom import texture
from ._textures.layering import mask, mix, over, ramp
from ._textures.mappings import cylindrical, mapped, planar, spherical, triplanar
from ._textures.patterns import checker, marble, stripes, wood
from ._textures.texture import Texture

__version__: str

__all__ = [
    "ColorGrid",
    "Fit",
    "Texture",
    "bitmap",
    "checker",
    "color_grid",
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
    "psnr",
    "pyramid_loss",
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
    "straight",
    "stripes",
    "texture",
    "to_torch",
    "triplanar",
    "use_all_cores",
    "wood",
]
