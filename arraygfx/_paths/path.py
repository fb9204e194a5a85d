"""Paths: control points joined by lines and Beziers."""

from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import (
    Numbers,
    broadcast_batches,
    choice,
    coordinates,
    count,
    is_traced,
    leaf,
    namespace,
    positive,
)
from arraygfx._base.registry import stored_as
from arraygfx._core.displayed import Displayed
from arraygfx._core.transform import Movable, Transform, apply
from arraygfx._paths import arc_length, booleans, distance, editing, measures
from arraygfx._paths.contours import Contour, Contours, point_count, point_ranges
from arraygfx._paths.simplify import simplified

RULES = ("nonzero", "evenodd")


@stored_as("path")
class Path(Displayed, eqx.Module, Movable["Path"]):
    """Contours of lines and Beziers. The control points are its only leaf.

    Leading axes of `points` are many paths of one topology. Each has its own measurements, and
    those axes broadcast with the leading axes of a method's argument.

    `a | b`, `a & b`, `a - b` and `a ^ b` are the union, intersection, difference and symmetric
    difference of two paths' nonzero fills. They need skia-pathops, and do not work under `jit`.
    """

    points: Float[Array, "*paths points 2"]
    _contours: Contours = eqx.field(static=True, repr=False)

    def __check_init__(self) -> None:
        contours: Any = self._contours
        if type(contours) is not tuple or not set(map(type, contours)) <= {Contour}:
            raise TypeError(
                f"a Path's contours must be those of another path, got {contours!r:.80}: make one "
                "with raster.bezier, polygon or path, and join several with compound"
            )
        shape, needed = getattr(self.points, "shape", None), point_count(contours)
        if shape is None:
            got = type(self.points).__name__
            raise TypeError(f"points must be an array, got {got}")
        if shape[-2:] != (needed, 2):
            raise ValueError(
                f"points must have shape [..., {needed}, 2] for these contours, got {shape}"
            )

    def _moved(self, transform: Transform) -> "Path":
        broadcast_batches(path=self.points.shape[:-2], transform=transform.batch_shape)
        xp = namespace(self, transform)
        points = apply(xp.asarray(transform.matrix())[..., None, :, :], xp.asarray(self.points))
        return Path(leaf(points, "points"), self._contours)

    def with_points(self, points: Numbers) -> "Path":
        """The same contours through other control points, which may have other leading axes."""
        return Path(leaf(points, "points"), self._contours)

    @property
    def contours(self) -> tuple["Path", ...]:
        """Each chain of joined curves, as a path of its own."""
        points = namespace(self.points).asarray(self.points)
        return tuple(
            Path(leaf(points[..., own.start : own.stop, :], "points"), (contour,))
            for contour, own in zip(self._contours, point_ranges(self._contours), strict=True)
        )

    @property
    def degrees(self) -> tuple[int, ...]:
        """For each curve, 1 if it is a line, 2 if it is a quadratic, and 3 if it is a cubic."""
        return tuple(int(digit) for contour in self._contours for digit in contour.degrees)

    @property
    def closed(self) -> bool:
        """Whether every contour is closed."""
        return all(contour.closed for contour in self._contours)

    @property
    def curves(self) -> Float[Array, "*paths curves 4 2"]:
        """The four control points of each curve, as a cubic."""
        return editing.control_points(self.points, self._contours)

    @property
    def length(self) -> Float[Array, "*paths"]:
        """The length of all its contours. An open one is not closed first."""
        return arc_length.length(self.points, self._contours)

    @property
    def signed_area(self) -> Float[Array, "*paths"]:
        """The integral of the winding number: positive if the path turns from x towards y."""
        return measures.signed_area(self.points, self._contours)

    @property
    def area(self) -> Float[Array, "*paths"]:
        """`abs(signed_area)`. That is the area of its fill, unless it overlaps itself.

        A hole must run the other way from the contour around it.
        """
        return leaf(namespace(self.points).abs(self.signed_area), "area")

    @property
    def bounds(self) -> Float[Array, "*paths 2 2"]:
        """The lowest and the highest corner of the smallest box around its curves."""
        return measures.bounds(self.points, self._with_curves("bounds"))

    def point_at(self, s: Numbers) -> Float[Array, "... 2"]:
        """The point that is a share `s` of the length along the path. `s` is clipped to 0..1."""
        return self._along(arc_length.point_at, s)

    def tangent_at(self, s: Numbers) -> Float[Array, "... 2"]:
        """The unit tangent at `point_at(s)`. At a corner it is that of the earlier curve."""
        return self._along(arc_length.tangent_at, s)

    def curvature_at(self, s: Numbers) -> Float[Array, "..."]:
        """1 / radius at `point_at(s)`: positive if it turns from x towards y, and 0 at a cusp."""
        return self._along(arc_length.curvature_at, s)

    def distance(
        self, points: Numbers, *, signed: bool = False, rule: str = "nonzero"
    ) -> Float[Array, "..."]:
        """The distance from each of `points[..., 2]` to the nearest curve. An open path stays open.

        Args:
            signed: make it negative where `fill(path, rule=rule)` paints.
        """
        points, rule = coordinates(points, "points", 2), choice(rule, "rule", RULES)
        broadcast_batches(path=self.points.shape[:-2], points=points.shape[:-1])
        contours = self._with_curves("distance")
        return distance.distance(self.points, contours, points, rule if signed else None)

    def subdivide(self, n: Any) -> "Path":
        """The same shape, with each curve cut into `n` of its own degree, at even steps of t.

        `n` is one int, or one for each curve.
        """
        curves = len(self.degrees)
        parts = [count(x, "n") for x in (n if np.ndim(n) == 1 and not is_traced(n) else [n])]
        if np.ndim(n) and len(parts) != curves:
            raise ValueError(f"n must be one int, or {curves} with one a curve, got {len(parts)}")
        each = np.resize(np.array(parts, int), curves)
        return Path(*editing.subdivided(self.points, self._contours, each))

    def to_cubics(self) -> "Path":
        """The same shape, with its lines and quadratics raised to cubics."""
        return Path(*editing.as_cubics(self.points, self._contours))

    def reverse(self) -> "Path":
        """The same shape backwards, last contour first. A closed contour keeps its first point."""
        return Path(*editing.reversed_(self.points, self._contours))

    def simplify(self, tolerance: float) -> "Path":
        """A path of fewer lines and cubics, within `tolerance` of this one. Not under `jit`."""
        tolerance = float(positive(tolerance, "tolerance"))
        return _from_host(*simplified(*self._on_host("simplify"), tolerance))

    def __or__(self, other: "Path") -> "Path":
        return self._combined("UNION", other)

    def __and__(self, other: "Path") -> "Path":
        return self._combined("INTERSECTION", other)

    def __sub__(self, other: "Path") -> "Path":
        return self._combined("DIFFERENCE", other)

    def __xor__(self, other: "Path") -> "Path":
        return self._combined("XOR", other)

    def _combined(self, operation: str, other: Any) -> Any:
        if not isinstance(other, Path):
            return NotImplemented
        operands = (path._on_host("a boolean operation") for path in (self, other))
        return _from_host(*booleans.combined(operation, *operands))

    def _along(self, function: Any, s: Numbers) -> Array:
        share = leaf(s, "s")
        broadcast_batches(path=self.points.shape[:-2], s=share.shape)
        return function(self.points, self._with_curves(function.__name__), share)

    def _with_curves(self, name: str) -> Contours:
        """The contours. If they are only lone points, each is a line of no length."""
        if not self._contours:
            raise ValueError(f"{name} needs a path with a point in it, but this one is empty")
        has_curves = any(contour.degrees for contour in self._contours)
        return self._contours if has_curves else (Contour("1", True),) * len(self._contours)

    def _on_host(self, name: str) -> tuple[np.ndarray, Contours]:
        if is_traced(self):
            raise TypeError(f"{name} needs known points: call it outside jit, grad or vmap")
        if self.points.ndim > 2:
            raise ValueError(
                f"{name} needs one path, got leading axes {self.points.shape[:-2]}: "
                "raster.compound makes one of many"
            )
        points = np.asarray(self.points, float)
        if not np.isfinite(points).all():
            raise ValueError(f"{name} needs finite points, got NaN or infinity")
        return points, self._contours


def _from_host(points: np.ndarray, contours: Contours) -> Path:
    return Path(leaf(points, "points"), contours)
