"""Makes `pydiffvg` and its modules other names for the stand-in's."""

import sys

import arraygfx.pydiffvg

if __name__ == "pydiffvg":
    sys.modules.update(
        (name.removeprefix("arraygfx."), module)
        for name, module in list(sys.modules.items())
        if name.startswith(arraygfx.pydiffvg.__name__)
    )
