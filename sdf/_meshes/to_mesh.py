"""Shapes to watertight meshes."""

import numpy as np

from arraygfx._base.arguments import Numbers, check_type, floats, is_traced, positive
from arraygfx.sdf._meshes.cubes import contour
from arraygfx.sdf._meshes.field import CellField
from arraygfx.sdf._meshes.lattice import (
    Corners,
    Lattice,
    Triangles,
    checked_resolution,
    compacted,
    sampled,
)
from arraygfx.sdf._meshes.narrow_band import may_hold_surface, narrow_band
from arraygfx.sdf._meshes.progress import showing
from arraygfx.sdf._meshes.sharp import sharp_mesh
from arraygfx.sdf._meshes.simplify import simplified, unfolded
from arraygfx.sdf._meshes.thin_walls import warn_of_thin_walls
from arraygfx.sdf._shapes.shape import Shape

_MAX_RESOLUTION = 1024
# The most cells that the surface may cross. Each takes two triangles, and some 200 bytes.
_MOST_CELLS = 1 << 25
# In cells. Not a round number, so that nodes miss the planes where parts touch or are cut flush:
# the field is 0 there, whether that is inside the solid or outside.
_MARGIN = 1.382
# Vertices stay about this fraction of a cell apart, so that no importer welds two together.
_GAP = 1 / 256
# Loose bounds are tightened on a coarse grid, repeatedly while that shrinks them by a tenth.
_SEARCH_RESOLUTION, _SEARCH_ROUNDS, _SHRINKAGE = 48, 12, 0.9


def to_mesh(
    shape: Shape,
    *,
    resolution: int = 128,
    bounds: Numbers = None,
    tolerance: Numbers = None,
    progress: bool = True,
) -> Triangles:
    """The surface of `shape`, as NumPy `vertices` and `faces`: watertight, and facing outwards.

    Edges and corners stay sharp. A part that is thinner than a cell gives a warning.

    Args:
        resolution: how many cells to lay along the shape's longest side, up to 1,024.
        bounds: the lowest and highest corner of a box to cut the shape to. The cut is closed.
        tolerance: merge triangles while they stay this near the surface, in the shape's units, and
            while the colours at their corners still give its paint.
        progress: show a bar on standard error, once it has taken two seconds.
    """
    with showing(progress):
        field, mesh = mesh_in_cells(shape, resolution, bounds, tolerance, keeps_paint=True)
    return Triangles(field.lattice.at(mesh.vertices), mesh.faces.astype(np.int64))


def mesh_in_cells(
    shape: Shape, resolution: int, bounds: Numbers, tolerance: Numbers, *, keeps_paint: bool
) -> tuple[CellField, Triangles]:
    check_type(shape, "shape", Shape, "a shape")
    if is_traced((shape, bounds, tolerance)):
        raise TypeError("shape must be known, not traced: mesh it outside jit, grad or vmap")
    resolution = checked_resolution(resolution, _MAX_RESOLUTION)
    tolerance = None if tolerance is None else float(positive(tolerance, "tolerance"))
    region = _region(shape, bounds)
    lattice = Lattice.around(_tightened(shape, region), resolution, _MARGIN)
    field, gap = CellField(shape, region, lattice), gap_of(lattice)

    # A node on the surface counts as outside, which drops a sheet that only touches 0.
    cells, cases, beside = narrow_band(field, lattice.nodes, inside_below=-gap / 2)
    if not len(cells):
        raise ValueError(
            f"shape is empty, or thinner than a cell ({lattice.cell:.3g}) at {resolution=}"
        )
    if len(cells) > _MOST_CELLS:
        raise ValueError(
            f"shape's surface crosses {len(cells)} cells at {resolution=}, and the limit is "
            f"{_MOST_CELLS}: lower resolution"
        )
    warn_of_thin_walls(field, beside, lattice, resolution, solid_below=-_rounding(lattice))
    mesh, means = sharp_mesh(field, contour(cells, cases, lambda at: field(at) < -gap / 2), gap)
    mesh = unfolded(field, mesh, means)
    if tolerance is not None:
        mesh = simplified(field, mesh, tolerance / lattice.cell, keeps_paint=keeps_paint)
    used, faces = compacted(mesh.faces, len(mesh.vertices))
    return field, Triangles(mesh.vertices[used], faces)


def gap_of(lattice: Lattice) -> float:
    """In cells: a distance that survives being saved."""
    if _rounding(lattice) > 1 / 4:
        raise ValueError(
            f"shape is too small for its distance from the origin: float32 cannot hold cells of "
            f"{lattice.cell:.3g} at {np.abs(lattice.box).max():.3g}. Move it nearer, or lower "
            "resolution"
        )
    return max(_GAP, _rounding(lattice))


def _rounding(lattice: Lattice) -> float:
    """In cells. STL, PLY and GLB hold float32, whose steps grow with distance from the origin."""
    return 2 * float(np.spacing(np.float32(np.abs(lattice.box).max()))) / lattice.cell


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
        values = sampled(CellField(shape, region, lattice), lattice.nodes)
        near = np.argwhere((values < 0) | may_hold_surface(values, 1))
        if not len(near):
            raise ValueError("shape is empty: its field is above 0 throughout its bounds")
        found = lattice.at(np.stack([near.min(0) - 1, near.max(0) + 1]))
        before, box = box, np.clip(found, *box)
        if np.ptp(box, axis=0).max() > _SHRINKAGE * np.ptp(before, axis=0).max():
            break
    return box
