"""Shapes from and to mesh files."""

from pathlib import Path

from arraygfx._base.arguments import Numbers, choice
from arraygfx._base.atomic import File, errors_naming, replacing
from arraygfx._io.images import check_suffix
from arraygfx.sdf._meshes.formats import READERS, WRITABLE_SUFFIXES
from arraygfx.sdf._meshes.from_mesh import MOST_VOXELS, voxelized
from arraygfx.sdf._meshes.gltf import write_glb
from arraygfx.sdf._meshes.lattice import Triangles, checked_resolution
from arraygfx.sdf._meshes.polygons import triangulated
from arraygfx.sdf._meshes.progress import report, showing
from arraygfx.sdf._meshes.shading import shaded
from arraygfx.sdf._meshes.to_mesh import gap_of, mesh_in_cells
from arraygfx.sdf._meshes.writers import write_3mf, write_obj, write_ply, write_stl
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._shapes.voxels import SUPPORT, Voxels

# Five million triangles as a binary STL. Reading takes some ten times a file's size in memory.
_MOST_BYTES = 1 << 28
_WITH_NORMALS = {".glb": write_glb, ".obj": write_obj, ".ply": write_ply}


def load_mesh(
    file: File, *, resolution: int = 128, interpolation: str = "linear", progress: bool = True
) -> Voxels:
    """The solid in an OBJ, STL, PLY or GLB file, as `from_mesh` makes it. No other file is read."""
    suffix = check_suffix(file, READERS)
    resolution = checked_resolution(resolution, MOST_VOXELS)
    choice(interpolation, "interpolation", SUPPORT)
    try:
        if (size := Path(file).stat().st_size) > _MOST_BYTES:
            raise ValueError(f"it is {size} bytes, and the limit is {_MOST_BYTES}")
        with showing(progress):
            polygons = READERS[suffix](Path(file).read_bytes())
            if not len(polygons.sizes):
                raise ValueError(f"it has no faces, is cut short, or is not {suffix[1:].upper()}")
            report("reading", 1)
            return voxelized(*triangulated(*polygons), resolution, interpolation)
    except ValueError as error:
        raise ValueError(f"cannot read {str(file)!r} as a solid: {error}") from error


def save_mesh(
    file: File,
    shape: Shape,
    *,
    resolution: int = 128,
    bounds: Numbers = None,
    tolerance: Numbers = None,
    progress: bool = True,
) -> None:
    """Write `to_mesh(shape)` as STL, 3MF, GLB, OBJ or PLY, by `file`'s suffix.

    All but STL hold the shape's colours, and the last three hold its normals. It is all or nothing.
    """
    suffix = check_suffix(file, WRITABLE_SUFFIXES)
    with replacing(file) as partial, showing(progress):
        field, mesh = mesh_in_cells(
            shape, resolution, bounds, tolerance, keeps_paint=suffix != ".stl"
        )
        gap = gap_of(field.lattice)
        with errors_naming(file), open(partial, "wb") as stream:
            if suffix in _WITH_NORMALS:
                look = shaded(field, mesh, gap)
                report("writing")
                _WITH_NORMALS[suffix](stream, look)
                return
            plain = Triangles(field.lattice.at(mesh.vertices), mesh.faces)
            if suffix == ".stl":
                write_stl(stream, plain)
            else:
                write_3mf(stream, plain, shaded(field, mesh, gap) if field.is_painted else None)
