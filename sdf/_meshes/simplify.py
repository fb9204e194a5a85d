"""The passes over a sharp mesh: one undoes its folds, and one merges its faces."""

import numpy as np

from arraygfx.sdf._meshes.collapse import Judge, PerVertex, collapsed
from arraygfx.sdf._meshes.fidelity import PerFace, fits_paint, fits_surface, is_folded, is_sound
from arraygfx.sdf._meshes.field import CellField
from arraygfx.sdf._meshes.flips import flipped
from arraygfx.sdf._meshes.lattice import Faces, Positions, Triangles, color_bytes, in_chunks
from arraygfx.sdf._meshes.sharp import SMOOTH, SharpMesh

# In cells: how far the surface may move to undo a fold, at first and then if it must.
_UNFOLDING = (0.02, 0.1)
# Flips and collapses alternate, while that leaves no more than this share of the faces.
_WORTHWHILE, _FLIP_SWEEPS = 0.9, 3


def unfolded(field: CellField, mesh: SharpMesh, means: Positions) -> SharpMesh:
    """Without the folds and slivers that arise where a crease's vertex lies outside its cell."""
    for tolerance in _UNFOLDING:
        mesh = _without_faults(field, mesh, tolerance)
    return _blunted(field, mesh, means)


def _without_faults(field: CellField, mesh: SharpMesh, tolerance: float) -> SharpMesh:
    vertices, faces, ranks = mesh
    suspects = faces[_touches(faces, ranks > SMOOTH)]
    faults = suspects[~in_chunks(lambda some: is_sound(field, vertices[some]), suspects)]
    is_free = _marked(faults, len(vertices))
    # A collapse reads no further than its neighbours' faces.
    is_near = _touches(faces, _marked(faces[_touches(faces, is_free)], len(vertices)))

    def judge(before: Faces, after: Faces) -> PerFace:
        return fits_surface(field, tolerance, vertices[before], vertices[after])

    mended = collapsed(mesh._replace(faces=faces[is_near]), is_free, tolerance, judge, "tidying")
    return mesh._replace(faces=np.concatenate([faces[~is_near], mended]))


def _blunted(field: CellField, mesh: SharpMesh, means: Positions) -> SharpMesh:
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
    vertices, faces, _ = mesh
    is_free, shows_paint = _marked(faces, len(vertices)), None
    if keeps_paint and field.is_painted:
        shows_paint = _paint_judge(field, mesh, tolerance)
        # A border or a speck keeps its own small faces, since a large one's samples might miss it.
        is_free[faces[~in_chunks(shows_paint, faces, faces, stage="reading paint")]] = False

    def judge(before: Faces, after: Faces) -> PerFace:
        old, new = vertices.take(before, 0), vertices.take(after, 0)  # thrice as fast as indexing
        fits = fits_surface(field, tolerance, old, new, before[:, 0])
        if shows_paint:
            fits = ~np.isin(before[:, 0], before[~fits, 0])  # one misfit stops its vertex anyway
            fits[fits] = shows_paint(before[fits], after[fits])
        return fits

    faces = collapsed(mesh, is_free, tolerance, judge, "merging faces")
    while True:
        before = faces
        for _ in range(_FLIP_SWEEPS):
            faces = flipped(field, Triangles(vertices, faces), is_free, judge)
        is_changed = is_free & _marked(faces[(faces != before).any(axis=1)], len(vertices))
        faces = collapsed(mesh._replace(faces=faces), is_changed, tolerance, judge, "merging faces")
        if len(faces) > _WORTHWHILE * len(before):
            return mesh._replace(faces=faces)


def _paint_judge(field: CellField, mesh: SharpMesh, tolerance: float) -> Judge:
    colors = in_chunks(field.colors, mesh.vertices)
    words = color_bytes(colors).view(np.uint32)[:, 0]

    def judge(before: Faces, after: Faces) -> PerFace:
        # Within one flat colour, nothing that a vertex does can show.
        is_varied = (words[before] != words[after[:, :1]]).any(axis=1)
        is_asked = np.isin(before[:, 0], before[is_varied, 0])
        fits, faces = ~is_asked, after[is_asked]
        on_crease = mesh.ranks[faces] > SMOOTH
        fits[is_asked] = fits_paint(
            field, tolerance, mesh.vertices[faces], colors[faces], on_crease
        )
        return fits

    return judge


def _touches(faces: Faces, where: PerVertex) -> PerFace:
    return where[faces[:, 0]] | where[faces[:, 1]] | where[faces[:, 2]]


def _marked(faces: Faces, count: int) -> PerVertex:
    marks = np.zeros(count, bool)
    marks[faces] = True
    return marks
