"""DiffVG's shapes as an SVG file."""

import math
from collections.abc import Sequence
from xml.dom import minidom
from xml.etree import ElementTree

import torch

from arraygfx import raster
from arraygfx._base.atomic import File
from arraygfx.pydiffvg._autograd import looked_up
from arraygfx.pydiffvg._batches import layout_of, picture_of
from arraygfx.pydiffvg._jobs import lookups
from arraygfx.pydiffvg._scene import Scene
from arraygfx.pydiffvg._tables import tables_of
from arraygfx.pydiffvg.shape import Shape, ShapeGroup

_GAMMA = 2.2


def prettify(elem: ElementTree.Element) -> str:
    """An element as an indented XML document."""
    return minidom.parseString(ElementTree.tostring(elem)).toprettyxml(indent="  ")


def save_svg(
    filename: File,
    width: float,
    height: float,
    shapes: Sequence[Shape],
    shape_groups: Sequence[ShapeGroup],
    use_gamma: bool = False,
) -> None:
    """Writes the scene as paths. With `use_gamma`, their colours are raised to 1 / 2.2."""
    scene = Scene(shapes, shape_groups)
    with torch.no_grad():
        tables, layout = tables_of(scene), layout_of(scene.form, ("fill", "stroke"))
        colors = tables.colors.clamp(0, 1)
        colors[:, :3] **= 1 / _GAMMA if use_gamma else 1
    picture = picture_of(layout, looked_up(lookups(layout, tables._replace(colors=colors))))
    raster.save_svg(filename, picture, math.ceil(width), math.ceil(height))
