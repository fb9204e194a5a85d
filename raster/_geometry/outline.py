"""The outline of a stroke, as cubics to fill with the nonzero rule.

A stroke is the area swept by a line across the curve (a section). Each piece of curve is cut into
steps that turn little, and a step's side is the step plus an arc at the half width. Where the half
width exceeds the radius of curvature, the section sweeps backwards. That fold is reversed, so that
no winding is negative (Levien and Uguray 2024). Every piece gives the same number of cubics, most
of zero length.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._jax.kernels import clamp, fast_max, fusion_barrier
from arraygfx.raster._geometry.flatten import position, velocity
from arraygfx.raster._geometry.plane import Vec2, cross, dot, length, perpendicular, unit
from arraygfx.raster._geometry.spines import PerCurve, Spines, has_constant_width, legs_of
from arraygfx.raster._pictures.picture import CAPS, JOINS

# Apart from miters, an outline's control points are within this many half widths of the hull.
REACH = 1.7

# Cuts for each of a cubic's two turns, denser at a turn's ends, where the curve runs long.
_CUTS = np.arange(1, 7) / 7 + np.array([[-1 / 28], [1 / 28]])
_CUTS = _CUTS**2 * (3 - 2 * _CUTS)
# A cusp is treated as a turn over this interval of t.
_SHARPEST = 1e-4
# A turn of less than this many radians is straight: it neither folds a side nor needs a join.
_STRAIGHT = 1e-3

# The shapes of a corner. Caps and joins start with the same two.
_FLAT, _ROUND, _SQUARE, _MITER, _INNER, _NONE = range(6)
assert CAPS == ("butt", "round", "square") and JOINS == ("bevel", "round", "miter")


class Pieces(NamedTuple):
    """Parts of curves, each between two values of t: a whole curve, or one dash."""

    spines: Spines
    span: Float[Array, "2 n"]
    joins: Bool[Array, "2 n"]  # whether each end joins another piece, or has a cap
    is_line: Bool[Array, " n"]
    cap: Int[Array, " n"]
    join: Int[Array, " n"]
    miter_limit: PerCurve


class OutlineEdges(NamedTuple):
    cubics: Float[Array, "4 2 edges n"]
    is_curved: Bool[Array, "edges n"]

    def reversed(self) -> "OutlineEdges":
        return self._replace(cubics=self.cubics[::-1])


class _Sections(NamedTuple):
    """Lines across the curve."""

    center: Float[Array, "2 sections n"]
    half: Float[Array, "sections n"]
    normal: Float[Array, "2 sections n"]

    def rim(self, side: int) -> Float[Array, "2 sections n"]:
        """Their ends on one side, 1 or -1."""
        return fusion_barrier(self.center + side * self.half[None] * self.normal)


def outline(pieces: Pieces, *, curved: bool) -> OutlineEdges:
    """Forwards along one side, and backwards along the other. Unless `curved`, all are lines."""
    spines = pieces.spines
    times = fusion_barrier(_cuts(pieces)) if curved else pieces.span
    # The last section is the next piece's first, computed exactly as that piece computes it.
    points = jnp.concatenate([position(spines.controls, times), spines.next_start[:, None]], 1)
    points = fusion_barrier(points)
    tangents = _tangents(pieces, times, points[2, :-1])
    tangents = jnp.concatenate([tangents, spines.next_tangent[:, None]], 1)
    sections = _Sections(points[:2], points[2], fusion_barrier(perpendicular(tangents)))
    rims = {side: sections.rim(side) for side in (1, -1)}
    own = _Sections(*(x[..., :-1, :] for x in sections))
    sides = _sides(pieces, times, own, {side: rim[:, :-1] for side, rim in rims.items()})
    edges = [*sides, *_corners(pieces, sections, rims)]
    return OutlineEdges(*(jnp.concatenate(parts, axis=-2) for parts in zip(*edges, strict=True)))


def _cuts(pieces: Pieces) -> Float[Array, "sections n"]:
    """Times between which a piece turns little.

    As a complex number, a cubic's velocity is a quadratic, c (t - z1) (t - z2). So the tangent
    turns by the sum of the arguments of t - z1 and t - z2, and each of those is subdivided.
    """
    legs, (start, end) = lax.stop_gradient((legs_of(pieces.spines.controls), pieces.span))
    first, middle, last = lax.complex(*legs.swapaxes(0, 1) / (jnp.abs(legs).max((0, 1)) + 1e-30))
    a, b = first - 2 * middle + last, first - middle
    root = jnp.sqrt(middle**2 - first * last)
    q = b + jnp.where((b.conj() * root).real < 0, -root, root)
    # A distant root causes no turn, so it is replaced by one that spaces the cuts evenly.
    roots = jnp.stack([q / a, first / q])
    roots = fusion_barrier(jnp.where(jnp.abs(roots) < 1e2, roots, 2j)[:, None])
    x, y = roots.real, fast_max(jnp.abs(roots.imag), _SHARPEST)
    # Nor does a real root outside the piece cause a turn.
    y = jnp.where((y == _SHARPEST) & ((x < start + y) | (x > end - y)), 2, y)
    low, high = fusion_barrier([jnp.arctan2(t - x, y) for t in (start, end)])
    cuts = x + y * jnp.tan(low + (high - low) * _CUTS[..., None].astype(x.dtype))
    cuts = jnp.sort(clamp(cuts, start, end).reshape(-1, len(start)), axis=0)
    span = pieces.span
    return jnp.concatenate([span[:1], jnp.where(pieces.is_line, span[0], cuts), span[1:]])


def _tangents(pieces: Pieces, times: Array, half: Array) -> Float[Array, "2 sections n"]:
    first, last = pieces.spines.tangents[:, :, None]
    speed = velocity(legs_of(pieces.spines.controls), times)
    # Turning a section only slides its ends along the sides. Near a cusp it turns fast, which would
    # magnify the steps' small error in the derivative, so the gradient is stopped there.
    is_inner = np.arange(len(times))[:, None] % (len(times) - 1) > 0
    # The same holds at the round end of a dash.
    is_round = (pieces.cap == CAPS.index("round")) & has_constant_width(pieces.spines.controls)
    is_slow = (is_inner | is_round[None]) & (length(speed) < half)
    speed = jnp.where(is_slow[None], lax.stop_gradient(speed), speed)
    at_end = jnp.where(times[None] < 0.5, first, last)
    is_at_end = (times == 0) | (times == 1) | pieces.is_line
    return jnp.where(is_at_end[None], at_end, unit(speed, at_end))


def _handles(a: Vec2, b: Vec2) -> tuple[Vec2, Vec2]:
    """The Bezier handles of the arc between two unit vectors, each from its own end."""
    reach = fusion_barrier(4 / 3 * jnp.tan(jnp.arctan2(cross(a, b), dot(a, b)) / 4))[None]
    return reach * perpendicular(a), -reach * perpendicular(b)


def _lines(start: Vec2, end: Vec2) -> OutlineEdges:
    return OutlineEdges(jnp.stack([start, start, end, end]), jnp.zeros(start.shape[1:], bool))


def _sides(
    pieces: Pieces, times: Array, sections: _Sections, rims: dict[int, Array]
) -> list[OutlineEdges]:
    if len(times) == 2:
        return [_lines(rims[1][:, :1], rims[1][:, 1:]), _lines(rims[-1][:, 1:], rims[-1][:, :1])]
    controls, (center, half, normal) = pieces.spines.controls, sections
    points, a, b = jnp.concatenate([center, half[None]]), normal[:, :-1], normal[:, 1:]
    thirds, steps = velocity(controls[1:] - controls[:-1], times) / 3, jnp.diff(times, axis=0)[None]
    inner = points[:, :-1] + steps * thirds[:, :-1], points[:, 1:] - steps * thirds[:, 1:]
    inner = fusion_barrier(inner)
    arc = fusion_barrier([end + handle for end, handle in zip((a, b), _handles(a, b), strict=True)])
    folds_on, pivot = fusion_barrier(_folds(sections))
    edges = []
    for side, rim in rims.items():
        handles = (p[:2] + side * p[2:] * n for p, n in zip(inner, arc, strict=True))
        cubics, folds = jnp.stack([rim[:, :-1], *handles, rim[:, 1:]]), (folds_on == side)[None]
        is_curved = jnp.broadcast_to(~pieces.is_line, folds_on.shape)
        # A folded step is traced twice through its pivot, and once backwards along its own side.
        arrive = jnp.concatenate([rim[:, :1], jnp.where(folds, pivot, rim[:, 1:])], axis=1)
        leave = jnp.concatenate([jnp.where(folds, pivot, rim[:, :-1]), rim[:, -1:]], axis=1)
        curve = OutlineEdges(jnp.where(folds[None], cubics[::-1], cubics), is_curved)
        own = [curve, *[_lines(arrive, leave)] * 2]
        edges += own if side > 0 else [x.reversed() for x in own]
    return edges


def _folds(sections: _Sections) -> tuple[Array, Vec2]:
    """For each step, the side on which its two sections cross, or 0; and where they do."""
    center, half, normal = lax.stop_gradient(sections)
    a, b, step = normal[:, :-1], normal[:, 1:], jnp.diff(center, axis=1)
    turn = cross(a, b)
    is_bent, is_cusp = jnp.abs(turn) > _STRAIGHT, (dot(a, b) < 0) & (jnp.abs(turn) < 0.5)
    rate = jnp.where(is_bent & ~is_cusp, 1 / jnp.where(is_bent, turn, 1), 0)
    along_a, along_b = cross(step, b) * rate, cross(step, a) * rate
    crosses = (is_bent | is_cusp) & (jnp.abs(along_a) < half[:-1]) & (jnp.abs(along_b) < half[1:])
    pivot = sections.center[:, :-1] + along_a[None] * sections.normal[:, :-1]
    return jnp.where(crosses, jnp.where(jnp.arctan2(turn, dot(a, b)) > 0, 1, -1), 0), pivot


def _corners(pieces: Pieces, sections: _Sections, rims: dict[int, Array]) -> list[OutlineEdges]:
    """Three corners at once: the end's join on each side (or its cap), and the start's cap."""
    center, half, normal = sections
    first, last, following = normal[:, 0], normal[:, -2], normal[:, -1]
    (starts_joined, ends_joined), cap = pieces.joins, pieces.cap
    turn, bend = cross(last, following), perpendicular(following - last)

    def join(side: int) -> tuple[Array, Array]:
        """The join's shape on one side, and the direction in which it points."""
        outwards = unit(side * (last + following) + bend, last)
        fits = pieces.miter_limit * dot(outwards, side * last) >= 1
        is_miter = pieces.join == JOINS.index("miter")
        outer = jnp.where(is_miter, jnp.where(fits, _MITER, _FLAT), pieces.join)
        shape = jnp.where((turn > 0) == (side > 0), _INNER, outer)
        return jnp.where(length(bend) > _STRAIGHT, shape, _FLAT), outwards

    def either(joined: Array, capped: Array | int) -> Array:
        return jnp.where(ends_joined, joined, capped)

    (left, to_left), (right, to_right) = join(1), join(-1)
    given = (  # the arguments of `_corner`, each for the three corners
        (either(left, cap), either(right, _NONE), jnp.where(starts_joined, _NONE, cap)),
        (center[:, -2], center[:, -2], center[:, 0]),
        (half[-2], half[-2], half[0]),
        (rims[1][:, -2], rims[-1][:, -1], rims[-1][:, 0]),
        (either(rims[1][:, -1], rims[-1][:, -2]), rims[-1][:, -2], rims[1][:, 0]),
        (last, -following, -first),
        (either(to_left, -perpendicular(last)), to_right, perpendicular(first)),
        (either(following, -last), -last, first),
    )
    return _corner(*fusion_barrier([jnp.stack(three, axis=-2) for three in given]))


def _corner(
    shape: Array, center: Vec2, half: Array, start: Vec2, end: Vec2, a: Vec2, middle: Vec2, b: Vec2
) -> list[OutlineEdges]:
    """Three edges from `start` to `end`, around the directions `a`, `middle` and `b`."""
    shape, half = shape[None], half[None]
    end = jnp.where(shape == _NONE, start, end)
    ratio = jnp.where(shape == _MITER, 1 / fast_max(dot(middle, a), 1e-9)[None], shape == _ROUND)
    tip, lift = center + half * ratio * middle, jnp.where(shape == _SQUARE, half * middle, 0)
    has_tip = (shape == _ROUND) | (shape == _MITER) | (shape == _INNER)
    near, far = fusion_barrier(jnp.where(has_tip, tip, jnp.stack([start, end]) + lift[None]))
    is_round = shape == _ROUND
    radius = jnp.where(is_round, half, 0)

    def arc(start: Vec2, end: Vec2, *directions: Vec2) -> OutlineEdges:
        out, back = _handles(*directions)
        cubics = jnp.stack([start, start + radius * out, end + radius * back, end])
        return OutlineEdges(cubics, is_round[0])

    return [arc(start, near, a, middle), _lines(near, far), arc(far, end, middle, b)]
