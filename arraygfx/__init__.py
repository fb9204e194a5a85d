"""Graphics as whole-array JAX functions. The renderers are `arraygfx.sdf` and `arraygfx.raster`."""

import lazy_loader as _lazy_loader

# Each name in __init__.pyi is imported on first use, so that `arraygfx --help` needs no JAX.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
