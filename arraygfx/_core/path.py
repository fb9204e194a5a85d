"""Paths: control points joined by lines and Beziers."""

import functools
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from arraygfx._base.arguments import broadcast_batches, leaf, namespace
from arraygfx._base.registry import stored_as
from arraygfx._core.displayed import Displayed
from arraygfx._core.transform import Movable, Transform, apply
from arraygfx._jax.padding import expand_counts


@stored_as("contour")
class Contour(NamedTuple):
    """The topology of one chain of joined curves."""

    degrees: str  # a digit a curve: 1 for a line, 2 for a quadratic, 3 for a cubic
    closed: bool  # if so, the last curve ends at the first point, which is stored once


@stored_as("path")
class Path(Displayed, eqx.Module, Movable["Path"]):
    """Contours of lines and Beziers. The control points are its only leaf.

    Leading axes of `points` are many paths of one topology.
    """

    points: Float[Array, "*paths points 2"]
    _contours: tuple[Contour, ...] = eqx.field(static=True, repr=False)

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


def point_count(contours: tuple[Contour, ...]) -> int:
    return sum(sum(map(int, degrees)) + (not closed) for degrees, closed in contours)


class CurveTable(NamedTuple):
    """A path's topology, as a table with one row for each curve."""

    # The indices of each curve's first, second, second-to-last and last control points.
    controls: Int[np.ndarray, "curves 4"]
    degrees: Int[np.ndarray, " curves"]
    # How many of its contour's curves come before it, and after it.
    before: Int[np.ndarray, " curves"]
    after: Int[np.ndarray, " curves"]
    closed: Bool[np.ndarray, " curves"]


@functools.lru_cache(maxsize=4096)
def curves_of(contours: tuple[Contour, ...], *, filled: bool) -> CurveTable:
    """If `filled`, a line closes each open contour."""
    digits = [c.degrees + "1" * (filled and not c.closed) for c in contours]
    degrees = np.frombuffer("".join(digits).encode(), np.uint8).astype(int) - ord("0")
    counts = np.array(list(map(len, digits)), int)
    closed = np.array([c.closed for c in contours], bool)
    contour, before = expand_counts(counts)
    spans = np.bincount(contour, degrees, len(contours)).astype(int)
    points = spans + ~(closed | filled)
    end = np.cumsum(degrees) - _starts(spans)[contour]
    around = np.stack([end - degrees, end - degrees + 1, end - 1, end], axis=-1)
    controls = _starts(points)[contour, None] + around % points[contour, None]
    return CurveTable(controls, degrees, before, counts[contour] - 1 - before, closed[contour])


def _starts(lengths: np.ndarray) -> np.ndarray:
    return np.cumsum(lengths) - lengths
