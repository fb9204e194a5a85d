"""Warns of walls thinner than a lattice's cell, which sampling would lose or break up."""

import functools

import numpy as np

from arraygfx._base.warnings import warn
from arraygfx.sdf._meshes.cubes import CORNERS
from arraygfx.sdf._meshes.lattice import (
    HostField,
    Lattice,
    Nodes,
    Positions,
    differences,
    dot,
    in_chunks,
    length,
)

# A wall's sides are within 15 degrees of parallel. A blunter wedge is an edge.
_PARALLEL = np.cos(np.radians(15))


def is_beside(values: np.ndarray) -> np.ndarray:
    """Whether a node is in the layer, one cell thick, that lies just clear of the surface."""
    return (values > 1 / 16) & (values <= 1 + 1 / 16)


def warn_of_thin_walls(
    field: HostField, nodes: Nodes, lattice: Lattice, resolution: int, *, solid_below: float
) -> None:
    """From each node beside the surface, steps one cell past it, and checks if that is outside.

    Args:
        field: in cells, of points in cells from the lattice's first node.
        nodes: those for which `is_beside` holds.
        solid_below: what `field` must fall below within a wall, for it to count as one.
    """
    find = functools.partial(_lost_points, field, solid_below)
    if len(lost := in_chunks(find, nodes, stage="checking walls")):
        where = ", ".join(f"{x:.4g}" for x in lattice.at(lost[len(lost) // 2]))
        warn(
            f"a part near ({where}) is thinner than a cell ({lattice.cell:.3g}) at {resolution=}, "
            "so it is lost or broken up: raise resolution, or thicken it"
        )


def _lost_points(field: HostField, solid_below: float, nodes: Nodes) -> Positions:
    height, normal = _linearized(field, nodes.astype(float))
    beyond = nodes - (height[:, None] + 1) * normal
    is_air = field(beyond) > 0
    beyond, normal = beyond[is_air], normal[is_air]
    height, far_normal = _linearized(field, beyond)
    middle = beyond + (1 + height[:, None]) / 2 * normal
    middle = middle[(dot(normal, far_normal) < -_PARALLEL) & (height < 1.1)]
    # What the lattice makes of the field there: its trilinear interpolation.
    around = np.floor(middle)[:, None] + CORNERS
    weights = (1 - np.abs(around - middle[:, None])).prod(axis=-1)
    is_missed = dot(weights, field(around.reshape(-1, 3)).reshape(-1, 8)) > 0
    return middle[is_missed & (field(middle) < solid_below)]


def _linearized(field: HostField, points: Positions) -> tuple[np.ndarray, Positions]:
    """The distance to the surface and its normal, to first order; 0 where the field is flat."""
    values = field(points)
    gradients = differences(field, points, values)
    slopes = length(gradients)
    is_sloped = np.isfinite(slopes) & (slopes > 0)
    slopes = np.where(is_sloped, slopes, 1)
    normals = np.where(is_sloped[:, None], gradients, 0) / slopes[:, None]
    return np.where(is_sloped, values / slopes, 0), normals
