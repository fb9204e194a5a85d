"""Flattens Beziers to segments that enclose the same area, so its gradient is right too."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from arraygfx._jax.kernels import clamp, fast_max, fast_min
from arraygfx._paths.cubics import bernstein, elevated, hodograph

Cubics = Float[Array, "4 2 n"]
Weights = tuple[Array, Array, Array, Array]

# Coordinates are clipped to this many pixels, so that their squares stay finite.
MAX_COORDINATE = 1e15

# Enough for a tolerance of 0.1 pixel on a curve that bends by 75,000 pixels.
_MAX_TRIPLES = 256


def as_cubics(points: Float[Any, "n 4 axes"], degree: Int[Any, " n"]) -> Float[Array, "4 axes n"]:
    """Elevates curves of any degree to cubics, given each one's first two and last two points."""
    return elevated(points.transpose(1, 2, 0), degree)


def position(cubics: Float[Array, "4 axes n"], t: Float[Array, "times n"]) -> Array:
    """The points at times `t`, as `[axes, times, n]`."""
    return weighted_sum(bernstein(t[None]), cubics[:, :, None])


def velocity(legs: Float[Array, "3 axes n"], t: Float[Array, "times n"]) -> Array:
    """The derivative, as `[axes, times, n]`. `legs` are differences of the control points."""
    return hodograph(legs[:, :, None], t[None])


def segment_counts(
    cubics: Cubics, degree: Int[Array, " n"], tolerance: Array, among: int | None = None
) -> Int[Array, " n"]:
    """How many segments bring each curve within `tolerance`: 1 for a line, else a multiple of 3.

    Counts are capped so that their sum over `among` curves (by default, these) fits an int32.
    """
    bends = cubics[:2] - 2 * cubics[1:3] + cubics[2:]
    acceleration = 6 * jnp.sqrt((bends[:, 0] ** 2 + bends[:, 1] ** 2).max(axis=0))
    # A step of h deviates by at most acceleration * h^2 / 8 (Wang's formula).
    triples = jnp.ceil(jnp.sqrt(acceleration / (8 * tolerance)) / 3)
    limit = min(_MAX_TRIPLES, np.iinfo(np.int32).max // (4 * (among or len(degree))))
    return jnp.where(degree > 1, 3 * jnp.clip(triples, 1, limit).astype(jnp.int32), degree)


def vertex_weights(index: Int[Array, " n"], count: Int[Array, " n"], dtype: np.dtype) -> Weights:
    """The weights of a cubic's control points in vertex `index` of its `count` segments.

    Every third vertex is on the curve. The two between are offset against the second derivative,
    which is evaluated 17/30 of a step further towards each end. With that offset, three segments
    enclose exactly the area of the piece of cubic that they replace.
    """
    index_, steps = index.astype(dtype), count.astype(dtype)
    phase = index_ - 3 * jnp.floor((index_ + 0.5) / 3)
    t = jnp.where(index == count, 1, index_ / steps)
    s = t + (2 * phase - 3) * (17 / 30) / steps
    bulge = jnp.where((phase == 0) | (count == 1), 0, 6 / 8 / steps**2)
    w0, w1, w2, w3 = bernstein(t)
    return w0 - bulge * (1 - s), w1 - bulge * (3 * s - 2), w2 - bulge * (1 - 3 * s), w3 - bulge * s


def weighted_sum(weights: Weights, cubics: Cubics) -> Float[Array, "2 n"]:
    w0, w1, w2, w3 = weights
    return w0 * cubics[0] + w1 * cubics[1] + w2 * cubics[2] + w3 * cubics[3]


def hull(cubics: Cubics) -> tuple[Float[Array, "2 n"], Float[Array, "2 n"]]:
    """The corners of a box around each curve."""
    p0, p1, p2, p3 = cubics
    low = fast_min(fast_min(p0, p1), fast_min(p2, p3))
    return low, fast_max(fast_max(p0, p1), fast_max(p2, p3))


def vertices(weights: Weights, cubics: Cubics) -> Float[Array, "2 n"]:
    # Only rounding can leave the hull; a curve that runs along a pixel boundary must stay on it.
    return clamp(weighted_sum(weights, cubics), *hull(cubics))
