"""Flips edges to lie along a surface's straight direction, as a cylinder's axis.

Collapses alone often stall with triangles that are short in every direction.
"""

import functools

import numpy as np

from arraygfx.sdf._meshes.collapse import Judge, PerVertex
from arraygfx.sdf._meshes.lattice import (
    Faces,
    HostField,
    Triangles,
    dot,
    edge_keys,
    face_normals,
    in_chunks,
    unit,
)

# A flip must bring an edge's midpoint to this share of its distance from the surface.
_GAIN = 0.7
# Faces within a degree of each other are flat, and there only rounding would choose.
_FLAT = np.cos(np.radians(1))


def flipped(field: HostField, mesh: Triangles, is_free: PerVertex, judge: Judge) -> Faces:
    """With the best of the flips that `judge` accepts, at most one for each face."""
    vertices, faces = mesh
    keys = functools.partial(edge_keys, count=len(vertices))

    def errors(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.abs(field((vertices[a] + vertices[b]) / 2))

    starts, ends, apexes = (np.roll(faces, -i, axis=1).ravel() for i in range(3))
    edges = keys(starts, ends)
    one, twin = np.argsort(edges).reshape(-1, 2).T
    # The faces (a, b, c) and (b, a, d) would become (d, c, a) and (c, d, b).
    quads = np.stack([starts[one], ends[one], apexes[one], apexes[twin], one // 3, twin // 3])
    normals = unit(face_normals(vertices[faces]))
    is_bent = dot(normals[one // 3], normals[twin // 3]) < _FLAT
    quads = quads[:, is_bent & is_free[quads[:4]].all(axis=0)]

    gains = _GAIN * in_chunks(errors, *quads[:2]) - in_chunks(errors, *quads[2:4])
    order = np.argsort(-gains)[: (gains > 0).sum()]
    a, b, c, d, _, _ = quads = quads[:, order[~np.isin(keys(*quads[2:4, order]), edges)]]
    is_good = in_chunks(judge, np.stack([b, c, a], -1), np.stack([d, c, a], -1))
    is_good &= in_chunks(judge, np.stack([a, d, b], -1), np.stack([c, d, b], -1))
    quads = quads[:, is_good]

    # Of those that want the same face, or would make the same edge, the first wins.
    claims = np.stack([~keys(*quads[2:4]), *quads[4:]], axis=-1)
    is_first = np.zeros(claims.size, bool)
    is_first[np.unique(claims, return_index=True)[1]] = True
    a, b, c, d, first, second = quads[:, is_first.reshape(-1, 3).all(axis=1)]
    faces = faces.copy()
    faces[first], faces[second] = np.stack([d, c, a], -1), np.stack([c, d, b], -1)
    return faces
