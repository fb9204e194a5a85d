"""Orients a mesh's faces so that its winding number is 1 or more in solids, and 0 in cavities.

A patch is a set of faces connected by edges, and a part is a set of patches that only cracks
separate. Each part is flipped as a whole. Positions are in cells.
"""

import numpy as np
from jaxtyping import Bool, Float, Int

from arraygfx.sdf._meshes.lattice import Faces, HostField, Positions, Triangles, mesh_package

PerFace = Int[np.ndarray, " faces"]

# How far behind its face a probe lies: far above float32's rounding, and far below a cell.
_DEPTH = 0.01
# A winding number below this is clearly outside, since the cap over a hole has 1/2.
_OUTSIDE = 0.25
# The fraction of a patch's area that decides if it is two-sided: slivers are too narrow to probe.
_MOSTLY = 0.99
# An irrational direction, so that no face is parallel to it by design.
_ANY_DIRECTION = np.sqrt([1, 2, np.pi])
# The most probes that are scattered over a mesh, besides one on each face.
_MOST_PROBES = 1 << 20


def winding_number(mesh: Triangles) -> HostField:
    if not len(mesh.faces):
        return lambda points: np.zeros(len(points))
    tree = mesh_package("igl").FastWindingNumberBVH()
    tree.init(*mesh)
    return tree.winding_number


def oriented(mesh: Triangles) -> Triangles:
    """`mesh`, with each solid facing outwards and each cavity inwards."""
    vertices, faces = mesh
    _, first, place = mesh_package("igl").remove_duplicate_vertices(vertices, 0)
    weld = first[place].astype(np.int64)
    a, b, c = weld[faces].T
    faces = faces[(a != b) & (b != c) & (c != a)]
    if not len(faces):
        return Triangles(vertices, faces)
    is_single = ~_is_two_sided(Triangles(vertices, weld[faces]))
    sheets = _sheets(Triangles(vertices, weld[faces[~is_single]]), faces[is_single])
    faces = np.vstack([faces[is_single], sheets])
    if not len(faces):
        return Triangles(vertices, faces)
    is_two_sided = np.arange(len(faces)) >= is_single.sum()

    # Only open edges are welded, so closed parts that touch stay apart.
    seams = _border_edges(faces)[0].ravel()
    faces = np.where(np.isin(faces, seams), weld[faces], faces)
    faces, patch = _consistent(faces, ~is_two_sided)
    part = _parts(vertices, faces, patch)
    is_inward = _volumes(vertices[faces], part) < 0
    outward = Triangles(vertices, _flipped(faces, is_inward[part]))
    is_two_sided = np.bincount(part, ~is_two_sided) == 0
    is_cavity = _cavities(outward, part, is_inward & ~is_two_sided)
    is_cavity |= _nested(outward, part, is_two_sided)
    return Triangles(vertices, _flipped(outward.faces, is_cavity[part]))


def _flipped(faces: Faces, where: Bool[np.ndarray, " faces"]) -> Faces:
    return np.where(where[:, None], faces[:, ::-1], faces)


def _normals(mesh: Triangles) -> Positions:
    """Each is as long as twice its face's area."""
    a, b, c = mesh.vertices[mesh.faces.T]
    return np.cross(b - a, c - a)


def _jumps(mesh: Triangles, where: Bool[np.ndarray, " faces"] | slice) -> Float[np.ndarray, " _"]:
    """The winding number's jump across some faces: coincident faces, minus opposite ones."""
    some, winding = Triangles(mesh.vertices, mesh.faces[where]), winding_number(mesh)
    middles, normals = some.vertices[some.faces].mean(1), _normals(some)
    step = _DEPTH * normals / np.maximum(np.linalg.norm(normals, axis=-1, keepdims=True), 1e-30)
    return np.rint(winding(middles - step) - winding(middles + step))


def _is_two_sided(mesh: Triangles) -> Bool[np.ndarray, " faces"]:
    """By the winding number, since the two sides may be cut into different triangles."""
    _, face, sharing = _border_edges(mesh.faces)
    found = np.zeros(len(mesh.faces), bool)
    if (sharing >= 4).any():
        _, patch = mesh_package("igl").bfs_orient(mesh.faces)
        found = np.isin(patch, patch[face[sharing >= 4]])
        areas = np.linalg.norm(_normals(mesh)[found], axis=-1)
        cancelled = np.bincount(patch[found], areas * (_jumps(mesh, found) == 0))
        found[found] = (cancelled >= _MOSTLY * np.bincount(patch[found], areas))[patch[found]]
    return found


def _sheets(two_sided: Triangles, others: Faces) -> Faces:
    """One side of each two-sided face, but not of the walls where solids touch."""
    vertices, faces = two_sided
    faces = faces[_normals(two_sided) @ _ANY_DIRECTION > 0]
    if len(faces):
        faces = faces[_jumps(Triangles(vertices, faces), slice(None)) < 2]
    if not len(faces):
        return faces
    is_outside = np.abs(winding_number(Triangles(vertices, others))(vertices[faces].mean(1))) < 0.5
    _, patch = mesh_package("igl").bfs_orient(faces)
    return faces[np.bincount(patch, is_outside)[patch] > 0]


def _border_edges(faces: Faces) -> tuple[Int[np.ndarray, "edges 2"], np.ndarray, np.ndarray]:
    """Edges that are open, non-manifold or inconsistent; their faces; how many share each."""
    edges = faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    keys = edges.min(1) * (faces.max() + 1) + edges.max(1)
    _, same, counts = np.unique(keys, return_inverse=True, return_counts=True)
    forwards = np.bincount(same, edges[:, 0] < edges[:, 1])
    (found,) = np.nonzero(((counts != 2) | (forwards != 1))[same])
    return edges[found], found // 3, counts[same[found]]


def _consistent(faces: Faces, votes: Bool[np.ndarray, " faces"]) -> tuple[Faces, PerFace]:
    """The faces, each wound like the majority of its patch; and each face's patch."""
    alike, patch = mesh_package("igl").bfs_orient(faces)
    tally = np.bincount(patch, votes * np.where((alike == faces).all(1), 1, -1))
    return _flipped(alike, tally[patch] < 0), patch


def _parts(vertices: Positions, faces: Faces, patch: PerFace) -> PerFace:
    """Labels parts: patches whose borders come within a cell or two are one cracked surface."""
    from scipy.sparse import coo_array, csgraph  # slow to import
    from scipy.spatial import KDTree

    edges, face, _ = _border_edges(faces)
    cells, cell = np.unique(np.rint(vertices[edges.ravel()]), axis=0, return_inverse=True)
    # A graph of the patches, and after them the cells that their borders' ends lie in.
    patches = patch.max() + 1
    ends = np.stack([patch[face].repeat(2), patches + cell.ravel()], axis=-1)
    neighbors = patches + KDTree(cells).query_pairs(1, p=np.inf, output_type="ndarray")
    links, nodes = np.vstack([ends, neighbors]).T, patches + len(cells)
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), (nodes, nodes))
    return csgraph.connected_components(graph, directed=False)[1][patch]


def _volumes(corners: Float[np.ndarray, "faces 3 3"], part: PerFace) -> Float[np.ndarray, " parts"]:
    """Each part's signed volume, about its own centre, so that a hole matters little."""
    sums = np.stack([np.bincount(part, x) for x in corners.mean(1).T], axis=-1)
    middles = sums / np.bincount(part)[:, None]
    return np.bincount(part, np.linalg.det(corners - middles[part, None])) / 6


def _cavities(
    outward: Triangles, part: PerFace, is_inward: Bool[np.ndarray, " parts"]
) -> Bool[np.ndarray, " parts"]:
    """A cavity faces the opposite way to a solid that contains it. A mirrored copy sticks out.

    Parts are peeled from the outside in, and the layers alternate between solids and cavities.
    """
    is_cavity, is_left = np.zeros_like(is_inward), np.ones_like(is_inward)
    if is_inward.all() or not is_inward.any():
        return is_cavity
    probes, owner = _probes(outward, part)
    is_hollow_layer = False
    while is_left.any():
        is_peeled = np.zeros_like(is_left)
        for way in (is_inward, ~is_inward):
            holders = Triangles(outward.vertices, outward.faces[(is_left & ~way)[part]])
            asked = (is_left & way)[owner]
            is_peeled[owner[asked][winding_number(holders)(probes[asked]) < _OUTSIDE]] = True
        if not is_peeled.any():  # the rest are copies that hold each other
            break
        is_cavity |= is_peeled & is_hollow_layer
        is_left &= ~is_peeled
        is_hollow_layer = not is_hollow_layer
    return is_cavity


def _nested(
    outward: Triangles, part: PerFace, is_two_sided: Bool[np.ndarray, " parts"]
) -> Bool[np.ndarray, " parts"]:
    """Two-sided parts have no orientation, so a cavity is one inside an odd number of others."""
    if is_two_sided.sum() < 2:
        return np.zeros_like(is_two_sided)
    sheets = Triangles(outward.vertices, outward.faces[is_two_sided[part]])
    probes, owner = _probes(sheets, part[is_two_sided[part]])
    depth = np.full(len(is_two_sided), np.inf)
    np.minimum.at(depth, owner, np.rint(winding_number(sheets)(probes)))
    # A probe is inside its own part too.
    return np.isin(depth, np.arange(2, len(depth) + 1, 2))


def _probes(outward: Triangles, part: PerFace) -> tuple[Positions, Int[np.ndarray, " points"]]:
    """Points just inside the surface, about one for each square cell, and the part of each."""
    corners, normals = outward.vertices[outward.faces], _normals(outward)
    areas = np.linalg.norm(normals, axis=-1) / 2
    counts = np.ceil(areas * _MOST_PROBES / max(areas.sum(), _MOST_PROBES)).astype(int)
    face = np.repeat(np.arange(len(areas)), counts)
    # Seeded, so that a mesh always gives the same shape; and clear of the edges.
    weights = 0.9 * np.random.default_rng(0).dirichlet(np.ones(3), len(face)) + 0.1 / 3
    points = np.einsum("pc,pci->pi", weights, corners[face])
    return points - _DEPTH * normals[face] / (2 * areas[face, None]), part[face]
