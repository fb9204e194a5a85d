"""Warns of walls thinner than a lattice's cell, which sampling would lose or break up."""

import numpy as np

from arraygfx._base.warnings import warn
from arraygfx.sdf._meshes.lattice import HostField, Lattice, Positions, Samples

# In cells: the step of a finite difference.
_STEP = 1 / 16
# A wall's sides are within 15 degrees of parallel. A blunter wedge is an edge, which is bevelled.
_PARALLEL = np.cos(np.radians(15))


def warn_of_thin_walls(
    field: HostField, values: Samples, lattice: Lattice, resolution: int, *, solid_below: float
) -> None:
    """From each node beside the surface, steps one cell past it, and checks if that is outside.

    Args:
        field: in cells, of points in cells from the lattice's first node.
        values: `field` at the nodes.
        solid_below: what `field` must fall below within a wall, for it to count as one.
    """
    from scipy.ndimage import map_coordinates  # slow to import

    nodes = np.argwhere((values > _STEP) & (values <= 1 + _STEP))
    height, normal = _linearized(field, nodes)
    beyond = nodes - (height[:, None] + 1) * normal
    is_air = field(beyond) > 0
    beyond, normal = beyond[is_air], normal[is_air]
    height, far_normal = _linearized(field, beyond)
    middle = beyond + (1 + height[:, None]) / 2 * normal
    middle = middle[(np.einsum("pi,pi->p", normal, far_normal) < -_PARALLEL) & (height < 1.1)]
    is_missed = map_coordinates(values, middle.T, order=1, mode="nearest") > 0
    lost = middle[is_missed & (field(middle) < solid_below)]
    if len(lost):
        where = ", ".join(f"{x:.4g}" for x in lattice.at(lost[len(lost) // 2]))
        warn(
            f"a part near ({where}) is thinner than a cell ({lattice.cell:.3g}) at {resolution=}, "
            "so it is lost or broken up: raise resolution, or thicken it"
        )


def _linearized(field: HostField, points: Positions) -> tuple[np.ndarray, Positions]:
    """The distance to the surface and its normal, to first order; 0 where the field is flat."""
    steps = _STEP * np.eye(3)
    slope = np.stack([field(points + x) - field(points - x) for x in steps], axis=-1) / (2 * _STEP)
    length = np.linalg.norm(slope, axis=-1)
    is_sloped = np.isfinite(length) & (length > 0)
    length = np.where(is_sloped, length, 1)
    height = np.where(is_sloped, field(points) / length, 0)
    return height, np.where(is_sloped[:, None], slope, 0) / length[:, None]
