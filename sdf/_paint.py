"""A shape in a colour."""

import jax
from jaxtyping import Array, Float

from arraygfx._color import Color, rgba, saturate
from arraygfx.sdf._shape import Boxes, Sample, Shape, parameter
from arraygfx.sdf._vectors import Scalar, Vector


class Paint(Shape):
    shape: Shape
    color: Float[Array, "... 4"] = parameter(1)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        distance = self.shape._sample(point, painted=False).distance
        return Sample(distance, {"color": saturate(self.color[:3])} if painted else None)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(level)


def paint(shape: Shape, paint: Color) -> Shape:
    return shape._wrapped(Paint, "color", rgba(paint, "color"), rank=1)


def terms_of(shape: Shape) -> set[str]:
    """The terms that its surface may have."""
    nodes = jax.tree.leaves(shape, is_leaf=lambda node: isinstance(node, Paint))
    return {"color" for node in nodes if isinstance(node, Paint)}
