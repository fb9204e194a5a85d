"""Fewer curves within a tolerance, in NumPy.

As in Douglas and Peucker's algorithm, a run of curves is split at its farthest joint until one
curve fits it. A cubic is fitted as by Schneider (Graphics Gems, 1990): least squares for its
handles, alternating with better times for the samples.
"""

import numpy as np
from jaxtyping import Float

from arraygfx._jax.padding import expand_counts
from arraygfx._paths.contours import Contour, Contours, curves_of, point_ranges
from arraygfx._paths.cubics import (
    bernstein,
    cubics_of,
    distances_to_segments,
    norm,
    position,
    ratio,
    velocity,
)

Polyline = Float[np.ndarray, "n 2"]

# A run is sampled this many times by length, and each Bezier in it at least this many.
_SAMPLES, _SAMPLES_A_CURVE = 64, 12
# The share of the tolerance that samples may use. The rest is for what lies between them.
_MARGIN = 0.95
_ROUNDS = 8
# The weight of errors along the curve. New times mostly undo them, so a low one converges sooner.
_SLIDING = 0.03
# A fit that misses the tolerance by this share of its length is given up.
_HOPELESS = 0.1
# Curves that meet at under 2 degrees are meant to join smoothly, and their replacements do too.
_SMOOTH = np.cos(np.radians(2))
# No cubic rounds off a joint that turns by over 30 degrees, measured this many tolerances each way.
_SHARP, _CORNER_REACH = np.cos(np.radians(30)), 4


def simplified(points: Polyline, contours: Contours, tolerance: float) -> tuple[Polyline, Contours]:
    kept, new = [points[:0]], []
    for contour, indices in zip(contours, point_ranges(contours), strict=True):
        if not contour.degrees:
            kept.append(points[indices])
            new.append(contour)
            continue
        curves = _Simplifier(points[indices], contour, _MARGIN * tolerance).curves()
        kept += [curve[:-1] for curve in curves] + [curves[-1][-1:]] * (not contour.closed)
        new.append(Contour("".join(str(len(curve) - 1) for curve in curves), contour.closed))
    return np.concatenate(kept), tuple(new)


class _Simplifier:
    """A run is the contour's curves from joint `first` to joint `last`, and may wrap around."""

    def __init__(self, points: Polyline, contour: Contour, tolerance: float) -> None:
        table = curves_of((contour,), filled=False)
        self.controls, self.degrees = points[table.controls], table.degrees
        self.cubics, self.closed, self.tolerance = (
            cubics_of(points, (contour,)),
            contour.closed,
            tolerance,
        )
        # Just inside each curve, since a handle may have no length.
        leaving, arriving = (_unit(velocity(self.cubics, np.array(t))) for t in (1e-6, 1 - 1e-6))
        arriving = np.roll(arriving, 1, axis=0)
        self.cosines = (leaving * arriving).sum(-1)
        is_smooth = self.cosines > _SMOOTH
        is_smooth[0] &= contour.closed
        self.tangents = _unit(leaving + arriving) * is_smooth[:, None]  # zero at a kink
        self.is_corner = (self.cosines < _SHARP) & (self.wide_cosines() < _SHARP)

    def wide_cosines(self) -> np.ndarray:
        """The cosine of the turn at each joint, on a scale at which noise does not show."""
        polygon = np.vstack([self.cubics[:3].swapaxes(0, 1).reshape(-1, 2), self.cubics[3, -1]])
        lengths = _lengths_along(polygon)
        period = (lengths[-1] or None) if self.closed else None
        places = lengths[:-1:3] + _CORNER_REACH * self.tolerance * np.array([[-1], [0], [1]])
        around = np.stack([np.interp(places, lengths, x, period=period) for x in polygon.T], -1)
        return _unit(np.diff(around, axis=0)).prod(0).sum(-1)

    def curves(self) -> list[Polyline]:
        """The control points of each new curve."""
        is_cornered = self.closed and self.cosines[0] > _SMOOTH >= self.cosines.min()
        start = int(self.cosines.argmin()) if is_cornered else 0
        pending = [(start, start + len(self.degrees))]
        runs: list[tuple[int, Polyline]] = []  # the first joint of each, and its curve
        while pending:
            first, last = pending.pop()
            if (curve := self.fitted(first, last)) is None:
                middle = self.farthest_joint(first, last)
                pending += [(middle, last), (first, middle)]
                continue
            while runs and (joined := self.fitted(runs[-1][0], last)) is not None:
                if len(joined) >= len(runs[-1][1]) + len(curve):
                    break  # one cubic has more points than two lines
                first, curve = runs.pop()[0], joined
            runs.append((first, curve))
        return [curve for _, curve in runs]

    def run(self, first: int, last: int) -> np.ndarray:
        return np.arange(first, last) % len(self.degrees)

    def farthest_joint(self, first: int, last: int) -> int:
        starts, ends = self.cubics[::3, self.run(first, last)]
        return first + 1 + int(distances_to_segments(starts[1:], starts[0], ends[-1]).argmax())

    def fitted(self, first: int, last: int) -> Polyline | None:
        """One curve in place of a run, with no more points than it; or None."""
        run = self.run(first, last)
        samples = self.samples(run)
        if distances_to_segments(samples, samples[0], samples[-1]).max() <= self.tolerance:
            return samples[[0, -1]]
        if len(run) == 1:
            return self.controls[run[0], [*range(self.degrees[run[0]]), 3]]
        if self.degrees[run].sum() <= 3 or self.is_corner[run[1:]].any():
            return None
        return _cubic(
            samples, self.tangents[np.mod([first, last], len(self.degrees))], self.tolerance
        )

    def samples(self, run: np.ndarray) -> Polyline:
        cubics = self.cubics[:, run]
        sizes = norm(np.diff(cubics, axis=0)).sum(0)
        counts = np.ceil(_SAMPLES * ratio(sizes, sizes.sum(), sizes > 0)).astype(int)
        counts = np.maximum(counts, np.where(self.degrees[run] > 1, _SAMPLES_A_CURVE, 1))
        curve, index = expand_counts(counts)
        return np.vstack([position(cubics[:, curve], index / counts[curve]), cubics[3, -1]])


def _unit(v: Polyline) -> Polyline:
    size = norm(v)[..., None]
    return ratio(v, size, size > 0)


def _lengths_along(points: Polyline) -> np.ndarray:
    return np.cumsum(np.r_[0, norm(np.diff(points, axis=0))])


def _cubic(
    samples: Polyline, tangents: Float[np.ndarray, "2 2"], tolerance: float
) -> Polyline | None:
    """A cubic between the ends of `samples`, along each of `tangents` that is not zero."""
    lengths = _lengths_along(samples)
    t, ends = lengths / lengths[-1], samples[[0, 0, -1, -1]]
    # The ways in which the control points may move from `ends`, as `[ways, 4, 2]`.
    moves = np.array([
        np.outer(np.eye(4)[1 + i], direction)
        for i, tangent in enumerate(tangents)
        for direction in ([tangent] if tangent.any() else np.eye(2))
    ])  # fmt: skip
    normals = np.zeros_like(samples)
    for _ in range(_ROUNDS):
        weights = np.stack(bernstein(t), axis=-1)
        terms = np.concatenate([weights @ moves, [samples - weights @ ends]])
        errors = np.dstack([(terms * normals).sum(-1), _SLIDING * terms]).reshape(len(terms), -1)
        cubic = ends + np.tensordot(np.linalg.lstsq(errors[:-1].T, errors[-1])[0], moves, 1)
        for _ in range(2):  # Gauss-Newton steps towards each sample's nearest point
            forward, offset = velocity(cubic, t), samples - position(cubic, t)
            t += ratio((forward * offset).sum(-1), norm(forward) ** 2, norm(forward) > 0)
            t = np.maximum.accumulate(np.r_[0, t[1:-1].clip(0, 1), 1])
        between = position(cubic, (t[:-1] + t[1:]) / 2) - (samples[:-1] + samples[1:]) / 2
        normals = _unit(velocity(cubic, t))[:, ::-1] * (-1, 1)
        error = norm(np.r_[samples - position(cubic, t), between]).max()
        is_forward = ((np.diff(cubic, axis=0)[::2] * tangents).sum(-1) >= 0).all()
        if error <= tolerance and is_forward:
            return cubic
        if error > tolerance + _HOPELESS * lengths[-1]:
            break
    return None
