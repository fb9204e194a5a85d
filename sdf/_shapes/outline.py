"""The distance to a path in the xy plane, which is below zero where the path is filled.

The path is cut into straight edges. A search with no derivative finds the nearest edge and the
winding number, and the field is then that one edge's. So a gradient costs one edge, however many
there are.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._base.registry import stored_as
from arraygfx._core.vectors import Scalar, Vector
from arraygfx._jax.kernels import clamp, fast_min, fusion_barrier, take
from arraygfx._jax.loops import ZERO, State
from arraygfx._jax.padding import expand_counts
from arraygfx._paths.contours import Contour, curves_of
from arraygfx.sdf._shapes.distances import FARTHEST, SHARP_SKIN, hypot
from arraygfx.sdf._shapes.primitives import centered_box
from arraygfx.sdf._shapes.shape import Boxes, Recipe, Sample, Shape, hull, parameter, static

# Edges form a two-level bounding hierarchy: a run is this many edges of one contour, and a stretch
# is this many runs.
FAN = 8
# Up to this many edges, it is quickest to test them all.
FEW = 24
# A bound on the squared distance is raised by this factor, which is more than it is rounded by.
_ROUNDING = 1.0001
_BINOMIALS = np.array([[math.comb(n, k) for k in range(4)] for n in range(4)])


class _Edge(NamedTuple):
    x: Scalar
    y: Scalar
    end_y: Scalar
    cos: Scalar
    sin: Scalar
    length: Scalar

    def offsets(self, x: Scalar, y: Scalar) -> tuple[Scalar, Scalar]:
        """How far a point is to the left of its line, and past its ends."""
        x, y = x - self.x, y - self.y
        along = self.cos * x + self.sin * y
        return self.cos * y - self.sin * x, along - clamp(along, 0, self.length)


class _EdgeGroup(NamedTuple):
    """Consecutive edges, a run or a stretch: where they start and end, and their box."""

    x: Scalar
    y: Scalar
    end_y: Scalar
    left: Scalar
    bottom: Scalar
    right: Scalar
    top: Scalar


class _Nearest(NamedTuple):
    squared: Scalar  # an upper bound on the nearest edge's squared distance
    edge_and_side: Int[Array, ""]  # 2 * its index, + 1 if the point is to its left
    winding: Int[Array, ""]


@stored_as("sdf.outline")
class Outline(Recipe):
    points: Float[Array, "... points 2"] = parameter(2)
    contours: tuple[Contour, ...] = static()
    rule: str = static()
    segments: int = static()  # for each curve

    def _prepared(self) -> Shape:
        vertices, counts = self._vertices(jnp.asarray(self.points))
        is_loose = counts.sum() <= FEW
        edges, runs, stretches = jnp.vectorize(
            # The barrier makes two edges agree to the last bit on the vertex that they share.
            lambda x: Edges._tables(fusion_barrier(x), counts, 1 if is_loose else FAN**2),
            signature="(n,2)->(e,6),(r,7),(s,7)",
        )(vertices)
        spans = (0, edges.shape[-2], 0, 0) if is_loose else (0, 0, 0, stretches.shape[-2])
        return Edges(edges, runs, stretches, OutlineRows(OutlineRows.mask_for(self.rule), *spans))

    def _vertices(self, points: Any) -> tuple[Float[Any, "... n 2"], np.ndarray]:
        """The vertices, in NumPy or JAX as `points` is; and how many each contour has."""
        controls, weights, counts = _flattened(self.contours, self.segments)
        terms = points[..., controls, :]
        terms = terms * np.broadcast_to(weights[..., None].astype(terms.dtype), terms.shape)
        return sum(terms[..., k, :] for k in range(4)), counts


@functools.lru_cache(maxsize=256)
def _flattened(contours: tuple[Contour, ...], segments: int) -> tuple[np.ndarray, ...]:
    """The four control points of each vertex, and their weights; and each contour's count."""
    curves = curves_of(contours, filled=True)
    pieces = np.where(curves.degrees > 1, segments, 1)
    curve, piece = expand_counts(pieces)
    degree, t, k = curves.degrees[curve, None], (piece / pieces[curve])[:, None], np.arange(4)
    weights = _BINOMIALS[degree, k] * t**k * (1 - t) ** np.maximum(degree - k, 0)
    controls = np.where(k < degree, curves.controls[curve], curves.controls[curve, 3:])
    return controls, weights, np.add.reduceat(pieces, np.flatnonzero(curves.before == 0))


class OutlineRows(NamedTuple):
    """An outline's rows: ungrouped edges, or else stretches. Each is an int or a scalar array."""

    mask: Any  # the bits of a winding number that make a point inside
    first_edge: Any
    edges: Any
    first_stretch: Any
    stretches: Any

    @staticmethod
    def mask_for(rule: str) -> int:
        return -1 if rule == "nonzero" else 1


class Edges(Shape):
    edges: Float[Array, "... edges 6"] = parameter(2)
    runs: Float[Array, "... runs 7"] = parameter(2)
    stretches: Float[Array, "... stretches 7"] = parameter(2)
    part: OutlineRows = static()

    @staticmethod
    def _tables(vertices: Float[Any, "n 2"], counts: np.ndarray, unit: int) -> tuple[Any, ...]:
        """Rows of edges, runs and stretches. Zero-length edges pad each contour to a `unit`."""
        xp = vertices.__array_namespace__()
        contour, index = expand_counts(-(-counts // unit) * unit)
        first, count = (np.cumsum(counts) - counts)[contour], counts[contour]
        start, end = (vertices[first + np.where(i < count, i, 0)] for i in (index, index + 1))
        is_point = (start == end).all(axis=1)
        leg = xp.where(is_point[:, None], xp.asarray([[1, 0]], start.dtype), end - start)
        size = xp.sqrt(leg[:, 0] ** 2 + leg[:, 1] ** 2)
        edges = start, end[:, 1], leg / size[:, None], xp.where(is_point, 0, size)

        def groups(length: int) -> Float[Any, "chains 7"]:
            starts, ends = start.reshape(-1, length, 2), end.reshape(-1, length, 2)
            both = xp.concatenate([starts, ends], axis=1)
            # A group of nothing but padding is moved far away, so that it is never opened.
            away = np.where(index[::length] < count[::length], 0, FARTHEST)[:, None]
            box = both.min(axis=1) + away, both.max(axis=1) + away
            return xp.column_stack([starts[:, 0], ends[:, -1, 1], *box])

        return xp.column_stack(edges), groups(min(unit, FAN)), groups(unit)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        x, y, _ = point
        _, code, winding = self._search(*lax.stop_gradient((x, y)))
        is_inside = winding & self.part.mask != 0
        edge = _Edge(*(take(self.edges.ravel(), 6 * (code >> 1) + i) for i in range(6)))
        across, past = edge.offsets(x, y)
        # Beside an edge the field is a plane's, which has a slope on the surface too. Its sign is
        # from the side that the search saw, so that rounding cannot turn the normal over.
        beside = jnp.where(is_inside == (code & 1 == 1), -across, across)
        to_end = hypot(across, past)
        is_past = (past != 0) & (to_end > SHARP_SKIN * edge.length)
        return Sample(jnp.where(is_past, jnp.where(is_inside, -to_end, to_end), beside))

    def _search(self, x: Scalar, y: Scalar) -> _Nearest:
        """The winding number counts the edges that cross a ray from the point along +x."""
        edges, runs, stretches = lax.stop_gradient((self.edges, self.runs, self.stretches))

        def rise(part: _Edge | _EdgeGroup) -> Int[Array, ""]:
            return (part.end_y > y).astype(jnp.int32) - (part.y > y)

        def edge(i: Array, nearest: _Nearest) -> _Nearest:
            edge = _Edge(*take(edges, i))
            across, past = edge.offsets(x, y)
            # A point on a level edge counts as above it, as it does in `rise`.
            is_left = fusion_barrier(jnp.where(across == 0, edge.cos, across) > 0)
            squared = fusion_barrier(across**2 + past**2)
            return _Nearest(
                fast_min(nearest.squared, squared),
                jnp.where(squared < nearest.squared, 2 * i + is_left, nearest.edge_and_side),
                nearest.winding + jnp.where(is_left == (edge.end_y > edge.y), rise(edge), 0),
            )

        def among(table: Array, start: Array | int, count: int, inner: _Step) -> _Search:
            """Search groups, and apply `inner` to those that may hold the nearest edge."""

            def bound(i: Array, squared: Scalar) -> Scalar:
                group = _EdgeGroup(*take(table, i))
                to_start = _ROUNDING * ((x - group.x) ** 2 + (y - group.y) ** 2) + 1e-30
                return fast_min(squared, to_start)

            def visit(i: Array, nearest: _Nearest) -> _Nearest:
                group = _EdgeGroup(*take(table, i))
                off_x = x - clamp(x, group.left, group.right)
                off_y = y - clamp(y, group.bottom, group.top)
                is_near = fusion_barrier(off_x**2 + off_y**2 <= nearest.squared)
                # From outside its box, a group's ends alone say how it is crossed.
                crossed = jnp.where(~is_near & (x < group.left), rise(group), 0)
                nearest = nearest._replace(winding=nearest.winding + crossed)
                return _if(is_near, lambda nearest: inner(i, nearest), nearest)

            def search(nearest: _Nearest) -> _Nearest:
                nearest = nearest._replace(squared=_each(start, count, bound, nearest.squared))
                return _each(start, count, visit, nearest)

            return search

        def run(i: Array, nearest: _Nearest) -> _Nearest:
            return _each(i * FAN, FAN, edge, nearest)

        def stretch(i: Array, nearest: _Nearest) -> _Nearest:
            return among(runs, i * FAN, FAN, run)(nearest)

        # Not infinity, which is where a finished ray is: that would open every group.
        initial = _Nearest(jnp.full_like(x, FARTHEST**2), jnp.int32(0), jnp.int32(0))
        nearest = _each(self.part.first_edge, self.part.edges, edge, initial)
        return among(stretches, self.part.first_stretch, self.part.stretches, stretch)(nearest)

    def _boxes(self, level: Scalar) -> Boxes:
        low, high = hull(self.stretches[:, 3:].reshape(-1, 2, 2))
        return flat_box(low, high, level)


_Step = Callable[[Array, _Nearest], _Nearest]
_Search = Callable[[_Nearest], _Nearest]


def flat_box(low: Float[Array, "2"], high: Float[Array, "2"], level: Scalar) -> Boxes:
    """The box of a field that does not depend on z."""
    corners = jnp.stack([jnp.append(low, -jnp.inf), jnp.append(high, jnp.inf)])
    return corners[None] + centered_box(level)


def _each(
    start: Array | int, count: int, step: Callable[[Array, State], State], state: State
) -> State:
    if isinstance(count, int) and not count:
        return state
    return lax.fori_loop(ZERO, ZERO + count, lambda i, state: step(start + i, state), state)


def _if(wanted: Bool[Array, ""], change: _Search, nearest: _Nearest) -> _Nearest:
    """Mapped over rays, `cond` would always run `change`. A loop runs only if some ray wants it."""
    done = jnp.zeros_like(wanted)
    return lax.while_loop(lambda s: s[0], lambda s: (done, change(s[1])), (wanted, nearest))[1]
