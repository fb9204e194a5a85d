"""Fits the control points of the finished, stacked paths to the image, through the rasterizer."""

import numpy as np
from scipy import sparse

from arraygfx._jax.padding import expand_counts
from arraygfx._paths.cubics import bernstein, norm, position, velocity
from arraygfx.raster._vectorizing.outlines import gauss_newton
from arraygfx.raster._vectorizing.outlines.boundaries import OUTSIDE, Loops
from arraygfx.raster._vectorizing.outlines.curves import Curves
from arraygfx.raster._vectorizing.outlines.gauss_newton import (
    SAMPLES,
    EdgeSamples,
    Matrix,
    along,
    weighted_sums,
)
from arraygfx.raster._vectorizing.outlines.target import Target
from arraygfx.raster._vectorizing.outlines.underlaps import Polygon
from arraygfx.raster._vectorizing.regions.paints import squared

_STEPS = 4
# Beside the squared contrast: the price of a step, and of straying from the first guess.
_DAMPING, _TETHER = 0.02, 0.005
# The weight of a smooth joint's angle. It is all but a constraint.
_RIGID = 10.0
# A line is made exactly level or upright if its ends are this near to being so, in pixels.
_LEVEL = 0.08
# A line lies on the image's frame if this share of it does.
_ON_FRAME = 0.7
# A curve is worse if the squared error along it grows by this factor, and this much a sample.
_WORSE, _NEGLIGIBLE = 1.5, 0.01


def polished(before: Curves, polygons: list[Polygon], target: Target) -> Curves:
    counts = np.ceil(SAMPLES * norm(np.diff(before.cubics, axis=0)).sum(0)).astype(int).clip(4)
    curve, part = expand_counts(counts)
    t = (part + 0.5) / counts[curve]
    others, places = _others(before, polygons, curve, t), position(before.cubics[:, curve], t)
    contrasts = target.contrasts(before.regions[curve], others.clip(OUTSIDE), places)
    strengths = np.bincount(curve, squared(contrasts)) / counts
    strengths = (
        np.tile(np.maximum(strengths, strengths[before.loops.shifted(-1)]), 3) + target.faintest
    )
    is_framed = before.is_line & (np.bincount(curve, others == OUTSIDE) > _ON_FRAME * counts)
    curves, is_free = _against_frame(before, is_framed, target.size)

    to_cubics, tether = (
        _cubic_rows(curves),
        sparse.diags_array(np.tile(np.sqrt(_TETHER * strengths), 2)),
    )
    home = tether @ curves.controls.reshape(-1, 2).T.ravel()
    curve, t, places, contrasts = (x[contrasts.any(1)] for x in (curve, t, places, contrasts))
    columns = curve[:, None] + len(counts) * np.arange(4)
    basis = weighted_sums(np.stack(bernstein(t), 1), columns, 4 * len(counts)) @ to_cubics
    residual = first_residual = target.residual(curves.picture(target))
    for _ in range(_STEPS):
        spans = velocity(curves.cubics[:, curve], t) / counts[curve, None]
        samples, rigid = EdgeSamples(basis, spans, contrasts), _smoothness(curves, to_cubics)
        prior = sparse.vstack([tether, rigid], "csr"), np.r_[home, np.zeros(rigid.shape[0])]
        points = curves.controls.reshape(-1, 2)
        points = gauss_newton.step(points, is_free, samples, residual, prior, _DAMPING * strengths)
        curves = curves._replace(controls=points.reshape(3, -1, 2)).aligned()
        residual = target.residual(curves.picture(target))

    # A curve that uncovers something other than its neighbour is led the wrong way.
    x, y = target.pixels_at(np.stack([places, position(curves.cubics[:, curve], t)]))
    old, new = (
        np.bincount(curve, squared(r[y, x]).sum(0), len(counts)) for r in (first_residual, residual)
    )
    return _untangled(before, _leveled(curves, is_free), new > _WORSE * old + _NEGLIGIBLE * counts)


def _others(
    curves: Curves, polygons: list[Polygon], curve: np.ndarray, t: np.ndarray
) -> np.ndarray:
    """The region across each of these curves, at each t."""
    edges, loop = (
        Loops(np.array([len(polygon.others) for polygon in polygons])),
        curves.loops.owners[curve],
    )
    edge = curves.first_edges[curve] + (t * curves.edge_counts[curve]).astype(int)
    others = np.concatenate([polygon.others for polygon in polygons])
    return others[edges.firsts[loop] + edge % edges.counts[loop]]


def _cubic_rows(curves: Curves) -> Matrix:
    """The matrix from `controls` to `cubics`, with both flattened to rows of points."""
    n = len(curves.is_line)
    own, following = np.arange(n), curves.loops.shifted(1)
    shares = np.arange(4)[:, None] / 3
    is_between = curves.is_line | np.isin(shares, (0, 1))
    columns = np.stack(
        np.broadcast_arrays(np.where(is_between, own, own + n * np.arange(4)[:, None]), following),
        -1,
    )
    weights = np.stack([1 - shares * is_between, shares * is_between], -1)
    return weighted_sums(weights.reshape(-1, 2), columns.reshape(-1, 2), 3 * n)


def _smoothness(curves: Curves, to_cubics: Matrix) -> Matrix:
    """Rows that give the turn at each smooth joint, if it is small."""
    joints = np.flatnonzero(curves.is_smooth)
    n, cubics, previous = len(curves.is_line), curves.cubics, curves.loops.shifted(-1)[joints]
    arriving, leaving = (
        cubics[0, joints] - cubics[2, previous],
        cubics[1, joints] - cubics[0, joints],
    )
    before, after = norm(arriving) + 1e-3, norm(leaving) + 1e-3
    weights = np.c_[after, -before - after, before] / (before + after)[:, None] * _RIGID
    rows = weighted_sums(weights, np.c_[2 * n + previous, joints, n + joints], 4 * n) @ to_cubics
    return along(rows, (arriving + leaving)[:, ::-1] * (1, -1) / (before + after)[:, None])


def _against_frame(
    curves: Curves, is_framed: np.ndarray, size: tuple[int, int]
) -> tuple[Curves, np.ndarray]:
    """Puts these lines exactly on the frame. Also returns which coordinates may still move."""
    controls, following = curves.controls.copy(), curves.loops.shifted(1)
    is_free = np.ones(controls.shape, bool)
    is_free[1:, curves.is_line] = is_free[:, curves.is_exact] = False
    lines = np.flatnonzero(is_framed)
    ends = controls[0, [lines, following[lines]]]
    side = np.round(ends.mean(0) / size) * size
    gaps = np.abs(ends - side).max(0)
    is_near = gaps.min(1) < 0.5
    lines, side, axis = lines[is_near], side[is_near], gaps.argmin(1)[is_near]
    for end in lines, following[lines]:
        controls[0, end, axis], is_free[0, end, axis] = side[np.arange(len(lines)), axis], False
    return curves._replace(controls=controls).aligned(), is_free.reshape(-1, 2)


def _leveled(curves: Curves, is_free: np.ndarray) -> np.ndarray:
    controls, following = curves.controls.copy(), curves.loops.shifted(1)
    sizes = np.abs(controls[0, following] - controls[0])
    is_level = curves.is_line[:, None] & (sizes <= np.minimum(_LEVEL, sizes[:, ::-1] / 40))
    is_free = is_free[: len(following)]
    line, axis = np.nonzero(is_level & is_free & is_free[following])
    middle = (controls[0, line, axis] + controls[0, following[line], axis]) / 2
    controls[0, line, axis] = controls[0, following[line], axis] = middle
    return controls


def _untangled(before: Curves, controls: np.ndarray, is_worse: np.ndarray) -> Curves:
    """With these controls, except around curves that are worse for them, or would then cross."""
    previous, following = before.loops.shifted(-1), before.loops.shifted(1)

    def around(is_curve: np.ndarray) -> np.ndarray:
        """Both joints of these curves, with all their handles, so that the joints stay smooth."""
        at_joint = is_curve | is_curve[previous]
        return np.stack([at_joint, at_joint, at_joint[following]])[..., None]

    # Handles are the usual cause. So first they only follow their joints, and then all goes back.
    moved, shifts = before._replace(controls=controls).aligned(), controls[0] - before.controls[0]
    following_joints = before.controls + np.stack([shifts, shifts, shifts[following]])
    moved = moved._replace(
        controls=np.where(around(moved.crossed()), following_joints, moved.controls)
    ).aligned()
    is_undone = np.zeros(len(previous), bool)
    while (is_bad := (moved.crossed() | is_worse) & ~is_undone).any():
        is_undone |= is_bad
        moved = moved._replace(
            controls=np.where(around(is_undone), before.controls, moved.controls)
        )
    return moved
