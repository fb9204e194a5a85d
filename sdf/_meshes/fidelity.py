"""Whether triangles may stand for a shape's surface, and for its paint. Lengths are in cells."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from arraygfx._core.color import to_encoded, to_linear
from arraygfx.sdf._meshes.field import CellField
from arraygfx.sdf._meshes.lattice import Ints, dot, face_normals, inset, length, unit

Triples = Float[np.ndarray, "faces 3 3"]
PerFace = Bool[np.ndarray, " faces"]
Weights = Float[np.ndarray, "samples 3"]

# A triangle's normal is within this angle of the field's.
_FACING = np.cos(np.radians(45))
# A triangle that is narrower than this is a sliver, whose normal means little.
_SLIVER = 0.02
# How far a colour between corners may be from the paint, in sRGB from 0 to 1.
_COLOR_TOLERANCE = 0.03
# A triangle is sampled on finer grids in turn, with its sides cut into this many parts.
_DIVISIONS = (2, 4, 10)
# Samples that are further apart than this might miss a detail.
_SPACING = 6
# In tolerances: this far from a crease, the nearest face is the triangle's own.
_CLEAR = 1.25
# A corner that moves out of its triangle's plane by this share of the tolerance changes nothing.
_NEGLIGIBLE = 1 / 256


def is_sound(field: CellField, corners: Triples) -> PerFace:
    """Whether each triangle faces as the surface does, and is no sliver."""
    facing, widths = _facing_and_widths(field, corners)
    return (facing > _FACING) & (widths > _SLIVER)


def is_folded(field: CellField, corners: Triples) -> PerFace:
    """Whether each triangle faces into the solid, and is no sliver."""
    facing, widths = _facing_and_widths(field, corners)
    return (facing < 0) & (widths > _SLIVER)


def fits_surface(
    field: CellField, tolerance: float, before: Triples, after: Triples, movers: Ints | None = None
) -> PerFace:
    """Whether triangles are still sound, and near the surface, once their first corners move.

    `movers` names those corners. One that stays in the planes of all its triangles leaves the
    surface as it was, so that needs no test.
    """
    (old_normals, old_widths), (normals, widths) = map(_normals_and_widths, (before, after))
    fits = widths >= np.where(old_widths > _SLIVER, _SLIVER, old_widths / 2)
    some = np.flatnonzero(fits)
    if movers is not None:
        rise = np.abs(dot(after[:, 0] - before[:, 0], old_normals))
        is_level = (rise < _NEGLIGIBLE * tolerance) & (dot(normals, old_normals) > _FACING)
        some = some[np.isin(movers[some], movers[~is_level])]

    values, gradients = field.linearized(after[some].mean(axis=1))
    # The field over its slope is the distance to first order, even if the field is only a bound.
    limits = tolerance * length(gradients)
    is_facing = (dot(normals[some], unit(gradients)) > _FACING) | (widths[some] < _SLIVER)
    fits[some] = is_near = is_facing & (np.abs(values) < limits)
    corners, limits = after[some[is_near]], limits[is_near]
    # A side that cuts across a curved crease lies in the other face, where the field is 0.
    both = np.stack([corners, _shrinking(corners, _CLEAR * tolerance) @ corners])

    def errors(rows: Ints, weights: Weights) -> np.ndarray:
        return np.abs(field(weights @ both[:, rows])).max(axis=(0, 2)) / limits[rows]

    fits[some[is_near]] = _is_small_everywhere(errors, corners)
    return fits


def fits_paint(
    field: CellField,
    tolerance: float,
    corners: Triples,
    colors: Float[np.ndarray, "faces 3 4"],
    on_crease: Bool[np.ndarray, "faces 3"],
) -> PerFace:
    """Whether `colors` at the corners give the paint between, mixed in sRGB or in linear light."""
    ends: Any = colors.copy()
    ends[on_crease] = field.colors(inset(corners)[on_crease])
    linear = to_linear(ends[..., :3])
    # A side along a crease may stray into the paint of the other face.
    shrinking = _shrinking(corners, _CLEAR * tolerance * (on_crease.sum(axis=1) > 1))

    def errors(rows: Ints, weights: Weights) -> np.ndarray:
        weights = weights @ shrinking[rows]
        paint, weights = field.colors(weights @ corners[rows]), weights.astype(colors.dtype)
        in_light = to_encoded(weights @ linear[rows]) - paint[..., :3]
        both = np.concatenate([weights @ ends[rows] - paint, in_light], axis=-1)
        return np.abs(both).max(axis=(1, 2)) / _COLOR_TOLERANCE

    return _is_small_everywhere(errors, corners)


def _shrinking(corners: Triples, margin: float | np.ndarray) -> Triples:
    """Weights of `corners` that move each side inwards by `margin`, or halfway to the incentre."""
    sides = length(corners[:, [1, 2, 0]] - corners[:, [2, 0, 1]])
    incenter = sides / sides.sum(axis=1, keepdims=True)
    inradius = length(face_normals(corners)) / sides.sum(axis=1)
    share = np.minimum(margin / np.maximum(inradius, 1e-30), 0.5)[:, None, None]
    return (1 - share) * np.eye(3) + share * incenter[:, None]


def _is_small_everywhere(
    errors: Callable[[Ints, Weights], np.ndarray], corners: Triples
) -> PerFace:
    """Whether an error that is 0 at the corners stays below 1, from its largest at some samples.

    A concave function is at most n / (n - 1) times its largest value at n equal divisions.
    """
    is_small, left = np.zeros(len(corners), bool), np.arange(len(corners))
    sizes = _longest_sides(corners)
    for n in _DIVISIONS:
        if not len(left):
            break
        steps = np.argwhere(np.indices((n,) * 3).sum(axis=0) == n)
        found = errors(left, steps / n)
        is_dense = (sizes[left] <= _SPACING * n) | (n == _DIVISIONS[-1])
        is_small[left] = is_dense & (found * n / (n - 1) <= 1)
        left = left[~is_small[left] & (found < 1 - 1 / _DIVISIONS[-1])]
    return is_small


def _facing_and_widths(field: CellField, corners: Triples) -> tuple[np.ndarray, np.ndarray]:
    normals, widths = _normals_and_widths(corners)
    return dot(normals, unit(field.linearized(corners.mean(axis=1))[1])), widths


def _normals_and_widths(corners: Triples) -> tuple[np.ndarray, np.ndarray]:
    """Each triangle's unit normal, and its least height."""
    normals = face_normals(corners)
    return unit(normals), length(normals) / _longest_sides(corners)


def _longest_sides(corners: Triples) -> Float[np.ndarray, " faces"]:
    return functools.reduce(
        np.maximum, (length(corners[:, i] - corners[:, i - 1]) for i in range(3))
    )
