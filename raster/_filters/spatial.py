"""Steps that move pixels, or combine them with their neighbours."""

import math
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import float_dtype, is_traced
from arraygfx._base.registry import stored_as
from arraygfx.raster._filters.canvas import (
    Box,
    Canvas,
    Matrix,
    Planes,
    Region,
    box_of,
    computed_once,
    constant,
    moved_box,
)
from arraygfx.raster._filters.layer import Layer, joined, premultiplied, straight, valid, weighted
from arraygfx.raster._filters.step import Step, around, overlap

CHANNELS = "rgba"
# The most rows or columns in a kernel. Each column is a pass over as many images as it has rows.
MAX_KERNEL = 32


class Aligned(Step):
    """A step that works along the filter's own axes."""

    def _needs_axes(self, matrix: Matrix) -> bool:
        return True


@stored_as("filter.offset")
class Offset(Step):
    offset: Float[Array, "2"]
    # Whether it moves by whole pixels, as in browsers, which keeps edges sharp. Its derivative is
    # that of the interpolated image either way.
    snaps: bool = eqx.field(static=True, default=False)

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        planes, distances = inputs[0].planes, canvas.vector(self.offset)
        if self.snaps:
            distances = canvas.xp.floor(distances + 0.5) + (distances - constant(distances))
        for axis, distance in enumerate(distances):
            planes = canvas.read(planes, axis, canvas.indices(axis) - distance, "none")
        return Layer(planes, inputs[0].linear)

    def _travel(self, canvas: Canvas) -> Box:
        return canvas.vector(self.offset) + np.zeros((2, 1), np.float32)


@stored_as("filter.crop")
class Crop(Aligned):
    region: Region = eqx.field(static=True)

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        return Layer(inputs[0].planes * canvas.inside(box_of(self.region)), inputs[0].linear)

    def _reaches(self, canvas: Canvas, *inputs: Box) -> Box:
        return overlap(canvas, inputs[0], moved_box(canvas.matrix, box_of(self.region)))

    def _needs(self, canvas: Canvas, result: Box) -> Box:
        return self._reaches(canvas, result)


@stored_as("filter.tile")
class Tile(Aligned):
    region: Region = eqx.field(static=True)

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        planes, box = inputs[0].planes, box_of(self.region)
        for axis, (low, high) in enumerate(self._needs(canvas, box).astype(float_dtype()).T):
            at = low + (canvas.indices(axis) + 0.5 - low) % (high - low + 1e-30) - 0.5
            planes = canvas.read(planes, axis, at, "duplicate", box)
        return Layer(planes, inputs[0].linear)

    def _needs(self, canvas: Canvas, result: Box) -> Box:
        return moved_box(canvas.matrix, box_of(self.region))

    @property
    def _fills(self) -> bool:
        return True


@stored_as("filter.morphology")
class Morphology(Aligned):
    """The least or greatest of each channel within a rectangle."""

    radius: Float[Array, "2"]
    dilates: bool = eqx.field(static=True)

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        planes = inputs[0].channels(self.linear)
        for axis, radius in enumerate(self._travel(canvas)[1]):
            planes = self._along(canvas, planes, axis, radius)
        return Layer(planes, self.linear)

    def _along(self, canvas: Canvas, planes: Planes, axis: int, radius: Any) -> Planes:
        xp, side = canvas.xp, canvas.size[axis]
        pick, whole = xp.maximum if self.dilates else xp.minimum, xp.floor(radius)

        def widened(planes: Planes, by: Any) -> Planes:
            if xp is np and not by > 0:
                return planes
            at = (xp.clip(canvas.indices(axis) + x, 0, side).astype(np.int32) for x in (-by, by))
            return computed_once(pick(planes, pick(*(canvas.take(planes, axis, x) for x in at))))

        # Three windows side by side make one that is three times as wide.
        for width in (3**i for i in range(math.ceil(math.log(2 * side + 1, 3)))):
            planes = widened(planes, xp.clip(whole - width // 2, 0, width))
        return planes + (radius - whole) * (widened(planes, 1) - planes)

    def _travel(self, canvas: Canvas) -> Box:
        return around(canvas.scale * self.radius * (self.radius >= 0))

    @property
    def _passes(self) -> int:
        return 6


@stored_as("filter.convolution")
class Convolution(Aligned):
    kernel: Float[Array, "rows columns"]
    bias: Float[Array, ""]
    spacing: Float[Array, "2"] | None
    target: tuple[int, int] = eqx.field(static=True)
    edge: str = eqx.field(static=True)
    keeps_alpha: bool = eqx.field(static=True)

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        source, spacing = inputs[0].rgba(self.linear), canvas.spacing(self.spacing)

        def tap(planes: Planes, axis: int, index: int) -> Planes:
            at = canvas.indices(axis) + (index - self.target[axis]) * spacing[axis]
            edge = "none" if canvas.region is None else self.edge
            return canvas.read(planes, axis, at, edge, canvas.region)

        def convolved(planes: Planes) -> Any:
            rows = canvas.xp.stack([tap(planes, 1, i) for i in range(len(self.kernel))])
            columns = enumerate(self.kernel[::-1, ::-1].T)
            return sum(tap(weighted(column, rows), 0, j) for j, column in columns)

        planes = straight(source)[:3] if self.keeps_alpha else source
        # A channel at a time takes less memory, but would take longer to compile.
        total = np.stack(list(map(convolved, planes))) if canvas.xp is np else convolved(planes)
        if self.keeps_alpha:
            return Layer(premultiplied(joined(total + self.bias, source[3:])), self.linear)
        alpha = total[3:] + self.bias
        return Layer(valid(joined(total[:3] + self.bias * alpha, alpha)), self.linear)

    def _travel(self, canvas: Canvas) -> Box:
        return around(canvas.spacing(self.spacing) * np.array(self.kernel.shape[::-1], np.float32))

    @property
    def _wraps(self) -> bool:
        return self.edge == "wrap"

    @property
    def _fills(self) -> bool:
        is_raised = is_traced(self.bias) or float(self.bias) > 0
        return self._wraps or (is_raised and not self.keeps_alpha)

    @property
    def _passes(self) -> int:
        return sum(self.kernel.shape) + self.kernel.size // 8


@stored_as("filter.displacement")
class Displacement(Step):
    """Its first input, read at points that two channels of its second input move."""

    scale: Float[Array, "2"]
    channels: str = eqx.field(static=True)

    def _result(self, canvas: Canvas, *inputs: Layer) -> Layer:
        source, colors = inputs[0], straight(inputs[1].rgba(self.linear))
        u, v = (colors[CHANNELS.index(name)] - 0.5 for name in self.channels)
        pixels = canvas.indices(0)[None], canvas.indices(1)[:, None]
        given = zip(pixels, canvas.axes * self.scale, canvas.limits().T, strict=True)
        across, down = (canvas.taps(x + a * u + b * v, "none", ends) for x, (a, b), ends in given)
        flat = source.planes.reshape(len(source.planes), -1)
        moved: Any = sum(
            canvas.take(flat, 0, row * canvas.size[0] + column) * (a * b)
            for row, a in down
            for column, b in across
        )
        return Layer(moved, source.linear)

    def _travel(self, canvas: Canvas) -> Box:
        return around(abs(canvas.axes * self.scale).sum(1) / 2)

    def _reaches(self, canvas: Canvas, *inputs: Box) -> Box:
        return Step._reaches(self, canvas, inputs[0])

    @property
    def _passes(self) -> int:
        return 8
