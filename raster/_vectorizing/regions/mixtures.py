"""A pixel as a mixture of up to three paints: the share of its area that each one covers."""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from arraygfx.raster._vectorizing.regions.paints import Colors, squared

# A line that covers less than this share of its pixels is lost.
FAINTEST = 0.4


class Mixtures(NamedTuple):
    paints: Int[np.ndarray, "*pixels 3"]
    shares: Float[np.ndarray, "*pixels 3"]  # the greatest first; they sum to 1

    @staticmethod
    def of(paints: Int[np.ndarray, "n k"], shares: Float[np.ndarray, "n k"]) -> "Mixtures":
        order = np.argsort(-shares, 1)[:, :3]
        return Mixtures(*(np.take_along_axis(x, order, 1) for x in (paints, shares)))


def best_mixture(
    colors: Colors, options: Colors, prices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The shares of `options[n, k, 4]` with the least squared error plus price; and that error."""
    n, k = options.shape[:2]
    best, least, error = np.zeros((n, k), np.float32), np.full(n, np.inf), np.zeros(n)
    for members in itertools.chain(*(itertools.combinations(range(k), size) for size in (1, 2, 3))):
        shares, own = _mixture(colors, *(options[:, i] for i in members))
        cost = np.where((shares >= 0).all(1), own + prices[:, members].sum(1), np.inf)
        rows = np.flatnonzero(cost < least)
        best[rows], least[rows], error[rows] = 0, cost[rows], own[rows]
        best[rows[:, None], members] = shares[rows]
    return best, error


def _mixture(color: Colors, first: Colors, *others: Colors) -> tuple[np.ndarray, np.ndarray]:
    """Least-squares shares that sum to 1, by Gram and Schmidt; and their squared error."""

    def along(vector: Colors, axis: Colors) -> np.ndarray:
        return np.einsum("...i,...i", vector, axis)[..., None] / (squared(axis)[..., None] + 1e-9)

    rest, shares = color - first, []
    if others:
        u = others[0] - first
        shares = [along(rest, u)]
        rest = rest - shares[0] * u
    if others[1:]:
        lean = along(others[1] - first, u)
        v = others[1] - first - lean * u
        second = along(rest, v)
        rest, shares = rest - second * v, [shares[0] - lean * second, second]
    return np.concatenate([np.ones_like(rest[..., :1]) - sum(shares), *shares], -1), squared(rest)
