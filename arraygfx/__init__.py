"""Graphics as whole-array JAX functions. The renderers are `arraygfx.sdf` and `arraygfx.raster`."""

from arraygfx import raster, sdf
from arraygfx._files import load, save
from arraygfx._fit import Fit, fit
from arraygfx._image import grid, rgb

__all__ = ["Fit", "fit", "grid", "load", "raster", "rgb", "save", "sdf"]
