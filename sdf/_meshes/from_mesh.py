"""Meshes to shapes: the distance to the nearest triangle, with a sign from the winding number."""

from collections.abc import Callable

import numpy as np

from arraygfx._base.arguments import Numbers, choice, floats, is_traced
from arraygfx.sdf._meshes.cubes import CORNERS, at_corner, cases_of, contour, fans
from arraygfx.sdf._meshes.lattice import (
    Lattice,
    Samples,
    Triangles,
    checked_resolution,
    mesh_package,
    sampled,
)
from arraygfx.sdf._meshes.orientation import oriented, winding_number
from arraygfx.sdf._meshes.polygons import check_indices
from arraygfx.sdf._meshes.progress import report, showing
from arraygfx.sdf._meshes.thin_walls import is_beside, warn_of_thin_walls
from arraygfx.sdf._shapes.voxels import SUPPORT, Voxels, voxels

# A cube of this side is 512 MiB of float32.
MOST_VOXELS = 512
# In cells: space for a cubic's support, and for the cap over a hole to bulge.
_MARGIN = 3
# In cells: a sign change is within half a cell of a closed mesh, so one farther off spans a hole.
_HOLE = 0.55
# In cells: a point this near a face is on it.
_SHEET = 0.1


def from_mesh(
    vertices: Numbers,
    faces: Numbers,
    *,
    resolution: int = 128,
    interpolation: str = "linear",
    progress: bool = True,
) -> Voxels:
    """The solid that triangles enclose, as a grid of distances, in the mesh's own place and units.

    Inside is where the generalized winding number is beyond 1/2. The mesh may have holes, and
    parts that overlap, are two-sided or face inwards. A part thinner than a cell gives a warning.

    Args:
        vertices: `[n, 3]` positions.
        faces: `[m, 3]` indices of vertices, from 0.
        resolution: how many cells to lay along the mesh's longest side, up to 512.
        interpolation: as for `voxels`.
        progress: show a bar on standard error, once it has taken two seconds.
    """
    resolution = checked_resolution(resolution, MOST_VOXELS)
    choice(interpolation, "interpolation", SUPPORT)
    with showing(progress):
        return voxelized(vertices, faces, resolution, interpolation)


def voxelized(vertices: Numbers, faces: Numbers, resolution: int, interpolation: str) -> Voxels:
    report("orienting faces")
    vertices, faces = _checked(vertices, faces)
    box = np.stack([vertices.min(0), vertices.max(0)])
    world = Lattice.around(box, resolution, _MARGIN)
    # The work is in cells, since libigl's winding numbers are float32 and have a scale built in.
    mesh = oriented(Triangles((vertices - world.low) / world.cell, faces))

    winding = winding_number(mesh)
    outside = 0.5 - np.minimum(np.abs(sampled(winding, world.nodes, "finding the inside")), 1)
    outside[outside == 0] = np.finfo(outside.dtype).eps
    if not (outside < 0).any():
        raise ValueError(
            f"the mesh encloses nothing: it is an open sheet, or thinner than a cell "
            f"({world.cell:.3g}) at {resolution=}"
        )
    distance = _distance_to(_with_caps(mesh, _boundary(outside)))
    values = np.copysign(sampled(distance, world.nodes, "measuring distances"), outside)

    def field(points: np.ndarray) -> np.ndarray:
        return np.copysign(distance(points), 0.5 - np.abs(winding(points)))

    # An open sheet is lost too, though it has no inside.
    warn_of_thin_walls(field, np.argwhere(is_beside(values)), world, resolution, solid_below=_SHEET)
    return voxels(values * np.float32(world.cell), world.box, interpolation=interpolation)


def _checked(vertices: Numbers, faces: Numbers) -> Triangles:
    """The validated mesh, without the vertices that no face uses."""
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
    check_indices(faces, vertices)
    used, faces = np.unique(faces, return_inverse=True)
    vertices = vertices[used]
    if not np.isfinite(vertices).all():
        raise ValueError("vertices must be finite, but some are NaN or infinite")
    if (vertices == vertices[0]).all():
        raise ValueError("the mesh encloses nothing: it is one point")
    return Triangles(vertices, faces.reshape(-1, 3).astype(np.int64))


def _boundary(values: Samples) -> Triangles:
    """The surface between the values below 0 and those above, by plain marching cubes."""
    signs = np.pad(values < 0, 1).view(np.uint8)
    cases = cases_of(at_corner(signs, corner) for corner in CORNERS)
    cells = np.argwhere((cases != 0) & (cases != 255))
    inner, outer, rings = contour(cells, cases[*cells.T], lambda at: np.zeros(len(at), bool))
    last = np.array(values.shape) - 1
    below, above = (np.abs(values[*np.clip(x - 1, 0, last).T])[:, None] for x in (inner, outer))
    vertices = inner - 1 + (outer - inner) * (below / (below + above))
    return Triangles(vertices, np.vstack([fans(ring.corners) for ring in rings]).astype(np.int64))


def _with_caps(mesh: Triangles, boundary: Triangles) -> Triangles:
    """`mesh`, with its holes capped by parts of `boundary`, or the field would jump there."""
    is_open = _distance_to(mesh)(boundary.vertices) > _HOLE
    caps = boundary.faces[is_open[boundary.faces].any(1)] + len(mesh.vertices)
    return Triangles(np.vstack([mesh.vertices, boundary.vertices]), np.vstack([mesh.faces, caps]))


def _distance_to(mesh: Triangles) -> Callable[[np.ndarray], np.ndarray]:
    tree = mesh_package("igl").AABB()
    tree.init(*mesh)
    return lambda points: np.sqrt(tree.squared_distance(*mesh, points)[0])
