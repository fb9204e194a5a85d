"""A path's length, and the point, tangent and curvature at a share of that length."""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from arraygfx._base.arguments import namespace
from arraygfx._paths.contours import Contours
from arraygfx._paths.cubics import (
    Cubics,
    Points,
    Times,
    acceleration,
    constant,
    cross,
    cubics_of,
    norm,
    numpy_or_jit,
    position,
    ratio,
    velocity,
)
from arraygfx._paths.measures import quadrature

# Each curve is integrated in this many pieces, so that a cusp costs at most 1e-4 of its length.
_PIECES = 16
_NEWTON_STEPS = 4
# A speed below this fraction of the control polygon's length is rounding error in float32.
_SLOWEST = 1e-4
# A speed below this counts as zero at any scale, which keeps the derivative of curvature finite.
_TINY = 1e-9
# The sum of lengths is rounded by less than this fraction.
_ROUNDING = 1e-6


def _length_between(cubics: Cubics, start: Times, end: Times) -> Times:
    nodes, weights = quadrature()
    times = start[..., None] + (end - start)[..., None] * nodes
    return (end - start) * (weights * norm(velocity(cubics[..., None, :], times))).sum(-1)


def _piece_lengths(cubics: Cubics) -> Float[Any, "*paths curves pieces"]:
    cuts = np.linspace(0, 1, _PIECES + 1)
    return _length_between(cubics[..., None, :], cuts[:-1], cuts[1:])


@numpy_or_jit
def length(points: Points, contours: Contours) -> Float[Any, "*paths"]:
    return _piece_lengths(cubics_of(points, contours)).sum((-1, -2))


def _is_moving(cubics: Cubics, rate: Times) -> Bool[Any, "..."]:
    return rate > _SLOWEST * norm(cubics[1:] - cubics[:-1]).sum(0) + _TINY


def _time_to_cover(cubics: Cubics, t: Times, distance: Times) -> Times:
    speed = constant(norm(velocity(cubics, t)))
    return ratio(distance, speed, _is_moving(cubics, speed))


class _Place(NamedTuple):
    """Where a share of the length ends: `shortfall` further along the curve than time `t`."""

    cubics: Cubics
    t: Times  # has no derivative
    shortfall: Times  # is nearly zero, and has the derivative

    @property
    def time(self) -> Times:
        """`t`, with its derivative by the implicit function theorem."""
        return self.t + _time_to_cover(*self[:2], self.shortfall - constant(self.shortfall))


def _place(points: Points, contours: Contours, share: Times) -> _Place:
    xp, paths = namespace(points), points.shape[:-2]
    member = np.arange(math.prod(paths)).reshape(paths)
    cubics = cubics_of(points.reshape(member.size, *points.shape[-2:]), contours)
    lengths = _piece_lengths(cubics).reshape(member.size, cubics.shape[-2] * _PIECES)
    ends = xp.cumsum(lengths, axis=-1)
    goal = xp.where(share < 0, 0, xp.where(share > 1, 1, share)) * ends[member, -1]
    piece = _first_to_reach(ends, member, goal * (1 - _ROUNDING))
    own, size = cubics[:, member, piece // _PIECES], lengths[member, piece]
    within, start = goal - (ends[member, piece] - size), (piece % _PIECES) / _PIECES

    t = start + constant(ratio(within, size, size > 0)) / _PIECES
    for _ in range(_NEWTON_STEPS):
        t += constant(_time_to_cover(own, t, within - _length_between(own, start, t)))
        t = xp.clip(t, start, start + 1 / _PIECES)
    return _Place(own, t, within - _length_between(own, start, t))


def _first_to_reach(ends: Float[Any, "paths n"], member: Any, goal: Times) -> Int[Any, "..."]:
    """A binary search of row `member`, which passes over pieces of no length."""
    xp, count = namespace(ends), ends.shape[-1]
    index = xp.zeros(goal.shape, np.int32)
    for power in reversed(range((count - 1).bit_length())):
        trial = xp.minimum(index + (1 << power), count - 1)
        before = ends[member, trial - 1]
        index = xp.where((before < goal) | (before == 0), trial, index)
    return index


def _tangent(cubics: Cubics, t: Times) -> Points:
    """Where the curve stops, L'Hôpital's rule takes the direction from a higher derivative."""
    xp, direction = namespace(cubics), cubics[3] - cubics[0]
    turning = acceleration(cubics, t) * xp.where(t < 0.5, 1, -1)[..., None]
    for better in (turning, velocity(cubics, t)):
        direction = xp.where(_is_moving(cubics, norm(better))[..., None], better, direction)
    size = norm(direction)[..., None]
    return ratio(direction, size, size > _TINY)


@numpy_or_jit
def point_at(points: Points, contours: Contours, share: Times) -> Points:
    cubics, t, shortfall = _place(points, contours, share)
    return position(cubics, t) + shortfall[..., None] * constant(_tangent(cubics, t))


@numpy_or_jit
def tangent_at(points: Points, contours: Contours, share: Times) -> Points:
    place = _place(points, contours, share)
    return _tangent(place.cubics, place.time)


@numpy_or_jit
def curvature_at(points: Points, contours: Contours, share: Times) -> Times:
    place = _place(points, contours, share)
    cubics, t = place.cubics, place.time
    speed, sideways = norm(velocity(cubics, t)), cross(_tangent(cubics, t), acceleration(cubics, t))
    is_moving = _is_moving(cubics, speed)
    return ratio(ratio(sideways, speed, is_moving), speed, is_moving)
