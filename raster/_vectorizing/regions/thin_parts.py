"""The paints of lines and dots that are too thin to show their colour in a smooth patch."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from arraygfx.raster._vectorizing.regions.clustering import MAX_COLORS
from arraygfx.raster._vectorizing.regions.mixtures import FAINTEST, best_mixture
from arraygfx.raster._vectorizing.regions.paints import LEVEL, Paint, squared

# A pixel that the paints around it miss by this much belongs to a thin part.
_UNEXPLAINED = 14 * LEVEL
# A new colour is the best of this many proposals, and must remove this much squared error.
_PROPOSALS, _GAIN, _GAIN_BY_NOISE = 64, 0.06, 30
# Where antialiased shapes abut, what lies under them shows through. That may be white or clear, or
# anything else if the error is under this share of the edge's contrast.
_UNDERNEATH, _BLEED = (Paint.flat(np.ones(4)), Paint.flat(np.zeros(4))), 0.12
# A pixel is on such a seam if a faint share of one of those leaves this share of its error.
_SEAM = 0.05
# A pixel on an edge adds at most this to a gain, since a junction of many paints misleads.
_EDGE_GAIN = 0.01
# Of two paints that explain a pixel, this favours the one that covers more of it.
_DILUTION = 5 * LEVEL


class Misses(NamedTuple):
    """Pixels that are no mixture of the paints near them."""

    points: Float[np.ndarray, "n 2"]
    colors: Float[np.ndarray, "n 4"]
    errors: Float[np.ndarray, " n"]
    beside: Float[np.ndarray, "n 2 4"]  # the colours of the two nearest paints
    on_edge: Bool[np.ndarray, " n"]  # between those two, or on the frame

    def explained_by(self, paint: Paint) -> tuple[np.ndarray, np.ndarray]:
        """The cost of giving each pixel to `paint`, and the error of its best mixture."""
        options = np.concatenate([paint.at(self.points)[:, None], self.beside], 1, dtype=np.float32)
        shares, errors = best_mixture(self.colors, options, np.zeros(options.shape[:2]))
        errors[~paint.reaches(self.points)] = np.inf
        lost = np.clip(4 - 4 * shares[:, 0] / FAINTEST, 0, 1)
        return errors + lost * self.errors + _DILUTION**2 * (1 - shares[:, 0]), errors


def tolerated_error(noise: float) -> float:
    return (_UNEXPLAINED + 4 * noise) ** 2


def thin_paints(
    misses: Misses, paints: list[Paint], noise: float
) -> tuple[list[Paint], Int[np.ndarray, " n"]]:
    """The palette with any new colours, and each pixel's paint, or -1."""
    paints = list(paints)
    costs, errors = map(list, zip(*map(misses.explained_by, paints), strict=True))
    cost, error = np.swapaxes(list(map(misses.explained_by, _UNDERNEATH)), 0, 1)
    is_seam = misses.on_edge & ((error < _SEAM * misses.errors) & (cost > misses.errors)).any(0)
    mixed = np.where(is_seam, 0, np.min(errors, 0))
    left = np.minimum(np.where(misses.on_edge, mixed, np.min(costs, 0)), misses.errors)
    contrasts = squared(misses.beside[:, 0] - misses.beside[:, 1])
    left = np.maximum(left - misses.on_edge * _BLEED**2 * contrasts, 0)

    proposals = _proposals(misses, left.astype(float) + _DILUTION**2)
    offers = np.array([misses.explained_by(paint)[0] for paint in proposals])
    while sum(paint.is_flat for paint in paints) < MAX_COLORS:
        gains = np.maximum(left - offers - tolerated_error(2 * noise), 0)
        gains = np.minimum(gains, np.where(misses.on_edge, _EDGE_GAIN, np.inf)).sum(1)
        if gains.max() < _GAIN + _GAIN_BY_NOISE * noise:
            break
        paints.append(proposals[gains.argmax()])
        costs.append(offers[gains.argmax()])
        left = np.minimum(left, costs[-1])
    allowed = np.minimum(
        misses.errors / 2, np.where(misses.on_edge, mixed + tolerated_error(noise), np.inf)
    )
    return paints, np.where((np.min(costs, 0) < allowed) & ~is_seam, np.argmin(costs, 0), -1)


def _proposals(misses: Misses, weights: np.ndarray) -> list[Paint]:
    chosen = np.unique(
        np.random.default_rng(0).choice(len(weights), _PROPOSALS, p=weights / weights.sum())
    )
    colors = misses.colors[chosen]
    # Partial alpha beside a clear part is taken to be partial coverage by an opaque paint.
    is_covering = (misses.beside[chosen, 0, 3:] == 0) & (colors[:, 3:] > FAINTEST)
    return list(map(Paint.flat, colors / np.where(is_covering, colors[:, 3:], 1)))
