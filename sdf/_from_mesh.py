"""Meshes to shapes: the distance to the nearest triangle, with a sign from the winding number."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from arraygfx._arguments import Numbers, choice, floats, is_traced
from arraygfx.sdf._lattice import Lattice, Points, Triangles, checked_resolution, mesh_package
from arraygfx.sdf._voxels import SUPPORT, Voxels, voxels

# In cells: room for a cubic's support, and for the lid of a hole to bulge.
_MARGIN = 3
# A closed mesh is within half a cell of where the sign changes. Farther than this is a hole.
_HOLE = 0.55


def from_mesh(
    vertices: Numbers, faces: Numbers, *, resolution: int = 128, interpolation: str = "linear"
) -> Voxels:
    """The solid that triangles enclose, as a grid of distances, in the mesh's own place and units.

    Inside is where the generalized winding number is beyond 1/2, of either sign. So the mesh may
    have holes, parts that overlap, and faces that look inwards.

    Args:
        vertices: `[n, 3]` positions.
        faces: `[m, 3]` indices of vertices, from 0.
        resolution: how many cells to lay along the mesh's longest side, up to 512.
        interpolation: as for `voxels`.
    """
    resolution = checked_resolution(resolution)
    choice(interpolation, "interpolation", SUPPORT)
    corners = _corners(vertices, faces)
    box = np.stack([corners.min(0), corners.max(0)])
    world = Lattice.around(box, resolution, _MARGIN)
    # The work is in cells, since libigl's winding numbers are float32 and have a scale built in.
    lattice = Lattice(np.zeros(3), 1, world.nodes)
    mesh = _welded((corners - world.low) / world.cell)

    winding = mesh_package("igl").FastWindingNumberBVH()
    winding.init(*mesh)
    outside = 0.5 - np.abs(lattice.sampled(winding.winding_number))
    outside[outside == 0] = np.finfo(outside.dtype).eps
    if not (outside < 0).any():
        raise ValueError(
            f"the mesh encloses nothing: it is an open sheet, or thinner than a cell "
            f"({world.cell:.3g}) at {resolution=}"
        )
    distances = lattice.sampled(_distance_to(_with_lids(mesh, lattice.contour(outside))))
    values = np.copysign(distances, outside) * np.float32(world.cell)
    return voxels(values, world.box, interpolation=interpolation)


def _corners(vertices: Numbers, faces: Numbers) -> Points:
    """The three corners of each face in turn."""
    if is_traced((vertices, faces)):
        raise TypeError(
            "a mesh must be known, not traced: make the shape outside jit, grad or vmap"
        )
    for name, value in {"vertices": vertices, "faces": faces}.items():
        if (shape := floats(value, name).shape)[1:] != (3,) or not shape[0]:
            raise ValueError(f"{name} must have shape (n, 3) and not be empty, got {shape}")
    vertices, faces = np.asarray(vertices, float), np.asarray(faces)
    if faces.dtype.kind not in "iu":
        raise TypeError(f"faces must be ints, got {faces.dtype}")
    if (wrong := faces[(faces < 0) | (faces >= len(vertices))]).size:
        raise ValueError(f"faces must index the {len(vertices)} vertices from 0, got {wrong[0]}")
    corners = vertices[faces.ravel()]
    if not np.isfinite(corners).all():
        raise ValueError("vertices must be finite, but some are NaN or infinite")
    if (corners == corners[0]).all():
        raise ValueError("the mesh encloses nothing: it is one point")
    return corners


def _welded(corners: Points) -> Triangles:
    """Faces joined where they meet, each turned the way that most of its patch is."""
    igl = mesh_package("igl")
    vertices, _, indices = igl.remove_duplicate_vertices(corners, 0)
    faces = indices.reshape(-1, 3).astype(np.int64)
    alike, patch = igl.bfs_orient(faces)
    # By a vote, since a cavity's faces rightly look the other way from those around it.
    votes = np.bincount(patch, np.where((alike == faces).all(1), 1, -1))
    return Triangles(vertices, np.where(votes[patch, None] < 0, alike[:, ::-1], alike))


def _with_lids(mesh: Triangles, boundary: Triangles) -> Triangles:
    """`mesh`, and the parts of `boundary` that span its holes, or the field would jump there."""
    is_open = _distance_to(mesh)(boundary.vertices) > _HOLE
    lids = boundary.faces[is_open[boundary.faces].any(1)] + len(mesh.vertices)
    return Triangles(np.vstack([mesh.vertices, boundary.vertices]), np.vstack([mesh.faces, lids]))


def _distance_to(mesh: Triangles) -> Callable[[Points], Float[np.ndarray, " points"]]:
    tree = mesh_package("igl").AABB()
    tree.init(*mesh)
    return lambda points: np.sqrt(tree.squared_distance(*mesh, points)[0])
