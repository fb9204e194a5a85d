"""Shapes from and to OBJ, STL, PLY and GLB files."""

import io
import itertools
import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from arraygfx._arguments import Numbers, choice
from arraygfx._atomic import File, replacing
from arraygfx._files import check_suffix
from arraygfx.sdf._from_mesh import from_mesh
from arraygfx.sdf._lattice import Triangles, checked_resolution, mesh_package
from arraygfx.sdf._shape import Shape
from arraygfx.sdf._to_mesh import to_mesh
from arraygfx.sdf._voxels import SUPPORT, Voxels

# Five million triangles as a binary STL. Reading takes some ten times a file's size in memory.
_MOST_BYTES = 1 << 28
# What is text: all of a file with no zero byte, which any binary count has; or a PLY's header.
_TEXT = re.compile(rb"(?s)[^\0]*+\Z|.*?end_header|")


def load_mesh(file: File, *, resolution: int = 128, interpolation: str = "linear") -> Voxels:
    """The solid in an OBJ, STL or PLY file, as `from_mesh` makes it. No other file is read."""
    suffix = check_suffix(file, (".obj", ".stl", ".ply"))
    checked_resolution(resolution)
    choice(interpolation, "interpolation", SUPPORT)
    try:
        if (size := Path(file).stat().st_size) > _MOST_BYTES:
            raise ValueError(f"it is {size} bytes, and the limit is {_MOST_BYTES}")
        data = Path(file).read_bytes()
        mesh = _obj(_text(data)) if suffix == ".obj" else _stl_or_ply(data, suffix[1:])
        if not len(mesh.faces):
            raise ValueError(f"it has no faces, is cut short, or is not {suffix[1:].upper()}")
        return from_mesh(*mesh, resolution=resolution, interpolation=interpolation)
    except ValueError as error:
        raise ValueError(f"cannot read {str(file)!r} as a solid: {error}") from error


def _text(data: bytes) -> str:
    """Only comments and names are outside ASCII, so it does no harm to misread those."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()


def _obj(text: str) -> Triangles:
    # Not trimesh, which takes a negative index from the end of the file and skips indented lines.
    vertices, faces = [], []
    for line in text.replace("\\\n", " ").split("\n"):
        kind, *words = line.partition("#")[0].split() or [""]
        try:
            if kind == "v":
                x, y, z = map(float, words[:3])
                vertices.append((x, y, z))
            elif kind == "f":
                numbers = (int(word.partition("/")[0]) for word in words)
                a, b, c, *more = (n + len(vertices) if n < 0 else n - 1 for n in numbers)
                faces += [(a, *side) for side in itertools.pairwise([b, c, *more])]
        except ValueError:
            raise ValueError(f"expected three or more numbers in {line.strip()!r:.80}") from None
    return Triangles(np.array(vertices), np.array(faces))


def _stl_or_ply(data: bytes, kind: str) -> Triangles:
    load = mesh_package("trimesh").load_mesh
    text = next(_TEXT.finditer(data))[0]
    stream = io.BytesIO(_text(text).encode() + data[len(text) :])
    try:
        mesh = load(stream, kind, process=False, skip_materials=True)
        if element := mesh.metadata.get("_ply_raw", {}).get("face"):
            _check_whole(element["data"], element["length"])
    except Exception as error:  # the parsers raise many kinds
        mixed = ", or is binary and mixes triangles with other polygons" if kind == "ply" else ""
        raise ValueError(
            f"it is not valid {kind.upper()}, is cut short{mixed} ({error})"
        ) from error
    return Triangles(mesh.vertices, mesh.faces)


def _check_whole(faces: Any, declared: int) -> None:
    """trimesh stops quietly where a text PLY does, and sizes a binary one's faces by the first."""
    if isinstance(faces, dict):
        if any(len(column) != declared for column in faces.values()):
            raise ValueError(f"fewer than {declared} faces")
    elif any(np.ptp(faces[name]["f0"]) for name in faces.dtype.names if faces[name].dtype.names):
        raise ValueError("faces differ in size")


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
