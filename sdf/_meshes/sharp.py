"""Places the vertices of marching cubes' rings, and keeps sharp edges and corners.

This is the extended marching cubes of Kobbelt et al. (2001). A ring whose normals disagree gets a
vertex where their tangent planes meet, and edge flips join those vertices into creases.
"""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from arraygfx.sdf._meshes.cubes import Contour, fans
from arraygfx.sdf._meshes.field import CellField
from arraygfx.sdf._meshes.lattice import (
    Faces,
    Nodes,
    Positions,
    dot,
    edge_keys,
    in_chunks,
    length,
    unit,
)

# Normals further apart than this, within a cell, lie on two sides of a crease.
_CREASE = np.cos(np.radians(15))
# In cells: how far from its ring a crease or corner may be, and how far from the surface.
_REACH, _MISS = 4, 0.1
# A wedge under 25 degrees is a blade. Its last few cells are crumbs, whose tips would cross.
_BLADE, _BLADE_REACH = -np.cos(np.radians(25)), 0.5
# Tangent planes fix a direction if their normals' mean square along it is more than this.
_MIN_SPREAD = 2e-3
# The search for a crossing has this many steps. After the first few, every other one bisects.
_STEPS, _SECANT_STEPS = 24, 4

SMOOTH, ON_CREASE, CORNER = range(3)


class SharpMesh(NamedTuple):
    vertices: Positions
    faces: Faces
    ranks: Int[np.ndarray, " vertices"]  # SMOOTH, ON_CREASE or CORNER


def sharp_mesh(field: CellField, contour: Contour, gap: float) -> tuple[SharpMesh, Positions]:
    """The mesh; and the means of the rings whose centres are its last vertices.

    Any two of these points are at least `gap / 2` apart along some axis.
    """
    find = functools.partial(_crossings, field, gap)
    points, normals = in_chunks(find, contour.inner, contour.outer, stage="finding the surface")
    vertices, ranks = [points], [np.full(len(points), SMOOTH, np.int8)]
    plain, spokes, means = [], [], []
    for corners, needs_center in contour.rings:
        is_bent = in_chunks(lambda some: _least_cosines(normals[some]) < _CREASE, corners)
        (some,) = np.nonzero(is_bent | needs_center)
        centers, rank = in_chunks(
            lambda some: _centers(field, points[some], normals[some].astype(float)),
            corners[some],
            size=1 << 13,
            stage="sharpening",
        )
        has_center = (rank > SMOOTH) | needs_center[some]
        some = some[has_center]
        plain.append(fans(np.delete(corners, some, axis=0)))
        hubs = sum(map(len, vertices)) + np.arange(len(some), dtype=np.int32)[:, None]
        fan = np.broadcast_arrays(hubs, corners[some], np.roll(corners[some], -1, axis=1))
        spokes.append(np.stack(fan, axis=-1).reshape(-1, 3))
        vertices.append(centers[has_center])
        means.append(points[corners[some]].mean(axis=1))
        ranks.append(rank[has_center])
    rank = np.concatenate(ranks)
    faces = np.concatenate([*plain, _flipped(np.concatenate(spokes), rank, normals)])
    centers, blunt = np.split(_apart(np.concatenate(vertices[1:] + means), gap), 2)
    return SharpMesh(np.concatenate([points, centers]), faces, rank), blunt


def _crossings(field: CellField, gap: float, inner: Nodes, outer: Nodes) -> tuple[Positions, ...]:
    """Where the surface crosses each edge, by false position; and its normal there."""
    tiny, along = 1e-30, (outer - inner).astype(float)
    ends = np.tile([0.0, 1.0], (len(inner), 1))
    values = np.stack([np.minimum(field(inner), -tiny), np.maximum(field(outer), tiny)], axis=-1)
    values = np.clip(values, -1 / tiny, 1 / tiny)
    # A field may be far shallower than a distance, so its rise along the edge sets the scale.
    near_enough = gap / 8 * np.minimum(values[:, 1] - values[:, 0], 1)
    t, left = np.zeros(len(inner)), np.arange(len(inner))
    for step in range(_STEPS):
        (a, b), (below, above) = ends[left].T, values[left].T
        share = 0.5 if step >= _SECANT_STEPS and step % 2 == 0 else below / (below - above)
        t[left] = a + share * (b - a)
        value = np.clip(field(inner[left] + t[left, None] * along[left]), -1 / tiny, 1 / tiny)
        side = (value >= 0).astype(int)
        ends[left, side], values[left, side] = t[left], value
        left = left[(np.abs(value) > near_enough[left]) & (b - a > gap / 4)]
        if not len(left):
            break
    normals = unit(field.linearized(inner + t[:, None] * along)[1])
    return inner + np.clip(t, gap, 1 - gap)[:, None] * along, normals.astype(np.float32)


def _least_cosines(normals: Float[np.ndarray, "rings size 3"]) -> np.ndarray:
    first, second = np.triu_indices(normals.shape[1], 1)
    return dot(normals[:, first], normals[:, second]).min(axis=1)


def _centers(
    field: CellField, points: Float[np.ndarray, "rings size 3"], normals: np.ndarray
) -> tuple[Positions, np.ndarray]:
    """Each ring's corner; failing that, its nearest point on a crease; or else its mean."""
    mean = points.mean(axis=1)
    # Least squares, in the axes of the normals' covariance, from the least fixed to the most.
    spreads, axes = np.linalg.eigh(normals.transpose(0, 2, 1) @ normals / points.shape[1])
    pull = (normals * dot(normals, points - mean[:, None])[..., None]).mean(axis=1)
    moves = axes * ((pull[:, None] @ axes) / np.maximum(spreads, _MIN_SPREAD)[:, None])
    centers, ranks = mean.copy(), np.full(len(mean), SMOOTH, np.int8)
    reach = np.where(_least_cosines(normals) < _BLADE, _BLADE_REACH, _REACH)
    for rank in (CORNER, ON_CREASE):
        move = moves[..., CORNER - rank :].sum(axis=-1)
        is_fixed = spreads[:, CORNER - rank] > _MIN_SPREAD
        (some,) = np.nonzero(is_fixed & (ranks == SMOOTH) & (length(move) < reach))
        guess = mean[some] + move[some]
        # Curved faces leave their tangent planes, so take a Newton step onto each of two.
        found, misses = _projected(field, guess)
        found, _ = _projected(field, found)
        is_near = (misses < _MISS) & (length(found - guess) < 2 * _MISS)
        centers[some[is_near]], ranks[some[is_near]] = found[is_near], rank
    return centers, ranks


def _projected(field: CellField, points: Positions) -> tuple[Positions, np.ndarray]:
    """A step towards the surface, of at most a cell; and its length."""
    values, gradients = field.linearized(points)
    heights = np.clip(values / np.maximum(length(gradients), 1e-30), -1, 1)
    return points - heights[:, None] * unit(gradients), np.abs(heights)


def _apart(centers: Positions, gap: float) -> Positions:
    """Moves rings' centres just clear of each other, since several may find the same corner."""
    from scipy.spatial import KDTree  # slow to import

    rng = np.random.default_rng(0)
    while True:
        centers = _off_edges(centers, gap)
        pairs = KDTree(centers).query_pairs(gap / 2, p=np.inf, output_type="ndarray")
        if not len(pairs):
            return centers
        centers[pairs[:, 1]] += rng.uniform(-gap, gap, (len(pairs), 3))


def _off_edges(points: Positions, gap: float) -> Positions:
    """Other vertices lie on the lattice's edges, which have two whole coordinates."""
    nodes = np.floor(points)
    is_on_edge = (np.abs(points - nodes - 0.5) > 0.5 - gap / 2).sum(axis=1, keepdims=True) > 1
    return np.where(is_on_edge, nodes + np.clip(points - nodes, gap / 2, 1 - gap / 2), points)


def _flipped(spokes: Faces, ranks: np.ndarray, normals: Positions) -> Faces:
    """`spokes` are a ring's centre and one of its segments. Flips those that cross creases."""
    hub, a, b = spokes.T
    (some,) = np.nonzero((ranks[hub] > SMOOTH) & (dot(normals[a], normals[b]) < _CREASE))
    segments = edge_keys(a[some], b[some], len(ranks))
    order = np.argsort(segments)
    (pairs,) = np.nonzero(np.diff(segments[order]) == 0)
    one, twin = some[order[pairs]], some[order[pairs + 1]]
    # Two rings may share two segments, and their centres can be joined only once.
    links = edge_keys(hub[one], hub[twin], len(ranks))
    first = np.unique(links, return_index=True)[1]
    one, twin = one[first], twin[first]
    flipped = spokes.copy()
    flipped[one, 2], flipped[twin, 2] = hub[twin], hub[one]
    return flipped
