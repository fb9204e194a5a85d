"""The outline of a stroke, as cubics for the nonzero rule.

A stroke is what a line across the curve sweeps out. Each piece of curve is cut into steps that
turn little, and a step's side is that step plus an arc of the pen. Where the pen is wider than the
curve's radius it sweeps backwards, and that part is turned over, so that no winding is negative
(Levien and Uguray 2024). Every piece gives the same number of cubics; most have no length.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._jax.kernels import clamp, fast_max, fusion_barrier
from arraygfx.raster._geometry.flatten import position, velocity
from arraygfx.raster._geometry.plane import Vectors, cross, dot, length, perpendicular, unit
from arraygfx.raster._geometry.spines import Lanes, Spines, is_even, legs_of
from arraygfx.raster._pictures.picture import CAPS, JOINS

# But for miters, an outline's control points are within this many half widths of its curve's hull.
REACH = 1.7

# Cuts for each of a cubic's two turns. They crowd at its ends, where the curve runs long.
_CUTS = np.arange(1, 7) / 7 + np.array([[-1 / 28], [1 / 28]])
_CUTS = _CUTS**2 * (3 - 2 * _CUTS)
# A cusp is taken as a turn over this much time.
_SHARPEST = 1e-4
# A turn of less than this many radians is none: it neither folds a side, nor needs a join.
_STRAIGHT = 1e-3

# The shapes of a corner. Caps and joins start with the same two.
_FLAT, _ROUND, _SQUARE, _MITER, _INNER, _NONE = range(6)
assert CAPS == ("butt", "round", "square") and JOINS == ("bevel", "round", "miter")


class Pieces(NamedTuple):
    """Parts of curves, each between two times."""

    spines: Spines
    span: Float[Array, "2 n"]
    joins: Bool[Array, "2 n"]  # whether each end joins another piece, or has a cap
    is_line: Bool[Array, " n"]
    cap: Int[Array, " n"]
    join: Int[Array, " n"]
    miter_limit: Lanes


class Edges(NamedTuple):
    cubics: Float[Array, "4 2 edges n"]
    is_curved: Bool[Array, "edges n"]

    def reversed(self) -> "Edges":
        return self._replace(cubics=self.cubics[::-1])


class _Sections(NamedTuple):
    """Lines across the curve."""

    center: Float[Array, "2 sections n"]
    half: Float[Array, "sections n"]
    normal: Float[Array, "2 sections n"]

    def rim(self, side: int) -> Float[Array, "2 sections n"]:
        return fusion_barrier(self.center + side * self.half[None] * self.normal)


def outline(pieces: Pieces, *, curved: bool) -> Edges:
    """Forwards along one side, and backwards along the other. Unless `curved`, all are lines."""
    spines = pieces.spines
    times = fusion_barrier(_cuts(pieces)) if curved else pieces.span
    # The next piece's first section comes last, and is worked out exactly as that piece does it.
    places = fusion_barrier(
        jnp.concatenate([position(spines.controls, times), spines.next_start[:, None]], 1)
    )
    tangents = jnp.concatenate(
        [_tangents(pieces, times, places[2, :-1]), spines.next_tangent[:, None]], 1
    )
    sections = _Sections(places[:2], places[2], fusion_barrier(perpendicular(tangents)))
    rims = {side: sections.rim(side) for side in (1, -1)}
    own = _Sections(*(x[..., :-1, :] for x in sections))
    sides = _sides(pieces, times, own, {side: rim[:, :-1] for side, rim in rims.items()})
    edges = [*sides, *_corners(pieces, sections, rims)]
    return Edges(*(jnp.concatenate(parts, axis=-2) for parts in zip(*edges, strict=True)))


def _cuts(pieces: Pieces) -> Float[Array, "sections n"]:
    """Times between which a piece turns little.

    As a complex number, a cubic's velocity is a quadratic, c (t - z1) (t - z2). So the tangent
    turns as the sum of the angles under which its two roots see t, and each of those is cut up.
    """
    legs, (start, end) = lax.stop_gradient((legs_of(pieces.spines.controls), pieces.span))
    first, middle, last = lax.complex(*legs.swapaxes(0, 1) / (jnp.abs(legs).max((0, 1)) + 1e-30))
    a, b = first - 2 * middle + last, first - middle
    root = jnp.sqrt(middle**2 - first * last)
    q = b + jnp.where((b.conj() * root).real < 0, -root, root)
    # A far root turns nothing, and a near one serves as well to space cuts evenly.
    roots = jnp.stack([q / a, first / q])
    roots = fusion_barrier(jnp.where(jnp.abs(roots) < 1e2, roots, 2j)[:, None])
    x, y = roots.real, fast_max(jnp.abs(roots.imag), _SHARPEST)
    # A root on the real line and past the piece's end turns nothing either.
    y = jnp.where((y == _SHARPEST) & ((x < start + y) | (x > end - y)), 2, y)
    low, high = fusion_barrier([jnp.arctan2(t - x, y) for t in (start, end)])
    cuts = x + y * jnp.tan(low + (high - low) * _CUTS[..., None].astype(x.dtype))
    cuts = jnp.sort(clamp(cuts, start, end).reshape(-1, len(start)), axis=0)
    return jnp.concatenate(
        [pieces.span[:1], jnp.where(pieces.is_line, pieces.span[0], cuts), pieces.span[1:]]
    )


def _tangents(pieces: Pieces, times: Array, half: Array) -> Float[Array, "2 sections n"]:
    first, last = pieces.spines.tangents[:, :, None]
    speed = velocity(legs_of(pieces.spines.controls), times)
    # Turning a section only slides its ends along the sides. Near a cusp that is fast, and is left
    # out of the derivative, where it would magnify the small error of the steps.
    is_inner = np.arange(len(times))[:, None] % (len(times) - 1) > 0
    # So it is at the round end of a dash.
    is_round = (pieces.cap == CAPS.index("round")) & is_even(pieces.spines.controls)
    is_slow = (is_inner | is_round[None]) & (length(speed) < half)
    speed = jnp.where(is_slow[None], lax.stop_gradient(speed), speed)
    at_end = jnp.where(times[None] < 0.5, first, last)
    return jnp.where(
        ((times == 0) | (times == 1) | pieces.is_line)[None], at_end, unit(speed, at_end)
    )


def _handles(a: Vectors, b: Vectors) -> tuple[Vectors, Vectors]:
    """From its ends to the inner control points of the arc between two unit vectors."""
    reach = fusion_barrier(4 / 3 * jnp.tan(jnp.arctan2(cross(a, b), dot(a, b)) / 4))[None]
    return reach * perpendicular(a), -reach * perpendicular(b)


def _lines(start: Vectors, end: Vectors) -> Edges:
    return Edges(jnp.stack([start, start, end, end]), jnp.zeros(start.shape[1:], bool))


def _sides(
    pieces: Pieces, times: Array, sections: _Sections, rims: dict[int, Array]
) -> list[Edges]:
    if len(times) == 2:
        return [_lines(rims[1][:, :1], rims[1][:, 1:]), _lines(rims[-1][:, 1:], rims[-1][:, :1])]
    controls, (center, half, normal) = pieces.spines.controls, sections
    places, a, b = jnp.concatenate([center, half[None]]), normal[:, :-1], normal[:, 1:]
    thirds, steps = velocity(controls[1:] - controls[:-1], times) / 3, jnp.diff(times, axis=0)[None]
    inner = fusion_barrier(
        (places[:, :-1] + steps * thirds[:, :-1], places[:, 1:] - steps * thirds[:, 1:])
    )
    arc = fusion_barrier([end + handle for end, handle in zip((a, b), _handles(a, b), strict=True)])
    folds_on, pivot = fusion_barrier(_folds(sections))
    edges = []
    for side, rim in rims.items():
        handles = (p[:2] + side * p[2:] * n for p, n in zip(inner, arc, strict=True))
        cubics, folds = jnp.stack([rim[:, :-1], *handles, rim[:, 1:]]), (folds_on == side)[None]
        is_curved = jnp.broadcast_to(~pieces.is_line, folds_on.shape)
        # A folded step goes twice by way of its pivot, and once backwards by its own side.
        arrive = jnp.concatenate([rim[:, :1], jnp.where(folds, pivot, rim[:, 1:])], axis=1)
        leave = jnp.concatenate([jnp.where(folds, pivot, rim[:, :-1]), rim[:, -1:]], axis=1)
        own = [
            Edges(jnp.where(folds[None], cubics[::-1], cubics), is_curved),
            *[_lines(arrive, leave)] * 2,
        ]
        edges += own if side > 0 else [x.reversed() for x in own]
    return edges


def _folds(sections: _Sections) -> tuple[Array, Vectors]:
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


def _corners(pieces: Pieces, sections: _Sections, rims: dict[int, Array]) -> list[Edges]:
    """Three corners at once: the end of each side, or a cap in their place; and the start's cap."""
    center, half, normal = sections
    first, last, following = normal[:, 0], normal[:, -2], normal[:, -1]
    starts_joined, ends_joined = pieces.joins
    turn, bend = cross(last, following), perpendicular(following - last)

    def join(side: int) -> tuple[Array, Array]:
        """The join's shape on one side, and the direction in which it points."""
        outwards = unit(side * (last + following) + bend, last)
        fits = pieces.miter_limit * dot(outwards, side * last) >= 1
        outer = jnp.where(
            pieces.join == JOINS.index("miter"), jnp.where(fits, _MITER, _FLAT), pieces.join
        )
        shape = jnp.where((turn > 0) == (side > 0), _INNER, outer)
        return jnp.where(length(bend) > _STRAIGHT, shape, _FLAT), outwards

    def either(joined: Array, capped: Array | int) -> Array:
        return jnp.where(ends_joined, joined, capped)

    (left, to_left), (right, to_right) = join(1), join(-1)
    shapes = (
        either(left, pieces.cap),
        either(right, _NONE),
        jnp.where(starts_joined, _NONE, pieces.cap),
    )
    given = (
        shapes,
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
    shape: Array,
    center: Vectors,
    half: Array,
    start: Vectors,
    end: Vectors,
    a: Vectors,
    middle: Vectors,
    b: Vectors,
) -> list[Edges]:
    """Three edges from `start` to `end`, around the directions `a`, `middle` and `b`."""
    shape, half = shape[None], half[None]
    end = jnp.where(shape == _NONE, start, end)
    ratio = jnp.where(shape == _MITER, 1 / fast_max(dot(middle, a), 1e-9)[None], shape == _ROUND)
    tip, lift = center + half * ratio * middle, jnp.where(shape == _SQUARE, half * middle, 0)
    has_tip = (shape == _ROUND) | (shape == _MITER) | (shape == _INNER)
    near, far = fusion_barrier(jnp.where(has_tip, tip, jnp.stack([start, end]) + lift[None]))
    is_round = shape == _ROUND
    radius = jnp.where(is_round, half, 0)

    def arc(start: Vectors, end: Vectors, *directions: Vectors) -> Edges:
        out, back = _handles(*directions)
        return Edges(
            jnp.stack([start, start + radius * out, end + radius * back, end]), is_round[0]
        )

    return [arc(start, near, a, middle), _lines(near, far), arc(far, end, middle, b)]
