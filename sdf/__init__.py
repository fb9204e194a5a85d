"""The sphere tracer: solids as signed distance fields, lit and seen through a camera."""

# A shape's methods look these up here.
from arraygfx.sdf import _material, _operators, _paint, _repetition, _twisting  # noqa: F401
from arraygfx.sdf._booleans import difference, intersection, union
from arraygfx.sdf._camera import Camera
from arraygfx.sdf._eikonal import eikonal
from arraygfx.sdf._light import Light, ambient, sun
from arraygfx.sdf._march import Hits, march
from arraygfx.sdf._polyhedra import (
    box_frame,
    dodecahedron,
    icosahedron,
    octahedron,
    prism,
    pyramid,
    slab,
    tetrahedron,
)
from arraygfx.sdf._primitives import box, custom, plane, sphere, torus
from arraygfx.sdf._profile import Profile, circle, polygon, profile, rectangle
from arraygfx.sdf._render import Buffers, render
from arraygfx.sdf._rounds import (
    capped_cone,
    capped_torus,
    capsule,
    cone,
    cylinder,
    ellipsoid,
    gyroid,
    link,
    round_cone,
    rounded_box,
)
from arraygfx.sdf._scene import Scene
from arraygfx.sdf._shape import Shape
from arraygfx.sdf._voxels import Voxels, voxels

__all__ = [
    "Buffers",
    "Camera",
    "Hits",
    "Light",
    "Profile",
    "Scene",
    "Shape",
    "Voxels",
    "ambient",
    "box",
    "box_frame",
    "capped_cone",
    "capped_torus",
    "capsule",
    "circle",
    "cone",
    "custom",
    "cylinder",
    "difference",
    "dodecahedron",
    "eikonal",
    "ellipsoid",
    "gyroid",
    "icosahedron",
    "intersection",
    "link",
    "march",
    "octahedron",
    "plane",
    "polygon",
    "prism",
    "profile",
    "pyramid",
    "rectangle",
    "render",
    "round_cone",
    "rounded_box",
    "slab",
    "sphere",
    "sun",
    "tetrahedron",
    "torus",
    "union",
    "voxels",
]
