"""Graphics as whole-array JAX functions. The renderers are `arraygfx.sdf` and `arraygfx.raster`."""

import importlib as _importlib
import os as _os
import sys as _sys

import lazy_loader as _lazy_loader

from arraygfx._base import notebook_hook as _notebook_hook
from arraygfx._base import old_modules as _old_modules

__version__ = "0.1.0"

# Git on Windows checks the links to sdf/ and raster/ out as text files, so look beside this folder.
if _os.path.isfile(_os.path.join(__path__[0], "sdf")):
    __path__.append(_os.path.dirname(__path__[0]))

# Each name in __init__.pyi is imported on first use, so that `arraygfx --help` needs no JAX.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)

_notebook_hook.views = lambda: _importlib.import_module("arraygfx._app.fit_display")
_sys.meta_path.append(_old_modules.Finder())
