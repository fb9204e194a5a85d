"""A path's topology: which of its points make which curves. Under `jit` it is static."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from arraygfx._base.registry import stored_as
from arraygfx._jax.padding import expand_counts


@stored_as("contour")
class Contour(NamedTuple):
    """The topology of one chain of joined curves."""

    degrees: str  # a digit a curve: 1 for a line, 2 for a quadratic, 3 for a cubic
    closed: bool  # if so, the last curve ends at the first point, which is stored once


Contours = tuple[Contour, ...]


def point_count(contours: Contours) -> int:
    return sum(
        len(degrees) + degrees.count("2") + 2 * degrees.count("3") + (not closed)
        for degrees, closed in contours
    )


class CurveTable(NamedTuple):
    """A path's topology, as a table with one row for each curve."""

    # The indices of each curve's first, second, second-to-last and last control points.
    controls: Int[np.ndarray, "curves 4"]
    degrees: Int[np.ndarray, " curves"]
    # How many of its contour's curves come before it, and after it.
    before: Int[np.ndarray, " curves"]
    after: Int[np.ndarray, " curves"]
    closed: Bool[np.ndarray, " curves"]


def tabulated(contours: Contours, *, filled: bool) -> CurveTable:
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
    # JAX remembers the type that it gave a cached int64 array, which fails if x64 is then switched.
    controls = controls.astype(np.int32)
    return CurveTable(controls, degrees, before, counts[contour] - 1 - before, closed[contour])


curves_of = functools.lru_cache(maxsize=4096)(tabulated)


def _starts(lengths: np.ndarray) -> np.ndarray:
    return np.cumsum(lengths) - lengths


def point_ranges(contours: Contours) -> list[range]:
    """The indices of each contour's points."""
    counts = np.array([point_count((contour,)) for contour in contours], int)
    return list(map(range, _starts(counts), np.cumsum(counts)))
