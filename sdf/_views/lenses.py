"""Lens distortion, and the pinhole that stands in for a lens.

Pixels are counted from the image's top left corner, so the first one's centre is (0.5, 0.5).
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.polynomial.polynomial import polyval

Size = tuple[int, int]
Coordinates = Float[np.ndarray, "2 rows columns"]  # x, then y
# From where a pinhole puts a ray on the plane z = 1, with y down, to where the lens puts it.
Distortion = Callable[[Coordinates], Coordinates]

# Distortion is smooth, so a coarse grid shows whether a frame lies within the photograph.
_PROBES = 65
# A calibration that leaves less than a quarter of the frame's width is taken to be wrong.
_MAX_ZOOM = 4
_BISECTIONS = 16


@dataclasses.dataclass(frozen=True)
class BrownConrady:
    """OpenCV's radial and tangential distortion. The radial factor is a ratio of polynomials."""

    numerator: tuple[float, ...]  # the coefficients of r^2, r^4 and so on
    denominator: tuple[float, ...]
    p1: float
    p2: float

    def __call__(self, points: Coordinates) -> Coordinates:
        x, y = points
        r2 = x * x + y * y
        radial = polyval(r2, (1, *self.numerator)) / polyval(r2, (1, *self.denominator))
        dx = 2 * self.p1 * x * y + self.p2 * (r2 + 2 * x * x)
        dy = 2 * self.p2 * x * y + self.p1 * (r2 + 2 * y * y)
        return radial * points + np.stack([dx, dy])


@dataclasses.dataclass(frozen=True)
class KannalaBrandt:
    """OpenCV's fisheye: the radius is an odd polynomial in the ray's angle from the axis."""

    k: tuple[float, ...]

    def __call__(self, points: Coordinates) -> Coordinates:
        r = np.hypot(*points)
        angle = np.arctan(r)
        return points * angle * polyval(angle**2, (1, *self.k)) / np.where(r > 0, r, 1)


class Lens(NamedTuple):
    """Intrinsics, in pixels of an image of `size`."""

    size: Size
    focal: tuple[float, float]
    center: tuple[float, float]
    distortion: Distortion | None = None

    @property
    def K(self) -> Float[np.ndarray, "3 3"]:
        (fx, fy), (cx, cy) = self.focal, self.center
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    def resized(self, size: Size) -> "Lens":
        focal, center = np.array([self.focal, self.center]) * size / self.size
        return Lens(size, tuple(focal), tuple(center), self.distortion)

    def zoomed_pinhole(self, zoom: float) -> "Lens":
        """Without distortion, and magnified about the middle of the frame."""
        middle = np.divide(self.size, 2)
        focal, center = np.multiply(zoom, self.focal), middle + zoom * (self.center - middle)
        return Lens(self.size, tuple(focal), tuple(center))


def source_positions(lens: Lens, pinhole: Lens, x: np.ndarray, y: np.ndarray) -> Coordinates:
    """Where `lens` shows what `pinhole` shows in the columns `x` and the rows `y`."""
    (fx, fy), (cx, cy) = pinhole.focal, pinhole.center
    rays = np.stack(np.meshgrid((x - cx) / fx, (y - cy) / fy))
    bent = lens.distortion(rays) if lens.distortion else rays
    return bent * np.reshape(lens.focal, (2, 1, 1)) + np.reshape(lens.center, (2, 1, 1))


def pinhole_for(lens: Lens) -> Lens:
    """The pinhole with `lens`'s intrinsics, zoomed in until it sees only what was photographed."""
    if lens.distortion is None or _is_covered(lens, 1):
        return lens._replace(distortion=None)
    if not _is_covered(lens, _MAX_ZOOM):
        raise ValueError(
            "its distortion is too strong to undo: check the coefficients and the focal length"
        )
    low, high = 1.0, float(_MAX_ZOOM)
    for _ in range(_BISECTIONS):
        zoom = (low + high) / 2
        low, high = (low, zoom) if _is_covered(lens, zoom) else (zoom, high)
    return lens.zoomed_pinhole(high)


def _is_covered(lens: Lens, zoom: float) -> bool:
    """Whether each point of the zoomed pinhole's frame has a source of its own."""
    width, height = lens.size
    probes = np.linspace(0, width, _PROBES), np.linspace(0, height, _PROBES)
    with np.errstate(all="ignore"):  # NaN fails both tests
        x, y = source_positions(lens, lens.zoomed_pinhole(zoom), *probes)
        is_inside = (x >= 0) & (x <= width) & (y >= 0) & (y <= height)
        # Beyond the field that it was fitted to, a polynomial turns back, and repeats the image.
        (x_down, x_across), (y_down, y_across) = np.gradient(x), np.gradient(y)
        is_unfolded = x_across * y_down > x_down * y_across
    return bool((is_inside & is_unfolded).all())
