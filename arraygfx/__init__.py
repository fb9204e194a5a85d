"""Graphics as whole-array JAX functions. The renderers are `arraygfx.sdf` and `arraygfx.raster`."""

from arraygfx import raster, sdf
from arraygfx._files import load, save
from arraygfx._fit import Fit, fit
from arraygfx._image import grid, rgb
from arraygfx._mesh import use_all_cores
from arraygfx._store import load_scene, save_scene
from arraygfx._torch import to_torch

__all__ = [
    "Fit",
    "fit",
    "grid",
    "load",
    "load_scene",
    "raster",
    "rgb",
    "save",
    "save_scene",
    "sdf",
    "to_torch",
    "use_all_cores",
]
