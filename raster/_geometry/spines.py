"""Spines: the centre curves of strokes, in the path's own units, and how each meets the next."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._core.transform import stretch
from arraygfx._jax.kernels import fast_max, fusion_barrier, take
from arraygfx._jax.loops import iota
from arraygfx.raster._geometry.flatten import as_cubics
from arraygfx.raster._geometry.plane import length, unit
from arraygfx.raster._lowering.structure import StrokeCurves, Structure, Tables
from arraygfx.raster._pictures.picture import CAPS, JOINS

# x, y and half the width, at each control point.
Controls = Float[Array, "4 3 n"]
PerCurve = Float[Array, " n"]

# A leg shorter than this fraction of the control polygon gives no direction. Such handles come from
# rounded coordinates, and Skia also draws no hook for them.
_SHORTEST_LEG = 3e-3
# A curve shorter than this many rounding errors of its coordinates is a point.
_ROUNDINGS = 4
# A control polygon this many pixels long keeps its curve within 1/20 of a pixel of the chord.
_SPECK = 1 / 8
# Widths that differ by less than this fraction count as equal.
_WIDTH_TOLERANCE = 1e-2


class DashPhase(NamedTuple):
    """Where a curve lies in its dash pattern."""

    start: PerCurve  # the pattern's offset, plus the length of the contour before it
    length: PerCurve
    first: PerCurve  # the number of its first dash


class Spines(NamedTuple):
    """Flags and counts are floats too, so that a tangent has this same form."""

    controls: Controls
    tangents: Float[Array, "2 2 n"]  # at the start and the end
    next_start: Float[Array, "3 n"]
    next_tangent: Float[Array, "2 n"]
    joins: Float[Array, "2 n"]  # whether the line goes on past the start, and past the end
    pieces: PerCurve  # 1 for a whole curve, and otherwise how many dashes it has
    phase: DashPhase | None = None


class Pens(NamedTuple):
    """How each layer is stroked."""

    to_pixels: Float[Array, "2 3 layers"]
    miter_limit: Float[Array, " layers"]
    # Where each dash starts and ends in the pattern, and last its period; 0 if it is solid.
    pattern: Float[Array, "events layers"] | None = None


class Strokes(NamedTuple):
    spines: Spines
    pens: Pens


class Links(NamedTuple):
    """Each curve's neighbours in its contour, skipping curves that are only a point."""

    is_drawn: Bool[Array, " n"]
    neighbors: Int[Array, "2 n"]  # the one before, and the one after
    has_neighbor: Bool[Array, "2 n"]


def strokes_of(structure: Structure, tables: Tables, to_pixels: Array) -> Strokes:
    stroked, styles = structure.stroked, structure.styles
    assert stroked and styles and tables.scalars is not None
    halves = fast_max(tables.scalars, 0)[stroked.widths, None] / 2
    points = jnp.concatenate([tables.points[stroked.controls], halves], axis=-1)
    controls = fusion_barrier(as_cubics(points, stroked.degree))
    links = links_of(stroked, controls)
    is_round = _has_round_ends(structure, links) & has_constant_width(controls)
    controls = fusion_barrier(_without_specks(structure, controls, is_round, to_pixels))
    # A disc is unchanged by rotation, but its polygon is not. Where a curve is slow its tangent
    # turns fast, which would magnify that error without bound, so the gradient is stopped.
    speeds = 3 * length((controls[1::2, :2] - controls[::2, :2]).swapaxes(0, 1))
    is_still = is_round[None] & (speeds < controls[::3, 2])
    tangents = _end_tangents(controls, stroked.degree)
    tangents = fusion_barrier(jnp.where(is_still[:, None], lax.stop_gradient(tangents), tangents))
    after = links.neighbors[1]
    joins, pieces = (x.astype(controls.dtype) for x in (links.has_neighbor, links.is_drawn))
    spines = Spines(controls, tangents, controls[0][:, after], tangents[0][:, after], joins, pieces)
    return Strokes(spines, Pens(jnp.moveaxis(to_pixels, 0, -1), tables.scalars[styles.miter_limit]))


def _is_solid(structure: Structure) -> Bool[Array, " n"] | bool:
    assert structure.stroked
    return not structure.dashed or structure.dashed.dash_lengths[structure.stroked.layer] == 0


def _has_round_ends(structure: Structure, links: Links) -> Bool[Array, " n"]:
    """Whether both ends of each curve are round, and those of its dashes."""
    stroked, styles = structure.stroked, structure.styles
    assert stroked and styles
    cap = styles.cap[stroked.layer] == CAPS.index("round")
    join = styles.join[stroked.layer] == JOINS.index("round")
    start, end = jnp.where(links.has_neighbor, join[None], cap[None])
    return start & end & (cap | _is_solid(structure))


def has_constant_width(controls: Controls) -> Bool[Array, " n"]:
    first, *others = controls[:, 2]
    return sum(jnp.abs(half - first) for half in others) <= _WIDTH_TOLERANCE * first


def _without_specks(
    structure: Structure, controls: Controls, is_round: Array, to_pixels: Array
) -> Controls:
    """Replaces tiny curves by their chords, or a round pen would retrace its rim at each turn."""
    assert structure.stroked
    size = sum(jnp.unstack(jnp.abs(controls[1:, :2] - controls[:-1, :2]).reshape(6, -1)))
    zoom = fast_max(*stretch(to_pixels).T)[structure.stroked.layer]
    is_speck = is_round & _is_solid(structure) & (size * zoom < _SPECK) & (size < controls[0, 2])
    chord = jnp.stack([controls[0], controls[0], controls[3], controls[3]])
    return jnp.where(is_speck[None, None], chord, controls)


def legs_of(controls: Controls) -> Float[Array, "3 2 n"]:
    """The sides of the control polygon, with those that are only rounding error set to zero."""
    legs = controls[1:, :2] - controls[:-1, :2]
    sizes = jnp.abs(legs[:, :1]) + jnp.abs(legs[:, 1:])
    return jnp.where(sizes > _SHORTEST_LEG * (sizes[:1] + sizes[1:2] + sizes[2:]), legs, 0)


def _end_tangents(controls: Controls, degree: Int[Array, " n"]) -> Float[Array, "2 2 n"]:
    """Unit tangents at both ends. A point's are along x, which orients a square cap as in SVG."""
    legs, chord = legs_of(controls), controls[3, :2] - controls[0, :2]

    def first_of(legs: Array) -> Array:
        direction = unit(legs[0], unit(legs[1], unit(legs[2], jnp.eye(2)[:, :1])))
        return jnp.where((degree == 1)[None], unit(chord, jnp.eye(2)[:, :1]), direction)

    return jnp.stack([first_of(legs), first_of(legs[::-1])])


def links_of(stroked: StrokeCurves, controls: Controls) -> Links:
    points, index = lax.stop_gradient(controls[:, :2]), iota(len(stroked.degree))
    size = sum(length(leg) for leg in points[1:] - points[:-1])
    noise = _ROUNDINGS * jnp.finfo(points.dtype).eps * length(points[0])
    is_long = (size > noise) & (stroked.degree > 0)
    first, last = index - stroked.before, index + stroked.after
    up_to = lax.cummax(jnp.where(is_long, index, -1))
    from_on = lax.cummin(jnp.where(is_long, index, len(index)), reverse=True)
    before = jnp.where(index > first, jnp.roll(up_to, 1), -1)
    after = jnp.where(index < last, jnp.roll(from_on, -1), len(index))
    within = jnp.stack([before >= first, after <= last])
    around = jnp.stack([take(up_to, last), take(from_on, first)])
    has_neighbor = is_long[None] & (within | stroked.closed[None])
    neighbors = jnp.where(within, jnp.stack([before, after]), around)
    # A contour of zero length is a dot, drawn as its caps.
    is_dot = (stroked.degree > 0) & (index == first) & (around[1] > last)
    return Links(is_long | is_dot, jnp.where(has_neighbor, neighbors, index[None]), has_neighbor)
