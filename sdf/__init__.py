"""The sphere tracer: solids as signed distance fields, lit and seen through a camera."""

from arraygfx.sdf import _material, _operators, _paint  # noqa: F401  (a shape's methods look it up here)
from arraygfx.sdf._booleans import difference, intersection, union
from arraygfx.sdf._camera import Camera
from arraygfx.sdf._eikonal import eikonal
from arraygfx.sdf._light import Light, ambient, sun
from arraygfx.sdf._march import Hits, march
from arraygfx.sdf._primitives import box, custom, plane, sphere, torus
from arraygfx.sdf._render import Buffers, render
from arraygfx.sdf._scene import Scene
from arraygfx.sdf._shape import Shape
from arraygfx.sdf._voxels import Voxels, voxels

__all__ = [
    "Buffers",
    "Camera",
    "Hits",
    "Light",
    "Scene",
    "Shape",
    "Voxels",
    "ambient",
    "box",
    "custom",
    "difference",
    "eikonal",
    "intersection",
    "march",
    "plane",
    "render",
    "sphere",
    "sun",
    "torus",
    "union",
    "voxels",
]
