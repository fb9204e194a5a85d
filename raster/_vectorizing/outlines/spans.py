"""The line and the cubic that best fit each of many spans of a polyline, all at once."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from arraygfx._jax.threads import in_parallel

# Each span is fitted at this many points, by this many Gauss-Newton steps.
_SAMPLES, _STEPS = 16, 2
# The weight that keeps handles near their first guess, where the samples hardly care.
_RESTRAINT = 2e-4
# A cubic turns by no more than this, in radians, beyond which it cannot be round.
_WIDEST = 2.4
# Its control polygon is at most this many times as long as the span.
_SLACK = 1.35
# An RMS error of over this many pixels, plus this share of the span, would cut off corners.
# Whatever the tolerance, it pays this fine.
_SLOPPY, _SLOPPY_SHARE, _FINE = 0.35, 0.003, 10
# The share of a line's error that is measured with its ends held, which bounds how far they move.
_ANCHORED = 0.01
# Many rasterizers take four samples across a pixel. A line within this many radians of an axis then
# has steps, of up to this RMS size in pixels. This share of such an error is forgiven.
_NEAR_AXIS, _STEPPED, _FORGIVEN = 0.12, 0.085, 0.85
# A shorter line than this shows no such steps.
_LONG = 12
# With less error than this as a line, a span is not tried as a cubic.
_STRAIGHT = 0.1
# Spans are fitted in batches that stay in the cache.
_BATCH = 1 << 11

Indices = Int[np.ndarray, " spans"]


class Polyline(NamedTuple):
    points: Float[np.ndarray, "n 2"]
    lengths: Float[np.ndarray, " n"]  # up to each point
    weights: Float[np.ndarray, " n"]  # the integral of the weight of errors, up to each point
    density: Float[np.ndarray, " n"]  # the integral of the density of samples


class Fits(NamedTuple):
    handles: Float[np.ndarray, "spans 2 2"]  # the inner control points of the cubic
    errors: Float[np.ndarray, "2 spans"]  # the weighted integral of squared distance: line, cubic


def fit_spans(line: Polyline, first: Indices, last: Indices) -> Fits:
    batches = zip(*(np.array_split(x, 1 + len(x) // _BATCH) for x in (first, last)), strict=True)
    handles, errors = zip(*in_parallel(lambda batch: _fitted(line, *batch), batches), strict=True)
    return Fits(np.concatenate(handles), np.concatenate(errors, 1))


def _fitted(line: Polyline, first: Indices, last: Indices) -> Fits:
    # Samples lie midway between bounds, and stand for the polyline between those.
    places = np.linspace(line.density[first], line.density[last], 2 * _SAMPLES + 1, axis=1)
    at, bounds = places[:, 1::2], places[:, ::2]
    weights = np.diff(np.interp(bounds, line.density, line.weights))
    length = (line.lengths[last] - line.lengths[first])[:, None] + 1e-9
    t = (np.interp(at, line.density, line.lengths) - line.lengths[first, None]) / length
    z = line.points.view(complex)[:, 0]  # complex numbers keep the formulas short, and quick
    samples, end = np.interp(at, line.density, z) - z[first, None], (z[last] - z[first])[:, None]
    handles, errors = np.zeros((len(first), 2), complex), np.full((2, len(first)), np.inf)
    errors[0], totals = _line_error(samples, end, weights), weights.sum(1, keepdims=True)
    bent = np.flatnonzero((errors[0] > _STRAIGHT) & (last - first > 2))
    handles[bent], error = _cubic(*(x[bent] for x in (samples, end, t, weights / totals, length)))
    errors[1, bent] = error * totals[bent, 0]
    errors += _FINE * (errors > (totals * (_SLOPPY + _SLOPPY_SHARE * length) ** 2).T)
    return Fits((handles + z[first, None])[..., None].view(float), errors)


def _line_error(samples: np.ndarray, end: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Mostly of the best line anywhere, since its ends will be free to move."""
    total = weights.sum(1, keepdims=True)
    centered = samples - (weights * samples).sum(1, keepdims=True) / total
    free = ((weights * np.abs(centered) ** 2).sum(1) - np.abs((weights * centered**2).sum(1))) / 2
    is_stepped = (np.abs(np.angle(end[:, 0] ** 4)) < 4 * _NEAR_AXIS) & (np.abs(end[:, 0]) > _LONG)
    free -= is_stepped * _FORGIVEN * np.minimum(free, total[:, 0] * _STEPPED**2)
    t = ((samples * end.conj()).real / (np.abs(end) ** 2 + 1e-12)).clip(0, 1)
    return (1 - _ANCHORED) * free + _ANCHORED * (weights * np.abs(samples - t * end) ** 2).sum(1)


def _cubic(
    samples: np.ndarray, end: np.ndarray, t: np.ndarray, weights: np.ndarray, length: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The handles of a cubic from 0 to `end`, and its mean squared distance from the samples."""

    def offsets_and_velocities(handles: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        b, c = handles[:, :1], handles[:, 1:]
        linear, square, cube = 3 * b, 3 * c - 6 * b, end + 3 * (b - c)
        return samples - t * (linear + t * (square + t * cube)), linear + t * (
            2 * square + 3 * t * cube
        )

    def handle_weights(t: np.ndarray) -> np.ndarray:
        return (3 * t * (1 - t))[:, None] * np.stack([1 - t, t], 1)

    basis = handle_weights(t)
    weighted = basis * weights[:, None]
    gram = weighted @ basis.swapaxes(1, 2) + 1e-9 * np.eye(2)
    handles = initial = np.linalg.solve(gram, weighted @ (samples - t * t * t * end)[..., None])[
        ..., 0
    ]
    for step in range(_STEPS + 1):
        offsets, velocities = offsets_and_velocities(handles, t)
        speeds = np.maximum(np.abs(velocities), 0.1 * length)
        t = (t + (offsets * velocities.conj()).real / speeds**2).clip(0, 1)
        offsets, velocities = offsets_and_velocities(handles, t)
        if step == _STEPS:
            break
        normals = 1j * velocities / np.maximum(np.abs(velocities), 1e-12)
        basis = handle_weights(t)
        rows = np.concatenate([basis * normals.real[:, None], basis * normals.imag[:, None]], 1)
        weighted, pull = rows * weights[:, None], _RESTRAINT / length.clip(1) * (initial - handles)
        descent = (
            weighted @ (offsets * normals.conj()).real[..., None]
            + np.c_[pull.real, pull.imag][..., None]
        )
        gram = weighted @ rows.swapaxes(1, 2) + (_RESTRAINT / length.clip(1))[..., None] * np.eye(4)
        moves = np.linalg.solve(gram, descent)[..., 0]
        handles = handles + moves[:, :2] + 1j * moves[:, 2:]

    # A handle that is very short, very long or backwards makes a hook or a loop between samples.
    legs = np.c_[handles[:, 0], end[:, 0] - handles[:, 1]]
    onward = np.c_[samples[:, _SAMPLES // 4], end[:, 0] - samples[:, -1 - _SAMPLES // 4]]
    is_sound = (np.abs(legs) < 0.75 * length) & (np.abs(legs) > 0.08 * length)
    is_sound &= np.abs(np.angle(legs * onward.conj())) < 0.9
    is_sound &= np.abs(np.angle(legs[:, :1] * legs[:, 1:].conj())) < _WIDEST
    middle = np.abs(np.diff(handles))
    is_sound &= np.abs(legs).sum(1, keepdims=True) + middle < _SLACK * length
    return handles, np.where(is_sound.all(1), (weights * np.abs(offsets) ** 2).sum(1), np.inf)
