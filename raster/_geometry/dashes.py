"""Dashes: which parts of each curve are drawn."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._base.arguments import namespace
from arraygfx._core.transform import stretch
from arraygfx._jax.kernels import clamp, fast_max, fast_min, fusion_barrier, take
from arraygfx._jax.loops import iota, segmented_cumsum
from arraygfx.raster._geometry.flatten import velocity
from arraygfx.raster._geometry.plane import length
from arraygfx.raster._geometry.spines import (
    Controls,
    DashPhase,
    PerCurve,
    Spines,
    Strokes,
    links_of,
)
from arraygfx.raster._lowering.structure import Dashes, Structure, Tables

# A curve is measured in this many steps, which places a dash within 1/2000 of its length.
_STEPS = 32
# A pattern is drawn as its average opacity if its dashes are closer than this many pixels.
_MIN_SPACING = 0.25
# So is one closer than this, if the picture's dashes are more work than `_MAX_WORK`.
FINE_SPACING = 1
# So is a stroke of more dashes than this, if all such strokes together are more work than that.
MANY_DASHES = 1 << 12
# In thin, straight dashes, which take about 6 microseconds each.
_MAX_WORK = 1 << 18
# A curved dash is this many times the work. Each of these pixels of width adds as much again, up
# to a width that is mostly off the canvas.
_CURVED_WORK, _WIDE, _WIDEST = 4, 128, 1024
# How much longer each kind of cap makes a dash on average, in half widths.
_CAP_LENGTHS = (0, math.pi / 2, 2)


def _step_lengths(controls: Controls) -> Float[Array, "steps n"]:
    """The arc length of each step, by two-point Gaussian quadrature."""
    legs = controls[1:, :2] - controls[:-1, :2]
    times = ((np.arange(_STEPS)[:, None] + 0.5 + side / 12**0.5) / _STEPS for side in (-1, 1))
    speeds = (length(velocity(legs, jnp.asarray(t, legs.dtype))) for t in times)
    return fusion_barrier(sum(speeds) / (2 * _STEPS))


def dash_work(is_curved: Any, width: Any) -> Any:
    """The time to draw a dash `width` pixels wide, over that of a thin, straight one."""
    seen = namespace(width).minimum(width, _WIDEST)
    return (1 + (_CURVED_WORK - 1) * is_curved) * (1 + seen / _WIDE)


def _is_too_much(work: Array, chosen: Array) -> Bool[Array, ""]:
    return jnp.where(chosen, work, 0).sum() > _MAX_WORK


def dashed(structure: Structure, tables: Tables, strokes: Strokes) -> tuple[Strokes, PerCurve]:
    """`strokes` with their dashes counted, and each layer's opacity where dashes are averaged."""
    stroked, layout, styles = structure.stroked, structure.dashed, structure.styles
    spines, pens = strokes
    assert stroked and layout and styles and tables.scalars is not None
    links, layer, pairs = links_of(stroked, spines.controls), stroked.layer, layout.pairs
    chord = length(spines.controls[3, :2] - spines.controls[0, :2])
    lengths = jnp.where(stroked.degree > 1, _step_lengths(spines.controls).sum(0), chord)
    lengths = fusion_barrier(jnp.where(links.is_drawn, lengths, 0))

    entry = iota(2 * structure.dash_pairs)[:, None]
    given = tables.scalars[layout.dash[None] + entry % fast_max(layout.dash_lengths, 1)[None]]
    given = jnp.where(entry < 2 * pairs[None], fast_max(given, 0), 0)
    pattern = jnp.pad(jnp.cumsum(given, axis=0), ((1, 0), (0, 0)))
    period = jnp.where(pattern[-1] > 0, pattern[-1], 1)

    spacing, none = period / fast_max(pairs, 1), jnp.zeros_like(period)
    zoom = fast_max(*stretch(jnp.moveaxis(pens.to_pixels, -1, 0)).T)
    counts = jnp.where(pattern[-1] > 0, none.at[layer].add(lengths) / spacing, 0)
    half = none.at[layer].max(jnp.where(links.is_drawn, spines.controls[0, 2], 0))
    is_curved = jnp.zeros_like(pairs).at[layer].max(stroked.degree) > 1
    work = counts * dash_work(is_curved, 2 * half * zoom)
    is_drawable = spacing * zoom >= _MIN_SPACING
    is_drawable &= ~(_is_too_much(work, is_drawable) & (spacing * zoom < FINE_SPACING))
    is_many = is_drawable & (counts > MANY_DASHES)
    is_drawable &= ~(is_many & _is_too_much(work, is_many))
    caps = jnp.array(_CAP_LENGTHS)[styles.cap] * half
    share = (given[::2] + fast_min(given[1::2], caps[None])).sum(0) / period
    fade = jnp.where(is_drawable | (pattern[-1] == 0), 1, share) + 0 * pattern[-1]
    pattern = jnp.where(is_drawable[None], pattern, 0)

    offset = tables.scalars[layout.dash_offset]
    offset = (offset - period * jnp.floor(offset / period))[layer]
    end = segmented_cumsum(lengths, stroked.before, len(lengths), steps=len(lengths).bit_length())
    start, end = jnp.where(stroked.before > 0, jnp.roll(end, 1), 0) + offset, end + offset
    own = pattern[:, layer], pairs[layer]
    is_opening = ~links.has_neighbor[0] | (links.neighbors[0] >= iota(len(layer)))
    begun, first = _dashes_before(*own, start, is_opening)
    last, ended = _dashes_before(*own, end, False)
    is_solid = own[0][-1] == 0
    is_on = is_solid[None] | jnp.stack([begun > first, last > ended])
    beyond = jnp.stack([take(is_on[1 - i], links.neighbors[i]) for i in (0, 1)])
    # Even if rounding miscounts, a curve that a neighbour joins must have a piece to meet it.
    pieces = jnp.where(is_solid, 1, fast_max(last - first, is_on.any(0))) * spines.pieces
    joins = spines.joins * (is_on & beyond)
    phase = DashPhase(start, lengths, first)
    spines = spines._replace(joins=joins, pieces=pieces, phase=phase)
    return Strokes(spines, pens._replace(pattern=pattern)), fade


def _dashes_before(
    pattern: Array, pairs: Array, at: PerCurve, is_opening: Array | bool
) -> tuple[PerCurve, PerCurve]:
    """How many dashes have begun by the distance `at`, and how many have ended.

    A dash that only touches `at` stays on its own side, so it makes no join there.
    """
    pattern, at = lax.stop_gradient((pattern, at))
    starts, ends, period = pattern[:-1:2], pattern[1::2], jnp.where(pattern[-1] > 0, pattern[-1], 1)
    periods = jnp.floor(at / period)
    at, is_long = (at - periods * period)[None], ends > starts
    exists = iota(len(starts))[:, None] < pairs[None]
    begun = (starts < at) | (is_long & (starts == at) & jnp.expand_dims(is_opening, 0))
    ended = (ends < at) | (is_long & (ends == at))
    return periods * pairs + (exists & begun).sum(0), periods * pairs + (exists & ended).sum(0)


def dash_span(
    layout: Dashes, spines: Spines, pattern: Array, index: Array, joins: Bool[Array, "2 n"]
) -> Float[Array, "2 n"]:
    """The times on each curve at which its dash number `index` starts and ends."""
    assert spines.phase
    start, size, first = spines.phase
    periods, dash = jnp.divmod(first.astype(jnp.int32) + index, fast_max(layout.pairs, 1))
    ends = jnp.take_along_axis(pattern, jnp.stack([2 * dash, 2 * dash + 1]), axis=0)
    size = jnp.where(size > 0, size, 1)[None]
    fractions = (ends + (periods * pattern[-1] - start)[None]) / size
    # Also as fractions, so that the term which keeps them positive is negligible in any units.
    steps = _step_lengths(spines.controls) / size + jnp.finfo(size.dtype).tiny ** 0.25
    sums = fusion_barrier(jnp.cumsum(steps, axis=0))
    within = ((fractions * sums[-1:])[:, None] - (sums - steps)[None]) / steps[None]
    # Half open, so that only one step has a slope where two meet.
    times = jnp.where(within >= 1, 1, clamp(within, 0, 1)).mean(axis=1)
    return jnp.where(joins | (pattern[-1:] == 0), jnp.array([[0.0], [1.0]]), times)
