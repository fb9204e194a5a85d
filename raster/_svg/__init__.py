"""SVG files as pictures, and back. The rasterizer knows nothing of this package.

Its parsers are slow to import, so that is put off until a file is read or written.
"""

import warnings
from collections.abc import Sequence
from typing import IO

from arraygfx._base.atomic import File
from arraygfx._base.garbage import paused_collector
from arraygfx.raster._pictures.picture import Picture
from arraygfx.raster._svg.pictures import Svg


def load_svg(
    file: File | IO[bytes] | IO[str],
    width: int | None = None,
    height: int | None = None,
    *,
    strict: bool = False,
    fonts: File | Sequence[File] = (),
    folder: File | None = None,
) -> Svg:
    """A static SVG or SVGZ file as a picture, whose points and colours are leaves.

    It is scaled to fit `width` and `height`; with only one, it keeps its aspect ratio. Its `.size`
    is the size to render it at. Reading never uses the network or runs a script.

    Args:
        strict: raise a ValueError, in place of a warning, for each feature that is not supported.
        fonts: font files, or folders of them, to use before the installed ones.
        folder: the images, style sheets and fonts that it links to must lie in this folder. By
            default that is the file's own; an open file has none.
    """
    from arraygfx.raster._svg.load import load

    if isinstance(file, str) and file.lstrip().startswith("<"):
        raise ValueError("file must be a name or an open file: give SVG text as io.StringIO(text)")
    with paused_collector():
        picture, left_out = load(file, width, height, strict=strict, fonts=fonts, folder=folder)
    for message in left_out:
        warnings.warn(message, stacklevel=2)
    return picture


def save_svg(
    file: File, picture: Picture, width: int, height: int, *, digits: int | None = None
) -> None:
    """Write `picture` as SVG, or as SVGZ by `file`'s suffix. The write is atomic.

    What SVG cannot express, such as a function as a paint, is embedded as a bitmap, with a warning.

    Args:
        digits: round points and stroke widths to this many decimal places of a pixel. By default
            they are exact.
    """
    from arraygfx.raster._svg.save import save

    for message in save(file, picture, width, height, digits):
        warnings.warn(message, stacklevel=2)
