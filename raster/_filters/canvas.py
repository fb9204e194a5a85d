"""The grid of pixels that a filter works on, and how its steps read between those pixels."""

from types import ModuleType
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from arraygfx._base.arguments import float_dtype
from arraygfx._base.arrays import array_module
from arraygfx._core.transform import apply, inverse
from arraygfx._jax.kernels import fusion_barrier

# Premultiplied colours, channels first. One channel is the alpha of a black image.
Planes = Float[Any, "channels height width"]
Plane = Float[Any, "height width"]
Matrix = Float[Any, "... 2 3"]
Pair = Float[Any, "2"]
Box = Float[Any, "2 2"]  # the lowest and the highest corner
Region = tuple[float, ...]  # x, y, width and height

EDGES = ("none", "duplicate", "wrap")
# A region that covers less of a pixel than this only reaches it by rounding.
_TOUCH = 1e-3


def corners_of_box(box: Box) -> Float[Any, "4 2"]:
    return box[np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), np.arange(2)]


def moved_box(matrix: Matrix, box: Box) -> Box:
    """The smallest box around `box` after `matrix`."""
    points = apply(matrix, corners_of_box(box))
    return array_module(points).stack([points.min(0), points.max(0)])


def box_of(region: Region) -> Box:
    return np.cumsum(np.reshape(region, (2, 2)), axis=0, dtype=float)


def computed_once(array: Any) -> Any:
    """Keeps XLA from computing `array` again for each neighbour that reads it."""
    return array if isinstance(array, np.ndarray) else fusion_barrier(array)


def constant(array: Any) -> Any:
    return array if isinstance(array, np.ndarray) else jax.lax.stop_gradient(array)


class Canvas(NamedTuple):
    """Axis 0 is x and axis 1 is y, here and in the steps, although planes have y first."""

    size: tuple[int, int]
    matrix: Matrix  # from the filter's units. In NumPy it is float64, for far coordinates.
    zoom: Pair  # its pixels to each sample of the image: at most 1
    samples: tuple[int, int]  # to each pixel of the image
    region: Box | None  # in the filter's units
    max_sigma: int | None  # in its pixels, if it has a low resolution because all is blurred

    @property
    def xp(self) -> ModuleType:
        return array_module(self.matrix)

    @property
    def axes(self) -> Float[Any, "2 2"]:
        return self.matrix[:, :2].astype(float_dtype())

    @property
    def scale(self) -> Pair:
        """Its pixels to a unit of the filter, along each axis."""
        return self.xp.sqrt((self.axes**2).sum(0) + 1e-30)

    def vector(self, vector: Pair) -> Pair:
        return (self.axes * vector).sum(1)

    def spacing(self, given: Pair | None) -> Pair:
        """From one tap of a kernel to the next: `given` units, or else a pixel of the image."""
        if given is None:
            return self.zoom * np.array(self.samples, float_dtype())
        return self.scale * abs(given)

    def indices(self, axis: int) -> Float[Any, " side"]:
        return self.xp.arange(self.size[axis], dtype=float_dtype())

    def points(self, origin: Any = (0, 0)) -> tuple[Plane, Plane]:
        """Each pixel's centre in the filter's units, measured from `origin`."""
        x, y = self.indices(0)[None] + 0.5, self.indices(1)[:, None] + 0.5
        u, v = (
            (a * x + (c - start)).astype(x.dtype) + (b * y).astype(x.dtype)
            for (a, b, c), start in zip(inverse(self.matrix), origin, strict=True)
        )
        return u, v

    def inside(self, box: Box) -> Plane:
        """1 where a sample of the image touches `box`, and 0 elsewhere."""
        xp, still = self.xp, self._replace(matrix=constant(self.matrix))
        footprint = abs(inverse(still.matrix)[:, :2]).sum(1).astype(float_dtype())
        mask: Any = 1
        for low, high, side in zip(*map(still.points, box), footprint, strict=True):
            coverage = xp.clip(xp.minimum(low, -high) / (side + 1e-30) + 0.5, 0, 1)
            mask = mask * xp.minimum(coverage + self.zoom.min() * (coverage > _TOUCH), 1)
        return mask

    def limits(self, box: Box | None = None) -> Box:
        """The indices of the first and last pixels that touch `box`, or of all."""
        xp, last = self.xp, np.subtract(self.size, 1, dtype=float_dtype())
        if box is None:
            return xp.stack([0 * last, last])
        low, high = moved_box(constant(self.matrix), box)
        indices = xp.stack([xp.floor(low + _TOUCH), xp.ceil(high - _TOUCH) - 1])
        return xp.clip(indices, 0, last).astype(float_dtype())

    def taps(self, at: Any, edge: str, limits: Pair) -> list[tuple[Any, Any]]:
        """The indices and weights that interpolate linearly at the fractional indices `at`."""
        xp, (first, last) = self.xp, limits
        below = xp.floor(at)
        taps = [(below, 1 - (at - below)), (below + 1, at - below)]
        if xp is np and not taps[1][1].any():
            taps.pop()
        if edge == "wrap":
            taps = [(first + (i - first) % xp.maximum(last - first + 1, 1), w) for i, w in taps]
        elif edge == "none":
            taps = [(i, xp.where((i >= first) & (i <= last), w, 0)) for i, w in taps]
        return [(xp.clip(i, first, last).astype(np.int32), w) for i, w in taps]

    def take(self, planes: Any, axis: int, indices: Any) -> Any:
        return self.xp.take(planes, indices, -1 - axis, mode="clip")

    def read(self, planes: Any, axis: int, at: Any, edge: str, box: Box | None = None) -> Any:
        """`planes` at the fractional indices `at`. `edge` says what lies outside `box`."""
        planes = computed_once(planes)
        first, *rest = (
            self.take(planes, axis, index) * (weight[..., None] if axis else weight)
            for index, weight in self.taps(at, edge, self.limits(box)[:, axis])
        )
        return sum(rest, first)
