"""Warns when floating point is too coarse for the part of a picture that is in view.

Rounding moves an edge by about epsilon times the largest number that positions it. So this finds
the magnitude of those numbers, in pixels, for each visible edge and texture.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from arraygfx._base.arguments import float_dtype, is_traced
from arraygfx._base.warnings import warn
from arraygfx._core.transform import apply, compose, ignore_float_errors
from arraygfx.raster._geometry.flatten import as_cubics
from arraygfx.raster._geometry.outline import REACH
from arraygfx.raster._lowering.structure import FillCurves, StrokeCurves, Structure, Tables
from arraygfx.raster._pictures.picture import JOINS, Transformed
from arraygfx.raster._viewing.view import View, has_coordinates

# In pixels. A few roundings of this size change a pixel's coverage by about a tenth.
MAX_ROUNDING = 1 / 32
# The error in a huge line's position, as a fraction of its coordinates; and in a huge curve's,
# which gets too few segments and may itself only approximate a circle.
_LINE_ERROR, _CURVE_ERROR = 1e-6, 2e-5
# De Casteljau's first half of a cubic.
_HALF = np.array([[8, 0, 0, 0], [4, 4, 0, 0], [2, 4, 2, 0], [1, 3, 3, 1]]) / 8


def warn_of_rounding(what: str = "picture") -> None:
    warn(
        f"{float_dtype()} cannot hold this {what}: what is in view is placed by numbers so large "
        "that rounding can move it visibly. Subtract a nearby point from the coordinates and the "
        "view while they are float64, cut huge shapes down to the view, or set JAX_ENABLE_X64=1"
    )


@ignore_float_errors
def hidden_magnitude(picture: Any, view: View) -> float:
    """The magnitude, in samples, of coordinates before the view's origin is subtracted."""
    if (origin := view.origin) is None:
        return 0

    def one(node: Any) -> Any:
        if isinstance(node, Transformed) and (rounding := node._rounding) is not None:
            return rounding / np.finfo(float_dtype()).eps
        return np.abs(origin)

    nodes = filter(has_coordinates, jax.tree.leaves(picture, is_leaf=has_coordinates))
    zoom = np.abs(np.diag(view.to_samples))
    return float(np.max(np.reshape(list(map(one, nodes)), (-1, 2)) * zoom, initial=0))


class _Frames(NamedTuple):
    to_samples: Float[np.ndarray, "frames 2 3"]
    gain: Float[np.ndarray, "frames 2 2"]  # the linear part, without its signs
    offset: Float[np.ndarray, "frames 2"]  # the largest translation composed into it, in samples


class _Curves(NamedTuple):
    cubics: Float[np.ndarray, "4 2 n"]  # in samples
    reach: Float[np.ndarray, "2 n"]  # how far from the curve its edges may be

    def boxes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.cubics.min(0) - self.reach, self.cubics.max(0) + self.reach


@ignore_float_errors
def is_coarse(
    structure: Structure,
    tables: Tables,
    view: Any,
    size: tuple[int, int],
    hidden: float,
    samples: int,
) -> bool:
    """Whether rounding would show; False if traced. Lengths are in samples, `samples` a pixel."""
    if is_traced((tables.points, tables.matrices, tables.scalars, view)):
        return False
    limit = MAX_ROUNDING * samples / float(np.finfo(float_dtype()).eps) - hidden
    frames = _frames(structure, tables, np.asarray(view, float))
    check = _Check(structure, tables, frames, np.array(size)[:, None], limit)
    return check.has_coarse_edge() or check.has_coarse_paint()


def _frames(structure: Structure, tables: Tables, view: Any) -> _Frames:
    count = structure.frame.max() + 1  # the rest are padding
    own = np.asarray(tables.matrices[structure.frame_matrix[:count]], float)
    parents: list[Any] = [structure.frame_parent[:count]]
    matrices: Any = own
    while parents[-1].any():
        matrices = compose(matrices[parents[-1]], matrices)
        parents.append(parents[-1][parents[-1]])
    matrices = compose(view, matrices)
    gain = np.abs(matrices[..., :2])
    offset = np.maximum(_times(gain[parents[0]], own[..., 2]), np.abs(view[:, 2]))
    for parent in parents:
        offset = np.maximum(offset, offset[parent])
    return _Frames(matrices, gain, offset)


def _times(gain: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (gain * np.abs(vectors)[..., None, :]).sum(-1)


class _Check(NamedTuple):
    structure: Any
    tables: Any
    frames: _Frames
    size: Int[np.ndarray, "2 1"]
    limit: float  # the maximum safe magnitude

    def has_coarse_edge(self) -> bool:
        """Cheap bounds come first: one for the whole picture, then one for each curve."""
        tables, frames = self.tables, self.frames
        scalar = 0 if tables.scalars is None else tables.scalars.max()
        largest = max(tables.points.max(), -tables.points.min()) + scalar
        gain, offset = frames.gain.sum(-1).max(-1), frames.offset.max(-1)
        if not (gain * largest + offset > self.limit).any():
            return False
        sizes = np.maximum(*np.abs(tables.points).T)
        for curves in self._tables():
            frame = self.structure.frame[curves.layer]
            own = sizes[curves.controls.T].max(0) + self._half_widths(curves)
            is_large = gain[frame] * own + offset[frame] > self.limit
            if is_large.any() and self._has_coarse_edge(curves, is_large):
                return True
        return False

    def _has_coarse_edge(self, curves: Any, is_large: Bool[np.ndarray, " n"]) -> bool:
        if isinstance(curves, StrokeCurves):  # a dash's position depends on its whole contour
            contour = np.cumsum(curves.before == 0)
            is_large = np.isin(contour, contour[is_large])
        curves = _rows(curves, is_large)
        frame, (cubics, reach) = self.structure.frame[curves.layer], self._placed(curves)
        points = np.abs(self.tables.points[curves.controls.T]) + self._half_widths(curves)[:, None]
        magnitudes = (_times(self.frames.gain[frame], points) + self.frames.offset[frame]).mT
        # An edge that slides along itself changes nothing.
        extent = np.ptp(cubics, axis=0)
        across = (magnitudes.max(0) * extent[::-1]).sum(0) / np.hypot(*extent)
        is_coarse = across > self.limit
        if isinstance(curves, StrokeCurves):
            if dashed := self.structure.dashed:
                is_coarse |= dashed.dash_lengths[curves.layer] > 0
            for end in (0, 3):  # caps and joins
                own = magnitudes[end].max(0) > self.limit
                if self._meets(*_Curves(cubics[end, None], reach).boxes())[own].any():
                    return True
        stray = np.where(curves.degree > 1, _CURVE_ERROR, _LINE_ERROR)
        reach = reach + stray * magnitudes.max((0, 1))
        return self._passes(_Curves(cubics[..., is_coarse], reach[:, is_coarse]))

    def has_coarse_paint(self) -> bool:
        """A texture is sampled at the view's position in the texture's own units."""
        if not (textured := self.structure.textured):
            return False
        layers = np.flatnonzero(textured.palette)
        frame = self.structure.frame[layers]
        own = self.tables.matrices[textured.paint_matrix[layers]]
        magnitudes = _times(self.frames.gain[frame], own[..., 2]) + self.frames.offset[frame]
        limit = np.full(len(layers), self.limit)
        if not (magnitudes.max(-1) > limit).any():
            return False
        # A texture that is smooth over n pixels, like a wide blur, may move n times as far.
        linear = self.frames.to_samples[frame, :, :2] @ own[..., :2]
        zoom = np.abs(np.linalg.det(linear)) / np.abs(linear).sum((1, 2))  # <= minimum stretch
        for number, palette in enumerate(self.tables.palettes, 1):
            chosen = textured.palette[layers] == number
            soft = palette.softness(textured.palette_row[layers[chosen]]) * zoom[chosen]
            limit[chosen] = np.where(soft > 1, soft * limit[chosen], limit[chosen])
        if not len(layers := layers[magnitudes.max(-1) > limit]):
            return False
        low, high = (np.full((len(textured.palette), 2), far) for far in (np.inf, -np.inf))
        for curves in self._tables():
            curves = _rows(curves, np.isin(curves.layer, layers))
            first, last = self._placed(curves).boxes()
            np.minimum.at(low, curves.layer, first.T)
            np.maximum.at(high, curves.layer, last.T)
        return bool(self._meets(low.T, high.T).any())

    def _tables(self) -> Iterator[Any]:
        for curves in (self.structure.filled, self.structure.stroked):
            if curves:
                yield _rows(curves, np.s_[: np.count_nonzero(curves.degree)])

    def _half_widths(self, curves: FillCurves | StrokeCurves) -> Float[np.ndarray, " n"]:
        if isinstance(curves, FillCurves):
            return np.zeros(len(curves.layer))
        return self.tables.scalars[curves.widths.T].max(0, initial=0) / 2

    def _placed(self, curves: Any) -> _Curves:
        frame, half = self.structure.frame[curves.layer], self._half_widths(curves)
        if isinstance(curves, StrokeCurves):
            _, join, limit = (column[curves.layer] for column in self.structure.styles)
            miter = np.where(join == JOINS.index("miter"), self.tables.scalars[limit], 0)
            half = half * np.maximum(miter, REACH)
        to_samples: Any = self.frames.to_samples[frame, None]
        points = apply(to_samples, self.tables.points[curves.controls])
        cubics: Any = as_cubics(points, curves.degree)
        return _Curves(cubics, self.frames.gain[frame].sum(-1).T * half)

    def _meets(self, low: np.ndarray, high: np.ndarray) -> Bool[np.ndarray, " n"]:
        return ((low < self.size) & (high > 0) & np.isfinite(high - low)).all(0)

    def _passes(self, curves: _Curves) -> bool:
        """Whether any curve nears the view. Those whose boxes meet it are halved until small."""
        while (meets := self._meets(*curves.boxes())).any():
            cubics, reach = (x[..., meets] for x in curves)
            if (np.ptp(cubics, axis=0) <= self.size / 4 + reach).all(0).any():
                return True
            halves = [np.tensordot(_HALF, x, 1) for x in (cubics, cubics[::-1])]
            curves = _Curves(np.concatenate(halves, -1), np.tile(reach, 2))
        return False


def _rows(table: Any, chosen: Any) -> Any:
    return type(table)(*(column[chosen] for column in table))
