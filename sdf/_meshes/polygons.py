"""Triangulates the polygons of a mesh file."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from arraygfx.sdf._meshes.lattice import Ints, Positions, Triangles, mesh_package


class Polygons(NamedTuple):
    vertices: Positions
    corners: Ints  # the vertex indices of each face in turn
    sizes: Ints  # each face's number of corners


def check_indices(faces: np.ndarray, vertices: Positions) -> None:
    if (wrong := faces[(faces < 0) | (faces >= len(vertices))]).size:
        raise ValueError(f"faces must index the {len(vertices)} vertices from 0, got {wrong[0]}")


def triangulated(vertices: Positions, corners: Ints, sizes: Ints) -> Triangles:
    """Polygon i has the next `sizes[i]` of `corners`, which index `vertices`."""
    if (sizes < 3).any():
        raise ValueError(f"a face must have three or more corners, got {sizes.min()}")
    check_indices(corners, vertices)
    starts = np.cumsum(sizes) - sizes
    faces = []
    for size in np.unique(sizes):
        rings = corners[starts[sizes == size, None] + np.arange(size)]
        faces.append(rings if size == 3 else _cut(vertices, rings))
    return Triangles(vertices, np.vstack(faces))


def _cut(
    vertices: Positions, rings: Int[np.ndarray, "polygons size"]
) -> Int[np.ndarray, "faces 3"]:
    spokes = vertices[rings[:, 1:]] - vertices[rings[:, :1]]
    areas = np.cross(spokes[:, :-1], spokes[:, 1:])
    normals = areas.sum(1)
    # A fan from the first corner covers the polygon exactly, unless a triangle folds back.
    folds = (np.einsum("pti,pi->pt", areas, normals) < 0).any(1)

    # The two sides of a two-sided polygon are cut alike, so that their triangles pair up.
    places = np.unique(vertices, axis=0, return_inverse=True)[1].ravel()
    _, first, same = np.unique(np.sort(places[rings]), True, True, axis=0)
    twin = first[same.ravel()]
    is_back = np.einsum("pi,pi->p", normals, normals[twin]) < 0
    rings, folds, normals = rings[twin], folds[twin], normals[twin]

    convex = rings[~folds]
    fans = np.stack(np.broadcast_arrays(convex[:, :1], convex[:, 1:-1], convex[:, 2:]), axis=-1)
    fans[is_back[~folds]] = fans[is_back[~folds], :, ::-1]
    ears = [
        ring[_ears(vertices[ring], normal)][:, :: -1 if back else 1]
        for ring, normal, back in zip(rings[folds], normals[folds], is_back[folds], strict=True)
    ]
    return np.vstack([fans.reshape(-1, 3), *ears])


def _ears(points: Positions, normal: Float[np.ndarray, "3"]) -> Int[np.ndarray, "faces 3"]:
    """Ear clipping, in the coordinate plane that the polygon faces most."""
    axis = np.abs(normal).argmax()
    flat = np.delete(points - points[0], axis, axis=1)
    clip = mesh_package("mapbox_earcut").triangulate_float64
    faces = clip(flat, np.array([len(points)], np.uint32)).reshape(-1, 3)
    a, b, c = points[faces.T]
    # Earcut winds its triangles one way, whichever way the polygon goes.
    return faces if np.cross(b - a, c - a).sum(0) @ normal > 0 else faces[:, ::-1]
