"""Linear, radial and conic gradients. Each maps a point to a position t on a ramp of stops.

The palette and the sampler share `_position`, `apply_spread` and `_ramp`. They differ only in that
the palette reads its spread and stops from a table.
"""

import abc
import math
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._base.arguments import (
    Numbers,
    broadcast_batches,
    choice,
    is_traced,
    leaf,
    namespace,
    vector,
)
from arraygfx._base.registry import stored_as
from arraygfx._core.color import Color, rgba, saturate
from arraygfx._jax.kernels import fast_max, fusion_barrier, take
from arraygfx._jax.padding import capacity, pack_rows
from arraygfx._textures.palettes import Coordinate, Palette, Shades
from arraygfx._textures.samplers import Normal, Point, PointSampler, Rgba, SamplerOptions
from arraygfx._textures.texture import Corners, Sampled, Texture, square

SPREADS = ("pad", "repeat", "reflect")

# Stops and gradients are padded to at least this many, so that most share compiled code.
_MIN_STOPS, _MIN_ROWS = 8, 1 << 10
# The t of a zero-length gradient, which shows its last colour. Exactly 1 would repeat as 0.
_END = 1 - 2**-23

# Each point's t, and whether the gradient covers that point at all.
Position = tuple[Coordinate, Bool[Array, " points"] | bool]


class Gradient(Sampled):
    colors: Float[Array, "... stops 4"]
    offsets: Float[Array, "... stops"] | None
    spread: str = eqx.field(static=True)

    @abc.abstractmethod
    def _geometry(self) -> dict[str, Any]:
        """The parameters that `_position` takes, each with a last axis of components."""

    @staticmethod
    @abc.abstractmethod
    def _position(x: Coordinate, y: Coordinate, *geometry: Array) -> Position: ...

    @staticmethod
    def _span(*geometry: np.ndarray) -> np.ndarray:
        """The shortest distance from t = 0 to t = 1."""
        return np.zeros_like(geometry[0])

    @property
    def _batch_shape(self) -> tuple[int, ...]:
        leading = {name: array.shape[:-1] for name, array in self._geometry().items()}
        offsets = () if self.offsets is None else self.offsets.shape[:-1]
        return broadcast_batches(**leading, colors=self.colors.shape[:-2], offsets=offsets)

    @property
    def _padded_stops(self) -> int:
        return max(_MIN_STOPS, 1 << (self.colors.shape[-2] - 1).bit_length())

    @property
    def _kind(self) -> Hashable:
        return type(self), self._padded_stops

    def _rows(self) -> tuple[Any, Any]:
        """The geometry, and each stop's offset and colour, padded with the last stop."""
        xp, batch_shape, count = namespace(self), self._batch_shape, self.colors.shape[-2]

        def broadcast(array: Any, rank: int) -> Any:
            return xp.broadcast_to(xp.asarray(array), batch_shape + array.shape[-rank:])

        offsets = stop_offsets(self.colors, self.offsets)
        stops = xp.concatenate([broadcast(offsets, 1)[..., None], broadcast(self.colors, 2)], -1)
        geometry = xp.concatenate([broadcast(x, 1) for x in self._geometry().values()], -1)
        return geometry, stops[..., np.minimum(np.arange(self._padded_stops), count - 1), :]

    @classmethod
    def _palette(cls, textures: Sequence[Self]) -> Palette:
        geometry, stops = zip(*(texture._rows() for texture in textures), strict=True)
        counts = [math.prod(texture._batch_shape) for texture in textures]
        spreads = np.repeat([SPREADS.index(texture.spread) for texture in textures], counts)
        rows = capacity(len(spreads), _MIN_ROWS)
        return _GradientPalette(
            cls,
            np.pad(spreads, (0, rows - len(spreads))).astype(np.int32),
            pack_rows(geometry, geometry[0].shape[-1], length=rows),
            pack_rows(stops, *stops[0].shape[-2:], length=rows),
        )

    def _sampler(self, options: SamplerOptions) -> PointSampler:
        geometry, stops = map(jnp.asarray, self._rows())
        return _GradientSampler(type(self), self.spread, geometry, stops[: len(self.colors)])


def stop_offsets(colors: Array, offsets: Array | None) -> Float[Any, "... stops"]:
    return np.linspace(0, 1, colors.shape[-2]) if offsets is None else offsets


class _GradientPalette(Palette):
    is_table: ClassVar[bool] = True
    kind: type[Gradient] = eqx.field(static=True)
    spreads: Int[Any, " rows"]  # indices into `SPREADS`
    geometry: Float[Array, "rows numbers"]
    stops: Float[Array, "rows stops 5"]

    def softness(self, rows: np.ndarray) -> np.ndarray:
        if is_traced(self):
            return np.full(len(rows), np.inf)  # unknown, so give no precision warning
        steps = np.abs(np.diff(np.asarray(self.stops)[rows], axis=1))
        gaps = np.where(steps[..., 1:].any(-1), steps[..., 0], 1).min(-1)
        has_seam = np.asarray(self.spreads)[rows] == SPREADS.index("repeat")
        return np.where(has_seam, 0, gaps * self.kind._span(*np.asarray(self.geometry)[rows].T))

    def shade(self, row: Array, x: Coordinate, y: Coordinate, pixel: Array) -> Shades:
        t, exists = self.kind._position(x, y, *take(self.geometry, row))
        spread = take(self.spreads, row)
        t = lax.select_n(spread, *(apply_spread(t, name) for name in SPREADS))
        # The channels are kept as separate arrays, which vectorize where a stacked one does not.
        channels = fusion_barrier(_ramp(saturate(take(self.stops, row)), fusion_barrier(t)))
        return _premultiplied(channels, fusion_barrier(jnp.asarray(exists)))


class _GradientSampler(PointSampler):
    kind: type[Gradient] = eqx.field(static=True)
    spread: str = eqx.field(static=True)
    geometry: Float[Array, " numbers"]
    stops: Float[Array, "stops 5"]

    def shade(self, point: Point, normal: Normal) -> Rgba:
        position = self.kind._position(point[0], point[1], *self.geometry)
        return ramp_shades(self.stops, self.spread, *position)


def ramp_shades(
    stops: Float[Array, "stops 5"], spread: str, t: Float[Array, "*points"], exists: Any = True
) -> Float[Array, "4 *points"]:
    """The premultiplied colours at `t`. Each stop is an offset and a straight RGBA colour."""
    return _premultiplied(_ramp(stops, fusion_barrier(apply_spread(t, spread))), exists)


def _premultiplied(channels: list[Array], exists: Any) -> Float[Array, "4 *points"]:
    *color, alpha = channels
    alpha = jnp.where(exists, alpha, 0)
    return jnp.stack([*(channel * alpha for channel in color), alpha])


def apply_spread(t: Float[Array, "*points"], spread: str) -> Float[Array, "*points"]:
    if spread == "repeat":
        return t - jnp.floor(t)
    return jnp.abs(t - 2 * jnp.round(t / 2)) if spread == "reflect" else t


def _ramp(stops: Float[Array, "stops 5"], t: Coordinate) -> list[Coordinate]:
    """The first stop's colour, plus the part of each step to the next that `t` has passed."""

    def add_step(state: Any, pair: tuple[Array, Array]) -> tuple[Any, None]:
        (start, color), (before, after) = state, pair
        end = fast_max(after[0], start)  # as in SVG, a stop is never before an earlier one
        share = (t - start) * (1 / jnp.where(end > start, end - start, 1))
        share = jnp.where(t >= end, 1, jnp.where(t < start, 0, share))
        steps = after[1:] - before[1:]
        return (end, [c + share * step for c, step in zip(color, steps, strict=True)]), None

    first = stops[0, 0], [jnp.full_like(t, channel) for channel in stops[0, 1:]]
    return lax.scan(add_step, first, (stops[:-1], stops[1:]), unroll=_MIN_STOPS)[0][1]


def _safe_divide(a: Array, b: Array, otherwise: Any) -> Array:
    return jnp.where(b == 0, otherwise, a / jnp.where(b == 0, 1, b))


def _with_last_axis(**arrays: Any) -> dict[str, Any]:
    return {name: namespace(x).asarray(x)[..., None] for name, x in arrays.items()}


@stored_as("texture.linear")
class Linear(Gradient):
    start: Float[Array, "... 2"]
    end: Float[Array, "... 2"]

    def _geometry(self) -> dict[str, Any]:
        return {"start": self.start, "end": self.end}

    def _preview_corners(self) -> Corners:
        start, end = np.asarray(self.start), np.asarray(self.end)
        return square((start + end) / 2, np.abs(end - start).max(axis=-1) / 2)

    @staticmethod
    def _position(x: Coordinate, y: Coordinate, *geometry: Array) -> Position:
        x0, y0, x1, y1 = geometry
        dx, dy = x1 - x0, y1 - y0
        return _safe_divide((x - x0) * dx + (y - y0) * dy, dx**2 + dy**2, _END), True

    @staticmethod
    def _span(*geometry: np.ndarray) -> np.ndarray:
        x0, y0, x1, y1 = geometry
        return np.hypot(x1 - x0, y1 - y0)


@stored_as("texture.radial")
class Radial(Gradient):
    center: Float[Array, "... 2"]
    radius: Float[Array, "..."]
    focus: Float[Array, "... 2"] | None
    focus_radius: Float[Array, "..."] | None

    def _geometry(self) -> dict[str, Any]:
        inner = np.zeros(()) if self.focus_radius is None else self.focus_radius
        focus = self.center if self.focus is None else self.focus
        radii = _with_last_axis(radius=self.radius, focus_radius=inner)
        return {"center": self.center, "focus": focus, **radii}

    def _preview_corners(self) -> Corners:
        return square(self.center, self.radius)

    @staticmethod
    def _position(x: Coordinate, y: Coordinate, *geometry: Array) -> Position:
        """The largest t whose circle, interpolated from focus to rim, passes through the point."""
        x1, y1, x0, y0, r1, r0 = geometry
        x, y, dx, dy, dr = x - x0, y - y0, x1 - x0, y1 - y0, r1 - r0
        # The roots of a t² - 2 b t + c, in the form that is stable as a goes to zero.
        a, b, c = dx**2 + dy**2 - dr**2, x * dx + y * dy + r0 * dr, x**2 + y**2 - r0**2
        discriminant = b**2 - a * c
        root = jnp.where(
            discriminant > 0, jnp.sqrt(jnp.where(discriminant > 0, discriminant, 1)), 0
        )
        q = b + jnp.where(b < 0, -root, root)
        first, second = _safe_divide(q, a, 0), _safe_divide(c, q, 0)
        has_first = (a != 0) & (r0 + first * dr >= 0)
        has_second = (q != 0) & (r0 + second * dr >= 0)
        t = jnp.where(has_first & ~(has_second & (second > first)), first, second)
        return t, (discriminant >= 0) & (has_first | has_second)

    @staticmethod
    def _span(*geometry: np.ndarray) -> np.ndarray:
        x1, y1, x0, y0, r1, r0 = geometry
        return np.maximum(np.abs(r1 - r0) - np.hypot(x1 - x0, y1 - y0), 0)


@stored_as("texture.conic")
class Conic(Gradient):
    center: Float[Array, "... 2"]
    angle: Float[Array, "..."]
    sweep: Float[Array, "..."]

    def _geometry(self) -> dict[str, Any]:
        return {"center": self.center, **_with_last_axis(angle=self.angle, sweep=self.sweep)}

    def _preview_corners(self) -> Corners:
        return square(self.center, max(1, np.abs(np.asarray(self.center)).max()))

    @staticmethod
    def _position(x: Coordinate, y: Coordinate, *geometry: Array) -> Position:
        x0, y0, angle, sweep = geometry
        x, y = x - x0, y - y0
        turned = jnp.arctan2(y, jnp.where((x == 0) & (y == 0), 1, x)) - angle
        return _safe_divide(turned - math.tau * jnp.floor(turned / math.tau), sweep, _END), True


def checked_stops(colors: Color, offsets: Numbers, spread: str) -> tuple[Array, Array | None, str]:
    colors = rgba(colors, "colors")
    if colors.ndim < 2 or not colors.shape[-2]:
        raise ValueError(f"colors must be a list of one colour or more, got shape {colors.shape}")
    offsets = None if offsets is None else leaf(offsets, "offsets")
    if offsets is not None and offsets.shape[-1:] != colors.shape[-2:-1]:
        raise ValueError(
            f"offsets must have a last axis of {colors.shape[-2]}, one for each of colors, "
            f"got shape {offsets.shape}"
        )
    return colors, offsets, choice(spread, "spread", SPREADS)


def _gradient(kind: Any, colors: Color, offsets: Numbers, spread: str, *geometry: Any) -> Texture:
    gradient = kind(*checked_stops(colors, offsets, spread), *geometry)
    _ = gradient._batch_shape  # raises if the leading axes do not broadcast
    return gradient


def linear_gradient(
    start: Numbers, end: Numbers, colors: Color, *, offsets: Numbers = None, spread: str = "pad"
) -> Texture:
    """A gradient through `colors`, from the point `start` to the point `end`.

    Args:
        colors: `[..., stops, 3 or 4]`, or CSS strings. They mix as straight sRGB, as in SVG.
        offsets: where each one is, from 0 to 1. By default they are evenly spaced.
        spread: what lies past the ends: `"pad"`, `"repeat"` or `"reflect"`.
    """
    ends = vector(start, "start", 2), vector(end, "end", 2)
    return _gradient(Linear, colors, offsets, spread, *ends)


def radial_gradient(
    center: Numbers,
    radius: Numbers,
    colors: Color,
    *,
    focus: Numbers = None,
    focus_radius: Numbers = None,
    offsets: Numbers = None,
    spread: str = "pad",
) -> Texture:
    """A gradient through `colors`, from the circle at `focus` out to the one at `center`.

    By default the first is the point `center`. If it is not inside the second, the two make a
    cone, and what is outside that is clear. The other options are as for `linear_gradient`.
    """
    outer = vector(center, "center", 2), leaf(radius, "radius")
    focus = None if focus is None else vector(focus, "focus", 2)
    focus_radius = None if focus_radius is None else leaf(focus_radius, "focus_radius")
    return _gradient(Radial, colors, offsets, spread, *outer, focus, focus_radius)


def conic_gradient(
    center: Numbers,
    colors: Color,
    *,
    angle: Numbers = 0,
    sweep: Numbers = math.tau,
    offsets: Numbers = None,
    spread: str = "pad",
) -> Texture:
    """A gradient around `center`, from `angle` through `sweep` radians, from x towards y.

    The other options are as for `linear_gradient`.
    """
    geometry = vector(center, "center", 2), leaf(angle, "angle"), leaf(sweep, "sweep")
    return _gradient(Conic, colors, offsets, spread, *geometry)
