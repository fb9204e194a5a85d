"""The sphere tracer: solids as signed distance fields, lit and seen through a camera."""

from arraygfx._io.page import Page
from arraygfx.sdf._camera import Camera, Projection
from arraygfx.sdf._framing import camera_for
from arraygfx.sdf._glsl.shapes import to_glsl
from arraygfx.sdf._layers import Layers, layers
from arraygfx.sdf._lights.sky import environment, sky
from arraygfx.sdf._lights.sources import Light, ambient, point_light, spot_light, sun
from arraygfx.sdf._march import march
from arraygfx.sdf._meshes.files import load_mesh, save_mesh
from arraygfx.sdf._meshes.from_mesh import from_mesh
from arraygfx.sdf._meshes.lattice import Triangles
from arraygfx.sdf._meshes.to_mesh import to_mesh
from arraygfx.sdf._reconstruction.hull import visual_hull
from arraygfx.sdf._reconstruction.reconstruct import reconstruct
from arraygfx.sdf._render import Buffers, render
from arraygfx.sdf._scenes.media import Medium, fog, volume
from arraygfx.sdf._scenes.scene import Scene
from arraygfx.sdf._shapes.combining import difference, intersection, union
from arraygfx.sdf._shapes.curved import (
    capped_cone,
    capped_torus,
    capsule,
    cone,
    ellipsoid,
    gyroid,
    link,
    round_cone,
    rounded_box,
)
from arraygfx.sdf._shapes.eikonal import eikonal
from arraygfx.sdf._shapes.material import Material
from arraygfx.sdf._shapes.polyhedra import (
    box_frame,
    dodecahedron,
    icosahedron,
    octahedron,
    prism,
    pyramid,
    slab,
    tetrahedron,
)
from arraygfx.sdf._shapes.primitives import box, custom, plane, sphere, torus
from arraygfx.sdf._shapes.profile import Profile, circle, polygon, profile, rectangle
from arraygfx.sdf._shapes.rods import capsule_between, cylinder, rounded_cylinder
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._shapes.voxels import Voxels, voxels
from arraygfx.sdf._slices import cross_section
from arraygfx.sdf._soft_render import SoftHits, soft_render
from arraygfx.sdf._sphere_trace import Hits, sphere_trace
from arraygfx.sdf._trace import trace
from arraygfx.sdf._view import view
from arraygfx.sdf._views.loading import load_views

__all__ = [
    "Buffers",
    "Camera",
    "Hits",
    "Layers",
    "Light",
    "Material",
    "Medium",
    "Page",
    "Profile",
    "Projection",
    "Scene",
    "Shape",
    "SoftHits",
    "Triangles",
    "Voxels",
    "ambient",
    "box",
    "box_frame",
    "camera_for",
    "capped_cone",
    "capped_torus",
    "capsule",
    "capsule_between",
    "circle",
    "cone",
    "cross_section",
    "custom",
    "cylinder",
    "difference",
    "dodecahedron",
    "eikonal",
    "ellipsoid",
    "environment",
    "fog",
    "from_mesh",
    "gyroid",
    "icosahedron",
    "intersection",
    "layers",
    "link",
    "load_mesh",
    "load_views",
    "march",
    "octahedron",
    "plane",
    "point_light",
    "polygon",
    "prism",
    "profile",
    "pyramid",
    "reconstruct",
    "rectangle",
    "render",
    "round_cone",
    "rounded_box",
    "rounded_cylinder",
    "save_mesh",
    "sky",
    "slab",
    "soft_render",
    "sphere",
    "sphere_trace",
    "spot_light",
    "sun",
    "tetrahedron",
    "to_glsl",
    "to_mesh",
    "torus",
    "trace",
    "union",
    "view",
    "visual_hull",
    "volume",
    "voxels",
]
