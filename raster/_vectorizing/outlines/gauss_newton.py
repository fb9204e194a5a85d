"""One Gauss-Newton step, which moves points so that a render comes nearer to its target.

When an edge moves outwards by d, a pixel changes by d, times the length of the edge within it,
times the colour inside less the colour outside. That gives a sparse Jacobian, so a few steps do
the work of hundreds of steps of gradient descent.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse
from scipy.sparse.linalg import splu

from arraygfx.raster._vectorizing.regions.paints import Pixels, squared

# Samples along a pixel's length of edge.
SAMPLES = 3
# No point moves further in one step, in pixels, since the Jacobian holds only within a pixel.
_MAX_STEP = 0.4
# A pixel is half trusted when its error is this share of the contrast.
_SUSPECT = 0.7

Matrix = Any  # SciPy's sparse arrays have no types


class EdgeSamples(NamedTuple):
    basis: Matrix  # [samples, points]: each sample's position as a weighted sum of the points
    spans: Float[np.ndarray, "samples 2"]  # the short piece of edge that it stands for
    contrasts: Float[np.ndarray, "samples 4"]  # the colour inside less that outside


def weighted_sums(weights: np.ndarray, columns: np.ndarray, count: int) -> Matrix:
    """The matrix whose row i has `weights[i]` in `columns[i]`."""
    weights, columns = np.broadcast_arrays(weights, columns)
    rows = np.arange(len(columns) + 1) * columns.shape[1]
    return sparse.csr_array((weights.ravel(), columns.ravel(), rows), (len(columns), count))


def along(basis: Matrix, directions: np.ndarray) -> Matrix:
    """From all the points' x and then all their y, to `basis @ points` along each direction."""
    return sparse.hstack([sparse.diags_array(axis) @ basis for axis in directions.T], "csr")


def step(
    points: Float[np.ndarray, "points 2"],
    is_free: Bool[np.ndarray, "points 2"],
    samples: EdgeSamples,
    residual: Pixels,
    prior: tuple[Matrix, np.ndarray],
    damping: Float[np.ndarray, " points"],
) -> Float[np.ndarray, "points 2"]:
    """New points, which lower |residual|² + |A points - b|², where `prior` is (A, b)."""
    pixels, changes = _pixel_changes(samples.basis @ points, samples.contrasts, residual)
    jacobian = changes.T.tocsr() @ along(samples.basis, samples.spans[:, ::-1] * (1, -1))
    rows, wanted = prior
    hessian = (
        jacobian.T.tocsr() @ jacobian
        + rows.T.tocsr() @ rows
        + sparse.diags_array(np.tile(damping, 2))
    )
    descent = jacobian.T @ residual.reshape(-1, 4)[pixels].ravel()
    descent += rows.T @ (wanted - rows @ points.T.ravel())
    free, moves = np.flatnonzero(is_free.T), np.zeros(points.size)
    if len(free):
        # It is positive definite, so it needs no pivoting, which would fill it in.
        factors = splu(hessian.tocsr()[free][:, free].T, "COLAMD", diag_pivot_thresh=0)
        moves[free] = factors.solve(descent[free])
    xy = moves.reshape(2, -1)
    return points + (xy * _MAX_STEP / np.maximum(np.hypot(*xy), _MAX_STEP)).T


def _pixel_changes(
    places: np.ndarray, contrasts: np.ndarray, residual: Pixels
) -> tuple[np.ndarray, Matrix]:
    """The pixels that samples lie in, and how each sample's area changes their channels.

    A sample near a pixel's side counts in both pixels, or an edge could never cross that side.
    """
    shape = residual.shape
    nearest = np.round(places).astype(int)
    beyond = np.clip((places - nearest) * SAMPLES + 0.5, 0, 1)
    (x, y), (right, below) = nearest.T[..., None], beyond.T[..., None]
    x, y = (x + [-1, 0, -1, 0]).clip(0, shape[1] - 1), (y + [-1, -1, 0, 0]).clip(0, shape[0] - 1)
    shares = np.where([0, 1, 0, 1], right, 1 - right) * np.where([0, 0, 1, 1], below, 1 - below)
    sample, corner = np.nonzero(shares)
    pixels, pixel = np.unique((y * shape[1] + x)[sample, corner], return_inverse=True)
    # An error much greater than the edge's contrast is not that edge's doing, and must not move it.
    errors, strengths = squared(residual.reshape(-1, 4)[pixels])[pixel], squared(contrasts)[sample]
    trust = strengths / (strengths + errors**2 / (_SUSPECT**4 * strengths + 1e-12) + 1e-12)
    values = (shares[sample, corner] * trust)[:, None] * contrasts[sample]
    entries = sample.repeat(4), (4 * pixel[:, None] + np.arange(4)).ravel()
    changes = sparse.csr_array((values.ravel(), entries), (len(places), 4 * len(pixels)))
    changes.eliminate_zeros()
    return pixels, changes
