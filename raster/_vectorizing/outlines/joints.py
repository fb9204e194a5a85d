"""Where a polygon's curves should meet, which are lines, and which joints are smooth.

Each choice has a cost: a price for every curve and corner, plus the error. Dynamic programming
finds the cheapest (after Plass and Stone, 1983), first among a few likely joints, and then among
those near the ones that it chose.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from arraygfx._paths.cubics import norm
from arraygfx.raster._vectorizing.outlines import candidates
from arraygfx.raster._vectorizing.outlines.boundaries import HIDDEN, Indices, Loops
from arraygfx.raster._vectorizing.outlines.candidates import Spans
from arraygfx.raster._vectorizing.outlines.curves import Curves
from arraygfx.raster._vectorizing.outlines.spans import Polyline, fit_spans
from arraygfx.raster._vectorizing.outlines.underlaps import Polygon
from arraygfx.raster._vectorizing.regions.paints import squared

Flags = Bool[np.ndarray, " n"]
Numbers = Float[np.ndarray, " n"]

# Prices, in units of a cubic's. A corner that hardly turns looks like a mistake, and costs more.
_LINE, _CORNER, _KINK = 0.6, 0.15, 1.0
# The turns, in radians, below which a corner is a kink, and above which no joint is smooth.
_SLIGHT, _SHARP = 0.35, 0.7
# Errors add up in full along this many pixels. Beyond, they count less, or large shapes would be
# held to a finer tolerance than small ones.
_SHORT = 4
# The error of turning the end of a line, and of a cubic, as a share of length³ angle².
_RIGIDITY = np.array([[1.0], [1 / 2500]])
# A line under this share of a cubic's length has too vague a direction to give it.
_STUB = 0.06
# Each refinement tries joints this share of a curve from the last ones. With very many points,
# there is time only for the first.
_REFINEMENTS, _MANY = (0.12, 0.2, 0.05), 10_000
# A likely joint draws as many samples as this many pixels of length do.
_DETAIL = 10


class _Options(NamedTuple):
    """Curves that a path might use."""

    first: Indices
    last: Indices
    is_line: Flags
    length: Numbers
    cost: Numbers
    leaving: Numbers  # the angles of its tangents
    arriving: Numbers
    rigidity: Numbers  # the cost of turning either by one radian; NaN if it is hidden
    handles: Float[np.ndarray, "n 2 2"]

    def only(self, rows: np.ndarray) -> "_Options":
        return _Options(*(column[rows] for column in self))

    def joint_costs(self) -> tuple[Numbers, Numbers]:
        return _joint_costs(self.only(np.arange(len(self.first)) - 1), self)


def cheapest_curves(
    polygons: Sequence[Polygon], weights: Sequence[Numbers], forced: Sequence[Flags]
) -> list[Curves]:
    """`weights` are the prices of squared error along each edge. `forced` points must be joints."""
    twice = Loops(np.array([2 * len(polygon.points) for polygon in polygons]))
    points, others, prices, is_forced = (
        np.concatenate([np.concatenate([own, own]) for own in column])
        for column in ([p.points for p in polygons], [p.others for p in polygons], weights, forced)
    )
    farthest = (
        squared(p.points - p.points.mean(0)) + 1e12 * x
        for p, x in zip(polygons, forced, strict=True)
    )
    starts = twice.firsts + [distances.argmax() for distances in farthest]
    importance = candidates.importances(points, twice, starts, is_forced)
    line = _polyline(points, prices, np.flatnonzero(importance > candidates.LEVELS[0]))

    def cheapest(spans: Spans, starts: Indices) -> list[_Options]:
        options = _options(line, spans, is_forced, others == HIDDEN)
        rows = np.split(
            np.arange(len(options.last)), np.searchsorted(options.last, twice.firsts[1:])
        )
        return list(map(_cheapest_chain, map(options.only, rows), starts, twice.counts // 2))

    chains = cheapest(candidates.likely_spans(importance, twice), starts)
    for share in _REFINEMENTS if len(points) < _MANY else _REFINEMENTS[:1]:
        chosen = np.concatenate([[chain.first, chain.last] for chain in chains], 1)
        starts = np.array([_surest_joint(chain, is_forced) for chain in chains])
        chains = cheapest(candidates.spans_near(chosen, twice, share), starts)
    return [
        Curves.of_loop(
            polygon.region,
            np.concatenate([points[chain.first, None], chain.handles], 1),
            chain.first - base,
            chain.last - chain.first,
        )._replace(is_line=chain.is_line, is_smooth=np.less(*chain.joint_costs()))
        for polygon, chain, base in zip(polygons, chains, twice.firsts, strict=True)
    ]


def _polyline(points: np.ndarray, prices: Numbers, likely: Indices) -> Polyline:
    lengths = norm(np.diff(points, axis=0)) + 1e-6
    along, weights = (np.r_[0, x.cumsum()] for x in (lengths, lengths * prices[:-1]))
    detail = np.interp(np.arange(len(points)), likely, np.arange(len(likely)))
    return Polyline(points, along, weights, along + _DETAIL * detail)


def _surest_joint(chain: _Options, is_forced: Flags) -> int:
    """A forced joint, a corner, or the start of a long line; or else the one across the loop."""
    smooth, corner = chain.joint_costs()
    sureness = np.where(is_forced[chain.first], np.inf, (smooth > corner) / corner)
    sureness += chain.is_line * chain.length / (2 * chain.length.max())
    order = np.roll(np.arange(len(sureness)), len(sureness) // 2)
    return chain.first[order[sureness[order].argmax()]]


def _options(line: Polyline, spans: Spans, is_forced: Flags, is_hidden: Flags) -> _Options:
    """A line and a cubic for each span that passes no forced joint, sorted by where they end."""
    last, first = np.divmod(np.unique(spans[1] * len(is_forced) + spans[0]), len(is_forced))
    passed = np.cumsum(is_forced)
    first, last = (x[passed[last - 1] == passed[first]] for x in (first, last))
    handles, errors = fit_spans(line, first, last)
    length = line.lengths[last] - line.lengths[first]
    discount = 1 / np.sqrt(1 + length / _SHORT)
    costs = errors * discount + [[_LINE], [1]]
    rigidity = _RIGIDITY * (line.weights[last] - line.weights[first]) * length**2 * discount
    rigidity[:, is_hidden[first]] = np.nan
    start, end = line.points[first], line.points[last]
    legs = np.array([[end - start, handles[:, 0] - start], [end - start, end - handles[:, 1]]])
    leaving, arriving = np.arctan2(legs[..., 1], legs[..., 0])
    span, kind = np.nonzero(np.isfinite(costs.T))
    columns = (column[kind, span] for column in (costs, leaving, arriving, rigidity))
    return _Options._make(
        [first[span], last[span], kind == 0, length[span], *columns, handles[span]]
    )


def _joint_costs(before: _Options, after: _Options) -> tuple[np.ndarray, np.ndarray]:
    """The costs of making each joint smooth, and of making it a corner."""
    turn = np.abs((after.leaving - before.arriving + np.pi) % (2 * np.pi) - np.pi)
    rigidity = before.rigidity * after.rigidity / (before.rigidity + after.rigidity)
    is_hidden = np.isnan(rigidity)
    can_bend = (turn < _SHARP) & ~(before.is_line & after.is_line) & ~is_hidden
    for one, other in (before, after), (after, before):
        can_bend &= ~one.is_line | (one.length > 1 + _STUB * other.length)
    corner = _CORNER + _KINK * ~is_hidden * (2 - turn / _SLIGHT).clip(0, 1)
    return np.where(can_bend, rigidity * turn**2, np.inf), corner


def _cheapest_chain(options: _Options, start: int, size: int) -> _Options:
    """The cheapest options that go once around a polygon of `size` points, from `start`."""
    first = (options.first - start) % size
    last = first + options.last - options.first
    rows = np.flatnonzero(last <= size)
    rows = rows[np.argsort(last[rows], kind="stable")]
    options, first, last = options.only(rows), first[rows], last[rows]

    # Each option has a row, with a column for each one that could come before it.
    low, high = np.searchsorted(last, first), np.searchsorted(last, first, "right")
    before = low[:, None] + np.arange(max((high - low).max(), 1))
    row, column = np.nonzero(before < high[:, None])
    steps, before = np.full(before.shape, np.inf), before.clip(0, len(first) - 1)
    joints = np.minimum(*_joint_costs(options.only(before[row, column]), options.only(row)))
    steps[row, column] = joints + options.cost[row]

    totals = np.where(first == 0, options.cost, np.inf)
    cuts = np.r_[0, np.flatnonzero(np.diff(last)) + 1, len(last)].tolist()
    for a, b in itertools.pairwise(cuts):
        np.minimum(totals[a:b], (totals[before[a:b]] + steps[a:b]).min(1), out=totals[a:b])
    chain = [cuts[-2] + totals[cuts[-2] :].argmin()]
    while first[latest := chain[-1]]:
        chain.append(before[latest, (totals[before[latest]] + steps[latest]).argmin()])
    return options.only(np.array(chain[::-1]))
