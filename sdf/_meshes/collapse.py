"""Removes vertices from a manifold mesh by half-edge collapses, many at a time.

Each round picks vertices of which no two are neighbours, and slides each onto the neighbour that
its quadric (Garland and Heckbert 1997) likes best. So those that remain never move. A collapse
stands if the mesh stays manifold, and the caller accepts every triangle that it changes.
"""

import functools
from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float

from arraygfx.sdf._meshes.lattice import (
    Faces,
    Ints,
    Positions,
    compacted,
    dot,
    edge_keys,
    face_normals,
    in_chunks,
    length,
    unit,
)
from arraygfx.sdf._meshes.progress import report
from arraygfx.sdf._meshes.sharp import SharpMesh

PerVertex = Bool[np.ndarray, " vertices"]
# (faces as they are, with the vertex to go first; the same afterwards) -> which may change so.
Judge = Callable[[Faces, Faces], Bool[np.ndarray, " faces"]]

# A vertex tries this many neighbours, and then waits until its faces change.
_TRIES = 4
# Below this fraction of the tolerance, errors count as equal, and the shorter edge is chosen.
_NEGLIGIBLE = 1 / 16
# The last rounds cost as much as any, so stop when only this share of free vertices still waits.
_NEARLY_DONE = 0.02
_UPPER = np.triu_indices(4)


def collapsed(
    mesh: SharpMesh, is_free: PerVertex, tolerance: float, judge: Judge, stage: str
) -> Faces:
    """The faces that are left when as many free vertices as possible are gone.

    A vertex moves only onto one of its rank or higher, and only if that is within `tolerance`, by
    root mean square, of the planes of all the faces that it stands for.
    """
    vertices, faces, _ = mesh
    rng, at_first = np.random.default_rng(0), is_free.sum()
    # The vertices that remain are renumbered as they thin out, so that late rounds are quick.
    names, faces = compacted(faces, len(vertices))
    quadrics = _quadrics(vertices[names], faces)
    tries = np.where(is_free[names], 0, _TRIES).astype(np.int8)
    left = at_first
    while (is_waiting := tries < _TRIES).sum() > _NEARLY_DONE * left:
        report(stage, 1 - np.sqrt(is_waiting.sum() / at_first))
        face, (u, a, b) = stars(faces, _independent(faces, is_waiting, rng))
        starts = np.flatnonzero(np.diff(u, prepend=-1))
        star = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(u)))
        chosen = u[starts]

        costs = in_chunks(functools.partial(_costs, mesh, names, quadrics, tolerance), u, a)
        best, is_good = _ranked(costs, starts, star, tries[chosen])
        tries[chosen] = np.where(is_good, tries[chosen] + 1, _TRIES)
        v = a[best][star]
        is_changed = (a != v) & (b != v)
        is_good &= _keeps_manifold(faces, len(names), star, v, a, b, is_good[star])
        asked = is_changed & is_good[star]
        before, after = (names[np.stack([x[asked], a[asked], b[asked]], -1)] for x in (u, v))
        is_good[star[asked][~in_chunks(judge, before, after)]] = False

        # A part may shrink to a tetrahedron, but not to two faces back to back.
        done = is_good[star]
        valence = np.bincount(faces.ravel(), minlength=len(names))
        np.add.at(valence, v[done & is_changed], 1)
        np.subtract.at(valence, np.concatenate([x[done & ~is_changed] for x in (a, b)]), 1)
        is_good[star[valence[a] < 3]] = False

        done, left = is_good[star], left - is_good.sum()
        np.add.at(quadrics, a[best][is_good], quadrics[chosen[is_good]])
        tries[a[done][is_free[names[a[done]]]]], tries[chosen[is_good]] = 0, _TRIES
        faces[face[done]] = np.stack([v[done], a[done], b[done]], axis=-1)
        faces = faces.compress(np.bincount(face[done & ~is_changed], None, len(faces)) == 0, axis=0)
        if len(faces) < len(names):  # a closed mesh has twice as many faces as vertices
            used, faces = compacted(faces, len(names))
            names, quadrics, tries = names[used], quadrics[used], tries[used]
    return names[faces].astype(np.int32)


def _quadrics(vertices: Positions, faces: Faces) -> Float[np.ndarray, "vertices 10"]:
    """The upper triangle of each vertex's sum of its faces' planes squared, weighted by area."""

    def planes(faces: Faces) -> np.ndarray:
        corners = vertices.take(faces, 0)
        normals = face_normals(corners)
        normals = unit(normals) * np.sqrt(length(normals))[:, None]
        return np.column_stack([normals, -dot(normals, corners[:, 0])])

    plane, ends = in_chunks(planes, faces).T, faces.T.astype(np.intp, order="C")
    quadrics = np.empty((len(vertices), 10))
    for column, (i, j) in enumerate(zip(*_UPPER, strict=True)):
        term = plane[i] * plane[j]
        quadrics[:, column] = sum(np.bincount(end, term, len(vertices)) for end in ends)
    return quadrics


def _costs(
    mesh: SharpMesh, names: Ints, quadrics: np.ndarray, tolerance: float, u: Ints, v: Ints
) -> np.ndarray:
    """Of moving each of `u` onto `v`: by error, and then by length. It is infinite if forbidden."""
    at, to = mesh.vertices.take(names[u], 0), mesh.vertices.take(names[v], 0)
    error, span = _error(quadrics.take(u, 0), to) / tolerance, length(to - at)
    is_allowed = (error <= 1) & (mesh.ranks[names[v]] >= mesh.ranks[names[u]])
    return np.where(is_allowed, np.floor(error / _NEGLIGIBLE) + span / (span + 1), np.inf)


def _error(quadrics: Float[np.ndarray, "points 10"], points: Positions) -> np.ndarray:
    """The root mean square distance from each point to its quadric's planes."""
    (xx, xy, xz, xw, yy, yz, yw, zz, zw, ww), (x, y, z) = quadrics.T, points.T
    total = x * (xx * x + 2 * (xy * y + xz * z + xw)) + y * (yy * y + 2 * (yz * z + yw))
    total += z * (zz * z + 2 * zw) + ww
    return np.sqrt(np.maximum(total, 0) / np.maximum(xx + yy + zz, 1e-30))


def _independent(faces: Faces, is_waiting: PerVertex, rng: np.random.Generator) -> PerVertex:
    """Waiting vertices of which no two are neighbours, by rounds of Luby's algorithm (1986)."""
    starts, ends = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    # A closed mesh has each edge in both directions. One is enough.
    kept = np.flatnonzero(starts < ends)
    low, high = starts[kept].astype(np.intp), ends[kept].astype(np.intp)
    priority = rng.random(len(is_waiting), np.float32)
    is_chosen, is_open = np.zeros_like(is_waiting), is_waiting.copy()
    for _ in range(3):
        kept = np.flatnonzero(is_open[low] & is_open[high])  # a random mask is slow to apply
        low, high = low[kept], high[kept]
        wins = is_open.copy()
        wins[np.where(priority[low] < priority[high], low, high)] = False
        is_chosen |= wins
        is_open &= ~wins
        is_open[low[wins[high]]] = is_open[high[wins[low]]] = False
    return is_chosen


def stars(faces: Faces, is_chosen: PerVertex) -> tuple[Ints, np.ndarray]:
    """The faces around each chosen vertex in turn; and their corners, from that vertex on."""
    flat = faces.ravel()
    places = np.flatnonzero(is_chosen[flat])
    places = np.sort(flat[places].astype(np.int64) << 32 | places) & 0xFFFFFFFF
    face, corner = np.divmod(places, 3)
    return face, flat[3 * face + (corner + np.arange(3)[:, None]) % 3].astype(np.intp)


def _ranked(costs: np.ndarray, starts: Ints, star: Ints, skipped: Ints) -> tuple[Ints, np.ndarray]:
    """The place of each star's least cost, once some are `skipped`; and whether it is finite."""
    # The bits of positive floats are in the same order as their values.
    order = np.argsort(star << 32 | costs.astype(np.float32).view(np.int32))
    ends = np.append(starts[1:], len(costs))
    best = order[np.minimum(starts + skipped, ends - 1)]
    return best, (starts + skipped < ends) & np.isfinite(costs[best])


def _keeps_manifold(
    faces: Faces, count: int, star: Ints, v: Ints, a: Ints, b: Ints, is_tried: np.ndarray
) -> Bool[np.ndarray, " stars"]:
    """Whether each star's new edges are in no other face, and in no other star."""
    before = np.zeros(star[-1] + 1, int)
    before[star[b == v]] = a[b == v]
    after = np.zeros_like(before)
    after[star[a == v]] = b[a == v]
    is_new = is_tried & (a != v) & (a != before[star]) & (a != after[star])
    new = edge_keys(a[is_new], v[is_new], count)

    starts, ends = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    is_target = np.zeros(count, bool)
    is_target[v[is_tried]] = True
    near = np.flatnonzero(is_target[starts])
    old = edge_keys(starts[near], ends[near], count)
    # Each new edge is sorted after the old ones with its key, and marked by its last bit.
    keys = np.sort(np.concatenate([2 * old, 2 * new + 1]))
    repeated = keys[1:][(keys[1:] & 1 == 1) & (keys[1:] >> 1 == keys[:-1] >> 1)] >> 1
    return np.bincount(star[is_new], np.isin(new, repeated), len(before)) == 0
