"""Shapes from and to OBJ, STL, PLY and GLB files."""

import math
from pathlib import Path

from arraygfx._base.arguments import Numbers, choice
from arraygfx._base.atomic import File, replacing
from arraygfx._io.images import check_suffix
from arraygfx.sdf._meshes.formats import READERS
from arraygfx.sdf._meshes.from_mesh import from_mesh
from arraygfx.sdf._meshes.lattice import checked_resolution, mesh_package
from arraygfx.sdf._meshes.polygons import triangulated
from arraygfx.sdf._meshes.to_mesh import to_mesh
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._shapes.voxels import SUPPORT, Voxels

# Five million triangles as a binary STL. Reading takes some ten times a file's size in memory.
_MOST_BYTES = 1 << 28


def load_mesh(file: File, *, resolution: int = 128, interpolation: str = "linear") -> Voxels:
    """The solid in an OBJ, STL or PLY file, as `from_mesh` makes it. No other file is read."""
    suffix = check_suffix(file, READERS)
    checked_resolution(resolution)
    choice(interpolation, "interpolation", SUPPORT)
    try:
        if (size := Path(file).stat().st_size) > _MOST_BYTES:
            raise ValueError(f"it is {size} bytes, and the limit is {_MOST_BYTES}")
        polygons = READERS[suffix](Path(file).read_bytes())
        if not len(polygons.sizes):
            raise ValueError(f"it has no faces, is cut short, or is not {suffix[1:].upper()}")
        mesh = triangulated(*polygons)
        return from_mesh(*mesh, resolution=resolution, interpolation=interpolation)
    except ValueError as error:
        raise ValueError(f"cannot read {str(file)!r} as a solid: {error}") from error


def save_mesh(file: File, shape: Shape, *, resolution: int = 128, bounds: Numbers = None) -> None:
    """Write `to_mesh(shape)` as OBJ, STL, PLY or GLB, by `file`'s suffix. It is all or nothing."""
    kind = check_suffix(file, (".obj", ".stl", ".ply", ".glb"))[1:]
    trimesh = mesh_package("trimesh")
    with replacing(file) as partial:
        mesh = trimesh.Trimesh(*to_mesh(shape, resolution=resolution, bounds=bounds), process=False)
        # OBJ has a fixed number of decimals: enough for eight figures, whatever the unit.
        decimals = max(0, 8 - math.floor(math.log10(mesh.extents.max())))
        options = {"digits": decimals, "header": None} if kind == "obj" else {}
        with open(partial, "wb") as stream:
            mesh.export(stream, kind, **options)
