"""The passes over a sharp mesh: two undo its folds, and one merges its faces."""

import numpy as np

from arraygfx.sdf._meshes.collapse import PerVertex, collapsed
from arraygfx.sdf._meshes.fidelity import PerFace, fits_paint, fits_surface, is_folded, is_sound
from arraygfx.sdf._meshes.field import CellField
from arraygfx.sdf._meshes.lattice import Faces, Positions, in_chunks
from arraygfx.sdf._meshes.sharp import SMOOTH, SharpMesh

# In cells: how far the surface may move to undo a fold.
_UNFOLDING = 0.1


def unfolded(field: CellField, mesh: SharpMesh) -> SharpMesh:
    """Without the folds and slivers that arise where a crease's vertex lies outside its cell."""
    vertices, faces, ranks = mesh
    suspects = faces[_touches(faces, ranks > SMOOTH)]
    faults = suspects[~in_chunks(lambda some: is_sound(field, vertices[some]), suspects)]
    is_free = _marked(faults, len(vertices))
    # A collapse reads no further than its neighbours' faces.
    is_near = _touches(faces, _marked(faces[_touches(faces, is_free)], len(vertices)))
    names, corners = np.unique(faces[is_near], return_inverse=True)
    patch = SharpMesh(vertices[names], corners.reshape(-1, 3), ranks[names])

    def judge(before: Faces, after: Faces) -> PerFace:
        old, new = patch.vertices[before], patch.vertices[after]
        return fits_surface(field, _UNFOLDING, old, new)

    mended = collapsed(patch, is_free[names], _UNFOLDING, judge, "tidying")
    return mesh._replace(faces=np.concatenate([faces[~is_near], names[mended]]))


def blunted(field: CellField, mesh: SharpMesh, means: Positions) -> SharpMesh:
    """Where folds remain, as at a blade thinner than a cell, rings' centres go back to `means`."""
    vertices, faces, ranks = mesh.vertices.copy(), mesh.faces, mesh.ranks.copy()
    suspects = near = faces[_touches(faces, ranks > SMOOTH)]
    while len(suspects):
        folds = suspects[in_chunks(lambda some: is_folded(field, vertices[some]), suspects)]
        is_moved = _marked(folds, len(vertices)) & (ranks > SMOOTH)
        vertices[is_moved] = means[np.flatnonzero(is_moved) - len(vertices)]
        ranks[is_moved] = SMOOTH
        suspects = near[_touches(near, is_moved)]
    return SharpMesh(vertices, faces, ranks)


def simplified(
    field: CellField, mesh: SharpMesh, tolerance: float, *, keeps_paint: bool
) -> SharpMesh:
    """With as few faces as stay within `tolerance` of the surface, and true to its paint."""
    vertices, faces, ranks = mesh

    def shows_paint(faces: Faces) -> PerFace:
        return fits_paint(field, tolerance, vertices[faces], ranks[faces] > SMOOTH)

    is_free, keeps_paint = _marked(faces, len(vertices)), keeps_paint and field.is_painted
    if keeps_paint:
        # A border or a speck keeps its own small faces, since a large one's samples might miss it.
        is_free[faces[~in_chunks(shows_paint, faces, stage="reading paint")]] = False

    def judge(before: Faces, after: Faces) -> PerFace:
        fits = fits_surface(field, tolerance, vertices[before], vertices[after], before[:, 0])
        if keeps_paint:
            fits[fits] = shows_paint(after[fits])
        return fits

    return mesh._replace(faces=collapsed(mesh, is_free, tolerance, judge, "merging faces"))


def _touches(faces: Faces, where: PerVertex) -> PerFace:
    return where[faces[:, 0]] | where[faces[:, 1]] | where[faces[:, 2]]


def _marked(faces: Faces, count: int) -> PerVertex:
    marks = np.zeros(count, bool)
    marks[faces] = True
    return marks
