"""Shapes to watertight meshes."""

import functools

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from arraygfx._base.arguments import Numbers, check_type, float_dtype, floats, is_traced
from arraygfx.sdf._meshes.lattice import (
    Corners,
    Lattice,
    Positions,
    Samples,
    Triangles,
    checked_resolution,
    in_chunks,
)
from arraygfx.sdf._meshes.thin_walls import warn_of_thin_walls
from arraygfx.sdf._queries import at_points
from arraygfx.sdf._shapes.booleans import union
from arraygfx.sdf._shapes.shape import Shape, distance

# In cells. Not a round number, so that nodes miss the planes where parts touch or are cut flush:
# the field is 0 there, whether that is inside the solid or outside.
_MARGIN = 1.382
# Vertices stay this fraction of a cell from any node, so that no importer welds two together.
_GAP = 1 / 256
# Loose bounds are tightened on a coarse grid, repeatedly while that shrinks them by a tenth.
_SEARCH_RESOLUTION, _SEARCH_ROUNDS, _SHRINKAGE = 48, 12, 0.9


def to_mesh(shape: Shape, *, resolution: int = 128, bounds: Numbers = None) -> Triangles:
    """The surface of `shape`, as NumPy `vertices` and `faces`: watertight, and facing outwards.

    Edges are bevelled by up to a cell, and a part that is thinner than one gives a warning.

    Args:
        resolution: how many cells to lay along the shape's longest side, up to 512.
        bounds: the lowest and highest corner of a box to cut the shape to. The cut is closed.
    """
    check_type(shape, "shape", Shape, "a shape")
    if is_traced((shape, bounds)):
        raise TypeError("shape must be known, not traced: mesh it outside jit, grad or vmap")
    resolution, region = checked_resolution(resolution), _region(shape, bounds)
    lattice = Lattice.around(_tightened(shape, region), resolution, _MARGIN)
    values = _sampled(shape, region, lattice)

    # STL, PLY and GLB hold float32, whose steps grow with distance from the origin.
    reach = np.abs(lattice.box).max()
    rounding = 2 * float(np.spacing(np.float32(reach))) / lattice.cell
    gap = max(_GAP, rounding)
    if gap > 1 / 4:
        raise ValueError(
            f"shape is too small for its distance from the origin: float32 cannot hold cells of "
            f"{lattice.cell:.3g} at {reach:.3g}. Move it nearer, or lower resolution"
        )
    # A node on the surface counts as outside, which drops a sheet that only touches 0.
    inside = values < -gap / 2
    if not inside.any():
        raise ValueError(
            f"shape is empty, or thinner than a cell ({lattice.cell:.3g}) at {resolution=}"
        )

    def field(cells: Positions) -> Float[np.ndarray, " points"]:
        points, function = lattice.at(cells), functools.partial(_field, shape, region)
        return in_chunks(function, len(points), lambda i: points[i], float) / lattice.cell

    warn_of_thin_walls(field, values, lattice, resolution, solid_below=-rounding)
    # Beside the surface a distance is under a cell. The clip tames a field that is not one.
    np.clip(np.abs(values, out=values), gap, 2, out=values)
    return lattice.contour(np.negative(values, out=values, where=inside))


def _region(shape: Shape, bounds: Numbers) -> Corners:
    """A finite box that holds all that is to be meshed."""
    box = np.array(shape.bounds, float)
    if np.isnan(box).any():
        raise ValueError("shape holds NaN, so it has no mesh")
    if bounds is not None:
        cut = floats(bounds, "bounds")
        if cut.shape != (2, 3) or not (cut[0] < cut[1]).all():
            raise ValueError(f"bounds must be two 3D corners, the lowest first, got {cut.tolist()}")
        box = np.stack([np.maximum(box[0], cut[0]), np.minimum(box[1], cut[1])])
    if not (box[0] < box[1]).all():
        raise ValueError(f"shape is empty{'' if bounds is None else ' within bounds'}")
    if endless := [name for name, ends in zip("xyz", box.T, strict=True) if np.isinf(ends).any()]:
        raise ValueError(
            f"shape is unbounded along {', '.join(endless)}, as far as its bounds tell: "
            "give bounds=(lowest, highest) to mesh a part of it"
        )
    return box


def _tightened(shape: Shape, region: Corners) -> Corners:
    """`region` without its empty outskirts. The field is a lower bound, so no part is missed."""
    box = region
    for _ in range(_SEARCH_ROUNDS):
        lattice = Lattice.around(box, _SEARCH_RESOLUTION, _MARGIN)
        # Every point is within half a diagonal of its nearest node.
        near = np.argwhere(_sampled(shape, region, lattice) <= np.sqrt(3) / 2)
        if not len(near):
            raise ValueError("shape is empty: its field is above 0 throughout its bounds")
        found = lattice.at(np.stack([near.min(0) - 1, near.max(0) + 1]))
        before, box = box, np.clip(found, *box)
        if np.ptp(box, axis=0).max() > _SHRINKAGE * np.ptp(before, axis=0).max():
            break
    return box


def _sampled(shape: Shape, region: Corners, lattice: Lattice) -> Samples:
    """The field of what is in both `shape` and `region`, in cells."""

    def field(points: Positions) -> Float[np.ndarray, " points"]:
        distances = _field(shape, region, points)
        if np.isnan(distances).any():
            where = points[np.isnan(distances).argmax()].round(6).tolist()
            raise ValueError(f"shape's field is NaN at {where}, so it has no mesh")
        return distances / lattice.cell

    values = lattice.sampled(field)
    # Force the border outside, so that the mesh is closed even if the field overstates distances.
    for axis in range(3):
        sides = np.moveaxis(values, axis, 0)
        sides[[0, -1]] = np.maximum(sides[[0, -1]], 1)
    return values


def _field(shape: Shape, region: Corners, points: Positions) -> Float[np.ndarray, " points"]:
    beyond = np.maximum(region[0] - points, points - region[1]).T
    at = jnp.asarray(points.astype(float_dtype()))
    distances = np.asarray(at_points(distance, union(shape), at))
    return np.maximum.reduce([distances, *beyond])
