"""Normals and colours for a mesh's vertices, such that creases shade sharp.

Files hold one normal and colour for each vertex, so a vertex on a crease must become one for each
wedge of faces around it. Copies in one place would leave the mesh open for any reader that does not
weld them. So they move apart by a tiny gap, and a bevel closes it.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from arraygfx.sdf._meshes.collapse import stars
from arraygfx.sdf._meshes.field import CellField
from arraygfx.sdf._meshes.lattice import (
    Faces,
    Ints,
    Positions,
    Triangles,
    dot,
    face_normals,
    in_chunks,
    inset,
    length,
    unit,
)

# An edge is sharp if both its faces and the field's normals on them turn by more than this.
_SHARP = np.cos(np.radians(14))
# Each side of a sharp edge is at least half as far as that from its vertex's own normal.
_SUSPECT = np.cos(np.radians(7))
# A normal that is further than this from its face's belongs to the far side of a crease.
_ASTRAY = np.cos(np.radians(45))
# Where a border between paints meets a crease, its colours differ by more than this.
_JUMP = 0.1


class Shaded(NamedTuple):
    vertices: Positions  # in the shape's units
    faces: Faces  # the mesh's own, in order, and then the bevels'
    normals: Positions
    colors: Float[np.ndarray, "vertices 4"] | None  # straight sRGB, or None if it has no paint


class _Corners(NamedTuple):
    """The faces' corners around some vertices."""

    vertex: Ints
    face: Ints
    place: Ints  # within its face
    previous: Ints  # the corner of the same vertex that lies across the edge which leaves it


def shaded(field: CellField, mesh: Triangles, gap: float) -> Shaded:
    """`mesh` and `gap` are in cells."""
    vertices, faces = mesh
    looks = in_chunks(lambda points: _looks(field, points), vertices, stage="shading")

    def suspects(faces: Faces) -> Ints:
        normals = unit(face_normals(vertices[faces]))
        return faces[dot(looks[faces, :3], normals[:, None]) < _SUSPECT]

    is_suspect = np.zeros(len(vertices), bool)
    is_suspect[in_chunks(suspects, faces)] = True
    face, (u, a, b) = stars(faces, is_suspect)
    previous = np.empty_like(u)
    previous[np.argsort(u * len(vertices) + a)] = np.argsort(u * len(vertices) + b)
    corners = _Corners(u, face, (faces[face] == u[:, None]).argmax(axis=1), previous)
    triangles = vertices[np.stack([u, a, b], axis=-1)]
    own = in_chunks(lambda some: _corner_looks(field, some), triangles, stage="shading creases")

    normals = face_normals(triangles)
    is_cut = dot(unit(normals), unit(normals)[previous]) < _SHARP
    is_cut &= dot(own[:, :3], own[previous, :3]) < _SHARP
    is_cut |= np.isin(u, u[is_cut]) & (np.abs(own - own[previous])[:, 3:] > _JUMP).any(axis=1)
    sides = unit(triangles[:, 1:] - triangles[:, :1])
    inwards = sides.sum(axis=1) * length(sides[:, 0] - sides[:, 1])[:, None]
    while True:
        ids, owners = _wedges(corners, is_cut, len(vertices))
        is_split = np.bincount(owners)[owners] > 1
        moves = gap * is_split[:, None] * unit(_sums(ids, inwards, len(owners)))
        points = field.lattice.at(vertices[owners] + moves)
        if not (clashes := owners[is_split & _is_repeated(points)]).size:
            break
        is_cut &= ~np.isin(u, clashes)

    # Large faces show most, so they decide.
    areas = length(normals)[:, None] + 1e-30
    looks, used = looks[owners], np.unique(ids)
    looks[used] = _sums(ids, areas * own, len(owners))[used] / _sums(ids, areas, len(owners))[used]
    colors = looks[:, 3:] if field.is_painted else None
    return Shaded(points, _beveled(faces, corners, ids), unit(looks[:, :3]), colors)


def _looks(field: CellField, points: Positions) -> Float[np.ndarray, "points channels"]:
    """The normal; and then the colour, if there is any paint."""
    colors = [field.colors(points)] if field.is_painted else []
    return np.hstack([unit(field.linearized(points)[1]), *colors]).astype(np.float32)


def _corner_looks(field: CellField, triangles: Float[np.ndarray, "faces 3 3"]) -> np.ndarray:
    """`_looks` just within each triangle's first corner."""
    looks, normals = _looks(field, inset(triangles)[:, 0]), unit(face_normals(triangles))
    # A narrow triangle may overhang a curved crease.
    is_astray = dot(looks[:, :3], normals) < _ASTRAY
    looks[is_astray] = _looks(field, triangles[is_astray].mean(axis=1))
    is_astray = dot(looks[:, :3], normals) < _ASTRAY
    looks[is_astray, :3] = normals[is_astray]
    return looks


def _wedges(corners: _Corners, is_cut: np.ndarray, count: int) -> tuple[Ints, Ints]:
    """Each corner's new vertex, and each new vertex's old one. A first wedge keeps its number."""
    from scipy.sparse import coo_array, csgraph  # slow to import

    links = np.flatnonzero(~is_cut), corners.previous[~is_cut]
    graph = coo_array((np.ones(len(links[0]), bool), links), (len(is_cut),) * 2)
    wedges, wedge = csgraph.connected_components(graph, directed=False)
    owners = np.zeros(wedges, int)
    owners[wedge] = corners.vertex
    is_added = np.ones(wedges, bool)
    is_added[np.unique(owners, return_index=True)[1]] = False
    ids = np.where(is_added, count + np.cumsum(is_added) - 1, owners)
    return ids[wedge], np.concatenate([np.arange(count), owners[is_added]])


def _beveled(faces: Faces, corners: _Corners, ids: Ints) -> Faces:
    """With corners moved to `ids`, a triangle at each end of a cut edge, and caps between."""
    faces = faces.copy()
    faces[corners.face, corners.place] = ids
    far = faces[corners.face, (corners.place + 1) % 3]
    strips = np.stack([far, ids, ids[corners.previous]], axis=-1)
    caps = np.stack([ids[corners.previous], ids, corners.vertex], axis=-1)
    added = np.concatenate([strips, caps]).astype(faces.dtype)
    return np.concatenate([faces, added[(added != np.roll(added, 1, axis=1)).all(axis=1)]])


def _sums(ids: Ints, rows: np.ndarray, count: int) -> np.ndarray:
    return np.stack([np.bincount(ids, column, count) for column in rows.T], axis=-1)


def _is_repeated(points: Positions) -> Bool[np.ndarray, " points"]:
    """Whether each shares a hash of its float32 coordinates with another."""
    bits = (points.astype(np.float32) + 0).view(np.uint32).astype(np.uint64)  # with no -0
    hashes = bits @ np.random.default_rng(0).integers(1 << 63, size=3, dtype=np.uint64)
    ordered = np.sort(hashes)
    return np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]])
